from unittest.mock import Mock

import numpy as np
import pytest
from helpers import noisy_table, pick, public_table

from cid3 import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier
from cid3.fit import coding
from cid3.fit.folds import draw_folds, draw_validation
from cid3.reference.fit import fit_cart
from cid3.reference.table import make_table, options_for


@pytest.mark.parametrize(("complete_only", "accuracy"), [(True, 85.31), (False, 85.85)])
def test_adult(complete_only, accuracy):
    X, y = public_table("adult")
    rows = [i for i, row in enumerate(zip(*X.values(), strict=True)) if not complete_only or None not in row]
    train, test = [i for i in rows if i < 32561], [i for i in rows if i >= 32561]
    model = C45Classifier().fit(pick(X, train), [y[i] for i in train])
    assert round(100 * model.score(pick(X, test), [y[i] for i in test]), 2) == accuracy


def test_a_larger_alpha_gives_a_smaller_tree():
    X, y = noisy_table(1, 600)
    models = [ID3Classifier(pruning="cost_complexity", ccp_alpha=a).fit(X, y) for a in (0, 0.002, 0.01, 1)]
    sizes = [model.get_n_leaves() for model in models]
    assert sizes == sorted(set(sizes), reverse=True)
    assert sizes[-1] == 1


def test_cross_validation_ranks_or_sorts_each_column_once(monkeypatch):
    X, y = noisy_table(2, 600)
    X["tied"] = np.round(X["n0"], 1)
    spies = {name: Mock(wraps=getattr(coding, name)) for name in ("rank_column", "sorted_list", "Root")}
    for name, spy in spies.items():
        monkeypatch.setattr(coding, name, spy)
    C45Classifier(pruning="cost_complexity", cv=5).fit(X, y)
    assert {name: spy.call_count for name, spy in spies.items()} == {"rank_column": 3, "sorted_list": 2, "Root": 6}


def test_the_reported_alpha_gives_the_same_tree():
    X, y = noisy_table(2, 600)
    model = C45Classifier(pruning="cost_complexity").fit(X, y)
    again = C45Classifier(pruning="cost_complexity", ccp_alpha=model.ccp_alpha_).fit(X, y)
    assert model.ccp_alpha_ > 0
    assert again.to_dict() == model.to_dict()


@pytest.mark.parametrize("params", [{"cv": 3}, {"pruning": None}, {"max_leaf_nodes": 9}], ids=str)
@pytest.mark.parametrize("estimator", [CARTClassifier, CARTRegressor])
def test_carts_sizes_are_the_references(estimator, params):
    X, y = noisy_table(4, 150, gaps=0.1, decimals=1)
    weights = np.random.default_rng(0).uniform(0.5, 3, len(y)).tolist()
    model = estimator(**params).fit(X, y, weights)
    options = options_for("cart", params | {"regression": estimator is CARTRegressor})
    _, sizes = fit_cart(make_table(X, y, weights, options), options)
    assert len(sizes) > 3
    expected = [(size.leaves, size.alpha, size.training_error, size.cv_error) for size in sizes]
    np.testing.assert_allclose(model.pruning_table_, expected, atol=1e-12)
    assert [model.prune(size.leaves).get_n_leaves() for size in sizes] == [size.leaves for size in sizes]


def test_draws_are_stratified():
    labels = np.repeat(np.arange(3, dtype=np.int32), [100, 20, 1])
    assert np.bincount(labels[draw_validation(labels, 0.25, 0)], minlength=3).tolist() == [25, 5, 0]
    folds = draw_folds(labels, 5, 0)
    assert all(np.bincount(labels[folds == fold])[:2].tolist() == [20, 4] for fold in range(5))
    assert (folds != draw_folds(labels, 5, 1)).any()


@pytest.mark.parametrize("pruning", ["pre", "post", "cost_complexity"])
def test_a_class_too_rare_for_the_folds(pruning):
    X, y = noisy_table(3, 60, n_classes=2)
    model = C45Classifier(pruning=pruning, cv=100).fit(X, [7, *y[1:]])
    assert model.classes_.tolist() == [0, 1, 7]


def test_validation_rows_are_checked(watermelon):
    _, X, y = watermelon
    reordered = dict(reversed(X.items()))
    assert ID3Classifier(pruning="post").fit(X, y, X_val=reordered, y_val=y).score(X, y) == 1
    for pruning, arguments, message in [
        ("post", {"X_val": X}, "both or neither"),
        (None, {"X_val": X, "y_val": y}, "used only by pruning='pre' and 'post'"),
        ("pre", {"X_val": {"色泽": X["色泽"]}, "y_val": y}, "X_val does not match.*'根蒂'"),
        ("pre", {"X_val": X, "y_val": y[1:]}, "y_val has 16"),
        ("pre", {"X_val": X, "y_val": [1] * 17}, "No label in y_val"),
        ("pre", {"X_val": [], "y_val": []}, "X_val has no rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            ID3Classifier(pruning=pruning).fit(X, y, **arguments)
    with pytest.raises(ValueError, match="needs validation rows"):
        ID3Classifier(pruning="post").fit([["a"], ["b"]], ["Y", "N"])
