"""Stratified random draws. They come from a hash, so that plain Python and any NumPy give the same ones."""

import numpy as np

from cid3._typing import Array, Ints, Mask


def _mix(state: Array) -> Array:
    """SplitMix64's output function (Steele, Lea and Flood, 2014)."""
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(state ^ state >> np.uint64(31))


def row_hashes(start: int, n_rows: int, seed: int) -> Array:
    """For the rows from position `start`. They are all different."""
    steps = np.arange(start + 1, start + n_rows + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return _mix(_mix(np.array([seed], np.uint64)) + steps)


def by_class_and_hash(labels: Array, hashes: Array) -> Array:
    shuffled = np.argsort(hashes)
    return shuffled[np.argsort(labels[shuffled].astype(np.uint16), kind="stable")]


def _shuffled_by_class(labels: Ints, seed: int) -> Array:
    return by_class_and_hash(labels, row_hashes(0, len(labels), seed))


def draw_folds(labels: Ints, n_folds: int, seed: int) -> Ints:
    """Deal the rows to the folds in turn, class after class."""
    folds = np.empty(len(labels), np.int32)
    folds[_shuffled_by_class(labels, seed)] = np.arange(len(labels)) % n_folds
    return folds


def draw_validation(labels: Ints, fraction: float, seed: int) -> Mask:
    """Hold out that share of each class, rounded, but never a class's last row."""
    order = _shuffled_by_class(labels, seed)
    held_out = np.zeros(len(labels), bool)
    start = 0
    for size in np.bincount(labels).tolist():
        held_out[order[start : start + max(min(int(size * fraction + 0.5), size - 1), 0)]] = True
        start += size
    return held_out
