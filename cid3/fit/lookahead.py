"""Searches for the best CART tree with a budget of leaves. docs/rules.md states the steps.

A tree is a list of tests, each after the one above it. What has been learned about a node is kept, since many
trials share it; its rows are not, and are divided again when they are needed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from cid3._growth.grower import OpenNodes, TrialGrower
from cid3.fit.best_first import best_first, grow_best_first
from cid3.tree import EPSILON

if TYPE_CHECKING:
    from cid3._growth.grower import Trial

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
    tests: dict[tuple[int, ...], Test] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Test:
    node: Node
    split: Trial
    score: float
    children: tuple[Node, ...] = ()


class BudgetSearch:
    def __init__(self, grower: TrialGrower, roots: list[OpenNodes]) -> None:
        """There are several roots below fixed tests. They share the budget."""
        self._grower = grower
        self._roots = [Node(None, 0, rows) for rows in roots]
        self._anchor: Node | None = None  # Its rows are kept, as are the roots'.
        self._holding: list[Node] = []

    def grow(self, n_tests: int, lookahead: bool, progress: Callable[[float], None]) -> None:
        """Leave the best tree found in the grower's linked tree."""
        if n_tests < 1 or not self._roots:
            return
        tests = grow_best_first(
            filter(None, map(self._offer, self._roots)),
            n_tests,
            sum(map(self._tolerance, self._roots)),
            self._offers_below,
        )
        if not lookahead:
            if (
                tests and not tests[-1].children
            ):  # Each of the others was made when its children were searched.
                self._divide(tests[-1])
            return
        pending = [
            (tree, n_tests + 1 if len(self._roots) == 1 else len(tree) + 1)
            for tree in _subtrees(self._roots, tests)
        ]
        settled = []
        while pending:
            subtree = self._revise(*pending.pop())
            settled.append(subtree[0])
            for below in _subtrees(subtree[0].children, subtree[1:]):
                if below[0].node.depth < REVISED_DEPTHS:
                    pending.append((below, len(below) + 1))
                else:
                    settled += below
            progress(len(settled) / (n_tests + 1))
        self._anchor = None
        self._forget_rows()
        for test in settled:
            self._divide(test)

    def _revise(self, current: list[Test], budget: int) -> list[Test]:
        node = current[0].node
        rows, tolerance = self._rows(node), self._tolerance(node)
        self._anchor = node
        n_features = FEATURES_BELOW if node.depth else FEATURES_AT_ROOT
        offers = [
            (feature, score)
            for feature, score, n_grouped in self._grower.scores(rows)
            if score >= 0 or n_grouped <= FEW_CATEGORIES  # Many categories save errors by chance.
        ]
        offers = _ranked(offers, lambda offer: offer[1], tolerance, n_features)
        trials = [
            self._test(node, split)
            for feature, _ in offers
            for split in self._grower.trials(rows, feature, budget > 2)
        ]
        trials = list(dict.fromkeys(trials))
        if budget > 2 and len(trials) > FINALISTS:
            heats = {trial: _charged_saving(self._finish(trial, HEAT_LEAVES, tolerance)) for trial in trials}
            trials = _ranked(trials, heats.__getitem__, tolerance, FINALISTS)
        for trial in trials:
            current = _better(current, self._finish(trial, budget, tolerance), tolerance)
        for below in _subtrees(current[0].children, current[1:]):
            feature, threshold = below[0].split["feature"], below[0].split["threshold"]
            if math.isfinite(threshold) and (split := self._grower.trial_at(rows, feature, threshold)):
                current = _better(
                    current, self._finish(self._test(node, split), budget, tolerance), tolerance
                )
        return current

    def _finish(self, first: Test, n_leaves: int, tolerance: float) -> list[Test]:
        self._forget_rows()
        return best_first(first, n_leaves, tolerance, self._offers_below)

    def _offers_below(self, test: Test) -> Iterator[Test]:
        return filter(None, map(self._offer, test.children or self._divide(test)))

    def _offer(self, node: Node) -> Test | None:
        if not node.is_searched and not node.is_stopped:
            split = self._grower.best_trial(self._rows(node))
            node.is_searched, node.offer = True, split and self._test(node, split)
        return node.offer

    def _test(self, node: Node, split: Trial) -> Test:
        key = (split["feature"], split["position"], split["leader"], split["gap_branch"])
        return node.tests.setdefault(key, Test(node, split, split["removed"] - split["charge"]))

    def _tolerance(self, node: Node) -> float:
        return EPSILON * self._grower.loss(self._rows(node))

    def _rows(self, node: Node) -> OpenNodes:
        undivided, top = [], node
        while top.rows is None and top.above is not None:
            undivided.append(top.above)
            top = top.above.node
        for test in reversed(undivided):
            self._divide(test)
        assert node.rows is not None
        return node.rows

    def _divide(self, test: Test) -> tuple[Node, ...]:
        node = test.node
        parts = self._grower.children(self._rows(node), test.split)
        test.children = test.children or tuple(
            Node(test, node.depth + 1, is_stopped=rows is None) for rows in parts
        )
        for child, rows in zip(test.children, parts, strict=True):
            child.rows = rows
        self._holding += test.children
        if node is not self._anchor and node.above is not None:
            node.rows = None
        return test.children

    def _forget_rows(self) -> None:
        for node in self._holding:
            node.rows = node.rows if node is self._anchor else None
        self._holding = [self._anchor] if self._anchor and self._anchor.above else []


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
    return sum(test.split["saving"] for test in tree)


def _charged_saving(tree: list[Test]) -> float:
    return sum(test.split["saving"] - test.split["charge"] for test in tree)


def _better(current: list[Test], rival: list[Test], tolerance: float) -> list[Test]:
    wins = (
        _charged_saving(rival) > _charged_saving(current) + tolerance
        and _saving(rival) >= _saving(current) - tolerance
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
