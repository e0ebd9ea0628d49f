# In a node of a few whole rows, puts a ceiling on each feature's score, so that few need a table.
#
# Each row is packed into an integer, such that adding integers adds up a count table's row: the lowest field counts
# rows, and the others count each class or, for a numeric target, hold the deviation in fixed point. Comparing all
# pairs of rows then gives, for each row, the side above a cut at its value, or the rows of its category.

cdef enum:
    FIELD_BITS = 5
    FIELD = (1 << FIELD_BITS) - 1  # which is also the most rows
    MOST_PACKED_CLASSES = 11
    PORTABLE_SMALL_NODE = 8
    FEW_TO_SCREEN = 4  # features, as the winner must still be counted

cdef double DEVIATION_UNITS = 2.0 ** 52  # in the root of the node's loss, which no deviation exceeds
cdef const uint8_t* FIRST_BYTE = b"\xff"  # and the 0 that ends a string
cdef double LOG2[FIELD + 1]
cdef double INVERSE[FIELD + 1]
for number in range(1, FIELD + 1):
    LOG2[number], INVERSE[number] = log2(number), 1.0 / number


@cython.final
cdef class SmallScreen:
    """One thread's. Its ceilings last until it screens another node."""

    cdef const Layout* layout
    cdef Search search
    cdef Memory memory
    cdef double* ceilings  # by place, in the unit of a Split's gain
    cdef int32_t* waiting  # the places to be screened: those that are cut from the front, the others from the back
    # Of the node
    cdef Py_ssize_t n, n_classes
    cdef uint32_t admissible  # bit c: a cut may leave c rows above it
    cdef int64_t[<int>FIELD + 1] packed
    cdef uint8_t[<int>FIELD + 1] shifts  # by row, of its class's field
    cdef double[<int>FIELD + 1] by_size  # what a cut's sum is multiplied by, or has added, by the rows above it
    cdef double[<int>MOST_PACKED_CLASSES][<int>FIELD + 1] by_count  # a class's part in a cut's entropy
    cdef int64_t[<int>MOST_PACKED_CLASSES] class_sizes
    cdef double unit

    def __cinit__(self, RecordLayout layout not None, Search search not None):
        self.layout, self.search, self.memory = &layout.layout, search, Memory()
        self.ceilings = <double*>self.memory.take(self.layout.n_features, sizeof(double))
        self.waiting = <int32_t*>self.memory.take(self.layout.n_features, sizeof(int32_t))

    cdef inline bint suits(self, const NodeRows* rows, int first, int stop) noexcept nogil:
        cdef const Rules* rules = &self.search.rules
        if (rows.n > (FIELD if self.search.vector else PORTABLE_SMALL_NODE) or rows.weights != NULL
                or rows.n_classes > MOST_PACKED_CLASSES or self.search.scores_all or self.search.impurity <= 0
                or (rules.by_ratio and not rules.charges_choice)):
            return False
        cdef uint64_t spent = rows.spent >> first if first < 64 else 0
        return stop - first - count_bits(spent) - count_bits(spent >> 32) >= max(FEW_TO_SCREEN, rows.n_classes + 1)

    cdef void screen(self, NodeRows* rows, const double* pairs, int first, int stop) noexcept nogil:
        """Fill `ceilings` for those places. `pairs` has each item's weight and deviation, or is NULL."""
        cdef int n_cut = 0, back = self.layout.n_features, place, way
        cdef bint is_live
        for place in range(first, stop):
            way, is_live = self.search.ways[self.layout.features[place]], not is_spent(rows, place)
            self.ceilings[place] = INFINITY if is_live else -INFINITY
            self.waiting[n_cut] = self.waiting[back - 1] = place
            n_cut += is_live & (way == Way.BY_CUT)
            back -= is_live & (way != Way.BY_CUT) & (not self.search.rules.by_ratio)  # whose mean needs every gain
        self.pack(rows, pairs)
        for place in range(0, n_cut, 4):
            self.screen_four(rows, self.waiting + place, min(n_cut - place, 4), False)
        for place in range(back, self.layout.n_features, 4):
            self.screen_four(rows, self.waiting + place, min(self.layout.n_features - place, 4), True)

    cdef inline void pack(self, const NodeRows* rows, const double* pairs) noexcept nogil:
        cdef const double* terms = self.search.whole_terms
        cdef Py_ssize_t n = rows.n, size, i, k = 0
        cdef double units, drift = self.search.totals[1] / n
        cdef Py_ssize_t side = <Py_ssize_t>min(max(ceil(least_side(&self.search.rules, n)), 1.0), n)
        self.n, self.n_classes = n, rows.n_classes
        self.admissible = (<uint32_t>2 << n - side) - (<uint32_t>1 << side) if 2 * side <= n else 0
        if pairs != NULL:
            units = DEVIATION_UNITS / sqrt(self.search.impurity)
            self.unit = self.search.impurity / (DEVIATION_UNITS * DEVIATION_UNITS)
            for i in range(n):
                self.packed[i] = <int64_t>((pairs[2 * i + 1] - drift) * units) * (FIELD + 1) + 1
                self.by_size[i] = self.unit * (INVERSE[i] + INVERSE[n - i]) * (self.admissible >> i & 1)
            return
        for i in range(n):
            k += i == rows.class_end[k]
            self.shifts[i] = FIELD_BITS * (k + 1)
            self.packed[i] = (<int64_t>1 << self.shifts[i]) + 1
            self.by_size[i] = 0 if self.admissible >> i & 1 else -1e300
        for k in range(rows.n_classes):
            self.class_sizes[k] = size = rows.class_end[k] - class_start(rows, k)
            for i in range(size + 1 if self.search.rules.impurity == Impurity.ENTROPY else 0):
                self.by_count[k][i] = terms[i] + terms[size - i]
        for i in range(n if self.search.rules.impurity == Impurity.ENTROPY else 0):
            self.by_size[i] -= terms[i] + terms[n - i]

    cdef void screen_four(self, NodeRows* rows, const int32_t* places, int n_lanes, bint equal) noexcept nogil:
        cdef int64_t codes[4 * (FIELD + 1)]
        cdef int64_t sums[4 * (FIELD + 1)]
        cdef int64_t lowest[4]
        cdef const uint8_t* cells[4]
        cdef int64_t masks[4]
        cdef const Place* place
        cdef Py_ssize_t n = self.n, stride = self.layout.stride, i, lane
        for lane in range(4):
            place = &self.layout.places[places[min(lane, n_lanes - 1)]]
            cells[lane], lowest[lane] = rows.records + place.at, 1
            masks[lane] = 0xffff if place.holding == BROAD else read_pair(FIRST_BYTE)
        for i in range(n):
            for lane in range(4):
                codes[4 * i + lane] = read_pair(cells[lane] + i * stride) & masks[lane]
                lowest[lane] = min(lowest[lane], codes[4 * i + lane])
        pair_sums(self.search.vector, codes, self.packed, n, equal, sums)
        for lane in range(n_lanes):
            if lowest[lane]:  # A feature with gaps here gets no ceiling.
                self.ceilings[places[lane]] = (
                    self.ceiling_of_values(sums + lane, places[lane]) if equal else self.ceiling_of_cuts(sums + lane))
                spend(rows, places[lane], self.ceilings[places[lane]] == -INFINITY)

    cdef inline double ceiling_of_cuts(self, const int64_t* sums) noexcept nogil:
        """Minus infinity if the feature has one value, and so will in every node below."""
        cdef Py_ssize_t n = self.n, size, i, k
        cdef uint32_t sizes = 0
        cdef int64_t total, count, above, below
        cdef double most = -1e300, removed
        cdef Impurity impurity = self.search.rules.impurity
        for i in range(n):
            total = sums[4 * i]
            size = total & FIELD
            sizes |= <uint32_t>1 << size
            if impurity == Impurity.VARIANCE:
                removed = <double>(total >> FIELD_BITS)
                removed = removed * removed * self.by_size[size]
            elif impurity == Impurity.ENTROPY:
                removed = self.by_size[size]
                for k in range(self.n_classes):
                    total >>= FIELD_BITS
                    removed += self.by_count[k][total & FIELD]
            else:
                above = below = 0
                for k in range(self.n_classes):
                    total >>= FIELD_BITS
                    count = total & FIELD
                    above, count = above + count * count, self.class_sizes[k] - count
                    below += count * count
                removed = above * INVERSE[size] + below * INVERSE[n - size] - n + self.by_size[size]
            most = max(most, removed)
        if sizes == 1:
            return -INFINITY
        if not sizes & self.admissible:
            return -1e300
        most += self.search.impurity if self.search.rules.impurity != Impurity.VARIANCE else 0
        count = count_bits(sizes) - 1 if self.search.rules.two_way else count_bits(sizes & self.admissible)
        return (most - charge_for_choice(self.search, Way.BY_CUT, LOG2[count])) / self.search.scale

    cdef inline double ceiling_of_values(self, const int64_t* sums, int place) noexcept nogil:
        """The gain of a branch for each value, which no grouping exceeds."""
        cdef Py_ssize_t size, i
        cdef double removed = 0, n_values = 0, mean
        for i in range(self.n):
            size = sums[4 * i] & FIELD
            n_values += INVERSE[size]
            if self.search.rules.impurity == Impurity.VARIANCE:
                mean = (sums[4 * i] >> FIELD_BITS) * INVERSE[size]
                removed += mean * mean * self.unit
            elif self.search.rules.impurity == Impurity.ENTROPY:
                removed += LOG2[sums[4 * i] >> self.shifts[i] & FIELD] - LOG2[size]
            else:
                removed += (sums[4 * i] >> self.shifts[i] & FIELD) * INVERSE[size] - 1
        if n_values < 1.5:
            return -INFINITY
        removed += self.search.impurity if self.search.rules.impurity != Impurity.VARIANCE else 0
        if self.search.ways[self.layout.features[place]] == Way.BY_GROUPS:
            removed -= charge_for_choice(self.search, Way.BY_GROUPS, log2_divisions(<Py_ssize_t>(n_values + 0.5)))
        return removed / self.search.scale


cdef inline uint16_t read_pair(const uint8_t* cell) noexcept nogil:
    cdef uint16_t pair
    memcpy(&pair, cell, 2)
    return pair


cdef inline int count_bits(uint32_t bits) noexcept nogil:
    bits -= bits >> 1 & 0x55555555U
    bits = (bits & 0x33333333U) + (bits >> 2 & 0x33333333U)
    return <uint32_t>(((bits + (bits >> 4)) & 0x0f0f0f0fU) * 0x01010101U) >> 24
