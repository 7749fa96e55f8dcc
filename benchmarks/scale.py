"""Time the commands and public functions at the usual size and at ten times that, and write the table of docs/speed.md.

    python benchmarks/scale.py
    python benchmarks/scale.py fleet Monitor    # only print the rows whose code holds one of these words

Each runs in a fresh process on simulated input, so times include starting Python. It needs Linux, 1 GB of disk, and
about four minutes.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from scipy.io import wavfile
from timing import child, duration, machine, publish

from rul_nb.data.simulate import Simulation

START = "import numpy as np, rul_nb as rul; noise = np.random.default_rng(0).normal\n"
NETWORK = """
import pandas as pd
from rul_nb.data.bearing import Channel
from rul_nb.features.extractors import PAPER_13
features = Channel.of_levels("x", pd.DataFrame(noise(size=({n}, 13)), columns=PAPER_13))
bearing = rul.Bearing("noise", (features,), range({n}), failed=True, onset={n} // 2)
rul.estimator("dk_mamba", epochs=1).fit([bearing]).predict(bearing)"""
MONITOR = """
monitor = rul.Monitor("builtin", fs=25_600)
for hour in range({n}): monitor.update(noise(size=2560), hour)"""
LIVE_LEVELS = """
monitor = rul.Monitor()
for hour in range({n}): monitor.update(np.exp(0.04 * noise()), hour)
monitor.save(state), rul.Monitor.load(state)"""
BENCHMARK = """
from rul_nb.base.settings import Profile
rul.benchmark("constant", study=Profile(seeds=1, folds=1), bearings=bearings)"""
RESULTS = """
from rul_nb.base.settings import Profile
onset = lambda bearing: len(bearing) // 2
results = rul.benchmark("constant", study=Profile(seeds=1, steps=3), bearings=bearings, labels=onset)
results.by_bearing(), results.plot(), results.compare("constant", "age_only")"""
DEFECT = "--rpm 1800 --geometry 13 3.5 25.6"
FLEET, READ_CSV = "`fleet --by`, a year of hourly readings", "`pandas.read_csv` of that file, with dates"


def command(words: str) -> str:
    return f"from rul_nb.app.cli import main; assert main({words!r}.split()) == 0"


def cases(root: Path) -> list[tuple[str, int, str, str]]:
    """Name, usual size, what the size counts, and code with {n} for the size."""
    life, wide, trend, export = (f"{root}/{name}" for name in ("life{n}", "wide{n}", "trend{n}.csv", "export{n}.csv"))
    life, out = f"{life} --fs 25600 --interval 10s --unit g", f"{root}/out"
    again = f"predict {life} --model builtin"
    failed = f"[f'{root}/failed{{{{i}}}}.csv' for i in range({{n}})]"
    bearings = START + f"bearings = list(map(rul.open_bearing, {failed}))\n"
    options = "--time time --accepted 2025-01-03 --running-above 0.2 --rise 1.5"
    commands = [
        ("`predict`, a folder's first reading", 600, "snapshots", f"predict {life}"),
        ("`predict --model`, the same folder again", 600, "snapshots", again),
        ("the same with `--out` and `--report`", 600, "snapshots", f"{again} --out {out} --report {out}.html"),
        ("`features --kind raw`", 600, "snapshots", f"features {life} --kind raw --out {out}.csv"),
        ("`predict`, 30 CSV files", 20_000, "samples", f"predict {wide} --fs 25600"),
        ("the same again, naming the defect", 20_000, "samples", f"predict {wide} --fs 25600 {DEFECT}"),
        ("`features --kind imf`, the same", 20_000, "samples", f"features {wide} --kind imf --out {out}.csv"),
        ("`diagnose`", 250_000, "samples", f"diagnose {root}/recording{{n}}.wav {DEFECT}"),
        ("`onset`, a trend table", 10_000, "rows", f"onset {trend} --unit g"),
        ("`predict --report`, a trend table", 10_000, "rows", f"predict {trend} --report {out}.html"),
        ("the same with `--accepted` and other options", 10_000, "rows", f"predict {trend} {options}"),
        ("the same with `--model pretrained`", 10_000, "rows", f"predict {trend} --model pretrained"),
        (FLEET, 50, "points", f"fleet {export} --by point"),
        ("the same with `--model builtin`", 50, "points", f"fleet {export} --by point --model builtin"),
        ("the same with `--report`", 50, "points", f"fleet {export} --by point --report {out}.html"),
        ("the same with `--model pretrained`", 5, "points", f"fleet {export} --by point --model pretrained"),
        ("the same as a folder of 12 files", 50, "points", f"fleet {root}/months{{n}} --by point"),
        ("the same as `--wide` columns", 50, "points", f"fleet {root}/columns{{n}}.csv --wide"),
    ]
    return [
        *((name, size, unit, command(words)) for name, size, unit, words in commands),
        (READ_CSV, 50, "points", f"import pandas; pandas.read_csv('{export}', parse_dates=['time'])"),
        ("`rul.fleet` of that file", 50, "points", START + f"rul.fleet(['{export}'], by='point').table"),
        ("`rul.predict`, pretrained", 10_000, "rows", START + f"rul.predict('{trend}', 'pretrained').table"),
        ("`ceemdan`, with its noise", 5000, "samples", START + "rul.ceemdan(noise(size={n}))"),
        ("`emd`", 50_000, "samples", START + "rul.emd(noise(size={n}))"),
        ("`train`", 4, "bearings", START + f"rul.train({failed})"),
        ("`train`, extra trees", 4, "bearings", START + f"rul.train({failed}, method='extra_trees')"),
        ("`benchmark` of the baselines, one fold", 4, "bearings", bearings + BENCHMARK),
        ("`benchmark`, own labels, 3 steps, all folds, plot", 4, "bearings", bearings + RESULTS),
        ("Fitting `trees`", 4, "bearings", bearings + "rul.estimator('trees', labels='linear').fit(bearings)"),
        ("`Monitor.update`, with a model", 100, "snapshots", START + MONITOR),
        ("`Monitor.update` of levels, then saving", 1000, "readings", f"{START}state = '{out}.state'{LIVE_LEVELS}"),
        ("DK-Mamba: one epoch, then predicting", 200, "snapshots", START + NETWORK),
    ]


def wearing(count: int, seed: int) -> np.ndarray:
    """An RMS that is steady, and then rises fourfold over the last tenth to third of its life."""
    random = np.random.default_rng(seed)
    worn_share = random.uniform(0.1, 0.3)
    wear = np.clip(np.linspace(0, 1, count) - 1 + worn_share, 0, None) / worn_share
    return (4**wear * random.lognormal(0, 0.04, count)).round(3)


def write_exports(root: Path, points: int) -> None:
    """A plant's year as one long table in the order of time, as 12 parts, and in columns. One point in ten wears."""
    times = pd.date_range("2025", periods=8760, freq="h").strftime("%Y-%m-%d %H:%M:%S").to_numpy()
    steady = np.random.default_rng(0).lognormal(0, 0.04, (len(times), points)).round(3)
    steady[:, ::10] = np.transpose([wearing(len(times), seed) for seed in range(0, points, 10)])
    names = np.array([f"P-{number:03}" for number in range(points)], object)
    table = pa.table({"time": times.repeat(points), "point": np.tile(names, len(times)), "rms": steady.ravel()})
    plain, month = csv.WriteOptions(quoting_style="none"), len(table) // 12
    csv.write_csv(table, root / f"export{points}.csv", plain)
    (root / f"months{points}").mkdir()
    for number in range(12):
        csv.write_csv(table.slice(number * month, month), root / f"months{points}" / f"{number}.csv", plain)
    csv.write_csv(pa.table([times, *steady.T], ["time", *names]), root / f"columns{points}.csv", plain)


def write_inputs(root: Path, lengths=(600, 6000), widths=(20_000, 200_000), fleet: int = 40) -> None:
    for count in lengths:
        (root / f"life{count}").mkdir()
        for number, samples in enumerate(Simulation(count, int(0.8 * count)).life()):
            np.save(root / f"life{count}" / f"{number}.npy", samples.astype(np.float32))
    for width in widths:
        (root / f"wide{width}").mkdir()
        for number, samples in enumerate(Simulation(30, 25, samples=width).life()):
            csv.write_csv(pa.table({"x": samples.round(4)}), root / f"wide{width}" / f"{number}.csv")
    if not fleet:
        return
    for seed in range(fleet):
        pd.DataFrame({"rms": wearing(600 + 17 * seed, seed)}).rename_axis("hours").to_csv(root / f"failed{seed}.csv")
    write_exports(root, 5)
    for times in (1, 10):
        write_exports(root, 50 * times)
        samples = Simulation(samples=250_000 * times)(350).astype(np.float32)
        wavfile.write(root / f"recording{len(samples)}.wav", 25_600, samples)
        minutes = pd.date_range("2025", periods=10_000 * times, freq="min")
        pd.DataFrame({"time": minutes, "rms": wearing(len(minutes), 0)}).to_csv(
            root / f"trend{len(minutes)}.csv", index=False
        )


if __name__ == "__main__":
    rows, seconds_at_ten_times, words = [], {}, sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        child(command(f"predict {folder}/trend10000.csv --model builtin"))  # compiles the kernels, once for an install
        for name, size, unit, code in cases(Path(folder)):
            if words and not any(word in code for word in words):
                continue
            usual, large = (child(code.format(n=n), RUL_NB_CACHE=f"{folder}/cache") for n in (size, 10 * size))
            cells = {
                title: f"{duration(seconds)}, {peak:.0f} MB"
                for title, (seconds, peak) in (("Usual", usual), ("Ten times", large))
            }
            rows.append({"Work": name, "Usual size": f"{size:,} {unit}", **cells})
            seconds_at_ten_times[name] = large[0]
            print(*rows[-1].values(), sep=" | ", file=sys.stderr)
    if words:
        sys.exit()
    helping = "import contextlib\nwith contextlib.suppress(SystemExit): " + command("--help")
    ratio = seconds_at_ten_times[FLEET] / seconds_at_ten_times[READ_CSV]
    caption = (
        f"At 500 points, `fleet` takes {ratio:.1f} times as long as `pandas.read_csv` with dates. "
        f"`rul-nb --help` answers in {duration(child(helping)[0])}."
    )
    publish("scale", rows, f"{caption} {machine()}")
