"""Train the package's `pretrained` model: dk_mamba_plus on the RMS of every public failure. It takes half a minute."""

import rul_nb as rul
from rul_nb.data.catalog import public_levels
from rul_nb.estimators import SHIPPED_MODELS
from rul_nb.features.windows import PAPER_2_TASK

if __name__ == "__main__":
    model = rul.estimator("dk_mamba_plus", columns=("level_rms",), task=PAPER_2_TASK)
    model.fit(life for life in public_levels() if life.failed)
    model.record["steady_only"] = True  # no test rig stops, or changes its speed
    model.save(SHIPPED_MODELS["pretrained"])
