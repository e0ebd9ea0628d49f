"""One node's rows, counted by branch and by cut. The search keeps only each feature's best; this keeps all."""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from cid3._split import Impurity, Search, Verdict, Way, impurities
from cid3._typing import Array, Floats, Mask
from cid3.fit.builder import FeatureScore
from cid3.fit.rules import Rules
from cid3.table.columns import MISSING
from cid3.table.schema import NUMERIC
from cid3.table.training import TrainingTable

MAX_CELLS = 20_000_000  # values times classes
SHARED = -1  # in place of a branch, for a gap that goes down them all


class Cuts(NamedTuple):
    """A feature's cuts, lowest first, with the gaps in one place."""

    gap_child: int | None
    low: Array  # the values on either side, or their codes
    high: Array
    weights: Floats  # by cut and side
    gains: Floats
    is_admissible: Mask


def variance(targets: Floats, weights: Floats) -> float:
    # Measured from one of its own values, a constant target has a variance of exactly 0.
    return float(np.cov(targets - targets[0], aweights=weights, ddof=0))


class NodeCounts:
    """`table` holds the node's rows alone."""

    def __init__(self, table: TrainingTable, rules: Rules) -> None:
        self.table, self._rules = table, rules
        self.weights = np.ones(len(table.labels)) if table.weights is None else table.weights
        self.weight = float(self.weights.sum())
        self.counts = np.bincount(table.labels, self.weights, len(table.classes)).astype(np.float64)
        self.classes = np.flatnonzero(self.counts)  # those that the node holds
        self.impurity = self.impurity_of(slice(None))

    def is_known(self, feature: int) -> Mask:
        column = self.table.arrays[feature]
        is_known: Mask = (
            ~np.isnan(column) if self.table.schema.arities[feature] == NUMERIC else column != MISSING
        )
        return is_known

    def scored_rows(self, feature: int) -> Mask:
        """Those that the feature's gain is taken over: all under CART, and otherwise the known ones."""
        return self.is_known(feature) | self._rules.two_way

    def counts_of(self, rows: Array | slice) -> Floats:
        """The weight of each of the node's classes."""
        counts = np.bincount(self.table.labels[rows], self.weights[rows], len(self.counts))
        return counts[self.classes].astype(np.float64)

    def impurity_of(self, rows: Array | slice) -> float:
        if self.table.targets is not None:
            return variance(self.table.targets[rows], self.weights[rows])
        return float(self._impurities(self.counts_of(rows)))

    def branch_of_rows(self, feature: int, score: FeatureScore) -> Array:
        """For each row, the position of its branch or, if every value has one, its code."""
        column = self.table.arrays[feature].astype(np.float64 if score.groups is None else np.intp)
        branches: Array
        if score.groups is not None:
            branches = np.isin(column, score.groups[1])
        else:
            branches = column if math.isnan(score.threshold) else column > score.threshold
        gaps_to = SHARED if score.gap_child is None else score.gap_child
        return np.where(self.is_known(feature), branches, gaps_to).astype(np.intp)

    def figures_of(self, branch_of_rows: Array) -> tuple[float, float]:
        """The gain and the split information of sending each row to branch 0 or 1."""
        parts = self._tally(branch_of_rows, 2)
        return self._gains(parts[np.newaxis]).item(), impurities(parts.sum(axis=1)[np.newaxis]).item()

    def is_cut(self, feature: int) -> bool:
        return bool(self._rules.ways[feature] == Way.BY_CUT)

    def cuts(self, feature: int) -> list[Cuts]:
        """One list or, where gaps take a side, one for each side."""
        is_known = self.is_known(feature)
        values, ranks = np.unique(self.table.arrays[feature][is_known], return_inverse=True)
        if len(values) < 2:
            return []
        rank_of_rows = np.full(len(is_known), len(values))
        rank_of_rows[is_known] = ranks
        tally = self._tally(rank_of_rows, len(values) + 1)
        by_value, gaps = tally[:-1], tally[-1]
        sides = np.stack([by_value.cumsum(axis=0)[:-1], by_value[::-1].cumsum(axis=0)[-2::-1]], axis=1)
        found = []
        for gap_child in (0, 1) if self._rules.two_way and gaps.any() else (None,):
            parts = sides if gap_child is None else sides + np.outer(np.arange(2) == gap_child, gaps)
            weights = parts.sum(axis=2)
            admissible = self._admissible(feature, weights)
            found.append(Cuts(gap_child, values[:-1], values[1:], weights, self._gains(parts), admissible))
        return found

    def is_admissible(self, feature: int, side_weights: Floats) -> bool:
        """Asks the search, which alone knows the limits. They depend on nothing but the weights."""
        one = slice(feature, feature + 1)
        rules = self._rules._replace(
            impurity=Impurity.GINI, ways=self._rules.ways[one], in_mean=self._rules.in_mean[one], costs=None
        )
        _, [split] = Search(rules, 2, False, True).best_split([np.outer([0, *side_weights], [0.5, 0.5])])
        return split["verdict"] != Verdict.SMALL_BRANCHES

    def _admissible(self, feature: int, weights: Floats) -> Mask:
        """If any cuts are, they are a run around the most even one."""
        even, cuts = int(weights.min(axis=1).argmax()), np.arange(len(weights))
        first = bisect_left(
            cuts, True, 0, even + 1, key=lambda cut: self.is_admissible(feature, weights[cut])
        )
        stop = bisect_left(cuts, True, even, key=lambda cut: not self.is_admissible(feature, weights[cut]))
        return (first <= cuts) & (cuts < stop)

    def _tally(self, group_of_rows: Array, n_groups: int) -> Floats:
        """By group and class.

        A numeric target, scaled to run from 0 to 1, counts as that much of one class and the rest of another.
        A split then gains twice as much in Gini impurity as in the scaled target's variance.
        """
        if (targets := self.table.targets) is not None:
            level = (targets - targets.min()) / (np.ptp(targets) or 1)
            columns = [
                np.bincount(group_of_rows, self.weights * part, n_groups) for part in (level, 1 - level)
            ]
            return np.stack(columns, axis=1).astype(np.float64)
        width = len(self.classes)
        if n_groups * width > MAX_CELLS:
            raise ValueError(
                f"The feature has {n_groups - 1:,} values and {width:,} classes at this node, and the limit for "
                f"their product is {MAX_CELLS:,}. Open it at a node with fewer rows."
            )
        cells = group_of_rows * width + np.searchsorted(self.classes, self.table.labels)
        return np.bincount(cells, self.weights, n_groups * width).astype(np.float64).reshape(n_groups, width)

    def _gains(self, parts: Floats) -> Floats:
        """From weights by split, branch and class."""
        whole = parts[0].sum(axis=0)
        removed = self._impurities(whole) * whole.sum() - (self._impurities(parts) * parts.sum(axis=2)).sum(
            axis=1
        )
        unit = 1.0 if self.table.targets is None else np.ptp(self.table.targets) ** 2 / 2
        gains: Floats = np.maximum(removed, 0) / self.weight * unit
        return gains

    def _impurities(self, counts: Floats) -> Floats:
        flat = np.ascontiguousarray(counts.reshape(-1, counts.shape[-1]))
        return impurities(flat, self._rules.impurity != Impurity.ENTROPY).reshape(counts.shape[:-1])
