"""The tree as if-then rules.

Any row meets exactly one rule of a CART tree. For ID3 and C4.5 it must be complete, with known categories.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from cid3._predict import EVERY_CHILD
from cid3._typing import Array, Name, Threshold, Value
from cid3.display import nodes, wording
from cid3.display.branches import EMPTY_VALUES_NAMED, feature_name, mentions_gaps
from cid3.display.conditions import Among, Conditions, Range, condition_into, is_possible, narrowed, walk_conditions
from cid3.explain.evaluation import Oddities, oddities_in
from cid3.fit.traversal import Routed, rows_by_key
from cid3.table import dates
from cid3.table.dict_keys import is_missing, number_and_type
from cid3.table.precision import threshold_for
from cid3.table.schema import Feature
from cid3.tree import Tree

MAX_LEAVES = 200_000
MAX_CONDITIONS = 5_000_000
VALUES_LISTED = 6


class _ConditionFields(NamedTuple):
    feature: Name
    values: tuple[Value, ...] | None = None
    negated: bool = False
    low: Threshold = -math.inf
    high: Threshold = math.inf


class Condition(_ConditionFields):
    """`low < value <= high` for a number or a date. For a category: among `values` or, if `negated`, not.

    A gap meets it only if `missing` is true. Programs unpack the five fields, so anything more is an attribute.
    """

    missing: bool = False
    _mentions_gaps: bool = True  # in its text
    _float_type: str | None = None  # of the training column, if that was narrower than float64

    def __eq__(self, other: object) -> bool:
        return tuple(self) == other if not isinstance(other, Condition) else self._key() == other._key()

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def _key(self) -> tuple[Any, ...]:
        return *self, self.missing

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}{', missing=True' * self.missing})"

    def _replace(self, /, **fields: Any) -> "Condition":
        changed = super()._replace(**fields)
        vars(changed).update(vars(self))
        return changed

    def holds(self, value: Any) -> bool:
        if is_missing(value):
            return self.missing
        if self.values is not None:
            category = dates.category_of(*dates.to_number(value)) if dates.is_date_class(type(value)) else value
            return (category in self.values) != self.negated
        (low, low_type), (high, high_type) = number_and_type(self.low), number_and_type(self.high)
        if date_type := low_type or high_type:
            value = dates.number_among(value, date_type, f"Column {self.feature!r}")
        elif math.isinf(low) and math.isinf(high):  # It asks only whether the value is missing.
            return low < high
        elif self._float_type or isinstance(value, np.float32 | np.float16):
            given_as = value.dtype.name if isinstance(value, np.float32 | np.float16) else None
            low, high = (threshold_for(bound, self._float_type, given_as) for bound in (low, high))
            value = float(value)
        return bool((low < value or low == -math.inf) and value <= high)

    def __str__(self) -> str:
        name = wording.shown(self.feature)
        if self.values is None:
            low, high = number_and_type(self.low)[0], number_and_type(self.high)[0]
            takes_all, takes_none = (low, high) == (-math.inf, math.inf), low >= high
        else:
            takes_all, takes_none = not self.values and self.negated, not self.values and not self.negated
        if takes_all or takes_none:
            return f"{name} is {'not ' * takes_all}missing"
        text = self._of_values(name)
        return f"({text} or missing)" if self.missing and self._mentions_gaps else text

    def _of_values(self, name: str) -> str:
        if self.values is not None:
            relation = f"not in {wording.listed(self.values)}" if self.negated else wording.membership(self.values)
            return f"{name} {relation}"
        if self.high == math.inf:
            return f"{name} > {wording.exact(self.low)}"
        above = "" if self.low == -math.inf else f"{wording.exact(self.low)} < "
        return f"{above}{name} <= {wording.exact(self.high)}"


@dataclass(frozen=True, repr=False)
class Rule:
    conditions: tuple[Condition, ...]
    label: Value  # a class, or the mean of a numeric target
    support: float  # the training weight that it covers
    accuracy: float | None  # the share of that weight with its label; None if there is none, or no class
    spread: float | None = None  # the standard deviation of a numeric target
    weighted: bool = False  # whether support and accuracy are by weight, not by rows
    nodes: tuple[int, ...] = ()  # the ids that `apply` gives for the rows that meet it
    rate: float | None = None  # the share of the class that `rate_of` names
    outcome: str = ""  # the text after "then", where that is a rate, or no accuracy or spread was observed

    def matches(self, row: Any) -> bool:
        """Whether a row, given as a mapping by feature name, meets every condition."""
        return all(condition.holds(row[condition.feature]) for condition in self.conditions)

    def __repr__(self) -> str:
        test = f"if {' and '.join(map(str, self.conditions))} then" if self.conditions else "always"
        if self.outcome:
            return f"{test} {self.outcome}"
        figures = f"support {wording.amount(self.support)}"
        if self.spread is not None:
            mean = nodes.mean_beside(float(self.label), self.spread)
            return f"{test} {mean} ({figures}, {nodes.spread(self.spread)})"
        if self.accuracy is not None:
            figures += f", {'weighted ' * self.weighted}accuracy {wording.percent(self.accuracy)}"
        return f"{test} {wording.shown(self.label)} ({figures})"


class Rules(list[Rule]):
    """A list of rules that prints one to a line."""

    _heading: Sequence[str] = ()

    def __repr__(self) -> str:
        return "\n".join([*self._heading, *map(repr, self)])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def to_rules(tree: Tree, rate_of: Any = None) -> Rules:
    nodes.check_size(tree, "rules", leaves=MAX_LEAVES)
    rules, size, rated = Rules(), 0, nodes.rated_class(tree, rate_of)
    rules._heading = nodes.teaching_note(tree)
    for rule in _rule_for_each_leaf(tree) if tree.is_two_way or rated is not None else _joined_rules(tree):
        rules.append(rule if rated is None and nodes.is_observed(tree) else _with_outcome(tree, rule, rated))
        size += sum(len(condition.values or "1") for condition in rule.conditions)
        if size > MAX_CONDITIONS:
            limit = f"{MAX_CONDITIONS:,}"
            raise wording.too_large(tree, "rules", "they name too many values", limit)
    return rules


def _with_outcome(tree: Tree, rule: Rule, rated: int | None) -> Rule:
    """Give a rule its rate, if a class is rated, and take away the figures that no rows stand behind."""
    node = rule.nodes[0]
    outcome = nodes.verdict(tree, node, rated)
    if tree.notes.has_counts:
        outcome += f" (support {wording.amount(rule.support)})"
    if not nodes.is_observed(tree):
        rule = replace(rule, support=rule.support * tree.notes.has_counts, accuracy=None, spread=None)
    return replace(rule, rate=None if rated is None else nodes.rate(tree, node, rated), outcome=outcome)


def _rule_for_each_leaf(tree: Tree) -> Iterator[Rule]:
    """Keep leaves with one label apart, for their different probabilities. Empty branches get a rule too."""
    no_answers = [-1] * tree.n_nodes
    for node, conditions in walk_conditions(tree):
        if tree.tested_at(node) >= 0:
            if not tree.is_two_way:
                yield from _rules_at(tree, node, conditions, no_answers)
        elif tree.is_regression:
            figures = (tree.weights.item(node), None, tree.spread(node), tree.weighted)
            yield Rule(in_user_terms(tree, conditions), tree.label(node), *figures, (node,))
        else:
            yield _rule(tree, conditions, tree.router.labels.item(node), [node])


def _joined_rules(tree: Tree) -> Iterator[Rule]:
    answer = _uniform_labels(tree)
    if answer[0] >= 0:
        yield _rule(tree, {}, answer[0], [0])
        return
    for node, conditions in walk_conditions(tree):
        if answer[node] < 0:
            yield from _rules_at(tree, node, conditions, answer)


def _uniform_labels(tree: Tree) -> list[int]:
    """For each node, its label if everything below gives that same answer; otherwise -1."""
    answer: list[int] = tree.router.labels.tolist()
    for node in np.flatnonzero(tree.is_test)[::-1].tolist():
        if any(answer[child] != answer[node] for child in tree.child_ids(node)):
            answer[node] = -1
    return answer


def _rules_at(tree: Tree, node: int, conditions: Conditions, answer: list[int]) -> Iterator[Rule]:
    """The rules that end with this node's test. Branches with one answer are joined, empty ones too."""
    feature = tree.tested_at(node)
    values = tree.schema.features[feature].categories
    own_label = tree.router.labels.item(node)
    siblings: dict[int, list[int]] = {}
    for child in tree.child_ids(node):
        if answer[child] >= 0:
            siblings.setdefault(answer[child], []).append(child)
    taken = frozenset(tree.codes_tested(node))
    if has_empty_branches := _has_empty_branches(tree, node):
        siblings.setdefault(own_label, [])
    for label, ends in siblings.items():
        last: Range | Among
        if not tree.feature_at(node).is_categorical:
            last = condition_into(tree, ends[0]) if len(ends) == 1 else Range()
        else:
            codes = frozenset(code for child in ends for code in tree.codes_into(child))
            if label != own_label:
                last = Among(codes)
            elif len(values) - len(taken) > EMPTY_VALUES_NAMED:
                last = Among(taken - codes, negated=True)
            else:
                last = Among(frozenset(range(len(values))) - (taken - codes))
        joined = conditions if last == Range() else narrowed(conditions, feature, last)
        if all(map(is_possible, joined.values())):
            yield _rule(tree, joined, label, ends, [node] * (has_empty_branches and label == own_label))


def _has_empty_branches(tree: Tree, node: int) -> bool:
    return len(tree.codes_tested(node)) < len(tree.feature_at(node).categories)


def _stops_under(tree: Tree, tops: list[int]) -> list[int]:
    """The nodes of these subtrees at which a complete row can end."""
    below = list(tops)
    for node in below:
        below += tree.child_ids(node)
    return [node for node in below if not tree.child_ids(node) or _has_empty_branches(tree, node)]


def _rule(tree: Tree, conditions: Conditions, label: int, ends: list[int], tests: Sequence[int] = ()) -> Rule:
    """It covers the subtrees at `ends`, and the empty branches of `tests`."""
    support = math.fsum(tree.weights.item(node) for node in ends)
    accuracy = math.fsum(tree.counts.item(node, label) for node in ends) / support if ends else None
    stops = tuple(sorted([*tests, *_stops_under(tree, ends)]))
    return Rule(in_user_terms(tree, conditions), tree.labels[label], support, accuracy, None, tree.weighted, stops)


def in_user_terms(tree: Tree, conditions: Conditions, gaps: Collection[int] = ()) -> tuple[Condition, ...]:
    """Turn codes into values. `gaps` are the features in which the rows at hand have some, which text must mention."""
    return tuple(
        _in_values(tree.schema.features[index], condition, index in gaps or mentions_gaps(tree, index))
        for index, condition in conditions.items()
    )


def _in_values(feature: Feature, condition: Range | Among, says_missing: bool) -> Condition:
    if isinstance(condition, Range):
        written = Condition(feature.name, low=feature.value_at(condition.low), high=feature.value_at(condition.high))
    else:
        values = tuple(feature.categories[code] for code in sorted(condition.codes))
        written = Condition(feature.name, values, condition.negated)
    if condition.missing or feature.float_type:
        written.missing, written._float_type = condition.missing, feature.float_type
        written._mentions_gaps = says_missing
    return written


class LeafRules:
    """Words only the nodes that it is asked for, since a large tree's rules take long to write."""

    def __init__(self, tree: Tree, brief_for: Oddities | None = None, gaps: Collection[int] = ()) -> None:
        """Brief rules leave out the cases that the rows at hand don't have, and the ends of long lists."""
        self._tree, self._brief_for, self._gaps = tree, brief_for, brief_for.gaps if brief_for else gaps
        self._conditions: dict[int, Conditions] = {0: {}}

    def text(self, node: int, *, at_gap: bool = False) -> str:
        """For a test, the rule of the rows that it has no branch for, or of those with a gap there."""
        tree = self._tree
        conditions = self._conditions_at(node)
        if self._brief_for is None:
            parts = list(map(str, in_user_terms(tree, conditions, self._gaps)))
        else:
            plain = {j: _plain(tree, j, condition, self._brief_for) for j, condition in conditions.items()}
            parts = [str(_shortened(condition)) for condition in in_user_terms(tree, plain, self._gaps)]
        if tree.tested_at(node) >= 0:
            parts.append(f"{feature_name(tree, node)} {'is missing' if at_gap else '= any other value'}")
        return " and ".join(parts) or "always"

    def _conditions_at(self, node: int) -> Conditions:
        tree, unknown = self._tree, []
        while node not in self._conditions:
            unknown.append(node)
            node = tree.parents.item(node)
        for child in reversed(unknown):
            above, feature = self._conditions[node], tree.tested_at(node)
            node, self._conditions[child] = child, narrowed(above, feature, condition_into(tree, child))
        return self._conditions[node]


def _plain(tree: Tree, feature: int, condition: Range | Among, oddities: Oddities) -> Range | Among:
    if feature not in oddities.gaps and condition.has_values:
        condition = condition._replace(missing=False)
    if isinstance(condition, Among) and condition.negated and feature not in oddities.unseen:
        arity = tree.schema.arities.item(feature)
        if 0 < arity - len(condition.codes) <= len(condition.codes):
            return Among(frozenset(range(arity)) - condition.codes, False, condition.missing)
    return condition


def _shortened(condition: Condition) -> Condition:
    if (n_more := len(values := condition.values or ()) - VALUES_LISTED) <= 1:
        return condition
    return condition._replace(values=(*values[:VALUES_LISTED], f"… {n_more:,} more"))


def reasons(tree: Tree, routed: Routed) -> tuple[Array, list[str]]:
    """Each row's place in a list of rules, and that list."""
    keys = 2 * routed.stops
    halted = np.flatnonzero(tree.is_test[routed.stops])
    for node, own in rows_by_key(routed.stops[halted]):
        keys[halted[own]] += routed.tree.router.children_for(routed.columns, node, halted[own]) == EVERY_CHILD
    distinct, places = np.unique(keys, return_inverse=True)
    rules = LeafRules(tree, gaps=oddities_in(routed.arrays).gaps)
    return places, [rules.text(key // 2, at_gap=key % 2 == 1) for key in distinct.tolist()]
