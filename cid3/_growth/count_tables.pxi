# Counts a node's rows into tables, and hands those to the search.

cdef enum:
    KEPT_CELLS = 1 << 17  # A stack that grows past this starts again, and the winner may be counted twice.
    LABEL_STRETCH = 32
    FEW_LANES = 4  # Fewer features than this are not worth counting as lanes.

cdef double CEILING_SLACK = 1e-12  # for the rounding of a ceiling, which is worked out another way than a gain


@cython.final
cdef class Counter:
    """One thread's. What it has counted lasts until `start` is called for another node."""

    cdef const Layout* layout
    cdef Search search
    cdef Pulse* pulse
    cdef Memory memory

    cdef NodeRows* rows
    cdef Py_ssize_t width
    cdef double* pairs  # for a numeric target: each item's weight, and that times (target - the node's mean)
    cdef uint16_t* labels
    cdef bint has_labels
    cdef Py_ssize_t item_room, label_room

    cdef CodeTables by_code
    cdef SmallScreen screen
    cdef bint is_screened
    cdef int leader  # the screened feature that was scored first
    cdef double leader_gain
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
        self.by_code, self.screen = CodeTables(layout, search.vector), SmallScreen(layout, search)
        cdef Py_ssize_t width = width_for(self.layout.n_classes), n_cells = 0, place
        for place in range(self.layout.starts[<int>VAST]):
            n_cells += (self.layout.arities[place] + 1) * width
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
            self.by_code.items = TalliedItems(rows.records, self.layout.stride, rows.n_classes, NULL, rows.weights,
                                              ADD_ONE if rows.weights == NULL else ADD_WEIGHT)
            self.search.start(rows.class_weight, rows.n_classes, rows.total, rows.weights == NULL, 0)
            return 0
        if outgrown(&self.item_room, rows.n):
            self.pairs = <double*>self.memory.renew(self.pairs, 2 * self.item_room, sizeof(double))
        cdef double total = fill_pairs(self.layout, rows, self.pairs)
        self.by_code.items = TalliedItems(rows.records, self.layout.stride, 2, NULL, self.pairs, ADD_DEVIATION)
        self.search.start(&total, 1, rows.total, False, counts_of(rows.node)[<int>SQUARED_ERROR])
        return 0

    cdef int score_tables(self) except -1 nogil:
        """Count and score every feature, but for listed ones where the search of lists can take them."""
        cdef Table table
        cdef const int* starts = &self.layout.starts[0]
        cdef int place = 0
        if (starts[<int>NARROW] >= FEW_LANES and self.search.whole_terms != NULL
                and self.search.rules.impurity == Impurity.ENTROPY):
            while place < starts[<int>NARROW]:
                place = self.score_lanes(place, min(place + LANES, starts[<int>NARROW]))
        self.is_screened = self.screen.suits(self.rows, place, starts[<int>VAST])
        if self.is_screened and not self.score_likeliest(place, starts[<int>VAST]):
            place = starts[<int>VAST]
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

    cdef bint score_likeliest(self, int first, int stop) except -1 nogil:
        """Screen those places, and score the one of highest ceiling. False if no other can then win."""
        cdef double* ceilings = self.screen.ceilings
        cdef const int32_t* features = self.layout.features
        cdef double highest = -INFINITY
        cdef int feature = self.layout.n_features, place, n_rivals = 0
        self.screen.screen(self.rows, self.pairs, first, stop)
        self.leader = feature
        if self.search.rules.by_ratio:
            return True
        for place in range(first, stop):
            highest = max(highest, ceilings[place])
        for place in range(first, stop):
            feature = min(feature, features[place] | -(ceilings[place] < highest - CEILING_SLACK) & INT32_MAX)
        if highest > -1e300:
            place = self.layout.place_of[feature]
            self.score_batch(place, place + 1)
            ceilings[place] = -INFINITY
            if self.search.n_candidates and self.search.candidates[self.search.n_candidates - 1] == feature:
                self.leader, self.leader_gain = feature, self.search.splits[feature].gain
        for place in range(first, stop):
            n_rivals += self.may_win(place)
        return n_rivals > 0

    cdef inline bint may_win(self, int place) noexcept nogil:
        cdef int feature = self.layout.features[place]
        if not self.is_screened:
            return (not is_spent(self.rows, place)) & (feature < self.search.unbeatable)
        cdef double ceiling = self.screen.ceilings[place]
        if self.search.rules.by_ratio:
            return ceiling > EPSILON / 2
        # A feature after the leader must beat it, and one before it need only tie.
        return (ceiling > -1e300) & (ceiling >= self.search.best_gain - 2 * EPSILON) & (
            (feature < self.leader) | (ceiling > self.leader_gain + CEILING_SLACK))

    cdef int score_batch(self, int first, int stop) except -1 nogil:
        """As many of those places as make a batch. Returns where the next starts."""
        cdef Span spans[LANES]
        cdef Py_ssize_t n_cells = 0
        cdef int n = 0, place = first, j
        while place < stop and self.by_code.has_room(n_cells, place):
            self.by_code.batch[n].place, j = place, self.may_win(place)
            n, n_cells, place = n + j, n_cells + j * self.by_code.cells_for(place), place + 1
        if n == 0:
            return place
        self.count_batch(n)
        for j in range(n):
            spans[j] = self.spans[self.by_code.batch[j].place]
            # A two-way search can still set one value against the missing ones.
            spend(self.rows, self.by_code.batch[j].place,
                  spans[j].n_values + (self.search.rules.two_way & (self.stack[spans[j].start, 0] > 0)) < 2)
        self.search.score_tables(self.stack, spans, n)
        beat(self.pulse, self.rows.n * n + 8 * self.n_stacked)
        return place

    cdef int count_batch(self, int n) except -1 nogil:
        """Stack the tables of the first n places in the batch."""
        cdef Py_ssize_t n_rows = 0
        cdef int j
        for j in range(n):
            n_rows += min(self.layout.arities[self.by_code.batch[j].place], self.rows.n) + 2
        self.make_room(n_rows)
        if self.layout.target_at < 0:
            self.by_code.items.labels = self.item_labels()
        self.by_code.count(self.rows, n)
        for j in range(n):
            self.close_table(self.by_code.batch[j].place,
                             self.by_code.move_out(j, &self.stack[self.n_stacked, 0], self.codes + self.n_stacked))
        return 0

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
        row[k + 1] += weight_of(self.rows, item) if self.layout.target_at < 0 else self.pairs[2 * item + 1]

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
            if outgrown(&self.label_room, self.rows.n + LABEL_STRETCH):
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
            self.by_code.batch[0].place = place
            self.count_batch(1)
        cdef const Span* span = &self.spans[place]
        table[0] = Table(&self.stack[span.start, 0], span.n_values, span.feature)
        return self.codes + span.start + 1


cdef inline void fill_labels(uint16_t* labels, Py_ssize_t start, Py_ssize_t stop, uint16_t label) noexcept nogil:
    """In whole stretches, so that a small class takes one turn. Up to LABEL_STRETCH - 1 past `stop` are spoiled."""
    cdef uint64_t four = label * 0x0001000100010001ULL
    cdef Py_ssize_t i
    while start < stop:
        for i in range(LABEL_STRETCH // 4):
            memcpy(labels + start + 4 * i, &four, sizeof(four))
        start += LABEL_STRETCH


cdef double fill_pairs(const Layout* layout, const NodeRows* rows, double* pairs) noexcept nogil:
    """Returns the sum of the weighted deviations, which is 0 but for rounding."""
    cdef double mean = counts_of(rows.node)[<int>MEAN], total = 0, weight, deviation
    cdef const uint8_t* cell = rows.records + layout.target_at
    cdef const double* weights = rows.weights
    cdef Py_ssize_t stride = layout.stride, item
    for item in range(rows.n):
        weight = weights[item] if weights != NULL else 1.0
        memcpy(&deviation, cell + item * stride, sizeof(double))
        deviation = weight * (deviation - mean)
        pairs[2 * item], pairs[2 * item + 1], total = weight, deviation, total + deviation
    return total
