from cid3._kernels.packet cimport Packet
from cid3._kernels.work cimport Work

cdef enum:
    NO_SPLIT = -2


cdef int best_feature(Work* work, const Packet* packet) except -1 nogil
cdef const double* xlogx_table() noexcept nogil
