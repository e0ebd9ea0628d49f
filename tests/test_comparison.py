import ast
import sys
from pathlib import Path

import pytest
from helpers import assert_matches_reference, public_table

import cid3
from cid3.reference import measures, tree


@pytest.mark.parametrize("name", ["mushroom", "nursery", "splice", "adult"])
def test_public_tables(name):
    X, y = public_table(name, slice(2000 if name == "adult" else None))
    assert_matches_reference(cid3.ID3Classifier(), X, y)


def test_the_report_and_that_the_model_is_untouched(watermelon):
    model = cid3.C45Classifier()
    result = cid3.compare(model, *watermelon[1:])
    assert (result.identical, result.first_difference) == (True, None)
    assert min(result.compiled_seconds, result.reference_seconds) > 0
    assert "agree" in str(result)
    assert not hasattr(model, "tree_")


@pytest.mark.parametrize(
    ("module", "name", "wrong", "found"),
    [
        (measures, "gain", lambda *_: 0.5, "at the root, in the feature: compiled '纹理', reference '色泽'"),
        (tree, "most_likely", lambda *_: 1, "at 纹理 = 模糊, in the label"),
        (tree, "probabilities", lambda *_: [0.5, 0.5], "at row 0, in the probabilities"),
    ],
)
def test_a_difference_is_reported(watermelon, monkeypatch, module, name, wrong, found):
    model, X, y = watermelon
    monkeypatch.setattr(module, name, wrong)
    result = cid3.compare(model, {k: [*v, v[0]] for k, v in X.items()}, [*y, y[0]])
    assert not result.identical
    assert result.first_difference.startswith(found)
    assert found in str(result)


def test_the_reference_imports_only_the_standard_library_and_the_spelling_of_keys():
    imported = set()
    for path in Path(cid3.reference.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported.update((path.name, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level != 1:
                imported.add((path.name, node.module))
    others = {(file, module) for file, module in imported if module.partition(".")[0] not in sys.stdlib_module_names}
    assert others == {("nested_dict.py", "cid3.table.dates"), ("nested_dict.py", "cid3.table.dict_keys")}
