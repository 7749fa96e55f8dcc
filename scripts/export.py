"""Export the notebooks afresh into rul_nb/, or with --check fail if that would change anything.

nbdev-export alone leaves the modules of deleted notebooks behind, and rewrites files that did not change, which
makes numba compile their kernels again.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def modules(root: Path) -> dict[Path, bytes]:
    """Every module but nbdev's index of names, which only its website builder uses."""
    paths = (path for path in (root / "rul_nb").rglob("*.py") if path.name != "_modidx.py")
    return {path.relative_to(root): path.read_bytes() for path in paths}


def fresh_export(root: Path) -> dict[Path, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        shutil.copytree(root / "nbs", copy / "nbs", ignore=shutil.ignore_patterns(".ipynb_checkpoints"))
        shutil.copy(root / "pyproject.toml", copy)
        subprocess.run([Path(sys.executable).with_name("nbdev-export")], cwd=copy, check=True)
        return modules(copy)


def main(check: bool, root: Path = ROOT) -> None:
    old, new = modules(root), fresh_export(root)
    changed = sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    if check and changed:
        sys.exit(f"Not as the notebooks export them: {', '.join(map(str, changed))}. Run python scripts/export.py")
    for path in changed:
        if path in new:
            (root / path).parent.mkdir(exist_ok=True)
            (root / path).write_bytes(new[path])
        else:
            (root / path).unlink()


if __name__ == "__main__":
    main("--check" in sys.argv[1:])
