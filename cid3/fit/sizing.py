"""CART's cost-complexity pruning: the sizes that a tree can be cut to, and how each does on held-out rows."""

import math

import numpy as np

from cid3 import _prune
from cid3._native.runtime import Columns
from cid3._split import impurities
from cid3._typing import Array, Floats
from cid3.fit.cart import CV_MARGIN
from cid3.fit.pruning import FIXED_SAVING, LARGEST_ALPHA, cut, sums_by_size
from cid3.model.prediction import route
from cid3.model.storage import PruningRow, Unpruned
from cid3.table.training import TrainingTable
from cid3.tree import EPSILON, Tree, TreeArrays


def losses(arrays: TreeArrays, gini: bool) -> Floats:
    """Each node's impurity times its weight. With `gini`, that is its squared error for classes too."""
    if arrays.squared_errors is not None:
        return arrays.squared_errors
    return np.asarray(impurities(arrays.counts, gini) * arrays.counts.sum(axis=1))


def with_alphas(
    arrays: TreeArrays, charges: Floats, gini: bool, table_weight: float, *, charged: bool = True
) -> Unpruned:
    """Each node's is the least at which it is a leaf. A negative charge marks a fixed test."""
    loss = losses(arrays, gini)
    gains = np.maximum(loss - np.bincount(arrays.parents()[1:], loss[1:], len(loss)), 0)
    if charged:
        gains -= charges if arrays.means is None else charges + loss / arrays.counts[:, 0]
    gains[charges < 0] = FIXED_SAVING
    return Unpruned(arrays, np.maximum(_prune.link_strengths(arrays.child_start, gains), 0) / table_weight)


def alpha_margin(arrays: TreeArrays, gini: bool) -> float:
    """Alphas closer than this are tied. `arrays` is a tree of the whole table."""
    root = TreeArrays(*(None if figures is None else figures[:1] for figures in arrays))  # type: ignore[arg-type]
    return float(EPSILON * losses(root, gini)[0] / root.counts.sum())


def pruned_at(grown: Unpruned, alpha: float, margin: float) -> Unpruned:
    made_leaf = grown.alphas <= min(alpha, LARGEST_ALPHA) + margin
    alive = _prune.survivors(grown.arrays.child_start, made_leaf)
    return Unpruned(cut(grown.arrays, made_leaf), np.where(made_leaf, 0, grown.alphas)[alive])


def alpha_path(grown: Unpruned, margin: float) -> Floats:
    """0, then each alpha at which the tree gets smaller."""
    alphas = np.unique(np.append(grown.alphas[grown.alphas < LARGEST_ALPHA], 0.0))
    is_step = np.diff(alphas, prepend=-np.inf) > margin
    last = 0.0
    for index in np.flatnonzero(~is_step).tolist():  # Small steps can add up to one that counts.
        last = alphas[index - 1] if is_step[index - 1] else last
        is_step[index] = alphas[index] > last + margin
    return alphas[is_step]


def pruning_table(grown: Unpruned, margin: float, cv_errors: Floats | None = None) -> list[PruningRow]:
    """From the largest size to the root alone."""
    arrays, path = grown.arrays, alpha_path(grown, margin)
    leaf_from = np.searchsorted(path + margin, grown.alphas)
    n_leaves, errors = (
        sums_by_size(arrays, leaf_from, len(path), figures)
        for figures in (np.ones(len(leaf_from)), losses(arrays, True))
    )
    weight = arrays.counts[0].sum()
    held_out = [None] * len(path) if cv_errors is None else (np.maximum(cv_errors, 0) / weight).tolist()
    training = (np.maximum(errors, 0) / weight).tolist()
    return list(zip(n_leaves.astype(int).tolist(), path.tolist(), training, held_out, strict=True))


def held_out_errors(
    fold: Unpruned, tree: Tree, table: TrainingTable, rows: Array, path: Floats, margin: float
) -> Floats:
    """The squared error on these rows for each size on the whole tree's `path`. `tree` is `fold` as a Tree."""
    tested = set(tree.tested_features)
    cells = [array[rows] if feature in tested else None for feature, array in enumerate(table.arrays)]
    leaves = route(tree, Columns(cells, table.schema.arities.tolist(), len(rows)), "nodes", 1)
    weights = np.ones(len(rows)) if table.weights is None else table.weights[rows]
    if table.targets is not None and fold.arrays.means is not None:
        errors = _prune.squared_errors(tree.parents, fold.arrays.means, leaves, table.targets[rows], weights)
    else:
        counts = fold.arrays.counts
        arrivals = np.bincount(
            leaves.astype(np.intp) * counts.shape[1] + table.labels[rows], weights, counts.size
        )
        errors = brier_scores(fold.arrays, arrivals.reshape(counts.shape).astype(np.float64))
    return errors_by_size(fold, errors, path, margin)


def brier_scores(arrays: TreeArrays, arrivals: Floats) -> Floats:
    """Each node's, given the class weights that end in each leaf. Those are added up in place."""
    _prune.add_up(arrays.child_start, arrivals)
    shares = arrays.counts / arrays.counts.sum(axis=1, keepdims=True)
    return np.asarray(
        (arrivals * (1 - 2 * shares + (shares * shares).sum(axis=1, keepdims=True))).sum(axis=1)
    )


def errors_by_size(fold: Unpruned, errors: Floats, path: Floats, margin: float) -> Floats:
    """A size stands for the alphas up to the next one's, so a fold's tree is pruned midway."""
    midway = np.append(np.sqrt(path[:-1]) * np.sqrt(path[1:]), LARGEST_ALPHA)
    return sums_by_size(fold.arrays, np.searchsorted(midway + margin, fold.alphas), len(path), errors)


def best_size(cv_errors: Floats, table_weight: float) -> int:
    """The smallest whose error is close to the least."""
    bar = cv_errors.min() * (1 + CV_MARGIN / math.sqrt(table_weight)) + EPSILON * cv_errors[-1]
    return int(np.flatnonzero(cv_errors <= bar)[-1])
