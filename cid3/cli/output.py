"""What the command writes: predictions, evaluation figures, the nested dict and the progress bar."""

import csv
import errno
import io
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from cid3._typing import Array, Floats, Value
from cid3.display import wording
from cid3.errors import some, warn
from cid3.runtime.files import replacing
from cid3.runtime.progress import Report

BAR_DELAY = 0.5  # seconds; quicker work shows no bar
MOST_MATRIX_CLASSES = 30
MAX_DICT_DEPTH = 90  # Python reads no literal that is nested more than 200 deep.
MAX_DICT_CHARACTERS = 100_000_000

# After a sign, what makes a formula do something: a call, a link, a cell's address, or sums on numbers.
_RUNNABLE = re.compile(
    r"""[\w.]\( | (?<![\w.])(?!ve\b)[^\W\d][\w.]*+\s++\( | [|!] | \[.*\]\w
    | (?<![\w.])\$?[A-Za-z]{1,3}\$?\d+\b | ^[^A-Za-z]*?[\d)%]\s*[-+*/^&=<>][\d\s().%+*/^&=<>-]*$""",
    re.VERBOSE,
)


def write(text: str, path: str | None = None) -> None:
    if path is not None and path != "-":
        with replacing(path) as file:
            file.write(text.encode(errors="backslashreplace"))
        return
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        if error.errno == errno.EINVAL:  # how Windows reports a closed pipe
            raise BrokenPipeError from None
        raise


def print_lines(*lines: object) -> None:
    write("".join(f"{line}\n" for line in lines))


def _is_formula(text: str) -> bool:
    """Whether a spreadsheet would run it. `+ve` and `-5 to 0` only start like a formula."""
    text = text.lstrip()
    if not text.strip("=+@-"):
        return False
    return text[0] in "=@" or (text[0] in "+-" and bool(_RUNNABLE.search(text)))


def _csv_cell(text: str) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(["'" + text if _is_formula(text) else text])
    return line.getvalue().removesuffix("\r\n")


def predictions_csv(labels: list[Value], predicted: Array, proba: Floats | None) -> str:
    cells = [_csv_cell(str(label)) for label in labels]
    header = ["prediction", *([] if proba is None else (_csv_cell(f"p({label})") for label in labels))]
    lines = [cells[label] for label in predicted.tolist()]
    if proba is not None:
        lines = [",".join([cell, *map(repr, row)]) for cell, row in zip(lines, proba.tolist(), strict=True)]
    return "\n".join([",".join(header), *lines, ""])


def warn_of_formulas(labels: list[Value], predicted: Array) -> None:
    if formulas := [label for n, label in enumerate(labels) if _is_formula(str(label)) and n in predicted]:
        warn(f"An apostrophe is written before {some(formulas)}, which a spreadsheet would run as a formula.")


def evaluation_report(labels: list[Value], actual: Array, predicted: Array, weights: Array | None) -> str:
    n = len(labels)
    names = [wording.shown(label) for label in labels]
    weights = np.ones(len(actual)) if weights is None else weights
    totals, claimed = np.bincount(actual, weights, n), np.bincount(predicted, weights, n)
    right = np.bincount(actual, weights * (actual == predicted), n)
    parts = [
        f"accuracy {wording.percent(right.sum() / totals.sum(), 2)} "
        f"({wording.amount(right.sum())} of {wording.amount(totals.sum())})"
    ]
    if n <= MOST_MATRIX_CLASSES:
        matrix = np.bincount(actual.astype(np.intp) * n + predicted, weights, n * n).reshape(n, n)
        rows = [[name, *map(wording.amount, row)] for name, row in zip(names, matrix.tolist(), strict=True)]
        parts.append(
            "confusion matrix\n" + wording.aligned([["actual \\ predicted", *names], *rows], "<" + ">" * n)
        )
    else:
        parts.append(f"The confusion matrix is left out for more than {MOST_MATRIX_CLASSES} classes.")

    def share(part: float, whole: float) -> str:
        return f"{part / whole:.3f}" if whole else "-"

    rows = [
        [name, share(hits, said), share(hits, total), share(2 * hits, said + total), wording.amount(total)]
        for name, hits, said, total in zip(names, right, claimed, totals, strict=True)
    ]
    parts.append(wording.aligned([["class", "precision", "recall", "F1", "support"], *rows], "<>>>>"))
    return "\n\n".join(parts)


def dict_literal(tree: Any, depth: int) -> str:
    """The nested dict as Python. Text has no shared subtrees, so a grouped tree can swell."""
    if depth > MAX_DICT_DEPTH:
        raise wording.too_large("a printed dict", f"it is {depth:,} levels deep", str(MAX_DICT_DEPTH))
    size_of: dict[int, int] = {}

    def size(item: Any) -> int:
        if not isinstance(item, dict):
            return len(repr(item))
        if id(item) not in size_of:
            size_of[id(item)] = sum(len(repr(key)) + size(value) + 4 for key, value in item.items())
        return size_of[id(item)]

    if (n_characters := size(tree)) > MAX_DICT_CHARACTERS:
        raise wording.too_large(
            "a printed dict", f"it has {n_characters:,} characters", f"{MAX_DICT_CHARACTERS:,}"
        )
    return repr(tree)


@contextmanager
def progress_bar(prefix: str = "") -> Iterator[Report | None]:
    """A report that draws a bar; None unless on a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    lock = threading.Lock()
    shape = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=1.0, leave=False, delay=BAR_DELAY, miniters=0, bar_format=shape) as bar:

        def report(stage: str, done: float) -> None:
            with lock:
                bar.set_description_str(prefix + stage, refresh=False)
                bar.n = done
                bar.update(0)

        yield report
