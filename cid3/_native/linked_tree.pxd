from libc.stdint cimport int32_t, uint8_t

from cid3._native.branching cimport Fork
from cid3._native.runtime cimport Memory

# What follows a LinkedNode in a regression tree.
cdef enum:
    WEIGHT
    MEAN
    SQUARED_ERROR
    N_MOMENTS


# The tree while it is grown and pruned. One weight for each class follows each LinkedNode in memory.
cdef struct LinkedNode:
    LinkedTest* test  # NULL in a leaf
    int32_t first_value  # The categories that lead here, as a range of the parent's values.
    int32_t n_values

cdef struct LinkedTest:
    Fork fork  # On a column coded by rank, its threshold is the highest rank that goes first.
    double threshold  # in the column's own units
    double charge  # its split's; then what collapsing or pruning holds against the leaves below
    int32_t feature
    int32_t n_children  # They follow the LinkedTest in memory, and their categories follow them.
    uint8_t shares_rows  # whether a row lacked the value here; once pruned, here or below
    uint8_t is_pruned
    uint8_t is_fixed  # by the user, so that nothing may cut it

# Memory that is handed out piece by piece, never moves, and is freed with the tree.
cdef struct Arena:
    void* newest
    char* free_space
    size_t n_free
    size_t n_held
    char apart[96]  # so that two threads' arenas share no cache line


cdef class LinkedTree:
    cdef LinkedNode* root
    cdef int n_counts
    cdef Memory memory
    cdef Arena* arenas
    cdef int n_arenas
    cdef LinkedNode** queue
    cdef Py_ssize_t queue_room, n_nodes, n_values
    cdef Py_ssize_t list_tests(self) except -1 nogil


cdef int extend_arena(Arena* arena, size_t size) except -1 nogil


cdef inline size_t node_size(int n_counts) noexcept nogil:
    return sizeof(LinkedNode) + n_counts * sizeof(double)


cdef inline double* counts_of(const LinkedNode* node) noexcept nogil:
    return <double*>(node + 1)


cdef inline LinkedNode* child_of(const LinkedTest* test, Py_ssize_t index, int n_counts) noexcept nogil:
    return <LinkedNode*>(<char*>(test + 1) + index * node_size(n_counts))


cdef inline int32_t* values_of(const LinkedTest* test, int n_counts) noexcept nogil:
    return <int32_t*>child_of(test, test.n_children, n_counts)


cdef inline LinkedTest* new_test(Arena* arena, int n_children, int n_values, int n_counts) except NULL nogil:
    """A test with room for its children and their categories. The caller fills in all else."""
    cdef size_t size = sizeof(LinkedTest) + n_children * node_size(n_counts) + (n_values + 1) // 2 * 2 * sizeof(int32_t)
    if size > arena.n_free:
        extend_arena(arena, size)
    cdef LinkedTest* test = <LinkedTest*>arena.free_space
    arena.free_space += size
    arena.n_free -= size
    test.n_children, test.is_pruned, test.is_fixed = n_children, False, False
    return test
