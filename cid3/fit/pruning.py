"""The pruning methods. Pessimistic pruning rewires the linked tree; the others cut a flat one."""

from statistics import NormalDist

import numpy as np

from cid3._kernels import links
from cid3._kernels.nodes import LinkedTree
from cid3._kernels.pessimistic import Pruner
from cid3._kernels.runtime import StopSignal
from cid3._typing import Array, Floats, Mask
from cid3.model.parameters import Settings
from cid3.table.training import Rows, TrainingTable
from cid3.tree import EPSILON, Tree, TreeArrays


def prune_pessimistic(
    tree: LinkedTree, table: TrainingTable, settings: Settings, included: Mask | None
) -> None:
    """Under any other `pruning` it only raises subtrees, and leaves the cutting to that method."""
    z = -NormalDist().inv_cdf(settings.confidence)
    cutting = settings.pruning == "pessimistic"
    pruner = Pruner(
        tree, table.columns, settings.confidence, z, settings.subtree_raising, cutting, table.has_gaps()
    )
    pruner.prune(table.labels, table.weights, included)


def prune_by_validation(tree: Tree, validation: Rows, rows: Array, method: str) -> TreeArrays:
    """Judging each split afterwards gives the same tree as judging it while growing, so "pre" does too."""
    arrays = tree.arrays
    as_leaf, staying = _judge(tree, validation, rows)
    if method == "post":
        return cut(arrays, links.reduced_error_leaves(arrays.child_start, as_leaf, staying))
    with_split = staying + np.bincount(arrays.parents()[1:], as_leaf[1:], len(as_leaf))
    return cut(arrays, with_split <= as_leaf + EPSILON)


class WeakestLinks:
    """A tree's cost-complexity path. An alpha is a training error rate per leaf."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._weight = float(tree.arrays.counts[0].sum())
        self._strengths = links.link_strengths(tree.arrays.child_start, tree.arrays.counts)

    def pruned(self, alpha: float) -> TreeArrays:
        return cut(self._tree.arrays, self._strengths <= alpha * self._weight + EPSILON)

    def path(self) -> Floats:
        """0, then each alpha at which the tree gets smaller."""
        strengths = np.unique(np.append(self._strengths[self._strengths > EPSILON], 0.0))
        path: Floats = strengths[np.diff(strengths, prepend=-np.inf) > EPSILON] / self._weight
        return path

    def weight_right(self, alphas: Floats, held_out: Rows, rows: Array) -> Floats:
        """The held-out weight that the tree gets right when it is pruned at each of the rising `alphas`."""
        as_leaf, staying = _judge(self._tree, held_out, rows)
        # A node has its test before alphas[leaf_from], and is a leaf from there until its parent is one.
        leaf_from = np.searchsorted(alphas * self._weight + EPSILON, self._strengths)
        gone_from = np.append(len(alphas), leaf_from[self._tree.arrays.parents()[1:]])
        size = len(alphas) + 1
        changes = np.bincount(leaf_from, as_leaf - staying, size) - np.bincount(gone_from, as_leaf, size)
        right: Floats = staying.sum() + np.cumsum(changes)[:-1]
        return right


def _judge(tree: Tree, held_out: Rows, rows: Array) -> tuple[Floats, Floats]:
    return tree.router.judge(held_out.columns, rows, held_out.labels, held_out.weights, StopSignal())


def cut(arrays: TreeArrays, made_leaf: Mask) -> TreeArrays:
    """Turn the marked nodes into leaves. What is left is still in level order."""
    alive = links.survivors(arrays.child_start, made_leaf)
    is_leaf = made_leaf[alive]
    n_values = np.diff(arrays.value_start)
    return TreeArrays.from_sizes(
        np.where(is_leaf, -1, arrays.feature[alive]),
        np.where(is_leaf, np.nan, arrays.threshold[alive]),
        np.where(is_leaf, 0, np.diff(arrays.child_start)[alive]),
        n_values[alive],
        arrays.values[np.repeat(alive, n_values)],
        arrays.counts[alive],
    )
