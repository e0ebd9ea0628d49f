# Counts a batch of features in one go, each into a table that has a row for every code.
#
# Moving out the rows that the node holds leaves all the tables zero again.

cdef enum:
    BATCH_CELLS = 1 << 16  # so that a batch's tables stay in the cache
    LONG_RUN = 10  # items of one weight, from which counting lanes beats single additions

ctypedef fused count_t:
    int32_t
    double


@cython.final
cdef class CodeTables:
    """One thread's. All zero between batches."""

    cdef const Layout* layout
    cdef bint vector
    cdef Memory memory
    cdef Py_ssize_t room
    cdef int32_t* whole
    cdef double* weighed
    cdef uint64_t* marks
    cdef Tally[<int>LANES] batch
    cdef int n_dense  # The batch's first features have no marks, as looking at every row costs less.
    cdef TalliedItems items  # of the node

    def __cinit__(self, RecordLayout layout not None, bint vector):
        self.layout, self.vector, self.memory = &layout.layout, vector, Memory()
        cdef Py_ssize_t n_cells = 0, cells, place
        for place in range(self.layout.starts[<int>VAST]):
            cells = (self.layout.arities[place] + 1) * max(self.layout.n_classes, 2)
            n_cells += cells
            self.room = max(self.room, cells)
        self.room = max(self.room, min(n_cells, <Py_ssize_t>BATCH_CELLS))
        self.whole = <int32_t*>self.memory.take_zeros(self.room, sizeof(int32_t))
        self.weighed = <double*>self.memory.take_zeros(self.room, sizeof(double))
        self.marks = <uint64_t*>self.memory.take_zeros(self.room // 64 + LANES, sizeof(uint64_t))

    cdef inline Py_ssize_t cells_for(self, int place) noexcept nogil:
        return (self.layout.arities[place] + 1) * self.items.n_columns

    cdef inline bint has_room(self, Py_ssize_t n_cells, int place) noexcept nogil:
        return (n_cells == 0) | (n_cells + self.cells_for(place) <= min(self.room, <Py_ssize_t>BATCH_CELLS))

    cdef void count(self, const NodeRows* rows, int n) noexcept nogil:
        """The first n places in `batch`, which are all narrow or all broad."""
        cdef bint is_narrow = self.batch[0].place < self.layout.starts[<int>BROAD]
        cdef Py_ssize_t n_cells = 0, n_words = 0, arity
        cdef Tally* tally
        cdef int j
        self.n_dense = 0
        for j in range(n):
            tally = &self.batch[j]
            arity, tally.at = self.layout.arities[tally.place], self.layout.places[tally.place].at
            tally.whole, tally.weighed, tally.marks = self.whole + n_cells, self.weighed + n_cells, self.marks + n_words
            n_cells, n_words = n_cells + self.cells_for(tally.place), n_words + (arity >> 6) + 1
            self.n_dense += is_narrow | (3 * arity <= rows.n)
        if is_narrow and self.vector and self.items.addend != ADD_DEVIATION and rows.n * n >= 24 * LONG_RUN and n > 2:
            for j in range(rows.n_classes):
                self.count_in_runs(rows, j, n)
        else:
            add_to_tallies(&self.items, 0, rows.n, self.batch, self.n_dense, n, 2 - is_narrow)

    cdef void count_in_runs(self, const NodeRows* rows, int k, int n) noexcept nogil:
        """Class k. Items with the same gaps above this node have one weight and lie together."""
        cdef int32_t counts[LANE_ROWS * LANES]
        cdef double sums[LANE_ROWS * LANES]
        cdef const Layout* layout = self.layout
        cdef Py_ssize_t stop = rows.class_end[k], done = class_start(rows, k), start = done, end, code, cell
        cdef Py_ssize_t first = self.batch[0].at, n_lanes = self.batch[n - 1].at - first + 1
        cdef Py_ssize_t long_run = max(<int>LONG_RUN, 12 * LONG_RUN // n)
        cdef int highest = 0, n_runs = 0, j
        cdef double weight
        for j in range(n):
            highest = max(highest, layout.arities[self.batch[j].place])
        while start + long_run <= stop:
            weight = weight_of(rows, start)
            if weight_of(rows, start + long_run - 1) != weight:
                start += long_run // 2
                continue
            end = start + 1 if rows.weights != NULL else stop
            while end < stop and rows.weights[end] == weight:
                end += 1
            if end - start >= long_run:
                add_to_tallies(&self.items, done, start, self.batch, n, n, 1)
                count_lanes(True, rows.records + start * layout.stride + first, layout.stride, end - start, n_lanes,
                            0, highest, counts)
                if rows.weights != NULL:
                    if n_runs == 0:
                        memset(sums, 0, sizeof(double) * LANES * (highest + 1))
                    add_scaled(counts, weight, highest + 1, n_lanes, sums)
                done, n_runs = end, n_runs + 1
            start = end
        add_to_tallies(&self.items, done, stop, self.batch, n, n, 1)
        for j in range(n if n_runs else 0):
            for code in range(layout.arities[self.batch[j].place] + 1):
                cell = code * LANES + self.batch[j].at - first
                if rows.weights == NULL:
                    self.batch[j].whole[code * rows.n_classes + k] = counts[cell]
                else:
                    self.batch[j].weighed[code * rows.n_classes + k] += sums[cell]

    cdef Py_ssize_t move_out(self, int j, double* out, int32_t* codes) noexcept nogil:
        """Write the j-th feature's count table, and from position 1 its values' codes. Returns their number."""
        cdef const Tally* tally = &self.batch[j]
        cdef Py_ssize_t arity = self.layout.arities[tally.place], n = self.items.n_columns
        cdef uint64_t* marks = NULL if j < self.n_dense else tally.marks
        # Constant arguments let the compiler unroll the common cases.
        if self.items.addend == ADD_DEVIATION:
            return move_rows(tally.weighed, marks, arity, 0, out, codes)
        if self.items.addend == ADD_WEIGHT:
            if n == 2:
                return move_rows(tally.weighed, marks, arity, 2, out, codes)
            return move_rows(tally.weighed, marks, arity, n, out, codes)
        if n == 2:
            return move_rows(tally.whole, marks, arity, 2, out, codes)
        if n == 3:
            return move_rows(tally.whole, marks, arity, 3, out, codes)
        return move_rows(tally.whole, marks, arity, n, out, codes)


cdef inline Py_ssize_t move_rows(count_t* cells, uint64_t* marks, Py_ssize_t arity, Py_ssize_t n_classes, double* out,
                                 int32_t* codes) noexcept nogil:
    """No classes stands for a numeric target. One row past the table's last may be written."""
    cdef Py_ssize_t width = width_for(n_classes), step = n_classes or 2, n = 1, code, word, first_word = 0
    cdef uint64_t bits, words
    move_row(cells, n_classes, out)
    if marks == NULL:
        for code in range(arity):
            codes[n] = code
            n += move_row(cells + (code + 1) * step, n_classes, out + n * width)
        return n - 1
    marks[0] &= ~<uint64_t>1
    while first_word <= arity >> 6:
        words = 0
        for word in range(min((arity >> 6) + 1 - first_word, 64)):
            words |= <uint64_t>(marks[first_word + word] != 0) << word
        while words:
            word, words = first_word + lowest_bit(words), words & words - 1
            bits, marks[word] = marks[word], 0
            while bits:
                code, bits = 64 * word + lowest_bit(bits), bits & bits - 1
                codes[n] = code - 1
                n += move_row(cells + code * step, n_classes, out + n * width)
        first_word += 64
    return n - 1


cdef inline bint move_row(count_t* row, Py_ssize_t n_classes, double* out) noexcept nogil:
    """Returns whether it has any weight."""
    cdef count_t total = 0, count
    cdef Py_ssize_t width = width_for(n_classes), k = 0
    out[width - 1] = out[width - 2] = out[width - 3] = 0
    if n_classes == 0:
        total, out[1] = row[0], row[1]
        row[0] = row[1] = 0
    while k < n_classes:
        count, row[k] = row[k], 0
        out[k + 1] = count
        total, k = total + count, k + 1
    out[0] = total
    return total > 0
