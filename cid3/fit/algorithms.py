"""What the compiled search is told about an algorithm. id3.py, c45.py and cart.py each fill it in."""

import math
from typing import NamedTuple

import numpy as np

from cid3._split import Impurity, Way
from cid3._typing import Array, Floats
from cid3.fit.monotone import signs_of
from cid3.fit.risk import event_of
from cid3.model.parameters import Settings
from cid3.table.schema import NUMERIC
from cid3.table.training import TrainingTable
from cid3.tree import EPSILON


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


def id3_rules(table: TrainingTable, settings: Settings, weight: float) -> SearchRules:
    more_than_one_row = math.nextafter(1 + EPSILON, math.inf)
    return SearchRules(
        impurity=Impurity.GINI if settings.criterion == "gini" else Impurity.ENTROPY,
        max_depth=settings.max_depth,
        min_weight=max(more_than_one_row, settings.min_samples_split - EPSILON),
        ways=ways_of(table.schema.arities == NUMERIC, Way.BY_VALUE),
        min_leaf=least_leaf(settings.min_samples_leaf, settings, weight),
        in_mean=np.ones(len(table.arrays), np.uint8),
        by_ratio=settings.criterion == "gain_ratio",
        mean_margin=EPSILON,
        min_gain=settings.min_gain,
        raises_subtrees=settings.raises_subtrees,
    )


MANY_VALUES_SHARE = 0.3  # categories for each row, from which a feature is left out of the mean gain
SIDE_SHARE_OF_CLASS = 0.1
SIDE_CAP = 25.0
MEAN_MARGIN = 1e-3
COLLAPSE_MARGIN = 1e-3  # errors that a subtree must save, or become a leaf


def c45_rules(table: TrainingTable, settings: Settings, weight: float) -> SearchRules:
    arities, min_leaf = table.schema.arities, least_leaf(settings.min_samples_leaf, settings, weight)
    few_valued = arities < max(MANY_VALUES_SHARE * weight - EPSILON, 0.0)
    return SearchRules(
        impurity=Impurity.ENTROPY,
        max_depth=settings.max_depth,
        min_weight=2 * min_leaf - EPSILON,
        ways=ways_of(arities == NUMERIC, Way.BY_GROUPS if settings.group_values else Way.BY_VALUE),
        min_leaf=min_leaf,
        in_mean=(few_valued | ~few_valued.any()).astype(np.uint8),
        side_share=SIDE_SHARE_OF_CLASS / np.count_nonzero(np.bincount(table.labels)),
        side_cap=SIDE_CAP,
        charges_choice=True,
        by_ratio=True,
        mean_margin=MEAN_MARGIN,
        min_ratio=EPSILON,
        raises_subtrees=settings.raises_subtrees,
    )


def thresholds(training_values: Floats, midpoints: Floats) -> Floats:
    """For each midpoint, the largest of the sorted training values that is not above it."""
    return training_values[np.searchsorted(training_values, midpoints, side="right") - 1] + 0.0


IMPURITIES = {"gini": Impurity.GINI, "entropy": Impurity.ENTROPY, "squared_error": Impurity.VARIANCE}
# For cuts and for groups. An event's are in bits, as chance gains no less entropy where the event is rare.
CHARGES = {"classes": (1.0, 2.5), "number": (1.0, 1.0), "event": (0.5 / math.log(2), 1 / math.log(2))}
PURE_SHARE = 1e-18  # of the root's variance


def cart_rules(table: TrainingTable, settings: Settings, weight: float) -> SearchRules:
    is_cut = np.array([feature.kind != "category" for feature in table.schema.features])
    # A limit of 1 is no limit, so that a row of less weight can be a leaf.
    min_leaf = least_leaf(settings.min_samples_leaf * (settings.min_samples_leaf != 1), settings, weight)
    cut_charge, group_charge = CHARGES[settings.description.target]
    if not settings.charge:
        cut_charge = group_charge = 0
    rows = settings.min_samples_split
    return SearchRules(
        impurity=IMPURITIES[settings.criterion],
        max_depth=settings.max_depth,
        min_weight=2 * (min_leaf - EPSILON),
        ways=ways_of(is_cut, Way.BY_GROUPS),
        min_leaf=min_leaf,
        in_mean=np.ones(len(is_cut), np.uint8),
        two_way=settings.description.gaps == "one side",
        cut_charge=0 if settings.pruning is None else cut_charge,
        group_charge=group_charge,
        charges_in_bits=settings.description.ranks_event,
        pure_share=PURE_SHARE,
        costs=table.costs,
        counts_errors=settings.description.target == "classes",
        signs=signs_of(table.schema, table.classes, settings, event_of(table, settings)),
        min_rows=math.ceil(
            min(rows if rows > 1 else rows * len(table.labels if table.kept is None else table.kept), 2**62)
        ),
        min_removed=settings.min_impurity_decrease * weight,
    )


def rules_for(table: TrainingTable, settings: Settings, weight: float | None = None) -> SearchRules:
    """The search's rules for a tree that is grown on this much `weight`: by default, the whole table's."""
    return _RULES[settings.description.algorithm](table, settings, table.weight() if weight is None else weight)


_RULES = {"id3": id3_rules, "c45": c45_rules, "cart": cart_rules}
