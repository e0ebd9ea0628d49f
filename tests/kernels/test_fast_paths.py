"""Each table here is shaped to reach one of the kernels' paths, and must give the reference's tree."""

import numpy as np
import pandas as pd
import pytest
from helpers import as_rows, assert_matches_reference, assert_same_tree, noisy_table

from cid3 import C45Classifier, ID3Classifier
from cid3._growth.grower import sorted_list
from cid3.runtime import tuning

SHAPES = {
    "counts in half bytes, past a byte's 255": {
        "n_rows": 900,
        "arities": (2, 7, 14),
        "n_numeric": 0,
        "n_classes": 2,
    },
    "counts by comparison": {"n_rows": 700, "arities": (15, 32), "n_numeric": 0},
    "several sets of lanes, long records": {
        "n_rows": 90,
        "arities": (2, 3, 4, 6, 8, 10, 12) * 10,
        "n_numeric": 0,
    },
    "broad features, in bytes and words": {"n_rows": 700, "arities": (3, 33, 200), "n_numeric": 1},
    "runs of equal weight": {"n_rows": 1200, "arities": (2, 3, 3, 5, 8, 20), "n_numeric": 0},
    "halving long lists": {"n_rows": 1500, "arities": (), "n_numeric": 2},
    "tied lists": {"n_rows": 1500, "arities": (4,), "n_numeric": 3, "decimals": 1},
    "four classes": {"n_rows": 1100, "arities": (3,), "n_numeric": 1, "n_classes": 4},
    "the wide screen": {"n_rows": 200, "arities": (), "n_numeric": 4, "n_classes": 7},
    "too many classes to screen": {"n_rows": 200, "arities": (5,), "n_numeric": 2, "n_classes": 20},
}
MODELS = [
    ID3Classifier(max_depth=4),
    ID3Classifier(criterion="gini", max_depth=2, min_samples_leaf=9),
    C45Classifier(group_values=True, max_depth=3),
]


@pytest.mark.parametrize("rows", ["whole", "gaps", "weighted"])
@pytest.mark.parametrize("shape", SHAPES)
def test_against_the_reference(shape, rows, monkeypatch):
    X, y = noisy_table(1, gaps=0.15 * (rows == "gaps"), **SHAPES[shape])
    weights = np.random.default_rng(0).uniform(0.1, 3, len(y)) if rows == "weighted" else None
    for model in MODELS:
        monkeypatch.setattr(tuning, "VECTOR_INSTRUCTIONS", True)
        assert_matches_reference(model, X, y, sample_weight=weights)
        tree = model.fit(X, y, weights).to_dict(empty_branches=False)
        monkeypatch.setattr(tuning, "VECTOR_INSTRUCTIONS", False)
        assert model.fit(X, y, weights).to_dict(empty_branches=False) == tree


@pytest.mark.parametrize("estimator", [ID3Classifier, C45Classifier])
@pytest.mark.parametrize("gaps", [0, 0.3])
def test_the_screen_drops_no_winner_in_a_full_tree(estimator, gaps, monkeypatch):
    X, y = noisy_table(2, 3000, arities=(3,), n_numeric=8, gaps=gaps)
    screened = estimator(pruning=None).fit(X, y)
    monkeypatch.setattr(tuning, "VECTOR_INSTRUCTIONS", False)
    assert estimator(pruning=None).fit(X, y).to_dict() == screened.to_dict()


@pytest.mark.parametrize("n_classes", [2, 7])
@pytest.mark.parametrize(
    "model",
    [
        ID3Classifier(max_depth=2),
        ID3Classifier(criterion="gain_ratio", max_depth=2, min_samples_leaf=40),
        C45Classifier(max_depth=2, pruning=None),
    ],
    ids=["gain", "gain ratio", "C4.5"],
)
def test_the_screen_on_many_light_rows_with_ties(model, n_classes):
    X, y = noisy_table(8, 3000, arities=(), n_numeric=3, n_classes=n_classes, gaps=0.1, decimals=2)
    weights = np.random.default_rng(0).choice([1, 1e-2, 1e-4], len(y), p=[0.1, 0.4, 0.5])
    assert_matches_reference(model, X, y, sample_weight=weights)


def test_a_node_so_large_that_its_memory_is_freed_while_it_splits():
    """Weights that are not all 1 take another path, and doubling them changes no split."""
    rng = np.random.default_rng(9)
    codes = rng.integers(3, size=(1_200_000, 32), dtype=np.int8)
    y = (codes[:, :3].sum(axis=1) + rng.integers(2, size=len(codes))) % 7 > 3
    X = pd.DataFrame({f"c{j}": pd.Categorical.from_codes(codes[:, j], list("abc")) for j in range(32)})
    model = ID3Classifier(max_depth=3)
    whole = [(node.feature, (2 * node.counts).tolist()) for node in model.fit(X, y).tree_.walk()]
    doubled = model.fit(X, y, np.full(len(y), 2.0))
    assert whole == [(node.feature, node.counts.tolist()) for node in doubled.tree_.walk()]


def test_counts_beyond_the_logarithm_table(instructions):
    X, y = noisy_table(3, 40_000, arities=(2, 40), n_numeric=1, n_classes=2, decimals=2)
    assert_matches_reference(ID3Classifier(max_depth=2), X, y)


def test_a_tie_inside_a_run_of_one_class_goes_to_the_lowest_cut(instructions):
    X, y = {"x": [float(i) for i in range(40)]}, [0] * 20 + [1] * 20
    weights = [2] * 17 + [1e-12] * 3 + [2] * 20
    assert ID3Classifier().fit(X, y, weights).tree_.root.threshold == 16.5
    assert_matches_reference(ID3Classifier(), X, y, sample_weight=weights)


def test_wide_splits_open_in_waves(monkeypatch):
    monkeypatch.setattr(tuning, "ITEMS_PER_WAVE", 0)
    assert_matches_reference(
        ID3Classifier(max_depth=2), *noisy_table(4, 300, arities=(60, 30), n_numeric=1, gaps=0.4)
    )


@pytest.mark.parametrize("pruning", [None, "pessimistic", "cost_complexity", "post"])
def test_threads_never_change_the_tree(pruning, monkeypatch):
    X, y = noisy_table(5, 3000, gaps=0.05)
    alone = ID3Classifier(pruning=pruning).fit(X, y)
    expected = alone.predict_proba(X)
    for name, value in (("CELLS_PER_THREAD", 1), ("LARGE_NODE_CELLS", 100), ("ROWS_PER_TASK", 700)):
        monkeypatch.setattr(tuning, name, value)
    for n_jobs in (2, 5, -1):
        model = ID3Classifier(pruning=pruning, n_jobs=n_jobs).fit(X, y)
        assert_same_tree(model, alone)
        np.testing.assert_array_equal(model.predict_proba(X), expected)


@pytest.mark.parametrize("arities", [(2, 5, 14), (3, 15, 40), (200,), ()])
def test_every_way_of_predicting_agrees(arities, monkeypatch):
    """Jump tables, nibbles, hashed edges, thresholds and the one-row path, with gaps and unseen values."""
    shape = {"arities": arities, "n_numeric": 0 if arities else 3}
    X, y = noisy_table(6, 1200, **shape)
    new, _ = noisy_table(7, 1100, gaps=0.1, **{**shape, "arities": [arity + 1 for arity in arities]})
    model = ID3Classifier(handle_unknown="ignore").fit(X, y)
    assert_matches_reference(model.set_params(max_depth=3), X, y)
    assert (model.tree_.router.byte_jumps() is not None) == (0 < max(arities, default=0) < 128)
    methods = (model.predict, model.predict_proba, model.apply)
    expected = [method(new) for method in methods]
    monkeypatch.setattr(tuning, "ROWS_TO_JUMP", 10**9)
    for method, answers in zip(methods, expected, strict=True):
        np.testing.assert_array_equal(method(new), answers)
        np.testing.assert_array_equal([method([row])[0] for row in as_rows(new)[:100]], answers[:100])


@pytest.mark.parametrize("n", [0, 1, 40, 3000])
def test_sorting_values_that_differ_only_in_their_last_bits(n):
    rng = np.random.default_rng(n)
    values = rng.choice([1.0, -1e300, 0.0, -0.0, np.nan], n) * (1 + rng.integers(50, size=n) * 2.0**-52)
    entries, has_ties = sorted_list(values)
    order = np.argsort(values, kind="stable")[: np.count_nonzero(values == values)]
    is_new = np.diff(values[order], prepend=-np.inf) != 0
    assert (entries & 0x7FFFFFFF).tolist() == order.tolist()
    assert (entries >> 31).tolist() == is_new.tolist()
    assert has_ties == (not is_new.all())
