# Counts a feature with too many values, or classes, for a full table: in time that depends only on the node's rows.


cdef int compare_codes(const void* a, const void* b) noexcept nogil:
    return (<const int32_t*>a)[0] - (<const int32_t*>b)[0]


@cython.final
cdef class VastTally:
    cdef Memory memory
    cdef int32_t* number_of  # by cell; all zero between uses
    cdef int32_t* present  # the cells that the node holds
    # These last while one feature is scored.
    cdef Py_ssize_t item_room
    cdef int32_t* cell_values
    cdef Py_ssize_t* latest_cell  # by value
    cdef double[::1] cells, branches, known

    def __cinit__(self, Py_ssize_t arity, int n_classes):
        self.memory = Memory()
        self.number_of = <int32_t*>self.memory.take_zeros(arity + 1, sizeof(int32_t))
        self.present = <int32_t*>self.memory.take(arity + 1, sizeof(int32_t))
        self.latest_cell = <Py_ssize_t*>self.memory.take(arity, sizeof(Py_ssize_t))
        self.branches, self.known = np.empty(arity), np.empty(n_classes)

    cdef Py_ssize_t number_codes(self, const Layout* layout, const NodeRows* rows, int place) noexcept nogil:
        """List the node's cells in order, and number them from 1. The caller clears `number_of`."""
        cdef const uint8_t* cells = rows.records + layout.places[place].at
        cdef Py_ssize_t n = 0, item, cell
        for item in range(rows.n):
            self.present[n] = cell = read_cell(cells + item * layout.stride, 4)
            n += cell != 0 and self.number_of[cell] == 0 and weight_of(rows, item) > 0
            self.number_of[cell] |= cell != 0 and weight_of(rows, item) > 0
        qsort(self.present, n, sizeof(int32_t), compare_codes)
        for item in range(n):
            self.number_of[self.present[item]] = item + 1
        return n

    cdef int score(self, const Layout* layout, const NodeRows* rows, int place, Search search) except -1 nogil:
        """Score it BY_VALUE, from the cells of its table that are not 0."""
        if outgrown(&self.item_room, rows.n):
            self.cell_values = <int32_t*>self.memory.renew(self.cell_values, self.item_room, sizeof(int32_t))
            with gil:
                self.cells = np.empty(self.item_room)
        cdef const uint8_t* cells = rows.records + layout.places[place].at
        cdef Py_ssize_t n_values = 0, n_cells = 0, class_first, item, cell, value, k
        cdef double weight
        for k in range(rows.n_classes):
            class_first, self.known[k] = n_cells, 0
            for item in range(class_start(rows, k), rows.class_end[k]):
                cell, weight = read_cell(cells + item * layout.stride, 4), weight_of(rows, item)
                if cell == 0 or weight == 0:
                    continue
                if self.number_of[cell] == 0:
                    self.present[n_values], self.branches[n_values], self.latest_cell[n_values] = cell, 0, -1
                    n_values += 1
                    self.number_of[cell] = n_values
                value = self.number_of[cell] - 1
                if self.latest_cell[value] < class_first:
                    self.latest_cell[value], self.cell_values[n_cells], self.cells[n_cells] = n_cells, value, 0
                    n_cells += 1
                self.cells[self.latest_cell[value]] += weight
                self.branches[value] += weight
                self.known[k] += weight
        for value in range(n_values):
            self.number_of[self.present[value]] = 0
        for cell in range(n_cells if search.rules.impurity == Impurity.GINI else 0):
            self.cells[cell] /= sqrt(self.branches[self.cell_values[cell]])
        search.score_sparse(
            layout.features[place], self.cells[:n_cells], self.branches[:n_values], self.known[:rows.n_classes])
        return 0
