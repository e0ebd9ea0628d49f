"""The fitted tree: a few read-only arrays, and a view of them node by node."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cid3._kernels import links
from cid3._kernels.jumps import JumpTable, jump_table
from cid3._kernels.router import Router
from cid3._typing import Array, Floats, Ints, Name, Value
from cid3.model.parameters import one_of
from cid3.reference.nested_dict import threshold_keys
from cid3.table._encode import codes_in_use
from cid3.table.schema import Schema

# Scores, weights and shares closer than this are tied.
EPSILON = 1e-9


class TreeArrays(NamedTuple):
    """Nodes are in level order, and every one was reached by training rows.

    A CART tree has `gap_child` and `other_child`, and two children at every test. Two of its tests have a
    threshold and no `values` even on a categorical feature: a cut of ordered categories, which compares the
    code, and "is missing", whose threshold is infinite, with a gap_child of 1 and an other_child of 0.
    """

    feature: Ints  # -1 in a leaf
    threshold: Floats  # Values up to this go to the first child. NaN unless the test is a cut.
    child_start: Ints  # Node i's children are child_start[i]:child_start[i + 1].
    value_start: Ints  # The categories that lead to node i are values[value_start[i]:value_start[i + 1]].
    values: Ints
    counts: Floats  # training weight by node and class; one column in a regression tree
    gap_child: Array | None = None  # int8: the position of the child that takes a missing value
    other_child: Array | None = None  # int8: the same for a category that no branch lists, seen or not
    means: Floats | None = None  # of a numeric target
    squared_errors: Floats | None = None  # the weighted sum of squared differences from the mean

    @classmethod
    def from_sizes(
        cls,
        feature: Any,
        threshold: Any,
        n_children: Any,
        n_values: Any,
        values: Any,
        counts: Any,
        gap_child: Any = None,
        other_child: Any = None,
        means: Any = None,
        squared_errors: Any = None,
    ) -> TreeArrays:
        return cls(
            np.array(feature, np.int32),
            np.array(threshold, np.float64),
            np.cumsum(np.append(1, n_children), dtype=np.int32),
            np.cumsum(np.append(0, n_values), dtype=np.int32),
            np.array(values, np.int32),
            np.array(counts, np.float64, order="C"),
            None if gap_child is None else np.array(gap_child, np.int8),
            None if other_child is None else np.array(other_child, np.int8),
            None if means is None else np.array(means, np.float64),
            None if squared_errors is None else np.array(squared_errors, np.float64),
        )

    def parents(self) -> Array:
        """The root's is -1."""
        return np.append(-1, np.repeat(np.arange(len(self.feature)), np.diff(self.child_start)))


class Tree:
    """A fitted model's `tree_`. Its public members are `walk`, `root`, `node` and `n_nodes`."""

    def __init__(
        self,
        arrays: TreeArrays,
        schema: Schema,
        classes: Array,
        priority: Ints,
        costs: Floats | None = None,
        weighted: bool | None = None,
    ) -> None:
        """A regression tree has one nominal class, for the one column of its counts."""
        for array in (*arrays, costs):
            if array is not None:
                array.flags.writeable = False
        self.arrays = arrays
        self.schema = schema
        self.classes = classes
        self.priority = priority
        self.costs = costs  # by true and predicted class
        self.weighted = bool(weighted)  # whether the counts are weights, and so must not be called rows

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, (self.arrays, self.schema, self.classes, self.priority, self.costs, self.weighted)

    def __repr__(self) -> str:
        return f"<Tree of {self.n_nodes:,} nodes>"

    @property
    def n_nodes(self) -> int:
        return len(self.arrays.feature)

    @property
    def is_cart(self) -> bool:
        """Whether every row, gaps and all, goes down one side of each test."""
        return self.arrays.gap_child is not None

    @property
    def is_regression(self) -> bool:
        return self.arrays.means is not None

    @property
    def root(self) -> Node:
        return Node(self, 0)

    def node(self, id: int) -> Node:
        """The node with this id, such as `apply` returns."""
        if isinstance(id, bool) or not isinstance(id, int | np.integer) or not 0 <= id < self.n_nodes:
            raise ValueError(f"There is no node {id!r}: this tree's ids run from 0 to {self.n_nodes - 1}.")
        return Node(self, int(id))

    def walk(self, order: str = "pre") -> Iterator[Node]:
        """The nodes in "pre", "post", "level" or "in" order (first child, the node, the other children)."""
        one_of("order", order, ("pre", "in", "post", "level"))
        ids = range(self.n_nodes) if order == "level" else self._depth_first(order)
        return (Node(self, id) for id in ids)

    def _depth_first(self, order: str) -> Iterator[int]:
        stack = [(0, False)]
        while stack:
            id, expanded = stack.pop()
            children = self.child_ids(id)
            if expanded or not children:
                yield id
                continue
            steps = [(child, False) for child in children]
            steps.insert({"pre": 0, "in": 1, "post": len(steps)}[order], (id, True))
            stack += reversed(steps)

    def child_ids(self, id: int) -> range:
        return range(self.arrays.child_start.item(id), self.arrays.child_start.item(id + 1))

    def path_to(self, id: int) -> list[int]:
        """The ids from the root down to the node."""
        path = [id]
        while path[-1]:
            path.append(self.parents.item(path[-1]))
        return path[::-1]

    def codes_into(self, id: int) -> list[int]:
        """The codes of the categories that lead from the node's parent to it."""
        start = self.arrays.value_start
        return list(self.arrays.values[start.item(id) : start.item(id + 1)].tolist())

    def codes_tested(self, id: int) -> list[int]:
        """The codes of all the categories that have a branch at the node."""
        children, start = self.child_ids(id), self.arrays.value_start
        return list(self.arrays.values[start.item(children.start) : start.item(children.stop)].tolist())

    def label(self, id: int) -> Value:
        """The node's answer: a class, or the mean of a numeric target."""
        if self.arrays.means is not None:
            return self.arrays.means.item(id)
        return self.labels[self.router.labels.item(id)]

    @cached_property
    def router(self) -> Router:
        return Router(self.arrays, self.schema.arities, self.priority)

    @cached_property
    def jumps(self) -> JumpTable | None:
        tested = np.array(self.tested_features, np.int32)
        return jump_table(self.arrays, self.schema.arities, tested)

    @cached_property
    def labels(self) -> list[Value]:
        return list(self.classes.tolist())

    @cached_property
    def depths(self) -> Ints:
        return links.depths(self.arrays.child_start)

    @cached_property
    def parents(self) -> Array:
        return self.arrays.parents()

    @cached_property
    def weights(self) -> Floats:
        return np.asarray(self.arrays.counts.sum(axis=1))

    @cached_property
    def tested_features(self) -> list[int]:
        return list(np.flatnonzero(codes_in_use(self.arrays.feature, len(self.schema.features))).tolist())

    @cached_property
    def leaves_below(self) -> Ints:
        return links.leaves_below(self.arrays.child_start)


class Node:
    """One node of a fitted tree."""

    __slots__ = ("_id", "_tree")

    def __init__(self, tree: Tree, id: int) -> None:
        self._tree = tree
        self._id = id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._tree is other._tree and self._id == other._id

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        role = f"label={self.label!r}" if self.is_leaf else f"feature={self.feature!r}"
        return f"Node(id={self._id}, {role})"

    @property
    def id(self) -> int:
        """The position in level order; the root's is 0."""
        return self._id

    @property
    def depth(self) -> int:
        return int(self._tree.depths[self._id])

    @property
    def is_leaf(self) -> bool:
        return bool(self._tree.arrays.feature[self._id] < 0)

    @property
    def feature(self) -> Name | None:
        """The name of the column that is tested; None in a leaf."""
        return None if self.is_leaf else self._tree.schema.names[self._tree.arrays.feature.item(self._id)]

    @property
    def threshold(self) -> float | None:
        """Values up to and including this go to the first child; None unless the test is numeric."""
        threshold = self._tree.arrays.threshold.item(self._id)
        return None if threshold != threshold else threshold

    @property
    def counts(self) -> Floats:
        """The training weight of each class, in the order of `classes_`."""
        return np.asarray(self._tree.arrays.counts[self._id])

    @property
    def label(self) -> Value:
        return self._tree.label(self._id)

    @property
    def children(self) -> dict[Value, Node]:
        """By the nested dict's keys, for the branches that training rows reached."""
        tree = self._tree
        nodes = [Node(tree, id) for id in tree.child_ids(self._id)]
        if not nodes:
            return {}
        if (threshold := self.threshold) is not None:
            return dict(zip(threshold_keys(threshold), nodes, strict=True))
        values = tree.schema.features[tree.arrays.feature.item(self._id)].values or ()
        return {values[code]: node for node in nodes for code in tree.codes_into(node.id)}
