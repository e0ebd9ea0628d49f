"""The steps that the builder repeats: count a node's rows, have the counts searched, divide the rows."""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport int32_t, uint64_t

from cid3._growth.counting cimport Counter
from cid3._growth.node_rows cimport (
    LISTED, LISTED_CODES, NARROW, Layout, NodeRows, Place, free_rows, is_spent, list_of, place_for, target_of, value_of,
)
from cid3._growth.packing cimport RecordLayout, Root
from cid3._native.branching cimport SHARED, STAYS
from cid3._native.linked_tree cimport SQUARED_ERROR, LinkedTree, LinkedTest, counts_of
from cid3._native.runtime cimport Path, Pulse, StopSignal, beat
from cid3._split cimport LANES, SMALL_ROWS, Bounds, Search, SortedLists, Split, CountTable, Verdict, Way

import numpy as np

# Each of these uses only those before it, and trials.pxi, at the end, extends the Grower.
include "new_tests.pxi"
include "copy_rows.pxi"
include "divide.pxi"
include "small_subtrees.pxi"

cdef enum:
    FEW_LANES = 4  # Fewer features than this are not worth counting as lanes.


@cython.final
cdef class OpenNodes:
    """Nodes that may still be split, with their rows: one large node, or several small ones."""

    cdef NodeRows* top
    cdef readonly Py_ssize_t n_items
    cdef readonly double weight  # that has yet to reach a leaf or another OpenNodes

    def __dealloc__(self):
        while self.top != NULL:
            free_rows(self.pop())

    def bound(self, Bounds bounds):
        """Set the bounds of one node of a monotone tree."""
        self.top.bounds = bounds

    cdef NodeRows* pop(self) noexcept nogil:
        cdef NodeRows* rows = self.top
        self.top = rows.next
        return rows

    cdef void push(self, NodeRows* rows) noexcept nogil:
        rows.next, self.top = self.top, rows
        self.n_items += rows.n
        self.weight += rows.total

    cdef void push_all(self, NodeRows* siblings) noexcept nogil:
        """The largest goes in first, to be split last: then few nodes wait, however deep the tree."""
        cdef NodeRows** largest = &siblings
        cdef NodeRows** link = &siblings
        if siblings == NULL:
            return
        while link[0] != NULL:
            if link[0].n > largest[0].n:
                largest = link
            link = &link[0].next
        cdef NodeRows* rows = largest[0]
        if rows.next != NULL:
            largest[0] = rows.next
            link[0] = rows
        rows.next = self.top
        self.top = siblings


cdef class Grower:
    """One thread's stages. It adds nodes to `tree` in the arena of that `thread`. `tuning` is cid3.runtime's."""

    cdef RecordLayout owner
    cdef const Layout* layout
    cdef LinkedTree tree
    cdef StopSignal stop
    cdef Pulse pulse
    cdef readonly Search search
    cdef Counter counter
    cdef Divider divider
    cdef SmallGrower small
    cdef bint two_way, counts_errors
    cdef Py_ssize_t small_rows
    cdef Split wide_split  # stands for a test that is already made, and whose children are opened in waves
    cdef OpenNodes counted  # the node that it was last started at from Python

    def __cinit__(self, RecordLayout layout not None, Search search not None, rules, LinkedTree tree not None,
                  int thread, StopSignal stop not None, tuning):
        self.owner, self.layout, self.search, self.tree, self.stop = layout, &layout.layout, search, tree, stop
        self.two_way, self.counts_errors, self.pulse.cancelled = rules.two_way, rules.counts_errors, &stop.cancelled
        if self.two_way and rules.signs is None and not rules.charges_in_bits:  # A small node's search knows neither.
            self.small_rows = min(tuning.SMALL_NODE_ROWS, SMALL_ROWS)
        self.wide_split = Split(0, 0, 0, 0, Verdict.CANDIDATE, 0, 0, 0, False, SHARED, STAYS)
        self.counter = Counter(layout, search.uses_avx2, self.two_way, tuning.CELLS_PER_ROUND)
        self.divider, self.small = Divider(layout, search, self.counter), SmallGrower(layout, search)
        self.divider.wave_items, self.divider.subtracted_rows = tuning.ITEMS_PER_WAVE, tuning.ROWS_TO_SUBTRACT
        self.divider.keeps_ranks, self.divider.is_monotone = rules.raises_subtrees, rules.signs is not None
        self.divider.arena = self.small.arena = &tree.arenas[thread]
        self.counter.pulse = self.divider.copier.pulse = &self.pulse

    @property
    def paths(self):
        """The `Path`s that it and its search have taken."""
        return self.counter.paths | self.search.paths

    def open_root(self, Root root not None):
        """Take over the root's rows, as an open node."""
        cdef OpenNodes node = OpenNodes()
        cdef NodeRows* rows = root.rows
        if rows == NULL:
            raise RuntimeError("A root can be opened only once.")
        root.rows, root.item_of_row, rows.node = NULL, None, self.tree.root
        node.push(rows)
        for k in range(rows.n_classes):
            counts_of(rows.node)[rows.classes[k]] = rows.class_weight[k]
        if self.layout.target_at >= 0:
            describe_targets(rows.node, target_of(self.layout, rows, 0), self.layout.stride // sizeof(double),
                             rows.weights, rows.n, rows.total)
            self.search.root_variance = counts_of(rows.node)[<int>SQUARED_ERROR] / rows.total
        return node

    def may_split(self, OpenNodes node not None):
        """Whether the rules let a root, or a child of a fixed test, be split. All other open nodes may be."""
        return not self.search.stop_at(counts_of(node.top.node), self.layout.n_counts, node.top.n, node.top.depth)

    cdef int start(self, NodeRows* rows) except -1 nogil:
        self.counter.start(rows)
        if self.layout.target_at < 0:
            self.search.start(rows.class_weight, rows.n_classes, rows.total, rows.weights == NULL, 0)
        else:
            self.search.start(
                &self.counter.tables.deviations.total, 1, rows.total, False, counts_of(rows.node)[<int>SQUARED_ERROR])
        if self.divider.is_monotone:
            self.search.set_bounds(rows.bounds, counts_of(rows.node))
        return 0

    cdef int turn_to(self, OpenNodes node) except -1:
        if self.counted is not node:
            self.start(node.top)
        self.counted = node
        return 0

    cdef const Split* find_split(self, NodeRows* rows, bint keeps_tables) except? NULL nogil:
        """Count a node's rows, and have the search score the counts and choose. NULL if it is to be a leaf."""
        cdef const int* starts = &self.layout.starts[0]
        cdef int place = 0, stop
        cdef uint64_t single
        self.start(rows)
        if rows.next_branch:
            self.wide_split.feature, self.counter.paths = rows.node.test.feature, self.counter.paths | Path.WAVES_PATH
            return &self.wide_split
        while place < starts[<int>NARROW] and starts[<int>NARROW] >= FEW_LANES and self.search.takes_lanes():
            stop = min(place + LANES, starts[<int>NARROW])
            single = self.search.score_lanes(
                self.counter.count_lanes(place, stop), self.layout.features + place, self.layout.arities + place,
                stop - place, rows.spent >> place if place < 64 else 0)
            rows.spent, place = rows.spent | (single << place if place < 64 else 0), stop
        while place < starts[<int>LISTED]:
            place = self.counter.count_tables(place, keeps_tables)
            self.search.score_tables(self.counter.tables.each, self.counter.tables.n)
        while place < self.layout.n_features:
            stop = place + 1
            if not self.two_way and self.layout.places[place].way != Way.BY_GROUPS:  # The search needs no table.
                stop = starts[<int>LISTED_CODES] if place < starts[<int>LISTED_CODES] else stop
                self.score_lists(rows, place, stop)
            elif not is_spent(rows, place):
                self.search.score_tables(self.counter.find_table(self.layout.features[place]), 1)
            place = stop
        return self.search.choose()

    cdef inline int score_lists(self, const NodeRows* rows, int first, int stop) except -1 nogil:
        cdef Py_ssize_t index = self.layout.places[first].at
        cdef SortedLists lists = SortedLists(
            rows.n, stop - first, list_of(rows, 1) - rows.lists, list_of(rows, index), rows.n_known + index,
            self.layout.features + first, rows.class_end, self.counter.item_labels(), rows.weights)
        return self.search.score_lists(&lists, &self.pulse)

    def best_split(self, OpenNodes node not None):
        """Count one node's rows and search the counts. Returns a `Split`, or None if the node is to be a leaf."""
        cdef const Split* split
        self.counted = node
        with nogil:
            split = self.find_split(node.top, False)
        if split != NULL:
            return split[0]

    def divide(self, OpenNodes node not None, Split split, Py_ssize_t bundle_items):
        """Give the node its test. Returns the children that may be split, the small ones in bundles.

        The node comes before them if some of its children have yet to be opened, and is spent otherwise.
        """
        cdef OpenNodes children = OpenNodes(), bundle = None
        self.turn_to(node)
        self.counted = None
        with nogil:
            self.divider.divide(node.top, &split, &children.top, True)
        bundles = []
        while children.top != NULL:
            if children.top.n > bundle_items:
                bundles.append(OpenNodes())
                (<OpenNodes>bundles[len(bundles) - 1]).push(children.pop())
                continue
            if bundle is None or bundle.n_items + children.top.n > bundle_items:
                bundle = OpenNodes()
                bundles.append(bundle)
            bundle.push(children.pop())
        bundles.sort(key=lambda OpenNodes nodes: -nodes.n_items)
        if node.top.next_branch:
            node.weight -= sum([nodes.weight for nodes in bundles])
            return [node, *bundles]
        free_rows(node.pop())
        return bundles

    def finish(self, OpenNodes nodes not None):
        """Grow whole subtrees by those same steps, depth first, without coming back to Python."""
        cdef OpenNodes children = OpenNodes()  # owns them if an error comes
        cdef NodeRows* rows
        cdef const Split* split
        self.counted = None
        with nogil:
            while nodes.top != NULL:
                rows = nodes.top
                if rows.n <= self.small_rows and rows.weights == NULL and rows.n_classes <= SMALL_CLASSES:
                    self.small.grow(rows)
                    beat(&self.pulse, 8 * rows.n * self.layout.n_features)
                else:
                    split = self.find_split(rows, False)
                    if split != NULL:
                        self.divider.divide(rows, split, &children.top, True)
                if rows.next_branch == 0:
                    free_rows(nodes.pop())
                nodes.push_all(children.top)
                children.top = NULL

    def test_of(self, OpenNodes node not None, Split split):
        """A split's threshold and, if that is NaN, the code and the branch of each value that the node holds."""
        cdef Plan plan
        self.turn_to(node)
        self.divider.plan(node.top, &split, &plan)
        cdef Py_ssize_t n = plan.listing.n if isnan(plan.threshold) else 0
        return plan.threshold, [(plan.listing.codes[i], plan.listing.branches[i]) for i in range(n)]

    def count_table(self, OpenNodes node not None, int feature):
        """The numbers, or the codes, that a node holds of a feature; and its count table, missing values first."""
        self.turn_to(node)
        cdef const CountTable* table = self.counter.find_table(feature)
        cdef double[::1] values = np.empty(table.n_values)
        for i in range(table.n_values):
            values[i] = value_of(self.layout, node.top, place_for(self.layout, feature), table.codes[i])
        rows = np.array(<double[:table.n_values + 1, :self.counter.width]><double*>table.rows)
        return np.asarray(values), rows if self.layout.target_at >= 0 else rows[:, 1:node.top.n_classes + 1]

    def impose(self, OpenNodes node not None, int feature, double threshold, sides, int n_branches,
               const int32_t[::1] branch_of_value not None, const int32_t[:, ::1] listed not None):
        """Give the node a fixed test, and spend it. Returns every child, each of which must have weight.

        `sides` are the branches for gaps and for other values, or None. `branch_of_value` is for the values of the
        node's count table, and `listed` has a row of the codes that the test lists, and one of their branches.
        """
        cdef Split split = self.wide_split
        cdef OpenNodes opened = OpenNodes()
        cdef Listing listing = Listing(NULL, NULL, listed.shape[1])
        split.feature = feature
        split.gap_branch, split.other_branch = sides or (SHARED, STAYS)
        if listing.n:
            listing.codes, listing.branches = &listed[0, 0], &listed[1, 0]
        self.turn_to(node)
        self.counted = None
        self.divider.room_for_branches(len(branch_of_value))
        for i in range(len(branch_of_value)):
            self.divider.branch_of_value[i] = branch_of_value[i]
        cdef LinkedTest* test = add_test(
            self.divider.arena, self.layout.n_counts, node.top.node, &split, threshold, n_branches, listing)
        test.is_fixed = True
        self.divider.send_rows(node.top, test, self.counter.find_table(feature), 0, &opened.top, True)
        free_rows(node.pop())
        return apart(opened)[::-1]


cdef list apart(OpenNodes nodes):
    """Move each of the nodes into an OpenNodes of its own."""
    cdef list each = []
    while nodes.top != NULL:
        node = OpenNodes()
        node.push(nodes.pop())
        each.append(node)
    return each


include "trials.pxi"
