"""The textbook functions, with the same signatures as cid3's own."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from . import measures
from .fit import fit
from .grow import find_split
from .nested_dict import to_dict
from .splits import ScoredSplit, id3_candidate
from .table import PlainTable, make_table, options_for
from .tree import most_likely, short_threshold


class BestSplit(NamedTuple):
    """The test that ID3 puts at the root.

    Attributes:
        feature: The name of the column.
        threshold: The number or date at which the column is cut, or None if it is categorical.
        gain: The information gain, in bits.
    """

    feature: Any
    threshold: Any  # a number, a date or None
    gain: float


def entropy(y: Sequence[Any], sample_weight: Sequence[float] | None = None) -> float:
    """Return the entropy of the labels in bits, as `cid3.entropy` does."""
    table = _id3_table({}, y, sample_weight)
    return measures.entropy(table.counts(table.rows))


def gini(y: Sequence[Any], sample_weight: Sequence[float] | None = None) -> float:
    """Return the Gini impurity of the labels, as `cid3.gini` does."""
    table = _id3_table({}, y, sample_weight)
    return measures.gini(table.counts(table.rows))


def majority(y: Sequence[Any]) -> Any:
    """Return the most frequent label, as `cid3.majority` does. A tie goes to the first in sorted order."""
    table = _id3_table({}, y)
    return table.classes[most_likely(table.counts(table.rows), table)]


def information_gain(column: Sequence[Any], y: Sequence[Any]) -> float:
    """Return the gain of splitting on a column, as `cid3.information_gain` does. Numbers take their best cut."""
    split = _split_on(column, y)
    return split.gain if split else 0.0


def gain_ratio(column: Sequence[Any], y: Sequence[Any]) -> float:
    """Return the information gain divided by the split information, as `cid3.gain_ratio` does."""
    split = _split_on(column, y)
    return split.gain_ratio if split else 0.0


def best_split(X: Any, y: Sequence[Any]) -> BestSplit | None:
    """Return ID3's first split, or None if the root is a leaf, as `cid3.best_split` does."""
    table = _id3_table(_as_columns(X), y)
    split = find_split(table, table.rows, len(table.rows), options_for("id3", {}))
    if split is None or len(table.classes) == 1:
        return None
    feature, cut = split.feature, split.threshold
    threshold = None if cut is None else table.value_at(feature, short_threshold(table, feature, cut))
    return BestSplit(table.names[feature], threshold, split.gain)


def create_tree(
    rows: Any, names: Sequence[Any] | None = None, *, algorithm: str = "id3", empty_branches: bool = True, **params: Any
) -> Any:
    """Learn a nested dict from rows whose last item is the target, as `cid3.create_tree` does."""
    sample_weight, groups = params.pop("sample_weight", None), params.pop("groups", None)
    X_val, y_val = params.pop("X_val", None), params.pop("y_val", None)
    options = options_for(algorithm, params)
    columns = _as_columns(rows)
    if len(columns) < 2:
        raise ValueError("The table has no rows, or no column besides the label.")
    _, labels = columns.popitem()
    if names is not None:
        if len(names) - len(columns) not in (0, 1):  # The label's name may be included.
            raise ValueError(f"There are {len(names)} feature names for {len(columns)} columns.")
        if len(set(names)) < len(names):
            raise ValueError(f"Column names are repeated in {list(names)!r}.")
        columns = dict(zip(names, columns.values(), strict=False))
    table = make_table(columns, labels, sample_weight, options)
    table.groups = groups
    validation = None if X_val is None else _as_columns(X_val, table.names)
    return to_dict(fit(table, options, validation, y_val), table, empty_branches)


def _id3_table(columns: Mapping[Any, Any], y: Sequence[Any], weights: Sequence[float] | None = None) -> PlainTable:
    return make_table(columns, list(y), weights, options_for("id3", {}))


def _split_on(column: Sequence[Any], y: Sequence[Any]) -> ScoredSplit | None:
    table = _id3_table({"column": list(column)}, y)
    return id3_candidate(table, table.rows, 0, 0, options_for("id3", {}))


def _as_columns(X: Any, names: Sequence[Any] | None = None) -> dict[Any, list[Any]]:
    """Return a dict of columns, from a dict of columns or a list of rows."""
    if isinstance(X, Mapping):
        return {name: list(column) for name, column in X.items()}
    if not isinstance(X, list | tuple):
        raise TypeError(f"cid3.reference takes a list of rows or a dict of columns, not a {type(X).__name__}.")
    if X and isinstance(X[0], Mapping):
        return {name: [row.get(name) for row in X] for name in dict.fromkeys(key for row in X for key in row)}
    width = len(names) if names is not None else len(X[0]) if X else 0
    for number, row in enumerate(X):
        if len(row) != width:
            raise ValueError(f"The rows are ragged: row {number} has {len(row)} values, not {width}.")
    return {names[j] if names is not None else f"x{j}": [row[j] for row in X] for j in range(width)}
