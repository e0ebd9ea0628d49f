"""CART's pruning: the sizes that a grown tree can be cut to, and the choice among them."""

from dataclasses import dataclass, replace
from math import log2, nan, sqrt

from .cart import grow
from .measures import EPSILON
from .prune import WeakestLinks, midway
from .table import Options, PlainTable, Rows, total_weight
from .tree import PlainNode, leaf_for, leaves

TOLERANCE = 0.1  # A smaller tree may be worse than the best by about this many standard errors.


@dataclass(frozen=True)
class PrunedTree:
    """One of the trees that pruning can give, with its row of `pruning_table_`."""

    tree: PlainNode
    leaves: int
    alpha: float
    training_error: float
    cv_error: float = nan


def links_by_scores(root: PlainNode, whole: PlainNode, options: Options) -> WeakestLinks:
    """Return the cost-complexity pruning of the CART tree under `root`. `whole` is the whole table's root."""

    def score(test: PlainNode) -> float:
        gain = max(test.loss - sum(child.loss for child in test.children), 0.0)
        if options.pruning is None or (options.max_leaf_nodes is not None and not options.risk) or not options.charge:
            return gain
        return gain - test.charge - (test.impurity if options.regression else 0)

    return WeakestLinks(root, score, EPSILON * whole.impurity)


def squared_error(root: PlainNode, rows: Rows, table: PlainTable) -> float:
    """Return the tree's weighted squared error on these rows. For classes, that is the Brier score."""
    total = 0.0
    for row, weight in rows:
        leaf = leaf_for(root, [column[row] for column in table.columns])
        if table.targets is not None and leaf.mean is not None:
            total += weight * (table.targets[row] - leaf.mean) ** 2
        else:
            shares = [count / sum(leaf.counts) for count in leaf.counts]
            total += weight * sum((share - (k == table.labels[row])) ** 2 for k, share in enumerate(shares))
    return total


def pruning_path(root: PlainNode, table: PlainTable, options: Options) -> list[PrunedTree]:
    """List the trees that rising alphas cut the grown one to, largest first."""
    links, path = links_by_scores(root, root, options), []
    for alpha in links.path():
        tree = links.pruned(alpha)
        error = squared_error(tree, root.rows, table) / sum(root.counts)
        path.append(PrunedTree(tree, len(leaves(tree)), alpha, error))
    return path


def cross_validate(
    path: list[PrunedTree], whole: PlainNode, folds: list[tuple[Rows, Rows]], table: PlainTable, options: Options
) -> list[PrunedTree]:
    """Return the path with its held-out errors filled in."""
    errors = [0.0] * len(path)
    for training, held_out in folds:
        links = links_by_scores(grow(table, training, options), whole, options)
        for position, alpha in enumerate(midway([size.alpha for size in path])):
            errors[position] += squared_error(links.pruned(alpha), held_out, table)
    judged = total_weight([row for _, held_out in folds for row in held_out])
    return [replace(size, cv_error=e / judged) for size, e in zip(path, errors, strict=True)]


def choose(path: list[PrunedTree], training_share: float) -> PrunedTree:
    """Find the smallest size that is nearly as good as the best, and allow for the whole table's greater weight."""
    root = path[-1].tree
    allowed = min(size.cv_error for size in path) * (1 + TOLERANCE / sqrt(sum(root.counts)))
    pairs = zip(path, midway([size.alpha for size in path]), strict=True)
    alpha = [alpha for size, alpha in pairs if size.cv_error <= allowed + EPSILON * path[-1].cv_error][-1]
    return [size for size in path if size.alpha <= alpha * training_share + EPSILON * root.impurity][-1]


def risk_alpha(root: PlainNode, table: PlainTable, bits: int = 2) -> float:
    """Return the alpha that a risk tree's tests must reach: some bits, and those that name a column."""
    return (bits + log2(len(table.names))) / sum(root.counts)


def choose_for_risk(path: list[PrunedTree], table: PlainTable) -> PrunedTree:
    """Find the largest size whose tests reach `risk_alpha`, and that the folds do not clearly speak against."""
    root = path[-1].tree
    first = max(i for i, size in enumerate(path) if size.alpha <= risk_alpha(root, table) + EPSILON * root.impurity)
    allowed = min(size.cv_error for size in path[first:]) * (1 + 2 / sqrt(sum(root.counts)))
    return next(size for size in path[first:] if size.cv_error <= allowed + EPSILON * path[-1].cv_error)
