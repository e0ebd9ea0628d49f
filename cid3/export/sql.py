"""The tree as one SQL expression that agrees with `predict`: a flat CASE with a WHEN for each leaf.

Under ID3 and C4.5, a row that meets a NULL or a value with no branch falls through to an ELSE that blends
the leaves. Under CART every row reaches a leaf, and the ELSE is simply the last one.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from cid3.display import nodes, wording
from cid3.display.conditions import Conditions, condition_into, is_possible, narrowed, walk_conditions
from cid3.errors import Message, Option, brief, one_of
from cid3.export.dialects import DIALECTS, Dialect
from cid3.export.sql_blend import Blender
from cid3.export.sql_columns import columns_for
from cid3.export.sql_lines import Lines, affixed, case, chained, when
from cid3.tree import Tree

MAX_LEAVES = 5000
MAX_DEPTH = 200
MAX_CHARACTERS = 50_000_000


def to_sql(tree: Tree, dialect: str, proba_of: Any, types: Any = None, *, leaf: bool = False) -> str:
    one_of("dialect", dialect, tuple(DIALECTS))
    if leaf not in (False, True):
        raise ValueError(Message(Option("leaf"), f" must be True or False; got {brief(leaf)}."))
    if leaf and proba_of is not None:
        advice = " ask for different values, and an expression has one. Write an expression for each."
        raise ValueError(Message(Option("leaf", True), " and ", Option("proba_of"), advice))
    rated = nodes.class_number(tree, "proba_of", proba_of)
    nodes.check_size(tree, "SQL", leaves=MAX_LEAVES, depth=MAX_DEPTH)
    writer = _Writer(tree, DIALECTS[dialect], types)
    if leaf:
        lines = writer.node_id()
    elif tree.is_regression:
        lines = writer.mean()
    else:
        lines = writer.label() if rated is None else writer.probability(rated)
    remarks = nodes.teaching_note(tree)
    if tree.notes.event is not None and rated is None and not leaf:
        remarks.append("This gives the label. For the rate, export with proba_of.")
    # No name may end a comment, or read as a driver's placeholder.
    return "\n".join([*(f"/* {re.sub(r'[^A-Za-z0-9_ .,()-]', '_', text)} */" for text in remarks), *lines])


class _Writer:
    def __init__(self, tree: Tree, dialect: Dialect, types: Any) -> None:
        self._tree, self._dialect = tree, dialect
        self._columns = columns_for(tree, dialect, types)
        self._n_characters = 0

    def label(self) -> Lines:
        tree = self._tree
        has_text = any(isinstance(label, str) for label in tree.labels)
        labels = [self._dialect.literal(str(label) if has_text else label) for label in tree.labels]
        if len(labels) == 1:
            return labels

        def answer(leaf: int) -> str:
            label, event = labels[tree.router.labels.item(leaf)], tree.notes.event
            return label if event is None else f"{label} /* node {leaf}, rate {nodes.rate(tree, leaf, event):.3g} */"

        return self._case(answer, lambda blender: blender.label(labels))

    def probability(self, k: int) -> Lines:
        return self._numbers(nodes.rates(self._tree, k).item, lambda blender: blender.probability(k))

    def node_id(self) -> Lines:
        return self._case(str, None)

    def mean(self) -> Lines:
        return self._numbers(self._tree.means.item, None)

    def _numbers(self, number_at: Callable[[int], float], blend: Callable[[Blender], Lines] | None) -> Lines:
        lines = self._case(lambda leaf: self._dialect.result(number_at(leaf)), blend)
        return affixed("CAST(", lines, f" AS {self._dialect.double})")

    def _case(self, answer: Callable[[int], str], blend: Callable[[Blender], Lines] | None) -> Lines:
        tree = self._tree
        if tree.n_nodes == 1:
            return [answer(0)]
        if tree.is_two_way or blend is None:
            *leaves, (last, _) = _leaves_by_elimination(tree) if tree.is_two_way else _deepest_first(tree)
            otherwise = [answer(last)]
        else:
            leaves = [(node, met) for node, met in walk_conditions(tree) if tree.tested_at(node) < 0]
            otherwise = blend(Blender(tree, self._dialect, self._columns, self._counted))
        whens = []
        for leaf, conditions in leaves:
            tests = [test for j, condition in conditions.items() for test in self._columns[j].tests(condition)]
            whens.append(self._counted(when(chained(tests, "AND"), [answer(leaf)])))
        return case(whens, otherwise)

    def _counted(self, lines: Lines) -> Lines:
        self._n_characters += sum(map(len, lines))
        if self._n_characters > MAX_CHARACTERS:
            limit = f"{MAX_CHARACTERS:,} characters"
            raise wording.too_large(self._tree, "SQL", "the expression is too long", limit)
        return lines


def _deepest_first(tree: Tree) -> list[tuple[int, Conditions]]:
    """List every node before those above it, so that the first whose conditions a row meets is where it stops."""
    return sorted(walk_conditions(tree), key=lambda entry: -tree.depths.item(entry[0]))


def _leaves_by_elimination(tree: Tree) -> Iterator[tuple[int, Conditions]]:
    """A CART tree's leaves, each with what a row must meet if it has met no earlier leaf's conditions.

    The side of a test that takes no gaps comes first, and NULL fails its condition. The side that takes
    them gets whatever is left, so it needs no condition at all.
    """
    stack: list[tuple[int, Conditions]] = [(0, {})]
    while stack:
        node, conditions = stack.pop()
        if (feature := tree.tested_at(node)) < 0:
            yield node, conditions
            continue
        first, rest = sorted(tree.child_ids(node), key=lambda child: tree.branch_into(child).takes_missing)
        stack.append((rest, conditions))
        below = narrowed(conditions, feature, condition_into(tree, first))
        if is_possible(below[feature]):
            stack.append((first, below))
