# CART's cuts and groups, in which the missing values all take one side, so that every row counts whole.

from libc.math cimport INFINITY

from cid3._native.branching cimport SHARED
from cid3._native.runtime cimport EPSILON


cdef inline void set_default_branches(Search search, Split* split, double first_weight, int32_t gap_branch,
                                      bint tests_gaps) noexcept nogil:
    """Send what a node never saw to its heavier child: new categories, and missing values if `gap_branch` is SHARED."""
    cdef double total = search.totals[0]
    cdef int32_t heavier = total - first_weight > first_weight + EPSILON * total
    split.tests_gaps = tests_gaps
    split.other_branch = 0 if tests_gaps else heavier
    split.gap_branch = heavier if gap_branch == SHARED else gap_branch


cdef double two_way_group_bits(Search search, CountTable table) noexcept nogil:
    """Return the bits that two groups of a table's rows pay for. A light row can't gain a whole bit by chance."""
    cdef double bits = bits_to_group(n_rows_to_divide(search, table)), weight
    cdef Py_ssize_t i
    if search.rules.charges_in_bits:
        for i in range(table.n_values + 1):
            weight = table.rows[i * search.width]
            if weight > 0:
                bits -= max(1 - weight * search.loss / search.totals[0], 0.0)
    return max(bits, 0.0)


cdef int score_two_way_groups(Search search, CountTable table) except -1 nogil:
    """Enter the best two groups of a table's values as a candidate. The missing values count as one more value."""
    cdef double penalty = search.group_bit_penalty * two_way_group_bits(search, table), total = search.totals[0]
    cdef Split* split = &search.splits[table.feature]
    cdef Cut cut
    search.n_ordered = 0
    split.verdict = Verdict.OUTSCORED
    if not best_grouping(search, table, search.totals, cost_limit(search, search.loss, penalty), &cut):
        return 0
    add_cut(search, table.feature, &cut, search.loss, penalty, total)

    cdef Ordering ordering = ordering_for(search, table, split.sort_column)
    cdef bint left_is_first = sort_key(&ordering, 0) <= sort_key(&ordering, split.position)
    cdef int32_t gap_branch = branch_of(&ordering, split, table.n_values) if table.rows[0] > 0 else SHARED
    cdef Py_ssize_t n_first = 0
    while gap_branch == 1 and n_first < table.n_values and branch_of(&ordering, split, n_first) == 0:
        n_first += 1
    cdef bint tests_gaps = n_first == table.n_values  # The missing values are a group of their own.
    if tests_gaps:
        split.position = table.n_values
    set_default_branches(
        search, split, cut.left_weight if left_is_first else total - cut.left_weight, gap_branch, tests_gaps)
    return 0


cdef inline Positions two_way_positions(Search search, CountTable table, int32_t gap_branch) noexcept nogil:
    """Return a table's allowed cuts if missing values take `gap_branch`. The cut after all values is "is missing"."""
    cdef double min_side = search.rules.min_leaf - EPSILON, gaps = table.rows[0]
    cdef Positions allowed = allowed_positions(
        table.rows + search.width, table.n_values, search.width,
        min_side - gaps * (gap_branch == 0), min_side - gaps * (gap_branch == 1))
    if gap_branch == 1 and gaps > 0 and gaps >= min_side and search.totals[0] - gaps >= min_side:
        allowed.last = table.n_values
    return allowed


cdef inline double best_two_way_cut(Search search, CountTable table, int32_t gap_branch, Positions wanted, double limit,
                                    Cut* best) noexcept nogil:
    """Return the lowest cost of the `wanted` cuts if missing values take `gap_branch`, as `best_cut` does."""
    cdef Positions allowed = two_way_positions(search, table, gap_branch)
    cdef Py_ssize_t shift = gap_branch == 0  # To go left, the missing values' row is cut as if it were the first value.
    allowed = Positions(max(allowed.first, wanted.first) + shift, min(allowed.last, wanted.last) + shift)
    if allowed.first > allowed.last:
        return INFINITY
    search.splits[table.feature].verdict = Verdict.OUTSCORED  # until a cut is entered
    if search.is_monotone:
        search.sign = search.signs[table.feature]
        search.n_ordered = table.n_values + shift if search.sign else 0
    cdef double lowest = best_cut(search, table.rows + (1 - shift) * search.width, search.totals, allowed, limit, best)
    if lowest < INFINITY:
        best.position -= shift
    return lowest


cdef void score_two_way_cuts(Search search, CountTable table, Positions wanted) noexcept nogil:
    """Enter the best of a table's `wanted` cuts as a candidate, trying the missing values on each side.

    Ties go to the lowest cut, and then to missing values on the left.
    """
    cdef bint has_gaps = table.rows[0] > 0
    cdef double penalty = search.cut_bit_penalty * bits_to_choose((1 + has_gaps) * table.n_values - 1)
    cdef double limit = cost_limit(search, search.loss, penalty)
    cdef double costs[2]
    cdef Cut cuts[2]
    cdef int side, best = -1
    cdef Split* split = &search.splits[table.feature]
    split.verdict = Verdict.SMALL_BRANCHES  # until some cut is found to be allowed
    costs[0] = best_two_way_cut(search, table, 0, wanted, limit, &cuts[0]) if has_gaps else INFINITY
    costs[1] = best_two_way_cut(search, table, 1, wanted, limit, &cuts[1])
    limit = min(costs[0], costs[1]) + search.tolerance
    if limit == INFINITY:
        return
    for side in range(2):
        if costs[side] <= limit:
            if cuts[side].cost > limit:  # This cut tied only with the best of its own side.
                best_two_way_cut(search, table, side, wanted, limit, &cuts[side])
            if best < 0 or cuts[side].position < cuts[best].position:
                best = side
    add_cut(search, table.feature, &cuts[best], search.loss, penalty, search.totals[0])
    set_default_branches(
        search, split, cuts[best].left_weight, best if has_gaps else SHARED, cuts[best].position == table.n_values)
