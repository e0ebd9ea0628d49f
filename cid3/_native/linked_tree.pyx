"""The linked tree that threads grow and pruning rewires, and its conversion to flat arrays."""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int8_t
from libc.stdlib cimport free

from cid3._native.runtime cimport CHECKED, EPSILON, allocate, error_of, outgrown, prefetch

import numpy as np

cdef enum:
    LOOKAHEAD = 8
    FIRST_CHUNK = 32 << 10
    LARGE_CHUNK = 16 << 20  # Only what is used is touched, and most of that in huge pages.


cdef int extend_arena(Arena* arena, size_t size) except -1 nogil:
    if not CHECKED:
        size = max(size, <size_t>LARGE_CHUNK if arena.n_held > 8 * FIRST_CHUNK else 2 * arena.n_held + FIRST_CHUNK)
    cdef void** chunk = <void**>allocate(size + 8)
    chunk[0] = arena.newest  # Each chunk starts with a link to the one before.
    arena.newest = chunk
    arena.free_space = <char*>chunk + 8
    arena.n_free = size
    arena.n_held += size
    return 0


@cython.no_gc_clear  # Freeing the arenas reads `memory`.
cdef class LinkedTree:
    """Owns the nodes, in one arena for each thread that adds to them. `n_counts` figures describe a node."""

    def __cinit__(self, int n_counts, int n_threads):
        self.n_counts, self.memory = n_counts, Memory()
        self.arenas = <Arena*>self.memory.take_zeros(n_threads, sizeof(Arena))
        self.n_arenas = n_threads
        self.root = <LinkedNode*>self.memory.take_zeros(1, node_size(n_counts))

    def __dealloc__(self):
        cdef void* chunk
        for i in range(self.n_arenas):
            while self.arenas[i].newest != NULL:
                chunk = self.arenas[i].newest
                self.arenas[i].newest = (<void**>chunk)[0]
                free(chunk)

    cdef Py_ssize_t list_tests(self) except -1 nogil:
        """Put the nodes that have a test into `queue`, in level order, and return their number.

        It also counts the nodes and the listed values.
        """
        cdef const LinkedNode* last
        self.n_nodes, self.n_values = 1, 0
        cdef Py_ssize_t done = 0, n = self.root.test != NULL, i
        cdef LinkedTest* test
        if outgrown(&self.queue_room, 1):
            self.queue = <LinkedNode**>self.memory.renew(self.queue, self.queue_room, sizeof(LinkedNode*))
        self.queue[0] = self.root
        while done < n:
            if done + 2 * LOOKAHEAD < n:
                prefetch(self.queue[done + 2 * LOOKAHEAD])
                prefetch_children(self.queue[done + LOOKAHEAD].test)
            test = self.queue[done].test
            if n + test.n_children > self.queue_room:
                self.queue_room = 2 * (n + test.n_children)
                self.queue = <LinkedNode**>self.memory.extend(self.queue, self.queue_room, sizeof(LinkedNode*))
            for i in range(test.n_children):
                self.queue[n] = child_of(test, i, self.n_counts)
                n += self.queue[n].test != NULL
            last = child_of(test, test.n_children - 1, self.n_counts)
            self.n_nodes += test.n_children
            self.n_values += last.first_value + last.n_values
            done += 1
        return n

    def collapse(self, double margin):
        """Make a leaf of each subtree whose errors are not more than `margin` below its root's."""
        cdef Py_ssize_t n, i, j
        cdef LinkedNode* child
        cdef LinkedTest* test
        with nogil:
            n = self.list_tests()
            for i in reversed(range(n)):
                test = self.queue[i].test
                test.charge = 0
                for j in range(test.n_children):
                    child = child_of(test, j, self.n_counts)
                    if child.test == NULL:
                        test.charge += error_of(counts_of(child), self.n_counts)
                    else:
                        test.charge += child.test.charge
            for i in range(n):
                test = self.queue[i].test
                if not test.is_fixed and (
                        test.charge >= error_of(counts_of(self.queue[i]), self.n_counts) - margin - EPSILON):
                    self.queue[i].test = NULL

    def flatten(self, bint by_figure=False):
        """The first eight fields of `TreeArrays`, with nodes in level order, and then each test's charge.

        A fixed test's is -1. With `by_figure`, each column of the counts lies together in memory.
        """
        cdef Py_ssize_t n_tests, n_nodes, n_values, i, j, k, node = 0, next_child = 1, next_value = 0
        cdef int n_counts = self.n_counts
        cdef LinkedNode* child
        cdef LinkedTest* test
        with nogil:
            n_tests = self.list_tests()
        n_nodes, n_values = self.n_nodes, self.n_values
        if n_nodes >= 2**29 or n_values >= 2**31 - 1:
            raise MemoryError("The tree has over 500 million nodes. Limit its depth or its leaves' size.")

        arrays = (
            np.empty(n_nodes, np.int32), np.empty(n_nodes), np.empty(n_nodes + 1, np.int32),
            np.empty(n_nodes + 1, np.int32), np.empty(n_values, np.int32),
            np.empty((n_nodes, n_counts), order="F" if by_figure else "C"),
            np.empty(n_nodes, np.int8), np.empty(n_nodes, np.int8), np.empty(n_nodes),
        )
        cdef int32_t[::1] feature = arrays[0], child_start = arrays[2], value_start = arrays[3]
        cdef int32_t[::1] values = arrays[4]
        cdef double[::1] threshold = arrays[1], charge = arrays[8]
        cdef double[:, :] counts = arrays[5]
        cdef int8_t[::1] gap_child = arrays[6], other_child = arrays[7]
        cdef LinkedTest leaf = LinkedTest(Fork(NAN, 0, 0), NAN, 0, -1, 0, False, False, False)
        cdef LinkedTest* own
        with nogil:
            for i in range(-1, n_tests):
                if i + 2 * LOOKAHEAD < n_tests:
                    prefetch(self.queue[i + 2 * LOOKAHEAD])
                    prefetch_children(self.queue[i + LOOKAHEAD].test)
                test = self.queue[i].test if i >= 0 else NULL
                for j in range(test.n_children if i >= 0 else 1):
                    child = child_of(test, j, n_counts) if i >= 0 else self.root
                    own = child.test if child.test != NULL else &leaf
                    feature[node], threshold[node] = own.feature, own.threshold
                    charge[node] = -1 if own.is_fixed else own.charge
                    gap_child[node], other_child[node] = own.fork.gap_branch, own.fork.other_branch
                    child_start[node], value_start[node] = next_child, next_value
                    next_child += own.n_children
                    for k in range(child.n_values):
                        values[next_value + k] = values_of(test, n_counts)[child.first_value + k]
                    next_value += child.n_values
                    for k in range(n_counts):
                        counts[node, k] = counts_of(child)[k]
                    node += 1
            child_start[n_nodes] = next_child
            value_start[n_nodes] = next_value
        return arrays


cdef inline void prefetch_children(const LinkedTest* test) noexcept nogil:
    cdef int line
    for line in range(4):
        prefetch(<const char*>test + 64 * line)
