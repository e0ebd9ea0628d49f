"""Turns a file's columns into what an estimator takes, as the flags or a saved model say."""

import argparse
import difflib
import re
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from cid3._typing import Array, Mask
from cid3.cli.cells import FEW_CODES, CellReader, TextColumn, warn_of_near_twins
from cid3.cli.reading import DataFile, read_file
from cid3.display import wording
from cid3.errors import brief, some
from cid3.export.picture import shortened
from cid3.table.columns import (
    Coded,
    Column,
    Numbers,
    as_coded,
    as_floats,
    from_codes,
    in_sorted_order,
    select_rows,
    without_unused,
)
from cid3.table.containers import read_column
from cid3.tree import Tree

COLUMNS_DESCRIBED = 100


@dataclass
class LabelledTable:
    features: dict[Any, Column]
    labels: Coded
    weights: Array | None
    target: str

    def select(self, rows: Mask) -> "LabelledTable":
        features = {name: select_rows(column, rows) for name, column in self.features.items()}
        weights = None if self.weights is None else self.weights[rows]
        return LabelledTable(features, as_coded(select_rows(self.labels, rows)), weights, self.target)

    def describe(self, tree: Tree) -> str:
        """How each column was read."""
        rows = []
        for feature in tree.schema.features[:COLUMNS_DESCRIBED]:
            column = self.features[feature.name]
            if feature.values is not None:
                kind, content = "categorical", wording.counted(len(feature.values), "value")
                if feature.values:
                    content += (
                        " " + wording.listed([shortened(str(value)) for value in feature.values[:4]])[:-1]
                    )
                    content += ", ...)" if feature.values[4:] else ")"
                n_missing = int(np.count_nonzero(as_coded(column).codes < 0))
            else:
                numbers = as_floats(column, str(feature.name))
                known = numbers[~np.isnan(numbers)]
                kind, n_missing = "numeric", len(numbers) - len(known)
                content = f"{known.min():.10g} to {known.max():.10g}" if len(known) else "no values"
            rows.append(
                [
                    f"  {wording.shown(feature.name)}",
                    kind,
                    content + (f", {n_missing:,} missing" if n_missing else ""),
                ]
            )
        if n_others := len(tree.schema.features[COLUMNS_DESCRIBED:]):
            rows.append(["  ...", "", wording.counted(n_others, "more column")])
        classes = f"{wording.counted(len(tree.labels), 'class', 'classes')} {wording.listed(tree.labels, 6)}"
        rows.append([f"  {wording.shown(self.target)}", "target", classes])
        return f"Read {wording.counted(len(self.labels.codes), 'row')}:\n{wording.aligned(rows, '<<<')}"


class TableReader:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._data: DataFile = read_file(options)
        self._cells = CellReader([mark.strip() for mark in options.na], options.decimal, self._data.separator)
        self.n_rows = self._data.n_rows
        for remark in self._data.remarks:
            print(f"cid3: {wording.shown(remark)}", file=sys.stderr)

    def for_learning(self) -> LabelledTable:
        options = self._options
        dropped, categorical = (
            self._named(options.drop, "--drop"),
            self._named(options.categorical, "--categorical"),
        )
        dropped |= self._named([options.weight] if options.weight else [], "--weight")
        names = [name for name in self._data.columns if name not in dropped]
        if self.n_rows == 0:
            raise ValueError("The table has no rows under its header.")
        if len(names) < 2:
            raise ValueError(
                f"A table needs a class column and one more, but this has only {some(names) or 'dropped ones'}. "
                "If its cells were not told apart, name the separator with --sep."
            )
        target = self._target(names[-1])
        features = {name: self._guessed(name, name in categorical) for name in names if name != target}
        return LabelledTable(features, self._labels(target, ()), self._weights(), target)

    def for_model(self, tree: Tree) -> dict[Any, Column]:
        """Each column as the model knows it."""
        schema, names = tree.schema, list(self._data.columns)
        wanted = [str(name) for name in schema.names]
        if absent := [name for name in wanted if name not in self._data.columns]:
            by_position = self._options.no_header or schema.origin == "positions"
            if not by_position or len(names) - len(wanted) not in (0, 1):  # The label may follow.
                raise ValueError(
                    f"The file lacks the model's column{'s' * (len(absent) > 1)} {some(absent)}. "
                    f"It has {some(names, 10)}."
                )
            wanted = names[: len(wanted)]
        columns: dict[Any, Column] = {}
        tested = set(tree.tested_features)
        for index, (feature, name) in enumerate(zip(schema.features, wanted, strict=True)):
            raw = self._data.columns[name]
            if index not in tested:
                columns[feature.name] = self._blank()
            elif not isinstance(raw, TextColumn):
                columns[feature.name] = self._typed(name)
            elif feature.values is None:
                columns[feature.name] = self._cells.as_numbers(raw, name, finite_only=False)
            else:
                columns[feature.name] = self._cells.as_text(raw, name, feature.values)
        return columns or {"": self._blank()}

    def for_scoring(self, tree: Tree) -> LabelledTable:
        ignored = {
            *map(str, tree.schema.names),
            *self._named(self._options.drop, "--drop"),
            self._options.weight,
        }
        spare = [name for name in self._data.columns if name not in ignored]
        if self.n_rows == 0 or not (spare or self._options.target):
            raise ValueError("The file needs rows, and a class column besides the model's features.")
        target = self._target(spare[-1] if spare else "")
        return LabelledTable(self.for_model(tree), self._labels(target, tree.labels), self._weights(), target)

    def _blank(self) -> Numbers:
        return Numbers(np.broadcast_to(np.nan, self.n_rows), "float")

    def _named(self, given: list[str], flag: str) -> set[str]:
        names = list(self._data.columns)
        listed = [part for text in given for part in ([text] if text in names else text.split(","))]
        for name in listed:
            if name not in names:
                close = difflib.get_close_matches(name, names, 1)
                hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {some(names, 10)}."
                raise ValueError(f"{flag} names {brief(name)}, but there is no such column. {hint}")
        return set(listed)

    def _target(self, default: str) -> str:
        if self._options.target is None:
            return default
        if len(named := self._named([self._options.target], "--target")) > 1:
            raise ValueError("--target takes one column.")
        return named.pop()

    def _typed(self, name: str) -> Column:
        """A Parquet column. Its type and its nulls are its own, but --na still applies to text."""
        column = read_column(self._data.columns[name], f"Column {name!r}")
        if isinstance(column, Coded) and self._cells.missing_marks:
            values = [None if value in self._cells.missing_marks else value for value in column.values]
            return from_codes(column.codes, values, f"Column {name!r}", column.kind)
        return column

    def _guessed(self, name: str, categorical: bool) -> Column:
        raw = self._data.columns[name]
        if isinstance(raw, TextColumn):
            return self._cells.as_text(raw, name) if categorical else self._cells.guess(raw, name)
        column = self._typed(name)
        if categorical and column.kind != "declared":
            column = as_coded(column)
            column.kind = "text"  # The kind of booleans too: categories, whatever their type.
        return column

    def _labels(self, name: str, known: Any) -> Coded:
        raw = self._data.columns[name]
        labels = (
            self._cells.as_text(raw, name, known)
            if isinstance(raw, TextColumn)
            else as_coded(self._typed(name))
        )
        if (missing := labels.codes < 0).any():
            raise ValueError(
                f"The class column {name!r} has a missing label in data row {missing.argmax() + 1}. Fill it in or "
                "remove the row, or name another column with --target."
            )
        if isinstance(raw, TextColumn) and not known:
            warn_of_near_twins(labels, name)
            labels = _as_whole_numbers(labels, name)
        return in_sorted_order(without_unused(labels))

    def _weights(self) -> Array | None:
        if (name := self._options.weight) is None:
            return None
        self._named([name], "--weight")
        raw = self._data.columns[name]
        column = self._cells.as_numbers(raw, name) if isinstance(raw, TextColumn) else self._typed(name)
        weights = as_floats(column, f"Column {name!r}")
        if not (valid := weights >= 0).all():
            raise ValueError(f"The weight in data row {valid.argmin() + 1} is negative or missing. Mend it.")
        return weights


def _as_whole_numbers(labels: Coded, name: str) -> Coded:
    """Labels such as 0 and 1 are integers, as they would be in Python. Any others stay as written."""
    texts = [str(value) for value in labels.values]
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts):
        return Coded(labels.codes, [int(text) for text in texts], "integer")
    if (
        len(texts) > FEW_CODES
        and all(re.fullmatch(r"-?\d*[.,]?\d+", text) for text in texts)
        and any(re.search(r"[.,]\d*[1-9]", text) for text in texts)
    ):
        raise ValueError(
            f"The class column {name!r} holds continuous numbers ({some(texts, 3)}), but cid3 predicts classes. "
            "Name the class column with --target."
        )
    return labels
