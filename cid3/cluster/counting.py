"""What a worker does in a pass: it sends a partition's rows down the tree so far, and counts them at some leaves."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from cid3._growth.level_counts import add_counts, count_level, group_items
from cid3._native.runtime import Columns, StopSignal
from cid3._predict import Router
from cid3._typing import Array, Floats, Ints
from cid3.cluster.codebook import CodedRows, Weighting
from cid3.fit.traversal import NO_ROWS, RowsAtTest, WeightedRows, descend
from cid3.tree import TreeArrays

ITEMS_PER_WAVE = 1 << 20


@dataclass
class Request:
    """A *slot* is a position in `leaves`."""

    arrays: TreeArrays  # whose thresholds are codes
    arities: Ints
    leaves: Ints
    n_tabled: int  # Later slots want only their figures.
    origins: Floats | None  # by slot: what a numeric target's deviations are measured from
    fold: int | None = None  # whose rows are left out
    held_out: bool = False  # or are the only ones counted

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "router"}

    @cached_property
    def router(self) -> Router:
        return Router(self.arrays, self.arities, np.arange(self.arrays.counts.shape[1], dtype=np.int32))


class Counts(NamedTuple):
    keys: Array  # as `count_level` gives them
    sums: Floats
    figures: Floats  # by slot: the class weights, or the sums of weight, × deviation, and × its square
    reach: Floats  # by slot: a numeric target's highest value, and the negative of its lowest
    weighting: Weighting


class _Items(NamedTuple):
    """Rows, or shares of rows, and the nodes that they have reached. Without `rows`, each row is there once."""

    nodes: Ints
    rows: Array | None = None
    shares: Floats | None = None


def count_partition(partition: CodedRows, folds: Array | None, request: Request) -> Counts:
    n_rows, arrays = len(partition.labels), request.arrays
    columns = Columns(partition.codes, request.arities.tolist(), n_rows)
    nodes = np.zeros(n_rows, np.int32)
    if len(arrays.feature) > 1:
        request.router.route(columns, None, 0, n_rows, StopSignal(), nodes, None, None)
    if folds is not None and request.fold is not None:
        nodes[(folds == request.fold) != request.held_out] = len(arrays.feature)
    counts = _count(partition, columns, _Items(nodes), request)
    if arrays.gap_child is None:
        for wave in _in_waves(_shared_items(nodes, columns, request)):
            counts = add(counts, _count(partition, columns, wave, request))
    return counts


def add(*parts: Counts) -> Counts:
    keys, sums = reduce(lambda a, b: add_counts(*a, *b), [(part.keys, part.sums) for part in parts])
    figures, reach = np.sum([part.figures for part in parts], 0), np.max([part.reach for part in parts], 0)
    return Counts(keys, sums, figures, reach, max(part.weighting for part in parts))


def _count(partition: CodedRows, columns: Columns, items: _Items, request: Request) -> Counts:
    n_slots, n_classes = len(request.leaves), request.arrays.counts.shape[1]
    slot_of_node = np.full(len(request.arrays.feature) + 1, -1, np.int32)
    slot_of_node[request.leaves] = np.arange(n_slots)
    order, starts = group_items(items.nodes, slot_of_node, n_slots)
    rows = order if items.rows is None else items.rows[order].astype(np.int32)
    weights = None if partition.weights is None else partition.weights.take(rows)
    if items.shares is not None:
        weights = items.shares[order] * (1 if weights is None else weights)
    tabled, sizes = starts[: request.n_tabled + 1], np.diff(starts)
    reach = np.full((n_slots, 2), -np.inf)

    if partition.targets is None or request.origins is None:
        labels = partition.labels.take(rows).astype(np.int32)
        keys, sums = count_level(columns, rows, tabled, labels, weights, None, n_classes)
        cells = np.repeat(np.arange(n_slots) * n_classes, sizes) + labels
        figures = np.bincount(cells, weights, n_slots * n_classes).reshape(n_slots, -1).astype(np.float64)
    else:
        numbers = partition.targets.take(rows)
        weights = np.ones(len(rows)) if weights is None else weights
        deviations = numbers - np.repeat(request.origins, sizes)
        moments = weights * deviations
        keys, sums = count_level(columns, rows, tabled, None, weights, moments, 2)
        figures, firsts = np.zeros((n_slots, 3)), starts[:-1][sizes > 0]
        for column, terms in enumerate((weights, moments, moments * deviations)):
            figures[sizes > 0, column] = np.add.reduceat(terms, firsts)
        reach[sizes > 0, 0] = np.maximum.reduceat(numbers, firsts)
        reach[sizes > 0, 1] = -np.minimum.reduceat(numbers, firsts)
    return Counts(keys, sums, figures, reach, partition.weighting)


def _shared_items(halts: Ints, columns: Columns, request: Request) -> Iterator[tuple[int, Array, Floats]]:
    """The rows that a gap halted at a test go on down every branch. Yields a leaf, rows, and their shares."""
    arrays, wanted = request.arrays, set(request.leaves.tolist())
    tests, weights = np.flatnonzero(arrays.feature >= 0), arrays.counts.sum(axis=1)
    slot_of_node = np.full(len(weights) + 1, -1, np.int32)
    slot_of_node[tests] = np.arange(len(tests))
    halted, starts = group_items(halts, slot_of_node, len(tests))

    def below(node: int, parts: WeightedRows) -> Iterator[tuple[int, WeightedRows]]:
        if node in wanted:
            return
        own = halted[starts[slot_of_node[node]] : starts[slot_of_node[node] + 1]]
        children = range(*arrays.child_start[node : node + 2].tolist())
        fork = RowsAtTest(request.router, columns, node, children, parts.plus(WeightedRows(own, np.ones(len(own)))))
        for child in children:
            if child in wanted or arrays.feature[child] >= 0:
                yield child, fork.into(child, weights[child] / weights[node])

    if len(halted):
        yield from ((node, *parts) for node, parts in descend(below, 0, NO_ROWS) if node in wanted)


def _in_waves(arrivals: Iterator[tuple[int, Array, Floats]]) -> Iterator[_Items]:
    while True:
        wave, size = [], 0
        for arrival in arrivals:
            wave.append(arrival)
            if (size := size + len(arrival[1])) >= ITEMS_PER_WAVE:
                break
        if size == 0:
            return
        leaves, rows, shares = zip(*wave, strict=True)
        nodes = np.repeat(np.array(leaves, np.int32), list(map(len, rows)))
        yield _Items(nodes, np.concatenate(rows), np.concatenate(shares))
