"""A tree of small categorical tests as one table, so that a step down is just two look-ups.

Each test has a row of the table with an entry for each code. An entry is either the next test, as
(where its row is << feature_bits | its feature), or ~node for the node where the row stops.
"""

from libc.string cimport memcpy

from cid3._kernels.columns cimport UNSEEN

import numpy as np

cdef enum:
    ENTRIES_PER_NODE = 16  # A table larger than this is mostly empty branches, and not worth its memory.
    MOST_FEATURES = 4096


def jump_table(arrays, const int32_t[::1] arities not None, const int32_t[::1] tested not None):
    """None unless the tree suits one. `tested` lists the features that it tests."""
    cdef const int32_t[::1] feature = arrays.feature, child_start = arrays.child_start
    cdef const int32_t[::1] value_start = arrays.value_start, values = arrays.values
    cdef Py_ssize_t n = feature.shape[0], size = 0, node, child, i
    if not 0 < tested.shape[0] <= MOST_FEATURES or not all([0 <= arities[j] <= 127 for j in tested]):
        return None
    cdef int bits = int(tested.shape[0] - 1).bit_length()
    cdef int32_t[::1] position = np.zeros(arities.shape[0], np.int32), entry = np.empty(n, np.int32)
    for i in range(tested.shape[0]):
        position[tested[i]] = i
    for node in range(n):
        if feature[node] < 0:
            entry[node] = ~node
        else:
            entry[node] = (size - UNSEEN) << bits | position[feature[node]]
            size += arities[feature[node]] - UNSEEN
    if size > ENTRIES_PER_NODE * n or size << bits >= 2**31:
        return None

    cdef int32_t[::1] jumps = np.empty(size, np.int32)
    cdef Py_ssize_t row
    with nogil:
        for node in range(n):
            if feature[node] >= 0:
                row = entry[node] >> bits
                for i in range(row + UNSEEN, row + arities[feature[node]]):
                    jumps[i] = ~node
                for child in range(child_start[node], child_start[node + 1]):
                    for i in range(value_start[child], value_start[child + 1]):
                        jumps[row + values[i]] = entry[child]
    cdef JumpTable table = JumpTable()
    table.jumps, table.features, table.root, table.feature_bits = jumps, np.array(tested), entry[0], bits
    table.tile_size = tested.shape[0] * BLOCK
    return table


cdef class JumpTable:
    cdef void descend(self, const Column* columns, Py_ssize_t start, Py_ssize_t n, int8_t* tile,
                      int32_t* stops) noexcept nogil:
        """Find where up to BLOCK rows stop. The columns are consecutive bytes; `tile` is scratch."""
        cdef int32_t rows[BLOCK]
        cdef int32_t states[BLOCK]
        cdef const int32_t* jumps = &self.jumps[0]
        cdef int32_t feature_mask = (1 << self.feature_bits) - 1, state, any_state, row
        cdef int bits = self.feature_bits
        cdef Py_ssize_t i, n_moving
        for i in range(self.features.shape[0]):
            memcpy(tile + i * BLOCK, columns[self.features[i]].data + start, n)
        for i in range(n):
            rows[i], states[i] = i, self.root
        while n:
            any_state = 0
            for i in range(n):
                state = jumps[(states[i] >> bits) + tile[(states[i] & feature_mask) * BLOCK + rows[i]]]
                states[i] = state
                any_state |= state
            if any_state >= 0:
                continue
            n_moving = 0
            for i in range(n):
                row, state = rows[i], states[i]
                stops[row] = ~state
                rows[n_moving], states[n_moving] = row, state
                n_moving += state >= 0
            n = n_moving
