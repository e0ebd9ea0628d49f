"""Reads `fit`'s `top`: the tests that the user has fixed, as a nested dict with `...` where growth goes on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

import numpy as np

from cid3._growth.grower import Grower, OpenNodes
from cid3._split import Impurity, Way, impurities
from cid3._typing import Floats
from cid3.errors import Message, Option, brief, some
from cid3.fit.algorithms import SearchRules
from cid3.model.parameters import Settings
from cid3.table import dates
from cid3.table.dict_keys import Side, feature_and_branches, number_and_type, side_key, sides_of, threshold_keys
from cid3.table.precision import threshold_for
from cid3.table.schema import Feature, Schema
from cid3.tree import EPSILON

MAX_TESTS = 10_000


@dataclass(eq=False)
class FixedBranch:
    key: Any  # as the user wrote it
    codes: list[int] = field(default_factory=list)
    test: "FixedTest | None" = None
    grows: bool = True  # False where the user wrote a label


@dataclass(eq=False)
class FixedTest:
    feature: int
    name: Any
    branches: list[FixedBranch]
    threshold: float = math.nan  # on the codes, for ordered categories; infinite for "is missing"
    gap_branch: int | None = None  # None unless it was given, like the next
    other_branch: int | None = None
    n_tests: int = 1  # in all, for the root

    def cuts(self) -> list[tuple[int, float]]:
        """List the feature and the threshold of each cut, from this test down."""
        tests = [self]
        for test in tests:
            tests += [branch.test for branch in test.branches if branch.test]
        return [(test.feature, test.threshold) for test in tests if math.isfinite(test.threshold)]


def read_top(top: Any, schema: Schema, settings: Settings) -> FixedTest | None:
    if top is None or top is ...:
        return None
    if not isinstance(top, Mapping):
        raise ValueError(f"top must be a nested dict such as {{'age': {{'<=30': ..., '>30': ...}}}}; got {brief(top)}.")
    position_of = {name: position for position, name in enumerate(schema.names)}
    root = FixedBranch(None)
    pending: list[tuple[FixedBranch, Any, int]] = [(root, top, 1)]
    for above, subtree, depth in pending:
        name, branches = feature_and_branches(subtree)
        if name not in position_of:
            raise ValueError(f"top tests {brief(name)}, but X has no such column. It has {some(schema.names, 10)}.")
        if depth > settings.max_depth:
            raise ValueError(
                Message(f"top tests {name!r} below ", Option("max_depth", settings.max_depth), ". Raise that.")
            )
        if len(pending) > MAX_TESTS:
            raise ValueError(f"top has more than {MAX_TESTS:,} tests, the limit, or contains itself.")
        above.test, subtrees = _read_test(position_of[name], schema.features[position_of[name]], branches, settings)
        for branch, below in zip(above.test.branches, subtrees, strict=True):
            if isinstance(below, Mapping):
                pending.append((branch, below, depth + 1))
            else:
                branch.grows = below is ...
    if settings.max_leaf_nodes is not None and len(pending) >= settings.max_leaf_nodes:
        raise ValueError(
            Message(
                f"top has {len(pending) + 1} leaves, more than ", Option("max_leaf_nodes", settings.max_leaf_nodes), "."
            )
        )
    assert root.test is not None
    root.test.n_tests = len(pending)
    return root.test


def _refuse(feature: Feature, reason: str) -> NoReturn:
    raise ValueError(f"top's test of {feature.name!r} can't be kept: {reason}.")


def _keys_wanted(feature: Feature) -> str:
    examples = {"time": 14 * dates.UNITS["h"], "duration": 3 * dates.DAY, None: 3.5}
    lower, upper = threshold_keys(feature.value_at(examples.get(feature.date_type, 19_737 * dates.DAY)))
    held = dates.DESCRIPTIONS[feature.date_type]
    return f"it holds {held}, so its keys must be a pair such as {lower!r} and {upper!r}"


def _read_test(
    index: int, feature: Feature, branches: Mapping[Any, Any], settings: Settings
) -> tuple[FixedTest, list[Any]]:
    """The test, and what each of its branches leads to."""
    is_two_way = settings.description.is_two_way
    sides = None if all(key in feature.code_of for key in branches) else sides_of(branches)
    if sides is None:
        if not feature.is_categorical:
            _refuse(feature, f"{_keys_wanted(feature)}, not {some(list(branches))}")
        test, subtrees = _by_values(index, feature, branches, joins=is_two_way or settings.group_values)
    else:
        test, subtrees = (
            _by_sides(index, feature, [side for side, _ in sides], is_two_way),
            [below for _, below in sides],
        )
    codes = [code for branch in test.branches for code in branch.codes]
    if len(set(codes)) < len(codes):
        _refuse(feature, "a value has two branches")
    if is_two_way:
        return _as_two_way(test, subtrees, feature)
    if not settings.group_values and any(len(branch.codes) > 1 for branch in test.branches):
        _refuse(feature, "it groups values, which only CART and C4.5 with group_values=True do")
    return test, subtrees


def _codes(feature: Feature, values: Any) -> list[int]:
    for value in values:
        if isinstance(value, list | dict) or value not in feature.code_of:
            _refuse(feature, f"it has no value {brief(value)}; its values are {some(feature.categories, 10)}")
    return [feature.code_of[value] for value in values]


def _by_values(
    index: int, feature: Feature, branches: Mapping[Any, Any], *, joins: bool
) -> tuple[FixedTest, list[Any]]:
    """A key is a value, or a tuple of them. Keys that lead to the very same dict are a group too, as in `to_dict`."""
    found: dict[tuple[bool, int], tuple[FixedBranch, Any]] = {}
    for position, (key, below) in enumerate(branches.items()):
        identity = (True, id(below)) if joins and isinstance(below, Mapping) else (False, position)
        codes = _codes(feature, key if isinstance(key, tuple | frozenset) else [key])
        found.setdefault(identity, (FixedBranch(key), below))[0].codes += codes
    return FixedTest(index, feature.name, [branch for branch, _ in found.values()]), [
        below for _, below in found.values()
    ]


def _by_sides(index: int, feature: Feature, sides: list[Side], is_two_way: bool) -> FixedTest:
    first = sides[0]
    test = FixedTest(index, feature.name, [FixedBranch(side_key(side), _codes(feature, side.values)) for side in sides])
    if first.threshold is not None and feature.is_categorical:
        _refuse(feature, "it holds categories, which have no threshold. For numbers, set categorical_features=[]")
    if first.sign == "in" and not feature.is_categorical:
        _refuse(feature, _keys_wanted(feature))
    if first.sign != "in":
        number, date_type = number_and_type(math.inf if first.threshold is None else first.threshold)
        if number < math.inf and dates.DESCRIPTIONS[date_type] != dates.DESCRIPTIONS[feature.date_type]:
            _refuse(feature, f"{_keys_wanted(feature)}, not {side_key(first)!r}")
        # "<=0.1" is meant to take a float32 column's 0.1, which is a little more.
        test.threshold = threshold_for(number, None, feature.float_type)
    gaps, others = (
        [i for i, side in enumerate(sides) if getattr(side, kind)] for kind in ("takes_missing", "takes_other")
    )
    if (gaps or others) and not is_two_way:
        _refuse(feature, "only CART gives missing and other values a side")
    if len(gaps) > 1 or len(others) > 1:
        _refuse(feature, "both of its sides take the missing or the other values")
    test.gap_branch, test.other_branch = next(iter(gaps), None), next(iter(others), None)
    return test


def _as_two_way(test: FixedTest, subtrees: list[Any], feature: Feature) -> tuple[FixedTest, list[Any]]:
    """One group of values is set against all the rest."""
    if len(test.branches) > 2:
        _refuse(feature, f"it has {len(test.branches)} branches, and CART's tests have two. Group values in a tuple")
    if len(test.branches) == 1:
        rest = sorted(set(range(len(feature.categories))) - set(test.branches[0].codes))
        test.branches.append(FixedBranch("any other value", rest))
        test.other_branch, subtrees = 1, [*subtrees, ...]
    if not math.isnan(test.threshold):
        return test, subtrees
    if not all(branch.codes for branch in test.branches):
        _refuse(feature, "one of its sides has no value")
    if min(test.branches[0].codes) > min(test.branches[1].codes):  # The earliest category goes first.
        test.branches, subtrees = test.branches[::-1], subtrees[::-1]
        test.gap_branch, test.other_branch = (
            None if side is None else 1 - side for side in (test.gap_branch, test.other_branch)
        )
    if feature.kind == "scale":
        highest, lowest = max(test.branches[0].codes), min(test.branches[1].codes)
        if highest > lowest:
            _refuse(feature, "its categories are ordered, so it can only be cut between neighbours")
        test.threshold = (highest + lowest) / 2
    return test, subtrees


class Partition(NamedTuple):
    branches: list[FixedBranch]
    codes: list[int]  # for the branches to list
    branch_of_code: list[int]
    tables: list[Floats]  # each branch's row of the count table


def impose(
    top: FixedTest, grower: Grower, root: OpenNodes, rules: SearchRules, *, strict: bool
) -> dict[tuple[int, ...], OpenNodes]:
    """Make the fixed tests. Returns the nodes where growth goes on, in level order, by the branches to each.

    A test that lacks the rows for its branches is an error if `strict`. In a fold, it is passed over.
    """
    pending: list[tuple[FixedBranch, OpenNodes, tuple[int, ...]]] = [(FixedBranch(None, test=top), root, ())]
    frontier = {}
    for branch, node, path in pending:
        if (test := branch.test) is None:
            if branch.grows and grower.may_split(node):
                frontier[path] = node
            continue
        values, table = grower.count_table(node, test.feature)
        division = (
            _by_cut(test, values, table) if not math.isnan(test.threshold) else _by_codes(test, values, table, rules)
        )
        sides = _sides(test, division, table[0], rules) if rules.two_way else None
        gap_branch = None if sides is None else sides[0]
        weights = [_weight(row + table[0] * (i == gap_branch), rules) for i, row in enumerate(division.tables)]
        reached = [each for each, weight in zip(division.branches, weights, strict=True) if weight > 0]
        is_divided = bool(reached) and len(reached) == len(division.branches)
        lost = [each for each in test.branches if each not in reached and (each.test or not is_divided)]
        if strict and lost:
            raise ValueError(
                f"top's test of {test.name!r} can't be kept: no training row takes its branch {brief(lost[0].key)}."
            )
        if not is_divided:
            pending.append((reached[0] if reached else FixedBranch(None), node, path))
            continue
        listed = np.array([division.codes, division.branch_of_code], np.int32)
        branch_of_value = listed[1, np.searchsorted(listed[0], values)] if listed.size else values > test.threshold
        children = grower.impose(
            node, test.feature, test.threshold, sides, len(weights), branch_of_value.astype(np.int32), listed
        )
        pending += [(division.branches[i], child, (*path, i)) for i, child in enumerate(children)]
    return frontier


def _weight(row: Floats, rules: SearchRules) -> float:
    return float(row[0] if rules.impurity == Impurity.VARIANCE else row.sum())


def _by_cut(test: FixedTest, values: Floats, table: Floats) -> Partition:
    n_first = np.count_nonzero(values <= test.threshold)
    return Partition(test.branches, [], [], [table[1 : n_first + 1].sum(axis=0), table[n_first + 1 :].sum(axis=0)])


def _by_codes(test: FixedTest, values: Floats, table: Floats, rules: SearchRules) -> Partition:
    """A value that the user did not list gets a branch of its own or, in CART, joins one of the two."""
    row_of = dict(zip(map(int, values), table[1:], strict=True))
    groups = {branch: [code for code in branch.codes if rules.two_way or code in row_of] for branch in test.branches}
    unlisted = sorted(row_of.keys() - {code for codes in groups.values() for code in codes})

    def total(codes: list[int]) -> Floats:
        return sum((row_of[code] for code in codes if code in row_of), np.zeros(table.shape[1]))

    if rules.two_way:
        heavier = _heavier([total(codes) for codes in groups.values()], rules)
        groups[test.branches[heavier if test.other_branch is None else test.other_branch]] += unlisted
    elif rules.ways[test.feature] == Way.BY_GROUPS:
        groups[FixedBranch(None)] = unlisted
    else:
        groups.update((FixedBranch(None), [code]) for code in unlisted)
    branches = (
        list(groups) if rules.two_way else sorted(filter(groups.get, groups), key=lambda branch: min(groups[branch]))
    )
    listed = sorted((code, position) for position, branch in enumerate(branches) for code in groups[branch])
    return Partition(
        branches,
        [code for code, _ in listed],
        [position for _, position in listed],
        [total(groups[branch]) for branch in branches],
    )


def _heavier(sides: list[Floats], rules: SearchRules) -> int:
    first, second = (_weight(row, rules) for row in sides)
    return int(second > first + EPSILON * (first + second))


def _sides(test: FixedTest, division: Partition, gaps: Floats, rules: SearchRules) -> tuple[int, int]:
    """Where gaps and other values go. Unless the user has said, gaps take the side of most gain, as in a search."""
    first, second = division.tables
    choices = [[first + gaps, second], [first, second + gaps]]
    gap_branch = test.gap_branch
    if gap_branch is None and _weight(gaps, rules) > 0:
        losses = [_loss(np.array(sides), rules) for sides in choices]
        gap_branch = int(losses[1] < losses[0] - EPSILON * abs(losses[0]))
    heavier = _heavier(choices[gap_branch or 0], rules)
    return (heavier if gap_branch is None else gap_branch, heavier if test.other_branch is None else test.other_branch)


def _loss(sides: Floats, rules: SearchRules) -> float:
    """For a numeric target, less the node's own."""
    if rules.impurity == Impurity.VARIANCE:
        return -float(sum(deviation * deviation / weight for weight, deviation in sides if weight > 0))
    return float(impurities(sides, rules.impurity == Impurity.GINI) @ sides.sum(axis=1))
