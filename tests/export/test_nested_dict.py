import pytest
from helpers import AWKWARD_TEXTS, as_rows

import cid3
from cid3 import ID3Classifier
from cid3.export import nested_dict


@pytest.mark.parametrize("name", cid3.datasets.names())
@pytest.mark.parametrize("empty_branches", [True, False])
def test_round_trip(name, empty_branches, tmp_path):
    X, y = cid3.datasets.load(name)
    tree = ID3Classifier().fit(X, y).to_dict(empty_branches)
    ID3Classifier.from_dict(tree, list(X)).save(tmp_path / "model.json")
    model = cid3.load(tmp_path / "model.json").set_params(handle_unknown="ignore")
    assert model.to_dict(empty_branches=False) == tree
    complete = [row for row in as_rows(X) if None not in row]
    assert model.predict(complete).tolist() == [cid3.classify(tree, list(X), row) for row in complete]
    assert model.tree_.root.counts.sum() == model.get_n_leaves()


def test_awkward_text():
    tree = {AWKWARD_TEXTS[0]: {text: text for text in AWKWARD_TEXTS}}
    assert ID3Classifier.from_dict(tree).to_dict() == tree


def test_keys_that_look_like_thresholds():
    ages = ID3Classifier.from_dict({"age": {"<=30": "a", "31..40": "b", ">40": "c"}})
    assert ages.tree_.root.threshold is None
    assert ages.predict([[">40"], ["<=30"]]).tolist() == ["c", "a"]
    pair = ID3Classifier.from_dict({"age": {">30": "b", "<=30": "a"}})
    assert pair.predict({"age": [30, 30.5, "<=30", ">30"]}).tolist() == list("abab")


def test_positions_need_feature_names():
    model = ID3Classifier.from_dict({"b": {0: "N", 1: {"a": {0: "N", 1: "Y"}}}})
    assert model.predict([{"a": 1, "b": 1}]).tolist() == ["Y"]
    with pytest.raises(ValueError, match="Pass feature_names"):
        model.predict([[1, 1]])
    assert ID3Classifier.from_dict("Y").predict([[1, 2, 3]]).tolist() == ["Y"]


def test_dicts_that_are_not_trees():
    loop = {"a": {}}
    loop["a"][1] = loop
    swelling = "Y"
    for _ in range(80):
        swelling = {"x": {0: {"l": {0: swelling}}, 1: {"r": {0: swelling}}}}
    for tree, message in [
        (loop, "contains itself"),
        (swelling, "unfolds to more than"),
        ({"a": {1: "Y"}, "b": {1: "N"}}, "one key"),
        ({"a": "Y"}, "'a' must lead to a dict"),
        ({"a": {None: "Y"}}, "'a' has a branch for None"),
        ({"a": {1: None}}, "missing label"),
    ]:
        with pytest.raises(ValueError, match=message):
            ID3Classifier.from_dict(tree)
    with pytest.raises(ValueError, match="tests 'a', which feature_names lacks"):
        ID3Classifier.from_dict({"a": {1: "Y"}}, ["b"])


def test_too_many_empty_branches(watermelon, monkeypatch):
    monkeypatch.setattr(nested_dict, "MAX_EMPTY_BRANCHES", 0)
    with pytest.raises(ValueError, match="empty_branches=False"):
        watermelon[0].to_dict()
