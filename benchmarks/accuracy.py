"""Five-fold accuracy and tree size on eight public tables.

A row's fold is np.random.default_rng(0).permutation(rows) % 5. A table's figures are the means over its
folds; the last line has their mean accuracy and the geometric mean of their leaves.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from measuring import TABLES, machine, print_table, public_table

from cid3 import C45Classifier, ID3Classifier

N_FOLDS = 5
SEEDS = [0, 1, 2]
CROSS_VALIDATED = {"pruning": "cost_complexity"}
SETTINGS: dict[str, tuple[Any, dict[str, Any]]] = {
    "ID3": (ID3Classifier, {}),
    "ID3, post": (ID3Classifier, {"pruning": "post"}),
    "C4.5": (C45Classifier, {}),
    "C4.5, cost-complexity": (C45Classifier, CROSS_VALIDATED),
    "grouped": (C45Classifier, {"group_values": True}),
    "grouped, cost-complexity": (C45Classifier, {"group_values": True, **CROSS_VALIDATED}),
}


def five_fold(model: Any, frame: pd.DataFrame, labels: np.ndarray) -> tuple[float, float]:
    folds = np.random.default_rng(0).permutation(len(labels)) % N_FOLDS
    results = []
    for fold in range(N_FOLDS):
        model.fit(frame[folds != fold], labels[folds != fold])
        results.append((100 * model.score(frame[folds == fold], labels[folds == fold]), model.get_n_leaves()))
    accuracy, leaves = np.mean(results, axis=0)
    return accuracy, leaves


def summary(by_table: np.ndarray) -> np.ndarray:
    """From [table, seed, (accuracy, leaves)] to [seed, (accuracy, leaves)]."""
    return np.column_stack([by_table[..., 0].mean(axis=0), np.exp(np.log(by_table[..., 1]).mean(axis=0))])


def cell(by_seed: np.ndarray) -> str:
    return "{:.2f} / {:.0f}".format(*by_seed.mean(axis=0))


def rows(folder: Path, titles: list[str]) -> Iterator[list[str]]:
    results: dict[str, list[np.ndarray]] = {title: [] for title in titles}
    for name in TABLES:
        frame, labels = public_table(folder, name)
        for title in titles:
            estimator, params = SETTINGS[title]
            seeds = SEEDS if "pruning" in params else SEEDS[:1]  # The others draw nothing at random.
            models = (estimator(random_state=seed, handle_unknown="ignore", **params) for seed in seeds)
            results[title].append(np.array([five_fold(model, frame, labels) for model in models]))
        yield [name, *(cell(results[title][-1]) for title in titles)]
    summaries = [summary(np.array(results[title])) for title in titles]
    yield ["mean / geometric mean", *map(cell, summaries)]
    spreads = [", ".join(f"{a:.2f} / {n:.1f}" for a, n in s) if len(s) > 1 else "" for s in summaries]
    yield ["by `random_state`", *spreads]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"folder with {', '.join(TABLES)} as CSV, the class last")
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    options = parser.parse_args()
    print(machine())
    print_table("Accuracy % / leaves", ["table", *options.settings], rows(options.data, options.settings))


if __name__ == "__main__":
    main()
