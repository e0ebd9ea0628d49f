# Passes over a flat tree, in which every child comes after its parent.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t

from cid3._native.runtime cimport EPSILON, Memory, error_of

import numpy as np


def parents(const int32_t[::1] child_start not None):
    """Each node's parent, or -1. The loops below go by it, since how many children a node has is as good as random."""
    result = np.zeros(child_start.shape[0], np.int32)
    cdef int32_t[::1] parent = result
    cdef Py_ssize_t n = child_start.shape[0] - 1, node
    for node in range(n):
        parent[child_start[node]] = node  # The last node to start here is the one with children.
    for node in range(1, n):
        parent[node] = max(parent[node], parent[node - 1])
    parent[0] = -1
    return result[:n]


def depths(const int32_t[::1] child_start not None):
    result = parents(child_start)
    cdef int32_t[::1] depth = result
    cdef Py_ssize_t node
    for node in range(depth.shape[0]):
        depth[node] = depth[depth[node]] + 1 if node else 0
    return result


def errors(const double[:, ::1] counts not None):
    """The weight that each node gets wrong as a leaf."""
    result = np.empty(counts.shape[0])
    cdef double[::1] wrong = result
    cdef Py_ssize_t node
    for node in range(counts.shape[0]):
        wrong[node] = error_of(&counts[node, 0], counts.shape[1])
    return result


def add_up(const int32_t[::1] child_start not None, double[:, ::1] figures not None):
    """Add to each node's figures those of all the nodes below it."""
    cdef const int32_t[::1] parent = parents(child_start)
    cdef Py_ssize_t node, k
    for node in reversed(range(1, figures.shape[0])):
        for k in range(figures.shape[1]):
            figures[parent[node], k] += figures[node, k]


def sums_of_children(const int32_t[::1] child_start not None, const double[::1] figures not None):
    """For each node, its children's figures added up."""
    result = np.zeros(figures.shape[0])
    cdef double[::1] sums = result
    cdef Py_ssize_t node
    cdef const int32_t[::1] parent = parents(child_start)
    for node in range(1, figures.shape[0]):
        sums[parent[node]] += figures[node]
    return result


def squared_errors(const int32_t[::1] child_start not None, const double[::1] means not None,
                   const int32_t[::1] leaves not None, const double[::1] targets not None,
                   const double[::1] weights not None):
    """For each node, the squared error of its mean on the rows that pass it on their way to these leaves."""
    result = np.zeros(means.shape[0])
    cdef double[::1] errors = result
    cdef double[:, ::1] sums = np.zeros((means.shape[0], 2))  # of the rows' weights, and their weighted residuals
    cdef const int32_t[::1] parent = parents(child_start)
    cdef Py_ssize_t row, node, above
    cdef double shift
    with nogil:
        for row in range(leaves.shape[0]):
            node, shift = leaves[row], targets[row] - means[leaves[row]]
            sums[node, 0] += weights[row]
            sums[node, 1] += weights[row] * shift
            errors[node] += weights[row] * shift * shift
        for node in reversed(range(1, means.shape[0])):
            above, shift = parent[node], means[node] - means[parent[node]]
            sums[above, 0] += sums[node, 0]
            sums[above, 1] += sums[node, 1] + sums[node, 0] * shift
            errors[above] += errors[node] + shift * (2 * sums[node, 1] + sums[node, 0] * shift)
    return result


def survivors(const int32_t[::1] child_start not None, const uint8_t[::1] made_leaf not None):
    """The nodes that are left when those marked lose their children."""
    result = np.ones(made_leaf.shape[0], bool)
    cdef uint8_t[::1] alive = result
    cdef const int32_t[::1] parent = parents(child_start)
    cdef Py_ssize_t node
    for node in range(1, alive.shape[0]):
        alive[node] = alive[parent[node]] & (made_leaf[parent[node]] == 0)
    return result


def reduced_error_leaves(const int32_t[::1] child_start not None, const double[::1] right_as_leaf not None,
                         const double[::1] right_staying not None):
    """Bottom up, mark the nodes that get strictly more validation weight right as a leaf."""
    result = np.zeros(right_as_leaf.shape[0], bool)
    cdef uint8_t[::1] made_leaf = result
    cdef double[::1] right = np.array(right_as_leaf)
    cdef Py_ssize_t node, child
    cdef double as_tree
    for node in reversed(range(right.shape[0])):
        if child_start[node] < child_start[node + 1]:
            as_tree = right_staying[node]
            for child in range(child_start[node], child_start[node + 1]):
                as_tree += right[child]
            made_leaf[node] = right[node] > as_tree + EPSILON
            if not made_leaf[node]:
                right[node] = as_tree
    return result


# A cut that would remove `n_leaves` leaves and add `loss`, in a heap with the strongest on top.
cdef struct Link:
    double loss, n_leaves
    double strength  # their quotient
    int32_t left, right, rank


cdef int32_t merge(Link* links, int32_t a, int32_t b) noexcept nogil:
    """Join two leftist heaps; -1 is the empty one. The recursion is logarithmic in their size."""
    if a < 0 or b < 0:
        return max(a, b)
    if links[a].strength < links[b].strength:
        a, b = b, a
    cdef Link* top = &links[a]
    top.right = merge(links, top.right, b)
    if top.left < 0 or links[top.left].rank < links[top.right].rank:
        top.left, top.right = top.right, top.left
    top.rank = links[top.right].rank + 1 if top.right >= 0 else 1
    return a


def link_strengths(const int32_t[::1] child_start not None, const double[::1] savings not None):
    """For each node, the loss per leaf at which weakest-link pruning removes its test, which saves that much.

    Leaves get minus infinity. A link below that is stronger than a node's own goes when the node does,
    so its loss and leaves count towards the node's.
    """
    cdef Py_ssize_t n = savings.shape[0], node, child
    result = np.full(n, -INFINITY)
    cdef double[::1] strength = result
    cdef int32_t[::1] heaps = np.full(n, -1, np.int32)
    cdef const int32_t[::1] parent = parents(child_start)
    cdef Memory memory = Memory()
    cdef Link* links = <Link*>memory.take(n, sizeof(Link))
    cdef Link* link
    cdef int32_t heap
    with nogil:
        for node in reversed(range(n)):
            if child_start[node] == child_start[node + 1]:
                continue
            link, heap = &links[node], -1
            link[0] = Link(savings[node], -1, 0, -1, -1, 1)
            for child in range(child_start[node], child_start[node + 1]):
                link.n_leaves += 1
                heap = merge(links, heap, heaps[child])
            link.strength = link.loss / link.n_leaves
            while heap >= 0 and links[heap].strength >= link.strength:
                link.loss, link.n_leaves = link.loss + links[heap].loss, link.n_leaves + links[heap].n_leaves
                link.strength = link.loss / link.n_leaves
                heap = merge(links, links[heap].left, links[heap].right)
            strength[node] = max(link.strength, 0.0)
            heaps[node] = merge(links, heap, node)
        for node in range(1, n):
            strength[node] = min(strength[node], strength[parent[node]])
    return result


def spaced(const double[::1] rising not None, double margin):
    """0, then each of these numbers that is more than `margin` above the last one taken."""
    result = np.zeros(rising.shape[0] + 2)
    cdef double[::1] taken = result
    cdef Py_ssize_t n = 1, i
    for i in range(rising.shape[0]):
        taken[n] = rising[i]
        n += rising[i] > taken[n - 1] + margin
    return result[:n]
