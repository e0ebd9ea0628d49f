"""What the compiled search is told about an algorithm. id3.py, c45.py and cart.py each fill it in."""

import math
from typing import NamedTuple

import numpy as np

from cid3._split import Impurity, Way
from cid3._typing import Array, Floats
from cid3.model.parameters import Settings


class SearchRules(NamedTuple):
    impurity: Impurity

    # Stopping: a node is a leaf if it is pure, is this deep, or weighs less than this.
    max_depth: int
    min_weight: float

    # Candidates
    ways: Array  # by feature, as bytes: its Way of being tested
    min_leaf: float  # the known weight that two branches must reach
    in_mean: Array  # by feature, as bytes: whether its gain counts towards the mean
    side_share: float = 0  # A cut's sides must also reach this share of the known weight,
    side_cap: float = 0  # or this much, if that is less.
    charges_choice: bool = False  # Gain pays for the choice among cuts or groups, and some must be left.
    two_way: bool = False  # A gap takes one side, which is learned. Only then does the rest of this group count.
    cut_charge: float = 0  # times the node's impurity and ln(the number of cuts), held against a cut's gain
    group_charge: float = 0  # the same for groups
    charges_in_bits: bool = False  # Those two are times one bit, whatever the impurity.
    pure_share: float = 0  # A node of numbers with no more than this share of the root's variance is pure.
    costs: Floats | None = None  # by true and predicted class
    counts_errors: bool = False  # in the look-ahead's objective
    signs: Array | None = None  # by feature, as bytes: 1 if the answer must rise with it, -1 if fall, or else 0
    min_rows: int = 0  # A node of fewer is a leaf, whatever they weigh.

    # Choice: the highest gain or, among the gains that reach the mean less a margin, the highest gain ratio.
    by_ratio: bool = False
    mean_margin: float = 0
    min_gain: float = -math.inf
    min_removed: float = 0  # impurity times weight
    min_ratio: float = -math.inf  # which the winner must exceed

    raises_subtrees: bool = False  # Pruning will send a test rows that it was not grown on.


def ways_of(is_cut: Array, otherwise: Way) -> Array:
    return np.where(is_cut, int(Way.BY_CUT), int(otherwise)).astype(np.uint8)


def least_leaf(min_samples_leaf: float, settings: Settings, table_weight: float) -> float:
    return max(min_samples_leaf, settings.min_weight_fraction_leaf * table_weight)
