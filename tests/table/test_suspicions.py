"""Tables that would give a confident wrong tree get a warning or an error, and ordinary ones get neither."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import cid3
from cid3 import C45Classifier, ID3Classifier
from cid3.errors import Message
from cid3.table.suspicions import counts_rows


def fit_and_warnings(model, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(*arguments)
    assert all(warning.filename == __file__ for warning in caught)
    return model, [warning.message.args[0] for warning in caught]


def only_warning(model, *arguments):
    [message] = fit_and_warnings(model, *arguments)[1]
    return message


SHUFFLED = np.random.default_rng(0).permutation(200)


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        (range(1, 13), True), (range(12), True), (range(12, 0, -1), True), (range(1001, 1013), True),
        (range(892, 1310), True), (SHUFFLED, True), (np.arange(1.0, 13), True), (np.arange(200, dtype="u1"), True),
        (range(1, 4), False), (range(23, 35), False), (range(1950, 2020), False), (range(2, 26, 2), False),
        ([*range(1, 40), 39, 41], False), ([1, 2, 3, np.nan, 5, 6], False), ([1, 2, 2.5, 4, 5], False),
        (np.arange(12) + 0.5, False), ([1, 2, 3, 4, np.inf], False), ([True, False] * 3, False),
    ],
)  # fmt: skip
def test_which_columns_count_the_rows(numbers, expected):
    assert counts_rows(np.array(numbers)) is expected


def test_a_name_or_a_place_tells_grades_from_a_count():
    grades = np.arange(1, 9)
    assert counts_rows(grades, "PassengerId") and counts_rows(grades, "Day", is_first=True)
    assert not counts_rows(grades, "Day") and not counts_rows(np.arange(80), "age_years", is_first=True)
    X, pay = {"job": list("ABCDEFGH"), "grade": grades}, [30, 34, 41, 50, 66, 90, 140, 260]
    model, messages = fit_and_warnings(cid3.CARTRegressor(max_depth=1, pruning=None), X, pay)
    assert (list(model.to_dict()), messages) == (["grade"], [])


def test_a_tested_row_counter():
    X, y = cid3.datasets.load("watermelon-3.0")
    frame, y = pd.DataFrame({"编号": range(1, 18), **X}), np.array(y)
    model, [message] = fit_and_warnings(C45Classifier(), frame, y)
    assert model.to_dict() == {"编号": {"<=8.0": "好瓜", ">8.0": "坏瓜"}}
    assert "tests '编号', which only counts the rows" in message
    fold = [16, 0, 3, 9, 4, 12, 5, 7, 10, 13, 1, 15, 14]
    assert "only counts the rows" in only_warning(C45Classifier(), frame.iloc[fold], y[fold])
    assert "identifier" in only_warning(ID3Classifier(), frame, y)
    for quiet in (frame.astype({"编号": float}), frame.to_numpy()):
        assert fit_and_warnings(C45Classifier(), quiet, y)[1] == []


def test_a_row_counter_that_the_tree_does_not_test():
    X = {"id": range(40), "kind": ["a", "b"] * 20}
    assert fit_and_warnings(C45Classifier(), X, X["kind"])[1] == []


@pytest.mark.parametrize("estimator", [ID3Classifier, C45Classifier])
@pytest.mark.parametrize(
    "column",
    [
        2**60 + np.arange(100),
        -(2**60) - np.arange(100),
        np.uint64(2**63) + np.arange(100, dtype=np.uint64),
        [10**30 + i for i in range(100)],
        pd.array([None, *(2**60 + i for i in range(99))], "Int64"),
        pl.Series([None, *(2**60 + i for i in range(99))]),
        pa.array([0, *(2**53 + i for i in range(99))]),
    ],
    ids=lambda column: type(column).__name__,
)
def test_integers_that_floats_would_merge(estimator, column):
    with pytest.raises(ValueError, match=r"'t' has integers too large to tell apart.*Subtract the smallest"):
        estimator().fit({"t": column}, np.arange(100) < 50)


def test_large_integers_that_stay_apart():
    times, y = 2**60 + np.arange(300) * 10**9, np.arange(300) < 150
    assert C45Classifier().fit({"t": times}, y).score({"t": times}, y) == 1
    times[1] = times[0] + 1
    assert "300 different values become 299" in only_warning(C45Classifier(), {"t": times}, y)


def test_a_measured_target():
    rng = np.random.default_rng(0)
    X, model = {"area": rng.random(600)}, ID3Classifier(max_depth=1)
    prices, counts = rng.integers(200, size=600) * 500, rng.geometric(0.04, 600)
    for y in (prices, prices.astype(float), counts):
        message = only_warning(model, X, y)
        assert f"{len(set(y))} different numbers in 600 rows" in message
        assert "use CARTRegressor" in message
    for y in (prices.astype(str), np.arange(600) % 26, np.arange(600) % 10 * 1000):
        assert fit_and_warnings(model, X, y)[1] == []
    with pytest.raises(ValueError, match=r"continuous.*CARTRegressor"):
        model.fit(X, prices + 0.5)


ILL = ["ill"] * 30 + ["well"] * 70 + ["ill"] + ["well"] * 99


@pytest.mark.parametrize("model", [C45Classifier(), ID3Classifier(pruning="pessimistic")], ids=repr)
@pytest.mark.parametrize(
    ("column", "finding"),
    [
        (["a"] * 100 + ["b"] * 100, "30% of the rows where 'x' is 'a' are 'ill', against 1% of the rest"),
        ([1.5] * 100 + [2.5] * 100, "30% of the rows where 'x' is at most 1.5 are 'ill', against 1% of the rest"),
        ([None] * 100 + [1.5, 2.5] * 50, "1% of the rows where 'x' is not missing are 'ill', against 30%"),
        ([None] * 100 + ["a", "b"] * 50, "30% of the rows where 'x' is missing are 'ill'"),
    ],
)
def test_one_leaf_that_hides_a_contrast(model, column, finding):
    model, [message] = fit_and_warnings(model, {"flat": ["k"] * 200, "x": column}, ILL)
    assert model.to_dict() == "well"
    assert finding in message
    assert "CARTClassifier" in message
    assert "--algorithm cart" in message.worded(lambda part: part.in_command)


def test_a_hidden_contrast_among_weights_and_in_a_long_table():
    X, y = {"x": list("aabb")}, ["ill", "well"] * 2
    assert "30% of the rows" in only_warning(C45Classifier(class_weight={"well": 2}), X, y, [30, 70, 1, 99])
    long = {"x": np.tile(np.repeat([0, 1], 100), 150)}
    assert "'x' is at most 0" in only_warning(C45Classifier(), long, ILL * 150)


def test_one_leaf_that_is_right_or_was_asked_for():
    X = {"x": ["a"] * 100 + ["b"] * 100}
    for params in ({"max_depth": 0}, {"min_samples_leaf": 101}, {"pruning": "cost_complexity", "ccp_alpha": 1}):
        assert fit_and_warnings(C45Classifier(**params), X, ILL)[1] == []
    rng = np.random.default_rng(0)
    for _ in range(30):
        noise = {"n": rng.random(400), "c": rng.choice(list("abcde"), 400), "m": rng.random(400)}
        assert fit_and_warnings(C45Classifier(), noise, rng.random(400) < 0.05)[1] == []


AGES = [23, 25, 31, 35, 38, 42, 47, 51, 58, 64]
BUYS = ["no"] * 5 + ["yes"] * 5


def test_id3_on_measured_integers():
    X = {"age": AGES, "height": [age + 130 for age in AGES]}
    model, [message] = fit_and_warnings(ID3Classifier(), X, BUYS)
    assert model.to_dict() == {"age": dict(zip(AGES, BUYS, strict=True))}
    assert isinstance(message, Message)
    assert "Columns 'age', 'height' hold whole numbers" in message
    for quiet in (C45Classifier(), ID3Classifier(categorical_features=[]), ID3Classifier(categorical_features="all")):
        assert fit_and_warnings(quiet, X, BUYS)[1] == []
    assert fit_and_warnings(ID3Classifier(), {"weekday": list(range(7)) * 3}, [0, 1, 1] * 7)[1] == []


@pytest.mark.parametrize("container", [list, np.array, pd.DataFrame])
@pytest.mark.parametrize("last", ["64,6.5,b", "?,,b", " 64, 6.5e0,b\n"])
def test_numbers_left_as_text(container, last):
    rows = [line.split(",") for line in [*(f"{age},{age / 10},a" for age in AGES[:-1]), last]]
    model, [message] = fit_and_warnings(ID3Classifier(), container(rows), BUYS)
    assert model.get_n_leaves() == 10
    assert "hold numbers as text, such as '" in message
    assert fit_and_warnings(ID3Classifier(categorical_features=[0, 1]), container(rows), BUYS)[1] == []


@pytest.mark.parametrize(
    ("pattern", "last", "finding"),
    [
        ("{}", " ", "looks like numbers, but has ' '. Use pd.to_numeric"),
        ("{}", "unknown", "looks like numbers, but has 'unknown'"),
        ("{}.0%", None, "looks like numbers, but has '18.0%'"),
        ("${},000", "N/A", "looks like numbers, but has '$18,000'"),
        ("{} hp", None, "looks like numbers, but has '18 hp'"),
        (" {} months", None, "looks like numbers, but has ' 18 months'"),
        (
            "19{}-02-17",
            None,
            "dates or times ('1918-02-17'). Convert them with pd.to_datetime(column, format='%Y-%m-%d')",
        ),
        ("17/02/19{}", "never", "format='%d/%m/%Y')"),
        ("Town", "town ", "has both 'Town' and 'town '"),
    ],
)
def test_text_that_was_meant_as_something_else(pattern, last, finding):
    frame = pd.DataFrame({"c": [pattern.format(18 + row % 60) for row in range(299)] + [last]})
    assert finding in only_warning(ID3Classifier(max_depth=1), frame, np.arange(300) % 2)
    listed = ID3Classifier(max_depth=1, categorical_features=["c"])
    assert fit_and_warnings(listed, frame, np.arange(300) % 2)[1] == []


@pytest.mark.parametrize(
    "values",
    [
        ["1", "2", "3", "4", "5+"],
        ["18-29", "30-44", "45-59", "60+"],
        ["1st", "2nd", "3rd", "4th"],
        [f"{row}{seat}" for row in range(1, 9) for seat in "ABCDEF"],
        [f"N{number}AA" for number in range(100, 130)],
        ["AA", "Aa", "aa"],
        [" 36 months", " 60 months"],
    ],
)
def test_ordinary_categories_with_digits(values):
    column = values * 4
    assert fit_and_warnings(ID3Classifier(), {"c": column}, np.arange(len(column)) % 2)[1] == []


@pytest.mark.parametrize(
    "column", [["0", "1"] * 5, ["2", "3", "4", "5more", "6"] * 2, [f"0{age}" for age in AGES], ["", "NA"] * 5]
)
def test_codes_written_as_text(column):
    assert fit_and_warnings(ID3Classifier(), {"code": column}, BUYS)[1] == []


@pytest.mark.parametrize("mark", ["?", " ?", "nan", "N/A"])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_cells_that_mean_missing(mark, dtype):
    frame = pd.DataFrame({"job": ["a", mark, "b", "b"], "town": [mark, "c", "c", "c"]}, dtype=dtype)
    model, [message] = fit_and_warnings(ID3Classifier(), frame, list("YNYY"))
    assert mark in model.to_dict()["job"]
    assert f"Columns 'job', 'town' hold {mark!r}, which is taken for a category" in message
    assert fit_and_warnings(ID3Classifier(), frame[2:], list("YN"))[1] == []


@pytest.mark.parametrize(
    ("trained", "scored"),
    [
        ([0, 1], ["0", "1"]),
        (["0", "1"], [0, 1]),
        ([0, 1], [0, "1"]),
        ([False, True], ["False", "True"]),
        (["n", "y"], [0, 1]),
    ],
)
def test_scoring_labels_of_another_type(trained, scored):
    X = [["a"], ["b"]]
    with pytest.raises(ValueError, match="Convert y to the type that it had in training"):
        ID3Classifier().fit(X, trained).score(X, scored)


def test_scoring_a_new_class_or_equal_numbers():
    X = [["a"], ["b"]]
    model = ID3Classifier().fit(X, [0, 1])
    assert (model.score(X, [0, 7]), model.score(X, [0.0, 1.0]), model.score(X, [False, True])) == (0.5, 1, 1)


def test_an_unseen_category_of_another_type():
    model = ID3Classifier.from_dict({"n": {"0": "no", "1": "yes"}})
    with pytest.warns(UserWarning, match="'n' has 1 .the model knows '1', which is text"):
        model.predict({"n": [1]})
