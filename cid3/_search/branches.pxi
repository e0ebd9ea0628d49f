# A branch for each value, scored from a table, from lanes or from a sorted list. It builds on scoring.pxi.

from libc.string cimport memset

from cid3._native.impurity cimport N_WHOLE_TERMS, any_xlogx, impurity_of, whole_xlogx
from cid3._native.runtime cimport EPSILON, Path, sum_of, weight_of

# What a lane's counts add up to.
cdef struct LaneSums:
    double branch_terms, cell_terms
    Py_ssize_t known, largest
    int n_large  # branches that reach min_leaf


cdef void score_values(Search search, CountTable table) noexcept nogil:
    cdef const double* rows = table.rows + search.width
    cdef double large = search.rules.min_leaf - EPSILON, branch_terms
    cdef Py_ssize_t n_large = 0, i
    if large > 0:
        for i in range(table.n_values):
            n_large += rows[i * search.width] >= large
        if n_large < 2:
            reject(search, table.feature, Verdict.SMALL_BRANCHES)
            return
    cdef const double* known = known_row(search, table)
    cdef double after = impurity_of_rows(search, rows, table.n_values, &branch_terms)
    offer(search, table.feature, max(impurity_before(search, known) - after, 0.0), 0, branch_terms, known[0])


cdef inline bint score_lane(Search search, int feature, const int32_t* cells, int arity) noexcept nogil:
    """Score whole counts that lie LANES apart, empty values included. True if there is just one value."""
    cdef const double* terms = search.whole_terms
    cdef int n_classes = search.n_columns, large = search.least_rows, k, value
    cdef LaneSums sums
    # Constant arguments let the compiler unroll the common cases.
    if search.totals[0] >= N_WHOLE_TERMS or n_classes > 3 or n_classes < 2:
        sums = add_lane(cells, arity, n_classes, large, terms, False)
    elif n_classes == 3:
        sums = add_lane(cells, arity, 3, large, terms, True)
    else:
        sums = add_lane(cells, arity, 2, large, terms, True)
    if sums.n_large < 2:
        reject(search, feature, Verdict.SMALL_BRANCHES if sums.largest < sums.known else Verdict.ONE_VALUE)
        return sums.largest == sums.known
    cdef double before = search.impurity
    cdef Py_ssize_t known
    if sums.known < search.totals[0]:
        before = whole_xlogx(terms, sums.known)
        for k in range(n_classes):
            known = 0
            for value in range(arity):
                known += cells[(k * LANE_ROWS + value) * LANES]
            before -= whole_xlogx(terms, known)
    offer(search, feature, max(before - (sums.branch_terms - sums.cell_terms), 0.0), 0, sums.branch_terms,
          sums.known)
    return False


cdef inline LaneSums add_lane(const int32_t* cells, int arity, int n_classes, int32_t large, const double* terms,
                              bint looked_up) noexcept nogil:
    cdef LaneSums sums = LaneSums(0, 0, 0, 0, 0)
    cdef double own
    cdef Py_ssize_t size, cell
    cdef int k
    for _ in range(arity):
        size = cells[0]
        own = terms[size] if looked_up else whole_xlogx(terms, size)
        for k in range(1, n_classes):
            cell = cells[k * LANE_ROWS * LANES]
            size += cell
            own += terms[cell] if looked_up else whole_xlogx(terms, cell)
        sums.cell_terms += own
        sums.branch_terms += terms[size] if looked_up else whole_xlogx(terms, size)
        sums.known += size
        sums.largest = max(sums.largest, size)
        sums.n_large += size >= large
        cells += LANES
    return sums


cdef void score_listed_values(Search search, const SortedLists* lists, Py_ssize_t index) noexcept nogil:
    """Score a list of categories, each in order of class, whose table would be huge and nearly all zeros."""
    cdef const uint32_t* entries = lists.entries + index * lists.step
    cdef bint gini = search.rules.impurity == Impurity.GINI, ends_value
    cdef double* known = <double*>memset(search.known, 0, search.n_columns * sizeof(double))
    cdef double cell = 0, branch = 0, cell_terms = 0, branch_terms = 0, after = 0
    cdef Py_ssize_t n = lists.n_entries[index], n_values = 0, n_large = 0, label, i
    search.paths |= Path.SPARSE_PATH
    for i in range(n):
        label, ends_value = lists.labels[entries[i] & ITEM], i + 1 == n or entries[i + 1] & NEW_VALUE
        cell += weight_of(lists.weights, entries[i] & ITEM)
        if ends_value or lists.labels[entries[i + 1] & ITEM] != label:
            cell_terms += cell * cell if gini else any_xlogx(search.whole_terms, cell)
            known[label], branch, cell = known[label] + cell, branch + cell, 0
        if ends_value and branch > 0:
            after += branch - cell_terms / branch if gini else any_xlogx(search.whole_terms, branch) - cell_terms
            branch_terms += any_xlogx(search.whole_terms, branch)
            n_values, n_large = n_values + 1, n_large + (branch >= search.rules.min_leaf - EPSILON)
            branch = cell_terms = 0
    if n_large >= 2:
        after -= impurity_of(known, search.n_columns, gini, search.whole_terms)
        offer(search, lists.features[index], max(-after, 0.0), 0, branch_terms, sum_of(known, search.n_columns))
    elif n_values >= 2:
        reject(search, lists.features[index], Verdict.SMALL_BRANCHES)
