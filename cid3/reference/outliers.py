"""Numeric targets that lie far out: they are clipped for the search, and counted in full afterwards."""

from dataclasses import replace
from itertools import accumulate
from math import log

from .cart import grow, new_node
from .measures import EPSILON
from .table import Options, PlainTable, Rows, options_for, total_weight
from .tree import PlainNode, leaves, top_down


def clipped(table: PlainTable) -> PlainTable:
    """Return the table with its outliers moved to the ends of the usual range, or itself if they do no harm."""
    if (targets := table.targets) is None:
        return table
    rows, n_rows = table.rows, len(table.rows)
    mean, variance = _moments(targets, rows)
    farthest = max((targets[row] - mean) ** 2 for row, _ in rows)
    in_order = sorted(rows, key=lambda item: targets[item[0]])
    low, high = targets[_past_tail(in_order)], targets[_past_tail(in_order[::-1])]
    if farthest <= 16 * variance or low >= high:
        return table
    reach = 1.5 * (high - low)
    sides = [float((target > high + reach) - (target < low - reach)) for target in targets]
    far = {row for row, _ in rows if sides[row]}
    outliers = far - _accounted_for(replace(table, targets=sides), len(far)) if far else far
    moved = [min(max(target, low), high) if row in outliers else target for row, target in enumerate(targets)]
    least_removed = 0.1 if farthest >= 0.02 * n_rows * variance else 0.8
    return replace(table, targets=moved) if _moments(moved, rows)[1] <= (1 - least_removed) * variance else table


def _moments(targets: list[float], rows: Rows) -> tuple[float, float]:
    """Return the weighted mean and variance of the rows' targets."""
    total = total_weight(rows)
    mean = sum(targets[row] * weight for row, weight in rows) / total
    return mean, sum((targets[row] - mean) ** 2 * weight for row, weight in rows) / total


def _past_tail(rows: Rows) -> int:
    """Return the first of the sorted rows that is not wholly within the outer 2% of their weight."""
    sums = list(accumulate(weight for _, weight in rows))
    tail = min(max(0.02, 1 / len(rows)) + EPSILON, 0.5) * sums[-1]
    return next(row for (row, _), total in zip(rows, sums, strict=True) if total >= tail)


def _accounted_for(sides: PlainTable, n_far: int) -> set[int]:
    """Return the far rows that a tree sets apart, beyond chance. Targets are -1, 0 and 1: below, usual, above."""
    assert sides.targets is not None
    n_rows, found = len(sides.rows), set[int]()
    plain = options_for("cart", {"regression": True, "pruning": None})
    for leaf in leaves(grow(sides, [(row, 1.0) for row, _ in sides.rows], plain)):
        mean = leaf.mean or 0.0
        if abs(mean) * len(leaf.rows) * log(n_rows / n_far) > leaf.depth * log(n_rows * len(sides.names)):
            found |= {row for row, _ in leaf.rows if mean * sides.targets[row] > 0.5 + EPSILON}
    return found


def charge_for_outliers(root: PlainNode, table: PlainTable, searched: PlainTable) -> None:
    """Charge each test of a small node for putting outliers in still smaller ones."""

    def harm(node: PlainNode) -> float:
        assert table.targets is not None and searched.targets is not None
        excess = [(table.targets[row] - searched.targets[row]) * weight for row, weight in node.rows]
        return sum(each * each for each in excess) / sum(node.counts)

    for node in top_down(root):
        if node.children and sum(node.counts) <= 0.25 * sum(root.counts) * (1 + EPSILON):
            node.charge += sum(map(harm, node.children)) - harm(node)


def restore_true_means(root: PlainNode, table: PlainTable, options: Options) -> None:
    """Give each node the mean and loss of its unclipped targets."""
    for node in top_down(root):
        true = new_node(table, node.rows, node.depth, options)
        node.mean, node.loss = true.mean, true.loss
