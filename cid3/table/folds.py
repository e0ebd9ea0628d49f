"""Folds that the user chose, as scikit-learn's list of (training rows, held-out rows), or as groups of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cid3._typing import Array, Ints, Mask
from cid3.errors import Message, Option
from cid3.table.columns import as_coded
from cid3.table.containers import length_of, read_column


def fold_of_rows(splits: Sequence[tuple[Any, Any]], n_rows: int, kept: Mask | None) -> Ints:
    """The fold in which each kept row is held out. The folds that have such rows are numbered from 0."""
    folds = np.full(n_rows, -1, np.int32)
    for fold, split in enumerate(splits):
        training, held_out = (_positions(rows, n_rows, fold) for rows in split)
        if (np.bincount(np.append(training, held_out), minlength=n_rows) != 1).any():
            raise _refused(f"must list each row once in each split, but split {fold} does not.")
        if (repeated := held_out[folds[held_out] >= 0]).size:
            raise _refused(
                f"must hold out each row once, but holds out row {repeated[0]} again in split {fold}."
            )
        folds[held_out] = fold
    if folds.min() < 0:
        raise _refused(f"must hold out each row once, but never holds out row {folds.argmin()}.")
    in_use, numbered = np.unique(folds if kept is None else folds[kept], return_inverse=True)
    if len(in_use) < 2:
        raise _refused("must have at least two folds that hold rows with weight.")
    return numbered.astype(np.int32)


def group_of_rows(groups: Any, n_rows: int, kept: Mask | None) -> Ints:
    """Each kept row's group, as a number."""
    column = as_coded(read_column(groups, "groups"))
    if length_of(column) != n_rows:
        raise ValueError(
            f"The lengths differ: there are {n_rows} rows, but groups has {length_of(column)} values."
        )
    if column.codes.min() < 0:
        raise ValueError(
            Message(
                Option("groups"),
                f" is missing at row {column.codes.argmin()}. Give such rows groups of their own.",
            )
        )
    codes = (column.codes if kept is None else column.codes[kept]).astype(np.int32)
    if codes.min() == codes.max():
        raise ValueError(
            Message(
                Option("groups"), " puts all the rows that have weight in one group, so none can be held out."
            )
        )
    return codes


def _positions(rows: Any, n_rows: int, fold: int) -> Array:
    positions = np.asarray(rows)
    are_rows = positions.dtype.kind in "iu" and ((positions >= 0) & (positions < n_rows)).all()
    if positions.ndim != 1 or (positions.size and not are_rows):
        raise _refused(
            f"must list row positions from 0 to {n_rows - 1}, but split {fold} has something else."
        )
    return positions.astype(np.intp)


def _refused(reason: str) -> ValueError:
    return ValueError(Message(Option("cv"), f" {reason}"))
