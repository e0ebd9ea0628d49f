cdef extern from "platform.h" nogil:
    void prefetch "cid3_prefetch"(const void* address)
    void prefer_huge_pages "cid3_prefer_huge_pages"(void* block, size_t size)
    void give_back "cid3_give_back"(const void* start, const void* end)

cdef extern from *:
    """
    #define CID3_EPSILON 1e-9
    """
    # Scores, weights and shares closer than this are tied.
    const double EPSILON "CID3_EPSILON"


cdef struct Buffer:
    void* data
    size_t size

# Memory that is handed out piece by piece, never moves, and is freed all at once.
cdef struct Arena:
    void* newest
    char* free_space
    size_t n_free
    size_t n_held

cdef struct Pulse:
    const bint* cancelled
    Py_ssize_t steps


cdef class StopSignal:
    cdef bint cancelled


cdef void* allocate(size_t size) except NULL nogil
cdef void* allocate_zeros(size_t size) except NULL nogil
cdef void* enlarge(Buffer* buffer, size_t size, bint keep) except NULL nogil
cdef int extend_arena(Arena* arena, size_t size) except -1 nogil
cdef void free_arena(Arena* arena) noexcept nogil
cdef int check_interrupt(Pulse* pulse) except -1 nogil


cdef inline void* reserve(Buffer* buffer, size_t size) except NULL nogil:
    """Scratch space of at least `size` bytes. What it held may be lost."""
    return buffer.data if size < buffer.size else enlarge(buffer, size, False)


cdef inline void* reserve_keeping(Buffer* buffer, size_t size) except NULL nogil:
    return buffer.data if size < buffer.size else enlarge(buffer, size, True)


cdef inline size_t aligned(size_t size) noexcept nogil:
    return (size + 7) & ~(<size_t>7)


cdef inline void* take(Arena* arena, size_t size) except NULL nogil:
    size = aligned(size)
    if size >= arena.n_free:
        extend_arena(arena, size)
    arena.free_space += size
    arena.n_free -= size
    return arena.free_space - size


cdef inline int beat(Pulse* pulse, Py_ssize_t steps) except -1 nogil:
    """Count work done, and look for Ctrl-C every few million steps."""
    pulse.steps += steps
    return check_interrupt(pulse) if pulse.steps > 4_000_000 else 0
