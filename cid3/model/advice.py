"""Warnings about a finished tree that is right by the rules, but probably not what was wanted."""

import numpy as np

from cid3.errors import InPython, Message, warn
from cid3.model.parameters import Settings
from cid3.table.suspicions import DROP_OR_MEASURE, counts_rows
from cid3.table.targets import REGRESSOR
from cid3.table.training import TrainingTable
from cid3.tree import Tree

MANY_NUMERIC_CLASSES = 20


def advise(tree: Tree, table: TrainingTable, settings: Settings) -> None:
    if not settings.regression:
        _warn_if_target_is_measured(table)
    if tree.n_nodes > 1:
        _warn_of_row_counters(tree, table)


def _warn_if_target_is_measured(table: TrainingTable) -> None:
    """Class codes run from 0 or 1 and have several rows each; prices are spread out, and counts have a thin tail."""
    classes = table.classes
    if len(classes) <= MANY_NUMERIC_CLASSES or classes.dtype.kind not in "iuf":
        return
    look_like_codes = classes[0] >= 0 and classes[-1] < 1.5 * len(classes)
    if look_like_codes and np.mean(np.bincount(table.labels) <= 2) < 0.1:
        return
    warn(
        Message(
            f"The target has {len(classes):,} different numbers in {len(table.labels):,} rows, and each is taken "
            "for a class of its own. To predict a number, use ",
            REGRESSOR,
            InPython(". If they are classes, pass them as text.", "."),
        )
    )


def _warn_of_row_counters(tree: Tree, table: TrainingTable) -> None:
    """A counter that is read as categories has had its warning when the table was encoded."""
    if table.schema.origin != "names" or "integer" not in table.kinds:
        return
    for index in tree.tested_features:
        feature = table.schema.features[index]
        if (
            table.kinds[index] == "integer"
            and isinstance(feature.name, str)
            and not feature.is_categorical
            and counts_rows(table.arrays[index], feature.name, is_first=index == 0, some_left_out=True)
        ):
            warn(
                Message(
                    f"The tree tests {feature.name!r}, which only counts the rows, so it has learned the table's "
                    "order and will fail on new rows. ",
                    DROP_OR_MEASURE,
                )
            )
