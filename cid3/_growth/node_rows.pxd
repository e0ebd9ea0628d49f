# An open node's rows. Dividing a node copies its rows to each child, so they always lie side by side, and soon
# fit in the cache.
#
# An item is a row, or the fraction of one that a missing value sent here. Items are numbered class by class, which
# saves storing their labels. Each has a record:
#
#     | a byte for each narrow feature | two for each broad one | target | row number |
#
# A cell holds a category's code, or a number's rank, plus 1; 0 is missing. The target is there only in regression,
# and the row number only if a feature is listed. A listed feature is not in the record: it has a sorted list of the
# items whose value is known.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free

from cid3._native.linked_tree cimport LinkedNode
from cid3._native.runtime cimport CHECKED, Column, allocate, number_at
from cid3._split cimport Bounds, CountTable, Way

cdef enum:
    NARROW_ARITY = 15
    RECORD_SLACK = 64  # bytes that may be read or written from a record's start, however short it is
    LIST_SLACK = 8  # entries that may be written past the end of a list

# How a feature is held. They are in this order in a layout.
cdef enum Holding:
    LANED  # narrow and tested BY_VALUE, so that whole counts can be scored where they lie
    NARROW
    BROAD
    LISTED  # numbers that seldom repeat
    LISTED_CODES  # categories too many for a table with a row for each
    N_HOLDINGS


cdef struct Place:
    Holding holding
    Way way
    int32_t feature
    int32_t at  # the offset in a record, or the number of the list
    int32_t arity
    bint has_ties  # in a list
    const double* ranked  # for a number coded by rank, the value of each

cdef struct Layout:
    const Column* columns
    Place* places  # by holding, then by arity
    int32_t* place_of  # by feature
    int32_t* features  # by place, like the next
    int32_t* arities
    int[<int>N_HOLDINGS + 1] starts  # the first place of each holding
    int n_features, n_lists
    int n_classes
    int n_counts  # the figures that describe a node
    Py_ssize_t stride
    Py_ssize_t target_at  # -1 unless the target is a number

# How a numeric target enters count tables: less `origin`, and rounded by adding and subtracting `rounder`, which makes
# every sum exact. Both suit the node where they were chosen, whose squared error was `spread`.
cdef struct Deviations:
    double origin, rounder, spread
    double total  # in this node

# A node's count tables, in one block. Each takes its rows from `cells`, and one of `codes` for each row.
cdef struct CountTables:
    int n
    Py_ssize_t n_rows
    Deviations deviations
    CountTable* each
    int32_t* codes
    double* cells

cdef struct NodeRows:
    NodeRows* next
    LinkedNode* node
    Py_ssize_t n
    uint64_t spent  # of the first 64 places, those that have nothing more to offer
    int depth
    int next_branch  # above 0 once the node has its test, while only some children have their rows
    int n_classes  # only those that are present
    double total
    Bounds bounds
    double* class_weight
    int32_t* classes
    int32_t* class_end
    int32_t* n_known  # by list
    double* weights  # NULL when all are 1
    uint32_t* lists
    uint8_t* records
    CountTables* tables  # owned; NULL, or one for each feature in the records that is neither spent nor counted in lanes


cdef inline NodeRows* new_rows(const Layout* layout, Py_ssize_t n, int n_classes, bint weighted) except NULL nogil:
    """For `free_rows` to free. All is in one block, but the checked build allocates the long parts apart."""
    cdef size_t head = sizeof(NodeRows) + n_classes * (sizeof(double) + 2 * sizeof(int32_t))
    head += (layout.n_lists + 1) // 2 * 2 * sizeof(int32_t)
    cdef size_t weights = n * sizeof(double) if weighted else 0, records = n * layout.stride + RECORD_SLACK
    cdef size_t lists = (n + LIST_SLACK) * layout.n_lists * sizeof(uint32_t)
    cdef char* block = <char*>allocate(head if CHECKED else head + weights + lists + records)
    cdef NodeRows* rows = <NodeRows*>block
    rows.next, rows.tables, rows.n, rows.n_classes = NULL, NULL, n, n_classes
    rows.spent = rows.depth = rows.next_branch = 0
    rows.bounds = Bounds(-INFINITY, INFINITY)
    rows.class_weight = <double*>(rows + 1)
    rows.classes = <int32_t*>(rows.class_weight + n_classes)
    rows.class_end = rows.classes + n_classes
    rows.n_known = rows.class_end + n_classes
    rows.weights = NULL if not weighted else <double*>(allocate(weights) if CHECKED else <void*>(block + head))
    rows.lists = <uint32_t*>(allocate(lists) if CHECKED else <void*>(block + head + weights))
    rows.records = <uint8_t*>(allocate(records) if CHECKED else <void*>(block + head + weights + lists))
    return rows


cdef inline void free_rows(NodeRows* rows) noexcept nogil:
    if CHECKED:
        free(rows.weights)
        free(rows.lists)
        free(rows.records)
    free(rows.tables)
    free(rows)


cdef inline uint32_t* list_of(const NodeRows* rows, Py_ssize_t index) noexcept nogil:
    return rows.lists + index * (rows.n + LIST_SLACK)


cdef inline Py_ssize_t class_start(const NodeRows* rows, int k) noexcept nogil:
    return rows.class_end[k - 1] if k else 0


cdef inline bint is_spent(const NodeRows* rows, int place) noexcept nogil:
    return (place < 64) & rows.spent >> (place & 63)


cdef inline void spend(NodeRows* rows, int place, bint spent) noexcept nogil:
    rows.spent |= <uint64_t>(spent & (place < 64)) << (place & 63)


cdef inline const Place* place_for(const Layout* layout, int feature) noexcept nogil:
    return &layout.places[layout.place_of[feature]]


cdef inline int cell_size(Holding holding) noexcept nogil:
    return 1 if holding <= NARROW else 2 if holding == BROAD else 0


cdef inline Py_ssize_t read_cell(const uint8_t* cell, int size) noexcept nogil:
    return cell[0] if size == 1 else (<const uint16_t*>cell)[0]


cdef inline const double* target_of(const Layout* layout, const NodeRows* rows, Py_ssize_t item) noexcept nogil:
    return <const double*>(rows.records + item * layout.stride + layout.target_at)


cdef inline int32_t row_of(const Layout* layout, const NodeRows* rows, Py_ssize_t item) noexcept nogil:
    return (<const int32_t*>(rows.records + (item + 1) * layout.stride - sizeof(int32_t)))[0]


cdef inline double value_of(const Layout* layout, const NodeRows* rows, const Place* place,
                            int32_t code) noexcept nogil:
    """The number, or the category's code, that a table's code stands for. A list of numbers has items for codes."""
    if place.holding == LISTED:
        return number_at(&layout.columns[place.feature], row_of(layout, rows, code))
    return code if place.ranked == NULL else place.ranked[code]
