"""Puts the edges of a date column's grid at round times.

The grid rounds numbers up to fewer binary digits. So dates are first *padded*: a second is stretched to 2²⁰
microseconds, a minute to 64 seconds, an hour to 64 minutes and a day to 32 hours.
"""

from itertools import pairwise

import numpy as np

from cid3._typing import Floats
from cid3.cluster.grid import Scale
from cid3.table.dates import DAY, SECOND

# Each unit in microseconds, and as it is padded.
_UNITS = [(1, 1), (SECOND, 2**20), (60 * SECOND, 2**26), (3600 * SECOND, 2**32), (DAY, 2**37)]


def padded(numbers: Floats) -> Floats:
    """Pad the microseconds. A unit's padding follows its last instant, which is the round one."""
    result = numbers.copy()
    for (part, padded_part), (unit, padded_unit) in pairwise(_UNITS):
        result += (np.ceil(numbers / unit) - 1) * (padded_unit - unit // part * padded_part)
    return result


def unpadded(numbers: Floats) -> Floats:
    """Undo `padded`. A number within some padding becomes the round time before it."""
    result = numbers % 1
    for (part, padded_part), (unit, padded_unit) in pairwise(_UNITS):
        result = np.minimum(result + numbers % padded_unit // padded_part * part, unit)
    return result + numbers // _UNITS[-1][1] * DAY


class DateScale(Scale):
    """The scale of a column of padded dates, which answers in true microseconds."""

    def lowest(self) -> Floats:
        return np.ceil(unpadded(super().lowest()))

    def highest(self) -> Floats:
        return np.floor(unpadded(super().highest()))
