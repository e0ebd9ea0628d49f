"""A two-way tree as an ONNX model. Importing this module needs the `onnx` package.

    inputs → a matrix of doubles → TreeEnsembleRegressor → the leaf's id → Gather → each answer

That operator answers in float32, so it only finds the leaf. Its one comparison here is `<=`: a test of
categories is a search among their numbers, whose ends share the test's two children.
"""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from cid3._typing import Array
from cid3._version import VERSION
from cid3.display import nodes, wording
from cid3.errors import brief
from cid3.table import dates
from cid3.table.schema import Feature
from cid3.tree import Tree

MAX_NODES = 2_000_000
MAX_NUMBERS = 20_000_000  # probabilities and listed categories
MISSING_TEXT = "<missing>"
# ONNX Runtime recurses as it loads a tree, so a deeper one is spread over several operators.
LEVELS_PER_OPERATOR = 64
LONGEST_CHAIN = 8  # A longer search is halved.
ML = "ai.onnx.ml"
OPSETS, IR_VERSION = {"": 15, ML: 3}, 8  # the first with thresholds in float64

_DATE_FORMS = {"time": "since midnight", "duration": "of duration", "utc": "since 1970-01-01 00:00 UTC"}


class _Graph:
    """The graph as it is built. Each method names a value that no other has, and returns that name."""

    def __init__(self) -> None:
        self.operators: list[Any] = []
        self.constants: list[Any] = []
        self.taken = {""}

    def name(self, wanted: str) -> str:
        name = _utf8(wanted).decode()
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def add(self, operator: str, *inputs: str | Array, output: str = "", **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = self.name(output or f"{operator}{len(self.operators)}")
        self.operators.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, array: Array) -> str:
        self.constants.append(numpy_helper.from_array(array, self.name(f"table{len(self.constants)}")))
        return str(self.constants[-1].name)


class _Comparisons:
    """One operator's nodes, added from the leaves up. Each method returns the place of the node that it adds."""

    def __init__(self) -> None:
        self.branches: list[tuple[int, float, int, int, bool]] = []
        self.ids: dict[int, int] = {}  # what each leaf answers, by its place

    def branch(self, column: int, bound: float, below: int, above: int, takes_gap: bool = False) -> int:
        self.branches.append((column, bound, below, above, takes_gap))
        return len(self.branches) - 1

    def leaf(self, id: int) -> int:
        self.ids[place := len(self.branches)] = id
        return self.branch(0, 0.0, place, place)

    def search(self, column: int, ranges: Sequence[tuple[float, int]], beyond: int, gap: int = -1) -> int:
        """Send a value to the place of the first range whose bound it does not exceed, or else to `beyond`."""
        if len(ranges) > LONGEST_CHAIN:
            # ONNX Runtime lets only true branches share a node, so the lower half ends in a leaf that no row meets.
            half = len(ranges) // 2
            lower = self.search(column, ranges[:half], self.leaf(0))
            return self.branch(
                column, ranges[half - 1][0], lower, self.search(column, ranges[half:], beyond, gap)
            )
        for bound, place in reversed(ranges):
            beyond = self.branch(column, bound, place, beyond, place == gap)
        return beyond

    def attributes(self) -> dict[str, Any]:
        """Describe the nodes to TreeEnsembleRegressor, which wants the root first."""
        last, n_leaves = len(self.branches) - 1, len(self.ids)
        columns, bounds, below, above, takes_gap = zip(*reversed(self.branches), strict=True)
        return {
            "n_targets": 1,
            "nodes_treeids": [0] * (last + 1),
            "nodes_nodeids": range(last + 1),
            "nodes_modes": [b"LEAF" if place in self.ids else b"BRANCH_LEQ" for place in range(last, -1, -1)],
            "nodes_featureids": columns,
            "nodes_values_as_tensor": helper.make_tensor("bounds", TensorProto.DOUBLE, [last + 1], bounds),
            "nodes_truenodeids": [last - place for place in below],
            "nodes_falsenodeids": [last - place for place in above],
            "nodes_missing_value_tracks_true": list(map(int, takes_gap)),
            "target_treeids": [0] * n_leaves,
            "target_ids": [0] * n_leaves,
            "target_nodeids": [last - place for place in self.ids],
            "target_weights": list(map(float, self.ids.values())),
        }


def to_onnx(tree: Tree) -> bytes:
    nodes.check_size(tree, "ONNX", nodes=MAX_NODES)
    if (n_numbers := tree.n_leaves * len(tree.classes) + len(tree.arrays.values)) > MAX_NUMBERS:
        found = f"it holds {n_numbers:,} answers and categories"
        raise wording.too_large(tree, "ONNX", found, f"{MAX_NUMBERS:,}")
    tree, graph = tree.for_float_types({}), _Graph()
    # A single leaf tests nothing, but needs an input to tell the number of rows.
    features = [(tree.schema.features or [Feature("x0")])[j] for j in tree.tested_features or [0]]
    # Columns whose names are text are named first, so that they keep them.
    in_turn = sorted(features, key=lambda feature: not (feature.name and isinstance(feature.name, str)))
    names = {feature.name: graph.name(str(feature.name)) for feature in in_turn}
    missing = MISSING_TEXT
    while any(missing in feature.code_of for feature in features):
        missing = f"<{missing}>"
    numbers = [_as_numbers(feature) for feature in features]
    inputs, columns = zip(
        *(
            _read(graph, names[f.name], f, missing, own is None)
            for f, own in zip(features, numbers, strict=True)
        ),
        strict=True,
    )
    outputs = _answers(graph, tree, _find_leaf(graph, tree, graph.add("Concat", *columns, axis=1), numbers))
    model = helper.make_model(
        helper.make_graph(graph.operators, "tree", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="cid3",
        producer_version=VERSION,
    )
    notes = {"missing": missing, "columns": json.dumps({names[f.name]: f.name for f in features})}
    if not tree.is_regression:
        notes["classes"] = json.dumps(tree.labels, default=str)
    helper.set_model_props(model, notes)
    return bytes(model.SerializeToString())


def _utf8(value: object) -> bytes:
    return str(value).encode(errors="backslashreplace")


def _as_numbers(feature: Feature) -> list[float] | None:
    """The double that stands for each category in the feature's input; None if that input is text."""
    if feature.date_type:
        return [dates.number_among(value, feature.date_type, "A column") for value in feature.categories]
    if any(isinstance(v, str) or (isinstance(v, int) and abs(v) > 2**53) for v in feature.categories):
        return None
    return list(map(float, feature.categories))


def _read(graph: _Graph, name: str, feature: Feature, missing: str, is_text: bool) -> tuple[Any, str]:
    """Declare a feature's input. Returns that, and the name of its doubles, in which text has become codes."""
    if not is_text:
        form = "A number"
        if feature.date_type:
            form = f"Microseconds {_DATE_FORMS.get(feature.date_type, 'since 1970-01-01 00:00')}"
        return helper.make_tensor_value_info(
            name, TensorProto.DOUBLE, ["rows", 1], f"{form}; NaN for a gap."
        ), name
    codes: dict[bytes, float] = {missing.encode(): math.nan}
    for code, value in enumerate(feature.categories):
        if codes.setdefault(_utf8(value), float(code)) != code:
            raise ValueError(
                f"Column {feature.name!r} has two categories that are both written {brief(str(value))}, and ONNX "
                "takes it as text. Convert the column to one type, and fit again."
            )
    lookup: dict[str, Any] = {"keys_strings": codes, "values_floats": codes.values(), "default_float": -1.0}
    coded = graph.add("Cast", graph.add("LabelEncoder", name, domain=ML, **lookup), to=TensorProto.DOUBLE)
    form = f"Text; {missing} for a gap."
    return helper.make_tensor_value_info(name, TensorProto.STRING, ["rows", 1], form), coded


def _ranges(tree: Tree, node: int, numbers: list[float] | None) -> tuple[list[tuple[float, int]], int]:
    """Restate a test as ranges of its column, each a bound and a child, and the child beyond the last bound."""
    first, second = tree.child_ids(node)
    if not tree.feature_at(node).is_categorical:
        return [(tree.arrays.threshold.item(node), first)], second
    other, named = (first, second) if tree.branch_into(first).takes_other else (second, first)
    codes = tree.branch_into(named).codes
    ranges: list[tuple[float, int]] = []
    for number in sorted(codes if numbers is None else (numbers[code] for code in codes)):
        below = number - 1 if numbers is None else math.nextafter(number, -math.inf)
        if ranges and ranges[-1][0] == below:
            ranges.pop()
        elif below < number:
            ranges.append((below, other))
        ranges.append((number, named))
    # "Is missing" names no category.
    return (ranges, other) if ranges else ([(math.inf, other)], named)


def _find_leaf(graph: _Graph, tree: Tree, matrix: str, numbers: list[list[float] | None]) -> str:
    """Add the operators that take each row of the matrix to its leaf, whose id they give as a column of floats."""
    assert tree.arrays.gap_child is not None
    column_of, reached = {j: column for column, j in enumerate(tree.tested_features)}, ""
    level_start = np.searchsorted(tree.depths, np.arange(tree.depth + LEVELS_PER_OPERATOR + 2)).tolist()
    for depth in range(0, max(tree.depth, 1), LEVELS_PER_OPERATOR):
        start, last_level = level_start[depth], level_start[depth + LEVELS_PER_OPERATOR]
        part, place = _Comparisons(), {}
        for node in reversed(range(start, level_start[depth + LEVELS_PER_OPERATOR + 1])):
            if node >= last_level or not (children := tree.child_ids(node)):
                place[node] = part.leaf(node)
                continue
            column, gap = column_of[tree.tested_at(node)], children[tree.arrays.gap_child.item(node)]
            ranges, beyond = _ranges(tree, node, numbers[column])
            place[node] = part.search(column, [(b, place[c]) for b, c in ranges], place[beyond], place[gap])
        if depth == 0:
            reached = graph.add("TreeEnsembleRegressor", matrix, domain=ML, **part.attributes())
            continue
        # A row goes on from the node that it has reached. If that is a leaf further up, its id stays the larger.
        *roots, last = [
            (start - 1, part.leaf(0)),
            *((n, place[n]) for n in range(start, level_start[depth + 1])),
        ]
        part.search(len(numbers), roots, last[1])
        wider = graph.add("Concat", matrix, graph.add("Cast", reached, to=TensorProto.DOUBLE), axis=1)
        reached = graph.add(
            "Max", reached, graph.add("TreeEnsembleRegressor", wider, domain=ML, **part.attributes())
        )
    return reached


def _answers(graph: _Graph, tree: Tree, reached: str) -> list[Any]:
    """Look up the answers of the leaves that were reached, and declare the outputs."""
    leaf = graph.add(
        "Cast", graph.add("Squeeze", reached, np.array([1], np.int64)), to=TensorProto.INT64, output="leaf"
    )
    is_leaf = ~tree.is_test
    position = graph.add("Gather", np.cumsum(is_leaf, dtype=np.int32) - 1, leaf)
    if tree.is_regression:
        tables = {"mean": (tree.means[is_leaf], position)}
    else:
        counts, label = (
            tree.counts[is_leaf],
            graph.add("Gather", tree.router.labels[is_leaf].astype(np.int32), position),
        )
        # The counts are added in order, as in predict_proba, so that the last digit is the same.
        tables = {
            "label": (_labels(tree), label),
            "probabilities": (counts / counts.cumsum(axis=1)[:, -1:], position),
        }
    outputs = [
        helper.make_tensor_value_info(
            graph.add("Gather", table, index, output=name),
            helper.np_dtype_to_tensor_dtype(table.dtype),
            ["rows", *table.shape[1:]],
        )
        for name, (table, index) in tables.items()
    ]
    return [*outputs, helper.make_tensor_value_info(leaf, TensorProto.INT64, ["rows"])]


def _labels(tree: Tree) -> Array:
    """The classes as booleans, int64 or doubles, or else as text."""
    types = set(map(type, tree.labels))
    if types in ({bool}, {float}) or (
        types == {int} and all(abs(int(label)) < 2**63 for label in tree.labels)
    ):
        return np.array(tree.labels, np.int64 if types == {int} else None)
    return np.array(list(map(_utf8, tree.labels)), object)
