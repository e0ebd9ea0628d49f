"""A fit's search once more, at any node of its tree, to show the working."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cid3._native.runtime import Columns
from cid3._predict import EVERY_CHILD
from cid3._split import Search, Stop, Verdict
from cid3._typing import Array, Floats, Mask
from cid3.fit import c45
from cid3.fit.builder import Builder, FeatureScore
from cid3.fit.stages import rules_for
from cid3.model.parameters import Settings
from cid3.table.training import TrainingTable
from cid3.tree import Tree

__all__ = ["FeatureScore", "NodeRows", "NodeSearch", "Replay", "Stop", "Verdict"]


class NodeRows(NamedTuple):
    numbers: Array
    weights: Floats


class NodeSearch(NamedTuple):
    winner: int | None
    stop: Stop | None  # why the fit would not split the node, whatever wins
    counts: Array
    scores: list[FeatureScore]


class Replay:
    def __init__(self, tree: Tree, table: TrainingTable, settings: Settings, included: Mask | None) -> None:
        self._tree, self._table, self._settings = tree, table, settings
        self._rules = rules_for(table, settings, included)
        self.min_leaf = self._rules.min_leaf
        numbers = np.arange(len(table.labels)) if included is None else np.flatnonzero(included)
        self.root_rows = NodeRows(
            numbers, np.ones(len(numbers)) if table.weights is None else table.weights[numbers]
        )
        self._sorted_columns: dict[int, Floats] = {}

    def rows_at(self, node: int) -> NodeRows:
        rows = self.root_rows
        for step in self._tree.path_to(node)[1:]:
            [(_, rows)] = self.divide(self._tree.parents.item(step), rows, range(step, step + 1))
        return rows

    def divide(
        self, node: int, rows: NodeRows, children: range | None = None
    ) -> Iterator[tuple[int, NodeRows]]:
        """The rows of each of the node's children, or of some of them."""
        tree = self._tree
        children = tree.child_ids(node) if children is None else children
        goes_to = tree.router.children_for(self._table.columns, node, rows.numbers)
        shared, order = np.flatnonzero(goes_to == EVERY_CHILD), np.argsort(goes_to, kind="stable")
        starts = np.searchsorted(goes_to[order], np.arange(children.start, children.stop + 1)).tolist()
        for child, start, stop in zip(children, starts, starts[1:], strict=False):
            own = order[start:stop]
            weights = np.append(
                rows.weights[own], rows.weights[shared] * (tree.weights[child] / tree.weights[node])
            )
            yield (
                child,
                NodeRows(
                    np.append(rows.numbers[own], rows.numbers[shared])[weights > 0], weights[weights > 0]
                ),
            )

    def search(self, node: int, rows: NodeRows) -> NodeSearch:
        whole, rules = self._table, self._rules
        arrays = [array[rows.numbers] for array in whole.arrays]
        table = replace(
            whole,
            arrays=arrays,
            columns=Columns(arrays, whole.schema.arities.tolist(), len(rows.numbers)),
            labels=whole.labels[rows.numbers],
            weights=None if (rows.weights == 1).all() else rows.weights,
            targets=None if whole.targets is None else whole.targets[rows.numbers],
        )
        winner, scores = Builder(table, rules.ways).score_root(rules)
        counts = figures = np.bincount(table.labels, rows.weights, len(table.classes)).astype(np.float64)
        if table.targets is not None:  # Only whether the squared error is 0 matters.
            figures = np.array([counts[0], 0, np.ptp(table.targets)])
        stop = Stop(Search(rules, len(counts)).stop_reason(figures, self._tree.depths.item(node)))
        scores = [
            score._replace(threshold=self._threshold(j, score.threshold)) for j, score in enumerate(scores)
        ]
        return NodeSearch(winner, None if stop == Stop.NO_STOP else stop, counts, scores)

    def _threshold(self, feature: int, midpoint: float) -> float:
        if math.isnan(midpoint) or self._settings.algorithm != "c45":
            return midpoint
        if feature not in self._sorted_columns:
            self._sorted_columns[feature] = np.sort(self._table.arrays[feature][self.root_rows.numbers])
        return float(c45.thresholds(self._sorted_columns[feature], np.array([midpoint]))[0])
