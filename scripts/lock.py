"""Write requirements.lock: the installed version of everything that `rul_nb[dev]` needs.

torch loses its build tag and keeps its own pins of the CUDA libraries, so one file serves CPU and CUDA machines.
"""

from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

pins, seen, waiting = {}, set(), [("rul_nb", "dev")]
while waiting:
    name, extra = waiting.pop()
    if (name, extra) in seen or name.startswith(("nvidia-", "cuda-", "triton")):
        continue
    seen.add((name, extra))
    pins[canonicalize_name(name)] = distribution(name).version.split("+")[0]
    for needed in map(Requirement, distribution(name).requires or []):
        if not needed.marker or needed.marker.evaluate({"extra": extra}):
            waiting += [(canonicalize_name(needed.name), own) for own in ("", *needed.extras)]

lines = [f"{name}=={version}\n" for name, version in sorted(pins.items()) if name != "rul-nb"]
Path(__file__).parent.with_name("requirements.lock").write_text("# Written by scripts/lock.py.\n" + "".join(lines))
