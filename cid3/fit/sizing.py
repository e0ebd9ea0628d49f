"""The arithmetic of cost-complexity pruning: the sizes that a tree can be cut to, and their errors."""

import numpy as np

from cid3 import _prune
from cid3._split import impurities
from cid3._typing import Array, Floats
from cid3.fit.pruning import FIXED_SAVING, LARGEST_ALPHA, cut
from cid3.model.prediction import route
from cid3.model.storage import PruningRow, Unpruned
from cid3.table.training import TrainingTable
from cid3.tree import EPSILON, Tree, TreeArrays


def losses(arrays: TreeArrays, gini: bool) -> Floats:
    """Each node's impurity times its weight. With `gini`, that is its squared error for classes too."""
    if arrays.squared_errors is not None:
        return arrays.squared_errors
    return np.asarray(impurities(arrays.counts, gini) * np.einsum("ij->i", arrays.counts))


def with_alphas(arrays: TreeArrays, charges: Floats, gini: bool, table_weight: float, *, charged: bool) -> Unpruned:
    """Give each node its alpha: the lowest price per leaf, in loss, at which pruning makes it a leaf."""
    loss = losses(arrays, gini)
    savings = np.maximum(_savings(arrays, loss), 0)
    if charged:
        savings -= charges if arrays.means is None else charges + loss / arrays.counts[:, 0]
    return _weakest_links(arrays, savings, charges, table_weight)


def with_error_alphas(arrays: TreeArrays, charges: Floats) -> Unpruned:
    """Give each node its alpha as ID3 and C4.5 have it: a price per leaf in training error rate."""
    savings = _savings(arrays, _prune.errors(arrays.counts))
    return _weakest_links(arrays, savings, charges, float(arrays.counts[0].sum()))


def _savings(arrays: TreeArrays, as_leaf: Floats) -> Floats:
    return as_leaf - _prune.sums_of_children(arrays.child_start, as_leaf)


def _weakest_links(arrays: TreeArrays, savings: Floats, charges: Floats, weight: float) -> Unpruned:
    savings[charges < 0] = FIXED_SAVING  # A negative charge marks a fixed test.
    return Unpruned(arrays, np.maximum(_prune.link_strengths(arrays.child_start, savings), 0) / weight)


def alpha_margin(arrays: TreeArrays, gini: bool) -> float:
    """Alphas closer than this are tied. `arrays` is a tree of the whole table."""
    root = TreeArrays(*(None if figures is None else figures[:1] for figures in arrays))  # type: ignore[arg-type]
    return float(EPSILON * losses(root, gini)[0] / root.counts.sum())


def pruned_at(grown: Unpruned, alpha: float, margin: float) -> Unpruned:
    made_leaf = grown.alphas <= min(alpha, LARGEST_ALPHA) + margin
    alive = np.flatnonzero(_prune.survivors(grown.arrays.child_start, made_leaf))
    return Unpruned(cut(grown.arrays, made_leaf), (grown.alphas * ~made_leaf)[alive])


def alpha_path(grown: Unpruned, margin: float) -> Floats:
    """0, then each alpha at which the tree gets smaller."""
    return _prune.spaced(np.sort(grown.alphas[(grown.alphas > 0) & (grown.alphas < LARGEST_ALPHA)]), margin)


def pruning_table(grown: Unpruned, margin: float, cv_errors: Floats | None = None) -> list[PruningRow]:
    """From the largest size to the root alone."""
    arrays, path = grown.arrays, alpha_path(grown, margin)
    sizes = Sizes(grown, path + margin)
    n_leaves, errors = sizes.sums(np.ones(len(grown.alphas))), sizes.sums(losses(arrays, True))
    weight = arrays.counts[0].sum()
    held_out = [None] * len(path) if cv_errors is None else (np.maximum(cv_errors, 0) / weight).tolist()
    training = (np.maximum(errors, 0) / weight).tolist()
    return list(zip(n_leaves.astype(int).tolist(), path.tolist(), training, held_out, strict=True))


def held_out_errors(tree: Tree, table: TrainingTable, rows: Array, weights: Floats | None) -> Floats:
    """Each node's squared error on these rows, were it a leaf. `weights` has one for each row of the table."""
    leaves = route(tree, table.take(rows)[1], "nodes", 1)
    weights = np.ones(len(rows)) if weights is None else weights[rows]
    if table.targets is not None:
        return _prune.squared_errors(tree.arrays.child_start, tree.means, leaves, table.targets[rows], weights)
    counts = tree.counts
    arrivals = np.bincount(leaves.astype(np.intp) * counts.shape[1] + table.labels[rows], weights, counts.size)
    return brier_scores(tree.arrays, arrivals.reshape(counts.shape).astype(np.float64))


def brier_scores(arrays: TreeArrays, arrivals: Floats) -> Floats:
    """Each node's Brier score, given the class weights that end in each leaf. Those are added up in place."""
    _prune.add_up(arrays.child_start, arrivals)
    counts, weights = arrays.counts, np.einsum("ij->i", arrays.counts)
    shares = counts / weights[:, np.newaxis]
    n_arrivals, right = np.einsum("ij->i", arrivals), np.einsum("ij,ij->i", arrivals, shares)
    return np.asarray(n_arrivals * (1 + np.einsum("ij,ij->i", shares, shares)) - 2 * right)


class Sizes:
    """The trees that are left when one is pruned at each of some rising alphas."""

    def __init__(self, grown: Unpruned, alphas: Floats) -> None:
        self._child_start = grown.arrays.child_start
        tests = np.flatnonzero(grown.alphas > alphas[0])
        self._strongest_first = tests[np.argsort(grown.alphas[tests])][::-1]
        self._n_tests = len(tests) - np.searchsorted(grown.alphas[self._strongest_first[::-1]], alphas, "right")

    def sums(self, as_leaf: Floats, as_test: Floats | None = None) -> Floats:
        """Add up a figure of the nodes over each tree. A node that keeps its test counts `as_test`, or else 0."""
        changes = _prune.sums_of_children(self._child_start, as_leaf) - as_leaf
        if as_test is not None:
            changes += as_test
        return np.concatenate([as_leaf[:1], changes[self._strongest_first]]).cumsum()[self._n_tests]
