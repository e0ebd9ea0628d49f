"""The tree: how rows go down it, and what it predicts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any

from . import dates
from .measures import EPSILON, Counts, error
from .table import PlainTable, Rows, total_weight


@dataclass(eq=False)
class PlainNode:
    """A node of the reference's tree. It is a leaf if it has no children."""

    counts: list[float]  # the training weight of each class
    feature: int = -1
    threshold: float | None = None
    groups: list[list[Any]] = field(default_factory=list)  # the categories that lead to each child
    children: list["PlainNode"] = field(default_factory=list, repr=False)
    # The rest is CART's.
    gap_child: int | None = None  # takes the missing values
    other_child: int | None = None  # takes the known values that no group lists
    rows: Rows = field(default_factory=list, repr=False)
    depth: int = 0
    mean: float | None = None
    loss: float = 0.0  # weight × impurity
    charge: float = 0.0  # the penalty that its test paid
    bounds: tuple[float, float] = (-inf, inf)  # on its answer and those below it, in a monotone tree

    @property
    def impurity(self) -> float:
        return self.loss / sum(self.counts)

    @property
    def answer(self) -> float:
        """The node's mean, or its rate of the last class."""
        return self.counts[-1] / sum(self.counts) if self.mean is None else self.mean

    def make_leaf(self) -> None:
        self.feature, self.threshold, self.groups, self.children = -1, None, [], []
        self.gap_child, self.other_child, self.charge = None, None, 0.0

    def branch(self, value: Any) -> int | None:
        """Return the position of the child that a value leads to, or None if there is no one such child."""
        if value is None:
            return self.gap_child
        if self.threshold is not None:
            return 0 if value <= self.threshold else 1
        return next((child for child, group in enumerate(self.groups) if value in group), self.other_child)

    def shares(self) -> list[float]:
        """Return each child's share of the node's training weight."""
        return [sum(child.counts) / sum(self.counts) for child in self.children]


def top_down(root: PlainNode) -> list[PlainNode]:
    """List all the nodes, level by level. Lists stand in for recursion, which a deep tree would exhaust."""
    nodes = [root]
    for node in nodes:
        nodes += node.children
    return nodes


def leaves(root: PlainNode) -> list[PlainNode]:
    return [node for node in top_down(root) if not node.children]


def divide(node: PlainNode, column: Sequence[Any], rows: Rows, shares: list[float] | None = None) -> list[Rows]:
    """Return each branch's rows. If gaps have no side they go down all, in `shares` or else as the known rows do."""
    parts: list[Rows] = [[] for _ in range(len(node.groups) or 2)]
    missing = []
    for row, weight in rows:
        if column[row] is None and node.gap_child is None:
            missing.append((row, weight))
        elif (position := node.branch(column[row])) is not None:
            parts[position].append((row, weight))
    if shares is None:
        weights = [total_weight(part) for part in parts]
        known = sum(weights)
        shares = [weight / known for weight in weights]
    return [part + [(row, w * share) for row, w in missing] for part, share in zip(parts, shares, strict=True)]


def most_likely(counts: Counts, table: PlainTable) -> int:
    """Return the class to predict: the heaviest, or with costs the cheapest."""
    merit = counts if table.costs is None else [-cost for cost in _label_costs(counts, table.costs)]
    return next(k for k in table.tie_order if merit[k] >= max(merit) - EPSILON * sum(counts))


def least_cost(counts: Counts, table: PlainTable) -> float:
    """Return what a leaf's mistakes cost if it predicts the cheapest class."""
    return error(counts) if table.costs is None else min(_label_costs(counts, table.costs))


def _label_costs(counts: Counts, costs: list[list[float]]) -> list[float]:
    return [sum(w * row[said] for w, row in zip(counts, costs, strict=True)) for said in range(len(counts))]


def leaf_for(root: PlainNode, row: Sequence[Any]) -> PlainNode:
    """Return the one leaf of a CART tree that a row reaches."""
    node = root
    while node.children and (position := node.branch(row[node.feature])) is not None:
        node = node.children[position]
    return node


def probabilities(root: PlainNode, row: Sequence[Any]) -> list[float]:
    """Return a row's class probabilities. A gap with no side averages the branches by their training weights."""
    result = [0.0] * len(root.counts)
    pending = [(root, 1.0)]
    while pending:
        node, weight = pending.pop()
        if node.children and row[node.feature] is None and node.gap_child is None:
            pending += [(child, weight * s) for child, s in zip(node.children, node.shares(), strict=True)]
        elif node.children and (position := node.branch(row[node.feature])) is not None:
            pending.append((node.children[position], weight))
        else:
            result = [p + weight * count / sum(node.counts) for p, count in zip(result, node.counts, strict=True)]
    return result


def short_threshold(table: PlainTable, feature: int, threshold: float) -> float:
    """Return the threshold itself or, for dates, the roundest one that divides the training rows alike."""
    if feature not in table.date_types:
        return threshold
    values = [value for row, _ in table.rows if (value := table.columns[feature][row]) is not None]
    return dates.roundest(max(v for v in values if v <= threshold), min(v for v in values if v > threshold))


def with_short_thresholds(root: PlainNode, table: PlainTable) -> PlainNode:
    for node in top_down(root):
        if node.threshold is not None:
            node.threshold = short_threshold(table, node.feature, node.threshold)
    return root
