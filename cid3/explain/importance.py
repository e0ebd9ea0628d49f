"""How much each feature's tests lower the impurity."""

import numpy as np

from cid3._split import impurities
from cid3._typing import Floats
from cid3.tree import EPSILON, Tree


def feature_importances(tree: Tree, criterion: str) -> Floats:
    if tree.is_regression:  # The target's unit is arbitrary, so rounding is judged against the node's error.
        impurity = scale = tree.squared_errors
    else:
        impurity, scale = impurities(tree.counts, criterion == "gini") * tree.weights, tree.weights
    removed = impurity - np.bincount(tree.parents[1:], impurity[1:], tree.n_nodes)
    helps = tree.is_test & (removed > EPSILON * scale)
    totals = np.bincount(tree.tested[helps], removed[helps], len(tree.schema.features)).astype(np.float64)
    return totals / totals.sum() if helps.any() else totals
