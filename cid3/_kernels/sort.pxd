from libc.stdint cimport uint64_t


cdef void sort_keys(uint64_t* keys, Py_ssize_t n) noexcept nogil
