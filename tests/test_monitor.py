import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import quick, simulated, wearing, write_own
from hypothesis import given
from hypothesis import strategies as st

from rul_nb.app.model import train
from rul_nb.app.monitor import Monitor, plain_row, predict
from rul_nb.base import store
from rul_nb.base.errors import InputError
from rul_nb.data import sources
from rul_nb.data.options import Options
from rul_nb.data.simulate import Simulation
from rul_nb.estimators import load_model
from rul_nb.features.extractors import BandFeatures
from rul_nb.monitor.forecast import AGE_ONLY, FEATURE_RECIPE, fit_prognosis, history
from rul_nb.monitor.inputs import Tracker

ROWS, HOURLY = simulated(120, 80), Options(fs=25_600, interval="1h")


def trend(rms):
    return pd.DataFrame({"hours": np.arange(len(rms)), "rms": rms})


@pytest.fixture(scope="module")
def model():
    return train([simulated(n, n - 40, seed=n) for n in (90, 120, 150, 180)], [simulated(100, None, seed=1)], HOURLY)


@quick
@given(st.lists(st.sampled_from([0, 0.001, 0.9, 1, 1.1, 3, 50]), min_size=2, max_size=120), st.data())
def test_later_snapshots_never_change_earlier_output(values, data):
    cut = data.draw(st.integers(1, len(values) - 1))
    whole, part = (predict(trend(values[:end]), "builtin").table for end in (None, cut))
    pd.testing.assert_frame_equal(whole[:cut], part, check_exact=True)
    known = whole.dropna(subset="rul_h")
    assert ((known.rul_low_h > 0) & (known.rul_low_h <= known.rul_h) & (known.rul_h <= known.rul_high_h)).all()


def test_live_is_exactly_batch_across_a_save(model, tmp_path):
    batch, live = predict(ROWS, model, HOURLY).table, Monitor(model, fs=25_600)
    for i, snapshot in enumerate(ROWS):
        assert live.update(snapshot, i) == plain_row(batch.iloc[i])
        if i in (5, 100):
            live.save(tmp_path / "state")
            live = Monitor.load(tmp_path / "state")
            for bad in (
                lambda m=live: m.update([np.nan] * 256, 500),
                lambda m=live: m.update(ROWS[0], 1),
                lambda m=live: m.update(ROWS[0], 1e9),
            ):
                with pytest.raises(InputError):  # and a refused snapshot leaves no trace
                    bad()


def test_a_monitor_does_not_grow():
    monitor, sizes = Monitor(), []
    for _ in range(2):
        monitor.follow(sources.open_bearing(pd.DataFrame({"rms": np.random.default_rng(0).uniform(1, 1.1, 2500)})))
        sizes.append(len(pickle.dumps(monitor)))
    assert sizes[1] < sizes[0] + 20


def test_the_unit_changes_nothing(model):
    one, other = (predict(ROWS * gain, model, HOURLY).table.drop(columns=["rms", "rms_limit"]) for gain in (1, 9.80665))
    pd.testing.assert_frame_equal(one, other)


@pytest.mark.parametrize("seed", range(3))
def test_knocks_raise_no_alarm_and_wear_does(seed):
    assert (predict(Simulation(300, None, spikes=0.04, seed=seed).life()).table.alarm == 0).all()
    assert 200 <= predict(Simulation(300, 200, spikes=0.04, seed=seed).life()).latest["alarm"] < 240


def test_a_stop_is_not_a_recovery():
    worn = wearing(200)
    stopped, recovered = (predict(trend(np.r_[worn, [level] * 30])).latest for level in (0.01, 1.0))
    assert (stopped["state"], stopped["alarm"]) == ("stopped", predict(trend(worn)).latest["alarm"]) and stopped[
        "alarm"
    ]
    assert (recovered["state"], recovered["alarm"]) == ("healthy", None)


@pytest.mark.parametrize("standing", [5, 19, 60])
def test_a_machine_that_stands_at_first_raises_no_alarm_by_starting(standing):
    table = predict(trend(np.r_[0.01 * wearing(standing, worn=0), wearing(200)]), "builtin").table
    assert table.state[standing + 30 : standing + 115].eq("healthy").all() and table.state.iloc[-1] == "degrading"


def test_a_grown_folder_reads_only_new_files_and_waits_for_an_unfinished_one(tmp_path, monkeypatch):
    read, real = [], BandFeatures.__call__
    monkeypatch.setattr(BandFeatures, "__call__", lambda self, rows: read.extend(rows) or real(self, rows))
    folder = write_own(tmp_path / "pump", ROWS[:100])
    predict(folder)
    read.clear()
    last = write_own(folder, ROWS[100:], first=101) / "snap_120.npy"
    whole = last.read_bytes()
    last.write_bytes(whole[:700])
    waiting = predict(folder)
    assert len(read) == 19 and waiting.latest["snapshots"] == 119 and "snap_120.npy" in waiting.notes[0]
    last.write_bytes(whole)
    pd.testing.assert_frame_equal(predict(folder).table, predict(ROWS).table)
    np.save(folder / "snap_7.npy", 2 * ROWS[6])
    assert predict(folder).table.rms[6] == pytest.approx(2 * ROWS[6].std())
    (folder / "snap_8.npy").write_bytes(whole[:700])
    with pytest.raises(InputError, match="snap_8.npy"):
        predict(folder)


def test_running_bearings_are_censored_not_failed():
    failed = [history("f", np.arange(float(n)), wearing(n, n)[:, None], True) for n in (200, 220, 240, 260)]
    young, old = (
        [history("r", np.arange(float(n)), np.ones((n, 1)), False) for n in (size, size + 1, size + 2)]
        for size in (70, 900)
    )

    def forests_median(others):
        return fit_prognosis(failed + others, AGE_ONLY).forest.quantiles(np.log([[50.0]]), np.array([0.5, 0.8]))[0]

    alone = forests_median([])
    np.testing.assert_allclose(forests_median(young), alone, atol=0.1)
    assert (
        forests_median(old)[1] > alone[1] + 0.5
        and forests_median([replace(h, failed=True) for h in young])[0] < alone[0] - 0.1
    )


def test_a_model_file_round_trips_and_refuses_what_does_not_fit(model, tmp_path, refusal, monkeypatch):
    model.save(path := tmp_path / "model")
    pd.testing.assert_frame_equal(
        predict(ROWS, path, HOURLY).table, predict(ROWS, model, HOURLY).table, check_exact=True
    )
    command = ["predict", write_own(tmp_path / "pump", ROWS), "--model", path]
    assert "--interval" in refusal(*command) and "--fs" in refusal(*command, "--interval", "1h")
    assert "trained at 25600 Hz" in refusal(*command, "--interval", "1h", "--fs", 8000)
    assert "does not fit this machine" in refusal(*command, "--interval", "7d", "--fs", 25_600)
    assert "one of the inputs" in refusal(*command, "--out", path)
    with pytest.raises(InputError, match="trained on waveforms"):
        predict(trend(wearing(100)), path)
    with pytest.raises(InputError, match="not a rul_nb monitor"):
        Monitor.load(path)
    with monkeypatch.context() as patch:
        patch.setitem(store.FORMATS, "model", 99)
        model.save(path)
    assert "upgrade rul_nb" in refusal(*command)
    path.write_bytes(pickle.dumps(model.state))
    assert "not a readable" in refusal(*command)


def test_stored_models_still_mean_what_they_meant():
    """If this fails, stored models read other inputs than they were trained on: raise FEATURE_RECIPE and migrate."""
    random = np.random.RandomState(0)
    rows = BandFeatures()(np.array([random.normal(size=256) * (1 + max(i - 40, 0) / 10) for i in range(60)]))
    inputs = Tracker().follow(rows)[1]
    assert FEATURE_RECIPE == 1
    assert np.nansum(inputs * np.arange(1, 31)) == pytest.approx(1444.19508628, rel=1e-9)


def test_train_refuses_too_few_failures_and_repeats(tmp_path, refusal):
    paths = [tmp_path / f"{n}.csv" for n in (150, 200, 250)]
    for path in paths:
        trend(wearing(int(path.stem), int(path.stem))).to_csv(path, index=False)
    assert "at least 4 failed" in refusal(
        "train", "--failed", *paths[:2], "--running", *paths[2:], "--out", tmp_path / "m"
    )
    assert "same snapshots" in refusal(
        "train", "--failed", *paths, shutil.copy(paths[0], tmp_path / "copy.csv"), "--out", tmp_path / "m"
    )


def test_hours_come_only_with_a_model_and_the_builtin_one_states_its_record(tmp_path, cli):
    folder, out = write_own(tmp_path / "pump", ROWS), tmp_path / "out.csv"
    result = cli("predict", folder, "--interval", "10min", "--out", out)
    assert (
        (result["snapshots"], result["state"]) == (120, "degrading")
        and 80 < result["alarm"] < 100
        and "rul_h" not in result
    )
    assert list(pd.read_csv(out))[:4] == ["snapshot", "time_h", "health", "state"]
    slow, fast = (cli("predict", folder, "--interval", every, "--model", "builtin") for every in ("1d", "1h"))
    assert slow["rul_h"] == pytest.approx(24 * fast["rul_h"])
    assert ["XJTU-SY" in line for line in load_model("builtin").track_record()] == [True, False]


def test_the_page_is_self_contained_and_keeps_names_as_text(tmp_path, cli):
    folder = write_own(tmp_path / "<img src=x onerror=alert(1)> $x^$", ROWS)
    (folder / "<script>1{{7*7}}.log").touch()
    options = ["--fs", 25_600, "--interval", "1h", "--model", "builtin", "--rpm", 1800, "--geometry", 13, 3.5, 25.6]
    cli("predict", folder, *options, "--report", tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text("utf-8")
    assert "&lt;img src=x" in html and "&lt;script&gt;1{{7*7}}" in html and "<script" not in html
    assert html.count("<img") == html.count('src="data:image/png') == 3 and "href=" not in html


def test_commands_stay_light(tmp_path):
    folder = write_own(tmp_path / "pump", ROWS)
    script = f"""
import sys
from rul_nb.app import cli
cli.parser()
assert "numpy" not in sys.modules
assert cli.main(["predict", {str(folder)!r}, "--model", "builtin", "--interval", "1h"]) == 0
assert cli.main(["onset", {str(folder)!r}, "--unit", "g"]) == 0
assert not {{"torch", "sklearn", "matplotlib"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
