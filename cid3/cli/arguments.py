"""The command's flags."""

import argparse
from typing import Any, NoReturn

from cid3 import datasets
from cid3._version import VERSION
from cid3.export.dialects import DIALECTS

ALGORITHMS = ["cart", "risk", "c45", "id3"]

# What `show` writes, with the extensions that ask for it.
FORMATS = {
    "text": [],
    "dict": [],
    "rules": [],
    "pruning": [],
    "dot": [".dot", ".gv"],
    "svg": [".svg"],
    "png": [".png"],
    "pdf": [".pdf"],
    "html": [".html", ".htm"],
    "sql": [".sql"],
    "python": [".py"],
    "onnx": [".onnx"],
}


def number(text: str) -> float:
    return int(text) if text.isdecimal() else float(text)  # 1 is a row, and 1.0 all of them.


# An estimator's parameters, by name: how to read the flag, and its help.
PARAMETERS: dict[str, dict[str, Any]] = {
    "rate_of": {"metavar": "LABEL", "help": "the event to rank, or to report on (default: the rarer class)"},
    "max_leaf_nodes": {"type": int, "metavar": "N", "help": "CART only: the best tree of at most N leaves"},
    "monotonic_cst": {
        "action": "append",
        "metavar": "COL=SIGN",
        "help": "CART only: as COL rises, the rate or mean may only rise (1) or fall (-1); repeatable",
    },
    "round_cuts": {
        "action": "append",
        "nargs": "?",
        "metavar": "COL=STEP",
        "help": "CART only: cut every column at round numbers, or COL at multiples of STEP; repeatable",
    },
    "criterion": {
        "choices": ["entropy", "log_loss", "gini", "gain_ratio", "squared_error"],
        "help": "for ID3 (default: entropy) and CART (default: gini)",
    },
    "group_values": {"action": "store_true", "help": "C4.5 only: categories that behave alike share a branch"},
    "lookahead": {
        "action": argparse.BooleanOptionalAction,
        "help": "search for the best tree of --max-leaf-nodes, or grow best first",
    },
    "charge": {"action": argparse.BooleanOptionalAction, "help": "CART only: charge splits for the search"},
    "max_depth": {"type": int, "metavar": "N", "help": "the most tests on a path"},
    "min_samples_split": {"type": number, "metavar": "N", "help": "not for C4.5: rows that a split needs"},
    "min_samples_leaf": {"type": float, "metavar": "N", "help": "rows that two branches must reach"},
    "min_weight_fraction_leaf": {"type": float, "metavar": "SHARE", "help": "the same, as a share of all rows"},
    "min_gain": {"type": float, "metavar": "GAIN", "help": "ID3 only: gain that a split must reach"},
    "min_impurity_decrease": {"type": float, "metavar": "GAIN", "help": "CART only: gain times row share"},
    "class_priority": {"action": "append", "metavar": "LABEL", "help": "class that wins ties; repeatable"},
    "class_weight": {"action": "append", "metavar": "LABEL=W", "help": "a class's weight, or 'balanced'"},
    "costs": {
        "action": "append",
        "metavar": "TRUE:PREDICTED=COST",
        "help": "CART only: what one kind of error costs, the others costing 1; repeatable",
    },
    "pruning": {
        "choices": ["none", "pre", "post", "pessimistic", "cost_complexity"],
        "type": lambda text: text.lower().replace("-", "_"),
        "help": "default: pessimistic for C4.5, none for ID3, cost_complexity for CART",
    },
    "confidence": {"type": float, "help": "for pessimistic pruning; lower prunes more (default: 0.25)"},
    "subtree_raising": {"action": argparse.BooleanOptionalAction, "help": "for pessimistic pruning"},
    "ccp_alpha": {"type": float, "metavar": "ALPHA", "help": "for cost_complexity (default: cross-validated)"},
    "cv": {"type": int, "metavar": "K", "help": "folds that choose the alpha (default: 5)"},
    "validation_fraction": {"type": float, "metavar": "SHARE", "help": "for pre and post (default: 0.25)"},
    "random_state": {"type": int, "metavar": "SEED", "help": "seed for random draws (default: 0)"},
    "verbose": {"action": "store_true", "help": "report progress in lines, on a terminal or not"},
}
PREDICTION_PARAMETERS: dict[str, dict[str, Any]] = {
    "handle_unknown": {"choices": ["warn", "ignore", "error"], "help": "for categories never seen in training"},
    "n_jobs": {"type": int, "metavar": "N", "help": "threads; -1 for all cores (default: 1)"},
}


# Arguments of the library whose flags are not spelled like them.
RENAMED = {"categorical_features": "categorical", "sample_weight": "weight", "types": "sql_type"}


def flag_for(name: str) -> str:
    return "--" + RENAMED.get(name, name).replace("_", "-")


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        if message.endswith("required: DATA") or message.startswith("unrecognized arguments"):
            message += ". Files go first, before the flags." * ("--" not in message)
        self.exit(2, f"cid3: error: {message}\nSee '{self.prog} --help'.\n")


def parser() -> argparse.ArgumentParser:
    start = "Start with: cid3 fit DATA --target COL --algorithm cart. For a rare event, use --algorithm risk."
    top = _Parser(prog="cid3", description="Learn decision trees that people can read.", epilog=start)
    top.add_argument("--version", action="version", version=f"cid3 {VERSION}")
    subcommands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *, model: bool = False, learns: bool = False) -> argparse.ArgumentParser:
        sub = subcommands.add_parser(name, help=summary, description=summary)
        if model:
            name, count = ("saved", "?") if learns else ("model", None)
            sub.add_argument(name, nargs=count, metavar="MODEL", help="a file that `cid3 fit -o` wrote")
        if learns:
            _add_reading(sub)
            _add_learning(sub)
        return sub

    fit = command("fit", "learn a tree and print it", learns=True)
    fit.add_argument("-o", "--output", metavar="MODEL", help="save the model here")
    where = fit.add_argument_group("Parquet that is too large for memory").add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="fit on N local Dask workers")
    where.add_argument("--scheduler", metavar="ADDRESS", help="fit on this Dask scheduler's workers")

    evaluate = command("evaluate", "judge a tree; without labels, report drift", model=True, learns=True)
    evaluate.add_argument("--folds", type=int, metavar="K", help="without MODEL: cross-validate (default: 5)")
    evaluate.add_argument("--stability", metavar="FILE", help="add MODEL's stability on its training FILE")
    for sub in (evaluate, command("stability", "see how a tree varies by chance", model=True, learns=True)):
        sub.add_argument("--model", metavar="MODEL", help="the same as MODEL before DATA")
        sub.add_argument("--n-draws", type=int, metavar="N", help="refits for the stability (default: 100)")
        sub.add_argument("-o", "--output", metavar="OUT", help="write here; as a page if it ends in .html")

    predict = command("predict", "predict each row, in the input's order, as CSV", model=True)
    _add_reading(predict)
    _add_parameters(predict, PREDICTION_PARAMETERS)
    predict.add_argument("--proba", action="store_true", help="add each class's probability")
    predict.add_argument("--explain", action="store_true", help="add each row's leaf, and the reason")
    predict.add_argument(
        "--keep", action="append", default=[], metavar="COL", help="copy this column, such as an ID; repeatable"
    )
    predict.add_argument("-o", "--output", metavar="OUT", help="write here instead of to standard output")

    show = command("show", "print, draw or export a saved model", model=True)
    show.add_argument("--format", choices=list(FORMATS), help="default: as OUT's extension says, or text")
    show.add_argument("--max-depth", type=int, metavar="N", help="for text and pictures: cut the tree here")
    show.add_argument("--orientation", choices=["top-down", "left-right"], help="for pictures")
    show.add_argument("--rate-of", "--proba-of", metavar="LABEL", help="give its rate in place of labels")
    show.add_argument("--dialect", choices=list(DIALECTS), help="for sql (default: sqlite)")
    show.add_argument("--leaf", action="store_true", default=None, help="for sql: give the leaf's id")
    show.add_argument("--sql-type", action="append", metavar="COL=TYPE", help="for sql: a column's type; repeatable")
    show.add_argument("-o", "--output", metavar="OUT", help="write here instead of to standard output")

    gains = command("gains", "print a node's gain table", learns=True)
    gains.add_argument("--node", type=int, metavar="N", help="its id (default: the root, before any pruning)")
    gains.add_argument("--feature", metavar="COL", help="show the working behind this feature's gain")
    command("compare", "check the compiled path against the pure-Python reference", learns=True)
    command("demo", "work through the watermelon table")
    return top


def _add_reading(sub: argparse.ArgumentParser) -> None:
    sub.add_argument(
        "data",
        metavar="DATA",
        help="CSV or other text, Excel, Parquet, Feather, JSON Lines, ARFF; - for standard input; "
        f"or a bundled table: {', '.join(datasets.names())}",
    )
    group = sub.add_argument_group("reading the file")
    group.add_argument("--encoding", default="utf-8", help="such as gbk, cp1252 or utf-16 (default: utf-8)")
    group.add_argument("--sep", help="the character between cells, 'tab' or 'space'")
    group.add_argument("--sheet", metavar="NAME", help="a workbook's sheet (default: the first)")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    group.add_argument("--no-header", action="store_true", help="the first row is data; columns are x0, x1, ...")
    group.add_argument("--skip", type=int, metavar="N", help="rows above the table, if its title can't be told")
    group.add_argument("--na", action="append", default=[], metavar="MARK", help="also means missing; repeatable")
    group.add_argument(
        "--date",
        action="append",
        default=[],
        metavar="COL=FORMAT",
        help="read it as dates, as in day=%%d/%%m/%%Y; or as excel, unix, unix-ms or duration; repeatable",
    )


def _add_learning(sub: argparse.ArgumentParser) -> None:
    group = sub.add_argument_group("columns")
    group.add_argument("--target", metavar="COL", help="the column to predict (default: the last)")
    for flag, summary in (
        ("--drop", "leave this column out"),
        ("--categorical", "read it as categories"),
        ("--numeric", "read it as numbers, even with a unit, as in 12%% or $1,200"),
    ):
        group.add_argument(flag, action="append", default=[], metavar="COL", help=f"{summary}; repeatable")
    order = "read it as these categories, from low to high, which CART keeps in order; repeatable"
    group.add_argument("--ordered", action="append", default=[], metavar="COL=A,B,C", help=order)
    group.add_argument("--drop-missing-target", action="store_true", help="leave out the rows that have no target")
    group.add_argument("--weight", metavar="COL", help="column that says how many rows each row stands for")
    group.add_argument("--groups", metavar="COL", help="rows with one value of this column stay in one fold")
    tree = sub.add_argument_group("the tree")
    kinds = "cart suits most tables; risk is CART for a rare event, shown by its rate (default: c45)"
    tree.add_argument("--algorithm", choices=ALGORITHMS, help=kinds)
    tree.add_argument("--regression", action="store_true", default=None, help="predict numbers, with CART")
    _add_parameters(tree, {**PARAMETERS, **PREDICTION_PARAMETERS})


def _add_parameters(group: Any, parameters: dict[str, dict[str, Any]]) -> None:
    for name, options in parameters.items():
        group.add_argument(flag_for(name), default=None, **options)
