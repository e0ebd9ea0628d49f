"""Lays out a table's records, and packs the training rows for the root."""

from libc.stdint cimport int8_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from cid3._growth.node_rows cimport (
    BROAD, LANED, LISTED, LISTED_CODES, N_HOLDINGS, NARROW, NARROW_ARITY, Holding, Place, cell_size,
    class_start, free_rows, list_of, new_rows,
)
from cid3._native.linked_tree cimport N_MOMENTS
from cid3._native.runtime cimport NUMERIC, Column, code_at, sum_of
from cid3._split cimport ITEM, NEW_VALUE, Way, width_for

import numpy as np

cdef enum:
    TILE = 256  # rows whose records stay in the cache while the columns are read in turn
    BROAD_ARITY = 65535
    BROAD_CELLS = 1 << 19  # the most in a broad feature's table


cdef class RecordLayout:
    """`ranked` has the values of each column that is coded by rank, else None; `ways` is the rules'."""

    def __cinit__(self, Columns columns not None, list ranked not None, const uint8_t[::1] ways not None,
                  int n_classes, bint numeric_target):
        self.columns, self.ranked, self.memory = columns, list(ranked), Memory()
        cdef Layout* layout = &self.layout
        cdef int n = columns.n_features, feature, arity, place, size
        cdef Py_ssize_t offset = 0
        cdef Holding holding
        cdef const double[::1] values
        layout.columns, layout.n_features, layout.n_classes = columns.columns, n, n_classes
        layout.n_counts = N_MOMENTS if numeric_target else n_classes
        layout.places = <Place*>self.memory.take(n, sizeof(Place))
        layout.place_of = <int32_t*>self.memory.take(n, sizeof(int32_t))
        layout.features = <int32_t*>self.memory.take(n, sizeof(int32_t))
        layout.arities = <int32_t*>self.memory.take(n, sizeof(int32_t))
        order = sorted([
            (<int>holding_for(columns.columns[feature].arity, ways[feature], n_classes), columns.columns[feature].arity,
             feature) for feature in range(n)
        ])
        for place, (holding, arity, feature) in enumerate(order):
            size = cell_size(holding)
            offset += -offset & max(size - 1, 0)
            layout.places[place] = Place(
                holding, <Way>ways[feature], feature, offset if size else layout.n_lists, arity, True, NULL)
            layout.place_of[feature], layout.features[place], layout.arities[place] = place, feature, arity
            offset += size
            layout.n_lists += holding >= LISTED
            for later in range(holding + 1, N_HOLDINGS + 1):
                layout.starts[later] += 1
            if ranked[feature] is not None and arity:
                values = ranked[feature]
                layout.places[place].ranked = &values[0]
        size = sizeof(double) if numeric_target else sizeof(int32_t)  # of the fields after the cells
        offset += -offset & size - 1
        layout.target_at = offset if numeric_target else -1
        layout.stride = max(offset + size * (numeric_target + (layout.n_lists > 0)), size)

    @property
    def listed(self):
        """The features that need a sorted list."""
        return [self.layout.features[j] for j in range(self.layout.starts[<int>LISTED], self.layout.n_features)]

    @property
    def n_counts(self):
        """The figures that describe a node: its class weights, or its weight, mean and squared error."""
        return self.layout.n_counts


cdef inline Holding holding_for(Py_ssize_t arity, int way, int n_classes) noexcept:
    if arity == NUMERIC:
        return LISTED
    if arity <= NARROW_ARITY:
        return LANED if way == Way.BY_VALUE else NARROW
    return BROAD if arity <= BROAD_ARITY and arity * width_for(n_classes) <= BROAD_CELLS else LISTED_CODES


cdef class Root:
    """The rows marked in `included` (None for all), of which there is at least one, while they are packed.

    Threads may fill different parts at once. `targets` is None unless the target is a number.
    """

    def __cinit__(self, RecordLayout layout not None, const int32_t[::1] labels not None, const double[::1] targets,
                  const double[::1] weights, const uint8_t[::1] included):
        self.owner, self.layout, self.targets = layout, &layout.layout, targets
        self.item_of_row = np.empty(labels.shape[0], np.int32)
        cdef Py_ssize_t n_rows = labels.shape[0], n_classes = self.layout.n_classes, row, n = 0, item, k, n_present = 0
        cdef bint everyone = included is None, weighted = weights is not None
        cdef Py_ssize_t[::1] next_item = np.zeros(n_classes, np.intp)
        cdef int32_t* item_of_row = &self.item_of_row[0]
        cdef NodeRows* rows
        with nogil:
            for row in range(n_rows):
                next_item[labels[row]] += everyone or included[row]
            for k in range(n_classes):
                n += next_item[k]
                n_present += next_item[k] > 0
            self.rows = rows = new_rows(self.layout, n, n_present, weighted)

            n = n_present = 0
            for k in range(n_classes):
                if next_item[k]:
                    n, next_item[k] = n + next_item[k], n
                    rows.classes[n_present], rows.class_end[n_present] = k, n
                    n_present += 1
            for row in range(n_rows):
                item = -1
                if everyone or included[row]:
                    item = next_item[labels[row]]
                    next_item[labels[row]] += 1
                    if weighted:
                        rows.weights[item] = weights[row]
                item_of_row[row] = item
            for k in range(n_present):
                item, n = class_start(rows, k), rows.class_end[k] - class_start(rows, k)
                rows.class_weight[k] = sum_of(rows.weights + item, n) if weighted else n
            rows.total = sum_of(rows.class_weight, n_present)

    def __dealloc__(self):
        if self.rows != NULL:
            free_rows(self.rows)

    def fill_records(self, Py_ssize_t start, Py_ssize_t stop):
        cdef const double* targets = NULL
        if self.targets is not None:
            targets = &self.targets[0]
        with nogil:
            while start < stop:
                fill_tile(self.layout, self.rows, &self.item_of_row[0], targets, start, min(<int>TILE, stop - start))
                start += TILE

    def fill_list(self, int feature, const uint32_t[::1] sorted_rows not None, bint has_ties):
        """Renumber a column's sorted list from rows to items."""
        cdef Place* place = &self.layout.places[self.layout.place_of[feature]]
        cdef uint32_t* entries = list_of(self.rows, place.at)
        cdef const int32_t* item_of_row = &self.item_of_row[0]
        cdef Py_ssize_t i, n = 0
        cdef uint32_t flag = 0
        cdef int32_t item
        place.has_ties = has_ties
        with nogil:
            for i in range(sorted_rows.shape[0]):
                item = item_of_row[sorted_rows[i] & ITEM]
                flag |= sorted_rows[i] & NEW_VALUE
                entries[n] = item | flag
                n += item >= 0
                flag = 0 if item >= 0 else flag
        self.rows.n_known[place.at] = n


cdef void fill_tile(const Layout* layout, NodeRows* rows, const int32_t* item_of_row, const double* targets,
                    Py_ssize_t start, Py_ssize_t n_rows) noexcept nogil:
    cdef uint8_t* records[TILE]
    cdef int32_t numbers[TILE]
    cdef uint32_t words[TILE]
    cdef Py_ssize_t i, n = 0, j = 0, at
    cdef Column column
    for i in range(start, start + n_rows):
        numbers[n], records[n] = i, rows.records + max(item_of_row[i], 0) * layout.stride
        n += item_of_row[i] >= 0
    for i in range(n):
        if layout.n_lists:
            (<int32_t*>(records[i] + layout.stride - sizeof(int32_t)))[0] = numbers[i]
        if targets != NULL:
            (<double*>(records[i] + layout.target_at))[0] = targets[numbers[i]]
    while j < layout.starts[<int>LISTED]:
        column, at = layout.columns[layout.features[j]], layout.places[j].at
        if j + 4 <= layout.starts[<int>BROAD] and interleave(layout, j, start, n_rows, <uint8_t*>words):
            for i in range(n):
                memcpy(records[i] + at, &words[numbers[i] - start], 4)
            j += 3
        elif layout.places[j].holding <= NARROW:
            for i in range(n):
                records[i][at] = code_at(&column, numbers[i]) + 1
        else:
            for i in range(n):
                (<uint16_t*>(records[i] + at))[0] = code_at(&column, numbers[i]) + 1
        j += 1


cdef inline bint interleave(const Layout* layout, Py_ssize_t first, Py_ssize_t start, Py_ssize_t n,
                            uint8_t* out) noexcept nogil:
    """Zip four columns of consecutive bytes, in a loop that compilers vectorise. False if they are not."""
    cdef const int8_t* codes[4]
    cdef const Column* column
    cdef Py_ssize_t i
    for i in range(4):
        column = &layout.columns[layout.features[first + i]]
        if column.step != 1:
            return False
        codes[i] = <const int8_t*>column.data + start
    for i in range(n):
        out[4 * i] = codes[0][i] + 1
        out[4 * i + 1] = codes[1][i] + 1
        out[4 * i + 2] = codes[2][i] + 1
        out[4 * i + 3] = codes[3][i] + 1
    return True
