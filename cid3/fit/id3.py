"""ID3's rules."""

import math

import numpy as np

from cid3._split import Impurity, Way
from cid3.fit.rules import SearchRules, least_leaf, ways_of
from cid3.model.parameters import Settings
from cid3.table.schema import NUMERIC
from cid3.table.training import TrainingTable
from cid3.tree import EPSILON


def rules(table: TrainingTable, settings: Settings, weight: float) -> SearchRules:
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
