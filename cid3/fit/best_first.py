"""Grows to a budget of leaves by always making the split that scores best."""

import heapq
import itertools
from collections.abc import Callable, Iterable
from typing import Generic, Protocol, TypeVar


class Scored(Protocol):
    @property
    def score(self) -> float: ...


T = TypeVar("T", bound=Scored)


def best_first(first: T, n_leaves: int, tolerance: float, offers_below: Callable[[T], Iterable[T]]) -> list[T]:
    """The tests that are made, `first` first. `offers_below` gives the best split of each child that has one."""
    return grow_best_first([first], n_leaves - 1, tolerance, offers_below)


def grow_best_first(
    offers: Iterable[T], n_tests: int, tolerance: float, offers_below: Callable[[T], Iterable[T]]
) -> list[T]:
    """The same from the best splits of several leaves."""
    tests: list[T] = []
    waiting = _Offers[T](tolerance)
    while len(tests) < n_tests:
        for offer in offers_below(tests[-1]) if tests else offers:
            waiting.add(offer)
        if (best := waiting.take_best()) is None:
            break
        tests.append(best)
    return tests


class _Offers(Generic[T]):
    """Gives up the oldest of the offers that are tied with the best."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._ages = itertools.count()
        # Small nodes often score exactly alike, so the heap holds each score once.
        self._negated_scores: list[float] = []
        self._by_score: dict[float, list[tuple[int, T]]] = {}

    def add(self, offer: T) -> None:
        if -offer.score not in self._by_score:
            heapq.heappush(self._negated_scores, -offer.score)
        heapq.heappush(self._by_score.setdefault(-offer.score, []), (next(self._ages), offer))

    def take_best(self) -> T | None:
        scores, by_score = self._negated_scores, self._by_score
        if not scores:
            return None
        tied = [heapq.heappop(scores)]
        while scores and scores[0] <= tied[0] + self._tolerance:
            tied.append(heapq.heappop(scores))
        _, best = heapq.heappop(by_score[min(tied, key=lambda score: by_score[score][0][0])])
        for score in tied:
            if by_score[score]:
                heapq.heappush(scores, score)
            else:
                del by_score[score]
        return best
