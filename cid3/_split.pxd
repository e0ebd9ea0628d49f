cimport cython
from libc.math cimport log2
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from cid3._native.runtime cimport EPSILON, Memory, error_of, sum_of

cdef enum:
    NO_SPLIT = -1
    LANES = 32  # features that are counted at once
    LANE_ROWS = 17  # missing, up to 15 values, and one that the vector loop may spoil

cpdef enum Impurity:
    ENTROPY
    GINI
    VARIANCE

# How a feature may be tested.
cpdef enum Way:
    BY_VALUE  # a branch for each value
    BY_CUT  # two branches: up to a value, and above it
    BY_GROUPS  # two branches, each a group of values

# How far a feature got at a node.
cpdef enum Verdict:
    ONE_VALUE
    SMALL_BRANCHES
    OUTSCORED  # The search stopped early, as this feature cannot win.
    BELOW_PENALTY
    BELOW_MEAN
    CANDIDATE

# Why a node is a leaf whatever its features offer.
cpdef enum Stop:
    NO_STOP
    PURE
    MAX_DEPTH
    FEW_ROWS


# The fields are described at cid3.fit.rules.Rules.
cdef struct Rules:
    Impurity impurity
    int max_depth
    double min_weight, min_leaf
    double side_share, side_cap
    bint charges_choice
    bint by_ratio
    double mean_margin, min_gain, min_ratio
    bint raises_subtrees, two_way
    double cut_charge, group_charge, pure_share
    double root_variance  # set through Search.root_variance

# What a feature offers at a node.
cdef struct Split:
    double gain  # what features are compared by: (removed - charge) as a share of the search's `scale`
    double removed  # impurity times weight
    double charge
    double split_information
    Verdict verdict
    int32_t feature
    int32_t position  # For a cut, how many values go first; for groups, the last value on the lower side.
    int32_t leader  # for groups, the column whose share puts the values in order
    bint tests_gaps  # The test is "is missing".
    int32_t gap_branch
    int32_t other_branch

# One feature's count table: row 0 for the missing values, then a row for each value that the node holds, in
# order. A row is its total, then a weight for each class present, then zeros up to the search's `width`.
cdef struct Table:
    const double* rows
    Py_ssize_t n_values
    int32_t feature

# Where a feature's table lies in a stack of them.
cdef struct Span:
    Py_ssize_t start, n_values
    int32_t feature

# Positions to cut at, as the number of values that go first. Empty if first > last.
cdef struct Positions:
    Py_ssize_t first, last

# A cut's cost is the impurity that it leaves on its two sides, times their weight.
cdef struct Cut:
    double cost
    double left_weight
    Py_ssize_t position


@cython.final
cdef class Search:
    cdef Rules rules
    cdef bint vector, scores_all
    cdef int n_features, most_columns
    cdef const uint8_t[::1] ways, in_mean
    cdef const double[:, ::1] costs  # by true and predicted class; empty if every error costs 1
    cdef Memory memory

    # Of the node being searched; set by `start`.
    cdef int n_columns
    cdef Py_ssize_t width
    cdef double* totals
    cdef const double* whole_terms  # NULL unless every count is whole
    cdef double impurity, scale, tolerance, best_gain, total_term
    cdef double cut_bit_price, group_bit_price
    cdef const int32_t* classes  # of the columns, while a cut is also to pay for its errors; else NULL
    cdef int32_t unbeatable  # No later feature can win.
    cdef Split* splits  # by feature
    cdef int32_t* candidates
    cdef int n_candidates

    # Scratch, which lasts while one table is scored.
    cdef double* known
    cdef double* left
    cdef double* spare
    cdef Py_ssize_t value_room, key_room, cell_room
    cdef float* rough_costs
    cdef Cut* cuts
    cdef uint64_t* keys
    cdef uint64_t* spare_keys
    cdef int32_t* last_values
    cdef double* ordered

    cdef void start(self, const double* columns, int n_columns, double total, bint whole,
                    double squared_error) noexcept nogil
    cdef int score_tables(self, const double[:, ::1] counts, const Span* spans, int n_spans) except -1 nogil
    cdef uint32_t score_lanes(self, const int32_t[:, :, ::1] counts, const int32_t* features, const int32_t* arities,
                              int n_lanes, uint32_t skipped) noexcept nogil
    cdef void score_sparse(self, int feature, const double[::1] cells, const double[::1] branches,
                           const double[::1] known) noexcept nogil
    cdef double cut_limit(self, double before, double penalty) noexcept nogil
    cdef void offer_cut(self, int feature, const Cut* cut, double before, double penalty,
                        double known) noexcept nogil
    cdef bint best_for_objective(self, Table table, const int32_t* classes) except -1 nogil
    cdef bint cut_at(self, Table table, Py_ssize_t position) except -1 nogil
    cdef bint middle_cut(self, Table table) except -1 nogil
    cdef double saving(self, Table table, const Split* split, const int32_t* classes,
                       int32_t* branch_of_value) noexcept nogil
    cdef int choose(self) noexcept nogil
    cdef int assign_branches(self, Table table, const Split* split, int32_t* branch_of_value) noexcept nogil


cdef inline Py_ssize_t width_for(int n_columns) noexcept nogil:
    return (n_columns + 4) & ~3


cdef inline Stop reason_to_stop(const Rules* rules, const double* counts, int n_counts, int depth) noexcept nogil:
    """`counts` are a node's class weights or, for a numeric target, its weight, mean and squared error."""
    cdef bint numeric = rules.impurity == Impurity.VARIANCE
    if (counts[2] <= rules.pure_share * rules.root_variance * counts[0] if numeric
            else error_of(counts, n_counts) <= EPSILON):
        return Stop.PURE
    if depth >= rules.max_depth:
        return Stop.MAX_DEPTH
    return Stop.FEW_ROWS if (counts[0] if numeric else sum_of(counts, n_counts)) < rules.min_weight else Stop.NO_STOP


cdef inline double least_side(const Rules* rules, double known) noexcept nogil:
    """The weight that a cut must leave on each side."""
    cdef double share = rules.side_share * known
    return (min(share, rules.side_cap) if share > rules.min_leaf + EPSILON else rules.min_leaf) - EPSILON


cdef inline double log2_divisions(Py_ssize_t n) noexcept nogil:
    """There are 2^(n - 1) - 1 ways to make two groups of n values, and this many bits name one of them."""
    return n - 1 if n >= 60 else 0 if n == 2 else log2(<double>((<uint64_t>1 << n - 1) - 1))


cdef inline double charge_for_choice(Search search, Way way, double bits) noexcept nogil:
    """What is held against a split, as impurity times weight, if it takes that many bits to name."""
    return bits * (search.cut_bit_price if way == Way.BY_CUT else search.group_bit_price)
