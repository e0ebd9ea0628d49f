"""What sets RiskClassifier's fit apart from CARTClassifier's."""

import numpy as np

from cid3._typing import Floats
from cid3.errors import InPython, Message, Option, brief, some
from cid3.model.parameters import Settings
from cid3.table.training import TrainingTable


def class_weights(table: TrainingTable, weights: Floats | None) -> Floats:
    """Add up these weights, one for each row of the table, by class."""
    return np.bincount(table.labels, weights, len(table.classes)).astype(np.float64)


def event_of(table: TrainingTable, settings: Settings) -> int | None:
    """Find the position of the class to rank, if there is one. `class_weight` has no say in which is rarer."""
    if not settings.description.ranks_event:
        return None
    labels, weights = table.classes.tolist(), class_weights(table, table.sample_weights)
    if len(labels) > 2:
        raise ValueError(
            Message(
                f"Only binary classification is supported. The target has {len(labels):,} classes: {some(labels)}. "
                "Merge them into the event and the rest, or use ",
                InPython("CARTClassifier", "--algorithm cart"),
                ".",
            )
        )
    if np.count_nonzero(weights) < 2:
        raise ValueError(
            f"The target has only one class, {brief(labels[weights.argmax()])}, so there is no risk to rank. "
            "Give rows with the event and rows without it."
        )
    if settings.rate_of is None:
        return int(weights[1] <= weights[0])
    if settings.rate_of not in labels:
        raise ValueError(
            Message(Option("rate_of", settings.rate_of), f" is not one of the classes, {some(labels)}.")
        )
    return int(labels.index(settings.rate_of))
