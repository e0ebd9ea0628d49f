# Gives a node its test and its children, and sends its rows to those children that can be split again.
# It builds on new_tests.pxi and copy_rows.pxi.

cimport cython
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memset

from cid3._growth.counting cimport Counter
from cid3._growth.node_rows cimport (
    LISTED, Layout, NodeRows, Place, cell_size, class_start, free_rows, list_of, new_rows, place_for, spend, target_of,
    value_of,
)
from cid3._growth.packing cimport RecordLayout
from cid3._native.branching cimport SHARED
from cid3._native.linked_tree cimport Arena, LinkedNode, LinkedTest, child_of, counts_of
from cid3._native.runtime cimport Memory, outgrown, sum_of
from cid3._split cimport ITEM, Search, Split, CountTable, Way

cdef enum:
    BANKS = 4  # several sums, so that one addition need not wait for another

cdef struct Plan:
    const CountTable* table  # NULL for a cut that was found in a sorted list
    Listing listing  # each value that the node holds, and its branch
    int n_branches
    double threshold


@cython.final
cdef class Divider:
    """One thread's. Nothing in it outlasts the division of a node."""

    cdef const Layout* layout
    cdef Search search
    cdef Counter counter
    cdef RowCopier copier
    cdef Arena* arena
    cdef Py_ssize_t wave_items, subtracted_rows
    cdef bint keeps_ranks  # whether a test may later be sent ranks between those that its node holds
    cdef bint is_monotone
    cdef Memory memory
    cdef Division division
    cdef int32_t* slot_of_cell  # all zero between uses
    cdef int32_t* slot_of_item
    cdef int32_t* branch_of_value
    cdef int32_t* sizes  # items by slot and class
    cdef double* masses  # their weight
    cdef Py_ssize_t item_room, value_room, slot_room, cell_room

    def __cinit__(self, RecordLayout layout not None, Search search not None, Counter counter not None):
        self.layout, self.search, self.counter = &layout.layout, search, counter
        self.copier, self.memory = RowCopier(layout, counter.vector), Memory()
        cdef Py_ssize_t widest = 0, place
        for place in range(self.layout.starts[<int>LISTED]):
            widest = max(widest, self.layout.arities[place])
        self.slot_of_cell = <int32_t*>self.memory.take_zeros(widest + 1, sizeof(int32_t))

    cdef int32_t* room_for_branches(self, Py_ssize_t n_values) except NULL nogil:
        """`branch_of_value`, for a table of that many values."""
        if outgrown(&self.value_room, max(n_values, 1)):
            self.branch_of_value = <int32_t*>self.memory.renew(self.branch_of_value, self.value_room, sizeof(int32_t))
        return self.branch_of_value

    cdef int plan(self, const NodeRows* rows, const Split* split, Plan* plan) except -1 nogil:
        """Work out the test that a split stands for. The counter and the search must have been started at the node."""
        cdef const Place* place = place_for(self.layout, split.feature)
        cdef int32_t neighbours[2]
        cdef const int32_t* around = neighbours
        plan.table, plan.listing, plan.n_branches = NULL, Listing(NULL, NULL, 0), 2
        if place.holding == LISTED and split.gap_branch == SHARED:  # Found with no table, its position counts entries.
            neighbours[0] = list_of(rows, place.at)[split.position - 1] & ITEM
            neighbours[1] = list_of(rows, place.at)[split.position] & ITEM
        else:
            plan.table = self.counter.find_table(split.feature)
            plan.listing = Listing(plan.table.codes, self.room_for_branches(plan.table.n_values), plan.table.n_values)
            plan.n_branches = self.search.assign_branches(plan.table[0], split, self.branch_of_value)
            around = plan.table.codes + split.position - 1
        plan.threshold = INFINITY if split.tests_gaps else NAN if place.way != Way.BY_CUT else threshold_between(
            place, value_of(self.layout, rows, place, around[0]), value_of(self.layout, rows, place, around[1]))
        return 0

    cdef int divide(self, NodeRows* rows, const Split* split, NodeRows** opened, bint is_last_use) except -1 nogil:
        """Push the children's rows onto `opened`. Leaves `next_branch` above 0 if some must wait."""
        cdef Plan plan
        self.plan(rows, split, &plan)
        cdef LinkedTest* test = rows.node.test if rows.next_branch else add_test(
            self.arena, self.layout.n_counts, rows.node, split, plan.threshold, plan.n_branches, plan.listing)
        return self.send_rows(rows, test, plan.table, split.position, opened, is_last_use)

    cdef int send_rows(self, NodeRows* rows, LinkedTest* test, const CountTable* table, Py_ssize_t n_first, NodeRows** opened,
                       bint is_last_use) except -1 nogil:
        """Divide the rows by `branch_of_value` or, with no table, after the first so many entries of a list."""
        cdef const Place* place = place_for(self.layout, test.feature)
        cdef Py_ssize_t i
        if self.keeps_ranks and place.ranked != NULL:
            test.fork.threshold = highest_rank(place, test.threshold)
        self.clear_slots(rows, test.n_children)
        if place.holding >= LISTED:
            self.slot_items(rows, place, table != NULL, n_first, test.fork.gap_branch + 1)
        else:
            self.slot_of_cell[0] = test.fork.gap_branch + 1
            for i in range(table.n_values):
                self.slot_of_cell[table.codes[i] + 1] = self.branch_of_value[i] + 1
        self.division.slots = self.slot_of_item if place.holding >= LISTED else self.slot_of_cell
        self.division.cell_at, self.division.cell_size = place.at, cell_size(place.holding)
        self.weigh_slots(rows, table, test.fork.gap_branch + 1)
        self.share_out(rows, test)
        cdef Route* smaller = self.route_to_count(rows, test)
        cdef bint needs_both = smaller != NULL or self.layout.target_at >= 0 or self.is_monotone
        self.open_children(rows, test, needs_both, opened)
        if self.division.n_opened:
            self.copier.copy(rows, &self.division, is_last_use)
        if place.holding < LISTED:
            for i in range(table.n_values):
                self.slot_of_cell[table.codes[i] + 1] = 0
        if needs_both:
            self.settle_two(rows, test, smaller, opened, is_last_use)
        return 0

    cdef int clear_slots(self, const NodeRows* rows, int n_branches) except -1 nogil:
        cdef Division* division = &self.division
        cdef Py_ssize_t n_cells = (n_branches + 1) * <Py_ssize_t>rows.n_classes
        division.n_slots = n_branches + 1
        if outgrown(&self.slot_room, division.n_slots):
            division.routes = <Route*>self.memory.renew(division.routes, self.slot_room, sizeof(Route))
            division.opened = <Route**>self.memory.renew(division.opened, self.slot_room, sizeof(Route*))
        if outgrown(&self.cell_room, n_cells):
            self.sizes = <int32_t*>self.memory.renew(self.sizes, self.cell_room, sizeof(int32_t))
            self.masses = <double*>self.memory.renew(self.masses, self.cell_room, sizeof(double))
        memset(self.sizes, 0, n_cells * sizeof(int32_t))
        memset(self.masses, 0, n_cells * sizeof(double))
        return 0

    cdef int slot_items(self, const NodeRows* rows, const Place* place, bint by_value, Py_ssize_t n_first,
                        int32_t gap_slot) except -1 nogil:
        """Give each item its slot from a sorted list, `by_value` or by its position there."""
        if outgrown(&self.item_room, rows.n):
            self.slot_of_item = <int32_t*>self.memory.renew(self.slot_of_item, self.item_room, sizeof(int32_t))
        cdef const uint32_t* entries = list_of(rows, place.at)
        cdef const int32_t* branch = self.branch_of_value - 1
        cdef int32_t* slots = self.slot_of_item
        cdef Py_ssize_t n_known = rows.n_known[place.at], i
        if n_known < rows.n:
            for i in range(rows.n):
                slots[i] = gap_slot
        for i in range(n_known):
            branch += entries[i] >> 31
            slots[entries[i] & ITEM] = 1 + (branch[0] if by_value else <int32_t>(i >= n_first))
        return 0

    cdef void weigh_slots(self, const NodeRows* rows, const CountTable* table, int32_t gap_slot) noexcept nogil:
        """Fill `sizes` and `masses`, from the table as far as there is one."""
        cdef Py_ssize_t n_classes = rows.n_classes, n_cells = self.division.n_slots * n_classes, i, k
        cdef double banks[3 * BANKS]
        cdef const double* row
        cdef double* masses
        if table != NULL:
            row = table.rows + (self.layout.target_at < 0)
            for i in range(table.n_values + 1):
                masses = self.masses + (self.branch_of_value[i - 1] + 1 if i else gap_slot) * n_classes
                for k in range(n_classes):
                    masses[k] += row[k]
                row += self.counter.width
        elif rows.weights != NULL:
            for k in range(n_classes):
                memset(banks, 0, sizeof(banks))
                for i in range(class_start(rows, k), rows.class_end[k]):
                    banks[BANKS * self.slot_of_item[i] + (i & BANKS - 1)] += rows.weights[i]
                for i in range(3):
                    self.masses[i * n_classes + k] = sum_of(banks + BANKS * i, BANKS)
        if table == NULL or rows.weights != NULL:
            self.count_items(rows)
        if rows.weights == NULL:  # One of the two is still 0.
            for i in range(n_cells):
                self.sizes[i] += <int32_t>self.masses[i]
                self.masses[i] = self.sizes[i]

    cdef void count_items(self, const NodeRows* rows) noexcept nogil:
        cdef Py_ssize_t stride = self.layout.stride, n_classes = rows.n_classes, start, stop, i, k
        cdef const uint8_t* cells = rows.records + self.division.cell_at
        cdef const int32_t* slots = self.division.slots
        cdef int32_t* sizes = self.sizes
        cdef int size = self.division.cell_size
        cdef uint32_t slot, n_first, n_second
        for k in range(n_classes):
            start, stop = class_start(rows, k), rows.class_end[k]
            if self.division.n_slots > 3:
                for i in range(start, stop):
                    sizes[slot_at(slots, i, cells + i * stride, size) * n_classes + k] += 1
                continue
            n_first = n_second = 0
            for i in range(start, stop):
                slot = slot_at(slots, i, cells + i * stride, size)
                n_first, n_second = n_first + (slot & 1), n_second + (slot >> 1)
            sizes[k] = stop - start - n_first - n_second
            sizes[n_classes + k], sizes[2 * n_classes + k] = n_first, n_second

    cdef void share_out(self, const NodeRows* rows, LinkedTest* test) noexcept nogil:
        """Start the routes, add to each branch its share of the items in slot 0, and give the children their counts."""
        cdef Py_ssize_t n_classes = rows.n_classes, slot, k
        cdef Route* routes = self.division.routes
        cdef int32_t* sizes = self.sizes
        cdef double* masses = self.masses
        cdef double known = 0, mass
        cdef int32_t n_items
        for slot in range(self.division.n_slots):
            n_items, mass = 0, 0
            for k in range(n_classes):
                n_items += sizes[slot * n_classes + k]
                mass += masses[slot * n_classes + k]
            routes[slot] = Route(NULL, NULL, NULL, NULL, mass, n_items, 0, 0, 0)
            known += mass if slot else 0
        test.shares_rows = routes[0].n_items > 0
        for slot in range(1, self.division.n_slots):
            routes[slot].share /= known
            for k in range(n_classes):
                mass = masses[slot * n_classes + k] = masses[slot * n_classes + k] + masses[k] * routes[slot].share
                sizes[slot * n_classes + k] += sizes[k]
                counts_of(child_of(test, slot - 1, self.layout.n_counts))[rows.classes[k]] = mass

    cdef inline Route* route_to_count(self, const NodeRows* rows, const LinkedTest* test) noexcept nogil:
        """The route of the smaller of two children, if the other is to get its tables by subtraction; else NULL."""
        cdef Route* routes = self.division.routes
        if test.n_children != 2 or test.shares_rows or rows.weights != NULL or not self.counter.is_complete:
            return NULL
        cdef int larger = 1 + (routes[2].n_items > routes[1].n_items)
        if routes[larger].n_items < self.subtracted_rows or self.counter.tables.n == 0 or (
                self.layout.target_at < 0 and self.search.stop_at(
                    self.masses + larger * rows.n_classes, rows.n_classes, routes[larger].n_items, rows.depth + 1)):
            return NULL
        return &routes[3 - larger]

    cdef int open_children(self, NodeRows* rows, const LinkedTest* test, bint opens_leaves,
                           NodeRows** opened) except -1 nogil:
        """Every child gets a copy of the shared items, so a wide split is opened a wave at a time."""
        cdef Division* division = &self.division
        cdef Py_ssize_t n_classes = rows.n_classes, n_shared = division.routes[0].n_items, branch, k
        cdef Py_ssize_t room = max(4 * rows.n, self.wave_items), first_branch = rows.next_branch
        cdef const Place* place = place_for(self.layout, test.feature)
        cdef int n_present, end
        cdef Route* route
        cdef const double* masses
        cdef const int32_t* sizes
        cdef NodeRows* child
        division.n_opened = 0
        if first_branch:  # Threads that try tests on one node must not write to it.
            rows.next_branch = 0
        for branch in range(first_branch, test.n_children):
            route = &division.routes[branch + 1]
            masses, sizes = self.masses + (branch + 1) * n_classes, self.sizes + (branch + 1) * n_classes
            if not (opens_leaves or test.is_fixed) and self.search.stop_at(
                    masses, n_classes, route.n_items + n_shared, rows.depth + 1):
                continue
            room -= route.n_items + n_shared
            if room < 0 and not test.is_fixed:
                rows.next_branch = branch
                break
            n_present = 0
            for k in range(n_classes):
                n_present += sizes[k] > 0
            child = new_rows(self.layout, route.n_items + n_shared, n_present, rows.weights != NULL or n_shared > 0)
            child.next, opened[0] = opened[0], child
            child.node, child.total = child_of(test, branch, self.layout.n_counts), sum_of(masses, n_classes)
            child.depth, child.spent = rows.depth + 1, rows.spent
            spend(child, place - self.layout.places, place.way == Way.BY_VALUE)
            n_present = end = 0
            for k in range(n_classes):
                if sizes[k]:
                    end += sizes[k]
                    child.classes[n_present], child.class_end[n_present] = rows.classes[k], end
                    child.class_weight[n_present] = masses[k]
                    n_present += 1
            route.child, division.opened[division.n_opened] = child, route
            division.n_opened += 1
        return 0

    cdef int settle_two(self, const NodeRows* rows, const LinkedTest* test, const Route* smaller, NodeRows** opened,
                        bint is_last_use) except -1 nogil:
        """Describe two children that were opened whether they stop or not, hand down tables and bounds, and close leaves."""
        cdef const Layout* layout = self.layout
        cdef bint stops[2]
        cdef NodeRows* children[2]
        cdef NodeRows* child
        cdef int side
        for side in range(2):
            children[side] = child = self.division.routes[side + 1].child
            if layout.target_at >= 0:
                describe_targets(child.node, target_of(layout, child, 0), layout.stride // sizeof(double),
                                 child.weights, child.n, child.total)
            stops[side] = not test.is_fixed and self.search.stop_at(
                counts_of(child.node), layout.n_counts, child.n, child.depth)
        if self.is_monotone:
            for side in range(2):
                children[side].bounds = rows.bounds if test.threshold == INFINITY else self.search.child_bounds(
                    rows.bounds, test.feature, counts_of(children[side].node), counts_of(children[1 - side].node))
        side = smaller == &self.division.routes[2]
        if smaller != NULL and not stops[1 - side]:
            self.counter.hand_down(children[side], children[1 - side],
                                   not stops[side] and smaller.n_items >= self.subtracted_rows, is_last_use)
        for side in reversed(range(2)):
            if stops[side]:
                opened[0] = children[side].next
                free_rows(children[side])
            else:
                opened = &children[side].next
        return 0
