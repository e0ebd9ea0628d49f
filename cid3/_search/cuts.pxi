# Two branches: the values up to a cut, and those above it. It builds on scoring.pxi.

from libc.math cimport INFINITY

from cid3._native.impurity cimport N_WHOLE_TERMS, rough_cuts, rough_error
from cid3._native.runtime cimport Path, outgrown

cdef enum:
    ROUGH_FROM = 24  # whole counts to look up, from which a rough pass over the cuts pays

# Positions to cut at, as the number of values that go first. Empty if first > last.
cdef struct Positions:
    Py_ssize_t first, last


cdef inline int make_room(Search search, Py_ssize_t n_values) except -1 nogil:
    if outgrown(&search.value_room, n_values):
        n_values = search.value_room
        search.rough_costs = <float*>search.memory.renew(search.rough_costs, n_values, sizeof(float))
        search.cuts = <Cut*>search.memory.renew(search.cuts, n_values, sizeof(Cut))
    return 0


cdef void score_cuts(Search search, CountTable table) noexcept nogil:
    cdef const double* rows = table.rows + search.width
    cdef const double* known = known_row(search, table)
    cdef double side = least_side(search, known[0])
    cdef Positions allowed = admissible(rows, table.n_values, search.width, side, side)
    if allowed.first > allowed.last:
        reject(search, table.feature, Verdict.SMALL_BRANCHES)
        return
    cdef double before = impurity_before(search, known), lowest
    cdef double penalty = search.cut_bit_price * log2_of(allowed.last - allowed.first + 1)
    cdef const Cut* cut = best_cut(search, rows, known, allowed, cut_limit(search, before, penalty), &lowest)
    if cut == NULL:
        reject(search, table.feature, Verdict.OUTSCORED)
    else:
        offer_cut(search, table.feature, cut, before, penalty, known[0])


cdef inline Positions admissible(const double* rows, Py_ssize_t n, Py_ssize_t width, double left_side,
                                 double right_side) noexcept nogil:
    """The positions between n rows that leave that much weight on each side."""
    cdef Positions allowed = Positions(1, n - 1)
    cdef double left = rows[0], right = rows[(n - 1) * width]
    while left < left_side and allowed.first < n:
        left += rows[allowed.first * width]
        allowed.first += 1
    while right < right_side and allowed.last > 0:
        allowed.last -= 1
        right += rows[allowed.last * width]
    return allowed


cdef bint keeps_order(Search search, Py_ssize_t position, double weight, double amount) noexcept nogil:
    """Say whether a monotone tree may have a cut whose first side has this weight, and this much of the last column."""
    cdef double first = amount / weight
    cdef double second = (search.totals[search.n_columns] - amount) / (search.totals[0] - weight)
    if position < search.n_ordered and not search.sign * (second - first) > search.least_step:
        return False
    return search.bounds.lower < first < search.bounds.upper and search.bounds.lower < second < search.bounds.upper


cdef const Cut* best_cut(Search search, const double* rows, const double* known, Positions allowed, double limit,
                         double* lowest) noexcept nogil:
    """The first cut within the tolerance of the `lowest` cost; NULL if all cost more than `limit`."""
    cdef Py_ssize_t n_cuts = allowed.last - allowed.first + 1, n_scored
    if n_cuts < 1 or limit < 0:
        return NULL
    if search.rules.impurity == Impurity.VARIANCE:
        n_scored = score_deviation_cuts(search, rows, known, allowed, limit, 2)
    elif search.rules.impurity == Impurity.GINI and search.n_columns == 2 and search.classes == NULL:
        n_scored = score_deviation_cuts(search, rows, known, allowed, limit, 4)
    elif search.classes != NULL or search.is_monotone:
        n_scored = score_likely_cuts(search, rows, known, allowed, limit)
    elif search.rules.impurity == Impurity.ENTROPY and search.whole_terms != NULL and search.width == 4 and (
            known[0] < N_WHOLE_TERMS and (not search.vector or n_cuts * (search.n_columns + 1) < ROUGH_FROM)):
        n_scored = score_whole_cuts(search, rows, known, allowed)
    else:
        n_scored = score_likely_cuts(search, rows, known, allowed, limit)
    cdef const Cut* cut = search.cuts
    cdef double least = INFINITY
    cdef Py_ssize_t i
    for i in range(n_scored):
        least = min(least, cut[i].cost)
    if n_scored == 0 or not least <= limit:
        return NULL
    lowest[0], limit = least, min(limit, least + search.tolerance)
    while cut.cost > limit:
        cut += 1
    return cut


cdef inline Py_ssize_t score_whole_cuts(Search search, const double* rows, const double* known,
                                        Positions allowed) noexcept nogil:
    """Every cut's entropy, for up to three classes of whole counts that can all be looked up."""
    cdef const double* terms = search.whole_terms
    cdef Py_ssize_t a = 0, b = 0, n = 0, c, position
    cdef Py_ssize_t all_a = <Py_ssize_t>known[1], all_b = <Py_ssize_t>known[2], all_n = <Py_ssize_t>known[0]
    cdef Py_ssize_t all_c = all_n - all_a - all_b
    cdef Cut* cut = search.cuts
    cdef double cost
    for position in range(1, allowed.last + 1):
        n, a = n + <Py_ssize_t>rows[0], a + <Py_ssize_t>rows[1]
        b = b + <Py_ssize_t>rows[2] if all_c else n - a
        cost = (terms[n] + terms[all_n - n]) - (terms[a] + terms[all_a - a]) - (terms[b] + terms[all_b - b])
        if all_c:
            c = n - a - b
            cost -= terms[c] + terms[all_c - c]
        cut[0] = Cut(cost, n, position)
        cut += position >= allowed.first
        rows += 4
    return cut - search.cuts


cdef inline Py_ssize_t score_likely_cuts(Search search, const double* rows, const double* known, Positions allowed,
                                         double limit) noexcept nogil:
    """Score the cuts of classes that a rough pass, where one pays, can't rule out."""
    cdef Py_ssize_t width = search.width, n_cuts = allowed.last - allowed.first + 1, n = 0, added = 0, position
    cdef const float* rough = NULL
    cdef bint gini = search.rules.impurity == Impurity.GINI
    cdef double error = rough_error(gini, width) * known[0], bar = 0
    cdef double* left = search.left
    if n_cuts > 1 + gini and 1e-9 < known[0] < 1e18 and search.classes == NULL:
        search.paths |= Path.ROUGH_PATH
        clear_row(left, width)
        add_rows(left, rows, allowed.first - 1, width)
        rough = search.rough_costs
        bar = rough_cuts(
            search.vector, gini, rows + (allowed.first - 1) * width, n_cuts, width, known, left, search.rough_costs)
        if bar - error > limit:
            return 0
        bar = (limit if search.is_monotone else min(bar + error + search.tolerance, limit)) + error
    clear_row(left, width)
    for position in range(allowed.first, allowed.last + 1):
        if rough == NULL or rough[position - allowed.first] <= bar:
            add_rows(left, rows + added * width, position - added, width)
            added = position
            if not search.is_monotone or keeps_order(search, position, left[0], left[2]):
                search.cuts[n], n = Cut(cost_of_cut(search, left, known), left[0], position), n + 1
    return n


cdef inline Py_ssize_t score_deviation_cuts(Search search, const double* rows, const double* known, Positions allowed,
                                            double limit, Py_ssize_t width) noexcept nogil:
    """Score the cuts of a numeric target that come near the best so far; most are dropped without a division.

    A cut removes (its first side's sum of deviations)^2 times W / (the two sides' weights multiplied). Gini's impurity
    of two classes, in rows of width 4, is twice the variance of a target that is 1 for the rarer.
    """
    cdef Py_ssize_t column = 1 + (width == 4 and known[2] < known[1]), position
    cdef double total = known[0], mean = known[column] / total, factor = total * (width // 2)
    cdef double loss = impurity_before(search, known), margin = 2 * search.tolerance / factor
    cdef double needed = (loss - limit) / factor - margin, weight = 0, deviation = 0, centred, product
    cdef Cut* cut = search.cuts
    for position in range(1, allowed.last + 1):
        weight, deviation, rows = weight + rows[0], deviation + rows[column], rows + width
        centred, product = deviation - weight * mean, weight * (total - weight)
        if not centred * centred < needed * product and position >= allowed.first:
            if search.is_monotone and not keeps_order(
                    search, position, weight, deviation if column == search.n_columns else weight - deviation):
                continue
            centred *= centred / max(product, weight * total * 1e-15)  # Subtracting can leave nothing of a light side.
            cut[0], needed = Cut(loss - centred * factor, weight, position), max(needed, centred - margin)
            cut += 1
    return cut - search.cuts
