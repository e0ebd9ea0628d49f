# Entering a feature's best split as a candidate, and choosing among the candidates.

from libc.math cimport INFINITY

from cid3._native.runtime cimport EPSILON


cdef inline void clear_candidates(Search search) noexcept nogil:
    """Forget the splits that have been scored, so that none of them rules out the next."""
    search.n_candidates = 0
    search.best_gain = -INFINITY if search.rules.two_way else 0
    search.first_perfect = search.n_features


cdef inline Split* add_candidate(Search search, int feature, double removed, double penalty, double branches_xlogx,
                                 double known_weight) noexcept nogil:
    """Enter a feature's split, which lowers the loss by `removed`, as a candidate, and return it.

    `branches_xlogx` is the sum of x log2 x over the weights of its branches, for the split information.
    """
    cdef Split* split = &search.splits[feature]
    cdef double total = search.totals[0]
    split.removed, split.charge = removed, penalty
    split.gain = (removed - penalty) / search.gain_unit
    split.verdict = Verdict.CANDIDATE
    search.candidates[search.n_candidates] = feature
    search.n_candidates += 1
    search.best_gain = max(search.best_gain, split.gain)
    if search.rules.by_ratio or search.scores_all:
        split.split_information = (
            search.total_xlogx - branches_xlogx - xlogx(search.xlogx_table, total - known_weight)) / total
    elif removed - penalty >= search.loss - search.tolerance / 1000:
        search.first_perfect = min(search.first_perfect, feature)
    return split


cdef inline void add_cut(Search search, int feature, const Cut* cut, double before, double penalty,
                         double known_weight) noexcept nogil:
    """Enter a split in two of rows whose loss was `before` as a candidate, unless C4.5's penalty takes all its gain."""
    cdef double sides_xlogx = 0, best_gain = search.best_gain
    if search.rules.by_ratio or search.scores_all:
        sides_xlogx = xlogx(search.xlogx_table, cut.left_weight)
        sides_xlogx += xlogx(search.xlogx_table, known_weight - cut.left_weight)
    cdef Split* split = add_candidate(search, feature, max(before - cut.cost, 0.0), penalty, sides_xlogx, known_weight)
    split.position = cut.position
    if search.rules.charges_choice and split.gain <= EPSILON:  # Its figures stay, for a gain table.
        split.verdict = Verdict.BELOW_PENALTY
        search.best_gain = best_gain
        search.n_candidates -= 1


cdef inline double cost_limit(Search search, double before, double penalty) noexcept nogil:
    """Return the cost above which a split in two, of rows whose loss was `before`, cannot affect the choice."""
    if search.scores_all:
        return INFINITY
    if search.rules.by_ratio:  # Every candidate counts towards the mean gain.
        return before - penalty + search.tolerance if search.rules.charges_choice else INFINITY
    return before - penalty - search.best_gain * search.gain_unit + 3 * search.tolerance


cdef inline double gain_ratio_of(const Split* split) noexcept nogil:
    """Return a split's gain over its split information, or 0 if it has next to none."""
    return split.gain / split.split_information if split.split_information > EPSILON else 0


cdef void drop_below_mean(Search search) noexcept nogil:
    """Drop the candidates whose gain is below the mean, as C4.5 does because gain ratio favours lopsided splits."""
    cdef double total = 0
    cdef int n_in_mean = 0, n_kept = 0, i
    cdef Split* split
    for i in range(search.n_candidates):
        if search.in_mean[search.candidates[i]]:
            total += search.splits[search.candidates[i]].gain
            n_in_mean += 1
    if n_in_mean == 0:
        search.n_candidates = 0
        return
    cdef double needed = total / n_in_mean - search.rules.mean_margin
    for i in range(search.n_candidates):
        split = &search.splits[search.candidates[i]]
        split.verdict = Verdict.BELOW_MEAN if split.gain < needed else Verdict.CANDIDATE
        search.candidates[n_kept] = split.feature
        n_kept += split.gain >= needed
    search.n_candidates = n_kept


cdef inline int best_candidate(Search search) noexcept nogil:
    """Return the earliest feature whose gain, or gain ratio if the rules say so, is within EPSILON of the best."""
    cdef bint by_ratio = search.rules.by_ratio
    cdef const Split* split
    cdef double best = -INFINITY, score
    cdef int first = search.n_features, i
    if search.n_candidates == 1:
        return search.candidates[0]
    for i in range(search.n_candidates):
        split = &search.splits[search.candidates[i]]
        best = max(best, gain_ratio_of(split) if by_ratio else split.gain)
    for i in range(search.n_candidates):
        split = &search.splits[search.candidates[i]]
        score = gain_ratio_of(split) if by_ratio else split.gain
        first = min(first, first if score < best - EPSILON else split.feature)
    return first
