"""The steps that the builder repeats: count a node's rows, search the counts, divide the rows."""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, ceil, copysign, fabs, isnan, log2, sqrt
from libc.stdint cimport INT32_MAX, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport qsort, strtod
from libc.string cimport memcpy, memset

from cid3._growth.loops cimport (
    ADD_DEVIATION, ADD_ONE, ADD_WEIGHT, SCREEN_UNIT, TalliedItems, Screening, Tally, Window, add_scaled, count_blocks,
    count_lanes, narrow, pair_sums, screen_error, split_list, add_to_tallies,
)
from cid3._growth.node_rows cimport (
    BROAD, ITEM, LANED, LIST_SLACK, LISTED, N_HOLDINGS, NARROW, NARROW_ARITY, NEW_VALUE, RECORD_SLACK, VAST, Holding,
    Layout, NodeRows, Place, cell_size, class_start, free_rows, is_spent, list_of, new_rows, read_cell, row_of, spend,
    target_of, weight_of,
)
from cid3._native.branching cimport SHARED, STAYS, Fork, branch_for_code, branch_for_number, is_above
from cid3._native.impurity cimport any_xlogx, impurity_of, whole_xlogx, xlogx_many
from cid3._native.linked_tree cimport (
    MEAN, N_MOMENTS, SQUARED_ERROR, WEIGHT, Arena, LinkedTree, Node, Test, child_of, counts_of, new_test, node_size,
    values_of,
)
from cid3._native.runtime cimport (
    EPSILON, MISSING, NUMERIC, Column, Columns, Memory, Pulse, StopSignal, beat, code_at, give_back, lowest_bit,
    number_at, outgrown, sum_of,
)
from cid3._split cimport (
    LANE_ROWS, LANES, NO_SPLIT, Cut, Impurity, Rules, Search, Span, Split, Table, Verdict, Way, charge_for_choice,
    least_side, log2_divisions, reason_to_stop, width_for,
)

import numpy as np

include "numeric_coding.pxi"
include "root_rows.pxi"
include "vast_tally.pxi"
include "small_screen.pxi"
include "code_tables.pxi"
include "count_tables.pxi"
include "list_screen.pxi"
include "sorted_cuts.pxi"
include "thresholds.pxi"
include "copy_rows.pxi"
include "target_moments.pxi"
include "divide.pxi"
include "level_counts.pxi"


@cython.final
cdef class OpenNodes:
    """Nodes that may still be split, with their rows: one large node, or several small ones."""

    cdef NodeRows* top
    cdef readonly Py_ssize_t n_items
    cdef readonly double weight  # that has yet to reach a leaf or another OpenNodes

    def __dealloc__(self):
        while self.top != NULL:
            free_rows(self.pop())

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
    """One thread's stages. It adds nodes to `tree` in the arena of that `thread`."""

    cdef RecordLayout layout
    cdef LinkedTree tree
    cdef StopSignal stop
    cdef Pulse pulse
    cdef readonly Search search
    cdef Counter counter
    cdef ListSearch lists
    cdef Divider divider
    cdef OpenNodes counted  # the node that the counter was last started at from Python

    def __cinit__(self, RecordLayout layout not None, Search search not None, LinkedTree tree not None, int thread,
                  StopSignal stop not None, Py_ssize_t wave_items):
        self.layout, self.search, self.tree, self.stop = layout, search, tree, stop
        self.pulse.cancelled = &stop.cancelled
        self.counter = Counter(layout, search)
        self.divider = Divider(layout, self.counter, wave_items)
        self.divider.arena = &tree.arenas[thread]
        self.counter.pulse = self.divider.copier.pulse = &self.pulse
        if layout.layout.n_lists:
            self.lists = ListSearch(layout)
            self.lists.pulse = &self.pulse

    def open_root(self, Root root not None):
        """The root as an open node, and its reason to stop."""
        cdef OpenNodes node = OpenNodes()
        cdef NodeRows* rows = root.release()
        cdef const Layout* layout = &self.layout.layout
        node.push(rows)
        rows.node = self.tree.root
        for k in range(rows.n_classes):
            counts_of(rows.node)[rows.classes[k]] = rows.class_weight[k]
        if layout.target_at >= 0:
            describe_targets(layout, rows, NULL, rows.node)
            self.search.rules.root_variance = counts_of(rows.node)[<int>SQUARED_ERROR] / rows.total
        return node, reason_to_stop(&self.search.rules, counts_of(rows.node), layout.n_counts, 0)

    cdef int find_split(self, NodeRows* rows) except -2 nogil:
        """The feature whose entry in the search's `splits` is the node's best split, or NO_SPLIT."""
        self.counter.start(rows)
        if rows.next_branch:
            return rows.node.test.feature
        self.counter.score_tables()
        if self.layout.layout.n_lists and not self.search.rules.two_way:
            self.lists.score(rows, self.counter.item_labels(), self.search)
        return self.search.choose()

    def best_split(self, OpenNodes node not None):
        """Count one node's rows and search the counts. Returns a `Split`, or None if the node is to be a leaf."""
        cdef int feature
        self.counted = node
        with nogil:
            feature = self.find_split(node.top)
        return None if feature == NO_SPLIT else self.search.splits[feature]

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
        cdef int feature
        self.counted = None
        with nogil:
            while nodes.top != NULL:
                rows = nodes.top
                feature = self.find_split(rows)
                if feature != NO_SPLIT:
                    self.divider.divide(rows, &self.search.splits[feature], &children.top, True)
                if rows.next_branch == 0:
                    free_rows(nodes.pop())
                nodes.push_all(children.top)
                children.top = NULL

    cdef int turn_to(self, OpenNodes node) except -1:
        if self.counted is not node:
            self.counter.start(node.top)
        self.counted = node
        return 0

    def working(self, OpenNodes node not None, int feature):
        """After `best_split`: a feature's `Split`, its threshold or NaN, and each value's code and group."""
        cdef const Layout* layout = &self.layout.layout
        cdef const Place* place = &layout.places[layout.place_of[feature]]
        cdef Split* split = &self.search.splits[feature]
        cdef Fork fork
        cdef Table table
        cdef const int32_t* codes
        if self.counted is not node or split.verdict <= Verdict.OUTSCORED or self.search.ways[feature] == Way.BY_VALUE:
            return split[0], NAN, []
        if place.holding == LISTED:
            position = entries_before(node.top, place, split.position) if self.search.rules.two_way else split.position
            return split[0], list_threshold(layout, node.top, place, position), []
        codes = self.counter.find_table(layout.place_of[feature], &table)
        self.search.assign_branches(table, split, self.divider.room_for_branches(table.n_values))
        threshold = place_cut(place, split, codes, self.search.ways[feature], &fork)
        return split[0], threshold, [
            (codes[i], self.divider.branch_of_value[i]) for i in range(table.n_values if isnan(threshold) else 0)]

    def count_table(self, OpenNodes node not None, int feature):
        """The numbers, or the codes, that a node holds of a feature; and its count table, missing values first."""
        cdef const Layout* layout = &self.layout.layout
        cdef const Place* place = &layout.places[layout.place_of[feature]]
        cdef Table table
        self.turn_to(node)
        cdef const int32_t* codes = self.counter.find_table(layout.place_of[feature], &table)
        rows = np.array(<double[:table.n_values + 1, :self.counter.width]><double*>table.rows)
        if place.holding == LISTED:
            values = [listed_value(layout, node.top, place, codes[i] - 1) for i in range(table.n_values)]
        else:
            values = [codes[i] if place.ranked == NULL else place.ranked[codes[i]] for i in range(table.n_values)]
        return values, rows[:, :2] if layout.target_at >= 0 else rows[:, 1:node.top.n_classes + 1]

    def impose(self, OpenNodes node not None, int feature, double threshold, Py_ssize_t n_first, gap_branch,
               other_branch, codes, branches):
        """Give the node a fixed test, and spend it. Returns every child with its reason to stop.

        The branches for gaps and for other values are None unless the rules are two-way.
        """
        cdef Fork fork = Fork(threshold, SHARED, STAYS)
        if self.search.rules.two_way:
            fork.gap_branch, fork.other_branch = gap_branch, other_branch
        cdef OpenNodes opened = OpenNodes(), child
        self.turn_to(node)
        self.counted = None
        self.divider.impose(node.top, feature, fork, threshold, n_first,
                            np.array(codes, np.int32), np.array(branches, np.int32), &opened.top)
        free_rows(node.pop())
        children = []
        while opened.top != NULL:
            child = OpenNodes()
            child.push(opened.pop())
            children.append((child, reason_to_stop(
                &self.search.rules, counts_of(child.top.node), self.layout.layout.n_counts, child.top.depth)))
        return children[::-1]


include "trials.pxi"
