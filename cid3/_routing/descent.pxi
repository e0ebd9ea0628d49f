# Takes a block of rows down the step table together, without a branch that depends on their values.

cdef enum:
    TILE_CELLS = 1 << 15

cdef double NO_NUMBER = 0


cdef struct Numbers:
    const char* first
    Py_ssize_t step

# The tested cells of a block of rows.
cdef struct Block:
    const uint64_t* words
    const Numbers* numbers  # by Step.number
    const int32_t* tile  # code - UNSEEN, at (Step.category << bits) + row
    int bits


cdef inline int32_t next_state(const Block* block, int32_t state, Py_ssize_t row, bint has_numbers,
                               bint has_categories) noexcept nogil:
    cdef const Step* step = <const Step*>(block.words + state)
    cdef const Numbers* numbers = &block.numbers[step.number]
    cdef const int32_t* outcomes = step.outcomes
    if has_numbers:
        outcomes += number_outcome((<const double*>(numbers.first + row * numbers.step))[0], step.threshold)
    return outcomes[block.tile[(<Py_ssize_t>step.category << block.bits) + row] if has_categories else 0]


cdef inline Py_ssize_t step_all(Block block, int32_t* rows, int32_t* states, Py_ssize_t n, int32_t* halts,
                                bint has_numbers, bint has_categories) noexcept nogil:
    """One level. Returns how many rows still move, which it leaves at the front."""
    cdef Py_ssize_t n_moving = 0, i
    cdef int32_t row, state, any_state = 0
    for i in range(n):
        states[i] = state = next_state(&block, states[i], rows[i], has_numbers, has_categories)
        any_state |= state
    if any_state >= 0:
        return n
    for i in range(n):
        row, state = rows[i], states[i]
        halts[row], rows[n_moving], states[n_moving] = state, row, state
        n_moving += state >= 0
    return n_moving


@cython.final
cdef class Descent:
    """One call's. It holds one block of rows at a time."""

    cdef StepTable table
    cdef ByteJumps jumps
    cdef Columns columns
    cdef Pulse pulse
    cdef Memory memory
    cdef Py_ssize_t block, start, n_rows
    cdef Block cells
    cdef bint has_cells
    cdef Numbers* numbers
    cdef int32_t* tile
    cdef int8_t* byte_tile

    def __cinit__(self, StepTable table not None, ByteJumps jumps, Columns columns not None, Py_ssize_t n_rows,
                  StopSignal signal not None):
        self.table, self.columns, self.memory = table, columns, Memory()
        self.pulse.cancelled = &signal.cancelled
        cdef int bits = 0, i
        for i in range(1, table.n_categories + 1 if jumps is not None else 0):
            jumps = jumps if columns.columns[table.categories[i]].step == 1 else None
        while 1 << bits < min(n_rows, <Py_ssize_t>BLOCK) and (
                bits < 6 or jumps is not None or table.n_categories << bits < TILE_CELLS):
            bits += 1
        self.jumps, self.block = jumps, 1 << bits
        if jumps is not None:
            self.byte_tile = <int8_t*>self.memory.take(table.n_categories, BLOCK)
        self.numbers = <Numbers*>self.memory.take(table.n_numbers + 1, sizeof(Numbers))
        self.tile = <int32_t*>self.memory.take((table.n_categories + 1) * self.block, sizeof(int32_t))
        self.numbers[0] = Numbers(<const char*>&NO_NUMBER, 0)
        memset(self.tile, 0, self.block * sizeof(int32_t))
        self.cells = Block(table.words, self.numbers, self.tile, bits)

    cdef void gather_cells(self) noexcept nogil:
        cdef Py_ssize_t start = self.start, n = self.n_rows, i, j
        cdef Column column
        cdef int32_t* codes
        for j in range(1, self.table.n_numbers + 1):
            column = self.columns.columns[self.table.numbers[j]]
            self.numbers[j] = Numbers(column.data + start * column.step, column.step)
        for j in range(1, self.table.n_categories + 1):
            column, codes = self.columns.columns[self.table.categories[j]], self.tile + j * self.block
            if column.step == 1:  # apart, so that it is vectorised
                for i in range(n):
                    codes[i] = <int8_t>column.data[start + i] - UNSEEN
            else:
                for i in range(n):
                    codes[i] = code_at(&column, start + i) - UNSEEN
        self.has_cells = True

    cdef int descend(self, Py_ssize_t start, Py_ssize_t n, int32_t* halts) except -1 nogil:
        """Turn to a block of rows, and find where each meets its END or a GAP."""
        cdef int32_t rows[BLOCK]
        cdef int32_t states[BLOCK]
        cdef Py_ssize_t n_moving = 0, i
        self.start, self.n_rows, self.has_cells = start, n, False
        if self.jumps is not None:
            for i in range(self.table.n_categories):
                memcpy(self.byte_tile + i * BLOCK, self.columns.columns[self.table.categories[i + 1]].data + start, n)
            self.jumps.descend(self.byte_tile, n, halts)
            return beat(&self.pulse, 8 * n)
        self.gather_cells()
        if self.table.state_of[0] >= 0:
            for n_moving in range(n):
                rows[n_moving], states[n_moving] = n_moving, 0
            n_moving = n
        for i in range(n - n_moving):
            halts[i] = self.table.state_of[0]
        while True:
            while n_moving:
                if self.table.n_categories == 0:
                    n_moving = step_all(self.cells, rows, states, n_moving, halts, True, False)
                elif self.table.n_numbers == 0:
                    n_moving = step_all(self.cells, rows, states, n_moving, halts, False, True)
                else:
                    n_moving = step_all(self.cells, rows, states, n_moving, halts, True, True)
                beat(&self.pulse, n_moving + 1)
            for i in range(n if self.table.has_sparse else 0):
                halts[i] = self.past_sparse(halts[i], i)
                if halts[i] >= 0:
                    rows[n_moving], states[n_moving] = i, halts[i]
                    n_moving += 1
            if n_moving == 0:
                return 0

    cdef inline int32_t past_sparse(self, int32_t state, Py_ssize_t row) noexcept nogil:
        while state < 0 and halt_kind(state) == SPARSE:
            state = self.table.follow(self.columns.columns, halt_node(state), self.start + row)
        return state
