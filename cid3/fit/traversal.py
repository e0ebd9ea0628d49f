"""Sends rows through a finished test. A row whose value is missing goes down every branch, with part of its weight."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cid3._native.runtime import Columns
from cid3._predict import EVERY_CHILD, Router
from cid3._typing import Array, Floats
from cid3.model.prediction import PredictOptions, encode, route
from cid3.table.containers import Source
from cid3.tree import Tree


class WeightedRows(NamedTuple):
    """Rows, or the shares of them that gaps have left."""

    rows: Array
    weights: Floats

    def plus(self, other: "WeightedRows") -> "WeightedRows":
        return WeightedRows(np.append(self.rows, other.rows), np.append(self.weights, other.weights))


NO_ROWS = WeightedRows(np.empty(0, np.intp), np.empty(0))


class RowsAtTest:
    """The parts that have reached one test, by the branch that each takes.

    `branches` numbers the children from 0. After them come the parts that stay at the test, and last the gaps.
    """

    def __init__(self, router: Router, columns: Columns, node: int, children: range, parts: WeightedRows) -> None:
        self._children, self._parts = children, parts
        goes_to = router.children_for(columns, node, parts.rows)
        self.branches = np.where(goes_to >= 0, goes_to - children.start, len(children) + (goes_to == EVERY_CHILD))

    def into(self, child: int, share: float) -> WeightedRows:
        """What goes on to a child: its own parts, and this share of each gap."""
        gaps = self._taking(len(self._children) + 1)
        weights = gaps.weights * share
        return self._taking(child - self._children.start).plus(
            WeightedRows(gaps.rows[weights > 0], weights[weights > 0])
        )

    def _taking(self, branch: int) -> WeightedRows:
        order, starts = self._by_branch
        own = order[starts[branch] : starts[branch + 1]]
        return WeightedRows(self._parts.rows[own], self._parts.weights[own])

    @cached_property
    def _by_branch(self) -> tuple[Array, Array]:
        sizes = np.bincount(self.branches, minlength=len(self._children) + 2)
        return np.argsort(self.branches, kind="stable"), np.append(0, sizes.cumsum())


def descend(
    divide: Callable[[int, WeightedRows], Iterator[tuple[int, WeightedRows]]], top: int, parts: WeightedRows
) -> Iterator[tuple[int, WeightedRows]]:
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


class Routed(NamedTuple):
    """Rows that have gone as far as their known values take them."""

    tree: Tree  # with the thresholds for these rows' float types
    columns: Columns
    arrays: list[Array | None]
    stops: Array  # as `apply` gives them


class Tally(NamedTuple):
    ends: Floats  # by node and class: the weight that ends in a leaf, or stays at a test
    staying: dict[int, Array]  # by test, the rows whose category has no branch there


def send_down(tree: Tree, source: Source, options: PredictOptions) -> Routed:
    tree, columns, arrays = encode(tree, source, options)
    return Routed(tree, columns, arrays, route(tree, columns, "nodes", options.n_threads).astype(np.intp))


def rows_by_key(keys: Array) -> Iterator[tuple[int, Array]]:
    """Each distinct key, lowest first, with the positions that hold it."""
    order = np.argsort(keys, kind="stable")
    in_order = keys[order]
    starts = [0, *(np.flatnonzero(in_order[1:] != in_order[:-1]) + 1).tolist(), len(keys)]
    return ((in_order.item(start), order[start:stop]) for start, stop in pairwise(starts) if stop)


def sums_by(keys: Array, values: Floats, n_keys: int = 0) -> Floats:
    return np.asarray(np.bincount(keys, values, n_keys), np.float64)


def summed_upwards(tree: Tree, own: Floats) -> Floats:
    """For each node, its own entry and those of all the nodes below it."""
    total, child_start = own.astype(np.float64), tree.arrays.child_start
    for level in reversed(levels(tree)[:-1]):
        tests = level.start + np.flatnonzero(tree.is_test[level])
        total[tests] += np.add.reduceat(total[: child_start[level.stop]], child_start[tests])
    return total


def levels(tree: Tree) -> list[slice]:
    starts = np.searchsorted(tree.depths, np.arange(tree.depth + 2)).tolist()
    return [slice(start, stop) for start, stop in pairwise(starts)]


def tally(routed: Routed, labels: Array, n_classes: int, weights: Floats, *, new_shares: bool) -> Tally:
    """A row that meets a gap is shared as in `predict` or, with `new_shares`, as these rows' known values go."""
    tree, stops = routed.tree, routed.stops
    halts = tree.is_test[stops]
    ends = sums_by(stops * n_classes + labels, weights * ~halts, tree.n_nodes * n_classes)
    result = Tally(ends.reshape(-1, n_classes), {})
    if len(halted := np.flatnonzero(halts & (weights > 0))):
        _Sharing(routed, labels, weights, halted, new_shares, result).run()
    return result


class _Sharing:
    """Takes the rows that halt at a test on from there."""

    def __init__(
        self, routed: Routed, labels: Array, weights: Floats, halted: Array, new_shares: bool, result: Tally
    ) -> None:
        tree, stops = routed.tree, routed.stops
        self._tree, self._columns, self._labels, self._result = tree, routed.columns, labels, result
        self._halting = {
            node: WeightedRows(halted[own], weights[halted[own]]) for node, own in rows_by_key(stops[halted])
        }
        self._whole_weight = (  # of the rows that reach each node without meeting a gap
            summed_upwards(tree, sums_by(stops, weights, tree.n_nodes)) if new_shares else None
        )

    def run(self) -> None:
        for top in list(self._halting):  # Those above come first, and may take in those below.
            if top in self._halting:
                deque(descend(self._divide, top, NO_ROWS), maxlen=0)

    def _divide(self, node: int, parts: WeightedRows) -> Iterator[tuple[int, WeightedRows]]:
        """Count what ends at the test or in its leaves, and give what goes on to each other child."""
        tree, ends = self._tree, self._result.ends
        rows, weights = parts = parts.plus(self._halting.pop(node, NO_ROWS))
        children = tree.child_ids(node)
        below, n_classes = slice(children.start, children.stop), ends.shape[1]
        fork = RowsAtTest(tree.router, self._columns, node, children, parts)
        table = sums_by(fork.branches * n_classes + self._labels[rows], weights, (len(children) + 2) * n_classes)
        known, gaps = table[:-n_classes].reshape(-1, n_classes), table[-n_classes:]
        if known[-1].any():
            self._result.staying[node] = rows[fork.branches == len(children)]
        shares = self._shares(below, known)
        known += shares[:, np.newaxis] * gaps
        ends[node] += known[-1]
        ends[below] += known[:-1] * ~tree.is_test[below, np.newaxis]
        for position in np.flatnonzero(tree.is_test[below]).tolist():
            if len((onward := fork.into(children[position], shares[position])).rows):
                yield children[position], onward

    def _shares(self, children: slice, known: Floats) -> Floats:
        """For each child, and last for the rows that stay. With no known row to go by, the tree's own."""
        sizes = np.zeros(len(known))
        if self._whole_weight is not None:
            sizes[:-1] = self._whole_weight[children]
            sizes += known.sum(axis=1)
        if not sizes.any():
            sizes[:-1] = self._tree.weights[children]
        return np.asarray(sizes / sizes.sum())
