"""The ways to split a CART node in two, what each gains, and the penalty (its charge) that each pays."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from math import floor, log, log2, sqrt
from typing import Any

from .measures import EPSILON, Counts, added, entropy, first_best, gini, sides_of_cuts
from .splits import SHARE_STEPS, leading_classes, midpoint
from .table import Options, PlainTable
from .tree import PlainNode

MOST_ORDERS = 3


@dataclass(frozen=True)
class TwoWaySplit:
    """A way for CART to split a node: a cut, two groups of categories, or known against missing."""

    feature: int
    sides: tuple[Counts, Counts]  # each child's class weights; for a numeric target, its weight and sum
    gap_child: int | None = None  # None if the node has no gaps
    neighbours: tuple[float, float] | None = None  # around a cut: numbers, or positions on a scale
    groups: list[list[Any]] | None = None  # with neither these nor neighbours, the test is "is missing"
    gain: float = 0.0
    charge: float = 0.0

    @property
    def score(self) -> float:
        return self.gain - self.charge

    @property
    def threshold(self) -> float | None:
        return None if self.neighbours is None else midpoint(*self.neighbours)


def class_loss(counts: Counts, options: Options) -> float:
    """Return the weight of some class counts times their impurity."""
    return sum(counts) * (gini if options.criterion == "gini" else entropy)(counts)


def weight_of(side: Counts, table: PlainTable) -> float:
    return sum(side) if table.targets is None else side[0]


def count_table(node: PlainNode, feature: int, table: PlainTable) -> dict[Any, list[float]]:
    """Return the counts for each value at the node, with None for gaps. Targets are summed less their mean."""
    width = len(table.classes) if table.targets is None else 2
    lines: dict[Any, list[float]] = defaultdict(lambda: [0.0] * width)
    for (row, weight), residual in zip(node.rows, residuals(node, table), strict=True):
        line = lines[table.columns[feature][row]]
        line[table.labels[row]] += weight
        if table.targets is not None:
            line[1] += weight * residual
    return dict(lines)


def residuals(node: PlainNode, table: PlainTable) -> list[float]:
    """Return each row's target less the node's mean, or zeros for classes."""
    if table.targets is None:
        return [0.0] * len(node.rows)
    # Measured from one of the targets, equal ones give exactly 0, and large ones lose no digits.
    offsets = [table.targets[row] - table.targets[node.rows[0][0]] for row, _ in node.rows]
    mean = sum(offset * w for offset, (_, w) in zip(offsets, node.rows, strict=True)) / sum(node.counts)
    return [offset - mean for offset in offsets]


def admissible_splits(node: PlainNode, feature: int, table: PlainTable, options: Options) -> list[TwoWaySplit]:
    """List the feature's admissible splits, in the order that breaks ties."""
    return [each for each in large_enough(node, feature, table, options) if _keeps_order(each, node, table, options)]


def _keeps_order(split: TwoWaySplit, node: PlainNode, table: PlainTable, options: Options) -> bool:
    """Return whether a split obeys `monotonic_cst`: its sides are in order, and within the node's bounds."""
    if not table.signs:
        return True
    if node.mean is None:
        first, second = (side[1] / sum(side) for side in split.sides)
    else:
        first, second = (node.mean + total / weight for weight, total in split.sides)
    sign, (lower, upper), step = table.signs.get(split.feature), node.bounds, options.least_step
    if sign and split.neighbours and sign * (second - first) <= step:
        return False
    return all(lower + step / 4 < answer < upper - step / 4 for answer in (first, second))


def large_enough(node: PlainNode, feature: int, table: PlainTable, options: Options) -> list[TwoWaySplit]:
    """List the feature's splits that leave enough weight on both sides."""
    lines = count_table(node, feature, table)
    if len(lines) < 2:
        return []
    is_cut = table.categories[feature] is None or feature in table.ordered
    found = list(_cuts(feature, lines, table) if is_cut else _groupings(node, feature, lines, table))
    charge = _cut_charge(len(found), node, options) if is_cut else _grouping_charge(lines, node, options)
    return [
        replace(split, gain=_gain(split, node, options), charge=charge if options.charge else 0.0)
        for split in found
        if all(weight_of(side, table) >= options.min_samples_leaf - EPSILON for side in split.sides)
    ]


def _cut_charge(n_cuts: int, node: PlainNode, options: Options) -> float:
    """Return the penalty for picking one cut among many. A risk tree pays it in bits."""
    if not options.pruning:
        return 0.0
    return log(n_cuts) * (0.5 / log(2) if options.risk else node.impurity)


def _grouping_charge(lines: dict[Any, list[float]], node: PlainNode, options: Options) -> float:
    """Return the penalty for picking one division into two groups. A risk tree pays less for very light values."""
    n_divisions = 2 ** (len(lines) - 1) - 1
    if options.risk:
        discount = sum(max(1 - sum(line) * node.loss / sum(node.counts), 0) for line in lines.values())
        return max(log2(n_divisions) - discount, 0)
    return log(n_divisions) * (1 if options.regression else 2.5) * node.impurity


def best_gain(candidates: list[TwoWaySplit], node: PlainNode) -> TwoWaySplit:
    return first_best(candidates, lambda split: split.gain, EPSILON * node.loss)


def best_splits(node: PlainNode, table: PlainTable, options: Options) -> list[TwoWaySplit]:
    """List the best split of each feature that has one."""
    by_feature = (admissible_splits(node, feature, table, options) for feature in range(len(table.names)))
    return [best_gain(candidates, node) for candidates in by_feature if candidates]


def _gain(split: TwoWaySplit, node: PlainNode, options: Options) -> float:
    """Return the loss that a split removes."""
    if options.regression:
        return sum(total * total / weight for weight, total in split.sides)
    return max(node.loss - sum(class_loss(side, options) for side in split.sides), 0.0)


def _cuts(feature: int, lines: dict[Any, list[float]], table: PlainTable) -> Iterator[TwoWaySplit]:
    """Yield every cut of an ordered feature, with any gaps on each side in turn, and last "is missing"."""
    scale, gaps = table.categories[feature], lines.get(None)
    known = {scale.index(v) if scale else v: line for v, line in lines.items() if v is not None}
    values = sorted(known)
    for neighbours, (lower, upper) in zip(pairwise(values), sides_of_cuts([known[v] for v in values]), strict=True):
        if gaps is None:
            yield TwoWaySplit(feature, (lower, upper), neighbours=neighbours)
        else:
            yield TwoWaySplit(feature, (added(lower, gaps), upper), gap_child=0, neighbours=neighbours)
            yield TwoWaySplit(feature, (lower, added(upper, gaps)), gap_child=1, neighbours=neighbours)
    if gaps is not None:
        yield TwoWaySplit(feature, (added(*known.values()), gaps), gap_child=1)


def _groupings(
    node: PlainNode, feature: int, lines: dict[Any, list[float]], table: PlainTable
) -> Iterator[TwoWaySplit]:
    """Sort the categories by their mean or a leading class's share, and yield every cut of that order."""
    values = [value for value in [*(table.categories[feature] or []), None] if value in lines]
    if table.targets is None:
        leaders = leading_classes(node.counts, 0, MOST_ORDERS)
        orders = [{v: lines[v][leader] / sum(lines[v]) for v in values} for leader in leaders]
    else:
        deviation = sqrt(node.impurity)
        orders = [{v: lines[v][1] / lines[v][0] / deviation for v in values}]
    for keys in orders:
        order = sorted(values, key=lambda value: floor(keys[value] * SHARE_STEPS + 0.5))
        for size, sides in enumerate(sides_of_cuts([lines[value] for value in order]), 1):
            first, second = set(order[:size]), set(order[size:])
            if values[0] in second:
                first, second, sides = second, first, (sides[1], sides[0])
            gap_child = int(None in second) if None in lines else None
            groups = [[v for v in values if v in side and v is not None] for side in (first, second)]
            yield TwoWaySplit(feature, sides, gap_child, groups=groups if groups[1] else None)
