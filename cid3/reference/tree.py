"""The tree: how rows go down it, what it predicts, and its nested dict."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any

from . import dates
from .measures import EPSILON, Counts, error
from .nested_dict import threshold_keys
from .table import Rows, Table


@dataclass(eq=False)
class Node:
    counts: list[float]
    feature: int = -1
    threshold: float | None = None
    groups: list[list[Any]] = field(default_factory=list)  # the categories that lead to each child
    children: list["Node"] = field(default_factory=list, repr=False)
    # The rest is CART's.
    gap_child: int | None = None
    other_child: int | None = None  # takes the known values that no group lists
    rows: Rows = field(default_factory=list, repr=False)
    depth: int = 0
    mean: float | None = None
    loss: float = 0.0
    charge: float = 0.0
    bounds: tuple[float, float] = (-inf, inf)  # on its answer and those below it, in a monotone tree

    @property
    def answer(self) -> float:
        """Give the mean, or the rate of the last class."""
        return self.counts[-1] / sum(self.counts) if self.mean is None else self.mean

    def make_leaf(self) -> None:
        self.feature, self.threshold, self.groups, self.children = -1, None, [], []
        self.gap_child, self.other_child, self.charge = None, None, 0.0

    def branch(self, value: Any) -> int | None:
        """The position of the child that a value leads to; None if there is no one such child."""
        if value is None:
            return self.gap_child
        if self.threshold is not None:
            return 0 if value <= self.threshold else 1
        return next((child for child, group in enumerate(self.groups) if value in group), self.other_child)

    def shares(self) -> list[float]:
        return [sum(child.counts) / sum(self.counts) for child in self.children]


def top_down(root: Node) -> list[Node]:
    """All the nodes, level by level. Lists stand in for recursion, which a deep tree would exhaust."""
    nodes = [root]
    for node in nodes:
        nodes += node.children
    return nodes


def leaves(root: Node) -> list[Node]:
    return [node for node in top_down(root) if not node.children]


def divide(node: Node, column: Sequence[Any], rows: Rows, shares: list[float] | None = None) -> list[Rows]:
    """Each branch's rows. With no side for gaps, they go down all, in `shares` or as the known rows do."""
    parts: list[Rows] = [[] for _ in range(len(node.groups) or 2)]
    missing = []
    for row, weight in rows:
        if column[row] is None and node.gap_child is None:
            missing.append((row, weight))
        elif (position := node.branch(column[row])) is not None:
            parts[position].append((row, weight))
    if shares is None:
        weights = [sum(weight for _, weight in part) for part in parts]
        known = sum(weights)
        shares = [weight / known for weight in weights]
    return [part + [(row, w * share) for row, w in missing] for part, share in zip(parts, shares, strict=True)]


def most_likely(counts: Counts, table: Table) -> int:
    """The class to predict: the heaviest, or with costs the cheapest."""
    merit = counts if table.costs is None else [-cost for cost in _label_costs(counts, table.costs)]
    return next(k for k in table.tie_order if merit[k] >= max(merit) - EPSILON * sum(counts))


def least_cost(counts: Counts, table: Table) -> float:
    return error(counts) if table.costs is None else min(_label_costs(counts, table.costs))


def _label_costs(counts: Counts, costs: list[list[float]]) -> list[float]:
    return [sum(w * row[said] for w, row in zip(counts, costs, strict=True)) for said in range(len(counts))]


def leaf_for(root: Node, row: Sequence[Any]) -> Node:
    """The one leaf of a CART tree that a row meets."""
    node = root
    while node.children and (position := node.branch(row[node.feature])) is not None:
        node = node.children[position]
    return node


def probabilities(root: Node, row: Sequence[Any]) -> list[float]:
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


def short_threshold(table: Table, feature: int, threshold: float) -> float:
    """The threshold itself or, for dates, the roundest one that divides the training rows in the same way."""
    if feature not in table.date_types:
        return threshold
    values = [value for row, _ in table.rows if (value := table.columns[feature][row]) is not None]
    return dates.roundest(max(v for v in values if v <= threshold), min(v for v in values if v > threshold))


def with_short_thresholds(root: Node, table: Table) -> Node:
    for node in top_down(root):
        if node.threshold is not None:
            node.threshold = short_threshold(table, node.feature, node.threshold)
    return root


def two_way_keys(node: Node, table: Table) -> list[str]:
    """A CART test's two keys in the nested dict."""
    if node.threshold is not None:
        heads = list(threshold_keys(table.value_at(node.feature, node.threshold)))
    elif node.groups:
        heads = ["in " + json.dumps(group, ensure_ascii=False) for group in node.groups]
    else:
        return ["is not missing", "is missing"]
    return [
        head + " or missing" * (child == node.gap_child) + " or other" * (child == node.other_child)
        for child, head in enumerate(heads)
    ]


def to_dict(root: Node, table: Table, empty_branches: bool = True) -> Any:
    written: dict[Node, Any] = {}
    for node in reversed(top_down(root)):
        label = table.classes[most_likely(node.counts, table)] if node.mean is None else node.mean
        subtrees = [written[child] for child in node.children]
        if not subtrees:
            written[node] = label
            continue
        if node.gap_child is not None:
            branches = dict(zip(two_way_keys(node, table), subtrees, strict=True))
        elif node.threshold is not None:
            branches = dict(zip(threshold_keys(table.value_at(node.feature, node.threshold)), subtrees, strict=True))
        else:
            reached = {v: subtree for group, subtree in zip(node.groups, subtrees, strict=True) for v in group}
            space = table.spaces[node.feature] or []
            branches = {v: reached.get(v, label) for v in space if empty_branches or v in reached}
        written[node] = {table.names[node.feature]: branches}
    return written[root]
