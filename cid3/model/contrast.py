"""Looks for rows that one test would set apart, and in which a class is much rarer or commoner."""

import math
from typing import NamedTuple

import numpy as np

from cid3._typing import Array, Floats, Mask
from cid3.errors import brief
from cid3.table.training import TrainingTable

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


def clearest_contrast(table: TrainingTable, label: int, least_weight: float) -> Contrast | None:
    """Between the class `label` and all the others; None if there is none beyond chance."""
    n_rows, features = len(table.labels), table.schema.features
    n_searched = min(ROWS_TO_SEARCH, CELLS_TO_SEARCH // len(features) + 1, n_rows)
    # A regular step could fall in with a pattern in the rows.
    rows = slice(None) if n_searched == n_rows else np.random.default_rng(0).choice(n_rows, n_searched, False)
    labels = table.labels[rows]
    is_other = labels != label
    weights = np.ones(n_searched) if table.weights is None else table.weights[rows]
    if table.class_factors is not None:  # The shares must be true.
        weights = weights / table.class_factors[labels]
    total = np.bincount(is_other, weights, 2)

    arities, most_values = table.schema.arities.tolist(), MANY_VALUES * table.weight()
    numeric = [j for j, arity in enumerate(arities) if arity < 0]
    categorical = [j for j, arity in enumerate(arities) if 0 < arity < most_values]
    starts = np.cumsum([0, *(arities[j] + 1 for j in categorical)])
    by_value = _count_values([table.arrays[j][rows] for j in categorical], starts, is_other, weights)
    edges, by_range = _count_ranges([table.arrays[j][rows] for j in numeric], is_other, weights)
    groups = np.concatenate([by_value, by_range], axis=1)
    if not (groups.size and total.all()):
        return None
    if (best := _clearest(groups, total, least_weight * n_searched / n_rows)) is None:
        return None

    if best < starts[-1]:
        position = int(np.searchsorted(starts, best, "right")) - 1
        feature, code = features[categorical[position]], best - starts[position] - 1
        state = "missing" if code < 0 else brief(feature.categories[code])
    else:
        position, cut = divmod(best - int(starts[-1]), edges.shape[1])
        feature, edge = features[numeric[position]], edges[position, cut]
        takes_all = edge >= np.nanmax(table.arrays[numeric[position]])
        state = "not missing" if takes_all else f"at most {edge:.12g}"
    inside, outside = groups[:, best], total - groups[:, best]
    return Contrast(f"{feature.name!r} is {state}", inside[1] / inside.sum(), outside[1] / outside.sum())


def _count_values(columns: list[Array], starts: Array, is_other: Mask, weights: Floats) -> Array:
    """Weight by class and by value: column after column, each with its gaps first."""
    if not columns:
        return np.empty((2, 0))
    cells = np.array(columns) + (starts[:-1, None] + 1) + is_other * starts[-1]
    return np.bincount(cells.ravel(), np.tile(weights, len(columns)), 2 * starts[-1]).reshape(2, -1)


def _count_ranges(columns: list[Array], is_other: Mask, weights: Floats) -> tuple[Floats, Array]:
    """Each column's edges, the last being infinity, and the weight up to each edge by class."""
    if not columns:
        return np.empty((0, 0)), np.empty((2, 0))
    numbers = np.array(columns)
    ordered = np.sort(numbers)  # with the gaps last
    ranks = (np.count_nonzero(ordered == ordered, axis=1)[:, None] * QUANTILES).astype(np.intp)
    edges = np.full((len(columns), len(QUANTILES) + 1), np.inf)
    edges[:, :-1] = ordered[np.arange(len(columns))[:, None], ranks]
    is_below = (numbers[:, None, :] <= edges[:, :, None]).reshape(edges.size, -1)
    return edges, np.array([weights * ~is_other, weights * is_other]) @ is_below.astype(np.float64).T


def _clearest(groups: Floats, total: Array, least_weight: float) -> int | None:
    """The group that differs most surely from the other rows, if any differs beyond chance and by much."""
    sides = np.array([groups, np.maximum(total[:, None] - groups, 0)])  # by side, class and group
    sizes = sides[:, 0] + sides[:, 1]
    shares = sides / np.maximum(sizes[:, None], 1e-300)
    surprise = np.log(np.maximum(shares, 1e-300) / (total / total.sum())[:, None])
    evidence = 2 * (sides * surprise).sum(axis=(0, 1))
    differs = np.maximum(*shares[:, 1]) >= LEAST_RATIO * np.minimum(*shares[:, 1])
    evidence[~differs | (np.minimum(*sizes) < least_weight)] = 0
    best = int(evidence.round(6).argmax())  # A group and the rest of the rows tie.
    return best if evidence[best] >= EVIDENCE + 2 * math.log(len(evidence) / 2) else None
