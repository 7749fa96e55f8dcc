"""The verdict is right on each kind of machine, is causal, and is the same live as in a batch."""

import hashlib
import json
import math
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import quick, simulated, wearing, write_own
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from rul_nb.app.live import Monitor, plain_row
from rul_nb.app.monitor import predict
from rul_nb.base import store
from rul_nb.base.errors import InputError
from rul_nb.data.bearing import Bearing, Channel
from rul_nb.data.catalog import load_bearing
from rul_nb.data.simulate import MACHINE_KINDS, WEAR_KINDS, Machine, Simulation, random_machine
from rul_nb.monitor.levels import SENSOR_FAULTS, WatchedLevels
from rul_nb.monitor.rule import MEMORY, follow_alarm
from rul_nb.studies.alarms import machine_scores, random_pump

START = np.datetime64("2025-01-06", "ns")
GEOMETRY = (9, 7.94, 39.04)


def noisy(*stretches, noise=0.03, seed=0):
    levels = np.concatenate([np.ravel(stretch) for stretch in stretches]).astype(float)
    return levels * np.exp(np.random.default_rng(seed).normal(0, noise, len(levels)))


def logged(levels, every_h=1.0, unit=None, scale=1.0, **series):
    """A bearing with these levels, or with a dictionary of them by channel."""
    named = levels if isinstance(levels, dict) else {"1": levels}
    trends = {name: pd.DataFrame({"rms": np.asarray(values, float)}) for name, values in named.items()}
    channels = tuple(Channel(name, unit, tables={"trend": trend}, scale=scale) for name, trend in trends.items())
    hours = every_h * np.arange(len(next(iter(named.values()))), dtype=float)
    dates = START + np.round(3600 * hours).astype("timedelta64[s]")
    return Bearing("pump", channels, range(len(hours)), None, hours, dates, **series)


@pytest.mark.parametrize("kind", MACHINE_KINDS)
def test_each_kind_of_machine_is_quiet_while_sound_and_alarms_when_worn(kind):
    assert max(machine_scores(random_machine(kind, seed))["in_alarm"] for seed in range(3)) < 0.02
    found = [machine_scores(random_machine(kind, seed, wear))["found"] for seed in range(3) for wear in WEAR_KINDS]
    assert sum(found) >= (8 if kind == "very noisy" else 9)


def test_slow_wear_is_found_at_the_same_level_however_often_it_is_logged():
    machines = (Machine(400, every_h, noise=0.05, wear_from=40, wear=6) for every_h in (1 / 6, 1, 24))
    assert all(1.4 < machine_scores(machine)["wear_at_alarm"] < 1.8 for machine in machines)


def test_a_monthly_route_has_a_verdict_from_its_fourth_reading():
    table = predict(logged(noisy(np.ones(6), 1.6, 2.5, 5, 9), 720)).table
    assert list(table.state[2:5]) == ["learning", "healthy", "healthy"]
    assert list(table.severity[5:]) == ["ok", "watch", "alert", "alert", "danger"]


@pytest.mark.parametrize(("quiet", "leap", "every_h"), [(8, 3, 24), (8, 30, 1), (60, 25, 1), (60, 25, 24), (500, 2, 1)])
def test_a_leap_that_stays_is_never_ok(quiet, leap, every_h):
    table = predict(logged(noisy(np.ones(quiet), np.full(200, leap)), every_h)).table
    assert (table.severity[:quiet] == "ok").all() and (table.severity[quiet + 2 :] != "ok").all()


def test_a_level_that_came_once_and_then_stays_is_an_alarm_after_all():
    table = predict(logged(noisy(np.ones(300), np.full(8, 2), np.ones(50), np.full(200, 2)))).table
    assert list(table.severity[[365, 400, 557]]) == ["ok", "watch", "alert"]


@pytest.mark.parametrize("leap", [2, 6])
def test_sudden_damage_is_an_alarm_again_in_the_next_bearing(leap):
    table = predict(logged(noisy(np.ones(400), np.full(40, leap), np.ones(800), np.full(40, leap)), 6)).table
    assert table.alarm[405:440].all() and not table.alarm[460:1240].any() and table.alarm[1245:].all()


def test_a_level_that_comes_every_quarter_is_learnt_at_its_second_visit():
    quarter = np.r_[np.ones(350), np.full(12, 2)]
    table = predict(logged(noisy(*[quarter] * 4), 6)).table
    assert list(table.severity[361::362]) == ["alert", "alert", "ok", "ok"]


def test_a_return_to_the_level_of_months_ago_is_watched_for_a_month():
    prediction = predict(logged(noisy(np.ones(300), np.full(90, 0.4), np.ones(10)), 24))
    assert (prediction.table.severity[310:390] == "ok").all() and (prediction.table.cause[390:] == "return").all()
    assert "months ago" in prediction.verdict
    assert predict(logged(noisy(np.ones(300), np.full(90, 0.4), np.ones(35)), 24)).latest["severity"] == "ok"


def test_a_rare_loud_level_does_not_make_the_usual_one_a_standstill():
    burst = np.r_[np.ones(400), np.full(6, 7)]
    table = predict(logged(np.r_[noisy(burst, burst), wearing(200, worn=40)])).table
    assert "stopped" not in set(table.state) and table.state[1011] == "degrading"


def test_a_bearing_that_rises_heals_and_rises_again_alarms_each_time():
    swell = 3 ** np.sin(np.linspace(0, np.pi, 100)) ** 2
    table = predict(logged(noisy(np.ones(400), swell, np.ones(130), swell, np.ones(90), swell[:40]))).table
    assert list(table.state[[450, 600, 680, 800, 859]]) == ["degrading", "healthy"] * 2 + ["degrading"]


@pytest.mark.parametrize("column", ["rpm", "load", None])
def test_wear_that_shows_only_in_the_loud_state_stands_through_the_quiet_one(column):
    loud = np.arange(1200) % 24 < 8
    levels = noisy(np.where(loud, 2 * np.interp(np.arange(1200), [900, 1100], [1, 2]), 1))
    table = predict(logged(levels, **{column: np.where(loud, 1500.0, 900.0)} if column else {})).table
    assert not table.alarm[0 if column else 72 : 900].any() and table.alarm[1050:].nunique() == 1 and table.alarm[1050]


def test_a_new_speed_is_learnt_and_hides_no_wear():
    rpm = np.repeat([1000.0, 2000.0], 300)
    levels = noisy((rpm / 1000) ** 2)
    sound = predict(logged(levels, rpm=rpm)).table
    assert not sound.alarm.any() and list(sound.state[[299, 300, 310]]) == ["healthy", "learning", "healthy"]
    assert predict(logged(levels * np.geomspace(1, 20, 600), rpm=rpm)).table.alarm[250:].all()
    assert predict(logged(levels, rpm=np.repeat([1000.0, 1080.0], 300))).latest["state"] == "degrading"


@pytest.mark.parametrize("broken", [0.0, math.nan])
def test_a_broken_tachometer_does_not_blind_the_alarm(broken):
    rpm = np.r_[np.full(100, 1480.0), 99_999, np.full(99, 1480.0), np.full(200, broken)]
    table = predict(logged(wearing(400), rpm=rpm)).table
    assert (table.state[110:310] == "healthy").all() and table.state[399] == "degrading"


@pytest.mark.parametrize("every_h", [1, 24, 168])
@pytest.mark.parametrize("quieter", [0.1, 0.2, 0.24, 0.3])
def test_the_wear_of_a_far_quieter_new_bearing_is_no_standstill(quieter, every_h):
    days = np.arange(0, 400, every_h / 24)
    wear = 4 ** np.clip((days - 300) / 100, 0, None)
    levels = np.where(days < 100, 1, np.where(days < 104, 0.01, quieter * wear))
    table = predict(logged(noisy(levels, noise=0.05), every_h)).table
    assert not table.alarm[days < 300].any() and table.alarm[wear > 3].all()


def test_a_neighbour_that_shakes_a_stopped_machine_raises_no_alarm():
    hours = np.arange(24 * 200)
    stopped, shaken = (hours > 24 * 50) & (hours < 24 * 180), np.where(hours % 168 < 120, 0.1, 0.04)
    table = predict(logged(noisy(np.where(stopped, shaken * np.interp(hours, [2000, 4000], [1, 2]), 1)))).table
    assert (table.severity == "ok").all() and (table.state[stopped] == "stopped").all()


@pytest.mark.parametrize("level", [0.02, 0])
def test_a_sensor_that_has_come_off_a_running_machine_is_no_stop(level):
    levels, rpm = noisy(np.ones(500), np.full(100, level)), np.full(600, 1480.0)
    prediction = predict(logged(levels, rpm=rpm))
    assert [prediction.latest[key] for key in ("state", "severity", "sensor")] == ["sensor_fault", "watch", "faint"]
    assert "Check the sensor" in prediction.verdict and "--since" in str(prediction.notes)
    assert (prediction.table.state[500:560] == "stopped").all()  # a weekend, if the column holds only the set speed
    assert predict(logged(levels, rpm=np.where(levels > 0.5, rpm, 0))).latest["state"] == "stopped"


@pytest.mark.parametrize("cell", ["Bad Input", "OVER", 9999])
def test_a_sensor_that_has_stopped_answering_leaves_no_healthy_verdict(cell):
    def ending_in(cells, levels, **others):
        return predict(pd.DataFrame({"hours": np.arange(200), "x": [*levels[: 200 - len(cells)], *cells], **others}))

    sound = noisy(np.ones(200)).round(3)
    prediction = ending_in([cell] * 5, sound)
    assert [prediction.latest[key] for key in ("severity", "sensor")] == ["watch", "silent"]
    assert "check the sensor" in prediction.verdict and "no reading" in prediction.verdict
    assert ending_in([""] * 5, sound, y=sound).latest["sensor"] == "silent"
    assert ending_in([cell] * 5, wearing(200, worn=40)).latest["danger_h"] is not None
    assert ending_in([cell], sound).latest["severity"] == ending_in([""] * 50, sound).latest["severity"] == "ok"
    assert ending_in([cell] * 5, sound, rpm=[1480] * 195 + [0] * 5).latest["severity"] == "ok"


def test_a_stop_is_not_a_recovery_and_keeps_the_severity():
    worn = predict(logged(wearing(200))).latest
    stopped, recovered = (predict(logged(np.r_[wearing(200), noisy(np.full(30, level))])) for level in (0.01, 1))
    assert [stopped.latest[key] for key in ("state", "severity", "alarm")] == ["stopped", "danger", worn["alarm"]]
    assert stopped.last_running["rms"] == worn["rms"] and "times its baseline" in stopped.verdict
    assert [recovered.latest[key] for key in ("state", "severity", "alarm")] == ["healthy", "ok", None]


@pytest.mark.parametrize("standing", [5, 19, 60])
def test_a_machine_that_stands_at_first_raises_no_alarm_by_starting(standing):
    prediction = predict(logged(np.r_[0.01 * wearing(standing, worn=0), wearing(200)]))
    assert prediction.table.state[standing + 30 : standing + 115].eq("healthy").all()
    assert prediction.latest["state"] == "degrading" and "taken for the machine starting" in str(prediction.notes)


@pytest.mark.parametrize(("level", "severity"), [(2, "ok"), (5.5, "alert"), (18, "danger")])
def test_a_velocity_is_held_to_the_zones_from_its_first_reading(level, severity):
    table = predict(logged(noisy(np.full(50, level)), unit="mm/s")).table
    assert set(table.severity) == {severity} and (table.state == "degrading").all() == (severity != "ok")
    assert table.danger_h.notna().any() == (severity == "danger")  # a steady level has no countdown
    assert set(predict(logged(noisy(np.full(50, level)), unit="g")).table.severity) == {"ok"}


def test_given_limits_are_in_the_unit_of_the_files_and_replace_the_defaults():
    inches = logged(noisy(np.full(50, 0.4 * 25.4)), unit="mm/s", scale=25.4)
    assert [predict(inches, alert=limit).latest["severity"] for limit in (0.1, 0.3, 0.6)] == ["danger", "alert", "ok"]
    assert [predict(logged(wearing(200)), danger=limit).latest["severity"] for limit in (None, 20)] == [
        "danger",
        "alert",
    ]


def test_since_starts_a_new_bearing_and_until_gives_a_chance():
    life = logged(noisy(np.ones(100), np.geomspace(1, 6, 50), np.full(100, 1.5), np.geomspace(1.5, 3, 50)), 24)
    renewed = predict(life[:250], since="2025-06-05")
    assert predict(life[:250]).latest["alarm"] and "150 snapshots before" in renewed.notes[0]
    assert [renewed.latest[key] for key in ("state", "snapshots", "first_reading")] == [
        "healthy",
        100,
        "2025-06-05T00:00:00",
    ]
    soon, late = (predict(life, since="2025-06-05", until=day) for day in ("2025-11-05", "2027-01-01"))
    assert soon.latest["p_until"] > 0.8 > 0.3 > late.latest["p_until"] and "until 2025-11-05" in soon.verdict
    assert soon.latest["alarm_time"][:10] in soon.verdict and soon.verdict.startswith(soon.action)


@pytest.mark.parametrize(
    ("given_options", "cause"),
    [
        ({"since": "01/02/2025"}, "--since takes a date"),
        ({"since": "2030-01-01"}, "no reading"),
        ({"until": 5}, "--until takes a date"),
        ({"alert": 3, "danger": 2}, "lower than"),
        ({"danger": -1}, "above zero"),
        ({"rpm": math.nan}, "above zero"),
    ],
)
def test_wrong_options_are_refused(given_options, cause):
    with pytest.raises(InputError, match=cause):
        predict(logged(wearing(50)), **given_options)


@pytest.mark.parametrize("option", ["since", "until"])
def test_a_date_needs_dated_readings(option):
    with pytest.raises(InputError, match="needs the dates"):
        predict(replace(logged(wearing(50)), dates=None), **{option: "2025-01-07"})


def test_the_worst_channel_decides_and_is_named():
    slight = noisy(np.ones(60), np.full(140, 1.5), seed=1)
    channels = {"x": noisy(np.ones(200)), "y": slight, "z": wearing(200, worn=50), "dead": np.zeros(200)}
    prediction = predict(logged(channels))
    assert list(prediction.table.channel[[50, 100, 199]]) == ["x", "y", "z"] and prediction.latest["alarm"] == 63
    assert prediction.latest["rms"] == channels["z"][-1] and "channel z" in prediction.verdict
    np.testing.assert_array_equal(prediction.of_channel().rms, channels["z"])
    assert json.loads(json.dumps(prediction.latest, allow_nan=False))["channel"] == "z"


def test_a_gap_keeps_the_verdict():
    prediction = predict(logged(np.r_[math.nan, wearing(200), math.nan]))
    assert [prediction.latest[key] for key in ("state", "severity", "rms")] == ["degrading", "danger", None]
    assert "times its baseline" in prediction.verdict


def test_a_frozen_value_is_the_sensor_and_coarse_rounding_is_not():
    frozen = predict(logged(np.r_[noisy(np.ones(100)), np.full(10, 1.0123)]))
    assert [frozen.latest[key] for key in ("state", "severity", "sensor")] == ["sensor_fault", "watch", "frozen"]
    assert predict(logged(np.r_[wearing(200), np.full(10, 1.0123)])).latest["severity"] != "ok"
    assert set(predict(logged(noisy(np.full(3000, 0.8), noise=0.04).round(1))).table.severity) == {"ok"}


@pytest.mark.parametrize("fault", SENSOR_FAULTS)
def test_a_fault_of_the_sensor_is_reported_as_such_everywhere(fault):
    prediction = predict(replace(random_pump(len(fault)), snapshots=35, sensor_fault=fault).life())
    table = prediction.table
    assert not table.alarm.any() and table.sensor[:28].isna().all() and (table.sensor[28:] == fault).all()
    assert prediction.latest["severity"] == "watch" and (table.state[34] == "sensor_fault") == (
        fault in ("frozen", "hum")
    )
    assert fault in str(prediction.notes) and SENSOR_FAULTS[fault].lower() in prediction.verdict.lower()


@pytest.mark.parametrize("fault", ["padding", "settling", "clipping"])
def test_wear_is_still_seen_through_a_fault_that_can_be_borne(fault):
    assert predict(Simulation(50, 42, sensor_fault=fault).life()).latest["state"] == "degrading"


def test_sound_signals_of_odd_shapes_have_no_sensor_fault():
    random, t = np.random.default_rng(0), np.arange(8192) / 8192
    unbalanced = np.sin(2 * np.pi * 49.4 * t) + random.normal(0, 0.02, 8192)
    slow_shaft = np.sin(2 * np.pi * 2.5 * t + 1) + random.normal(0, 0.1, 8192)
    coarse, rounded_tone = random.normal(0, 0.4, 8192).round(), np.sin(2 * np.pi * 37.3 * t).round(2)
    assert not WatchedLevels(8192, tuple(SENSOR_FAULTS))(np.array([unbalanced, slow_shaft, coarse, rounded_tone])).any()


def test_the_levels_agree_with_filters_in_the_time_domain():
    fs, samples = 12_800, np.random.default_rng(0).normal(size=128_000)
    samples = signal.sosfilt(signal.butter(4, 60, "highpass", fs=fs, output="sos"), samples)
    low, high = (
        signal.sosfiltfilt(signal.butter(10, edge, kind, fs=fs, output="sos"), samples)
        for edge, kind in ((1000, "low"), (2000, "high"))
    )
    expected = samples.std(), (9806.65 * np.cumsum(low) / fs).std(), np.abs(signal.hilbert(high)).std()
    np.testing.assert_allclose(WatchedLevels(fs)(samples[None])[0, :3], expected, rtol=0.04)


def test_a_small_defect_under_loud_tones_is_seen_in_the_envelope():
    life = Simulation(50, 30, 4096, noise=0.08, severity=0.8, tones=0.6, shaft_hz=49).life()
    prediction = predict(life)
    assert (prediction.latest["level"], prediction.latest["state"]) == ("envelope", "degrading")
    assert "envelope" in prediction.verdict and not follow_alarm(prediction.table.rms)[0]["alarm"].any()


def test_a_defect_from_before_the_first_reading_is_an_alert_and_is_the_same_live():
    life = Simulation(4, 1, 8192, 12_800, growth=0, severity=2, fault_hz=30 * 4.5 * (1 - 7.94 / 39.04)).life()
    prediction, live = (
        predict(life, rpm=1800, geometry=GEOMETRY),
        Monitor(fs=life.fs, unit="g", rpm=1800, geometry=GEOMETRY),
    )
    assert [prediction.latest[key] for key in ("defect", "severity", "cause")] == ["outer_race", "alert", "defect"]
    assert (
        live.follow(life[:2]).defect.tolist() + live.follow(life[2:]).defect.tolist()
        == prediction.table.defect.tolist()
    )
    with pytest.raises(InputError, match="--rpm"):
        predict(life, geometry=GEOMETRY)
    assert "needs waveforms" in str(predict(logged(wearing(50)), rpm=1800, geometry=GEOMETRY).notes)


@pytest.mark.parametrize("seed", range(2))
def test_knocks_raise_no_alarm_and_wear_does(seed):
    table = predict(Simulation(300, 200, spikes=0.04, seed=seed).life()).table
    assert not table.alarm[:200].any() and 200 <= table.alarm[299] < 240


@pytest.mark.parametrize(
    ("dataset", "name", "latest"),
    [
        ("ims", "2_1", 540),
        ("ims", "2_2", 850),
        ("phm2012", "1_5", 2415),
        ("phm2012", "1_6", 2423),
        ("phm2012", "2_3", 1949),
        ("phm2012", "2_5", 2308),
        ("xjtu_sy", "1_3", 63),
    ],
)
def test_the_public_bearings_with_the_faintest_warnings_keep_them(dataset, name, latest):
    table = load_bearing(dataset, name).features("bands")
    assert 0.9 * latest < follow_alarm(table.level_rms, table.time_h)[0]["alarm"][-1] <= latest


STRETCHES = st.tuples(
    st.sampled_from([math.nan, 0, 0.001, 0.5, 1, 1.1, 3, 50]),
    st.sampled_from([math.nan, 0, 900, 1500]),
    st.integers(1, 30),
)


@quick
@given(
    st.lists(STRETCHES, min_size=2, max_size=14), st.sampled_from([0, 0.03]), st.sampled_from([0.01, 1, 200]), st.data()
)
def test_any_log_gets_a_verdict_that_later_readings_never_change(stretches, noise, every_h, data):
    levels, rpm, lengths = np.array(stretches).T
    levels, rpm = (np.repeat(values, lengths.astype(int)) for values in (levels, rpm))
    speeds = data.draw(st.sampled_from([None, rpm]))
    life = logged(noisy(levels, noise=noise), every_h, data.draw(st.sampled_from([None, "mm/s"])), rpm=speeds)
    cut, whole, monitor = data.draw(st.integers(1, len(life) - 1)), predict(life), Monitor()
    parts = pd.concat([monitor.follow(life[:cut]), monitor.follow(life[cut:])], ignore_index=True)
    pd.testing.assert_frame_equal(whole.table, parts, check_exact=True)
    alarmed = whole.table.severity.isin(["alert", "danger"])
    assert (alarmed == (whole.table.alarm > 0)).all() and not (whole.table.state[alarmed] == "healthy").any()
    assert ("Healthy" in whole.verdict) == ((whole.latest["state"], whole.latest["severity"]) == ("healthy", "ok"))
    json.dumps(whole.latest, allow_nan=False)


def test_live_is_exactly_batch_across_a_save(tmp_path):
    rpm = np.where(np.arange(90) % 10 < 4, 1500.0, 1000.0)
    levels = {"x": noisy(rpm / 1000), "y": wearing(90, worn=40) * rpm / 1000}
    levels["y"][70] = math.nan
    life, given_options = logged(levels, unit="mm/s", rpm=rpm), {"danger": 6, "until": "2025-01-11"}
    batch, live = predict(life, **given_options).table, Monitor(unit="mm/s", **given_options)
    assert batch.p_until.notna().any()
    for index, date in enumerate(life.dates):
        reading = {name: levels[name][index] for name in ("yx" if index else "xy")}
        assert live.update(reading, time=date, rpm=rpm[index]) == plain_row(batch.iloc[index])
        if index in (5, 75):
            live.save(tmp_path / "state")
            live = Monitor.load(tmp_path / "state")
            for wrong, hour in (({"x": 1, "y": -1}, 500), (reading, 1), (reading, None), ({"x": 1}, 500)):
                with pytest.raises(InputError):  # and a refused snapshot leaves no trace
                    live.update(wrong, hour)


def test_live_waveforms_with_a_model_are_exactly_batch(tmp_path):
    life = Simulation(45, 25, 512).life()
    batch, live = predict(life, "builtin").table, Monitor("builtin", np.int64(life.fs), unit="g")
    for index, snapshot in enumerate(life):
        assert live.update(snapshot, life.hours[index]) == plain_row(batch.iloc[index])
        if index == 35:
            live.save(tmp_path / "state")
            live = Monitor.load(tmp_path / "state")
    assert batch.rul_h[44] > 0


def test_a_monitor_does_not_grow():
    life, monitor, sizes = Machine(200, varying_speed=0.5, speed_logged=True).life(), Monitor(), []
    for part in (life[:100], life[100:]):
        monitor.follow(part)
        sizes.append(len(pickle.dumps(monitor)))
    assert sizes[1] < sizes[0] + 20


def test_a_memory_without_the_newer_fields_goes_on():
    levels = wearing(200)
    _, memory = follow_alarm(levels[:190])
    resumed, _ = follow_alarm(levels[190:], memory=memory[: MEMORY.fields["mode_hour"][1] // 8])
    assert resumed["alarm"].all() and resumed.tolist() == follow_alarm(levels)[0][190:].tolist()


def test_saved_monitors_still_mean_what_they_meant():
    """If this fails, a saved memory would be read with other fields: raise the monitor's format, and migrate."""
    assert (store.FORMATS["monitor"], hashlib.sha256(str(MEMORY.descr).encode()).hexdigest()[:12]) == (
        3,
        "90c462948541",
    )


def test_the_unit_changes_nothing():
    one, other = (predict(simulated(120, 80) * gain, fs=25_600, interval="1h").table for gain in (1, 9.80665))
    relative = ["health", "state", "severity", "alarm", "level", "danger_h"]
    pd.testing.assert_frame_equal(one[relative], other[relative])


def test_commands_stay_light(tmp_path):
    folder = write_own(tmp_path / "pump", simulated(120, 80))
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
