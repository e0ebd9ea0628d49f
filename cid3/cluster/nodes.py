"""The tree as the client holds it while it grows, and its flat form."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cid3._typing import Array, Floats
from cid3.fit.assembly import Grown, flattened
from cid3.model.description import Description
from cid3.tree import TreeArrays


class Tables(NamedTuple):
    """All of a node's count tables. A key is feature << 32 | code + 1."""

    keys: Array
    sums: Floats


class Test(NamedTuple):
    feature: int
    threshold: float  # in the column's own units; NaN unless the test is a cut
    code_threshold: float
    gap_branch: int
    other_branch: int
    removed: float  # impurity times weight
    charge: float


@dataclass(eq=False, slots=True)
class Node:
    """A node has its best test, and its children, as soon as it has been searched."""

    parent: "Node | None"
    counts: Floats  # the class weights, or a numeric target's weight, mean and squared error
    codes: Array  # of the categories that lead to it
    depth: int = 0
    most_keys: int = 0  # that its tables can have
    is_whole: bool = False  # whether its counts are whole numbers, and so add up exactly
    tables: Tables | None = None  # if they are kept to subtract from
    test: Test | None = None
    children: list["Node"] = field(default_factory=list)

    @property
    def score(self) -> float:
        return -math.inf if self.test is None else self.test.removed - self.test.charge


def flatten(
    root: Node, is_split: Callable[[Node], bool], description: Description, *, in_codes: bool = False
) -> tuple[Grown, list[Node]]:
    """The tree whose tests are those that `is_split` accepts, and its nodes in their order."""
    nodes, tests = [root], []
    for node in nodes:
        tests.append(node.test if node.test and is_split(node) else _NO_TEST)
        nodes += [] if tests[-1] is _NO_TEST else node.children
    arrays = TreeArrays.from_sizes(
        [test.feature for test in tests],
        [test.code_threshold if in_codes else test.threshold for test in tests],
        [0 if test is _NO_TEST else len(node.children) for node, test in zip(nodes, tests, strict=True)],
        [len(node.codes) for node in nodes],
        np.concatenate([node.codes for node in nodes]),
        [node.counts for node in nodes],
        [test.gap_branch for test in tests],
        [test.other_branch for test in tests],
    )
    fields = *arrays[:8], np.array([test.charge for test in tests])
    return flattened(*fields, two_way=description.is_two_way, regression=description.is_regression), nodes


_NO_TEST = Test(-1, math.nan, math.nan, 0, 0, 0.0, 0.0)
