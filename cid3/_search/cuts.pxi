# Two branches: the values up to a cut, and those above it.

cdef enum:
    ROUGH_FROM = 24  # whole counts to look up, from which a rough pass over the cuts pays


cdef inline int make_room(Search search, Py_ssize_t n_values) except -1 nogil:
    if outgrown(&search.value_room, n_values):
        n_values = search.value_room
        search.rough_costs = <float*>search.memory.renew(search.rough_costs, n_values, sizeof(float))
        search.cuts = <Cut*>search.memory.renew(search.cuts, n_values, sizeof(Cut))
    return 0


cdef void score_cuts(Search search, Table table) noexcept nogil:
    cdef const double* rows = table.rows + search.width
    cdef const double* known = known_row(search, table)
    cdef double side = least_side(&search.rules, known[0])
    cdef Positions allowed = admissible(rows, table.n_values, search.width, side, side)
    if allowed.first > allowed.last:
        reject(search, table.feature, Verdict.SMALL_BRANCHES)
        return
    cdef double before = impurity_before(search, known), lowest
    cdef double penalty = charge_for_choice(search, Way.BY_CUT, log2_of(allowed.last - allowed.first + 1))
    cdef const Cut* cut = best_cut(search, rows, known, allowed, search.cut_limit(before, penalty), &lowest)
    if cut == NULL:
        reject(search, table.feature, Verdict.OUTSCORED)
    else:
        search.offer_cut(table.feature, cut, before, penalty, known[0])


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


cdef inline void add_rows(double* sums, const double* rows, Py_ssize_t n_rows, Py_ssize_t width) noexcept nogil:
    cdef const double* row
    cdef double a, b, c, d
    cdef Py_ssize_t k = 0
    while k < width:
        a, b, c, d, row = sums[k], sums[k + 1], sums[k + 2], sums[k + 3], rows + k
        for _ in range(n_rows):
            a, b, c, d, row = a + row[0], b + row[1], c + row[2], d + row[3], row + width
        sums[k], sums[k + 1], sums[k + 2], sums[k + 3] = a, b, c, d
        k += 4


cdef inline void clear_row(double* row, Py_ssize_t width) noexcept nogil:
    cdef double* end = row + width
    row[0] = row[1] = row[2] = row[3] = 0  # apart, as a loop becomes a call that is slow for one row
    row += 4
    while row < end:
        row[0] = row[1] = row[2] = row[3] = 0
        row += 4


cdef inline double entropy_of_cut(Search search, const double* left, const double* known) noexcept nogil:
    cdef const double* terms = search.whole_terms
    cdef double cost
    cdef Py_ssize_t k
    if terms == NULL:
        return cut_entropy(search.vector, left, known, search.width)
    cost = whole_xlogx(terms, <Py_ssize_t>left[0]) + whole_xlogx(terms, <Py_ssize_t>(known[0] - left[0]))
    for k in range(1, search.n_columns + 1):
        cost -= whole_xlogx(terms, <Py_ssize_t>left[k]) + whole_xlogx(terms, <Py_ssize_t>(known[k] - left[k]))
    return cost


cdef const Cut* best_cut(Search search, const double* rows, const double* known, Positions allowed, double limit,
                         double* lowest) noexcept nogil:
    """The first cut within the tolerance of the `lowest` cost; NULL if all cost more than `limit`."""
    cdef Py_ssize_t n_cuts = allowed.last - allowed.first + 1, n_scored
    if n_cuts < 1 or limit < 0:
        return NULL
    if search.classes != NULL:
        n_scored = score_objective_cuts(search, rows, allowed)
    elif search.rules.impurity == Impurity.VARIANCE:
        n_scored = score_variance_cuts(search, rows, known, allowed)
    elif search.rules.impurity == Impurity.GINI:
        n_scored = score_gini_cuts(search, rows, known, allowed)
    elif search.whole_terms != NULL and search.width == 4 and known[0] < N_WHOLE_TERMS and (
            not search.vector or n_cuts * (search.n_columns + 1) < ROUGH_FROM):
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
    """The entropies of the cuts that a rough pass, where one pays, can't rule out."""
    cdef Py_ssize_t width = search.width, n_cuts = allowed.last - allowed.first + 1, n = 0, added = 0, position
    cdef const float* rough = NULL
    cdef double error = rough_error(width) * known[0], bar = 0
    cdef double* left = search.left
    if n_cuts > 1 and 1e-9 < known[0] < 1e30:
        clear_row(left, width)
        add_rows(left, rows, allowed.first - 1, width)
        rough = search.rough_costs
        bar = rough_cuts(
            search.vector, rows + (allowed.first - 1) * width, n_cuts, width, known, left, search.rough_costs)
        if bar - error > limit:
            return 0
        bar = min(bar + error + search.tolerance, limit) + error
    clear_row(left, width)
    for position in range(allowed.first, allowed.last + 1):
        if rough == NULL or rough[position - allowed.first] <= bar:
            add_rows(left, rows + added * width, position - added, width)
            search.cuts[n] = Cut(entropy_of_cut(search, left, known), left[0], position)
            added, n = position, n + 1
    return n


cdef inline Py_ssize_t score_gini_cuts(Search search, const double* rows, const double* known,
                                       Positions allowed) noexcept nogil:
    cdef Py_ssize_t width = search.width, position, k
    cdef double* left = search.left
    cdef Cut* cut = search.cuts
    cdef double a, b, c, x, y, z, on_left, on_right, left_pairs, right_pairs
    cdef double all_a = known[1], all_b = known[2], all_c = known[3]
    cdef double least_right = known[0] * 1e-15  # Subtracting can leave nothing of a very light side.
    clear_row(left, width)
    add_rows(left, rows, allowed.first - 1, width)
    a, b, c, rows = left[1], left[2], left[3], rows + (allowed.first - 1) * width
    for position in range(allowed.first, allowed.last + 1 if search.n_columns == 2 else 0):
        a, b = a + rows[1], b + rows[2]
        x, y = all_a - a, all_b - b
        on_left, on_right = a + b, max(x + y, least_right)
        cut[0] = Cut(2 * (a * b * on_right + x * y * on_left) / (on_left * on_right), on_left, position)
        cut, rows = cut + 1, rows + 4
    for position in range(allowed.first, allowed.last + 1 if search.n_columns != 2 else 0):
        a, b, c = a + rows[1], b + rows[2], c + rows[3]
        x, y, z = all_a - a, all_b - b, all_c - c
        left_pairs, right_pairs = a * b + (a + b) * c, x * y + (x + y) * z
        on_left, on_right = a + b + c, x + y + z
        for k in range(4, search.n_columns + 1):
            left[k] = x = left[k] + rows[k]
            y = known[k] - x
            left_pairs, right_pairs = left_pairs + x * on_left, right_pairs + y * on_right
            on_left, on_right = on_left + x, on_right + y
        on_right = max(on_right, least_right)
        cut[0] = Cut(2 * (left_pairs * on_right + right_pairs * on_left) / (on_left * on_right), on_left, position)
        cut, rows = cut + 1, rows + width
    return cut - search.cuts


cdef inline Py_ssize_t score_variance_cuts(Search search, const double* rows, const double* known,
                                           Positions allowed) noexcept nogil:
    """A cut removes (its first side's sum of deviations)^2 times W / (the two sides' weights multiplied)."""
    cdef double total = known[0], drift = known[1] / total, loss = search.impurity, weight = 0, deviation = 0, centred
    cdef Cut* cut = search.cuts
    cdef Py_ssize_t position
    for position in range(1, allowed.last + 1):
        weight, deviation, rows = weight + rows[0], deviation + rows[1], rows + 4
        centred = deviation - weight * drift  # The node's mean is rounded.
        cut[0] = Cut(loss - centred * centred * total / (weight * max(total - weight, total * 1e-15)), weight, position)
        cut += position >= allowed.first
    return cut - search.cuts


def rough_cut_entropies(const double[:, ::1] counts not None, bint vector):
    """For each cut between rows of class weights, the rough pass's cost; and how far it may be from the true one."""
    padded = np.zeros((counts.shape[0] + 2, width_for(counts.shape[1])))
    padded[2:, 1:counts.shape[1] + 1] = counts
    padded[:, 0] = padded.sum(axis=1)
    padded[0] = padded.sum(axis=0)
    cdef double[:, ::1] rows = padded
    cdef float[::1] costs = np.empty(counts.shape[0], np.float32)
    rough_cuts(vector and has_avx2(), &rows[2, 0], counts.shape[0], rows.shape[1], &rows[0, 0], &rows[1, 0], &costs[0])
    return np.asarray(costs)[:counts.shape[0] - 1], rough_error(rows.shape[1]) * rows[0, 0]
