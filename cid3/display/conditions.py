"""What a path through the tree demands of each feature, with repeated tests merged."""

import math
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from cid3.tree import Tree


class Range(NamedTuple):
    """low < value <= high"""

    low: float = -math.inf
    high: float = math.inf


class Among(NamedTuple):
    """The category is one of `codes` or, if `negated`, none of them."""

    codes: frozenset[int]
    negated: bool = False


Condition: TypeAlias = Range | Among
Conditions: TypeAlias = dict[int, Condition]  # by feature, in the order of first test


def condition_into(tree: Tree, node: int) -> Condition:
    parent = tree.parents.item(node)
    threshold = tree.arrays.threshold.item(parent)
    if math.isnan(threshold):
        return Among(frozenset(tree.codes_into(node)))
    return Range(high=threshold) if node == tree.child_ids(parent)[0] else Range(low=threshold)


def narrowed(conditions: Conditions, feature: int, new: Condition) -> Conditions:
    old = conditions.get(feature)
    if isinstance(old, Range) and isinstance(new, Range):
        new = Range(max(old.low, new.low), min(old.high, new.high))
    elif isinstance(old, Among) and isinstance(new, Among):  # Only the last test on a path can be negated.
        new = Among(old.codes - new.codes if new.negated else old.codes & new.codes)
    return {**conditions, feature: new}


def is_possible(condition: Condition) -> bool:
    return (
        condition.low < condition.high
        if isinstance(condition, Range)
        else bool(condition.codes) or condition.negated
    )


def walk_conditions(tree: Tree) -> Iterator[tuple[int, Conditions]]:
    """In pre-order, each node that a complete row can reach, and what that row must meet."""
    stack: list[tuple[int, Conditions]] = [(0, {})]
    while stack:
        node, conditions = stack.pop()
        yield node, conditions
        feature = tree.arrays.feature.item(node)
        for child in reversed(tree.child_ids(node)):
            below = narrowed(conditions, feature, condition_into(tree, child))
            if is_possible(below[feature]):
                stack.append((child, below))
