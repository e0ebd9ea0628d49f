"""One row of a gain table, opened."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import EXPECTED, noisy_table

import cid3
from cid3 import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier, reference


def opened(table, feature, model=None):
    X, y = cid3.datasets.load(table)
    return (model or ID3Classifier()).fit(X, y).gain_table(X, y, feature=feature)


def test_the_books_branches_and_known_share():
    working = opened("watermelon-2.0a", "色泽")
    assert (working.known_share, working.impurity) == pytest.approx((14 / 17, 0.985), abs=1e-3)
    assert working.gain == pytest.approx(EXPECTED["watermelon-2.0a"]["gains"]["色泽"])
    assert [(row.branch, row.counts, round(row.impurity, 3)) for row in working.branches] == [
        ("乌黑", {"坏瓜": 2, "好瓜": 4}, 0.918),
        ("浅白", {"坏瓜": 4, "好瓜": 0}, 0),
        ("青绿", {"坏瓜": 2, "好瓜": 2}, 1),
    ]
    assert "gain = 0.82353 × (0.98523 - 0.67927) = 0.25197" in str(pickle.loads(pickle.dumps(working)))


@pytest.mark.parametrize(("feature", "first", "last"), [("密度", 0.244, 0.7465), ("含糖率", 0.0495, 0.418)])
def test_the_books_sixteen_cuts(feature, first, last):
    cuts, expected = pd.DataFrame(opened("watermelon-3.0", feature).cuts), EXPECTED["watermelon-3.0"]
    assert (len(cuts), cuts.threshold[0], cuts.threshold[15]) == (16, first, last)
    assert cuts.threshold[cuts.chosen].tolist() == [expected["thresholds"][feature]]
    assert cuts.gain.max() == pytest.approx(expected["gains"][feature])


def test_c45_shows_its_limit_and_its_penalty():
    working = opened("watermelon-3.0", "含糖率", C45Classifier())
    assert [cut.admissible for cut in working.cuts] == [False, *[True] * 14, False]
    assert f"- penalty {math.log2(14) / 17:.5f} = 0.12533" in str(working)


@pytest.mark.parametrize(
    "model",
    [
        ID3Classifier(max_depth=2, criterion="gini", min_samples_leaf=20),
        C45Classifier(max_depth=2, group_values=True, pruning=None),
        CARTClassifier(max_depth=2, pruning=None, min_samples_leaf=30),
        CARTClassifier(max_depth=2, pruning=None, criterion="entropy"),
        CARTRegressor(max_depth=2, pruning=None, min_samples_leaf=30),
    ],
    ids=repr,
)
def test_the_working_arrives_at_the_searchs_choice(model):
    X, y = noisy_table(1, 300, arities=(5, 6), gaps=0.15, decimals=1)
    X = pd.DataFrame(X).astype({"c1": pd.CategoricalDtype([f"v{i}" for i in range(6)], ordered=True)})
    y = np.add(y, 10**8) if isinstance(model, CARTRegressor) else y
    weights = np.random.default_rng(0).uniform(0.5, 3, 300)
    model.fit(X, y, weights)
    for node in (0, 1):
        for row in model.gain_table(X, y, node, weights):
            working = model.gain_table(X, y, node, weights, feature=row.feature)
            if row.gain is None:
                assert not any(cut.admissible for cut in working.cuts)
                continue
            branches = pd.DataFrame(working.branches)
            after = np.average(branches.impurity, weights=branches.weight)
            gain = (working.impurity - after) * (1 if model.tree_.is_two_way else working.known_share)
            assert "penalty" in row.note or gain == pytest.approx(row.gain)
            assert getattr(model, "criterion", "") != "gini" or row.gini_index == pytest.approx(after)
            if working.cuts:
                best = max((cut for cut in working.cuts if cut.admissible), key=lambda cut: round(cut.gain, 9))
                assert [cut for cut in working.cuts if cut.chosen] == [best]
                assert (best.gain, best.weight_below, best.weight_above) == pytest.approx((gain, *branches.weight))


def test_every_cut_of_a_cart_feature_with_gaps():
    X, y = {"x": [1, 1, 2, 3, 3, None, None]}, [0.0, 1.0, 4.0, 9.0, 7.0, 8.0, 5.0]
    cuts = CARTRegressor(min_samples_leaf=3, pruning=None).fit(X, y).gain_table(X, y, feature="x").cuts
    sides = [(1.5, "<="), (1.5, ">"), (2.5, "<="), (2.5, ">"), (None, ">")]
    assert [(cut.threshold, cut.missing) for cut in cuts] == sides
    assert [cut.admissible for cut in cuts] == [True, False, False, True, False]
    for cut in cuts:
        below = np.array([cut.missing == "<=" if x is None else x <= (cut.threshold or 9) for x in X["x"]])
        after = sum(np.var(np.compress(side, y)) * side.mean() for side in (below, ~below))
        assert cut.gain == pytest.approx(np.var(y) - after)


def test_every_cuts_gain_is_the_references():
    X, y = noisy_table(2, 60, gaps=0.2, decimals=1)
    for cut in ID3Classifier().fit(X, y).gain_table(X, y, feature="n0").cuts:
        sides = [None if x is None else x <= cut.threshold for x in X["n0"]]
        assert cut.gain == pytest.approx(reference.information_gain(sides, y), abs=1e-12)


def test_groups_list_each_value_too():
    X, y = {"job": ["a", "b", "c", None] * 5}, ["no", "yes", "no", "yes"] * 5
    working = CARTClassifier().fit(X, y).gain_table(X, y, feature="job")
    assert [(row.branch, row.weight) for row in working.branches] == [("(a, c)", 10), ("(b) or missing", 10)]
    assert [row.branch for row in working.values] == ["a", "b", "c", "is missing"]


@pytest.mark.parametrize("model", [ID3Classifier(), C45Classifier(), CARTClassifier(), CARTRegressor()], ids=repr)
def test_features_that_offer_nothing(model):
    X = {"same": ["a"] * 12, "one": [1.5] * 12, "none": [math.nan] * 12, "x": np.arange(12) / 2}
    y = [0] * 6 + [1] * 6
    model.fit(X, y)
    for name in ("same", "one", "none"):
        working = model.gain_table(X, y, feature=name)
        assert (working.gain, working.cuts) == (None, [])
        assert "not a candidate" in str(working)
    with pytest.raises(ValueError, match="feature is 'z', but the features are 'same', "):
        model.gain_table(X, y, feature="z")


def test_many_cuts_print_in_part_and_text_stays_text():
    X, y = {"<b>": np.arange(500) / 2}, ["<i>"] * 123 + ["$"] * 377
    working = ID3Classifier().fit(X, y).gain_table(X, y, feature="<b>")
    assert len(working.cuts) == 499
    assert "499 cuts, of which these are 40:" in str(working)
    assert "61.25" in next(line for line in str(working).splitlines() if line.endswith("chosen"))
    assert not any(tag in working._repr_html_() for tag in ("<b>", "<i>"))
