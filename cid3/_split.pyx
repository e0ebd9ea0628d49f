"""Entropy, and the search for a node's best split: score every feature, then choose by ID3 or C4.5."""

from cid3._kernels.cuts cimport score_numeric
from cid3._kernels.group cimport score_grouped
from cid3._kernels.nodes cimport sum_of
from cid3._kernels.runtime cimport EPSILON
from cid3._kernels.tally cimport score_categorical
from cid3._kernels.work cimport (
    BELOW_MEAN, BY_C45, BY_GAIN, CANDIDATE, TABLE_SIZE, Score, gain_ratio_of, impurity_of, xlogx,
)

import numpy as np

cdef double C45_MEAN_MARGIN = 1e-3

cdef double XLOGX[TABLE_SIZE]
cdef int whole
for whole in range(TABLE_SIZE):
    XLOGX[whole] = xlogx(whole)


cdef const double* xlogx_table() noexcept nogil:
    return XLOGX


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


cdef int best_feature(Work* work, const Packet* packet) except -1 nogil:
    """Fill `work.scores`, and return the feature to split on or NO_SPLIT."""
    cdef int n_categorical = work.layout.n_narrow + work.layout.n_broad, j
    cdef double best_gain = 0
    cdef const Score* score
    work.impurity = impurity_of(
        packet.class_weight, packet.n_classes, work.rules.gini, work.table if packet.weights == NULL else NULL)
    if work.rules.group_values:
        score_grouped(work, packet)
    else:
        score_categorical(work, packet)
    if work.layout.n_numeric:
        for j in range(n_categorical):
            score = &work.scores[work.layout.features[j]]
            if score.verdict == CANDIDATE:
                best_gain = max(best_gain, score.gain)
        score_numeric(work, packet, best_gain)

    if work.rules.choice != BY_GAIN and not drop_below_mean(work):
        return NO_SPLIT
    cdef int feature = first_of_best(work.scores, work.layout.n_features, work.rules.choice != BY_GAIN)
    if feature == NO_SPLIT:
        return NO_SPLIT
    if work.rules.choice == BY_C45:
        return feature if gain_ratio_of(&work.scores[feature]) > EPSILON else NO_SPLIT
    return feature if work.scores[feature].gain >= work.rules.min_gain - EPSILON else NO_SPLIT


cdef bint drop_below_mean(Work* work) noexcept nogil:
    """Gain ratio favours lopsided splits, so only gains that reach the mean compete. False if none count."""
    cdef double total = 0
    cdef int n = 0, j
    for j in range(work.layout.n_features):
        if work.scores[j].verdict == CANDIDATE and work.layout.places[j].arity < work.rules.many_values:
            total += work.scores[j].gain
            n += 1
    if n == 0:
        return False
    cdef double needed = total / n - (C45_MEAN_MARGIN if work.rules.choice == BY_C45 else EPSILON)
    for j in range(work.layout.n_features):
        if work.scores[j].verdict == CANDIDATE and work.scores[j].gain < needed:
            work.scores[j].verdict = BELOW_MEAN
    return True


cdef inline double merit(const Score* score, bint by_ratio) noexcept nogil:
    if score.verdict != CANDIDATE:
        return -1
    return gain_ratio_of(score) if by_ratio else score.gain


cdef inline int first_of_best(const Score* scores, int n, bint by_ratio) noexcept nogil:
    cdef double best = 0
    cdef int j
    for j in range(n):
        best = max(best, merit(&scores[j], by_ratio))
    for j in range(n):
        if merit(&scores[j], by_ratio) >= best - EPSILON:
            return j
    return NO_SPLIT
