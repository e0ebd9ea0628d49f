# Copies a node's records, weights and sorted lists to its children.
#
# Which child an item goes to is as good as random, so these loops avoid branches: items that go nowhere are
# written to a dummy, and a list entry is written to both sides and kept by one.

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy

from cid3._growth.node_rows cimport LIST_SLACK, LISTED, RECORD_SLACK, Layout, NodeRows, class_start, list_of, read_cell
from cid3._growth.packing cimport RecordLayout
from cid3._native.runtime cimport Memory, Pulse, beat, give_back, outgrown, weight_of
from cid3._split cimport ITEM, NEW_VALUE


cdef extern from "list_loops.h" nogil:
    void split_list "cid3_split_list"(
        const uint32_t* entries, Py_ssize_t n, const void* sides, const uint8_t* packing, uint32_t** ends)

cdef enum:
    PIECE = 4 << 20

# For each byte, the positions of its set bits.
cdef uint8_t PACKING[256 * 8]
for mask in range(256):
    for position, bit in enumerate([bit for bit in range(8) if mask >> bit & 1]):
        PACKING[8 * mask + position] = bit


# A slot is a branch counted from 1, or 0 for the items that are shared among all branches.
cdef struct Route:
    NodeRows* child  # NULL if the slot's items go nowhere: it is a leaf, or in another wave
    uint8_t* record
    double* weight
    uint32_t* entry
    double share
    int32_t n_items
    int32_t step  # how far to move on after each item; 0 if they go nowhere
    int32_t filled
    uint32_t last_value

# How one node's items are divided. The Divider owns what it points to.
cdef struct Division:
    int n_slots, n_opened
    Route* routes  # by slot
    Route** opened  # the routes that have a child
    const int32_t* slots  # by item where `cell_size` is 0, else by the cell at `cell_at`
    Py_ssize_t cell_at
    int cell_size

cdef struct Target:
    uint32_t slot
    uint32_t item  # its number in the child or, in slot 0, among the shared

# An item's number on each side of a two-way split, with the top bit set if it goes there.
cdef struct Sides:
    uint32_t left, right

cdef union Placement:
    Target target
    Sides sides  # takes the target's place once `mark_sides` has run


cdef inline int32_t slot_at(const int32_t* slots, Py_ssize_t item, const uint8_t* cell, int size) noexcept nogil:
    return slots[read_cell(cell, size) if size else item]


@cython.final
cdef class RowCopier:
    """One thread's. Nothing in it outlasts the copying of a node."""

    cdef const Layout* layout
    cdef Pulse* pulse
    cdef bint vector
    cdef Memory memory
    cdef uint8_t* dummy_record
    cdef double dummy_weight
    cdef uint8_t* shared_records
    cdef double* shared_weights
    cdef Placement* placements  # by item
    cdef uint32_t* copies  # for each shared item, its number in each opened child
    cdef Py_ssize_t shared_room, item_room, copy_room

    def __cinit__(self, RecordLayout layout not None, bint vector):
        self.layout, self.vector, self.memory = &layout.layout, vector, Memory()
        self.dummy_record = <uint8_t*>self.memory.take(self.layout.stride + RECORD_SLACK, 1)

    cdef int copy(self, const NodeRows* rows, const Division* division, bint is_last_use) except -1 nogil:
        cdef Py_ssize_t stride = self.layout.stride, n_shared = division.routes[0].n_items, slot
        cdef Route* route
        if n_shared and outgrown(&self.shared_room, n_shared):
            self.shared_records = <uint8_t*>self.memory.renew(
                self.shared_records, self.shared_room * stride + RECORD_SLACK, 1)
            self.shared_weights = <double*>self.memory.renew(self.shared_weights, self.shared_room, sizeof(double))
        for slot in range(division.n_slots):
            route = &division.routes[slot]
            route.step = route.child != NULL or slot == 0
            if route.child != NULL:
                route.record, route.weight = route.child.records, route.child.weights
            elif slot == 0:
                route.record, route.weight = self.shared_records, self.shared_weights
            else:
                route.record, route.weight = self.dummy_record, &self.dummy_weight
        if self.layout.n_lists == 0 and rows.weights == NULL and n_shared == 0:
            copy_records(rows, division, stride, is_last_use)
            return 0
        self.copy_items(rows, division)
        return self.copy_lists(rows, division) if self.layout.n_lists else 0

    cdef int copy_items(self, const NodeRows* rows, const Division* division) except -1 nogil:
        """Class by class, send the known items and gather the shared, then give each child a copy of those."""
        cdef Route* routes = division.routes
        cdef Py_ssize_t stride = self.layout.stride, n_opened = division.n_opened, first, filled, n, i, j
        cdef bint weighted = rows.weights != NULL or routes[0].n_items > 0, has_lists = self.layout.n_lists > 0
        if has_lists and outgrown(&self.item_room, rows.n):
            self.placements = <Placement*>self.memory.renew(self.placements, self.item_room, sizeof(Placement))
        # `mark_sides` reads the first two for every item that is not shared, and discards them.
        if has_lists and outgrown(&self.copy_room, max(n_opened * routes[0].n_items, 2)):
            self.copies = <uint32_t*>self.memory.renew(self.copies, self.copy_room, sizeof(uint32_t))
        cdef uint32_t* copies = self.copies
        cdef Route* route
        cdef double* weights
        cdef const double* shared_weights
        cdef double share
        cdef int k
        for k in range(rows.n_classes):
            first = routes[0].filled
            # Constant arguments let the compiler drop the tests from the common loops.
            if rows.weights == NULL:
                send_class(rows, k, division, stride, NULL, weighted, self.placements)
            elif has_lists:
                send_class(rows, k, division, stride, rows.weights, True, self.placements)
            else:
                send_class(rows, k, division, stride, rows.weights, True, NULL)
            n = routes[0].filled - first
            for j in range(n_opened if n else 0):
                route = division.opened[j]
                memcpy(route.record + route.filled * stride, routes[0].record + first * stride, n * stride)
                filled, share = route.filled, route.share
                weights, shared_weights = route.weight + filled, routes[0].weight + first
                for i in range(n):
                    weights[i] = shared_weights[i] * share
                for i in range(n if has_lists else 0):
                    copies[(first + i) * n_opened + j] = filled + i
                route.filled += n
        return beat(self.pulse, rows.n + n_opened * routes[0].n_items)

    cdef int copy_lists(self, const NodeRows* rows, const Division* division) except -1 nogil:
        cdef const Layout* layout = self.layout
        cdef uint32_t nowhere[LIST_SLACK]
        cdef Py_ssize_t i, j, n
        cdef Route* route
        cdef bint two_way = division.n_opened <= 2
        cdef uint32_t* ends[2]
        if two_way:
            mark_sides(self.placements, rows.n, self.copies, division)
        for j in range(layout.n_lists):
            n = rows.n_known[j]
            if two_way:
                ends[0] = list_of(division.opened[0].child, j)
                ends[1] = list_of(division.opened[1].child, j) if division.n_opened == 2 else &nowhere[0]
                if layout.places[layout.starts[<int>LISTED] + j].has_ties:
                    split_tied_list(list_of(rows, j), n, self.placements, ends)
                else:
                    split_untied_list(list_of(rows, j), n, self.placements, ends, self.vector)
                for i in range(division.n_opened):
                    division.opened[i].entry = ends[i]
            else:
                for i in range(division.n_slots):
                    route = &division.routes[i]
                    route.entry = list_of(route.child, j) if route.child != NULL else &nowhere[0]
                    route.last_value = 0
                spread_list(list_of(rows, j), n, self.placements, self.copies, division)
            for i in range(division.n_opened):
                route = division.opened[i]
                route.child.n_known[j] = route.entry - list_of(route.child, j)
            beat(self.pulse, rows.n)
        return 0


cdef inline void copy_record(uint8_t* target, const uint8_t* source, Py_ssize_t stride) noexcept nogil:
    if stride <= RECORD_SLACK // 4:  # A fixed size takes a few instructions, and every buffer has the slack.
        memcpy(target, source, RECORD_SLACK // 4)
    elif stride <= RECORD_SLACK // 2:
        memcpy(target, source, RECORD_SLACK // 2)
    elif stride <= RECORD_SLACK:
        memcpy(target, source, RECORD_SLACK)
    else:
        memcpy(target, source, stride)


cdef inline const uint8_t* copy_two_ways(const uint8_t* source, const uint8_t* stop, const Division* division,
                                         Py_ssize_t stride) noexcept nogil:
    cdef Route* routes = division.routes
    cdef size_t first = <size_t>routes[1].record, second = <size_t>routes[2].record, is_second
    cdef size_t first_step = routes[1].step, second_step = routes[2].step
    cdef const int32_t* slots = division.slots
    cdef Py_ssize_t at = division.cell_at
    cdef int size = division.cell_size
    while source < stop:
        is_second = 1 - <size_t>slots[read_cell(source + at, size)]  # all ones or none
        copy_record(<uint8_t*>(first ^ (first ^ second) & is_second), source, stride)
        first, second, source = first + (first_step & ~is_second), second + (second_step & is_second), source + stride
    routes[1].record, routes[2].record = <uint8_t*>first, <uint8_t*>second
    return source


cdef void copy_records(const NodeRows* rows, const Division* division, Py_ssize_t stride,
                       bint is_last_use) noexcept nogil:
    """For unweighted rows of which none is shared, with no lists to follow."""
    cdef const uint8_t* source = rows.records
    cdef const uint8_t* end = source + rows.n * stride
    cdef const uint8_t* stop
    cdef const int32_t* slots = division.slots
    cdef Py_ssize_t at = division.cell_at, slot
    cdef int size = division.cell_size
    cdef Route* routes = division.routes
    cdef Route* route
    cdef uint8_t* record
    for slot in range(division.n_slots):
        routes[slot].step *= stride
    while source < end:
        stop = end if end - source < PIECE else source + PIECE
        if division.n_slots == 3:
            source = copy_two_ways(source, stop, division, stride)
        while source < stop:
            route = &routes[slots[read_cell(source + at, size)]]
            record = route.record
            route.record = record + route.step
            copy_record(record, source, stride)
            source += stride
        if is_last_use and rows.n * stride > 8 * PIECE:  # Otherwise a huge table would be held twice.
            give_back(rows.records, source)


cdef inline void send_class(const NodeRows* rows, int k, const Division* division, Py_ssize_t stride,
                            const double* weights, bint weighted, Placement* placements) noexcept nogil:
    cdef Py_ssize_t start = class_start(rows, k), at = division.cell_at, i
    cdef const uint8_t* source = rows.records + start * stride
    cdef const int32_t* slots = division.slots
    cdef int size = division.cell_size
    cdef Route* routes = division.routes
    cdef Route* route
    cdef uint8_t* record
    cdef int32_t slot, item
    for i in range(start, rows.class_end[k]):
        slot = slot_at(slots, i, source + at, size)
        route = &routes[slot]
        item = route.filled
        record = route.record + item * stride
        route.filled = item + route.step
        if weighted:
            route.weight[item] = weight_of(weights, i)
        if placements != NULL:
            placements[i].target = Target(slot, item)
        copy_record(record, source, stride)
        source += stride


cdef void mark_sides(Placement* placements, Py_ssize_t n, const uint32_t* copies,
                     const Division* division) noexcept nogil:
    cdef bint both = division.n_opened == 2
    cdef uint32_t left_slot = division.opened[0] - division.routes
    cdef uint32_t right_slot = division.opened[1] - division.routes if both else 0
    cdef uint32_t right_flag = NEW_VALUE if both else 0, missing
    cdef const uint32_t* copy
    cdef Target target
    cdef Sides sides
    cdef Py_ssize_t i
    for i in range(n):
        target = placements[i].target
        missing = -<uint32_t>(target.slot == 0)  # all ones or none
        copy = copies + (<size_t>(target.item & missing) << both)
        sides.left = (copy[0] | NEW_VALUE) & missing | (
            target.item | <uint32_t>(target.slot == left_slot) << 31) & ~missing
        sides.right = (copy[both] | right_flag) & missing | (
            target.item | <uint32_t>(target.slot == right_slot) << 31) & ~missing
        placements[i].sides = sides


cdef void split_untied_list(const uint32_t* entries, Py_ssize_t n, const Placement* placements,
                            uint32_t** ends, bint vector) noexcept nogil:
    """Every entry is a new value, so the bit that says "goes here" serves as its flag."""
    cdef Py_ssize_t done = n & ~7 if vector else 0, i
    if done:
        split_list(entries, done, placements, PACKING, ends)
    cdef uint32_t* left = ends[0]
    cdef uint32_t* right = ends[1]
    cdef Sides own
    for i in range(done, n):
        own = placements[entries[i] & ITEM].sides
        left[0], right[0] = own.left, own.right
        left += own.left >> 31
        right += own.right >> 31
    ends[0], ends[1] = left, right


cdef void split_tied_list(const uint32_t* entries, Py_ssize_t n, const Placement* placements,
                          uint32_t** ends) noexcept nogil:
    """A flag waits for the next entry that each side keeps. Only the top bits of the waits matter."""
    cdef uint32_t* left = ends[0]
    cdef uint32_t* right = ends[1]
    cdef uint32_t left_wait = 0, right_wait = 0
    cdef Sides own
    cdef Py_ssize_t i
    for i in range(n):
        own = placements[entries[i] & ITEM].sides
        left_wait |= entries[i]
        right_wait |= entries[i]
        left[0], right[0] = own.left & (left_wait | ITEM), own.right & (right_wait | ITEM)
        left += own.left >> 31
        right += own.right >> 31
        left_wait &= ~own.left
        right_wait &= ~own.right
    ends[0], ends[1] = left, right


cdef void spread_list(const uint32_t* entries, Py_ssize_t n, const Placement* placements,
                      const uint32_t* copies, const Division* division) noexcept nogil:
    cdef uint32_t value = 0  # counts the distinct values so far
    cdef Py_ssize_t i, j, n_opened = division.n_opened
    cdef Route* routes = division.routes
    cdef Target target
    for i in range(n):
        value += entries[i] >> 31
        target = placements[entries[i] & ITEM].target
        if target.slot:
            append_entry(&routes[target.slot], target.item, value)
        else:
            for j in range(n_opened):
                append_entry(division.opened[j], copies[target.item * n_opened + j], value)


cdef inline void append_entry(Route* route, uint32_t item, uint32_t value) noexcept nogil:
    cdef uint32_t* entry = route.entry
    item |= <uint32_t>(value != route.last_value) << 31
    route.last_value = value
    route.entry = entry + route.step
    entry[0] = item
