"""Time rul_nb and its peers side by side, and write the tables of docs/speed.md.

    python benchmarks/peers.py

It needs Linux, the recordings and an idle machine, and takes under four minutes.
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
from PyEMD import CEEMDAN
from timing import BEARINGS, best, child, duration, machine, mambapy_scan, publish, spread

from rul_nb import load_bearing, open_bearing
from rul_nb.base.simd import kernel, load, store
from rul_nb.features.extractors import SignalFeatures
from rul_nb.models.bilstm_transformer import bilstm_transformer
from rul_nb.models.dk_mamba import DKMamba
from rul_nb.models.scan import scan_inputs, selective_scan
from rul_nb.signals import sifting
from rul_nb.signals.ceemdan import ceemdan
from rul_nb.signals.emd import emd
from rul_nb.signals.trials import _stages

CORES = os.sched_getaffinity(0)
CSV = [{"header": None, "usecols": [4]}, {"header": None, "sep": "\t", "usecols": [2]}, {"usecols": [0]}]
Work = Callable[[bool], object]  # its argument says whether to use every core


@contextmanager
def on(every_core: bool) -> Iterator[None]:
    os.sched_setaffinity(0, CORES if every_core else {min(CORES)})
    torch.set_num_threads(len(CORES) if every_core else 1)
    yield
    os.sched_setaffinity(0, CORES)


def compare(
    name: str, ours: Work, peer: str, theirs: Work, count: int = 1, repeats: int = 1, all_cores: bool = True
) -> dict[str, str]:
    def times(every_core: bool) -> tuple[float, float]:
        with on(every_core):
            ours(every_core)
            return best(partial(ours, every_core), 3) / count, best(partial(theirs, every_core), repeats) / count

    mine, other = times(every_core=False)
    row = {"Work": name, "Peer": peer, "Ours": duration(mine), "Peer's": duration(other)}
    row["Ratio"] = f"**{other / mine:.1f}**"
    if all_cores:
        mine, other = times(every_core=True)
        row |= {"Ours, all cores": duration(mine), "Ratio, all cores": f"{other / mine:.1f}"}
    return row


def each(function: Callable, items: list, threads: bool) -> None:
    with ThreadPoolExecutor(len(CORES)) as pool:
        for _ in pool.map(function, items) if threads else map(function, items):
            pass


def signal_rows(lives: list, first: int = 1) -> Iterator[dict[str, str]]:
    def our_ceemdan(snapshots, trials, parallel):
        for x in snapshots:
            ceemdan(x, trials, workers=len(CORES) if parallel else 1)

    def pyemd(snapshots, trials, parallel):
        for x in snapshots:
            CEEMDAN(trials=trials, epsilon=0.2, MAX_ITERATION=100, parallel=parallel, seed=0)(x)

    def rust(snapshots, trials, parallel):
        for x in snapshots:
            pyemd_rs.ceemdan(x, trials=trials, seed=0, epsilon=0.2, max_iteration=100, parallel=parallel)

    for life, count, trials in zip(lives, (first, 1, 1), (50, 10, 10), strict=True):
        snapshots, name = spread(life, count), f"CEEMDAN, {len(life[0]):,} samples, {trials} trials"
        ours = partial(our_ceemdan, snapshots, trials)
        if trials == 50:  # PyEMD would take minutes on the long snapshots
            yield compare(name, ours, "PyEMD", partial(pyemd, snapshots, trials), count)
        yield compare(name, ours, "pyemd-rs", partial(rust, snapshots, trials), count)
    for life in lives:
        snapshots = spread(life, 6)
        functions = partial(emd, max_imfs=5), partial(pyemd_rs.emd, max_imf=5, max_iteration=100)
        ours, theirs = (partial(each, function, snapshots) for function in functions)
        yield compare(f"EMD to five IMFs, {len(life[0]):,} samples", ours, "pyemd-rs", theirs, len(snapshots))


def scan_pass(scan, inputs, _) -> None:
    torch.autograd.grad(scan(*inputs).sum(), inputs)


def training_step(model: torch.nn.Module, window: int = 128, features: int = 13, horizon: int = 4) -> Work:
    optimiser = torch.optim.Adam(model.parameters(), 5e-5, fused=True)
    x, y = torch.randn(64, window, features), torch.rand(64, horizon)

    def step(_) -> None:
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(model(x), y).backward()
        optimiser.step()

    return step


class OneQueryDecoder(torch.nn.TransformerDecoderLayer):
    def forward(self, query: torch.Tensor, memory: torch.Tensor) -> torch.Tensor:
        return super().forward(query[:, None], memory)[:, 0]


def on_torchs_layers() -> torch.nn.Module:
    """Paper 2's network with torch's own Transformer layers, and our weights."""
    model, sizes = bilstm_transformer(32, 8, 1), {"d_model": 64, "nhead": 4, "dim_feedforward": 128, "dropout": 0.25}
    for layers, kind in ((model.body.encoder, torch.nn.TransformerEncoderLayer), (model.top.layers, OneQueryDecoder)):
        for index, ours in enumerate(list(layers)):
            layers[index] = kind(**sizes, batch_first=True)
            layers[index].load_state_dict(ours.state_dict())
    return model


def model_rows() -> Iterator[dict[str, str]]:
    for channels in (26, 128):
        ours, theirs = (
            partial(scan_pass, scan, scan_inputs(64, 128, channels, 32)) for scan in (selective_scan, mambapy_scan)
        )
        yield compare(f"Scan and its gradient, {channels} channels", ours, "mambapy", theirs, repeats=2)
    steps = training_step(DKMamba()), training_step(DKMamba(scan=mambapy_scan))
    yield compare("DK-Mamba training step", steps[0], "the same on mambapy's scan", steps[1], repeats=3)
    ours, theirs = (training_step(model, 8, 32, 1) for model in (bilstm_transformer(32, 8, 1), on_torchs_layers()))
    yield compare("Bi-LSTM-Transformer training step", ours, "the same on torch's layers", theirs, repeats=3)


def reading_rows(lives: list) -> Iterator[dict[str, str]]:
    def ours(life, _):
        for _ in life:
            pass

    for life, options, title in zip(lives, CSV, ("a PHM2012", "an IMS", "an XJTU-SY"), strict=True):
        name, theirs = f"Reading {title} bearing", partial(each, partial(pd.read_csv, **options), life.sources)
        yield compare(name, partial(ours, life), "`read_csv` of one column", theirs, repeats=2, all_cores=False)
    life = open_bearing(np.array(list(lives[0][:128])))  # from memory, so that nothing is cached
    ceemdan(life[0])  # decomposes the noise
    with on(every_core=False):
        one = best(partial(life.extract, SignalFeatures(), 1), 1)
    every = best(partial(life.extract, SignalFeatures(), len(CORES)), 1)
    row = {"Work": f"Features of {len(life)} snapshots", "Peer": "ours on one core", "Ours": duration(one)}
    yield row | {"Ours, all cores": duration(every), "Ratio, all cores": f"{one / every:.2f}"}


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
            first, *later = (child(code, NUMBA_CACHE_DIR=folder)[0] for _ in range(2))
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
    for imf, stage in zip(ceemdan(x)[:-1], _stages(sifting.Sifter(len(x), 100), 50, 0), strict=False):
        for noise in stage:
            work[0, : len(x)] = rest + 0.2 * rest.std() * noise
            knots, sifts, _ = sifting._sift(work, len(x), at, 100)
            total += sifts * (12 * len(x) + 41 * knots)
        rest = rest - imf
    return total


def limits(lives: list) -> Iterator[dict[str, str]]:
    (x,), inputs = spread(lives[0], 1), scan_inputs(64, 128, 26, 32)
    kernels = {
        "CEEMDAN, 2,560 samples": (sifting_operations(x), 1, partial(ceemdan, x, workers=1)),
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
    lives = [load_bearing(*bearing) for bearing in BEARINGS]
    if not all(life.has_waveforms for life in lives):
        raise SystemExit("This needs the recordings of PHM2012, IMS and XJTU-SY; see `rul-nb download --help`.")
    publish(
        "peers",
        [*signal_rows(lives), *model_rows(), *reading_rows(lives)],
        machine("EMD-signal", "pyemd-rs", "mambapy", "pandas"),
    )
    publish("first", list(first_calls()))
    publish("limits", list(limits(lives)))
