"""The linked tree that threads grow and pruning rewires, and its conversion to flat arrays."""

from libc.math cimport NAN
from libc.stdlib cimport free
from libc.string cimport memset

from cid3._kernels.runtime cimport EPSILON, allocate_zeros, free_arena, prefetch, reserve_keeping

import numpy as np

cdef double COLLAPSE_MARGIN = 1e-3
cdef enum:
    LOOKAHEAD = 8


cdef class LinkedTree:
    """Owns the nodes, in one arena for each thread that adds to them."""

    def __cinit__(self, int n_classes, int n_threads):
        self.n_classes = n_classes
        self.arenas = <Arena*>allocate_zeros(n_threads * sizeof(Arena))
        self.n_arenas = n_threads
        self.root = <Node*>take(self.arenas, node_size(n_classes))
        memset(self.root, 0, node_size(n_classes))

    def __dealloc__(self):
        for i in range(self.n_arenas):
            free_arena(&self.arenas[i])
        free(self.arenas)
        free(self.queue.data)

    cdef Py_ssize_t list_tests(self) except -1 nogil:
        """Put the nodes that have a test into `queue`, in level order, and return their number."""
        cdef Node** queue = <Node**>reserve_keeping(&self.queue, sizeof(Node*))
        cdef Py_ssize_t done = 0, n = self.root.test != NULL, i
        cdef Test* test
        queue[0] = self.root
        while done < n:
            if done + 2 * LOOKAHEAD < n:
                prefetch(queue[done + 2 * LOOKAHEAD])
                prefetch_children(queue[done + LOOKAHEAD].test)
            test = queue[done].test
            queue = <Node**>reserve_keeping(&self.queue, (n + test.n_children) * sizeof(Node*))
            for i in range(test.n_children):
                queue[n] = child_of(test, i, self.n_classes)
                n += queue[n].test != NULL
            done += 1
        return n

    def collapse(self):
        """C4.5's rule: a subtree that gets no more training rows right than its root becomes a leaf."""
        cdef Py_ssize_t n, i, j
        cdef Node** queue
        cdef Node* child
        cdef Test* test
        with nogil:
            n = self.list_tests()
            queue = <Node**>self.queue.data
            for i in reversed(range(n)):
                test = queue[i].test
                test.charge = 0
                for j in range(test.n_children):
                    child = child_of(test, j, self.n_classes)
                    if child.test == NULL:
                        test.charge += error_of(counts_of(child), self.n_classes)
                    else:
                        test.charge += child.test.charge
            for i in range(n):
                if (queue[i].test.charge
                        >= error_of(counts_of(queue[i]), self.n_classes) - COLLAPSE_MARGIN - EPSILON):
                    queue[i].test = NULL

    def flatten(self):
        """The fields of `TreeArrays`, with nodes in level order."""
        cdef Py_ssize_t n_tests, n_nodes = 1, n_values = 0, i, j, k, node = 0, next_child = 1, next_value = 0
        cdef int n_classes = self.n_classes
        cdef Node** queue
        cdef Node* child
        cdef Test* test
        with nogil:
            n_tests = self.list_tests()
            queue = <Node**>self.queue.data
            for i in range(n_tests):
                test = queue[i].test
                child = child_of(test, test.n_children - 1, n_classes)
                n_nodes += test.n_children
                n_values += child.first_value + child.n_values
        if n_nodes >= 2**31 - 1 or n_values >= 2**31 - 1:
            raise MemoryError("The tree has over two billion nodes. Set max_depth or min_samples_leaf.")

        arrays = (
            np.empty(n_nodes, np.int32), np.empty(n_nodes), np.empty(n_nodes + 1, np.int32),
            np.empty(n_nodes + 1, np.int32), np.empty(n_values, np.int32), np.empty((n_nodes, n_classes)),
        )
        cdef int32_t[::1] feature = arrays[0], child_start = arrays[2], value_start = arrays[3]
        cdef int32_t[::1] values = arrays[4]
        cdef double[::1] threshold = arrays[1]
        cdef double[:, ::1] counts = arrays[5]
        cdef Test above_root = Test(NAN, 0, <char*>self.root, NULL, -1, 1)
        cdef Test leaf = Test(NAN, 0, NULL, NULL, -1, 0)
        cdef Test* own
        with nogil:
            for i in range(-1, n_tests):
                if i + 2 * LOOKAHEAD < n_tests:
                    prefetch(queue[i + 2 * LOOKAHEAD])
                    prefetch_children(queue[i + LOOKAHEAD].test)
                test = queue[i].test if i >= 0 else &above_root
                for j in range(test.n_children):
                    child = child_of(test, j, n_classes)
                    own = child.test if child.test != NULL else &leaf
                    feature[node] = own.feature
                    threshold[node] = own.threshold
                    child_start[node] = next_child
                    next_child += own.n_children
                    value_start[node] = next_value
                    for k in range(child.n_values):
                        values[next_value + k] = test.values[child.first_value + k]
                    next_value += child.n_values
                    for k in range(n_classes):
                        counts[node, k] = counts_of(child)[k]
                    node += 1
            child_start[n_nodes] = next_child
            value_start[n_nodes] = next_value
        return arrays


cdef inline void prefetch_children(const Test* test) noexcept nogil:
    cdef int line
    for line in range(4):
        prefetch(<const char*>test + 64 * line)
