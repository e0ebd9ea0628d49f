"""The errors and warnings that scikit-learn also has, and helpers for wording them."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any


class NotFittedError(ValueError, AttributeError):
    """A model was used before `fit`."""


class DataConversionWarning(UserWarning):
    """Input was reshaped to make sense of it."""


def as_in_sklearn(own: type[Exception]) -> Any:
    """scikit-learn's class of the same name if that is loaded, because it accepts no look-alike."""
    return getattr(sys.modules.get("sklearn.exceptions"), own.__name__, own)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into cid3."""
    level, frame = 2, sys._getframe(1)
    while frame.f_back is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "cid3":
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def some(values: Sequence[object], most: int = 5) -> str:
    shown = ", ".join(map(brief, values[:most]))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"
