"""In a small node, rules out most numeric features, and most cuts of the others, by a rough pass.

A node counts as small by the rows that carry its weight: missing values add many light ones.
"""

from libc.math cimport log2
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from cid3._kernels.packet cimport class_start, list_of, weight_of
from cid3._kernels.runtime cimport EPSILON, beat, reserve
from cid3._kernels.window cimport admissible, least_side
from cid3._kernels.work cimport BY_C45, BY_GAIN, SCREEN

cdef extern from "screen.h" nogil:
    const double UNIT "CID3_SCREEN_UNIT"
    ctypedef struct Screen "cid3_screen":
        const int32_t* items
        int width, step
        double error
        int32_t* lefts
        int32_t* starts
        float* bounds
        float* costs
    double screen_error "cid3_screen_error"(Py_ssize_t n_items)
    void narrow "cid3_narrow"(const Screen* screen, const uint32_t* entries, Py_ssize_t n, Window* window)

cdef enum:
    MOST_CLASSES = 7
    MOST_ITEMS = 32768
    MOST_EFFECTIVE_ROWS = 1024


cdef const Window* screen_lists(Work* work, const Packet* packet, double* best_gain) except? NULL nogil:
    """Each list's window, empty if it can't matter; NULL if the node is not screened. Raises `best_gain`."""
    if (not work.rules.vector or work.rules.gini or work.rules.score_all or packet.n_classes > MOST_CLASSES
            or packet.n > (MOST_ITEMS if packet.weights != NULL else MOST_EFFECTIVE_ROWS)):
        return NULL
    cdef Py_ssize_t n_lists = work.layout.n_numeric, room = packet.n + 64, j, n
    cdef Screen screen
    screen.width = 4 if packet.n_classes < 4 else 8
    screen.error = screen_error(packet.n)
    cdef Window* windows = <Window*>reserve(
        &work.scratch[<int>SCREEN], sizeof(Window) * n_lists + 4 * (screen.width + 5) * room)
    cdef int32_t* items = <int32_t*>((<size_t>(windows + n_lists) + 31) & ~<size_t>31)
    screen.items, screen.lefts = items, items + screen.width * packet.n
    screen.starts = screen.lefts + 2 * room
    screen.bounds = <float*>screen.starts + room // 2
    screen.costs = screen.bounds + room // 2
    if fill_states(packet, items, screen.width) > MOST_EFFECTIVE_ROWS:
        return NULL
    screen.step = 4  # Longer blocks need fewer bounds, but looser ones.
    while screen.step < 32 and 6 * screen.step * screen.step < packet.n:
        screen.step *= 2

    # A list's known weight is at most the node's, so no cut needs more than this on a side.
    cdef double side = max(least_side(&work.rules, packet.total * (1 + 1e-12)), work.rules.min_leaf - EPSILON)
    cdef const uint32_t* entries
    for j in range(n_lists):
        entries, n = list_of(packet, j), packet.n_known[j]
        windows[j] = admissible(packet, entries, n, side)
        if work.rules.choice == BY_GAIN:
            windows[j].at_least = best_gain[0]
        elif work.rules.choice == BY_C45:
            windows[j].at_least = least_penalty(entries, &windows[j]) / packet.total
        narrow(&screen, entries, n, &windows[j])
        if work.rules.choice == BY_GAIN:
            best_gain[0] = windows[j].at_least
    for j in range(n_lists if work.rules.choice == BY_GAIN else 0):
        if windows[j].at_most < best_gain[0]:
            windows[j].last = -1
    beat(&work.pulse, packet.n * n_lists)
    return windows


cdef double fill_states(const Packet* packet, int32_t* items, Py_ssize_t width) noexcept nogil:
    """Returns how many rows of equal weight would spread the node's weight as its items do."""
    cdef double units = UNIT / packet.total
    cdef long long squares = 0
    cdef int32_t weight
    cdef Py_ssize_t k, i
    memset(items, 0, 4 * width * packet.n)
    for k in range(packet.n_classes):
        for i in range(class_start(packet, k), packet.class_end[k]):
            weight = <int32_t>(weight_of(packet, i) * units + 0.5)
            items[i * width + k] = weight
            items[i * width + width - 1] = weight
            squares += <long long>weight * weight
    return UNIT * UNIT / squares


cdef inline double least_penalty(const uint32_t* entries, const Window* sure) noexcept nogil:
    """No more than C4.5 will charge for choosing among the list's cuts."""
    cdef Py_ssize_t n_cuts = 0, i
    for i in range(sure.first, sure.last + 1):
        n_cuts += entries[i] >> 31
    return log2(<double>n_cuts) if n_cuts > 1 else 0
