"""Times one tree from other learners, where they are installed, and from cid3's reference."""

import importlib.util
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import workloads
from measuring import duration, encoded, ratio, seconds

import cid3

SAMPLE_ROWS = 2000
MOST_LEAVES = 131_072  # LightGBM's limit


def is_installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def count_leaves(booster: Any) -> int:
    """Count the leaves of the one tree of an XGBoost or LightGBM model."""
    if hasattr(booster, "get_dump"):
        return booster.get_dump()[0].count("leaf=")
    return int(booster.model_to_string().partition("\nnum_leaves=")[2].split()[0])


def _lightgbm_of_size(frame: pd.DataFrame, target: np.ndarray, n_leaves: int, least_rows: int) -> Any:
    import lightgbm

    params = {
        "num_leaves": n_leaves,
        "min_data_in_leaf": least_rows,
        "num_threads": 1,
        "force_col_wise": True,  # Otherwise it first times both of its layouts, which one tree does not repay.
        "verbose": -1,
    }
    # By default it would also write the model as text and read that back.
    return lightgbm.train(params, lightgbm.Dataset(frame, target), 1, keep_training_booster=True)


def _xgboost_of_size(frame: pd.DataFrame, target: np.ndarray, n_leaves: int, least_rows: int) -> Any:
    import xgboost

    params = {
        "grow_policy": "lossguide",
        "max_leaves": n_leaves,
        "max_depth": 0,
        "min_child_weight": least_rows,
        "lambda": 0,
        "nthread": 1,
    }
    with xgboost.config_context(nthread=1):
        return xgboost.train(params, xgboost.QuantileDMatrix(frame, target, enable_categorical=True, nthread=1), 1)


# Each grows one regression tree best first, from the frame, on one thread and to any depth.
BOOSTERS = {"LightGBM": _lightgbm_of_size, "XGBoost": _xgboost_of_size}


def _ydf(frame: pd.DataFrame, labels: np.ndarray) -> tuple[float, int]:
    import ydf

    ydf.verbose(0)
    table = ydf.create_vertical_dataset(
        frame.astype({c: str for c in frame if c[0] == "c"}).assign(y=labels.astype(str))
    )
    learner = ydf.CartLearner(label="y", max_depth=-1, min_examples=1, validation_ratio=0.0, num_threads=1)
    started = time.perf_counter()
    model = learner.train(table)
    return time.perf_counter() - started, (model.num_nodes() + 1) // 2


def _xgboost(frame: pd.DataFrame, labels: np.ndarray) -> tuple[float, int]:
    import xgboost

    array = encoded(frame)
    params = {"max_depth": 0, "min_child_weight": 0, "lambda": 0, "nthread": 1, "objective": "binary:logistic"}
    started = time.perf_counter()
    booster = xgboost.train(params, xgboost.QuantileDMatrix(array, labels == 0, nthread=1), 1)
    return time.perf_counter() - started, count_leaves(booster)


def _lightgbm(frame: pd.DataFrame, labels: np.ndarray) -> tuple[float, int]:
    import lightgbm

    array = encoded(frame)
    params = {"num_leaves": MOST_LEAVES, "min_data_in_leaf": 1, "num_threads": 1, "objective": "binary", "verbose": -1}
    started = time.perf_counter()
    booster = lightgbm.train(params, lightgbm.Dataset(array, labels == 0), 1)
    return time.perf_counter() - started, count_leaves(booster)


# The boosters would grow a tree for each class, so they learn one class against the rest.
LEARNERS = [
    ("ydf", "ydf CART", "float32", _ydf),
    ("xgboost", "XGBoost, one tree", "no: binned", _xgboost),
    ("lightgbm", "LightGBM, one tree", "no: binned", _lightgbm),
]


def peer_rows(seed: int, scale: float) -> Iterator[list[str]]:
    """Yield each learner's leaves and time on two generated tables, and how many times faster cid3 is."""
    for name in ("categorical", "numeric"):
        frame, labels = workloads.make(name, seed, scale)
        model = cid3.ID3Classifier()
        own = seconds(model.fit, frame, labels)
        yield [name, "cid3", "yes", f"{model.get_n_leaves():,}", duration(own), ""]
        for module, title, exact, run in LEARNERS:
            if not is_installed(module):
                yield [name, title, exact, "", "not installed", ""]
                continue
            elapsed, n_leaves = run(frame, labels)
            yield [name, title, exact, f"{n_leaves:,}", duration(elapsed), ratio(elapsed / own)]
        sample = frame.iloc[:SAMPLE_ROWS], labels[:SAMPLE_ROWS]
        result = cid3.compare(model, *sample)
        title = f"`cid3.reference`, {len(sample[1]):,} rows"
        speedup = ratio(result.reference_seconds / seconds(model.fit, *sample, budget=0.2))
        same = "same tree" if result.identical else "DIFFERENT TREE"
        yield [name, title, same, f"{model.get_n_leaves():,}", duration(result.reference_seconds), speedup]
