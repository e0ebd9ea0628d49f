"""Checks and codes class labels, numeric targets, row weights and costs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cid3._typing import Array, Floats, Ints, Value
from cid3.errors import DataConversionWarning, InPython, Option, as_in_sklearn, brief, invalid, some, warn
from cid3.table.columns import Coded, Column, as_coded, as_floats, first_text, in_sorted_order, without_unused
from cid3.table.containers import is_sparse, length_of, read_column, read_table
from cid3.table.suspicions import twin_of_other_type

MAX_CLASSES = 10_000
# Above this, float64 no longer counts rows one by one.
MAX_WEIGHT = 1e15
# A smaller weight could vanish when missing values divide it further.
NEGLIGIBLE_WEIGHT = 1e-100
# Above this, a weighted sum of squares could overflow.
MAX_TARGET = 1e100

REGRESSOR = InPython("CARTRegressor", "--regression")
SAMPLE_WEIGHT = InPython("sample_weight", "The weight column")


def read_labels(y: Any, n_rows: int | None, name: str = "y") -> tuple[Ints, Array]:
    """Return each row's class number, and the sorted classes in the labels' own type."""
    y = _as_one_column(y, name)
    column = as_coded(_read_per_row(y, n_rows, name))
    if len(column.codes) and column.codes.min() < 0:
        row = np.argmax(column.codes < 0)
        raise ValueError(f"{name} has a missing label (None or NaN) at row {row}. Drop the rows that have no label.")
    if column.kind == "declared":
        column = without_unused(column)
    for code, value in enumerate(column.values):
        if isinstance(value, float) and not value.is_integer():
            found = f"{name} is continuous or infinite ({value} at row {np.argmax(column.codes == code)})"
            problem = f"Unknown label type: {found}, but this tree predicts classes."
            raise invalid(problem, " To predict numbers, use ", REGRESSOR, "; otherwise bin it, or turn it into text.")
    if len(column.values) > MAX_CLASSES:
        problem = f"{name} has {len(column.values):,} different labels; the limit is {MAX_CLASSES:,}."
        raise invalid(problem, " Check that it is the class column or, to predict numbers, use ", REGRESSOR, ".")
    column = in_sorted_order(column)
    dtype = getattr(y, "dtype", None)
    keeps_type = isinstance(dtype, np.dtype) and dtype.kind in "iufU" and dtype.isnative
    classes = np.array(column.values, dtype) if keeps_type else class_array(column.values)
    return column.codes.astype(np.int32, copy=False), classes


def _read_per_row(y: Any, n_rows: int | None, name: str) -> Column:
    """Read a column of targets or weights, which has a value for each row and no dates."""
    column = read_column(y, name)
    if column.kind == "date":
        problem = f"{name} holds dates, times or durations, which only the features may."
        raise ValueError(f"{problem} Convert it to text for classes, or to numbers such as days.")
    if n_rows is not None and length_of(column) != n_rows:
        raise ValueError(f"The lengths differ: there are {n_rows} rows, but {name} has {length_of(column)} values.")
    return column


def class_array(labels: Sequence[Value]) -> Array:
    types = set(map(type, labels))
    if types == {int} and all(-(2**63) <= int(label) < 2**63 for label in labels):
        return np.array(labels, np.int64)
    return np.array(labels, dtype=types.pop() if types in ({bool}, {float}) else object)


def read_numbers(y: Any, n_rows: int | None, name: str = "y") -> Floats:
    """Return a numeric target as contiguous and finite float64."""
    column = _read_per_row(_as_one_column(y, name), n_rows, name)
    if text := first_text(column):
        problem = f"{name} has the text {brief(text[1])} at row {text[0]}, but a regression tree predicts numbers."
        classify = InPython("use CARTClassifier.", "leave out --regression.")
        raise invalid(problem, " Convert it to numbers or, if it holds classes, ", classify)
    numbers = np.ascontiguousarray(as_floats(column, name))
    low, high = (numbers.min(), numbers.max()) if len(numbers) else (0, 0)
    if not -MAX_TARGET <= low <= high <= MAX_TARGET:
        row = int(np.argmin(np.abs(numbers) <= MAX_TARGET))
        if np.isnan(numbers[row]):
            raise invalid(f"{name} has a missing value (None or NaN) at row {row}. Drop the rows that have no target.")
        if np.isinf(numbers[row]):
            raise invalid(f"{name} is infinite at row {row}. Drop that row, or give it a finite number.")
        raise invalid(f"{name} is too large at row {row} ({numbers[row]}); the limit is {MAX_TARGET}. Scale it down.")
    if 0 < (spread := high - low) < 1 / MAX_TARGET:  # Its squares would underflow.
        least = f"the least that can be told from a constant is {1 / MAX_TARGET:.0e}"
        raise invalid(f"{name} varies by only {spread:.3g}; {least}. Scale it up.")
    return numbers


def name_of(y: Any) -> str | None:
    """Return the name of a series or of a frame's only column, if it has one."""
    name = read_table(y).names if len(getattr(y, "shape", ())) == 2 else [getattr(y, "name", None)]
    if name and isinstance(name[0], str):
        return str(name[0]) or None
    return None


def _as_one_column(y: Any, name: str) -> Any:
    if y is None:
        raise ValueError(f"This call requires {name} to be passed, but the target {name} is None.")
    if is_sparse(y):
        raise TypeError(f"{name} is a sparse matrix, but only X may be. Pass {name}.toarray().ravel().")
    if not hasattr(y, "shape") and not hasattr(y, "type") and hasattr(y, "__array__"):
        y = np.asarray(y)
    is_rows = isinstance(y, list | tuple) and len(y) > 0 and isinstance(y[0], list)
    if not is_rows and len(getattr(y, "shape", ())) != 2:
        return y
    table = read_table(y)
    if table.n_columns != 1:
        advice = "Fit a tree for each, as scikit-learn's MultiOutputClassifier and MultiOutputRegressor do."
        raise ValueError(f"{name} should be a 1d array of labels, but it has {table.n_columns} columns. {advice}")
    problem = "A column-vector y was passed when a 1d array was expected."
    warn(f"{problem} Pass the column itself, or y.ravel().", category=as_in_sklearn(DataConversionWarning))
    return table.raw_column(0)


def labels_among(y: Any, n_rows: int, classes: Array, name: str = "y") -> Ints:
    """Return the position of each row's label in `classes`, or -1 for a new class."""
    labels, own_classes = read_labels(y, n_rows, name)
    position_of = {label: position for position, label in enumerate(classes.tolist())}
    positions = np.array([position_of.get(label, -1) for label in own_classes.tolist()], np.int32)
    if (positions < 0).any():
        _check_label_types(own_classes[positions < 0].tolist(), list(position_of), positions.max() < 0, name)
    return positions[labels]


def _check_label_types(new_labels: list[Value], classes: list[Value], all_new: bool, name: str) -> None:
    """Refuse labels of another type than the classes: "1" for 1 would make every answer look wrong."""
    kinds = {isinstance(label, str) for label in classes}
    for label in new_labels[:100]:
        is_text = isinstance(label, str)
        if (all_new and is_text not in kinds) or twin_of_other_type(label, classes) is not None:
            fault = f"No label in {name} is" if all_new else f"Some labels in {name} are not"
            found = f"it has {brief(label)}, which is {'text' if is_text else 'not text'}"
            advice = f"Convert {name} to the type that it had in training."
            raise ValueError(f"{fault} among the model's classes, {some(classes, 10)}: {found}. {advice}")


def labels_to_score(y: Any, n_rows: int, classes: Array) -> Ints:
    """Return the labels' positions as `labels_among` does, and warn if no row can be predicted right."""
    labels = labels_among(y, n_rows, classes)
    if n_rows and labels.max() < 0:
        found = f"No label in y is among the model's classes, {some(classes.tolist(), 10)}"
        advice = "Check how the labels are spelled, and shuffle a sorted table before splitting it."
        warn(f"{found}, so every answer counts as wrong. {advice}")
    return labels


def read_weights(sample_weight: Any, n_rows: int, *, may_be_zero: bool = False) -> Floats | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, int | float | np.number):
        sample_weight = np.full(n_rows, sample_weight)
    column = _read_per_row(sample_weight, n_rows, "sample_weight")
    if isinstance(column, Coded) and (text := first_text(column)):
        raise invalid(SAMPLE_WEIGHT, f" must hold numbers, but row {text[0]} has {brief(text[1])}.")
    weights = np.ascontiguousarray(as_floats(column, "sample_weight"))
    if not (valid := (weights >= 0) & (weights <= MAX_WEIGHT)).all():
        row = int(np.argmin(valid))
        fault = "negative" if weights[row] < 0 else "missing" if np.isnan(weights[row]) else "too large"
        rule = f"A weight counts rows, so it must be from 0 to {MAX_WEIGHT:.0e}."
        raise invalid(SAMPLE_WEIGHT, f" is {fault} at row {row} ({weights[row]}). {rule}")
    if n_rows and not may_be_zero and not weights.any():
        weight = InPython("sample_weight", "weight")
        raise invalid("Every ", weight, " is zero. At least one row needs a weight above zero.")
    return weights


def class_factors(
    class_weight: str | dict[Any, float] | None, classes: Array, labels: Ints, weights: Floats | None
) -> Floats | None:
    """Return the factor that `class_weight` gives each class, or None if there is no `class_weight`."""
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
        raise _unknown_labels("class_weight", strays, known)
    factors = np.array([class_weight.get(label, 1.0) for label in known])
    if factors.max() > MAX_WEIGHT:
        raise invalid(Option("class_weight"), f" must be at most {MAX_WEIGHT:.0e}; got {factors.max()}.")
    return factors


def as_counts(weights: Floats) -> Floats:
    """Scale up weights whose mean is below 1, such as boosting's, so that they still grow a tree."""
    n_positive = np.count_nonzero(weights)
    if n_positive == 0:
        raise invalid("With ", Option("class_weight"), ", every row's weight is zero. At least one must be above zero.")
    return scaled_to_counts(weights, weights.sum() / n_positive)


def scaled_to_counts(weights: Floats, mean: float) -> Floats:
    """Scale weights as `as_counts` does, given the `mean` of the whole table's weights above zero."""
    if mean < 1:
        weights = weights / mean
    return np.where(weights < NEGLIGIBLE_WEIGHT, 0.0, weights)


def tie_order(class_priority: Sequence[Value], classes: Array) -> Ints:
    """Return the class numbers in the order in which they win ties."""
    position_of = {label: position for position, label in enumerate(classes.tolist())}
    first = [position_of[label] for label in class_priority if label in position_of]
    if class_priority and not first and len(classes) > 1:
        raise _unknown_labels("class_priority", class_priority, list(position_of))
    return np.array(list(dict.fromkeys([*first, *range(len(classes))])), np.int32)


def cost_matrix(costs: dict[tuple[Any, Any], float] | None, classes: Array) -> Floats | None:
    """Return the costs by true and predicted class. An error that is not listed costs 1, and a right answer 0.

    The cheapest error is then made the unit, so that ties and the look-ahead do not depend on the currency.
    """
    if costs is None:
        return None
    position_of = {label: position for position, label in enumerate(classes.tolist())}
    if strays := [label for pair in costs for label in pair if label not in position_of]:
        raise _unknown_labels("costs", list(dict.fromkeys(strays)), list(position_of))
    matrix = 1 - np.eye(len(classes))
    for (true, predicted), cost in costs.items():
        matrix[position_of[true], position_of[predicted]] = cost
    if matrix.max() > MAX_WEIGHT:
        raise invalid(Option("costs"), f" must be at most {MAX_WEIGHT:.0e}; got {matrix.max()}.")
    if len(classes) > 1 and not matrix.any():
        raise invalid(Option("costs"), " makes every error free. At least one must cost more than 0.")
    return np.asarray(matrix / matrix[matrix > 0].min(initial=MAX_WEIGHT))


def _unknown_labels(parameter: str, named: Sequence[Value], classes: Sequence[Value]) -> ValueError:
    return invalid(Option(parameter), f" names {some(named)}, but the classes are {some(classes, 10)}.")
