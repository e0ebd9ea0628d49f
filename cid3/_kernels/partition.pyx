"""Gives a node its test and children, and sends its rows to those children that can be split again.

Each item gets a slot: 0 if its value is missing, else its branch counted from 1.
"""

from libc.math cimport NAN
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from cid3._kernels.cuts cimport threshold_of
from cid3._kernels.group cimport group_branches
from cid3._kernels.move cimport Division, Route, move_rows
from cid3._kernels.nodes cimport Node, Test, child_of, counts_of, new_test, sum_of
from cid3._kernels.packet cimport (
    ITEM, LANES, NARROW, NARROW_ARITY, SORTED, Place, class_start, list_of, new_packet, stored_code,
)
from cid3._kernels.runtime cimport reserve
from cid3._kernels.tally cimport list_values
from cid3._kernels.work cimport CODES, COUNTS, ROUTES, SLOTS, TERMS, Branches, must_be_leaf

cdef enum:
    BANKS = 8


cdef struct Load:
    double mass, size


cdef int divide(Work* work, Packet* packet, int feature, Packet** opened) except -1 nogil:
    """Push the children's packets onto `opened`. Leaves `packet.next_slot` above 0 if some must wait."""
    cdef Division division
    assign_slots(work, packet, feature, &division)
    weigh_slots(work, packet, &division)
    if packet.next_slot == 0:
        add_children(work, packet, feature, &division)
    cdef const Place* place = &work.layout.places[feature]
    cdef uint64_t spent = packet.spent
    if place.kind == NARROW and place.at < 64 and not work.rules.group_values:
        spent |= <uint64_t>1 << place.at
    open_children(work, packet, &division, spent, opened)
    return move_rows(work, packet, &division) if division.n_opened else 0


cdef int assign_slots(Work* work, const Packet* packet, int feature, Division* division) except -1 nogil:
    cdef const Place* place = &work.layout.places[feature]
    cdef int32_t* slots = <int32_t*>reserve(&work.scratch[<int>SLOTS], 4 * packet.n)
    cdef Branches* branches = &division.branches
    cdef Py_ssize_t i, b, cut, stride = work.layout.stride
    cdef const uint32_t* entries
    cdef const uint8_t* codes
    division.slots = slots
    if place.kind == SORTED:
        branches[0] = Branches(2, NULL, NULL)
        entries, cut = list_of(packet, place.at), work.scores[feature].cut
        if packet.n_known[place.at] < packet.n:
            memset(slots, 0, 4 * packet.n)
        for i in range(packet.n_known[place.at]):
            slots[entries[i] & ITEM] = 1 + (i >= cut)
    elif place.kind == NARROW and not work.rules.group_values:
        branches.n = place.arity
        branches.codes = <int32_t*>reserve(&work.scratch[<int>CODES], 4 * (NARROW_ARITY + 1))
        branches.ends = branches.codes + 1
        for i in range(place.arity + 1):
            branches.codes[i] = i
        if work.lane_counts != NULL:  # The search has counted the branches already.
            division.slots, division.code_at = NULL, place.at
            return 0
        codes = packet.records + place.at
        for i in range(packet.n):
            slots[i] = codes[i * stride]
    else:
        if work.rules.group_values:
            group_branches(work, packet, feature, branches)
        else:
            list_values(work, packet, place, branches)
        for b in range(branches.n):
            for i in range(branches.ends[b - 1] if b else 0, branches.ends[b]):
                work.slot_of[branches.codes[i] + 1] = b + 1
        for i in range(packet.n):
            slots[i] = work.slot_of[stored_code(work.layout, packet, place, i)]
        for i in range(branches.ends[branches.n - 1]):
            work.slot_of[branches.codes[i] + 1] = 0
    return 0


cdef int weigh_slots(Work* work, const Packet* packet, Division* division) except -1 nogil:
    cdef Py_ssize_t n_classes = packet.n_classes, n_slots = division.branches.n + 1, k, i, slot
    cdef int32_t* sizes = <int32_t*>reserve(&work.scratch[<int>COUNTS], 4 * n_slots * n_classes)
    cdef double* masses = <double*>reserve(&work.scratch[<int>TERMS], 8 * n_slots * n_classes)
    cdef Route* routes = <Route*>reserve(&work.scratch[<int>ROUTES], (sizeof(Route) + 8) * n_slots)
    cdef const int32_t* slots = division.slots
    division.sizes, division.masses, division.routes = sizes, masses, routes
    division.opened = <Route**>(routes + n_slots)
    memset(sizes, 0, 4 * n_slots * n_classes)
    if packet.weights == NULL:
        for k in range(n_classes):
            if slots != NULL:
                for i in range(class_start(packet, k), packet.class_end[k]):
                    sizes[slots[i] * n_classes + k] += 1
                continue
            sizes[k] = packet.class_end[k] - class_start(packet, k)
            for slot in range(1, n_slots):
                i = work.lane_counts[k * work.lane_plane + (slot - 1) * LANES + division.code_at]
                sizes[slot * n_classes + k] = i
                sizes[k] -= i
        for i in range(n_slots * n_classes):
            masses[i] = sizes[i]
    else:
        memset(masses, 0, 8 * n_slots * n_classes)
        for k in range(n_classes):
            weigh_class(packet, k, slots, n_slots, sizes + k, masses + k)

    cdef double known = 0, mass
    cdef int32_t n_items
    for slot in range(n_slots):
        n_items, mass = 0, 0
        for k in range(n_classes):
            n_items += sizes[slot * n_classes + k]
            mass += masses[slot * n_classes + k]
        routes[slot] = Route(NULL, NULL, NULL, NULL, mass, n_items, 0, 0, 0)
        known += mass if slot else 0
    if routes[0].n_items:
        for slot in range(1, n_slots):
            routes[slot].share /= known
            for k in range(n_classes):
                masses[slot * n_classes + k] += masses[k] * routes[slot].share
                sizes[slot * n_classes + k] += sizes[k]
    return 0


cdef inline void weigh_class(const Packet* packet, int k, const int32_t* slots, Py_ssize_t n_slots, int32_t* sizes,
                             double* masses) noexcept nogil:
    cdef Py_ssize_t start = class_start(packet, k), stop = packet.class_end[k], i, slot
    cdef Load loads[BANKS * (NARROW_ARITY + 1)]  # Several sums, so that one addition need not wait for another.
    cdef Load* load
    if n_slots > NARROW_ARITY + 1 or stop - start < BANKS * n_slots:
        for i in range(start, stop):
            sizes[slots[i] * <Py_ssize_t>packet.n_classes] += 1
            masses[slots[i] * <Py_ssize_t>packet.n_classes] += packet.weights[i]
        return
    memset(loads, 0, sizeof(Load) * BANKS * n_slots)
    for i in range(start, stop):
        load = &loads[BANKS * slots[i] + (i & BANKS - 1)]
        load[0] = Load(load.mass + packet.weights[i], load.size + 1)
    for slot in range(n_slots):
        for i in range(BANKS):
            sizes[slot * packet.n_classes] += <int32_t>loads[BANKS * slot + i].size
            masses[slot * packet.n_classes] += loads[BANKS * slot + i].mass


cdef int add_children(Work* work, Packet* packet, int feature, const Division* division) except -1 nogil:
    cdef const Branches* branches = &division.branches
    cdef int n_children = 0, n_values = 0, all_classes = work.layout.n_classes, b, k, i
    for b in range(branches.n):
        n_children += division.routes[b + 1].n_items > 0
    cdef bint numeric = branches.codes == NULL
    cdef Test* test = new_test(
        work.arena, feature, threshold_of(work, packet, feature) if numeric else NAN, n_children,
        0 if numeric else branches.ends[branches.n - 1], all_classes)
    cdef Node* child
    memset(test.children, 0, <char*>test.values - test.children)
    n_children = 0
    for b in range(branches.n):
        if division.routes[b + 1].n_items == 0:
            continue
        child = child_of(test, n_children, all_classes)
        n_children += 1
        for k in range(packet.n_classes):
            counts_of(child)[packet.classes[k]] = division.masses[(b + 1) * <size_t>packet.n_classes + k]
        if not numeric:
            child.first_value = n_values
            for i in range(branches.ends[b - 1] if b else 0, branches.ends[b]):
                test.values[n_values] = branches.codes[i]
                n_values += 1
            child.n_values = n_values - child.first_value
    packet.node.test = test
    return 0


cdef int open_children(Work* work, Packet* packet, Division* division, uint64_t spent,
                       Packet** opened) except -1 nogil:
    """Every child gets a copy of the missing items, so a wide split is opened a wave at a time."""
    cdef Py_ssize_t n_classes = packet.n_classes, n_missing = division.routes[0].n_items, slot, k
    cdef Py_ssize_t room = max(4 * packet.n, work.rules.wave_items), first_slot = packet.next_slot
    cdef int n_children = 0, n_present, end
    cdef Route* route
    cdef const double* masses
    cdef const int32_t* sizes
    cdef Packet* child
    division.n_opened = packet.next_slot = 0
    for slot in range(1, division.branches.n + 1):
        route = &division.routes[slot]
        n_children += route.n_items > 0
        if route.n_items == 0 or slot < first_slot:
            continue
        masses, sizes = division.masses + slot * n_classes, division.sizes + slot * n_classes
        if must_be_leaf(&work.rules, masses, n_classes, packet.depth + 1):
            work.settled += sum_of(masses, n_classes)
            continue
        room -= route.n_items + n_missing
        if room < 0:
            packet.next_slot = slot
            break
        n_present = 0
        for k in range(n_classes):
            n_present += sizes[k] > 0
        child = new_packet(
            work.layout, route.n_items + n_missing, n_present, packet.weights != NULL or n_missing > 0)
        child.next, opened[0] = opened[0], child
        child.node = child_of(packet.node.test, n_children - 1, work.layout.n_classes)
        child.depth = packet.depth + 1
        child.spent = spent
        child.total = sum_of(masses, n_classes)
        n_present = end = 0
        for k in range(n_classes):
            if sizes[k]:
                end += sizes[k]
                child.classes[n_present] = packet.classes[k]
                child.class_end[n_present] = end
                child.class_weight[n_present] = masses[k]
                n_present += 1
        route.packet = child
        division.opened[division.n_opened] = route
        division.n_opened += 1
    return 0
