"""Write requirements.lock, one set of pins for every Python and system; or with --check, resolve it for each of them.

Existing pins are kept where they still fit. torch pins its own CUDA libraries, so those are left out:
one file serves CPU and CUDA machines.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LOCK = ROOT / "requirements.lock"
PYTHONS = ("3.11.0", "3.12.0")  # the oldest of each, since a package may ask for a later patch release
SYSTEMS = ("x86_64-manylinux_2_28", "aarch64-manylinux_2_28", "aarch64-apple-darwin")


def resolve(*options: str) -> list[str]:
    """The pins that uv chooses for `rul_nb[dev]`, without the CUDA libraries."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--extra", "dev", "--no-header"]
    done = subprocess.run([*command, "--no-annotate", *options], cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(options)}:\n{done.stderr}")
    return [pin for pin in done.stdout.splitlines() if not pin.startswith(("nvidia-", "cuda-"))]


def write() -> None:
    pins = resolve("--universal", "--python-version", PYTHONS[0], "--output-file", LOCK.name)
    LOCK.write_text("".join(f"{line}\n" for line in ["# Written by scripts/lock.py.", *pins]))


def check() -> None:
    locked = set(re.findall(r"(?m)^\S+==\S+", LOCK.read_text()))
    for python in PYTHONS:
        for system in SYSTEMS:
            needed = resolve("--constraints", LOCK.name, "--python-version", python, "--python-platform", system)
            if unpinned := sorted(set(needed) - locked):
                sys.exit(f"Python {python} on {system} needs {', '.join(unpinned)}. Run python scripts/lock.py")


if __name__ == "__main__":
    os.environ.setdefault("MACOSX_DEPLOYMENT_TARGET", "14.0")  # the oldest that torch has wheels for
    check() if "--check" in sys.argv[1:] else write()
