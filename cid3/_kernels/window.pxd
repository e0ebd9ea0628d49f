# Where a sorted list may be cut. A position is the number of entries that go left.

from libc.math cimport ceil
from libc.stdint cimport uint32_t

from cid3._kernels.packet cimport ITEM, Packet
from cid3._kernels.runtime cimport EPSILON
from cid3._kernels.work cimport BY_C45, Rules

cdef extern from "screen.h":
    ctypedef struct Window "cid3_window":
        Py_ssize_t first, last
        double at_least, at_most


cdef inline double least_side(const Rules* rules, double known) noexcept nogil:
    """The weight that a cut must leave on each side. C4.5 asks a tenth of a mean class, but 25 at most."""
    cdef double share = 0.1 * known / rules.n_weighted_classes
    if rules.choice == BY_C45 and share > rules.min_leaf + EPSILON:
        return min(share, 25.0) - EPSILON
    return rules.min_leaf - EPSILON


cdef inline Window admissible(const Packet* packet, const uint32_t* entries, Py_ssize_t n,
                              double side) noexcept nogil:
    cdef Py_ssize_t first = 0, last = n
    cdef double left = 0, right = 0
    if packet.weights == NULL or side <= 0:
        first = <Py_ssize_t>min(max(ceil(side), 1.0), <double>n + 1)
        return Window(first, n - first, 0, 0)
    while first < n and left < side:
        left += packet.weights[entries[first] & ITEM]
        first += 1
    while last > 0 and right < side:
        last -= 1
        right += packet.weights[entries[last] & ITEM]
    return Window(max(first, 1), last, 0, 0)
