from cid3._kernels.packet cimport Packet
from cid3._kernels.work cimport Work


cdef int score_numeric(Work* work, const Packet* packet, double best_gain) except -1 nogil
cdef double threshold_of(const Work* work, const Packet* packet, int feature) noexcept nogil
