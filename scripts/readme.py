"""Rewrite the README's table of results from reports/results/metrics.csv."""

from pathlib import Path

import pandas as pd

from rul_nb.reporting.tables import as_markdown
from rul_nb.studies.onsets import TOLERANCE
from rul_nb.studies.study import published

ROOT = Path(__file__).resolve().parent.parent
MARKER = "<!-- results -->"
COLUMNS = {
    "published": "Published",
    "described": "The paper's model",
    "plus": "`dk_mamba_plus`",
    "trees": "Best trees",
    "constant": "Constant",
}


def error_table(metrics: pd.DataFrame) -> str:
    rmse = metrics.query("metric == 'rmse'")

    def row(paper: pd.DataFrame, **selections: str) -> dict[str, str]:
        """The published mean, and for each selection of rows its mean on the paper's bearings."""
        cells = {"published": paper.value.mean()} if len(paper) else {}
        for column, selection in selections.items():
            chosen = rmse.query(selection)
            chosen = chosen[chosen.bearing.isin(paper.bearing)] if len(paper) else chosen
            cells[column] = chosen.groupby("model").value.mean().min()
        return {COLUMNS[column]: f"{value:.3f}" for column, value in cells.items()}

    def benchmarked(split: str) -> dict[str, str]:
        where = f"report == 'benchmark' and split == '{split}' and model"
        trees = f"{where}.str.endswith('_trees')"
        return {"plus": f"{where} == 'dk_mamba_plus'", "trees": trees, "constant": f"{where} == 'constant'"}

    def printed(study: str, table: int, model: str) -> pd.DataFrame:
        rows = published(study, table)
        return rows[(rows.model == model) & (rows.metric == "rmse")]

    first = "model == 'dk_mamba' and labels == 'published' and report"
    second, table_7 = "report == 'emd_phm2012' and table == 7", printed("emd_transformer", 7, "bilstm_transformer")
    proposed = f"{second} and model == 'bilstm_transformer' and protocol"
    rows = {
        "Paper 1, PHM2012": row(
            printed("dk_mamba", 4, "dk_mamba"), described=f"{first} == 'dk_mamba'", **benchmarked("paper1")
        ),
        "Paper 1, IMS test 2": row(
            printed("dk_mamba", 10, "dk_mamba"), described=f"{first} == 'ims'", **benchmarked("ims")
        ),
        "Paper 1's label, on bearings that shaped no design": row(table_7[:0], **benchmarked("unseen")),
        "Paper 2, retrained on the test labels as it describes": row(
            table_7, described=f"{proposed} == 'retrained_on_test'"
        ),
        "Paper 2, held out": row(
            table_7, described=f"{proposed} == 'held_out'", constant=f"{second} and model == 'constant'"
        ),
    }
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="Mean RMSE"), list(COLUMNS.values()))
    return as_markdown(table.fillna(""))


def agreeing_onsets(metrics: pd.DataFrame, table: int, by: str) -> str:
    """How many onsets of one of paper 1's tables are ours too, as "8 of 10"."""
    ours = metrics[(metrics.report == "onset") & (metrics.table == table) & (metrics.metric == "onset")]
    pairs = ours.merge(published("dk_mamba", table), on=[by, "metric"])
    return f"{((pairs.value_x - pairs.value_y).abs() <= TOLERANCE).sum()} of {len(pairs)}"


def results() -> str:
    metrics = pd.read_csv(ROOT / "reports/results/metrics.csv", low_memory=False)
    return (
        f"{error_table(metrics)}\n\n"
        "`dk_mamba_plus` and the inputs of the best trees were designed on the bearings of the first two rows.\n"
        f"Paper 1's onsets are reproduced, within {TOLERANCE} snapshots, on {agreeing_onsets(metrics, 3, 'bearing')} "
        f"PHM2012 bearings, on {agreeing_onsets(metrics, 8, 'bearing')} IMS bearings,\n"
        f"and for {agreeing_onsets(metrics, 2, 'model')} detectors in its Table 2."
    )


def readme() -> str:
    before, _, after = (ROOT / "README.md").read_text("utf-8").split(MARKER)
    return f"{before}{MARKER}\n{results()}\n{MARKER}{after}"


if __name__ == "__main__":
    (ROOT / "README.md").write_text(readme(), "utf-8")
