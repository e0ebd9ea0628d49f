"""Looks for rows that one test would set apart, and in which a class is much rarer or commoner."""

import math
from typing import NamedTuple

import numpy as np

from cid3._typing import Array, Floats
from cid3.errors import brief
from cid3.fit.algorithms import SearchRules
from cid3.fit.folds import counted_copies
from cid3.fit.node_counts import NodeCounts, some_rows
from cid3.table import dates
from cid3.table.columns import MISSING
from cid3.table.schema import NUMERIC
from cid3.table.training import TrainingTable
from cid3.tree import EPSILON

# Only so much of a table is read, and numbers are cut only at these quantiles.
ROWS_TO_SEARCH = 20_000
CELLS_TO_SEARCH = 300_000
QUANTILES = np.array([0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95])
# A contrast needs this much of the G statistic beyond the best that chance would give: about 1 in 1,000.
EVIDENCE = 11.0
LEAST_RATIO = 1.5
# Categories per unit of weight from which C4.5 passes a feature over. That has a warning of its own.
MANY_VALUES = 0.3


class Contrast(NamedTuple):
    """The share of the other classes among the rows that meet the condition, and among the rest."""

    condition: str
    inside: float
    outside: float


def clearest_contrast(table: TrainingTable, rules: SearchRules, label: int) -> Contrast | None:
    """The clearest contrast between the class `label` and all the others; None if chance explains them all."""
    # Chance is judged on separate observations: one row of each group, and weights only if they are counts.
    same = table.groups
    rows = np.arange(len(table.labels)) if same is None else np.unique(same, return_index=True)[1]
    features = table.schema.features
    if len(rows) > (most := min(ROWS_TO_SEARCH, CELLS_TO_SEARCH // len(features) + 1)):
        rows = np.random.default_rng(0).choice(rows, most, False)  # A regular step could follow a pattern.
    weights = np.ones(len(rows)) if table.sample_weights is None else table.sample_weights[rows]
    if counted_copies(table) is None:
        weights = weights / weights.max()
        weights /= np.average(weights, weights=weights)  # They now add up to the effective number of rows.
    sample = some_rows(table, rows, weights)
    sample.labels, sample.classes = (sample.labels != label).astype(np.int32), np.arange(2)
    node = NodeCounts(sample, rules._replace(costs=None))
    most_values = MANY_VALUES * table.weight()
    searched = [j for j, arity in enumerate(table.schema.arities.tolist()) if arity < most_values]
    if not (searched and node.counts.all()):
        return None
    values, tables = zip(*(_groups(node, feature) for feature in searched), strict=True)
    groups, ends = np.concatenate(tables).T, np.cumsum(list(map(len, tables)))
    if (best := _clearest(groups, node.counts, rules.min_leaf * node.weight / table.weight())) is None:
        return None

    position = int(np.searchsorted(ends, best, "right"))
    feature, value = features[searched[position]], values[position].item(best - ends[position])
    if feature.is_categorical:
        state = "missing" if value == MISSING else brief(feature.categories[value])
    elif isinstance(edge := feature.value_at(value), float):
        state = "not missing" if edge == math.inf else f"at most {edge:.12g}"
    else:
        state = f"at most {dates.spelled(edge)}"
    inside, outside = groups[:, best], node.counts - groups[:, best]
    return Contrast(f"{feature.name!r} is {state}", inside[1] / inside.sum(), outside[1] / outside.sum())


def _groups(node: NodeCounts, feature: int) -> tuple[Array, Floats]:
    """Rows that one test sets apart: each category's, or the numbers up to an edge. Gives those, and their counts."""
    values, table = node.count_table(feature)
    if node.table.schema.arities[feature] != NUMERIC:
        return np.append(MISSING, values), table
    if len(values) == 0:
        return values, table[1:]
    below = table[1:].cumsum(axis=0)
    sizes = below.sum(axis=1)
    places = np.append(np.searchsorted(sizes[:-1], QUANTILES * sizes[-1], "right"), -1)
    return np.append(values[:-1], math.inf)[places], below[places]


def _clearest(groups: Floats, total: Array, least_weight: float) -> int | None:
    """The group that differs most surely from the other rows, if any differs beyond chance and by much."""
    if not groups.size:
        return None
    sides = np.array([groups, np.maximum(total[:, None] - groups, 0)])  # by side, class and group
    sizes = sides[:, 0] + sides[:, 1]
    shares = sides / np.maximum(sizes[:, None], 1e-300)
    surprise = np.log(np.maximum(shares, 1e-300) / (total / total.sum())[:, None])
    evidence = 2 * (sides * surprise).sum(axis=(0, 1))
    differs = np.maximum(*shares[:, 1]) >= LEAST_RATIO * np.minimum(*shares[:, 1])
    evidence[~differs | (np.minimum(*sizes) < max(least_weight, EPSILON))] = 0
    best = int(evidence.round(6).argmax())  # A group and the rest of the rows tie.
    return best if evidence[best] >= EVIDENCE + 2 * math.log(len(evidence) / 2) else None
