from cid3._kernels.packet cimport Packet, Place
from cid3._kernels.work cimport Branches, Work


cdef int score_categorical(Work* work, const Packet* packet) except -1 nogil
cdef int list_values(Work* work, const Packet* packet, const Place* place, Branches* out) except -1 nogil
