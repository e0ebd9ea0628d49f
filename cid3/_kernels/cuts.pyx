"""Finds each numeric feature's best cut without scoring most cuts, and with the full scan's result.

A cut's cost is the impurity left on its two sides, times their weight. One pass over the sorted list
notes the class totals at the end of each block. From the totals at two block ends, `lowest_cost` bounds
the cost of every cut between them, so halving the list leaves only a few blocks to be read row by row.
"""

from libc.math cimport INFINITY, log2
from libc.stdint cimport int32_t, uint16_t, uint32_t
from libc.stdio cimport snprintf
from libc.stdlib cimport strtod
from libc.string cimport memset

from cid3._kernels.columns cimport Column, number_at
from cid3._kernels.nodes cimport sum_of
from cid3._kernels.packet cimport ITEM, Layout, class_start, list_of, row_of, weight_of
from cid3._kernels.runtime cimport EPSILON, beat, reserve
from cid3._kernels.screen cimport screen_lists
from cid3._kernels.vector cimport count_blocks, xlogx_many
from cid3._kernels.window cimport Window, admissible, least_side
from cid3._kernels.work cimport (
    BELOW_PENALTY, BY_C45, BY_GAIN, CANDIDATE, COUNTS, LABELS, NEAR_BEST, ONE_VALUE, OUTSCORED, SMALL_BRANCHES,
    TERMS, Score, impurity_of, tabled_xlogx, whole_xlogx,
)

cdef enum:
    FEW_POSITIONS = 8


cdef struct Cut:
    double cost
    double left_weight
    Py_ssize_t position  # how many entries go left

cdef struct Scan:
    const Packet* packet
    const uint32_t* entries
    const uint16_t* labels
    const double* table
    bint gini, vector
    int n_classes
    Py_ssize_t n, block, n_blocks
    double* totals  # for each block end: the class weights so far, then the new values so far
    const double* known  # the last row of totals
    double* left  # scratch, like the next three
    double* right
    double* spare
    double* terms
    Py_ssize_t first, last  # the positions that leave enough weight on both sides, and passed the screen
    double tolerance
    double limit  # A cut that costs more cannot be chosen.
    Cut* near_best
    Py_ssize_t n_near_best


cdef int score_numeric(Work* work, const Packet* packet, double best_gain) except -1 nogil:
    """`best_gain` is the most that a categorical feature offers."""
    cdef const Layout* layout = work.layout
    cdef int n_classes = packet.n_classes, k, j
    cdef uint16_t* labels = <uint16_t*>reserve(&work.scratch[<int>LABELS], 2 * packet.n)
    cdef Py_ssize_t item
    for k in range(n_classes):
        for item in range(class_start(packet, k), packet.class_end[k]):
            labels[item] = k

    cdef Scan scan
    scan.packet = packet
    scan.labels = labels
    scan.table = work.table if packet.weights == NULL else NULL
    scan.gini, scan.vector = work.rules.gini, work.rules.vector
    scan.n_classes = n_classes
    scan.block = max(16 if packet.n < 1024 else 32 if packet.n < 32768 else 64, (n_classes + 7) & ~7)
    scan.totals = <double*>reserve(
        &work.scratch[<int>COUNTS], 8 * (packet.n // scan.block + 4) * (n_classes + 1))
    scan.left = <double*>reserve(&work.scratch[<int>TERMS], 8 * (9 * n_classes + 8))
    scan.right = scan.left + n_classes
    scan.spare = scan.right + n_classes
    scan.terms = scan.spare + n_classes
    scan.near_best = <Cut*>reserve(&work.scratch[<int>NEAR_BEST], sizeof(Cut) * packet.n)
    scan.tolerance = EPSILON * packet.total
    cdef const Window* windows = screen_lists(work, packet, &best_gain)
    cdef Score* score
    for j in range(layout.n_numeric):
        score = &work.scores[layout.features[layout.n_narrow + layout.n_broad + j]]
        if windows != NULL and windows[j].first > windows[j].last:
            score.verdict = OUTSCORED
            continue
        scan.entries, scan.n = list_of(packet, j), packet.n_known[j]
        score_list(work, &scan, score, best_gain, &windows[j] if windows != NULL else NULL)
        if score.verdict == CANDIDATE:
            best_gain = max(best_gain, score.gain)
        beat(&work.pulse, packet.n)
    return 0


cdef void score_list(const Work* work, Scan* scan, Score* score, double best_gain,
                     const Window* screened) noexcept nogil:
    cdef double total = scan.packet.total, penalty = 0
    score[0] = Score(0, 0, 0, ONE_VALUE)
    add_up_blocks(scan)
    if scan.known[scan.n_classes] < 2:
        return
    cdef double known = sum_of(scan.known, scan.n_classes)
    cdef Window ends = admissible(scan.packet, scan.entries, scan.n, least_side(&work.rules, known))
    scan.first, scan.last = ends.first, ends.last
    cdef double n_cuts = 0
    if scan.first <= scan.last:
        n_cuts = values_before(scan, scan.last + 1) - values_before(scan, scan.first)
    if n_cuts == 0:
        score.verdict = SMALL_BRANCHES
        return

    cdef double before = work.impurity
    if scan.n < scan.packet.n:
        before = impurity_of(scan.known, scan.n_classes, scan.gini, scan.table)
    scan.limit = INFINITY
    if work.rules.choice == BY_C45:
        penalty = log2(n_cuts)
    if not work.rules.score_all:
        if work.rules.choice == BY_C45:
            scan.limit = before - penalty + scan.tolerance
        elif work.rules.choice == BY_GAIN:
            scan.limit = before - best_gain * total + 3 * scan.tolerance
    scan.n_near_best = 0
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
    if chosen == NULL:
        score.verdict = OUTSCORED
        return
    score.cut = chosen.position
    score.gain = (max(before - chosen.cost, 0.0) - penalty) / total
    score.verdict = BELOW_PENALTY if work.rules.choice == BY_C45 and score.gain <= EPSILON else CANDIDATE
    cdef double parts[3]
    parts[:] = [chosen.left_weight, known - chosen.left_weight, total - known]
    score.split_information = impurity_of(parts, 3, False, scan.table) / total


cdef void add_up_blocks(Scan* scan) noexcept nogil:
    cdef int n_classes = scan.n_classes, k
    cdef Py_ssize_t width = n_classes + 1, done = 0, b, i, n_new
    cdef const double* weights = scan.packet.weights
    cdef double* row
    cdef double* partial = scan.left  # Four sets of sums, so that one addition need not wait for another.
    cdef uint32_t item
    scan.n_blocks = (scan.n + scan.block - 1) // scan.block
    scan.known = scan.totals + scan.n_blocks * width
    for k in range(width):
        scan.totals[k] = 0
    if scan.vector and weights == NULL and 2 <= n_classes <= 4:
        done = scan.n // scan.block
        count_blocks(scan.entries, done, scan.block, scan.packet.class_end, n_classes, scan.totals)
    for b in range(done, scan.n_blocks):
        memset(partial, 0, 8 * 4 * n_classes)
        n_new = 0
        for i in range(b * scan.block, min((b + 1) * scan.block, scan.n)):
            item = scan.entries[i] & ITEM
            n_new += scan.entries[i] >> 31
            partial[4 * scan.labels[item] + (i & 3)] += weights[item] if weights != NULL else 1.0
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
    if scan.table == NULL and scan.vector:
        terms[n] = terms[n + 1] = terms[n + 2] = 0
        xlogx_many(terms, terms, n)
    else:
        for i in range(n):
            terms[i] = tabled_xlogx(scan.table, terms[i])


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
    """Along a run of one class the cost is concave: if both ends cost too much, so does every cut inside."""
    cdef int n_classes = scan.n_classes, k, label
    cdef const double* row = scan.totals + block * (n_classes + 1)
    cdef Py_ssize_t start = block * scan.block, stop = min(start + scan.block, scan.n), end
    cdef double* left = scan.left
    for k in range(n_classes):
        left[k] = row[k]
    if scan.last - scan.first < FEW_POSITIONS or 4 * (row[2 * n_classes + 1] - row[n_classes]) <= stop - start:
        try_each(scan, left, start, min(stop, scan.last + 1))  # Screening or ties have left few cuts.
        return
    cdef double start_cost = cost_of(scan, left), end_cost, before_run
    while start < stop:
        label = scan.labels[scan.entries[start] & ITEM]
        before_run = left[label]
        if start_cost <= scan.limit and is_cut(scan, start):
            note(scan, start, start_cost, left)
        end = start
        while end < stop and scan.labels[scan.entries[end] & ITEM] == label:
            left[label] += weight_of(scan.packet, scan.entries[end] & ITEM)
            end += 1
        end_cost = cost_of(scan, left)
        if end > start + 1 and min(start_cost, end_cost) <= scan.limit:
            for k in range(n_classes):
                scan.spare[k] = left[k]
            scan.spare[label] = before_run + weight_of(scan.packet, scan.entries[start] & ITEM)
            try_each(scan, scan.spare, start + 1, end)
        start, start_cost = end, end_cost


cdef void try_each(Scan* scan, double* left, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t position
    cdef uint32_t item
    cdef double cost
    for position in range(start, stop):
        if is_cut(scan, position):
            cost = cost_of(scan, left)
            if cost <= scan.limit:
                note(scan, position, cost, left)
        item = scan.entries[position] & ITEM
        left[scan.labels[item]] += weight_of(scan.packet, item)


cdef inline bint is_cut(const Scan* scan, Py_ssize_t position) noexcept nogil:
    return scan.first <= position <= scan.last and scan.entries[position] >> 31


cdef inline void note(Scan* scan, Py_ssize_t position, double cost, const double* left) noexcept nogil:
    if cost + scan.tolerance < scan.limit - 2 * scan.tolerance:
        scan.n_near_best = 0  # All that were noted are out of reach now.
    scan.near_best[scan.n_near_best] = Cut(cost, sum_of(left, scan.n_classes), position)
    scan.n_near_best += 1
    scan.limit = min(scan.limit, cost + scan.tolerance)


cdef inline double cost_of(const Scan* scan, const double* left) noexcept nogil:
    cdef int n_classes = scan.n_classes, k
    cdef Py_ssize_t n_left = 0, n_right = 0, on_left, on_right
    cdef double* terms = scan.terms
    cdef double cost = 0
    if scan.table != NULL and not scan.gini:
        for k in range(n_classes):
            on_left = <Py_ssize_t>left[k]
            on_right = <Py_ssize_t>scan.known[k] - on_left
            cost -= whole_xlogx(scan.table, on_left) + whole_xlogx(scan.table, on_right)
            n_left += on_left
            n_right += on_right
        return cost + whole_xlogx(scan.table, n_left) + whole_xlogx(scan.table, n_right)
    cdef double* right = terms + 2 + n_classes
    for k in range(n_classes):
        terms[2 + k], right[k] = left[k], max(scan.known[k] - left[k], 0.0)
    if scan.gini:
        return impurity_of(left, n_classes, True, NULL) + impurity_of(right, n_classes, True, NULL)
    terms[0], terms[1] = sum_of(left, n_classes), sum_of(right, n_classes)
    take_xlogx(scan, terms, 2 + 2 * n_classes)
    return terms[0] + terms[1] - sum_of(terms + 2, 2 * n_classes)


cdef double threshold_of(const Work* work, const Packet* packet, int feature) noexcept nogil:
    """The midpoint of the feature's chosen cut, to 12 digits where that still lies in the gap."""
    cdef const Layout* layout = work.layout
    cdef const Column* column = &layout.columns[feature]
    cdef const uint32_t* entries = list_of(packet, layout.places[feature].at)
    cdef int32_t cut = work.scores[feature].cut
    cdef double low = number_at(column, row_of(layout, packet, entries[cut - 1] & ITEM)) + 0.0
    cdef double high = number_at(column, row_of(layout, packet, entries[cut] & ITEM))
    cdef double middle = low / 2 + high / 2
    cdef char digits[40]
    snprintf(digits, sizeof(digits), "%.11e", middle)
    cdef double rounded = strtod(digits, NULL)
    return (rounded if low <= rounded < high else middle if low <= middle < high else low) + 0.0
