"""Rewrite the README's table of results from reports/results/metrics.csv."""

from pathlib import Path

import pandas as pd

from rul_nb.reporting.tables import as_markdown
from rul_nb.studies.study import published

ROOT = Path(__file__).resolve().parent.parent
MARKER = "<!-- results -->"


def results() -> str:
    rmse = pd.read_csv(ROOT / "reports/results/metrics.csv", low_memory=False).query("metric == 'rmse'")

    def row(where: str, paper: pd.DataFrame, model: str, protocol: str) -> dict[str, str]:
        theirs = paper[(paper.model == model) & (paper.metric == "rmse")]
        ours = rmse.query(where)
        means = ours[ours.bearing.isin(theirs.bearing)].groupby(["protocol", "model"]).value.mean()
        cells = {
            "Published": theirs.value.mean(),
            "The paper's model, as described": means[protocol, model],
            "`dk_mamba_plus`": means.get((protocol, "dk_mamba_plus")),
            "Extra trees": means.get((protocol, "extra_trees")),
            "Constant": means.get((protocol, "constant")),
        }
        return {name: "" if value is None else f"{value:.3f}" for name, value in cells.items()}

    second = "study == 'emd_transformer' and table == 7", published("emd_transformer", 7), "bilstm_transformer"
    rows = {
        "Paper 1, PHM2012, held out": row(
            "report == 'benchmark' and split == 'paper1'", published("dk_mamba", 4), "dk_mamba", "held_out"
        ),
        "Paper 1, IMS test 2, shared run": row(
            "report == 'benchmark' and split == 'ims'", published("dk_mamba", 10), "dk_mamba", "shared_run"
        ),
        "Paper 2, PHM2012, held out": row(*second, "held_out"),
        "Paper 2, retrained on the test labels": row(*second, "retrained_on_test"),
    }
    return as_markdown(pd.DataFrame(rows).T.rename_axis("Mean RMSE"))


def readme() -> str:
    before, _, after = (ROOT / "README.md").read_text("utf-8").split(MARKER)
    return f"{before}{MARKER}\n{results()}\n{MARKER}{after}"


if __name__ == "__main__":
    (ROOT / "README.md").write_text(readme(), "utf-8")
