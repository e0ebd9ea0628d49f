"""SQL for a row that an ID3 or C4.5 tree shares among branches, or keeps at a test."""

import math
from collections.abc import Callable

from cid3._typing import Floats
from cid3.display.conditions import condition_into
from cid3.export.dialects import Dialect
from cid3.export.sql_columns import Column
from cid3.export.sql_lines import Lines, affixed, bracketed, case, chained, when
from cid3.tree import EPSILON, Tree

# Engines parse by recursion, so only low subtrees are nested.
NESTED_LEVELS = {"sqlite": 4, "duckdb": 12, "postgresql": 12, "spark": 12}


class Blender:
    """`counted` is shown every term as it is written, to stop an expression that grows too long."""

    def __init__(
        self, tree: Tree, dialect: Dialect, columns: dict[int, Column], counted: Callable[[Lines], Lines]
    ) -> None:
        self._tree, self._dialect, self._columns, self._counted = tree, dialect, columns, counted
        self._proba = tree.counts / tree.weights[:, None]
        self._tests: dict[int, Lines] = {}
        self._heights = [0] * tree.n_nodes
        for node in range(tree.n_nodes - 1, 0, -1):
            parent = tree.parents.item(node)
            self._heights[parent] = max(self._heights[parent], self._heights[node] + 1)

    def probability(self, k: int) -> Lines:
        return self._blend(self._proba[:, k])

    def label(self, labels: list[str]) -> Lines:
        order, double = self._tree.priority.tolist(), self._dialect.as_double
        if len(order) == 2:
            lead = self._blend(self._proba[:, order[0]] - self._proba[:, order[1]])
            wins = affixed("", lead, f" >= {double(-EPSILON)}")
            return case([when(wins, [labels[order[0]]])], [labels[order[1]]])
        # Each probability becomes an integer that ends in its class, so the greatest names the winner
        # and no sum is written twice. A head start of up to EPSILON settles ties.
        scores = []
        for rank, k in enumerate(order):
            head_start = EPSILON * (1 - rank / (len(order) - 1))
            total = [*self.probability(k), f"+ {double(head_start)}"]
            scores.append(bracketed(total, "CAST((", f") * {double(2.0**48)} AS BIGINT) * {len(order)} + {k}"))
        greatest = f"{self._dialect.greatest}("
        winner = bracketed(chained(scores, ",", greatest), f"CASE {greatest}", f") % {len(order)}")
        return [*winner, *(f"  WHEN {k} THEN {label}" for k, label in enumerate(labels)), "END"]

    def _blend(self, payoff: Floats) -> Lines:
        """The mean payoff of the nodes where a row ends, weighted by the share of the row that ends there."""
        terms = []
        pending: list[tuple[int, list[Lines]]] = [(0, [])]
        while pending:
            node, factors = pending.pop()
            if self._heights[node] <= NESTED_LEVELS[self._dialect.name]:
                own = self._nested(node, payoff)
            else:
                own = self._ending_at(node, payoff)
                pending += [(child, [*factors, self._share_into(child)]) for child in self._tests_under(node)]
            terms.append(self._counted(chained([*factors, bracketed(own)], "*")))
        return chained(terms, "+")

    def _nested(self, node: int, payoff: Floats) -> Lines:
        below = (
            chained([self._share_into(child), bracketed(self._nested(child, payoff))], "*")
            for child in self._tests_under(node)
        )
        return chained([self._ending_at(node, payoff), *below], "+")

    def _tests_under(self, node: int) -> list[int]:
        return [child for child in self._tree.child_ids(node) if self._heights[child]]

    def _ending_at(self, node: int, payoff: Floats) -> Lines:
        """The payoff from the part of a row that ends in one of this test's leaves, or at the test itself."""
        tree = self._tree
        own = {child: 0.0 if self._heights[child] else payoff.item(child) for child in tree.child_ids(node)}
        total = math.fsum(tree.weights.item(child) * value for child, value in own.items())
        if_null = total / tree.weights.item(node)
        whens = [when(self._columns[tree.tested_at(node)].is_missing(), self._double(if_null))]
        otherwise = payoff.item(node) if tree.feature_at(node).is_categorical else own.popitem()[1]
        whens += [when(self._test(child), self._double(value)) for child, value in own.items() if value != otherwise]
        return case(whens, self._double(otherwise))

    def _share_into(self, node: int) -> Lines:
        tree, parent = self._tree, self._tree.parents.item(node)
        share = self._double(tree.weights.item(node) / tree.weights.item(parent))
        is_missing = self._columns[tree.tested_at(parent)].is_missing()
        return case([when(is_missing, share), when(self._test(node), ["1"])], ["0"])

    def _test(self, node: int) -> Lines:
        if node not in self._tests:
            column = self._columns[self._tree.tested_at(self._tree.parents.item(node))]
            self._tests[node] = chained(column.tests(condition_into(self._tree, node)), "AND")
        return self._tests[node]

    def _double(self, value: float) -> Lines:
        if value in (0, 1, -1):
            return [str(int(value))]
        # PostgreSQL would otherwise multiply decimals, whose digits grow with every factor.
        return [self._dialect.as_double(value) + ("::float8" if self._dialect.name == "postgresql" else "")]
