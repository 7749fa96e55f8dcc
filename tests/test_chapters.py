"""A reader edits a chapter, and runs all of it."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import nbformat
import pytest

import rul_nb as rul
from rul_nb.base.settings import Profile
from rul_nb.evaluation import network, training
from rul_nb.studies import experiment

BOOK = Path(__file__).parent.parent / "nbs"
TANH = "nn.Flatten(), nn.Tanh(), nn.Dropout(dropout)"
# For each chapter: the estimator that it trains, and a text in its code with what the reader makes of it.
EDITS = [
    ("07_msdd", "tiny", "(filtered * alpha", "(filtered.tanh() * alpha"),
    ("08_detail_encoder", "tiny", "torch.cat(self.expand(x), -1)", "torch.cat(self.expand(3 * x), -1)"),
    ("09_dk_mamba", "trained", "nn.Flatten(), nn.Dropout(dropout)", TANH),
    ("10_bilstm_transformer", "model", "out_features**0.5", "out_features**0.25"),
    ("10_bilstm_transformer", "model", "nn.Linear(hidden, code), nn.Tanh()", "nn.Linear(hidden, code), nn.Softsign()"),
]


@pytest.fixture(autouse=True)
def two_steps(monkeypatch):
    def train(factory, data, targets, settings, seed):
        return training.train(factory, data, targets, replace(settings, max_steps=2), seed)

    monkeypatch.setattr(network, "train", train)


def run(chapter, until, old="", new=""):
    """The chapter's names, once its cells have defined `until`."""
    cells = [cell.source for cell in nbformat.read(BOOK / f"{chapter}.ipynb", 4).cells if cell.cell_type == "code"]
    assert not old or "".join(cells).count(old) == 1
    names = {"__name__": "__main__"}
    for cell in cells:
        exec(cell.replace(old, new), names)
        if until in names:
            return names
    raise AssertionError(f"{chapter} does not define {until}")


@pytest.mark.parametrize("chapter, estimator, old, new", EDITS)
def test_an_edit_changes_what_the_chapter_trains(chapter, estimator, old, new):
    before, after = (run(chapter, estimator, *edit)[estimator] for edit in ((), (old, new)))
    assert before.record["losses"] != after.record["losses"]


def test_chapter_9_compares_a_layer_of_ones_own(monkeypatch):
    monkeypatch.setattr(experiment, "worker_count", lambda _: 1)  # a worker would train in full
    benchmark = partial(rul.benchmark, study=Profile(steps=1, stride=200))
    monkeypatch.setattr(rul, "benchmark", lambda *given, **options: benchmark(*given, **options | {"seeds": 1}))
    scores = run("09_dk_mamba", "loaded")["results"].by_bearing()
    assert len(scores) == 5 and (scores["mine"] != scores["dk_mamba"]).all()


def test_the_websites_sidebar_lists_every_chapter():
    listed = re.findall(r"href: nbs/([^,]+),", (BOOK.parent / "_quarto.yml").read_text("utf-8"))
    assert sorted(listed) == sorted(path.name for path in BOOK.glob("*.ipynb"))
