"""Impurity, and the search for a node's best split: count tables in, a `Split` out. It never sees a row.

A search starts at a node, scores each feature's table by the feature's `Way`, and then chooses among the
candidates. Nothing here knows an algorithm by name: `Rules` says how they differ.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset
from libc.math cimport INFINITY, M_LN2, ceil, fabs, log2, sqrt

from cid3._native.branching cimport SHARED, STAYS
from cid3._native.impurity cimport (
    N_WHOLE_TERMS, any_xlogx, cut_entropy, impurity_of, rough_cuts, rough_error, row_entropies, whole_xlogx, xlogx,
)
from cid3._native.runtime cimport has_avx2, highest_bit, outgrown

import numpy as np

include "_search/cuts.pxi"
include "_search/groups.pxi"
include "_search/branches.pxi"
include "_search/two_way.pxi"

cdef enum:
    N_WHOLE_LOGS = 1024

NO_COSTS = np.empty((0, 0))

cdef double WHOLE_TERMS[N_WHOLE_TERMS]
cdef double WHOLE_LOGS[N_WHOLE_LOGS]
for whole in range(N_WHOLE_TERMS):
    WHOLE_TERMS[whole] = xlogx(whole)
for whole in range(1, N_WHOLE_LOGS):
    WHOLE_LOGS[whole] = log2(whole)


cdef inline double log2_of(Py_ssize_t n) noexcept nogil:
    return WHOLE_LOGS[n] if n < N_WHOLE_LOGS else log2(<double>n)


def impurities(const double[:, ::1] counts not None, bint gini=False):
    """The entropy in bits, or the Gini impurity, of each row of class weights."""
    result = np.zeros(counts.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t i
    cdef double total
    with nogil:
        for i in range(counts.shape[0] if counts.shape[1] else 0):
            total = sum_of(&counts[i, 0], counts.shape[1])
            if total > 0:
                out[i] = max(impurity_of(&counts[i, 0], counts.shape[1], gini, NULL), 0.0) / total
    return result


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
    """Their impurities times their weights, added up. Entropy also gives the sum of x log2 x over their totals."""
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


cdef inline const double* known_row(Search search, Table table) noexcept nogil:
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


cdef inline double gain_ratio_of(const Split* split) noexcept nogil:
    return split.gain / split.split_information if split.split_information > EPSILON else 0


cdef void drop_below_mean(Search search) noexcept nogil:
    """Gain ratio favours lopsided splits, so only gains that reach the mean compete."""
    cdef double total = 0
    cdef int n = 0, i
    cdef Split* split
    for i in range(search.n_candidates):
        if search.in_mean[search.candidates[i]]:
            total += search.splits[search.candidates[i]].gain
            n += 1
    if n == 0:
        search.n_candidates = 0
        return
    cdef double needed = total / n - search.rules.mean_margin
    n = 0
    for i in range(search.n_candidates):
        split = &search.splits[search.candidates[i]]
        split.verdict = Verdict.BELOW_MEAN if split.gain < needed else Verdict.CANDIDATE
        search.candidates[n] = split.feature
        n += split.gain >= needed
    search.n_candidates = n


cdef inline int first_of_best(Search search, bint by_ratio) noexcept nogil:
    """The earliest feature within EPSILON of the best candidate."""
    cdef const Split* split
    cdef double best = -INFINITY
    cdef int first = search.n_features, i
    for i in range(search.n_candidates):
        split = &search.splits[search.candidates[i]]
        best = max(best, gain_ratio_of(split) if by_ratio else split.gain)
    for i in range(search.n_candidates):
        split = &search.splits[search.candidates[i]]
        first = min(first, split.feature | -((gain_ratio_of(split) if by_ratio else split.gain) < best - EPSILON)
                    & 0x7fffffff)
    return first


@cython.final
cdef class Search:
    """One thread's search, for nodes of up to `n_columns` classes. `rules` is a `cid3.fit.rules.Rules`.

    With `scores_all`, features that cannot win are scored to the end too, for a gain table.
    """

    def __cinit__(self, rules, int n_columns, bint vector=False, bint scores_all=False):
        self.rules, self.ways, self.in_mean = dict(rules._asdict(), root_variance=0), rules.ways, rules.in_mean
        self.costs = NO_COSTS if rules.costs is None else rules.costs
        self.vector, self.scores_all = vector and has_avx2(), scores_all
        self.n_features, self.memory = self.ways.shape[0], Memory()
        self.splits = <Split*>self.memory.take(self.n_features, sizeof(Split))
        self.candidates = <int32_t*>self.memory.take(self.n_features, sizeof(int32_t))
        self.totals = <double*>self.memory.take(width_for(n_columns), sizeof(double))
        self.known = <double*>self.memory.take(width_for(n_columns), sizeof(double))
        self.left = <double*>self.memory.take(width_for(n_columns), sizeof(double))
        self.spare = <double*>self.memory.take(width_for(n_columns), sizeof(double))
        self.most_columns = n_columns
        for feature in range(self.n_features):
            self.splits[feature] = Split(0, 0, 0, 0, Verdict.ONE_VALUE, feature, 0, 0, False, SHARED, STAYS)

    cdef void start(self, const double* columns, int n_columns, double total, bint whole,
                    double squared_error) noexcept nogil:
        """Begin a node with these class weights or, for a numeric target, this sum of deviations from the mean."""
        cdef Py_ssize_t k
        self.n_columns, self.width = n_columns, width_for(n_columns)
        for k in range(self.width - 4, self.width):
            self.totals[k] = 0
        self.totals[0] = total
        for k in range(n_columns):
            self.totals[k + 1] = columns[k]
        self.whole_terms = &WHOLE_TERMS[0] if whole else NULL
        self.impurity = impurity_of_rows(self, self.totals, 1, &self.total_term)
        if self.rules.impurity == Impurity.VARIANCE:
            self.impurity = squared_error
        self.scale = self.impurity if self.rules.two_way and self.impurity > 0 else total
        self.tolerance = EPSILON * self.scale
        self.cut_bit_price = self.group_bit_price = self.rules.charges_choice
        if self.rules.two_way:
            self.cut_bit_price = self.rules.cut_charge * M_LN2 * self.impurity / total
            self.group_bit_price = self.rules.group_charge * M_LN2 * self.impurity / total
        self.best_gain, self.n_candidates, self.unbeatable = -INFINITY if self.rules.two_way else 0, 0, self.n_features
        for k in range(self.n_features if self.scores_all else 0):
            reject(self, k, Verdict.ONE_VALUE)

    cdef int score_tables(self, const double[:, ::1] counts, const Span* spans, int n_spans) except -1 nogil:
        """Score a stack of count tables."""
        cdef Table table
        cdef int i
        for i in range(n_spans):
            table = Table(&counts[spans[i].start, 0], spans[i].n_values, spans[i].feature)
            if table.n_values + (self.rules.two_way and table.rows[0] > 0) < 2 or table.feature > self.unbeatable:
                continue
            if self.ways[table.feature] == Way.BY_VALUE:
                score_values(self, table)
                continue
            make_room(self, table.n_values + 1)
            if self.rules.two_way:
                score_two_ways(self, table)
            elif self.ways[table.feature] == Way.BY_CUT:
                score_cuts(self, table)
            else:
                score_groups(self, table)
        return 0

    cdef uint32_t score_lanes(self, const int32_t[:, :, ::1] counts, const int32_t* features, const int32_t* arities,
                              int n_lanes, uint32_t skipped) noexcept nogil:
        """Score whole counts[class, value, lane] by entropy and BY_VALUE. Returns the lanes that hold one value."""
        cdef uint32_t single = 0
        cdef int32_t large = <int32_t>min(max(ceil(self.rules.min_leaf - EPSILON), 1.0), 2e9)
        cdef int lane
        for lane in range(n_lanes):
            if not skipped >> lane & 1 and features[lane] < self.unbeatable:
                single |= <uint32_t>score_lane(self, features[lane], &counts[0, 1, lane], arities[lane], large) << lane
        return single

    cdef void score_sparse(self, int feature, const double[::1] cells, const double[::1] branches,
                           const double[::1] known) noexcept nogil:
        """Score BY_VALUE from a table's margins and its cells that are not 0, for one that is nearly all zeros.

        For Gini impurity, each cell comes divided by the square root of its branch's weight.
        """
        cdef bint gini = self.rules.impurity == Impurity.GINI
        cdef double branch_terms = 0, cell_terms = 0, weight = 0
        cdef Py_ssize_t n_large = 0, i
        for i in range(branches.shape[0]):
            weight += branches[i]
            branch_terms += any_xlogx(self.whole_terms, branches[i])
            n_large += branches[i] >= self.rules.min_leaf - EPSILON
        for i in range(cells.shape[0]):
            cell_terms += cells[i] * cells[i] if gini else any_xlogx(self.whole_terms, cells[i])
        cdef double before = impurity_of(&known[0], known.shape[0], gini, self.whole_terms)
        cdef double after = (weight if gini else branch_terms) - cell_terms
        if n_large >= 2:
            offer(self, feature, max(before - after, 0.0), 0, branch_terms, weight)
        elif branches.shape[0] >= 2:
            reject(self, feature, Verdict.SMALL_BRANCHES)

    cdef double cut_limit(self, double before, double penalty) noexcept nogil:
        """The cost above which a two-way split of known rows with the impurity `before` cannot be chosen."""
        if self.scores_all:
            return INFINITY
        if self.rules.by_ratio:
            return before - penalty + self.tolerance if self.rules.charges_choice else INFINITY
        return before - penalty - self.best_gain * self.scale + 3 * self.tolerance

    cdef void offer_cut(self, int feature, const Cut* cut, double before, double penalty,
                        double known) noexcept nogil:
        """Enter a two-way split, which `penalty` is held against."""
        cdef double terms = 0, removed = max(before - cut.cost, 0.0), best_gain = self.best_gain
        if self.rules.by_ratio or self.scores_all:
            terms = any_xlogx(self.whole_terms, cut.left_weight) + any_xlogx(self.whole_terms, known - cut.left_weight)
        cdef Split* split = offer(self, feature, removed, penalty, terms, known)
        split.position = cut.position
        if self.rules.charges_choice and split.gain <= EPSILON:
            split.verdict, self.best_gain = Verdict.BELOW_PENALTY, best_gain
            self.n_candidates -= 1

    cdef bint best_for_objective(self, Table table, const int32_t* classes) except -1 nogil:
        """Put into `splits` the feature's split of least impurity and cost of errors together. False if it has none.

        `classes` are those of the columns, or NULL for a numeric target. This and the next two are for trials.
        """
        cdef bint scores_all = self.scores_all
        make_room(self, table.n_values + 1)
        self.classes, self.scores_all, self.n_candidates = classes, True, 0
        score_two_ways(self, table)
        self.classes, self.scores_all = NULL, scores_all
        return self.n_candidates

    cdef bint cut_at(self, Table table, Py_ssize_t position) except -1 nogil:
        """The same for its cut after that many values."""
        cdef bint scores_all = self.scores_all
        make_room(self, table.n_values + 1)
        self.scores_all, self.n_candidates = True, 0
        if 0 < position < table.n_values:
            score_sided_cuts(self, table, Positions(position, position))
        self.scores_all = scores_all
        return self.n_candidates

    cdef bint middle_cut(self, Table table) except -1 nogil:
        """The same for its admissible cut that divides the known weight most evenly."""
        return self.cut_at(table, middle_position(self, table))

    cdef double saving(self, Table table, const Split* split, const int32_t* classes,
                       int32_t* branch_of_value) noexcept nogil:
        """By how much a two-way split lowers the impurity times weight and, for classes, the cost of errors."""
        cdef Py_ssize_t i
        if classes == NULL:
            return split.removed
        self.assign_branches(table, split, branch_of_value)
        clear_row(self.left, self.width)
        add_rows(self.left, table.rows, split.gap_branch == 0, self.width)
        for i in range(table.n_values):
            add_rows(self.left, table.rows + (i + 1) * self.width, branch_of_value[i] == 0, self.width)
        return self.impurity + error_cost(self, classes, self.totals) - objective_of_cut(self, classes, self.left)

    cdef int choose(self) noexcept nogil:
        """The feature whose entry in `splits` wins, or NO_SPLIT."""
        if self.rules.by_ratio:
            drop_below_mean(self)
        if self.n_candidates == 0:
            return NO_SPLIT
        cdef const Split* best = &self.splits[first_of_best(self, True) if self.rules.by_ratio
                                              else first_of_best(self, False)]
        if best.gain < self.rules.min_gain - EPSILON:
            return NO_SPLIT
        return NO_SPLIT if self.rules.by_ratio and gain_ratio_of(best) <= self.rules.min_ratio else best.feature

    cdef int assign_branches(self, Table table, const Split* split, int32_t* branch_of_value) noexcept nogil:
        """Say which branch each of the table's values takes, and return the number of branches.

        The search must have been started at the table's node.
        """
        cdef Py_ssize_t i
        if self.ways[table.feature] == Way.BY_GROUPS and not split.tests_gaps:
            assign_groups(self, table, split, branch_of_value)
            return 2
        cdef bint cut = self.ways[table.feature] != Way.BY_VALUE
        for i in range(table.n_values):
            branch_of_value[i] = i >= split.position if cut else i
        return 2 if cut else table.n_values

    @property
    def uses_avx2(self):
        return self.vector

    @property
    def root_variance(self):
        """Of a numeric target in the whole table, which tells when a node is pure. 0 until it is set."""
        return self.rules.root_variance

    @root_variance.setter
    def root_variance(self, double variance):
        self.rules.root_variance = variance

    def stop_reason(self, const double[::1] counts not None, int depth):
        """Why a node with these counts is a leaf whatever its features offer; NO_STOP if it may be split."""
        if counts.shape[0] < (3 if self.rules.impurity == Impurity.VARIANCE else 1):
            raise ValueError("The counts are too few.")
        return reason_to_stop(&self.rules, &counts[0], counts.shape[0], depth)

    def best_split(self, tables, double squared_error=0):
        """The winning feature, or None, and each feature's `Split` with the `branches` that its values take.

        `tables` has one count table for each feature: a row for the missing values, then one for each value that
        the node holds, in order; a column for each class or, for a numeric target, two: the weight, and the sum
        of weight times (target - the node's mean).
        """
        stacks = [self._padded(table) for table in tables]
        cdef const double[:, ::1] counts = stacks[0]
        cdef const double[::1] totals = stacks[0].sum(axis=0)
        cdef Span span
        cdef int32_t[::1] branches
        if len(stacks) != self.n_features or not totals[0] > 0:
            raise ValueError("There must be a table for each feature, and some weight in it.")
        whole = self.rules.impurity != Impurity.VARIANCE and totals[0] < 2.0**53 and all(
            [(stack == stack.round()).all() for stack in stacks])
        self.start(&totals[1], self.most_columns, totals[0], whole, squared_error)
        for feature, counts in enumerate(stacks):
            reject(self, feature, Verdict.ONE_VALUE)
            span = Span(0, counts.shape[0] - 1, feature)
            self.score_tables(counts, &span, 1)
        winner, splits = self.choose(), []
        for feature, counts in enumerate(stacks):
            branches = np.zeros(counts.shape[0], np.int32)
            if self.splits[feature].verdict > Verdict.OUTSCORED:
                self.assign_branches(
                    Table(&counts[0, 0], counts.shape[0] - 1, feature), &self.splits[feature], &branches[0])
            splits.append(dict(self.splits[feature], branches=np.asarray(branches)[:counts.shape[0] - 1]))
        return None if winner == NO_SPLIT else winner, splits

    def _padded(self, table):
        stack = np.zeros((max(len(table), 1), width_for(self.most_columns)))
        numeric = self.rules.impurity == Impurity.VARIANCE
        stack[:, 1 - numeric:self.most_columns + 1] = table
        if not numeric:
            stack[:, 0] = stack.sum(axis=1)
        if not (np.isfinite(stack).all() and (stack[:, 0] if numeric else stack).min() >= 0 and stack[1:, 0].all()):
            raise ValueError("A count table holds finite weights, and some for each value.")
        return stack
