"""Builds the estimator that the flags describe, and fits or cross-validates it."""

from __future__ import annotations

import warnings
from argparse import Namespace
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from cid3._typing import Value
from cid3.cli import output
from cid3.cli.arguments import ALGORITHMS, PARAMETERS, PREDICTION_PARAMETERS, flag_for
from cid3.cli.spelling import label_spelled
from cid3.errors import some, whole_number
from cid3.estimators import (
    CARTRegressor,
    TreeEstimator,
    estimator_for,
    fit_with_report,
    folds_of,
    settings_of,
)
from cid3.explain.trial import Trial
from cid3.methods import keep_formats, trial_of
from cid3.model.parameters import MAX_FOLDS
from cid3.table.targets import read_labels

if TYPE_CHECKING:
    from cid3.cli.tables import LabelledTable


def given(options: Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) not in (None, [])}


def new_model(options: Namespace, table: LabelledTable) -> TreeEstimator:
    if options.regression and options.algorithm not in (None, "cart"):
        raise ValueError(
            f"--algorithm {options.algorithm} predicts classes. --regression needs --algorithm cart."
        )
    model: TreeEstimator = (
        CARTRegressor() if options.regression else estimator_for(options.algorithm or "c45")()
    )
    params = given(options, [*PARAMETERS, *PREDICTION_PARAMETERS])
    for name in (name for name in params if name not in model.get_params()):
        if options.regression:
            raise ValueError(f"{flag_for(name)} does not go with --regression.")
        takers = [algorithm for algorithm in ALGORITHMS if name in estimator_for(algorithm)().get_params()]
        raise ValueError(f"{flag_for(name)} needs --algorithm {' or '.join(takers)}.")
    if params.get("pruning") == "none":
        params["pruning"] = None
    if "class_priority" in params:
        params["class_priority"] = [label_spelled(text, table.classes) for text in params["class_priority"]]
    if "class_weight" in params:
        params["class_weight"] = _class_weight(params["class_weight"], table.classes)
    if "costs" in params:
        params["costs"] = dict(_cost(entry, table.classes) for entry in params["costs"])
    settings_of(model.set_params(**params))
    return model


def _class_weight(entries: list[str], labels: list[Value]) -> str | dict[Value, float]:
    if entries == ["balanced"]:
        return "balanced"
    weights = dict.fromkeys(labels, 1.0)
    for entry in entries:
        label, _, number = entry.rpartition("=")
        try:
            weight = float(number)
        except ValueError:
            raise ValueError(f"--class-weight takes 'balanced' or LABEL=NUMBER; got {entry!r}.") from None
        weights[label_spelled(label, labels)] = weight
    return weights


def _cost(entry: str, labels: list[Value]) -> tuple[tuple[Value, Value], float]:
    pair, _, number = entry.rpartition("=")
    for colon in (
        place for place, character in enumerate(pair) if character == ":"
    ):  # A label may have one too.
        with suppress(ValueError):
            true, predicted = (label_spelled(text, labels) for text in (pair[:colon], pair[colon + 1 :]))
            return (true, predicted), float(number)
    raise ValueError(
        f"--costs takes TRUE:PREDICTED=NUMBER; got {entry!r}. The classes are {some(labels, 10)}."
    )


def learn(model: TreeEstimator, table: LabelledTable, prefix: str = "") -> TreeEstimator:
    with output.progress_bar(prefix) as bar:
        report = None if model.get_params()["verbose"] else bar
        fit_with_report(
            model, table.features, table.labels, table.weights, report, table.target, table.groups
        )
    keep_formats(model, table.formats)
    return model


def cross_validate(options: Namespace, table: LabelledTable) -> tuple[list[Trial], str]:
    """Each fold's tree on its held-out rows, and the words for the method."""
    n_rows = table.n_rows
    if n_rows < 2:
        raise ValueError("Cross-validation needs at least two rows.")
    most_folds = min(n_rows, MAX_FOLDS) if table.weights is None else MAX_FOLDS  # A count can be divided.
    n_folds = 5 if options.folds is None else whole_number("folds", options.folds, 2, most_folds)
    model = new_model(options, table).set_params(handle_unknown=options.handle_unknown or "ignore")
    params = model.get_params()
    classes = None if options.regression else read_labels(table.labels, n_rows)[1]
    folds = folds_of(model, table.features, table.labels, table.weights, table.groups, n_folds)
    if len(folds) < 2:
        raise ValueError("Cross-validation needs at least two different rows that have weight.")
    trials, n_leaves = [], []
    while_learning: list[warnings.WarningMessage] = []
    while_predicting: list[warnings.WarningMessage] = []
    for fold in folds:
        included, weights, rows, held_out_weights = fold.divide()
        training = table.select(included, weights)
        held_out = table.select(np.bincount(rows, minlength=n_rows) > 0, held_out_weights)
        model.set_params(**_among(params, training.classes))
        with warnings.catch_warnings(record=True) as caught:
            learn(model, training, f"{fold.name}: ")
        while_learning += caught
        with warnings.catch_warnings(record=True) as caught:
            trials.append(trial_of(model, held_out.features, held_out.labels, held_out.weights, classes))
        while_predicting += caught
        n_leaves.append(model.get_n_leaves())
    # Each fold words a warning with its own counts. The whole table's fit says it once, with the file's.
    if while_learning:
        learn(model.set_params(**params), table, "all rows: ")
    for warning in while_predicting[:1]:
        warnings.warn(warning.message, stacklevel=1)
    return trials, f"{len(folds)}-fold cross-validation, {np.mean(n_leaves):.1f} leaves on average"


def _among(params: dict[str, Any], classes: list[Value]) -> dict[str, Any]:
    """The parameters that name classes, without those that a fold lacks."""
    kept: dict[str, Any] = {}
    if params.get("class_priority"):
        kept["class_priority"] = [label for label in params["class_priority"] if label in classes]
    if params.get("costs"):
        kept["costs"] = {pair: cost for pair, cost in params["costs"].items() if set(pair) <= set(classes)}
    return kept
