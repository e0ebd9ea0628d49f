"""Reads `fit`'s `top`: the tests that the user has fixed, as a nested dict with `...` where growth goes on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

from cid3.errors import Message, Option, brief, some
from cid3.model.parameters import Settings
from cid3.table import dates
from cid3.table.dict_keys import Side, feature_and_branches, number_and_type, side_key, sides_of, threshold_keys
from cid3.table.precision import threshold_for
from cid3.table.schema import Feature, Schema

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
