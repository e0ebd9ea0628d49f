# Two branches, each a group of values: order the values by a class's share, and cut once.
# docs/rules.md states the rule.

from libc.string cimport memset

cdef enum:
    MOST_ORDERS = 8
    SHARE_STEPS = 1 << 30  # Shares are rounded to this many steps, so that rounding errors can't reorder them.
    FEW_KEYS = 32


cdef int score_groups(Search search, Table table) except -1 nogil:
    cdef const double* rows = table.rows + search.width
    cdef Py_ssize_t n = table.n_values
    cdef double* known = search.known
    # There are 2^(n - 1) - 1 ways to make two groups, and naming one of them has its price in bits.
    cdef double penalty = n - 1 if n >= 60 else 0 if n == 2 else log2(<double>((<uint64_t>1 << n - 1) - 1))
    cdef double before, limit, unused
    reject(search, table.feature, Verdict.OUTSCORED)
    if penalty > search.totals[0] and not search.scores_all:  # Two groups remove at most a bit for each row.
        return 0
    clear_row(known, search.width)
    add_rows(known, rows, n, search.width)
    before = search.impurity if table.rows[0] == 0 else impurity_before(search, known)
    limit = search.cut_limit(before, penalty)
    # No two groups leave less impurity than a branch for each value does.
    if limit < 0 or (n > 3 and impurity_of_rows(search, rows, n, &unused) > limit + search.tolerance):
        return 0

    cdef int leaders[MOST_ORDERS]
    cdef double lowest[MOST_ORDERS]
    cdef Cut cuts[MOST_ORDERS]
    cdef int n_orders = heaviest_classes(search, known, leaders), order = 0, i
    cdef double least = INFINITY
    for i in range(n_orders):
        lowest[i] = best_cut_in_order(search, table, leaders[i], min(limit, least + search.tolerance), &cuts[i])
        least = min(least, lowest[i])
        if n == 2 and least < INFINITY:
            break
    if least == INFINITY:
        reject(search, table.feature, Verdict.SMALL_BRANCHES)
        return 0
    while lowest[order] > least + search.tolerance:
        order += 1
    if cuts[order].cost > least + search.tolerance:  # It was tied only with the best of its own order.
        best_cut_in_order(search, table, leaders[order], least + search.tolerance, &cuts[order])
    search.offer_cut(table.feature, &cuts[order], before, penalty, known[0])
    search.splits[table.feature].leader = leaders[order]
    return 0


cdef int heaviest_classes(Search search, const double* known, int* leaders) noexcept nogil:
    """The columns to order by, heaviest first. With two classes, one order is the other reversed."""
    cdef double* waiting = search.spare
    cdef double most
    cdef int n_present = 0, k
    for k in range(1, search.n_columns + 1):
        waiting[k] = known[k] if known[k] > 0 else -INFINITY
        n_present += known[k] > 0
    cdef int n_orders = 1 if n_present <= 2 else min(n_present, <int>MOST_ORDERS)
    for order in range(n_orders):
        most = 0
        for k in range(1, search.n_columns + 1):
            most = max(most, waiting[k])
        k = 1
        while waiting[k] < most - search.tolerance:
            k += 1
        leaders[order], waiting[k] = k, -INFINITY
    return n_orders


cdef inline int32_t share_of(const double* row, int leader) noexcept nogil:
    return <int32_t>(row[leader] / row[0] * SHARE_STEPS + 0.5)


cdef double best_cut_in_order(Search search, Table table, int leader, double limit, Cut* best) except? -1 nogil:
    """Returns the lowest cost, or infinity. The position of `best` is the highest share that goes first."""
    cdef Py_ssize_t n = put_in_order(search, table, leader)
    cdef Positions allowed = admissible(search.ordered, n, search.width, search.rules.min_leaf - EPSILON)
    cdef double lowest = INFINITY
    cdef const Cut* cut = NULL
    if allowed.first <= allowed.last:
        cut = best_cut(search, search.ordered, search.known, allowed, limit, &lowest)
    if cut != NULL:
        best[0] = Cut(cut.cost, cut.left_weight, search.shares[cut.position - 1])
    return lowest


cdef Py_ssize_t put_in_order(Search search, Table table, int leader) except -1 nogil:
    """Fill `ordered` with a row for each different share, rising, and `shares` with those. Returns their number."""
    cdef Py_ssize_t width = search.width, n_values = table.n_values, n_zero = 0, first = n_values, n = -1, i
    cdef const double* rows = table.rows + width
    if outgrown(&search.key_room, n_values):
        search.keys = <uint64_t*>search.memory.renew(search.keys, search.key_room, sizeof(uint64_t))
        search.spare_keys = <uint64_t*>search.memory.renew(search.spare_keys, search.key_room, sizeof(uint64_t))
        search.shares = <int32_t*>search.memory.renew(search.shares, search.key_room, sizeof(int32_t))
    if outgrown(&search.cell_room, n_values * width):
        search.ordered = <double*>search.memory.renew(search.ordered, search.cell_room, sizeof(double))
    cdef uint64_t* keys = search.keys
    cdef uint64_t key
    for i in range(n_values):  # Many shares are 0, and those need no sorting.
        key = <uint64_t>share_of(rows + i * width, leader) << 32 | i
        keys[n_zero] = keys[first - 1] = key
        n_zero += key >> 32 == 0
        first -= key >> 32 != 0
    sort_by_share(keys + first, search.spare_keys, n_values - first)

    cdef int32_t share = -1
    memset(search.ordered, 0, n_values * width * sizeof(double))
    for i in range(n_values):
        n += <int32_t>(keys[i] >> 32) != share
        search.shares[n] = share = keys[i] >> 32
        add_rows(search.ordered + n * width, rows + <uint32_t>keys[i] * width, 1, width)
    return n + 1


cdef void sort_by_share(uint64_t* keys, uint64_t* spare, Py_ssize_t n) noexcept nogil:
    """By their upper halves: by insertion if they are few, else a byte at a time."""
    cdef uint32_t starts[4][256]
    cdef uint32_t sums[4]
    cdef Py_ssize_t i, j
    cdef uint64_t key
    if n <= FEW_KEYS:
        for i in range(1, n):
            key, j = keys[i], i
            while j and keys[j - 1] >> 32 > key >> 32:
                keys[j] = keys[j - 1]
                j -= 1
            keys[j] = key
        return
    memset(starts, 0, sizeof(starts))
    memset(sums, 0, sizeof(sums))
    for i in range(n):
        for j in range(4):
            starts[j][keys[i] >> 32 + 8 * j & 255] += 1
    for i in range(256):
        for j in range(4):
            starts[j][i], sums[j] = sums[j], sums[j] + starts[j][i]
    for j in range(4):
        for i in range(n):
            key = keys[i]
            spare[starts[j][key >> 32 + 8 * j & 255]] = key
            starts[j][key >> 32 + 8 * j & 255] += 1
        keys, spare = spare, keys


cdef void assign_groups(Search search, Table table, const Split* split, int32_t* branch_of_value) noexcept nogil:
    """The group of the first value is the first branch."""
    cdef const double* rows = table.rows + search.width
    cdef bint flipped = share_of(rows, split.leader) > split.position
    cdef Py_ssize_t i
    for i in range(table.n_values):
        branch_of_value[i] = (share_of(rows + i * search.width, split.leader) > split.position) != flipped
