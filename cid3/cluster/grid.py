"""A numeric column's distinct values, gathered partition by partition, and the grid for one with too many.

A number's *key* is an integer in the same order as the number. Shifting bits off the keys rounds the numbers up
to fewer binary digits. Such roundings nest, so each partition can choose its own and the sum is still the same.
"""

from typing import NamedTuple

import numpy as np

from cid3._growth.grower import add_counts, positions_among, rank_column
from cid3._typing import Array, Floats

MOST_EXACT_VALUES = 65_536
MOST_ROUNDED_VALUES = 32_767  # so that their codes take two bytes
N_BINS = 1024

_MAGNITUDE = np.int64(2**63 - 1)


class Tally(NamedTuple):
    keys: Array  # rising, each with `shift` bits shifted off
    n_rows: Floats  # by key, in one column
    shift: int


class Scale(NamedTuple):
    """What a numeric feature's codes stand for. Without a grid, each is one value."""

    first_keys: Array  # by code
    last_keys: Array
    shift: int

    def codes_of(self, tally: Tally) -> Array:
        return np.searchsorted(self.last_keys, tally.keys >> (self.shift - tally.shift))

    def lowest(self) -> Floats:
        """By code, the least number that it stands for."""
        return _numbers_of(self.first_keys << self.shift)

    def highest(self) -> Floats:
        return _numbers_of(((self.last_keys + 1) << self.shift) - 1)


def code_numbers(numbers: Floats) -> tuple[Array, Tally]:
    """Each row's position in the tally, or -1 for a gap."""
    if ranked := rank_column(numbers, MOST_ROUNDED_VALUES):
        codes, values = ranked
        n_rows = np.bincount(codes + np.intp(1), minlength=len(values) + 1)[1:]
        return codes, Tally(_keys_of(values), n_rows.astype(np.float64)[:, None], 0)
    keys, gaps = _keys_of(numbers), np.isnan(numbers)
    ordered = keys[~gaps] if gaps.any() else keys.copy()
    ordered.sort()
    shift = _shift_for(ordered, 0)
    ordered >>= shift
    keys >>= shift
    starts = _run_starts(ordered)
    tally = Tally(ordered[starts], np.diff(starts, append=len(ordered)).astype(np.float64)[:, None], shift)
    codes = positions_among(keys, tally.keys)
    codes[gaps] = -1
    return codes, tally


def tally_of(values: Floats, n_rows: Array) -> tuple[Array, Tally]:
    """The same for numbers that each stand for several rows."""
    codes, tally = code_numbers(values)
    return codes, tally._replace(n_rows=np.bincount(codes, n_rows, len(tally.keys)).astype(float)[:, None])


def add_tallies(first: Tally, second: Tally) -> Tally:
    shift = max(first.shift, second.shift)
    keys, n_rows = add_counts(*_rounded(first, shift)[:2], *_rounded(second, shift)[:2])
    return _rounded(Tally(keys, n_rows, shift), _shift_for(keys, shift))


def scale_for(tally: Tally) -> Scale:
    """Rounded values are put in bins of about as many rows each."""
    if tally.shift == 0:
        return Scale(tally.keys, tally.keys, 0)
    n_rows = tally.n_rows[:, 0].astype(np.int64)
    # Placing a value by its middle row gives a very common one a bin of its own.
    starts = _run_starts((2 * n_rows.cumsum() - n_rows) * N_BINS // (2 * n_rows.sum()))
    return Scale(tally.keys[starts], tally.keys[np.append(starts[1:], len(n_rows)) - 1], tally.shift)


def _shift_for(ordered: Array, shift: int) -> int:
    """The least shift that leaves few enough of these keys, which have had `shift` already."""
    if len(ordered) <= (MOST_ROUNDED_VALUES if shift else MOST_EXACT_VALUES):
        return shift
    # Neighbours stay apart until the highest bit in which they differ is shifted off.
    differences = (ordered[1:] ^ ordered[:-1]).view(np.uint64)
    if shift == 0 and np.count_nonzero(differences) < MOST_EXACT_VALUES:
        return 0
    differences.partition(-MOST_ROUNDED_VALUES)
    return shift + int(differences[-MOST_ROUNDED_VALUES]).bit_length()


def _rounded(tally: Tally, shift: int) -> Tally:
    if shift == tally.shift or len(tally.keys) == 0:
        return tally._replace(shift=shift)
    keys = tally.keys >> (shift - tally.shift)
    starts = _run_starts(keys)
    return Tally(keys[starts], np.add.reduceat(tally.n_rows, starts), shift)


def _run_starts(ordered: Array) -> Array:
    return np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))


def _keys_of(numbers: Floats) -> Array:
    """The signed magnitude less 1. The 1 makes a shift round up, so that `x <= t` parts the bins at a short t."""
    bits = numbers.view(np.int64)
    signs = bits >> 63
    keys = bits & _MAGNITUDE
    keys ^= signs
    keys += ~signs
    return np.asarray(keys)


def _numbers_of(keys: Array) -> Floats:
    return np.asarray(np.copysign(np.abs(keys + 1).view(np.float64), keys + 1))
