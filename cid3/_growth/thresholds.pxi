# Where a cut lies: among a list's entries, among codes, and as the number that is written.

cdef enum:
    DIGITS = 12

cdef double POWERS_OF_TEN[23]  # all that a double holds exactly
for power in range(23):
    POWERS_OF_TEN[power] = 10 ** int(power)


cpdef double midpoint(double low, double high) noexcept nogil:
    """Halfway, to 12 digits where that still lies in the gap."""
    cdef double middle = low / 2 + high / 2, rounded = to_twelve_digits(middle)
    return (rounded if low <= rounded < high else middle if low <= middle < high else low) + 0.0


cdef inline double to_twelve_digits(double x) noexcept nogil:
    cdef double size = fabs(x), scaled, whole
    cdef int power = 0
    cdef char digits[40]
    if 1e-10 < size < 1e11:
        power = 1 if size > 1e4 else 7
        while size * POWERS_OF_TEN[power] < POWERS_OF_TEN[DIGITS - 1]:
            power += 1
        scaled = size * POWERS_OF_TEN[power]
        whole = <double><long long>(scaled + 0.5)
        # Scaling is off by 1e-4 at most, and dividing two exact numbers rounds as reading the digits would.
        if fabs(scaled - whole) < 0.499:
            return copysign(whole / POWERS_OF_TEN[power], x)
    snprintf(digits, sizeof(digits), "%.11e", x)
    return strtod(digits, NULL)


cdef inline int32_t highest_rank(const double* ranked, int32_t low, int32_t high, double threshold) noexcept nogil:
    """The highest rank whose value is not above the threshold, which lies between those of `low` and `high`."""
    cdef int32_t middle
    while high - low > 1:
        middle = (low + high) // 2
        if is_above(ranked[middle], threshold):
            high = middle
        else:
            low = middle
    return low


cdef double place_cut(const Place* place, const Split* split, const int32_t* codes, int way,
                      Fork* fork) noexcept nogil:
    """Set the fork's threshold among the codes, and return the one in the column's own units; NaN if it has none."""
    if split.tests_gaps:
        fork.threshold = INFINITY
        return INFINITY
    if way != Way.BY_CUT:
        return NAN
    cdef int32_t low = codes[split.position - 1], high = codes[split.position]
    if place.ranked == NULL:  # ordered categories
        fork.threshold = low / 2.0 + high / 2.0
        return fork.threshold
    fork.threshold = low
    return midpoint(place.ranked[low], place.ranked[high])


cdef Py_ssize_t entries_before(const NodeRows* rows, const Place* place, Py_ssize_t n_values) noexcept nogil:
    """How many of a list's entries hold its lowest values. A search by table counts values, not entries."""
    cdef const uint32_t* entries = list_of(rows, place.at)
    cdef Py_ssize_t i
    for i in range(rows.n_known[place.at]):
        n_values -= entries[i] >> 31
        if n_values < 0:
            return i
    return rows.n_known[place.at]


cdef double list_threshold(const Layout* layout, const NodeRows* rows, const Place* place,
                           Py_ssize_t position) noexcept nogil:
    if position == rows.n_known[place.at]:
        return INFINITY
    return midpoint(listed_value(layout, rows, place, position - 1), listed_value(layout, rows, place, position))


cdef inline double listed_value(const Layout* layout, const NodeRows* rows, const Place* place,
                                Py_ssize_t entry) noexcept nogil:
    return number_at(&layout.columns[place.feature], row_of(layout, rows, list_of(rows, place.at)[entry] & ITEM))
