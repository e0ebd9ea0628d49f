"""The model file and the pickle: one versioned document, described in docs/file-format.md."""

import json
import math
import os
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from cid3._typing import Array
from cid3.errors import brief
from cid3.runtime.files import replacing
from cid3.table.schema import NUMERIC, Feature, Schema
from cid3.table.targets import MAX_CLASSES
from cid3.tree import Tree, TreeArrays

VERSION = 1
MAX_FILE_BYTES = 2**31

_LABEL_TYPES = {
    "object": (str, int, float, bool),
    "str": (str,),
    "bool": (bool,),
    **{f"{sign}int{bits}": (int,) for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (float,) for bits in (16, 32, 64)},
}


@dataclass(frozen=True)
class Fitted:
    """All that a fit leaves behind."""

    tree: Tree
    params: dict[str, Any]  # as they were in the fit, in plain Python
    ccp_alpha: float | None = None
    held_out_rows: bool = False  # whether validation rows were drawn from the training table


def to_document(estimator: str, fitted: Fitted) -> dict[str, Any]:
    """The tree's columns stay NumPy arrays, which a pickle holds as they are and a file as lists."""
    tree, arrays = fitted.tree, fitted.tree.arrays
    params = dict(fitted.params)
    if isinstance(params["class_weight"], dict):  # JSON's keys can only be text.
        params["class_weight"] = [list(pair) for pair in params["class_weight"].items()]
    label_type = "str" if tree.classes.dtype.kind == "U" else tree.classes.dtype.name
    return {
        "format": "cid3",
        "version": VERSION,
        "estimator": estimator,
        "params": params,
        "ccp_alpha": fitted.ccp_alpha,
        "held_out_rows": fitted.held_out_rows,
        "columns_known_by": tree.schema.origin,
        "features": [
            {"name": feature.name, "values": None if feature.values is None else list(feature.values)}
            for feature in tree.schema.features
        ],
        "classes": tree.labels,
        "label_type": label_type if label_type in _LABEL_TYPES else "object",
        "tie_order": tree.priority,
        "tree": {
            "feature": arrays.feature,
            "n_children": np.diff(arrays.child_start),
            "thresholds": arrays.threshold[~np.isnan(arrays.threshold)],
            "n_values": np.diff(arrays.value_start),
            "values": arrays.values,
            "counts": arrays.counts.ravel(),
        },
    }


def write_file(document: dict[str, Any], path: str | os.PathLike[str]) -> None:
    text = json.dumps(
        document, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=np.ndarray.tolist
    )
    content = f"{text}\n".encode(errors="backslashreplace")  # A lone surrogate becomes a JSON escape.
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(
            f"The model needs over {MAX_FILE_BYTES:,} bytes, the limit for a file. Prune the tree."
        )
    with replacing(path) as file:
        file.write(content)


def read_file(path: str | os.PathLike[str]) -> Any:
    with open(os.fspath(path), "rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES:,} bytes")
        start = file.read(256)
        if b"{" not in start:
            raise ValueError("it is empty" if not start else "it is not a JSON object")
        content = start + file.read()
    try:
        return json.loads(content)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"it is cut short or is not JSON ({error})") from None


def from_document(document: Any) -> tuple[str, Fitted]:
    """Check everything that a kernel or an export relies on. Errors are phrases that start in lower case."""
    if not isinstance(document, dict) or document.get("format") != "cid3":
        raise ValueError('it lacks "format": "cid3"')
    version = _field(document, "version", int)
    if version > VERSION:
        raise ValueError(
            f"it has format version {version}, and this cid3 reads up to version {VERSION}. Upgrade cid3"
        )
    _require(version >= 1, f"there is no format version {version}")
    schema, classes = _schema(document), _classes(document)
    priority = _numbers(document, "tie_order", np.int32)
    _require(
        np.array_equal(np.sort(priority), np.arange(len(classes))), "tie_order must list each class once"
    )
    tree = Tree(_arrays(_field(document, "tree", dict), schema, len(classes)), schema, classes, priority)

    params = dict(_field(document, "params", dict))
    if isinstance(pairs := params.get("class_weight"), list):
        _require(all(type(pair) is list and len(pair) == 2 for pair in pairs), "class_weight must be pairs")
        _values([label for label, _ in pairs], "class_weight's labels")
        params["class_weight"] = dict(pairs)
    alpha = _field(document, "ccp_alpha", float, int, type(None))
    _require(alpha is None or 0 <= alpha <= 1e300, "ccp_alpha must be a finite number of at least 0")
    fitted = Fitted(tree, params, alpha, _field(document, "held_out_rows", bool))
    return _field(document, "estimator", str), fitted


def _refuse(reason: str) -> NoReturn:
    raise ValueError(f"it is damaged: {reason}")


def _require(holds: Any, reason: str) -> None:
    if not holds:
        _refuse(reason)


def _field(parent: Any, key: str, *types: type) -> Any:
    if not isinstance(parent, dict) or key not in parent:
        _refuse(f"{key!r} is absent")
    # joblib may hand back a memmap, which is a kind of array.
    if (np.ndarray if isinstance(parent[key], np.ndarray) else type(parent[key])) not in types:
        _refuse(f"{key!r} can't be a {type(parent[key]).__name__}")
    return parent[key]


def _values(values: list[Any], what: str, types: tuple[type, ...] = _LABEL_TYPES["object"]) -> list[Any]:
    _require(set(map(type, values)) <= set(types), f"{what} have the wrong type")
    _require(all(math.isfinite(v) for v in values if type(v) is float), f"{what} must be finite")
    _require(len(set(values)) == len(values), f"{what} are repeated")
    return values


def _numbers(parent: dict[str, Any], key: str, dtype: type[np.int32] | type[np.float64]) -> Array:
    items = _field(parent, key, list, np.ndarray)
    whole = dtype is np.int32
    if isinstance(items, np.ndarray):
        fits = items.ndim == 1 and items.dtype.kind in ("i" if whole else "if")
    else:
        fits = set(map(type, items)) <= ({int} if whole else {int, float})
    _require(fits, f"{key!r} must list {'whole ' * whole}numbers")
    try:
        numbers = np.array(items, np.float64)
    except OverflowError:
        _refuse(f"{key!r} has a number out of range")
    in_range = np.abs(numbers) < 2**31 if whole else np.isfinite(numbers)
    _require(in_range.all(), f"{key!r} has a number out of range")
    return numbers.astype(dtype, copy=False)


def _schema(document: dict[str, Any]) -> Schema:
    features = []
    for entry in _field(document, "features", list):
        name, values = _field(entry, "name", str, int), _field(entry, "values", list, type(None))
        if values is not None:
            values = tuple(_values(values, f"the values of {brief(name)}"))
        features.append(Feature(name, values))
    _values([feature.name for feature in features], "the feature names")
    origin = _field(document, "columns_known_by", str)
    _require(origin in ("names", "positions", "dict", "named_dict"), f"columns_known_by is {brief(origin)}")
    return Schema(tuple(features), origin)


def _classes(document: dict[str, Any]) -> Array:
    label_type = _field(document, "label_type", str)
    _require(label_type in _LABEL_TYPES, f"label_type is {brief(label_type)}")
    labels = _values(_field(document, "classes", list), "the classes", _LABEL_TYPES[label_type])
    _require(0 < len(labels) <= MAX_CLASSES, f"there are {len(labels)} classes")
    _require(labels == sorted(labels, key=lambda v: (isinstance(v, str), v)), "the classes are not sorted")
    # NumPy pads every string to the longest, so one long label among many would take far more than the file.
    if label_type == "str" and max(map(len, labels)) * len(labels) > 20 * sum(map(len, labels)) + 100_000:
        label_type = "object"
    try:
        with np.errstate(over="ignore"):
            classes = np.array(labels, dtype=label_type)
    except OverflowError:
        _refuse(f"the classes do not fit {label_type}")
    _require(classes.tolist() == labels, f"the classes do not fit {label_type}")
    return classes


def _arrays(columns: dict[str, Any], schema: Schema, n_classes: int) -> TreeArrays:
    feature, n_children, n_values, values = (
        _numbers(columns, key, np.int32) for key in ("feature", "n_children", "n_values", "values")
    )
    thresholds, counts = _numbers(columns, "thresholds", np.float64), _numbers(columns, "counts", np.float64)
    n = len(feature)
    _require(
        n > 0 and len(n_children) == len(n_values) == n and len(counts) == n * n_classes,
        "the tree's lists differ in length",
    )
    _require(feature.min() >= -1 and feature.max() < len(schema.features), "a node tests an unknown feature")
    is_test = feature >= 0
    arity = np.append(schema.arities, 0)[feature]
    is_numeric = arity == NUMERIC
    _require(
        np.where(is_numeric, n_children == 2, np.where(is_test, n_children >= 1, n_children == 0)).all(),
        "a node has the wrong number of children",
    )
    reached = 1 + np.cumsum(n_children, dtype=np.int64)
    _require(reached[-1] == n and (reached[:-1] > np.arange(1, n)).all(), "the nodes do not form a tree")
    _require(len(thresholds) == np.count_nonzero(is_numeric), "the thresholds do not match the numeric tests")
    _require(n_values.min() >= 0 and n_values.sum(dtype=np.int64) == len(values), "n_values does not add up")

    threshold = np.full(n, np.nan)
    threshold[is_numeric] = thresholds
    arrays = TreeArrays.from_sizes(feature, threshold, n_children, n_values, values, counts.reshape(n, -1))
    parents = arrays.parents()
    _require(
        n_values[0] == 0 and ((n_values[1:] == 0) == is_numeric[parents[1:]]).all(),
        "a branch has the wrong number of categories",
    )
    testers = np.repeat(parents, n_values)
    _require(((values >= 0) & (values < arity[testers])).all(), "a branch has an unknown category")
    branches = np.sort(testers.astype(np.int64) << 32 | values)
    _require((branches[1:] != branches[:-1]).all(), "a category has two branches")

    _require(counts.min() >= 0 and counts.max() < 1e100, "a count is out of range")
    weights = arrays.counts.sum(axis=1)
    _require(weights.min() > 1e-300, "a node has no weight")
    below = np.bincount(parents[1:], weights[1:], n)
    _require(
        (np.abs(below - weights) <= 1e-6 * weights)[is_test].all(), "a node's weight is not its children's"
    )
    return arrays
