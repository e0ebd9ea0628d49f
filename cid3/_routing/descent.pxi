# Takes a block of rows down the step table together, without a branch that depends on their values.

cimport cython
from libc.stdint cimport int8_t, int32_t, uint64_t
from libc.string cimport memcpy

from cid3._native.runtime cimport (
    MISSING, NUMERIC, UNSEEN, Column, Columns, Memory, Pulse, StopSignal, beat, code_at, number_at,
)

cdef enum:
    MOST_TILED_FEATURES = 64  # With more, copying a row's cells costs more than reading the few that it needs.
    FEW_ROWS = 16
    TILE_STEP = BLOCK + 8  # not a power of two, so that the features' cells fall in different sets of the cache


# Where the cells of a block of rows are found.
cdef struct Block:
    const uint64_t* words
    const double* numbers  # the tile, at position * TILE_STEP + row; NULL if the cells are read from the columns
    const int32_t* outcomes  # the same for `after_step`'s other argument
    const Column* columns  # by position, from the block's first row


cdef inline int32_t next_state(const Block* block, int32_t state, Py_ssize_t row, bint is_tiled) noexcept nogil:
    cdef const Step* step = <const Step*>(block.words + state)
    cdef Py_ssize_t cell = <Py_ssize_t>step.position * TILE_STEP + row
    if is_tiled:
        return after_step(step, block.numbers[cell], block.outcomes[cell])
    return step_by_column(step, &block.columns[step.position], row)


cdef inline Py_ssize_t step_all(Block block, int32_t* rows, int32_t* states, Py_ssize_t n, int32_t* halts,
                                bint is_tiled) noexcept nogil:
    """One level. Returns how many rows still move, which it leaves at the front."""
    cdef Py_ssize_t n_moving = 0, i
    cdef int32_t row, state, any_state = 0
    for i in range(n):
        states[i] = state = next_state(&block, states[i], rows[i], is_tiled)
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
    cdef Py_ssize_t start, n_rows
    cdef Block cells
    cdef bint has_cells
    cdef Column* block_columns
    cdef double* numbers
    cdef int32_t* outcomes
    cdef int8_t* byte_tile

    def __cinit__(self, StepTable table not None, ByteJumps jumps, Columns columns not None, Py_ssize_t n_rows,
                  StopSignal signal not None):
        self.table, self.columns, self.memory = table, columns, Memory()
        self.pulse.cancelled = &signal.cancelled
        if jumps is not None and all([columns.columns[table.tested[i]].step == 1 for i in range(table.n_tested)]):
            self.jumps, self.byte_tile = jumps, <int8_t*>self.memory.take(table.n_tested, BLOCK)
        elif table.n_tested <= MOST_TILED_FEATURES and n_rows > FEW_ROWS:
            self.numbers = <double*>self.memory.take_zeros(table.n_tested * TILE_STEP, sizeof(double))
            self.outcomes = <int32_t*>self.memory.take(table.n_tested * TILE_STEP, sizeof(int32_t))
        self.block_columns = <Column*>self.memory.take(table.n_tested, sizeof(Column))
        self.cells = Block(table.words, self.numbers, self.outcomes, self.block_columns)

    cdef void gather_cells(self) noexcept nogil:
        cdef Column* column
        cdef Py_ssize_t j
        for j in range(self.table.n_tested):
            column = &self.block_columns[j]
            column[0] = self.columns.columns[self.table.tested[j]]
            column.data += self.start * column.step
            if self.numbers != NULL:
                fill_tile(column[0], self.n_rows, self.numbers + j * TILE_STEP, self.outcomes + j * TILE_STEP)
        self.has_cells = True

    cdef int descend(self, Py_ssize_t start, Py_ssize_t n, int32_t* halts) except -1 nogil:
        """Turn to a block of rows, and find where each meets its END or a GAP."""
        cdef int32_t rows[BLOCK]
        cdef int32_t states[BLOCK]
        cdef int32_t root = self.table.state_of[0]
        cdef Py_ssize_t n_moving = n if root >= 0 else 0, i
        self.start, self.n_rows, self.has_cells = start, n, False
        if self.jumps is not None:
            for i in range(self.table.n_tested):
                memcpy(self.byte_tile + i * BLOCK, self.columns.columns[self.table.tested[i]].data + start, n)
            self.jumps.descend(self.byte_tile, n, halts)
            return beat(&self.pulse, 8 * n)
        self.gather_cells()
        for i in range(n):
            rows[i], states[i], halts[i] = i, root, root
        while True:
            while n_moving:
                if self.numbers != NULL:
                    n_moving = step_all(self.cells, rows, states, n_moving, halts, True)
                else:
                    n_moving = step_all(self.cells, rows, states, n_moving, halts, False)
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

    cdef uint64_t known_features(self, Py_ssize_t row) noexcept nogil:
        """A bit for each position where the row has a value. The last stands for all from there on."""
        cdef uint64_t known = <uint64_t>1 << 63
        cdef const Column* column
        cdef int j
        for j in range(min(self.table.n_tested, 63)):
            column = &self.block_columns[j]
            known |= <uint64_t>(
                number_at(column, row) == number_at(column, row) if column.arity == NUMERIC
                else code_at(column, row) != MISSING) << j
        return known


cdef inline void fill_tile(Column column, Py_ssize_t n, double* numbers, int32_t* outcomes) noexcept nogil:
    """Consecutive cells are taken apart, in loops that compilers vectorise."""
    cdef Py_ssize_t i
    cdef float single
    if column.arity == NUMERIC:
        if column.step == sizeof(double):
            memcpy(numbers, column.data, n * sizeof(double))
        for i in range(0 if column.step == sizeof(double) else n):
            numbers[i] = number_at(&column, i)
        for i in range(n):
            single = <float>numbers[i]
            outcomes[i] = GAP_OUTCOME if single != single else 0
    elif column.step == 1:
        for i in range(n):
            outcomes[i] = <int8_t>column.data[i] - UNSEEN
    else:
        for i in range(n):
            outcomes[i] = code_at(&column, i) - UNSEEN
