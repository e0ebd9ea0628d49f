"""The fit's search and the router's choice at one node, until the kernels offer them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

import numpy as np

from cid3._kernels.columns import Columns
from cid3._typing import Array, Floats, Mask
from cid3.fit.builder import Builder, Verdict, rules_for, values_at_or_below
from cid3.model.parameters import Settings
from cid3.table.training import TrainingTable
from cid3.tree import EPSILON, Tree

__all__ = ["FeatureScore", "NodeRows", "NodeSearch", "Replay", "Stop", "Verdict", "child_for"]


class Stop(Enum):
    PURE = 1
    MAX_DEPTH = 2
    FEW_ROWS = 3


class NodeRows(NamedTuple):
    numbers: Array
    weights: Floats


class FeatureScore(NamedTuple):
    gain: float
    split_information: float
    gain_ratio: float
    threshold: float
    groups: list[list[int]] | None
    gap_child: int | None
    many_valued: bool
    verdict: int


class NodeSearch(NamedTuple):
    winner: int | None
    stop: Stop | None
    counts: Array
    scores: list[FeatureScore]


def child_for(tree: Tree, arrays: list[Array | None], node: int, row: int) -> int:
    children = tree.child_ids(node)
    if not children or (array := arrays[tree.tested_at(node)]) is None:
        return -1
    value = array.item(row)
    if value != value or (array.dtype.kind != "f" and value == -1):
        return -2
    if array.dtype.kind == "f":
        return children[bool(value > tree.branch_into(children[0]).threshold)]
    return next((child for child in children if value in tree.codes_into(child)), -1)


class Replay:
    def __init__(self, tree: Tree, table: TrainingTable, settings: Settings, included: Mask | None) -> None:
        self._tree, self._table = tree, table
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
            rows = next(
                part for child, part in self.divide(self._tree.parents.item(step), rows) if child == step
            )
        return rows

    def divide(self, node: int, rows: NodeRows) -> Iterator[tuple[int, NodeRows]]:
        tree = self._tree
        for child in tree.child_ids(node):
            branch = tree.branch_into(child)
            values = self._table.arrays[branch.feature][rows.numbers]
            if branch.threshold is not None:
                missing = np.isnan(values)
                follows = values <= branch.threshold if branch.sign == "<=" else values > branch.threshold
            else:
                follows, missing = np.isin(values, branch.codes), values < 0
            weights = np.where(
                missing, rows.weights * (tree.weights[child] / tree.weights[node]), rows.weights
            )
            arrives = (follows | missing) & (weights > 0)
            yield child, NodeRows(rows.numbers[arrives], weights[arrives])

    def search(self, node: int, rows: NodeRows) -> NodeSearch:
        arrays, rules = [array[rows.numbers] for array in self._table.arrays], self._rules
        table = replace(
            self._table,
            arrays=arrays,
            columns=Columns(arrays, self._table.schema.arities.tolist(), len(rows.numbers)),
            labels=self._table.labels[rows.numbers],
            weights=None if (rows.weights == 1).all() else rows.weights,
        )
        winner, found = Builder(table).score_root(rules)
        counts = np.bincount(table.labels, rows.weights, len(table.classes))
        stop, weight = None, counts.sum()
        if weight - counts.max() <= EPSILON:
            stop = Stop.PURE
        elif self._tree.depths[node] >= rules.max_depth:
            stop = Stop.MAX_DEPTH
        elif rules.criterion != "c45" and (weight <= 1 + EPSILON or weight < rules.min_split - EPSILON):
            stop = Stop.FEW_ROWS
        scores = [
            FeatureScore(
                *s[:3],
                self._final(j, s.threshold),
                s.groups,
                None,
                table.schema.arities[j] >= rules.many_values,
                s.verdict,
            )
            for j, s in enumerate(found)
        ]
        return NodeSearch(winner, stop, counts, scores)

    def _final(self, index: int, threshold: float) -> float:
        if math.isnan(threshold) or self._rules.criterion != "c45":
            return threshold
        if index not in self._sorted_columns:
            self._sorted_columns[index] = np.sort(self._table.arrays[index][self.root_rows.numbers])
        return float(values_at_or_below(self._sorted_columns[index], np.array([threshold]))[0])
