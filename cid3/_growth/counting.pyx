"""Counts a node's rows into tables, or gets the tables of a larger child as its parent's less its sibling's."""

cimport cython
from libc.math cimport isnan, sqrt
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from cid3._growth.node_rows cimport (
    LISTED, LISTED_CODES, NARROW, Deviations, Place, class_start, is_spent, list_of, row_of, spend, target_of,
)
from cid3._growth.packing cimport RecordLayout
from cid3._native.linked_tree cimport MEAN, SQUARED_ERROR, counts_of
from cid3._native.runtime cimport (
    MISSING, NUMERIC, Column, Path, allocate, beat, code_at, number_at, outgrown, weight_of,
)
from cid3._split cimport ITEM, LANE_ROWS, width_for

include "code_tables.pxi"

cdef enum:
    LABEL_STRETCH = 32
    SPREAD_RATIO = 1024  # Deviations are measured anew in a node whose squared error has fallen this many times.


@cython.final
cdef class Counter:
    """One thread's counter. A table that no node owns lasts until it counts another, or is started at another node."""

    def __cinit__(self, RecordLayout layout not None, bint vector, bint gaps_split, Py_ssize_t round_cells):
        self.layout, self.vector, self.gaps_split, self.memory = &layout.layout, vector, gaps_split, Memory()
        cdef Py_ssize_t n_classes = self.layout.n_classes, width = width_for(n_classes), n_rows = 0, widest = 0, place
        for place in range(self.layout.starts[<int>LISTED]):
            n_rows, widest = n_rows + self.layout.arities[place] + 2, max(widest, self.layout.arities[place] + 2)
        self.dense_cells = max(widest, min(n_rows, BATCH_CELLS // width + 1)) * width
        self.whole = <int32_t*>self.memory.take_zeros(self.dense_cells, sizeof(int32_t))
        self.weighed = <double*>self.memory.take_zeros(self.dense_cells, sizeof(double))
        self.marks = <uint64_t*>self.memory.take_zeros(self.dense_cells // 64 + LANES, sizeof(uint64_t))
        self.lanes = <int32_t*>self.memory.take(n_classes * LANE_ROWS * LANES, sizeof(int32_t))
        self.places = <int32_t*>self.memory.take(self.layout.n_features, sizeof(int32_t))
        self.own.each = <CountTable*>self.memory.take(self.layout.n_features, sizeof(CountTable))
        self.single.each = <CountTable*>self.memory.take(1, sizeof(CountTable))
        self.own_cells = max(widest, min(n_rows, round_cells // width)) * width
        renew_cells(self, &self.own, self.own_cells)

    cdef int start(self, NodeRows* rows) except -1 nogil:
        """Turn to a node. For a numeric target, `tables.deviations` then holds."""
        cdef bint numeric = self.layout.target_at >= 0
        self.rows, self.itemised, self.width = rows, NULL, width_for(0 if numeric else rows.n_classes)
        self.first_lane, self.n_rounds, self.is_complete = -1, 0, rows.tables != NULL
        self.tables, self.own.n = rows.tables if self.is_complete else &self.own, 0
        if self.is_complete or not numeric:
            return 0
        cdef double mean = counts_of(rows.node)[<int>MEAN], spread = counts_of(rows.node)[<int>SQUARED_ERROR]
        cdef double rounder = 4 * sqrt(spread * rows.n) if rows.weights == NULL else 0  # above any sum of deviations
        self.own.deviations = Deviations(mean + rounder - rounder, rounder, spread, 0)
        return itemise(self, rows, &self.own.deviations.total)

    cdef const int32_t* count_lanes(self, int first, int stop) except NULL nogil:
        """Count up to LANES narrow places of a node without weights, as counts[class, code, lane]."""
        cdef const NodeRows* rows = self.rows
        cdef Py_ssize_t stride = self.layout.stride, start, k
        for k in range(rows.n_classes):
            start = class_start(rows, k)
            count_lanes(self.vector, rows.records + start * stride + first, stride, rows.class_end[k] - start,
                        stop - first, 1, self.layout.arities[stop - 1], self.lanes + k * LANE_ROWS * LANES)
        self.first_lane, self.paths = first, self.paths | Path.LANES_PATH
        beat(self.pulse, 8 * rows.n)
        return self.lanes

    cdef int count_tables(self, int first, bint keeps) except -1 nogil:
        """Fill `tables` from that place on, as far as there is room, and return the place for the next round.

        If one round takes all and `keeps` is set, the node owns the tables.
        """
        cdef Py_ssize_t n_rows = 0, needed
        cdef int place = first, stop = self.layout.starts[<int>LISTED], n = 0
        if self.is_complete:
            return stop
        while place < stop:
            needed = (min(self.layout.arities[place], self.rows.n) + 2) * (not is_spent(self.rows, place))
            if (n_rows + needed) * self.width > self.own_cells:
                self.paths |= Path.ROUNDS_PATH
                break
            self.places[n], n, n_rows, place = place, n + (needed > 0), n_rows + needed, place + 1
        self.n_rounds += 1
        self.is_complete, self.own.n, self.own.n_rows = self.n_rounds == 1 and place == stop, 0, 0
        if keeps and self.is_complete:
            self.tables = self.rows.tables = new_tables(n, n_rows, self.width, self.own.deviations)
        count_places(self, n, self.tables)
        return place

    cdef const CountTable* find_table(self, int feature) except NULL nogil:
        """A feature's table at the node, which is counted if it is not among `tables`."""
        cdef int place = self.layout.place_of[feature], j
        for j in range(self.tables.n):
            if self.tables.each[j].feature == feature:
                return &self.tables.each[j]
        cdef Py_ssize_t n_rows = min(<size_t>self.layout.arities[place], <size_t>self.rows.n) + 2
        if outgrown(&self.single_cells, n_rows * self.width):
            renew_cells(self, &self.single, self.single_cells)
        self.single.n = self.single.n_rows = 0
        if 0 <= self.first_lane <= place < self.layout.starts[<int>NARROW]:
            copy_lane(self, place)
        elif place >= self.layout.starts[<int>LISTED]:
            count_list(self, &self.layout.places[place])
        else:
            self.places[0] = place
            count_places(self, 1, &self.single)
        return self.single.each

    cdef const uint16_t* item_labels(self) except NULL nogil:
        """Each item's class, as a column of the node's tables."""
        itemise(self, self.rows, NULL)
        return self.items.labels

    cdef int hand_down(self, NodeRows* smaller, NodeRows* larger, bint to_both, bint is_last_use) except -1 nogil:
        """Count one of two children, and so give the other its tables; with `to_both`, the first too, if it can be.

        The node has no weights, and its tables are complete. On its last use, the larger child's take their place.
        """
        cdef CountTables parent = self.tables[0]
        cdef Deviations counted = parent.deviations
        cdef int done = 0, n, j
        if not can_inherit(self, larger):
            return 0
        self.paths |= Path.SUBTRACTION_PATH
        itemise(self, smaller, &counted.total)
        cdef CountTables* first = &self.single  # where the rows that nobody wants are written
        if to_both and can_inherit(self, smaller):
            first = smaller.tables = new_tables(parent.n, parent.n_rows + 1, self.width, counted)
        elif outgrown(&self.single_cells, (min(parent.n_rows, smaller.n) + 2) * self.width):
            renew_cells(self, first, self.single_cells)
        if is_last_use and self.rows.tables != NULL:
            larger.tables, self.rows.tables = self.rows.tables, NULL
        else:
            larger.tables = new_tables(parent.n, parent.n_rows + 1, self.width, parent.deviations)
        larger.tables.n = larger.tables.n_rows = 0
        larger.tables.deviations.total -= counted.total
        for j in range(parent.n):
            self.places[j] = self.layout.place_of[parent.each[j].feature]
        while done < parent.n:
            n = tally_batch(self, smaller, self.places + done, parent.n - done, False)
            for j in range(n):
                self.single.n = self.single.n_rows = 0
                move_out(self, j, smaller, first, &parent.each[done + j], larger)
            done += n
        self.itemised = NULL
        return 0


cdef inline bint can_inherit(Counter counter, const NodeRows* child) noexcept nogil:
    """Whether a child's tables can have its parent's columns, and its parent's measure of deviations."""
    if counter.layout.target_at < 0:
        return child.n_classes == counter.rows.n_classes
    return counts_of(child.node)[<int>SQUARED_ERROR] * SPREAD_RATIO > counter.tables.deviations.spread


cdef CountTables* new_tables(int n, Py_ssize_t n_rows, Py_ssize_t width, Deviations deviations) except NULL nogil:
    """Room for n tables with that many rows in all, in a block for the caller to free."""
    cdef size_t head = (sizeof(CountTables) + n * sizeof(CountTable) + n_rows * sizeof(int32_t) + 15) // 16 * 16
    cdef CountTables* tables = <CountTables*>allocate(head + n_rows * width * sizeof(double))
    cdef CountTable* each = <CountTable*>(tables + 1)
    tables[0] = CountTables(0, 0, deviations, each, <int32_t*>(each + n), <double*>(<char*>tables + head))
    return tables


cdef int renew_cells(Counter counter, CountTables* tables, Py_ssize_t n_cells) except -1 nogil:
    tables.cells = <double*>counter.memory.renew(tables.cells, n_cells, sizeof(double))
    tables.codes = <int32_t*>counter.memory.renew(tables.codes, n_cells // 2, sizeof(int32_t))
    return 0


cdef inline Cursor next_table(Counter counter, const CountTables* tables) noexcept nogil:
    return Cursor(tables.cells + tables.n_rows * counter.width, tables.codes + tables.n_rows)


cdef inline void close_table(Counter counter, NodeRows* rows, CountTables* tables, int place,
                             Py_ssize_t n_values) noexcept nogil:
    """Take in the rows at `next_table`, unless no test can come of them here or below."""
    cdef Cursor start = next_table(counter, tables)
    cdef bint is_live = n_values + (counter.gaps_split & (start.row[0] > 0)) >= 2
    tables.each[tables.n] = CountTable(start.row, start.code + 1, n_values, counter.layout.features[place])
    tables.n, tables.n_rows = tables.n + is_live, tables.n_rows + is_live * (n_values + 1)
    if not is_live:
        spend(rows, place, True)


cdef inline void move_out(Counter counter, int j, NodeRows* rows, CountTables* tables, const CountTable* parent,
                          NodeRows* sibling) noexcept nogil:
    """Add the batch's j-th table to the `tables` of the counted rows, and any `parent` less that to the sibling's."""
    cdef int place = counter.batch[j].place
    cdef Move move
    move.tally, move.addend, move.width = counter.batch[j], counter.items.addend, counter.width
    move.counted, move.parent, move.is_marked = next_table(counter, tables), NULL, j >= counter.n_dense
    move.n_values = counter.layout.arities[place]
    if parent != NULL:
        move.parent, move.parent_codes, move.n_values = parent.rows, parent.codes, parent.n_values
        move.rest = next_table(counter, sibling.tables)
    move_counts(&move)
    close_table(counter, rows, tables, place, move.counted.code - tables.codes - tables.n_rows - 1)
    if parent != NULL:
        close_table(
            counter, sibling, sibling.tables, place, move.rest.code - sibling.tables.codes - sibling.tables.n_rows - 1)


cdef inline int count_places(Counter counter, int n_places, CountTables* tables) except -1 nogil:
    """Add the tables of the first so many of the counter's `places`."""
    cdef int done = 0, n, j
    itemise(counter, counter.rows, NULL)
    while done < n_places:
        n = tally_batch(counter, counter.rows, counter.places + done, n_places - done, True)
        for j in range(n):
            move_out(counter, j, counter.rows, tables, NULL, NULL)
        done += n
    return 0


cdef int count_list(Counter counter, const Place* place) except -1 nogil:
    """Make a listed feature's table the counter's single one."""
    cdef const NodeRows* rows = counter.rows
    cdef const Column* column = &counter.layout.columns[place.feature]
    cdef const uint32_t* entries = list_of(rows, place.at)
    cdef Py_ssize_t n_entries = rows.n_known[place.at], width = counter.width, n = 0, row, i
    cdef double* table = <double*>memset(
        counter.single.cells, 0, (min(<size_t>place.arity, <size_t>n_entries) + 1) * width * sizeof(double))
    cdef int32_t* codes = counter.single.codes
    itemise(counter, counter.rows, NULL)
    cdef TalliedItems items = counter.items
    for i in range(n_entries):
        n += entries[i] >> 31
        codes[n] = entries[i] & ITEM
        add_item(&items, entries[i] & ITEM, table + n * width)
    if n_entries < rows.n:
        for i in range(rows.n):
            row = row_of(counter.layout, rows, i)
            if isnan(number_at(column, row)) if column.arity == NUMERIC else code_at(column, row) == MISSING:
                add_item(&items, i, table)
    if place.holding == LISTED_CODES:
        for i in range(1, n + 1):
            codes[i] = code_at(column, row_of(counter.layout, rows, codes[i]))
    close_table(counter, counter.rows, &counter.single, place - counter.layout.places, n)
    return beat(counter.pulse, 4 * rows.n)


cdef inline void add_item(const TalliedItems* items, Py_ssize_t item, double* row) noexcept nogil:
    if items.addend == ADD_DEVIATION:
        row[0], row[1] = row[0] + items.amounts[2 * item], row[1] + items.amounts[2 * item + 1]
    else:
        row[0] += weight_of(items.amounts, item)
        row[items.labels[item] + 1] += weight_of(items.amounts, item)


cdef void copy_lane(Counter counter, int place) noexcept nogil:
    """Make the counts of one lane the counter's single table."""
    cdef const NodeRows* rows = counter.rows
    cdef const int32_t* counts = counter.lanes + LANES + place - counter.first_lane
    cdef Py_ssize_t n_codes = min(counter.layout.arities[place], rows.n), n = 1, code, k
    cdef double* gaps = <double*>memset(counter.single.cells, 0, (n_codes + 2) * counter.width * sizeof(double))
    cdef double* row
    gaps[0] = rows.n
    memcpy(gaps + 1, rows.class_weight, rows.n_classes * sizeof(double))
    for code in range(counter.layout.arities[place]):
        row = gaps + n * counter.width
        for k in range(rows.n_classes):
            row[k + 1] = counts[(k * LANE_ROWS + code) * LANES]
            row[0], gaps[k + 1] = row[0] + row[k + 1], gaps[k + 1] - row[k + 1]
        gaps[0], counter.single.codes[n], n = gaps[0] - row[0], code, n + (row[0] > 0)
    close_table(counter, counter.rows, &counter.single, place, n - 1)


cdef int itemise(Counter counter, const NodeRows* rows, double* total) except -1 nogil:
    """Work out what each item of the node, or of its child, adds to the node's tables, unless that is known.

    For a numeric target that is its weight and its weighted deviation, whose sum goes to any `total`.
    """
    cdef const Layout* layout = counter.layout
    cdef Py_ssize_t column = 0, i
    if counter.itemised == rows:
        return 0
    counter.itemised = rows
    if outgrown(&counter.item_room, 16 * rows.n if layout.target_at >= 0 else 2 * (rows.n + LABEL_STRETCH)):
        counter.item_figures = counter.memory.renew(counter.item_figures, counter.item_room, 1)
    if layout.target_at < 0:
        counter.items = TalliedItems(rows.records, layout.stride, counter.width, <uint16_t*>counter.item_figures,
                                     rows.weights, ADD_ONE if rows.weights == NULL else ADD_WEIGHT)
        for i in range(rows.n_classes):
            while counter.rows.classes[column] != rows.classes[i]:
                column += 1
            fill_labels(<uint16_t*>counter.item_figures, class_start(rows, i), rows.class_end[i], column)
        return 0
    cdef double* pairs = <double*>counter.item_figures
    cdef double origin = counter.tables.deviations.origin, rounder = counter.tables.deviations.rounder, summed = 0
    counter.items = TalliedItems(rows.records, layout.stride, 2, NULL, pairs, ADD_DEVIATION)
    for i in range(rows.n):
        pairs[2 * i] = weight_of(rows.weights, i)
        pairs[2 * i + 1] = pairs[2 * i] * (target_of(layout, rows, i)[0] - origin + rounder - rounder)
        summed += pairs[2 * i + 1]
    if total != NULL:
        total[0] = summed
    return 0


cdef inline void fill_labels(uint16_t* labels, Py_ssize_t start, Py_ssize_t stop, uint16_t label) noexcept nogil:
    """Fill whole stretches, so that a small class takes one turn. Up to LABEL_STRETCH - 1 past `stop` are spoiled."""
    cdef uint64_t four = label * 0x0001000100010001ULL
    cdef Py_ssize_t i
    while start < stop:
        for i in range(LABEL_STRETCH // 4):
            memcpy(labels + start + 4 * i, &four, sizeof(four))
        start += LABEL_STRETCH
