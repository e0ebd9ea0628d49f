# The step table, packed tighter for a tree whose tests are all on categories that fit a byte.
#
# Only the outcomes are kept, and a state that is no halt is (where its test's outcomes are << bits | its feature).

cimport cython
from libc.stdint cimport int8_t, int32_t

from cid3._native.runtime cimport UNSEEN

import numpy as np

cdef enum:
    BLOCK_BITS = 9
    BLOCK = 1 << BLOCK_BITS  # rows that go down together, a level at a time, so that their cache misses overlap
    MOST_JUMPING_FEATURES = 4096


cdef ByteJumps byte_jumps_for(StepTable table):
    cdef Py_ssize_t size = 0, node, i
    if table.has_sparse or not 0 < table.n_tested <= MOST_JUMPING_FEATURES or not all(
            [0 <= table.arities[table.tested[i]] <= 127 for i in range(table.n_tested)]):
        return None
    cdef int bits = int(table.n_tested - 1).bit_length()
    cdef int32_t[::1] packed = np.empty(table.n_nodes, np.int32)
    for node in range(table.n_nodes):
        if table.feature[node] >= 0:
            packed[node] = (size - UNSEEN) << bits | table.position_of[table.feature[node]]
            size += table.arities[table.feature[node]] - UNSEEN
    if size << bits >= 2**31:
        return None

    cdef ByteJumps result = ByteJumps()
    cdef int32_t[::1] jumps = np.empty(size, np.int32)
    cdef const int32_t* outcomes
    size = 0
    with nogil:
        for node in range(table.n_nodes):
            if table.feature[node] >= 0:
                outcomes = &(<Step*>(table.words + table.state_of[node])).outcomes[0]
                for i in range(table.arities[table.feature[node]] - UNSEEN):
                    jumps[size] = outcomes[i] if outcomes[i] < 0 else packed[table.node_of(outcomes[i])]
                    size += 1
    result.jumps, result.root, result.feature_bits = jumps, packed[0], bits
    return result


@cython.final
cdef class ByteJumps:
    cdef int32_t[::1] jumps
    cdef int32_t root
    cdef int feature_bits

    cdef void descend(self, const int8_t* tile, Py_ssize_t n, int32_t* halts) noexcept nogil:
        """Find where up to BLOCK rows halt. `tile` has BLOCK codes for each tested feature."""
        cdef int32_t rows[BLOCK]
        cdef int32_t states[BLOCK]
        cdef const int32_t* jumps = &self.jumps[0]
        cdef int32_t feature_mask = (1 << self.feature_bits) - 1, state, any_state, row
        cdef int bits = self.feature_bits
        cdef Py_ssize_t i, n_moving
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
                halts[row] = state
                rows[n_moving], states[n_moving] = row, state
                n_moving += state >= 0
            n = n_moving
