"""Writes and reads the keys that spell tests in a nested dict, {feature: {value: subtree or label}}."""

import json
from collections.abc import Mapping
from contextlib import suppress
from math import isfinite
from typing import Any, NamedTuple

from cid3._typing import Threshold, Value
from cid3.table import dates
from cid3.table.columns import Narrow
from cid3.table.dates import DateType


def is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA refuses to be true or false.
        return True


def threshold_keys(threshold: Threshold) -> tuple[str, str]:
    text = repr(threshold) if isinstance(threshold, float | int) else dates.spelled(threshold)
    return f"<={text}", f">{text}"


class NarrowKey(str):
    """This key of a cut is the usual text, and also tells its readers that the column was float32 or float16."""

    float_type: Narrow


def keyed_for(key: str, float_type: Narrow | None) -> str:
    if float_type is None:
        return key
    narrow_key = NarrowKey(key)
    narrow_key.float_type = float_type
    return narrow_key


def number_and_type(threshold: Threshold) -> tuple[float, DateType | None]:
    """Return a threshold as the kernels compare it, and its type if it is a date."""
    return (threshold, None) if isinstance(threshold, float | int) else dates.to_number(threshold)


def read_threshold(key: Any, sign: str) -> Threshold | None:
    """Return the threshold of a key that is exactly `sign` and then a number's repr or a date, or else None."""
    if isinstance(key, str) and key.startswith(sign):
        text = key.removeprefix(sign)
        with suppress(ValueError):
            number = float(text)
            if isfinite(number) and text in (repr(number), repr(int(number))):
                return number
        if (moment := dates.read(text)) is not None and dates.is_in_range(*dates.to_number(moment)):
            return moment
    return None


def threshold_of(branches: Mapping[Any, Any]) -> tuple[Threshold, Any, Any] | None:
    """Return the threshold and the lower and upper subtrees if the keys are "<=t" and ">t", or else None."""
    if len(branches) == 2:
        for key in branches:
            if (threshold := read_threshold(key, "<=")) is not None and f">{key[2:]}" in branches:
                return threshold, branches[key], branches[f">{key[2:]}"]
    return None


def feature_and_branches(tree: Mapping[Any, Any]) -> tuple[Any, Mapping[Any, Any]]:
    """Check that a subtree is {feature: branches}, and return the two."""
    if len(tree) != 1:
        raise ValueError(f"A subtree must be {{feature: branches}} with one key; found {list(tree)[:5]!r}.")
    [(feature, branches)] = tree.items()
    if not isinstance(branches, Mapping) or not branches:
        raise ValueError(f"Feature {feature!r} must lead to a dict of {{value: subtree or label}}.")
    return feature, branches


class Side(NamedTuple):
    """A side is one of the two keys of a CART test, such as '<=3.5 or missing' or 'in ["a", "b"] or other'."""

    sign: str  # "<=", ">", "in", "is not missing" or "is missing"
    threshold: Threshold | None = None
    values: tuple[Value, ...] = ()
    takes_missing: bool = False
    takes_other: bool = False


def side_key(side: Side) -> str:
    if side.sign == "in":
        head = f"in {json.dumps(side.values, ensure_ascii=False)}"
    elif side.threshold is not None:
        head = threshold_keys(side.threshold)[side.sign == ">"]
    else:
        return side.sign
    return head + " or missing" * side.takes_missing + " or other" * side.takes_other


def read_side(key: Any) -> Side | None:
    if not isinstance(key, str):
        return None
    if key in ("is not missing", "is missing"):
        return Side(key, takes_missing=key == "is missing", takes_other=key != "is missing")
    rest = key.removesuffix(" or other")
    head = rest.removesuffix(" or missing")
    takes_missing, takes_other = head != rest, rest != key
    if head.startswith("in ["):
        with suppress(ValueError, RecursionError):
            return Side("in", None, tuple(json.loads(head[3:])), takes_missing, takes_other)
    for sign in ("<=", ">"):
        if not takes_other and (threshold := read_threshold(head, sign)) is not None:
            return Side(sign, threshold, (), takes_missing)
    return None


def sides_of(branches: Mapping[Any, Any]) -> list[tuple[Side, Any]] | None:
    """Return each side with its subtree, in the children's order, or None unless the keys are a CART test's."""
    if len(branches) != 2:
        return None
    sides = [(side, subtree) for key, subtree in branches.items() if (side := read_side(key))]
    sides.sort(key=lambda pair: pair[0].sign in (">", "is missing"))
    signs = tuple(side.sign for side, _ in sides)
    is_pair = signs in (("<=", ">"), ("in", "in"), ("is not missing", "is missing"))
    return sides if is_pair and sides[0][0].threshold == sides[1][0].threshold else None
