"""Writes and reads the textbooks' nested dict, {feature: {value: subtree or label}}.

How a test is spelled as keys is a format and not a rule of learning, so it is taken from the rest of cid3.
"""

import json
import struct
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from math import isclose
from typing import Any

from cid3.table.dates import number_among, to_number
from cid3.table.dict_keys import Side, feature_and_branches, side_key, sides_of, threshold_keys

from . import dates
from .table import PlainTable, is_missing
from .tree import PlainNode, most_likely, top_down

_NO_DEFAULT: Any = object()
_STRUCT_CODES = {"float32": "f", "float16": "e"}
_JSON_ADVICE = (
    "The dict's keys have become text, as they do in JSON. Convert them back, or keep the tree with pickle "
    "or with an estimator's save."
)


def keys_of(node: PlainNode, table: PlainTable) -> list[list[Any]]:
    """Return for each of a node's children the keys that lead to it."""
    if node.gap_child is None and node.threshold is None:
        return node.groups
    if node.threshold is not None:
        threshold = table.value_at(node.feature, node.threshold)
        if node.gap_child is None:
            return [[key] for key in threshold_keys(threshold)]
        sides = [Side("<=", threshold), Side(">", threshold)]
    elif node.groups:
        sides = [Side("in", values=tuple(group)) for group in node.groups]
    else:
        sides = [Side("is not missing"), Side("is missing")]
    return [
        [side_key(side._replace(takes_missing=child == node.gap_child, takes_other=child == node.other_child))]
        for child, side in enumerate(sides)
    ]


def to_dict(root: PlainNode, table: PlainTable, empty_branches: bool = True) -> Any:
    """Write a tree as a nested dict. With `empty_branches`, a category that no row had gets its node's label."""
    written: dict[PlainNode, Any] = {}
    for node in reversed(top_down(root)):
        written[node] = label = table.classes[most_likely(node.counts, table)] if node.mean is None else node.mean
        if not node.children:
            continue
        children = zip(keys_of(node, table), node.children, strict=True)
        branches = {key: written[child] for keys, child in children for key in keys}
        if node.groups and node.gap_child is None:
            values = table.categories[node.feature] or []
            branches = {value: branches.get(value, label) for value in values if empty_branches or value in branches}
        written[node] = {table.names[node.feature]: branches}
    return written[root]


def classify(tree: Any, names: Iterable[Any] | None, row: Any, default: Any = _NO_DEFAULT) -> Any:
    """Return the label that a nested dict gives one row.

    Args:
        tree: A nested dict, from `create_tree` or `to_dict`.
        names: The columns' names, in the row's order. They are not needed if the row is a mapping.
        row: A sequence of values, or a mapping by name.
        default: The answer for a missing or unseen value, unless CART's keys give it a side. A dict holds no
            counts to fall back on, so without a default such a value is a ValueError. Keys that JSON has
            turned into text are always an error.

    Examples:
        >>> cid3.classify({"outlook": {"sunny": "no", "overcast": "yes"}}, ["outlook"], ["sunny"])
        'no'
    """
    cells = _by_name(names, row)
    visited = set()
    while isinstance(tree, Mapping):
        if id(tree) in visited:
            raise ValueError("The nested dict contains itself, so it is not a tree.")
        visited.add(id(tree))
        feature, branches = feature_and_branches(tree)
        if feature not in cells:
            if (meaning := _read_json_key(feature)) is not None and meaning in cells:
                raise ValueError(f"The tree tests {feature!r}, but the row's names are not text. {_JSON_ADVICE}")
            raise ValueError(f"The tree tests {feature!r}, but the row has only {list(cells)[:20]!r}.")
        value = category = cells[feature]
        if dates.is_date(value) and not is_missing(value) and value not in branches:
            category = dates.as_category(value)
        key = category if not is_missing(value) and category in branches else _two_way_key(branches, category)
        if key is not None:
            tree = branches[key]
            continue
        if is_missing(value):
            problem = f"The value of {feature!r} is missing ({value!r})"
        else:
            _check_keys_are_not_text(feature, branches, value)
            problem = f"The tree has no branch for {feature!r} = {value!r}"
        if default is _NO_DEFAULT:
            raise ValueError(f"{problem}. Pass default=, or predict with an estimator, which keeps counts.")
        return default
    return tree


def _two_way_key(branches: Mapping[Any, Any], value: Any) -> Any:
    """Return the key that a value follows at a threshold or at one of CART's tests, or None if there is none."""
    sides = sides_of({key: key for key in branches}) if len(branches) == 2 else None
    if sides is None or all(side.takes_missing for side, _ in sides):
        return None
    (first, first_key), (_, second_key) = sides
    if is_missing(value):
        return next((key for side, key in sides if side.takes_missing), None)
    if first.threshold is None:
        listing = [key for side, key in sides if value in side.values]
        return next(iter(listing or [key for side, key in sides if side.takes_other]), None)
    if isinstance(first.threshold, float | int):
        if isinstance(value, str):
            return None
        learned_as = _STRUCT_CODES.get(getattr(first_key, "float_type", ""))
        return first_key if _is_at_most(value, first.threshold, learned_as) else second_key
    threshold, date_type = to_number(first.threshold)
    with suppress(ValueError):  # The value may be no date, or one of another type.
        return first_key if number_among(value, date_type, "The row") <= threshold else second_key
    return None


def _is_at_most(value: Any, threshold: float, learned_as: str | None) -> bool:
    """Compare a value with a threshold at the narrower one's precision, since a float32's 0.1 is a little over 0.1.

    `learned_as` is the struct code of the training column's type, if that was narrower than float64.
    """
    number, code = float(value), getattr(getattr(value, "dtype", None), "char", None)
    if number > threshold and learned_as and code not in ("e", learned_as):
        # A threshold that is a rounded training value takes all that rounds to it.
        spellings = (float(f"{threshold:.{digits}g}") for digits in range(1, 18))
        shortest = next((t for t in spellings if _narrowed(t, learned_as) == threshold), threshold)
        return shortest != threshold and _narrowed(number, learned_as) == threshold
    if number > threshold and code in ("e", "f") and code != learned_as:
        # The midpoint of two adjacent narrow floats was put there to keep them apart.
        below = _narrowed(2 * threshold - number, code)
        separates = below < number and isclose(threshold, (below + number) / 2, rel_tol=1e-11)
        return _narrowed(threshold, code) == number and not separates
    return number <= threshold


def _narrowed(number: float, code: str) -> float:
    """Round a number to the float type of a struct code, unless it is too large for that."""
    with suppress(OverflowError):
        return float(struct.unpack(f"={code}", struct.pack(f"={code}", number))[0])
    return number


def _read_json_key(key: Any) -> float | None:
    """Return the number or boolean that JSON would have turned into this key, if there is one."""
    with suppress(TypeError, ValueError, RecursionError):
        if isinstance(meaning := json.loads(key), int | float):
            return meaning
    return None


def _check_keys_are_not_text(feature: Any, branches: Mapping[Any, Any], value: Any) -> None:
    """Raise if JSON has turned the value's key into text. Every row would miss it, so `default` must not hide that."""
    if isinstance(value, str) or not all(isinstance(key, str) for key in branches):
        return
    for key in branches:
        if (meaning := _read_json_key(key)) is not None and meaning == value:
            raise ValueError(
                f"The tree has a branch for {feature!r} = {key!r}, but the row has {value!r}. {_JSON_ADVICE}"
            )


def _by_name(names: Iterable[Any] | None, row: Any) -> Mapping[Any, Any]:
    """Return a row as a mapping from names to cells."""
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
    """Return copies of the rows that have a given value in one column.

    Args:
        rows: The table, as a sequence of rows.
        index: The column's position.
        value: The value to look for. A missing value finds every missing cell.
        drop: Whether to remove that column from the copies.

    Examples:
        >>> cid3.subtable([["sunny", "no"], ["rainy", "yes"]], 0, "sunny", drop=True)
        [['no']]
    """
    chosen = []
    for number, row in enumerate(rows):
        cells = list(row)
        if not -len(cells) <= index < len(cells):
            raise ValueError(f"Row {number} has {len(cells)} values, so it has no column {index}.")
        cell = cells.pop(index) if drop else cells[index]
        if is_missing(cell) == is_missing(value) and (is_missing(cell) or cell == value):
            chosen.append(cells)
    return chosen
