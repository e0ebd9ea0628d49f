"""The compiled part of pruning: pessimistic pruning of the linked tree, and passes over the flat one."""

cimport cython
from libc.math cimport INFINITY, exp, isnan, log, sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.stdlib cimport free, qsort
from libc.string cimport memcpy, memset

from cid3._native.branching cimport STAYS, Fork, branch_for_code, branch_for_number, branch_for_rank
from cid3._native.linked_tree cimport (
    Arena, LinkedTree, Node, Test, child_of, counts_of, new_test, node_size, values_of,
)
from cid3._native.runtime cimport (
    EPSILON, NUMERIC, Column, Columns, Memory, Pulse, StopSignal, allocate, beat, code_at, error_of, number_at,
    outgrown, sum_of,
)

import numpy as np

include "_pruning/flat_tree.pxi"
include "_pruning/row_path.pxi"
include "_pruning/pessimistic.pxi"
