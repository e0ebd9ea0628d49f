"""Packs the training rows into the root's packet. Threads may fill different parts at once."""

from libc.stdint cimport int8_t, uint8_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from cid3._kernels.columns cimport NUMERIC, Column, code_at
from cid3._kernels.nodes cimport sum_of
from cid3._kernels.packet cimport (
    BROAD, ITEM, NARROW, NARROW_ARITY, NEW_VALUE, SORTED, Place, list_of, new_packet,
)
from cid3._kernels.runtime cimport allocate

import numpy as np

cdef enum:
    TILE = 256  # rows whose records stay in the cache while the columns are read in turn


cdef class Root:
    """The rows marked in `included` (None for all), of which there is at least one."""

    def __cinit__(self, Columns columns not None, const int32_t[::1] labels not None, int n_classes,
                  const double[::1] weights, const uint8_t[::1] included):
        self.columns = columns
        lay_out(&self.layout, columns, n_classes)
        cdef Py_ssize_t row, n = 0, item, k, n_present = 0
        cdef bint everyone = included is None, weighted = weights is not None
        cdef Py_ssize_t[::1] next_item = np.zeros(n_classes, np.intp)
        with nogil:
            for row in range(columns.n_rows):
                next_item[labels[row]] += everyone or included[row]
            for k in range(n_classes):
                n += next_item[k]
                n_present += next_item[k] > 0
            self.item_of_row = <int32_t*>allocate(columns.n_rows * sizeof(int32_t))
            self.packet = new_packet(&self.layout, n, n_present, weighted)

            n = n_present = 0
            for k in range(n_classes):
                if next_item[k]:
                    self.packet.classes[n_present] = k
                    self.packet.class_weight[n_present] = next_item[k]
                    n, next_item[k] = n + next_item[k], n
                    self.packet.class_end[n_present] = n
                    n_present += 1
            for row in range(columns.n_rows):
                item = -1
                if everyone or included[row]:
                    item = next_item[labels[row]]
                    next_item[labels[row]] += 1
                    if weighted:
                        self.packet.weights[item] = weights[row]
                self.item_of_row[row] = item
            if weighted:
                item = 0
                for k in range(n_present):
                    n = self.packet.class_end[k]
                    self.packet.class_weight[k] = sum_of(self.packet.weights + item, n - item)
                    item = n
            self.packet.total = sum_of(self.packet.class_weight, n_present)

    def __dealloc__(self):
        free(self.layout.places)
        free(self.layout.features)
        free(self.item_of_row)
        free(self.packet)

    def fill_records(self, Py_ssize_t start, Py_ssize_t stop):
        with nogil:
            while start < stop:
                fill_tile(&self.layout, self.packet, self.item_of_row, start, min(<int>TILE, stop - start))
                start += TILE

    def fill_list(self, int feature, const uint32_t[::1] rows not None, bint has_ties):
        """Renumber a column's sorted list from rows to items."""
        cdef Place* place = &self.layout.places[feature]
        cdef uint32_t* entries = list_of(self.packet, place.at)
        cdef Py_ssize_t i, n = 0
        cdef uint32_t flag = 0
        cdef int32_t item
        place.has_ties = has_ties
        with nogil:
            for i in range(rows.shape[0]):
                item = self.item_of_row[rows[i] & ITEM]
                flag |= rows[i] & NEW_VALUE
                entries[n] = item | flag
                n += item >= 0
                flag = 0 if item >= 0 else flag
        self.packet.n_known[place.at] = n

    cdef Packet* release(self) except NULL:
        """Hand the packet to a caller who will free it."""
        cdef Packet* packet = self.packet
        if packet == NULL:
            raise RuntimeError("A root can be grown only once.")
        self.packet = NULL
        free(self.item_of_row)
        self.item_of_row = NULL
        return packet


cdef int lay_out(Layout* layout, Columns columns, int n_classes) except -1:
    cdef int n = columns.n_features, offset = 0, feature, arity, position
    arities = [columns.columns[feature].arity for feature in range(n)]
    layout.columns = columns.columns
    layout.n_features = n
    layout.n_classes = n_classes
    layout.widest = max(2, max(arities))
    layout.places = <Place*>allocate(n * sizeof(Place))
    layout.features = <int32_t*>allocate(n * sizeof(int32_t))
    order = sorted([(arities[feature] == NUMERIC, arities[feature], feature) for feature in range(n)])
    for position, (_, arity, feature) in enumerate(order):
        layout.features[position] = feature
        if arity == NUMERIC:
            layout.places[feature] = Place(SORTED, layout.n_numeric, arity, True)
            layout.n_numeric += 1
        elif arity <= NARROW_ARITY:
            layout.places[feature] = Place(NARROW, offset, arity, True)
            layout.n_narrow += 1
            offset += 1
        else:
            offset = (offset + 3) & ~3
            layout.places[feature] = Place(BROAD, offset, arity, True)
            layout.n_broad += 1
            offset += 4
    layout.stride = ((offset + 3) & ~3) + 4
    return 0


cdef void fill_tile(const Layout* layout, Packet* packet, const int32_t* item_of_row, Py_ssize_t start,
                    Py_ssize_t n_rows) noexcept nogil:
    cdef uint8_t* records[TILE]
    cdef int32_t rows[TILE]
    cdef uint32_t words[TILE]
    cdef Py_ssize_t i, n = 0, j = 0, at
    cdef const Column* column
    for i in range(start, start + n_rows):
        if item_of_row[i] >= 0:
            rows[n] = i
            records[n] = packet.records + item_of_row[i] * layout.stride
            (<int32_t*>(records[n] + layout.stride - 4))[0] = i
            n += 1
    while j < layout.n_narrow + layout.n_broad:
        column = &layout.columns[layout.features[j]]
        at = layout.places[layout.features[j]].at
        if j + 4 <= layout.n_narrow and interleave(layout, j, start, n_rows, <uint8_t*>words):
            for i in range(n):
                memcpy(records[i] + at, &words[rows[i] - start], 4)
            j += 3
        elif j < layout.n_narrow:
            for i in range(n):
                records[i][at] = code_at(column, rows[i]) + 1
        else:
            for i in range(n):
                (<int32_t*>(records[i] + at))[0] = code_at(column, rows[i]) + 1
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
