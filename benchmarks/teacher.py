"""Measures the five-fold accuracy of plain CART, of CART with LightGBM as its teacher, and of that LightGBM.

The folds and the means are those of accuracy.py. A teacher is fitted on a fold's training rows alone. Leaves and
times are geometric means over the tables. Times are processor times, and a taught fit's leaves out the teacher's fit.
A run of all CART's tables at the size that the plain fit chooses (--leaves 0) ends by saying whether the goals are met.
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

GOALS = {"AUC": ("≥", 0.864), "Brier": ("≤", 0.257), "R²": ("≥", 0.675)}  # for a taught tree of the plain fit's size
COSTS = {"leaves": 1, "seconds": 2, "time / plain": 1}  # with their decimals
PATIENCE = 20  # boosting rounds


class Timed:
    """An estimator that fits by calling `learn(X, y)`, times each call, and answers with the latest model."""

    def __init__(self, learn: Callable[[pd.DataFrame, np.ndarray], Any]) -> None:
        self.learn = learn
        self.seconds: list[float] = []

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> None:
        started = time.process_time()
        self.model = self.learn(X, y)
        self.seconds.append(time.process_time() - started)

    def get_n_leaves(self) -> float:
        return getattr(self.model, "get_n_leaves", lambda: np.nan)()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)


def boosted(X: pd.DataFrame, y: np.ndarray, regression: bool) -> Any:
    """Fit LightGBM with up to 300 trees, and stop early on 15% of the rows."""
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
    held_out = np.random.default_rng(0).random(len(y)) < 0.15
    stop = lightgbm.early_stopping(PATIENCE, verbose=False)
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
    seconds = {}
    for (size, learner), learn in learners.items():
        model = Timed(learn)
        figures = dict(zip([*measures, "leaves"], fold_figures(model, frame, y, measures).mean(axis=0), strict=True))
        figures["seconds"] = seconds[learner] = np.mean(model.seconds)
        if learner == "taught":
            figures["time / plain"] = seconds["taught"] / seconds["plain"]
        yield (size, learner), figures


def mean(by_table: list[dict[str, float]], column: str) -> float:
    """Average a column over the tables that have it, or return NaN if none has."""
    values = [figures[column] for figures in by_table if not np.isnan(figures.get(column, np.nan))]
    return float((geometric_mean if column in COSTS else np.mean)(values)) if values else np.nan


def cells(by_table: list[dict[str, float]], columns: dict[str, int]) -> Iterator[str]:
    for column, decimals in columns.items():
        value = mean(by_table, column)
        yield "" if np.isnan(value) else f"{value:.{decimals}f}"


def verdict(value: float, sign: str, goal: float) -> str:
    is_met = value >= goal if sign == "≥" else value <= goal
    return f"{sign} {goal}: {'met' if is_met else 'MISSED'}"


def rows(names: list[str], sizes: list[int], columns: dict[str, int]) -> Iterator[list[str]]:
    """Yield a row for each table, size and learner, then the means, then the goals."""
    results: dict[tuple[str, str], list[dict[str, float]]] = {}
    for name in names:
        for key, figures in table_figures(name, sizes):
            results.setdefault(key, []).append(figures)
            yield [name, *key, *cells([figures], columns)]
    for key, by_table in results.items():
        yield ["**mean**", *key, *cells(by_table, columns)]
    if 0 in sizes and set(names) == {*real_tables.CLASSIFICATION, *real_tables.REGRESSION}:
        verdicts = {column: verdict(mean(results["chosen", "taught"], column), *goal) for column, goal in GOALS.items()}
        yield ["**goal**", "chosen", "taught", *(verdicts.get(column, "") for column in columns)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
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
            columns = measures | COSTS
            print_table(title, ["table", "size", "learner", *columns], rows(names, options.leaves, columns))


if __name__ == "__main__":
    main()
