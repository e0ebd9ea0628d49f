from libc.stdint cimport int8_t, int32_t

cdef enum:
    MISSING = -1
    UNSEEN = -2
    NUMERIC = -1  # in place of an arity


cdef struct Column:
    const char* data
    Py_ssize_t step
    int32_t arity
    bint in_bytes


cdef class Columns:
    cdef Column* columns
    cdef list arrays
    cdef double* own_cells
    cdef readonly Py_ssize_t n_rows, n_features


cdef inline int32_t code_at(const Column* column, Py_ssize_t row) noexcept nogil:
    cdef const char* cell = column.data + row * column.step
    return (<const int8_t*>cell)[0] if column.in_bytes else (<const int32_t*>cell)[0]


cdef inline double number_at(const Column* column, Py_ssize_t row) noexcept nogil:
    return (<const double*>(column.data + row * column.step))[0]
