"""A file as people really save it gives the clean result, or a message that names the cause."""

import contextlib
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from helpers import quick, simulated, wearing, write_own
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat, wavfile

from rul_nb.base.errors import InputError
from rul_nb.data.listing import list_snapshots
from rul_nb.data.options import G, Options
from rul_nb.data.sources import open_bearing, open_recording, read_settings, split_table

X = simulated(1, None, 200)[0]
T = np.arange(200) / 1000


def lines(template, top="", end="\n", comma=False):
    body = end.join(
        template.format(x=x, y=-x, t=t, i=i) for i, (x, t) in enumerate(zip(X.tolist(), T.tolist(), strict=True))
    )
    return top + (body.replace(".", ",") if comma else body) + end


TEXTS = {
    "plain": lines("{x}"),
    "no last newline": lines("{x}").rstrip(),
    "BOM and CRLF": lines("{x}", "\ufeffacc\r\n", "\r\n"),
    "old Mac": lines("{t},{x}", end="\r"),
    "title and empty rows": lines("{t},{x}", "Pump 3, 2024-03-01\nRate,1000\n,\ntime,acc\n", "\n,\n\n"),
    "decimal commas": lines("{t};{x}", "Zeit;Beschleunigung\n", comma=True),
    "one column of decimal commas": lines("{x}", comma=True),
    "quoted decimal commas": lines('"{t}"|"{x}"', comma=True).replace("|", ","),
    "aligned with spaces": lines("  {t:8.3f}   {x:+.6e} ", "# t  x\n"),
    "tabs and a trailing one": lines("{t}\t{x}\t"),
    "index and time": lines("{i},{t},{x}", ",t,x\n"),
    "time last": lines("{x}, {t}"),
    "time stamps": lines("2024-03-01 10:00:00.{i:03d},{x}", "stamp,acc\n"),
    "a typeset minus": lines("{t},{x}").replace("-", "\N{MINUS SIGN}"),
    "one row": ",".join(map(str, X)),
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=list(TEXTS))
def test_text_as_it_is_saved(tmp_path, text):
    (tmp_path / "1.csv").write_bytes(text.encode())
    np.testing.assert_array_equal(open_recording(tmp_path / "1.csv")[0], X)


@pytest.mark.parametrize(
    "text, cause",
    [
        (lines("{t},{x}", "time,acc\nn/a,0.5\n"), "line 2: 'n/a'"),
        (lines("{t},{x}", "time,acc\n0,#DIV/0!\n"), "line 2: '#DIV/0!'"),
        (lines("{t},", "time,acc\n"), "no numbers in acc"),
        (lines("{t},{x}", "time,acc\n").replace(",-", ",~"), "is not a finite number"),
    ],
    ids=["bad first time", "bad first sample", "only a clock", "half the cells are text"],
)
def test_bad_cells_are_never_skipped(tmp_path, text, cause):
    (tmp_path / "1.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        open_recording(tmp_path / "1.csv", Options())


def test_channels_units_and_rate_come_from_the_header(tmp_path):
    path = tmp_path / "1.txt"
    path.write_bytes(lines("{t};{x};{y}", "Time;DE;NDE\ns;g;m/s²\n").encode("cp1252"))
    assert [channel.name for channel in open_recording(path).channels] == ["DE [g]", "NDE [m/s²]"]
    first, second = open_recording(path, Options(channel="de")), open_recording(path, Options(channel=2))
    np.testing.assert_allclose([first[0], second[0]], [X, -X / G])
    assert (first.fs, first.unit) == (1000, "g")


def test_binary_formats(tmp_path):
    wavfile.write(tmp_path / "1.wav", 1000, (np.c_[-X, X] * 8192).round().astype(np.int16))
    np.save(tmp_path / "1.npy", np.array([-X, X]))
    savemat(tmp_path / "1.mat", {"time": T, "fan": -X, "drive": X[:, None], "Fs": 1000, "note": "hello"})
    for name, scale, fs in (("1.wav", 4, 1000), ("1.npy", 1, None), ("1.mat", 1, 1000)):
        signal = open_recording(tmp_path / name, Options(channel=2))
        np.testing.assert_allclose(signal[0] * scale, X, atol=1e-4)
        assert signal.fs == fs
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-300])
        with pytest.raises(InputError, match=name):
            open_recording(tmp_path / name, Options(channel=2))


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@pytest.mark.parametrize("suffix", ["csv", "npy", "wav", "trend"])
@quick
@given(
    edits=st.lists(
        st.tuples(
            st.integers(0, 4000),
            st.integers(0, 30),
            st.binary(max_size=6) | st.text('0,;.e-"\n\t ', max_size=6).map(str.encode),
        ),
        max_size=4,
    )
)
def test_damaged_bytes_give_finite_numbers_or_a_message(scratch, suffix, edits):
    path = scratch / f"1.{suffix}"
    writers = {"npy": lambda: np.save(path, X), "wav": lambda: wavfile.write(path, 1000, X)}
    text = (
        lines("2024-03-01 10:00:00.{i:03d};{i}.5", "time;rms\n") if suffix == "trend" else TEXTS["title and empty rows"]
    )
    writers.get(suffix, lambda: path.write_text(text))()
    content = bytearray(path.read_bytes())
    for at, length, new in edits:
        content[at : at + length] = new
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        assert np.isfinite(
            open_bearing(path).features().rms if suffix == "trend" else open_recording(path)[0]
        ).all()


STAMPS = [datetime(2023, 12, 30, 22) + timedelta(hours=hours) for hours in (0, 3, 15, 27, 400)]
HOURS = [0, 3, 15, 27, 400]


@pytest.mark.parametrize(
    "form",
    [
        "pump3_%Y%m%d_%H%M%S.csv",
        "%Y-%m-%dT%H-%M.wav",
        "%d.%m.%Y %H.%M.txt",
        "m_%m-%d-%Y_%I%M%p.csv",
        "%d-%b-%Y_%H%M.mat",
        "%Y.%m.%d.%H.%M.%S",
        "epoch",
    ],
)
def test_time_stamps_in_names(tmp_path, form):
    names = [
        f"x{1_700_000_000 + 3600 * h}.npy" if form == "epoch" else f"{stamp:{form}}"
        for stamp, h in zip(STAMPS, HOURS, strict=True)
    ]
    for name in (*names, "README.txt", ".DS_Store", "Thumbs.db", "results 2024.csv", "~$1.csv"):
        (tmp_path / name).touch()
    listing = list_snapshots(tmp_path, Options())
    assert [path.name for path in listing.paths] == names and listing.hours.tolist() == HOURS


@pytest.mark.parametrize(
    "names, option",
    [
        (["de_1.csv", "de_2.csv", "nde_1.csv", "nde_2.csv"], "--pattern"),
        (["ch1_1.csv", "ch1_2.csv", "ch2_1.csv", "ch2_2.csv"], "--pattern"),
        (["01-02-2024.csv", "02-01-2024.csv"], "--date-order"),
        (["monday.csv", "tuesday.csv"], "a number or date in the name"),
    ],
)
def test_an_unknown_order_is_never_guessed(tmp_path, refusal, names, option):
    for name in names:
        (tmp_path / name).write_text(TEXTS["plain"])
    assert option in refusal("predict", tmp_path)


RMS = wearing(150)
WHEN = pd.date_range("2024-01-01 06:00", periods=150, freq="5h")
FRAME = pd.DataFrame({"time": WHEN, "rms": RMS})
TRENDS = {
    "plain": FRAME.to_csv(index=False),
    "with an index": FRAME.to_csv(),
    "newest first": FRAME[::-1].to_csv(index=False),
    "German": "Lüfter 2\n\n"
    + FRAME.set_axis(["Zeit", "RMS"], axis=1).to_csv(sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", index=False),
    "American": FRAME.to_csv(date_format="%m/%d/%Y %I:%M %p", index=False, quoting=1),
    "month names": FRAME.to_csv(date_format="%d %b %Y %H:%M", index=False),
    "date and clock apart": pd.DataFrame(
        {"Date": WHEN.date, "Time": WHEN.time, "Temp": 40, "DE RMS (mm/s)": RMS}
    ).to_csv(sep="\t", index=False),
    "no header": FRAME.to_csv(header=False, index=False),
    "hours": FRAME.assign(time=np.arange(150) * 5).set_axis(["Hours", "level"], axis=1).to_csv(index=False),
    "Unix time": FRAME.assign(time=1_700_000_000 + np.arange(150) * 18_000).to_csv(index=False),
    "a row twice and a gap": pd.concat([FRAME[:9], FRAME[8:9], FRAME[20:21].assign(rms=np.nan), FRAME[9:]]).to_csv(
        index=False
    ),
}


@pytest.mark.parametrize("text", TRENDS.values(), ids=list(TRENDS))
def test_trend_tables_as_they_are_saved(tmp_path, text):
    (tmp_path / "trend.csv").write_text(text, "utf-8")
    trend = open_bearing(tmp_path / "trend.csv")
    assert trend.features().rms.tolist() == RMS.tolist() and trend.hours.tolist() == list(range(0, 750, 5))


@pytest.mark.parametrize(
    "text, cause",
    [
        (FRAME.assign(rms=RMS - 1).to_csv(index=False), "cannot be negative"),
        (FRAME.assign(time=WHEN.floor("D")).to_csv(index=False), "same time"),
        (FRAME.rename(columns={"rms": "a"}).assign(b=RMS).to_csv(index=False), "--channel"),
        (FRAME[:30].to_csv(index=False, date_format="%d/%m/%Y %H:%M"), "--date-order"),
        (FRAME.assign(time=range(150)).to_csv(index=False), "--time-unit"),
    ],
    ids=["negative", "repeated times", "two channels", "day or month", "no time unit"],
)
def test_ambiguous_or_bad_trends_name_the_cause(tmp_path, refusal, text, cause):
    (tmp_path / "trend.csv").write_text(text)
    assert cause in refusal("predict", tmp_path / "trend.csv", "--model", "builtin")


def test_input_past_a_limit_is_refused_without_reading_it(tmp_path, refusal):
    with (write_own(tmp_path, [X], first=2) / "snap_1.npy").open("wb") as file:
        file.truncate(600_000_000)
    assert "the limit is 500,000,000" in refusal("predict", tmp_path)
