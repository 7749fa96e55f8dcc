"""Rewrite the README's findings from reports/results/metrics.csv."""

from pathlib import Path

from rul_nb.reporting.findings import opening

ROOT = Path(__file__).resolve().parent.parent
MARKER = "<!-- results -->"


def readme() -> str:
    before, _, after = (ROOT / "README.md").read_text("utf-8").split(MARKER)
    return f"{before}{MARKER}\n{opening(ROOT / 'reports/results')}{MARKER}{after}"


if __name__ == "__main__":
    (ROOT / "README.md").write_text(readme(), "utf-8")
