"""Time rul_nb and its peers side by side, and write the tables of docs/speed.md.

    python benchmarks/peers.py

It needs Linux, the recordings and an idle machine, and takes about six minutes. The kernels were tuned on other
bearings than these.
"""

import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd
import pyemd_rs
import torch
from mambapy.pscan import pscan
from PyEMD import CEEMDAN
from timing import best, child, duration, machine, publish

from rul_nb.base.simd import kernel, load, store
from rul_nb.data.catalog import load_life
from rul_nb.data.sources import open_bearing
from rul_nb.features.extractors import SignalFeatures
from rul_nb.models.dk_mamba import DKMamba
from rul_nb.models.scan import scan_inputs, selective_scan
from rul_nb.signals import sifting
from rul_nb.signals.ceemdan import _stages, ceemdan
from rul_nb.signals.emd import emd

CORES = os.sched_getaffinity(0)
BEARINGS = [("phm2012", "Bearing2_4"), ("ims", "Bearing2_3"), ("xjtu_sy", "Bearing1_3")]
CSV = [{"header": None, "usecols": [4]}, {"header": None, "sep": "\t", "usecols": [2]}, {"usecols": [0]}]
Work = Callable[[bool], object]  # its argument says whether to use every core


@contextmanager
def on(every_core: bool) -> Iterator[None]:
    os.sched_setaffinity(0, CORES if every_core else {min(CORES)})
    torch.set_num_threads(len(CORES) if every_core else 1)
    yield
    os.sched_setaffinity(0, CORES)


def compare(
    name: str, ours: Work, peer: str, theirs: Work, target: float, count: int = 1, repeats: int = 1
) -> dict[str, str]:
    row = {"Work": name, "Peer": peer}
    for every_core in (False, True):
        with on(every_core):
            ours(every_core)
            mine, other = best(partial(ours, every_core), 5), best(partial(theirs, every_core), repeats)
        if every_core:
            row |= {"Ours, all cores": duration(mine / count), "Ratio, all cores": f"{other / mine:.1f}"}
        else:
            row |= {
                "Ours": duration(mine / count),
                "Peer's": duration(other / count),
                "Ratio": f"**{other / mine:.1f}**",
            }
            row["Target"] = f"{target:g}" + " (missed)" * (other / mine < target)
    return row


def each(function: Callable, items: list, threads: bool) -> None:
    with ThreadPoolExecutor(len(CORES)) as pool:
        for _ in pool.map(function, items) if threads else map(function, items):
            pass


def spread(life, count: int) -> list[np.ndarray]:
    """Snapshots from the middles of equal parts of a life, at unit variance."""
    return [x / x.std() for x in (life[int((i + 0.5) * len(life) / count)] for i in range(count))]


def signal_rows(lives: list, first: int = 6) -> Iterator[dict[str, str]]:
    def pyemd(snapshots, parallel):
        for x in snapshots:
            CEEMDAN(trials=50, epsilon=0.2, MAX_ITERATION=100, parallel=parallel, seed=0)(x)

    def rust(snapshots, parallel):
        for x in snapshots:
            pyemd_rs.ceemdan(x, trials=50, seed=0, epsilon=0.2, max_iteration=100, parallel=parallel)

    for life, count, target in zip(lives, (first, 1, 1), (30, 40, 40), strict=True):
        snapshots = spread(life, count)
        name, ours = f"CEEMDAN, {len(life[0]):,} samples", partial(each, ceemdan, snapshots)
        if count > 1:
            yield compare(name, ours, "PyEMD", partial(pyemd, snapshots), 200, count)
        yield compare(name, ours, "pyemd-rs", partial(rust, snapshots), target, count)
    for life in lives:
        snapshots = spread(life, 8)
        functions = partial(emd, max_imfs=5), partial(pyemd_rs.emd, max_imf=5, max_iteration=100)
        ours, theirs = (partial(each, function, snapshots) for function in functions)
        yield compare(f"EMD to five IMFs, {len(life[0]):,} samples", ours, "pyemd-rs", theirs, 10, 8, 2)


def mambapy_scan(u, delta, A, B, C):
    """The steps of mambapy's `MambaBlock.selective_scan`, around its parallel scan."""
    states = pscan(torch.exp(delta[..., None] * A), delta[..., None] * B[:, :, None] * u[..., None])
    return (states @ C[..., None]).squeeze(3)


def scan_pass(scan, inputs, _) -> None:
    torch.autograd.grad(scan(*inputs).sum(), inputs)


def training_step(model: torch.nn.Module) -> Work:
    optimiser, x, y = (
        torch.optim.Adam(model.parameters(), 5e-5, fused=True),
        torch.randn(64, 128, 13),
        torch.rand(64, 4),
    )

    def step(_) -> None:
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(model(x), y).backward()
        optimiser.step()

    return step


def model_rows() -> Iterator[dict[str, str]]:
    for channels in (26, 128):
        ours, theirs = (
            partial(scan_pass, scan, scan_inputs(64, 128, channels, 32)) for scan in (selective_scan, mambapy_scan)
        )
        yield compare(f"Scan and its gradient, {channels} channels", ours, "mambapy", theirs, 15, repeats=3)
    steps = training_step(DKMamba()), training_step(DKMamba(scan=mambapy_scan))
    yield compare("DK-Mamba training step", steps[0], "the same on mambapy's scan", steps[1], 10, repeats=5)


def reading_rows(lives: list) -> Iterator[dict[str, str]]:
    for life, options, title in zip(lives, CSV, ("a PHM2012", "an IMS", "an XJTU-SY"), strict=True):
        ours, theirs = (
            partial(each, read, life.sources)
            for read in (partial(life.read, channels=[life.channels[0].name]), partial(pd.read_csv, **options))
        )
        yield compare(f"Reading {title} bearing", ours, "`read_csv` of one column", theirs, 3, repeats=2)
    life = lives[0][:384]
    life = open_bearing(np.array(list(life)))  # from memory, so that nothing is cached
    one, every = (best(partial(life.extract, SignalFeatures(), n), 2) for n in (1, len(CORES)))
    row = {
        "Work": "Features of 384 snapshots",
        "Peer": "ours on one core",
        "Ours": duration(one),
        "Ours, all cores": duration(every),
    }
    yield row | {
        "Target": "1.8 on two" + " (missed)" * (one / every < 1.8),
        "Ratio, all cores": f"**{one / every:.2f}**",
    }


def first_calls() -> Iterator[dict[str, str]]:
    signal = "import numpy as np; from rul_nb.signals.ceemdan import ceemdan; ceemdan(np.random.randn({}))"
    step = (
        "import torch; from rul_nb.models.dk_mamba import DKMamba; DKMamba()(torch.randn(64, 128, 13)).sum().backward()"
    )
    work = {
        "CEEMDAN, 2,560 samples": signal.format(2560),
        "DK-Mamba step": step,
        "`import torch` alone": "import torch",
    }
    for name, code in work.items():
        with tempfile.TemporaryDirectory() as folder:
            first, *later = (child(code, NUMBA_CACHE_DIR=folder)[0] for _ in range(3))
        yield {
            "A fresh process, to its first result": name,
            "Compiling": duration(first),
            "Kernels cached": duration(min(later)),
        }


@kernel
def multiply_add(x: np.ndarray, rounds: int, wide: bool) -> None:
    """Six or eight independent chains of multiply-adds: eight fill AVX-512's units, and six fit AVX2's registers."""
    a, b, c, d, e, f = load(x, 0), load(x, 8), load(x, 16), load(x, 24), load(x, 32), load(x, 40)
    for _ in range(0 if wide else rounds):
        a, b, c, d, e, f = a * 0.5 + 1.0, b * 0.5 + 1.0, c * 0.5 + 1.0, d * 0.5 + 1.0, e * 0.5 + 1.0, f * 0.5 + 1.0
    g, h = load(x, 48), load(x, 56)
    for _ in range(rounds if wide else 0):
        a, b, c, d = a * 0.5 + 1.0, b * 0.5 + 1.0, c * 0.5 + 1.0, d * 0.5 + 1.0
        e, f, g, h = e * 0.5 + 1.0, f * 0.5 + 1.0, g * 0.5 + 1.0, h * 0.5 + 1.0
    store(x, 0, a + b + c + d + e + f + g + h)


def peak_rate(rounds: int = 10**6) -> float:
    """Multiply-adds a second, in double precision."""
    return max(8 * n * rounds / best(partial(multiply_add, np.ones(64), rounds, n == 8), 9) for n in (6, 8))


def sifting_operations(x: np.ndarray) -> int:
    """12 for each sample and 41 for each knot, in every sift of a CEEMDAN."""
    (work, at), rest, total = sifting.workspace(len(x)), x, 0
    for imf, stage in zip(ceemdan(x)[:-1], _stages(len(x), 50, 100, 0), strict=False):
        for noise in stage:
            work[0, : len(x)] = rest + 0.2 * rest.std() * noise
            knots, sifts, _ = sifting._sift(work, len(x), at, 100)
            total += sifts * (12 * len(x) + 41 * knots)
        rest = rest - imf
    return total


def limits(lives: list) -> Iterator[dict[str, str]]:
    (x,), inputs = spread(lives[0], 1), scan_inputs(64, 128, 26, 32)
    kernels = {
        "CEEMDAN, 2,560 samples": (sifting_operations(x), 1, partial(ceemdan, x)),
        "Scan and its gradient, 26 channels": (
            39 * 64 * 128 * 26 * 32,
            2,  # single precision has twice the lanes
            partial(scan_pass, selective_scan, inputs, None),
        ),
    }
    for name, (operations, lanes, work) in kernels.items():
        with on(False):
            rate = lanes * peak_rate()
            limit, ours = operations / rate, best(work, 9)
        row = {"Kernel": name, "Operations": f"{operations / 1e6:.0f} million", "Peak rate": f"{rate / 1e9:.0f} G/s"}
        yield row | {"Limit": duration(limit), "Ours": duration(ours), "Share of the peak": f"{limit / ours:.0%}"}


if __name__ == "__main__":
    lives = [load_life(*bearing) for bearing in BEARINGS]
    publish(
        "peers",
        [*signal_rows(lives), *model_rows(), *reading_rows(lives)],
        machine("EMD-signal", "pyemd-rs", "mambapy", "pandas"),
    )
    publish("first", list(first_calls()))
    publish("limits", list(limits(lives)))
