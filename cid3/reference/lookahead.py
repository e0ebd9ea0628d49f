"""Improves a best-first tree: try another test, finish the tree under it, and keep the better tree."""

from dataclasses import replace

from .cart import CARTGrower
from .measures import EPSILON, Counts, first_best, ranked
from .table import Options, PlainTable
from .tree import PlainNode, least_cost, leaves, top_down
from .two_way import TwoWaySplit, admissible_splits, best_gain, count_table, large_enough, weight_of

FEATURES_AT_ROOT = 24
FEATURES_BELOW = 4
TRIALS_FINISHED = 6
LEVELS_REVISED = 4
FEW_CATEGORIES = 10


def _cost(counts: Counts, grower: CARTGrower) -> float:
    """Return what a leaf's mistakes cost, or 0 where the objective leaves them out."""
    return 0.0 if grower.options.regression or grower.options.risk else least_cost(counts, grower.table)


def objective(top: PlainNode, grower: CARTGrower) -> float:
    """Add up the leaves' losses and, where errors count, their costs."""
    return sum(leaf.loss + _cost(leaf.counts, grower) for leaf in leaves(top))


def charged_objective(top: PlainNode, grower: CARTGrower) -> float:
    """Return the objective plus the charges of the tests."""
    return objective(top, grower) + sum(node.charge for node in top_down(top))


def revise(root: PlainNode, budget: int, table: PlainTable, options: Options) -> None:
    """Try other tests at each node of the top levels, root first, within the leaves that the node has."""
    grower = CARTGrower(table, options, root)
    pending = [(root, budget)]
    for node, n_leaves in pending:
        if node.children and node.depth < LEVELS_REVISED:
            for trial in _shortlist(node, n_leaves, grower):
                _try(trial, node, n_leaves, grower)
            for trial in _childrens_cuts(node, grower):
                _try(trial, node, n_leaves, grower)
            pending += [(child, len(leaves(child))) for child in node.children]


def _grown(trial: TwoWaySplit, node: PlainNode, budget: int, grower: CARTGrower) -> PlainNode:
    """Return a copy of the node with the trial as its test, grown best first to `budget` leaves."""
    rival = replace(node)
    grower.apply(rival, trial)
    grower.best_first(rival, budget)
    return rival


def _try(trial: TwoWaySplit, node: PlainNode, budget: int, grower: CARTGrower) -> None:
    """Replace the node's subtree with the one that a trial grows into, if that is better."""
    rival, margin = _grown(trial, node, budget, grower), EPSILON * node.loss
    if (
        charged_objective(rival, grower) < charged_objective(node, grower) - margin
        and objective(rival, grower) <= objective(node, grower) + margin
    ):
        vars(node).update(vars(rival))


def _shortlist(node: PlainNode, budget: int, grower: CARTGrower) -> list[TwoWaySplit]:
    """List the tests to try at a node: the most improving split and the middle cut of each leading feature."""
    table, margin = grower.table, EPSILON * node.loss

    def improvement(split: TwoWaySplit) -> float:
        return split.gain - sum(_cost(side, grower) for side in split.sides)

    trials = []
    n_features = FEATURES_BELOW if node.depth else FEATURES_AT_ROOT
    winners = [split for split in grower.best_splits(node) if not _may_be_chance(split, node, table)]
    for winner in ranked(winners, lambda split: split.score, n_features, margin):
        candidates = admissible_splits(node, winner.feature, table, grower.options)
        best = first_best(candidates, improvement, margin)
        if not grower.gains_enough(best, node):
            continue
        neighbours = _middle(large_enough(node, winner.feature, table, grower.options), node, table)
        middle = _best_of([cut for cut in candidates if neighbours and cut.neighbours == neighbours], node, grower)
        trials += [best] + [each for each in middle if budget > 2 and each is not best]
    if budget <= 2 or len(trials) <= TRIALS_FINISHED:
        return trials
    promise = [-charged_objective(_grown(trial, node, 3, grower), grower) for trial in trials]
    return [trials[i] for i in ranked(range(len(trials)), promise.__getitem__, TRIALS_FINISHED, margin)]


def _may_be_chance(split: TwoWaySplit, node: PlainNode, table: PlainTable) -> bool:
    """Return whether a split of many categories scores below 0. Such splits save errors by chance alone."""
    is_unordered = table.categories[split.feature] is not None and split.feature not in table.ordered
    return is_unordered and split.score < 0 and len(count_table(node, split.feature, table)) > FEW_CATEGORIES


def _best_of(cuts: list[TwoWaySplit], node: PlainNode, grower: CARTGrower) -> list[TwoWaySplit]:
    """List the best of the cuts between the same two values, if there is one and it gains enough."""
    return [best] if cuts and grower.gains_enough(best := best_gain(cuts, node), node) else []


def _middle(candidates: list[TwoWaySplit], node: PlainNode, table: PlainTable) -> tuple[float, float] | None:
    """Return the two values around the most even cut. Where no cut gains alone, as in XOR, it is the best guess."""
    cuts = [split for split in candidates if split.neighbours]
    if not cuts:
        return None
    gaps = weight_of(count_table(node, cuts[0].feature, table).get(None, [0.0]), table)

    def evenness(cut: TwoWaySplit) -> float:
        lower, upper = (weight_of(side, table) - gaps * (i == cut.gap_child) for i, side in enumerate(cut.sides))
        return -abs(lower - upper)

    return first_best(cuts, evenness, EPSILON * sum(node.counts)).neighbours


def _childrens_cuts(node: PlainNode, grower: CARTGrower) -> list[TwoWaySplit]:
    """List the cuts that a node's children test, as trials at the node itself."""
    trials = []
    for child in node.children:
        is_scale = child.feature in grower.table.ordered and child.groups
        threshold = len(child.groups[0]) - 1 if is_scale else child.threshold
        if threshold is not None:
            candidates = admissible_splits(node, child.feature, grower.table, grower.options)
            cuts = [cut for cut in candidates if cut.neighbours and cut.neighbours[0] <= threshold < cut.neighbours[1]]
            trials += _best_of(cuts, node, grower)
    return trials
