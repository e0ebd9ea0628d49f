from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef extern from "lane_counts.h" nogil:
    void count_lanes "cid3_count_lanes"(
        bint vector, const uint8_t* records, Py_ssize_t stride, Py_ssize_t n, int n_lanes, int lowest, int highest,
        int32_t* counts)
    void add_scaled "cid3_add_scaled"(const int32_t* counts, double weight, int n_rows, int n_lanes, double* sums)

cdef extern from "list_loops.h" nogil:
    void count_blocks "cid3_count_blocks"(
        const uint32_t* entries, Py_ssize_t n_blocks, int block, const int32_t* class_end, int n_classes,
        double* totals)
    void split_list "cid3_split_list"(
        const uint32_t* entries, Py_ssize_t n, const void* sides, const uint8_t* packing, uint32_t** ends)

cdef extern from "list_screen.h" nogil:
    const double SCREEN_UNIT "CID3_SCREEN_UNIT"
    ctypedef struct Window "cid3_window":
        Py_ssize_t first, last
        double at_least, at_most
    ctypedef struct Screening "cid3_screen":
        const int32_t* items
        int width, step
        double error
        int32_t* lefts
        int32_t* starts
        float* bounds
        float* costs
    double screen_error "cid3_screen_error"(Py_ssize_t n_items)
    void narrow "cid3_narrow"(const Screening* screening, const uint32_t* entries, Py_ssize_t n, Window* window)

cdef extern from "tally_loops.h" nogil:
    ctypedef enum Addend "cid3_addend":
        ADD_ONE "CID3_ONE"
        ADD_WEIGHT "CID3_WEIGHT"
        ADD_DEVIATION "CID3_DEVIATION"
    ctypedef struct Tally "cid3_tally":
        int32_t* whole
        double* weighed
        uint64_t* marks
        Py_ssize_t at
        int place
    ctypedef struct TalliedItems "cid3_items":
        const uint8_t* records
        Py_ssize_t stride, n_columns
        const uint16_t* labels
        const double* amounts
        Addend addend
    void add_to_tallies "cid3_tally_items"(
        const TalliedItems* items, Py_ssize_t start, Py_ssize_t stop, const Tally* tallies, int n_unmarked, int n,
        int size)

cdef extern from "pair_sums.h" nogil:
    void pair_sums "cid3_pair_sums"(
        bint vector, const int64_t* codes, const int64_t* packed, Py_ssize_t n, bint equal, int64_t* sums)
