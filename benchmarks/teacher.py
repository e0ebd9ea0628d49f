"""Five-fold accuracy of plain CART, of CART with LightGBM as its teacher, and of that LightGBM.

The folds and the means are those of accuracy.py. A teacher is fitted on a fold's training rows alone. Leaves and
seconds are geometric means over the tables; a taught fit's seconds, of processor time, leave out the teacher's own fit.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import real_tables
from accuracy import CLASS_MEASURES, NUMBER_MEASURES, REAL_TABLES, RISK_MEASURES, fold_figures
from measuring import geometric_mean, machine, print_table

from cid3 import CARTClassifier, CARTRegressor, RiskClassifier

GOALS = {"AUC": "≥ 0.864", "Brier": "≤ 0.257", "R²": "≥ 0.675"}  # for a taught tree of the plain fit's size
PATIENCE = 20  # boosting rounds


class Timed:
    """Stands for the model that `learn(X, y)` gave last, and notes how long each call took."""

    def __init__(self, learn: Callable[[pd.DataFrame, np.ndarray], Any]) -> None:
        self.learn, self.seconds = learn, list[float]()

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> None:
        started = time.process_time()
        self.model = self.learn(X, y)
        self.seconds.append(time.process_time() - started)

    def get_n_leaves(self) -> float:
        return getattr(self.model, "get_n_leaves", lambda: np.nan)()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)


def boosted(X: pd.DataFrame, y: np.ndarray, regression: bool) -> Any:
    """Fit up to 300 trees, and stop early on 15% of the rows."""
    model = (lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier)(
        n_estimators=300,
        num_leaves=31 if len(y) > 8000 else 10,
        colsample_bytree=0.7,
        reg_lambda=5,
        random_state=0,
        force_col_wise=True,
        n_jobs=1,
        verbose=-1,
    )
    held_out, stop = (np.random.default_rng(0).random(len(y)) < 0.15, lightgbm.early_stopping(PATIENCE, verbose=False))
    return model.fit(X[~held_out], y[~held_out], eval_set=[(X[held_out], y[held_out])], callbacks=[stop])


def table_figures(name: str, sizes: list[int]) -> Iterator[tuple[tuple[str, str], dict[str, float]]]:
    """Yield each size and learner with its means over one table's folds. Size 0 is the plain fit's choice."""
    frame, y = real_tables.read(REAL_TABLES[name])
    estimator, measures = CARTClassifier, CLASS_MEASURES
    if name in real_tables.REGRESSION:
        estimator, measures = CARTRegressor, NUMBER_MEASURES
    elif name in real_tables.RARE:
        estimator, measures = RiskClassifier, RISK_MEASURES
    teachers = {}  # by a fold's rows

    def booster(X: pd.DataFrame, y: np.ndarray) -> Any:
        return teachers.setdefault(X.index.to_numpy().tobytes(), boosted(X, y, estimator is CARTRegressor))

    def tree(size: int, taught: bool, X: pd.DataFrame, y: np.ndarray) -> Any:
        teacher = teachers[X.index.to_numpy().tobytes()] if taught else None
        return estimator(max_leaf_nodes=size or None, handle_unknown="ignore").fit(X, y, teacher=teacher)

    learners = {("", "LightGBM"): booster}
    for size in sizes:
        for learner in ("plain", "taught"):
            learners[str(size or "chosen"), learner] = partial(tree, size, learner == "taught")
    for key, learn in learners.items():
        means = fold_figures(model := Timed(learn), frame, y, measures).mean(axis=0)
        yield key, dict(zip([*measures, "leaves"], means, strict=True), seconds=np.mean(model.seconds))


def cells(by_table: list[dict[str, float]], columns: dict[str, int]) -> Iterator[str]:
    for column, decimals in columns.items():
        values = [figures[column] for figures in by_table if not np.isnan(figures.get(column, np.nan))]
        mean = geometric_mean if column in ("leaves", "seconds") else np.mean
        yield f"{mean(values):.{decimals}f}" if values else ""


def rows(names: list[str], sizes: list[int], columns: dict[str, int]) -> Iterator[list[str]]:
    results: dict[tuple[str, str], list[dict[str, float]]] = {}
    for name in names:
        for key, figures in table_figures(name, sizes):
            results.setdefault(key, []).append(figures)
            yield [name, *key, *cells([figures], columns)]
    for key, by_table in results.items():
        yield ["**mean**", *key, *cells(by_table, columns)]
    if 0 in sizes and set(names) == {*real_tables.CLASSIFICATION, *real_tables.REGRESSION}:
        yield ["**goal**", "chosen", "taught", *(GOALS.get(column, "") for column in columns)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=REAL_TABLES, default=list(REAL_TABLES))
    parser.add_argument(
        "--leaves", nargs="+", type=int, default=[8, 32, 128, 0], help="sizes; 0 is the plain fit's choice"
    )
    options = parser.parse_args()
    print(machine())
    warnings.simplefilter("ignore")
    for title, measures, is_rare in [
        ("CART", CLASS_MEASURES | NUMBER_MEASURES, False),
        ("RiskClassifier, on rare events", RISK_MEASURES, True),
    ]:
        if names := [name for name in options.tables if (name in real_tables.RARE) == is_rare]:
            columns = measures | {"leaves": 1, "seconds": 2}
            print_table(title, ["table", "size", "learner", *columns], rows(names, options.leaves, columns))


if __name__ == "__main__":
    main()
