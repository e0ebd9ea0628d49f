"""C4.5's rules, as release 8 has them."""

import numpy as np

from cid3._split import Impurity, Verdict, Way
from cid3._typing import Floats, Mask
from cid3.errors import InPython, Message, some, warn
from cid3.fit.assembly import Grown
from cid3.fit.builder import Builder
from cid3.fit.rules import SearchRules, least_leaf, ways_of
from cid3.model.parameters import Settings
from cid3.table.schema import NUMERIC
from cid3.table.training import TrainingTable
from cid3.tree import EPSILON

MANY_VALUES_SHARE = 0.3  # categories for each row, from which a feature is left out of the mean gain
SIDE_SHARE_OF_CLASS = 0.1
SIDE_CAP = 25.0
MEAN_MARGIN = 1e-3
COLLAPSE_MARGIN = 1e-3  # errors that a subtree must save, or become a leaf


def rules(table: TrainingTable, settings: Settings, weight: float) -> SearchRules:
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


def move_cuts_to_values(grown: Grown, builder: Builder, included: Mask | None) -> None:
    """Lower each learned threshold to a training value. No training row changes sides, so this can come last."""
    arrays = grown.arrays
    numeric_tests = np.flatnonzero(~np.isnan(arrays.threshold) & ~grown.fixed)
    tested = arrays.feature[numeric_tests]
    for feature in np.unique(tested).tolist():
        nodes, values = numeric_tests[tested == feature], builder.coded.sorted_values(feature, included)
        arrays.threshold[nodes] = thresholds(values, arrays.threshold[nodes])


def warn_if_many_values_block_the_root(builder: Builder, rules: SearchRules) -> None:
    if rules.max_depth == 0 or rules.in_mean.all():
        return
    scores = builder.score_root(rules).scores
    candidates = [feature for feature, score in enumerate(scores) if score.verdict == Verdict.CANDIDATE]
    if any(scores[feature].gain > EPSILON for feature in candidates) and not rules.in_mean[candidates].any():
        names = [builder.table.schema.names[feature] for feature in candidates]
        warn(
            Message(
                f"The tree is a single leaf: C4.5 won't split on {some(names)} alone, which has at least "
                f"{MANY_VALUES_SHARE} categories per training row. If the table was filtered, remove the "
                "categories that it no longer uses; otherwise merge rare ones, or use ",
                InPython("ID3Classifier", "--algorithm id3"),
                ".",
            )
        )
