"""What the kernels share: memory with an owner, a way to be interrupted, the coded columns, and costs."""

from cpython.buffer cimport PyBUF_FORMAT, PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport calloc, free, malloc, realloc

import numpy as np

cdef enum:
    HUGE_BLOCK = 4 << 20


def processor_has_avx2():
    return has_avx2()


class Cancelled(Exception):
    """Ends one thread's work after another thread has failed."""


cdef class StopSignal:
    """Shared by the threads of one call: only the main thread hears Ctrl-C."""

    def cancel(self):
        self.cancelled = True


cdef int check_interrupt(Pulse* pulse) except -1 nogil:
    pulse.steps = 0
    with gil:
        PyErr_CheckSignals()
        if pulse.cancelled != NULL and pulse.cancelled[0]:
            raise Cancelled
    return 0


cdef int out_of_memory(size_t size) except -1 with gil:
    from cid3.errors import Message, Option

    raise MemoryError(Message(
        f"cid3 could not get {size:,} more bytes. Use fewer rows or columns, or limit the tree with ",
        Option("max_depth"), " or ", Option("min_samples_leaf"), ".",
    ))


cdef void* allocate(size_t size) except NULL nogil:
    """The caller frees it."""
    cdef void* block = malloc(size or 1)
    if block == NULL:
        out_of_memory(size)
    if size >= HUGE_BLOCK:
        prefer_huge_pages(block, size)
    return block


cdef class Memory:
    """Owns a stage's buffers, each allocated apart, until the stage is dropped. For one thread at a time."""

    def __dealloc__(self):
        for i in range(self.n_blocks):
            free(self.blocks[i])

    cdef void* take(self, size_t count, size_t size) except NULL nogil:
        return self.renew(NULL, count, size)

    cdef void* take_zeros(self, size_t count, size_t size) except NULL nogil:
        cdef void** holder = self.holder_of(NULL)
        holder[0] = calloc(count or 1, size)
        if holder[0] == NULL:
            out_of_memory(count * size)
        return holder[0]

    cdef void* renew(self, void* old, size_t count, size_t size) except NULL nogil:
        """A buffer in place of `old`, which may be NULL. What that held is lost."""
        cdef void** holder = self.holder_of(old)
        holder[0] = allocate(count * size)
        free(old)
        return holder[0]

    cdef void* extend(self, void* old, size_t count, size_t size) except NULL nogil:
        """The same, keeping what it held."""
        cdef void** holder = self.holder_of(old)
        cdef void* block = realloc(old, count * size or 1)
        if block == NULL:
            out_of_memory(count * size)
        holder[0] = block
        return block

    cdef void** holder_of(self, void* block) except NULL nogil:
        cdef int i
        for i in range(self.n_blocks):
            if self.blocks[i] == block:
                return &self.blocks[i]
        if self.n_blocks == MOST_BLOCKS:
            with gil:
                raise SystemError("A stage has more buffers than MOST_BLOCKS.")
        self.n_blocks += 1
        return &self.blocks[self.n_blocks - 1]


cdef class Columns:
    """A coded table as the kernels see it: a pointer and a step for each column, with nothing copied.

    `arrays` are int8, int16 or int32 codes below their arity, or float64 where the arity is NUMERIC. None stands
    for a column that will not be read.
    """

    def __cinit__(self, arrays, arities, Py_ssize_t n_rows):
        cdef Py_ssize_t j
        self.arrays, self.memory = list(arrays), Memory()
        self.n_rows, self.n_features = n_rows, len(self.arrays)
        self.columns = <Column*>self.memory.take_zeros(self.n_features, sizeof(Column))
        for j in range(0 if arities is None else self.n_features):
            self.columns[j].arity = arities[j]
            if self.arrays[j] is not None:
                point_at(&self.columns[j], self.arrays[j], n_rows)


def one_row(list cells not None, const int32_t[::1] arities not None):
    """A table of one row, from each column's code or number, or None where it will not be read."""
    cdef Py_ssize_t n = arities.shape[0], j
    cdef Columns table = Columns.__new__(Columns, [None] * n, None, 1)
    cdef double* numbers = <double*>table.memory.take(n, sizeof(double))
    cdef int32_t* codes = <int32_t*>table.memory.take(n, sizeof(int32_t))
    for j in range(n):
        if cells[j] is None:
            continue
        if arities[j] == NUMERIC:
            numbers[j] = cells[j]
            table.columns[j] = Column(<const char*>&numbers[j], 0, NUMERIC, sizeof(double))
        else:
            codes[j] = cells[j]
            table.columns[j] = Column(<const char*>&codes[j], 0, arities[j], sizeof(int32_t))
    return table


cdef int point_at(Column* column, object array, Py_ssize_t n_rows) except -1:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES | PyBUF_FORMAT)
    try:
        fits = view.format[0] == b"d" if column.arity == NUMERIC else view.itemsize in (1, 2, 4)
        if not fits or view.ndim != 1 or view.shape[0] != n_rows:
            raise ValueError("A column was not encoded for the kernels.")
        column[0] = Column(<const char*>view.buf, view.strides[0], column.arity, view.itemsize)
    finally:
        PyBuffer_Release(&view)
    return 0


cdef class Costs:
    """Costs by true and predicted class. Most labels cost each true class the same, and take no time of their own."""

    def __cinit__(self, matrix):
        usual = np.partition(matrix, len(matrix) // 2)[:, len(matrix) // 2].copy()
        is_unusual = matrix != usual[:, np.newaxis]
        np.fill_diagonal(is_unusual, matrix.diagonal() != 0)
        self.matrix, self.usual, self.unusual_labels = matrix, usual, np.flatnonzero(is_unusual.any(axis=0))

    cdef void of_labels(self, const double* weights, double* costs) noexcept nogil:
        """Give each label the cost of saying it of rows with these class weights."""
        cdef Py_ssize_t n = self.usual.shape[0], label, i, k
        cdef double before = 0, after = 0  # Subtracting from a total could lose a small cost beside a large one.
        for k in range(n):
            costs[k], before = before, before + weights[k] * self.usual[k]
        for k in reversed(range(n)):
            costs[k], after = costs[k] + after, after + weights[k] * self.usual[k]
        for i in range(self.unusual_labels.shape[0]):
            label = self.unusual_labels[i]
            costs[label] = 0
            for k in range(n):
                costs[label] += weights[k] * self.matrix[k, label]
