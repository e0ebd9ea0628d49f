"""Adjusts thresholds for rows that come in another float type than the training table did.

C4.5 cuts at a training value, such as 0.1, and float32(0.1) is a little more than that. So that a row keeps
its answer, value and threshold are compared at the narrower of the two precisions. Moving the threshold
does that, and leaves the comparison itself in float64.
"""

import numpy as np

from cid3._typing import Array, Floats


def thresholds_for(thresholds: Floats, learned_as: str | None, given_as: str | None) -> Floats:
    """Adjust thresholds learned in one float type to rows given in another. None stands for full precision."""
    with np.errstate(all="ignore"):
        if given_as is not None and (learned_as is None or np.dtype(given_as) < np.dtype(learned_as)):
            return _rounded_up(thresholds, thresholds.astype(given_as))
        if learned_as is not None and given_as != learned_as:
            return _with_originals(thresholds, thresholds.astype(learned_as))
    return thresholds


def threshold_for(threshold: float, learned_as: str | None, given_as: str | None) -> float:
    if learned_as == given_as:
        return threshold
    return float(thresholds_for(np.array([threshold]), learned_as, given_as)[0])


def rounded_to(number: float, float_type: str) -> float:
    """Return the number as a column of that float type holds it, or unchanged if it is too large for one."""
    with np.errstate(over="ignore"):
        narrow = np.array(number).astype(float_type).item()
    return float(narrow if np.isfinite(narrow) else number)


def _halfway(narrow: Array, towards: float) -> Floats:
    neighbour = np.nextafter(narrow, narrow.dtype.type(towards))
    return np.asarray(narrow.astype(np.float64) / 2 + neighbour.astype(np.float64) / 2)


def _rounded_up(thresholds: Floats, narrow: Array) -> Floats:
    """Raise each threshold to the narrow float that it rounds to, so that this value still passes it."""
    # A midpoint of two adjacent narrow floats, which has 12 digits, was put there to keep them apart.
    separates = np.isclose(thresholds, _halfway(narrow, -np.inf), rtol=1e-11, atol=0)
    return np.where((narrow > thresholds) & np.isfinite(narrow) & ~separates, narrow, thresholds)


def _with_originals(thresholds: Floats, narrow: Array) -> Floats:
    """Raise each threshold that is a rounded training value, so that all numbers that round to it pass it."""
    was_rounded = (narrow == thresholds) & (narrow.astype(str).astype(np.float64) != thresholds)
    edge = _halfway(narrow, np.inf)
    edge = np.where(edge.astype(narrow.dtype) == narrow, edge, np.nextafter(edge, -np.inf))
    return np.where(was_rounded, edge, thresholds)
