cimport cython
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint64_t

from cid3._growth.node_rows cimport Layout, NodeRows, CountTables
from cid3._native.runtime cimport Memory, Pulse
from cid3._split cimport LANES, CountTable


cdef extern from "table_moves.h" nogil:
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
        Py_ssize_t stride, width
        const uint16_t* labels
        const double* amounts
        Addend addend
    void add_to_tallies "cid3_tally_items"(
        const TalliedItems* items, Py_ssize_t start, Py_ssize_t stop, const Tally* tallies, int n_unmarked, int n,
        int size)
    ctypedef struct Cursor "cid3_cursor":
        double* row
        int32_t* code
    ctypedef struct Move "cid3_move":
        Tally tally
        Addend addend
        Py_ssize_t width, n_values
        bint is_marked
        const double* parent
        const int32_t* parent_codes
        Cursor counted, rest
    void move_counts "cid3_move_counts"(Move* move)


@cython.final
cdef class Counter:
    cdef const Layout* layout
    cdef bint vector, gaps_split  # whether a test may set one value against the gaps
    cdef Pulse* pulse
    cdef Memory memory
    cdef int paths

    cdef NodeRows* rows  # the node that it was started at
    cdef Py_ssize_t width
    cdef CountTables* tables  # the node's, or `own`
    cdef bint is_complete  # whether those are as `NodeRows.tables` would be
    cdef int n_rounds
    cdef CountTables own, single  # for a node that keeps none; for one more table
    cdef Py_ssize_t own_cells, single_cells
    cdef int32_t* lanes  # [class, code, lane]
    cdef int first_lane  # the place from which `lanes` holds this node's counts, or -1

    cdef TalliedItems items  # of `itemised`
    cdef const NodeRows* itemised
    cdef void* item_figures  # the labels or the amounts of `items`
    cdef Py_ssize_t item_room
    cdef int32_t* places  # to be counted
    cdef Tally[<int>LANES] batch
    cdef int n_dense  # The batch's first features have no marks, as looking at every row costs less.
    cdef Py_ssize_t dense_cells  # in each of the next two, which are all zero between batches
    cdef int32_t* whole
    cdef double* weighed
    cdef uint64_t* marks

    cdef int start(self, NodeRows* rows) except -1 nogil
    cdef const int32_t* count_lanes(self, int first, int stop) except NULL nogil
    cdef int count_tables(self, int first, bint keeps) except -1 nogil
    cdef const CountTable* find_table(self, int feature) except NULL nogil
    cdef const uint16_t* item_labels(self) except NULL nogil
    cdef int hand_down(self, NodeRows* smaller, NodeRows* larger, bint to_both, bint is_last_use) except -1 nogil
