"""What group_values=True does to a tree, and to everything that a tree goes into."""

import numpy as np
import pandas as pd
import pytest
from helpers import as_rows, assert_matches_reference, noisy_table

import cid3
from cid3 import C45Classifier

X = {"safety": ["low", "med", "high"] * 20, "size": ["big", "big", "small", "small"] * 15}
Y = ["buy" if safety != "low" and size == "big" else "pass" for safety, size in as_rows(X)]


def test_values_share_a_branch_everywhere():
    model = C45Classifier(group_values=True).fit(X, Y)
    assert model.get_n_leaves() == 3
    for shown in (model.to_text(), model.to_rules(), model.explain([["med", "big"]])[0], model.to_html(X, Y)):
        assert "safety in (high, med)" in str(shown)
    assert all("high, med" in picture for picture in (model.to_svg(), model.to_dot()))
    assert "IN ('high', 'med')" in model.to_sql("duckdb")
    assert "(high, med) | (low)" in model.gain_table(X, Y)[0].note


def test_a_feature_is_tested_again():
    y = list("abc") * 20
    model = C45Classifier(group_values=True, pruning=None).fit(X, y)
    assert model.to_text().splitlines() == [
        "safety in (high, med)",
        "|   safety = high: c (20)",
        "|   safety = med: b (20)",
        "safety = low: a (20)",
    ]
    tree = model.to_dict()
    assert tree["safety"]["high"] is tree["safety"]["med"]
    assert [cid3.classify(tree, list(X), row) for row in as_rows(X)] == y
    assert C45Classifier.from_dict(tree).tree_.n_nodes == 6  # The dict's empty branch is a leaf now.


@pytest.mark.parametrize("n_values", [1000, 20_000])
def test_many_values_are_sorted_into_their_two_kinds(n_values):
    codes = np.random.default_rng(0).permutation(np.arange(6 * n_values) % n_values)
    model = C45Classifier(group_values=True).fit({"c": pd.Categorical(codes)}, codes % 2)
    assert (model.get_n_leaves(), model.score({"c": codes}, codes % 2)) == (2, 1)


def test_a_noisy_column_of_many_values_does_not_pay_its_penalty():
    rng = np.random.default_rng(0)
    X = {"c": pd.Categorical(rng.integers(200, size=2000))}
    assert C45Classifier(group_values=True, pruning=None).fit(X, rng.integers(2, size=2000)).get_n_leaves() == 1


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_subtrees_are_raised_before_cost_complexity_pruning(gaps):
    table = noisy_table(1, 300, (3, 3, 4, 6), 0, gaps=gaps)
    model = C45Classifier(group_values=True, pruning="cost_complexity", ccp_alpha=0)
    assert_matches_reference(model, *table)
    assert model.fit(*table).get_n_leaves() < model.set_params(subtree_raising=False).fit(*table).get_n_leaves()


def test_more_classes_than_orders(instructions):
    assert_matches_reference(C45Classifier(group_values=True), *noisy_table(0, 900, (6, 70), 0, 12, gaps=0.05))
