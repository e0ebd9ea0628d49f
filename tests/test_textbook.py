"""The books' own numbers and trees, from the compiled path and from the reference."""

import copy
import inspect
import json

import numpy as np
import pandas as pd
import pytest
from helpers import EXPECTED, GOOD_FIRST, as_rows, pick, with_text_keys

import cid3

TABLES = [name for name in EXPECTED if name != "pruning"]


@pytest.fixture(params=[cid3, cid3.reference], ids=["compiled", "reference"])
def library(request):
    return request.param


@pytest.mark.parametrize("name", TABLES)
def test_trees_gains_and_thresholds(library, name):
    X, y = cid3.datasets.load(name)
    tree = library.create_tree(as_rows(X, y), list(X), **(GOOD_FIRST if "watermelon" in name else {}))
    assert with_text_keys(tree) == EXPECTED[name]["tree"]
    for feature, gain in EXPECTED[name].get("gains", {}).items():
        assert library.information_gain(X[feature], y) == pytest.approx(gain, abs=1e-8)
    for feature, threshold in EXPECTED[name].get("thresholds", {}).items():
        assert library.best_split({feature: X[feature]}, y).threshold == threshold
    if name != "watermelon-2.0a":
        assert [library.classify(tree, list(X), row) for row in as_rows(X)] == y


def test_watermelon_working(library):
    X, y = cid3.datasets.load("watermelon-2.0")
    expected = EXPECTED["watermelon-2.0"]
    assert library.entropy(y) == pytest.approx(expected["entropy"], abs=1e-12)
    assert library.best_split(X, y) == ("纹理", None, pytest.approx(0.380591897))
    clear = library.subtable(as_rows(X, y), 3, "清晰", drop=True)
    *columns, labels = zip(*clear, strict=True)
    gains = [library.information_gain(column, labels) for column in columns]
    assert gains == pytest.approx(list(expected["gains under 纹理=清晰"].values()), abs=1e-8)
    for feature, information in expected["split information"].items():
        assert library.gain_ratio(X[feature], y) == pytest.approx(expected["gains"][feature] / information)


@pytest.mark.parametrize("method", ["unpruned", "pre", "post"])
def test_the_books_pruning(library, method):
    X, y = cid3.datasets.load("watermelon-2.0")
    book = EXPECTED["pruning"]
    X = {name: X[name] for name in book["columns"]}
    train, held = ([row - 1 for row in book[key]] for key in ("training rows", "validation rows"))
    X_val, y_val = as_rows(pick(X, held)), [y[row] for row in held]
    params = {} if method == "unpruned" else {"pruning": method, "X_val": X_val, "y_val": y_val}
    tree = library.create_tree([as_rows(X, y)[row] for row in train], list(X), **GOOD_FIRST, **params)
    assert tree == book[method]["tree"]
    answers = [library.classify(tree, list(X), row) for row in X_val]
    assert sum(a == b for a, b in zip(answers, y_val, strict=True)) == book[method]["correct of 7"]


def test_small_results(library):
    assert library.information_gain(list("aabc"), list("YYNN")) == pytest.approx(1)
    assert library.gain_ratio(list("aabc"), list("YYNN")) == pytest.approx(2 / 3)
    assert library.information_gain(["a", "a"], ["Y", "N"]) == library.gain_ratio([None, None], ["Y", "N"]) == 0
    assert library.entropy(["a", "b"], [3, 1]) == pytest.approx(library.entropy(list("aaab")))
    assert str(library.entropy(["a"])) == "0.0"
    assert library.majority(["b", "a", "b", "a"]) == "a"
    assert library.best_split([["a"], ["b"]], ["Y", "Y"]) is None
    assert library.best_split([["a"], ["a"]], ["Y", "N"]) is None


def test_empty_branches_and_c45(library):
    X, y = cid3.datasets.load("watermelon-2.0")
    tree = library.create_tree(as_rows(X, y), list(X), empty_branches=False)
    assert set(tree["纹理"]["清晰"]["根蒂"]["稍蜷"]["色泽"]) == {"青绿", "乌黑"}
    X, y = cid3.datasets.load("tennis")
    assert library.create_tree(as_rows(X, y), list(X), algorithm="c45") == EXPECTED["tennis"]["tree"]


def test_a_frame_needs_no_names():
    X, y = cid3.datasets.load("fish")
    tree = cid3.create_tree(pd.DataFrame(X).assign(fish=y))
    assert tree == {"no surfacing": {0: "no", 1: {"flippers": {0: "no", 1: "yes"}}}}
    assert {type(key) for key in tree["no surfacing"]} == {int}


def test_arguments_are_left_alone(library):
    X, y = cid3.datasets.load("lenses")
    rows, names = as_rows(X, y), list(X)
    before = copy.deepcopy((rows, names))
    library.classify(library.create_tree(rows, names), names, rows[0])
    library.subtable(rows, 0, "young", drop=True)[0].append("changed")
    assert (rows, names) == before


def test_classify():
    ages = {"age": {"<=30": "a", "31..40": "b", ">40": "c"}}
    assert [cid3.classify(ages, ["age"], [value]) for value in ("<=30", ">40")] == ["a", "c"]
    pair = {"age": {"<=30": "a", ">30": "b"}}
    assert [cid3.classify(pair, None, {"age": value}) for value in (30, 30.5, "<=30", ">30")] == list("abab")
    assert cid3.classify("leaf", [], []) == "leaf"
    for value, message in ((25, "no branch for 'age' = 25"), (None, "'age' is missing"), (pd.NA, "missing")):
        assert cid3.classify(ages, ["age"], [value], default=None) is None
        with pytest.raises(ValueError, match=message):
            cid3.classify(ages, ["age"], [value])
    with pytest.raises(ValueError, match="tests 'age'"):
        cid3.classify(ages, ["height"], [1])


@pytest.mark.parametrize(
    ("rows", "names", "message"),
    [
        ([], None, "no rows"),
        ([["a", "Y"], ["b"]], None, "ragged"),
        ([["a", "b", "Y"]], ["x", "x"], "repeated"),
        ([["a", None]], None, "missing label"),
        ([["a", "Y"]], ["x", "y", "z"], "3 feature names"),
    ],
)
def test_bad_tables(library, rows, names, message):
    with pytest.raises(ValueError, match=message):
        library.create_tree(rows, names)


def test_the_signatures_match():
    for name in cid3.reference.__all__:
        own, plain = (inspect.signature(getattr(m, name)).parameters.values() for m in (cid3, cid3.reference))
        assert [(p.name, p.kind, p.default) for p in own] == [(p.name, p.kind, p.default) for p in plain]


def test_datasets():
    assert cid3.datasets.names() == sorted(TABLES)
    with pytest.raises(ValueError, match=r"no table 'iris'.*tennis"):
        cid3.datasets.load("iris")


@pytest.mark.parametrize("values", [(0, 1), (False, True), (0.5, 1.5), (np.int64(0), np.int64(1))])
@pytest.mark.parametrize("default", [{}, {"default": None}])
def test_classify_on_a_dict_that_went_through_json(values, default):
    rows = [[values[0], "no"], [values[1], "yes"]]
    for name in ("flippers", 0):
        tree = json.loads(json.dumps(cid3.create_tree(rows, [name], categorical_features="all")))
        with pytest.raises(ValueError, match="keys have become text, as they do in JSON"):
            cid3.classify(tree, [name], rows[0], **default)


@pytest.mark.parametrize(
    ("keys", "answers"),
    [
        (["<=3.5 or missing", ">3.5"], {3.5: 0, 4: 1, None: 0, "text": None}),
        ([">3.5 or missing", "<=3.5"], {3.5: 1, 4: 0, None: 0}),
        (
            ['in ["a or other", 1]', 'in ["b"] or missing or other'],
            {"a or other": 0, 1.0: 0, "b": 1, "new": 1, None: 1},
        ),
        (['in ["a"] or other', 'in ["b"] or missing'], {"new": 0, None: 1}),
        (['in ["a"]', 'in ["b"]'], {"b": 1, "new": None, None: None, 'in ["a"]': 0}),
        (["is not missing", "is missing"], {"a": 0, 1: 0, None: 1, float("nan"): 1}),
        (["found", "lost or missing"], {"lost or missing": 1, "lost": None, None: None}),
    ],
)
def test_classify_follows_the_keys_of_a_cart_tree(keys, answers):
    tree = {"x": {keys[0]: 0, keys[1]: 1}}
    assert {value: cid3.classify(tree, ["x"], [value], default=None) for value in answers} == answers


@pytest.mark.parametrize("module", [cid3, cid3.reference])
def test_gini(module):
    assert module.gini(cid3.datasets.load("watermelon-2.0")[1]) == pytest.approx(144 / 289)
    assert module.gini(["a", "b", "c"], [2, 1, 1]) == pytest.approx(0.625)
    assert module.gini(["a", "a"]) == 0
    with pytest.raises(ValueError, match="no rows"):
        module.gini([])
