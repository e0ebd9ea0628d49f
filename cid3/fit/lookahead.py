"""Searches for the best CART tree with a budget of leaves. docs/rules.md states the steps.

A tree is a list of tests, each after the one above it. What has been learned about a node is kept, since many
trials share it; its rows are not, and are divided again when they are needed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from cid3._growth.grower import OpenNodes, Trial, TrialGrower
from cid3._native.runtime import StopSignal
from cid3.fit.best_first import grow_best_first
from cid3.runtime import tuning
from cid3.runtime.threads import run_with
from cid3.tree import EPSILON

FEATURES_AT_ROOT = 24
FEATURES_BELOW = 4
FEW_CATEGORIES = 10
FINALISTS = 6
HEAT_LEAVES = 3  # to which every trial is grown, to find the finalists
REVISED_DEPTHS = 4

T = TypeVar("T")


@dataclass(eq=False, slots=True)
class Node:
    above: Test | None
    depth: int
    rows: OpenNodes | None = None
    is_stopped: bool = False  # by the rules, whatever it offers
    is_searched: bool = False
    offer: Test | None = None
    keeps_rows: bool = False  # when it is divided, because other tests are to be tried on it


@dataclass(eq=False, slots=True)
class Test:
    node: Node
    split: Trial
    score: float
    children: tuple[Node, ...] = ()


class _Explorer:
    """One thread's way down the tree: it divides nodes, and finds what their children offer."""

    def __init__(self, grower: TrialGrower) -> None:
        self.grower = grower

    def grow(self, first: Test, n_leaves: int, tolerance: float) -> list[Test]:
        """The tests that best-first growth makes, from this one on. Only its own node keeps its rows."""
        tests = grow_best_first([first], n_leaves - 1, tolerance, self.offers_below)
        _forget_rows(tests)
        return tests

    def offers_below(self, test: Test) -> Iterator[Test]:
        return filter(None, map(self.offer, test.children or self.divide(test)))

    def offer(self, node: Node) -> Test | None:
        if not node.is_searched and not node.is_stopped:
            split = self.grower.best_trial(node.rows or self.rows(node))
            node.is_searched, node.offer = True, Test(node, split, split.score) if split else None
        return node.offer

    def rows(self, node: Node) -> OpenNodes:
        undivided, top = [], node
        while top.rows is None and top.above is not None:
            undivided.append(top.above)
            top = top.above.node
        for test in reversed(undivided):
            self.divide(test)
        assert node.rows is not None
        return node.rows

    def divide(self, test: Test) -> tuple[Node, ...]:
        node, depth = test.node, test.node.depth + 1
        first, second = self.grower.children(node.rows or self.rows(node), test.split)
        if test.children:
            test.children[0].rows, test.children[1].rows = first, second
        else:
            test.children = Node(test, depth, first, first is None), Node(test, depth, second, second is None)
        if not node.keeps_rows:
            node.rows = None
        return test.children


class BudgetSearch:
    def __init__(self, growers: Sequence[TrialGrower], roots: list[OpenNodes], stop: StopSignal) -> None:
        """There is a grower for each thread. There are several roots below fixed tests, and they share the budget."""
        self._explorers, self._stop = [_Explorer(grower) for grower in growers], stop
        self._roots = [Node(None, 0, rows) for rows in roots]

    def grow(self, n_tests: int, lookahead: bool, progress: Callable[[float], None]) -> None:
        """Leave the best tree found in the growers' linked tree."""
        explorer = self._explorers[0]
        offers = list(filter(None, map(explorer.offer, self._roots))) if n_tests > 0 else []
        if not offers:
            return
        if lookahead and len(self._roots) == 1:
            self._revise_all([(offers, n_tests + 1)], n_tests, progress)
            return
        tolerance = sum(EPSILON * explorer.grower.loss(explorer.rows(root)) for root in self._roots)
        for root in self._roots:
            root.keeps_rows = lookahead
        tests = grow_best_first(offers, n_tests, tolerance, explorer.offers_below)
        if not tests[-1].children:  # The others were made when their children were searched.
            explorer.divide(tests[-1])
        _forget_rows(tests)
        if lookahead:
            self._revise_all([(tree, len(tree) + 1) for tree in _subtrees(self._roots, tests)], n_tests, progress)

    def _revise_all(
        self, pending: list[tuple[list[Test], int]], n_tests: int, progress: Callable[[float], None]
    ) -> None:
        """Revise trees with their budgets, from the top down. A node's last division is the one that stays."""
        explorer, n_settled = self._explorers[0], 0
        while pending:
            tree, budget = pending.pop()
            below = []
            if tree[0].node.depth < REVISED_DEPTHS:
                first, *others = self._revise(tree, budget)
                first.node.keeps_rows = False
                tree, below = [first], _subtrees(first.children, others)
            for test in tree:
                explorer.divide(test)
            _forget_rows(tree, but=[subtree[0].node for subtree in below])
            pending += [(subtree, len(subtree) + 1) for subtree in below]
            n_settled += len(tree)
            progress(n_settled / (n_tests + 1))

    def _revise(self, current: list[Test], budget: int) -> list[Test]:
        node, grower = current[0].node, self._explorers[0].grower
        rows, node.keeps_rows = self._explorers[0].rows(node), True
        grower.best_trial(rows)  # which leaves the node its tables, for every trial to start from
        tolerance = EPSILON * grower.loss(rows)
        explorers = self._explorers if rows.n_items >= tuning.ROWS_TO_TRY_APART else self._explorers[:1]
        known = {test.split.key: test for test in (node.offer, current[0]) if test}

        def tests_of(splits: list[Trial | None]) -> list[Test]:
            tests = [known.setdefault(each.key, Test(node, each, each.score)) for each in splits if each]
            return list(dict.fromkeys(tests))

        def grown(trials: list[Test], n_leaves: int) -> list[list[Test]]:
            tasks = [partial(_Explorer.grow, first=each, n_leaves=n_leaves, tolerance=tolerance) for each in trials]
            return run_with(explorers, tasks, self._stop)

        offers = [
            (feature, score)
            for feature, score, n_grouped in grower.scores(rows)
            if score >= 0 or n_grouped <= FEW_CATEGORIES  # Many categories save errors by chance.
        ]
        offers = _ranked(offers, lambda offer: offer[1], tolerance, FEATURES_BELOW if node.depth else FEATURES_AT_ROOT)
        trials = tests_of([split for feature, _ in offers for split in grower.trials(rows, feature, budget > 2)])
        if budget > 2 and len(trials) > FINALISTS:
            heats = dict(zip(trials, map(_charged_saving, grown(trials, HEAT_LEAVES)), strict=True))
            trials = _ranked(trials, heats.__getitem__, tolerance, FINALISTS)
        # A root comes with its first test alone, so that best-first growth can run beside its rivals.
        unfinished = current if len(current) + 1 < budget else []
        trees = {tree[0]: tree for tree in grown(list(dict.fromkeys(unfinished + trials)), budget)}
        current = trees[current[0]] if unfinished else current
        for trial in trials:
            current = _better(current, trees[trial], tolerance)
        cuts = [below[0].split for below in _subtrees(current[0].children, current[1:])]
        moved = [grower.trial_at(rows, cut.feature, cut.threshold) for cut in cuts if math.isfinite(cut.threshold)]
        for rival in grown(tests_of(moved), budget):
            current = _better(current, rival, tolerance)
        return current


def _forget_rows(tests: list[Test], but: Sequence[Node] = ()) -> None:
    for test in tests:
        for child in test.children:
            if child not in but:
                child.rows = None


def _subtrees(nodes: Sequence[Node], tests: list[Test]) -> list[list[Test]]:
    """The tests at and below each of the nodes that has any."""
    subtrees: dict[Node, list[Test]] = {node: [] for node in nodes}
    home: dict[Test | None, list[Test]] = {}
    for test in tests:
        home[test] = subtrees[test.node] if test.node in subtrees else home[test.node.above]
        home[test].append(test)
    return [subtree for subtree in subtrees.values() if subtree]


def _saving(tree: list[Test]) -> float:
    """How much lower its objective is than that of one leaf."""
    return sum(test.split.saving for test in tree)


def _charged_saving(tree: list[Test]) -> float:
    return sum(test.split.saving - test.split.charge for test in tree)


def _better(current: list[Test], rival: list[Test], tolerance: float) -> list[Test]:
    wins = (
        _charged_saving(rival) > _charged_saving(current) + tolerance and _saving(rival) >= _saving(current) - tolerance
    )
    return rival if wins else current


def _ranked(items: list[T], merit: Callable[[T], float], tolerance: float, most: int) -> list[T]:
    """The best, again and again: the first that is tied with the highest."""
    merits = {index: merit(item) for index, item in enumerate(items)}
    ranked: list[T] = []
    while merits and len(ranked) < most:
        bar = max(merits.values()) - tolerance
        index = next(index for index, value in merits.items() if value >= bar)
        del merits[index]
        ranked.append(items[index])
    return ranked
