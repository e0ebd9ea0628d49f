# Grows the whole two-way subtree of a node of a few rows, in place. It builds on new_tests.pxi.
#
# The rows' ranks are loaded once, and each node below is a bit mask of those rows. No row is copied, nothing is
# allocated, and a feature gets a count table only if the search asks for it.

cimport cython
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport INT32_MAX, int32_t, uint8_t, uint32_t

from cid3._growth.node_rows cimport (
    LISTED, Layout, NodeRows, Place, cell_size, is_spent, place_for, read_cell, row_of, target_of,
)
from cid3._growth.packing cimport RecordLayout
from cid3._native.linked_tree cimport MEAN, SQUARED_ERROR, Arena, LinkedNode, LinkedTest, child_of, counts_of
from cid3._native.runtime cimport Column, Memory, code_at, lowest_bit, number_at
from cid3._split cimport ABREAST, SMALL_ROWS, Search, SmallNode, Split, CountTable, Way, width_for

cdef enum:
    SMALL_CLASSES = 11  # the most that the search can pack into a word

cdef double BEYOND[2]  # The larger of a rank and BEYOND[its side] is the rank itself only on the second side.
BEYOND[:] = [INFINITY, -INFINITY]

cdef struct Pending:
    LinkedNode* node
    uint32_t items
    int depth


@cython.final
cdef class SmallGrower:
    """One thread's grower of small subtrees. Nothing in it outlasts a call of `grow`."""

    cdef const Layout* layout
    cdef Search search
    cdef Arena* arena
    cdef Memory memory
    # Of the subtree. A row of `ranks` has room for two lanes of each feature before its `middle`, and one after.
    cdef const NodeRows* rows
    cdef double* ranks
    cdef int32_t* features
    cdef int32_t* lane_of  # by feature, from the middle
    cdef Py_ssize_t middle, step
    cdef int32_t[<int>SMALL_ROWS] class_of
    # Of the node being split, and of the table that was counted last
    cdef SmallNode node
    cdef int32_t[<int>SMALL_ROWS] items, row_in_table
    cdef Py_ssize_t width
    cdef CountTable table
    cdef double[(<int>SMALL_ROWS + 1) * (<int>SMALL_CLASSES + 1)] cells
    cdef int32_t[<int>SMALL_ROWS + 1] codes

    def __cinit__(self, RecordLayout layout not None, Search search not None):
        self.layout, self.search, self.memory = &layout.layout, search, Memory()
        self.middle = 2 * self.layout.n_features + ABREAST
        self.step = self.middle + self.layout.n_features + ABREAST
        self.ranks = <double*>self.memory.take(SMALL_ROWS * self.step, sizeof(double))
        self.features = <int32_t*>self.memory.take_zeros(self.step, sizeof(int32_t))
        self.node.lane_of = self.lane_of = <int32_t*>self.memory.take(self.layout.n_features, sizeof(int32_t))

    cdef int grow(self, const NodeRows* rows) except -1 nogil:
        """Grow from a node of at most SMALL_ROWS rows, with no weights and at most SMALL_CLASSES classes."""
        cdef Pending pending[SMALL_ROWS + 1]
        cdef Py_ssize_t n = 1
        cdef const Split* split
        cdef int feature
        self.load(rows)
        pending[0] = Pending(rows.node, (<uint32_t>1 << rows.n) - 1, rows.depth)
        while n:
            n -= 1
            self.start(&pending[n])
            feature = self.search.next_rival(&self.node, -1)
            while feature >= 0:
                self.count(feature)
                self.search.score_tables(&self.table, 1)
                feature = self.search.next_rival(&self.node, feature)
            split = self.search.choose()
            if split != NULL:
                n += self.divide(split, &pending[n])
        return 0

    cdef void load(self, const NodeRows* rows) noexcept nogil:
        """Give lanes to the features that vary: before the middle to those that are cut, and after it to the rest."""
        cdef Py_ssize_t first = self.middle, stop = self.middle, k = 0, lane, i, j
        cdef const Place* place
        cdef bint is_cut, varies, has_gaps
        self.rows = rows
        for j in range(self.layout.n_features):
            if is_spent(rows, j):
                continue
            place, is_cut = &self.layout.places[j], self.layout.places[j].way == Way.BY_CUT
            lane = first - 1 if is_cut else stop
            varies = self.fill_lane(lane, place, -INFINITY if is_cut else -1, &has_gaps)
            if is_cut & varies & has_gaps:
                self.fill_lane(lane, place, INFINITY, &has_gaps)
                self.fill_lane(lane - 1, place, -INFINITY, &has_gaps)
            first, stop = first - (is_cut & varies) * (1 + has_gaps), stop + ((not is_cut) & varies)
        self.node.n_cut_lanes = (self.middle - first + ABREAST - 1) // ABREAST * ABREAST
        self.node.n_lanes = self.node.n_cut_lanes + (stop - self.middle + ABREAST - 1) // ABREAST * ABREAST
        self.node.features = self.features + self.middle - self.node.n_cut_lanes
        for i in range(rows.n):
            k += i == rows.class_end[k]
            self.class_of[i] = rows.classes[k]
            for j in range(ABREAST):  # The lanes that are left over never vary.
                self.ranks[i * self.step + first - 1 - j] = self.ranks[i * self.step + stop + j] = 0

    cdef inline bint fill_lane(self, Py_ssize_t lane, const Place* place, double gap, bint* has_gaps) noexcept nogil:
        """Write each row's code or, for listed numbers, its number, or else `gap`. Returns whether they differ."""
        cdef const NodeRows* rows = self.rows
        cdef const Column* column = &self.layout.columns[place.feature]
        cdef const uint8_t* cells = rows.records + place.at
        cdef double* ranks = self.ranks + lane
        cdef Py_ssize_t n = rows.n, step = self.step, stride = self.layout.stride, size = cell_size(place.holding), i
        cdef Py_ssize_t cell, lowest = INT32_MAX, highest = 0
        cdef double shifts[2]
        cdef double rank
        self.features[lane], self.lane_of[place.feature] = place.feature, lane - self.middle
        shifts[0], shifts[1] = gap, -1
        if place.holding == LISTED:
            for i in range(n):
                rank = number_at(column, row_of(self.layout, rows, i))
                ranks[i * step] = gap if isnan(rank) else rank
                lowest, highest = min(lowest, <Py_ssize_t>(rank == rank)), highest | (ranks[i * step] != ranks[0])
            has_gaps[0] = lowest == 0
            return highest
        for i in range(n):
            cell = read_cell(cells + i * stride, size) if size else code_at(column, row_of(self.layout, rows, i)) + 1
            ranks[i * step], lowest, highest = cell + shifts[cell != 0], min(lowest, cell), max(highest, cell)
        has_gaps[0] = lowest == 0
        return lowest != highest

    cdef inline void start(self, const Pending* pending) noexcept nogil:
        """List a node's rows, and start the search there."""
        cdef SmallNode* node = &self.node
        cdef const double* ranks = self.ranks + self.middle - node.n_cut_lanes
        cdef const double* counts = counts_of(pending.node)
        cdef bint numeric = self.layout.target_at >= 0
        cdef double columns[SMALL_CLASSES]
        cdef double total = 0
        cdef uint32_t items = pending.items
        cdef int n = 0, n_columns = numeric, last_class = -1, item
        while items:
            item, items = lowest_bit(items), items & items - 1
            if numeric:
                node.amounts[n] = target_of(self.layout, self.rows, item)[0] - counts[<int>MEAN]
                columns[0] = total = total + node.amounts[n]
            else:
                n_columns, last_class = n_columns + (self.class_of[item] != last_class), self.class_of[item]
                node.amounts[n], columns[n_columns - 1] = 1, counts[last_class]
            self.items[n], node.ranks[n], node.columns[n], n = item, ranks + item * self.step, n_columns, n + 1
        for item in range(ABREAST):
            node.ranks[n + item] = ranks
        node.n_rows, self.width = n, width_for(0 if numeric else n_columns)
        self.search.start(columns, n_columns, n, not numeric, counts[<int>SQUARED_ERROR] if numeric else 0)

    cdef inline void count(self, int feature) noexcept nogil:
        """Make a categorical feature's table. Counting the rows below each row puts the values in order."""
        cdef const SmallNode* node = &self.node
        cdef Py_ssize_t n = node.n_rows, lane = node.n_cut_lanes + self.lane_of[feature], n_rows = 0, i, j
        cdef int32_t cells[SMALL_ROWS + 3]
        cdef uint8_t positions[SMALL_ROWS]
        cdef uint8_t row_at[SMALL_ROWS + 1]
        cdef uint32_t taken = 1
        cdef int32_t cell, position
        cdef double* row
        for i in range(n):
            cells[i] = <int32_t>node.ranks[i][lane]
        cells[n] = cells[n + 1] = cells[n + 2] = INT32_MAX
        for i in range(n):
            cell, position = cells[i], cells[i] >= 0
            for j in range(0, n, 4):
                position += (cells[j] < cell) + (cells[j + 1] < cell) + (cells[j + 2] < cell) + (cells[j + 3] < cell)
            positions[i], taken = position, taken | <uint32_t>1 << position
        while taken:
            row = self.cells + n_rows * self.width
            row[0] = row[1] = row[self.width - 2] = row[self.width - 1] = 0
            for j in range(2, self.width - 2):
                row[j] = 0
            row_at[lowest_bit(taken)], n_rows, taken = n_rows, n_rows + 1, taken & taken - 1
        for i in range(n):
            self.row_in_table[i] = j = row_at[positions[i]]
            self.cells[j * self.width] += 1
            self.cells[j * self.width + node.columns[i]] += node.amounts[i]
            self.codes[j] = cells[i]
        self.table = CountTable(&self.cells[0], &self.codes[1], n_rows - 1, feature)

    cdef inline int divide(self, const Split* split, Pending* pending) except -1 nogil:
        """Give the pending node its test, and put in its place the children that may be split. Returns how many."""
        cdef const Layout* layout = self.layout
        cdef const Place* place = place_for(layout, split.feature)
        cdef int32_t branches[SMALL_ROWS + 1]  # by row of the table
        cdef double targets[2][SMALL_ROWS]
        cdef bint is_cut = place.way == Way.BY_CUT
        cdef double low = self.node.ranks[split.position][split.leader] if is_cut else 0, high = INFINITY, rank
        cdef uint32_t second = 0, items = pending.items
        cdef int n = self.node.n_rows, depth = pending.depth + 1, n_seconds = 0, n_open = 0, side, i
        if not is_cut:
            if self.table.feature != split.feature:
                self.count(split.feature)
            branches[0] = split.gap_branch
            self.search.assign_branches(self.table, split, branches + 1)
        for i in range(n):
            if is_cut:
                rank = self.node.ranks[i][split.leader]
                side = rank > low
                high = min(high, max(rank, BEYOND[side]))
            else:
                side = branches[self.row_in_table[i]]
            if layout.target_at >= 0:
                targets[0][i - n_seconds] = targets[1][n_seconds] = target_of(layout, self.rows, self.items[i])[0]
            second, n_seconds = second | <uint32_t>side << self.items[i], n_seconds + side
        cdef double threshold = INFINITY if split.tests_gaps else NAN
        if is_cut and not split.tests_gaps:
            if place.ranked != NULL:
                low, high = place.ranked[<int>low], place.ranked[<int>high]
            threshold = threshold_between(place, low, high)
        cdef LinkedTest* test = add_test(self.arena, layout.n_counts, pending.node, split, threshold, 2,
                                   Listing(self.table.codes, &branches[1], self.table.n_values))
        if layout.target_at < 0:
            for i in range(n):
                side = second >> self.items[i] & 1
                counts_of(child_of(test, side, layout.n_counts))[self.class_of[self.items[i]]] += 1
        for side in range(2):
            pending[n_open] = Pending(child_of(test, side, layout.n_counts), second if side else items ^ second, depth)
            i = n_seconds if side else n - n_seconds
            if layout.target_at >= 0:
                describe_targets(pending[n_open].node, targets[side], 1, NULL, i, i)
            n_open += not self.search.stop_at(counts_of(pending[n_open].node), layout.n_counts, i, depth)
        return n_open
