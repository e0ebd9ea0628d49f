"""Counts labelled rows in a finished tree. The router says where each one goes."""

from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cid3._native.runtime import Columns
from cid3._typing import Array, Floats
from cid3.fit.sharing import NO_PARTS, Fork, Parts, descend
from cid3.model.prediction import PredictOptions, encode, route
from cid3.table.containers import Source
from cid3.tree import Tree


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
        self._halting = {node: Parts(halted[own], weights[halted[own]]) for node, own in rows_by_key(stops[halted])}
        self._whole_weight = (  # of the rows that reach each node without meeting a gap
            summed_upwards(tree, sums_by(stops, weights, tree.n_nodes)) if new_shares else None
        )

    def run(self) -> None:
        for top in list(self._halting):  # Those above come first, and may take in those below.
            if top in self._halting:
                deque(descend(self._divide, top, NO_PARTS), maxlen=0)

    def _divide(self, node: int, parts: Parts) -> Iterator[tuple[int, Parts]]:
        """Count what ends at the test or in its leaves, and give what goes on to each other child."""
        tree, ends = self._tree, self._result.ends
        rows, weights = parts = parts.plus(self._halting.pop(node, NO_PARTS))
        children = tree.child_ids(node)
        below, n_classes = slice(children.start, children.stop), ends.shape[1]
        fork = Fork(tree.router, self._columns, node, children, parts)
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
