"""What the user can ask of a CART tree: the event to rank, an order of the answers, and round thresholds."""

from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from math import ceil, floor
from typing import Any

from .measures import EPSILON
from .table import Options, Table
from .tree import Node, top_down

ROUND_STEPS = [digit * Fraction(10) ** power for power in range(-99, 99) for digit in (1, 2, 5)]


def event_of(table: Table, options: Options) -> int:
    """Give the position of the class to rank, or else of the second."""
    if not options.risk:
        return 1
    weights = table.counts([(row, table.sample_weights[row]) for row, _ in table.rows])
    if len(weights) != 2 or not all(weights):
        raise ValueError(f"A risk needs two classes, each with some rows; y has {table.classes!r}.")
    return (
        int(weights[1] <= weights[0] * (1 + EPSILON))
        if options.rate_of is None
        else table.classes.index(options.rate_of)
    )


def with_smallest_leaf(table: Table, options: Options) -> Options:
    """Unless it was given a size, a leaf of a risk tree with a budget must hold a part of an even share."""
    if not options.chooses_leaf_size:
        return options
    in_budget = min(0.04 * sum(table.counts(table.rows)) / options.max_leaf_nodes, 200) if options.max_leaf_nodes else 0
    return replace(options, min_samples_leaf=max(5, in_budget))


def _by_feature(given: Any, table: Table) -> dict[int, Any]:
    items = given.items() if isinstance(given, dict) else zip(table.names, given, strict=True)
    return {table.names.index(key) if key in table.names else key: value for key, value in items}


def with_signs(table: Table, options: Options) -> Table:
    flip = 1 if event_of(table, options) else -1
    given = {} if options.monotonic_cst is None else _by_feature(options.monotonic_cst, table)
    signs = {feature: flip * sign for feature, sign in given.items() if sign}
    if any(len(table.classes) > 2 or (table.spaces[j] is not None and j not in table.ordered) for j in signs):
        raise ValueError("monotonic_cst needs columns that have an order, and at most two classes.")
    return replace(table, signs=signs if options.regression or len(table.classes) == 2 else {})


def steps_of(table: Table, options: Options) -> dict[int, Fraction]:
    if isinstance(options.round_cuts, dict):
        return {j: Fraction(str(step)) for j, step in _by_feature(options.round_cuts, table).items()}
    steps = {}
    for j, column in enumerate(table.columns):
        if not options.round_cuts or table.spaces[j] is not None or j in table.date_types:
            continue
        known = sorted(column[row] for row, _ in table.rows if column[row] is not None)
        if len(distinct := sorted(set(known))) < 2 or not 1e-50 < (far := max(map(abs, distinct))) < 1e50:
            continue
        least = far / 1e11
        if len(distinct) > 30:
            ranges = [each[-1 - len(each) // 10] - each[len(each) // 10] for each in (known, distinct)]
            least = max(least, min(size for size in ranges if size) / 40 * 0.9999)
        gap = min(high - low for low, high in pairwise(distinct)) * 1.0001
        steps[j] = max([min(s for s in ROUND_STEPS if s > least), *(s for s in ROUND_STEPS if s <= gap)])
    return steps


def rounded_up(table: Table, steps: dict[int, Fraction]) -> Table:
    """Replace each number with the first multiple of its step that is not below it."""
    columns = list(table.columns)
    for j, step in steps.items():
        columns[j] = [x if x is None else float(ceil(Fraction(str(x)) / step) * step) for x in columns[j]]
    return replace(table, columns=columns)


def round_thresholds(root: Node, steps: dict[int, Fraction]) -> None:
    for node in top_down(root):
        if node.threshold is not None and (step := steps.get(node.feature)):
            node.threshold = float(floor(Fraction(str(node.threshold)) / step) * step)
