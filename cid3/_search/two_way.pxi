# Two-way splits in which the gaps take one side, so that every row counts whole. It builds on scoring.pxi, cuts.pxi
# and groups.pxi.

from libc.math cimport INFINITY

from cid3._native.branching cimport SHARED
from cid3._native.runtime cimport EPSILON


cdef double bits_to_group(Search search, CountTable table) noexcept nogil:
    """Count the bits that name a division of a table's values. A light value can't gain a whole bit by chance."""
    cdef double bits = log2_divisions(table.n_values + (table.rows[0] > 0)), weight
    cdef Py_ssize_t i
    if search.rules.charges_in_bits:
        for i in range(table.n_values + 1):
            weight = table.rows[i * search.width]
            bits -= max(1 - weight * search.impurity / search.totals[0], 0.0) if weight > 0 else 0
    return max(bits, 0.0)


cdef int score_two_ways(Search search, CountTable table) except -1 nogil:
    if search.ways[table.feature] == Way.BY_CUT:
        score_sided_cuts(search, table, Positions(1, table.n_values))
        return 0
    cdef bint has_gaps = table.rows[0] > 0
    cdef double charge = search.group_bit_price * bits_to_group(search, table)
    cdef Split* split = &search.splits[table.feature]
    cdef Cut cut
    search.n_ordered = 0
    reject(search, table.feature, Verdict.OUTSCORED)
    if not best_grouping(search, table, search.totals, cut_limit(search, search.impurity, charge), &cut):
        return 0
    offer_cut(search, table.feature, &cut, search.impurity, charge, search.totals[0])
    cdef Ordering ordering = ordering_for(search, table, split.leader)
    cdef bint is_flipped = key_of(&ordering, 0) > key_of(&ordering, split.position)
    cdef int32_t gap_branch = group_of(&ordering, split, table.n_values) if has_gaps else SHARED
    cdef Py_ssize_t n_first = 0
    while gap_branch == 1 and n_first < table.n_values and group_of(&ordering, split, n_first) == 0:
        n_first += 1
    if n_first == table.n_values:
        split.position = n_first
    settle_sides(search, split, search.totals[0] - cut.left_weight if is_flipped else cut.left_weight, gap_branch,
                 n_first == table.n_values)
    return 0


cdef inline void settle_sides(Search search, Split* split, double first_weight, int32_t gap_branch,
                              bint tests_gaps) noexcept nogil:
    """What the node never saw goes to the heavier child."""
    cdef double total = search.totals[0]
    cdef int32_t heavier = total - first_weight > first_weight + EPSILON * total
    split.tests_gaps, split.other_branch = tests_gaps, 0 if tests_gaps else heavier
    split.gap_branch = heavier if gap_branch == SHARED else gap_branch


cdef inline Positions sided_positions(Search search, CountTable table, int32_t gap_branch) noexcept nogil:
    """The admissible cuts with the gaps on that side. The position after all the values is "is missing"."""
    cdef double side = search.rules.min_leaf - EPSILON, gaps = table.rows[0]
    cdef const double* rows = table.rows + search.width
    cdef Positions allowed = admissible(
        rows, table.n_values, search.width, side - gaps * (gap_branch == 0), side - gaps * (gap_branch == 1))
    if gap_branch == 1 and gaps > 0 and gaps >= side and search.totals[0] - gaps >= side:
        allowed.last = table.n_values
    return allowed


cdef inline double best_sided_cut(Search search, CountTable table, int32_t gap_branch, Positions wanted, double limit,
                                  Cut* best) noexcept nogil:
    """Returns the lowest cost, or infinity; or minus infinity if no cut is admissible."""
    cdef Positions allowed = sided_positions(search, table, gap_branch)
    cdef Py_ssize_t lead = gap_branch == 0  # Their row comes just before the values', and so can be cut with them.
    cdef double lowest = INFINITY
    allowed = Positions(max(allowed.first, wanted.first) + lead, min(allowed.last, wanted.last) + lead)
    if allowed.first > allowed.last:
        return -INFINITY
    if search.is_monotone:
        search.sign = search.signs[table.feature]
        search.n_ordered = table.n_values + lead if search.sign else 0
    cdef const Cut* cut = best_cut(
        search, table.rows + (1 - lead) * search.width, search.totals, allowed, limit, &lowest)
    if cut != NULL:
        best[0] = Cut(cut.cost, cut.left_weight, cut.position - lead)
    return lowest


cdef void score_sided_cuts(Search search, CountTable table, Positions wanted) noexcept nogil:
    cdef bint has_gaps = table.rows[0] > 0
    cdef double charge = search.cut_bit_price * log2_of((1 + has_gaps) * table.n_values - 1)
    cdef double lowest[2]
    cdef double limit = cut_limit(search, search.impurity, charge)
    cdef Cut cuts[2]
    cdef int side, best = -1
    lowest[0] = best_sided_cut(search, table, 0, wanted, limit, &cuts[0]) if has_gaps else -INFINITY
    lowest[1] = best_sided_cut(search, table, 1, wanted, limit, &cuts[1])
    cdef double bar = min(INFINITY if lowest[0] == -INFINITY else lowest[0],
                          INFINITY if lowest[1] == -INFINITY else lowest[1]) + search.tolerance
    if bar == INFINITY:
        reject(search, table.feature, Verdict.OUTSCORED if max(lowest[0], lowest[1]) > 0 else Verdict.SMALL_BRANCHES)
        return
    for side in range(2):
        if -INFINITY < lowest[side] <= bar:
            if cuts[side].cost > bar:  # It was tied only with the best of its own side.
                best_sided_cut(search, table, side, wanted, bar, &cuts[side])
            if best < 0 or cuts[side].position < cuts[best].position:
                best = side
    offer_cut(search, table.feature, &cuts[best], search.impurity, charge, search.totals[0])
    settle_sides(search, &search.splits[table.feature], cuts[best].left_weight, best if has_gaps else SHARED,
                 cuts[best].position == table.n_values)
