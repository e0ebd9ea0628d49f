"""Sends coded rows down a flat tree: to predict, and to judge it on held-out rows."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int16_t, int32_t
from libc.string cimport memcpy

from cid3._native.runtime cimport EPSILON, Column, Columns, Costs, Memory, Pulse, StopSignal, beat, prefetch, sum_of

import threading

import numpy as np

# Each of these uses only those before it.
include "_routing/step_table.pxi"
include "_routing/byte_jumps.pxi"
include "_routing/descent.pxi"
include "_routing/blending.pxi"

# What `Router.child_for` says in place of a child.
cpdef enum:
    NO_CHILD = -1
    EVERY_CHILD = -2


cdef inline Py_ssize_t list_gaps(const int32_t* halts, Py_ssize_t n, int32_t* gaps) noexcept nogil:
    cdef Py_ssize_t n_gaps = 0, i
    cdef int32_t kinds = 0
    for i in range(n):
        kinds |= halt_kind(halts[i])
    for i in range(n if kinds else 0):
        gaps[n_gaps] = i
        n_gaps += halt_kind(halts[i]) == GAP
    return n_gaps


@cython.final
cdef class Router:
    """`arrays` is a checked `TreeArrays`. `priority` lists the classes, the winner of ties first.

    `costs` is by true and predicted class, or None. Any number of threads may use a router at once.
    """

    cdef StepTable table
    cdef const double[:, ::1] counts
    cdef const int32_t[::1] priority
    cdef int16_t[::1] node_labels
    cdef readonly object labels
    cdef int n_classes
    cdef object lock
    # These are made when they are first needed.
    cdef Spreads spreads
    cdef ByteJumps jumps
    cdef bint has_tried_jumps

    def __cinit__(self, arrays, const int32_t[::1] arities not None, const int32_t[::1] priority not None, costs=None):
        self.table, self.lock = StepTable(arrays, arities), threading.Lock()
        self.counts, self.priority, self.n_classes = arrays.counts, priority, priority.shape[0]
        self.node_labels = self.labels = np.empty(self.counts.shape[0], np.int16)
        cdef Costs prices = None if costs is None else Costs(costs)
        cdef double[::1] label_costs = np.empty(self.n_classes)
        cdef Py_ssize_t node
        with nogil:
            for node in range(self.counts.shape[0]):
                if prices is not None:
                    prices.of_labels(&self.counts[node, 0], &label_costs[0])
                self.node_labels[node] = self.best_label(
                    &self.counts[node, 0], NULL if prices is None else &label_costs[0])

    cdef inline int32_t best_label(self, const double* weights, const double* costs) noexcept nogil:
        """The heaviest class or, given each label's cost, the cheapest; on a tie, the first in `priority`."""
        cdef const double* figures = weights if costs == NULL else costs
        cdef double sign = 1 if costs == NULL else -1, most = -INFINITY
        cdef int32_t k, label = 0
        for k in range(self.n_classes):
            most = max(most, sign * figures[k])
        most -= EPSILON * sum_of(weights, self.n_classes)
        for k in reversed(range(self.n_classes)):
            label = self.priority[k] if sign * figures[self.priority[k]] >= most else label
        return label

    def byte_jumps(self):
        """The short cut for many rows, or None if the tree does not suit it."""
        with self.lock:
            if not self.has_tried_jumps:
                self.jumps, self.has_tried_jumps = byte_jumps_for(self.table), True
        return self.jumps

    cdef Blender blender_for(self, Descent descent):
        with self.lock:
            if self.spreads is None:
                self.spreads = Spreads(self.table, self.counts)
        return Blender(self.spreads, descent)

    def route(self, Columns columns not None, ByteJumps jumps, Py_ssize_t start, Py_ssize_t stop,
              StopSignal signal not None, int32_t[::1] nodes, Py_ssize_t[::1] labels, double[:, ::1] proba):
        """Fill rows `start` to `stop` of the one output that is not None."""
        cdef Descent descent = Descent(self.table, jumps, columns, stop - start, signal)
        cdef Blender blender = None
        cdef bint want_nodes = nodes is not None, want_labels = labels is not None
        cdef int32_t halts[BLOCK]
        cdef int32_t gaps[BLOCK]
        cdef Py_ssize_t n, n_gaps, i, k
        cdef const double* counts
        cdef double total
        with nogil:
            while start < stop:
                n = min(<Py_ssize_t>BLOCK, stop - start)
                descent.descend(start, n, halts)
                if want_nodes:
                    for i in range(n):
                        nodes[start + i] = halt_node(halts[i])
                elif want_labels:
                    for i in range(n):
                        labels[start + i] = self.node_labels[halt_node(halts[i])]
                else:
                    for i in range(n):
                        prefetch(&self.counts[halt_node(halts[i]), 0])
                    for i in range(n):
                        counts = &self.counts[halt_node(halts[i]), 0]
                        total = sum_of(counts, self.n_classes)
                        for k in range(self.n_classes):
                            proba[start + i, k] = counts[k] / total
                n_gaps = 0 if want_nodes else list_gaps(halts, n, gaps)
                if n_gaps and blender is None:
                    with gil:
                        blender = self.blender_for(descent)
                for i in range(n_gaps):
                    counts = blender.blend(gaps, i, n_gaps, halts)
                    if want_labels:
                        labels[start + gaps[i]] = self.best_label(counts, NULL)
                    else:
                        memcpy(&proba[start + gaps[i], 0], counts, self.n_classes * sizeof(double))
                start += n

    cdef inline int32_t child_at(self, const Column* columns, int32_t node, Py_ssize_t row) noexcept nogil:
        cdef int32_t state = self.table.follow(columns, node, row), child = self.table.node_of(state)
        return child if child != node else EVERY_CHILD if halt_kind(state) == GAP else NO_CHILD

    def child_for(self, Columns columns not None, int32_t node, Py_ssize_t row):
        """The child that a row goes to from a node; EVERY_CHILD if it is shared; NO_CHILD if it stays."""
        return self.child_at(columns.columns, node, row)

    def children_for(self, Columns columns not None, int32_t node, const Py_ssize_t[::1] rows not None):
        """The same for many rows."""
        result = np.empty(rows.shape[0], np.int32)
        cdef int32_t[::1] children = result
        cdef Py_ssize_t i
        with nogil:
            for i in range(rows.shape[0]):
                children[i] = self.child_at(columns.columns, node, rows[i])
        return result

    def judge(self, Columns columns not None, const Py_ssize_t[::1] rows not None,
              const int32_t[::1] labels not None, const double[::1] weights, StopSignal signal not None):
        """For each node, the weight that it gets right: of the rows that arrive, and of those that stay."""
        right = np.zeros((2, self.counts.shape[0]))
        cdef double[::1] arriving = right[0], staying = right[1]
        cdef Memory memory = Memory()
        cdef Part* waiting = <Part*>memory.take(self.counts.shape[0], sizeof(Part))  # Here a state is a node.
        cdef Pulse pulse = Pulse(&signal.cancelled, 0)
        cdef bint weighted = weights is not None
        cdef Py_ssize_t i, n, row
        cdef int32_t node, child
        cdef double weight, credit
        with nogil:
            for i in range(rows.shape[0]):
                row = rows[i]
                n, node, weight = 0, 0, weights[row] if weighted else 1.0
                while True:
                    credit = weight if self.node_labels[node] == labels[row] else 0
                    arriving[node] += credit
                    child = self.child_at(columns.columns, node, row)
                    if child >= 0:
                        node = child
                        continue
                    if child == NO_CHILD:
                        staying[node] += credit
                    else:
                        weight /= sum_of(&self.counts[node, 0], self.n_classes)
                        for child in range(self.table.child_start[node], self.table.child_start[node + 1]):
                            waiting[n] = Part(weight * sum_of(&self.counts[child, 0], self.n_classes), 0, child)
                            n += 1
                    beat(&pulse, 16)
                    if n == 0:
                        break
                    n -= 1
                    weight, node = waiting[n].weight, waiting[n].state
        return right[0], right[1]
