"""One column of a file, as the flags or a saved model say. It is text, or has a type of its own."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from cid3._typing import Array, Mask, Value
from cid3.cli.cells import CellReader, numbers_among
from cid3.cli.text_column import TextColumn, as_text_column
from cid3.errors import brief, some, warn
from cid3.table import columns, suspicions, written
from cid3.table.columns import Coded, Column, Numbers, as_coded, as_floats
from cid3.table.containers import read_column
from cid3.table.text_suspicions import FEW_CODES, Doubt, doubt_about_text, explain_doubt, near_twins
from cid3.tree import Tree

PAST_GAPS = "Fill it in, leave such rows out with --drop-missing-target, or name another --target."


@dataclass(slots=True)
class FileColumn:
    name: str
    raw: Any  # a TextColumn, or an Arrow column
    cells: CellReader

    def guessed(self) -> Column:
        """Dates or numbers if the cells are plainly such, and otherwise text."""
        column = None if isinstance(self.raw, TextColumn) else self.typed()
        if column is None or (column.kind == "text" and self._holds_text()):
            text = self._text()
            known, has_words = ~self.cells.gaps(text), self.cells.words(text).any()
            if has_words and 2 * np.count_nonzero(text.matches(written.ISO)) > np.count_nonzero(known):
                return self.cells.as_dates(text, self.name, "")
            padded = text.matches(written.PADDED) & known
            if column or has_words or padded.any() or not known.any():
                coded = as_coded(column) if column else self.cells.as_text(text, self.name)
                if has_words or not padded.any():
                    self._report(doubt_about_text(coded.values), coded)
                elif np.count_nonzero(known) > 2:  # Two values are divided alike either way.
                    self._report(Doubt("padded", coded.codes[padded[text.codes].argmax()]), coded)
                return coded
            column = self.cells.as_numbers(text, self.name)
        suspicions.warn_of_numbered_days(column, self.name)
        return column

    def _report(self, doubt: Doubt | None, column: Coded) -> None:
        if doubt and doubt.is_sure and isinstance(self.raw, TextColumn):
            raise ValueError(explain_doubt(doubt, column, [self.name]))
        if doubt:
            warn(explain_doubt(doubt, column, [self.name]))

    def dates(self, form: str) -> Column:
        is_typed = self._is(pa.types.is_temporal) or self._is(pa.types.is_nested)
        return self.typed() if is_typed else self.cells.as_dates(self._text(), self.name, form)

    def numbers(self, *, finite_only: bool = True) -> Column:
        if self._holds_text():
            return self.cells.as_numbers(self._text(), self.name, finite_only=finite_only)
        return self.typed()

    def measurements(self) -> Column:
        """Numbers that are cut at thresholds, even if they are few and whole."""
        column = self.numbers()
        if column.kind in ("float", "date"):
            return column
        floats = as_floats(column, f"Column {self.name!r}")
        # The library refuses whole numbers that floats would merge, but only while they are whole.
        return column if (np.abs(floats) >= 2**53).any() else Numbers(floats, "float")

    def categories(self) -> Coded:
        if isinstance(self.raw, TextColumn) or self._is(pa.types.is_temporal):
            return self.cells.as_text(self._text(), self.name)
        column = as_coded(self.typed())
        # Text is the kind of booleans too: categories, whatever their type.
        return column if column.kind == "declared" else replace(column, kind="text")

    def categories_among(self, known: Sequence[Value]) -> Coded:
        """A model may have learned from a file of another format, where 1 was "1" or the other way round."""
        knows_text = any(isinstance(value, str) for value in known)
        if isinstance(self.raw, TextColumn) or (self._holds_text() != knows_text and not self._is(pa.types.is_nested)):
            return self.cells.as_text(self._text(), self.name, known)
        return as_coded(self.typed())

    def in_order(self, order: Sequence[Value]) -> Coded:
        """Read the column as ordered categories, given from low to high."""
        column = columns.without_unused(self.categories_among(order))
        place = {value: code for code, value in enumerate(order)}
        if unlisted := [value for value in column.values if value not in place]:
            raise ValueError(
                f"Column {self.name!r} has {some(unlisted)}, but its order is {some(order, 10)}. Give --ordered "
                'every category, in "quotes" if it has a comma, or pass --na for one that means missing.'
            )
        places = np.array([*(place[value] for value in column.values), -1], np.int32)
        return Coded(places[column.codes], list(order), "declared", ordered=True)

    def could_be_target(self, tree: Tree) -> bool:
        """Tell whether most cells are classes of the tree, or numbers near those that it learned."""
        with suppress(ValueError):
            if tree.is_regression:
                fits = abs(as_floats(self.numbers(), self.name) - tree.means[0]) <= 3 * tree.spread(0)
            else:
                column, classes = self.categories_among(tree.labels), set(tree.labels)
                fits = np.array([*(value in classes for value in column.values), False])[column.codes]
            return bool(2 * fits.sum() >= max((~self.missing(among_numbers=tree.is_regression)).sum(), 1))
        return False

    def missing(self, *, among_numbers: bool) -> Mask:
        """For each row, whether it has no value."""
        if not self._holds_text():
            return as_coded(self.typed()).codes < 0
        text = self._text()
        return (self.cells.gaps if among_numbers else self.cells.marked)(text)[text.codes]

    def labels(self, known: Sequence[Value] = ()) -> Coded:
        is_text = isinstance(self.raw, TextColumn)
        labels = self.categories_among(known) if known or is_text else as_coded(self.typed())
        if (missing := labels.codes < 0).any():
            row = f"data row {missing.argmax() + 1}{', which may be a row of units' * bool(missing[0])}"
            raise ValueError(f"The class column {self.name!r} has a missing label in {row}. {PAST_GAPS}")
        if is_text and not known:
            self._report(near_twins(labels.values), labels)
            labels = _as_whole_numbers(labels, self.name)
        return columns.in_sorted_order(columns.without_unused(labels))

    def amounts(self) -> Numbers:
        """As a numeric target."""
        if self._is(pa.types.is_temporal):
            raise ValueError(f"The target {self.name!r} holds dates or times. Turn them into numbers.")
        try:
            numbers = as_floats(self.numbers(), f"Column {self.name!r}")
        except ValueError as error:
            raise ValueError(f"{error} It is the target of a regression; --target names another.") from None
        if len(rows := np.flatnonzero(np.isnan(numbers)) + 1):
            raise ValueError(f"The target {self.name!r} is missing in data row {rows[0]}. {PAST_GAPS}")
        suspicions.warn_of_a_total(numbers, self.name)
        return Numbers(numbers, "float")

    def as_written(self) -> tuple[Array, list[str]]:
        """Each row's place in a list of texts, and that list."""
        return (text := self._text()).codes, text.texts()

    def counts_rows(self, *, is_first: bool) -> bool:
        if isinstance(cells := self.raw, TextColumn):
            if len(cells.ids) < len(cells.codes) or not cells.matches(r"^[0-9]+([.]0*)?$").all():
                return False
            cells = cells.pool.plain.take(cells.ids).cast(pa.float64())
        is_number = not cells.null_count and (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))
        return is_number and suspicions.counts_rows(cells.to_numpy(), self.name, is_first=is_first)

    def _is(self, is_type: Callable[[Any], bool]) -> bool:
        return not isinstance(self.raw, TextColumn) and is_type(self.raw.type)

    def _holds_text(self) -> bool:
        if isinstance(self.raw, TextColumn):
            return True
        kind = self.raw.type.value_type if pa.types.is_dictionary(self.raw.type) else self.raw.type
        return kind in (pa.string(), pa.large_string(), pa.string_view())

    def _text(self) -> TextColumn:
        try:
            return self.raw if isinstance(self.raw, TextColumn) else as_text_column(self.raw)
        except pa.ArrowException:
            raise ValueError(f"Column {self.name!r} holds {brief(str(self.raw.type))}, which CSV can't hold.") from None

    def typed(self) -> Column:
        """Its type and its nulls are its own, but --na still applies."""
        where, marks = f"Column {self.name!r}", self.cells.missing_marks
        if self._is(pa.types.is_nested):
            raise ValueError(f"{where} holds lists or records, not single values. Flatten it, or --drop it.")
        column, numbers = read_column(self.raw, where), set(numbers_among(marks))
        if isinstance(column, Coded) and marks:
            values = [None if v in marks or numbers & {*numbers_among([str(v)])} else v for v in column.values]
            coded = columns.from_codes(column.codes, values, where, column.kind)
            return replace(coded, ordered=column.ordered)
        if isinstance(column, Numbers) and numbers and not column.date_type:
            gaps = np.isin(column.array, np.array([*numbers], column.narrow))
            if column.kind == "float":
                return replace(column, array=np.where(gaps, np.nan, column.array))
            return replace(column, gaps=gaps if column.gaps is None else gaps | column.gaps)
        return column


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
            f"The class column {name!r} holds continuous numbers ({some(texts, 3)}). Pass --regression to predict "
            "them, or name the class column with --target."
        )
    if len(texts) > FEW_CODES and (doubt := doubt_about_text(texts)) and doubt.cause in ("dates", "amounts"):
        way_out = "Pass --regression, or name" if doubt.cause == "amounts" else "Name"
        warn(f"The class column {name!r} holds {doubt.cause} ({some(texts, 2)}). {way_out} another --target.")
    return labels
