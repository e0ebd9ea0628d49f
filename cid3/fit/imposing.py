"""Gives the root the tests that the user has fixed, before the search takes over."""

import math
from typing import NamedTuple

import numpy as np

from cid3._growth.grower import Grower, OpenNodes
from cid3._split import Impurity, Way, impurities
from cid3._typing import Floats
from cid3.errors import brief
from cid3.fit.rules import SearchRules
from cid3.fit.top import FixedBranch, FixedTest
from cid3.tree import EPSILON


class Division(NamedTuple):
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
            _by_cut(test, values, table) if not math.isnan(test.threshold) else _by_values(test, values, table, rules)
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


def _by_cut(test: FixedTest, values: Floats, table: Floats) -> Division:
    n_first = np.count_nonzero(values <= test.threshold)
    return Division(test.branches, [], [], [table[1 : n_first + 1].sum(axis=0), table[n_first + 1 :].sum(axis=0)])


def _by_values(test: FixedTest, values: Floats, table: Floats, rules: SearchRules) -> Division:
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
    return Division(
        branches,
        [code for code, _ in listed],
        [position for _, position in listed],
        [total(groups[branch]) for branch in branches],
    )


def _heavier(sides: list[Floats], rules: SearchRules) -> int:
    first, second = (_weight(row, rules) for row in sides)
    return int(second > first + EPSILON * (first + second))


def _sides(test: FixedTest, division: Division, gaps: Floats, rules: SearchRules) -> tuple[int, int]:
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
