from libc.stdint cimport int8_t, int32_t

from cid3._kernels.columns cimport Column

cdef enum:
    BLOCK = 512  # rows that go down together, a level at a time, so that their cache misses overlap


cdef class JumpTable:
    cdef int32_t[::1] jumps
    cdef int32_t[::1] features
    cdef int32_t root
    cdef int feature_bits
    cdef size_t tile_size
    cdef void descend(self, const Column* columns, Py_ssize_t start, Py_ssize_t n, int8_t* tile,
                      int32_t* stops) noexcept nogil
