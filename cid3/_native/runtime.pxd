from libc.stdint cimport int8_t, int16_t, int32_t, uint64_t


cdef extern from "platform.h" nogil:
    const bint CHECKED "CID3_CHECKED"  # the build with bounds checks and AddressSanitizer
    bint has_avx2 "cid3_has_avx2"()
    int lowest_bit "cid3_lowest_bit"(uint64_t word)
    int highest_bit "cid3_highest_bit"(uint64_t word)
    void prefetch "cid3_prefetch"(const void* address)
    void prefer_huge_pages "cid3_prefer_huge_pages"(void* block, size_t size)
    void give_back "cid3_give_back"(const void* start, const void* end)

cdef extern from *:
    """
    #define CID3_EPSILON 1e-9
    """
    # Scores, weights and shares closer than this are tied.
    const double EPSILON "CID3_EPSILON"

cdef enum:
    MISSING = -1
    UNSEEN = -2
    NUMERIC = -1  # in place of an arity, which is a column's number of codes
    MOST_BLOCKS = 24

# The fast paths. A stage notes those that it takes, so that a test can tell whether it forced one.
cpdef enum Path:
    LANES_PATH = 1
    RUNS_PATH = 2
    SUBTRACTION_PATH = 4
    SMALL_NODE_PATH = 8
    ROUGH_PATH = 16
    LIST_SEARCH_PATH = 32
    LIST_SCREEN_PATH = 64
    SPARSE_PATH = 128
    ROUNDS_PATH = 256
    WAVES_PATH = 512


cdef struct Pulse:
    const bint* cancelled
    Py_ssize_t steps

cdef struct Column:
    const char* data
    Py_ssize_t step
    int32_t arity
    int32_t size  # of a cell, in bytes


cdef class StopSignal:
    cdef bint cancelled


cdef class Memory:
    cdef void* blocks[<int>MOST_BLOCKS]
    cdef int n_blocks
    cdef void* take(self, size_t count, size_t size) except NULL nogil
    cdef void* take_zeros(self, size_t count, size_t size) except NULL nogil
    cdef void* renew(self, void* old, size_t count, size_t size) except NULL nogil
    cdef void* extend(self, void* old, size_t count, size_t size) except NULL nogil
    cdef void** holder_of(self, void* block) except NULL nogil


cdef class Columns:
    cdef Column* columns
    cdef Memory memory
    cdef list arrays
    cdef readonly Py_ssize_t n_rows, n_features


cdef class Costs:
    cdef const double[:, ::1] matrix
    cdef const double[::1] usual
    cdef const Py_ssize_t[::1] unusual_labels
    cdef void of_labels(self, const double* weights, double* costs) noexcept nogil


cdef void* allocate(size_t size) except NULL nogil
cdef int check_interrupt(Pulse* pulse) except -1 nogil


cdef inline bint outgrown(Py_ssize_t* room, Py_ssize_t needed) noexcept nogil:
    """Whether buffers sized for `room` must be renewed for its new value. The checked build leaves no slack."""
    if needed == room[0] or (needed < room[0] and not CHECKED):
        return False
    room[0] = needed if CHECKED else max(needed, room[0] + room[0] // 2)
    return True


cdef inline int beat(Pulse* pulse, Py_ssize_t steps) except -1 nogil:
    """Count work done, and look for Ctrl-C every few million steps."""
    pulse.steps += steps
    return check_interrupt(pulse) if pulse.steps > 4_000_000 else 0


cdef inline int32_t code_at(const Column* column, Py_ssize_t row) noexcept nogil:
    cdef const char* cell = column.data + row * column.step
    if column.size == 1:
        return (<const int8_t*>cell)[0]
    return (<const int16_t*>cell)[0] if column.size == 2 else (<const int32_t*>cell)[0]


cdef inline double number_at(const Column* column, Py_ssize_t row) noexcept nogil:
    return (<const double*>(column.data + row * column.step))[0]


cdef inline double weight_of(const double* weights, Py_ssize_t item) noexcept nogil:
    return weights[item] if weights != NULL else 1.0


cdef inline double sum_of(const double* counts, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(n):
        total += counts[k]
    return total


cdef inline double error_of(const double* counts, Py_ssize_t n) noexcept nogil:
    """The weight outside the largest class, added up so that a small error survives a large class."""
    cdef double largest = 0, error = 0
    cdef Py_ssize_t k
    for k in range(n):
        error += min(largest, counts[k])
        largest = max(largest, counts[k])
    return error
