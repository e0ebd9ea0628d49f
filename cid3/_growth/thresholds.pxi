# The number at which a cut between two neighbouring values is written.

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
