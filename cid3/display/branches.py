"""A tree's branches as a reader meets them: in the user's values, in order, the empty ones too."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cid3._typing import Threshold, Value
from cid3.display import wording
from cid3.display.conditions import Among, Conditions, condition_into, narrowed
from cid3.tree import Tree

# More empty branches than this under one test are summed up as "any other value".
EMPTY_VALUES_NAMED = 10


class Relation(NamedTuple):
    """What follows a feature's name, as in "= red" or "<= 3.5 or missing"."""

    sign: str  # "<=", ">", "in", "is not missing", "is missing" or "any other value"
    threshold: Threshold | None = None
    values: tuple[Value, ...] = ()  # a group, or the one ordered category at the cut
    also: tuple[str, ...] = ()  # of "other" and "missing", those that the branch takes besides

    def core(self) -> str:
        """Without what it takes besides."""
        if self.sign == "in":
            return wording.membership(self.values)
        if self.sign == "any other value":
            return f"= {self.sign}"
        if self.threshold is not None:
            return f"{self.sign} {wording.exact(self.threshold)}"
        return " ".join([self.sign, *map(wording.shown, self.values)])

    def __str__(self) -> str:
        return " or ".join([self.core(), *self.also])


class Step(NamedTuple):
    depth: int  # of the test
    parent: int
    child: int | None  # None for the values that no training row had here
    relation: Relation


def feature_name(tree: Tree, node: int) -> str:
    return wording.shown(tree.feature_at(node).name)


def mentions_gaps(tree: Tree, feature: int) -> bool:
    """Tell whether text says where a feature's gaps go. A risk tree's does not if training met none."""
    return tree.notes.event is None or tree.schema.features[feature].had_gaps is not False


def relation_into(tree: Tree, node: int) -> Relation:
    branch = tree.branch_into(node)
    feature = tree.schema.features[branch.feature]
    values = feature.categories
    says_missing = branch.takes_missing and mentions_gaps(tree, branch.feature)
    also = ("other",) * branch.takes_other + ("missing",) * says_missing
    if branch.sign == "in":
        return Relation("in", None, tuple([values[code] for code in branch.codes]), also)
    if branch.threshold is None:
        return Relation(branch.sign)
    if feature.kind == "scale":
        return Relation(branch.sign, None, (values[math.floor(branch.threshold)],), also)
    return Relation(branch.sign, feature.value_at(branch.threshold), (), also)


def condition_text(tree: Tree, node: int) -> str:
    return f"{feature_name(tree, tree.parents.item(node))} {relation_into(tree, node)}"


def path_text(tree: Tree, node: int) -> str:
    """Every condition from the root down, unmerged."""
    met: Conditions = {}
    texts = []
    for child in tree.path_to(node)[1:]:
        step, met = _step_into(tree, child, met)
        text = f"{feature_name(tree, step.parent)} {step.relation}"
        texts.append(f"({text})" if step.relation.also and tree.depths[node] > 1 else text)
    return " and ".join(texts) or "the root"


def is_open(tree: Tree, node: int, max_depth: int) -> bool:
    """Whether the node's test is shown."""
    return tree.tested_at(node) >= 0 and tree.depths.item(node) < max_depth


def walk_steps(tree: Tree, max_depth: int) -> Iterator[Step]:
    """Every branch above `max_depth`, in pre-order."""
    stack = _steps_from(tree, 0, {})[::-1] if is_open(tree, 0, max_depth) else []
    while stack:
        step, met = stack.pop()
        yield step
        if step.child is not None and is_open(tree, step.child, max_depth):
            stack += reversed(_steps_from(tree, step.child, met))


def _step_into(tree: Tree, node: int, met: Conditions) -> tuple[Step, Conditions]:
    """Gaps and other values go unmentioned if the conditions `met` so far have sent them elsewhere."""
    parent, relation = tree.parents.item(node), relation_into(tree, node)
    if tree.is_two_way:
        feature = tree.tested_at(parent)
        met = narrowed(met, feature, condition_into(tree, node))
        arriving = met[feature]
        others_arrive = isinstance(arriving, Among) and (
            arriving.negated or not arriving.codes.issubset(tree.branch_into(node).codes)
        )
        also = (kind for kind in relation.also if (arriving.missing if kind == "missing" else others_arrive))
        relation = relation._replace(also=tuple(also))
    return Step(tree.depths.item(parent), parent, node, relation), met


def _steps_from(tree: Tree, node: int, met: Conditions) -> list[tuple[Step, Conditions]]:
    """A test's branches, with the empty ones gathered into a last one."""
    steps, feature = [_step_into(tree, child, met) for child in tree.child_ids(node)], tree.feature_at(node)
    if not feature.is_categorical or tree.is_two_way:
        return steps
    taken, possible = tree.codes_tested(node), _possible_codes(tree, node)
    if len(possible) - len(taken) > EMPTY_VALUES_NAMED:
        relation = Relation("any other value")
    elif empty := sorted(set(possible) - set(taken)):
        relation = Relation("in", None, tuple(feature.categories[code] for code in empty))
    else:
        return steps
    return [*steps, (Step(tree.depths.item(node), node, None, relation), met)]


def _possible_codes(tree: Tree, node: int) -> Sequence[int]:
    """The categories of the node's feature that the tests above let through."""
    feature = tree.tested_at(node)
    while node:
        child, node = node, tree.parents.item(node)
        if tree.tested_at(node) == feature:
            return tree.codes_into(child)
    return range(tree.schema.arities[feature])
