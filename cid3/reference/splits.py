"""The ways to split a node, and how ID3 and C4.5 choose among them."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from math import log2
from typing import Any

from . import measures
from .grouping import group_values, grouping_penalty
from .measures import EPSILON, Counts, first_best
from .table import Options, Rows, Table


@dataclass(frozen=True)
class Split:
    feature: int
    gain: float
    split_information: float
    threshold: float | None = None
    groups: list[list[Any]] | None = None  # the categories that lead to each branch

    @property
    def gain_ratio(self) -> float:
        return self.gain / self.split_information if self.split_information > EPSILON else 0.0


def tally(table: Table, rows: Rows, feature: int) -> tuple[dict[Any, list[float]], float]:
    """The class counts for each of a feature's values, and the weight whose value is missing."""
    counts: dict[Any, list[float]] = defaultdict(lambda: [0.0] * len(table.classes))
    for row, weight in rows:
        counts[table.columns[feature][row]][table.labels[row]] += weight
    missing = sum(counts.pop(None, []))
    return dict(counts), missing


def midpoint(low: float, high: float) -> float:
    middle = low / 2 + high / 2
    return next(t for t in (float(f"{middle:.12g}"), middle, low) if low <= t < high) + 0.0


def categorical_split(table: Table, rows: Rows, feature: int, min_leaf: float, options: Options) -> Split | None:
    counts, missing = tally(table, rows, feature)
    values = [value for value in table.spaces[feature] or [] if value in counts]
    branches: list[Counts] = [counts[value] for value in values]
    groups, penalty = [[value] for value in values], 0.0
    if options.group_values and len(values) >= 2:
        positions = group_values(branches, missing, min_leaf)
        if positions is None:
            return None
        penalty = grouping_penalty(len(values), sum(weight for _, weight in rows))
        groups = [[values[position] for position in group] for group in positions]
        branches = [measures.added(*(counts[value] for value in group)) for group in groups]
    if sum(sum(branch) >= min_leaf - EPSILON for branch in branches) < 2:
        return None
    gain = measures.gain(branches, missing, _impurity(options)) - penalty
    if options.group_values and gain <= EPSILON:
        return None
    return Split(feature, gain, measures.split_information(branches, missing), groups=groups)


def numeric_cuts(table: Table, rows: Rows, feature: int, min_side: float, options: Options) -> list[Split]:
    """Every cut that leaves `min_side` of known weight on both sides, lowest first."""
    counts, missing = tally(table, rows, feature)
    values = sorted(counts)
    lefts = list(accumulate((counts[value] for value in values), measures.added))
    rights = list(accumulate((counts[value] for value in reversed(values)), measures.added))[::-1]
    return [
        Split(
            feature,
            measures.gain([left, right], missing, _impurity(options)),
            measures.split_information([left, right], missing),
            threshold=midpoint(low, high),
        )
        for (low, high), left, right in zip(pairwise(values), lefts, rights[1:], strict=False)
        if min(sum(left), sum(right)) >= min_side - EPSILON
    ]


def _impurity(options: Options) -> measures.Impurity:
    return measures.gini if options.criterion == "gini" else measures.entropy


def id3_candidate(table: Table, rows: Rows, feature: int, min_leaf: float, options: Options) -> Split | None:
    if table.spaces[feature] is not None:
        return categorical_split(table, rows, feature, min_leaf, options)
    cuts = numeric_cuts(table, rows, feature, min_leaf, options)
    return first_best(cuts, lambda cut: cut.gain) if cuts else None


def choose_id3(table: Table, rows: Rows, min_leaf: float, options: Options) -> Split | None:
    offers = (id3_candidate(table, rows, feature, min_leaf, options) for feature in range(len(table.names)))
    candidates = [split for split in offers if split is not None]
    if not candidates:
        return None
    if options.criterion == "gain_ratio":
        mean = sum(split.gain for split in candidates) / len(candidates)
        best = first_best([s for s in candidates if s.gain >= mean - EPSILON], lambda s: s.gain_ratio)
    else:
        best = first_best(candidates, lambda split: split.gain)
    return best if best.gain >= options.min_gain - EPSILON else None


def c45_candidate(table: Table, rows: Rows, feature: int, min_leaf: float, options: Options) -> Split | None:
    if table.spaces[feature] is not None:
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
    gain = best.gain - log2(len(cuts)) / sum(weight for _, weight in rows)
    return replace(best, gain=gain) if gain > EPSILON else None


def choose_c45(table: Table, rows: Rows, min_leaf: float, options: Options, table_weight: float) -> Split | None:
    offers = (c45_candidate(table, rows, feature, min_leaf, options) for feature in range(len(table.names)))
    candidates = [split for split in offers if split is not None]
    many_valued = [space is not None and len(space) >= 0.3 * table_weight - EPSILON for space in table.spaces]
    gains = [split.gain for split in candidates if all(many_valued) or not many_valued[split.feature]]
    if not gains:
        return None
    needed = sum(gains) / len(gains) - 0.001
    best = first_best([split for split in candidates if split.gain >= needed], lambda split: split.gain_ratio)
    return best if best.gain_ratio > EPSILON else None
