"""round_cuts: thresholds are multiples of a step, and the counts are those of the rows that they divide."""

import numpy as np
import pandas as pd
import pytest

import cid3
from cid3 import CARTClassifier, CARTRegressor


def incomes(n_rows=2000):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "income": rng.lognormal(10.6, 0.5, n_rows).round(),
            "age": np.where(rng.random(n_rows) < 0.15, -999, rng.integers(18, 90, n_rows)),
            "rate": (rng.integers(12, size=n_rows) / 10).astype(np.float32),
            "children": np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(4, size=n_rows)),
        }
    )
    y = (X["income"] <= 44987) * 3 + (X["age"] > 41) + (X["rate"] > 0.35) + (X["children"] > 1)
    return X, y + rng.normal(size=n_rows) / 4


def thresholds(model, name):
    return {node.threshold for node in model.tree_.walk() if node.feature == name} - {None}


def assert_counts_are_true(model, X):
    leaves = [node for node in model.tree_.walk() if node.is_leaf]
    assert np.bincount(model.apply(X))[[leaf.id for leaf in leaves]].tolist() == [leaf.counts.sum() for leaf in leaves]


def test_steps_are_chosen_for_each_column():
    X, y = incomes()
    model = CARTRegressor(round_cuts=True, max_leaf_nodes=30).fit(X, y)
    assert model.tree_.root.threshold in (44000, 46000)
    assert {cut % 2000 for cut in thresholds(model, "income")} == {0}
    assert thresholds(model, "age") & {40, 42}  # The code for "missing" does not coarsen the step.
    assert float(np.float32(0.3)) in thresholds(model, "rate")
    assert 1 in thresholds(model, "children")
    assert_counts_are_true(model, X)


def test_the_best_of_the_round_cuts_wins_and_survives_a_save(tmp_path):
    X = {"x": [1, 11, 11, 11, 11, 12, 19, 21, 22]}
    y = [0, 0, 0, 0, 0, 1, 1, 1, 1]  # 11.5 would be perfect, and rounding it would give the worse of 10 and 20.
    model = CARTClassifier(round_cuts={"x": 10}, max_leaf_nodes=2, min_samples_leaf=1).fit(X, y)
    model.save(tmp_path / "model.json")
    model = cid3.load(tmp_path / "model.json")
    assert (model.tree_.root.threshold, model.round_cuts) == (20, {"x": 10})
    assert [(row.threshold, row.note) for row in model.gain_table(X, y)] == [(20, "")]


def test_a_fixed_threshold_stays_as_written():
    X, y = incomes()
    top = {"income": {"<=44987": ..., ">44987": ...}}
    model = CARTRegressor(round_cuts={"income": 5000}, pruning=None, max_depth=6).fit(X, y, top=top)
    assert {cut % 5000 for cut in thresholds(model, "income")} == {0, 4987}
    assert_counts_are_true(model, X)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ({"job": 5}, "'job', which is not a column of numbers"),
        ({"wage": 5}, "names 'wage'"),
        ({"pay": 0}, "above 0 for 'pay'"),
        ({"pay": 1e-20}, "'pay', which is out of scale"),
        (5000, "a dict of steps"),
    ],
)
def test_errors_name_the_column(steps, message):
    with pytest.raises(ValueError, match=f"round_cuts .*{message}"):
        CARTRegressor(round_cuts=steps).fit({"pay": [1.5, 2.5], "job": ["cook", "clerk"]}, [1, 2])
