from cid3._kernels.packet cimport Packet
from cid3._kernels.work cimport Branches, Work


cdef int score_grouped(Work* work, const Packet* packet) except -1 nogil
cdef int group_branches(Work* work, const Packet* packet, int feature, Branches* out) except -1 nogil
