# What one thread needs to search a node and divide it: the rules, the scores and scratch space.

from libc.math cimport log2
from libc.stdint cimport int32_t

from cid3._kernels.nodes cimport error_of, sum_of
from cid3._kernels.packet cimport Layout
from cid3._kernels.runtime cimport EPSILON, Arena, Buffer, Pulse

cdef enum:
    TABLE_SIZE = 16384

cdef enum Choice:
    BY_GAIN
    BY_GAIN_RATIO
    BY_C45

# In the order of cid3.grow.Verdict.
cdef enum Verdict:
    CANDIDATE
    ONE_VALUE
    SMALL_BRANCHES
    BELOW_PENALTY
    BELOW_MEAN
    OUTSCORED  # The search stopped early: this feature cannot win.

cdef enum Scratch:
    LANE_COUNTS
    COUNTS
    TERMS
    LABELS
    NEAR_BEST
    CODES
    ENDS
    SLOTS
    ROUTES
    TARGETS
    COPIES
    GAPS
    SCREEN
    GROUPING
    N_SCRATCH


cdef struct Rules:
    Choice choice
    bint gini
    bint group_values
    int max_depth
    double min_split, min_leaf, min_gain
    int n_weighted_classes
    double many_values  # C4.5 leaves features with this many values out of the mean gain.
    bint score_all  # Finish scoring features that cannot win, for a gain table.
    bint vector
    Py_ssize_t wave_items

cdef struct Score:
    double gain
    double split_information
    int32_t cut  # how many entries of the sorted list go left
    Verdict verdict

# The categories behind each branch: branch b has codes[ends[b - 1]:ends[b]].
cdef struct Branches:
    int n
    int32_t* codes
    int32_t* ends

cdef struct Work:
    const Layout* layout
    Rules rules
    const double* table  # n log2 n for whole n below TABLE_SIZE
    Score* scores
    double impurity  # of the node being searched, times its weight
    # The search's counts[class][value][feature], where one pass held every narrow feature; else NULL.
    const int32_t* lane_counts
    Py_ssize_t lane_plane
    Arena* arena
    Pulse pulse
    double settled  # the weight that has reached leaves
    # Indexed by stored code, and all zero between uses.
    int32_t* slot_of
    double* by_code
    Buffer[<int>N_SCRATCH] scratch


cdef inline double xlogx(double x) noexcept nogil:
    return x * log2(x) if x > 0 else 0


cdef inline double whole_xlogx(const double* table, Py_ssize_t n) noexcept nogil:
    return table[n] if n < TABLE_SIZE else n * log2(<double>n)


cdef inline double tabled_xlogx(const double* table, double x) noexcept nogil:
    """`table` is NULL unless x is sure to be whole."""
    return whole_xlogx(table, <Py_ssize_t>x) if table != NULL else xlogx(x)


cdef inline double impurity_of(const double* counts, int n, bint gini, const double* table) noexcept nogil:
    """Entropy in bits, or Gini impurity, times the weight."""
    cdef double total = 0, terms = 0
    cdef int k
    for k in range(n):
        total += counts[k]
        terms += counts[k] * counts[k] if gini else tabled_xlogx(table, counts[k])
    if gini:
        return total - terms / total if total > 0 else 0
    return tabled_xlogx(table, total) - terms


cdef inline double gain_ratio_of(const Score* score) noexcept nogil:
    return score.gain / score.split_information if score.split_information > EPSILON else 0


cdef inline bint must_be_leaf(const Rules* rules, const double* counts, int n, int depth) noexcept nogil:
    if error_of(counts, n) <= EPSILON or depth >= rules.max_depth:
        return True
    cdef double total = sum_of(counts, n)
    if rules.choice == BY_C45:
        return total < 2 * rules.min_leaf - EPSILON
    return total <= 1 + EPSILON or total < rules.min_split - EPSILON
