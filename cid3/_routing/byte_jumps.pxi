# The step table, packed tighter for a tree whose tests are all on categories that fit a byte.
#
# Only the outcomes are kept. A state that is not a halt holds the rest of its test:
#
#     (where the outcome for code 0 lies in `jumps`) << feature_bits | (the feature's index among the tested)

cimport cython
from libc.stdint cimport int32_t

from cid3._native.runtime cimport UNSEEN

import numpy as np

cdef enum:
    MOST_JUMPING_FEATURES = 4096


@cython.final
cdef class ByteJumps:
    """A compact copy of a step table, which lets more of a large tree stay in the cache."""

    cdef int32_t[::1] jumps  # the state after each outcome of each test
    cdef int32_t root  # the state that every row starts in
    cdef int feature_bits


cdef ByteJumps byte_jumps_for(StepTable table):
    """Pack a step table. Return None if a test is on numbers or many categories, or if a state would overflow."""
    cdef Py_ssize_t size = 0, node, i
    if table.has_sparse or not 0 < table.n_tested <= MOST_JUMPING_FEATURES:
        return None
    if not all([0 <= table.arities[table.tested[i]] <= 127 for i in range(table.n_tested)]):
        return None
    cdef int bits = int(table.n_tested - 1).bit_length()
    cdef int32_t[::1] packed_state = np.empty(table.n_nodes, np.int32)
    for node in range(table.n_nodes):
        if table.feature[node] >= 0:
            packed_state[node] = (size - UNSEEN) << bits | table.tested_index[table.feature[node]]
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
                outcomes = &step_at(table.words, table.state_of[node]).outcomes[0]
                for i in range(table.arities[table.feature[node]] - UNSEEN):
                    jumps[size] = outcomes[i] if outcomes[i] < 0 else packed_state[table.node_of(outcomes[i])]
                    size += 1
    result.jumps, result.root, result.feature_bits = jumps, packed_state[0], bits
    return result
