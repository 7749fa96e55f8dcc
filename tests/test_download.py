"""Downloads, from a server of our own on the loopback address."""

import hashlib
import io
import re
import shutil
import struct
import subprocess
import threading
import zipfile
import zlib
from dataclasses import replace
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ROOT, simulated, write_ims, write_phm2012, write_xjtu_sy

from rul_nb.base.errors import InputError
from rul_nb.data import download
from rul_nb.data.catalog import DATASETS, load_life
from rul_nb.reporting import runner
from rul_nb.studies.study import Study

ROWS = simulated(2, None, 40)
needs_bsdtar = pytest.mark.skipif(not shutil.which("bsdtar"), reason="needs bsdtar")


def tree(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()
    }


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def rar_volumes(files, count=1):
    """Uncompressed RAR 5 volumes. With several, the first file is split across all of them."""

    def number(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)

    def block(*fields):
        body = b"".join(number(field) if isinstance(field, int) else field for field in fields)
        return struct.pack("<I", zlib.crc32(number(len(body)) + body)) + number(len(body)) + body

    def entry(name, whole, part, before=False, after=False):
        check = struct.pack("<I", zlib.crc32(part if after else whole))
        flags = 2 | 8 * before | 16 * after
        return (
            block(2, flags, len(part), 4, len(whole), 0o100644, check, 0, 1, len(name.encode()), name.encode()) + part
        )

    (first, content), *rest = files.items()
    volumes = []
    for i in range(count):
        more, part = i < count - 1, content[i * len(content) // count : (i + 1) * len(content) // count]
        main = block(1, 0, 3, i) if i else block(1, 0, int(more))
        others = b"" if more else b"".join(entry(name, own, own) for name, own in rest)
        volumes.append(
            b"Rar!\x1a\x07\x01\x00" + main + entry(first, content, part, i > 0, more) + others + block(5, 0, int(more))
        )
    return volumes


@pytest.fixture
def serve(data, monkeypatch):
    """Point every data set at the local server, and return a function that publishes files on it."""
    state = SimpleNamespace(files={}, requests=0, status=200, send=lambda content: content, promised=None)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            content = state.send(state.files[self.path[1:]])
            self.send_response(state.status)
            self.send_header("Content-Length", str(state.promised or len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    def publish(dataset, files):
        state.files, url = files, f"http://127.0.0.1:{server.server_port}/"
        remotes = [
            download.Remote(name, url + name, len(own), hashlib.sha256(own).hexdigest()) for name, own in files.items()
        ]
        download.SOURCES[dataset] = replace(download.SOURCES[dataset], files=remotes)
        return state

    monkeypatch.setattr(
        download,
        "SOURCES",
        {name: replace(own, files=[], unpacked_bytes=1e6) for name, own in download.SOURCES.items()},
    )
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for dataset in DATASETS.values():
        for bearing in dataset.lives:
            monkeypatch.setitem(dataset.lives, bearing, 2)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield publish
        server.shutdown()


@pytest.fixture
def femto(tmp_path):
    for name in DATASETS["phm2012"].lives:
        write_phm2012(tmp_path / "source" / ("Learning_set" if name[-1] in "12" else "Full_Test_Set") / name, ROWS)
    files = tree(tmp_path / "source")
    parts = {"Training_set.zip": "Learning", "Validation_Set.zip": "Full"}
    inner = zipped(
        {part: zipped({n: c for n, c in files.items() if n.startswith(start)}) for part, start in parts.items()}
    )
    return {"femto.zip": zipped({"10. FEMTO Bearing/FEMTOBearingDataSet.zip": inner})}


def left_behind(data):
    return [name for name in tree(data) if not name.endswith(".lock")]


def test_nested_zips(serve, femto, data, tmp_path, cli):
    state = serve("phm2012", femto)
    assert cli("download", "phm2012") == cli("download", "PHM2012") == {"folder": str(data / "phm2012")}
    assert tree(data / "phm2012") == tree(tmp_path / "source") and state.requests == 1
    assert len(left_behind(data)) == len(tree(tmp_path / "source"))


@needs_bsdtar
def test_rar_in_7z_in_zip(serve, tmp_path, cli):
    (inner := tmp_path / "inner").mkdir()
    for test, folder in (("1st", "1st_test"), ("2nd", "2nd_test"), ("3rd", "4th_test/txt")):
        write_ims(tmp_path / test / folder, [ROWS + n for n in range(8 if test == "1st" else 4)], datetime(2010, 1, 1))
        (inner / f"{test}_test.rar").write_bytes(rar_volumes(tree(tmp_path / test))[0])
    subprocess.run(["bsdtar", "--format", "7zip", "-cf", tmp_path / "IMS.7z", "-C", inner, "."], check=True)
    serve("ims", {"ims.zip": zipped({"4. Bearings/IMS.7z": (tmp_path / "IMS.7z").read_bytes()})})
    cli("download", "ims")
    np.testing.assert_allclose(list(load_life("ims", "Bearing3_2")), ROWS + 1)


@needs_bsdtar
def test_rar_volumes_fill_in_around_what_is_there(serve, data, tmp_path, cli):
    for name in DATASETS["xjtu_sy"].lives:
        write_xjtu_sy(tmp_path / "source/XJTU-SY_Bearing_Datasets" / DATASETS["xjtu_sy"].locate(name)[0][0], ROWS)
    volumes = rar_volumes(tree(tmp_path / "source"), 3)
    serve("xjtu_sy", {f"set.part{n:02d}.rar": volume for n, volume in enumerate(volumes, 1)})
    write_xjtu_sy(data / "xjtu_sy/35Hz12kN/Bearing1_2", 2 * ROWS)
    cli("download", "xjtu_sy")
    np.testing.assert_allclose(
        [list(load_life("xjtu_sy", name)) for name in ("Bearing1_1", "Bearing1_2")], [ROWS, 2 * ROWS]
    )


@pytest.mark.parametrize(
    "fault, cause",
    [
        ({"send": lambda content: content[:-1] + b"x"}, "checksum is wrong"),
        ({"send": lambda content: content[:100], "promised": 10**6}, "could not be downloaded"),
        ({"send": lambda _: b"<!DOCTYPE html><p>Quota exceeded"}, "a web page"),
        ({"status": 404}, "404"),
    ],
)
def test_a_bad_download_leaves_nothing_and_says_what_to_do(serve, femto, data, refusal, fault, cause):
    vars(serve("phm2012", femto)).update(fault)
    message = refusal("download", "phm2012")
    assert cause in message and "--archive" in message and not left_behind(data)


def test_no_room_and_no_extractor_are_found_before_downloading(serve, femto, refusal, monkeypatch):
    state = serve("phm2012", femto)
    download.SOURCES["phm2012"] = replace(download.SOURCES["phm2012"], unpacked_bytes=1e18)
    monkeypatch.setenv("PATH", "")
    assert "RUL_NB_DATA" in refusal("download", "phm2012") and "install bsdtar" in refusal("download", "ims")
    assert state.requests == 0


def test_an_archive_fetched_by_hand(serve, femto, tmp_path, cli, refusal):
    state, own = serve("phm2012", femto), tmp_path / "my copy.zip"
    own.write_bytes(femto["femto.zip"][:200])
    assert "--no-verify" in refusal("download", "phm2012", "--archive", own)
    assert "damaged" in refusal("download", "phm2012", "--archive", own, "--no-verify")
    own.write_bytes(femto["femto.zip"])
    cli("download", "phm2012", "--archive", own)
    assert (
        state.requests == 0 and own.read_bytes() == femto["femto.zip"] and len(load_life("phm2012", "Bearing3_3")) == 2
    )


@pytest.mark.parametrize("suffix", ["zip", pytest.param("rar", marks=needs_bsdtar)])
def test_entries_cannot_escape(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(download, "extractors", lambda: [shutil.which("bsdtar")])
    files, archive = {"../../../escaped.txt": b"x"}, tmp_path / f"bad.{suffix}"
    archive.write_bytes(zipped(files) if suffix == "zip" else rar_volumes(files)[0])
    with pytest.raises(InputError, match="bad"):
        download.unpack([archive], tmp_path / "a/b/out")
    assert list(tree(tmp_path)) == [archive.name]


def test_the_manuals_commands(serve, femto, data, tmp_path, cli, monkeypatch):
    serve("phm2012", femto)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "FEMTO_Bearing.zip").write_bytes(femto["femto.zip"])
    commands = re.findall(r"(?m)^rul-nb (download .*)", (ROOT / "docs/data.md").read_text("utf-8"))
    for command in commands:
        cli(*command.split())
        assert len(load_life("phm2012", "Bearing1_1")) == 2
        shutil.rmtree(data)
    assert len(commands) == 2


def test_from_raw_downloads_what_is_missing_and_recomputes(serve, femto, monkeypatch):
    serve("phm2012", femto)
    monkeypatch.chdir(ROOT)
    seen = []
    monkeypatch.setattr(runner, "shipped_bearings", lambda _: [("phm2012", "Bearing1_1")])
    monkeypatch.setattr(runner, "run_notebook", lambda _, __, given: seen.append(Study(from_raw=given["from_raw"])))
    runner.run_reports("smoke", ["onset"], from_raw=True)
    assert len(seen[0].table("phm2012", "Bearing1_1")) == 2
