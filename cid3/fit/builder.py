"""The builder: sorts and packs the rows, then keeps the threads supplied with batches of open nodes."""

import math
import threading
from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import NamedTuple

import numpy as np

from cid3._kernels.grower import Batch, Grower
from cid3._kernels.nodes import LinkedTree
from cid3._kernels.root import Root
from cid3._kernels.runtime import StopSignal
from cid3._kernels.sort import sorted_list
from cid3._typing import Array, Floats, Mask
from cid3.model.parameters import Settings
from cid3.runtime import tuning
from cid3.runtime.progress import Report
from cid3.runtime.threads import row_ranges, run_all
from cid3.table.training import TrainingTable
from cid3.tree import EPSILON

MANY_VALUES_SHARE = 0.3


class Rules(NamedTuple):
    criterion: str
    group_values: bool
    max_depth: int
    min_split: float
    min_leaf: float
    min_gain: float
    n_weighted_classes: int
    many_values: float


class Verdict(IntEnum):
    """How far a feature got at a node."""

    CANDIDATE = 0
    ONE_VALUE = 1
    SMALL_BRANCHES = 2
    BELOW_PENALTY = 3
    BELOW_MEAN = 4


class FeatureScore(NamedTuple):
    gain: float
    split_information: float
    gain_ratio: float
    threshold: float  # NaN unless a numeric feature has a cut
    groups: list[list[int]] | None
    verdict: int


def rules_for(table: TrainingTable, settings: Settings, included: Mask | None = None) -> Rules:
    weight = table.weight(included)
    many_values, n_weighted_classes = math.inf, len(table.classes)
    if settings.criterion == "c45":
        n_weighted_classes = int(np.count_nonzero(np.bincount(table.labels)))
        limit = max(MANY_VALUES_SHARE * weight - EPSILON, 0.0)
        if (table.schema.arities < limit).any():
            many_values = limit
    min_leaf = max(settings.min_samples_leaf, settings.min_weight_fraction_leaf * weight)
    return Rules(
        settings.criterion,
        settings.group_values,
        settings.max_depth,
        settings.min_samples_split,
        min_leaf,
        settings.min_gain,
        n_weighted_classes,
        many_values,
    )


class Builder:
    """Grows trees on a table or on parts of it. With `reused`, its columns are sorted once for them all."""

    def __init__(self, table: TrainingTable, n_threads: int = 1, *, reused: bool = False) -> None:
        self.table = table
        self.stop = StopSignal()
        self._n_threads = max(
            min(n_threads, len(table.labels) * len(table.arrays) // tuning.CELLS_PER_THREAD), 1
        )
        self._sorted_lists: dict[int, tuple[Array, bool]] | None = {} if reused else None

    def grow(self, rules: Rules, included: Mask | None, report: Report, stage: str) -> LinkedTree:
        report(stage, 0.0)
        root = self._pack(included)
        tree = LinkedTree(len(self.table.classes), self._n_threads)
        growers = [self._grower(root, tree, thread, rules) for thread in range(self._n_threads)]
        weight = self.table.weight(included)
        pending = _PendingBatches(growers[0].open_root(), len(growers))

        def work(grower: Grower) -> None:
            try:
                while (batch := pending.take()) is not None:
                    while batch:
                        grower.advance(batch, tuning.CELLS_PER_STEP)
                        pending.share(batch)
                        report(stage, min(sum(each.settled for each in growers) / weight, 0.99))
                    pending.finish()
            finally:
                pending.close()

        run_all([partial(work, grower) for grower in growers], self._n_threads, self.stop)
        report(stage, 1.0)
        return tree

    def score_root(self, rules: Rules) -> tuple[int | None, list[FeatureScore]]:
        """The feature that the search picks for all the table's rows, and every feature's score."""
        tree = LinkedTree(len(self.table.classes), 1)
        winner, scores = self._grower(self._pack(None), tree, 0, rules).score_root()
        return winner, [FeatureScore(*score) for score in scores]

    def _grower(self, root: Root, tree: LinkedTree, thread: int, rules: Rules) -> Grower:
        return Grower(root, tree, thread, rules, self.stop, tuning.VECTOR_INSTRUCTIONS, tuning.ITEMS_PER_WAVE)

    def _pack(self, included: Mask | None) -> Root:
        table = self.table
        root = Root(table.columns, table.labels, len(table.classes), table.weights, included)
        numeric = [feature for feature, array in enumerate(table.arrays) if array.dtype.kind == "f"]
        ranges = row_ranges(len(table.labels), max(tuning.CELLS_PER_STEP // len(table.arrays), 256))
        tasks: list[Callable[[], object]] = [partial(self._fill_list, root, feature) for feature in numeric]
        tasks += [partial(root.fill_records, start, stop) for start, stop in ranges]
        run_all(tasks, self._n_threads, self.stop)
        return root

    def _fill_list(self, root: Root, feature: int) -> None:
        lists = {} if self._sorted_lists is None else self._sorted_lists
        if feature not in lists:
            lists[feature] = sorted_list(self.table.arrays[feature])
        root.fill_list(feature, *lists[feature])


class _PendingBatches:
    """Batches that wait for a thread. A thread keeps its own batch and gives half away when one is idle."""

    def __init__(self, first: Batch, n_threads: int) -> None:
        self._batches = [first]
        self._n_threads = n_threads
        self._n_busy = 0
        self._closed = False
        self._changed = threading.Condition()

    def take(self) -> Batch | None:
        with self._changed:
            self._changed.wait_for(lambda: self._batches or not self._n_busy or self._closed)
            if self._closed or not self._batches:
                return None
            self._n_busy += 1
            return self._batches.pop()

    def share(self, batch: Batch) -> None:
        if self._n_busy + len(self._batches) < self._n_threads and (half := batch.give_half()):
            with self._changed:
                self._batches.append(half)
                self._changed.notify()

    def finish(self) -> None:
        with self._changed:
            self._n_busy -= 1

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()


def values_at_or_below(ordered: Floats, midpoints: Floats) -> Floats:
    """C4.5's thresholds: for each midpoint, the largest value of the sorted column that is not above it."""
    return ordered[np.searchsorted(ordered, midpoints, side="right") - 1] + 0.0
