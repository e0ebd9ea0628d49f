from libc.stdint cimport int32_t, uint8_t, uint32_t

from cid3._kernels.packet cimport Packet
from cid3._kernels.work cimport Branches, Work


cdef struct Route:
    Packet* packet  # NULL if the slot's items go nowhere: it is empty, a leaf, or in another wave
    uint8_t* record
    double* weight
    uint32_t* entry
    double share
    int32_t n_items
    int32_t step  # how far to move on after each item; 0 if they go nowhere
    int32_t filled
    uint32_t last_value

cdef struct Division:
    Branches branches
    int32_t* slots  # each item's; NULL where a byte of its record tells, at `code_at`
    int code_at
    int32_t* sizes  # items by slot and class
    double* masses  # their weight
    Route* routes
    Route** opened  # the routes that have a packet
    int n_opened


cdef int move_rows(Work* work, const Packet* packet, Division* division) except -1 nogil
