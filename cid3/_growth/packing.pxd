from libc.stdint cimport int32_t

from cid3._growth.node_rows cimport Layout, NodeRows
from cid3._native.runtime cimport Columns, Memory


cdef class RecordLayout:
    cdef Layout layout
    cdef Columns columns
    cdef list ranked
    cdef Memory memory


cdef class Root:
    cdef RecordLayout owner
    cdef Layout* layout
    cdef NodeRows* rows  # owned until a grower takes them
    cdef const double[::1] targets
    cdef int32_t[::1] item_of_row  # -1 for a row that is left out
