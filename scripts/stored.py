"""Copy the built-in models' scores on the suites from the reports into the package. Run it after the paper profile."""

from pathlib import Path

import pandas as pd

from rul_nb.base.files import write_text
from rul_nb.studies.experiment import CAUSAL_PROTOCOLS
from rul_nb.studies.results import STORED
from rul_nb.studies.study import Study
from rul_nb.studies.suites import SUITES

METRICS = Path(__file__).parent.parent / "reports/results/metrics.csv"
MODELS = ("dk_mamba", "bilstm_transformer", "dk_mamba_plus", "trees")
ERRORS = ("rmse", "mae", "rmse_after_onset", "mae_after_onset")
KEYS = ["split", "labels", "model", "dataset", "bearing", "seed", "metric"]


def stored_text() -> str:
    """The package's file, as the reports' present numbers make it."""
    study, rows = Study(), pd.read_csv(METRICS, dtype=str)
    splits = {split.name for suite in SUITES.values() for split in suite(study)}
    rows = rows.replace({"split": {"ims_test2": "ims"}})  # paper 1's Table 9 is the suite `ims`
    wanted = {"split": splits, "model": MODELS, "metric": ERRORS, "protocol": CAUSAL_PROTOCOLS, "shortened": ["False"]}
    rows = rows[rows[list(wanted)].isin(wanted).all(axis=1)]
    rows = rows.sort_values([*KEYS, "protocol"]).drop_duplicates(KEYS)
    return str(rows[[*KEYS, "protocol", "value"]].to_csv(index=False, lineterminator="\n"))


if __name__ == "__main__":
    write_text(STORED, stored_text())
