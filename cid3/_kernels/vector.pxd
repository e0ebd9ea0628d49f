from libc.stdint cimport int32_t, uint8_t, uint32_t


cdef extern from "vector.h" nogil:
    bint has_avx2 "cid3_has_avx2"()
    void count_lanes "cid3_count_lanes"(
        const uint8_t* records, Py_ssize_t stride, Py_ssize_t n, int arity, int32_t* counts)
    void add_scaled "cid3_add_scaled"(const int32_t* counts, double weight, int arity, int n_lanes, double* sums)
    void xlogx_many "cid3_xlogx_many"(const double* x, double* out, Py_ssize_t n)
    void count_blocks "cid3_count_blocks"(
        const uint32_t* entries, Py_ssize_t n_blocks, int block, const int32_t* class_end, int n_classes,
        double* totals)
    void split_list "cid3_split_list"(
        const uint32_t* entries, Py_ssize_t n, const void* sides, const uint8_t* packing, uint32_t** ends)
