"""Workers, clusters, kills, full disks and damaged caches never change a result or lose a file."""

import os
import resource
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest
from helpers import RUL_NB, feature_table, simulated, write_own, write_xjtu_sy

from rul_nb.base.cache import cached
from rul_nb.base.errors import InputError
from rul_nb.base.parallel import parallel_map
from rul_nb.base.settings import Profile, settings
from rul_nb.data.simulate import Simulation
from rul_nb.features.extractors import SignalFeatures
from rul_nb.features.tables import in_float32
from rul_nb.signals.ceemdan import ceemdan
from rul_nb.studies import paper2
from rul_nb.studies.results import run_jobs
from rul_nb.studies.study import Study


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_xjtu_sy(tmp_path_factory.mktemp("faults") / "rig", simulated(160, 100, 2560))


@pytest.fixture(scope="module")
def expected(folder):
    from rul_nb.data.sources import open_bearing

    return in_float32(open_bearing(folder).features(workers=1)).to_csv(index=False, lineterminator="\n")


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def sweep(workers=None):
    study = Study(Profile(seeds=3, steps=10))
    jobs = study.jobs({"gru": paper2.RIVALS["gru"]}, paper2.splits(study, paper2.REDUCED)[:1])
    return run_jobs(jobs, workers).metrics.query("metric != 'train_seconds'")


def test_a_sweep_is_the_same_with_one_worker_or_two(monkeypatch, tmp_path):
    one = sweep(1)
    monkeypatch.setenv("RUL_NB_CACHE", str(tmp_path))
    pd.testing.assert_frame_equal(one, sweep(2), check_exact=True)


def test_killed_then_run_twice_at_once_on_a_damaged_cache(folder, expected, cache, tmp_path):
    (out := tmp_path / "a.csv").write_text("old")
    with subprocess.Popen([*RUL_NB, "features", folder, "--out", out, "--workers", "1"]) as process:
        wait_for(lambda: any(cache.glob("features/[!.]*.npz")))
        process.kill()
    assert out.read_text() == "old"
    (damaged,) = cache.glob("features/[!.]*.npz")
    damaged.write_bytes(damaged.read_bytes()[:200])
    both = [subprocess.Popen([*RUL_NB, "features", folder, "--out", path]) for path in (out, tmp_path / "b.csv")]
    assert [process.wait() for process in both] == [0, 0]
    assert out.read_text() == (tmp_path / "b.csv").read_text() == expected


def test_any_damaged_byte_of_a_cache_entry_is_noticed(cache):
    values = np.arange(5.0)
    cached("kind", "key", lambda: {"x": values})
    whole = (path := cache / "kind/key.npz").read_bytes()
    for at in range(0, len(whole), 3):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        np.testing.assert_array_equal(cached("kind", "key", lambda: {"x": values})["x"], values)


@pytest.mark.parametrize(
    "command", [["features", "--kind", "raw", "--out"], ["predict", "--out"], ["predict", "--report"]]
)
def test_a_full_disk_keeps_the_old_file_and_names_it(tmp_path, command, cli):
    def no_room():  # writes past 2,000 bytes fail, as they do on a full disk
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    words = [command[0], write_own(tmp_path / "pump", simulated()), *command[1:], out := tmp_path / "out"]
    cli(*words)
    before = out.read_bytes()
    done = subprocess.run([*RUL_NB, *words], preexec_fn=no_room, capture_output=True, text=True)
    assert done.returncode == 1 and f"rul-nb: {out}: " in done.stderr and "Traceback" not in done.stderr
    assert out.read_bytes() == before and sorted(os.listdir(tmp_path)) == ["out", "pump"]


def test_thousands_of_calls_leak_no_process_thread_or_file():
    x, life, me = simulated(1, None, 64)[0], Simulation(4, None, samples=41_000).life(), psutil.Process()

    def use(times):
        for i in range(times):
            ceemdan(x, trials=2, seed=i % 3)
            if i % 100 == 0:
                feature_table(life, SignalFeatures("raw"), workers=2)
        return me.num_fds(), len(me.children(recursive=True)), threading.active_count()

    before = use(1)
    use(2000)
    wait_for(lambda: all(now <= then for now, then in zip(use(0), before, strict=True)))


def die_once(marker, item):
    if item == 3 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return ceemdan(simulated(1, None, seed=item)[0]), os.getpid()


def test_a_cluster_gives_the_same_results_even_when_a_worker_dies(tmp_path, monkeypatch):
    from distributed import LocalCluster

    life = Simulation(40, 30).life()
    alone, table = sweep(1), feature_table(life, SignalFeatures(), 1)
    monkeypatch.setenv("RUL_NB_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    with LocalCluster(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster:
        (tmp_path / "settings.ini").write_text(f"[rul_nb]\nscheduler = {cluster.scheduler_address}\n")
        rows, pids = zip(*parallel_map(partial(die_once, tmp_path / "died"), range(8), "test"), strict=True)
        assert (tmp_path / "died").exists() and os.getpid() not in pids
        assert all(np.array_equal(row, die_once(tmp_path / "died", item)[0]) for item, row in enumerate(rows))
        pd.testing.assert_frame_equal(feature_table(life, SignalFeatures()), table, check_exact=True)
        pd.testing.assert_frame_equal(sweep(), alone, check_exact=True)


@pytest.mark.parametrize(
    "text, cause", [("workers = many", "whole number"), ("wrokers = 2", "no setting 'wrokers'"), ("oops", "line 2")]
)
def test_bad_settings_are_named(tmp_path, monkeypatch, text, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "settings.ini").write_text(f"[rul_nb]\n{text}\n")
    with pytest.raises(InputError, match=cause):
        settings()


def test_another_tools_settings_file_is_ignored(tmp_path):
    (tmp_path / "settings.ini").write_text("lib_name = other\n")
    script = "from rul_nb.base.settings import settings; print(settings().device)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"auto"
