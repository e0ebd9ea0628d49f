# The training rows along one path of the linked tree, sorted at each test by the branch that they take.

cimport cython
from libc.math cimport NAN, isnan
from libc.stdint cimport int32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from cid3._native.branching cimport STAYS, Fork, branch_for_code, branch_for_number, branch_for_rank
from cid3._native.linked_tree cimport LinkedNode, LinkedTest, child_of, counts_of, values_of
from cid3._native.runtime cimport (
    NUMERIC, Column, Columns, Memory, Pulse, allocate, beat, code_at, number_at, outgrown, sum_of,
)


cdef struct Item:
    double weight
    int32_t row
    int32_t label

# Items that lie together. Their weights count `scale` times.
cdef struct Stretch:
    Item* items
    Py_ssize_t n
    double scale

cdef struct Arrivals:
    Stretch[3] stretches
    int n

# A frame's slots are the shared items, then each child's, then those of each category that has no branch.
cdef struct Slot:
    Py_ssize_t start, stop
    double share  # of the shared items
    int32_t code  # of a category that has no branch

cdef struct Frame:
    LinkedNode* node
    Arrivals arrivals  # none until they are asked for; one stretch once they are sorted
    Item* owned  # freed when the frame is popped
    Py_ssize_t first_slot
    int n_slots  # 0 until the items are sorted
    int visiting  # the slot whose child is being walked
    bint adds_to_own  # whether the items come on top of those that the node's counts hold


cdef inline void add_stretch(Arrivals* arrivals, Item* items, Py_ssize_t n, double scale) noexcept nogil:
    if n:
        arrivals.stretches[arrivals.n] = Stretch(items, n, scale)
        arrivals.n += 1


@cython.final
cdef class RowPath:
    """A stack of frames, the root's first. Pushing may move the frames, and sorting may move the slots."""

    cdef Columns columns
    cdef int n_classes
    cdef Pulse pulse
    cdef Memory memory
    cdef Frame* frames
    cdef double* shared_weights  # by frame and class
    cdef Slot* slots
    cdef Py_ssize_t depth, frame_room, n_slots, slot_room
    # These last while one frame is sorted.
    cdef int32_t* branch_of_code  # by code + 1; all -1 between uses
    cdef int32_t* new_codes
    cdef int32_t* slot_of_item
    cdef Item* spare
    cdef Py_ssize_t item_room

    def __cinit__(self, Columns columns not None, int n_classes):
        self.columns, self.n_classes, self.memory = columns, n_classes, Memory()
        cdef Py_ssize_t n_codes = 1 + max([0] + [columns.columns[j].arity for j in range(columns.n_features)])
        self.new_codes = <int32_t*>self.memory.take(n_codes, sizeof(int32_t))
        self.branch_of_code = <int32_t*>self.memory.take(n_codes, sizeof(int32_t))
        memset(self.branch_of_code, -1, n_codes * sizeof(int32_t))

    cdef Frame* push(self, LinkedNode* node, bint adds_to_own) except NULL nogil:
        if self.depth == self.frame_room:
            self.frames = <Frame*>self.memory.extend(self.frames, 2 * self.depth + 1, sizeof(Frame))
            self.shared_weights = <double*>self.memory.extend(
                self.shared_weights, (2 * self.depth + 1) * self.n_classes, sizeof(double))
            self.frame_room = 2 * self.depth + 1
        cdef Frame* frame = &self.frames[self.depth]
        frame.node, frame.owned, frame.adds_to_own = node, NULL, adds_to_own
        frame.arrivals.n = frame.n_slots = frame.visiting = 0
        self.depth += 1
        return frame

    cdef inline Frame* top(self) noexcept nogil:
        return &self.frames[self.depth - 1]

    cdef inline void unsort(self, Frame* frame) noexcept nogil:
        """For the deepest frame that is sorted."""
        self.n_slots -= frame.n_slots
        frame.n_slots = 0

    cdef void pop_to(self, Py_ssize_t depth) noexcept nogil:
        while self.depth > depth:
            self.unsort(self.top())
            free(self.top().owned)
            self.depth -= 1

    cdef inline Slot* slots_of(self, const Frame* frame) noexcept nogil:
        return self.slots + frame.first_slot

    cdef inline void hand_down(self, const Frame* parent, int slot, Arrivals* arrivals) noexcept nogil:
        cdef const Slot* slots = self.slots_of(parent)
        cdef Item* items = parent.arrivals.stretches[0].items
        arrivals.n = 0
        add_stretch(arrivals, items + slots[slot].start, slots[slot].stop - slots[slot].start, 1)
        add_stretch(arrivals, items + slots[0].start, slots[0].stop - slots[0].start, slots[slot].share)

    cdef int sort_down(self) except -1 nogil:
        """Bring the rows down to the top frame, and sort them there."""
        cdef Py_ssize_t level = self.depth - 1
        while self.frames[level].arrivals.n == 0:
            level -= 1
        for level in range(level, self.depth):
            if self.frames[level].arrivals.n == 0:
                self.hand_down(&self.frames[level - 1], self.frames[level - 1].visiting, &self.frames[level].arrivals)
            if self.frames[level].n_slots == 0:
                self.sort(&self.frames[level])
        return 0

    cdef int sort(self, Frame* frame) except -1 nogil:
        """Put the frame's items in the order of their slots, the shared ones last, and work out the shares."""
        cdef Arrivals* arrivals = &frame.arrivals
        cdef Py_ssize_t n = 0, i
        for i in range(arrivals.n):
            n += arrivals.stretches[i].n
        if outgrown(&self.item_room, n):
            self.slot_of_item = <int32_t*>self.memory.renew(self.slot_of_item, self.item_room, sizeof(int32_t))
            self.spare = <Item*>self.memory.renew(self.spare, self.item_room, sizeof(Item))
        cdef const LinkedTest* test = frame.node.test
        cdef const Column* column = &self.columns.columns[test.feature]
        cdef int n_old = test.n_children + 1
        cdef int n_slots = n_old + (self.find_slots(test, column[0], arrivals) if isnan(test.fork.threshold) else 0)
        if self.n_slots + n_slots > self.slot_room:
            self.slots = <Slot*>self.memory.extend(self.slots, 2 * (self.n_slots + n_slots), sizeof(Slot))
            self.slot_room = 2 * (self.n_slots + n_slots)
        frame.first_slot, frame.n_slots = self.n_slots, n_slots
        self.n_slots += n_slots
        cdef Slot* slots = self.slots_of(frame)
        for i in range(n_slots):
            slots[i] = Slot(0, 0, 0, self.new_codes[i - n_old] if i >= n_old else 0)

        cdef bint in_place = arrivals.n == 1 and arrivals.stretches[0].scale == 1
        if not in_place:
            frame.owned = <Item*>allocate(n * sizeof(Item))
        cdef Item* out = arrivals.stretches[0].items if in_place else frame.owned
        if n_slots != 3:
            scatter(arrivals, n, self.slot_of_item, slots, n_slots, self.spare if in_place else out)
            if in_place:
                memcpy(out, self.spare, n * sizeof(Item))
        elif isnan(test.fork.threshold):  # Constant arguments let the compiler make a loop for each case.
            scatter_two_ways(arrivals, n, self.slot_of_item, column[0], test.fork, False, slots, out, self.spare)
        elif column.arity == NUMERIC:
            scatter_two_ways(arrivals, n, NULL, column[0], test.fork, True, slots, out, self.spare)
        else:
            scatter_two_ways(arrivals, n, NULL, column[0], test.fork, False, slots, out, self.spare)
        arrivals.n, arrivals.stretches[0] = 1, Stretch(out, n, 1)
        if slots[0].start < slots[0].stop:
            self.share_out(frame)
        return beat(&self.pulse, 2 * n + n_slots)

    cdef int find_slots(self, const LinkedTest* test, Column column, const Arrivals* arrivals) noexcept nogil:
        """Fill `slot_of_item` and `new_codes` at a test of categories, and return how many of those have no branch."""
        cdef const int32_t* values = values_of(test, self.n_classes)
        cdef int32_t* listed = self.branch_of_code + 1
        cdef int32_t* found = self.slot_of_item
        cdef const LinkedNode* child = NULL
        cdef const Item* items
        cdef Fork fork = Fork(NAN, test.fork.gap_branch, test.fork.other_branch)
        cdef Py_ssize_t i, j, n
        cdef int32_t branch, n_new = 0
        for i in range(test.n_children):
            child = child_of(test, i, self.n_classes)
            for j in range(child.first_value, child.first_value + child.n_values):
                listed[values[j]] = i
        for j in range(arrivals.n):
            items, n = arrivals.stretches[j].items, arrivals.stretches[j].n
            for i in range(n):  # apart, so that the loop below can't hold up these loads
                found[i] = code_at(&column, items[i].row)
            for i in range(n):
                branch = branch_for_code(&fork, found[i], listed[found[i]])
                if branch == STAYS:
                    self.new_codes[n_new] = found[i]
                    listed[found[i]] = branch = test.n_children + n_new
                    n_new += 1
                found[i] = branch + 1
            found += n
        for i in range(child.first_value + child.n_values):
            listed[values[i]] = -1
        for i in range(n_new):
            listed[self.new_codes[i]] = -1
        return n_new

    cdef void share_out(self, const Frame* frame) noexcept nogil:
        cdef Slot* slots = self.slots_of(frame)
        cdef const Item* items = frame.arrivals.stretches[0].items
        cdef double* shared = self.shared_weights + (frame - self.frames) * self.n_classes
        cdef double known = 0
        cdef Py_ssize_t i
        for i in range(1, frame.n_slots):
            slots[i].share = weight_in(items + slots[i].start, slots[i].stop - slots[i].start)
            if frame.adds_to_own and i <= frame.node.test.n_children:
                slots[i].share += sum_of(counts_of(child_of(frame.node.test, i - 1, self.n_classes)), self.n_classes)
            known += slots[i].share
        for i in range(1, frame.n_slots):
            slots[i].share = slots[i].share / known if known > 0 else 0
        memset(shared, 0, self.n_classes * sizeof(double))
        for i in range(slots[0].start, slots[0].stop):
            shared[items[i].label] += items[i].weight

    cdef inline bint reaches(self, const Frame* frame, int slot) noexcept nogil:
        cdef const Slot* slots = self.slots_of(frame)
        return slots[slot].start < slots[slot].stop or slots[0].start < slots[0].stop

    cdef void count_classes(self, const Frame* frame, int slot, const double* base, double* counts) noexcept nogil:
        """The class weights that reach a slot, on top of `base` unless that is NULL."""
        cdef const Slot* slots = self.slots_of(frame)
        cdef const Item* items = frame.arrivals.stretches[0].items
        cdef const double* shared = self.shared_weights + (frame - self.frames) * self.n_classes
        cdef bint shares = slots[0].start < slots[0].stop
        cdef Py_ssize_t i
        for i in range(self.n_classes):
            counts[i] = (shared[i] * slots[slot].share if shares else 0) + (base[i] if base != NULL else 0)
        for i in range(slots[slot].start, slots[slot].stop):
            counts[items[i].label] += items[i].weight


cdef inline double weight_in(const Item* items, Py_ssize_t n) noexcept nogil:
    cdef double a = 0, b = 0, c = 0, d = 0  # so that one addition need not wait for another
    while n >= 4:
        a, b, c, d = a + items[0].weight, b + items[1].weight, c + items[2].weight, d + items[3].weight
        items, n = items + 4, n - 4
    while n:
        a, items, n = a + items.weight, items + 1, n - 1
    return (a + b) + (c + d)


cdef void scatter(const Arrivals* arrivals, Py_ssize_t n, const int32_t* found, Slot* slots, int n_slots,
                  Item* out) noexcept nogil:
    """Copy the items to `out` in the order of the slots that were `found` for them."""
    cdef Py_ssize_t start = 0, i, j
    cdef Stretch stretch
    cdef Slot* slot
    for i in range(n):
        slots[found[i]].stop += 1
    for i in range(1, n_slots + 1):
        slot = &slots[i if i < n_slots else 0]
        slot.start, slot.stop, start = start, start, start + slot.stop
    for j in range(arrivals.n):
        stretch = arrivals.stretches[j]
        for i in range(stretch.n):
            slot = &slots[found[i]]
            out[slot.stop] = stretch.items[i]
            out[slot.stop].weight = stretch.items[i].weight * stretch.scale
            slot.stop += 1
        found += stretch.n


cdef inline void scatter_two_ways(const Arrivals* arrivals, Py_ssize_t n, const int32_t* found, Column column,
                                  Fork fork, bint is_number, Slot* slots, Item* out, Item* spare) noexcept nogil:
    """Do the same in one pass for two branches, which the fork decides unless they were `found`. It works in place.

    An item is written to all three slots and kept by one. The later two fill `spare` from its ends.
    """
    cdef Item* first = out
    cdef Item* second = spare
    cdef Item* shared = spare + n - 1
    cdef Py_ssize_t slot, i, j
    cdef Stretch stretch
    cdef Item item
    for j in range(arrivals.n):
        stretch = arrivals.stretches[j]
        for i in range(stretch.n):
            item = stretch.items[i]
            item.weight *= stretch.scale
            slot = found[i] if found != NULL else 1 + (
                branch_for_number(&fork, number_at(&column, item.row)) if is_number
                else branch_for_rank(&fork, code_at(&column, item.row)))
            first[0] = second[0] = shared[0] = item
            first, second, shared = first + (slot & 1), second + (slot >> 1), shared - (slot == 0)
        found = found + stretch.n if found != NULL else NULL
    slots[1].stop = slots[2].start = first - out
    slots[2].stop = slots[0].start = (first - out) + (second - spare)
    slots[0].stop = n
    memcpy(first, spare, (second - spare) * sizeof(Item))
    if slots[0].start < n:
        memcpy(out + slots[0].start, shared + 1, (n - slots[0].start) * sizeof(Item))
