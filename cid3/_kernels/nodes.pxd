from libc.stdint cimport int32_t

from cid3._kernels.runtime cimport Arena, Buffer, take


# The tree while it is grown and pruned. One weight per class follows each Node in memory.
cdef struct Node:
    Test* test  # NULL in a leaf
    int32_t first_value  # The categories that lead here, as a range of the parent's values.
    int32_t n_values

cdef struct Test:
    double threshold
    double charge  # what pruning holds against the leaves below
    char* children
    int32_t* values
    int32_t feature
    int32_t n_children


cdef class LinkedTree:
    cdef Node* root
    cdef int n_classes
    cdef Arena* arenas
    cdef int n_arenas
    cdef Buffer queue
    cdef Py_ssize_t list_tests(self) except -1 nogil


cdef inline size_t node_size(int n_classes) noexcept nogil:
    return sizeof(Node) + n_classes * sizeof(double)


cdef inline double* counts_of(const Node* node) noexcept nogil:
    return <double*>(node + 1)


cdef inline Node* child_of(const Test* test, Py_ssize_t index, int n_classes) noexcept nogil:
    return <Node*>(test.children + index * node_size(n_classes))


cdef inline Test* new_test(Arena* arena, int feature, double threshold, int n_children, int n_values,
                           int n_classes) except NULL nogil:
    """A test with room for its children and their categories, which the caller fills."""
    cdef size_t children_size = n_children * node_size(n_classes)
    cdef Test* test = <Test*>take(arena, sizeof(Test) + children_size + n_values * sizeof(int32_t))
    test.threshold = threshold
    test.children = <char*>(test + 1)
    test.values = <int32_t*>(test.children + children_size)
    test.feature = feature
    test.n_children = n_children
    return test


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
