import copy
import json
import os
import pickle
import random

import numpy as np
import pytest
from helpers import AWKWARD_TEXTS, DATA, assert_same_tree, noisy_table

import cid3
from cid3 import C45Classifier, ID3Classifier


@pytest.fixture
def model():
    X, y = noisy_table(0, 150, arities=(3, 20), gaps=0.1)
    params = {"class_weight": {0: np.float32(2)}, "class_priority": np.array([2]), "max_depth": np.int64(4)}
    return C45Classifier(group_values=True, **params).fit(X, np.array(y, np.int16)), X


def test_round_trips(model, tmp_path):
    model, X = model
    model.save(tmp_path / "model.json")
    loaded = cid3.load(tmp_path / "model.json")
    for twin in (loaded, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert type(twin) is C45Classifier
        assert_same_tree(twin, model)
        assert twin.predict(X).dtype == np.int16
        np.testing.assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
    assert (loaded.class_weight, loaded.class_priority, loaded.max_depth) == ({0: 2.0}, [2], 4)
    assert pickle.loads(pickle.dumps(ID3Classifier(max_depth="junk"))).max_depth == "junk"


def test_text_and_value_types_survive(tmp_path):
    values = [*AWKWARD_TEXTS[:5], "\ud800", "1", 1, 2.5, 2**70]
    model = ID3Classifier(categorical_features="all").fit({"纹理": values}, [str(i) for i in range(10)])
    model.save(tmp_path / "model.json")
    assert repr(cid3.load(tmp_path / "model.json").to_dict()) == repr(model.to_dict())
    assert "纹理" in (tmp_path / "model.json").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["model-v1.json", "model-v1.pickle"])
def test_every_released_format_still_opens(name):
    path = DATA / name
    model = cid3.load(path) if path.suffix == ".json" else pickle.loads(path.read_bytes())
    expected = json.loads((DATA / "model-v1-answers.json").read_text(encoding="utf-8"))
    assert model.to_text() == expected["text"]
    np.testing.assert_allclose(model.predict_proba(expected["rows"]), expected["proba"], atol=1e-12)
    assert (model.group_values, model.class_weight) == (True, {"坏瓜": 2})


def test_a_failed_save_leaves_the_file_whole(model, tmp_path, monkeypatch):
    path = tmp_path / "model.json"
    path.write_text("earlier")

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        model[0].save(path)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("model.json", "earlier")]
    with pytest.raises(FileNotFoundError, match=r"absent.model\.json"):
        model[0].save(tmp_path / "absent" / "model.json")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"a,b\n1,2\n", "not a JSON object"),
        (b'{"format": "cid3", "vers', "cut short"),
        (b'{"a": 1}', "lacks"),
        (b'{"format": "cid3", "version": 99}', "version 99.*up to version 2. Upgrade"),
        (b'{"a":' * 200_000, "nested too deeply"),
        (b'{"\xff": 1}', "not JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_not_models(tmp_path, content, reason):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ValueError, match=f"not a cid3 model.*{reason}"):
        cid3.load(tmp_path / "file")


def places(document):
    pending = [document]
    for container in pending:
        for key in list(container) if isinstance(container, dict) else range(len(container)):
            yield container, key
            if isinstance(container[key], dict | list):
                pending.append(container[key])


def mutated(text, rng):
    if rng.random() < 0.1:
        position = rng.randrange(len(text))
        return text[:position] + rng.choice(["", rng.choice('0-9,"[]e') + text[position + 1 :]])
    document = json.loads(text)
    container, key = rng.choice(list(places(document)))
    junk = [
        -2,
        -1,
        0,
        1,
        2,
        3,
        19,
        2**31 - 1,
        2**31,
        10**400,
        0.5,
        1e308,
        5e-324,
        np.nan,
        None,
        True,
        "x",
        [],
        {},
        [[1]],
    ]
    if rng.random() < 0.15:
        del container[key]
    else:
        container[key] = rng.choice(junk)
    return json.dumps(document)


def test_a_damaged_file_is_refused_or_is_a_valid_model(model, tmp_path):
    path, rng = tmp_path / "model.json", random.Random(0)
    model[0].save(path)
    text, n_loaded = path.read_text(encoding="utf-8"), 0
    for _ in range(1500):
        path.write_text(mutated(text, rng), encoding="utf-8")
        try:
            damaged = cid3.load(path)
        except ValueError as error:
            assert "not a cid3 model" in str(error)
            continue
        n_loaded += 1
        choices = [[None, *(feature.values or (-1.0, 0.5))] for feature in damaged.tree_.schema.features]
        rows = [[rng.choice(values) for values in choices] for _ in range(20)]
        np.testing.assert_allclose(damaged.predict_proba(rows).sum(axis=1), 1, atol=1e-4)
        exports = [damaged.to_dict(), damaged.to_text(), damaged.to_html(), damaged.to_sql("duckdb")]
        assert all(export is not None for export in exports)
        assert len(damaged.explain(rows)) == 20
    assert 50 < n_loaded < 750
