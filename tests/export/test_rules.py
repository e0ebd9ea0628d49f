import itertools
import math
import pickle

import pandas as pd
import pytest
from cart_trees import EVERY_ROW, LOANS, build, label_for, leaf_for, mean_for, random_spec
from helpers import as_rows, noisy_table

from cid3 import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier
from cid3.export.rules import to_rules


@pytest.mark.parametrize("model", [ID3Classifier(), C45Classifier(), C45Classifier(group_values=True, pruning=None)])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_exactly_one_rule_gives_each_complete_rows_answer(model, gaps):
    X, y = noisy_table(0, 300, arities=(3, 6, 20), gaps=gaps)
    rules = model.fit(X, y).to_rules()
    new, _ = noisy_table(1, 200, arities=(3, 6, 20))
    for cells, label in zip(as_rows(new), model.predict(new), strict=True):
        row = dict(zip(X, cells, strict=True))
        assert [rule.label for rule in rules if rule.matches(row)] == [label]
    assert sum(rule.support for rule in rules) == pytest.approx(300)
    if not gaps:
        assert sum(rule.support * (rule.accuracy or 0) for rule in rules) == pytest.approx(300 * model.score(X, y))


def test_bounds_are_merged():
    tree = {"x": {"<=9.0": {"x": {"<=5.0": {"x": {"<=2.0": "a", ">2.0": "b"}}, ">5.0": "c"}}, ">9.0": "d"}}
    conditions = {rule.label: list(map(str, rule.conditions)) for rule in ID3Classifier.from_dict(tree).to_rules()}
    assert conditions == {"a": ["x <= 2"], "b": ["2 < x <= 5"], "c": ["5 < x <= 9"], "d": ["x > 9"]}


def test_sibling_leaves_are_joined():
    rows = [("green", "Y"), ("pale", "Y"), ("pale", "Y"), ("pale", "N"), ("dark", "N")]
    model = ID3Classifier().fit({"colour": [row[0] for row in rows]}, [row[1] for row in rows])
    assert str(model.to_rules()) == (
        "if colour = dark then N (support 1, accuracy 100.0%)\n"
        "if colour in (green, pale) then Y (support 4, accuracy 75.0%)"
    )


def test_empty_branches_have_a_rule(watermelon):
    model, X, _ = watermelon
    rules = model.to_rules()
    rows = list(itertools.product(*map(set, X.values())))
    answers = [[rule.label for rule in rules if rule.matches(dict(zip(X, row, strict=True)))] for row in rows]
    assert answers == [[label] for label in model.predict(rows)]


@pytest.mark.parametrize("seed", range(8))
def test_every_row_meets_one_rule_of_a_cart_tree(seed):
    spec = random_spec(seed)
    for tree, answer in ((build(spec), label_for), (build(spec, regression=True), mean_for)):
        rules = to_rules(tree)
        for row in EVERY_ROW[seed::3]:
            [rule] = [rule for rule in rules if rule.matches(row)]
            assert (rule.label, rule.support) == (answer(spec, row), len(leaf_for(spec, row)))


def test_cart_rules_name_gaps_and_keep_leaves_of_one_label_apart():
    assert str(to_rules(build(LOANS))).splitlines() == [
        "if income <= 6 and job not in (nurse) then no (support 10, accuracy 80.0%)",
        "if income <= 6 and (job = nurse or missing) then yes (support 5, accuracy 80.0%)",
        "if income > 6 and (size in (S, M) or missing) then no (support 50, accuracy 98.0%)",
        "if income > 6 and size not in (S, M) then no (support 20, accuracy 80.0%)",
        "if income is missing then yes (support 14, accuracy 64.3%)",
    ]
    assert str(to_rules(build(LOANS, regression=True))[-1]) == (
        "if income is missing then 0.6429 (support 14, sd 0.479)"
    )


@pytest.mark.parametrize(
    "model",
    [
        ID3Classifier(),
        ID3Classifier(max_depth=0),
        C45Classifier(group_values=True, pruning=None),
        CARTClassifier(pruning=None),
        CARTRegressor(max_leaf_nodes=9),
    ],
    ids=repr,
)
def test_a_rules_nodes_join_with_apply(model):
    rules = model.fit(*noisy_table(0, 200, arities=(3, 6, 20), gaps=0.05)).to_rules()
    rule_at = {node: rule for rule in rules for node in rule.nodes}
    assert len(rule_at) == sum(len(rule.nodes) for rule in rules)
    new, _ = noisy_table(1, 400, arities=(3, 6, 20), gaps=0.2 * model.tree_.is_two_way)
    for row, node in zip(as_rows(new), model.apply(new), strict=True):
        assert rule_at[node].matches(dict(zip(new, row, strict=True)))


def test_a_condition_keeps_its_five_fields():
    [condition] = ID3Classifier().fit({"x": [1.0, 2.0]}, ["a", "b"]).to_rules()[0].conditions
    assert condition == ("x", None, False, -math.inf, 1.5)
    assert pd.DataFrame([condition]).columns.tolist() == ["feature", "values", "negated", "low", "high"]
    assert repr(condition) == "Condition(feature='x', values=None, negated=False, low=-inf, high=1.5)"


def test_a_condition_that_takes_gaps_is_another_condition():
    condition = to_rules(build(LOANS))[1].conditions[1]
    without_gaps = type(condition)(*condition)
    assert (condition != without_gaps, len({condition, without_gaps})) == (True, 2)
    assert repr(condition).endswith("missing=True)")
    for copy in (pickle.loads(pickle.dumps(condition)), condition._replace(feature="job")):
        assert copy == condition
        assert copy.holds(None)
