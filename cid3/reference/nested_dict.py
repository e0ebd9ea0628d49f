"""Reads the textbooks' nested dict, {feature: {value: subtree or label}}, and their lists of rows."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from math import isfinite
from typing import Any

_NO_DEFAULT: Any = object()


def is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA refuses to be true or false.
        return True


def threshold_keys(threshold: float) -> tuple[str, str]:
    return f"<={threshold!r}", f">{threshold!r}"


def read_threshold(key: Any, sign: str) -> float | None:
    """The number in a key that is exactly `sign` followed by a number's repr."""
    if isinstance(key, str) and key.startswith(sign):
        text = key.removeprefix(sign)
        with suppress(ValueError):
            number = float(text)
            if isfinite(number) and text in (repr(number), repr(int(number))):
                return number
    return None


def threshold_of(branches: Mapping[Any, Any]) -> tuple[float, Any, Any] | None:
    """The threshold and the lower and upper subtrees, if the keys are exactly such a pair."""
    if len(branches) == 2:
        for key in branches:
            if (threshold := read_threshold(key, "<=")) is not None and f">{key[2:]}" in branches:
                return threshold, branches[key], branches[f">{key[2:]}"]
    return None


def feature_and_branches(tree: Mapping[Any, Any]) -> tuple[Any, Mapping[Any, Any]]:
    """A subtree's feature and branches."""
    if len(tree) != 1:
        raise ValueError(f"A subtree must be {{feature: branches}} with one key; found {list(tree)[:5]!r}.")
    [(feature, branches)] = tree.items()
    if not isinstance(branches, Mapping) or not branches:
        raise ValueError(f"Feature {feature!r} must lead to a dict of {{value: subtree or label}}.")
    return feature, branches


def classify(tree: Any, names: Iterable[Any] | None, row: Any, default: Any = _NO_DEFAULT) -> Any:
    """The label that a nested dict gives a row: a sequence in the order of `names`, or a mapping by name.

    A dict holds no counts, so a missing or unseen value gives `default`, or without one a ValueError.
    """
    cells = _by_name(names, row)
    visited = set()
    while isinstance(tree, Mapping):
        if id(tree) in visited:
            raise ValueError("The nested dict contains itself, so it is not a tree.")
        visited.add(id(tree))
        feature, branches = feature_and_branches(tree)
        if feature not in cells:
            raise ValueError(f"The tree tests {feature!r}, but the row has only {list(cells)[:20]!r}.")
        value = cells[feature]
        if is_missing(value):
            problem = f"The value of {feature!r} is missing ({value!r})"
        elif value in branches:
            tree = branches[value]
            continue
        elif not isinstance(value, str) and (test := threshold_of(branches)):
            threshold, lower, upper = test
            tree = lower if float(value) <= threshold else upper
            continue
        else:
            problem = f"The tree has no branch for {feature!r} = {value!r}"
        if default is _NO_DEFAULT:
            raise ValueError(f"{problem}. Pass default=, or predict with an estimator, which keeps counts.")
        return default
    return tree


def _by_name(names: Iterable[Any] | None, row: Any) -> Mapping[Any, Any]:
    listed = None if names is None else list(names)
    # A pandas row is a mapping too, unless it is merely numbered.
    if isinstance(row, Mapping) or (hasattr(row, "keys") and list(row.keys()) != list(range(len(row)))):
        return dict(row)
    cells = list(row)
    if listed is None:
        listed = [f"x{position}" for position in range(len(cells))]
    if abs(len(cells) - len(listed)) > 1:  # Either may include the label.
        raise ValueError(f"The row has {len(cells)} values, but there are {len(listed)} names.")
    return dict(zip(listed, cells, strict=False))


def subtable(rows: Iterable[Sequence[Any]], index: int, value: Any, drop: bool = False) -> list[list[Any]]:
    """Copies of the rows that have `value` in column `index`; `drop=True` removes that column."""
    chosen = []
    for number, row in enumerate(rows):
        cells = list(row)
        if not -len(cells) <= index < len(cells):
            raise ValueError(f"Row {number} has {len(cells)} values, so it has no column {index}.")
        cell = cells.pop(index) if drop else cells[index]
        if is_missing(cell) == is_missing(value) and (is_missing(cell) or cell == value):
            chosen.append(cells)
    return chosen
