"""Adds up a node's weight by class and value, for up to 32 narrow features in one pass."""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from cid3._kernels.packet cimport NARROW_ARITY, Layout, class_start, weight_of
from cid3._kernels.runtime cimport reserve
from cid3._kernels.vector cimport add_scaled, count_lanes
from cid3._kernels.work cimport LANE_COUNTS, ONE_VALUE

cdef enum:
    LONG_RUN = 10
    TILE = 512  # records that stay in the cache while their features are counted in turn


cdef int weigh_lanes(Work* work, const Packet* packet, int first, int n_lanes, LaneWeights* out) except -1 nogil:
    """A feature that a test above has left with one value gets that verdict, and is not counted."""
    cdef const Layout* layout = work.layout
    cdef int n = 0, at, k
    out.offsets[0] = 0
    for at in range(first, first + n_lanes):
        if at < 64 and packet.spent >> at & 1:
            work.scores[layout.features[at]].verdict = ONE_VALUE
        else:
            out.live[n] = at
            out.offsets[n + 1] = out.offsets[n] + layout.places[layout.features[at]].arity + 1
            n += 1
    out.n_live, out.width = n, (out.offsets[n] + 3) & ~3
    cdef size_t size = 8 * (packet.n_classes + 1) * out.width
    out.cells = <double*>reserve(&work.scratch[<int>LANE_COUNTS], size)
    memset(out.cells, 0, size)
    for k in range(packet.n_classes):
        add_class(work, packet, k, first, out.cells + k * out.width, out.offsets, out.live, n)
    return 0


cdef void add_class(const Work* work, const Packet* packet, int k, int first, double* cells,
                    const Py_ssize_t* offsets, const Py_ssize_t* live, int n_lanes) noexcept nogil:
    """Rows with the same gaps above this node have one weight and lie together, so they can be counted."""
    cdef int32_t counts[NARROW_ARITY * LANES]
    cdef double sums[NARROW_ARITY * LANES]
    cdef Py_ssize_t stride = work.layout.stride, stop = packet.class_end[k], done = class_start(packet, k)
    cdef Py_ssize_t start = done, end, lane, value
    cdef bint has_runs = False
    if n_lanes == 0:
        return
    cdef int widest = offsets[n_lanes] - offsets[n_lanes - 1] - 1
    cdef double weight
    while work.rules.vector and n_lanes >= 4 and start + LONG_RUN <= stop:
        weight, end = weight_of(packet, start), start + 1
        if weight_of(packet, start + LONG_RUN - 1) != weight:
            start += LONG_RUN // 2
            continue
        while end < stop and weight_of(packet, end) == weight:
            end += 1
        if end - start >= LONG_RUN:
            if not has_runs:
                memset(sums, 0, 8 * LANES * widest)
            has_runs = True
            add_weights(packet, stride, done, start, cells, offsets, live, n_lanes)
            count_lanes(packet.records + start * stride + first, stride, end - start, widest, counts)
            add_scaled(counts, weight, widest, live[n_lanes - 1] - first + 1, sums)
            done = end
        start = end
    while done < stop:
        add_weights(packet, stride, done, min(done + TILE, stop), cells, offsets, live, n_lanes)
        done += TILE
    for lane in range(n_lanes if has_runs else 0):
        for value in range(offsets[lane + 1] - offsets[lane] - 1):
            cells[offsets[lane] + 1 + value] += sums[value * LANES + live[lane] - first]


cdef inline void add_weights(const Packet* packet, Py_ssize_t stride, Py_ssize_t start, Py_ssize_t stop,
                             double* cells, const Py_ssize_t* offsets, const Py_ssize_t* live,
                             int n_lanes) noexcept nogil:
    """Four features at a time, so that their places stay in registers."""
    cdef double one = 1, weight
    cdef const double* weights = packet.weights + start if packet.weights != NULL else &one
    cdef Py_ssize_t weight_step = packet.weights != NULL, lane = 0, at0, at1, at2, at3
    cdef const double* next_weight
    cdef const uint8_t* codes
    cdef const uint8_t* end = packet.records + stop * stride
    cdef double* cells0
    cdef double* cells1
    cdef double* cells2
    cdef double* cells3
    while lane < n_lanes and start < stop:
        codes, next_weight = packet.records + start * stride, weights
        cells0, at0 = cells + offsets[lane], live[lane]
        if lane + 4 > n_lanes:
            while codes < end:
                cells0[codes[at0]] += next_weight[0]
                codes, next_weight = codes + stride, next_weight + weight_step
            lane += 1
            continue
        cells1, cells2, cells3 = cells + offsets[lane + 1], cells + offsets[lane + 2], cells + offsets[lane + 3]
        at1, at2, at3 = live[lane + 1], live[lane + 2], live[lane + 3]
        while codes < end:
            weight = next_weight[0]
            cells0[codes[at0]] += weight
            cells1[codes[at1]] += weight
            cells2[codes[at2]] += weight
            cells3[codes[at3]] += weight
            codes, next_weight = codes + stride, next_weight + weight_step
        lane += 4
