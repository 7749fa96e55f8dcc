"""The text, the JSON, the list and the page say the same, and what they say does not contradict itself."""

import html
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import wearing

import rul_nb as rul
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
