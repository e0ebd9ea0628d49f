# The weight, mean and squared error that describe a node of a regression tree.


cdef void describe_targets(const Layout* layout, const NodeRows* rows, const Division* division,
                           Node* first) noexcept nogil:
    """Give two children, which have their weights, their means and squared errors; or one node, without `division`.

    Measuring from one of a child's own targets loses no digits to an offset, and gives exactly 0 if all are equal.
    """
    cdef double origins[2]
    cdef double sums[2][2]
    cdef Py_ssize_t n_nodes = 1 if division == NULL else 2, found = 0, item = 0, side = 0
    cdef double deviation, weighted, on_second, first_sum = 0, first_squares = 0, second_sum = 0, second_squares = 0
    cdef double* figures
    while found != 2 * n_nodes - 1:
        side = 0 if division == NULL else side_of(layout, rows, division, item)
        origins[side], found, item = target_of(layout, rows, item), found | 1 << side, item + 1
    for item in range(rows.n):
        side = 0 if division == NULL else side_of(layout, rows, division, item)
        deviation = target_of(layout, rows, item) - origins[side]
        weighted = weight_of(rows, item) * deviation
        on_second = weighted * side
        weighted -= on_second
        first_sum, first_squares = first_sum + weighted, first_squares + weighted * deviation
        second_sum, second_squares = second_sum + on_second, second_squares + on_second * deviation
    sums[0][0], sums[0][1], sums[1][0], sums[1][1] = first_sum, first_squares, second_sum, second_squares
    for side in range(n_nodes):
        figures = counts_of(<Node*>(<char*>first + side * node_size(N_MOMENTS)))
        deviation = sums[side][0] / figures[<int>WEIGHT]
        figures[<int>MEAN] = origins[side] + deviation
        figures[<int>SQUARED_ERROR] = max(sums[side][1] - deviation * sums[side][0], sums[side][1] * DBL_EPSILON)


cdef inline Py_ssize_t side_of(const Layout* layout, const NodeRows* rows, const Division* division,
                               Py_ssize_t item) noexcept nogil:
    return slot_at(
        division.slots, item, rows.records + item * layout.stride + division.cell_at, division.cell_size) - 1
