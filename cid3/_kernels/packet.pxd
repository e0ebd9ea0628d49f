# An open node and its rows, in one block of memory. Splitting a node copies its rows into a new packet
# for each child, so a node's rows are always side by side, and soon fit in the cache.
#
# An item is a row, or the fraction of one that a missing value sent here. Items are numbered class by
# class, which saves storing their labels. Each has a record:
#
#     | one byte per narrow feature | four bytes per broad feature | row number |
#
# where a category is stored as its code + 1, and 0 is missing. Each numeric feature has a list of the
# items whose value is known, sorted by value, with NEW_VALUE set where the value differs from the last.

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from cid3._kernels.columns cimport Column
from cid3._kernels.nodes cimport Node
from cid3._kernels.runtime cimport aligned, allocate

cdef extern from *:
    """
    #define CID3_NEW_VALUE 0x80000000u
    #define CID3_ITEM 0x7fffffffu
    """
    const uint32_t NEW_VALUE "CID3_NEW_VALUE"
    const uint32_t ITEM "CID3_ITEM"

cdef enum:
    NARROW_ARITY = 32  # the most values that a narrow feature has
    LANES = 32  # bytes of a record that are read, or copied, at once
    LIST_SLACK = 8  # entries that may be written past the end of a list

cdef enum Kind:
    NARROW
    BROAD
    SORTED


cdef struct Place:
    Kind kind
    int32_t at  # the offset in a record, or the number of the sorted list
    int32_t arity
    bint has_ties

cdef struct Layout:
    const Column* columns
    Place* places
    int32_t* features  # the narrow ones by rising arity, then the broad, then the numeric
    int n_features, n_narrow, n_broad, n_numeric
    int n_classes
    int widest
    Py_ssize_t stride

cdef struct Packet:
    Packet* next
    Node* node
    Py_ssize_t n
    uint64_t spent  # Of the first 64 narrow features, those that a test above has left with one value.
    int depth
    int next_slot  # above 0 once the node has its test and only some children have their packets
    int n_classes  # Only the classes that are present.
    int32_t* classes
    int32_t* class_end
    double* class_weight
    double total
    uint8_t* records
    double* weights  # NULL when all are 1
    int32_t* n_known
    uint32_t* lists


cdef inline Packet* new_packet(const Layout* layout, Py_ssize_t n, int n_classes,
                               bint weighted) except NULL nogil:
    cdef size_t head = sizeof(Packet) + 16 * n_classes + aligned(4 * layout.n_numeric)
    cdef size_t weights = 8 * n if weighted else 0
    cdef size_t lists = 4 * (n + LIST_SLACK) * layout.n_numeric
    cdef char* block = <char*>allocate(head + weights + lists + n * layout.stride + LANES)
    cdef Packet* packet = <Packet*>block
    packet.next = NULL
    packet.n = n
    packet.spent = packet.depth = packet.next_slot = 0
    packet.n_classes = n_classes
    packet.class_weight = <double*>(packet + 1)
    packet.classes = <int32_t*>(packet.class_weight + n_classes)
    packet.class_end = packet.classes + n_classes
    packet.n_known = packet.class_end + n_classes
    packet.weights = <double*>(block + head) if weighted else NULL
    packet.lists = <uint32_t*>(block + head + weights)
    packet.records = <uint8_t*>(block + head + weights + lists)
    return packet


cdef inline uint32_t* list_of(const Packet* packet, Py_ssize_t index) noexcept nogil:
    return packet.lists + index * (packet.n + LIST_SLACK)


cdef inline Py_ssize_t class_start(const Packet* packet, int k) noexcept nogil:
    return packet.class_end[k - 1] if k else 0


cdef inline double weight_of(const Packet* packet, Py_ssize_t item) noexcept nogil:
    return packet.weights[item] if packet.weights != NULL else 1.0


cdef inline int32_t stored_code(const Layout* layout, const Packet* packet, const Place* place,
                                Py_ssize_t item) noexcept nogil:
    cdef const uint8_t* cell = packet.records + item * layout.stride + place.at
    return cell[0] if place.kind == NARROW else (<const int32_t*>cell)[0]


cdef inline int32_t row_of(const Layout* layout, const Packet* packet, Py_ssize_t item) noexcept nogil:
    return (<const int32_t*>(packet.records + (item + 1) * layout.stride - 4))[0]
