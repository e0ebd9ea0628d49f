"""What the first release offered, and what it pickled, keeps working. The data files were made by it."""

import inspect
import json
import pickle
import re
from functools import reduce

import pytest
from helpers import DATA
from old_pickles import unpickled

import cid3
from cid3.cli import main

SURFACE = json.loads((DATA / "surface-v1.json").read_text(encoding="utf-8"))


def spelled(parameter):
    prefix = {parameter.KEYWORD_ONLY: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
    if parameter.default is parameter.empty:
        return prefix + parameter.name
    return f"{prefix}{parameter.name}={'...' if type(parameter.default) is object else repr(parameter.default)}"


def test_every_name_takes_the_same_arguments_with_the_same_defaults():
    for path, released in SURFACE["names"].items():
        found = reduce(getattr, path.split(".")[1:], cid3)
        if released is None:
            continue
        now = [spelled(p) for p in inspect.signature(found).parameters.values() if p.name != "self"]
        by_position = [argument for argument in released if not argument.startswith("*")]
        assert now[: len(by_position)] == by_position, path
        assert set(released) <= set(now), path
        assert all("=" in new or new.startswith("**") for new in set(now) - set(released)), path
    assert {path.split(".")[1] for path in SURFACE["names"]} <= set(cid3.__all__)


@pytest.mark.parametrize("command", SURFACE["flags"])
def test_every_flag_and_choice_is_still_offered(command, capsys):
    with pytest.raises(SystemExit) as stop:
        main([command, "--help"])
    assert stop.value.code == 0
    usage = capsys.readouterr().out
    for flag, choices in SURFACE["flags"][command].items():
        assert re.search(rf"(?<![\w-]){flag}(?![\w-])", usage), flag
        if choices:
            assert set(choices) <= set(re.search(rf"{flag}\s+\{{(.*?)\}}", usage)[1].split(",")), flag


@pytest.fixture(scope="module")
def pickled():
    """ID3's results on watermelon-3.0, and with gaps on watermelon-2.0a at depth 2."""
    return unpickled(DATA / "results-v1.pickle")


def test_a_pickled_tree_node_and_schema(pickled):
    fresh = cid3.ID3Classifier().fit(*cid3.datasets.load("watermelon-3.0")).tree_

    def described(node):
        return (node.id, node.depth, node.feature, node.threshold, node.label, list(node.counts), list(node.children))

    assert list(map(described, pickled["Tree"].walk())) == list(map(described, fresh.walk()))
    assert described(pickled["Node"]) == (2, 1, "密度", 0.3815, "好瓜", [2, 7], ["<=0.3815", ">0.3815"])
    assert pickled["Schema"] == fresh.schema
    assert (pickled["Schema"].features[0].ordered, pickled["Schema"].features[6].float_type) == (False, None)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("GainTable", r"17 rows, entropy 0\.99750.*纹理 +0\.38059 +1\.44665 +0\.26309 +yes"),
        ("Rules", r"if 纹理 = 清晰 and 密度 > 0\.3815 then 好瓜 \(support 7, accuracy 100"),
        ("Explanation", r"纹理 = 清晰\s+密度 > 0\.3815\s+-> 7 training rows: 好瓜 7"),
        ("Explanation with gaps", r"好瓜 66\.8%.*纹理 is missing.*46\.7%: 纹理 = 清晰"),
        ("Comparison", "the trees are identical"),
        ("BestSplit", r"feature='纹理', threshold=None, gain=0\.38059"),
        ("unfitted", r"^C45Classifier\(max_depth=3\)$"),
    ],
)
def test_a_pickled_result_prints_as_it_did(pickled, name, text):
    for result in (pickled[name], pickle.loads(pickle.dumps(pickled[name]))):
        assert re.search(text, str(result), re.DOTALL)


def test_pickled_results_keep_their_fields(pickled):
    explanation = pickled["Explanation"]
    assert (explanation.label, explanation.node, len(explanation.conditions)) == ("好瓜", 5, 2)
    assert pickled["Comparison"].identical
    assert (len(pickled["Rules"]), len(pickled["GainTable"])) == (5, 8)
    assert pickled["unfitted"].fit(*cid3.datasets.load("tennis")).get_n_leaves() == 5


def test_result_tuples_unpack_as_they_did():
    X, y = cid3.datasets.load("watermelon-2.0a")
    for model in (cid3.ID3Classifier(criterion="gini").fit(X, y), cid3.C45Classifier().fit(X, y)):
        results = {
            "feature values negated low high": model.to_rules()[0].conditions[0],
            "feature threshold gain split_information gain_ratio chosen note": model.gain_table(X, y)[0],
            "share conditions node counts": model.explain([dict.fromkeys(X)])[0].outcomes[0],
            "feature threshold gain": cid3.best_split(X, y),
        }
        for fields, result in results.items():
            assert tuple(result) == tuple(getattr(result, name) for name in fields.split())
            assert result._fields == tuple(fields.split())
