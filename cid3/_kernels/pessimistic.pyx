"""C4.5's error-based pruning, with subtree raising, on the linked tree.

Only raising needs the training rows, and only where the heaviest child survives as a subtree, so rows
are sent down to a node when it first asks for them.
"""

from libc.math cimport INFINITY, isnan, pow, sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.stdlib cimport free, qsort
from libc.string cimport memcpy, memset

from cid3._kernels.columns cimport MISSING, NUMERIC, Column, Columns, code_at, number_at
from cid3._kernels.nodes cimport (
    LinkedTree, Node, Test, child_of, counts_of, error_of, new_test, node_size, sum_of,
)
from cid3._kernels.runtime cimport (
    EPSILON, Buffer, Pulse, allocate, allocate_zeros, beat, reserve, reserve_keeping,
)

cdef double SIMPLER_TREE_MARGIN = 0.1

cdef enum Errand:
    CHARGE  # What would the leaves be charged with these rows in place of their own?
    CHARGE_EXTRA  # ... with these rows beside their own? Right only if no value is missing.
    RESETTLE  # Make these rows the subtree's own.


cdef struct Item:
    double weight
    int32_t row
    int32_t label

cdef struct Slot:
    Py_ssize_t start, stop
    double share
    int32_t code  # of a category that has no branch

# A node on the path being walked. Its slots are the missing items, each child's, then each new category's.
cdef struct Frame:
    Node* node
    Item* items  # NULL until they are needed
    Py_ssize_t n_items
    bint owns_items
    Slot* slots  # NULL until the items are in slot order
    int n_slots
    int visiting  # the slot whose child is being walked


cdef int compare_codes(const void* a, const void* b) noexcept nogil:
    return (<const Slot*>a).code - (<const Slot*>b).code


cdef class Pruner:
    """`z` is the normal quantile at 1 - `confidence`. Without `cutting`, no subtree becomes a leaf."""

    cdef LinkedTree tree
    cdef Columns columns
    cdef int n_classes
    cdef double confidence, z
    cdef bint raising, cutting, has_gaps
    cdef Pulse pulse
    cdef Buffer stack, item_slots, sorted_items
    cdef Frame* frames
    cdef Py_ssize_t depth
    cdef int32_t* slot_of  # by code; all zero between uses
    cdef double* counts

    def __cinit__(self, LinkedTree tree not None, Columns columns not None, double confidence, double z,
                  bint raising, bint cutting, bint has_gaps):
        self.tree, self.columns, self.n_classes = tree, columns, tree.n_classes
        self.confidence, self.z = confidence, z
        self.raising, self.cutting, self.has_gaps = raising, cutting, has_gaps
        widest = max([columns.columns[j].arity for j in range(columns.n_features)])
        self.slot_of = <int32_t*>allocate_zeros(max(widest, 0) * sizeof(int32_t))
        self.counts = <double*>allocate(self.n_classes * sizeof(double))

    def __dealloc__(self):
        while self.depth:
            self.pop()
        free(self.stack.data)
        free(self.item_slots.data)
        free(self.sorted_items.data)
        free(self.slot_of)
        free(self.counts)

    def prune(self, const int32_t[::1] labels not None, const double[::1] weights, const uint8_t[::1] included):
        """`included` marks the rows that the tree was grown on; None for all."""
        cdef Py_ssize_t row
        cdef bint weighted = weights is not None, everyone = included is None
        cdef Frame* frame
        if self.tree.root.test == NULL:
            return
        with nogil:
            frame = self.push(self.tree.root)
            if self.raising:
                frame.items = <Item*>allocate(labels.shape[0] * sizeof(Item))
                frame.owns_items = True
                for row in range(labels.shape[0]):
                    frame.items[frame.n_items] = Item(weights[row] if weighted else 1.0, row, labels[row])
                    frame.n_items += everyone or included[row] != 0
            while self.depth:
                frame = &self.frames[self.depth - 1]
                frame.visiting += 1
                if frame.visiting > frame.node.test.n_children:
                    self.judge()
                elif self.child(frame).test != NULL:
                    self.push(self.child(frame))

    cdef int judge(self) except -1 nogil:
        """Keep the top node's subtree, or replace it with a leaf or with its heaviest child's subtree."""
        cdef Py_ssize_t level = self.depth - 1
        cdef Node* node = self.frames[level].node
        cdef Node* child
        cdef double as_leaf = self.charge(counts_of(node)), as_tree = 0, raised = INFINITY, most = 0
        cdef int heaviest = 0, i
        for i in range(node.test.n_children):
            child = child_of(node.test, i, self.n_classes)
            as_tree += self.subtree_charge(child)
            most = max(most, sum_of(counts_of(child), self.n_classes))
        for i in range(node.test.n_children):
            if sum_of(counts_of(child_of(node.test, i, self.n_classes)), self.n_classes) >= most - EPSILON:
                heaviest = i
        child = child_of(node.test, heaviest, self.n_classes)
        if self.raising and child.test != NULL:  # Raising a leaf is the same as becoming one.
            raised = self.charge_if_raised(level, heaviest)
        beat(&self.pulse, 50 * node.test.n_children)

        cdef double margin = SIMPLER_TREE_MARGIN + EPSILON
        cdef Frame* frame = &self.frames[level]
        node.test.charge = as_tree
        if self.cutting and as_leaf <= as_tree + margin and as_leaf <= raised + margin:
            node.test = NULL
        elif raised <= as_tree + margin:
            node.test = child.test
            free(frame.slots)
            frame.slots, frame.visiting = NULL, 0  # Its children are pruned again.
            self.send(node, frame.items, frame.n_items, RESETTLE)
            return 0
        self.pop()
        return 0

    cdef double charge_if_raised(self, Py_ssize_t level, int heaviest) except -1 nogil:
        cdef Py_ssize_t above = level, n_own, i
        while self.frames[above].items == NULL:
            above -= 1
        for i in range(above, level):
            self.hand_down(&self.frames[i], &self.frames[i + 1])
        cdef Frame* frame = &self.frames[level]
        cdef Node* child = child_of(frame.node.test, heaviest, self.n_classes)
        if self.has_gaps:
            return self.send(child, frame.items, frame.n_items, CHARGE)
        # The child's own rows would end where they are now, so only its siblings' need to be sent.
        if frame.slots == NULL:
            self.sort_into_slots(frame)
        cdef Slot own = frame.slots[heaviest + 1]
        n_own = own.stop - own.start
        for i in range(own.start):
            frame.items[own.stop - 1 - i], frame.items[own.start - 1 - i] = (
                frame.items[own.start - 1 - i], frame.items[own.stop - 1 - i])
        return self.send(child, frame.items + n_own, frame.n_items - n_own, CHARGE_EXTRA)

    cdef double send(self, Node* node, Item* items, Py_ssize_t n_items, Errand errand) except -1 nogil:
        """Walk rows down a subtree, reordering them, and return its leaves' charge."""
        cdef Py_ssize_t floor = self.depth
        cdef Frame* frame = self.push(node)
        cdef double total = 0
        cdef Slot* slot
        frame.items, frame.n_items = items, n_items
        while self.depth > floor:
            frame = &self.frames[self.depth - 1]
            if frame.slots == NULL:
                self.sort_into_slots(frame)
                if errand == RESETTLE and frame.n_slots > frame.node.test.n_children + 1:
                    self.add_leaves(frame)
            frame.visiting += 1
            if frame.visiting == frame.n_slots:
                self.pop()
                continue
            node = self.child(frame) if frame.visiting <= frame.node.test.n_children else NULL
            slot = &frame.slots[frame.visiting]
            if errand == CHARGE_EXTRA and slot.start == slot.stop:
                total += self.subtree_charge(node)
                continue
            if errand == RESETTLE:
                self.count_classes(frame, NULL, counts_of(node))
            if node != NULL and node.test != NULL:
                frame = self.push(node)
                self.hand_down(frame - 1, frame)
            elif errand != RESETTLE:
                self.count_classes(frame, node if errand == CHARGE_EXTRA else NULL, self.counts)
                total += self.charge(self.counts)
        return total

    cdef void count_classes(self, const Frame* frame, const Node* base, double* counts) noexcept nogil:
        """The class weights that reach the slot being visited, on top of those of `base`."""
        cdef const Slot* slot = &frame.slots[frame.visiting]
        cdef const double* missing = <double*>(frame.slots + frame.n_slots)
        cdef Py_ssize_t i
        for i in range(self.n_classes):
            counts[i] = missing[i] * slot.share + (counts_of(base)[i] if base != NULL else 0)
        for i in range(slot.start, slot.stop):
            counts[frame.items[i].label] += frame.items[i].weight

    cdef int hand_down(self, Frame* parent, Frame* child) except -1 nogil:
        if parent.slots == NULL:
            self.sort_into_slots(parent)
        cdef const Slot* slot = &parent.slots[parent.visiting]
        cdef Py_ssize_t n_missing = parent.slots[0].stop, i
        child.n_items = n_missing + slot.stop - slot.start
        if n_missing == 0:
            child.items = parent.items + slot.start
            return 0
        child.items = <Item*>allocate(child.n_items * sizeof(Item))
        child.owns_items = True
        for i in range(n_missing):
            child.items[i] = parent.items[i]
            child.items[i].weight *= slot.share
        memcpy(child.items + n_missing, parent.items + slot.start, (slot.stop - slot.start) * sizeof(Item))
        return 0

    cdef int find_slots(self, const Frame* frame, int32_t* found, int32_t* new_codes) noexcept nogil:
        """Write each item's slot, and return how many categories have no branch."""
        cdef const Test* test = frame.node.test
        cdef const Column* column = &self.columns.columns[test.feature]
        cdef const Node* child
        cdef Py_ssize_t i, j
        cdef int32_t code, n_new = 0
        cdef double value
        if column.arity == NUMERIC:
            for i in range(frame.n_items):
                value = number_at(column, frame.items[i].row)
                found[i] = (not isnan(value)) + (value > test.threshold)
            return 0
        for i in range(test.n_children):
            child = child_of(test, i, self.n_classes)
            for j in range(child.n_values):
                self.slot_of[test.values[child.first_value + j]] = i + 1
        for i in range(frame.n_items):
            found[i] = code_at(column, frame.items[i].row)
        for i in range(frame.n_items):
            code = found[i]
            if code != MISSING and self.slot_of[code] == 0:
                new_codes[n_new] = code
                n_new += 1
                self.slot_of[code] = test.n_children + n_new
            found[i] = 0 if code == MISSING else self.slot_of[code]
        child = child_of(test, test.n_children - 1, self.n_classes)
        for i in range(child.first_value + child.n_values):
            self.slot_of[test.values[i]] = 0
        for i in range(n_new):
            self.slot_of[new_codes[i]] = 0
        return n_new

    cdef int sort_into_slots(self, Frame* frame) except -1 nogil:
        cdef Py_ssize_t n = frame.n_items, i, start = 0
        cdef int32_t* found = <int32_t*>reserve(&self.item_slots, 2 * n * sizeof(int32_t))
        cdef Item* ordered = <Item*>reserve(&self.sorted_items, n * sizeof(Item))
        cdef int n_old = frame.node.test.n_children + 1
        frame.n_slots = n_old + self.find_slots(frame, found, found + n)
        # The class weights of the missing items follow the slots.
        frame.slots = <Slot*>allocate_zeros(frame.n_slots * sizeof(Slot) + self.n_classes * sizeof(double))
        cdef Slot* slots = frame.slots
        cdef double* missing = <double*>(slots + frame.n_slots)
        cdef double known = 0
        for i in range(n):
            slots[found[i]].stop += 1
            slots[found[i]].share += frame.items[i].weight
        for i in range(frame.n_slots):
            slots[i].start = start
            start += slots[i].stop
            slots[i].stop = slots[i].start
            slots[i].code = found[n + i - n_old] if i >= n_old else 0
            known += slots[i].share if i else 0
        for i in range(frame.n_slots):
            slots[i].share = slots[i].share / known if known > 0 else 0
        for i in range(n):
            ordered[slots[found[i]].stop] = frame.items[i]
            slots[found[i]].stop += 1
        memcpy(frame.items, ordered, n * sizeof(Item))
        for i in range(slots[0].stop):
            missing[ordered[i].label] += ordered[i].weight
        return beat(&self.pulse, 2 * n + frame.n_slots)

    cdef int add_leaves(self, Frame* frame) except -1 nogil:
        """Give each new category a leaf, keeping the children in the order of their first category."""
        cdef const Test* old = frame.node.test
        cdef int n_new = frame.n_slots - 1 - old.n_children, taken_old = 0, taken_new = 0, n_values = 0, i
        cdef const Node* source = child_of(old, old.n_children - 1, self.n_classes)
        cdef Test* test = new_test(
            self.tree.arenas, old.feature, old.threshold, frame.n_slots - 1,
            source.first_value + source.n_values + n_new, self.n_classes)
        cdef Slot* new = frame.slots + 1 + old.n_children
        cdef Node* child
        qsort(new, n_new, sizeof(Slot), compare_codes)
        for i in range(test.n_children):
            child = child_of(test, i, self.n_classes)
            source = child_of(old, taken_old, self.n_classes)
            if taken_new == n_new or (
                    taken_old < old.n_children and old.values[source.first_value] < new[taken_new].code):
                memcpy(child, source, node_size(self.n_classes))
                memcpy(test.values + n_values, old.values + source.first_value, 4 * source.n_values)
                taken_old += 1
            else:
                memset(child, 0, node_size(self.n_classes))
                child.n_values = 1
                test.values[n_values] = new[taken_new].code
                taken_new += 1
            child.first_value = n_values
            n_values += child.n_values
        frame.node.test = test
        free(frame.slots)
        frame.slots = NULL
        return self.sort_into_slots(frame)

    cdef inline Node* child(self, const Frame* frame) noexcept nogil:
        return child_of(frame.node.test, frame.visiting - 1, self.n_classes)

    cdef Frame* push(self, Node* node) except NULL nogil:
        self.frames = <Frame*>reserve_keeping(&self.stack, (self.depth + 1) * sizeof(Frame))
        self.frames[self.depth] = Frame(node, NULL, 0, False, NULL, 0, 0)
        self.depth += 1
        return &self.frames[self.depth - 1]

    cdef void pop(self) noexcept nogil:
        self.depth -= 1
        free(self.frames[self.depth].slots)
        if self.frames[self.depth].owns_items:
            free(self.frames[self.depth].items)

    cdef inline double subtree_charge(self, const Node* node) noexcept nogil:
        return node.test.charge if node.test != NULL else self.charge(counts_of(node))

    cdef double charge(self, const double* counts) noexcept nogil:
        """A leaf's errors, raised to the upper end of their confidence interval."""
        cdef double weight = sum_of(counts, self.n_classes), error = error_of(counts, self.n_classes), base
        if weight <= 0:
            return 0
        if error >= 1:
            return error + added_errors(weight, error, self.z)
        base = weight * (1 - pow(self.confidence, 1 / weight))
        return error + base + error * (added_errors(weight, 1, self.z) - base)


cdef inline double added_errors(double weight, double error, double z) noexcept nogil:
    if error + 0.5 >= weight:
        return max(weight - error, 0.0)
    cdef double rate = (error + 0.5) / weight
    cdef double spread = z * sqrt(rate * (1 - rate) / weight + z * z / (4 * weight * weight))
    return weight * (rate + z * z / (2 * weight) + spread) / (1 + z * z / weight) - error
