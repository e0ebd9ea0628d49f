"""Grows a tree from count tables alone: it asks the workers for many nodes' tables at once, and `Search` chooses."""

import heapq
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from cid3._growth.grower import midpoint
from cid3._split import Search, Stop, Way
from cid3._typing import Array, Floats
from cid3.cluster.codebook import Weighting
from cid3.cluster.counting import Counts, Request
from cid3.cluster.nodes import Node, Tables, Test, flatten
from cid3.cluster.tasks import PartitionedTable
from cid3.fit.algorithms import rules_for
from cid3.fit.assembly import Grown
from cid3.fit.best_first import best_first
from cid3.fit.cost_complexity import brier_scores, losses
from cid3.fit.risk import settled
from cid3.model.parameters import Settings
from cid3.runtime import tuning
from cid3.tree import EPSILON

BYTES_PER_PASS = 32 << 20  # of tables; a level that has more takes several passes
BYTES_KEPT = 64 << 20  # of parents' tables, to subtract from

_CELL = 2**32 - 1
_NO_CODES = np.empty(0, np.int32)


class Growth:
    """One tree, on all the rows or on those outside a `fold`."""

    def __init__(self, table: PartitionedTable, settings: Settings, fold: int | None = None, prefix: str = "") -> None:
        """Counts and searches the root. `prefix` starts the names of the stages."""
        self._table, self._book, self._fold, self._prefix = table, table.book, fold, prefix
        self._description, self._gini = settings.description, settings.criterion != "entropy"
        self._numeric = numeric = settings.regression
        self._width = 2 if numeric else len(self._book.classes)
        self._bytes_kept = 0
        self._scales = [scale and (scale.lowest(), scale.highest()) for scale in self._book.scales]
        first_counts = np.array([1, self._book.mean_target, 0]) if numeric else np.ones(self._width)
        self.root = root = Node(None, first_counts, _NO_CODES)
        counts = self._count([root], 1, "depth 0")
        (tables,) = self._unpack([root], 1, counts)
        if not numeric:
            root.counts = counts.figures[0]
        weights = None if counts.weighting == Weighting.NONE else np.empty(0)
        self.empty_table = replace(self._book.empty_table(settings), weights=weights)
        root.is_whole = not numeric and counts.weighting != Weighting.FRACTIONS and root.counts.sum() < 2**53
        weight = root.counts[0] if numeric else root.counts.sum()
        self.settings = settings = settled(settings, self.empty_table, root.counts)
        self.rules = rules_for(self.empty_table, settings, weight)
        self._search = Search(self.rules, len(self._book.classes), tuning.VECTOR_INSTRUCTIONS)
        if self._numeric:
            self._search.root_variance = root.counts[2] / root.counts[0]
        self._choose(root, tables)

    def grow_levels(self) -> Grown:
        level = [self.root]
        while level := [node for node in level if node.test]:
            self._search_children(level, f"depth {level[0].depth + 1}")
            level = [child for node in level for child in node.children]
        return self._flatten(lambda node: True)[0]

    def grow_to_budget(self, n_leaves: int) -> Grown:
        """Best first. A pass costs much the same for many nodes as for one, so it also serves the likely next ones."""
        if n_leaves < 2 or self.root.test is None:
            return self._flatten(lambda node: False)[0]
        unopened, n_made = {self.root: None}, 1

        def offers_below(node: Node) -> list[Node]:
            nonlocal n_made
            n_made += 1
            if node in unopened:
                del unopened[node]
                likely = heapq.nlargest(n_leaves - n_made - 1, unopened, key=lambda other: other.score)
                self._search_children([node, *likely], f"leaf {n_made} of {n_leaves}")
                for parent in (node, *likely):
                    unopened.pop(parent, None)
                    unopened.update(dict.fromkeys(child for child in parent.children if child.test))
            return [child for child in node.children if child.test]

        root_loss = losses(self._flatten(lambda node: False)[0].arrays, self._gini)[0]
        made = best_first(self.root, n_leaves, EPSILON * root_loss, offers_below)
        if made[-1] in unopened:
            self._search_children(made[-1:], f"leaf {n_leaves} of {n_leaves}", measure_only=True)
        return self._flatten(set(made).__contains__)[0]

    def held_out_errors(self) -> Floats:
        """For each node of the grown tree, the squared error of its answer on the fold's own rows."""
        (arrays, _), nodes = self._flatten(lambda node: True)
        leaves = np.flatnonzero(arrays.feature < 0)
        figures = self._count([nodes[id] for id in leaves], 0, "held-out rows", held_out=True).figures
        if arrays.means is None:
            arrivals = np.zeros(arrays.counts.shape)
            arrivals[leaves] = figures
            return brier_scores(arrays, arrivals)
        errors, parents, above = np.zeros(len(nodes)), arrays.parents(), leaves
        while len(above):
            offsets = arrays.means[leaves] - arrays.means[above]
            np.add.at(errors, above, figures[:, 2] + offsets * (2 * figures[:, 1] + offsets * figures[:, 0]))
            leaves, figures, above = leaves[above > 0], figures[above > 0], parents[above[above > 0]]
        return errors

    def _search_children(self, parents: Sequence[Node], stage: str, *, measure_only: bool = False) -> None:
        """Give each child its final counts and, unless the rules stop at it, its best test."""
        subtractions, tabled, measured = {}, [], []
        for parent in parents:
            wanted = [child for child in parent.children if not measure_only and self._may_split(child)]
            measured += [child for child in parent.children if self._numeric and child not in wanted]
            largest = max(parent.children, key=lambda child: child.counts.sum())
            if parent.tables is not None and largest in wanted:
                subtractions[parent] = largest
                wanted = [child for child in parent.children if child is not largest]
            else:
                self._release(parent)
            tabled += wanted
        batches = list(self._batches(tabled)) or [[]] * bool(measured)
        for number, batch in enumerate(batches, 1):
            nodes = batch + measured * (number == 1)
            name = f"{stage}, pass {number} of {len(batches)}" if len(batches) > 1 else stage
            for node, tables in zip(
                batch, self._unpack(nodes, len(batch), self._count(nodes, len(batch), name)), strict=True
            ):
                if node.parent is not None and node.parent.tables is not None:
                    keys, sums = node.parent.tables
                    sums[np.searchsorted(keys, tables.keys)] -= tables.sums
                self._choose(node, tables)
        for parent, largest in subtractions.items():
            assert parent.tables is not None
            keys, sums = parent.tables
            self._release(parent)
            is_held = sums.any(axis=1)
            self._choose(largest, Tables(keys[is_held], sums[is_held]))

    def _flatten(self, is_split: Callable[[Node], bool], in_codes: bool = False) -> tuple[Grown, list[Node]]:
        return flatten(self.root, is_split, self._description, in_codes=in_codes)

    def _may_split(self, node: Node) -> bool:
        return self._search.stop_reason(node.counts, sys.maxsize, node.depth) == Stop.NO_STOP

    def _release(self, node: Node) -> None:
        self._bytes_kept -= 0 if node.tables is None else self._bytes_for(len(node.tables.keys))
        node.tables = None

    def _bytes_for(self, n_keys: int) -> int:
        return 8 * n_keys * (1 + self._width)

    def _batches(self, nodes: list[Node]) -> Iterator[list[Node]]:
        batch: list[Node] = []
        size = 0
        for node in nodes:
            if batch and size + self._bytes_for(node.most_keys) > BYTES_PER_PASS:
                yield batch
                batch, size = [], 0
            batch.append(node)
            size += self._bytes_for(node.most_keys)
        if batch:
            yield batch

    def _count(self, nodes: list[Node], n_tabled: int, stage: str, held_out: bool = False) -> Counts:
        above: set[Node] = set()
        for node in nodes:
            while node.parent is not None and node.parent not in above:
                above.add(node := node.parent)
        (arrays, _), flat = self._flatten(above.__contains__, in_codes=True)
        id_of = {node: id for id, node in enumerate(flat)}
        leaves = np.array([id_of[node] for node in nodes], np.int32)
        origins = np.array([node.counts[1] for node in nodes]) if self._numeric else None
        request = Request(arrays, self._book.arities, leaves, n_tabled, origins, self._fold, held_out)
        return self._table.count(request, self._prefix + stage)

    def _unpack(self, nodes: list[Node], n_tabled: int, counts: Counts) -> Iterator[Tables]:
        """The first nodes' tables. A numeric target's counts, which were estimates, are put right."""
        corrections = np.zeros(len(nodes))
        for slot, node in enumerate(nodes if self._numeric else []):
            (weight, moment, squares), (highest, lowest) = counts.figures[slot], counts.reach[slot] * (1, -1)
            corrections[slot] = moment / weight
            error = max(squares - moment * corrections[slot], squares * np.finfo(float).eps)
            figures = (highest, 0) if highest == lowest else (node.counts[1] + corrections[slot], error)
            node.counts = np.array([weight, *figures])
        n_features = len(self._book.arities)
        edges = np.searchsorted(counts.keys, np.arange(n_features * n_tabled + 1, dtype=np.int64) << 32)
        for slot in range(n_tabled):
            starts, sizes = edges[slot:-1:n_tabled], np.diff(edges)[slot::n_tabled]
            picked = np.arange(sizes.sum()) + np.repeat(starts - (sizes.cumsum() - sizes), sizes)
            features, sums = np.repeat(np.arange(n_features, dtype=np.int64), sizes), counts.sums[picked]
            if self._numeric:
                sums[:, 1] -= sums[:, 0] * corrections[slot]
            yield Tables(features << 32 | counts.keys[picked] & _CELL, sums)

    def _choose(self, node: Node, tables: Tables) -> None:
        if not self._may_split(node):
            return
        edges = np.searchsorted(tables.keys, np.arange(len(self._book.arities) + 1, dtype=np.int64) << 32)
        by_feature, codes = [], []
        for start, stop in pairwise(edges.tolist()):
            has_gaps, sums = tables.keys[start] & _CELL == 0, tables.sums[start:stop]
            by_feature.append(sums if has_gaps else np.vstack([np.zeros(self._width), sums]))
            codes.append(tables.keys[start + has_gaps : stop])
        winner, splits = self._search.best_split(by_feature, node.counts[2] if self._numeric else 0)
        if winner is None:
            return
        split, table, held = splits[winner], by_feature[winner], (codes[winner] & _CELL) - 1
        thresholds = (math.inf,) * 2 if split["tests_gaps"] else self._thresholds(winner, held, split["position"])
        gap, branches = split["gap_branch"], split["branches"]
        node.test = Test(winner, *thresholds, gap, split["other_branch"], split["removed"], split["charge"])
        order = np.argsort(branches, kind="stable")
        ends = np.cumsum(np.bincount(branches, minlength=2))
        sums = np.array([table[1 + own].sum(axis=0) for own in np.split(order, ends[:-1])])
        if gap >= 0:
            sums[gap] += table[0]
        else:
            sums += table[0] * (sums.sum(axis=1) / sums.sum())[:, None]
        is_whole = node.is_whole and (gap >= 0 or not table[0].any())
        for counts, own in zip(sums, np.split(held[order], ends[:-1]), strict=True):
            if self._numeric:  # The squared error is not known until the child is counted.
                counts = np.array([counts[0], node.counts[1] + counts[1] / counts[0], math.inf])
            most_keys = len(tables.keys)
            if is_whole:
                most_keys = int(np.minimum(np.diff(edges), counts.sum()).sum())
            listed = own if math.isnan(thresholds[0]) else _NO_CODES
            node.children.append(Node(node, counts, listed, node.depth + 1, most_keys, is_whole))
        size = self._bytes_for(len(tables.keys))
        if is_whole and self._bytes_kept + size <= BYTES_KEPT and any(map(self._may_split, node.children)):
            node.tables, self._bytes_kept = tables, self._bytes_kept + size

    def _thresholds(self, feature: int, held: Array, position: int) -> tuple[float, float]:
        """In the column's own units, and in codes."""
        if self.rules.ways[feature] != Way.BY_CUT:
            return math.nan, math.nan
        low, high = held[position - 1 : position + 1].tolist()
        if (scale := self._scales[feature]) is None:  # ordered categories
            return (midpoint(low, high),) * 2
        lowest, highest = scale
        threshold = midpoint(highest[low], lowest[high])
        return threshold, float(np.searchsorted(highest, threshold, "right") - 1)
