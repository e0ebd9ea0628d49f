# What a search for the best tree of a given size needs besides: splits to try, and dividing a node more than once.


@cython.final
cdef class TrialGrower(Grower):
    """For two-way rules. A trial is a `Split` with its `saving` in the objective, and its `threshold` or NaN."""

    cdef const int32_t* classes_of(self, OpenNodes node) noexcept:
        return node.top.classes if self.layout.layout.target_at < 0 else NULL

    cdef dict trial_of(self, OpenNodes node, int feature):
        cdef Table table
        trial, threshold, _ = self.working(node, feature)
        self.counter.find_table(self.layout.layout.place_of[feature], &table)
        trial["threshold"], trial["saving"] = threshold, self.search.saving(
            table, &self.search.splits[feature], self.classes_of(node), self.divider.room_for_branches(table.n_values))
        return trial

    def loss(self, OpenNodes node not None):
        """The node's impurity times its weight."""
        self.turn_to(node)
        return self.search.impurity

    def best_trial(self, OpenNodes node not None):
        """The node's best split, or None."""
        split = self.best_split(node)
        return None if split is None else self.trial_of(node, split["feature"])

    def scores(self, OpenNodes node not None):
        """Each feature with an offer: its score, and how many categories it groups, gaps included."""
        self.search.scores_all = True
        try:
            self.best_split(node)
        finally:
            self.search.scores_all = False
        cdef const Split* splits = self.search.splits
        cdef Table table
        offers = []
        for j in range(self.search.n_features):
            if splits[j].verdict == Verdict.CANDIDATE:
                n_grouped = 0
                if self.search.ways[j] == Way.BY_GROUPS:
                    self.counter.find_table(self.layout.layout.place_of[j], &table)
                    n_grouped = table.n_values + (table.rows[0] > 0)
                offers.append((j, splits[j].removed - splits[j].charge, n_grouped))
        return offers

    def trials(self, OpenNodes node not None, int feature, bint with_middle):
        """The feature's split that lowers the objective most and, if it can be cut, its middle cut."""
        cdef Table table
        self.turn_to(node)
        self.counter.find_table(self.layout.layout.place_of[feature], &table)
        found = [self.trial_of(node, feature)] if self.search.best_for_objective(table, self.classes_of(node)) else []
        if found and with_middle and self.search.ways[feature] == Way.BY_CUT and self.search.middle_cut(table):
            found.append(self.trial_of(node, feature))
        return found

    def trial_at(self, OpenNodes node not None, int feature, double threshold):
        """The feature's cut at the place where this threshold lies; None if that is not admissible."""
        cdef Table table
        cdef Py_ssize_t position = sum([not is_above(value, threshold) for value in self.count_table(node, feature)[0]])
        self.counter.find_table(self.layout.layout.place_of[feature], &table)
        return self.trial_of(node, feature) if self.search.cut_at(table, position) else None

    def children(self, OpenNodes node not None, Split split):
        """Give the node this test, in place of any other, and keep its rows. None for a child that must be a leaf."""
        cdef OpenNodes opened = OpenNodes(), child
        self.turn_to(node)
        with nogil:
            self.divider.divide(node.top, &split, &opened.top, False)
        children = [None, None]
        while opened.top != NULL:
            child = OpenNodes()
            child.push(opened.pop())
            children[child.top.node != child_of(node.top.node.test, 0, self.layout.layout.n_counts)] = child
        return children
