"""The loop of `shapley.py`, which explains the method. A block of rows takes each step of the tour together."""

from libc.stdint cimport uint8_t

from cid3._native.runtime cimport Pulse, StopSignal, beat

import numpy as np

ctypedef double* Doubles


def fill_shares(tour, const uint8_t[:, ::1] sides, double[:, :, ::1] shares, StopSignal signal not None):
    """Set the tested features' shares, by row, feature and class. `sides` is the child taken, by test and row."""
    cdef const Py_ssize_t[::1] steps = tour.steps, tested = tour.tested, position = tour.position
    cdef const Py_ssize_t[::1] depth = tour.depth.astype(np.intp), earlier = tour.earlier
    cdef const double[::1] fraction = tour.fraction, cover = tour.cover, points = tour.points, weights = tour.weights
    cdef const double[:, ::1] answers = tour.answers
    cdef Py_ssize_t n_points = points.shape[0], n_answers = answers.shape[1], n_levels = tour.depth.max() + 1
    cdef Py_ssize_t block = max(1, min(64, shares.shape[0], 2**22 // (n_points * (n_levels + 16 * n_answers))))
    # By depth on the present path: whether the row passes all tests of the feature that leads there, and the product.
    cdef double[:, ::1] passes = np.ones((n_levels, block)), gains = np.zeros((n_points, block))
    cdef double[:, :, ::1] products = np.ones((n_levels, n_points, block))
    # A stack of sums, over leaves, of product times answer. The larger child comes first, and uses its parent's.
    cdef double[:, :, :, ::1] sums = np.zeros((len(tour.depth).bit_length(), n_answers, n_points, block))
    cdef double[:, :, ::1] totals = np.empty((tested.shape[0], n_answers, block))
    cdef Pulse pulse = Pulse(&signal.cancelled, 0)
    cdef Py_ssize_t start = 0, top = 0, n, step, node, level, j, q, k, i
    cdef double t, old, always, if_passed, if_passing, answer
    cdef bint is_leaf, is_last
    cdef const uint8_t* side
    cdef Doubles passed, passing, own, above, gain, total
    with nogil:
        while start < shares.shape[0]:
            n, totals[...], sums[0, ...] = min(block, shares.shape[0] - start), 0, 0
            for step in range(steps.shape[0]):
                beat(&pulse, n * n_points * n_answers)
                node = max(steps[step], -steps[step])
                level, passed, passing = depth[node], &passes[depth[earlier[node]], 0], &passes[depth[node], 0]
                if steps[step] > 0:  # On the way down, the feature's factor replaces its earlier one.
                    top += step > 0 and steps[step - 1] < 0
                    side = &sides[(node - 1) >> 1, start]
                    for i in range(n):
                        passing[i] = passed[i] * (side[i] ^ <int>(node & 1))
                    for q in range(n_points):
                        t, own, above = points[q], &products[level, q, 0], &products[level - 1, q, 0]
                        old, always = t + (1 - t) * cover[earlier[node]], fraction[node]
                        if_passed, if_passing = (1 - t) * cover[node] / old - always, t / old
                        for i in range(n):
                            own[i] = above[i] * (always + passed[i] * if_passed + passing[i] * if_passing)
                    continue
                is_leaf, is_last = steps[step - 1] == node, step + 1 == steps.shape[0] or steps[step + 1] < 0
                for q in range(n_points):  # On the way up, so does its gain: (passes / factor - 1) / (1 - t).
                    t, gain, own = points[q], &gains[0 if is_leaf else q, 0], &products[level, q, 0]
                    if_passed = weights[q] / ((1 - t) * (t + (1 - t) * cover[earlier[node]]))
                    if_passing, always = weights[q] / ((1 - t) * (t + (1 - t) * cover[node])), q > 0
                    if is_leaf:  # Its classes differ only by their answers, so they share one integral.
                        for i in range(n):
                            gain[i] = always * gain[i] + own[i] * (passing[i] * if_passing - passed[i] * if_passed)
                    else:
                        for i in range(n):
                            gain[i] = passing[i] * if_passing - passed[i] * if_passed
                for k in range(n_answers):
                    answer, total = answers[node, k], &totals[position[node], k, 0]
                    above = &sums[top - is_last, k, 0, 0]
                    if answer != 0 and is_leaf:
                        add_times(total, &gains[0, 0], answer, n)
                        add_times(above, &products[level, 0, 0], answer, n_points * block)
                    elif answer != 0:
                        for q in range(n_points):
                            own, gain = &sums[top, k, q, 0], &gains[q, 0]
                            for i in range(n):
                                total[i] += own[i] * gain[i]
                        if is_last:
                            own = &sums[top, k, 0, 0]
                            for i in range(n_points * block):
                                above[i], own[i] = above[i] + own[i], 0
                top -= is_last
            for j in range(tested.shape[0]):
                for i in range(n):
                    own, t = &shares[start + i, tested[j], 0], 0
                    for k in range(n_answers):
                        own[k], t = totals[j, k, i], t - totals[j, k, i]
                    if n_answers < shares.shape[2]:  # Probabilities add up to 1, so their shares add up to 0.
                        own[n_answers] = t
            start += n


cdef inline void add_times(double* sums, const double* terms, double factor, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        sums[i] += factor * terms[i]
