"""Rows keep their answers whichever float type they come in, in every form of the tree."""

import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from cid3 import C45Classifier, CARTClassifier, ID3Classifier, classify


def table(decimals):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 2))
    return X if decimals is None else X.round(decimals), (X.sum(axis=1) + rng.normal(size=150) > 0).astype(int)


def assert_answers(model, X, expected):
    assert model.predict(X).tolist() == expected
    assert [model.predict(row[np.newaxis]).item() for row in X] == expected
    assert [explanation.label for explanation in model.explain(X)] == expected
    rules = model.to_rules()
    met = [[rule.label for rule in rules if rule.matches({"x0": a, "x1": b})] for a, b in X]
    assert met == [[label] for label in expected]


@pytest.mark.parametrize(("decimals", "narrow"), [(1, "float32"), (None, "float32"), (1, "float16")])
@pytest.mark.parametrize("learned_narrow", [False, True])
def test_c45_gives_the_same_answers(decimals, narrow, learned_narrow):
    X, y = table(decimals)
    learned, given = (X.astype(narrow), X) if learned_narrow else (X, X.astype(narrow))
    model = C45Classifier(pruning=None, min_samples_leaf=1).fit(learned, y)
    tests = [node for node in model.tree_.walk() if not node.is_leaf]
    sides = [[rows[:, int(n.feature[1])].astype(float) <= n.threshold for n in tests] for rows in (learned, given)]
    assert not np.array_equal(*sides), "a plain comparison would do"
    expected = model.predict(learned).tolist()
    assert_answers(model, given, expected)
    assert model.apply(given).tolist() == model.apply(learned).tolist()
    with closing(sqlite3.connect(":memory:")) as database:
        query = f"SELECT {model.to_sql('sqlite')} FROM (SELECT ? AS x0, ? AS x1)"
        assert [database.execute(query, row).fetchone()[0] for row in X.tolist()] == expected


def test_a_value_at_a_midpoint_goes_left_as_float32_too():
    model = ID3Classifier().fit([[0.1, 0.0], [0.3, 0.0]], [0, 1])
    assert_answers(model, np.float32([[0.2, 0], [0.2000001, 0]]), [0, 1])


@pytest.mark.parametrize("learned_as", ["float32", "float64"])
def test_neighbouring_float32_values_stay_apart(learned_as):
    """Their midpoint rounds to the upper one half of the time. An early file does not know its float type."""
    column = np.float32(0.7) + np.arange(20, dtype=np.float32) * np.spacing(np.float32(0.7))
    X, y = np.column_stack([column, column * 0]), [0, 1] * 10
    assert_answers(ID3Classifier().fit(X.astype(learned_as), y), X, y)


def test_a_model_learned_from_float32_compares_float32_as_it_is():
    model = ID3Classifier().fit(np.float32([[1.9, 0], [2.1, 0]]), [0, 1])
    assert model.tree_.root.threshold < 2 == np.float32(model.tree_.root.threshold)
    assert_answers(model, np.float32([[2, 0]]), [1])


@pytest.mark.parametrize("float_type", [np.float32, np.float16])
def test_classify_compares_a_narrow_float_at_its_own_precision(float_type):
    X, y = table(1)
    model = C45Classifier(pruning=None).fit(X, y)
    tree = model.to_dict()
    assert [classify(tree, None, row) for row in X.astype(float_type)] == model.predict(X).tolist()
    for low in np.linspace(0.1, 9, 20, dtype=float_type):
        neighbours = np.array([[low], [np.nextafter(low, float_type(10))]])
        tree = ID3Classifier().fit(neighbours, [0, 1]).to_dict()
        assert [classify(tree, None, row) for row in neighbours] == [0, 1]


@pytest.mark.parametrize("estimator", [ID3Classifier, C45Classifier, CARTClassifier])
def test_a_fixed_cut_at_a_value_takes_that_value_in_any_float_type(estimator):
    x, y = np.array([0.05, 0.1, 0.2, 0.3] * 5), list("aabb") * 5
    model = estimator().fit({"x": x.astype(np.float32)}, y, top={"x": {"<=0.1": "a", ">0.1": "b"}})
    assert model.tree_.node(1).counts.tolist() == [10, 0]
    assert model.predict({"x": x}).tolist() == y


@pytest.mark.parametrize("estimator", [ID3Classifier, C45Classifier, CARTClassifier])
@pytest.mark.parametrize("learned_as", ["float16", "float32", "float64"])
def test_the_nested_dict_answers_as_its_model_does(estimator, learned_as):
    """The training values are -0.05, -0.03 and so on, and the rows also lie halfway between them."""
    rows = np.arange(-45, 46)[:, np.newaxis] / 100
    model = estimator(pruning=None, min_samples_leaf=1).fit(
        np.repeat(rows[::2], 3, 0).astype(learned_as), np.repeat(range(46), 3) % 23 // 2
    )
    tree = model.to_dict()
    assert model.get_n_leaves() > 12
    for given in (rows, rows.astype(np.float32), rows.astype(np.float16)):
        expected = model.predict(given).tolist()
        assert estimator.from_dict(pickle.loads(pickle.dumps(tree))).predict(given).tolist() == expected
        assert [classify(tree, None, row) for row in given] == expected


def test_a_round_cut_of_a_float32_column_prints_short():
    X = {"x": np.random.default_rng(0).random(300, np.float32)}
    y = X["x"] > 0.3
    model = CARTClassifier(round_cuts=True, max_depth=1, pruning=None).fit(X, y)
    assert model.tree_.root.threshold == float(np.float32(0.3)) != 0.3
    views = [model.to_text(), model.to_rules(), model.explain(X)[0], model.evaluate(X, y), model.to_html(X, y)]
    views += [model.gain_table(X, y), model.gain_table(X, y, 1), model.gain_table(X, y, feature="x")]
    for view in map(str, views):
        assert "0.3" in view
        assert "0.3000000" not in view
