# Finds a listed feature's best cut without a count table, and with the result that one would give.
#
# One pass over the sorted list notes the class totals at the end of each block. From the totals at two block ends,
# `lowest_cost` bounds the cost of every cut between them, so halving the list leaves only a few blocks to be read
# row by row. It builds on scoring.pxi and list_screen.pxi.

from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from cid3._native.impurity cimport any_xlogx, impurity_of, whole_xlogx, xlogx_many
from cid3._native.runtime cimport Path, beat, outgrown, sum_of, weight_of


cdef extern from "list_loops.h" nogil:
    void count_blocks "cid3_count_blocks"(
        const uint32_t* entries, Py_ssize_t n_blocks, int block, const int32_t* class_end, int n_classes,
        double* totals)


# The search of one list.
cdef struct Scan:
    const double* weights  # by item, like the labels; NULL when all are 1
    const uint32_t* entries
    const uint16_t* labels
    const double* whole_terms
    bint gini, vector
    int n_classes
    Py_ssize_t n, block, n_blocks
    double* totals  # for each block end: the class weights so far, then the new values so far
    const double* known  # the last row of totals
    double* left  # scratch by class, like the next
    double* right
    double* partial  # four for each class
    double* terms  # six for each class, two more, and room to round up to a multiple of four
    Py_ssize_t first, last  # the positions that leave enough weight on both sides, and passed the screen
    double tolerance
    double limit  # A cut that costs more cannot be chosen.
    Cut* near_best
    Py_ssize_t n_near_best


@cython.final
cdef class ListSearch:
    """One thread's. Nothing in it outlasts the search of a node."""

    cdef Memory memory
    cdef ListScreen screen
    cdef Scan scan
    cdef Py_ssize_t item_room, total_room

    def __cinit__(self, Py_ssize_t n_lists, Py_ssize_t n_classes):
        self.memory, self.screen = Memory(), ListScreen(n_lists)
        self.scan.left = <double*>self.memory.take(n_classes, sizeof(double))
        self.scan.right = <double*>self.memory.take(n_classes, sizeof(double))
        self.scan.partial = <double*>self.memory.take(4 * n_classes, sizeof(double))
        self.scan.terms = <double*>self.memory.take(6 * n_classes + 5, sizeof(double))

    cdef int score(self, Search search, const SortedLists* lists, Pulse* pulse) except -1 nogil:
        """Score the cuts of every list."""
        cdef Scan* scan = &self.scan
        cdef Py_ssize_t n_items = lists.n_items, n_classes = search.n_columns, j
        search.paths |= Path.LIST_SEARCH_PATH
        if outgrown(&self.item_room, n_items):
            scan.near_best = <Cut*>self.memory.renew(scan.near_best, self.item_room, sizeof(Cut))
        scan.labels, scan.weights, scan.n_classes = lists.labels, lists.weights, n_classes
        scan.gini, scan.vector = search.rules.impurity == Impurity.GINI, search.vector
        scan.whole_terms, scan.tolerance = search.whole_terms, search.tolerance
        scan.block = max(16 if n_items < 1024 else 32 if n_items < 32768 else 64, (n_classes + 7) & ~7)
        # The vector loop may write four figures where a row has three.
        if outgrown(&self.total_room, (n_items // scan.block + 2) * (n_classes + 1) + 1):
            scan.totals = <double*>self.memory.renew(scan.totals, self.total_room, sizeof(double))
        cdef const Window* windows = self.screen.screen(search, lists)
        for j in range(lists.n_lists):
            if windows == NULL or windows[j].first <= windows[j].last:
                scan.entries, scan.n = lists.entries + j * lists.step, lists.n_entries[j]
                score_entries(search, scan, lists, lists.features[j], &windows[j] if windows != NULL else NULL)
            beat(pulse, n_items)
        return 0


cdef void score_entries(Search search, Scan* scan, const SortedLists* lists, int feature,
                        const Window* screened) noexcept nogil:
    add_up_blocks(scan, lists.class_end)
    if scan.known[scan.n_classes] < 2:
        return
    cdef double known = sum_of(scan.known, scan.n_classes), n_cuts = 0
    cdef Window ends = admissible_entries(scan.weights, scan.entries, scan.n, least_side(search, known))
    scan.first, scan.last = ends.first, ends.last
    if scan.first <= scan.last:
        n_cuts = values_before(scan, scan.last + 1) - values_before(scan, scan.first)
    if n_cuts == 0:
        reject(search, feature, Verdict.SMALL_BRANCHES)
        return

    cdef double before = search.impurity, penalty = search.cut_bit_price * log2_of(<Py_ssize_t>n_cuts)
    if scan.n < lists.n_items:
        before = impurity_of(scan.known, scan.n_classes, scan.gini, scan.whole_terms)
    scan.limit, scan.n_near_best = cut_limit(search, before, penalty), 0
    if screened != NULL:
        scan.first, scan.last = max(scan.first, screened.first), min(scan.last, screened.last)
    if scan.limit >= 0 and scan.first <= scan.last:
        search_blocks(scan, scan.first // scan.block, scan.last // scan.block + 1)

    cdef const Cut* chosen = NULL
    cdef const Cut* cut
    cdef Py_ssize_t i
    for i in range(scan.n_near_best):
        cut = &scan.near_best[i]
        if cut.cost <= scan.limit and (chosen == NULL or cut.position < chosen.position):
            chosen = cut
    if chosen != NULL:
        offer_cut(search, feature, chosen, before, penalty, known)


cdef void add_up_blocks(Scan* scan, const int32_t* class_end) noexcept nogil:
    cdef int n_classes = scan.n_classes, k
    cdef Py_ssize_t width = n_classes + 1, done = 0, b, i, n_new
    cdef const double* weights = scan.weights
    cdef double* row
    cdef double* partial = scan.partial  # Four sets of sums, so that one addition need not wait for another.
    cdef uint32_t item
    scan.n_blocks = (scan.n + scan.block - 1) // scan.block
    scan.known = scan.totals + scan.n_blocks * width
    for k in range(width):
        scan.totals[k] = 0
    if scan.vector and weights == NULL and 2 <= n_classes <= 4:
        done = scan.n // scan.block
        count_blocks(scan.entries, done, scan.block, class_end, n_classes, scan.totals)
    for b in range(done, scan.n_blocks):
        memset(partial, 0, 4 * n_classes * sizeof(double))
        n_new = 0
        for i in range(b * scan.block, min((b + 1) * scan.block, scan.n)):
            item = scan.entries[i] & ITEM
            n_new += scan.entries[i] >> 31
            partial[4 * scan.labels[item] + (i & 3)] += weight_of(weights, item)
        row = scan.totals + b * width
        for k in range(n_classes):
            row[width + k] = row[k] + sum_of(partial + 4 * k, 4)
        row[width + n_classes] = row[n_classes] + n_new


cdef inline double values_before(const Scan* scan, Py_ssize_t position) noexcept nogil:
    """How many distinct values the first `position` entries hold."""
    if scan.known[scan.n_classes] == scan.n:
        return position
    cdef Py_ssize_t block = position // scan.block, n_new = 0, i
    for i in range(block * scan.block, position):
        n_new += scan.entries[i] >> 31
    return scan.totals[block * (scan.n_classes + 1) + scan.n_classes] + n_new


cdef double lowest_cost(const Scan* scan, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """A lower bound on the cost of the cuts in blocks `start` to `stop`.

    The rows before them are surely left, and the rows after them right. Entropy times weight is concave,
    and adding one class never makes adding another cheaper, so each class between costs at least what it
    would if it alone were added, all of it, to the side where that is cheaper.
    """
    cdef int n_classes = scan.n_classes, k
    cdef const double* left = scan.totals + start * (n_classes + 1)
    cdef const double* upto = scan.totals + stop * (n_classes + 1)
    if upto[n_classes] == left[n_classes] or stop * scan.block <= scan.first or start * scan.block > scan.last:
        return INFINITY
    cdef double* right = scan.right
    cdef double left_weight = 0, right_weight = 0, between
    for k in range(n_classes):
        right[k] = scan.known[k] - upto[k]
        left_weight += left[k]
        right_weight += right[k]
    if scan.gini:
        return impurity_of(left, n_classes, True, NULL) + impurity_of(right, n_classes, True, NULL)
    cdef double* terms = scan.terms
    terms[0], terms[1] = left_weight, right_weight
    cdef double* own = terms + 2
    for k in range(n_classes):
        between = upto[k] - left[k]
        own[0], own[1], own[2] = left_weight + between, upto[k], right[k]
        own[3], own[4], own[5] = right_weight + between, left[k], right[k] + between
        own += 6
    take_xlogx(scan, terms, own - terms)
    cdef double cost = terms[0] + terms[1]
    for k in range(n_classes):
        own = terms + 2 + 6 * k
        cost += min(own[0] - terms[0] - own[1] - own[2], own[3] - terms[1] - own[4] - own[5])
    return cost


cdef inline void take_xlogx(const Scan* scan, double* terms, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    if scan.whole_terms == NULL and scan.vector:
        terms[n] = terms[n + 1] = terms[n + 2] = 0
        xlogx_many(True, terms, n)
    else:
        for i in range(n):
            terms[i] = any_xlogx(scan.whole_terms, terms[i])


cdef void search_blocks(Scan* scan, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    if stop - start == 1:
        search_block(scan, start)
        return
    cdef Py_ssize_t ends[3]
    ends[:] = [start, (start + stop) // 2, stop]
    cdef double bounds[2]
    bounds[:] = [lowest_cost(scan, start, ends[1]), lowest_cost(scan, ends[1], stop)]
    cdef int half = bounds[1] < bounds[0]  # The more promising half first: it lowers the limit.
    for _ in range(2):
        # The extra tolerance covers the bound's own rounding.
        if bounds[half] < scan.limit + scan.tolerance:
            search_blocks(scan, ends[half], ends[half + 1])
        half = 1 - half


cdef void search_block(Scan* scan, Py_ssize_t block) noexcept nogil:
    """Score each cut in a block, and note those that could be chosen."""
    cdef Py_ssize_t start = block * scan.block, position
    cdef double* left = <double*>memcpy(
        scan.left, scan.totals + block * (scan.n_classes + 1), scan.n_classes * sizeof(double))
    cdef uint32_t item
    cdef double cost
    for position in range(start, min(start + scan.block, scan.last + 1)):
        cost = cost_of(scan, left) if position >= scan.first and scan.entries[position] >> 31 else INFINITY
        if cost <= scan.limit and cost < INFINITY:
            if cost + scan.tolerance < scan.limit - 2 * scan.tolerance:
                scan.n_near_best = 0  # All that were noted are out of reach now.
            scan.near_best[scan.n_near_best] = Cut(cost, sum_of(left, scan.n_classes), position)
            scan.n_near_best, scan.limit = scan.n_near_best + 1, min(scan.limit, cost + scan.tolerance)
        item = scan.entries[position] & ITEM
        left[scan.labels[item]] += weight_of(scan.weights, item)


cdef inline double cost_of(const Scan* scan, const double* left) noexcept nogil:
    cdef int n_classes = scan.n_classes, k
    cdef Py_ssize_t n_left = 0, n_right = 0, on_left, on_right
    cdef double* terms = scan.terms
    cdef double cost = 0
    if scan.whole_terms != NULL and not scan.gini:
        for k in range(n_classes):
            on_left = <Py_ssize_t>left[k]
            on_right = <Py_ssize_t>scan.known[k] - on_left
            cost -= whole_xlogx(scan.whole_terms, on_left) + whole_xlogx(scan.whole_terms, on_right)
            n_left += on_left
            n_right += on_right
        return cost + whole_xlogx(scan.whole_terms, n_left) + whole_xlogx(scan.whole_terms, n_right)
    cdef double* right = terms + 2 + n_classes
    for k in range(n_classes):
        terms[2 + k], right[k] = left[k], max(scan.known[k] - left[k], 0.0)
    if scan.gini:
        return impurity_of(left, n_classes, True, NULL) + impurity_of(right, n_classes, True, NULL)
    terms[0], terms[1] = sum_of(left, n_classes), sum_of(right, n_classes)
    take_xlogx(scan, terms, 2 + 2 * n_classes)
    return terms[0] + terms[1] - sum_of(terms + 2, 2 * n_classes)
