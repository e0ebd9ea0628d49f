"""The subcommands. Each takes the parsed flags and may return an exit status."""

from __future__ import annotations

import os
import sys
import warnings
from argparse import Namespace
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from cid3 import comparison, datasets
from cid3._typing import Array, Value
from cid3.cli import output
from cid3.cli.arguments import FORMATS, PARAMETERS, PREDICTION_PARAMETERS, flag_for
from cid3.cli.messages import say
from cid3.cli.spelling import label_spelled
from cid3.display import wording
from cid3.errors import warn, whole_number
from cid3.estimators import ID3Classifier, TreeClassifier, estimator_for, fit_with_report, load
from cid3.export.picture import depth_to_draw
from cid3.fit.draws import draw_folds
from cid3.methods import class_numbers, root_gain_table
from cid3.model.parameters import MAX_FOLDS, check_parameters
from cid3.tree import Tree

if TYPE_CHECKING:
    from cid3.cli.tables import LabelledTable, TableReader

MOST_PRINTED_LEAVES = 2000
FORMATS_OF_FLAG = {
    "max_depth": ["text", "dot", "svg"],
    "dialect": ["sql"],
    "proba_of": ["sql"],
    "sql_type": ["sql"],
}
PICTURE_EXTENSIONS = [".png", ".pdf", ".jpg", ".jpeg", ".gif", ".webp"]
# Names that promise something other than a model or CSV.
MISLEADING_EXTENSIONS = [
    *PICTURE_EXTENSIONS,
    *(extension for extensions in FORMATS.values() for extension in extensions),
    *(".xlsx", ".xls", ".parquet", ".feather", ".tsv", ".jsonl", ".gz", ".zip"),
]


def demo(options: Namespace) -> int:
    X, y = datasets.load("watermelon-2.0")
    model = ID3Classifier(class_priority=["好瓜"]).fit(X, y)
    result = comparison.compare(model, X, y)
    output.print_lines("ID3 on the watermelon table (Zhou Zhihua, Machine Learning, table 4.1)")
    output.print_lines("", model.gain_table(X, y), "", model.to_text(), "", result)
    return 0 if result.identical else 1


def fit(options: Namespace) -> None:
    _check_output(options, options.data)
    _warn_of_extension(options, "the model, as JSON, from which `cid3 show` makes other formats")
    table = _reader(options).for_learning()
    model = _learn(_new_model(options, table), table)
    _describe(table, model)
    if options.output is not None:
        model.save(options.output)
    is_small = model.get_n_leaves() <= MOST_PRINTED_LEAVES and model.get_depth() <= 100
    depth = None if is_small else depth_to_draw(model.tree_, None, MOST_PRINTED_LEAVES // 10)
    output.print_lines(model.to_text(depth))
    summary = f"{wording.counted(model.get_n_leaves(), 'leaf', 'leaves')}, depth {model.get_depth()}"
    if depth is not None:
        summary += f"; printed to depth {depth}, and `cid3 show` prints all of a saved model"
    print(summary, file=sys.stderr)


def gains(options: Namespace) -> None:
    table = _reader(options).for_learning()
    # The root's table needs none of the tree.
    model = _learn(_new_model(options, table).set_params(max_depth=0, pruning=None, ccp_alpha=None), table)
    _describe(table, model)
    output.print_lines(root_gain_table(model, table.features, table.labels, table.weights))


def compare(options: Namespace) -> int:
    table = _reader(options).for_learning()
    if len(table.labels.codes) * len(table.features) > 500_000:
        say("the reference is plain Python, and may take minutes on this table.")
    result = comparison.compare(_new_model(options, table), table.features, table.labels, table.weights)
    output.print_lines(result)
    return 0 if result.identical else 1


def predict(options: Namespace) -> None:
    _check_output(options, options.data, options.model)
    _warn_of_extension(options, "plain CSV")
    model = load(options.model).set_params(**_given(options, PREDICTION_PARAMETERS))
    X = _reader(options, model.tree_).for_model(model.tree_)
    predicted = class_numbers(model, X)
    output.warn_of_formulas(model.tree_.labels, predicted)
    proba = model.set_params(handle_unknown="ignore").predict_proba(X) if options.proba else None
    output.write(output.predictions_csv(model.tree_.labels, predicted, proba), options.output)


def evaluate(options: Namespace) -> None:
    if options.model is None:
        table = _reader(options).for_learning()
        labels = list(table.labels.values)
        predicted, method = _cross_validate(options, table)
    else:
        if unused := list(_given(options, ["algorithm", *PARAMETERS, "categorical", "numeric"])):
            raise ValueError(f"{flag_for(unused[0])} is for learning a tree, but --model scores a saved one.")
        model = load(options.model).set_params(**_given(options, PREDICTION_PARAMETERS))
        table = _reader(options, model.tree_).for_scoring(model.tree_)
        if not set(table.labels.values) & set(model.tree_.labels):
            raise ValueError(
                f"No value of {table.target!r} is one of the model's classes. Name the class column with --target."
            )
        labels = list(dict.fromkeys([*table.labels.values, *model.tree_.labels]))
        predicted, method = _predicted_among(model, table, labels), "The saved model"
    output.print_lines(f"{method}, predicting {wording.shown(table.target)}")
    output.print_lines(output.evaluation_report(labels, table.labels.codes, predicted, table.weights))


def show(options: Namespace) -> None:
    _check_output(options, options.model)
    model, form = load(options.model), options.format or _format_for(options)
    for name, forms in FORMATS_OF_FLAG.items():
        if getattr(options, name) is not None and form not in forms:
            raise ValueError(f"{flag_for(name)} applies only to --format {', '.join(forms)}.")
    if form == "dict":
        text = output.dict_literal(model.to_dict(), model.get_depth())
    elif form == "sql":
        label = options.proba_of and label_spelled(options.proba_of, model.tree_.labels)
        text = model.to_sql(
            options.dialect or "sqlite", label, types=_sql_types(options.sql_type or [], model.tree_)
        )
    elif form in ("rules", "html"):
        text = str(getattr(model, f"to_{form}")())
    else:
        text = getattr(model, f"to_{form}")(options.max_depth)
    output.write(text if text.endswith("\n") else text + "\n", options.output)


def _extension(options: Namespace) -> str:
    return PurePath(options.output or "").suffix.lower()


def _format_for(options: Namespace) -> str:
    if (extension := _extension(options)) in PICTURE_EXTENSIONS:
        raise ValueError(f"cid3 writes no {extension} file. Write .svg or .dot, and convert that.")
    return next((form for form, extensions in FORMATS.items() if extension in extensions), "text")


def _sql_types(entries: list[str], tree: Tree) -> dict[Any, str]:
    names, types = {str(name): name for name in tree.schema.names}, {}
    for entry in entries:
        name, sign, sql_type = entry.rpartition("=")
        if not sign:
            raise ValueError(f"--sql-type takes COL=TYPE, as in age=INTEGER; got {entry!r}.")
        types[names.get(name, name)] = sql_type
    return types


def _warn_of_extension(options: Namespace, content: str) -> None:
    if _extension(options) in MISLEADING_EXTENSIONS:
        warn(f"Despite its name, {options.output!r} will hold {content}.")


def _reader(options: Namespace, tree: Tree | None = None) -> TableReader:
    from cid3.cli.tables import TableReader  # It needs pyarrow, which `demo` and `show` do not.

    return TableReader(options, tree)


def _describe(table: LabelledTable, model: TreeClassifier) -> None:
    print(table.describe(model.tree_), file=sys.stderr)


def _check_output(options: Namespace, *inputs: str) -> None:
    path = options.output
    if (
        path is not None
        and os.path.isfile(path)
        and any(os.path.exists(p) and os.path.samefile(path, p) for p in inputs)
    ):
        raise ValueError(f"-o {path!r} would overwrite an input. Name another file.")


def _given(options: Namespace, names: Any) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) not in (None, [])}


def _new_model(options: Namespace, table: LabelledTable) -> TreeClassifier:
    algorithm = options.algorithm or "c45"
    model = estimator_for(algorithm)()
    params, labels = _given(options, [*PARAMETERS, *PREDICTION_PARAMETERS]), list(table.labels.values)
    for name in params.keys() - model.get_params().keys():
        raise ValueError(f"{flag_for(name)} needs --algorithm {'id3' if algorithm == 'c45' else 'c45'}.")
    if params.get("pruning") == "none":
        params["pruning"] = None
    if "class_priority" in params:
        params["class_priority"] = [label_spelled(text, labels) for text in params["class_priority"]]
    if "class_weight" in params:
        params["class_weight"] = _class_weight(params["class_weight"], labels)
    check_parameters(model.set_params(**params).get_params())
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


def _learn(model: TreeClassifier, table: LabelledTable, prefix: str = "") -> TreeClassifier:
    with output.progress_bar(prefix) as bar:
        report = None if model.get_params()["verbose"] else bar
        fit_with_report(model, table.features, table.labels, table.weights, report, table.target)
    return model


def _predicted_among(model: TreeClassifier, table: LabelledTable, labels: list[Value]) -> Array:
    position_of = {label: position for position, label in enumerate(labels)}
    positions = np.array([position_of[label] for label in model.tree_.labels])
    return np.asarray(positions[class_numbers(model, table.features)])


def _cross_validate(options: Namespace, table: LabelledTable) -> tuple[Array, str]:
    n_rows = len(table.labels.codes)
    if n_rows < 2:
        raise ValueError("Cross-validation needs at least two rows.")
    n_folds = (
        min(5, n_rows)
        if options.folds is None
        else whole_number("folds", options.folds, 2, min(n_rows, MAX_FOLDS))
    )
    model = _new_model(options, table).set_params(handle_unknown=options.handle_unknown or "ignore")
    folds = draw_folds(table.labels.codes, n_folds, check_parameters(model.get_params()).seed)
    predicted, n_leaves = np.empty(n_rows, np.intp), []
    priority = model.get_params()["class_priority"] or []
    while_learning: list[warnings.WarningMessage] = []
    while_predicting: list[warnings.WarningMessage] = []
    for fold in range(n_folds):
        training, held_out = table.select(folds != fold), table.select(folds == fold)
        model.set_params(class_priority=[label for label in priority if label in training.labels.values])
        with warnings.catch_warnings(record=True) as caught:
            _learn(model, training, f"fold {fold + 1} of {n_folds}: ")
        while_learning += caught
        with warnings.catch_warnings(record=True) as caught:
            predicted[folds == fold] = _predicted_among(model, held_out, list(table.labels.values))
        while_predicting += caught
        n_leaves.append(model.get_n_leaves())
    # Each fold words a warning with its own counts. The whole table's fit says it once, with the file's.
    if while_learning:
        _learn(model.set_params(class_priority=priority), table, "all rows: ")
    for warning in while_predicting[:1]:
        warnings.warn(warning.message, stacklevel=1)
    return predicted, f"{n_folds}-fold cross-validation, {np.mean(n_leaves):.1f} leaves on average"
