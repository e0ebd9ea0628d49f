"""Sends rows through a finished test. A row whose value is missing goes down every branch, with part of its weight."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cid3._native.runtime import Columns
from cid3._predict import EVERY_CHILD, Router
from cid3._typing import Array, Floats


class Parts(NamedTuple):
    """Rows, or the shares of them that gaps have left."""

    rows: Array
    weights: Floats

    def plus(self, other: "Parts") -> "Parts":
        return Parts(np.append(self.rows, other.rows), np.append(self.weights, other.weights))


NO_PARTS = Parts(np.empty(0, np.intp), np.empty(0))


class Fork:
    """The parts that have reached one test, by the branch that each takes.

    `branches` numbers the children from 0. After them come the parts that stay at the test, and last the gaps.
    """

    def __init__(self, router: Router, columns: Columns, node: int, children: range, parts: Parts) -> None:
        self._children, self._parts = children, parts
        goes_to = router.children_for(columns, node, parts.rows)
        self.branches = np.where(goes_to >= 0, goes_to - children.start, len(children) + (goes_to == EVERY_CHILD))

    def into(self, child: int, share: float) -> Parts:
        """What goes on to a child: its own parts, and this share of each gap."""
        gaps = self._taking(len(self._children) + 1)
        weights = gaps.weights * share
        return self._taking(child - self._children.start).plus(Parts(gaps.rows[weights > 0], weights[weights > 0]))

    def _taking(self, branch: int) -> Parts:
        order, starts = self._by_branch
        own = order[starts[branch] : starts[branch + 1]]
        return Parts(self._parts.rows[own], self._parts.weights[own])

    @cached_property
    def _by_branch(self) -> tuple[Array, Array]:
        sizes = np.bincount(self.branches, minlength=len(self._children) + 2)
        return np.argsort(self.branches, kind="stable"), np.append(0, sizes.cumsum())


def descend(
    divide: Callable[[int, Parts], Iterator[tuple[int, Parts]]], top: int, parts: Parts
) -> Iterator[tuple[int, Parts]]:
    """Yield each node below `top` that `divide` leads to, with its parts.

    It goes depth first and lazily, so that the copies of the gaps exist for only one path at a time.
    """
    waiting = [divide(top, parts)]
    while waiting:
        if (arrival := next(waiting[-1], None)) is None:
            waiting.pop()
        else:
            yield arrival
            waiting.append(divide(*arrival))
