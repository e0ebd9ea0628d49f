"""The step that the Python builder repeats: split a batch of open nodes, depth first, for a while."""

from libc.math cimport NAN
from libc.stdint cimport int32_t
from libc.stdlib cimport free

from cid3._kernels.cuts cimport threshold_of
from cid3._kernels.group cimport group_branches
from cid3._kernels.nodes cimport LinkedTree, counts_of
from cid3._kernels.packet cimport SORTED, Packet
from cid3._kernels.partition cimport divide
from cid3._kernels.root cimport Root
from cid3._kernels.runtime cimport StopSignal, allocate_zeros
from cid3._kernels.vector cimport has_avx2
from cid3._kernels.work cimport (
    BY_C45, BY_GAIN, BY_GAIN_RATIO, N_SCRATCH, ONE_VALUE, SMALL_BRANCHES, Branches, Score, Work,
    gain_ratio_of, must_be_leaf,
)
from cid3._split cimport NO_SPLIT, best_feature, xlogx_table

cdef enum:
    NODE_COST = 32  # what visiting a node costs beyond its items, counted in items


cdef class Batch:
    """A stack of open nodes."""

    cdef Packet* top

    def __dealloc__(self):
        while self.top != NULL:
            self.drop_top()

    def __bool__(self):
        return self.top != NULL

    cdef void drop_top(self) noexcept nogil:
        cdef Packet* packet = self.top
        self.top = packet.next
        free(packet)

    cdef void push_all(self, Packet* packets) noexcept nogil:
        """The largest goes in first, to be split last: then few nodes wait, however deep the tree."""
        cdef Packet** largest = &packets
        cdef Packet** link = &packets
        if packets == NULL:
            return
        while link[0] != NULL:
            if link[0].n > largest[0].n:
                largest = link
            link = &link[0].next
        cdef Packet* packet = largest[0]
        if packet.next != NULL:
            largest[0] = packet.next
            link[0] = packet
        packet.next = self.top
        self.top = packets

    def give_half(self):
        """Move every other node to a new batch, for an idle thread."""
        cdef Batch other = Batch()
        cdef Packet** end = &other.top
        cdef Packet* packet = self.top
        while packet != NULL and packet.next != NULL:
            end[0] = packet.next
            packet.next = end[0].next
            end = &end[0].next
            packet = packet.next
        end[0] = NULL
        return other


cdef class Grower:
    """One thread's rules and scratch space. `rules` is a `cid3.grow.Rules`."""

    cdef Work work
    cdef Root root
    cdef LinkedTree tree
    cdef StopSignal stop

    def __cinit__(self, Root root not None, LinkedTree tree not None, int thread, rules,
                  StopSignal stop not None, bint vector, Py_ssize_t wave_items):
        self.root, self.tree, self.stop = root, tree, stop
        cdef Work* work = &self.work
        work.layout = &root.layout
        work.table = xlogx_table()
        work.arena = &tree.arenas[thread]
        work.pulse.cancelled = &stop.cancelled
        work.scores = <Score*>allocate_zeros(root.layout.n_features * sizeof(Score))
        work.slot_of = <int32_t*>allocate_zeros((root.layout.widest + 1) * sizeof(int32_t))
        work.by_code = <double*>allocate_zeros((root.layout.widest + 1) * sizeof(double) * 3)
        work.rules.choice = (
            BY_C45 if rules.criterion == "c45" else BY_GAIN_RATIO if rules.criterion == "gain_ratio" else BY_GAIN
        )
        work.rules.gini = rules.criterion == "gini"
        work.rules.group_values = rules.group_values
        work.rules.max_depth = rules.max_depth
        work.rules.min_split = rules.min_split
        work.rules.min_leaf = rules.min_leaf
        work.rules.min_gain = rules.min_gain
        work.rules.n_weighted_classes = rules.n_weighted_classes
        work.rules.many_values = rules.many_values
        work.rules.vector = vector and has_avx2()
        work.rules.wave_items = wave_items

    def __dealloc__(self):
        free(self.work.scores)
        free(self.work.slot_of)
        free(self.work.by_code)
        for i in range(<int>N_SCRATCH):
            free(self.work.scratch[i].data)

    @property
    def settled(self):
        """The weight that this thread has brought to leaves."""
        return self.work.settled

    def open_root(self):
        cdef Batch batch = Batch()
        cdef Packet* packet = self.root.release()
        batch.top = packet
        packet.node = self.tree.root
        for k in range(packet.n_classes):
            counts_of(packet.node)[packet.classes[k]] = packet.class_weight[k]
        if must_be_leaf(&self.work.rules, packet.class_weight, packet.n_classes, 0):
            batch.drop_top()
        return batch

    def advance(self, Batch batch not None, Py_ssize_t n_cells):
        """Split nodes until about `n_cells` cells have been read or the batch is finished."""
        cdef Packet* packet
        cdef int feature
        cdef Batch children = Batch()  # owns them if an error comes
        with nogil:
            while batch.top != NULL and n_cells > 0:
                packet = batch.top
                n_cells -= (packet.n + NODE_COST) * self.work.layout.n_features
                feature = best_feature(&self.work, packet)
                if feature == NO_SPLIT:
                    self.work.settled += packet.total
                else:
                    divide(&self.work, packet, feature, &children.top)
                if packet.next_slot == 0:
                    batch.drop_top()
                batch.push_all(children.top)
                children.top = NULL

    def score_root(self):
        """The feature that wins at the root, or None, and the fields of each feature's `FeatureScore`."""
        cdef Batch owner = Batch()
        cdef Packet* packet = self.root.release()
        cdef int winner, feature
        cdef Score score
        cdef Branches branches
        owner.top = packet
        self.work.rules.score_all = True
        with nogil:
            winner = best_feature(&self.work, packet)
        scores = []
        for feature in range(self.work.layout.n_features):
            score = self.work.scores[feature]
            threshold, groups = NAN, None
            if score.verdict == ONE_VALUE or score.verdict == SMALL_BRANCHES:
                pass
            elif self.work.layout.places[feature].kind == SORTED:
                threshold = threshold_of(&self.work, packet, feature)
            elif self.work.rules.group_values:
                group_branches(&self.work, packet, feature, &branches)
                groups = [
                    [branches.codes[i] for i in range(branches.ends[b - 1] if b else 0, branches.ends[b])]
                    for b in range(branches.n)
                ]
            scores.append(
                (score.gain, score.split_information, gain_ratio_of(&score), threshold, groups, <int>score.verdict)
            )
        return None if winner == NO_SPLIT else winner, scores
