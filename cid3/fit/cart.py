"""CART's rules."""

import math

import numpy as np

from cid3._split import Impurity, Way
from cid3.fit.monotone import signs_of
from cid3.fit.risk import event_of
from cid3.fit.rules import SearchRules, least_leaf, ways_of
from cid3.model.parameters import Settings
from cid3.table.training import TrainingTable
from cid3.tree import EPSILON

IMPURITIES = {"gini": Impurity.GINI, "entropy": Impurity.ENTROPY, "squared_error": Impurity.VARIANCE}
# For cuts and for groups. An event's are in bits, as chance gains no less entropy where the event is rare.
CHARGES = {"classes": (1.0, 2.5), "number": (1.0, 1.0), "event": (0.5 / math.log(2), 1 / math.log(2))}
PURE_SHARE = 1e-18  # of the root's variance


def rules(table: TrainingTable, settings: Settings, weight: float) -> SearchRules:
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
