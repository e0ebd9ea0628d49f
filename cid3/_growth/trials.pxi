# What a search for the best tree of a given size needs besides: splits to try, and dividing a node more than once.
# It extends the Grower of grower.pyx.

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport free

from cid3._growth.node_rows cimport NodeRows, is_spent, place_for, value_of
from cid3._native.branching cimport is_above
from cid3._split cimport Split, CountTable, Way

cdef enum:
    TABLES_TO_ROWS = 4  # A node that waits keeps its tables only if they take at most this many times its rows' room.


@cython.final
cdef class Trial:
    """A two-way split of a node. Its `saving` is in the look-ahead's objective, and its `threshold` may be NaN."""

    cdef Split split
    cdef readonly int feature
    cdef readonly double score, charge, saving, threshold

    @property
    def key(self):
        """What tells it from the node's other trials."""
        return self.feature, self.split.position, self.split.leader, self.split.gap_branch


@cython.final
cdef class TrialGrower(Grower):
    """A grower under two-way rules. Several may work below one node at once, once `best_trial` has searched it."""

    cdef Trial trial_of(self, const NodeRows* rows, const Split* split):
        if split == NULL or not self.search.gains_enough(split):
            return None
        cdef Trial trial = Trial.__new__(Trial)
        cdef Plan plan
        self.divider.plan(rows, split, &plan)
        trial.split, trial.feature, trial.threshold = split[0], split.feature, plan.threshold
        trial.score, trial.charge = split.removed - split.charge, split.charge
        trial.saving = self.search.saving(plan.table[0], split, self.classes_of(rows), plan.listing.branches)
        return trial

    cdef inline const int32_t* classes_of(self, const NodeRows* rows) noexcept nogil:
        return rows.classes if self.counts_errors else NULL

    def loss(self, OpenNodes node not None):
        """The node's impurity times its weight."""
        self.turn_to(node)
        return self.search.loss

    def best_trial(self, OpenNodes node not None):
        """The node's best split, or None."""
        cdef NodeRows* rows = node.top
        cdef const Split* split
        self.counted = None
        with nogil:
            split = self.find_split(rows, True)
        trial = self.trial_of(rows, split)
        if rows.tables != NULL and (
                rows.tables.n_rows * self.counter.width * 8 > TABLES_TO_ROWS * max(rows.n * self.layout.stride, 8192)):
            free(rows.tables)
            rows.tables = NULL
        return trial

    def scores(self, OpenNodes node not None):
        """Each feature with an offer: its score, and how many categories it groups, gaps included."""
        cdef const CountTable* table
        cdef const Split* split
        offers = []
        self.turn_to(node)
        for feature in range(self.layout.n_features):
            if not is_spent(node.top, self.layout.place_of[feature]):
                table = self.counter.find_table(feature)
                split = self.search.offer_of(table[0], NULL)
                n_grouped = (table.n_values + (table.rows[0] > 0)) * (place_for(self.layout, feature).way != Way.BY_CUT)
                offers += [] if split == NULL else [(feature, split.removed - split.charge, n_grouped)]
        return offers

    def trials(self, OpenNodes node not None, int feature, bint with_middle):
        """The feature's split that lowers the objective most and, if it can be cut, its middle cut."""
        self.turn_to(node)
        cdef CountTable table = self.counter.find_table(feature)[0]
        found = [self.trial_of(node.top, self.search.offer_of(table, self.classes_of(node.top)))]
        if found[0] and with_middle and place_for(self.layout, feature).way == Way.BY_CUT:
            table = self.counter.find_table(feature)[0]
            found.append(self.trial_of(node.top, self.search.cut_at(table, self.search.middle_position(table))))
        return [trial for trial in found if trial]

    def trial_at(self, OpenNodes node not None, int feature, double threshold):
        """The feature's cut at the place where this threshold lies; None if that is not admissible."""
        self.turn_to(node)
        cdef const CountTable* table = self.counter.find_table(feature)
        cdef Py_ssize_t position = 0
        while position < table.n_values and not is_above(
                value_of(self.layout, node.top, place_for(self.layout, feature), table.codes[position]), threshold):
            position += 1
        return self.trial_of(node.top, self.search.cut_at(table[0], position))

    def children(self, OpenNodes node not None, Trial trial not None):
        """Give the node this test, in place of any other, and keep its rows. None for a child that must be a leaf."""
        cdef OpenNodes opened = OpenNodes(), child
        self.turn_to(node)
        with nogil:
            self.divider.divide(node.top, &trial.split, &opened.top, False)
        children = [None, None]
        for child in apart(opened):
            children[child.top == self.divider.division.routes[2].child] = child
        return children
