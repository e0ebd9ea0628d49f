# Two branches, each a group of values: put the values in order by a class's share, and cut once.
# docs/rules.md states the rules. It builds on scoring.pxi and cuts.pxi.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from cid3._native.runtime cimport EPSILON, highest_bit, outgrown

cdef enum:
    MOST_ORDERS = 8
    MOST_TWO_WAY_ORDERS = 3
    KEY_STEPS = 1 << 30  # Keys are rounded to this many steps, so that rounding errors can't reorder them.
    FEW_KEYS = 20
    MOST_BUCKETS = 256


cdef int score_groups(Search search, CountTable table) except -1 nogil:
    cdef const double* rows = table.rows + search.width
    cdef double penalty = search.group_bit_price * log2_divisions(table.n_values), before
    cdef Cut cut
    reject(search, table.feature, Verdict.OUTSCORED)
    if penalty > search.totals[0] and not search.scores_all:  # Two groups remove at most a bit for each row.
        return 0
    clear_row(search.known, search.width)
    add_rows(search.known, rows, table.n_values, search.width)
    before = search.impurity if table.rows[0] == 0 else impurity_before(search, search.known)
    if best_grouping(search, table, search.known, cut_limit(search, before, penalty), &cut):
        offer_cut(search, table.feature, &cut, before, penalty, search.known[0])
    return 0


cdef bint best_grouping(Search search, CountTable table, const double* known, double limit, Cut* best) except -1 nogil:
    """False if none costs at most `limit`. Sets the split's leader; the position of `best` is the split's."""
    cdef Py_ssize_t n = table.n_values + (search.rules.two_way and table.rows[0] > 0)
    cdef int leaders[MOST_ORDERS]
    cdef double lowest[MOST_ORDERS]
    cdef Cut cuts[MOST_ORDERS]
    cdef double least = INFINITY
    if limit < 0 or ((n > 3 or search.rules.two_way) and limit < INFINITY
                     and least_cost(search, table) > limit + search.tolerance):
        return False
    cdef int n_orders = heaviest_classes(search, known, leaders), order = 0, i
    for i in range(n_orders):
        lowest[i] = best_cut_in_order(search, table, known, leaders[i], min(limit, least + search.tolerance), &cuts[i])
        least = min(least, lowest[i])
        if n == 2 and least < INFINITY:
            break
    if least == INFINITY:
        reject(search, table.feature, Verdict.SMALL_BRANCHES)
        return False
    while lowest[order] > least + search.tolerance:
        order += 1
    if cuts[order].cost > least + search.tolerance:  # It was tied only with the best of its own order.
        best_cut_in_order(search, table, known, leaders[order], least + search.tolerance, &cuts[order])
    best[0], search.splits[table.feature].leader = cuts[order], leaders[order]
    return True


cdef inline double least_cost(Search search, CountTable table) noexcept nogil:
    """No two groups leave less impurity than a branch for each value does."""
    cdef Py_ssize_t first = not (search.rules.two_way and table.rows[0] > 0), i
    cdef double cost = search.impurity + search.totals[1] * search.totals[1] / search.totals[0]
    if search.rules.impurity != Impurity.VARIANCE:
        return impurity_of_rows(search, table.rows + first * search.width, table.n_values + 1 - first, &cost)
    for i in range(first, table.n_values + 1):
        cost -= table.rows[2 * i + 1] * table.rows[2 * i + 1] / table.rows[2 * i]
    return cost


cdef int heaviest_classes(Search search, const double* known, int* leaders) noexcept nogil:
    """The columns to order by, heaviest first. With two classes, one order is the other reversed."""
    cdef double* waiting = search.spare
    cdef double most
    cdef int n_present = 0, k
    leaders[0] = 1
    if search.n_columns == 1:
        return 1
    for k in range(1, search.n_columns + 1):
        waiting[k] = known[k] if known[k] > 0 else -INFINITY
        n_present += known[k] > 0
    cdef int n_orders = MOST_TWO_WAY_ORDERS if search.rules.two_way else MOST_ORDERS
    n_orders = 1 if n_present <= 2 else min(n_present, n_orders)
    for order in range(n_orders):
        most = 0
        for k in range(1, search.n_columns + 1):
            most = max(most, waiting[k])
        k = 1
        while waiting[k] < most - EPSILON * search.totals[0]:
            k += 1
        leaders[order], waiting[k] = k, -INFINITY
    return n_orders


# How a table's values are put in order. A key has the value's position in its lowest `bits`; gaps come last.
cdef struct Ordering:
    const double* rows
    Py_ssize_t width, n_values
    int leader, bits
    double origin, unit, reach


cdef inline Ordering ordering_for(Search search, CountTable table, int leader) noexcept nogil:
    """By a class's share or, for a numeric target, by the mean in standard deviations."""
    cdef Ordering ordering = Ordering(
        table.rows, search.width, table.n_values, leader, highest_bit(table.n_values | 1) + 1, 0, KEY_STEPS, 0)
    ordering.reach = <double>(<int64_t>1 << min(62 - ordering.bits, 51))
    if search.rules.impurity == Impurity.VARIANCE:
        ordering.origin = search.totals[1] / search.totals[0]
        ordering.unit = KEY_STEPS / sqrt(search.impurity / search.totals[0]) if search.impurity > 0 else 0
    return ordering


cdef inline const double* row_in(const Ordering* ordering, Py_ssize_t value) noexcept nogil:
    return ordering.rows + (value + 1) * (value < ordering.n_values) * ordering.width


cdef inline uint64_t key_of(const Ordering* ordering, Py_ssize_t value) noexcept nogil:
    cdef const double* row = row_in(ordering, value)
    cdef double steps = (row[ordering.leader] / row[0] - ordering.origin) * ordering.unit + 0.5
    steps = max(min(steps, ordering.reach), -ordering.reach)
    cdef int64_t whole = <int64_t>steps
    return <uint64_t>(whole - (whole > steps) + <int64_t>ordering.reach) << ordering.bits | value


cdef double best_cut_in_order(Search search, CountTable table, const double* known, int leader, double limit,
                              Cut* best) except? -1 nogil:
    """Returns the lowest cost, or infinity."""
    cdef Py_ssize_t n = put_in_order(search, table, leader)
    cdef double side = search.rules.min_leaf - EPSILON, lowest = INFINITY
    cdef const Cut* cut = best_cut(
        search, search.ordered, known, admissible(search.ordered, n, search.width, side, side), limit, &lowest)
    if cut != NULL:
        best[0] = Cut(cut.cost, cut.left_weight, search.last_values[cut.position - 1])
    return lowest


cdef Py_ssize_t put_in_order(Search search, CountTable table, int leader) except -1 nogil:
    """Fill `ordered` with the table's rows, and `last_values` with whose they are. Returns their number.

    Unless the search is two-way, values of equal share are never parted, and so make one row.
    """
    cdef bint two_way = search.rules.two_way
    cdef Py_ssize_t width = search.width, n_keys = table.n_values + (two_way and table.rows[0] > 0), n = -1, value, i
    cdef Ordering ordering = ordering_for(search, table, leader)
    if outgrown(&search.key_room, n_keys):
        search.keys = <uint64_t*>search.memory.renew(search.keys, 2 * search.key_room, sizeof(uint64_t))
        search.last_values = <int32_t*>search.memory.renew(search.last_values, search.key_room, sizeof(int32_t))
    if outgrown(&search.cell_room, n_keys * width):
        search.ordered = <double*>search.memory.renew(search.ordered, search.cell_room, sizeof(double))
    cdef uint64_t* keys = search.keys
    cdef double* ordered = search.ordered
    for i in range(n_keys):
        keys[i] = key_of(&ordering, i)
    sort_keys(keys, keys + n_keys, n_keys)
    memset(ordered, 0, n_keys * width * sizeof(double))
    for i in range(n_keys):
        n += two_way | (i == 0) | ((keys[i] ^ keys[max(i - 1, 0)]) >> ordering.bits != 0)
        search.last_values[n] = value = keys[i] & ((<uint64_t>1 << ordering.bits) - 1)
        add_rows(ordered + n * width, row_in(&ordering, value), 1, width)
    return n + 1


cdef void sort_keys(uint64_t* keys, uint64_t* spare, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef uint64_t key
    if n > FEW_KEYS:
        sort_roughly(keys, spare, n)
    for i in range(1, n):
        key, j = keys[i], i
        while j and keys[j - 1] > key:
            keys[j] = keys[j - 1]
            j -= 1
        keys[j] = key


cdef void sort_roughly(uint64_t* keys, uint64_t* spare, Py_ssize_t n) noexcept nogil:
    """Deal the keys to buckets, and crowded buckets again, until none is more than FEW_KEYS from its place."""
    cdef int32_t ends[MOST_BUCKETS + 1]
    cdef uint64_t low = keys[0], high = keys[0]
    cdef Py_ssize_t n_buckets = min(2 * n, <Py_ssize_t>MOST_BUCKETS), n_falls = 0, start = 0, i
    for i in range(1, n):
        low, high, n_falls = min(low, keys[i]), max(high, keys[i]), n_falls + (keys[i] < keys[i - 1])
    if n_falls == 0:
        return
    cdef int shift = max(highest_bit(high - low) + 1 - highest_bit(n_buckets), 0)
    n_buckets = (high - low >> shift) + 1
    memset(ends, 0, (n_buckets + 1) * sizeof(int32_t))
    for i in range(n):
        ends[(keys[i] - low >> shift) + 1] += 1
    for i in range(n_buckets):
        ends[i + 1] += ends[i]
    for i in range(n):
        spare[ends[keys[i] - low >> shift]] = keys[i]
        ends[keys[i] - low >> shift] += 1
    memcpy(keys, spare, n * sizeof(uint64_t))
    for i in range(n_buckets):
        if ends[i] - start > FEW_KEYS:
            sort_roughly(keys + start, spare, ends[i] - start)
        start = ends[i]


cdef inline int32_t group_of(const Ordering* ordering, const Split* split, Py_ssize_t value) noexcept nogil:
    """The group of the first value is the first branch."""
    cdef uint64_t last = key_of(ordering, split.position)
    return (key_of(ordering, value) > last) != (key_of(ordering, 0) > last)


cdef void assign_groups(Search search, CountTable table, const Split* split, int32_t* branch_of_value) noexcept nogil:
    cdef Ordering ordering = ordering_for(search, table, split.leader)
    cdef Py_ssize_t i
    for i in range(table.n_values):
        branch_of_value[i] = group_of(&ordering, split, i)
