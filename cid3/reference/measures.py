"""The formulas, and the rule for ties. `counts` is always a list with one weight for each class."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from math import log2
from typing import TypeAlias, TypeVar

# Scores, weights and shares closer than this are tied.
EPSILON = 1e-9

Counts: TypeAlias = Sequence[float]
Impurity: TypeAlias = Callable[[Counts], float]
T = TypeVar("T")


def entropy(counts: Counts) -> float:
    """Return the entropy of the classes, in bits."""
    total = sum(counts)
    return sum(count / total * log2(total / count) for count in counts if count > 0) + 0.0


def gini(counts: Counts) -> float:
    """Return the Gini impurity of the classes."""
    total = sum(counts)
    return 1 - sum((count / total) ** 2 for count in counts)


def error(counts: Counts) -> float:
    """Return the weight that a leaf gets wrong: all but the largest class."""
    return sum(sorted(counts)[:-1])


def added(*tables: Counts) -> list[float]:
    """Add up lists of counts, class by class."""
    return [sum(weights) for weights in zip(*tables, strict=True)]


def sides_of_cuts(ordered: Sequence[Counts]) -> list[tuple[Counts, Counts]]:
    """Return the total counts before and after each place where a list of counts can be cut in two."""
    after = list(accumulate(reversed(ordered), added))[::-1]
    return list(zip(accumulate(ordered, added), after[1:], strict=False))


def gain(branches: Sequence[Counts], missing: float, impurity: Impurity = entropy) -> float:
    """Return the fall in impurity among the rows whose value is known, times their share of the node."""
    known = sum(map(sum, branches))
    after = sum(sum(branch) / known * impurity(branch) for branch in branches)
    return known / (known + missing) * max(impurity(added(*branches)) - after, 0.0)


def split_information(branches: Sequence[Counts], missing: float) -> float:
    """Return the entropy of the branches' weights, with the missing weight as one more branch."""
    return entropy([*map(sum, branches), missing])


def first_best(candidates: Sequence[T], score: Callable[[T], float], margin: float = EPSILON) -> T:
    """Return the first candidate within `margin` of the highest score. This is the rule for all ties."""
    highest = max(map(score, candidates))
    return next(candidate for candidate in candidates if score(candidate) >= highest - margin)


def ranked(candidates: Sequence[T], score: Callable[[T], float], how_many: int, margin: float = EPSILON) -> list[T]:
    """Return the best `how_many` candidates, best first."""
    waiting, chosen = list(candidates), list[T]()
    while waiting and len(chosen) < how_many:
        chosen.append(first_best(waiting, score, margin))
        waiting.remove(chosen[-1])
    return chosen
