"""One line of text for each place where a row can end, for reports and for files of predictions."""

from collections.abc import Collection

import numpy as np

from cid3._predict import EVERY_CHILD
from cid3._typing import Array
from cid3.display.branches import feature_name
from cid3.display.conditions import Among, Conditions, Range, condition_into, narrowed
from cid3.explain.evaluation import Oddities, oddities_in
from cid3.export.rules import Condition, in_user_terms
from cid3.fit.traversal import Routed, rows_by_key
from cid3.tree import Tree

VALUES_LISTED = 6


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
