import numpy as np
import pytest
from helpers import assert_matches_reference, noisy_table, pick, public_table

from cid3 import C45Classifier, ID3Classifier
from cid3.fit import draws
from cid3.fit import stages as learn
from cid3.reference.prune import charge


def test_pessimistic_charges():
    assert charge([6, 0], 0.25) == pytest.approx(1.237797, abs=1e-6)
    assert charge([9, 5], 0.25) == pytest.approx(6.761120, abs=1e-6)


@pytest.mark.parametrize(("complete_only", "accuracy"), [(True, 85.31), (False, 85.85)])
def test_adult(complete_only, accuracy):
    X, y = public_table("adult")
    rows = [i for i, row in enumerate(zip(*X.values(), strict=True)) if not complete_only or None not in row]
    train, test = [i for i in rows if i < 32561], [i for i in rows if i >= 32561]
    model = C45Classifier().fit(pick(X, train), [y[i] for i in train])
    assert round(100 * model.score(pick(X, test), [y[i] for i in test]), 2) == accuracy


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("estimator", [ID3Classifier, C45Classifier])
def test_raising_changes_trees_as_the_reference_does(estimator, gaps):
    n_changed = 0
    for seed in range(8):
        X, y = noisy_table(seed, 200, arities=(2, 2, 3, 9), gaps=gaps, decimals=1)
        raised = estimator(pruning="pessimistic")
        assert_matches_reference(raised, X, y)
        n_changed += (
            raised.fit(X, y).to_dict() != raised.set_params(subtree_raising=False).fit(X, y).to_dict()
        )
    assert n_changed


def test_a_larger_alpha_gives_a_smaller_tree():
    X, y = noisy_table(1, 600)
    models = [ID3Classifier(pruning="cost_complexity", ccp_alpha=a).fit(X, y) for a in (0, 0.002, 0.01, 1)]
    sizes = [model.get_n_leaves() for model in models]
    assert sizes == sorted(set(sizes), reverse=True)
    assert sizes[-1] == 1


def test_cross_validation_sorts_once_and_reports_its_alpha(monkeypatch):
    X, y = noisy_table(2, 600)
    builders = []
    monkeypatch.setattr(
        learn, "Builder", lambda *a, real=learn.Builder, **k: builders.append(1) or real(*a, **k)
    )
    model = C45Classifier(pruning="cost_complexity").fit(X, y)
    assert len(builders) == 1
    assert (
        model.to_dict()
        == C45Classifier(pruning="cost_complexity", ccp_alpha=model.ccp_alpha_).fit(X, y).to_dict()
    )


def test_draws_are_stratified():
    labels = np.repeat(np.arange(3, dtype=np.int32), [100, 20, 1])
    assert np.bincount(labels[draws.draw_validation(labels, 0.25, 0)], minlength=3).tolist() == [25, 5, 0]
    folds = draws.draw_folds(labels, 5, 0)
    assert all(np.bincount(labels[folds == fold])[:2].tolist() == [20, 4] for fold in range(5))
    assert (folds != draws.draw_folds(labels, 5, 1)).any()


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
