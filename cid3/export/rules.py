"""The tree as if-then rules. A complete row of known categories meets exactly one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cid3._typing import Name, Value
from cid3.display import wording
from cid3.display.conditions import (
    Among,
    Conditions,
    Range,
    condition_into,
    is_possible,
    narrowed,
    walk_conditions,
)
from cid3.reference.nested_dict import is_missing
from cid3.table.schema import Feature
from cid3.tree import Tree

MAX_LEAVES = 200_000
MAX_CONDITIONS = 5_000_000


class Condition(NamedTuple):
    """`low < value <= high` for a number. For a category: among `values` or, if `negated`, not."""

    feature: Name
    values: tuple[Value, ...] | None = None
    negated: bool = False
    low: float = -math.inf
    high: float = math.inf

    def holds(self, value: Any) -> bool:
        if is_missing(value):
            return False
        if self.values is not None:
            return (value in self.values) != self.negated
        return bool((self.low < value or self.low == -math.inf) and value <= self.high)

    def __str__(self) -> str:
        name = wording.shown(self.feature)
        if self.values is not None:
            return (
                f"{name} not in {wording.listed(self.values)}"
                if self.negated
                else f"{name} {wording.membership(self.values)}"
            )
        if self.high == math.inf:
            return f"{name} > {wording.exact(self.low)}"
        above = "" if self.low == -math.inf else f"{wording.exact(self.low)} < "
        return f"{above}{name} <= {wording.exact(self.high)}"


@dataclass(frozen=True, repr=False)
class Rule:
    conditions: tuple[Condition, ...]
    label: Value
    support: float  # the training weight that it covers
    accuracy: float | None  # the share of that weight with its label; None if there is none

    def matches(self, row: Any) -> bool:
        """Whether a row, given as a mapping by feature name, meets every condition."""
        return all(condition.holds(row[condition.feature]) for condition in self.conditions)

    def __repr__(self) -> str:
        test = f"if {' and '.join(map(str, self.conditions))} then" if self.conditions else "always"
        accuracy = "" if self.accuracy is None else f", accuracy {self.accuracy:.1%}"
        return f"{test} {wording.shown(self.label)} (support {wording.amount(self.support)}{accuracy})"


class Rules(list[Rule]):
    """A list of rules that prints one to a line."""

    def __repr__(self) -> str:
        return "\n".join(map(repr, self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def to_rules(tree: Tree) -> Rules:
    if (n_leaves := tree.leaves_below.item(0)) > MAX_LEAVES:
        raise wording.too_large("rules", f"it has {n_leaves:,} leaves", f"{MAX_LEAVES:,}")
    answer = _uniform_labels(tree)
    if answer[0] >= 0:
        return Rules([_rule(tree, {}, answer[0], [0])])
    rules, size = Rules(), 0
    for node, conditions in walk_conditions(tree):
        if answer[node] < 0:
            for rule in _rules_at(tree, node, conditions, answer):
                rules.append(rule)
                size += sum(len(condition.values or "1") for condition in rule.conditions)
                if size > MAX_CONDITIONS:
                    raise wording.too_large("rules", "they name too many values", f"{MAX_CONDITIONS:,}")
    return rules


def _uniform_labels(tree: Tree) -> list[int]:
    """For each node, its label if everything below gives that same answer; otherwise -1."""
    answer: list[int] = tree.router.labels.tolist()
    for node in np.flatnonzero(tree.arrays.feature >= 0)[::-1].tolist():
        if any(answer[child] != answer[node] for child in tree.child_ids(node)):
            answer[node] = -1
    return answer


def _rules_at(tree: Tree, node: int, conditions: Conditions, answer: list[int]) -> Iterator[Rule]:
    """The rules that end with this node's test. Branches with one answer are joined, empty ones too."""
    feature = tree.arrays.feature.item(node)
    values = tree.schema.features[feature].values
    own_label = tree.router.labels.item(node)
    siblings: dict[int, list[int]] = {}
    for child in tree.child_ids(node):
        if answer[child] >= 0:
            siblings.setdefault(answer[child], []).append(child)
    taken = frozenset(tree.codes_tested(node))
    if values is not None and len(taken) < len(values):
        siblings.setdefault(own_label, [])
    for label, nodes in siblings.items():
        last: Range | Among
        if values is None:
            last = condition_into(tree, nodes[0]) if len(nodes) == 1 else Range()
        else:
            codes = frozenset(code for child in nodes for code in tree.codes_into(child))
            if label != own_label:
                last = Among(codes)
            elif len(values) - len(taken) > wording.EMPTY_VALUES_NAMED:
                last = Among(taken - codes, negated=True)
            else:
                last = Among(frozenset(range(len(values))) - (taken - codes))
        joined = conditions if last == Range() else narrowed(conditions, feature, last)
        if all(map(is_possible, joined.values())):
            yield _rule(tree, joined, label, nodes)


def _rule(tree: Tree, conditions: Conditions, label: int, nodes: list[int]) -> Rule:
    support = sum(tree.weights.item(node) for node in nodes)
    right = sum(tree.arrays.counts.item(node, label) for node in nodes)
    written = tuple(
        _written(tree.schema.features[index], condition) for index, condition in conditions.items()
    )
    return Rule(written, tree.labels[label], float(support), right / support if nodes else None)


def _written(feature: Feature, condition: Range | Among) -> Condition:
    if isinstance(condition, Range):
        return Condition(feature.name, low=condition.low, high=condition.high)
    values = feature.values or ()
    return Condition(feature.name, tuple(values[code] for code in sorted(condition.codes)), condition.negated)
