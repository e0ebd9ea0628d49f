"""Divides a categorical feature's values into two groups: order them by a class's share, and cut once.

docs/rules.md states the rule. The time is that of a few sorts of the values that the node holds.
"""

from libc.math cimport INFINITY, log2
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from cid3._kernels.nodes cimport sum_of
from cid3._kernels.packet cimport LANES, NARROW_ARITY, Layout, Place, class_start, stored_code, weight_of
from cid3._kernels.runtime cimport EPSILON, beat, reserve
from cid3._kernels.sort cimport sort_keys
from cid3._kernels.tally cimport list_values
from cid3._kernels.vector cimport xlogx_many
from cid3._kernels.weigh cimport LaneWeights, weigh_lanes
from cid3._kernels.work cimport (
    BELOW_PENALTY, CANDIDATE, COUNTS, GROUPING, ONE_VALUE, SMALL_BRANCHES, TERMS, Score, impurity_of,
    tabled_xlogx,
)

cdef enum:
    MOST_ORDERS = 8
    SHARE_STEPS = 1 << 30  # Shares are rounded to this many steps, so that rounding errors can't reorder them.


cdef struct Search:
    const double* table
    bint vector
    int n_classes
    Py_ssize_t n_values
    double min_side
    double* counts  # by value and class
    double* known  # by class
    double* left
    double* terms
    uint64_t* orders  # for each order, each value's rounded share above its position in `counts`
    double* costs  # for each order, the cost of cutting before each value


cdef int score_grouped(Work* work, const Packet* packet) except -1 nogil:
    cdef const Layout* layout = work.layout
    cdef int32_t codes[NARROW_ARITY]
    cdef int32_t ends[2]
    cdef Branches values = Branches(0, &codes[0], &ends[0])
    cdef LaneWeights lanes
    cdef Search search
    cdef int first = 0, lane
    while first < layout.n_narrow:
        weigh_lanes(work, packet, first, min(<int>LANES, layout.n_narrow - first), &lanes)
        for lane in range(lanes.n_live):
            take_lane(work, packet, &lanes, lane, &values, &search)
            cut_values(work, packet, &search, &work.scores[layout.features[lanes.live[lane]]], &values)
        beat(&work.pulse, packet.n * 8)
        first += LANES
    for j in range(layout.n_narrow, layout.n_narrow + layout.n_broad):
        group_branches(work, packet, layout.features[j], &values)
    return 0


cdef int group_branches(Work* work, const Packet* packet, int feature, Branches* out) except -1 nogil:
    """Score the feature and, if it has a grouping, put that in `out`."""
    cdef Search search
    count_values(work, packet, &work.layout.places[feature], out, &search)
    return cut_values(work, packet, &search, &work.scores[feature], out)


cdef int cut_values(Work* work, const Packet* packet, Search* search, Score* score, Branches* out) except -1 nogil:
    """Score the values that have been counted. `out` comes with their codes, and leaves with their groups."""
    cdef Py_ssize_t n = out.n, i, order, best = 0
    score[0] = Score(0, 0, 0, ONE_VALUE)
    if n < 2:
        return 0
    start_search(work, packet, n, search)
    cdef int leaders[MOST_ORDERS]
    cdef int n_orders = heaviest_classes(search, leaders, EPSILON * packet.total)
    search.orders = <uint64_t*>reserve(&work.scratch[<int>GROUPING], 16 * n * n_orders)
    search.costs = <double*>(search.orders + n * n_orders)
    cdef double lowest = INFINITY
    for order in range(n_orders):
        cost_cuts(search, leaders[order], search.orders + order * n, search.costs + order * n)
        beat(&work.pulse, 16 * n * search.n_classes)
    for i in range(n * n_orders):
        lowest = min(lowest, search.costs[i])
    if lowest == INFINITY:
        score.verdict = SMALL_BRANCHES
        return 0
    while search.costs[best] > lowest + EPSILON * packet.total:
        best += 1

    cdef double parts[3]
    cdef double known = sum_of(search.known, search.n_classes)
    parts[0] = write_groups(search, search.orders + best // n * n, best % n, out)
    parts[1], parts[2] = known - parts[0], packet.total - known
    # There are 2^(n - 1) - 1 ways to make two groups, and naming one of them has its price in bits.
    cdef double penalty = log2(<double>((<uint64_t>1 << n - 1) - 1)) if n < 60 else n - 1
    cdef double before = impurity_of(search.known, search.n_classes, False, search.table)
    score.gain = (max(before - search.costs[best], 0.0) - penalty) / packet.total
    score.split_information = impurity_of(parts, 3, False, search.table) / packet.total
    score.verdict = CANDIDATE if score.gain > EPSILON else BELOW_PENALTY
    return 0


cdef int take_lane(Work* work, const Packet* packet, const LaneWeights* lanes, int lane, Branches* values,
                   Search* search) except -1 nogil:
    """Copy a narrow feature's weights for the values that the node holds."""
    cdef const double* cells = lanes.cells + lanes.offsets[lane] + 1
    cdef Py_ssize_t arity = lanes.offsets[lane + 1] - lanes.offsets[lane] - 1, n_classes = packet.n_classes, code, k
    cdef double* counts
    search.counts = <double*>reserve(&work.scratch[<int>COUNTS], 8 * arity * n_classes)
    values.n = 0
    for code in range(arity):
        counts = search.counts + values.n * n_classes
        for k in range(n_classes):
            counts[k] = cells[k * lanes.width + code]
        values.codes[values.n] = code
        values.n += sum_of(counts, n_classes) > 0
    return 0


cdef int count_values(Work* work, const Packet* packet, const Place* place, Branches* values,
                      Search* search) except -1 nogil:
    list_values(work, packet, place, values)
    cdef Py_ssize_t n = values.n, n_classes = packet.n_classes, i, k
    if n < 2:
        return beat(&work.pulse, packet.n)
    # Row 0 takes the missing values.
    cdef double* counts = <double*>reserve(&work.scratch[<int>COUNTS], 8 * (n + 1) * n_classes)
    memset(counts, 0, 8 * (n + 1) * n_classes)
    for i in range(n):
        work.slot_of[values.codes[i] + 1] = i + 1
    for k in range(n_classes):
        for i in range(class_start(packet, k), packet.class_end[k]):
            counts[work.slot_of[stored_code(work.layout, packet, place, i)] * n_classes + k] += weight_of(packet, i)
    for i in range(n):
        work.slot_of[values.codes[i] + 1] = 0
    search.counts = counts + n_classes
    return beat(&work.pulse, 2 * packet.n)


cdef int start_search(Work* work, const Packet* packet, Py_ssize_t n, Search* search) except -1 nogil:
    cdef Py_ssize_t n_classes = packet.n_classes, i, k
    search.n_values, search.n_classes = n, n_classes
    search.known = <double*>reserve(&work.scratch[<int>TERMS], 8 * (2 * n_classes + n * (2 * n_classes + 2) + 4))
    search.left = search.known + n_classes
    search.terms = search.left + n_classes
    memset(search.known, 0, 8 * n_classes)
    for i in range(n):
        for k in range(n_classes):
            search.known[k] += search.counts[i * n_classes + k]
    search.table = work.table if packet.weights == NULL else NULL
    search.vector = work.rules.vector
    search.min_side = work.rules.min_leaf - EPSILON
    return 0


cdef int heaviest_classes(const Search* search, int* leaders, double tolerance) noexcept nogil:
    """The classes to order by, heaviest first. With two classes, one order is the other reversed."""
    cdef double* waiting = search.left
    cdef double most
    cdef int n_present = 0, k
    for k in range(search.n_classes):
        waiting[k] = search.known[k] if search.known[k] > 0 else -INFINITY
        n_present += search.known[k] > 0
    cdef int n_orders = 1 if n_present <= 2 else min(n_present, <int>MOST_ORDERS)
    for order in range(n_orders):
        most = 0
        for k in range(search.n_classes):
            most = max(most, waiting[k])
        k = 0
        while waiting[k] < most - tolerance:
            k += 1
        leaders[order], waiting[k] = k, -INFINITY
    return n_orders


cdef void cost_cuts(const Search* search, int leader, uint64_t* order, double* costs) noexcept nogil:
    """Order the values by the leader's share. A cut costs the entropy that it leaves, times the weight."""
    cdef Py_ssize_t n = search.n_values, n_classes = search.n_classes, width = 2 * n_classes + 2, i, k
    cdef const double* counts
    cdef double* terms = search.terms
    cdef double* left = search.left
    for i in range(n):
        counts = search.counts + i * n_classes
        order[i] = <uint64_t>(counts[leader] / sum_of(counts, n_classes) * SHARE_STEPS + 0.5) << 32 | i
    sort_keys(order, n)

    memset(left, 0, 8 * n_classes)
    costs[0] = INFINITY
    for i in range(1, n):
        counts = search.counts + <int32_t>order[i - 1] * n_classes
        for k in range(n_classes):
            left[k] += counts[k]
            terms[2 + k], terms[2 + n_classes + k] = left[k], max(search.known[k] - left[k], 0.0)
        terms[0], terms[1] = sum_of(terms + 2, n_classes), sum_of(terms + 2 + n_classes, n_classes)
        costs[i] = INFINITY
        if order[i] >> 32 != order[i - 1] >> 32 and min(terms[0], terms[1]) >= search.min_side:
            costs[i] = 0
            terms += width

    if search.table == NULL and search.vector:
        memset(terms, 0, 32)
        xlogx_many(search.terms, search.terms, terms - search.terms)
    else:
        for i in range(terms - search.terms):
            search.terms[i] = tabled_xlogx(search.table, search.terms[i])
    terms = search.terms
    for i in range(1, n):
        if costs[i] == 0:
            costs[i] = terms[0] + terms[1] - sum_of(terms + 2, 2 * n_classes)
            terms += width


cdef double write_groups(const Search* search, uint64_t* order, Py_ssize_t cut, Branches* out) noexcept nogil:
    """Rearrange the codes into two rising groups, the lowest code's first. Returns the weight before the cut."""
    cdef Py_ssize_t n = search.n_values, i, position
    cdef double weight = 0
    cdef bint flipped = True
    for i in range(cut):
        weight += sum_of(search.counts + <int32_t>order[i] * search.n_classes, search.n_classes)
        flipped &= <int32_t>order[i] != 0
    for i in range(n):
        position = <int32_t>order[i]
        order[i] = <uint64_t>((i >= cut) != flipped) << 32 | out.codes[position]
    sort_keys(order, n)
    for i in range(n):
        out.codes[i] = <int32_t>order[i]
    out.n, out.ends[0], out.ends[1] = 2, n - cut if flipped else cut, n
    return weight
