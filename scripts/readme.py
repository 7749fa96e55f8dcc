"""Rewrite the README's findings from reports/results/metrics.csv, and draw its figure."""

from pathlib import Path

import rul_nb as rul
from rul_nb.base.style import BLUE, GREY, log_scale, panels
from rul_nb.reporting.findings import opening

ROOT = Path(__file__).resolve().parent.parent
MARKER = "<!-- results -->"


def readme() -> str:
    before, _, after = (ROOT / "README.md").read_text("utf-8").split(MARKER)
    return f"{before}{MARKER}\n{opening(ROOT / 'reports/results')}{MARKER}{after}"


def draw() -> None:
    bearing = rul.load_bearing("phm2012", "Bearing1_3")
    figure, (left, right) = panels(1, 2, 4, 2.1)
    left.plot(bearing.hours, bearing.columns(["level_rms"]).level_rms, color=GREY, linewidth=0.7)
    left.set(title="PHM2012 Bearing1_3", xlabel="Hours", ylabel="RMS (g)")
    log_scale(left)
    right.plot(bearing.hours, rul.load_model("pretrained").predict(bearing).rul_fraction, color=BLUE, linewidth=0.9)
    right.set(title="The pretrained model", xlabel="Hours", ylabel="Share of life left", ylim=(0, 1.05))
    figure.savefig(ROOT / "docs/pretrained.png", dpi=110)


if __name__ == "__main__":
    draw()
    (ROOT / "README.md").write_text(readme(), "utf-8")
