"""Everything that needs a CUDA card, unattended: the tests, the timings, a profile, and the `paper` profile's reports.

    python benchmarks/gpu.py                # every part, into the folder gpu-results
    python benchmarks/gpu.py scans steps    # only these

Run it in a clone with the `dev` extra installed. It needs no network and no recordings, and times mamba-ssm if that is
installed. Each part is a process that is stopped before ten minutes, and writes its own log. The reports keep their
trainings in the same folder, so one that was stopped goes on where it was; empty the folder to time them afresh.
"""

import argparse
import importlib.util
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from timing import ROOT, best, duration, mambapy_scan

import rul_nb
from rul_nb.evaluation import training
from rul_nb.evaluation.training import Training, describe_device, pick_device
from rul_nb.features.windows import windows
from rul_nb.models.dk_mamba import DKMamba
from rul_nb.models.scan import mamba_ssm_scan, reference_scan, scan_error, scan_inputs, selective_scan
from rul_nb.reporting.runner import TEMPLATES, report_names, run_notebook

SECONDS_FOR_A_PART, TRIES_FOR_A_REPORT = 570, 6
NETWORKS = ("dk_mamba", "dk_mamba_plus", "bilstm_transformer", "rnn", "gru", "lstm", "bilstm", "tcn")


def seconds(work: Callable[[], object], device: torch.device, calls: int) -> float:
    """The time of one call in a run of many, once kernels are compiled and graphs recorded."""

    def many() -> None:
        for _ in range(calls):
            work()
        if device.type == "cuda":
            torch.cuda.synchronize()

    return best(many, 4) / calls


def peer_scans() -> dict[str, Callable]:
    peers = {"plain torch": reference_scan, "mambapy": mambapy_scan}
    return peers | ({"mamba-ssm": mamba_ssm_scan} if importlib.util.find_spec("selective_scan_cuda") else {})


def time_scan(name: str, scan: Callable, sizes: tuple[int, ...], device: torch.device, calls: int) -> None:
    inputs = scan_inputs(*sizes, str(device))
    taken = seconds(lambda: torch.autograd.grad(scan(*inputs).sum(), inputs), device, calls)
    print(f"Scan and gradient, {sizes}, {name}: {duration(taken)}, error {scan_error(scan, inputs):.0e}", flush=True)


def scans(device: torch.device, batch: int = 64, length: int = 128, calls: int = 20) -> None:
    """The scan beside its peers, and on a card at each size of tile, for tuning `triton_scan.TILE`."""
    for channels in (26, 128):
        sizes = batch, length, channels, 32
        for name, scan in ({"selective_scan": selective_scan} | peer_scans()).items():
            time_scan(name, scan, sizes, device, calls)
        if device.type == "cuda":
            from rul_nb.models import triton_scan

            for tile in (32, 64, 128, 256, 512):
                with patch.object(triton_scan, "TILE", tile):
                    time_scan(f"Triton, tile {tile}", triton_scan.triton_scan, sizes, device, calls)


def training_step(
    factory: Callable, window: int, device: torch.device, batch: int, replay: bool
) -> Callable[[], object]:
    """One step of the project's own training loop, on 13 random features."""
    random = np.random.default_rng(0)
    data = windows([random.normal(size=(batch, 13))], [np.arange(batch)], window)
    model = factory(n_features=13, window=window, horizon=4).to(device)
    step = training._stepper(model, data, random.random((batch, 4)), Training(), device, replay)
    return partial(step, torch.arange(batch, device=device), 5e-5)


def steps(device: torch.device, batch: int = 64, calls: int = 20, names: tuple[str, ...] = NETWORKS) -> None:
    """Each network's training step, with and without a CUDA graph, and DK-Mamba's on each of the peers' scans."""
    models = {name: (rul_nb.estimator(name).factory, rul_nb.estimator(name).window) for name in names}
    models |= {f"dk_mamba on {name}": (partial(DKMamba, scan=scan), 128) for name, scan in peer_scans().items()}
    for name, (factory, window) in models.items():
        for replay in (False, True) if device.type == "cuda" and name in names else (False,):
            with training._repeatable(0, device):
                taken = seconds(training_step(factory, window, device, batch, replay), device, calls)
            print(f"Training step, {name}, {'replayed' if replay else 'no graph'}: {duration(taken)}", flush=True)


def profile(device: torch.device, batch: int = 64, calls: int = 10) -> None:
    """Where the step of each paper's network goes, and the memory that it takes."""
    for name in ("dk_mamba", "bilstm_transformer"):
        network = rul_nb.estimator(name)
        with training._repeatable(0, device):
            step = training_step(network.factory, network.window, device, batch, replay=False)
            step()
            with torch.profiler.profile() as profiler:
                seconds(step, device, calls)
        print(name, profiler.key_averages().table(sort_by="self_device_time_total", row_limit=25), sep="\n")
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info()
        print(f"In use on the card, with this process's context: {(total - free) / 2**20:.0f} MiB")


def tests(_: torch.device) -> None:
    """The tests marked `gpu`, and the estimators' contract, which trains on the card by default."""
    choices = (["-m", "gpu"], ["tests/test_estimators.py"])
    sys.exit(max(subprocess.run([sys.executable, "-m", "pytest", "-q", *choice]).returncode for choice in choices))


PARTS = {"tests": tests, "scans": scans, "steps": steps, "profile": profile}


def run_part(name: str, out: Path) -> str:
    """Run one part in a process of its own, add a line to the summary, and return how it ended."""
    command, start = [sys.executable, __file__, name, "--out", out, "--here"], time.perf_counter()
    environment = os.environ | {"RUL_NB_CACHE": str(out / "cache")}
    with (out / f"{name}.log").open("a") as log:
        process = subprocess.Popen(command, cwd=ROOT, env=environment, stdout=log, stderr=log, start_new_session=True)
        try:
            ending = "failed" if process.wait(SECONDS_FOR_A_PART) else "done"
        except subprocess.TimeoutExpired:
            ending = "stopped"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)
                process.wait()
    line = f"{name}: {ending} after {time.perf_counter() - start:.0f} s"
    print(line, flush=True)
    with (out / "summary.txt").open("a") as summary:
        print(line, file=summary)
    return ending


def main() -> int:
    reports = [name for name in report_names(ROOT / "reports") if name not in TEMPLATES]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=[*PARTS, *reports], help=", ".join([*PARTS, *reports]))
    parser.add_argument("--out", type=Path, default=Path("gpu-results"))
    parser.add_argument("--here", action="store_true", help="run in this process, with no log and no time limit")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*PARTS, *reports}:
        parser.error(f"there is no part {min(unknown)}")
    device, out = pick_device(), options.out.resolve()
    if device.type != "cuda":
        parser.error("this needs a CUDA card that torch can use, and device = auto or cuda in settings.ini")
    out.mkdir(parents=True, exist_ok=True)
    all_done = True
    for name in options.parts:
        if not options.here:
            endings = (run_part(name, out) for _ in range(TRIES_FOR_A_REPORT if name in reports else 1))
            all_done &= next((ending for ending in endings if ending != "stopped"), "stopped") == "done"
        elif name in PARTS:
            print(describe_device(), "torch", torch.__version__, flush=True)
            PARTS[name](device)
        else:
            parameters = {"profile": "paper", "out": str(out / "reports")}
            run_notebook(ROOT / f"reports/{name}.ipynb", out / f"reports/{name}.ipynb", parameters)
    return 0 if all_done else 1


if __name__ == "__main__":
    sys.exit(main())
