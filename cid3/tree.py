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
    """Nodes are in level order, and every one was reached by training rows."""

    feature: Ints  # -1 in a leaf
    threshold: Floats  # NaN unless the test is numeric
    child_start: Ints  # Node i's children are child_start[i]:child_start[i + 1].
    value_start: Ints  # The categories that lead to node i are values[value_start[i]:value_start[i + 1]].
    values: Ints
    counts: Floats  # training weight by node and class

    @classmethod
    def from_sizes(
        cls, feature: Any, threshold: Any, n_children: Any, n_values: Any, values: Any, counts: Any
    ) -> TreeArrays:
        return cls(
            np.array(feature, np.int32),
            np.array(threshold, np.float64),
            np.cumsum(np.append(1, n_children), dtype=np.int32),
            np.cumsum(np.append(0, n_values), dtype=np.int32),
            np.array(values, np.int32),
            np.array(counts, np.float64, order="C"),
        )

    def parents(self) -> Array:
        """The root's is -1."""
        return np.append(-1, np.repeat(np.arange(len(self.feature)), np.diff(self.child_start)))


class Tree:
    """A fitted model's `tree_`. Its public members are `walk`, `root`, `node` and `n_nodes`."""

    def __init__(self, arrays: TreeArrays, schema: Schema, classes: Array, priority: Ints) -> None:
        for array in arrays:
            array.flags.writeable = False
        self.arrays = arrays
        self.schema = schema
        self.classes = classes
        self.priority = priority

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, (self.arrays, self.schema, self.classes, self.priority)

    def __repr__(self) -> str:
        return f"<Tree of {self.n_nodes:,} nodes>"

    @property
    def n_nodes(self) -> int:
        return len(self.arrays.feature)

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
