"""Sends encoded rows down a flat tree: to predict, and to judge it on held-out rows."""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport int8_t, int16_t, int32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from cid3._kernels.columns cimport MISSING, NUMERIC, UNSEEN, Column, Columns, code_at, number_at
from cid3._kernels.jumps cimport BLOCK, JumpTable
from cid3._kernels.nodes cimport sum_of
from cid3._kernels.runtime cimport (
    EPSILON, Buffer, Pulse, StopSignal, allocate, allocate_zeros, beat, prefetch, reserve_keeping,
)

import numpy as np

cdef enum:
    NIBBLE_ARITY = 14  # With unseen and missing, 16 codes: four bits each fill one word.
    STAY = 15


cdef union Way:
    double threshold
    uint64_t nibbles  # for each code - UNSEEN, the child's position or STAY

cdef struct Step:
    int32_t feature  # in a leaf, the blank column after the last
    int32_t first_child
    Way way

cdef struct Edge:
    uint64_t key  # node and code; 0 in an empty cell
    int32_t child

cdef struct Part:
    double weight
    Py_ssize_t node


cdef inline uint64_t edge_key(Py_ssize_t node, int32_t code) noexcept nogil:
    return <uint64_t>(node + 1) << 32 | <uint64_t>(code - UNSEEN)


# These two choose with masks, because a branch would often be mispredicted. Both stay put in a leaf, whose
# nibbles all say STAY and so also read as a threshold of NaN.
cdef inline int32_t by_nibble(const Step* steps, const Column* columns, int32_t node,
                              Py_ssize_t row) noexcept nogil:
    cdef const Column* column = &columns[steps[node].feature]
    cdef int32_t position = steps[node].way.nibbles >> 4 * (<int8_t>column.data[row * column.step] - UNSEEN) & 15
    return node + ((steps[node].first_child + position - node) & -(position != STAY))


cdef inline int32_t by_threshold(const Step* steps, const Column* columns, int32_t node,
                                 Py_ssize_t row) noexcept nogil:
    cdef double value = number_at(&columns[steps[node].feature], row), threshold = steps[node].way.threshold
    cdef int32_t above = value > threshold
    return node + ((steps[node].first_child + above - node) & -(above | (value <= threshold)))


@cython.final
cdef class Router:
    """`arrays` is a checked `TreeArrays`; `priority` lists the classes, the winner of ties first."""

    cdef Step* steps
    cdef Edge* edges  # a hash table for the features with too many values for nibbles
    cdef int edge_bits
    cdef bint only_numbers
    cdef int32_t n_features, n_classes
    cdef const int32_t[::1] child_start, priority
    cdef const double[:, ::1] counts
    cdef int32_t[::1] node_labels
    cdef int16_t[::1] sure_labels  # -1 at a test, where a row with a gap goes on
    cdef readonly object labels

    def __cinit__(self, arrays, const int32_t[::1] arities not None, const int32_t[::1] priority not None):
        cdef const int32_t[::1] feature = arrays.feature, value_start = arrays.value_start
        cdef const int32_t[::1] values = arrays.values, child_start = arrays.child_start
        cdef const double[::1] threshold = arrays.threshold
        cdef Py_ssize_t n = feature.shape[0], node, child, i, n_edges = 0, widest = np.max(arities, initial=0)
        cdef Step* step
        cdef Edge* edge
        self.child_start, self.counts, self.priority = child_start, arrays.counts, priority
        self.n_features, self.n_classes = arities.shape[0], priority.shape[0]
        self.labels = np.empty(n, np.int32)
        self.node_labels, self.sure_labels = self.labels, np.empty(n, np.int16)
        self.only_numbers = True
        with nogil:
            if widest > NIBBLE_ARITY:
                for node in range(n):
                    if feature[node] >= 0 and arities[feature[node]] > NIBBLE_ARITY:
                        n_edges += value_start[child_start[node + 1]] - value_start[child_start[node]]
            self.edge_bits = 1
            while <Py_ssize_t>1 << self.edge_bits <= 2 * n_edges:
                self.edge_bits += 1
            self.edges = <Edge*>allocate_zeros(sizeof(Edge) << self.edge_bits)
            self.steps = <Step*>allocate(n * sizeof(Step))
            for node in range(n):
                self.node_labels[node] = self.most_likely(&self.counts[node, 0])
                self.sure_labels[node] = self.node_labels[node] if feature[node] < 0 else -1
                step = &self.steps[node]
                step.way.nibbles = ~<uint64_t>0
                if feature[node] < 0:
                    step.feature, step.first_child = self.n_features, 0
                    continue
                step.feature, step.first_child = feature[node], child_start[node]
                self.only_numbers &= arities[step.feature] == NUMERIC
                if arities[step.feature] == NUMERIC:
                    step.way.threshold = threshold[node]
                for child in range(child_start[node], child_start[node + 1]):
                    for i in range(value_start[child], value_start[child + 1]):
                        if arities[step.feature] <= NIBBLE_ARITY:
                            step.way.nibbles ^= (
                                <uint64_t>(STAY ^ (child - step.first_child)) << 4 * (values[i] - UNSEEN))
                        else:
                            edge = self.find_edge(edge_key(node, values[i]))
                            edge[0] = Edge(edge_key(node, values[i]), child)

    def __dealloc__(self):
        free(self.steps)
        free(self.edges)

    cdef inline int32_t most_likely(self, const double* weights) noexcept nogil:
        cdef double most = 0, total = 0
        cdef int32_t k, label = 0
        for k in range(self.n_classes):
            most = max(most, weights[k])
            total += weights[k]
        most -= EPSILON * total
        for k in reversed(range(self.n_classes)):
            label = self.priority[k] if weights[self.priority[k]] >= most else label
        return label

    cdef inline Edge* find_edge(self, uint64_t key) noexcept nogil:
        cdef uint64_t cell = key * 0x9E3779B97F4A7C15ULL >> 64 - self.edge_bits
        while self.edges[cell].key != key and self.edges[cell].key != 0:
            cell = (cell + 1) & ((<uint64_t>1 << self.edge_bits) - 1)
        return &self.edges[cell]

    cdef inline int32_t follow(self, const Column* columns, int32_t node, Py_ssize_t row) noexcept nogil:
        """The child that the row's value leads to, or the node itself if there is none."""
        cdef const Column* column = &columns[self.steps[node].feature]
        if <unsigned int>column.arity <= NIBBLE_ARITY:
            return by_nibble(self.steps, columns, node, row)
        if column.arity == NUMERIC:
            return by_threshold(self.steps, columns, node, row)
        return self.find_edge(edge_key(node, code_at(column, row))).child or node

    cdef inline bint meets_gap(self, const Column* columns, int32_t node, Py_ssize_t row) noexcept nogil:
        if self.steps[node].feature == self.n_features:
            return False
        cdef const Column* column = &columns[self.steps[node].feature]
        return isnan(number_at(column, row)) if column.arity == NUMERIC else code_at(column, row) == MISSING

    cdef int descend(self, const Column* columns, Py_ssize_t start, Py_ssize_t n, int32_t* stops,
                     Pulse* pulse) except -1 nogil:
        """Find where the known values of up to BLOCK rows stop."""
        cdef int32_t rows[BLOCK]
        cdef int32_t nodes[BLOCK]
        cdef int32_t children[BLOCK]
        cdef Py_ssize_t i
        cdef int32_t n_moved, moved
        for i in range(n):
            rows[i], nodes[i] = start + i, 0
        while n:
            if self.only_numbers:
                for i in range(n):
                    children[i] = by_threshold(self.steps, columns, nodes[i], rows[i])
            else:
                for i in range(n):
                    children[i] = self.follow(columns, nodes[i], rows[i])
            beat(pulse, n)
            n_moved = 0
            for i in range(n):
                n_moved += children[i] != nodes[i]
            if 4 * n_moved > 3 * n:  # Carrying a few finished rows along is cheaper than weeding them out.
                memcpy(nodes, children, n * sizeof(int32_t))
                continue
            n_moved = 0
            for i in range(n):
                stops[rows[i] - start] = children[i]
                moved = children[i] != nodes[i]
                rows[n_moved], nodes[n_moved] = rows[i], children[i]
                n_moved += moved
            n = n_moved
        return 0

    cdef inline Py_ssize_t spread(self, Buffer* stack, Py_ssize_t n, int32_t node,
                                  double weight) except -1 nogil:
        """Push a part of the row for each child, in proportion to the child's training weight."""
        cdef int32_t first = self.child_start[node], stop = self.child_start[node + 1], child
        cdef Part* parts = <Part*>reserve_keeping(stack, (n + stop - first) * sizeof(Part))
        weight /= sum_of(&self.counts[node, 0], self.n_classes)
        for child in range(first, stop):
            parts[n] = Part(weight * sum_of(&self.counts[child, 0], self.n_classes), child)
            n += 1
        return n

    cdef int blend(self, const Column* columns, int32_t node, Py_ssize_t row, double* out, Buffer* stack,
                   Pulse* pulse) except -1 nogil:
        """The class probabilities of a row that has got as far as `node`."""
        cdef Py_ssize_t n = 0, k
        cdef int32_t child
        cdef double weight = 1, total
        for k in range(self.n_classes):
            out[k] = 0
        while True:
            child = self.follow(columns, node, row)
            if child != node:
                node = child
                continue
            if self.meets_gap(columns, node, row):
                n = self.spread(stack, n, node, weight)
            else:
                total = sum_of(&self.counts[node, 0], self.n_classes)
                for k in range(self.n_classes):
                    out[k] += weight * (self.counts[node, k] / total)
            if n == 0:
                return 0
            n -= 1
            weight, node = (<Part*>stack.data)[n].weight, (<Part*>stack.data)[n].node
            beat(pulse, 8)

    def route(self, Columns table not None, JumpTable jumps, Py_ssize_t start, Py_ssize_t stop,
              StopSignal signal not None, int32_t[::1] nodes, Py_ssize_t[::1] labels, double[:, ::1] proba):
        """Fill rows `start` to `stop` of the one output that is not None."""
        cdef int32_t stops[BLOCK]
        cdef const Column* columns = table.columns
        cdef Py_ssize_t n, i
        cdef Buffer stack = Buffer(NULL, 0)
        cdef Pulse pulse = Pulse(&signal.cancelled, 0)
        cdef bint want_nodes = nodes is not None, want_labels = labels is not None
        cdef bint can_jump = jumps is not None
        cdef double* blended = <double*>allocate(
            self.n_classes * sizeof(double) + (jumps.tile_size if can_jump else 0))
        cdef int32_t* found
        try:
            with nogil:
                while start < stop:
                    n = min(<Py_ssize_t>BLOCK, stop - start)
                    found = &nodes[start] if want_nodes else &stops[0]
                    if can_jump:
                        jumps.descend(columns, start, n, <int8_t*>(blended + self.n_classes), found)
                    else:
                        self.descend(columns, start, n, found, &pulse)
                    if want_labels:
                        for i in range(n):
                            labels[start + i] = self.sure_labels[stops[i]]
                        for i in range(n):
                            if labels[start + i] >= 0:
                                continue
                            if self.meets_gap(columns, stops[i], start + i):
                                self.blend(columns, stops[i], start + i, blended, &stack, &pulse)
                                labels[start + i] = self.most_likely(blended)
                            else:
                                labels[start + i] = self.node_labels[stops[i]]
                    elif not want_nodes:
                        for i in range(n):
                            prefetch(&self.counts[stops[i], 0])
                        for i in range(n):
                            self.blend(columns, stops[i], start + i, &proba[start + i, 0], &stack, &pulse)
                    start += n
        finally:
            free(stack.data)
            free(blended)

    def judge(self, Columns table not None, const Py_ssize_t[::1] rows not None,
              const int32_t[::1] labels not None, const double[::1] weights, StopSignal signal not None):
        """For each node, the weight that it gets right: of the rows that arrive, and of those that stay."""
        right = np.zeros((2, self.counts.shape[0]))
        cdef double[::1] arriving = right[0], staying = right[1]
        cdef Buffer stack = Buffer(NULL, 0)
        cdef Pulse pulse = Pulse(&signal.cancelled, 0)
        cdef bint weighted = weights is not None
        cdef Py_ssize_t i, n, row
        cdef int32_t node, child
        cdef double weight, credit
        try:
            with nogil:
                for i in range(rows.shape[0]):
                    row = rows[i]
                    n, node, weight = 0, 0, weights[row] if weighted else 1.0
                    while True:
                        credit = weight if self.node_labels[node] == labels[row] else 0
                        arriving[node] += credit
                        child = self.follow(table.columns, node, row)
                        if child != node:
                            node = child
                            continue
                        if self.meets_gap(table.columns, node, row):
                            n = self.spread(&stack, n, node, weight)
                        else:
                            staying[node] += credit
                        beat(&pulse, 16)
                        if n == 0:
                            break
                        n -= 1
                        weight, node = (<Part*>stack.data)[n].weight, (<Part*>stack.data)[n].node
        finally:
            free(stack.data)
        return right[0], right[1]
