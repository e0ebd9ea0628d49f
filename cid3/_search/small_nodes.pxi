# In a node of a few rows, scores every cut at once, and puts a ceiling on each grouping, so that few features need
# a table. small_nodes.h says how. It builds on scoring.pxi and two_way.pxi.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from cid3._native.branching cimport SHARED
from cid3._native.runtime cimport EPSILON, Path


cdef extern from "small_nodes.h" nogil:
    enum:
        FIELD_BITS "CID3_FIELD_BITS"
    ctypedef struct PackedRows "cid3_packed_rows":
        const double* const* ranks
        const uint64_t* packed
        uint64_t all
        int n_rows, n_cut, n_features, n_classes, impurity, cuts_pay, least_side
        const double* terms
        double* merits
        double* n_values
        double* cut_merits
    void bound "cid3_bound"(bint vector, const PackedRows* rows)

cdef enum:
    FEATURE_MASK = (1 << 26) - 1

cdef double CEILING_SLACK = 1e-12  # for the rounding of a ceiling, which is worked out another way than a gain
cdef double DEVIATION_UNITS = 2.0 ** 49  # in the root of the node's loss; no sum of deviations reaches 4 such roots
cdef double NO_CEILING = -1e100
cdef double UNLESS[2]  # The larger of x and UNLESS[condition] is x if that holds, and else infinite, with no branch.
UNLESS[:] = [INFINITY, -INFINITY]
cdef double GROUP_BITS[SMALL_ROWS + 1]
for n_groups in range(2, SMALL_ROWS + 1):
    GROUP_BITS[n_groups] = log2_divisions(n_groups)


cdef inline int bound_small_node(Search search, const SmallNode* node) noexcept nogil:
    """Give each lane its ceiling, in the unit of a Split's gain, and return the feature of the highest, or -1."""
    cdef uint64_t packed[SMALL_ROWS]
    cdef int n = node.n_rows, i
    cdef double* ceilings = search.ceilings
    cdef double* merits = ceilings + node.n_lanes
    cdef double* n_values = merits + node.n_lanes
    cdef PackedRows rows = PackedRows(
        &node.ranks[0], &packed[0], 0, n, node.n_cut_lanes, node.n_lanes, search.n_columns, search.rules.impurity,
        search.cut_bit_price > 0, search.least_rows, &WHOLE_TERMS[0], merits, n_values, n_values + node.n_lanes)
    cdef double share = 1 / search.impurity, unit = share, base = 0, mean = search.totals[1] / n, units
    search.paths |= Path.SMALL_NODE_PATH
    if rows.impurity == Impurity.VARIANCE:
        units, unit = DEVIATION_UNITS / sqrt(search.impurity), 1 / (DEVIATION_UNITS * DEVIATION_UNITS)
        for i in range(n):
            packed[i] = <uint64_t><int64_t>((node.amounts[i] - mean) * units) << FIELD_BITS | 1
    elif rows.impurity == Impurity.GINI and search.n_columns == 2:  # as twice a variance, which is quicker
        rows.impurity, unit = Impurity.VARIANCE, 2 * share / (n * n)
        for i in range(n):
            packed[i] = <uint64_t>(n * (node.columns[i] == 1) - <int64_t>search.totals[1]) << FIELD_BITS | 1
    else:
        base = (n * share if rows.impurity == Impurity.GINI else 0) - 1
        for i in range(n):
            packed[i] = <uint64_t>1 << FIELD_BITS * node.columns[i] | 1
            rows.all += packed[i]

    bound(search.vector, &rows)
    cdef double cut_price = search.cut_bit_price * share, group_price = search.group_bit_price * share
    cdef int64_t best = 0
    search.merit_unit, search.merit_base = unit, base
    for i in range(node.n_cut_lanes):  # Gaps would add to the charge, so it is safe to overlook them.
        ceilings[i] = merits[i] * unit - base - (cut_price * WHOLE_LOGS[<int>n_values[i] - 1] if rows.cuts_pay else 0)
        best = max(best, rival_key(ceilings[i], node.features[i]))
    for i in range(node.n_cut_lanes, node.n_lanes):
        ceilings[i] = merits[i] * unit - base - group_price * GROUP_BITS[<int>(n_values[i] + 0.5)]
        best = max(best, rival_key(ceilings[i], node.features[i]))
    return FEATURE_MASK - (best & FEATURE_MASK) if best else -1


cdef inline int64_t rival_key(double ceiling, int32_t feature) noexcept nogil:
    """Positive doubles sort as their bits do. The lowest bits give way to the feature, so that ties go to the first."""
    cdef int64_t key
    ceiling += 4.321  # No score is below -4, and a round ceiling is now far from where the bits that stay change.
    memcpy(&key, &ceiling, sizeof(key))
    return (key | FEATURE_MASK) - feature


cdef inline int likeliest_rival(Search search, const SmallNode* node, const Split* leader) noexcept nogil:
    """The feature of highest ceiling among those that could still displace the `leader`; -1 if there is none.

    A feature after the leader must beat it, and one before it need only tie.
    """
    cdef double to_tie = NO_CEILING, to_beat = NO_CEILING, ceiling
    cdef int32_t leading = 0, lane
    cdef int64_t best = 0
    if leader != NULL:
        to_tie, to_beat, leading = search.best_gain - 2 * EPSILON, leader.gain + CEILING_SLACK, leader.feature
    for lane in range(node.n_lanes):
        ceiling = search.ceilings[lane]
        if (ceiling > to_tie) * (node.features[lane] < leading) + (ceiling > to_beat):
            best = max(best, rival_key(ceiling, node.features[lane]))
    return FEATURE_MASK - (best & FEATURE_MASK) if best else -1


cdef inline void offer_small_cut(Search search, const SmallNode* node, int lane, bint has_twin) noexcept nogil:
    """Offer the lowest of a feature's best cuts. Its position is a row just below it, and its leader a lane."""
    cdef const double* merits = search.ceilings + node.n_lanes + lane
    cdef const double* cut_merits = merits + 2 * node.n_lanes
    cdef double bar = max(merits[0], merits[has_twin]) - EPSILON / search.merit_unit, low
    cdef double lows[2]
    cdef int n = node.n_rows, n_first = 0, n_gaps = 0, best = 0, side, i
    for side in range(1 + has_twin):
        low = INFINITY
        for i in range(n):
            low = min(low, max(node.ranks[i][lane + has_twin], UNLESS[cut_merits[i * node.n_cut_lanes + side] >= bar]))
        lows[side] = low
    side = has_twin and lows[1] < lows[0]
    for i in range(n):
        n_first += node.ranks[i][lane + side] <= lows[side]
        n_gaps += node.ranks[i][lane + has_twin] == INFINITY
        best = max(best, i * (node.ranks[i][lane] == lows[side]))
    cdef double gain = cut_merits[best * node.n_cut_lanes + side] * search.merit_unit - search.merit_base
    cdef int n_cuts = <int>merits[node.n_lanes] - 1
    cdef double charge = search.cut_bit_price * WHOLE_LOGS[max(2 * n_cuts - 1 if n_gaps else n_cuts, 0)]
    cdef Split* split = offer(search, node.features[lane], max(gain, 0.0) * search.impurity, charge, 0, n)
    split.position, split.leader = best, lane + side
    settle_sides(search, split, n_first, side if n_gaps else SHARED, side and n_first + n_gaps == n)


cdef inline int search_two_rows(Search search, const SmallNode* node) noexcept nogil:
    """Any feature that parts two rows removes all the loss for free, so the first wins. Returns it unless it is cut."""
    cdef uint32_t first = -1
    cdef int lane
    for lane in range(node.n_lanes):
        first = min(first, <uint32_t>node.features[lane] | -(node.ranks[0][lane] == node.ranks[1][lane]))
    if <int32_t>first < 0 or node.lane_of[first] >= 0:
        return first
    lane = node.n_cut_lanes + node.lane_of[first]
    lane += lane + 1 < node.n_cut_lanes and node.features[lane + 1] == first
    cdef bint tests_gaps = max(node.ranks[0][lane], node.ranks[1][lane]) == INFINITY
    cdef Split* split = offer(search, first, search.impurity, 0, 0, 2)
    split.position, split.leader = node.ranks[1][lane] < node.ranks[0][lane], lane
    settle_sides(search, split, 1, 1 if tests_gaps else SHARED, tests_gaps)
    return -1
