cimport cython
from libc.stdint cimport int8_t, int32_t, uint8_t, uint16_t, uint32_t, uint64_t

from cid3._native.runtime cimport Costs, Memory, Pulse

cdef extern from *:
    """
    #define CID3_NEW_VALUE 0x80000000u
    #define CID3_ITEM 0x7fffffffu
    """
    # An entry of a sorted list is an item's number, with NEW_VALUE set where the value differs from the last.
    const uint32_t NEW_VALUE "CID3_NEW_VALUE"
    const uint32_t ITEM "CID3_ITEM"

cdef enum:
    LANES = 32  # features that are counted at once
    LANE_ROWS = 17  # missing, up to 15 values, and one that the vector loop may spoil
    SMALL_ROWS = 31  # the most in a SmallNode
    ABREAST = 4  # features of a SmallNode that are bounded at once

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


# The fields are described at cid3.fit.rules.SearchRules.
cdef struct Rules:
    Impurity impurity
    int max_depth
    Py_ssize_t min_rows
    double min_weight, min_leaf
    double side_share, side_cap
    bint charges_choice
    bint by_ratio
    double mean_margin, min_gain, min_removed, min_ratio
    bint raises_subtrees, two_way, charges_in_bits
    double cut_charge, group_charge, pure_share
    double root_variance  # set through Search.root_variance

# In a monotone tree, what the answers of a node and of all below it lie between: means, or the second class's rates.
cdef struct Bounds:
    double lower, upper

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
# order. A row is its weight, then a weight for each class and zeros up to `width_for` them; or, for a numeric
# target, its weight and the weighted sum of its targets' deviations from some number near their mean.
cdef struct CountTable:
    const double* rows
    const int32_t* codes  # which values those are; the search does not look
    int32_t n_values
    int32_t feature

# A node's items, numbered class by class, and a sorted list of those with a value for each of some features.
cdef struct SortedLists:
    Py_ssize_t n_items, n_lists, step  # The lists start `step` entries apart.
    const uint32_t* entries
    const int32_t* n_entries  # by list, like the next
    const int32_t* features
    const int32_t* class_end
    const uint16_t* labels  # by item: its class, as a column of the node's tables
    const double* weights  # NULL when all are 1

# A node of a few rows that weigh 1 each, under two-way rules. A lane is a position in a row's ranks.
cdef struct SmallNode:
    int n_rows
    int n_cut_lanes, n_lanes  # multiples of ABREAST; the features that are cut come first
    const int32_t* features  # by lane. A cut feature with gaps has two lanes: they rank lowest, then highest.
    const int32_t* lane_of  # by feature: its first lane, less n_cut_lanes
    const double* ranks[<int>SMALL_ROWS + <int>ABREAST]  # by row; those past the last must be readable too
    int32_t columns[<int>SMALL_ROWS]  # by row: which column of a table it adds to, and how much
    double amounts[<int>SMALL_ROWS]

# A cut's cost is the impurity that it leaves on its two sides, times their weight.
cdef struct Cut:
    double cost
    double left_weight
    Py_ssize_t position


# Other modules only call its methods.
@cython.final
cdef class Search:
    cdef Rules rules
    cdef bint vector, scores_all
    cdef int n_features, most_columns
    cdef int32_t least_rows  # in a branch, if each weighs 1
    cdef const uint8_t[::1] ways, in_mean
    cdef const int8_t[::1] signs  # set only if the tree `is_monotone`
    cdef bint is_monotone
    cdef Costs costs  # None if every error costs 1
    cdef Memory memory
    cdef object list_search  # made when it is first needed
    cdef readonly int paths

    # Of the node being searched; set by `start`.
    cdef int n_columns
    cdef Py_ssize_t width
    cdef double* totals
    cdef const double* whole_terms  # NULL unless every count is whole
    cdef double impurity, scale, tolerance, best_gain, total_term
    cdef double cut_bit_price, group_bit_price
    cdef const int32_t* classes  # of the columns, while a cut is also to pay for its errors; else NULL
    cdef Bounds bounds  # in the unit of the tables' last column
    cdef double least_step  # by which two answers must differ to be in order
    cdef int32_t sign, n_ordered  # of the feature being cut: the sides of its positions below `n_ordered` need an order
    cdef int32_t unbeatable  # No later feature can win.
    cdef Split* splits  # by feature
    cdef int32_t* candidates
    cdef int n_candidates
    cdef double* ceilings  # by lane of a SmallNode; then, as small_nodes.h fills them, merits, n_values and cut_merits
    cdef double merit_unit, merit_base  # A merit of m is a gain of m * unit - base.

    # Scratch, which lasts while one table is scored.
    cdef double* known
    cdef double* left
    cdef double* spare  # for three rows
    cdef Py_ssize_t value_room, key_room, cell_room
    cdef float* rough_costs
    cdef Cut* cuts
    cdef uint64_t* keys
    cdef int32_t* last_values
    cdef double* ordered

    cdef Stop stop_at(self, const double* counts, int n_counts, Py_ssize_t n_rows, int depth) noexcept nogil
    cdef void start(self, const double* columns, int n_columns, double total, bint whole,
                    double squared_error) noexcept nogil
    cdef void set_bounds(self, Bounds bounds, const double* counts) noexcept nogil
    cdef Bounds child_bounds(self, Bounds bounds, int feature, const double* child,
                             const double* sibling) noexcept nogil
    cdef int score_tables(self, const CountTable* tables, int n_tables) except -1 nogil
    cdef bint takes_lanes(self) noexcept nogil
    cdef uint32_t score_lanes(self, const int32_t* counts, const int32_t* features, const int32_t* arities,
                              int n_lanes, uint32_t skipped) noexcept nogil
    cdef int score_lists(self, const SortedLists* lists, Pulse* pulse) except -1 nogil
    cdef int next_rival(self, const SmallNode* node, int scored) noexcept nogil
    cdef const Split* choose(self) noexcept nogil
    cdef bint gains_enough(self, const Split* split) noexcept nogil
    cdef int assign_branches(self, CountTable table, const Split* split, int32_t* branch_of_value) noexcept nogil
    cdef const Split* offer_of(self, CountTable table, const int32_t* classes) except? NULL nogil
    cdef const Split* cut_at(self, CountTable table, Py_ssize_t position) except? NULL nogil
    cdef Py_ssize_t middle_position(self, CountTable table) noexcept nogil
    cdef double saving(self, CountTable table, const Split* split, const int32_t* classes,
                       const int32_t* branch_of_value) noexcept nogil


cdef inline Py_ssize_t width_for(int n_classes) noexcept nogil:
    """The doubles in a row of a count table. A numeric target has no classes."""
    return (n_classes + 4) & ~3 if n_classes else 2
