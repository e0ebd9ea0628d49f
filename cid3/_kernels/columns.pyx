"""An encoded table as the kernels see it: a pointer and a step for each column, with nothing copied."""

from cpython.buffer cimport PyBUF_FORMAT, PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.stdlib cimport free

from cid3._kernels.runtime cimport allocate_zeros

cdef double NOTHING = 0


cdef class Columns:
    """`arrays` are int8 or int32 codes below their arity, or float64 where the arity is -1.

    None stands for a column that will not be read. One more such column follows the last, so that a
    leaf can be given a column like any other node.
    """

    def __cinit__(self, arrays, arities, Py_ssize_t n_rows):
        cdef Py_ssize_t j
        self.arrays = list(arrays)
        self.n_rows = n_rows
        self.n_features = len(self.arrays)
        self.columns = <Column*>allocate_zeros((self.n_features + 1) * sizeof(Column))
        for j in range(self.n_features + 1):
            self.columns[j] = Column(<const char*>&NOTHING, 0, 0, True)
        for j in range(0 if arities is None else self.n_features):
            self.columns[j].arity = arities[j]
            if self.arrays[j] is not None:
                point_at(&self.columns[j], self.arrays[j], n_rows)

    def __dealloc__(self):
        free(self.columns)
        free(self.own_cells)


def one_row(list cells not None, const int32_t[::1] arities not None):
    """A table of one row, from each column's code or number, or None where it will not be read."""
    cdef Py_ssize_t n = arities.shape[0], j
    cdef Columns table = Columns.__new__(Columns, [None] * n, None, 1)
    table.own_cells = <double*>allocate_zeros(n * sizeof(double))
    cdef char* cell
    for j in range(n):
        cell = <char*>&table.own_cells[j]
        table.columns[j] = Column(cell, 0, arities[j], arities[j] <= 127)
        if cells[j] is None:
            continue
        if arities[j] == NUMERIC:
            (<double*>cell)[0] = cells[j]
        elif table.columns[j].in_bytes:
            (<int8_t*>cell)[0] = cells[j]
        else:
            (<int32_t*>cell)[0] = cells[j]
    return table


cdef int point_at(Column* column, object array, Py_ssize_t n_rows) except -1:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES | PyBUF_FORMAT)
    try:
        fits = view.format[0] == b"d" if column.arity == NUMERIC else view.itemsize in (1, 4)
        if not fits or view.ndim != 1 or view.shape[0] != n_rows:
            raise ValueError("A column was not encoded for the kernels.")
        column.data = <const char*>view.buf
        column.step = view.strides[0]
        column.in_bytes = view.itemsize == 1
    finally:
        PyBuffer_Release(&view)
    return 0
