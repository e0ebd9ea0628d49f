"""Scores a node's categorical features, one branch per value, from their counts by value and class.

With f(x) = x log2 x, the entropy left in a branch, times its weight, is f(branch) - sum of f(cell).
"""

from libc.math cimport ceil
from libc.stdint cimport int32_t, uint8_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from cid3._kernels.nodes cimport sum_of
from cid3._kernels.packet cimport LANES, NARROW_ARITY, Layout, class_start, stored_code, weight_of
from cid3._kernels.runtime cimport EPSILON, beat, reserve
from cid3._kernels.vector cimport count_lanes, xlogx_many
from cid3._kernels.weigh cimport LaneWeights, weigh_lanes
from cid3._kernels.work cimport (
    BY_GAIN, CANDIDATE, CODES, COUNTS, ENDS, LANE_COUNTS, ONE_VALUE, SMALL_BRANCHES, TABLE_SIZE, TERMS, Score,
    impurity_of, tabled_xlogx, whole_xlogx, xlogx,
)


# What one feature's counts add up to.
cdef struct Sums:
    double before  # the impurity of the known rows, times their weight
    double after  # the same, added over the branches
    double branch_terms  # the sum of f(branch)
    double known
    int n_branches
    int n_large  # branches that reach min_leaf


cdef int score_categorical(Work* work, const Packet* packet) except -1 nogil:
    cdef const Layout* layout = work.layout
    cdef int first = 0, j, n_lanes
    work.lane_counts = NULL
    while first < layout.n_narrow:
        n_lanes = min(<int>LANES, layout.n_narrow - first)
        if packet.weights == NULL and not work.rules.gini:
            score_whole_lanes(work, packet, first, n_lanes)
        else:
            score_weighted_lanes(work, packet, first, n_lanes)
        beat(&work.pulse, packet.n * 8)
        first += LANES
    for j in range(layout.n_narrow, layout.n_narrow + layout.n_broad):
        score_broad(work, packet, layout.features[j])
        beat(&work.pulse, packet.n)
    return 0


cdef inline void record(Work* work, const Packet* packet, int feature, const Sums* sums,
                        const double* table) noexcept nogil:
    cdef Score* score = &work.scores[feature]
    score.gain = max(sums.before - sums.after, 0.0) / packet.total
    score.verdict = CANDIDATE if sums.n_large >= 2 else SMALL_BRANCHES if sums.n_branches >= 2 else ONE_VALUE
    if work.rules.choice != BY_GAIN or work.rules.score_all:
        score.split_information = (
            tabled_xlogx(table, packet.total) - sums.branch_terms
            - tabled_xlogx(table, packet.total - sums.known)
        ) / packet.total


cdef int score_whole_lanes(Work* work, const Packet* packet, int first, int n_lanes) except -1 nogil:
    """Up to 32 narrow features of unweighted rows, from integer counts[class][value][lane]."""
    cdef const Layout* layout = work.layout
    cdef int n_classes = packet.n_classes, k, lane, value, arity, feature
    cdef int widest = layout.places[layout.features[first + n_lanes - 1]].arity
    cdef Py_ssize_t plane = ((widest + 3) & ~3) * LANES, start, known
    # One more row in front takes the missing values.
    cdef int32_t* counts = <int32_t*>reserve(&work.scratch[<int>LANE_COUNTS], 4 * (n_classes * plane + LANES))
    cdef int32_t* cells
    cdef const uint8_t* codes
    counts += LANES
    if layout.n_narrow <= LANES:
        work.lane_counts, work.lane_plane = counts, plane
    for k in reversed(range(n_classes)):
        start = class_start(packet, k)
        codes = packet.records + start * layout.stride + first
        cells = counts + k * plane
        if work.rules.vector:
            count_lanes(codes, layout.stride, packet.class_end[k] - start, widest, cells)
            continue
        # Missing values land in the plane before this one, which is cleared next.
        memset(cells - LANES, 0, 4 * (plane + LANES))
        for _ in range(start, packet.class_end[k]):
            for lane in range(n_lanes):
                cells[(codes[lane] - 1) * LANES + lane] += 1
            codes += layout.stride

    cdef int32_t large = <int32_t>min(max(ceil(work.rules.min_leaf - EPSILON), 1.0), 2e9)
    cdef Sums sums
    for lane in range(n_lanes):
        feature = layout.features[first + lane]
        arity = layout.places[feature].arity
        # Constant arguments let the compiler unroll the common cases.
        if packet.n >= TABLE_SIZE or n_classes > 3:
            add_branches(&sums, counts + lane, arity, plane, n_classes, large, work.table, False)
        elif n_classes == 3:
            add_branches(&sums, counts + lane, arity, plane, 3, large, work.table, True)
        elif n_classes == 2:
            add_branches(&sums, counts + lane, arity, plane, 2, large, work.table, True)
        else:
            add_branches(&sums, counts + lane, arity, plane, 1, large, work.table, True)
        sums.before = work.impurity
        if sums.known < packet.n:
            sums.before = whole_xlogx(work.table, <Py_ssize_t>sums.known)
            for k in range(n_classes):
                known = 0
                for value in range(arity):
                    known += counts[k * plane + value * LANES + lane]
                sums.before -= whole_xlogx(work.table, known)
        record(work, packet, feature, &sums, work.table)
    return 0


cdef inline void add_branches(Sums* sums, const int32_t* cells, int arity, Py_ssize_t plane, int n_classes,
                              int32_t large, const double* table, bint in_table) noexcept nogil:
    cdef double branch_terms = 0, cell_terms = 0, terms
    cdef Py_ssize_t size, cell, known = 0, largest = 0
    cdef int n_large = 0, k
    for _ in range(arity):
        size = cells[0]
        terms = table[size] if in_table else whole_xlogx(table, size)
        for k in range(1, n_classes):
            cell = cells[k * plane]
            size += cell
            terms += table[cell] if in_table else whole_xlogx(table, cell)
        cell_terms += terms
        branch_terms += table[size] if in_table else whole_xlogx(table, size)
        known += size
        largest = max(largest, size)
        n_large += size >= large
        cells += LANES
    sums.after = branch_terms - cell_terms
    sums.branch_terms = branch_terms
    sums.known = known
    sums.n_branches = 1 + (largest < known)  # Only "two or more" matters.
    sums.n_large = n_large


cdef int score_weighted_lanes(Work* work, const Packet* packet, int first, int n_lanes) except -1 nogil:
    """Up to 32 narrow features of any rows."""
    cdef const Layout* layout = work.layout
    cdef int n_classes = packet.n_classes, k, lane
    cdef LaneWeights lanes
    weigh_lanes(work, packet, first, n_lanes, &lanes)
    n_lanes = lanes.n_live
    cdef const Py_ssize_t* offsets = lanes.offsets
    cdef Py_ssize_t width = lanes.width, size = (n_classes + 1) * width, slot
    cdef double* counts = lanes.cells
    cdef double* terms = <double*>reserve(&work.scratch[<int>TERMS], 8 * size)
    cdef double* branches = counts + n_classes * width
    cdef double* cells
    cdef double weight
    for k in range(n_classes):
        cells = counts + k * width
        for slot in range(width):
            branches[slot] += cells[slot]
        for lane in range(n_lanes):
            # The missing values' cell is used again, for the class's known weight.
            cells[offsets[lane]] = sum_of(cells + offsets[lane] + 1, offsets[lane + 1] - offsets[lane] - 1)
    for lane in range(n_lanes):
        branches[offsets[lane]] = sum_of(branches + offsets[lane] + 1, offsets[lane + 1] - offsets[lane] - 1)

    if work.rules.vector:
        xlogx_many(counts, terms, size)
    else:
        for slot in range(size):
            terms[slot] = xlogx(counts[slot])
    # The first row of `terms` becomes each slot's impurity.
    cdef double* branch_terms = terms + n_classes * width
    if work.rules.gini:
        for slot in range(width):
            weight = 0
            for k in range(n_classes):
                weight += counts[k * width + slot] * counts[k * width + slot]
            terms[slot] = branches[slot] - weight / branches[slot] if branches[slot] > 0 else 0
    else:
        for slot in range(width):
            terms[slot] = branch_terms[slot] - terms[slot]
        for k in range(1, n_classes):
            for slot in range(width):
                terms[slot] -= terms[k * width + slot]

    cdef Sums sums
    cdef double large = max(work.rules.min_leaf - EPSILON, 1e-300)
    for lane in range(n_lanes):
        sums = Sums(terms[offsets[lane]], 0, 0, branches[offsets[lane]], 0, 0)
        for slot in range(offsets[lane] + 1, offsets[lane + 1]):
            sums.after += terms[slot]
            sums.branch_terms += branch_terms[slot]
            sums.n_branches += branches[slot] > 0
            sums.n_large += branches[slot] >= large
        record(work, packet, layout.features[lanes.live[lane]], &sums, NULL)
    return 0


cdef int score_broad(Work* work, const Packet* packet, int feature) except -1 nogil:
    """One feature of many values, in time that depends on the node's rows and not on the values."""
    cdef const Place* place = &work.layout.places[feature]
    cdef const double* table = work.table if packet.weights == NULL else NULL
    cdef bint gini = work.rules.gini
    cdef Py_ssize_t room = min(packet.n, place.arity) + 2, n_seen = 0, n_cells, item, i
    cdef int32_t* seen = <int32_t*>reserve(&work.scratch[<int>CODES], 8 * room)
    cdef int32_t* cells = seen + room
    cdef double* known = <double*>reserve(&work.scratch[<int>COUNTS], 8 * packet.n_classes)
    cdef double* entry  # a value's weight in this class, its weight in all, and its cells' terms
    cdef int32_t code
    cdef int k
    for k in range(packet.n_classes):
        n_cells = 0
        known[k] = 0
        for item in range(class_start(packet, k), packet.class_end[k]):
            code = stored_code(work.layout, packet, place, item)
            entry = work.by_code + 3 * <Py_ssize_t>code
            cells[n_cells] = code
            n_cells += entry[0] == 0
            entry[0] += weight_of(packet, item)
        for i in range(n_cells):
            entry = work.by_code + 3 * <Py_ssize_t>cells[i]
            if cells[i]:
                seen[n_seen] = cells[i]
                n_seen += entry[1] == 0
                known[k] += entry[0]
                entry[1] += entry[0]
                entry[2] += entry[0] * entry[0] if gini else tabled_xlogx(table, entry[0])
            entry[0] = 0

    cdef Sums sums = Sums(impurity_of(known, packet.n_classes, gini, table), 0, 0, 0, n_seen, 0)
    cdef double term
    for i in range(n_seen):
        entry = work.by_code + 3 * <Py_ssize_t>seen[i]
        term = tabled_xlogx(table, entry[1])
        sums.after += entry[1] - entry[2] / entry[1] if gini else term - entry[2]
        sums.branch_terms += term
        sums.known += entry[1]
        sums.n_large += entry[1] >= work.rules.min_leaf - EPSILON
        entry[1] = entry[2] = 0
    record(work, packet, feature, &sums, table)
    return 0


cdef int compare_codes(const void* a, const void* b) noexcept nogil:
    return (<const int32_t*>a)[0] - (<const int32_t*>b)[0]


cdef int list_values(Work* work, const Packet* packet, const Place* place, Branches* out) except -1 nogil:
    """One branch for each value that the node holds, in the order of their codes."""
    cdef Py_ssize_t room = min(packet.n, place.arity) + 2, item
    cdef int32_t* codes = <int32_t*>reserve(&work.scratch[<int>CODES], 4 * room)
    cdef int32_t* ends = <int32_t*>reserve(&work.scratch[<int>ENDS], 4 * room)
    cdef int32_t code
    cdef int n = 0, i
    if place.arity <= max(4 * packet.n, <Py_ssize_t>NARROW_ARITY):
        for item in range(packet.n):
            work.slot_of[stored_code(work.layout, packet, place, item)] = 1
        for code in range(place.arity):
            codes[n] = code
            n += work.slot_of[code + 1]
    else:
        work.slot_of[0] = 1
        for item in range(packet.n):
            code = stored_code(work.layout, packet, place, item)
            codes[n] = code - 1
            n += work.slot_of[code] == 0
            work.slot_of[code] = 1
        qsort(codes, n, 4, compare_codes)
    work.slot_of[0] = 0
    for i in range(n):
        work.slot_of[codes[i] + 1] = 0
        ends[i] = i + 1
    out[0] = Branches(n, codes, ends)
    return 0
