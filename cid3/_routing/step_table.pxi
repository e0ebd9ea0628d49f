# The tree as a table in which a step down is one look-up, whatever the kind of test.
#
# A row's state is either where its next test lies in the table, or a halt, which is negative and names a node and
# a kind. Each test is followed by the state that each of its outcomes leads to.

cimport cython
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport INT32_MAX, int8_t, int32_t, uint64_t
from libc.string cimport memset

from cid3._native.branching cimport SHARED, STAYS, Fork, branch_for_code, branch_for_number, is_above
from cid3._native.runtime cimport NUMERIC, UNSEEN, Column, Memory, code_at, number_at

cdef enum HaltKind:
    END  # The node answers: it is a leaf, or has no branch for the row.
    GAP  # The row is to be shared among the node's children.
    SPARSE  # The node's test is not in the table, as it has branches for few of a great many categories.

cdef enum:
    N_NUMBER_OUTCOMES = 3  # at most the threshold, above it, missing
    GAP_OUTCOME = 2
    SPARE_OUTCOMES = 32  # for each node, that tests near the root may spend on categories without a branch


cdef struct Step:
    double threshold  # infinite for categories
    int32_t position  # of its feature among the tested
    int32_t node
    int32_t[<int>N_NUMBER_OUTCOMES] outcomes  # For categories there is one for each code - UNSEEN.

cdef struct Edge:
    uint64_t key  # node and code; 0 in an empty cell
    int32_t branch


cdef inline int32_t halt(Py_ssize_t node, HaltKind kind) noexcept nogil:
    return ~(node << 2 | kind)


cdef inline int32_t halt_node(int32_t state) noexcept nogil:
    return ~state >> 2


cdef inline HaltKind halt_kind(int32_t state) noexcept nogil:
    return <HaltKind>(~state & 3)


cdef inline int32_t after_step(const Step* step, double number, int32_t outcome) noexcept nogil:
    """`outcome` is a category's code - UNSEEN; for a number it is GAP_OUTCOME if that is missing, and else 0."""
    return (<const int32_t*>step.outcomes + outcome + is_above(number, step.threshold))[0]


cdef inline int32_t step_by_column(const Step* step, const Column* column, Py_ssize_t row) noexcept nogil:
    if column.arity == NUMERIC:
        return after_step(step, number_at(column, row), GAP_OUTCOME if isnan(number_at(column, row)) else 0)
    return after_step(step, 0, code_at(column, row) - UNSEEN)


cdef inline uint64_t edge_key(Py_ssize_t node, int32_t code) noexcept nogil:
    return <uint64_t>(node + 1) << 32 | <uint64_t>(code - UNSEEN)


@cython.final
cdef class StepTable:
    cdef const int32_t[::1] feature, child_start, value_start, values, arities
    cdef const double[::1] threshold
    cdef const int8_t[::1] gap_child, other_child
    cdef bint two_way, has_sparse
    cdef Memory memory
    cdef Py_ssize_t n_nodes
    cdef uint64_t* words  # A state counts these.
    cdef int32_t* state_of  # by node: that of a row on its arrival
    cdef int32_t* tested  # the features
    cdef int32_t* position_of  # by feature: its place among those, or -1
    cdef int n_tested
    cdef Edge* edges  # a hash table of the sparse tests' branches
    cdef int edge_bits

    def __cinit__(self, arrays, const int32_t[::1] arities not None):
        self.feature, self.threshold, self.child_start = arrays.feature, arrays.threshold, arrays.child_start
        self.value_start, self.values, self.arities = arrays.value_start, arrays.values, arities
        self.gap_child, self.other_child = arrays.gap_child, arrays.other_child
        self.two_way, self.n_nodes, self.memory = arrays.gap_child is not None, self.feature.shape[0], Memory()
        if self.n_nodes >= 2**29:
            raise MemoryError("The tree has over 500 million nodes.")
        self.state_of = <int32_t*>self.memory.take(self.n_nodes, sizeof(int32_t))
        self.position_of = <int32_t*>self.memory.take(arities.shape[0], sizeof(int32_t))
        self.tested = <int32_t*>self.memory.take(arities.shape[0], sizeof(int32_t))
        memset(self.position_of, -1, arities.shape[0] * sizeof(int32_t))
        cdef Py_ssize_t node
        with nogil:
            self.lay_out()
            for node in range(self.n_nodes):
                if self.feature[node] >= 0:
                    self.write_test(node)

    cdef int lay_out(self) except -1 nogil:
        cdef Py_ssize_t n_words = 0, n_edges = 0, spare = SPARE_OUTCOMES * self.n_nodes + (1 << 18), node, n, n_listed
        cdef int32_t feature
        for node in range(self.n_nodes):
            feature, self.state_of[node] = self.feature[node], halt(node, END)
            if feature < 0:
                continue
            if self.position_of[feature] < 0:
                self.tested[self.n_tested], self.position_of[feature] = feature, self.n_tested
                self.n_tested += 1
            n = N_NUMBER_OUTCOMES
            if self.arities[feature] != NUMERIC:
                n = max(<Py_ssize_t>self.arities[feature] - UNSEEN, n)
                n_listed = self.value_start[self.child_start[node + 1]] - self.value_start[self.child_start[node]]
                if n > max(4 * n_listed + 20, spare) or n_words + n >= INT32_MAX:
                    self.state_of[node], self.has_sparse, n_edges = halt(node, SPARSE), True, n_edges + n_listed
                    continue
                spare -= n - n_listed
            self.state_of[node] = n_words
            n_words += (sizeof(Step) + (n - N_NUMBER_OUTCOMES) * sizeof(int32_t) + 7) // 8
        self.words = <uint64_t*>self.memory.take(n_words, sizeof(uint64_t))
        self.edge_bits = 1
        while <Py_ssize_t>1 << self.edge_bits <= 2 * n_edges:
            self.edge_bits += 1
        self.edges = <Edge*>self.memory.take_zeros(<size_t>1 << self.edge_bits, sizeof(Edge))
        return 0

    cdef inline Fork fork_at(self, Py_ssize_t node) noexcept nogil:
        if self.two_way:
            return Fork(self.threshold[node], self.gap_child[node], self.other_child[node])
        return Fork(self.threshold[node], SHARED, STAYS)

    cdef inline int32_t state_after(self, Py_ssize_t node, int32_t branch) noexcept nogil:
        if branch >= 0:
            return self.state_of[self.child_start[node] + branch]
        return halt(node, GAP if branch == SHARED else END)

    cdef void write_test(self, Py_ssize_t node) noexcept nogil:
        cdef int32_t feature = self.feature[node], first = self.child_start[node], code, child, i
        cdef Fork fork = self.fork_at(node)
        cdef Step* step = NULL
        cdef int32_t* outcomes = NULL
        if self.state_of[node] >= 0:
            step = <Step*>(self.words + self.state_of[node])
            step.node, step.position, outcomes = node, self.position_of[feature], step.outcomes
        if self.arities[feature] == NUMERIC:
            step.threshold = fork.threshold
            outcomes[0] = self.state_after(node, branch_for_number(&fork, -INFINITY))
            outcomes[1] = self.state_after(node, branch_for_number(&fork, INFINITY))
            outcomes[<int>GAP_OUTCOME] = self.state_after(node, branch_for_number(&fork, NAN))
            return
        if step != NULL:
            step.threshold = INFINITY
            for code in range(UNSEEN, self.arities[feature]):
                outcomes[code - UNSEEN] = self.state_after(node, branch_for_code(&fork, code, -1))
        for child in range(first, self.child_start[node + 1]):
            for i in range(self.value_start[child], self.value_start[child + 1]):
                code = self.values[i]
                if step != NULL:
                    outcomes[code - UNSEEN] = self.state_after(node, branch_for_code(&fork, code, child - first))
                else:
                    self.find_edge(edge_key(node, code))[0] = Edge(edge_key(node, code), child - first)

    cdef inline Edge* find_edge(self, uint64_t key) noexcept nogil:
        cdef uint64_t cell = key * 0x9E3779B97F4A7C15ULL >> 64 - self.edge_bits
        while self.edges[cell].key != key and self.edges[cell].key != 0:
            cell = (cell + 1) & ((<uint64_t>1 << self.edge_bits) - 1)
        return &self.edges[cell]

    cdef inline int32_t node_of(self, int32_t state) noexcept nogil:
        return halt_node(state) if state < 0 else (<const Step*>(self.words + state)).node

    cdef inline int32_t follow(self, const Column* columns, int32_t node, Py_ssize_t row) noexcept nogil:
        """The state of one row after a node."""
        cdef int32_t state = self.state_of[node], code
        if self.feature[node] < 0:
            return state
        cdef const Column* column = &columns[self.feature[node]]
        if state >= 0:
            return step_by_column(<const Step*>(self.words + state), column, row)
        code = code_at(column, row)
        cdef const Edge* edge = self.find_edge(edge_key(node, code))
        cdef Fork fork = self.fork_at(node)
        return self.state_after(node, branch_for_code(&fork, code, edge.branch if edge.key else -1))
