"""Many bearings at once: their order, their settings, and what a bad one does to the rest."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import wearing, write_own

import rul_nb as rul
from rul_nb.app.cli import main

LEVELS = {"sound": wearing(400, 1, worn=0), "worn": wearing(400, 2, worn=40), "wrecked": wearing(400, 3, worn=110)}
TIMES = pd.date_range("2025-03-01", periods=400, freq="h")


def log(levels):
    return pd.DataFrame({"time": TIMES[: len(levels)], "rms": levels})


@pytest.fixture
def plant(tmp_path):
    (tmp_path / "plant").mkdir()
    for name, levels in LEVELS.items():
        log(levels).to_csv(tmp_path / "plant" / f"{name}.csv", index=False)
    return tmp_path / "plant"


def column(records, key):
    return {record["name"]: record[key] for record in records}


def test_the_list_is_predicts_records_worst_first(plant, cli):
    records = cli("fleet", plant)
    assert list(column(records, "severity").items()) == [("wrecked", "danger"), ("worn", "alert"), ("sound", "ok")]
    alone = cli("predict", plant / "worn.csv")
    assert records[1] == alone | {
        "error": None,
        "silent": False,
        "reading_age_h": pytest.approx(alone["reading_age_h"], abs=0.1),
    }
    assert list(column(cli("fleet", *sorted(plant.iterdir())), "state")) == ["wrecked", "worn", "sound"]


def test_a_point_is_one_however_its_name_was_typed():
    names = ["Pump A"] * 370 + ["pump a", "PUMP  A", "Pump\N{NO-BREAK SPACE}A"] * 10
    plant = rul.fleet(log(LEVELS["worn"]).assign(point=names), by="point")
    assert [(record["name"], record["snapshots"]) for record in plant.records] == [("Pump A", 400)]


def test_settings_find_a_point_whose_capitals_are_spelled_otherwise():
    settings = pd.DataFrame({"name": ["STRASSE 1"], "danger": [7.5]})
    plant = rul.fleet(log(LEVELS["worn"]).assign(point="Straße 1"), by="point", settings=settings)
    assert plant.records[0]["rms_danger"] == 7.5


@pytest.mark.parametrize(
    "text",
    [
        "Details,Values,,\nname,alert,danger,since\nPump A,,7.5,2025-03-02\n",
        "name,alert,danger,since\n,-,-,\npump\N{NO-BREAK SPACE}a,n/a,7.5,45718\n",
    ],
)
def test_settings_as_a_spreadsheet_saves_them(tmp_path, text):
    (tmp_path / "points.csv").write_text(text, "utf-8")
    plant = rul.fleet(log(LEVELS["worn"]).assign(point="Pump A"), by="point", settings=tmp_path / "points.csv")
    assert [plant.records[0][key] for key in ("first_reading", "rms_danger")] == ["2025-03-02T00:00:00", 7.5]


def test_a_long_table_gives_what_its_points_give_alone(plant, tmp_path, cli):
    export = pd.concat(log(levels).assign(Site="North", Point=name) for name, levels in LEVELS.items())
    export.sort_values("time").to_csv(tmp_path / "export.csv", index=False)
    (tmp_path / "points.csv").write_text("Point;Site;Alert;Danger\nsound;North;0,5;0,7\n")
    split, alone = cli("fleet", tmp_path / "export.csv", "--by", "Site,Point"), cli("fleet", plant)
    for key in ("severity", "alarm_time", "danger_h", "snapshots"):
        assert column(split, key) == {f"North / {name}": value for name, value in column(alone, key).items()}
    limited = cli("fleet", tmp_path / "export.csv", "--by", "Site,Point", "--settings", tmp_path / "points.csv")
    assert column(limited, "severity")["North / sound"] == "danger"


def test_each_point_has_its_own_settings(plant, cli, capsys):
    write_own(plant / "fan", rul.Simulation(8, 1, samples=12_800, fault_hz=107.5).life())
    (plant / "points.csv").write_text(
        "Name,Speed,Geometry,fs,Last replacement,Alert,Owner\n"
        "FAN,1800,9 7.94 39.04,25600,,,\nworn.csv,,,,17.03.2025 10:00,9,Kim\nmissing,,,,,1,\nwrecked,,,,,soon,\n"
    )
    assert main(["fleet", str(plant), "--settings", str(plant / "points.csv"), "--alert", "0.5", "--json"]) == 0
    printed = capsys.readouterr()
    records = json.loads(printed.out)
    assert set(column(records, "name")) == {"fan", *LEVELS} and column(records, "defect")["fan"] == "outer_race"
    assert column(records, "snapshots")["worn"] == 6 and column(records, "severity")["worn"] == "ok"
    assert (
        column(records, "severity")["sound"] == "alert"
        and "alert must be a number" in column(records, "error")["wrecked"]
    )
    assert "'owner' is no setting" in printed.err and "rows of the settings: missing" in printed.err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,dangr\nworn,3\n", "if it is 'danger'"),
        ("name,Danger (mm/s)\nworn,3\n", "if it is 'danger'"),
        ("name,rpm\nworn,3\nWorn,4\n", "two rows"),
        ("name,rpm,speed\nworn,3,4\n", "two columns"),
    ],
)
def test_settings_that_would_be_lost_are_refused(plant, tmp_path, refusal, text, cause):
    (tmp_path / "points.csv").write_text(text)
    assert cause in refusal("fleet", plant, "--settings", tmp_path / "points.csv")


def test_a_bad_point_stops_no_other_and_is_never_ok(plant, cli, refusal):
    (plant / "broken.csv").write_bytes(b"\0\1\2")
    (plant / "empty").mkdir()
    records = cli("fleet", plant, plant.parent / "gone")
    assert list(column(records, "name")) == ["wrecked", "worn", "broken", "empty", "gone", "sound"]
    for record in records[2:5]:
        assert record["severity"] == "watch" and record["error"] and set(record) == set(records[0])
    assert "no bearing could be judged" in refusal("fleet", plant / "broken.csv", plant / "empty")
    assert "--since" in refusal("fleet", plant / "worn.csv", plant / "sound.csv", "--since", "soon")


def test_fail_on_sets_the_exit_status(plant):
    def status(command, names, *words):
        return main([command, *(str(plant / f"{name}.csv") for name in names), *words])

    assert [status("fleet", ["sound", "worn"], "--fail-on", level) for level in ("watch", "alert", "danger")] == [
        3,
        3,
        0,
    ]
    assert [status("predict", [name], "--fail-on", "alert") for name in LEVELS] == [0, 3, 3]
    assert status("fleet", LEVELS) == status("fleet", ["sound", "gone"]) == 0
    assert status("fleet", ["sound", "gone"], "--fail-on", "alert") == 1


def test_a_point_whose_readings_stopped_is_marked():
    bearings = [rul.open_bearing(log(LEVELS["sound"][:count])) for count in (400, 300)]
    first, second = rul.fleet(bearings).points
    assert (
        first.record["snapshots"] == 300 and "silent" in first.summary.condition and "old" in first.record["notes"][-1]
    )
    assert second.summary.condition == "healthy"


def test_folders_of_snapshots_are_one_point_each_and_equal_names_are_told_apart(tmp_path, cli):
    for site in ("north", "south"):
        (folder := tmp_path / "plant" / site / "pump").mkdir(parents=True)
        for number, samples in enumerate(rul.Simulation(4, None, samples=256).life()):
            pd.DataFrame({"time_s": np.arange(256) / 25_600, "x": samples}).to_csv(
                folder / f"{number}.csv", index=False
            )
    assert column(cli("fleet", tmp_path / "plant"), "snapshots") == {"north/pump": 4, "south/pump": 4}
    assert column(cli("fleet", folder, folder), "snapshots") == {"pump": 4}


def test_tables_without_times_are_not_taken_for_one_bearings_snapshots(tmp_path, cli):
    for number, levels in enumerate(LEVELS.values()):
        pd.DataFrame({"rms": levels}).to_csv(tmp_path / f"pump{number}.csv", index=False)
    assert column(cli("fleet", tmp_path), "severity") == {"pump0": "ok", "pump1": "alert", "pump2": "danger"}


def test_a_folder_of_daily_exports_is_one_point(tmp_path, cli):
    (tmp_path / "fan").mkdir()
    for day, rows in log(LEVELS["sound"][:72]).groupby(TIMES[:72].date):
        rows.to_csv(tmp_path / "fan" / f"log_{day}.csv", index=False)
    assert column(cli("fleet", tmp_path), "snapshots") == {"fan": 72}


def test_outputs_link_to_each_page_keep_names_as_text_and_spare_the_inputs(plant, cli, refusal, capsys):
    (plant / "sound.csv").rename(plant / "=1+1 <b>\x1b[2J.csv")
    for _ in range(2):  # the first run's outputs are no points in the second
        assert len(cli("fleet", plant, "--out", plant / "today.csv", "--report", plant / "today.html")) == 3
    assert pd.read_csv(plant / "today.csv").name.tolist() == ["wrecked", "worn", "'=1+1 <b>\x1b[2J"]
    html = (plant / "today.html").read_text("utf-8")
    links = re.findall(r'href="#(bearing-\d+)">([^<]*)', html)
    assert len(links) == 3 and "=1+1 &lt;b&gt;" in html and "1 <b>" not in html
    assert all(re.search(rf'(?s)id="{target}">.*?<h1>([^<]*)', html)[1] == name for target, name in links)
    assert main(["fleet", str(plant)]) == 0 and "\x1b" not in capsys.readouterr().out
    assert "one of the inputs" in refusal("fleet", plant, "--out", plant / "worn.csv")


def test_the_example_shows_each_kind_of_verdict(tmp_path, cli):
    cli("example", tmp_path / "demo")
    plant = rul.fleet(tmp_path / "demo/plant", settings=tmp_path / "demo/plant.csv")
    table = plant.table.set_index(plant.table.name.str.removeprefix("simulated_"))
    assert table.severity.to_dict() == dict(
        crusher="danger", pump="alert", compressor="watch", conveyor="ok", fan="ok", mixer="ok"
    )
    assert table.defect["pump"] == "outer_race" and table.state["compressor"] == "sensor_fault" and not plant.notes
    assert 0 < plant["simulated_pump"].latest["p_until"] < 1
    assert rul.diagnose(tmp_path / "demo/recording.wav", 1800, "9 7.94 39.04").defect == "inner_race"
