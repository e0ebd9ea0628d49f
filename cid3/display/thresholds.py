"""Thresholds with fewer digits, for pictures.

A tree does not keep the training values on either side of a cut, so a rounded threshold could land beyond
one of them. Digits are therefore dropped, not rounded, and "…" says so: 1472.948461 is drawn as 1472.94….
Any value that differs from that in a digit shown is on the side where it seems to be.
"""

import re
from collections.abc import Iterable

import numpy as np

from cid3.display.shortening import first_difference
from cid3.display.wording import exact
from cid3.table.precision import threshold_for

SIGNIFICANT_DIGITS = 4
DECIMALS = 2  # after any run of 0s or 9s, which says little about a column such as 1.00001 to 1.00002
LEAST_DROPPED = 3  # digits, for it to be worth the mark


def short_thresholds(thresholds: Iterable[float], float_type: str | None) -> dict[float, str]:
    """For all of one feature's thresholds. Each keeps the digit at which it differs from its neighbours."""
    in_order = sorted(set(thresholds))
    texts = [_as_in_column(threshold, float_type) for threshold in in_order]
    if len(set(texts)) < len(texts):
        texts = list(map(exact, in_order))
    neighbours = zip(["", *texts], [*texts[1:], ""], strict=False)
    return {
        threshold: _shortened(text, max(first_difference(text, _padded(other)) for other in others) + 1)
        for threshold, text, others in zip(in_order, texts, neighbours, strict=False)
    }


def _as_in_column(threshold: float, float_type: str | None) -> str:
    """0.10000000149 is 0.1 to a float32 column, whose values it divides just the same."""
    if float_type is not None and abs(threshold) <= float(np.finfo(float_type).max):
        narrow = np.dtype(float_type).type(threshold)
        if float(narrow) <= threshold_for(threshold, None, float_type):
            return exact(float(str(narrow)))
    return exact(threshold)


def _padded(text: str) -> str:
    """1.25 differs from 1.25003 only at the 3."""
    return text + "." * ("." not in text) + "0" * 20 if text else ""


def _shortened(text: str, least_length: int) -> str:
    digits, e, exponent = text.partition("e")
    if (run := re.search(r"\.(00+|99+)?", digits)) is None:
        return text
    first = len(digits) - len(digits.lstrip("-0."))
    significant = first + SIGNIFICANT_DIGITS + (first < run.start())
    length = max(significant, run.end() + DECIMALS, least_length)
    return text if len(digits) - length < LEAST_DROPPED else f"{digits[:length]}…{e}{exponent}"
