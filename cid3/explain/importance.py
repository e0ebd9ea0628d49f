"""How much each feature's tests lower the impurity."""

import numpy as np

from cid3._split import impurities
from cid3._typing import Floats
from cid3.tree import EPSILON, Tree


def feature_importances(tree: Tree, *, gini: bool) -> Floats:
    arrays = tree.arrays
    impurity = impurities(arrays.counts, gini) * tree.weights
    removed = impurity - np.bincount(tree.parents[1:], impurity[1:], tree.n_nodes)
    helps = (arrays.feature >= 0) & (removed > EPSILON * tree.weights)
    totals = np.bincount(arrays.feature[helps], removed[helps], len(tree.schema.features)).astype(np.float64)
    return totals / totals.sum() if helps.any() else totals
