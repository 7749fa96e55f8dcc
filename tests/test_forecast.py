"""The hours: to the danger level, from `builtin`, and from a forest. All machines are simulated."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import quick, wearing
from hypothesis import given
from hypothesis import strategies as st

import rul_nb as rul
from rul_nb.features.extractors import LEVEL_NAMES, BandFeatures
from rul_nb.monitor.danger import (
    crossing_examples,
    danger_record,
    fit_regression,
    time_to_danger,
)
from rul_nb.monitor.forecast import FEATURE_RECIPE, Degradation, Forest, age_only_forest
from rul_nb.monitor.growth import follow_rise
from rul_nb.monitor.inputs import follow_inputs
from rul_nb.monitor.quantile_forest import grow_forest
from rul_nb.monitor.wording import duration_text, interval_text
from rul_nb.studies import monitoring

DANGER = ["danger_low_h", "danger_h", "danger_high_h"]
EXPONENTIAL, LINEAR = np.geomspace(1, 3, 200), np.linspace(1, 3, 200)


def levels(wear, steady=300, scatter=0.03):
    """The scatter of the wear is the same however long the steady part is."""
    clean = np.r_[np.ones(steady), wear]
    return clean * np.random.default_rng(0).lognormal(0, scatter, len(clean))[::-1]


def machine(rms, step_h=1.0, **columns):
    return rul.open_bearing(pd.DataFrame({"hours": step_h * np.arange(len(rms)), "rms": rms, **columns}))


def latest(rms, step_h=1.0, model=None, **options):
    return rul.predict(machine(rms, step_h), model, **options).latest


@pytest.mark.parametrize("step_h", [1 / 60, 1, 24 * 7])
@pytest.mark.parametrize(("wear", "readings_left"), [(EXPONENTIAL, 126), (LINEAR, 300)])
def test_the_time_to_danger_is_right_on_any_time_scale(step_h, wear, readings_left):
    low, median, high = (latest(levels(wear), step_h, danger=6)[name] / step_h for name in DANGER)
    assert low < readings_left < high and 1 / 2.5 < median / readings_left < 1.5


def test_it_hardly_depends_on_how_often_the_wear_is_read():
    daily, hourly = (
        latest(levels(np.geomspace(1, 3, 60 * count), 60 * count), 24 / count, danger=6)["danger_h"]
        for count in (1, 24)
    )
    assert 1 / 1.4 < daily / hourly < 1.4


def test_a_farther_level_takes_longer_and_so_does_a_plateau_until_it_ends():
    near, far = (latest(levels(EXPONENTIAL), danger=danger)["danger_h"] for danger in (4, 12))
    resting = np.r_[EXPONENTIAL, np.full(400, 3)]
    rested, leapt = (latest(levels(wear), danger=12)["danger_h"] for wear in (resting, np.r_[resting, 5, 7, 9]))
    assert leapt < near < far < rested


def test_no_time_is_left_at_the_danger_level_and_a_knock_is_soon_forgotten():
    assert [latest(levels(np.geomspace(1, 8, 200)), danger=6)[name] for name in DANGER] == [0, 0, 0]
    knocked = levels(EXPONENTIAL)
    knocked[-5] = 20
    assert latest(knocked, danger=6)["danger_h"] == pytest.approx(
        latest(levels(EXPONENTIAL), danger=6)["danger_h"], 0.2
    )


def test_a_steady_machine_gets_no_countdown_even_over_its_alert_level():
    for alert in (None, 0.5):
        table = rul.predict(machine(levels([], 2000)), "builtin", alert=alert).table
        assert table[[*DANGER, "rul_h"]].isna().all().all()


@pytest.mark.parametrize("column", ["danger_h", "rul_h"])
def test_the_hours_do_not_depend_on_when_logging_began(column):
    short, long = (latest(levels(EXPONENTIAL, steady), model="builtin")[column] for steady in (100, 20_000))
    assert long == pytest.approx(short, 0.15)


def test_a_long_stop_does_not_count_as_slow_wear():
    running = levels(EXPONENTIAL)
    stopped = np.r_[running[:-30], levels([], 2000) / 100, running[-30:]]
    assert latest(stopped, danger=6)["danger_h"] == pytest.approx(latest(running, danger=6)["danger_h"], 0.05)


def test_the_chance_of_reaching_a_stop_agrees_with_the_interval():
    hours = np.arange(500.0)
    rise, degrading = follow_rise(hours, levels(EXPONENTIAL))
    said, _ = time_to_danger(hours, rise, 2.0, degrading)
    waits = [-1, *(said[name][-1] for name in DANGER), 1e9]
    chances = [time_to_danger(hours, rise, 2.0, degrading, until_h=499 + wait)[0]["p_until"][-1] for wait in waits]
    np.testing.assert_allclose(chances, [1, 0.95, 0.5, 0.05, 0.005], atol=1e-6)


@quick
@given(st.integers(0, 10_000), st.integers(1, 79), st.floats(1e-3, 1e3))
def test_any_readings_give_the_same_in_pieces_and_in_any_unit_of_time(seed, cut, factor):
    random = np.random.default_rng(seed)
    hours, rise = random.exponential(size=80).cumsum(), random.normal(0.03, random.choice([0.05, 2]), 80).cumsum()
    rise[random.random(80) < 0.1], degrading = np.nan, random.normal(size=80).cumsum() > -1
    whole, memory = time_to_danger(hours, rise, 2.0, degrading, until_h=90.0)
    first, kept = time_to_danger(hours[:cut], rise[:cut], 2.0, degrading[:cut], until_h=90.0)
    second, resumed = time_to_danger(hours[cut:], rise[cut:], 2.0, degrading[cut:], kept, 90.0)
    for name, values in whole.items():
        np.testing.assert_array_equal(np.r_[first[name], second[name]], values)
    np.testing.assert_array_equal(resumed, memory)
    assert np.isnan(whole["danger_h"][~degrading]).all() and not (whole["danger_h"] < 0).any()
    stretched = time_to_danger(factor * hours, rise, 2.0, degrading)[0]
    np.testing.assert_allclose(stretched["danger_h"], factor * whole["danger_h"], rtol=1e-6)


def test_an_example_holds_the_time_until_its_level_was_crossed():
    examples = crossing_examples(np.arange(500.0), levels(EXPONENTIAL, scatter=0.001))
    assert examples.multiple.nunique() == 3
    np.testing.assert_allclose(
        examples.hours + examples.left_h, 300 + 199 * np.log(examples.multiple) / np.log(3), atol=1
    )


def test_the_regression_finds_a_known_line_and_its_errors():
    random = np.random.default_rng(0)
    x = random.normal(size=6000)
    examples = pd.DataFrame(
        {"x": x, "left_h": np.exp(1 + 2 * x + random.laplace(size=6000)), "life": np.arange(6000) % 3}
    )
    regression = fit_regression(examples.assign(climb_h=1.0, weight=1.0), lambda rows: rows[["x"]].to_numpy())
    quantiles = np.log(regression.hours(np.ones((1, 1)), np.ones(1), [0.05, 0.5, 0.95]))
    np.testing.assert_allclose(quantiles[0], [3 - np.log(10), 3, 3 + np.log(10)], atol=0.15)


def test_a_life_that_is_scored_has_no_part_in_its_forecast():
    parts = [crossing_examples(np.arange(500.0), levels(EXPONENTIAL**power)).assign(life=power) for power in (1, 2, 3)]
    examples = pd.concat(parts, ignore_index=True).assign(series="level_rms")
    altered = examples.assign(left_h=examples.left_h.mask(examples.life == 1, 1e4))
    before, after = (monitoring.left_out(monitoring.DANGER, rows) for rows in (examples, altered))
    assert (before.high_h == after.high_h).groupby(before.life).mean().tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("hours", "words"),
    [(0.01, "under a minute"), (1 / 60, "1 minute"), (1.2, "72 minutes"), (2.4, "2.5 hours"), (47, "47 hours")]
    + [(49, "2 days"), (24 * 100, "3.5 months"), (8766 * 1234, "1,200 years")],
)
def test_a_duration_is_in_the_unit_that_fits(hours, words):
    assert duration_text(hours) == words


def test_the_words_lead_with_the_early_bound_and_never_give_a_coverage_alone():
    assert interval_text(3, 50, 900).startswith("at least 3 hours")
    for record in (danger_record(), *rul.load_model("builtin").track_record()):
        assert all(part in record for part in ("held-out", "interval held", "times its early end", "times the true"))


def test_builtin_follows_the_channel_that_wears_and_is_the_same_one_reading_at_a_time():
    model, rms = rul.load_model("builtin"), levels(np.geomspace(1, 3, 30), 30)
    pump = machine(rms)
    sound = replace(machine(levels([], 60)).channels[0], name="other end")
    whole, memory, rows = model.predict(pump), {}, []
    both = replace(pump, channels=(sound, *pump.channels))
    for index in range(len(both)):
        row, memory = model.follow(both[index : index + 1], memory)
        rows.append(row)
    pd.testing.assert_frame_equal(pd.concat(rows, ignore_index=True), whole, check_exact=True)
    assert whole.rul_h[:30].isna().all() and whole.rul_h[-15:].notna().all()
    with pytest.raises(rul.InputError, match="raised the alarm, not 1"):
        Degradation().fit([pump, machine(levels([], 60)), machine(levels([], 70))])


def pump(life, rpm=None):
    bearing = machine(wearing(life, life))
    return replace(bearing, rpm=None if rpm is None else np.full(life, float(rpm)))


@cache
def two_speeds():
    """A forest of fast pumps that last about 300 hours, and slow ones that last about 1,500."""
    fast, slow = (pump(life, 3000) for life in (280, 300, 320)), (pump(life, 1000) for life in (1400, 1500, 1600))
    return Forest().fit([*fast, *slow])


def test_a_forest_goes_by_the_speed_and_allows_for_any_if_it_is_not_known():
    fast, slow, unknown = (two_speeds().predict(pump(1000, rpm)[:100]).iloc[-1] for rpm in (3000, 1000, None))
    assert 100 < fast.rul_h < 400 and 2 * fast.rul_h < slow.rul_h < 2800
    assert unknown.rul_low_h < fast.rul_h < unknown.rul_h < slow.rul_h < unknown.rul_high_h


def test_after_the_alarm_a_forest_goes_by_the_wear_however_young_the_bearing():
    said = two_speeds().predict(pump(500, 1000)).iloc[-20]
    assert said.rul_low_h < 20 < said.rul_high_h and 7 < said.rul_h < 60


def test_a_forest_is_the_same_one_reading_at_a_time_while_the_speed_comes_and_goes():
    bearing = replace(pump(110), rpm=np.r_[np.full(40, np.nan), np.linspace(1000, 1010, 70)])
    memory, rows = {}, []
    for index in range(len(bearing)):
        row, memory = two_speeds().follow(bearing[index : index + 1], memory)
        rows.append(row)
    pd.testing.assert_frame_equal(pd.concat(rows, ignore_index=True), two_speeds().predict(bearing), check_exact=True)
    longer = two_speeds().follow(pump(3000, 1000), {})[1]
    assert {name: array.shape for name, array in longer.items()} == {
        name: array.shape for name, array in memory.items()
    }


def test_bearings_that_still_run_lengthen_the_forecast():
    failed, young = [pump(life) for life in (200, 300, 400)], pump(1000)[:100]
    running = [pump(life)[:600] for life in (1100, 1200, 1300)]
    without, beside = (
        age_only_forest().fit(lives).predict(young).rul_q90_h.iloc[-1] for lives in (failed, failed + running)
    )
    assert beside > without


def test_a_quantile_forest_with_one_leaf_is_scipys_kaplan_meier():
    from scipy import stats

    random = np.random.default_rng(0)
    z, failed = random.integers(0, 20, 400).astype(float), random.random(400) < 0.7
    forest = grow_forest(np.zeros((400, 1)), z, failed, trees=2)
    reference = stats.ecdf(stats.CensoredData.right_censored(z, ~failed)).cdf.evaluate(forest.edges[:-1])
    np.testing.assert_allclose(forest.distribution(np.zeros((1, 1)))[0, :-1], reference, atol=1e-6)


def test_stored_forests_still_read_the_inputs_that_they_were_trained_on():
    """If this fails, raise FEATURE_RECIPE, and keep the forests of the earlier one working."""
    random = np.random.RandomState(0)
    rows = BandFeatures()(np.array([random.normal(size=256) * (1 + max(i - 40, 0) / 10) for i in range(60)]))
    bearing = machine(rows[:, 0])
    table = pd.DataFrame(rows, columns=LEVEL_NAMES)
    bearing = replace(
        bearing, channels=(replace(bearing.channels[0], tables={"trend": table}),), rpm=np.full(60, 1500.0)
    )
    inputs = follow_inputs(bearing, LEVEL_NAMES, {})[0]
    assert FEATURE_RECIPE == 2
    assert np.nansum(inputs[-1] * np.linspace(1, 0.01, 34)) == pytest.approx(15.756, rel=0.002)


def test_forecasts_load_neither_torch_nor_scikit_learn(tmp_path):
    two_speeds().save(tmp_path / "model")
    script = f"""
import sys
import rul_nb as rul
for model in ("builtin", {str(tmp_path / "model")!r}):
    assert rul.predict(rul.Simulation(60, 30, 256).life(), model).latest["rul_h"] > 0
assert not {{"torch", "sklearn"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
