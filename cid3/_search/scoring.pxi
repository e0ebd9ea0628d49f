# What every kind of split shares: arithmetic on a count table's rows, and entering a split as a candidate.

from libc.math cimport INFINITY, log2

from cid3._native.impurity cimport N_WHOLE_TERMS, any_xlogx, cut_entropy, row_entropies, whole_xlogx, xlogx
from cid3._native.runtime cimport EPSILON, error_of

cdef enum:
    N_WHOLE_LOGS = 1024

cdef double WHOLE_TERMS[N_WHOLE_TERMS]
cdef double WHOLE_LOGS[N_WHOLE_LOGS]
for whole in range(N_WHOLE_TERMS):
    WHOLE_TERMS[whole] = xlogx(whole)
for whole in range(1, N_WHOLE_LOGS):
    WHOLE_LOGS[whole] = log2(whole)


cdef inline double log2_of(Py_ssize_t n) noexcept nogil:
    return WHOLE_LOGS[n] if n < N_WHOLE_LOGS else log2(<double>n)


cdef inline double log2_divisions(Py_ssize_t n) noexcept nogil:
    """The bits that name one of the 2^(n - 1) - 1 ways to make two groups of n values."""
    return n - 1 if n >= 60 else log2_of((<Py_ssize_t>1 << n - 1) - 1)


cdef inline void add_rows(double* sums, const double* rows, Py_ssize_t n_rows, Py_ssize_t width) noexcept nogil:
    cdef const double* row
    cdef double first, second
    cdef Py_ssize_t k
    for k in range(0, width, 2):
        first, second, row = sums[k], sums[k + 1], rows + k
        for _ in range(n_rows):
            first, second, row = first + row[0], second + row[1], row + width
        sums[k], sums[k + 1] = first, second


cdef inline void clear_row(double* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t k
    row[0] = row[1] = row[width - 2] = row[width - 1] = 0  # apart, as a loop becomes a call that is slow for one row
    for k in range(2, width - 2):
        row[k] = 0


cdef inline double gini_loss(const double* row, Py_ssize_t n_columns) noexcept nogil:
    """Gini impurity times weight, from the pairs of different classes, so that a nearly pure row loses no digits."""
    cdef double pairs = 0, total = 0
    cdef Py_ssize_t k
    for k in range(1, n_columns + 1):
        pairs += row[k] * total
        total += row[k]
    return 2 * pairs / total if total > 0 else 0


cdef double impurity_of_rows(Search search, const double* rows, Py_ssize_t n_rows,
                             double* total_terms) noexcept nogil:
    """Add up the rows' impurities times their weights. `total_terms` gets the sum of x log2 x over their weights."""
    cdef const double* whole_terms = search.whole_terms
    cdef Py_ssize_t width = search.width, n_columns = search.n_columns, k
    cdef double heads = 0, others = 0, squares
    if search.rules.impurity != Impurity.ENTROPY:
        for _ in range(n_rows):
            others += gini_loss(rows, n_columns)
            heads += any_xlogx(whole_terms, rows[0]) if search.scores_all else 0
            rows += width
        total_terms[0] = heads
        return others
    if whole_terms == NULL:
        return row_entropies(search.vector, rows, n_rows, width, total_terms)
    for _ in range(n_rows):
        heads += whole_xlogx(whole_terms, <Py_ssize_t>rows[0])
        squares = 0
        for k in range(1, n_columns + 1):
            squares += whole_xlogx(whole_terms, <Py_ssize_t>rows[k])
        others += squares
        rows += width
    total_terms[0] = heads
    return heads - others


cdef inline double loss_of_cut(Search search, const double* left, const double* known) noexcept nogil:
    """The impurity times weight on both sides of a cut. With `search.classes`, it leaves the other in `spare`."""
    cdef const double* terms = search.whole_terms
    cdef double* right = search.spare
    cdef double loss = 0
    cdef Py_ssize_t k
    if terms == NULL and search.rules.impurity == Impurity.ENTROPY and search.classes == NULL:
        return cut_entropy(search.vector, left, known, search.width)
    for k in range(search.n_columns + 1):
        right[k] = max(known[k] - left[k], 0.0)
    if search.rules.impurity == Impurity.GINI:
        return gini_loss(left, search.n_columns) + gini_loss(right, search.n_columns)
    for k in range(1, search.n_columns + 1):
        loss -= any_xlogx(terms, left[k]) + any_xlogx(terms, right[k])
    return loss + (any_xlogx(terms, left[0]) + any_xlogx(terms, right[0]))


cdef double error_cost(Search search, const double* row) noexcept nogil:
    """What a row's errors cost under its cheapest label. `search.classes` names its columns."""
    if search.costs is None:
        return error_of(row + 1, search.n_columns)
    cdef double* by_class = search.spare + width_for(search.most_columns)
    cdef double* costs = by_class + search.most_columns
    cdef double least = INFINITY
    cdef Py_ssize_t k
    for k in range(search.most_columns):
        by_class[k] = 0
    for k in range(search.n_columns):
        by_class[search.classes[k]] = row[k + 1]
    search.costs.of_labels(by_class, costs)
    for k in range(search.most_columns):
        least = min(least, costs[k])
    return least


cdef inline double cost_of_cut(Search search, const double* left, const double* known) noexcept nogil:
    """A cut's loss and, while the search is for the look-ahead's objective, the cost of its errors."""
    cdef double loss = loss_of_cut(search, left, known)
    return loss + error_cost(search, left) + error_cost(search, search.spare) if search.classes != NULL else loss


cdef inline const double* known_row(Search search, CountTable table) noexcept nogil:
    """The node's totals less its missing values."""
    cdef double* known = search.known
    cdef Py_ssize_t k
    if table.rows[0] == 0:
        return search.totals
    for k in range(search.width):
        known[k] = max(search.totals[k] - table.rows[k], 0.0)
    return known


cdef inline double impurity_before(Search search, const double* known) noexcept nogil:
    cdef double unused
    return search.impurity if known == search.totals else impurity_of_rows(search, known, 1, &unused)


cdef inline void reject(Search search, int feature, Verdict verdict) noexcept nogil:
    search.splits[feature].verdict = verdict


cdef inline Split* offer(Search search, int feature, double removed, double charge, double branch_terms,
                         double known) noexcept nogil:
    """Enter a split that removes this much impurity times weight. `branch_terms` sums x log2 x over its branches."""
    cdef Split* split = &search.splits[feature]
    cdef double total = search.totals[0]
    split.gain, split.verdict = (removed - charge) / search.scale, Verdict.CANDIDATE
    split.removed, split.charge = removed, charge
    search.candidates[search.n_candidates] = feature
    search.n_candidates += 1
    search.best_gain = max(search.best_gain, split.gain)
    if search.rules.by_ratio or search.scores_all:
        split.split_information = (
            search.total_term - branch_terms - any_xlogx(search.whole_terms, total - known)) / total
    elif removed - charge >= search.impurity - search.tolerance / 1000:
        search.unbeatable = min(search.unbeatable, feature)
    return split


cdef inline double least_side(Search search, double known) noexcept nogil:
    """The weight that a cut must leave on each side."""
    cdef double share = search.rules.side_share * known, min_leaf = search.rules.min_leaf
    return (min(share, search.rules.side_cap) if share > min_leaf + EPSILON else min_leaf) - EPSILON


cdef inline double cut_limit(Search search, double before, double penalty) noexcept nogil:
    """The cost above which a two-way split of known rows with the impurity `before` cannot be chosen."""
    if search.scores_all:
        return INFINITY
    if search.rules.by_ratio:
        return before - penalty + search.tolerance if search.rules.charges_choice else INFINITY
    return before - penalty - search.best_gain * search.scale + 3 * search.tolerance


cdef inline void offer_cut(Search search, int feature, const Cut* cut, double before, double penalty,
                           double known) noexcept nogil:
    """Enter a two-way split, which `penalty` is held against."""
    cdef double terms = 0, removed = max(before - cut.cost, 0.0), best_gain = search.best_gain
    if search.rules.by_ratio or search.scores_all:
        terms = any_xlogx(search.whole_terms, cut.left_weight) + any_xlogx(search.whole_terms, known - cut.left_weight)
    cdef Split* split = offer(search, feature, removed, penalty, terms, known)
    split.position = cut.position
    if search.rules.charges_choice and split.gain <= EPSILON:
        split.verdict, search.best_gain = Verdict.BELOW_PENALTY, best_gain
        search.n_candidates -= 1
