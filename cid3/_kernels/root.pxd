from libc.stdint cimport int32_t

from cid3._kernels.columns cimport Columns
from cid3._kernels.packet cimport Layout, Packet


cdef class Root:
    cdef Columns columns
    cdef Layout layout
    cdef Packet* packet
    cdef int32_t* item_of_row
    cdef Packet* release(self) except NULL
