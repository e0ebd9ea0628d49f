"""The formulas. `counts` is a list with one weight for each class."""

from collections.abc import Callable, Sequence
from math import log2
from typing import TypeAlias, TypeVar

# Scores, weights and shares closer than this are tied.
EPSILON = 1e-9

Counts: TypeAlias = Sequence[float]
Impurity: TypeAlias = Callable[[Counts], float]
T = TypeVar("T")


def entropy(counts: Counts) -> float:
    total = sum(counts)
    return sum(count / total * log2(total / count) for count in counts if count > 0) + 0.0


def gini(counts: Counts) -> float:
    total = sum(counts)
    return 1 - sum((count / total) ** 2 for count in counts)


def error(counts: Counts) -> float:
    """The weight that a leaf gets wrong: all but the largest class."""
    return sum(sorted(counts)[:-1])


def added(*tables: Counts) -> list[float]:
    return [sum(weights) for weights in zip(*tables, strict=True)]


def gain(branches: Sequence[Counts], missing: float, impurity: Impurity = entropy) -> float:
    """The fall in impurity among the rows whose value is known, times their share of the node."""
    known = sum(map(sum, branches))
    after = sum(sum(branch) / known * impurity(branch) for branch in branches)
    return known / (known + missing) * max(impurity(added(*branches)) - after, 0.0)


def split_information(branches: Sequence[Counts], missing: float) -> float:
    return entropy([*map(sum, branches), missing])


def first_best(candidates: Sequence[T], score: Callable[[T], float], margin: float = EPSILON) -> T:
    """The tie rule: the first candidate within `margin` of the highest score."""
    highest = max(map(score, candidates))
    return next(candidate for candidate in candidates if score(candidate) >= highest - margin)


def ranked(candidates: Sequence[T], score: Callable[[T], float], how_many: int, margin: float = EPSILON) -> list[T]:
    """The best few, best first."""
    waiting, chosen = list(candidates), list[T]()
    while waiting and len(chosen) < how_many:
        chosen.append(first_best(waiting, score, margin))
        waiting.remove(chosen[-1])
    return chosen
