# Where a row goes at a test. Growing, pruning and predicting all ask here.

from libc.math cimport isnan
from libc.stdint cimport int32_t

from cid3._native.runtime cimport MISSING, UNSEEN

# A branch is a child's position, or one of these.
cdef enum:
    SHARED = -1  # The row goes down every branch, in shares.
    STAYS = -2  # The test's own node answers for it.


cdef struct Fork:
    double threshold  # NaN where the branches list their categories
    int32_t gap_branch  # for a missing value; SHARED but in CART
    int32_t other_branch  # for a category that no branch lists; STAYS but in CART


cdef inline bint is_above(double value, double threshold) noexcept nogil:
    return value > threshold


cdef inline int32_t side_or_gap(const Fork* fork, double value, bint is_gap) noexcept nogil:
    cdef int32_t side = is_above(value, fork.threshold)
    return side ^ (side ^ fork.gap_branch) & -is_gap  # with a mask, as gaps come at random


cdef inline int32_t branch_for_number(const Fork* fork, double value) noexcept nogil:
    return side_or_gap(fork, value, value != value)


cdef inline int32_t branch_for_rank(const Fork* fork, int32_t rank) noexcept nogil:
    return side_or_gap(fork, rank, rank == MISSING)


cdef inline int32_t branch_for_code(const Fork* fork, int32_t code, int32_t listed) noexcept nogil:
    """`listed` is the branch that lists the category, or negative. A threshold on codes cuts an ordered scale."""
    if code == MISSING or (code != UNSEEN and not isnan(fork.threshold)):
        return branch_for_rank(fork, code)
    return listed if listed >= 0 else fork.other_branch
