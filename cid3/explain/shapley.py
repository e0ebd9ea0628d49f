"""Each column's Shapley share of a two-way tree's answers, with unknown columns averaged over by training weight.

On the path to a leaf, a feature's *cover* is the product of the fractions of weight that pass its tests, and *passes*
is 1 if the row passes them all, or else 0. Its *factor* is t * passes + (1 - t) * cover. The leaf gives the feature

    answer * (the integral from 0 to 1 of gain * the product of all factors), where gain = (passes - cover) / factor.

That is a polynomial in t, so Gauss-Legendre quadrature is exact with half as many points as the path has features.
One tour of the tree carries the products down and their sums up. No factor exceeds 1, and no cover is divided by.
"""

from functools import partial
from typing import NamedTuple, cast

import numpy as np

from cid3._native.runtime import StopSignal
from cid3._prune import add_up
from cid3._typing import Array, Floats
from cid3.model.prediction import PredictOptions, encode
from cid3.runtime.threads import row_ranges, run_all
from cid3.table.containers import Source
from cid3.tree import Tree

MAX_VALUES = 1_000_000_000
ROWS_PER_TASK, SIDES_PER_TASK = 16_384, 2**26


class ShapValues(NamedTuple):
    """The columns' shares of each row's answer. `shap.Explanation(**result._asdict())` takes them."""

    values: Floats  # by row, column and, for a classifier, class
    base_values: Floats  # by row and class: the mean answer, by training weight
    feature_names: list[str]


class _Tour:
    """A tour holds all that the kernel needs of a tree. A node's feature is that of the test which leads to it."""

    def __init__(self, tree: Tree) -> None:
        pairs, self.depth = tree.weights[1:].reshape(-1, 2), tree.depths
        self.fraction = np.append(1.0, pairs / pairs.sum(axis=1, keepdims=True))
        self.tested = np.array(tree.tested_features, np.intp)
        self.position = np.searchsorted(self.tested, tree.tested[tree.parents])  # of each node's feature
        self.earlier = np.zeros(tree.n_nodes, np.intp)  # the last node above with that feature, or the root
        self.cover, reach, n_features = np.ones(tree.n_nodes), np.ones(tree.n_nodes), [0] * tree.n_nodes
        # The steps are depth first: a node's id on the way down, and its negative on the way up.
        steps, latest = [], [0] * len(self.tested)
        pending = sorted(tree.child_ids(0), key=tree.leaves_below.item)
        while pending:
            steps.append(node := pending.pop())
            if node < 0:
                latest[self.position[-node]] = self.earlier[-node]
                continue
            parent, position = tree.parents.item(node), self.position.item(node)
            self.earlier[node], latest[position] = (earlier := latest[position]), node
            n_features[node] = n_features[parent] + (1 if earlier == 0 else 0)
            self.cover[node] = self.cover[earlier] * self.fraction[node]
            reach[node] = reach[parent] * self.fraction[node]
            pending += [-node, *sorted(tree.child_ids(node), key=tree.leaves_below.item)]
        points, weights = np.polynomial.legendre.leggauss(max((max(n_features) + 1) // 2, 1))
        self.steps, self.points, self.weights = np.array(steps, np.intp), (points + 1) / 2, weights / 2
        answers = tree.means[:, None] if tree.is_regression else tree.counts / tree.weights[:, None]
        self.base = np.where(tree.is_test, 0, reach) @ answers
        # A constant changes no share, and would cost digits. The last class's shares follow from the others'.
        answers = answers - self.base if tree.is_regression else answers[:, :-1]
        # The kernel skips an answer of 0, which a test has only if all its leaves do.
        add_up(tree.arrays.child_start, below := np.abs(answers))
        self.answers = np.where(tree.is_test[:, None], below, answers)


def shap_values(tree: Tree, source: Source, options: PredictOptions) -> ShapValues:
    from cid3.explain._shapley import fill_shares

    n_rows, n_features, n_classes = source.n_rows, len(tree.schema.features), len(tree.classes)
    if n_rows * n_features * n_classes > MAX_VALUES:
        raise ValueError(
            f"The shares of {n_rows:,} rows would be more than {MAX_VALUES:,} numbers, the limit. "
            f"Pass at most {MAX_VALUES // (n_features * n_classes):,} rows at a time."
        )
    tree, columns, arrays = encode(tree, source, options)
    tour, shares, stop = _Tour(tree), np.zeros((n_rows, n_features, n_classes)), StopSignal()
    tests = np.flatnonzero(tree.is_test)  # Test number i has the children 2i + 1 and 2i + 2.
    features, cuts, gap_child = tree.tested[tests], tree.arrays.threshold, cast(Array, tree.arrays.gap_child)

    def fill(start: int, end: int) -> None:
        rows, sides = np.arange(start, end), np.empty((len(tests), end - start), np.bool_)
        for feature in tree.tested_features:
            cells = np.ascontiguousarray(cast(Array, arrays[feature])[start:end])
            for i in np.flatnonzero(features == feature).tolist():
                if tree.schema.features[feature].is_categorical:
                    sides[i] = tree.router.children_for(columns, tests[i], rows) == 2 * i + 2
                else:  # This is several times faster than the router.
                    sides[i] = ~(cells <= cuts[tests[i]]) if gap_child[tests[i]] else cells > cuts[tests[i]]
        fill_shares(tour, sides.view(np.uint8), shares[start:end], stop)

    if len(tests) and tour.answers.size:
        spans = row_ranges(n_rows, min(ROWS_PER_TASK, SIDES_PER_TASK // len(tests) + 1))
        run_all([partial(fill, *span) for span in spans], options.n_threads, stop)
    bases, answer = np.tile(tour.base, (n_rows, 1)), 0 if tree.is_regression else slice(None)
    return ShapValues(shares[:, :, answer], bases[:, answer], list(map(str, tree.schema.names)))
