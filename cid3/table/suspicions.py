"""Signs that a column is not what its type says. Each test gives up on a few cells where it can."""

import numpy as np

from cid3._typing import Array

FEWEST_COUNTED_ROWS = 5
# A run this long is a count wherever it starts; a shorter one could be ages or sizes.
LONG_RUN = 50
YEARS = range(1800, 2101)


def counts_rows(array: Array) -> bool:
    """Whether the numbers, integers or floats with NaN for gaps, do no more than number the rows.

    That is: consecutive whole numbers, each once, in any order, that start like a count (0, 1, 101, 1000)
    or go on for long. Years are not a count.
    """
    n_rows = len(array)
    if n_rows < FEWEST_COUNTED_ROWS or array.dtype.kind not in "iuf":
        return False
    head = array[:32].tolist()
    if len(set(head)) < len(head) or not all(cell % 1 == 0 for cell in head):
        return False
    if max(head) - min(head) >= n_rows:
        return False
    low, high = array.min().item(), array.max().item()
    if high - low != n_rows - 1 or (low in YEARS and high in YEARS):
        return False
    starts_like_a_count = low >= 0 and low % 100 in (0, 1)
    return (starts_like_a_count or n_rows >= LONG_RUN) and bool((np.diff(np.sort(array)) == 1).all())
