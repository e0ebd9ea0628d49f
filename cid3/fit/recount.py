"""The same tests with other rows' counts."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from cid3._typing import Array, Floats, Value
from cid3.fit.traversal import Routed, Tally, levels, send_down, summed_upwards, sums_by, tally
from cid3.model.prediction import PredictOptions
from cid3.table import targets
from cid3.table.columns import UNSEEN, as_coded
from cid3.table.containers import Source
from cid3.table.schema import Schema
from cid3.tree import Notes, Tree, TreeArrays

# Every node needs some weight to have an answer. This is far less than any row's, and shows as 0.
UNREACHED = 1e-120


def recount(tree: Tree, source: Source, y: Any, sample_weight: Any, options: PredictOptions) -> Tree:
    if source.n_rows == 0:
        raise ValueError("X has no rows, so there is nothing to count.")
    given = targets.read_weights(sample_weight, source.n_rows)
    weights = np.ones(source.n_rows) if given is None else targets.as_counts(given)
    weighted = bool(((weights != 1) & (weights != 0)).any())
    if tree.is_regression:
        numbers = targets.read_numbers(y, source.n_rows)
        arrays = with_moments(tree, send_down(tree, source, options).stops, numbers, weights)
        return Tree(arrays, tree.schema, tree.classes, tree.priority, None, weighted)

    labels, classes, old = labels_with_strangers(y, source.n_rows, tree.classes)
    routed = send_down(tree, source, options)
    counted = tally(routed, labels, len(classes), weights, new_shares=True)
    shape, ends = _with_new_leaves(tree, routed, counted, source, options.owner)
    counts = summed_upwards(shape, ends)
    answering = _nearest_reached(shape, counts.sum(axis=1))
    unreached = np.flatnonzero((answering != np.arange(shape.n_nodes)) & ~shape.is_test)
    if len(unreached):
        inherited = counts[answering[unreached]]
        ends[unreached] = inherited / inherited.sum(axis=1, keepdims=True) * UNREACHED
        counts = summed_upwards(shape, ends)

    priority = targets.tie_order(classes[old[tree.priority]].tolist(), classes)
    costs = None
    if tree.costs is not None:
        costs = 1 - np.eye(len(classes))
        costs[np.ix_(old, old)] = tree.costs
    notes = Notes(event=None if tree.notes.event is None else int(old[tree.notes.event]))
    return Tree(shape.arrays._replace(counts=counts), shape.schema, classes, priority, costs, weighted, notes)


def labels_with_strangers(y: Any, n_rows: int, known: Array) -> tuple[Array, Array, Array]:
    """Each row's class number; the sorted classes, both known and new; and the known ones' numbers among them."""
    labels, own = targets.read_labels(y, n_rows)
    if targets.labels_among(own, len(own), known).min() >= 0:  # This refuses "1" for 1.
        classes = known
    else:
        both = sorted({*known.tolist(), *own.tolist()}, key=lambda label: (isinstance(label, str), label))
        if len(both) > targets.MAX_CLASSES:
            raise ValueError(
                f"y and the model have {len(both):,} different labels; the limit is {targets.MAX_CLASSES:,}. "
                "Check that y is the class column."
            )
        classes = own if len(both) == len(own) else targets.class_array(both)
    number_of = {label: number for number, label in enumerate(classes.tolist())}
    of_own, of_known = (np.array([number_of[label] for label in some.tolist()]) for some in (own, known))
    return of_own[labels], classes, of_known


def _nearest_reached(tree: Tree, weights: Floats) -> Array:
    """Each node itself or, if no row reached it, the last one above it that a row did."""
    nearest = np.arange(tree.n_nodes)
    for level in levels(tree)[1:]:
        nearest[level] = np.where(weights[level] > UNREACHED, nearest[level], nearest[tree.parents[level]])
    return nearest


def with_moments(tree: Tree, leaves: Array, numbers: Floats, weights: Floats) -> TreeArrays:
    def by_leaf(values: Floats) -> Floats:
        return sums_by(leaves, weights * values, tree.n_nodes)

    own = by_leaf(np.ones(len(leaves)))
    total = summed_upwards(tree, own)
    answering, divisor = _nearest_reached(tree, total), np.maximum(total, UNREACHED)
    # Sums are taken around a nearby value, so that a target far from 0 keeps its digits.
    origin = numbers[np.argmax(weights)]
    means = origin + summed_upwards(tree, by_leaf(numbers - origin)) / divisor
    means += by_leaf(numbers - means[leaves]) / divisor
    between = total[1:] * (means[1:] - means[tree.parents[1:]]) ** 2
    within = by_leaf((numbers - means[leaves]) ** 2)
    variances = summed_upwards(tree, within + sums_by(tree.parents[1:], between, tree.n_nodes)) / divisor
    total = summed_upwards(tree, np.where(tree.is_test, 0, np.maximum(own, UNREACHED)))
    return tree.arrays._replace(
        counts=total[:, np.newaxis], means=means[answering], squared_errors=variances[answering] * total
    )


def _with_new_leaves(tree: Tree, routed: Routed, counted: Tally, source: Source, owner: str) -> tuple[Tree, Floats]:
    """A test's weight is its children's, so the rows that it has no branch for get one last leaf together."""
    if not counted.staying:
        return tree, counted.ends
    tests = np.array(sorted(counted.staying))
    schema, groups = _staying_categories(tree, routed, {n: counted.staying[n] for n in tests}, source, owner)
    old, places = tree.arrays, tree.arrays.child_start[tests + 1]
    n_children, ends = np.diff(old.child_start), counted.ends.copy()
    n_children[tests] += 1
    ends[tests] = 0
    ends = np.insert(ends, places, counted.ends[tests], axis=0)
    sizes = list(map(len, groups))
    arrays = TreeArrays.from_sizes(
        np.insert(old.feature, places, -1),
        np.insert(old.threshold, places, math.nan),
        np.insert(n_children, places, 0),
        np.insert(np.diff(old.value_start), places, sizes),
        np.insert(old.values, np.repeat(old.value_start[places], sizes), np.concatenate(groups)),
        ends,
    )
    return Tree(arrays, schema, tree.classes, tree.priority), ends


def _staying_categories(
    tree: Tree, routed: Routed, staying: dict[int, Array], source: Source, owner: str
) -> tuple[Schema, list[Array]]:
    """The schema with the categories that it lacked, and the codes that stay at each test."""
    features, positions = list(tree.schema.features), tree.schema.locate(source, owner, tree.tested_features)
    rows_of: dict[int, list[Array]] = {}
    for node, rows in staying.items():
        rows_of.setdefault(tree.tested_at(node), []).append(rows)
    codes_of = {}
    for index, row_lists in rows_of.items():
        feature, rows = features[index], np.concatenate(row_lists)
        codes = codes_of[index] = np.array(routed.arrays[index], np.int32)
        if len(rows := rows[codes[rows] == UNSEEN]) == 0:
            continue
        column, known = as_coded(source.column(positions[index], feature.name)), feature.categories
        cells: list[Value] = [column.values[code] for code in column.codes[rows].tolist()]
        new = sorted(set(cells), key=lambda value: (isinstance(value, str), value))
        if math.inf in new or -math.inf in new:
            raise ValueError(
                f"Column {feature.name!r} has an infinite value. Replace it with a finite number, or with NaN if "
                "it means missing."
            )
        features[index] = feature = replace(feature, values=(*known, *new), ordered=False)
        codes[rows] = [feature.code_of[cell] for cell in cells]
    groups = [np.unique(codes_of[tree.tested_at(node)][rows]) for node, rows in staying.items()]
    return Schema(tuple(features), tree.schema.origin), groups
