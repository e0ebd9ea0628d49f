"""fit(top=...): tests fixed by hand, with growth below them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import noisy_table, pick

import cid3
from cid3 import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier
from cid3.runtime import tuning

CUT = {"n1": {"<=0.25": ..., ">0.25": ...}}
MODELS = [
    ID3Classifier(),
    *(ID3Classifier(pruning=pruning) for pruning in ("pre", "post", "cost_complexity")),
    ID3Classifier(pruning="cost_complexity", ccp_alpha=1e300),
    C45Classifier(),
    C45Classifier(group_values=True, pruning="cost_complexity"),
    CARTClassifier(),
    CARTClassifier(ccp_alpha=1e300),
    CARTClassifier(max_leaf_nodes=5),
    CARTClassifier(max_leaf_nodes=3, lookahead=False),
    CARTRegressor(),
    CARTRegressor(pruning=None),
]


def first_child(node):
    return next(iter(node.children.values()))


@pytest.mark.parametrize("ranks", [0, 1000], ids=["lists", "ranks"])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_useless_tests_outlast_every_pruning(model, ranks, monkeypatch):
    monkeypatch.setattr(tuning, "FEW_RANKS", ranks)
    X, y = noisy_table(0, 300, gaps=0.1)
    rng = np.random.default_rng(0)
    X |= {"noise": rng.normal(size=300), "more": rng.normal(size=300)}
    model.fit(X, y, top={"noise": {"<=0.1": {"more": {"<=0": ..., ">0": ...}}, ">0.1": ...}})
    root = pickle.loads(pickle.dumps(model)).tree_.root
    below = first_child(root)
    assert (root.feature, root.threshold, below.feature, below.threshold) == ("noise", 0.1, "more", 0)
    if getattr(model, "pruning", None) not in ("pre", "post"):
        assert below.counts.sum() == pytest.approx(np.count_nonzero(X["noise"] <= 0.1))
    assert model.get_n_leaves() <= (getattr(model, "max_leaf_nodes", None) or np.inf)


@pytest.mark.parametrize(
    "model", [ID3Classifier(), CARTClassifier(pruning=None), CARTRegressor(pruning=None)], ids=repr
)
def test_below_a_fixed_test_grows_the_tree_of_its_rows(model):
    X, y = noisy_table(1, 300, arities=())
    below = model.fit(X, y, top=CUT).to_dict()["n1"]
    rows = [row for row, value in enumerate(X["n1"]) if value <= 0.25]
    assert next(iter(below.values())) == model.fit(pick(X, rows), [y[row] for row in rows]).to_dict()


@pytest.mark.parametrize("model", [ID3Classifier(max_depth=3), C45Classifier(), CARTClassifier()], ids=repr)
def test_a_trees_own_dict_gives_that_tree(model):
    X, y = noisy_table(2, 400, gaps=0.1)
    X["c2"] = pd.Categorical(X["c2"], [f"v{i}" for i in range(5)], ordered=True)
    tree, proba = model.fit(X, y).to_dict(), model.predict_proba(X)
    assert model.get_depth() > 1
    assert model.fit(X, y, top=tree).to_dict() == tree
    np.testing.assert_allclose(model.predict_proba(X), proba, atol=1e-12)


def test_a_label_ends_a_branch_and_unlisted_values_grow_on():
    X, y = cid3.datasets.load("tennis")
    tree = ID3Classifier().fit(X, y, top={"temperature": {"hot": "no"}}).to_dict()["temperature"]
    assert tree["hot"] == "no"
    assert isinstance(tree["cool"], dict) and isinstance(tree["mild"], dict)


def test_groups_and_sides():
    X = {"c": ["a", "b", "c", None] * 6, "x": [1.0, 2.0, None] * 8}
    y = [0, 1, 1, 0] * 6

    def keys(model, top):
        return list(model.fit(X, y, top=top).tree_.root.children)

    cart = CARTClassifier(max_depth=1)
    assert keys(cart, {"c": {("b", "c"): ..., "a": ...}}) == ['in ["a"] or missing or other', 'in ["b", "c"]']
    assert keys(cart, {"c": {"a": ...}}) == ['in ["a"] or missing', 'in ["b", "c"] or other']
    assert keys(cart, {"x": {"<=1.5": ..., ">1.5 or missing": ...}}) == ["<=1.5", ">1.5 or missing"]
    assert keys(cart, {"c": {"is missing": ..., "is not missing": ...}}) == ["is not missing", "is missing"]
    grouped = C45Classifier(group_values=True).fit(X, y, top={"c": {("a", "c"): 0}}).tree_.root.children
    assert grouped["a"] == grouped["c"] != grouped["b"]


def test_a_fold_that_lacks_a_branchs_only_row():
    X, y = noisy_table(3, 100)
    edge = sorted(X["n0"])[0]
    for model in (CARTClassifier(), C45Classifier(pruning="cost_complexity")):
        root = model.fit(X, y, top={"n0": {f"<={edge}": ..., f">{edge}": ...}}).tree_.root
        assert first_child(root).counts.sum() == 1


def test_prune_keeps_the_fixed_tests():
    X, y = noisy_table(4, 300)
    for model in (CARTClassifier(), CARTClassifier(pruning=None), CARTClassifier(max_leaf_nodes=6)):
        model.fit(X, y, top=CUT)
        assert model.pruning_table_[-1].leaves == 2
        assert model.prune(2).tree_.root.threshold == 0.25
        with pytest.raises(ValueError, match="have 2 leaves"):
            model.prune(1)


@pytest.mark.parametrize(
    ("model", "top", "message"),
    [
        (ID3Classifier(), "c0", "must be a nested dict"),
        (ID3Classifier(), {"colour": {"red": ...}}, "'colour', but X has no such column"),
        (ID3Classifier(), {"c0": {"v9": ...}}, "'c0'.*no value 'v9'"),
        (ID3Classifier(), {"c0": {"<=1": ..., ">1": ...}}, "'c0'.*no threshold"),
        (ID3Classifier(), {"n0": {1: ..., 2: ...}}, "'n0'.*holds numbers"),
        (ID3Classifier(), {"c1": {("v0", "v1"): ...}}, "'c1'.*groups values"),
        (ID3Classifier(), {"n0": {"<=99": ..., ">99": ...}}, "no training row takes its branch '>99"),
        (C45Classifier(), {"n0": {"<=0 or missing": ..., ">0": ...}}, "only CART"),
        (C45Classifier(max_depth=0), CUT, "below max_depth=0"),
        (CARTClassifier(), {"c1": dict.fromkeys(["v0", "v1", "v2"], ...)}, "'c1'.*3 branches"),
        (CARTClassifier(), {"c1": {("v0", "v1"): ..., "v1": ...}}, "a value has two branches"),
        (CARTClassifier(), {"c2": {("v0", "v4"): ...}}, "'c2'.*only be cut between neighbours"),
        (CARTClassifier(), {"n0": {"is missing": ..., "is not missing": ...}}, "branch 'is missing'"),
        (CARTClassifier(max_leaf_nodes=1), CUT, "2 leaves, more than max_leaf_nodes=1"),
    ],
)
def test_what_can_not_be_kept_is_named(model, top, message):
    X, y = noisy_table(5, 60)
    X["c2"] = pd.Categorical(X["c2"], [f"v{i}" for i in range(5)], ordered=True)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, top=top)


def test_a_dict_that_contains_itself():
    top = {"c0": {}}
    top["c0"]["v0"] = top
    with pytest.raises(ValueError, match="contains itself"):
        ID3Classifier().fit(*noisy_table(6, 20), top=top)
