"""Grows a CART tree, always splitting the leaf that has the most to gain."""

from dataclasses import dataclass, replace
from math import floor, inf, sqrt

from .measures import EPSILON, error, first_best
from .table import Options, PlainTable, Rows
from .tree import PlainNode, divide, leaves
from .two_way import TwoWaySplit, best_splits, class_loss, residuals

NO_SPREAD = 1e-18  # A variance this small a part of the root's is rounding error.


def new_node(table: PlainTable, rows: Rows, depth: int, options: Options) -> PlainNode:
    """Return a leaf for these rows, with their counts, loss and mean."""
    node = PlainNode(table.counts(rows), rows=rows, depth=depth)
    if table.targets is None:
        node.loss = class_loss(node.counts, options)
    else:
        errors = residuals(node, table)
        node.mean = table.targets[rows[0][0]] - errors[0]
        node.loss = sum(weight * e * e for (_, weight), e in zip(rows, errors, strict=True))
    return node


@dataclass
class CARTGrower:
    """Splits the nodes under one root, whose weight and impurity set the limits."""

    table: PlainTable
    options: Options
    root: PlainNode

    def __post_init__(self) -> None:
        rows = 0 if self.options.min_samples_leaf == 1 else self.options.min_samples_leaf
        share = self.options.min_weight_fraction_leaf * sum(self.root.counts)
        step = EPSILON * (sqrt(self.root.impurity) if self.options.regression else 1)
        self.options = replace(self.options, min_samples_leaf=max(rows, share), least_step=step)

    def gains_enough(self, split: TwoWaySplit, node: PlainNode) -> bool:
        return split.gain >= self.options.min_impurity_decrease * sum(self.root.counts) - EPSILON * node.loss

    def best_splits(self, node: PlainNode) -> list[TwoWaySplit]:
        """List the best split of each feature, or none if the node must be a leaf."""
        if self.options.regression:
            is_pure = node.impurity <= NO_SPREAD * self.root.impurity
        else:
            is_pure = error(node.counts) <= EPSILON
        limit = self.options.min_samples_split
        is_small = len(node.rows) < (limit if limit > 1 else limit * len(self.table.labels))
        stops = is_pure or is_small or node.depth == self.options.max_depth
        return [] if stops else best_splits(node, self.table, self.options)

    def apply(self, node: PlainNode, split: TwoWaySplit) -> None:
        """Give a node this test and two new leaves, in place of whatever it had."""
        node.make_leaf()
        node.feature, node.charge, node.groups = split.feature, split.charge, split.groups or []
        node.threshold, node.gap_child = split.threshold, split.gap_child
        if node.threshold is not None and (scale := self.table.categories[node.feature]):  # ordered categories
            size = floor(node.threshold) + 1
            node.threshold, node.groups = None, [scale[:size], scale[size:]]
        if node.threshold is None and not node.groups:  # "is missing"
            node.other_child = 0
        for rows in divide(node, self.table.columns[node.feature], node.rows):
            node.children.append(new_node(self.table, rows, node.depth + 1, self.options))
        for child, sibling in zip(node.children, reversed(node.children), strict=True):
            child.bounds = lower, upper = node.bounds
            if split.neighbours and split.feature in self.table.signs:
                middle = (child.answer + sibling.answer) / 2
                child.bounds = (lower, middle) if child.answer < middle else (middle, upper)
        # What the node never saw goes to the heavier child.
        heavier = first_best([0, 1], node.shares().__getitem__)
        if node.gap_child is None:
            node.gap_child = heavier
        if node.groups:
            node.other_child = heavier

    def best_first(self, top: PlainNode, budget: float) -> None:
        """Go on growing under `top` until it has `budget` leaves."""
        winners: dict[PlainNode, TwoWaySplit] = {}  # oldest leaf first
        newest = leaves(top)
        n_leaves = len(newest)
        while n_leaves < budget:
            for leaf in newest:
                if candidates := self.best_splits(leaf):
                    winner = first_best(candidates, lambda each: each.score, EPSILON * leaf.loss)
                    if self.gains_enough(winner, leaf):
                        winners[leaf] = winner
            if not winners:
                return
            chosen = first_best(list(winners), lambda leaf: winners[leaf].score, EPSILON * top.loss)
            self.apply(chosen, winners.pop(chosen))
            newest, n_leaves = chosen.children, n_leaves + 1


def grow(table: PlainTable, rows: Rows, options: Options) -> PlainNode:
    """Grow the tree of these rows, best first. Without a budget of leaves, the order makes no difference."""
    root = new_node(table, rows, 0, options)
    CARTGrower(table, options, root).best_first(root, options.max_leaf_nodes or inf)
    return root
