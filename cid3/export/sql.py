"""The tree as one SQL expression that agrees with `predict`.

A row that reaches a leaf by its own values is answered by a flat CASE with one WHEN for each leaf. A row
that meets a NULL or a value with no branch falls through to ELSE, which adds up the leaves' probabilities.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cid3._typing import Floats, Value
from cid3.display import wording
from cid3.display.conditions import Among, Condition, condition_into, walk_conditions
from cid3.errors import brief, some
from cid3.export.dialects import DIALECTS, Dialect
from cid3.model.parameters import one_of
from cid3.tree import EPSILON, Tree

MAX_LEAVES = 5000
MAX_DEPTH = 200
MAX_CHARACTERS = 20_000_000
# Engines parse and plan by recursion, so long chains are bracketed and only low subtrees are nested.
CHAIN_LENGTH = 25
NESTED_LEVELS = {"sqlite": 4, "duckdb": 12, "postgresql": 12, "spark": 12}


def to_sql(tree: Tree, dialect: str, proba_of: Any) -> str:
    one_of("dialect", dialect, tuple(DIALECTS))
    if proba_of is not None and proba_of not in tree.labels:
        raise ValueError(f"proba_of is {brief(proba_of)}, but the classes are {some(tree.labels, 10)}.")
    if (n_leaves := tree.leaves_below.item(0)) > MAX_LEAVES:
        raise wording.too_large("SQL", f"it has {n_leaves:,} leaves", f"{MAX_LEAVES:,}")
    if (depth := tree.depths.item(-1)) > MAX_DEPTH:
        raise wording.too_large("SQL", f"it is {depth:,} levels deep", f"{MAX_DEPTH}")
    writer = _Writer(tree, DIALECTS[dialect])
    return writer.label() if proba_of is None else writer.probability(tree.labels.index(proba_of))


def _chain(parts: list[str], separator: str, opening: str = "(") -> str:
    while len(parts) > CHAIN_LENGTH:
        runs = (parts[start : start + CHAIN_LENGTH] for start in range(0, len(parts), CHAIN_LENGTH))
        parts = [run[0] if len(run) == 1 else f"{opening}{separator.join(run)})" for run in runs]
    return separator.join(parts)


class _Writer:
    def __init__(self, tree: Tree, dialect: Dialect) -> None:
        self._tree, self._dialect = tree, dialect
        self._proba = tree.arrays.counts / tree.weights[:, np.newaxis]
        self._n_characters = 0
        self._columns = {index: self._column(index) for index in tree.tested_features}
        tested = {tree.schema.names[index] for index in self._columns}
        name_of: dict[str | bytes, Any] = {}
        for name in tree.schema.names:
            other = name_of.setdefault(dialect.identity(name), name) if tested else name
            if other != name and tested & {name, other}:
                raise ValueError(
                    f"{dialect.name} can't tell the columns {other!r} and {name!r} apart. Rename one."
                )
        self._heights = [0] * tree.n_nodes
        for node in range(tree.n_nodes - 1, 0, -1):
            parent = tree.parents.item(node)
            self._heights[parent] = max(self._heights[parent], self._heights[node] + 1)

    def label(self) -> str:
        tree, number = self._tree, self._dialect.number
        has_text = any(isinstance(label, str) for label in tree.labels)
        labels = [self._dialect.literal(str(label) if has_text else label) for label in tree.labels]
        order = tree.priority.tolist()
        if tree.n_nodes == 1 or len(order) == 1:
            return labels[tree.router.labels.item(0)]
        if len(order) == 2:
            lead = self._blend(self._proba[:, order[0]] - self._proba[:, order[1]])
            otherwise = (
                f"CASE WHEN {lead} >= {number(-EPSILON)} THEN {labels[order[0]]} ELSE {labels[order[1]]} END"
            )
        else:
            # Each probability becomes an integer that ends in its class, so the greatest names the winner
            # and no sum is written twice. A head start of up to EPSILON settles ties.
            scores = []
            for rank, k in enumerate(order):
                head_start = EPSILON * (1 - rank / (len(order) - 1))
                scaled = f"({self._blend(self._proba[:, k])} + {number(head_start)}) * {number(2.0**48)}"
                scores.append(f"CAST({scaled} AS BIGINT) * {len(order)} + {k}")
            greatest = f"{self._dialect.greatest}("
            whens = " ".join(f"WHEN {k} THEN {label}" for k, label in enumerate(labels))
            otherwise = f"CASE {greatest}{_chain(scores, ', ', greatest)}) % {len(order)} {whens} END"
        return self._case(lambda leaf: labels[tree.router.labels.item(leaf)], otherwise)

    def probability(self, k: int) -> str:
        proba, number = self._proba[:, k], self._dialect.number
        if self._tree.n_nodes == 1:
            return f"CAST({number(proba[0])} AS {self._dialect.double})"
        case = self._case(lambda leaf: number(proba[leaf]), self._blend(proba))
        return f"CAST({case} AS {self._dialect.double})"

    def _case(self, answer: Callable[[int], str], otherwise: str) -> str:
        lines = ["CASE"]
        for node, conditions in walk_conditions(self._tree):
            if not self._tree.child_ids(node):
                tests = [self._test(index, condition) for index, condition in conditions.items()]
                lines.append(self._counted(f"  WHEN {_chain(tests, ' AND ')} THEN {answer(node)}"))
        return "\n".join([*lines, f"  ELSE {otherwise}", "END"])

    def _blend(self, payoff: Floats) -> str:
        """The mean payoff of the nodes where a row ends, weighted by the share of the row that ends there."""
        terms = []
        pending: list[tuple[int, list[str]]] = [(0, [])]
        while pending:
            node, factors = pending.pop()
            if self._heights[node] <= NESTED_LEVELS[self._dialect.name]:
                own = self._nested(node, payoff)
            else:
                own = self._ending_at(node, payoff)
                pending += [(child, [*factors, self._share_into(child)]) for child in self._tests_under(node)]
            terms.append(self._counted(_chain([*factors, f"({own})"], " * ")))
        return _chain(terms, " + ")

    def _nested(self, node: int, payoff: Floats) -> str:
        below = (
            f"{self._share_into(child)} * ({self._nested(child, payoff)})"
            for child in self._tests_under(node)
        )
        return _chain([self._ending_at(node, payoff), *below], " + ")

    def _tests_under(self, node: int) -> list[int]:
        return [child for child in self._tree.child_ids(node) if self._heights[child]]

    def _ending_at(self, node: int, payoff: Floats) -> str:
        """The payoff from the part of a row that ends in one of this test's leaves, or at the test itself."""
        tree, index = self._tree, self._tree.arrays.feature.item(node)
        own = {child: 0.0 if self._heights[child] else payoff.item(child) for child in tree.child_ids(node)}
        if_null = sum(tree.weights.item(child) * value for child, value in own.items()) / tree.weights.item(
            node
        )
        whens = [f"WHEN {self._columns[index][0]} IS NULL THEN {self._double(if_null)}"]
        otherwise = payoff.item(node) if math.isnan(tree.arrays.threshold.item(node)) else own.popitem()[1]
        for child, value in own.items():
            if value != otherwise:
                whens.append(
                    f"WHEN {self._test(index, condition_into(tree, child))} THEN {self._double(value)}"
                )
        return f"CASE {' '.join(whens)} ELSE {self._double(otherwise)} END"

    def _share_into(self, node: int) -> str:
        tree, parent = self._tree, self._tree.parents.item(node)
        index, share = tree.arrays.feature.item(parent), tree.weights.item(node) / tree.weights.item(parent)
        return (
            f"CASE WHEN {self._columns[index][0]} IS NULL THEN {self._double(share)} "
            f"WHEN {self._test(index, condition_into(tree, node))} THEN 1 ELSE 0 END"
        )

    def _double(self, value: float) -> str:
        if value in (0, 1, -1):
            return str(int(value))
        # PostgreSQL would otherwise multiply decimals, whose digits grow with every factor.
        return self._dialect.number(value) + ("::float8" if self._dialect.name == "postgresql" else "")

    def _test(self, index: int, condition: Condition) -> str:
        column, literals = self._columns[index]
        if isinstance(condition, Among):
            chosen = [literals[code] for code in sorted(condition.codes)]
            return f"{column} = {chosen[0]}" if len(chosen) == 1 else f"{column} IN ({', '.join(chosen)})"
        bounds = ((">", condition.low), ("<=", condition.high))
        return " AND ".join(
            f"{column} {sign} {self._dialect.number(x)}" for sign, x in bounds if math.isfinite(x)
        )

    def _column(self, index: int) -> tuple[str, list[str]]:
        """An expression that is NULL wherever the value is missing, and the literal for each category."""
        feature, dialect = self._tree.schema.features[index], self._dialect
        column = dialect.identifier(feature.name)
        values: list[Value] = list(feature.values or ())
        types = set(map(type, values))
        if types <= {int, float} and all(type(v) is float or abs(int(v)) <= 2**53 for v in values):
            column = f"CAST({column} AS {dialect.double})"
            if dialect.has_nan:
                column = f"NULLIF({column}, CAST('NaN' AS {dialect.double}))"
        elif types == {str} or (str in types and dialect.name != "sqlite"):  # Only SQLite can mix types.
            column, values = f"CAST({column} AS {dialect.text})", [str(value) for value in values]
        return column, [dialect.literal(value) for value in values]

    def _counted(self, text: str) -> str:
        self._n_characters += len(text)
        if self._n_characters > MAX_CHARACTERS:
            raise wording.too_large("SQL", "the expression is too long", f"{MAX_CHARACTERS:,} characters")
        return text
