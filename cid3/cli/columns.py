"""One column of a file, as the flags or a saved model say. It is text, or has a type of its own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from cid3._typing import Array, Value
from cid3.cli import doubts
from cid3.cli.cells import CellReader
from cid3.cli.text_column import TextColumn, as_text_column
from cid3.errors import brief, some
from cid3.table.columns import (
    Coded,
    Column,
    Numbers,
    as_coded,
    as_floats,
    from_codes,
    in_sorted_order,
    without_unused,
)
from cid3.table.containers import read_column
from cid3.table.suspicions import FEWEST_COUNTED_ROWS, counts_rows


@dataclass(slots=True)
class FileColumn:
    name: str
    raw: Any  # a TextColumn, or an Arrow column
    cells: CellReader

    def guessed(self) -> Column:
        if isinstance(self.raw, TextColumn):
            return self.cells.guess(self.raw, self.name)
        column = self.typed()
        if column.kind == "text" and self._holds_text():
            self.cells.check_text(self._text(), self.name)
        return column

    def numbers(self, *, finite_only: bool = True) -> Column:
        if self._holds_text():
            return self.cells.as_numbers(self._text(), self.name, finite_only=finite_only)
        return self.typed()

    def measurements(self) -> Column:
        """Numbers that are cut at thresholds, even if they are few and whole."""
        column = self.numbers()
        if column.kind == "float":
            return column
        floats = as_floats(column, f"Column {self.name!r}")
        # The library refuses whole numbers that floats would merge, but only while they are whole.
        return column if (np.abs(floats) >= 2**53).any() else Numbers(floats, "float")

    def categories(self) -> Coded:
        if isinstance(self.raw, TextColumn) or pa.types.is_temporal(self.raw.type):
            return self.cells.as_text(self._text(), self.name)
        column = as_coded(self.typed())
        # Text is the kind of booleans too: categories, whatever their type.
        return column if column.kind == "declared" else replace(column, kind="text")

    def categories_among(self, known: Sequence[Value]) -> Coded:
        """A model may have learned from a file of another format, where 1 was "1" or the other way round."""
        knows_text = any(isinstance(value, str) for value in known)
        if isinstance(self.raw, TextColumn) or (self._holds_text() != knows_text and not self._is_nested()):
            return self.cells.as_text(self._text(), self.name, known)
        return as_coded(self.typed())

    def labels(self, known: Sequence[Value] = ()) -> Coded:
        is_text = isinstance(self.raw, TextColumn)
        labels = self.categories_among(known) if known or is_text else as_coded(self.typed())
        if (missing := labels.codes < 0).any():
            row = int(missing.argmax()) + 1
            raise ValueError(
                f"The class column {self.name!r} has a missing label in data row {row}. Fill it in or remove the "
                f"row{' (as you would a row of units)' * (row == 1)}, or name another column with --target."
            )
        if is_text and not known:
            doubts.warn_of_near_twins(labels, self.name)
            labels = _as_whole_numbers(labels, self.name)
        return in_sorted_order(without_unused(labels))

    def amounts(self) -> Numbers:
        """As a numeric target."""
        if pa.types.is_temporal(getattr(self.raw, "type", pa.null())):
            raise ValueError(
                f"The target {self.name!r} holds dates or times. Turn them into numbers, such as days."
            )
        try:
            numbers = as_floats(self.numbers(), f"Column {self.name!r}")
        except ValueError as error:
            raise ValueError(f"{error} It is the target of a regression; --target names another.") from None
        if (missing := np.isnan(numbers)).any():
            raise ValueError(
                f"The target {self.name!r} is missing in data row {missing.argmax() + 1}. Fill it in or remove the "
                "row, or name another column with --target."
            )
        doubts.warn_of_a_total(numbers, self.name)
        return Numbers(numbers, "float")

    def as_written(self) -> tuple[Array, list[str]]:
        """Each row's place in a list of texts, and that list."""
        try:
            text = self._text()
        except pa.ArrowException:
            raise ValueError(
                f"Column {self.name!r} holds {brief(str(self.raw.type))}, which CSV can't hold."
            ) from None
        return text.codes, text.texts()

    def counts_rows(self) -> bool:
        if isinstance(self.raw, TextColumn):
            if len(self.raw.ids) < max(len(self.raw.codes), FEWEST_COUNTED_ROWS):
                return False
            numbers = self.cells.whole_numbers(self.raw)
            return numbers is not None and counts_rows(numbers)
        is_number = pa.types.is_integer(self.raw.type) or pa.types.is_floating(self.raw.type)
        return is_number and not self.raw.null_count and counts_rows(self.raw.to_numpy())

    def _holds_text(self) -> bool:
        if isinstance(self.raw, TextColumn):
            return True
        kind = self.raw.type.value_type if pa.types.is_dictionary(self.raw.type) else self.raw.type
        return kind in (pa.string(), pa.large_string(), pa.string_view())

    def _is_nested(self) -> bool:
        return bool(pa.types.is_nested(self.raw.type))

    def _text(self) -> TextColumn:
        return self.raw if isinstance(self.raw, TextColumn) else as_text_column(self.raw)

    def typed(self) -> Column:
        """Its type and its nulls are its own, but --na still applies to text."""
        where = f"Column {self.name!r}"
        if pa.types.is_temporal(self.raw.type):
            raise ValueError(doubts.dates_advice(self.name, f"of type {self.raw.type}"))
        if self._is_nested():
            raise ValueError(
                f"{where} holds lists or records ({brief(str(self.raw.type))}), not single values. Flatten it, or "
                "leave it out with --drop."
            )
        column = read_column(self.raw, where)
        if isinstance(column, Coded) and self.cells.missing_marks:
            values = [None if value in self.cells.missing_marks else value for value in column.values]
            return replace(from_codes(column.codes, values, where, column.kind), ordered=column.ordered)
        return column


def _as_whole_numbers(labels: Coded, name: str) -> Coded:
    """Labels such as 0 and 1 are integers, as they would be in Python. Any others stay as written."""
    texts = [str(value) for value in labels.values]
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts):
        return Coded(labels.codes, [int(text) for text in texts], "integer")
    if (
        len(texts) > doubts.FEW_CODES
        and all(re.fullmatch(r"-?\d*[.,]?\d+", text) for text in texts)
        and any(re.search(r"[.,]\d*[1-9]", text) for text in texts)
    ):
        raise ValueError(
            f"The class column {name!r} holds continuous numbers ({some(texts, 3)}). Pass --regression to predict "
            "them, or name the class column with --target."
        )
    return labels
