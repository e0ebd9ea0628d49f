"""Copies a node's records, weights and sorted lists into its children's packets.

Which child an item goes to is as good as random, so these loops avoid branches: items that go nowhere are
written to a dummy, and a list entry is written to both sides and kept by one.
"""

from libc.string cimport memcpy

from cid3._kernels.packet cimport ITEM, LANES, LIST_SLACK, NEW_VALUE, Layout, class_start, list_of
from cid3._kernels.runtime cimport beat, give_back, reserve
from cid3._kernels.vector cimport split_list
from cid3._kernels.work cimport COPIES, GAPS, TARGETS

cdef enum:
    PIECE = 4 << 20

# For each byte, the positions of its set bits.
cdef uint8_t PACKING[256 * 8]
for mask in range(256):
    for position, bit in enumerate([bit for bit in range(8) if mask >> bit & 1]):
        PACKING[8 * mask + position] = bit


cdef struct Target:
    uint32_t slot
    uint32_t item  # its number in the child or, in slot 0, among the missing

# What a Target becomes in a two-way split: its number on each side, with the top bit set if it goes there.
cdef struct Sides:
    uint32_t left, right


cdef int move_rows(Work* work, const Packet* packet, Division* division) except -1 nogil:
    cdef Py_ssize_t stride = work.layout.stride, n_missing = division.routes[0].n_items, slot
    cdef double* gap_weights = <double*>reserve(&work.scratch[<int>GAPS], (n_missing + 1) * (stride + 8) + 2 * LANES)
    cdef uint8_t* gap_records = <uint8_t*>(gap_weights + n_missing + 1)
    cdef Route* route
    for slot in range(division.branches.n + 1):
        route = &division.routes[slot]
        route.step = route.packet != NULL or slot == 0
        if route.packet != NULL:
            route.record, route.weight = route.packet.records, route.packet.weights
        elif slot == 0:
            route.record, route.weight = gap_records, gap_weights
        else:
            route.record, route.weight = gap_records + n_missing * stride + LANES, gap_weights + n_missing
    if work.layout.n_numeric == 0 and packet.weights == NULL and n_missing == 0 and division.slots == NULL:
        move_records(packet, division, stride)
        return 0
    move_items(work, packet, division)
    return move_lists(work, packet, division) if work.layout.n_numeric else 0


cdef inline void copy_record(uint8_t* target, const uint8_t* source, Py_ssize_t stride) noexcept nogil:
    if stride <= LANES:
        memcpy(target, source, LANES)  # A fixed size takes two instructions; every packet has the slack.
    else:
        memcpy(target, source, stride)


cdef void move_records(const Packet* packet, Division* division, Py_ssize_t stride) noexcept nogil:
    """For unweighted rows with no gaps, and no lists to follow."""
    cdef const uint8_t* source = packet.records
    cdef const uint8_t* end = source + packet.n * stride
    cdef const uint8_t* stop
    cdef Py_ssize_t code_at = division.code_at, slot
    cdef Route* routes = division.routes
    cdef Route* route
    cdef uint8_t* record
    for slot in range(division.branches.n + 1):
        routes[slot].step *= stride
    while source < end:
        stop = end if end - source < PIECE else source + PIECE
        while source < stop:
            route = &routes[source[code_at]]
            record = route.record
            route.record = record + route.step
            copy_record(record, source, stride)
            source += stride
        if packet.n * stride > 8 * PIECE:  # Otherwise a huge table would be held twice.
            give_back(packet.records, source)


cdef int move_items(Work* work, const Packet* packet, Division* division) except -1 nogil:
    """Class by class, send the known items and gather the missing, then give each child a copy of those."""
    cdef Route* routes = division.routes
    cdef Py_ssize_t stride = work.layout.stride, n_opened = division.n_opened, first, filled, n, i, j
    cdef bint weighted = packet.weights != NULL or routes[0].n_items > 0, has_lists = work.layout.n_numeric > 0
    cdef Target* targets = <Target*>reserve(&work.scratch[<int>TARGETS], sizeof(Target) * packet.n * has_lists)
    cdef uint32_t* copies = <uint32_t*>reserve(
        &work.scratch[<int>COPIES], 4 * n_opened * routes[0].n_items * has_lists)
    cdef Route* route
    cdef double* weights
    cdef const double* gap_weights
    cdef double share
    cdef int k
    for k in range(packet.n_classes):
        first = routes[0].filled
        # Constant arguments let the compiler drop the tests from the common loops.
        if packet.weights == NULL:
            send_class(packet, k, division, stride, NULL, weighted, targets if has_lists else NULL)
        elif has_lists:
            send_class(packet, k, division, stride, packet.weights, True, targets)
        else:
            send_class(packet, k, division, stride, packet.weights, True, NULL)
        n = routes[0].filled - first
        for j in range(n_opened if n else 0):
            route = division.opened[j]
            memcpy(route.record + route.filled * stride, routes[0].record + first * stride, n * stride)
            filled, share = route.filled, route.share
            weights, gap_weights = route.weight + filled, routes[0].weight + first
            for i in range(n):
                weights[i] = gap_weights[i] * share
            for i in range(n if has_lists else 0):
                copies[(first + i) * n_opened + j] = filled + i
            route.filled += n
    return beat(&work.pulse, packet.n + n_opened * routes[0].n_items)


cdef inline void send_class(const Packet* packet, int k, const Division* division, Py_ssize_t stride,
                            const double* weights, bint weighted, Target* targets) noexcept nogil:
    cdef Py_ssize_t start = class_start(packet, k), code_at = division.code_at, i
    cdef const uint8_t* source = packet.records + start * stride
    cdef const int32_t* slots = division.slots
    cdef Route* routes = division.routes
    cdef Route* route
    cdef uint8_t* record
    cdef int32_t slot, item
    for i in range(start, packet.class_end[k]):
        slot = slots[i] if slots != NULL else source[code_at]
        route = &routes[slot]
        item = route.filled
        record = route.record + item * stride
        route.filled = item + route.step
        if weighted:
            route.weight[item] = weights[i] if weights != NULL else 1.0
        if targets != NULL:
            targets[i] = Target(slot, item)
        copy_record(record, source, stride)
        source += stride


cdef int move_lists(Work* work, const Packet* packet, Division* division) except -1 nogil:
    cdef const Layout* layout = work.layout
    cdef Target* targets = <Target*>work.scratch[<int>TARGETS].data
    cdef const uint32_t* copies = <uint32_t*>work.scratch[<int>COPIES].data
    cdef uint32_t nowhere[LIST_SLACK]
    cdef Py_ssize_t i, j, n
    cdef Route* route
    cdef bint two_way = division.n_opened <= 2
    cdef uint32_t* ends[2]
    if two_way:
        mark_sides(targets, packet.n, copies, division)
    for j in range(layout.n_numeric):
        n = packet.n_known[j]
        if two_way:
            ends[0] = list_of(division.opened[0].packet, j)
            ends[1] = list_of(division.opened[1].packet, j) if division.n_opened == 2 else &nowhere[0]
            if layout.places[layout.features[layout.n_narrow + layout.n_broad + j]].has_ties:
                split_tied_list(list_of(packet, j), n, <Sides*>targets, ends)
            else:
                split_untied_list(list_of(packet, j), n, <Sides*>targets, ends, work.rules.vector)
            for i in range(division.n_opened):
                division.opened[i].entry = ends[i]
        else:
            for i in range(division.branches.n + 1):
                route = &division.routes[i]
                route.entry = list_of(route.packet, j) if route.packet != NULL else &nowhere[0]
                route.last_value = 0
            spread_list(list_of(packet, j), n, targets, copies, division)
        for i in range(division.n_opened):
            route = division.opened[i]
            route.packet.n_known[j] = route.entry - list_of(route.packet, j)
        beat(&work.pulse, packet.n)
    return 0


cdef void mark_sides(Target* targets, Py_ssize_t n, const uint32_t* copies,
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
        target = targets[i]
        missing = -<uint32_t>(target.slot == 0)  # all ones or none
        copy = copies + (<size_t>(target.item & missing) << both)
        sides.left = (copy[0] | NEW_VALUE) & missing | (
            target.item | <uint32_t>(target.slot == left_slot) << 31) & ~missing
        sides.right = (copy[both] | right_flag) & missing | (
            target.item | <uint32_t>(target.slot == right_slot) << 31) & ~missing
        memcpy(&targets[i], &sides, sizeof(Sides))


cdef void split_untied_list(const uint32_t* entries, Py_ssize_t n, const Sides* sides, uint32_t** ends,
                            bint vector) noexcept nogil:
    """Every entry is a new value, so the bit that says "goes here" serves as its flag."""
    cdef Py_ssize_t done = n & ~7 if vector else 0, i
    if done:
        split_list(entries, done, sides, PACKING, ends)
    cdef uint32_t* left = ends[0]
    cdef uint32_t* right = ends[1]
    cdef Sides own
    for i in range(done, n):
        own = sides[entries[i] & ITEM]
        left[0], right[0] = own.left, own.right
        left += own.left >> 31
        right += own.right >> 31
    ends[0], ends[1] = left, right


cdef void split_tied_list(const uint32_t* entries, Py_ssize_t n, const Sides* sides,
                          uint32_t** ends) noexcept nogil:
    """A flag waits for the next entry that each side keeps. Only the top bits of the waits matter."""
    cdef uint32_t* left = ends[0]
    cdef uint32_t* right = ends[1]
    cdef uint32_t left_wait = 0, right_wait = 0
    cdef Sides own
    cdef Py_ssize_t i
    for i in range(n):
        own = sides[entries[i] & ITEM]
        left_wait |= entries[i]
        right_wait |= entries[i]
        left[0], right[0] = own.left & (left_wait | ITEM), own.right & (right_wait | ITEM)
        left += own.left >> 31
        right += own.right >> 31
        left_wait &= ~own.left
        right_wait &= ~own.right
    ends[0], ends[1] = left, right


cdef void spread_list(const uint32_t* entries, Py_ssize_t n, const Target* targets, const uint32_t* copies,
                      Division* division) noexcept nogil:
    cdef uint32_t value = 0  # counts the distinct values so far
    cdef Py_ssize_t i, j, n_opened = division.n_opened
    cdef Route* routes = division.routes
    cdef Target target
    for i in range(n):
        value += entries[i] >> 31
        target = targets[entries[i] & ITEM]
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
