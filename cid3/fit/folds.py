"""Deals a table's rows to the folds of cross-validation."""

from typing import NamedTuple

import numpy as np

from cid3._typing import Array, Floats, Ints, Mask
from cid3.fit.draws import draw_folds
from cid3.model.parameters import Settings
from cid3.table.folds import fold_of_rows
from cid3.table.training import TrainingTable


class Division(NamedTuple):
    """The rows to grow on and the rows to hold out. The weights are by row of the whole table, or None for 1."""

    included: Mask
    weights: Floats | None
    held_out: Array
    held_out_weights: Floats | None


class Fold(NamedTuple):
    name: str  # as a stage of the fit
    number: int
    fold_of_rows: Ints
    weights: Floats | None

    def divide(self) -> Division:
        held_out = self.fold_of_rows == self.number
        return Division(~held_out, self.weights, np.flatnonzero(held_out), self.weights)


def folds_for(table: TrainingTable, settings: Settings) -> list[Fold]:
    if settings.splits is not None:
        folds = fold_of_rows(
            settings.splits, len(table.labels if table.kept is None else table.kept), table.kept
        )
    else:
        folds = draw_folds(table.labels, min(settings.cv, len(table.labels)), settings.seed)
    n_folds = int(folds.max()) + 1
    return [
        Fold(f"fold {number + 1} of {n_folds}", number, folds, table.weights) for number in range(n_folds)
    ]
