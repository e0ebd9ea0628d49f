"""CART's pruning: the sizes that a grown tree can be cut to, and the choice among them."""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf, log2, nan, sqrt

from .cart import grow, impurity
from .measures import EPSILON
from .table import Options, Rows, Table
from .tree import Node, leaf_for, leaves, top_down

TOLERANCE = 0.1  # about this many standard errors


@dataclass(frozen=True)
class Size:
    """A row of `pruning_table_`, with its tree."""

    tree: Node
    leaves: int
    alpha: float
    training_error: float
    cv_error: float = nan


def worth(test: Node, options: Options) -> float:
    gain = max(test.loss - sum(child.loss for child in test.children), 0.0)
    if options.pruning is None or (options.max_leaf_nodes is not None and not options.risk) or not options.charge:
        return gain
    return gain - test.charge - (impurity(test) if options.regression else 0)


class Pruner:
    """Finds each test's alpha in the tree under `root`. `whole` is the root of the whole training table."""

    def __init__(self, root: Node, whole: Node, options: Options) -> None:
        self.root, self.margin = root, EPSILON * impurity(whole)
        self.alphas: dict[Node, float] = {}
        tests = {node: worth(node, options) for node in reversed(top_down(root)) if node.children}
        while tests:
            total, size = dict[Node, float](), dict[Node, int]()
            for test, own in tests.items():  # children first
                total[test] = own + sum(total.get(child, 0) for child in test.children)
                size[test] = 1 + sum(size.get(child, 0) for child in test.children)
            strengths = {test: total[test] / size[test] for test in tests}
            weakest = min(strengths, key=strengths.__getitem__)
            for node in top_down(weakest):
                if tests.pop(node, None) is not None:
                    self.alphas[node] = max(strengths[weakest], 0.0) / sum(root.counts)

    def pruned(self, alpha: float) -> Node:
        """A copy of the tree without the tests whose alpha is at most this."""
        pairs = [(self.root, replace(self.root))]
        for node, copy in pairs:
            if node.children and self.alphas[node] > alpha + self.margin:
                copy.children = [replace(child) for child in node.children]
                pairs += zip(node.children, copy.children, strict=True)
            else:
                copy.make_leaf()
        return pairs[0][1]


def squared_error(root: Node, rows: Rows, table: Table) -> float:
    total = 0.0
    for row, weight in rows:
        leaf = leaf_for(root, [column[row] for column in table.columns])
        if table.targets is not None and leaf.mean is not None:
            total += weight * (table.targets[row] - leaf.mean) ** 2
        else:
            shares = [count / sum(leaf.counts) for count in leaf.counts]
            total += weight * sum((share - (k == table.labels[row])) ** 2 for k, share in enumerate(shares))
    return total


def pruning_path(root: Node, table: Table, options: Options) -> list[Size]:
    pruner, alphas = Pruner(root, root, options), [0.0]
    for alpha in sorted(pruner.alphas.values()):
        if alpha > alphas[-1] + pruner.margin:
            alphas.append(alpha)
    return [
        Size(tree, len(leaves(tree)), alpha, squared_error(tree, root.rows, table) / sum(root.counts))
        for alpha, tree in zip(alphas, map(pruner.pruned, alphas), strict=True)
    ]


def cross_validate(
    path: list[Size], whole: Node, folds: list[tuple[Rows, Rows]], table: Table, options: Options
) -> list[Size]:
    """The path with its held-out errors filled in."""
    errors = [0.0] * len(path)
    for training, held_out in folds:
        pruner = Pruner(grow(table, training, options), whole, options)
        for position, alpha in enumerate(_midway(path)):
            errors[position] += squared_error(pruner.pruned(alpha), held_out, table)
    judged = sum(weight for _, held_out in folds for _, weight in held_out)
    return [replace(size, cv_error=e / judged) for size, e in zip(path, errors, strict=True)]


def choose(path: list[Size], training_share: float) -> Size:
    """Find the smallest size that is nearly as good as the best, and allow for the whole table's greater weight."""
    root = path[-1].tree
    allowed = min(size.cv_error for size in path) * (1 + TOLERANCE / sqrt(sum(root.counts)))
    pairs = zip(path, _midway(path), strict=True)
    alpha = [alpha for size, alpha in pairs if size.cv_error <= allowed + EPSILON * path[-1].cv_error][-1]
    return [size for size in path if size.alpha <= alpha * training_share + EPSILON * impurity(root)][-1]


def price(root: Node, table: Table, bits: int = 2) -> float:
    """Give the alpha that a risk tree's tests must reach: some bits, and those that name a column."""
    return (bits + log2(len(table.names))) / sum(root.counts)


def choose_for_risk(path: list[Size], table: Table) -> Size:
    """Find the largest size that pays the price, and that the folds do not clearly speak against."""
    root = path[-1].tree
    first = max(i for i, size in enumerate(path) if size.alpha <= price(root, table) + EPSILON * impurity(root))
    allowed = min(size.cv_error for size in path[first:]) * (1 + 2 / sqrt(sum(root.counts)))
    return next(size for size in path[first:] if size.cv_error <= allowed + EPSILON * path[-1].cv_error)


def _midway(path: list[Size]) -> list[float]:
    return [sqrt(size.alpha) * sqrt(smaller.alpha) for size, smaller in pairwise(path)] + [inf]
