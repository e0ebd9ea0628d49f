"""The ways to split a node, and how ID3 and C4.5 choose among them."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from math import log2
from typing import Any

from . import measures
from .measures import EPSILON, Counts, first_best, ranked, sides_of_cuts
from .table import Options, PlainTable, Rows, total_weight

MOST_ORDERS = 8  # of a feature's values, that grouping tries
SHARE_STEPS = 2**30  # Shares are rounded to this many steps, so that rounding errors can't reorder them.


@dataclass(frozen=True)
class ScoredSplit:
    """A way for ID3 or C4.5 to split a node, with its scores."""

    feature: int
    gain: float
    split_information: float
    threshold: float | None = None
    groups: list[list[Any]] | None = None  # the categories that lead to each branch

    @property
    def gain_ratio(self) -> float:
        return self.gain / self.split_information if self.split_information > EPSILON else 0.0


def count_by_value(table: PlainTable, rows: Rows, feature: int) -> tuple[dict[Any, list[float]], float]:
    """Return the class counts for each of a feature's values, and the weight whose value is missing."""
    counts: dict[Any, list[float]] = defaultdict(lambda: [0.0] * len(table.classes))
    for row, weight in rows:
        counts[table.columns[feature][row]][table.labels[row]] += weight
    missing = sum(counts.pop(None, []))
    return dict(counts), missing


def midpoint(low: float, high: float) -> float:
    """Return a threshold in [low, high): their middle, to 12 digits if that is precise enough."""
    middle = low / 2 + high / 2
    return next(t for t in (float(f"{middle:.12g}"), middle, low) if low <= t < high) + 0.0


def leading_classes(known: Counts, missing: float, most: int) -> list[int]:
    """Return the heaviest classes, to sort values by. Of two classes one is enough, as the other reverses its order."""
    present = [k for k, weight in enumerate(known) if weight > 0]
    return ranked(present, lambda k: known[k] / (sum(known) + missing), 1 if len(present) <= 2 else most)


def best_two_groups(counts: list[Counts], missing: float, min_leaf: float) -> list[list[int]] | None:
    """Sort the values by a class's share and cut once. Return the best two groups of positions in `counts`, if any."""
    cuts = []
    for leader in leading_classes(measures.added(*counts), missing, MOST_ORDERS):
        share = [int(value[leader] / sum(value) * SHARE_STEPS + 0.5) for value in counts]
        order = sorted(range(len(counts)), key=share.__getitem__)
        for cut, sides in enumerate(sides_of_cuts([counts[position] for position in order]), 1):
            if share[order[cut - 1]] != share[order[cut]] and min(map(sum, sides)) >= min_leaf - EPSILON:
                cuts.append((measures.gain(sides, missing), order, cut))
    if not cuts:
        return None
    _, order, cut = first_best(cuts, lambda candidate: candidate[0])
    return sorted([sorted(order[:cut]), sorted(order[cut:])])


def categorical_split(
    table: PlainTable, rows: Rows, feature: int, min_leaf: float, options: Options
) -> ScoredSplit | None:
    """Return the split with a branch for each value, or for each of two groups; None if it is not admissible."""
    counts, missing = count_by_value(table, rows, feature)
    values = [value for value in table.categories[feature] or [] if value in counts]
    groups, penalty = [[value] for value in values], 0.0
    if options.group_values and len(values) >= 2:
        positions = best_two_groups([counts[value] for value in values], missing, min_leaf)
        if positions is None:
            return None
        groups = [[values[position] for position in group] for group in positions]
        # Naming one of the ways to make two groups costs log2(their number) bits.
        penalty = log2(2 ** (len(values) - 1) - 1) / total_weight(rows)
    branches = [measures.added(*(counts[value] for value in group)) for group in groups]
    if sum(sum(branch) >= min_leaf - EPSILON for branch in branches) < 2:
        return None
    gain = measures.gain(branches, missing, _impurity(options)) - penalty
    if options.group_values and gain <= EPSILON:
        return None
    return ScoredSplit(feature, gain, measures.split_information(branches, missing), groups=groups)


def numeric_cuts(table: PlainTable, rows: Rows, feature: int, min_side: float, options: Options) -> list[ScoredSplit]:
    """List every cut that leaves `min_side` of known weight on both sides, lowest first."""
    counts, missing = count_by_value(table, rows, feature)
    values, cuts = sorted(counts), []
    for (low, high), sides in zip(pairwise(values), sides_of_cuts([counts[value] for value in values]), strict=True):
        if min(map(sum, sides)) >= min_side - EPSILON:
            gain = measures.gain(sides, missing, _impurity(options))
            cuts.append(ScoredSplit(feature, gain, measures.split_information(sides, missing), midpoint(low, high)))
    return cuts


def _impurity(options: Options) -> measures.Impurity:
    return measures.gini if options.criterion == "gini" else measures.entropy


def id3_candidate(table: PlainTable, rows: Rows, feature: int, min_leaf: float, options: Options) -> ScoredSplit | None:
    """Return a feature's split for ID3, which for numbers is the cut of highest gain."""
    if table.categories[feature] is not None:
        return categorical_split(table, rows, feature, min_leaf, options)
    cuts = numeric_cuts(table, rows, feature, min_leaf, options)
    return first_best(cuts, lambda cut: cut.gain) if cuts else None


def choose_id3(table: PlainTable, rows: Rows, min_leaf: float, options: Options) -> ScoredSplit | None:
    """Return the split of highest gain, or of highest gain ratio among those of at least average gain."""
    by_feature = (id3_candidate(table, rows, feature, min_leaf, options) for feature in range(len(table.names)))
    candidates = [split for split in by_feature if split is not None]
    if not candidates:
        return None
    if options.criterion == "gain_ratio":
        mean = sum(split.gain for split in candidates) / len(candidates)
        best = first_best([s for s in candidates if s.gain >= mean - EPSILON], lambda s: s.gain_ratio)
    else:
        best = first_best(candidates, lambda split: split.gain)
    return best if best.gain >= options.min_gain - EPSILON else None


def c45_candidate(table: PlainTable, rows: Rows, feature: int, min_leaf: float, options: Options) -> ScoredSplit | None:
    """Return a feature's split for C4.5. A cut needs larger sides than in ID3, and pays a penalty."""
    if table.categories[feature] is not None:
        return categorical_split(table, rows, feature, min_leaf, options)
    known = sum(weight for row, weight in rows if table.columns[feature][row] is not None)
    n_classes = len({table.labels[row] for row, _ in table.rows})
    min_side = 0.1 * known / n_classes
    min_side = min_leaf if min_side <= min_leaf + EPSILON else min(min_side, 25)
    cuts = numeric_cuts(table, rows, feature, min_side, options)
    if not cuts:
        return None
    best = first_best(cuts, lambda cut: cut.gain)
    # Picking one cut among many costs log2(their number) bits.
    gain = best.gain - log2(len(cuts)) / total_weight(rows)
    return replace(best, gain=gain) if gain > EPSILON else None


def choose_c45(
    table: PlainTable, rows: Rows, min_leaf: float, options: Options, table_weight: float
) -> ScoredSplit | None:
    """Return the split of highest gain ratio among those whose gain is about average or better."""
    by_feature = (c45_candidate(table, rows, feature, min_leaf, options) for feature in range(len(table.names)))
    candidates = [split for split in by_feature if split is not None]
    # A feature with very many values has an inflated gain, which would raise the average.
    many_valued = [
        categories is not None and len(categories) >= 0.3 * table_weight - EPSILON for categories in table.categories
    ]
    gains = [split.gain for split in candidates if all(many_valued) or not many_valued[split.feature]]
    if not gains:
        return None
    needed = sum(gains) / len(gains) - 0.001
    best = first_best([split for split in candidates if split.gain >= needed], lambda split: split.gain_ratio)
    return best if best.gain_ratio > EPSILON else None
