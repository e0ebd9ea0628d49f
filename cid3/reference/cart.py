"""Grows a CART tree, always splitting the leaf that has the most to gain."""

from dataclasses import dataclass, replace
from math import floor, inf, sqrt

from .measures import EPSILON, error, first_best
from .table import Options, Rows, Table
from .tree import Node, divide, leaves
from .two_way import Division, class_loss, offers, residuals

NO_SPREAD = 1e-18  # A variance this small a part of the root's is rounding error.


def new_node(table: Table, rows: Rows, depth: int, options: Options) -> Node:
    node = Node(table.counts(rows), rows=rows, depth=depth)
    if table.targets is None:
        node.loss = class_loss(node.counts, options)
    else:
        errors = residuals(node, table)
        node.mean = table.targets[rows[0][0]] - errors[0]
        node.loss = sum(weight * e * e for (_, weight), e in zip(rows, errors, strict=True))
    return node


def impurity(node: Node) -> float:
    return node.loss / sum(node.counts)


@dataclass
class Grower:
    """The limits that hold under one root."""

    table: Table
    options: Options
    root: Node

    def __post_init__(self) -> None:
        rows = 0 if self.options.min_samples_leaf == 1 else self.options.min_samples_leaf
        share = self.options.min_weight_fraction_leaf * sum(self.root.counts)
        step = EPSILON * (sqrt(impurity(self.root)) if self.options.regression else 1)
        self.options = replace(self.options, min_samples_leaf=max(rows, share), least_step=step)

    def gains_enough(self, division: Division, node: Node) -> bool:
        return division.gain >= self.options.min_impurity_decrease * sum(self.root.counts) - EPSILON * node.loss

    def offers(self, node: Node) -> list[Division]:
        if self.options.regression:
            is_pure = impurity(node) <= NO_SPREAD * impurity(self.root)
        else:
            is_pure = error(node.counts) <= EPSILON
        limit = self.options.min_samples_split
        is_small = len(node.rows) < (limit if limit > 1 else limit * len(self.table.labels))
        stops = is_pure or is_small or node.depth == self.options.max_depth
        return [] if stops else offers(node, self.table, self.options)

    def split(self, node: Node, division: Division) -> None:
        node.make_leaf()
        node.feature, node.charge, node.groups = division.feature, division.charge, division.groups or []
        node.threshold, node.gap_child = division.threshold, division.gap_child
        if node.threshold is not None and (scale := self.table.spaces[node.feature]):
            size = floor(node.threshold) + 1
            node.threshold, node.groups = None, [scale[:size], scale[size:]]
        if node.threshold is None and not node.groups:  # "is missing"
            node.other_child = 0
        for rows in divide(node, self.table.columns[node.feature], node.rows):
            node.children.append(new_node(self.table, rows, node.depth + 1, self.options))
        for child, sibling in zip(node.children, reversed(node.children), strict=True):
            (lower, upper), middle = node.bounds, (child.answer + sibling.answer) / 2
            child.bounds = node.bounds
            if division.place and division.feature in self.table.signs:
                child.bounds = (lower, middle) if child.answer < middle else (middle, upper)
        heavier = first_best([0, 1], node.shares().__getitem__)
        if node.gap_child is None:
            node.gap_child = heavier
        if node.groups:
            node.other_child = heavier

    def best_first(self, top: Node, budget: float) -> None:
        """Go on growing under `top` until it has `budget` leaves."""
        winners: dict[Node, Division] = {}  # oldest leaf first
        newest = leaves(top)
        n_leaves = len(newest)
        while n_leaves < budget:
            for leaf in newest:
                if found := self.offers(leaf):
                    winner = first_best(found, lambda offer: offer.score, EPSILON * leaf.loss)
                    if self.gains_enough(winner, leaf):
                        winners[leaf] = winner
            if not winners:
                return
            chosen = first_best(list(winners), lambda leaf: winners[leaf].score, EPSILON * top.loss)
            self.split(chosen, winners.pop(chosen))
            newest, n_leaves = chosen.children, n_leaves + 1


def grow(table: Table, rows: Rows, options: Options) -> Node:
    """Without a budget every leaf gets its turn, so the order does not matter."""
    root = new_node(table, rows, 0, options)
    Grower(table, options, root).best_first(root, options.max_leaf_nodes or inf)
    return root
