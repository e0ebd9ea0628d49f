"""Impurity, and the search for a node's best split: counts in, a `Split` out. All scoring is here.

A search starts at a node, scores each feature by the feature's `Way`, and then chooses among the candidates. Most
features come as count tables; the others as lanes, sorted lists or the ranks of a small node. Nothing here knows an
algorithm by name: `Rules` says how they differ.
"""

cimport cython
from libc.math cimport INFINITY, M_LN2, ceil, fabs, sqrt

from cid3._native.branching cimport SHARED, STAYS
from cid3._native.impurity cimport impurity_of, rough_cuts, rough_error
from cid3._native.linked_tree cimport MEAN, N_MOMENTS, SQUARED_ERROR, WEIGHT
from cid3._native.runtime cimport EPSILON, beat, error_of, has_avx2, sum_of

import numpy as np

# Each of these uses only those before it.
include "_search/scoring.pxi"
include "_search/cuts.pxi"
include "_search/groups.pxi"
include "_search/two_way.pxi"
include "_search/branches.pxi"
include "_search/list_screen.pxi"
include "_search/lists.pxi"
include "_search/small_nodes.pxi"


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


cpdef Bounds narrowed(Bounds bounds, double answer, double other) noexcept nogil:
    """Narrow a node's bounds to its own side of the midpoint between its answer and another node's."""
    if answer < other:
        return Bounds(bounds.lower, min(bounds.upper, answer / 2 + other / 2))
    return Bounds(max(bounds.lower, answer / 2 + other / 2), bounds.upper)


cdef inline double answer_of(Search search, const double* counts) noexcept nogil:
    """Give the figure of a node that a monotone tree keeps in order."""
    return counts[<int>MEAN] if search.rules.impurity == Impurity.VARIANCE else counts[1] / (counts[0] + counts[1])


cdef inline int score_table(Search search, CountTable table) except -1 nogil:
    if table.n_values + (search.rules.two_way and table.rows[0] > 0) < 2 or table.feature > search.unbeatable:
        return 0
    if search.ways[table.feature] == Way.BY_VALUE:
        score_values(search, table)
        return 0
    make_room(search, table.n_values + 1)
    if search.rules.two_way:
        return score_two_ways(search, table)
    if search.ways[table.feature] == Way.BY_GROUPS:
        return score_groups(search, table)
    score_cuts(search, table)
    return 0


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
    if search.n_candidates == 1:
        return search.candidates[0]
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
    """One thread's search, for nodes of up to `n_columns` classes. `rules` is a `cid3.fit.rules.SearchRules`.

    With `scores_all`, features that cannot win are scored to the end too, for a gain table.
    """

    def __cinit__(self, rules, int n_columns, bint vector=False, bint scores_all=False):
        self.rules, self.ways, self.in_mean = dict(rules._asdict(), root_variance=0), rules.ways, rules.in_mean
        self.costs = None if rules.costs is None else Costs(rules.costs)
        self.signs, self.is_monotone = rules.signs, rules.signs is not None
        self.bounds = Bounds(-INFINITY, INFINITY)
        self.vector, self.scores_all = vector and has_avx2(), scores_all
        self.n_features, self.most_columns, self.memory = self.ways.shape[0], n_columns, Memory()
        self.least_rows = <int32_t>min(max(ceil(self.rules.min_leaf - EPSILON), 1.0), 2e9)
        self.splits = <Split*>self.memory.take(self.n_features, sizeof(Split))
        self.candidates = <int32_t*>self.memory.take(self.n_features, sizeof(int32_t))
        self.ceilings = <double*>self.memory.take((SMALL_ROWS + 3) * 2 * (self.n_features + ABREAST), sizeof(double))
        self.totals = <double*>self.memory.take(width_for(n_columns), sizeof(double))
        self.known = <double*>self.memory.take(width_for(n_columns), sizeof(double))
        self.left = <double*>self.memory.take(width_for(n_columns), sizeof(double))
        self.spare = <double*>self.memory.take(3 * width_for(n_columns), sizeof(double))
        for feature in range(self.n_features):
            self.splits[feature] = Split(0, 0, 0, 0, Verdict.ONE_VALUE, feature, 0, 0, False, SHARED, STAYS)

    cdef Stop stop_at(self, const double* counts, int n_counts, Py_ssize_t n_rows, int depth) noexcept nogil:
        """Say why a node must be a leaf, from its class weights or its weight, mean and squared error."""
        cdef const Rules* rules = &self.rules
        cdef bint numeric = rules.impurity == Impurity.VARIANCE
        cdef double weight = counts[<int>WEIGHT] if numeric else sum_of(counts, n_counts)
        if (counts[<int>SQUARED_ERROR] <= rules.pure_share * rules.root_variance * weight if numeric
                else error_of(counts, n_counts) <= EPSILON):
            return Stop.PURE
        if depth >= rules.max_depth:
            return Stop.MAX_DEPTH
        return Stop.FEW_ROWS if weight < rules.min_weight or n_rows < rules.min_rows else Stop.NO_STOP

    cdef void start(self, const double* columns, int n_columns, double total, bint whole,
                    double squared_error) noexcept nogil:
        """Begin a node with these class weights or, for a numeric target, this one sum of deviations."""
        cdef bint numeric = self.rules.impurity == Impurity.VARIANCE
        cdef Py_ssize_t k
        self.n_columns, self.width = n_columns, width_for(0 if numeric else n_columns)
        clear_row(self.totals, self.width)
        self.totals[0] = total
        for k in range(n_columns):
            self.totals[k + 1] = columns[k]
        self.whole_terms = &WHOLE_TERMS[0] if whole else NULL
        self.impurity = squared_error if numeric else impurity_of_rows(self, self.totals, 1, &self.total_term)
        self.scale = self.impurity if self.rules.two_way and self.impurity > 0 else total
        self.tolerance = EPSILON * self.scale
        self.cut_bit_price = self.group_bit_price = self.rules.charges_choice
        cdef double unit = total if self.rules.charges_in_bits else self.impurity
        if self.rules.two_way:
            self.cut_bit_price = self.rules.cut_charge * M_LN2 * unit / total
            self.group_bit_price = self.rules.group_charge * M_LN2 * unit / total
        self.best_gain, self.n_candidates, self.unbeatable = -INFINITY if self.rules.two_way else 0, 0, self.n_features

    cdef void set_bounds(self, Bounds bounds, const double* counts) noexcept nogil:
        """Refuse the splits of the node just started, which has these counts, that would leave its bounds."""
        cdef double shift = self.totals[self.n_columns] / self.totals[0] - answer_of(self, counts)
        self.least_step = EPSILON * (sqrt(self.rules.root_variance) if self.rules.impurity == Impurity.VARIANCE else 1)
        self.bounds = Bounds(bounds.lower + shift + self.least_step / 4, bounds.upper + shift - self.least_step / 4)

    cdef Bounds child_bounds(self, Bounds bounds, int feature, const double* child,
                             const double* sibling) noexcept nogil:
        """Hand a node's bounds down through a cut of this feature, given the two children's counts."""
        return narrowed(bounds, answer_of(self, child), answer_of(self, sibling)) if self.signs[feature] else bounds

    cdef int score_tables(self, const CountTable* tables, int n_tables) except -1 nogil:
        """Score count tables, and enter each feature's best split as a candidate if it could win."""
        cdef int i
        for i in range(n_tables):
            if self.ways[tables[i].feature] != Way.BY_GROUPS:
                score_table(self, tables[i])
        for i in range(n_tables):  # Groups take longest, and most are ruled out once a good split is known.
            if self.ways[tables[i].feature] == Way.BY_GROUPS:
                score_table(self, tables[i])
        return 0

    cdef bint takes_lanes(self) noexcept nogil:
        return self.whole_terms != NULL and self.rules.impurity == Impurity.ENTROPY

    cdef uint32_t score_lanes(self, const int32_t* counts, const int32_t* features, const int32_t* arities,
                              int n_lanes, uint32_t skipped) noexcept nogil:
        """Score counts[class, value, lane] BY_VALUE, if it `takes_lanes`. Returns the lanes that hold one value."""
        cdef uint32_t single = 0
        cdef int lane
        for lane in range(n_lanes):
            if not skipped >> lane & 1 and features[lane] < self.unbeatable:
                single |= <uint32_t>score_lane(self, features[lane], counts + LANES + lane, arities[lane]) << lane
        return single

    cdef int score_lists(self, const SortedLists* lists, Pulse* pulse) except -1 nogil:
        """Score lists of one kind, under rules that share gaps: either all BY_CUT, or all BY_VALUE."""
        cdef Py_ssize_t j
        if self.ways[lists.features[0]] == Way.BY_VALUE:
            for j in range(lists.n_lists):
                score_listed_values(self, lists, j)
            return beat(pulse, lists.n_lists * lists.n_items)
        if self.list_search is None:
            with gil:
                self.list_search = ListSearch(lists.n_lists, self.most_columns)
        return (<ListSearch>self.list_search).score(self, lists, pulse)

    cdef int next_rival(self, const SmallNode* node, int scored) noexcept nogil:
        """Search a small node until a feature's table is needed, and return that feature; -1 once the search is over.

        `scored` is the feature whose table has just been scored, or -1 to begin.
        """
        if node.n_rows == 2:
            return search_two_rows(self, node) if scored < 0 else -1
        cdef int feature = scored if scored >= 0 else bound_small_node(self, node), lane
        cdef bint has_twin
        while feature >= 0:
            lane = node.n_cut_lanes + node.lane_of[feature]
            if lane >= node.n_cut_lanes and feature != scored:
                break
            has_twin = lane + 1 < node.n_cut_lanes and node.features[lane + 1] == feature
            if feature != scored:
                offer_small_cut(self, node, lane, has_twin)
            self.ceilings[lane] = self.ceilings[lane + has_twin] = NO_CEILING
            feature = likeliest_rival(self, node, self.choose())
        return feature

    cdef const Split* choose(self) noexcept nogil:
        """The winning split, which lasts until its feature is scored again; NULL if the node is to be a leaf."""
        if self.rules.by_ratio:
            drop_below_mean(self)
        if self.n_candidates == 0:
            return NULL
        cdef const Split* best = &self.splits[first_of_best(self, True) if self.rules.by_ratio
                                              else first_of_best(self, False)]
        if not self.gains_enough(best) or (self.rules.by_ratio and gain_ratio_of(best) <= self.rules.min_ratio):
            return NULL
        return best

    cdef bint gains_enough(self, const Split* split) noexcept nogil:
        return split.gain >= self.rules.min_gain - EPSILON and split.removed + self.tolerance >= self.rules.min_removed

    cdef int assign_branches(self, CountTable table, const Split* split, int32_t* branch_of_value) noexcept nogil:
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

    cdef const Split* offer_of(self, CountTable table, const int32_t* classes) except? NULL nogil:
        """A feature's best two-way split, whatever the others offer, or NULL. This and the next three serve trials.

        Given the `classes` of the columns, it is the split of least impurity and cost of errors together.
        """
        make_room(self, table.n_values + 1)
        self.classes, self.best_gain, self.n_candidates = classes, -INFINITY, 0
        if table.n_values + (table.rows[0] > 0) >= 2:
            score_two_ways(self, table)
        self.classes = NULL
        return &self.splits[table.feature] if self.n_candidates else NULL

    cdef const Split* cut_at(self, CountTable table, Py_ssize_t position) except? NULL nogil:
        """A feature's two-way cut after that many values, or NULL if that is not admissible."""
        make_room(self, table.n_values + 1)
        self.best_gain, self.n_candidates = -INFINITY, 0
        if 0 < position < table.n_values:
            score_sided_cuts(self, table, Positions(position, position))
        return &self.splits[table.feature] if self.n_candidates else NULL

    cdef Py_ssize_t middle_position(self, CountTable table) noexcept nogil:
        """The lowest of the admissible cuts that divide the known weight most evenly, or 0."""
        cdef Positions first = sided_positions(self, table, 0), second = sided_positions(self, table, 1)
        cdef double known = self.totals[0] - table.rows[0], least = INFINITY, left
        cdef Py_ssize_t position
        for is_second_pass in range(2):
            left = 0
            for position in range(1, table.n_values):
                left += table.rows[position * self.width]
                if first.first <= position <= first.last or second.first <= position <= second.last:
                    least = min(least, fabs(2 * left - known))
                    if is_second_pass and fabs(2 * left - known) <= least + EPSILON * self.totals[0]:
                        return position
        return 0

    cdef double saving(self, CountTable table, const Split* split, const int32_t* classes,
                       const int32_t* branch_of_value) noexcept nogil:
        """Say by how much a two-way split lowers the impurity times weight and, for classes, the cost of errors."""
        cdef Py_ssize_t i
        if classes == NULL:
            return split.removed
        clear_row(self.left, self.width)
        add_rows(self.left, table.rows, split.gap_branch == 0, self.width)
        for i in range(table.n_values):
            add_rows(self.left, table.rows + (i + 1) * self.width, branch_of_value[i] == 0, self.width)
        self.classes = classes
        cdef double saved = self.impurity + error_cost(self, self.totals) - cost_of_cut(self, self.left, self.totals)
        self.classes = NULL
        return saved

    @property
    def loss(self):
        """The impurity times weight of the node being searched."""
        return self.impurity

    def split_of(self, int feature):
        """What a feature last offered."""
        return self.splits[range(self.n_features)[feature]]

    @property
    def uses_avx2(self):
        return self.vector

    @property
    def root_variance(self):
        """The variance of a numeric target in the whole table, which tells when a node is pure; 0 until it is set."""
        return self.rules.root_variance

    @root_variance.setter
    def root_variance(self, double variance):
        self.rules.root_variance = variance

    def stop_reason(self, const double[::1] counts not None, Py_ssize_t n_rows, int depth):
        """Why a node with these counts is a leaf whatever its features offer; NO_STOP if it may be split."""
        if counts.shape[0] < (N_MOMENTS if self.rules.impurity == Impurity.VARIANCE else 1):
            raise ValueError("The counts are too few.")
        return self.stop_at(&counts[0], counts.shape[0], n_rows, depth)

    def best_split(self, tables, double squared_error=0):
        """The winning feature, or None, and each feature's `Split` with the `branches` that its values take.

        `tables` has one count table for each feature: a row for the missing values, then one for each value that
        the node holds, in order; a column for each class or, for a numeric target, two: the weight, and the sum
        of weight times (target - the node's mean).
        """
        stacks = [self._padded(counts) for counts in tables]
        cdef const double[:, ::1] rows
        cdef const double[::1] totals = stacks[0].sum(axis=0)
        cdef int32_t[::1] branches
        cdef CountTable table
        if len(stacks) != self.n_features or not totals[0] > 0:
            raise ValueError("There must be a table for each feature, and some weight in it.")
        whole = self.rules.impurity != Impurity.VARIANCE and totals[0] < 2.0**53 and all(
            [(stack == stack.round()).all() for stack in stacks])
        self.start(&totals[1], self.most_columns, totals[0], whole, squared_error)
        for feature, rows in enumerate(stacks):
            reject(self, feature, Verdict.ONE_VALUE)
            table = CountTable(&rows[0, 0], NULL, rows.shape[0] - 1, feature)
            self.score_tables(&table, 1)
        cdef const Split* winner = self.choose()
        splits = []
        for feature, rows in enumerate(stacks):
            table = CountTable(&rows[0, 0], NULL, rows.shape[0] - 1, feature)
            branches = np.zeros(rows.shape[0], np.int32)
            if self.splits[feature].verdict > Verdict.OUTSCORED:
                self.assign_branches(table, &self.splits[feature], &branches[0])
            splits.append(dict(self.splits[feature], branches=np.asarray(branches)[:table.n_values]))
        return None if winner == NULL else winner.feature, splits

    def _padded(self, table):
        numeric = self.rules.impurity == Impurity.VARIANCE
        stack = np.zeros((max(len(table), 1), width_for(0 if numeric else self.most_columns)))
        stack[:, 1 - numeric:self.most_columns + 1] = table
        if not numeric:
            stack[:, 0] = stack.sum(axis=1)
        if not (np.isfinite(stack).all() and (stack[:, 0] if numeric else stack).min() >= 0 and stack[1:, 0].all()):
            raise ValueError("A count table holds finite weights, and some for each value.")
        return stack


def rough_costs(const double[:, ::1] counts not None, bint vector, bint gini):
    """For each cut between rows of class weights, the rough pass's cost; and how far it may be from the true one."""
    padded = np.zeros((counts.shape[0] + 2, width_for(counts.shape[1])))
    padded[2:, 1:counts.shape[1] + 1] = counts
    padded[:, 0] = padded.sum(axis=1)
    padded[0] = padded.sum(axis=0)
    cdef double[:, ::1] rows = padded
    cdef float[::1] costs = np.empty(counts.shape[0], np.float32)
    rough_cuts(
        vector and has_avx2(), gini, &rows[2, 0], counts.shape[0], rows.shape[1], &rows[0, 0], &rows[1, 0], &costs[0])
    return np.asarray(costs)[:counts.shape[0] - 1], rough_error(gini, rows.shape[1]) * rows[0, 0]
