"""Decides what kind each column is, and encodes the table that a tree is learned from."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cid3._kernels.columns import Columns
from cid3._typing import Array, Floats, Ints, Mask, Name
from cid3.errors import brief, some, warn
from cid3.model.parameters import Settings
from cid3.table import targets
from cid3.table.columns import (
    UNSEEN,
    Coded,
    Column,
    as_coded,
    as_floats,
    first_row,
    first_text,
    in_sorted_order,
    recode,
    select_rows,
    used_codes,
)
from cid3.table.containers import Source
from cid3.table.schema import Feature, Schema

ID3_CATEGORY_LIMIT = 20
IDENTIFIER_VALUES = 10


@dataclass(slots=True)
class Rows:
    """Encoded rows with their labels. `weights` is None when all are 1."""

    columns: Columns
    labels: Ints
    weights: Floats | None


@dataclass(slots=True)
class TrainingTable(Rows):
    """Rows of weight 0 are gone."""

    arrays: list[Array]
    schema: Schema
    classes: Array
    priority: Ints
    class_factors: Floats | None

    def weight(self, included: Mask | None = None) -> float:
        if self.weights is None:
            return float(len(self.labels) if included is None else np.count_nonzero(included))
        return float(self.weights.sum() if included is None else self.weights[included].sum())

    def has_gaps(self) -> bool:
        return any(np.isnan(a).any() if a.dtype.kind == "f" else a.min() < 0 for a in self.arrays)


def training_table(
    source: Source, y: Any, sample_weight: Any, settings: Settings, *, warn_of_identifiers: bool = True
) -> TrainingTable:
    if source.n_rows == 0:
        raise ValueError("X has no rows, so there is nothing to learn from.")
    if source.n_columns == 0:
        raise ValueError(
            f"X has no columns: 0 feature(s) (shape=({source.n_rows}, 0)) while a minimum of 1 is required."
        )
    labels, classes = targets.read_labels(y, source.n_rows)
    labels, weights, kept, factors = _weigh(labels, classes, sample_weight, settings)

    names: list[Name] = source.names or [f"x{position}" for position in range(source.n_columns)]
    listed = listed_positions(settings.categorical_features, names)
    features, arrays = [], []
    for position, name in enumerate(names):
        column = source.column(position, name)
        is_listed = None if listed is None else position in listed
        _check_values(column, name, is_listed)
        if kept is not None:
            column = select_rows(column, kept)
        if _is_categorical(column, is_listed, settings):
            coded = column if isinstance(column, Coded) and column.kind == "declared" else None
            coded = coded or in_sorted_order(as_coded(column))
            if warn_of_identifiers:
                _warn_if_identifier(coded, name)
            features.append(Feature(name, tuple(coded.values)))
            arrays.append(recode(coded.codes, list(range(len(coded.values))), len(coded.values)))
        else:
            features.append(Feature(name))
            arrays.append(as_floats(column, f"Column {name!r}"))

    schema = Schema(tuple(features), "positions" if source.names is None else "names")
    columns = Columns(arrays, schema.arities.tolist(), len(labels))
    priority = targets.tie_order(settings.class_priority, classes)
    return TrainingTable(columns, labels, weights, arrays, schema, classes, priority, factors)


def table_for_schema(
    schema: Schema, classes: Array, source: Source, y: Any, sample_weight: Any, settings: Settings, owner: str
) -> TrainingTable:
    """The training table again, with the kinds and categories that a fitted model knows."""
    if source.n_rows == 0 or not schema.features:
        raise ValueError("There is no table to work from: X has no rows, or the model has no features.")
    labels = targets.labels_among(y, source.n_rows, classes)
    if labels.min() < 0:
        raise ValueError(
            f"The label at row {labels.argmin()} is not among the model's classes, {some(classes.tolist())}."
        )
    labels, weights, kept, factors = _weigh(labels, classes, sample_weight, settings)
    arrays = []
    for name, array in zip(
        schema.names, schema.encode_arrays(source, range(len(schema.names)), "ignore", owner), strict=True
    ):
        assert array is not None
        strange = np.isinf(array) if array.dtype.kind == "f" else array == UNSEEN
        if (strange := strange if kept is None else strange & kept).any():
            raise ValueError(
                f"Column {name!r} has a value at row {strange.argmax()} that the model was not fitted on. "
                "Pass the training table."
            )
        arrays.append(array if kept is None else array[kept])
    columns = Columns(arrays, schema.arities.tolist(), len(labels))
    priority = targets.tie_order(settings.class_priority, classes)
    return TrainingTable(columns, labels, weights, arrays, schema, classes, priority, factors)


def _weigh(
    labels: Ints, classes: Array, sample_weight: Any, settings: Settings
) -> tuple[Ints, Floats | None, Mask | None, Floats | None]:
    """The labels and weights of the rows that count, which rows those are, and the classes' factors."""
    weights = targets.read_weights(sample_weight, len(labels))
    factors = targets.class_factors(settings.class_weight, classes, labels, weights)
    if factors is not None:
        weights = factors[labels] if weights is None else factors[labels] * weights
    if weights is None:
        return labels, None, None, None
    weights, kept = targets.as_counts(weights), None
    if not weights.all():
        kept = weights > 0
        labels, weights = labels[kept], weights[kept]
    return labels, None if (weights == 1).all() else weights, kept, factors


def validation_rows(source: Source, y_val: Any, table: TrainingTable, owner: str) -> Rows:
    if source.n_rows == 0:
        raise ValueError("X_val has no rows. Give some, or leave it out to draw them from the training rows.")
    try:
        columns = table.schema.encode(source, range(len(table.arrays)), "ignore", owner)
    except ValueError as error:
        raise ValueError(f"X_val does not match the training table. {error}") from None
    labels = targets.labels_among(y_val, source.n_rows, table.classes, "y_val")
    if labels.max() < 0:
        raise ValueError(f"No label in y_val is among the training classes, {some(table.classes.tolist())}.")
    return Rows(columns, labels, None if table.class_factors is None else table.class_factors[labels])


def listed_positions(categorical_features: str | list[Any] | None, names: list[Name]) -> set[int] | None:
    if categorical_features is None:
        return None
    if isinstance(categorical_features, str):
        return set(range(len(names)))
    position_of: dict[Name, int] = {position: position for position in range(len(names))}
    position_of.update({name: position for position, name in enumerate(names)})
    if absent := [item for item in categorical_features if item not in position_of]:
        raise ValueError(
            f"categorical_features lists {some(absent)}, but X has {len(names)} columns: {some(names, 10)}."
        )
    return {position_of[item] for item in categorical_features}


def _check_values(column: Column, name: Name, is_listed: bool | None) -> None:
    if column.kind == "mixed" and not is_listed and (text := first_text(column)):
        raise ValueError(
            f"Column {name!r} mixes numbers with text (first at row {text[0]}: {brief(text[1])}), so it can't "
            "be cut at a threshold. Replace such cells with None if they mean missing, or list the column "
            "in categorical_features."
        )
    place = None
    if not isinstance(column, Coded):
        if column.kind == "float" and (infinite := np.isinf(column.array)).any():
            place = f"at row {np.argmax(infinite)}"
    elif column.kind != "text" and not {math.inf, -math.inf}.isdisjoint(column.values):
        found = first_row(
            column, [c for c, value in enumerate(column.values) if value in (math.inf, -math.inf)]
        )
        place = f"at row {found[0]}" if found else "among its categories"
    if place:
        raise ValueError(
            f"Column {name!r} has an infinite value {place}. Replace it with a finite number, or with NaN if "
            "it means missing."
        )


def _is_categorical(column: Column, is_listed: bool | None, settings: Settings) -> bool:
    if column.kind in ("declared", "text", "mixed"):
        return True
    if is_listed is not None:
        return is_listed
    if column.kind != "integer" or settings.criterion == "c45":
        return False
    if not isinstance(column, Coded) and column.gaps is None:
        head = column.array[:1000]  # Most measurements show what they are at once.
        if len(np.unique(head[head == head])) > ID3_CATEGORY_LIMIT:
            return False
    return len(as_coded(column).values) <= ID3_CATEGORY_LIMIT


def _warn_if_identifier(column: Coded, name: Name) -> None:
    n_rows = len(column.codes)
    suspicious = max(IDENTIFIER_VALUES, n_rows / 2)
    if len(column.values) > suspicious and (n_used := len(used_codes(column))) > suspicious:
        warn(
            f"Column {name!r} has {n_used:,} different values in {n_rows:,} rows, so it looks like an "
            "identifier: a split on it would memorise the rows. Drop the column or, if it is a measurement, "
            "pass it as floats."
        )
