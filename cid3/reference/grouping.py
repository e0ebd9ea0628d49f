"""Divides a feature's values into two groups: order them by a class's share, and cut once."""

from collections.abc import Sequence
from itertools import accumulate
from math import log2

from .measures import EPSILON, Counts, added, first_best, gain, ranked

MOST_ORDERS = 8
SHARE_STEPS = 2**30  # Shares are rounded to this many steps, so that rounding errors can't reorder them.


def group_values(counts: Sequence[Counts], missing: float, min_leaf: float) -> list[list[int]] | None:
    """The two groups of highest gain, as positions in `counts`; None if no cut leaves both large enough."""
    cuts = []
    for leader in leading_classes(added(*counts), missing, MOST_ORDERS):
        share = [int(value[leader] / sum(value) * SHARE_STEPS + 0.5) for value in counts]
        order = sorted(range(len(counts)), key=share.__getitem__)
        lefts = list(accumulate((counts[position] for position in order), added))
        rights = list(accumulate((counts[position] for position in reversed(order)), added))[::-1]
        for cut in range(1, len(order)):
            sides = [lefts[cut - 1], rights[cut]]
            if share[order[cut - 1]] != share[order[cut]] and min(map(sum, sides)) >= min_leaf - EPSILON:
                cuts.append((gain(sides, missing), order, cut))
    if not cuts:
        return None
    _, order, cut = first_best(cuts, lambda candidate: candidate[0])
    return sorted([sorted(order[:cut]), sorted(order[cut:])])


def grouping_penalty(n_values: int, weight: float) -> float:
    """Naming one of the ways to make two groups costs log2(their number) bits."""
    return log2(2 ** (n_values - 1) - 1) / weight


def leading_classes(known: Counts, missing: float, most: int) -> list[int]:
    """The heaviest classes first. With two, the second's order would be the first's reversed."""
    present = [k for k, weight in enumerate(known) if weight > 0]
    return ranked(present, lambda k: known[k] / (sum(known) + missing), 1 if len(present) <= 2 else most)
