from cid3._kernels.packet cimport LANES, Packet
from cid3._kernels.work cimport Work


cdef struct LaneWeights:
    double* cells  # [class][a feature's offset + stored code], then a row of zeros for the caller
    Py_ssize_t width
    int n_live
    Py_ssize_t[<int>LANES] live  # the features that were counted, by their place in a record
    Py_ssize_t[<int>LANES + 1] offsets


cdef int weigh_lanes(Work* work, const Packet* packet, int first, int n_lanes, LaneWeights* out) except -1 nogil
