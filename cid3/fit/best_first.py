"""Grows a tree to a budget of leaves by always making the split that scores best."""

import heapq
import itertools
from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar


class Scored(Protocol):
    @property
    def score(self) -> float: ...


T = TypeVar("T", bound=Scored)


def best_first(first: T, n_leaves: int, tolerance: float, splits_below: Callable[[T], Iterable[T]]) -> list[T]:
    """List the splits that best-first growth makes, from the root's `first` one, until it has `n_leaves`."""
    return grow_best_first([first], n_leaves - 1, tolerance, splits_below)


def grow_best_first(
    candidates: Iterable[T], n_splits: int, tolerance: float, splits_below: Callable[[T], Iterable[T]]
) -> list[T]:
    """List up to `n_splits` splits in the order that they are made, starting from each leaf's best candidate.

    `splits_below` gives the best split of each child that has one. Of scores within `tolerance`, the oldest wins.
    """
    made: list[T] = []
    ages = itertools.count()
    # Small nodes often score exactly alike, so the heap holds each negated score once, with a queue of its own.
    heap: list[float] = []
    queues: dict[float, list[tuple[int, T]]] = {}
    while len(made) < n_splits:
        for split in splits_below(made[-1]) if made else candidates:
            if -split.score not in queues:
                heapq.heappush(heap, -split.score)
            heapq.heappush(queues.setdefault(-split.score, []), (next(ages), split))
        if not heap:
            break
        tied = [heapq.heappop(heap)]
        while heap and heap[0] <= tied[0] + tolerance:
            tied.append(heapq.heappop(heap))
        oldest = min(tied, key=lambda key: queues[key][0][0])
        made.append(heapq.heappop(queues[oldest])[1])
        for key in tied:
            if queues[key]:
                heapq.heappush(heap, key)
            else:
                del queues[key]
    return made
