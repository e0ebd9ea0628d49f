# Error-based pruning, with subtree raising, on the linked tree.
#
# Only raising needs the training rows, and only where the heaviest child survives as a subtree, so rows are sent
# down to a node when it first asks for them. It builds on row_path.pxi.

cimport cython
from libc.math cimport INFINITY, exp, log, sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.stdlib cimport free, qsort
from libc.string cimport memcpy, memset

from cid3._native.linked_tree cimport Arena, LinkedTree, LinkedNode, LinkedTest, child_of, counts_of, new_test, node_size, values_of
from cid3._native.runtime cimport EPSILON, Columns, StopSignal, allocate, beat, error_of, sum_of

import numpy as np

cdef double SIMPLER_TREE_MARGIN = 0.1
cdef double LEAST_STEADY_CONFIDENCE = 0.05  # From here up, adding rows to a leaf never lowers its charge.


@cython.final
cdef class Subtree:
    """A node with a test, and the rows that reach it. Different threads may prune siblings."""

    cdef LinkedNode* node
    cdef Arrivals arrivals
    cdef Item* owned
    cdef object owner  # of the node and the items
    cdef readonly Py_ssize_t n_items

    def __dealloc__(self):
        free(self.owned)


def whole_tree(LinkedTree tree not None, const int32_t[::1] labels not None, const double[::1] weights,
               const uint8_t[::1] included):
    """None if it is one leaf. `included` marks the rows that it was grown on; None for all."""
    if tree.root.test == NULL:
        return None
    cdef Subtree whole = Subtree()
    cdef bint weighted = weights is not None, everyone = included is None
    cdef Py_ssize_t row, n = 0
    whole.node, whole.owner = tree.root, tree
    whole.owned = <Item*>allocate(labels.shape[0] * sizeof(Item))
    with nogil:
        for row in range(labels.shape[0]):
            whole.owned[n] = Item(weights[row] if weighted else 1.0, row, labels[row])
            n += everyone or included[row] != 0
    add_stretch(&whole.arrivals, whole.owned, n, 1)
    whole.n_items = n
    return whole


cdef int compare_codes(const void* a, const void* b) noexcept nogil:
    return (<const Slot*>a).code - (<const Slot*>b).code


@cython.final
cdef class Pruner:
    """One thread's. `z` is the normal quantile at 1 - `confidence`. Without `cutting`, no subtree becomes a leaf.

    `columns` are those that the tree was grown on, with numbers as ranks where they were.
    """

    cdef LinkedTree tree
    cdef Arena* arena
    cdef RowPath path
    cdef StopSignal stop
    cdef int n_classes
    cdef double log_confidence, z
    cdef bint raising, cutting, is_steady
    cdef double[::1] counts  # of the leaf being charged

    def __cinit__(self, LinkedTree tree not None, int thread, Columns columns not None, StopSignal stop not None,
                  double confidence, double z, bint raising, bint cutting):
        self.tree, self.arena, self.stop, self.n_classes = tree, &tree.arenas[thread], stop, tree.n_counts
        self.log_confidence, self.z, self.is_steady = log(confidence), z, confidence >= LEAST_STEADY_CONFIDENCE
        self.raising, self.cutting = raising, cutting
        self.path, self.counts = RowPath(columns, tree.n_counts), np.empty(tree.n_counts)
        self.path.pulse.cancelled = &stop.cancelled

    def divide(self, Subtree subtree not None, Py_ssize_t least_items):
        """The subtrees of its children that have that many items. They must be pruned before it is."""
        cdef Frame* frame = self.path.push(subtree.node, False)
        cdef Subtree part
        parts = []
        try:
            frame.arrivals = subtree.arrivals
            with nogil:
                self.path.sort(frame)
            if frame.owned != NULL:
                subtree.arrivals, subtree.owned, frame.owned = frame.arrivals, frame.owned, NULL
            for slot in range(1, subtree.node.test.n_children + 1):
                part = Subtree()
                part.node, part.owner = child_of(subtree.node.test, slot - 1, self.n_classes), subtree
                self.path.hand_down(frame, slot, &part.arrivals)
                part.n_items = part.arrivals.stretches[0].n if part.arrivals.n else 0
                if part.node.test != NULL and part.n_items >= least_items:
                    parts.append(part)
        finally:
            self.path.pop_to(0)
        return parts

    def prune(self, Subtree subtree not None):
        cdef Frame* frame = self.path.push(subtree.node, False)
        cdef LinkedNode* child
        frame.arrivals = subtree.arrivals
        try:
            with nogil:
                while self.path.depth:
                    frame = self.path.top()
                    frame.visiting += 1
                    if frame.visiting > frame.node.test.n_children:
                        self.judge()
                        continue
                    child = child_of(frame.node.test, frame.visiting - 1, self.n_classes)
                    if child.test != NULL and not child.test.is_pruned:
                        self.path.push(child, False)
        finally:
            self.path.pop_to(0)

    cdef int judge(self) except -1 nogil:
        """Keep the top node's subtree, or replace it with a leaf or with its heaviest child's subtree."""
        cdef LinkedNode* node = self.path.top().node
        cdef LinkedTest* test = node.test
        cdef LinkedNode* child
        cdef double margin = SIMPLER_TREE_MARGIN + EPSILON, raised = INFINITY, most = 0
        cdef int heaviest = 0, i
        test.charge, test.is_pruned = 0, True
        for i in range(test.n_children):
            child = child_of(test, i, self.n_classes)
            test.charge += child.test.charge if child.test != NULL else self.charge(counts_of(child))
            test.shares_rows |= child.test.shares_rows if child.test != NULL else 0
            most = max(most, sum_of(counts_of(child), self.n_classes))
        for i in range(test.n_children):
            if sum_of(counts_of(child_of(test, i, self.n_classes)), self.n_classes) >= most - EPSILON:
                heaviest = i
        child = child_of(test, heaviest, self.n_classes)
        if self.raising and child.test != NULL and not test.is_fixed:  # Raising a leaf is the same as becoming one.
            raised = self.charge_if_raised(heaviest + 1, test.charge + margin)
        beat(&self.path.pulse, 50 * test.n_children)

        if self.cutting and not test.is_fixed and self.charge(counts_of(node)) <= min(test.charge, raised) + margin:
            node.test = NULL
        elif raised <= test.charge + margin:
            node.test = child.test
            self.path.unsort(self.path.top())
            self.path.top().visiting = 0  # Its children are pruned again.
            return self.resettle(node, self.path.top().arrivals)
        self.path.pop_to(self.path.depth - 1)
        return 0

    cdef double charge_if_raised(self, int slot, double limit) except -1 nogil:
        """What a child's subtree would be charged with all the top node's rows; or any figure above `limit`."""
        self.path.sort_down()
        cdef const Frame* frame = self.path.top()
        cdef LinkedNode* child = child_of(frame.node.test, slot - 1, self.n_classes)
        if child.test.shares_rows:
            return self.send(child, frame.arrivals, False, 0, limit)
        # The child's own rows would end where they are now, so only the others need to be sent.
        cdef const Slot* slots = self.path.slots_of(frame)
        cdef Item* items = frame.arrivals.stretches[0].items
        cdef Arrivals others
        others.n = 0
        add_stretch(&others, items, slots[slot].start, 1)
        add_stretch(&others, items + slots[slot].stop, slots[0].start - slots[slot].stop, 1)
        add_stretch(&others, items + slots[0].start, slots[0].stop - slots[0].start, 1 - slots[slot].share)
        return self.send(child, others, True, child.test.charge, limit if self.is_steady else INFINITY)

    cdef double send(self, LinkedNode* node, Arrivals arrivals, bint adds_to_own, double total,
                     double limit) except -1 nogil:
        """Walk rows down a subtree, and add to `total` what they add to its leaves' charge, until it passes `limit`."""
        cdef Py_ssize_t floor = self.path.depth
        cdef Frame* frame = self.path.push(node, adds_to_own)
        cdef const double* base
        frame.arrivals = arrivals
        while total <= limit and self.advance(floor):
            frame = self.path.top()
            if not self.path.reaches(frame, frame.visiting):
                continue
            node = NULL
            if frame.visiting <= frame.node.test.n_children:
                node = child_of(frame.node.test, frame.visiting - 1, self.n_classes)
            if node != NULL and node.test != NULL:
                frame = self.path.push(node, adds_to_own)
                self.path.hand_down(frame - 1, (frame - 1).visiting, &frame.arrivals)
                continue
            base = counts_of(node) if adds_to_own and node != NULL else NULL
            self.path.count_classes(frame, frame.visiting, base, &self.counts[0])
            total += self.charge(&self.counts[0]) - (self.charge(base) if base != NULL else 0)
        self.path.pop_to(floor)
        return total

    cdef int resettle(self, LinkedNode* node, Arrivals arrivals) except -1 nogil:
        """Make these rows the subtree's own."""
        cdef Py_ssize_t floor = self.path.depth
        cdef Frame* frame = self.path.push(node, False)
        frame.arrivals = arrivals
        while self.advance(floor):
            frame = self.path.top()
            if frame.visiting == 1:
                if frame.n_slots > frame.node.test.n_children + 1:
                    self.add_leaves(frame)
                frame.node.test.is_pruned = False
                frame.node.test.shares_rows = self.path.slots_of(frame).start < self.path.slots_of(frame).stop
            node = child_of(frame.node.test, frame.visiting - 1, self.n_classes)
            self.path.count_classes(frame, frame.visiting, NULL, counts_of(node))
            if node.test != NULL:
                frame = self.path.push(node, False)
                self.path.hand_down(frame - 1, (frame - 1).visiting, &frame.arrivals)
        return 0

    cdef inline int advance(self, Py_ssize_t floor) except -1 nogil:
        """Go on to the next slot of a walk, in pre-order. False when the frames above `floor` are done."""
        cdef Frame* frame
        while self.path.depth > floor:
            frame = self.path.top()
            if frame.n_slots == 0:
                self.path.sort(frame)
            frame.visiting += 1
            if frame.visiting < frame.n_slots:
                return True
            self.path.pop_to(self.path.depth - 1)
        return False

    cdef int add_leaves(self, Frame* frame) except -1 nogil:
        """Give each new category a leaf, keeping the children in the order of their first category."""
        cdef const LinkedTest* old = frame.node.test
        cdef const int32_t* old_values = values_of(old, self.n_classes)
        cdef int n_new = frame.n_slots - 1 - old.n_children, taken_old = 0, taken_new = 0, n_values = 0, i
        cdef const LinkedNode* source = child_of(old, old.n_children - 1, self.n_classes)
        cdef LinkedTest* test = new_test(
            self.arena, frame.n_slots - 1, source.first_value + source.n_values + n_new, self.n_classes)
        cdef int32_t* values = values_of(test, self.n_classes)
        cdef Slot* added = self.path.slots_of(frame) + 1 + old.n_children
        cdef LinkedNode* child
        test.fork, test.threshold, test.feature = old.fork, old.threshold, old.feature
        qsort(added, n_new, sizeof(Slot), compare_codes)
        for i in range(test.n_children):
            child = child_of(test, i, self.n_classes)
            source = child_of(old, taken_old, self.n_classes)
            if taken_new == n_new or (
                    taken_old < old.n_children and old_values[source.first_value] < added[taken_new].code):
                memcpy(child, source, node_size(self.n_classes))
                memcpy(values + n_values, old_values + source.first_value, source.n_values * sizeof(int32_t))
                taken_old += 1
            else:
                memset(child, 0, node_size(self.n_classes))
                child.n_values, values[n_values] = 1, added[taken_new].code
                taken_new += 1
            child.first_value = n_values
            n_values += child.n_values
        frame.node.test = test
        self.path.unsort(frame)
        return self.path.sort(frame)

    cdef inline double charge(self, const double* counts) noexcept nogil:
        return leaf_charge(
            sum_of(counts, self.n_classes), error_of(counts, self.n_classes), self.log_confidence, self.z)


cpdef inline double leaf_charge(double weight, double error, double log_confidence, double z) noexcept nogil:
    """A leaf's errors, raised to the upper end of their confidence interval."""
    if weight <= 0:
        return 0
    if error >= 1:
        return error + added_errors(weight, error, z)
    cdef double base = weight * (1 - exp(log_confidence / weight))
    return error + base + error * (added_errors(weight, 1, z) - base) if error > 0 else base


cdef inline double added_errors(double weight, double error, double z) noexcept nogil:
    if error + 0.5 >= weight:
        return max(weight - error, 0.0)
    cdef double seen = error + 0.5, inverse = 1 / weight  # Wilson's interval, multiplied out
    return (seen + z * z / 2 + z * sqrt(seen * (1 - seen * inverse) + z * z / 4)) / (1 + z * z * inverse) - error
