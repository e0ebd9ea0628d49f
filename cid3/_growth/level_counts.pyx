"""For a cluster's workers: a partition's distinct numbers, its count tables for many nodes, and sums of those.

Counts are sparse. Each is a rising key and a row of sums, and a value that a node lacks has neither.
"""

from libc.math cimport isnan
from libc.stdint cimport INT64_MAX, int8_t, int16_t, int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from cid3._native.runtime cimport MISSING, Column, Columns, Memory, code_at, lowest_bit

import numpy as np

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL

ctypedef fused cell_t:
    int8_t
    int16_t
    int32_t

cdef struct KeySlot:
    int64_t key
    int32_t code
    int32_t n_rows  # 0 in an empty slot

# The rows of one node. `labels` are NULL for a numeric target, and `weights` if all are 1.
cdef struct SlotItems:
    const int32_t* rows
    const int32_t* labels
    const double* weights
    const double* moments  # weight times deviation
    Py_ssize_t n


def group_items(const int32_t[::1] nodes not None, const int32_t[::1] slot_of_node not None, Py_ssize_t n_slots):
    """The items in order of their nodes' slots, without those whose slot is -1; and where each slot starts."""
    start_array, order_array = np.zeros(n_slots + 2, np.intp), np.empty(nodes.shape[0], np.int32)
    cdef Py_ssize_t[::1] ends = start_array
    cdef int32_t[::1] order = order_array
    cdef Py_ssize_t i, slot
    with nogil:
        for i in range(nodes.shape[0]):
            ends[slot_of_node[nodes[i]] + 2] += 1
        for slot in range(1, n_slots + 1):
            ends[slot] += ends[slot - 1]
        for i in range(nodes.shape[0]):
            slot = slot_of_node[nodes[i]] + 1
            order[ends[slot]] = i
            ends[slot] += 1
    return order_array[start_array[0]:], start_array[:n_slots + 1] - start_array[0]


cdef void tally_slot(const cell_t* codes, SlotItems items, double* table, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    cdef double* row
    table += width  # Missing values have the code -1.
    if items.labels == NULL:
        for i in range(items.n):
            row = table + 2 * <Py_ssize_t>codes[items.rows[i]]
            row[0] += items.weights[i]
            row[1] += items.moments[i]
    elif items.weights == NULL:
        for i in range(items.n):
            table[codes[items.rows[i]] * width + items.labels[i]] += 1
    else:
        for i in range(items.n):
            table[codes[items.rows[i]] * width + items.labels[i]] += items.weights[i]


cdef inline bint move_sums(double* row, double* to, Py_ssize_t width) noexcept nogil:
    """Leave zeros behind, and say whether there was anything else."""
    cdef bint is_held = False
    cdef Py_ssize_t k
    for k in range(width):
        is_held |= row[k] != 0
        to[k], row[k] = row[k], 0
    return is_held


def count_level(Columns columns not None, const int32_t[::1] rows not None, const Py_ssize_t[::1] starts not None,
                const int32_t[::1] labels, const double[::1] weights, const double[::1] moments, Py_ssize_t width):
    """Node s has the items from starts[s] to starts[s + 1]. A key is (feature * nodes + s) << 32 | code + 1.

    The row of sums is the weight of each of `width` classes or, given `moments`, the weight and the moment.
    """
    cdef Py_ssize_t n_slots = starts.shape[0] - 1, room = 1, widest = 0, n = 0, feature, slot, n_cells, cell, i
    for feature in range(columns.n_features):
        if columns.columns[feature].step != columns.columns[feature].size and columns.n_rows > 1:
            raise ValueError("A column's codes must be contiguous.")
        widest = max(widest, columns.columns[feature].arity + 1)
        for slot in range(n_slots):
            room += min(starts[slot + 1] - starts[slot], columns.columns[feature].arity + 1)
    key_array, sum_array = np.empty(room, np.int64), np.empty((room, width))
    cdef int64_t[::1] keys = key_array
    cdef double[:, ::1] sums = sum_array
    cdef Memory memory = Memory()
    cdef double* table = <double*>memory.take_zeros(widest * width, sizeof(double))
    cdef uint64_t* seen = <uint64_t*>memory.take_zeros(widest // 64 + 1, sizeof(uint64_t))
    cdef const Column* column
    cdef bint has_labels = labels is not None, has_weights = weights is not None
    cdef SlotItems items = SlotItems(NULL, NULL, NULL, NULL, 0)
    with nogil:
        # A feature at a time, so that its codes stay in the cache while each node picks out its own.
        for feature in range(columns.n_features):
            column = &columns.columns[feature]
            n_cells = column.arity + 1
            for slot in range(n_slots):
                i = starts[slot]
                if i == starts[slot + 1]:
                    continue
                items.rows, items.n = &rows[i], starts[slot + 1] - i
                if has_weights:
                    items.weights = &weights[i]
                if has_labels:
                    items.labels = &labels[i]
                else:
                    items.moments = &moments[i]
                if column.size == 1:
                    tally_slot(<const int8_t*>column.data, items, table, width)
                elif column.size == 2:
                    tally_slot(<const int16_t*>column.data, items, table, width)
                else:
                    tally_slot(<const int32_t*>column.data, items, table, width)
                if items.n >= n_cells:
                    for cell in range(n_cells):
                        keys[n] = <int64_t>(feature * n_slots + slot) << 32 | cell
                        n += move_sums(table + cell * width, &sums[n, 0], width)
                    continue
                for i in range(items.n):  # A small node does not pay for the values that it lacks.
                    cell = code_at(column, items.rows[i]) + 1
                    seen[cell >> 6] |= <uint64_t>1 << (cell & 63)
                for i in range(n_cells // 64 + 1):
                    while seen[i]:
                        cell = 64 * i + lowest_bit(seen[i])
                        seen[i] &= seen[i] - 1
                        keys[n] = <int64_t>(feature * n_slots + slot) << 32 | cell
                        n += move_sums(table + cell * width, &sums[n, 0], width)
    return key_array[:n], sum_array[:n]


def add_counts(const int64_t[::1] first_keys not None, const double[:, ::1] first not None,
               const int64_t[::1] second_keys not None, const double[:, ::1] second not None):
    """The keys that are in either, and their sums."""
    cdef Py_ssize_t n_first = first.shape[0], n_second = second.shape[0], width = first.shape[1], i = 0, j = 0, n = 0, k
    if (first_keys.shape[0], second_keys.shape[0], second.shape[1]) != (n_first, n_second, width):
        raise ValueError("The counts differ in shape.")
    key_array, sum_array = np.empty(n_first + n_second, np.int64), np.empty((n_first + n_second, width))
    cdef int64_t[::1] keys = key_array
    cdef double[:, ::1] sums = sum_array
    cdef bint in_first, in_second
    with nogil:
        while i < n_first or j < n_second:
            in_first = j == n_second or (i < n_first and first_keys[i] <= second_keys[j])
            in_second = i == n_first or (j < n_second and second_keys[j] <= first_keys[i])
            keys[n] = first_keys[i] if in_first else second_keys[j]
            for k in range(width):
                sums[n, k] = (first[i, k] if in_first else 0) + (second[j, k] if in_second else 0)
            i, j, n = i + in_first, j + in_second, n + 1
    return key_array[:n], sum_array[:n]


cdef inline int64_t key_of(double number) noexcept nogil:
    """The signed magnitude less 1. The 1 makes a shift round up, so that `x <= t` parts two bins at a short t."""
    cdef int64_t bits
    memcpy(&bits, &number, 8)
    return ((bits & INT64_MAX) ^ (bits >> 63)) + ~(bits >> 63)


cdef inline KeySlot* slot_of_key(KeySlot* slots, int bits, int64_t key) noexcept nogil:
    cdef uint64_t slot = <uint64_t>(key ^ key >> 32) * GOLDEN >> 64 - bits
    while slots[slot].key != key and slots[slot].n_rows:
        slot = (slot + 1) & ((<uint64_t>1 << bits) - 1)
    return &slots[slot]


def tally_keys(const double[:] numbers not None, int shift, Py_ssize_t most, int32_t[::1] codes not None):
    """The numbers' distinct keys, less `shift` bits, as they first come; and the rows that have each.

    Fills `codes` with each row's position among them, or -1 for a gap. It gives up at one key more than `most`.
    """
    if codes.shape[0] != numbers.shape[0]:
        raise ValueError("There must be a code for each number.")
    cdef Memory memory = Memory()
    cdef int bits = 12
    cdef KeySlot* slots = <KeySlot*>memory.take_zeros(<size_t>1 << bits, sizeof(KeySlot))
    cdef KeySlot* slot
    cdef KeySlot* old
    cdef Py_ssize_t n = 0, row, i
    cdef int64_t key
    with nogil:
        for row in range(numbers.shape[0]):
            if isnan(numbers[row]):
                codes[row] = MISSING
                continue
            key = key_of(numbers[row]) >> shift
            slot = slot_of_key(slots, bits, key)
            slot.n_rows += 1
            if slot.n_rows > 1:
                codes[row] = slot.code
                continue
            slot.key, slot.code, codes[row] = key, n, n
            n += 1
            if n > most:
                break
            if 3 * n > <Py_ssize_t>1 << bits:
                old, slots = slots, <KeySlot*>memory.take_zeros(<size_t>4 << bits, sizeof(KeySlot))
                for i in range(<Py_ssize_t>1 << bits):
                    if old[i].n_rows:
                        slot_of_key(slots, bits + 2, old[i].key)[0] = old[i]
                bits += 2
    key_array, size_array = np.empty(n, np.int64), np.empty(n)
    cdef int64_t[::1] keys = key_array
    cdef double[::1] sizes = size_array
    for i in range(<Py_ssize_t>1 << bits):
        if slots[i].n_rows:
            keys[slots[i].code], sizes[slots[i].code] = slots[i].key, slots[i].n_rows
    return key_array, size_array
