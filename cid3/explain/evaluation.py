"""Tries a tree on labelled rows: what each row is told, and what arrives in each leaf."""

from typing import Any, NamedTuple

import numpy as np

from cid3._native.runtime import Columns
from cid3._typing import Array, Floats, Value
from cid3.explain.intervals import are_counts
from cid3.explain.scores import Answers
from cid3.fit.recount import labels_with_strangers
from cid3.fit.traversal import Routed, send_down, tally
from cid3.model.prediction import PredictOptions, route
from cid3.table import targets
from cid3.table.columns import MISSING, UNSEEN
from cid3.table.containers import Source
from cid3.tree import Tree


class Arrivals(NamedTuple):
    """By node, what ends in a leaf or stays at a test."""

    rows: Floats
    weights: Floats
    outcomes: Floats  # the weight of each class; for a numeric target, one column of weighted sums
    # For the intervals, the observations' squared weights, in `unit`s. They are summed by class or, for a numeric
    # target, plain and times the squared deviation from the leaf's mean.
    squares: Floats
    unit: float | None  # None if a weight counts observations, each of weight 1


class Oddities(NamedTuple):
    """The tested features in which some of the rows have a gap, or a category that training lacked."""

    gaps: set[int]
    unseen: set[int]


class Evaluation(NamedTuple):
    tree: Tree
    labels: list[Value]  # the model's classes and any others that y has, sorted
    known: Array  # where the model's classes are among them
    answers: Answers
    arrivals: Arrivals
    oddities: Oddities
    weighted: bool

    def fills_as_training(self) -> bool:
        """Tell whether the rows fill the leaves just as the training rows did, with the same outcomes."""
        tree, leaves = self.tree, ~self.tree.is_test
        found, counted = self.arrivals.weights[leaves], training_rows(tree)[leaves]
        # A fit may rescale its weights.
        scale = counted.sum() / self.arrivals.weights.sum() if tree.weighted else 1.0
        if not tree.notes.has_counts or not np.allclose(scale * found, counted):
            return False
        if tree.notes.teaching is not None:  # Its outcomes are the teacher's.
            return True
        outcomes = self.arrivals.outcomes[leaves]
        if tree.is_regression:
            margin = 1e-6 * tree.spread(0) * found
            return np.allclose(outcomes[:, 0], found * tree.means[leaves], 1e-11, margin)
        return np.allclose(scale * outcomes[:, self.known] * _class_factors(tree), tree.counts[leaves])


def training_rows(tree: Tree) -> Floats:
    """Give each node's training rows, or their `sample_weight`, with `class_weight` undone where the tree noted it."""
    factors = _class_factors(tree)
    return np.asarray((tree.counts / np.where(factors > 0, factors, 1)).sum(axis=1))


def _class_factors(tree: Tree) -> Floats:
    return np.array(tree.notes.class_factors or [1.0])


def evaluate_tree(
    tree: Tree, source: Source, y: Any, sample_weight: Any, options: PredictOptions, also: Array | None = None
) -> Evaluation:
    """`also` are more classes to number, so that the trials of several folds can be joined."""
    if source.n_rows == 0:
        raise ValueError("X has no rows, so there is nothing to evaluate.")
    given = targets.read_weights(sample_weight, source.n_rows)
    weights = np.ones(source.n_rows) if given is None else given
    known: Array
    if tree.is_regression:
        truth, classes, known = targets.read_numbers(y, source.n_rows), tree.classes[:0], np.empty(0, np.intp)
    else:
        truth, classes, known = labels_with_strangers(y, source.n_rows, tree.classes if also is None else also)
        known = known if also is None else targets.labels_among(tree.classes, len(tree.classes), classes)
    routed, counts = send_down(tree, source, options), weights > 0
    weighted = bool((weights[counts] != 1).any())

    def ends(labels: Array, n_classes: int, weights: Floats) -> Floats:
        return tally(routed, labels, n_classes, weights, new_shares=False).ends

    one_class = np.zeros(source.n_rows, np.intp)
    unit = float(weights.max()) if weighted and not are_counts(weights[counts]) else None
    squared = weights if unit is None else (weights / unit) ** 2
    if tree.is_regression:
        outcomes, sizes = ends(one_class, 1, weights * truth), ends(one_class, 1, weights)[:, 0]
        deviations = truth - (outcomes[:, 0] / np.where(sizes > 0, sizes, 1))[routed.stops]
        squares = np.hstack([ends(one_class, 1, each) for each in (squared, squared * deviations**2)])
    else:
        outcomes = ends(truth, len(classes), weights)
        sizes, squares = (outcomes.sum(axis=1), outcomes if unit is None else ends(truth, len(classes), squared))
    n_rows = ends(one_class, 1, counts.astype(np.float64))[:, 0] if weighted else sizes

    rows = np.flatnonzero(counts)
    answer, speakers = _alike(routed, rows)
    if tree.is_regression:
        predicted, proba = tree.means[routed.stops[speakers]], np.empty((len(speakers), 0))
    else:
        predicted, proba = _class_answers(routed, speakers, known, len(classes), options.n_threads)
    answers = Answers(truth[rows], weights[rows], answer, predicted, proba)
    arrivals = Arrivals(n_rows, sizes, outcomes, squares, unit)
    return Evaluation(tree, classes.tolist(), known, answers, arrivals, oddities_in(routed.arrays), weighted)


def oddities_in(arrays: list[Array | None]) -> Oddities:
    columns = {j: array for j, array in enumerate(arrays) if array is not None}
    return Oddities(
        {j for j, a in columns.items() if (np.isnan(a) if a.dtype.kind == "f" else a == MISSING).any()},
        {j for j, a in columns.items() if a.dtype.kind != "f" and (a == UNSEEN).any()},
    )


def _alike(routed: Routed, rows: Array) -> tuple[Array, Array]:
    """Each row's answer, and a row to speak for each answer: one for a leaf, and each that halts at a test."""
    stops, n_nodes = routed.stops[rows], routed.tree.n_nodes
    keys = np.where(routed.tree.is_test[stops], n_nodes + np.arange(len(rows)), stops)
    speakers = np.full(n_nodes + len(rows), -1)
    speakers[keys] = rows
    return (np.cumsum(speakers >= 0) - 1)[keys], speakers[speakers >= 0]


def _class_answers(routed: Routed, rows: Array, known: Array, n_classes: int, n_threads: int) -> tuple[Array, Floats]:
    tree, arrays = routed.tree, [None if array is None else array[rows] for array in routed.arrays]
    columns = Columns(arrays, tree.schema.arities.tolist(), len(rows))
    proba = own = route(tree, columns, "proba", n_threads)
    if n_classes > len(known):
        proba = np.zeros((len(rows), n_classes))
        proba[:, known] = own
    return known[route(tree, columns, "labels", n_threads)], proba
