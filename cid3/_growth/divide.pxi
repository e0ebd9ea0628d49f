# Gives a node its test and its children, and sends its rows to those children that can be split again.

cdef enum:
    BANKS = 4  # several sums, so that one addition need not wait for another


@cython.final
cdef class Divider:
    """One thread's. Nothing in it outlasts the division of a node."""

    cdef const Layout* layout
    cdef Search search
    cdef Counter counter
    cdef RowCopier copier
    cdef Arena* arena
    cdef Py_ssize_t wave_items
    cdef Memory memory
    cdef Division division
    cdef int32_t* slot_of_cell  # all zero between uses
    cdef int32_t* slot_of_item
    cdef int32_t* branch_of_value
    cdef int32_t* sizes  # items by slot and class
    cdef double* masses  # their weight
    cdef Py_ssize_t item_room, value_room, slot_room, cell_room

    def __cinit__(self, RecordLayout layout not None, Counter counter not None, Py_ssize_t wave_items):
        self.layout, self.counter, self.search = &layout.layout, counter, counter.search
        self.copier, self.wave_items, self.memory = RowCopier(layout, self.search.vector), wave_items, Memory()
        cdef Py_ssize_t widest = 0, place
        for place in range(self.layout.n_features):
            widest = max(widest, self.layout.arities[place])
        self.slot_of_cell = <int32_t*>self.memory.take_zeros(widest + 1, sizeof(int32_t))

    cdef int32_t* room_for_branches(self, Py_ssize_t n_values) except NULL nogil:
        """`branch_of_value`, for a table of that many values."""
        if outgrown(&self.value_room, max(n_values, 1)):
            self.branch_of_value = <int32_t*>self.memory.renew(self.branch_of_value, self.value_room, sizeof(int32_t))
        return self.branch_of_value

    cdef int divide(self, NodeRows* rows, const Split* split, NodeRows** opened, bint is_last_use) except -1 nogil:
        """Push the children's rows onto `opened`. Leaves `next_branch` above 0 if some must wait.

        The counter must have been started at the node.
        """
        cdef const Place* place = &self.layout.places[self.layout.place_of[split.feature]]
        cdef Fork fork = Fork(NAN, split.gap_branch, split.other_branch)
        cdef Table table = Table(NULL, 0, split.feature)
        cdef const int32_t* codes = NULL
        cdef double threshold
        cdef Py_ssize_t position = split.position
        cdef int n_branches
        if place.holding == LISTED:
            position = entries_before(rows, place, position) if self.search.rules.two_way else position
            fork.threshold = threshold = list_threshold(self.layout, rows, place, position)
            self.sort_by_list(rows, place, position, &fork)
        else:
            codes = self.counter.find_table(place - self.layout.places, &table)
            threshold = place_cut(place, split, codes, self.search.ways[split.feature], &fork)
            if self.search.rules.raises_subtrees and place.ranked != NULL:  # Rows of the ranks between will come here.
                fork.threshold = highest_rank(place.ranked, codes[position - 1], codes[position], threshold)
            n_branches = self.search.assign_branches(table, split, self.room_for_branches(table.n_values))
            self.sort_by_table(rows, place, table, codes, n_branches, &fork)
        self.share_out(rows)
        if rows.next_branch == 0:
            self.add_test(rows, split.feature, fork, threshold, codes, self.branch_of_value,
                          table.n_values if isnan(threshold) else 0)
            rows.node.test.charge = split.charge
        return self.send_rows(rows, codes, table.n_values, opened, is_last_use)

    cdef int impose(self, NodeRows* rows, int feature, Fork fork, double threshold, Py_ssize_t n_first,
                    const int32_t[::1] listed, const int32_t[::1] branches, NodeRows** opened) except -1 nogil:
        """The same for a test that is given: a cut after `n_first` values, or a branch for each `listed` code.

        Every branch must have weight, and every value be listed. All the children are opened.
        """
        cdef const Place* place = &self.layout.places[self.layout.place_of[feature]]
        cdef Table table = Table(NULL, 0, feature)
        cdef const int32_t* codes = NULL
        cdef Py_ssize_t n_listed = listed.shape[0], n_branches = 1 if n_listed else 2, i, j = 0
        cdef int32_t* branch_of_value
        if place.holding == LISTED:
            self.sort_by_list(rows, place, entries_before(rows, place, n_first), &fork)
        else:
            codes = self.counter.find_table(place - self.layout.places, &table)
            fork.threshold = codes[n_first - 1] if place.ranked != NULL and threshold < INFINITY else threshold
            branch_of_value = self.room_for_branches(table.n_values)
            for i in range(n_listed):
                n_branches = max(n_branches, branches[i] + 1)
                if j < table.n_values and codes[j] == listed[i]:
                    branch_of_value[j], j = branches[i], j + 1
            self.sort_by_table(rows, place, table, codes, n_branches, &fork)
        self.share_out(rows)
        self.add_test(rows, feature, fork, threshold, &listed[0] if n_listed else NULL,
                      &branches[0] if n_listed else NULL, n_listed)
        rows.node.test.is_fixed = True
        return self.send_rows(rows, codes, table.n_values, opened, True)

    cdef inline int send_rows(self, NodeRows* rows, const int32_t* codes, Py_ssize_t n_values, NodeRows** opened,
                              bint is_last_use) except -1 nogil:
        cdef Py_ssize_t i
        self.open_children(rows, opened)
        if self.division.n_opened:
            self.copier.copy(rows, &self.division, is_last_use)
        for i in range(n_values):
            self.slot_of_cell[codes[i] + 1] = 0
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

    cdef int sort_by_table(self, const NodeRows* rows, const Place* place, Table table, const int32_t* codes,
                           int n_branches, const Fork* fork) except -1 nogil:
        """Give each cell its slot, by the fork and `branch_of_value`, and weigh the slots."""
        cdef Py_ssize_t n_classes = rows.n_classes, first = self.layout.target_at < 0, i, k
        cdef int32_t* slot_of_cell = self.slot_of_cell
        self.clear_slots(rows, n_branches)
        slot_of_cell[0] = branch_for_code(fork, MISSING, -1) + 1
        for i in range(table.n_values):
            slot_of_cell[codes[i] + 1] = branch_for_code(fork, codes[i], self.branch_of_value[i]) + 1
        cdef const double* row = table.rows + first
        cdef double* masses
        for i in range(table.n_values + 1):
            masses = self.masses + slot_of_cell[codes[i - 1] + 1 if i else 0] * n_classes
            for k in range(n_classes):
                masses[k] += row[k]
            row += self.search.width
        self.division.slots, self.division.cell_at = slot_of_cell, place.at
        self.division.cell_size = cell_size(place.holding)
        if rows.weights == NULL:
            for i in range(self.division.n_slots * n_classes):
                self.sizes[i] = <int32_t>self.masses[i]
        else:
            self.count_items(rows)
        return 0

    cdef int sort_by_list(self, const NodeRows* rows, const Place* place, Py_ssize_t position,
                          const Fork* fork) except -1 nogil:
        """Give each item its slot, for a cut after that many entries, and weigh the slots."""
        if outgrown(&self.item_room, rows.n):
            self.slot_of_item = <int32_t*>self.memory.renew(self.slot_of_item, self.item_room, sizeof(int32_t))
        cdef const uint32_t* entries = list_of(rows, place.at)
        cdef int32_t* slots = self.slot_of_item
        cdef Py_ssize_t n_known = rows.n_known[place.at], i, k
        cdef int32_t gap_slot = branch_for_number(fork, NAN) + 1
        cdef double banks[3 * BANKS]
        for i in range(rows.n if n_known < rows.n else 0):
            slots[i] = gap_slot
        for i in range(n_known):
            slots[entries[i] & ITEM] = 1 + (i >= position)
        self.clear_slots(rows, 2)
        self.division.slots, self.division.cell_at, self.division.cell_size = slots, 0, 0
        for k in range(rows.n_classes if rows.weights != NULL else 0):
            memset(banks, 0, sizeof(banks))
            for i in range(class_start(rows, k), rows.class_end[k]):
                banks[BANKS * slots[i] + (i & BANKS - 1)] += rows.weights[i]
            for i in range(3):
                self.masses[i * rows.n_classes + k] = sum_of(banks + BANKS * i, BANKS)
        self.count_items(rows)
        for i in range(3 * rows.n_classes if rows.weights == NULL else 0):
            self.masses[i] = self.sizes[i]
        return 0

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

    cdef void share_out(self, const NodeRows* rows) noexcept nogil:
        """Start the routes, and add to each branch its share of the items in slot 0."""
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
        for slot in range(1, self.division.n_slots if routes[0].n_items else 0):
            routes[slot].share /= known
            for k in range(n_classes):
                masses[slot * n_classes + k] += masses[k] * routes[slot].share
                sizes[slot * n_classes + k] += sizes[k]

    cdef int add_test(self, NodeRows* rows, int feature, Fork fork, double threshold, const int32_t* codes,
                      const int32_t* branch_of_value, Py_ssize_t n_values) except -1 nogil:
        """`codes` are the categories for its branches to list."""
        cdef int n_counts = self.layout.n_counts, n_branches = self.division.n_slots - 1, listed = 0, branch, k
        cdef Test* test = new_test(self.arena, n_branches, n_values, n_counts)
        cdef int32_t* values = values_of(test, n_counts)
        cdef Node* child = child_of(test, 0, n_counts)
        cdef const double* masses = self.masses
        cdef Py_ssize_t i
        test.fork, test.threshold, test.feature = fork, threshold, feature
        test.shares_rows = self.division.routes[0].n_items > 0
        memset(child, 0, n_branches * node_size(n_counts))
        for i in range(n_values):
            child_of(test, branch_of_value[i], n_counts).n_values += 1
        for branch in range(n_branches):
            child, masses = child_of(test, branch, n_counts), masses + rows.n_classes
            child.first_value, listed, child.n_values = listed, listed + child.n_values, 0
            for k in range(rows.n_classes):
                counts_of(child)[rows.classes[k]] = masses[k]
        for i in range(n_values):
            child = child_of(test, branch_of_value[i], n_counts)
            values[child.first_value + child.n_values] = codes[i]
            child.n_values += 1
        if self.layout.target_at >= 0:
            describe_targets(self.layout, rows, &self.division, child_of(test, 0, n_counts))
        rows.node.test = test
        return 0

    cdef int open_children(self, NodeRows* rows, NodeRows** opened) except -1 nogil:
        """Every child gets a copy of the shared items, so a wide split is opened a wave at a time."""
        cdef Division* division = &self.division
        cdef Py_ssize_t n_classes = rows.n_classes, n_shared = division.routes[0].n_items, branch, k
        cdef Py_ssize_t room = max(4 * rows.n, self.wave_items), first_branch = rows.next_branch
        cdef int feature = rows.node.test.feature, n_present, end
        cdef bint is_fixed = rows.node.test.is_fixed
        cdef Route* route
        cdef const double* masses
        cdef const int32_t* sizes
        cdef Node* node
        cdef NodeRows* child
        division.n_opened = rows.next_branch = 0
        for branch in range(first_branch, division.n_slots - 1):
            route, node = &division.routes[branch + 1], child_of(rows.node.test, branch, self.layout.n_counts)
            masses, sizes = self.masses + (branch + 1) * n_classes, self.sizes + (branch + 1) * n_classes
            if reason_to_stop(&self.search.rules, masses if self.layout.target_at < 0 else counts_of(node), n_classes,
                              rows.depth + 1) and not is_fixed:
                continue
            room -= route.n_items + n_shared
            if room < 0 and not is_fixed:
                rows.next_branch = branch
                break
            n_present = 0
            for k in range(n_classes):
                n_present += sizes[k] > 0
            child = new_rows(self.layout, route.n_items + n_shared, n_present, rows.weights != NULL or n_shared > 0)
            child.next, opened[0] = opened[0], child
            child.node, child.depth, child.spent = node, rows.depth + 1, rows.spent
            child.total = sum_of(masses, n_classes)
            spend(child, self.layout.place_of[feature], self.search.ways[feature] == Way.BY_VALUE)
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
