from cid3._kernels.packet cimport Packet
from cid3._kernels.work cimport Work


cdef int divide(Work* work, Packet* packet, int feature, Packet** opened) except -1 nogil
