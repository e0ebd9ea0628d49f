"""The ways to divide a CART node in two, what each gains, and what its feature is charged."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from math import floor, log, log2, sqrt
from typing import Any

from .grouping import SHARE_STEPS, leading_classes
from .measures import EPSILON, Counts, added, entropy, first_best, gini
from .splits import midpoint
from .table import Options, Table
from .tree import Node

MOST_ORDERS = 3


@dataclass(frozen=True)
class Division:
    feature: int
    sides: tuple[Counts, Counts]  # each child's class weights; for a numeric target, its weight and sum
    gap_child: int | None = None  # None if the node has no gaps
    place: tuple[float, float] | None = None  # a cut's neighbours: numbers, or positions on a scale
    groups: list[list[Any]] | None = None  # with neither this nor a place, the test is "is missing"
    gain: float = 0.0
    charge: float = 0.0

    @property
    def score(self) -> float:
        return self.gain - self.charge

    @property
    def threshold(self) -> float | None:
        return None if self.place is None else midpoint(*self.place)


def class_loss(counts: Counts, options: Options) -> float:
    return sum(counts) * (gini if options.criterion == "gini" else entropy)(counts)


def weight_of(side: Counts, table: Table) -> float:
    return sum(side) if table.targets is None else side[0]


def count_table(node: Node, feature: int, table: Table) -> dict[Any, list[float]]:
    """A line for each value at the node, and under None for its gaps. Targets are summed less their mean."""
    width = len(table.classes) if table.targets is None else 2
    lines: dict[Any, list[float]] = defaultdict(lambda: [0.0] * width)
    for (row, weight), residual in zip(node.rows, residuals(node, table), strict=True):
        line = lines[table.columns[feature][row]]
        line[table.labels[row]] += weight
        if table.targets is not None:
            line[1] += weight * residual
    return dict(lines)


def residuals(node: Node, table: Table) -> list[float]:
    """Each row's target less the node's mean, or zeros for classes."""
    if table.targets is None:
        return [0.0] * len(node.rows)
    # Measured from one of the targets, equal ones give exactly 0, and large ones lose no digits.
    offsets = [table.targets[row] - table.targets[node.rows[0][0]] for row, _ in node.rows]
    mean = sum(offset * w for offset, (_, w) in zip(offsets, node.rows, strict=True)) / sum(node.counts)
    return [offset - mean for offset in offsets]


def divisions(node: Node, feature: int, table: Table, options: Options) -> list[Division]:
    """List the feature's admissible splits, in the order that breaks ties."""
    return [each for each in large_enough(node, feature, table, options) if _keeps_order(each, node, table, options)]


def _keeps_order(division: Division, node: Node, table: Table, options: Options) -> bool:
    if not table.signs:
        return True
    if node.mean is None:
        first, second = (side[1] / sum(side) for side in division.sides)
    else:
        first, second = (node.mean + total / weight for weight, total in division.sides)
    sign, (lower, upper), step = table.signs.get(division.feature), node.bounds, options.least_step
    if sign and division.place and sign * (second - first) <= step:
        return False
    return all(lower + step / 4 < answer < upper - step / 4 for answer in (first, second))


def large_enough(node: Node, feature: int, table: Table, options: Options) -> list[Division]:
    """List the feature's splits that leave enough weight on both sides."""
    lines = count_table(node, feature, table)
    if len(lines) < 2:
        return []
    if table.spaces[feature] is None or feature in table.ordered:
        found = list(_cuts(feature, lines, table))
        bill = log(len(found)) * (0.5 / log(2) if options.risk else 1) if options.pruning else 0.0
    else:
        found = list(_groupings(node, feature, lines, table))
        bill = log(2 ** (len(lines) - 1) - 1) * (1 if options.regression else 2.5)
        if options.risk:
            entropies = (sum(line) * node.loss / sum(node.counts) for line in lines.values())
            bill = max(log2(2 ** (len(lines) - 1) - 1) - sum(max(1 - bits, 0) for bits in entropies), 0)
    charge = bill * (1 if options.risk else node.loss / sum(node.counts)) if options.charge else 0.0
    return [
        replace(division, gain=_gain(division, node, options), charge=charge)
        for division in found
        if all(weight_of(side, table) >= options.min_samples_leaf - EPSILON for side in division.sides)
    ]


def best_gain(candidates: list[Division], node: Node) -> Division:
    return first_best(candidates, lambda division: division.gain, EPSILON * node.loss)


def offers(node: Node, table: Table, options: Options) -> list[Division]:
    """The best split of each feature that has one."""
    by_feature = (divisions(node, feature, table, options) for feature in range(len(table.names)))
    return [best_gain(candidates, node) for candidates in by_feature if candidates]


def _gain(division: Division, node: Node, options: Options) -> float:
    if options.regression:
        return sum(total * total / weight for weight, total in division.sides)
    return max(node.loss - sum(class_loss(side, options) for side in division.sides), 0.0)


def _sides(row: list[Counts]) -> Iterator[tuple[Counts, Counts]]:
    """The sums before and after each place in a row of lines."""
    after = list(accumulate(reversed(row), added))[::-1]
    return zip(accumulate(row, added), after[1:], strict=False)


def _cuts(feature: int, lines: dict[Any, list[float]], table: Table) -> Iterator[Division]:
    scale, gaps = table.spaces[feature], lines.get(None)
    known = {scale.index(v) if scale else v: line for v, line in lines.items() if v is not None}
    values = sorted(known)
    for place, (lower, upper) in zip(pairwise(values), _sides([known[v] for v in values]), strict=True):
        if gaps is None:
            yield Division(feature, (lower, upper), place=place)
        else:
            yield Division(feature, (added(lower, gaps), upper), gap_child=0, place=place)
            yield Division(feature, (lower, added(upper, gaps)), gap_child=1, place=place)
    if gaps is not None:
        yield Division(feature, (added(*known.values()), gaps), gap_child=1)


def _groupings(node: Node, feature: int, lines: dict[Any, list[float]], table: Table) -> Iterator[Division]:
    values = [value for value in [*(table.spaces[feature] or []), None] if value in lines]
    if table.targets is None:
        leaders = leading_classes(node.counts, 0, MOST_ORDERS)
        orders = [{v: lines[v][leader] / sum(lines[v]) for v in values} for leader in leaders]
    else:
        deviation = sqrt(node.loss / sum(node.counts))
        orders = [{v: lines[v][1] / lines[v][0] / deviation for v in values}]
    for keys in orders:
        row = sorted(values, key=lambda value: floor(keys[value] * SHARE_STEPS + 0.5))
        for place, sides in enumerate(_sides([lines[value] for value in row]), 1):
            first, second = set(row[:place]), set(row[place:])
            if values[0] in second:
                first, second, sides = second, first, (sides[1], sides[0])
            gap_child = int(None in second) if None in lines else None
            groups = [[v for v in values if v in side and v is not None] for side in (first, second)]
            yield Division(feature, sides, gap_child, groups=groups if groups[1] else None)
