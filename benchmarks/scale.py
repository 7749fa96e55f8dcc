"""Time the commands and public functions at the usual size and at ten times that, and write the table of docs/speed.md.

    python benchmarks/scale.py

Each runs in a fresh process on simulated input, so times include starting Python. It needs Linux and 2 GB of disk.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import child, duration, machine, publish

from rul_nb.data.simulate import Simulation
from rul_nb.evaluation.plus import simulated_rms

NUMPY = "import numpy as np, pandas as pd; noise = np.random.default_rng(0).normal\n"
NETWORK = """
from rul_nb.evaluation.estimator import Run
from rul_nb.features.extractors import PAPER_13
from rul_nb.features.windows import Task
from rul_nb.studies.paper1 import dk_mamba
run = Run("simulated", "noise", pd.DataFrame(noise(size=({n}, 13)), columns=PAPER_13))
dk_mamba().shortened({n} // 640).fit([run], Task(), 0).predict(run.table, run.moments(Task()))"""
MONITOR = """
from rul_nb.app.monitor import Monitor
monitor = Monitor("builtin")
for i in range({n}): monitor.update(noise(size=2560), i)"""


def command(words: str) -> str:
    return f"from rul_nb.app.cli import main; assert main({words!r}.split()) == 0"


def cases(root: Path) -> list[tuple[str, int, str, str]]:
    """Name, usual size, what the size counts, and code with {n} for the size."""
    life, out = f"{root}/life{{n}} --fs 25600 --interval 10s --unit g", f"{root}/out"
    fleet = f"from rul_nb.app.model import train; train([f'{root}/trend{{{{i}}}}.csv' for i in range({{n}})])"
    return [
        ("`predict`, a folder's first reading", 6000, "snapshots", command(f"predict {life}")),
        ("`predict --model`, the same folder again", 6000, "snapshots", command(f"predict {life} --model builtin")),
        (
            "the same with `--out` and `--report`",
            6000,
            "snapshots",
            command(f"predict {life} --model builtin --out {out} --report {out}.html"),
        ),
        ("`features --kind raw`", 6000, "snapshots", command(f"features {life} --kind raw --out {out}.csv")),
        ("`onset`, a trend table", 6000, "rows", command(f"onset {root}/long{{n}}.csv --unit g")),
        ("`predict`, a trend table", 6000, "rows", command(f"predict {root}/long{{n}}.csv")),
        ("`predict`, 30 CSV files", 30_000, "samples", command(f"predict {root}/wide{{n}}")),
        (
            "`features --kind imf`, the same",
            30_000,
            "samples",
            command(f"features {root}/wide{{n}} --kind imf --out {out}.csv"),
        ),
        (
            "`ceemdan`, with its noise",
            30_000,
            "samples",
            NUMPY + "from rul_nb.signals.ceemdan import ceemdan; ceemdan(noise(size={n}))",
        ),
        ("`train`", 10, "bearings", fleet),
        ("`Monitor.update`, with a model", 300, "snapshots", NUMPY + MONITOR),
        ("DK-Mamba: a tenth of an epoch, then predicting", 6000, "snapshots", NUMPY + NETWORK),
    ]


def write_inputs(root: Path, lengths=(6000, 60_000), widths=(30_000, 300_000), fleet: int = 100) -> None:
    for n in lengths:
        (root / f"life{n}").mkdir()
        for i, x in enumerate(Simulation(n, int(0.8 * n)).life()):
            np.save(root / f"life{n}" / f"{i}.npy", x.astype(np.float32))
        rms = np.interp(np.linspace(0, 1, n), np.linspace(0, 1, len(curve := simulated_rms(0))), curve)
        pd.DataFrame({"time": pd.date_range("2025", periods=n, freq="min"), "rms": rms}).to_csv(
            root / f"long{n}.csv", index=False
        )
    for n in widths:
        (root / f"wide{n}").mkdir()
        for i, x in enumerate(Simulation(30, 25, samples=n).life()):
            (root / f"wide{n}" / f"{i}.csv").write_text("\n".join(map(str, x.round(4).tolist())))
    for i in range(fleet):
        pd.DataFrame({"rms": simulated_rms(i)}).rename_axis("hours").to_csv(root / f"trend{i}.csv")


if __name__ == "__main__":
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        for name, size, unit, code in cases(Path(folder)):
            small, large = (child(code.format(n=n), RUL_NB_CACHE=f"{folder}/cache") for n in (size, 10 * size))
            cells = {
                title: f"{duration(seconds)}, {peak:.0f} MB"
                for title, (seconds, peak) in (("Usual", small), ("Ten times", large))
            }
            rows.append({"Work": name, "Usual size": f"{size:,} {unit}", **cells})
    helping = "import contextlib\nwith contextlib.suppress(SystemExit): " + command("--help")
    publish("scale", rows, f"`rul-nb --help` answers in {duration(child(helping)[0])}. {machine()}")
