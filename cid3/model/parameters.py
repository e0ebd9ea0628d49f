"""Checks an estimator's parameters and gathers them for the stages of a fit."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from cid3.errors import Message, Option, brief, is_whole, one_of, whole_number
from cid3.runtime.threads import available_cores

NO_DEPTH_LIMIT = 2**31 - 1
MAX_FOLDS = 1000
MAX_THREADS = 256

_CRITERIA = {"id3": ("entropy", "gini", "gain_ratio"), "cart": ("gini", "entropy")}
_PRUNINGS = (None, "pre", "post", "pessimistic", "cost_complexity")
_CART_PRUNINGS = (None, "cost_complexity")


@dataclass(slots=True)
class Settings:
    """A parameter that an estimator lacks has the value at which it does nothing."""

    algorithm: str  # "id3", "c45" or "cart"
    regression: bool
    criterion: str  # one of _CRITERIA, or "c45", or "squared_error"
    group_values: bool
    max_depth: int
    max_leaf_nodes: int | None
    lookahead: bool
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    min_gain: float
    categorical_features: str | list[Any] | None
    integers_as_categories: bool
    class_priority: list[Any]
    class_weight: str | dict[Any, float] | None
    costs: dict[tuple[Any, Any], float] | None
    pruning: str | None
    confidence: float
    subtree_raising: bool
    ccp_alpha: float | None
    cv: int
    splits: list[tuple[Any, Any]] | None  # if `cv` listed the folds, and they are used
    validation_fraction: float
    seed: int
    n_threads: int
    verbose: bool

    @property
    def raises_subtrees(self) -> bool:
        """Two-way groups repeat tests that cutting alone can't merge, so cost-complexity raises them first."""
        grouped_and_cut = self.group_values and self.pruning == "cost_complexity"
        return self.subtree_raising and (self.pruning == "pessimistic" or grouped_and_cut)


def check_parameters(params: Mapping[str, Any]) -> Settings:
    """`params` are all of an estimator's, so the names among them tell which estimator it is."""
    algorithm = "cart" if "max_leaf_nodes" in params else "c45" if "group_values" in params else "id3"
    regression = "class_weight" not in params
    if "criterion" in params:
        criterion = one_of("criterion", params["criterion"], _CRITERIA[algorithm])
    else:
        criterion = "squared_error" if regression else "c45"
    pruning = one_of("pruning", params["pruning"], _CART_PRUNINGS if algorithm == "cart" else _PRUNINGS)
    ccp_alpha = _ccp_alpha(params["ccp_alpha"], pruning)
    check_handle_unknown(params["handle_unknown"])
    group_values = _flag("group_values", params.get("group_values", False))
    if (min_leaf := params["min_samples_leaf"]) is None and algorithm != "cart":
        min_leaf = 0 if algorithm == "id3" else 1 if group_values else 2
    if (max_leaf_nodes := params.get("max_leaf_nodes")) is not None:
        max_leaf_nodes = min(whole_number("max_leaf_nodes", max_leaf_nodes, 1), NO_DEPTH_LIMIT)
    cross_validates = pruning == "cost_complexity" and ccp_alpha is None and max_leaf_nodes is None
    cv, splits = _folds(params["cv"], is_used=cross_validates, takes_splits=algorithm == "cart")
    return Settings(
        algorithm=algorithm,
        regression=regression,
        criterion=criterion,
        group_values=group_values,
        max_depth=check_max_depth(params["max_depth"]),
        max_leaf_nodes=max_leaf_nodes,
        lookahead=_flag("lookahead", params.get("lookahead", False)),
        min_samples_split=_number("min_samples_split", params.get("min_samples_split", 0)),
        min_samples_leaf=_number("min_samples_leaf", min_leaf, above_zero=algorithm == "c45"),
        min_weight_fraction_leaf=_number("min_weight_fraction_leaf", params["min_weight_fraction_leaf"], 0.5),
        min_gain=_number("min_gain", params.get("min_gain", 0)),
        categorical_features=_categorical_features(params["categorical_features"]),
        integers_as_categories=algorithm == "id3",
        class_priority=_class_priority(params.get("class_priority")),
        class_weight=_class_weight(params.get("class_weight")),
        costs=_costs(params.get("costs")),
        pruning=pruning,
        confidence=_number("confidence", params.get("confidence", 0.25), 0.5, above_zero=True),
        subtree_raising=_flag("subtree_raising", params.get("subtree_raising", False)),
        ccp_alpha=ccp_alpha,
        cv=cv,
        splits=splits,
        validation_fraction=_validation_fraction(params.get("validation_fraction", 0.25)),
        seed=_seed(params["random_state"]),
        n_threads=thread_count(params["n_jobs"]),
        verbose=_verbose(params["verbose"]),
    )


def _must_be(name: str, expected: str, value: Any) -> ValueError:
    return ValueError(Message(Option(name), f" must be {expected}; got {brief(value)}."))


def _ccp_alpha(value: Any, pruning: str | None) -> float | None:
    if value is None:
        return None
    alpha = _number("ccp_alpha", value)
    if pruning != "cost_complexity":
        raise ValueError(
            Message(
                Option("ccp_alpha"),
                " is used only by ",
                Option("pruning", "cost_complexity"),
                ", not by ",
                Option("pruning", pruning),
                ". Change one, or leave the other out.",
            )
        )
    return alpha


def check_max_depth(value: Any) -> int:
    return NO_DEPTH_LIMIT if value is None else min(whole_number("max_depth", value, 0), NO_DEPTH_LIMIT)


def check_handle_unknown(value: Any) -> str:
    return str(one_of("handle_unknown", value, ("warn", "ignore", "error")))


def thread_count(n_jobs: Any) -> int:
    if n_jobs is None:
        return 1
    if not is_whole(n_jobs) or n_jobs == 0:
        raise _must_be("n_jobs", "a number of threads, or -1 for all cores", n_jobs)
    return min(int(n_jobs), MAX_THREADS) if n_jobs > 0 else max(available_cores() + 1 + int(n_jobs), 1)


def _number(name: str, value: Any, high: float = 1e300, *, above_zero: bool = False) -> float:
    is_number = type(value) in (int, float) or (isinstance(value, Real) and not isinstance(value, bool))
    if isinstance(value, np.floating):
        value = float(value)
    if not is_number or not 0 <= value <= high or (above_zero and value == 0):
        span = ("above 0" if above_zero else "of at least 0") + (
            f" and at most {high}" if high < 1e300 else ""
        )
        raise _must_be(name, f"a finite number {span}", value)
    return float(value)


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise _must_be(name, "True or False", value)
    return bool(value)


def _folds(cv: Any, *, is_used: bool, takes_splits: bool) -> tuple[int, list[tuple[Any, Any]] | None]:
    # scikit-learn's checks hand a list of splits to any parameter named cv.
    if isinstance(cv, list) and not is_used:
        return 5, None
    if not takes_splits or is_whole(cv):
        return whole_number("cv", cv, 2, MAX_FOLDS), None
    is_splits = isinstance(cv, list) and all(
        isinstance(split, tuple | list) and len(split) == 2 for split in cv
    )
    if not is_splits or not 2 <= len(cv) <= MAX_FOLDS:
        raise _must_be("cv", f"2 to {MAX_FOLDS} folds: their number, or list(splitter.split(X, y))", cv)
    return len(cv), cv


def _verbose(value: Any) -> bool:
    return value > 0 if is_whole(value) else _flag("verbose", value)


def _validation_fraction(value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise _must_be("validation_fraction", "a number above 0 and below 1", value)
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
        raise _must_be(name, expected, value)
    items = [item.item() if isinstance(item, np.generic) else item for item in value]
    if not all(isinstance(item, str | int | float) for item in items):
        raise _must_be(name, expected, value)
    return items


def _categorical_features(value: Any) -> str | list[Any] | None:
    if value is None or (isinstance(value, str) and value == "all"):
        return value
    expected = "None, 'all', or a list of column names or positions"
    items = _listed("categorical_features", value, expected)
    if any(isinstance(item, bool | float) for item in items):
        raise _must_be("categorical_features", expected, value)
    return items


def _class_priority(value: Any) -> list[Any]:
    return [] if value is None else _listed("class_priority", value, "None or a list of class labels")


def _class_weight(value: Any) -> str | dict[Any, float] | None:
    if value is None or (isinstance(value, str) and value == "balanced"):
        return value
    if not isinstance(value, Mapping):
        raise _must_be("class_weight", "None, 'balanced' or a dict by label", value)
    labels = _listed("class_weight", list(value), "a dict whose keys are class labels")
    return {label: _entry("class_weight", label, value[label]) for label in labels}


def _costs(value: Any) -> dict[tuple[Any, Any], float] | None:
    if value is None:
        return None
    expected = "None or a dict such as {(true label, predicted label): cost}"
    if not isinstance(value, Mapping) or not all(
        isinstance(pair, tuple) and len(pair) == 2 for pair in value
    ):
        raise _must_be("costs", expected, value)
    costs = {}
    for pair, cost in value.items():
        true, predicted = _listed("costs", pair, expected)
        costs[true, predicted] = _entry("costs", (true, predicted), cost)
        if true == predicted and cost != 0:
            raise _must_be("costs", f"0 for {brief((true, predicted))}, which is a right answer", cost)
    return costs


def _entry(name: str, key: Any, value: Any) -> float:
    try:
        return _number(name, value)
    except ValueError:
        raise _must_be(name, f"a finite number of at least 0 for {brief(key)}", value) from None
