"""Gives a text file's cells their meaning: missing, a number, a date or a category."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cid3._typing import Mask, Value
from cid3.cli.data_file import DataFile
from cid3.cli.spelling import known_by_spelling, value_spelled
from cid3.cli.text_column import Pool, TextColumn
from cid3.errors import warn
from cid3.table import written
from cid3.table.columns import Coded, Column, Numbers, from_codes
from cid3.table.containers import read_column
from cid3.table.written import NUMBER

ALWAYS_MISSING = ["", "?"]
OTHER_MARK = {".": ",", ",": "."}

_WHOLE = {mark: rf"^[+-]?[\d{other}]+$" for mark, other in OTHER_MARK.items()}
_NO_NUMBER = f"(?i)^({'|'.join(written.MISSING_AMONG_NUMBERS)})$"


def _digits(pool: Pool, mark: str) -> Any:
    """Each number as Python would write it; other cells as NaN."""
    texts = pc.if_else(pa.array(pool.matches(NUMBER[mark])), pc.utf8_ltrim(pool.plain, "+"), "nan")
    return pc.replace_substring(pc.replace_substring(texts, OTHER_MARK[mark], ""), ",", ".")


def _floats(pool: Pool, mark: str) -> Any:
    return _digits(pool, mark).cast(pa.float64())


def numbers_among(marks: Sequence[str]) -> list[float]:
    return [float(m.replace(",", ".")) for m in marks if re.fullmatch(r"[+-]?\d+(\.\d*|,(?!\d{3}$)\d+)?", m)]


def _marked(pool: Pool, *marks: str) -> Mask:
    """Cells that are a mark for gaps, or are its number whichever decimal mark they have."""
    marked = pool.among(*ALWAYS_MISSING, *marks)
    if numbers := numbers_among(marks):
        both = [pool.answer(_floats, mark) for mark in OTHER_MARK]
        return marked | (np.isin(np.fmin(*both), numbers) & np.isin(np.fmax(*both), numbers))
    return marked


def _gaps(pool: Pool, *marks: str) -> Mask:
    return pool.answer(_marked, *marks) | pool.matches(_NO_NUMBER)


def _words(pool: Pool, *marks: str) -> Mask:
    """Cells that are neither gaps nor numbers with either decimal mark."""
    words = ~(pool.answer(_gaps, *marks) | pool.matches(NUMBER["."]))
    return words & ~pool.matches(NUMBER[","]) if words.any() else words


@dataclass
class CellReader:
    data: DataFile
    missing_marks: list[str]
    decimal: str | None
    # By column: the format of its dates, or the decimal mark and then the unit of its numbers. A model keeps
    # those that are noted in learning, and later files are held to them.
    formats: dict[str, str]
    learns: bool

    def marked(self, column: TextColumn) -> Mask:
        return column.ask(_marked, *self.missing_marks)

    def gaps(self, column: TextColumn) -> Mask:
        """The cells that are missing if the others are numbers or dates."""
        return column.ask(_gaps, *self.missing_marks)

    def words(self, column: TextColumn) -> Mask:
        return column.ask(_words, *self.missing_marks)

    def as_text(self, column: TextColumn, name: str, known: Sequence[Value] = ()) -> Coded:
        """Cells as categories: text, or the values among `known` that they spell."""
        cells: list[Any] = column.texts(self.marked(column))
        if known:
            spellings = known_by_spelling(known)
            has_numbers = not all(isinstance(value, str) for value in known)
            cells = [cell and value_spelled(cell, spellings, has_numbers) for cell in cells]
        elif not all(cell is None or cell.isascii() for cell in cells):
            # An é may be one character or two. A column that keeps to either stays as it is, for SQL to match.
            present = set(cells)
            cells = [twin if (twin := c and unicodedata.normalize("NFC", c)) in present else c for c in cells]
        return from_codes(column.codes, cells, f"Column {name!r}", "text")

    def as_dates(self, column: TextColumn, name: str, form: str) -> Column:
        """Dates in that format, or else all in ISO 8601, as a spreadsheet or a later export may give them."""
        texts = column.texts(self.gaps(column))
        if len(dates := written.read_dates(texts, form)) < len(texts):
            raise ValueError(
                f"Column {name!r} should hold dates that are all written alike, as {form and f'{form} or '}ISO "
                f"8601, but has {column.first(np.arange(len(texts)) == len(dates))}. Mend it, pass --na if it "
                "means missing, give the format with --date, or pass --categorical."
            )
        if "%y" in form and any(late := [getattr(day, "year", 0) > date.today().year + 1 for day in dates]):
            cell = column.first(np.array(late))
            warn(f"In column {name!r}, {cell} is read as in the future. If it is not, write years in full.")
        self.formats[name] = "duration" if any(isinstance(day, timedelta) for day in dates) else form
        return read_column(pa.array(dates).take(column.codes), f"Column {name!r}")

    def as_numbers(self, column: TextColumn, name: str, *, finite_only: bool = True) -> Column:
        column, unit = self._without_unit(column, name)
        gaps, where = self.gaps(column), f"Column {name!r}"
        mark = self.decimal or self._decimal_mark(column, name, gaps, unit)
        numbers = column.ask(_floats, mark)
        if np.count_nonzero(invalid := (np.isnan(numbers) | (np.isinf(numbers) & finite_only)) & ~gaps):
            raise ValueError(
                f"{where} should hold numbers, but has {column.first(invalid)}. Mend it, pass --na if it means "
                "missing, or name the decimal mark with --decimal."
            )
        gaps |= np.isin(numbers, numbers_among(self.missing_marks)) if self.missing_marks else False
        numbers[gaps] = np.nan
        if self.learns and mark + unit != ".":
            self.formats[name] = mark + unit
        is_whole = (gaps | column.matches(_WHOLE[mark])).all()
        if not (is_whole and (np.abs(numbers) >= 2**53).any()):  # Floats would merge such long codes.
            return Numbers(numbers[column.codes], "integer" if is_whole else "float")
        exact = [None if gap else int(n) for gap, n in zip(gaps, column.ask(_digits, mark), strict=True)]
        return from_codes(column.codes, exact, where, "integer")

    def _without_unit(self, column: TextColumn, name: str) -> tuple[TextColumn, str]:
        """Amounts such as `($1,200)` as plain numbers, and the one unit that they have."""
        unit, learned, gaps = "", self.formats.get(name, "")[1:], self.gaps(column)
        if self.words(column).any():
            numbers, unit, odd = written.read_amounts(column.texts(gaps))
            if odd:
                first, second = (column.first(np.arange(len(gaps)) == code) for code in odd)
                raise ValueError(f"Column {name!r} mixes units: {first}, and {second}. Write them all in one.")
            column = column.read_as(numbers)
        if not self.learns and not gaps.all() and (unit or "%" in learned) and unit != learned:
            finding = f"Column {name!r} has {column.first(~gaps)}, but had {learned or 'no unit'} in training"
            if unit and learned:
                raise ValueError(f"{finding}. Convert it to that unit.")
            warn(f"{finding}. The numbers are taken as they stand, so that 12% is 12.")
        return column, unit

    def _decimal_mark(self, column: TextColumn, name: str, gaps: Mask, unit: str) -> str:
        """The mark that reads more cells or, where both read them all, the one that suits the separator."""
        usual, other = (",", ".") if self.data.separator == ";" else (".", ",")
        by_usual, by_other = ((column.matches(NUMBER[mark]) | gaps).sum() for mark in (usual, other))
        if min(by_usual, by_other) < len(gaps) or not (marked := column.matches("[.,]") & ~gaps).any():
            return other if by_other > by_usual else usual

        def has(pattern: str) -> bool:
            return bool((column.matches(pattern) & ~gaps).any())

        doubt = f"Column {name!r} has {column.first(marked)}, which is ambiguous"
        # Only the smallest prices have three decimals, and 950 would be written 950.000 beside 1.200.
        is_money = written.is_currency(unit) and (unit + other in ("$,", "£,") or has(r"\d\d[.,]"))
        drops_zeros = has(r"^-?\d{2,3}$") and has(r"[.,]\d\d0$")
        if has(f"[{other}]"):
            if not is_money:
                raise ValueError(f"{doubt}. Name the decimal mark with --decimal . or --decimal ,")
        elif is_money or drops_zeros or other in {self.formats.get(name, "")[:1], *self._marks_in_file}:
            warn(f"{doubt}, and is read as a decimal. If the mark groups thousands, pass --decimal {other}")
        return usual

    @cached_property
    def _marks_in_file(self) -> set[str]:
        """The decimal marks of those columns whose numbers can be read in only one way."""
        texts = [raw for raw in self.data.columns.values() if isinstance(raw, TextColumn)]
        fits = ({m for m in OTHER_MARK if (raw.matches(NUMBER[m]) | self.gaps(raw)).all()} for raw in texts)
        return {mark for marks in fits if len(marks) == 1 for mark in marks}
