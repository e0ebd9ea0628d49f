"""Random draws of rows, and the folds of cross-validation.

A *cell* is the rows with equal features, and *copies* have an equal target too. `sizes` counts the copies of each
distinct row, by (features, target, class).
"""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from itertools import pairwise
from math import ceil, gcd, prod
from statistics import mean
from typing import Any, TypeVar

from .table import Options, PlainTable, Rows, total_weight

T = TypeVar("T")

FEWEST_CELLS = 30


def _mix(state: int) -> int:
    """Hash an integer with SplitMix64's output function (Steele, Lea and Flood, 2014)."""
    state %= 2**64
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return state ^ state >> 31


def shuffled_by_class(items: Sequence[T], labels: Sequence[int], options: Options) -> list[T]:
    """Sort the items by class, and within a class by a hash of the seed and their position."""
    start = _mix(random.getrandbits(32) if options.random_state is None else options.random_state)
    order = sorted(range(len(items)), key=lambda i: (labels[i], _mix(start + (i + 1) * 0x9E3779B97F4A7C15)))
    return [items[i] for i in order]


def deal(table: PlainTable, options: Options) -> list[tuple[Rows, Rows]]:
    """Return each fold's training rows and held-out rows."""
    if isinstance(options.cv, list):
        folds = [(_listed(table, training), _listed(table, held_out)) for training, held_out in options.cv]
        return [fold for fold in folds if all(fold)]
    units = observations(table)
    units = shuffled_by_class(units, [table.labels[unit[0][0]] for unit in units], options)
    n_folds = min(options.cv, len(units))
    return [
        (_joined([unit for i, unit in enumerate(units) if i % n_folds != fold]), _joined(units[fold::n_folds]))
        for fold in range(n_folds)
    ]


def training_share(table: PlainTable, options: Options) -> float:
    """Return the share of the table's weight that a fold's tree is grown on."""
    if not isinstance(options.cv, list):
        return 1 - 1 / options.cv
    weights = [total_weight(_listed(table, training)) for training, _ in options.cv]
    return mean(filter(None, weights)) / total_weight(table.rows)


def _listed(table: PlainTable, rows: list[int]) -> Rows:
    """Return the rows that a splitter lists, each weighted by how often it is listed."""
    times = Counter(rows)
    return [(row, weight * times[row]) for row, weight in table.rows if row in times]


def _joined(units: list[Rows]) -> Rows:
    weights = defaultdict[int, float](float)
    for unit in units:
        for row, weight in unit:
            weights[row] += weight
    return sorted(weights.items())


def observations(table: PlainTable) -> list[Rows]:
    """List the units that are dealt to the folds: each is a group of rows, a single row, or a part of one."""
    if table.groups is not None:
        return _grouped(table, [table.groups[row] for row, _ in table.rows])
    targets: Sequence[float] = table.targets or table.labels
    keys = [(tuple(column[row] for column in table.columns), targets[row], table.labels[row]) for row, _ in table.rows]
    sizes = Counter(keys)
    if _copies_matter(sizes):
        if not _are_by_chance(sizes, table):
            return _grouped(table, [cell for cell, _, _ in keys])
        multiples = _multiples(sizes)
        if max(multiples.values()) > 1:  # A class was repeated whole, so each of its rows goes with its repeats.
            seen, runs = Counter[Any](), []
            for key in keys:
                runs.append((key, seen[key] % (sizes[key] // multiples[key[2]])))
                seen[key] += 1
            return _grouped(table, runs)
    pieces = _pieces(table, keys)
    return [[(row, weight / n)] for (row, weight), n in zip(table.rows, pieces, strict=True) for _ in range(n)]


def _grouped(table: PlainTable, groups: Sequence[Hashable]) -> list[Rows]:
    members = defaultdict[Hashable, Rows](list)
    for group, item in zip(groups, table.rows, strict=True):
        members[group].append(item)
    return list(members.values())


def _pieces(table: PlainTable, keys: list[Any]) -> list[int]:
    """Return how many parts each row is dealt in: 1, unless the weights are counts of rows."""
    weights = [table.sample_weights[row] for row, _ in table.rows]
    counts, sizes = [max(round(weight), 1) for weight in weights], Counter[Any]()
    for key, count in zip(keys, counts, strict=True):
        sizes[key] += count
    are_distinct, are_heavy = len(sizes) == len(keys), sum(weights) / len(weights) >= 5
    is_tabulated = (are_distinct and (weights == counts or are_heavy)) or (are_heavy and len(keys) <= 200)
    follow_class = len({(key[2], w) for key, w in zip(keys, weights, strict=True)}) == len(_by_class(sizes))
    if (follow_class and len(keys) >= FEWEST_CELLS) or not (is_tabulated and _are_by_chance(sizes, table)):
        return [1] * len(keys)
    multiples = _multiples(sizes)
    counts = [ceil(count / multiples[key[2]]) for key, count in zip(keys, counts, strict=True)]
    lump = max(ceil((sum(counts) - len(counts)) / 2**18), 1)
    return [ceil(count / lump) for count in counts]


def _by_class(sizes: Counter[Any]) -> dict[int, list[int]]:
    by_class = defaultdict[int, list[int]](list)
    for (_, _, label), size in sizes.items():
        by_class[label].append(size)
    return by_class


def _copies_matter(sizes: Counter[Any]) -> bool:
    """Return whether copies are common enough, in the table or in one class, to mislead cross-validation."""
    for part in (list(sizes.values()), *_by_class(sizes).values()):
        copied, extra = sum(size > 1 for size in part), sum(part) - len(part)
        are_common = 10 * copied >= len(part) or (100 * copied >= len(part) and 2 * extra >= len(part))
        if are_common and copied >= 5 and extra >= 20:
            return True
    return False


def _has_oversampled_class(sizes: Counter[Any]) -> bool:
    """Return whether nearly every row of one class has copies, while many of a comparable class have none."""
    classes = [own for own in _by_class(sizes).values() if len(own) >= FEWEST_CELLS]
    saturated = [sum(own) for own in classes if 20 * own.count(1) <= len(own)]
    varied = [sum(own) for own in classes if 4 * own.count(1) >= len(own)]
    return any(size <= 2 * other for size in saturated for other in varied)


def _multiples(sizes: Counter[Any]) -> dict[int, int]:
    """Return for each class the number of times that its rows seem to have been repeated whole."""
    multiples = {}
    for label, own in _by_class(sizes).items():
        is_sample = len(own) >= FEWEST_CELLS and len(set(own)) >= 4
        multiples[label] = gcd(*own) if is_sample and (gcd(*own) < 5 or 1 in sizes.values()) else 1
    return multiples


def _are_by_chance(sizes: Counter[Any], table: PlainTable) -> bool:
    """Return whether independent draws would give this many copies, because the table has few possible cells."""
    cells = defaultdict[Any, list[int]](list)
    for (cell, _, _), size in sizes.items():
        cells[cell].append(size)
    by_column = list(zip(zip(*cells, strict=True), table.categories, strict=True))
    is_look_up = any(categories is not None and len(set(values)) == len(cells) for values, categories in by_column)
    if _has_oversampled_class(sizes):
        return False
    if len(cells) == 1 or (sizes.total() >= 5 * len(cells) and (len(cells) < FEWEST_CELLS or is_look_up)):
        return True
    n_repeated = sum(sum(own) > 1 for own in cells.values())
    n_mixed = sum(len(own) > 1 for own in cells.values())
    if n_mixed >= 0.25 * (1 - _agreement([target for _, target, _ in sizes])) * n_repeated:
        return True
    chance = prod(max(_agreement(values), _even_chance(values, categories)) for values, categories in by_column)
    return 2 * len(cells) ** 2 * chance >= n_repeated


def _agreement(values: Collection[Any]) -> float:
    """Return the chance that two of the values are equal."""
    return sum(n * (n - 1) for n in Counter(values).values()) / (len(values) * (len(values) - 1))


def _even_chance(values: Collection[Any], categories: list[Any] | None) -> float:
    """Return the chance that two even draws agree, from the categories or from a grid as fine as the numbers."""
    if categories is not None:
        return 1 / len(set(values))
    halves: list[float] = [value / 2 for value in sorted(set(values) - {None})]
    step = min((high - low for low, high in pairwise(halves)), default=0)
    return 1 / ((halves[-1] - halves[0]) / step + 1) if step else 0
