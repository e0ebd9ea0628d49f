"""Warnings about a finished tree that is right by the rules, but probably not what was wanted."""

import math
from typing import NamedTuple

import numpy as np

from cid3._typing import Array, Floats
from cid3.errors import InPython, Message, brief, warn
from cid3.model.parameters import Settings
from cid3.table.schema import Feature
from cid3.table.suspicions import counts_rows
from cid3.table.targets import REGRESSOR
from cid3.table.training import TrainingTable
from cid3.tree import Tree

MANY_NUMERIC_CLASSES = 20
# The search for a contrast reads no more than this of the table, and cuts numbers into this many ranges.
ROWS_TO_SEARCH = 20_000
CELLS_TO_SEARCH = 1_000_000
N_RANGES = 16
# A contrast needs this much of the G statistic beyond the best that chance would give: about 1 in 1,000.
EVIDENCE = 11.0
LEAST_RATIO = 1.5


def advise(tree: Tree, table: TrainingTable, settings: Settings) -> None:
    if not settings.regression:
        _warn_if_target_is_measured(table)
    if tree.n_nodes > 1:
        _warn_of_row_counters(tree, table)
    elif len(table.classes) > 1 and _is_one_leaf_for_want_of_errors(table, settings):
        _warn_of_hidden_contrast(tree, table, settings)


def _warn_if_target_is_measured(table: TrainingTable) -> None:
    """Class codes run from 0 or 1 and have several rows each; prices are spread out, and counts have a thin tail."""
    classes = table.classes
    if len(classes) <= MANY_NUMERIC_CLASSES or classes.dtype.kind not in "iuf":
        return
    look_like_codes = classes[0] >= 0 and classes[-1] < 1.5 * len(classes)
    if look_like_codes and np.mean(np.bincount(table.labels) <= 2) < 0.1:
        return
    warn(
        Message(
            f"The target has {len(classes):,} different numbers in {len(table.labels):,} rows, and each is taken "
            "for a class of its own. To predict a number, use ",
            REGRESSOR,
            InPython(". If they are classes, pass them as text.", "."),
        )
    )


def _warn_of_row_counters(tree: Tree, table: TrainingTable) -> None:
    """A counter that is read as categories has had its warning when the table was encoded."""
    if table.schema.origin != "names" or "integer" not in table.kinds:
        return
    for index in tree.tested_features:
        feature = table.schema.features[index]
        is_named_integer = table.kinds[index] == "integer" and isinstance(feature.name, str)
        if (
            is_named_integer
            and feature.values is None
            and counts_rows(table.arrays[index], some_left_out=True)
        ):
            warn(
                Message(
                    f"The tree tests {feature.name!r}, which only counts the rows, so it has learned the table's "
                    "order and will fail on new rows. ",
                    InPython(
                        "Drop the column or, if it is a measurement, pass it as floats.",
                        "Leave it out with --drop or, if it is a measurement, name it in --numeric.",
                    ),
                )
            )


def _is_one_leaf_for_want_of_errors(table: TrainingTable, settings: Settings) -> bool:
    """Collapsing and pruning count errors, so they undo any split whose sides give the same label."""
    was_asked_for = (
        settings.max_depth == 0
        or settings.ccp_alpha is not None
        or settings.min_gain > 0
        or settings.min_samples_split > table.weight()
    )
    counts_errors = settings.algorithm == "c45" or (
        settings.algorithm == "id3" and settings.pruning is not None
    )
    return counts_errors and not was_asked_for


class _Groups(NamedTuple):
    """Sets of rows, each of which one test on a feature would set apart."""

    counts: Floats  # by group, the weight in the leaf's class and outside it
    edges: Floats | None  # for numbers, group i is the values up to edges[i]; otherwise it is category i


def _warn_of_hidden_contrast(tree: Tree, table: TrainingTable, settings: Settings) -> None:
    n_rows, label = len(table.labels), tree.label(0)
    n_searched = min(ROWS_TO_SEARCH, CELLS_TO_SEARCH // len(table.arrays) + 1)
    # A regular step could fall in with a pattern in the rows.
    rows = slice(None) if n_rows <= n_searched else np.random.default_rng(0).choice(n_rows, n_searched, False)
    labels = table.labels[rows]
    weights = None if table.weights is None else table.weights[rows]
    if weights is not None and table.class_factors is not None:  # The shares that are shown must be true.
        weights = weights / table.class_factors[labels]
    is_other = labels != tree.labels.index(label)
    total = np.bincount(is_other, weights, 2)
    features = [
        (feature, _groups(feature, array[rows], is_other, weights))
        for feature, array in zip(table.schema.features, table.arrays, strict=True)
        if len(feature.values or ()) < 0.3 * table.weight()  # Those with more get a warning of their own.
    ]
    if not features or not total.all():
        return
    inside = np.concatenate([groups.counts for _, groups in features])
    least_weight = max(settings.min_samples_leaf, settings.min_weight_fraction_leaf * table.weight(), 1)
    if (best := _clearest(inside, total, least_weight * len(labels) / n_rows)) is None:
        return

    starts = np.cumsum([0, *(len(groups.counts) for _, groups in features)])
    position = int(np.searchsorted(starts, best, "right")) - 1
    outside = total - inside[best]
    others = [other for other in tree.labels if other != label]
    outcome = brief(others[0]) if len(others) == 1 else f"not {brief(label)}"
    warn(
        Message(
            f"The tree is a single leaf, although {_percent(inside[best])} of the rows where "
            f"{_condition(*features[position], best - int(starts[position]))} are {outcome}, against "
            f"{_percent(outside)} of the rest. This tree keeps a split only if it saves enough errors. ",
            InPython("CARTClassifier", "--algorithm cart"),
            " also splits where just the risk differs.",
        )
    )


def _groups(feature: Feature, column: Array, is_other: Array, weights: Floats | None) -> _Groups:
    """The last group is the rows with a gap."""
    edges = None
    if feature.values is None:
        sample = np.sort(column[:: len(column) // (8 * N_RANGES) + 1])
        sample = sample[~np.isnan(sample)]
        edges = sample[:: len(sample) // N_RANGES + 1]
        n_groups = len(edges) + 1
        codes = np.searchsorted(np.append(edges, np.inf), column)  # NaN sorts after infinity.
    else:
        n_groups = len(feature.values)
        codes = np.where(column < 0, n_groups, column.astype(np.intp))
    counts = np.bincount(2 * codes + is_other, weights, 2 * n_groups + 2).reshape(-1, 2).astype(np.float64)
    if edges is not None:
        counts = np.concatenate([counts[: len(edges)].cumsum(axis=0), counts[-1:]])
    return _Groups(counts, edges)


def _clearest(inside: Floats, total: Array, least_weight: float) -> int | None:
    """The group that differs most surely from the other rows, if any differs beyond chance and by much."""
    sides = np.stack([inside, np.maximum(total - inside, 0)])  # by side, group and class
    sizes = sides.sum(axis=2, keepdims=True)
    shares = sides / np.maximum(sizes, 1e-300)
    evidence = 2 * (sides * np.log(np.maximum(shares, 1e-300) / (total / total.sum()))).sum(axis=(0, 2))
    differs = shares[..., 1].max(axis=0) >= LEAST_RATIO * shares[..., 1].min(axis=0)
    evidence[~differs | (sizes.min(axis=(0, 2)) < least_weight)] = 0
    best = int(evidence.argmax())
    return best if evidence[best] >= EVIDENCE + 2 * math.log(len(inside) / 2) else None


def _condition(feature: Feature, groups: _Groups, group: int) -> str:
    if group == len(groups.counts) - 1:
        return f"{feature.name!r} is missing"
    if groups.edges is not None:
        return f"{feature.name!r} is at most {groups.edges[group]:.6g}"
    return f"{feature.name!r} is {brief((feature.values or ())[group])}"


def _percent(counts: Floats) -> str:
    return f"{100 * counts[1] / counts.sum():.3g}%"
