"""Reads the textbooks' nested dict, {feature: {value: subtree or label}}, and their lists of rows."""

import json
import struct
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from math import isclose, isfinite
from typing import Any

from . import dates

_NO_DEFAULT: Any = object()
_STRUCT_CODES = {"float32": "f", "float16": "e"}
_JSON_ADVICE = (
    "The dict's keys have become text, as they do in JSON. Convert them back, or keep the tree with pickle "
    "or with an estimator's save."
)


def is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA refuses to be true or false.
        return True


def threshold_keys(threshold: Any) -> tuple[str, str]:
    text = dates.written(threshold) if dates.is_date(threshold) else repr(threshold)
    return f"<={text}", f">{text}"


def read_threshold(key: Any, sign: str) -> Any:
    """The threshold in a key that is exactly `sign` followed by a number's repr or a date; otherwise None."""
    if isinstance(key, str) and key.startswith(sign):
        text = key.removeprefix(sign)
        with suppress(ValueError):
            number = float(text)
            if isfinite(number) and text in (repr(number), repr(int(number))):
                return number
        return dates.read(text)
    return None


def threshold_of(branches: Mapping[Any, Any]) -> tuple[Any, Any, Any] | None:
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

    A dict holds no counts, so a missing or unseen value gives `default`, or without one a ValueError. A CART
    tree's keys say where such values go.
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
        if not is_missing(value) and category in branches:
            tree = branches[category]
            continue
        if (key := _two_way_key(branches, category)) is not None:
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


def _two_way_key(branches: Mapping[Any, Any], value: Any) -> str | None:
    """The key that a value follows at a threshold or at one of CART's tests; None if there is none."""
    if len(branches) != 2 or not all(isinstance(key, str) for key in branches):
        return None
    if set(branches) == {"is missing", "is not missing"}:
        return "is missing" if is_missing(value) else "is not missing"
    # A key is a head, perhaps followed by " or missing" and then by " or other".
    key_of = {key.removesuffix(" or other").removesuffix(" or missing"): key for key in branches}
    takes_gaps = [key for key in branches if key.removesuffix(" or other").endswith(" or missing")]
    takes_others = [key for key in branches if key.endswith(" or other")]
    cut, groups = threshold_of(key_of), {key: _read_group(head) for head, key in key_of.items()}
    is_grouped = len(groups) == 2 and None not in groups.values()
    if not (is_grouped or (cut and not takes_others)) or len(takes_gaps) > 1:
        return None
    if is_missing(value):
        chosen = takes_gaps
    elif cut:
        threshold, lower, upper = cut
        if dates.is_date(threshold):
            is_lower = dates.is_at_most(value, threshold)
        else:
            learned_as = _STRUCT_CODES.get(getattr(lower, "float_type", ""))
            is_lower = None if isinstance(value, str) else _is_at_most(value, threshold, learned_as)
        chosen = [] if is_lower is None else [lower if is_lower else upper]
    else:
        chosen = [key for key, group in groups.items() if value in (group or ())] or takes_others
    return chosen[0] if chosen else None


def _is_at_most(value: Any, threshold: float, learned_as: str | None) -> bool:
    """A float32's 0.1 is a little more than 0.1, so the two are compared at the narrower one's precision."""
    number, code = float(value), getattr(getattr(value, "dtype", None), "char", None)
    if number > threshold and learned_as and code not in ("e", learned_as):
        # A threshold that is a rounded training value takes all that rounds to it.
        spellings = (float(f"{threshold:.{digits}g}") for digits in range(1, 18))
        shortest = next((t for t in spellings if _narrowed(t, learned_as) == threshold), threshold)
        return shortest != threshold and _narrowed(number, learned_as) == threshold
    if number > threshold and code in ("e", "f") and code != learned_as:
        with suppress(OverflowError):
            rounded, below = struct.unpack(
                f"={code * 2}", struct.pack(f"={code * 2}", threshold, 2 * threshold - number)
            )
            # The midpoint of two adjacent narrow floats was put there to keep them apart.
            separates = below < number and isclose(threshold, (below + number) / 2, rel_tol=1e-11)
            return bool(rounded == number and not separates)
    return number <= threshold


def _narrowed(number: float, code: str) -> float:
    with suppress(OverflowError):
        return float(struct.unpack(f"={code}", struct.pack(f"={code}", number))[0])
    return number


def _read_group(head: str) -> list[Any] | None:
    """The categories in a head such as 'in ["red", "pink"]'."""
    if head.startswith("in ["):
        with suppress(ValueError, RecursionError):
            return list(json.loads(head.removeprefix("in ")))
    return None


def _read_json_key(key: Any) -> float | None:
    """The number or boolean that JSON would have turned into this key."""
    with suppress(TypeError, ValueError, RecursionError):
        if isinstance(meaning := json.loads(key), int | float):
            return meaning
    return None


def _check_keys_are_not_text(feature: Any, branches: Mapping[Any, Any], value: Any) -> None:
    """Every row would miss its branch, so `default` must not hide this."""
    if isinstance(value, str) or not all(isinstance(key, str) for key in branches):
        return
    for key in branches:
        if (meaning := _read_json_key(key)) is not None and meaning == value:
            raise ValueError(
                f"The tree has a branch for {feature!r} = {key!r}, but the row has {value!r}. {_JSON_ADVICE}"
            )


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
