"""Class labels and row weights: checked, coded and combined."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cid3._typing import Array, Floats, Ints, Value
from cid3.errors import DataConversionWarning, as_in_sklearn, brief, some, warn
from cid3.table.columns import Coded, as_coded, as_floats, first_text, in_sorted_order, without_unused
from cid3.table.containers import length_of, read_column, read_table

MAX_CLASSES = 10_000
# Above this, float64 no longer counts rows one by one.
MAX_WEIGHT = 1e15
# A smaller weight could vanish when missing values divide it further.
NEGLIGIBLE_WEIGHT = 1e-100


def read_labels(y: Any, n_rows: int | None, name: str = "y") -> tuple[Ints, Array]:
    """Each row's class number, and the sorted classes in the labels' own type."""
    if y is None:
        raise ValueError(f"This call requires {name} to be passed, but the target {name} is None.")
    y = _as_one_column(y, name)
    column = as_coded(read_column(y, name))
    _check_length(name, length_of(column), n_rows)
    if len(column.codes) and column.codes.min() < 0:
        raise ValueError(
            f"{name} has a missing label (None or NaN) at row {np.argmax(column.codes < 0)}. Drop the rows "
            "that have no label."
        )
    if column.kind == "declared":
        column = without_unused(column)
    for code, value in enumerate(column.values):
        if isinstance(value, float) and not value.is_integer():
            raise ValueError(
                f"Unknown label type: {name} is continuous or infinite ({value} at row "
                f"{np.argmax(column.codes == code)}), but cid3 predicts classes. Bin it, or turn it into text."
            )
    if len(column.values) > MAX_CLASSES:
        raise ValueError(
            f"{name} has {len(column.values):,} different labels; the limit is {MAX_CLASSES:,}. Check that it "
            "is the class column."
        )
    column = in_sorted_order(column)
    dtype = getattr(y, "dtype", None)
    keeps_type = isinstance(dtype, np.dtype) and dtype.kind in "iufU" and dtype.isnative
    classes = np.array(column.values, dtype) if keeps_type else class_array(column.values)
    return column.codes.astype(np.int32, copy=False), classes


def class_array(labels: Sequence[Value]) -> Array:
    types = set(map(type, labels))
    if types == {int} and all(-(2**63) <= int(label) < 2**63 for label in labels):
        return np.array(labels, np.int64)
    return np.array(labels, dtype=types.pop() if types in ({bool}, {float}) else object)


def _as_one_column(y: Any, name: str) -> Any:
    if not hasattr(y, "shape") and not hasattr(y, "type") and hasattr(y, "__array__"):
        y = np.asarray(y)
    is_rows = isinstance(y, list | tuple) and len(y) > 0 and isinstance(y[0], list)
    if not is_rows and len(getattr(y, "shape", ())) != 2:
        return y
    table = read_table(y)
    if table.n_columns != 1:
        raise ValueError(f"{name} should be a 1d array of labels, but it has {table.n_columns} columns.")
    warn(
        "A column-vector y was passed when a 1d array was expected. Pass the column itself, or y.ravel().",
        as_in_sklearn(DataConversionWarning),
    )
    return table.raw_column(0)


def _check_length(name: str, length: int, n_rows: int | None) -> None:
    if n_rows is not None and length != n_rows:
        raise ValueError(f"The lengths differ: there are {n_rows} rows, but {name} has {length} values.")


def labels_among(y: Any, n_rows: int, classes: Array, name: str = "y") -> Ints:
    """Each row's position in `classes`, or -1."""
    labels, own_classes = read_labels(y, n_rows, name)
    position_of = {label: position for position, label in enumerate(classes.tolist())}
    positions = np.array([position_of.get(label, -1) for label in own_classes.tolist()], np.int32)
    return positions[labels]


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, int | float | np.number):
        sample_weight = np.full(n_rows, sample_weight)
    column = read_column(sample_weight, "sample_weight")
    _check_length("sample_weight", length_of(column), n_rows)
    if isinstance(column, Coded) and (text := first_text(column)):
        raise ValueError(f"sample_weight must hold numbers, but row {text[0]} has {brief(text[1])}.")
    weights = np.ascontiguousarray(as_floats(column, "sample_weight"))
    if not (valid := (weights >= 0) & (weights <= MAX_WEIGHT)).all():
        row = int(np.argmin(valid))
        fault = "negative" if weights[row] < 0 else "missing" if np.isnan(weights[row]) else "too large"
        raise ValueError(
            f"sample_weight is {fault} at row {row} ({weights[row]}). A weight counts rows, so it must be "
            f"from 0 to {MAX_WEIGHT:.0e}."
        )
    if n_rows and not weights.any():
        raise ValueError("Every sample_weight is zero. At least one row needs a weight above zero.")
    return weights


def class_factors(
    class_weight: str | dict[Any, float] | None, classes: Array, labels: Ints, weights: Floats | None
) -> Floats | None:
    if class_weight is None:
        return None
    if isinstance(class_weight, str):
        totals = np.bincount(labels, weights, len(classes)).astype(np.float64)
        share = totals.sum() / np.count_nonzero(totals)
        return np.asarray(share / np.where(totals > NEGLIGIBLE_WEIGHT * share, totals, share))
    known = classes.tolist()
    # A fold may lack a class, so a stray key is a mistake only if some class is left without a weight.
    strays = list(class_weight.keys() - set(known))
    if strays and not all(label in class_weight for label in known):
        raise ValueError(f"class_weight names {some(strays)}, but the classes are {some(known, 10)}.")
    factors = np.array([class_weight.get(label, 1.0) for label in known])
    if factors.max() > MAX_WEIGHT:
        raise ValueError(f"class_weight must be at most {MAX_WEIGHT:.0e}; got {factors.max()}.")
    return factors


def as_counts(weights: Floats) -> Floats:
    """Scale up weights whose mean is below 1, such as boosting's, so that they still grow a tree."""
    n_positive = np.count_nonzero(weights)
    if n_positive == 0:
        raise ValueError("With class_weight, every row's weight is zero. At least one must be above zero.")
    mean = weights.sum() / n_positive
    if mean < 1:
        weights = weights / mean
    return np.where(weights < NEGLIGIBLE_WEIGHT, 0.0, weights)


def tie_order(class_priority: Sequence[Value], classes: Array) -> Ints:
    """The class numbers, starting with the one that wins every tie."""
    position_of = {label: position for position, label in enumerate(classes.tolist())}
    first = [position_of[label] for label in class_priority if label in position_of]
    if class_priority and not first and len(classes) > 1:
        raise ValueError(
            f"class_priority names {some(class_priority)}, but the classes are {some(list(position_of), 10)}."
        )
    return np.array(list(dict.fromkeys([*first, *range(len(classes))])), np.int32)
