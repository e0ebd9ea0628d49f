"""Improves a best-first tree: try another test, finish the tree under it, and keep the better tree."""

from dataclasses import replace

from .cart import Grower
from .measures import EPSILON, Counts, first_best, ranked
from .table import Options, Table
from .tree import Node, least_cost, leaves, top_down
from .two_way import Division, best_gain, count_table, divisions, large_enough, weight_of

FEATURES_AT_ROOT = 24
FEATURES_BELOW = 4
TRIALS_FINISHED = 6
LEVELS_REVISED = 4
FEW_CATEGORIES = 10


def _cost(counts: Counts, grower: Grower) -> float:
    return 0.0 if grower.options.regression or grower.options.risk else least_cost(counts, grower.table)


def objective(top: Node, grower: Grower) -> float:
    """Add up the leaves' losses and, where errors count, their costs."""
    return sum(leaf.loss + _cost(leaf.counts, grower) for leaf in leaves(top))


def charged_objective(top: Node, grower: Grower) -> float:
    return objective(top, grower) + sum(node.charge for node in top_down(top))


def revise(root: Node, budget: int, table: Table, options: Options) -> None:
    grower = Grower(table, options, root)
    pending = [(root, budget)]
    for node, n_leaves in pending:
        if node.children and node.depth < LEVELS_REVISED:
            for trial in _shortlist(node, n_leaves, grower):
                _try(trial, node, n_leaves, grower)
            for trial in _childrens_cuts(node, grower):
                _try(trial, node, n_leaves, grower)
            pending += [(child, len(leaves(child))) for child in node.children]


def _grown(trial: Division, node: Node, budget: int, grower: Grower) -> Node:
    rival = replace(node)
    grower.split(rival, trial)
    grower.best_first(rival, budget)
    return rival


def _try(trial: Division, node: Node, budget: int, grower: Grower) -> None:
    rival, margin = _grown(trial, node, budget, grower), EPSILON * node.loss
    if (
        charged_objective(rival, grower) < charged_objective(node, grower) - margin
        and objective(rival, grower) <= objective(node, grower) + margin
    ):
        vars(node).update(vars(rival))


def _shortlist(node: Node, budget: int, grower: Grower) -> list[Division]:
    table, margin = grower.table, EPSILON * node.loss

    def improvement(division: Division) -> float:
        return division.gain - sum(_cost(side, grower) for side in division.sides)

    trials = []
    n_features = FEATURES_BELOW if node.depth else FEATURES_AT_ROOT
    offers = [offer for offer in grower.offers(node) if not _may_be_chance(offer, node, table)]
    for offer in ranked(offers, lambda offer: offer.score, n_features, margin):
        candidates = divisions(node, offer.feature, table, grower.options)
        if not grower.gains_enough(best := first_best(candidates, improvement, margin), node):
            continue
        place = _middle(large_enough(node, offer.feature, table, grower.options), node, table)
        middle = _best_of([cut for cut in candidates if place and cut.place == place], node, grower)
        trials += [best] + [each for each in middle if budget > 2 and each is not best]
    if budget <= 2 or len(trials) <= TRIALS_FINISHED:
        return trials
    promise = [-charged_objective(_grown(trial, node, 3, grower), grower) for trial in trials]
    return [trials[i] for i in ranked(range(len(trials)), promise.__getitem__, TRIALS_FINISHED, margin)]


def _may_be_chance(offer: Division, node: Node, table: Table) -> bool:
    """Many categories save more errors by chance than they are charged, so they must earn a trial."""
    is_unordered = table.spaces[offer.feature] is not None and offer.feature not in table.ordered
    return is_unordered and offer.score < 0 and len(count_table(node, offer.feature, table)) > FEW_CATEGORIES


def _best_of(cuts: list[Division], node: Node, grower: Grower) -> list[Division]:
    """List the best of the cuts at one place, if there is one and it gains enough."""
    return [best] if cuts and grower.gains_enough(best := best_gain(cuts, node), node) else []


def _middle(candidates: list[Division], node: Node, table: Table) -> tuple[float, float] | None:
    """Where no cut gains anything alone, as in XOR, the best one is chance and the middle a better guess."""
    cuts = [division for division in candidates if division.place]
    if not cuts:
        return None
    gaps = weight_of(count_table(node, cuts[0].feature, table).get(None, [0.0]), table)

    def evenness(cut: Division) -> float:
        lower, upper = (weight_of(side, table) - gaps * (i == cut.gap_child) for i, side in enumerate(cut.sides))
        return -abs(lower - upper)

    return first_best(cuts, evenness, EPSILON * sum(node.counts)).place


def _childrens_cuts(node: Node, grower: Grower) -> list[Division]:
    trials = []
    for child in node.children:
        is_scale = child.feature in grower.table.ordered and child.groups
        threshold = len(child.groups[0]) - 1 if is_scale else child.threshold
        if threshold is not None:
            candidates = divisions(node, child.feature, grower.table, grower.options)
            cuts = [cut for cut in candidates if cut.place and cut.place[0] <= threshold < cut.place[1]]
            trials += _best_of(cuts, node, grower)
    return trials
