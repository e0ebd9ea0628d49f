"""Sorts a numeric column once, for every node and every fold.

Each row becomes one integer, its value's leading bits followed by its row number, because NumPy sorts
plain integers several times faster than it finds a sorting order. Rows that agree in the leading bits are
then put right.
"""

from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy

from cid3._kernels.packet cimport NEW_VALUE

import numpy as np

cdef enum:
    SHORT_RUN = 48


cdef inline uint64_t ordered_bits(double value) noexcept nogil:
    cdef uint64_t bits
    value += 0.0  # -0.0 and 0.0 are one value.
    memcpy(&bits, &value, 8)
    return bits ^ ((0 - (bits >> 63)) | (<uint64_t>1 << 63))


def sorted_list(const double[:] values not None):
    """The rows with a value, lowest first and flagged where the value changes; and whether any are tied."""
    cdef Py_ssize_t n = 0, row, start = 0, stop, i, n_distinct = 0
    cdef uint64_t row_mask = (1 << int(values.shape[0]).bit_length()) - 1
    key_array = np.empty(values.shape[0], np.uint64)
    cdef uint64_t[::1] keys = key_array
    with nogil:
        for row in range(values.shape[0]):
            keys[n] = ordered_bits(values[row]) & ~row_mask | row
            n += values[row] == values[row]
    key_array[:n].sort()

    entry_array = np.empty(n, np.uint32)
    cdef uint32_t[::1] entries = entry_array
    cdef bint in_order, new
    with nogil:
        while start < n:
            stop = start + 1
            while stop < n and keys[stop] ^ keys[start] <= row_mask:
                stop += 1
            if stop == start + 1:
                entries[start] = <uint32_t>(keys[start] & row_mask) | NEW_VALUE
                n_distinct += 1
                start = stop
                continue
            in_order = True
            for i in range(start, stop):
                row = keys[i] & row_mask
                keys[i] = (ordered_bits(values[row]) & row_mask) << 32 | row
                in_order &= i == start or keys[i - 1] < keys[i]
            if not in_order and stop - start <= SHORT_RUN:
                sort_keys(&keys[start], stop - start)
            elif not in_order:
                with gil:
                    key_array[start:stop].sort()
            for i in range(start, stop):
                new = i == start or keys[i] >> 32 != keys[i - 1] >> 32
                entries[i] = <uint32_t>keys[i] | (NEW_VALUE if new else 0)
                n_distinct += new
            start = stop
    return entry_array, n_distinct < n


cdef int compare_keys(const void* a, const void* b) noexcept nogil:
    cdef uint64_t first = (<const uint64_t*>a)[0], second = (<const uint64_t*>b)[0]
    return (first > second) - (first < second)


cdef void sort_keys(uint64_t* keys, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef uint64_t key
    if n > SHORT_RUN:
        qsort(keys, n, sizeof(uint64_t), compare_keys)
        return
    for i in range(1, n):
        key = keys[i]
        j = i
        while j and keys[j - 1] > key:
            keys[j] = keys[j - 1]
            j -= 1
        keys[j] = key
