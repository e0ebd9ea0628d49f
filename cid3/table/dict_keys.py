"""How a nested dict, {feature: {value: subtree or label}}, spells its tests."""

from collections.abc import Mapping
from contextlib import suppress
from math import isfinite
from typing import Any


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
