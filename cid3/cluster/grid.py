"""A numeric column's distinct values, gathered partition by partition, and the grid for one with too many.

A number's *key* is an integer in the same order as the number. Shifting bits off the keys rounds the numbers up
to fewer binary digits. Such roundings nest, so each partition can choose its own and the sum is still the same.
"""

from typing import NamedTuple

import numpy as np

from cid3._growth.level_counts import add_counts, tally_keys
from cid3._typing import Array, Floats
from cid3.table import _encode
from cid3.table.columns import MISSING

MOST_EXACT_VALUES = 65_536
MOST_ROUNDED_VALUES = 32_767  # so that their codes take two bytes
N_BINS = 1024
TAIL_BINS = 16  # for each halving of the rows that lie further out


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
    codes, shift = np.empty(len(numbers), np.int32), 0
    keys, n_rows = tally_keys(numbers, shift, MOST_EXACT_VALUES, codes)
    if len(keys) > MOST_EXACT_VALUES:
        shift = _shift_for(np.sort(keys), 0)  # The other rows can only call for more.
        keys, n_rows = tally_keys(numbers, shift, len(numbers), codes)
    order = np.argsort(keys)
    keys = keys[order]
    tally = _rounded(Tally(keys, n_rows[order, np.newaxis], shift), _shift_for(keys, shift))
    positions = np.empty(len(keys), np.intp)
    positions[order] = np.searchsorted(tally.keys, keys >> (tally.shift - shift))
    return recoded(codes, positions, len(tally.keys)), tally


def tally_of(values: Floats, n_rows: Array) -> tuple[Array, Tally]:
    """The same for numbers that each stand for several rows."""
    codes, tally = code_numbers(values)
    return codes, tally._replace(n_rows=np.bincount(codes, n_rows, len(tally.keys)).astype(float)[:, np.newaxis])


def recoded(codes: Array, new_codes: Array, n_values: int) -> Array:
    """With new_codes[c] for each code c, in as few bytes as `n_values` allows."""
    result = np.empty(len(codes), code_type(n_values))
    _encode.recode(codes, np.append(MISSING, new_codes).astype(result.dtype), result)
    return result


def code_type(n_values: int) -> type[np.int8] | type[np.int16] | type[np.int32]:
    return np.int8 if n_values < 2**7 else np.int16 if n_values < 2**15 else np.int32


def add_tallies(first: Tally, second: Tally) -> Tally:
    shift = max(first.shift, second.shift)
    keys, n_rows = add_counts(*_rounded(first, shift)[:2], *_rounded(second, shift)[:2])
    return _rounded(Tally(keys, n_rows, shift), _shift_for(keys, shift))


def scale_for(tally: Tally) -> Scale:
    """Rounded values are put in bins of about as many rows each, and ever smaller ones towards both ends."""
    if tally.shift == 0:
        return Scale(tally.keys, tally.keys, 0)
    n_rows = tally.n_rows[:, 0].astype(np.int64)
    # Placing a value by its middle row gives a very common one a bin of its own.
    middles, total = 2 * n_rows.cumsum() - n_rows, 2 * n_rows.sum()
    # A rare event often lies in a tail, where it would be lost in a bin of the usual size.
    beyond = np.minimum(np.minimum(middles, total - middles), total * TAIL_BINS // N_BINS)
    mantissas, exponents = np.frexp(beyond)
    tail_bins = exponents * TAIL_BINS + (2 * TAIL_BINS * mantissas).astype(int)
    starts = np.union1d(_run_starts(middles * N_BINS // total), _run_starts(tail_bins))
    return Scale(tally.keys[starts], tally.keys[np.append(starts[1:], len(n_rows)) - 1], tally.shift)


def _shift_for(ordered: Array, shift: int) -> int:
    """The least shift that leaves few enough of these distinct keys, which have had `shift` already."""
    if len(ordered) <= (MOST_ROUNDED_VALUES if shift else MOST_EXACT_VALUES):
        return shift
    # Neighbours stay apart until the highest bit in which they differ is shifted off.
    differences = (ordered[1:] ^ ordered[:-1]).view(np.uint64)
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


def _numbers_of(keys: Array) -> Floats:
    """A key is its number's signed magnitude less 1."""
    return np.asarray(np.copysign(np.abs(keys + 1).view(np.float64), keys + 1))
