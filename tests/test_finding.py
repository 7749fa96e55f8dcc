"""The text, the JSON, the list and the page say the same, and what they say does not contradict itself."""

import html
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import wearing

import rul_nb as rul
from rul_nb.app.page import view_of
from rul_nb.monitor.wording import duration_text

START = np.datetime64("2025-01-01", "s")


def log(levels, column="velocity (mm/s)"):
    return pd.DataFrame({"time": pd.date_range(START, periods=len(levels), freq="D"), column: levels})


@pytest.mark.parametrize(("dataset", "name"), [("xjtu_sy", "Bearing1_1"), ("xjtu_sy", "Bearing1_3")])
def test_all_agree_on_every_row_of_a_real_life(dataset, name):
    life = rul.load_bearing(dataset, name)
    life = rul.open_bearing(log(life.columns(["level_rms"]).level_rms, "rms"))  # a reading a day
    stop, seen = str(life.dates[-10])[:10], set()
    for count in range(1, len(life) + 1):
        plant = rul.fleet(replace(life[:count], name=name), "builtin", until=stop, draw=True)
        (now,), cells, page = plant.records, plant.points[0].cells, html.unescape(plant.page())
        seen.add(now["severity"])
        assert cells["Severity"] == now["severity"] and f'badge {now["severity"]}"' in page
        assert all(now[key] in text for key in ("action", "reason") for text in (now["verdict"], page))
        assert ("No action" in now["action"]) == (now["severity"] == "ok") and "eplace" not in now["action"]
        assert (now["danger_h"] == 0) == (now["severity"] == "danger") == ("there already" in page)
        if now["danger_h"]:
            early = duration_text(now["danger_low_h"])
            assert all(early in text for text in (cells["Time left"], now["verdict"], page))
        if now["danger_h"] and now["rul_h"]:
            assert all(now[f"danger{key}"] <= 1.001 * now[f"rul{key}"] for key in ("_low_h", "_h", "_high_h"))
        if chance := cells["Lasts until the stop"]:
            assert f"until {stop}: {chance}." in now["verdict"] and f"until {stop}</span> <b>{chance}<" in page
            assert (stop in now["action"]) == (now["p_until"] < 0.5 and now["severity"] != "danger")
    assert {"ok", "alert", "danger"} <= seen


def test_a_machine_that_was_always_over_its_limit_is_not_called_degrading():
    verdict = rul.predict(log(5.5 * wearing(60, worn=0))).verdict
    assert "Over its limit since its first reading" in verdict and "alert level of 4.5 mm/s" in verdict
    assert "egrading" not in verdict


def test_a_frozen_sensor_says_nothing_of_wear():
    now = rul.predict(log(np.r_[wearing(300, worn=40), np.full(60, 2.71234)])).latest
    assert now["state"] == "sensor_fault" and now["danger_h"] is None
    assert "Check the sensor" in now["action"] and "Time left: not known" in now["verdict"]


def test_only_a_named_defect_asks_for_a_new_bearing():
    bearing = rul.Simulation(40, 30, samples=12_800, fault_hz=107.5).life()
    assert "Inspect the machine" in rul.predict(bearing).latest["action"]
    assert "eplace the bearing" in rul.predict(bearing, rpm=1800, geometry="9 7.94 39.04").latest["action"]


def test_the_severity_a_week_ago_is_that_of_the_table():
    levels = wearing(120, worn=60)
    severities = rul.predict(log(levels)).table.severity.tolist()
    for count in range(1, 121, 3):
        expected = severities[count - 8] if count > 7 else None
        assert rul.predict(log(levels[:count])).latest["severity_week_ago"] == expected
    assert rul.predict(pd.DataFrame({"rms": levels})).latest["severity_week_ago"] is None


def test_a_model_that_expects_failure_before_the_stop_asks_for_an_inspection():
    model = rul.train([log(wearing(100 + 10 * seed, seed, worn=40), "rms") for seed in range(4)])
    now = rul.predict(log(wearing(50, 9, worn=0), "rms"), model, until="2026-01-01").latest
    assert now["p_until"] < 0.2 and now["severity"] == now["severity_week_ago"] == "watch"
    assert now["action"] == "Plan an inspection before the stop on 2026-01-01."


def test_a_hot_bearing_has_its_temperature_as_the_reason_and_the_first_chart():
    heat = np.r_[np.full(50, 48.0), np.linspace(55, 105, 10)] * wearing(60, 1, worn=0) ** 0.2
    prediction = rul.predict(log(2 * wearing(60, worn=0)).assign(**{"temperature (°C)": heat.round(1)}))
    assert f"temperature is {heat[-1]:.0f} °C" in prediction.finding.reason
    assert view_of(prediction).sections[0].charts[0].title == "temperature (°C)"


def test_the_option_that_the_verdict_names_settles_it():
    table = log(np.repeat([1, 2], 200) * wearing(400, worn=0), "rms")
    assert "--accepted" in rul.predict(table).verdict
    settings = pd.DataFrame({"name": ["bearing 1"], "accepted": ["15.08.2025"]})
    assert rul.fleet(table, settings=settings).severity == "ok"
