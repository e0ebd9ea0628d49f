from cid3._kernels.packet cimport Packet
from cid3._kernels.window cimport Window
from cid3._kernels.work cimport Work


cdef const Window* screen_lists(Work* work, const Packet* packet, double* best_gain) except? NULL nogil
