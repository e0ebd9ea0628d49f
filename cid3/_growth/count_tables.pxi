# Counts a node's rows into tables, and hands those to the search.
#
# Features are counted a batch at a time, in one pass over the records, into `by_code`: a table for each with a row
# for every code. The rows that the node holds are then moved to the stack, which leaves `by_code` all zero again.

cdef enum:
    BATCH_CELLS = 1 << 15  # so that a batch's tables stay in the cache
    KEPT_CELLS = 1 << 17  # A stack that grows past this starts again, and the winner may be counted twice.
    FEW_LANES = 4  # Fewer features than this are not worth counting as lanes.
    LONG_RUN = 10  # items of one weight, from which lanes beat single additions

# A feature in the batch that is being counted.
cdef struct Tally:
    double* cells  # in by_code
    uint64_t* marks  # a bit for each code that the node holds
    Py_ssize_t at
    int place


@cython.final
cdef class Counter:
    """One thread's. What it has counted lasts until `start` is called for another node."""

    cdef const Layout* layout
    cdef Search search
    cdef Pulse* pulse
    cdef Memory memory

    cdef NodeRows* rows
    cdef Py_ssize_t width
    cdef double* deviations  # by item: weight times (target - the node's mean)
    cdef uint16_t* labels
    cdef bint has_labels
    cdef Py_ssize_t item_room, label_room

    cdef double* by_code
    cdef uint64_t* marks  # all zero between batches, like by_code
    cdef Py_ssize_t batch_room
    cdef Tally[<int>LANES] batch
    cdef int32_t[:, :, ::1] lanes  # [class, code, lane]
    cdef int first_lane  # the place from which `lanes` holds this node's counts, or -1

    cdef double[:, ::1] stack
    cdef int32_t* codes  # by row of the stack; for a list, how many entries reach up to that value
    cdef Py_ssize_t stack_cells, n_stacked, epoch
    cdef Span* spans  # by place
    cdef Py_ssize_t* span_epochs  # A span holds while its epoch is the stack's.

    cdef VastTally vast

    def __cinit__(self, RecordLayout layout not None, Search search not None):
        self.layout, self.search, self.memory = &layout.layout, search, Memory()
        cdef Py_ssize_t width = width_for(self.layout.n_classes), n_cells = 0, cells = 0, place
        for place in range(self.layout.starts[<int>VAST]):
            cells = (self.layout.arities[place] + 1) * width
            n_cells += cells
            self.batch_room = max(self.batch_room, cells)
        self.batch_room = max(self.batch_room, min(n_cells, <Py_ssize_t>BATCH_CELLS))
        self.by_code = <double*>self.memory.take_zeros(self.batch_room, sizeof(double))
        self.marks = <uint64_t*>self.memory.take_zeros(self.batch_room // 4 // 64 + LANES, sizeof(uint64_t))
        self.spans = <Span*>self.memory.take(self.layout.n_features, sizeof(Span))
        self.span_epochs = <Py_ssize_t*>self.memory.take_zeros(self.layout.n_features, sizeof(Py_ssize_t))
        self.lanes = np.empty((self.layout.n_classes, LANE_ROWS, LANES), np.int32)
        self.renew_stack(min(n_cells + self.layout.n_features * width, <Py_ssize_t>KEPT_CELLS))
        if self.layout.starts[<int>VAST] < self.layout.starts[<int>LISTED]:
            self.vast = VastTally(self.layout.arities[self.layout.starts[<int>LISTED] - 1], self.layout.n_classes)

    cdef int renew_stack(self, Py_ssize_t n_cells) except -1 with gil:
        self.stack = np.empty((1, n_cells))
        self.codes = <int32_t*>self.memory.renew(self.codes, n_cells // 4, sizeof(int32_t))
        self.stack_cells = n_cells
        return 0

    cdef inline int make_room(self, Py_ssize_t n_rows) except -1 nogil:
        """For that many more rows on the stack, which is then shaped to end with them."""
        if (self.n_stacked + n_rows) * self.width > self.stack_cells:
            self.n_stacked, self.epoch = 0, self.epoch + 1
            if n_rows * self.width > self.stack_cells:
                self.renew_stack(n_rows * self.width)
        self.stack.shape[0], self.stack.shape[1] = self.n_stacked + n_rows, self.width
        self.stack.strides[0] = self.width * sizeof(double)
        return 0

    cdef int start(self, NodeRows* rows) except -1 nogil:
        """Turn to a node, and start the search there."""
        self.rows, self.width = rows, width_for(rows.n_classes)
        self.n_stacked, self.epoch, self.first_lane, self.has_labels = 0, self.epoch + 1, -1, False
        if self.layout.target_at < 0:
            self.search.start(rows.class_weight, rows.n_classes, rows.total, rows.weights == NULL, 0)
            return 0
        if outgrown(&self.item_room, rows.n):
            self.deviations = <double*>self.memory.renew(self.deviations, self.item_room, sizeof(double))
        cdef double mean = counts_of(rows.node)[<int>MEAN], total = 0
        cdef Py_ssize_t item
        for item in range(rows.n):
            self.deviations[item] = weight_of(rows, item) * (target_of(self.layout, rows, item) - mean)
            total += self.deviations[item]
        self.search.start(&total, 1, rows.total, False, counts_of(rows.node)[<int>SQUARED_ERROR])
        return 0

    cdef int score_tables(self) except -1 nogil:
        """Count and score every feature, but for listed ones where the search of lists can take them."""
        cdef Table table
        cdef const int* starts = self.layout.starts
        cdef int place = 0
        if (starts[<int>NARROW] >= FEW_LANES and self.search.whole_terms != NULL
                and self.search.rules.impurity == Impurity.ENTROPY):
            while place < starts[<int>NARROW]:
                place = self.score_lanes(place, min(place + LANES, starts[<int>NARROW]))
        while place < starts[<int>BROAD]:
            place = self.score_batch(place, min(place + LANES, starts[<int>BROAD]))
        while place < starts[<int>VAST]:
            place = self.score_batch(place, min(place + LANES, starts[<int>VAST]))
        for place in range(starts[<int>VAST], starts[<int>N_HOLDINGS if self.search.rules.two_way else <int>LISTED]):
            if is_spent(self.rows, place) or self.layout.features[place] > self.search.unbeatable:
                continue
            if self.search.ways[self.layout.features[place]] == Way.BY_VALUE:
                self.vast.score(self.layout, self.rows, place, self.search)
            else:
                self.find_table(place, &table)
                self.search.score_tables(self.stack, &self.spans[place], 1)
            beat(self.pulse, 4 * self.rows.n)
        return 0

    cdef int score_lanes(self, int first, int stop) except -1 nogil:
        cdef const Layout* layout = self.layout
        cdef NodeRows* rows = self.rows
        cdef Py_ssize_t start, k
        for k in range(rows.n_classes):
            start = class_start(rows, k)
            count_lanes(self.search.vector, rows.records + start * layout.stride + first, layout.stride,
                        rows.class_end[k] - start, stop - first, 1, layout.arities[stop - 1], &self.lanes[k, 0, 0])
        cdef uint64_t single = self.search.score_lanes(
            self.lanes, layout.features + first, layout.arities + first, stop - first,
            rows.spent >> first if first < 64 else 0)
        rows.spent |= single << first if first < 64 else 0
        self.first_lane = first
        beat(self.pulse, 8 * rows.n)
        return stop

    cdef int score_batch(self, int first, int stop) except -1 nogil:
        """As many of those places as make a batch. Returns where the next starts."""
        cdef Span spans[LANES]
        cdef Py_ssize_t n_cells = 0, cells
        cdef int n = 0, n_spans = 0, place = first, j
        while place < stop:
            cells = (self.layout.arities[place] + 1) * self.width
            if n_cells + cells > self.batch_room or (n and n_cells + cells > BATCH_CELLS):
                break
            self.batch[n].place = place
            j = (not is_spent(self.rows, place)) & (self.layout.features[place] < self.search.unbeatable)
            n, n_cells, place = n + j, n_cells + j * cells, place + 1
        if n == 0:
            return place
        self.count_batch(n)
        for j in range(n):
            spans[n_spans] = self.spans[self.batch[j].place]
            # A two-way search can still set one value against the missing ones.
            spend(self.rows, self.batch[j].place, spans[n_spans].n_values + (
                self.search.rules.two_way and self.stack[spans[n_spans].start, 0] > 0) < 2)
            n_spans += 1
        self.search.score_tables(self.stack, spans, n_spans)
        beat(self.pulse, self.rows.n * n + 8 * self.n_stacked)
        return place

    cdef int count_batch(self, int n) except -1 nogil:
        """Stack the tables of the first n places in `batch`, which are all narrow or all broad."""
        cdef const Layout* layout = self.layout
        cdef const NodeRows* rows = self.rows
        cdef double* cells = self.by_code
        cdef uint64_t* marks = self.marks
        cdef bint is_narrow = self.batch[0].place < layout.starts[<int>BROAD]
        cdef Py_ssize_t n_rows = 0, arity
        cdef int n_dense = 0, j, k
        for j in range(n):
            arity = layout.arities[self.batch[j].place]
            self.batch[j].cells, self.batch[j].marks = cells, marks
            self.batch[j].at = layout.places[self.batch[j].place].at
            cells, marks = cells + (arity + 1) * self.width, marks + arity // 64 + 1
            n_rows += min(arity, rows.n) + 2
            n_dense += is_narrow or 3 * arity <= rows.n  # Looking at every row then costs less than marking.
        self.make_room(n_rows)
        if layout.target_at >= 0:
            add_deviations(layout, rows, self.deviations, self.batch, n_dense, n, is_narrow)
        elif is_narrow:
            for k in range(rows.n_classes):
                self.add_narrow(k, n)
        else:
            for k in range(rows.n_classes):
                add_weights(layout, rows, class_start(rows, k), rows.class_end[k], k, self.batch, n_dense, n, 2)
        for j in range(n):
            if self.width == 4:
                self.stack_table(&self.batch[j], j < n_dense, 4)
            elif self.width == 8:
                self.stack_table(&self.batch[j], j < n_dense, 8)
            else:
                self.stack_table(&self.batch[j], j < n_dense, self.width)
        return 0

    cdef void add_narrow(self, int k, int n) noexcept nogil:
        """Items with the same gaps above this node have one weight and lie together, so runs can be counted."""
        cdef int32_t counts[LANE_ROWS * LANES]
        cdef double sums[LANE_ROWS * LANES]
        cdef const Layout* layout = self.layout
        cdef const NodeRows* rows = self.rows
        cdef Py_ssize_t stop = rows.class_end[k], done = class_start(rows, k), start = done, end, code
        cdef Py_ssize_t first = self.batch[0].at, n_lanes = self.batch[n - 1].at - first + 1
        cdef Py_ssize_t long_run = max(<int>LONG_RUN, 12 * LONG_RUN // n)
        cdef int highest = -1, j
        cdef double weight
        while self.search.vector and start + long_run <= stop:
            weight = weight_of(rows, start)
            if weight_of(rows, start + long_run - 1) != weight:
                start += long_run // 2
                continue
            end = start + 1 if rows.weights != NULL else stop
            while end < stop and rows.weights[end] == weight:
                end += 1
            if end - start >= long_run:
                if highest < 0:
                    for j in range(n):
                        highest = max(highest, layout.arities[self.batch[j].place])
                    memset(sums, 0, sizeof(double) * LANES * (highest + 1))
                add_weights(layout, rows, done, start, k, self.batch, n, n, 1)
                count_lanes(True, rows.records + start * layout.stride + first, layout.stride, end - start, n_lanes,
                            0, highest, counts)
                add_scaled(counts, weight, highest + 1, n_lanes, sums)
                done = end
            start = end
        add_weights(layout, rows, done, stop, k, self.batch, n, n, 1)
        for j in range(n if highest >= 0 else 0):
            for code in range(layout.arities[self.batch[j].place] + 1):
                self.batch[j].cells[code * self.width + k + 1] += sums[code * LANES + self.batch[j].at - first]

    cdef inline void stack_table(self, const Tally* tally, bint is_dense, Py_ssize_t width) noexcept nogil:
        cdef Py_ssize_t arity = self.layout.arities[tally.place], n = 1, code, word, first_word = 0
        cdef double* out = &self.stack[self.n_stacked, 0]
        cdef double* cells = tally.cells
        cdef int32_t* codes = self.codes + self.n_stacked
        cdef uint64_t* marks = tally.marks
        cdef bint adds_up = self.layout.target_at < 0
        cdef uint64_t bits, words
        move_row(out, cells, width, adds_up)
        if is_dense:
            for code in range(arity):
                codes[n] = code
                n += move_row(out + n * width, cells + (code + 1) * width, width, adds_up) > 0
        marks[0] &= ~<uint64_t>1
        while not is_dense and first_word <= arity >> 6:
            words = 0
            for word in range(min((arity >> 6) + 1 - first_word, 64)):
                words |= <uint64_t>(marks[first_word + word] != 0) << word
            while words:
                word, words = first_word + lowest_bit(words), words & words - 1
                bits, marks[word] = marks[word], 0
                while bits:
                    code, bits = 64 * word + lowest_bit(bits), bits & bits - 1
                    codes[n] = code - 1
                    n += move_row(out + n * width, cells + code * width, width, adds_up) > 0
            first_word += 64
        self.close_table(tally.place, n - 1)

    cdef inline void close_table(self, int place, Py_ssize_t n_values) noexcept nogil:
        self.spans[place] = Span(self.n_stacked, n_values, self.layout.features[place])
        self.span_epochs[place] = self.epoch
        self.n_stacked += n_values + 1

    cdef double* open_table(self, Py_ssize_t n_values) except NULL nogil:
        """Zeros for a table on top of the stack."""
        self.make_room(n_values + 1)
        return <double*>memset(&self.stack[self.n_stacked, 0], 0, (n_values + 1) * self.width * sizeof(double))

    cdef inline void add_item(self, double* row, Py_ssize_t item, int k) noexcept nogil:
        row[0] += weight_of(self.rows, item)
        row[k + 1] += weight_of(self.rows, item) if self.layout.target_at < 0 else self.deviations[item]

    cdef int count_vast(self, int place) except -1 nogil:
        cdef const NodeRows* rows = self.rows
        cdef const uint8_t* cells = rows.records + self.layout.places[place].at
        cdef Py_ssize_t n = self.vast.number_codes(self.layout, rows, place), item, k
        cdef double* table = self.open_table(n)
        for k in range(rows.n_classes):
            for item in range(class_start(rows, k), rows.class_end[k]):
                self.add_item(
                    table + self.vast.number_of[read_cell(cells + item * self.layout.stride, 4)] * self.width, item, k)
        for k in range(n):
            self.codes[self.n_stacked + 1 + k] = self.vast.present[k] - 1
            self.vast.number_of[self.vast.present[k]] = 0
        self.close_table(place, n)
        return 0

    cdef int count_list(self, int place) except -1 nogil:
        """A listed feature's table has a row for each different value."""
        cdef const NodeRows* rows = self.rows
        cdef const Column* column = &self.layout.columns[self.layout.features[place]]
        cdef const uint32_t* entries = list_of(rows, self.layout.places[place].at)
        cdef Py_ssize_t n_entries = rows.n_known[self.layout.places[place].at], n = 0, item, i
        cdef const uint16_t* labels = self.item_labels()
        cdef double* table = self.open_table(n_entries)
        cdef int32_t* ends = self.codes + self.n_stacked
        for i in range(n_entries):
            n += entries[i] >> 31
            ends[n] = i + 1
            self.add_item(table + n * self.width, entries[i] & ITEM, labels[entries[i] & ITEM])
        for item in range(rows.n if n_entries < rows.n else 0):
            if isnan(number_at(column, row_of(self.layout, rows, item))):
                self.add_item(table, item, labels[item])
        self.close_table(place, n)
        return 0

    cdef const uint16_t* item_labels(self) except NULL nogil:
        """Each item's class, as a column of the node's tables."""
        cdef Py_ssize_t item, k
        if not self.has_labels:
            if outgrown(&self.label_room, self.rows.n):
                self.labels = <uint16_t*>self.memory.renew(self.labels, self.label_room, sizeof(uint16_t))
            for k in range(self.rows.n_classes):
                fill_labels(self.labels, class_start(self.rows, k), self.rows.class_end[k], k)
        self.has_labels = True
        return self.labels

    cdef int copy_lane(self, int place) except -1 nogil:
        cdef double* table = self.open_table(self.layout.arities[place])
        cdef double* row
        cdef Py_ssize_t n = 1, code, k
        cdef double count
        memcpy(table, self.search.totals, self.width * sizeof(double))
        for code in range(self.layout.arities[place]):
            row = table + n * self.width
            for k in range(self.rows.n_classes):
                row[k + 1] = count = self.lanes[k, code + 1, place - self.first_lane]
                row[0] += count
                table[k + 1] -= count
            table[0] -= row[0]
            self.codes[self.n_stacked + n] = code
            n += row[0] > 0
        self.close_table(place, n - 1)
        return 0

    cdef const int32_t* find_table(self, int place, Table* table) except NULL nogil:
        """A feature's table, counted if it is not on the stack. Returns its values' entries in `codes`."""
        if self.span_epochs[place] == self.epoch:
            pass
        elif 0 <= self.first_lane <= place < self.layout.starts[<int>NARROW]:
            self.copy_lane(place)
        elif self.layout.places[place].holding == VAST:
            self.count_vast(place)
        elif self.layout.places[place].holding == LISTED:
            self.count_list(place)
        else:
            self.batch[0].place = place
            self.count_batch(1)
        cdef const Span* span = &self.spans[place]
        table[0] = Table(&self.stack[span.start, 0], span.n_values, span.feature)
        return self.codes + span.start + 1


cdef inline void fill_labels(uint16_t* labels, Py_ssize_t start, Py_ssize_t stop, uint16_t label) noexcept nogil:
    for item in range(start, stop):
        labels[item] = label


cdef inline double move_row(double* out, double* row, Py_ssize_t width, bint adds_up) noexcept nogil:
    """Returns its total, which `adds_up` from the classes unless it was counted."""
    cdef double total = row[1] + row[2] + row[3]
    cdef Py_ssize_t k = 4
    out[1], out[2], out[3] = row[1], row[2], row[3]
    total = total if adds_up else row[0]
    row[0] = row[1] = row[2] = row[3] = 0
    while k < width:
        total += (row[k] + row[k + 1]) + (row[k + 2] + row[k + 3])
        memcpy(out + k, row + k, 4 * sizeof(double))
        memset(row + k, 0, 4 * sizeof(double))
        k += 4
    out[0] = total
    return total


cdef inline void add_weights(const Layout* layout, const NodeRows* rows, Py_ssize_t start, Py_ssize_t stop, int k,
                             const Tally* batch, int n_dense, int n, int size) noexcept nogil:
    """Count some items of class k. The features after the first `n_dense` also have their codes marked."""
    cdef Py_ssize_t stride = layout.stride, width = width_for(rows.n_classes), column = k + 1, item, code, j
    cdef const uint8_t* record = rows.records + start * stride
    cdef const double* weights = rows.weights
    cdef double weight
    for item in range(start, stop):
        weight = weights[item] if weights != NULL else 1.0
        for j in range(n_dense):
            batch[j].cells[read_cell(record + batch[j].at, size) * width + column] += weight
        for j in range(n_dense, n):
            code = read_cell(record + batch[j].at, size)
            batch[j].cells[code * width + column] += weight
            batch[j].marks[code >> 6] |= <uint64_t>1 << (code & 63)
        record += stride


cdef void add_deviations(const Layout* layout, const NodeRows* rows, const double* deviations, const Tally* batch,
                         int n_dense, int n, bint is_narrow) noexcept nogil:
    """The same for a numeric target, whose rows are a weight, a sum and two zeros."""
    cdef Py_ssize_t stride = layout.stride, item, code, j
    cdef const uint8_t* record = rows.records
    cdef double weight, deviation
    cdef double* row
    for item in range(rows.n):
        weight, deviation = weight_of(rows, item), deviations[item]
        for j in range(n_dense):
            row = batch[j].cells + 4 * read_cell(record + batch[j].at, 1 if is_narrow else 2)
            row[0], row[1] = row[0] + weight, row[1] + deviation
        for j in range(n_dense, n):
            code = read_cell(record + batch[j].at, 2)
            row = batch[j].cells + 4 * code
            row[0], row[1] = row[0] + weight, row[1] + deviation
            batch[j].marks[code >> 6] |= <uint64_t>1 << (code & 63)
        record += stride
