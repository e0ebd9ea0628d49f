"""What every kernel needs: memory that raises MemoryError, and a way to be interrupted."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport calloc, free, malloc, realloc

cdef enum:
    HUGE_BLOCK = 4 << 20
    FIRST_CHUNK = 32 << 10
    LARGEST_CHUNK = 16 << 20


class Cancelled(Exception):
    """Ends one thread's work after another thread has failed."""


cdef class StopSignal:
    """Shared by the threads of one call: only the main thread hears Ctrl-C."""

    def cancel(self):
        self.cancelled = True


cdef int out_of_memory(size_t size) except -1 with gil:
    raise MemoryError(
        f"cid3 could not get {size:,} more bytes. Use fewer rows or columns, or limit the tree with "
        "max_depth or min_samples_leaf."
    )


cdef void* allocate(size_t size) except NULL nogil:
    cdef void* block = malloc(size + 1)
    if block == NULL:
        out_of_memory(size)
    if size >= HUGE_BLOCK:
        prefer_huge_pages(block, size)
    return block


cdef void* allocate_zeros(size_t size) except NULL nogil:
    cdef void* block = calloc(size + 1, 1)
    if block == NULL:
        out_of_memory(size)
    return block


cdef void* enlarge(Buffer* buffer, size_t size, bint keep) except NULL nogil:
    cdef void* block
    size = max(size + 64, 2 * buffer.size)
    if keep:
        block = realloc(buffer.data, size)
        if block == NULL:
            out_of_memory(size)
    else:
        block = allocate(size)
        free(buffer.data)
    buffer.data = block
    buffer.size = size
    return block


cdef int extend_arena(Arena* arena, size_t size) except -1 nogil:
    size = max(size, min(2 * arena.n_held + FIRST_CHUNK, <size_t>LARGEST_CHUNK))
    cdef void** chunk = <void**>allocate(size + 8)
    chunk[0] = arena.newest  # Each chunk starts with a link to the one before.
    arena.newest = chunk
    arena.free_space = <char*>chunk + 8
    arena.n_free = size
    arena.n_held += size
    return 0


cdef void free_arena(Arena* arena) noexcept nogil:
    cdef void* chunk
    while arena.newest != NULL:
        chunk = arena.newest
        arena.newest = (<void**>chunk)[0]
        free(chunk)


cdef int check_interrupt(Pulse* pulse) except -1 nogil:
    pulse.steps = 0
    with gil:
        PyErr_CheckSignals()
        if pulse.cancelled != NULL and pulse.cancelled[0]:
            raise Cancelled
    return 0
