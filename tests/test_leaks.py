"""Nothing of a test bearing reaches what is fitted, and no prediction sees its future."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
from torch import nn

from rul_nb.base.settings import Profile
from rul_nb.evaluation.baselines import AgeOnly, ExtraTrees
from rul_nb.evaluation.network import retrain_on_test
from rul_nb.evaluation.plus import PLUS, PLUS_LINEAR
from rul_nb.features.windows import PAPER_1_TASK, relative_to_past
from rul_nb.studies import benchmark, paper1, paper2, shortcuts
from rul_nb.studies.experiment import Job, Split, run_jobs
from rul_nb.studies.study import Study, bearings

METHODS = {
    "dk_mamba": replace(paper1.dk_mamba(), window=16).shortened(2),
    "bilstm_transformer": paper2.PROPOSED["bilstm_transformer"].shortened(2),
    "plus": replace(PLUS, simulated=3).shortened(2),
    "plus_linear": PLUS_LINEAR.shortened(2),
    "age_only": AgeOnly(),
    "trees": ExtraTrees(trees=3),
    "relative_trees": ExtraTrees(("rms",), relative_to_past, trees=3),
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=list(METHODS))


@cache
def runs():
    return Study().runs("phm2012", bearings("3_1", "3_3", "2_7"), "linear", [None, "imf", "bands"])


def altered(run, start=0):
    table = run.table.astype(float)
    table.iloc[start:] = table.iloc[start:] * 7 + 1
    return replace(run, table=table)


@dataclass
class Spy:
    """Notes what was fitted when the real pipeline runs a method."""

    method: object
    states: list
    __reduce__ = None  # never cached

    @property
    def columns(self):
        return self.method.columns

    def fit(self, *arguments):
        fitted = self.method.fit(*arguments)
        self.states.append(fitted.state)
        return fitted


def same(one, other):
    return bool(one) and all(np.array_equal(one[name], other[name]) for name in one)


@every_method
def test_changing_a_test_bearing_changes_no_fitted_parameter(method):
    (first, second, test), spy = runs(), Spy(method, [])
    pairs = [(second, test), (second, replace(altered(test), onset=200)), (altered(second), test)]
    run_jobs(
        [Job("spy", spy, Split("s", [first, own], [scored], PAPER_1_TASK, "linear")) for own, scored in pairs],
        workers=1,
    )
    assert same(spy.states[0], spy.states[1]) and not same(spy.states[0], spy.states[2])


def test_that_test_catches_retraining():
    *train, test = runs()
    states = [
        retrain_on_test(METHODS["dk_mamba"], train, [own], PAPER_1_TASK, 0).state for own in (test, altered(test))
    ]
    assert not same(*states)


def predictions_with_another_future(method):
    *train, test = runs()
    fitted, moments = method.fit(train, PAPER_1_TASK, 0), test.moments(PAPER_1_TASK)
    whole, changed = (fitted.predict(run.table, moments) for run in (test, altered(test, 180)))
    cut = fitted.predict(test.table[:180], moments[moments < 180])
    return whole[moments < 180], changed[moments < 180], cut


@every_method
def test_later_snapshots_change_no_earlier_prediction(method):
    whole, changed, cut = predictions_with_another_future(method)
    np.testing.assert_array_equal(whole, changed)
    np.testing.assert_allclose(whole, cut, atol=1e-6)


def test_that_test_catches_scaling_by_the_whole_life():
    whole, changed, _ = predictions_with_another_future(replace(METHODS["dk_mamba"], transform=shortcuts.by_whole_life))
    assert not np.array_equal(whole, changed)


def test_every_split_has_an_honest_name():
    study = Study()
    splits = [
        split
        for suite in (*benchmark.SUITES, *benchmark.DESIGN_SUITES)
        for split in benchmark.suite_splits(study, suite)
    ]
    for split in splits:
        train, test = ({(run.dataset, run.bearing) for run in part} for part in (split.train, split.test))
        assert not train & test
        assert (split.protocol == "tuned_on") == bool(test & {("phm2012", name) for name in paper1.TRAIN})
        assert (split.protocol == "shared_run") == (split.name == "ims") != ("time_h" in split.test[0].table)
    held_out = [paper2.splits(study, plan)[0] for plan in paper2.plans(study, "phm2012")]
    assert "Bearing1_4" not in [run.bearing for split in held_out for run in split.test]


def test_a_researchers_own_model_is_scored_beside_the_baselines():
    def mine(n_features, window, horizon):
        return nn.Sequential(nn.Flatten(), nn.Linear(n_features * window, horizon), nn.Sigmoid())

    metrics = benchmark.benchmark({"mine": mine}, ["paper1"], Study(Profile(seeds=1, steps=2, stride=20))).metrics
    assert {"mine", "constant", "age_only", "extra_trees"} < set(metrics.model)
    assert set(metrics.query("model == 'mine' and metric == 'parameters'").value) == {13 * 128 * 4 + 4}
    assert metrics.query("model == 'mine'").shortened.all() and not metrics.query("model == 'constant'").shortened.any()
