"""The textbooks' nested dict, in both directions."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from cid3._typing import Name, Value
from cid3.errors import brief, some
from cid3.reference.nested_dict import feature_and_branches, threshold_keys, threshold_of
from cid3.table import targets
from cid3.table.columns import plain_value
from cid3.table.containers import clean_names
from cid3.table.schema import Feature, Schema
from cid3.tree import Tree, TreeArrays

MAX_EMPTY_BRANCHES = 20_000_000
MAX_NODES = 20_000_000
# A subtree that several parents share is copied for each. This bounds how far a small dict can swell.
MAX_EXPANSION = 1000


def to_dict(tree: Tree, empty_branches: bool) -> Any:
    arrays, features = tree.arrays, tree.schema.features
    if empty_branches:
        n_empty = int(np.append(tree.schema.arities, 0).clip(0)[arrays.feature].sum(dtype=np.int64)) - len(
            arrays.values
        )
        if n_empty > MAX_EMPTY_BRANCHES:
            raise ValueError(
                f"The dict would have {n_empty:,} empty branches; the limit is {MAX_EMPTY_BRANCHES:,}. Pass "
                "empty_branches=False, or prune the tree."
            )
    subtrees: list[Any] = [tree.labels[label] for label in tree.router.labels.tolist()]
    child_start, value_start, codes = (
        a.tolist() for a in (arrays.child_start, arrays.value_start, arrays.values)
    )
    for node in np.flatnonzero(arrays.feature >= 0)[::-1].tolist():
        feature, children = (
            features[arrays.feature.item(node)],
            range(child_start[node], child_start[node + 1]),
        )
        branches: dict[Value, Any]
        if (values := feature.values) is None:
            keys = threshold_keys(arrays.threshold.item(node))
            branches = {key: subtrees[child] for key, child in zip(keys, children, strict=True)}
        else:
            branches = dict.fromkeys(values, subtrees[node]) if empty_branches else {}
            reached = [(code, c) for c in children for code in codes[value_start[c] : value_start[c + 1]]]
            branches.update((values[code], subtrees[child]) for code, child in sorted(reached))
        subtrees[node] = {feature.name: branches}
    return subtrees[0]


def from_dict(root: Any, feature_names: Any) -> Tree:
    schema = _schema_of(_distinct_subtrees(root), feature_names)
    position_of = {name: position for position, name in enumerate(schema.names)}
    nodes: list[Any] = [root]
    tested, thresholds, n_children, n_values, codes = [], [], [], [0], []
    for node in nodes:
        position, threshold, before = -1, math.nan, len(nodes)
        if isinstance(node, Mapping):
            name, branches = feature_and_branches(node)
            position = position_of[_plain_name(name)]
            feature = schema.features[position]
            if feature.values is None and (test := threshold_of(branches)):
                threshold = test[0]
                nodes += test[1:]
                n_values += [0, 0]
            else:
                for subtree, keys in _groups(branches):
                    nodes.append(subtree)
                    n_values.append(len(keys))
                    codes += [feature.code_of[_plain_key(key, name)] for key in keys]
        tested.append(position)
        thresholds.append(threshold)
        n_children.append(len(nodes) - before)

    leaves = [number for number, position in enumerate(tested) if position < 0]
    leaf_labels = np.fromiter((nodes[number] for number in leaves), object, len(leaves))
    labels, classes = targets.read_labels(leaf_labels, None, "The nested dict")
    counts = np.zeros((len(nodes), len(classes)))
    counts[leaves, labels] = 1
    arrays = TreeArrays.from_sizes(tested, thresholds, n_children, n_values, codes, counts)
    for number in np.flatnonzero(arrays.feature >= 0)[::-1].tolist():
        arrays.counts[number] = arrays.counts[
            arrays.child_start[number] : arrays.child_start[number + 1]
        ].sum(axis=0)
    return Tree(arrays, schema, classes, targets.tie_order([], classes))


def _groups(branches: Mapping[Any, Any]) -> list[tuple[Any, list[Any]]]:
    """Each child with its keys. Keys that lead to the very same dict share a branch."""
    groups: dict[tuple[bool, int], tuple[Any, list[Any]]] = {}
    for position, (key, subtree) in enumerate(branches.items()):
        identity = (True, id(subtree)) if isinstance(subtree, Mapping) else (False, position)
        groups.setdefault(identity, (subtree, []))[1].append(key)
    return list(groups.values())


def _distinct_subtrees(root: Any) -> list[Mapping[Any, Any]]:
    """Every dict in the tree once, in pre-order, having checked that it unfolds to a tree of bounded size."""
    subtrees, n_entries = [], 0
    size_of: dict[int, int | None] = {}  # None while the subtree is being walked
    stack = [(root, False)] if isinstance(root, Mapping) else []
    while stack:
        subtree, is_walked = stack.pop()
        if not is_walked and id(subtree) in size_of:
            if size_of[id(subtree)] is None:
                raise ValueError("The nested dict contains itself, so it is not a tree.")
            continue
        branches = feature_and_branches(subtree)[1]
        below = [child for child, _ in _groups(branches) if isinstance(child, Mapping)]
        if is_walked:
            size_of[id(subtree)] = min(len(branches) + sum(size_of[id(child)] or 0 for child in below), 2**62)
        else:
            size_of[id(subtree)] = None
            subtrees.append(subtree)
            n_entries += len(branches)
            stack += [(subtree, True), *((child, False) for child in reversed(below))]
    limit = min(MAX_NODES, MAX_EXPANSION * n_entries)
    if (size_of.get(id(root)) or 0) > limit:
        raise ValueError(
            f"The nested dict unfolds to more than {limit:,} branches, the limit. Prune the tree."
        )
    return subtrees


def _schema_of(subtrees: list[Mapping[Any, Any]], feature_names: Any) -> Schema:
    keys: dict[Name, dict[Value, None]] = {}
    categorical = set()
    for subtree in subtrees:
        name, branches = feature_and_branches(subtree)
        name = _plain_name(name)
        keys.setdefault(name, {}).update(dict.fromkeys(_plain_key(key, name) for key in branches))
        if threshold_of(branches) is None:
            categorical.add(name)
    names = list(keys) if feature_names is None else clean_names(feature_names)
    if absent := sorted(keys.keys() - set(names), key=str):
        raise ValueError(f"The tree tests {some(absent)}, which feature_names lacks.")
    features = tuple(Feature(name, tuple(keys[name]) if name in categorical else None) for name in names)
    return Schema(features, "dict" if feature_names is None else "named_dict")


def _plain_name(name: Any) -> Name:
    return clean_names([name])[0]


def _plain_key(key: Any, name: Any) -> Value:
    value = key if type(key) is str else plain_value(key, f"Feature {name!r}", None)
    if value is None or value in (math.inf, -math.inf):
        raise ValueError(
            f"Feature {name!r} has a branch for {brief(key)}. Remove it: that is not a category."
        )
    return value
