"""The loops over a column's cells: Python objects to codes or floats, and codes to other codes."""

from cpython.buffer cimport PyBUF_FORMAT, PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals, PyErr_Clear
from cpython.ref cimport PyObject
from libc.math cimport NAN, fabs
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy, memset

from cid3._native.runtime cimport prefetch

import numpy as np

include "_arrow_text.pxi"

cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* length)

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL

ctypedef fused code_t:
    int8_t
    int16_t
    int32_t

ctypedef fused recoded_t:
    int8_t
    int16_t
    int32_t

cdef enum:
    CACHE_BITS = 10
    SIGNAL_MASK = (1 << 18) - 1

cdef struct Remembered:
    PyObject* cell
    int32_t code


# A short string's bytes. Comparing these is several times faster than hashing the string for a dict.
cdef struct Spelling:
    uint64_t head, tail
    int32_t length  # plus 1, so that 0 marks an empty slot
    int32_t code


cdef struct Cells:
    const char* data
    Py_ssize_t step, n


cdef Cells cells_of(object array) except *:
    """A typed memoryview of objects would refuse the read-only arrays that pandas hands out."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES | PyBUF_FORMAT)
    try:
        if view.ndim != 1 or view.format[0] != b"O":
            raise ValueError("Expected a one-dimensional array of objects.")
        return Cells(<const char*>view.buf, view.strides[0], view.shape[0])
    finally:
        PyBuffer_Release(&view)


cdef inline PyObject* cell_at(Cells cells, Py_ssize_t row) noexcept:
    cdef PyObject* cell = (<PyObject**>(cells.data + row * cells.step))[0]
    return cell if cell != NULL else <PyObject*>None


cdef inline bint spell(object text, Spelling* spelling) except -1:
    """False unless the string has at most 16 bytes of UTF-8."""
    cdef Py_ssize_t length, i
    cdef uint32_t head, tail
    cdef const char* letters = PyUnicode_AsUTF8AndSize(text, &length)
    if letters == NULL:  # a lone surrogate
        PyErr_Clear()
        return False
    if length > 16:
        return False
    spelling.length, spelling.head, spelling.tail = length + 1, 0, 0
    if length >= 8:
        memcpy(&spelling.head, letters, 8)
        memcpy(&spelling.tail, letters + length - 8, 8)
    elif length >= 4:
        memcpy(&head, letters, 4)
        memcpy(&tail, letters + length - 4, 4)
        spelling.head = <uint64_t>tail << 32 | head
    else:
        for i in range(length):
            spelling.head = spelling.head << 8 | <uint8_t>letters[i]
    return True


def factorize(array):
    """Codes in order of first sight, the distinct cells, and every type met. None and NaN get -1."""
    cdef Cells cells = cells_of(array)
    cdef Py_ssize_t n = cells.n, row
    result = np.empty(n, np.int32)
    cdef int32_t[::1] codes = result
    cdef dict code_of = {}
    cdef set types = set()
    cdef object last_type = None
    cdef bint all_ascii = True
    # Columns mostly repeat the very same string objects, so an address usually tells the code.
    cdef Remembered by_address[1 << CACHE_BITS]
    cdef Spelling by_spelling[1 << CACHE_BITS]
    cdef Remembered* slot
    cdef Spelling* known
    cdef Spelling spelling
    cdef PyObject* address
    memset(by_address, 0, sizeof(by_address))
    memset(by_spelling, 0, sizeof(by_spelling))
    for row in range(n):
        if row & SIGNAL_MASK == SIGNAL_MASK:
            PyErr_CheckSignals()
        address = cell_at(cells, row)
        slot = &by_address[<uintptr_t>address * GOLDEN >> 64 - CACHE_BITS]
        if slot.cell == address:
            codes[row] = slot.code
            continue
        prefetch(cell_at(cells, min(row + 16, n - 1)))
        cell, known = <object>address, NULL
        # Asking for other strings' UTF-8 would make each keep a copy of it.
        if all_ascii and type(cell) is str and spell(cell, &spelling):
            known = &by_spelling[(spelling.head * GOLDEN + spelling.tail) * GOLDEN >> 64 - CACHE_BITS]
        if (known != NULL and known.head == spelling.head and known.tail == spelling.tail
                and known.length == spelling.length):
            slot.code = known.code
        elif type(cell) is not str and (cell is None or isinstance(cell, float) and cell != cell):
            slot.code = -1
        else:
            if type(cell) is not last_type:
                last_type = type(cell)
                types.add(last_type)
            code = code_of.get(cell)
            if code is None:
                code = code_of[cell] = len(code_of)
                all_ascii &= type(cell) is not str or cell.isascii()
            slot.code = spelling.code = code
            if known != NULL:
                known[0] = spelling
        slot.cell = address
        codes[row] = slot.code
    return result, list(code_of), types


def plain_numbers(array):
    """The cells as floats, and whether all were integers; None unless all are floats, exact ints or None."""
    cdef Cells cells = cells_of(array)
    cdef Py_ssize_t n = cells.n, row
    result = np.empty(n)
    cdef double[::1] numbers = result
    cdef bint whole = True
    for row in range(n):
        cell = <object>cell_at(cells, row)
        if isinstance(cell, float):
            numbers[row] = cell
            whole &= numbers[row] != numbers[row]
        elif cell is None:
            numbers[row] = NAN
        elif type(cell) is int:
            try:
                numbers[row] = <int64_t>cell
            except OverflowError:
                return None
            if fabs(numbers[row]) >= 2.0 ** 53:
                return None
        else:
            return None
    return result, whole


def encode_row(cell_at_position, positions, list wanted not None, list lookups not None):
    """Each wanted feature's code or number; None unless all their cells are plain and known.

    `lookups` has each categorical feature's codes by value, and None for each numeric feature.
    """
    cdef list encoded = [None] * len(lookups)
    cdef bint in_order = type(positions) is range
    cdef Py_ssize_t index
    for feature in wanted:
        index = feature
        cell, lookup = cell_at_position(feature if in_order else positions[index]), lookups[index]
        kind = type(cell)
        if cell is None or (kind is float and cell != cell):
            cell = NAN if lookup is None else -1
        elif lookup is not None:
            cell = (<dict?>lookup).get(cell) if kind is str or kind is int or kind is float or kind is bool else None
        elif kind is not float and not (kind is int and cell.bit_length() < 64):
            cell = None
        if cell is None:
            return None
        encoded[index] = cell
    return encoded


def codes_fit(const code_t[::1] codes not None, Py_ssize_t n_values):
    """Whether every code is from -1 to n_values - 1."""
    # Unsigned bytes have a vector maximum on every processor. Adding 1 makes anything below -1 huge.
    cdef Py_ssize_t row
    cdef uint8_t highest_byte = 0
    cdef uint32_t highest = 0
    with nogil:
        if code_t is int8_t:
            for row in range(codes.shape[0]):
                highest_byte = max(highest_byte, <uint8_t>(codes[row] + 1))
        else:
            for row in range(codes.shape[0]):
                highest = max(highest, <uint32_t>codes[row] + 1)
    return highest_byte <= min(n_values, 128) and highest <= n_values


def recode(const code_t[::1] codes not None, const recoded_t[::1] table not None, recoded_t[::1] out not None):
    """out[row] = table[codes[row] + 1], for codes whose range has been checked."""
    cdef Py_ssize_t row
    with nogil:
        for row in range(codes.shape[0]):
            out[row] = table[codes[row] + 1]


def codes_in_use(const code_t[::1] codes not None, Py_ssize_t n_values):
    """Which of the values occur, for codes whose range has been checked."""
    result = np.zeros(n_values + 1, bool)
    cdef unsigned char[::1] used = result
    cdef Py_ssize_t row
    with nogil:
        for row in range(codes.shape[0]):
            used[codes[row] + 1] = True
    return result[1:]
