"""The subcommands. Each takes the parsed flags and may return an exit status."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from cid3 import comparison, datasets
from cid3._typing import Value
from cid3.cli import output
from cid3.cli.arguments import FORMATS, PARAMETERS, PREDICTION_PARAMETERS, flag_for
from cid3.cli.learning import cross_validate, given, learn, new_model
from cid3.cli.messages import say
from cid3.cli.spelling import label_spelled
from cid3.display import wording
from cid3.errors import warn
from cid3.estimators import ID3Classifier, TreeEstimator, load
from cid3.export.html import document
from cid3.export.picture import depth_to_draw
from cid3.export.report import report_html, report_of
from cid3.methods import (
    class_numbers,
    formats_of,
    picture_file,
    reasons,
    root_gain_table,
    target_of,
    trial_of,
)
from cid3.tree import Tree

if TYPE_CHECKING:
    from cid3.cli.tables import LabelledTable, TableReader

MOST_PRINTED_LEAVES = 2000
PICTURE_FORMATS = ["dot", "svg", "png", "pdf"]
FORMATS_OF_FLAG = {
    "max_depth": ["text", *PICTURE_FORMATS],
    "orientation": PICTURE_FORMATS,
    "rate_of": PICTURE_FORMATS,
    "dialect": ["sql"],
    "proba_of": ["sql"],
    "sql_type": ["sql"],
}
UNWRITTEN_PICTURES = [".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".bmp", ".eps"]
# Names that promise something other than a model or CSV.
MISLEADING_EXTENSIONS = [
    *UNWRITTEN_PICTURES,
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
    model = None
    if given(options, ["workers", "scheduler"]):
        from cid3.cli.on_cluster import learn_on_cluster

        model = learn_on_cluster(options)
    if model is None:
        table = _reader(options).for_learning()
        model = learn(new_model(options, table), table)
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
    model, rows = new_model(options, table), (table.features, table.labels)
    if options.node is None:  # The root's table needs none of the tree. CART's charges follow its pruning.
        is_cart = options.regression or options.algorithm == "cart"
        model.set_params(max_depth=0, **({} if is_cart else {"pruning": None, "ccp_alpha": None}))
    _describe(table, learn(model, table))
    if options.node is None:
        output.print_lines(root_gain_table(model, *rows, table.weights, options.feature))
    else:
        output.print_lines(model.gain_table(*rows, options.node, table.weights, feature=options.feature))


def compare(options: Namespace) -> int:
    table = _reader(options).for_learning()
    if table.n_rows * len(table.features) > 500_000:
        say("the reference is plain Python, and may take minutes on this table.")
    result = comparison.compare(
        new_model(options, table), table.features, table.labels, table.weights, groups=table.groups
    )
    output.print_lines(result)
    return 0 if result.identical else 1


def predict(options: Namespace) -> None:
    _check_output(options, options.data, options.model)
    _warn_of_extension(options, "plain CSV")
    model = load(options.model).set_params(**given(options, PREDICTION_PARAMETERS))
    tree = model.tree_
    if options.proba and tree.is_regression:
        raise ValueError("--proba is for classes, but this tree predicts numbers.")
    reader = _reader(options, model)
    columns = [output.text_cells(name, *cells) for name, cells in reader.kept().items()]
    X = reader.for_model(tree)
    if tree.is_regression:
        columns.append(output.number_cells("prediction", model.predict(X)))
    else:
        columns.append(output.text_cells("prediction", class_numbers(model, X), tree.labels))
    model.set_params(handle_unknown="ignore")  # It has been said.
    if options.proba:
        columns += map(
            output.number_cells, (f"p({label})" for label in tree.labels), model.predict_proba(X).T
        )
    if options.explain:
        columns += [
            output.number_cells("leaf", model.apply(X)),
            output.text_cells("reason", *reasons(model, X)),
        ]
    output.write(output.as_csv(columns), options.output)


def evaluate(options: Namespace) -> None:
    _check_output(options, options.data, *filter(None, [options.model]))
    as_page = _extension(options) in FORMATS["html"]
    if not as_page:
        _warn_of_extension(options, "plain text")
    if options.model is None:
        table = _reader(options).for_learning()
        rate_of = _label(options, "rate_of", table.classes)
        model, (trials, method) = None, cross_validate(options, table)
    else:
        if unused := list(given(options, ["algorithm", "regression", *PARAMETERS, "categorical", "numeric"])):
            raise ValueError(f"{flag_for(unused[0])} is for learning a tree, but --model scores a saved one.")
        model = load(options.model).set_params(**given(options, PREDICTION_PARAMETERS))
        table = _reader(options, model).for_scoring(model.tree_, target_of(model))
        trials, method = [trial_of(model, table.features, table.labels, table.weights)], "The saved model"
        rate_of = _label(options, "rate_of", trials[0].labels)
    report, heading = (
        report_of(trials, table.target, rate_of),
        f"{method}, predicting {wording.shown(table.target)}",
    )
    if not as_page:
        text = f"{heading}\n{report}\n"
    elif model is None:
        text = document(f"Report on {wording.shown(table.target)}", heading, report_html(report))
    else:
        text = model.to_html(report=report)
    output.write(text, options.output)


def show(options: Namespace) -> None:
    _check_output(options, options.model)
    model, form = load(options.model), options.format or _format_for(options)
    tree = model.tree_
    for name, forms in FORMATS_OF_FLAG.items():
        if getattr(options, name) is not None and form not in forms:
            raise ValueError(f"{flag_for(name)} applies only to --format {', '.join(forms)}.")
    content: str | bytes
    if form in PICTURE_FORMATS:
        view: dict[str, Any] = given(options, ["max_depth", "orientation"]) | {
            "rate_of": _label(options, "rate_of", _classes(tree))
        }
        is_text = form in ("dot", "svg")
        content = getattr(model, f"to_{form}")(**view) if is_text else picture_file(model, form, **view)
    elif form == "pruning":
        if (steps := model.pruning_table_ if tree.is_two_way else model.pruning_steps_) is None:
            raise ValueError("--format pruning needs a CART tree, or one fitted with --pruning pre or post.")
        content = str(steps)
    elif form == "dict":
        content = output.dict_literal(model.to_dict(), model.tree_)
    elif form == "sql":
        types, label = _sql_types(options.sql_type or [], tree), _label(options, "proba_of", _classes(tree))
        content = model.to_sql(options.dialect or "sqlite", *([] if label is None else [label]), types=types)
    else:
        content = str(getattr(model, f"to_{form}")(**given(options, ["max_depth"])))
    output.write(content.removesuffix("\n") + "\n" if isinstance(content, str) else content, options.output)


def _classes(tree: Tree) -> list[Value]:
    return [] if tree.is_regression else tree.labels


def _label(options: Namespace, flag: str, classes: list[Value]) -> Value | None:
    if (text := getattr(options, flag)) is None:
        return None
    if not classes:
        raise ValueError(f"{flag_for(flag)} names a class, but this tree predicts numbers.")
    return label_spelled(text, classes)


def _extension(options: Namespace) -> str:
    return PurePath(options.output or "").suffix.lower()


def _format_for(options: Namespace) -> str:
    if (extension := _extension(options)) in UNWRITTEN_PICTURES:
        raise ValueError(f"cid3 writes no {extension} file. Write .png, .pdf or .svg.")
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


def _reader(options: Namespace, model: TreeEstimator | None = None) -> TableReader:
    from cid3.cli.tables import TableReader  # It needs pyarrow, which `demo` and `show` do not.

    if model is None:
        return TableReader(options)
    return TableReader(options, model.tree_, formats_of(model))


def _describe(table: LabelledTable, model: TreeEstimator) -> None:
    print(table.describe(model.tree_), file=sys.stderr)


def _check_output(options: Namespace, *inputs: str) -> None:
    path = options.output
    if (
        path is not None
        and os.path.isfile(path)
        and any(os.path.exists(p) and os.path.samefile(path, p) for p in inputs)
    ):
        raise ValueError(f"-o {path!r} would overwrite an input. Name another file.")
