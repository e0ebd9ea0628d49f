# In a small node, rules out most listed features, and most cuts of the others, by a rough pass.
# A node counts as small by the rows that carry its weight: missing values add many light ones. It builds on
# scoring.pxi.

from libc.math cimport ceil
from libc.string cimport memset

from cid3._native.runtime cimport EPSILON, Path, outgrown, weight_of


cdef extern from "list_screen.h" nogil:
    const double SCREEN_UNIT "CID3_SCREEN_UNIT"
    ctypedef struct Window "cid3_window":
        Py_ssize_t first, last
        double at_least, at_most
    ctypedef struct Screening "cid3_screen":
        const int32_t* items
        int width, step
        double error
        int32_t* lefts
        int32_t* starts
        float* bounds
        float* costs
    double screen_error "cid3_screen_error"(Py_ssize_t n_items)
    void narrow "cid3_narrow"(const Screening* screening, const uint32_t* entries, Py_ssize_t n, Window* window)

cdef enum:
    MOST_SCREENED_CLASSES = 7
    MOST_SCREENED_ITEMS = 32768
    MOST_EFFECTIVE_ROWS = 1024


cdef inline Window admissible_entries(const double* weights, const uint32_t* entries, Py_ssize_t n,
                                      double side) noexcept nogil:
    """The positions that leave `side` on both sides. A position is the number of entries that go first."""
    cdef Py_ssize_t first = 0, last = n
    cdef double left = 0, right = 0
    if weights == NULL or side <= 0:
        first = <Py_ssize_t>min(max(ceil(side), 1.0), <double>n + 1)
        return Window(first, n - first, 0, 0)
    while first < n and left < side:
        left += weights[entries[first] & ITEM]
        first += 1
    while last > 0 and right < side:
        last -= 1
        right += weights[entries[last] & ITEM]
    return Window(max(first, 1), last, 0, 0)


@cython.final
cdef class ListScreen:
    """One thread's. Its windows last until it screens another node."""

    cdef Memory memory
    cdef Window* windows  # by list
    cdef Screening screening
    cdef int32_t* items
    cdef Py_ssize_t item_room

    def __cinit__(self, Py_ssize_t n_lists):
        self.memory = Memory()
        self.windows = <Window*>self.memory.take(n_lists, sizeof(Window))

    cdef int make_room(self, Py_ssize_t n_items) except -1 nogil:
        cdef Screening* screening = &self.screening
        if outgrown(&self.item_room, n_items):
            n_items = self.item_room + 64  # as list_screen.h asks
            screening.items = self.items = <int32_t*>self.memory.renew(self.items, self.item_room, 8 * sizeof(int32_t))
            screening.lefts = <int32_t*>self.memory.renew(screening.lefts, n_items // 4, 8 * sizeof(int32_t))
            screening.starts = <int32_t*>self.memory.renew(screening.starts, n_items // 4, sizeof(int32_t))
            screening.bounds = <float*>self.memory.renew(screening.bounds, n_items // 4, sizeof(float))
            screening.costs = <float*>self.memory.renew(screening.costs, n_items, sizeof(float))
        return 0

    cdef const Window* screen(self, Search search, const SortedLists* lists) except? NULL nogil:
        """Each list's window, empty if it can't matter; NULL if the node is not screened. Raises `best_gain`."""
        cdef const Rules* rules = &search.rules
        cdef Py_ssize_t n = lists.n_items, j
        if (not search.vector or rules.impurity != Impurity.ENTROPY or search.n_columns > MOST_SCREENED_CLASSES
                or search.scores_all or n > (MOST_SCREENED_ITEMS if lists.weights != NULL else MOST_EFFECTIVE_ROWS)):
            return NULL
        cdef Screening* screening = &self.screening
        self.make_room(n)
        screening.width, screening.error = 4 if search.n_columns < 4 else 8, screen_error(n)
        if fill_states(search, lists, self.items, screening.width) > MOST_EFFECTIVE_ROWS:
            return NULL
        search.paths |= Path.LIST_SCREEN_PATH
        screening.step = 4  # Longer blocks need fewer bounds, but looser ones.
        while screening.step < 32 and 6 * screening.step * screening.step < n:
            screening.step *= 2

        # A list's known weight is at most the node's, so no cut needs more than this on a side.
        cdef double side = max(least_side(search, search.totals[0] * (1 + 1e-12)), rules.min_leaf - EPSILON)
        cdef Window* windows = self.windows
        cdef const uint32_t* entries
        for j in range(lists.n_lists):
            entries = lists.entries + j * lists.step
            windows[j] = admissible_entries(lists.weights, entries, lists.n_entries[j], side)
            if not rules.by_ratio:
                windows[j].at_least = search.best_gain
            elif rules.charges_choice:
                windows[j].at_least = least_penalty(entries, &windows[j]) / search.totals[0]
            narrow(screening, entries, lists.n_entries[j], &windows[j])
            if not rules.by_ratio:
                search.best_gain = windows[j].at_least
        for j in range(lists.n_lists):
            if not rules.by_ratio and windows[j].at_most < search.best_gain:
                windows[j].last = -1
        return windows


cdef double fill_states(Search search, const SortedLists* lists, int32_t* items, Py_ssize_t width) noexcept nogil:
    """Returns how many rows of equal weight would spread the node's weight as its items do."""
    cdef double units = SCREEN_UNIT / search.totals[0]
    cdef long long squares = 0
    cdef int32_t weight
    cdef Py_ssize_t i
    memset(items, 0, sizeof(int32_t) * width * lists.n_items)
    for i in range(lists.n_items):
        weight = <int32_t>(weight_of(lists.weights, i) * units + 0.5)
        items[i * width + lists.labels[i]] = items[i * width + width - 1] = weight
        squares += <long long>weight * weight
    return SCREEN_UNIT * SCREEN_UNIT / squares


cdef inline double least_penalty(const uint32_t* entries, const Window* sure) noexcept nogil:
    """No more than will be charged for choosing among the list's cuts."""
    cdef Py_ssize_t n_cuts = 0, i
    for i in range(sure.first, sure.last + 1):
        n_cuts += entries[i] >> 31
    return log2_of(n_cuts)
