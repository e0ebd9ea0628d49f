# The probabilities of rows that meet a gap, and so go down every branch in shares. It builds on descent.pxi.

cimport cython
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from cid3._native.runtime cimport Memory, beat, sum_of

cdef enum:
    MOST_PARTS = 1 << 21  # that the rows of one batch may be divided into
    BATCH_ROWS = 32


# A share of a row.
cdef struct Part:
    double weight
    int32_t row  # in the batch
    int32_t state

# Where a share of a row goes from a gap.
cdef struct Onward:
    double share
    int32_t state

cdef struct Spread:
    uint64_t below  # a bit for the position of each feature that is tested here or below
    int32_t first, n  # of its onwards

cdef struct Parts:
    Part* moving
    Part* halted  # at a gap or a sparse test
    Part* ended


@cython.final
cdef class Spreads:
    """For each test, where a row without its value goes. All its leaves together are one more node, their average."""

    cdef Memory memory
    cdef Spread* spreads  # by node
    cdef Onward* onwards
    cdef double* distributions  # by node, and then by average
    cdef Py_ssize_t n_classes, n_ends

    def __cinit__(self, StepTable table not None, const double[:, ::1] counts not None):
        cdef Py_ssize_t n = table.n_nodes, n_classes = counts.shape[1], n_onwards = 0, average = n, n_tests = 0
        cdef Py_ssize_t node, child, k
        cdef double total, weight, leaf_weight
        cdef double* shares
        for node in range(n):
            n_tests += table.feature[node] >= 0
        if n + n_tests >= 2**29:
            raise MemoryError("The tree has too many nodes to share rows among.")
        self.memory, self.n_classes, self.n_ends = Memory(), n_classes, 2 * n_tests
        self.spreads = <Spread*>self.memory.take_zeros(n, sizeof(Spread))
        self.onwards = <Onward*>self.memory.take(2 * n_tests + 1, sizeof(Onward))
        self.distributions = <double*>self.memory.take_zeros((n + n_tests) * n_classes, sizeof(double))
        with nogil:
            for node in range(n):
                self.spreads[node].first, total, leaf_weight = n_onwards, sum_of(&counts[node, 0], n_classes), 0
                for k in range(n_classes):
                    self.distributions[node * n_classes + k] = counts[node, k] / total
                shares = self.distributions + average * n_classes
                for child in range(table.child_start[node], table.child_start[node + 1]):
                    weight = sum_of(&counts[child, 0], n_classes)
                    if table.feature[child] >= 0:
                        self.onwards[n_onwards] = Onward(weight / total, table.state_of[child])
                        n_onwards += 1
                        continue
                    leaf_weight += weight
                    for k in range(n_classes):
                        shares[k] += counts[child, k]
                if leaf_weight > 0:
                    for k in range(n_classes):
                        shares[k] /= leaf_weight
                    self.onwards[n_onwards] = Onward(leaf_weight / total, halt(average, END))
                    n_onwards, average = n_onwards + 1, average + 1
                self.spreads[node].n = n_onwards - self.spreads[node].first
            self.onwards[n_onwards] = Onward(0, 0)  # It may be read, but is never taken.
            for node in reversed(range(n)):
                if table.feature[node] >= 0:
                    self.spreads[node].below = <uint64_t>1 << min(table.position_of[table.feature[node]], 63)
                for child in range(table.child_start[node], table.child_start[node + 1]):
                    self.spreads[node].below |= self.spreads[child].below


cdef inline void put(Parts* ends, Part part, bint is_wanted) noexcept nogil:
    """Append it to the list that its state calls for, without a branch."""
    cdef bint moves = is_wanted & (part.state >= 0)
    cdef bint has_ended = is_wanted & (part.state < 0) & (halt_kind(part.state) == END)
    ends.moving[0] = ends.halted[0] = ends.ended[0] = part
    ends.moving, ends.ended = ends.moving + moves, ends.ended + has_ended
    ends.halted += is_wanted - moves - has_ended


@cython.final
cdef class Blender:
    """One call's. It works on a batch of the rows that its Descent holds, a level at a time."""

    cdef Spreads spreads
    cdef Descent descent
    cdef Memory memory
    cdef Parts lists
    cdef Part* earlier  # the halted parts of the round before
    cdef double* blended  # by row of the batch and class
    cdef uint64_t[<int>BATCH_ROWS] known  # by row of the batch
    cdef Py_ssize_t batch_rows

    def __cinit__(self, Spreads spreads not None, Descent descent not None):
        self.spreads, self.descent, self.memory = spreads, descent, Memory()
        self.batch_rows = max(min(MOST_PARTS // spreads.n_ends, <Py_ssize_t>BATCH_ROWS), 1)
        cdef Py_ssize_t room = self.batch_rows * spreads.n_ends + 1  # Only what the rows need is ever touched.
        self.lists.moving = <Part*>self.memory.take(room, sizeof(Part))
        self.lists.halted = <Part*>self.memory.take(room, sizeof(Part))
        self.lists.ended = <Part*>self.memory.take(room, sizeof(Part))
        self.earlier = <Part*>self.memory.take(room, sizeof(Part))
        self.blended = <double*>self.memory.take(self.batch_rows * spreads.n_classes, sizeof(double))

    cdef inline const double* blend(self, const int32_t* rows, Py_ssize_t index, Py_ssize_t n_rows,
                                    const int32_t* halts) except NULL nogil:
        """The probabilities of rows[index]. It must be asked for each of the rows in turn."""
        cdef Py_ssize_t position = <int>index % <int>self.batch_rows
        if position == 0:
            self.blend_batch(rows + index, min(self.batch_rows, n_rows - index), halts)
        return self.blended + position * self.spreads.n_classes

    cdef int blend_batch(self, const int32_t* rows, Py_ssize_t n_rows, const int32_t* halts) except -1 nogil:
        cdef Py_ssize_t n_halted = n_rows, n_moving = 0, i
        cdef Parts ends
        cdef Part part
        if not self.descent.has_cells:
            self.descent.gather_cells()
        cdef Block block = self.descent.cells
        memset(self.blended, 0, n_rows * self.spreads.n_classes * sizeof(double))
        for i in range(n_rows):
            self.earlier[i], self.known[i] = Part(1, i, halts[rows[i]]), self.descent.known_features(rows[i])
        while n_halted or n_moving:
            ends = self.lists
            for i in range(n_moving):
                part = self.lists.moving[i]
                part.state = next_state(&block, part.state, rows[part.row], block.numbers != NULL)
                put(&ends, part, True)
            ends = self.spread(rows, n_halted, ends)
            self.add_ended(ends.ended - self.lists.ended)
            beat(&self.descent.pulse, 4 * (n_moving + n_halted))
            n_moving, n_halted = ends.moving - self.lists.moving, ends.halted - self.lists.halted
            self.earlier, self.lists.halted = self.lists.halted, self.earlier
        return 0

    cdef inline Parts spread(self, const int32_t* rows, Py_ssize_t n, Parts ends) noexcept nogil:
        """A row that lacks everything tested below a node gets that node's own distribution, which is the average."""
        cdef const Spread* spreads = self.spreads.spreads
        cdef const Onward* onwards
        cdef Spread spread
        cdef Py_ssize_t i, j
        cdef Part part
        cdef bint goes_on
        cdef int32_t own
        cdef double shares[2]
        shares[0] = 1
        for i in range(n):
            part = self.earlier[i]
            if halt_kind(part.state) == SPARSE:
                put(&ends, Part(part.weight, part.row, self.descent.past_sparse(part.state, rows[part.row])), True)
                continue
            spread, own = spreads[halt_node(part.state)], halt(halt_node(part.state), END)
            onwards, goes_on = self.spreads.onwards + spread.first, spread.below & self.known[part.row] != 0
            shares[1] = onwards[0].share
            put(&ends, Part(part.weight * shares[goes_on], part.row, own ^ (own ^ onwards[0].state) & -goes_on), True)
            put(&ends, Part(part.weight * onwards[1].share, part.row, onwards[1].state), goes_on & (spread.n > 1))
            for j in range(2, spread.n * goes_on):
                put(&ends, Part(part.weight * onwards[j].share, part.row, onwards[j].state), True)
        return ends

    cdef inline void add_ended(self, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t n_classes = self.spreads.n_classes, i, k
        cdef const Part* ended = self.lists.ended
        cdef const double* shares
        cdef double* out
        cdef double weight
        for i in range(n):
            out, weight = self.blended + ended[i].row * n_classes, ended[i].weight
            shares = self.spreads.distributions + halt_node(ended[i].state) * n_classes
            for k in range(n_classes):
                out[k] += weight * shares[k]
