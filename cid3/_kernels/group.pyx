cdef int score_grouped(Work* work, const Packet* packet) except -1 nogil:
    with gil:
        raise NotImplementedError
cdef int group_branches(Work* work, const Packet* packet, int feature, Branches* out) except -1 nogil:
    with gil:
        raise NotImplementedError
