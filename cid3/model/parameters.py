"""Checks an estimator's parameters and gathers them for the stages of a fit."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from cid3.errors import brief, is_whole
from cid3.errors import one_of as one_of
from cid3.errors import whole_number as whole_number
from cid3.runtime.threads import available_cores

NO_DEPTH_LIMIT = 2**31 - 1
MAX_FOLDS = 1000
MAX_THREADS = 256


@dataclass(slots=True)
class Settings:
    criterion: str  # ID3's three, or "c45"
    group_values: bool
    max_depth: int
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    min_gain: float
    categorical_features: str | list[Any] | None
    class_priority: list[Any]
    class_weight: str | dict[Any, float] | None
    pruning: str | None
    confidence: float
    subtree_raising: bool
    ccp_alpha: float | None
    cv: int
    validation_fraction: float
    seed: int
    n_threads: int
    verbose: bool
    integers_as_categories: bool
    regression: bool = False

    @property
    def raises_subtrees(self) -> bool:
        """Two-way groups repeat tests that cutting alone can't merge, so cost-complexity raises them first."""
        grouped_and_cut = self.group_values and self.pruning == "cost_complexity"
        return self.subtree_raising and (self.pruning == "pessimistic" or grouped_and_cut)


def check_parameters(params: Mapping[str, Any]) -> Settings:
    """`params` are an estimator's; C4.5's have no `criterion`."""
    c45 = "criterion" not in params
    pruning = one_of("pruning", params["pruning"], (None, "pre", "post", "pessimistic", "cost_complexity"))
    ccp_alpha = params["ccp_alpha"]
    if ccp_alpha is not None:
        ccp_alpha = _number("ccp_alpha", ccp_alpha)
        if pruning != "cost_complexity":
            raise ValueError(
                f"ccp_alpha is used only by pruning='cost_complexity', but pruning={pruning!r}. "
                "Change pruning, or leave ccp_alpha as None."
            )
    check_handle_unknown(params["handle_unknown"])
    group_values = _flag("group_values", params.get("group_values", False))
    if (min_leaf := params["min_samples_leaf"]) is None:
        min_leaf = (1 if group_values else 2) if c45 else 0
    return Settings(
        criterion="c45"
        if c45
        else one_of("criterion", params["criterion"], ("entropy", "gini", "gain_ratio")),
        group_values=group_values,
        max_depth=check_max_depth(params["max_depth"]),
        min_samples_split=_number("min_samples_split", params.get("min_samples_split", 0)),
        min_samples_leaf=_number("min_samples_leaf", min_leaf, above_zero=c45),
        min_weight_fraction_leaf=_number("min_weight_fraction_leaf", params["min_weight_fraction_leaf"], 0.5),
        min_gain=_number("min_gain", params.get("min_gain", 0)),
        categorical_features=_categorical_features(params["categorical_features"]),
        class_priority=_class_priority(params["class_priority"]),
        class_weight=_class_weight(params["class_weight"]),
        pruning=pruning,
        confidence=_number("confidence", params["confidence"], 0.5, above_zero=True),
        subtree_raising=_flag("subtree_raising", params["subtree_raising"]),
        ccp_alpha=ccp_alpha,
        cv=_folds(params["cv"], is_used=pruning == "cost_complexity" and ccp_alpha is None),
        validation_fraction=_validation_fraction(params["validation_fraction"]),
        seed=_seed(params["random_state"]),
        n_threads=thread_count(params["n_jobs"]),
        verbose=_verbose(params["verbose"]),
        integers_as_categories=not c45,
    )


def check_max_depth(value: Any) -> int:
    return NO_DEPTH_LIMIT if value is None else min(whole_number("max_depth", value, 0), NO_DEPTH_LIMIT)


def check_handle_unknown(value: Any) -> str:
    return str(one_of("handle_unknown", value, ("warn", "ignore", "error")))


def thread_count(n_jobs: Any) -> int:
    if n_jobs is None:
        return 1
    if not is_whole(n_jobs) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of threads, or -1 for all cores; got {brief(n_jobs)}.")
    return min(int(n_jobs), MAX_THREADS) if n_jobs > 0 else max(available_cores() + 1 + int(n_jobs), 1)


def _number(name: str, value: Any, high: float = 1e300, *, above_zero: bool = False) -> float:
    is_number = type(value) in (int, float) or (isinstance(value, Real) and not isinstance(value, bool))
    if isinstance(value, np.floating):
        value = float(value)
    if not is_number or not 0 <= value <= high or (above_zero and value == 0):
        span = ("above 0" if above_zero else "of at least 0") + (
            f" and at most {high}" if high < 1e300 else ""
        )
        raise ValueError(f"{name} must be a finite number {span}; got {brief(value)}.")
    return float(value)


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {brief(value)}.")
    return bool(value)


def _folds(cv: Any, *, is_used: bool) -> int:
    # scikit-learn's checks hand a list of splits to any parameter named cv.
    return 5 if isinstance(cv, list) and not is_used else whole_number("cv", cv, 2, MAX_FOLDS)


def _verbose(value: Any) -> bool:
    return value > 0 if is_whole(value) else _flag("verbose", value)


def _validation_fraction(value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"validation_fraction must be a number above 0 and below 1; got {brief(value)}.")
    return float(value)


def _seed(random_state: Any) -> int:
    if random_state is None:
        return secrets.randbits(32)
    if not is_whole(random_state) and isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4), "little")
    return whole_number("random_state", random_state, 0) % 2**64


def _listed(name: str, value: Any, expected: str) -> list[Any]:
    # An iterator would be used up by the first fit.
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable) or iter(value) is value:
        raise ValueError(f"{name} must be {expected}; got {brief(value)}.")
    items = [item.item() if isinstance(item, np.generic) else item for item in value]
    if not all(isinstance(item, str | int | float) for item in items):
        raise ValueError(f"{name} must be {expected}; got {brief(value)}.")
    return items


def _categorical_features(value: Any) -> str | list[Any] | None:
    if value is None or (isinstance(value, str) and value == "all"):
        return value
    expected = "None, 'all', or a list of column names or positions"
    items = _listed("categorical_features", value, expected)
    if any(isinstance(item, bool | float) for item in items):
        raise ValueError(f"categorical_features must be {expected}; got {brief(value)}.")
    return items


def _class_priority(value: Any) -> list[Any]:
    return [] if value is None else _listed("class_priority", value, "None or a list of class labels")


def _class_weight(value: Any) -> str | dict[Any, float] | None:
    if value is None or (isinstance(value, str) and value == "balanced"):
        return value
    if not isinstance(value, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict by label; got {brief(value)}.")
    labels = _listed("class_weight's keys", list(value), "class labels")
    return {label: _number(f"class_weight[{label!r}]", value[label]) for label in labels}
