"""Copies a node's records, weights and sorted lists into its children's packets, keeping their order."""

from libc.string cimport memcpy

from cid3._kernels.packet cimport ITEM, LANES, NEW_VALUE, Layout, list_of, weight_of
from cid3._kernels.runtime cimport beat, reserve
from cid3._kernels.vector cimport split_list
from cid3._kernels.work cimport COPIES, SLOTS, TARGETS

# For each byte, the positions of its set bits.
cdef uint8_t PACKING[256 * 8]
for mask in range(256):
    for position, bit in enumerate([bit for bit in range(8) if mask >> bit & 1]):
        PACKING[8 * mask + position] = bit


cdef struct Target:
    int32_t slot
    uint32_t item  # its number in the child or, in slot 0, among the missing


cdef int move_rows(Work* work, const Packet* packet, Division* division) except -1 nogil:
    if (division.slots == NULL and work.layout.n_numeric == 0 and work.layout.stride <= LANES
            and packet.weights == NULL and division.routes[0].n_items == 0):
        move_short_records(packet, division, work.layout.stride)
        return 0
    move_items(work, packet, division)
    return move_lists(work, packet, division) if work.layout.n_numeric else 0


cdef void move_short_records(const Packet* packet, Division* division, Py_ssize_t stride) noexcept nogil:
    """The common case without a branch: copy a fixed 32 bytes, to a dummy if the child is a leaf."""
    cdef uint8_t nowhere[LANES]
    cdef const uint8_t* source = packet.records
    cdef Py_ssize_t code_at = division.code_at
    cdef Route* routes = division.routes
    cdef Route* route
    cdef uint8_t* record
    cdef Py_ssize_t i
    for i in range(division.branches.n + 1):
        route = &routes[i]
        route.step = stride if route.packet != NULL else 0
        route.record = route.record if route.packet != NULL else &nowhere[0]
    for i in range(packet.n):
        route = &routes[source[code_at]]
        record = route.record
        route.record = record + route.step
        memcpy(record, source, LANES)
        source += stride


cdef inline uint32_t append(Route* route, const uint8_t* source, Py_ssize_t stride,
                            double weight) noexcept nogil:
    cdef int32_t item = route.filled
    cdef uint8_t* record = route.record + item * stride
    route.filled = item + 1
    if route.packet.weights != NULL:
        route.packet.weights[item] = weight
    if stride <= LANES:
        memcpy(record, source, LANES)
    else:
        memcpy(record, source, stride)
    return item


cdef int move_items(Work* work, const Packet* packet, Division* division) except -1 nogil:
    """Copy records and weights, and note each item's new number for `move_lists`."""
    cdef Py_ssize_t stride = work.layout.stride, n_missing = 0, n_copies = 0, i, j
    cdef Target* targets = <Target*>reserve(&work.scratch[<int>TARGETS], sizeof(Target) * packet.n)
    cdef uint32_t* copies = <uint32_t*>reserve(
        &work.scratch[<int>COPIES], 4 * <size_t>division.routes[0].n_items * division.n_opened)
    cdef const uint8_t* source = packet.records
    cdef Route* route
    cdef int32_t slot
    for i in range(packet.n):
        slot = division.slots[i] if division.slots != NULL else source[division.code_at]
        route = &division.routes[slot]
        targets[i] = Target(slot, n_missing)
        if route.packet != NULL:
            targets[i].item = append(route, source, stride, weight_of(packet, i))
        elif slot == 0:
            n_missing += 1
            for j in range(division.n_opened):
                route = division.opened[j]
                copies[n_copies] = append(route, source, stride, weight_of(packet, i) * route.share)
                n_copies += 1
        source += stride
    return beat(&work.pulse, packet.n + n_copies)


cdef int move_lists(Work* work, const Packet* packet, Division* division) except -1 nogil:
    cdef const Layout* layout = work.layout
    cdef const Target* targets = <Target*>work.scratch[<int>TARGETS].data
    cdef bint two_way = division.branches.n == 2 and division.routes[0].n_items == 0
    cdef uint32_t* sides = <uint32_t*>reserve(&work.scratch[<int>SLOTS], 4 * packet.n)
    cdef uint32_t nowhere[8]
    cdef Py_ssize_t i, j
    cdef Route* route
    if two_way:  # Half the bytes to look up: the new number, with the top bit set for the right side.
        for i in range(packet.n):
            sides[i] = targets[i].item | <uint32_t>(targets[i].slot - 1) << 31
    for j in range(layout.n_numeric):
        for i in range(division.branches.n + 1):
            route = &division.routes[i]
            route.step = route.packet != NULL
            route.entry = list_of(route.packet, j) if route.step else &nowhere[0]
            route.last_value = 0
        if two_way and not layout.places[layout.features[layout.n_narrow + layout.n_broad + j]].has_ties:
            move_untied_list(list_of(packet, j), packet.n_known[j], sides, division.routes + 1, work.rules.vector)
        else:
            move_list(list_of(packet, j), packet.n_known[j], targets,
                      <uint32_t*>work.scratch[<int>COPIES].data, division)
        for i in range(division.n_opened):
            route = division.opened[i]
            route.packet.n_known[j] = route.entry - list_of(route.packet, j)
        beat(&work.pulse, packet.n)
    return 0


cdef void move_untied_list(const uint32_t* entries, Py_ssize_t n, const uint32_t* sides,
                           Route* routes, bint vector) noexcept nogil:
    """Write each entry to both sides and move on in only one, which needs no branch."""
    cdef uint32_t* left = routes[0].entry
    cdef uint32_t* right = routes[1].entry
    cdef size_t left_step = routes[0].step, right_step = routes[1].step, side
    cdef uint32_t entry
    cdef Py_ssize_t done = 0, i
    if vector:
        split_list(entries, n // 8, sides, PACKING, &routes[0].entry, left_step, &routes[1].entry, right_step)
        left, right, done = routes[0].entry, routes[1].entry, n & ~7
    for i in range(done, n):
        entry = sides[entries[i] & ITEM]
        side = entry >> 31
        left[0] = right[0] = entry | NEW_VALUE
        left += ~side & left_step
        right += side & right_step
    routes[0].entry, routes[1].entry = left, right


cdef void move_list(const uint32_t* entries, Py_ssize_t n, const Target* targets, const uint32_t* copies,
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
