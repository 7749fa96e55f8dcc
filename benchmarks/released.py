"""Time CEEMDAN beside that of the first release, in one run, and write the table of docs/speed.md.

    python benchmarks/released.py

It needs Linux, the recordings and a clone that holds that commit. The two versions take turns. One core is timed in
CPU time, which other work disturbs little; all cores are timed by the clock, which needs an idle machine.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import BEARINGS, ROOT, duration, publish, spread

from rul_nb import load_bearing

RELEASE = "2f2a583"
CORES = os.sched_getaffinity(0)
WORKER = """
import os, sys, time
import numpy as np
from rul_nb.signals.ceemdan import ceemdan

for line in sys.stdin:
    os.sched_setaffinity(0, map(int, line.split()))
    x, cpu, clock = np.load(sys.argv[1]), time.process_time(), time.perf_counter()
    rows = ceemdan(x)
    cpu, clock = time.process_time() - cpu, time.perf_counter() - clock
    np.save(sys.argv[2], rows)
    print(cpu, clock, flush=True)
"""


class Version:
    """A process that decomposes the signal in the file `question` with the package in `folder`."""

    def __init__(self, folder: Path, question: Path, answer: Path) -> None:
        command, pipe = [sys.executable, "-c", WORKER, question, answer], subprocess.PIPE
        self.process, self.answer = subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, text=True), answer

    def seconds(self, cores: set[int]) -> float:
        print(*cores, file=self.process.stdin, flush=True)
        cpu, clock = map(float, self.process.stdout.readline().split())
        return cpu if len(cores) == 1 else clock


def release_rows(bearings: list, snapshots: int = 3, repeats: int = 2) -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as name:
        folder, one = Path(name), {min(CORES)}
        archive = subprocess.check_output(["git", "archive", RELEASE, "rul_nb"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        question = folder / "x.npy"
        old, new = Version(folder, question, folder / "old.npy"), Version(ROOT, question, folder / "new.npy")
        with old.process, new.process:
            for bearing in bearings:
                totals, difference = np.zeros(3), 0.0
                for x in spread(bearing, snapshots):
                    np.save(question, x)
                    turns = [(old.seconds(one), new.seconds(one), new.seconds(CORES)) for _ in range(repeats)]
                    totals += np.min(turns, axis=0)  # the very first turn also decomposes the noise
                    difference = max(difference, np.abs(np.load(old.answer) - np.load(new.answer)).max())
                before, now, shared = totals / snapshots
                yield {
                    "CEEMDAN of one snapshot": f"{len(x):,} samples",
                    f"Commit {RELEASE}": duration(before),
                    "Now": duration(now),
                    "Ratio": f"**{before / now:.2f}**",
                    "Now, all cores": duration(shared),
                    "Ratio, all cores": f"{before / shared:.2f}",
                    "Largest difference": f"{difference:.0e}",
                }


if __name__ == "__main__":
    publish("released", list(release_rows([load_bearing(*bearing) for bearing in BEARINGS])))
