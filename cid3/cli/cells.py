"""Gives a text file's cells their meaning: missing, a number or a category."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cid3._typing import Array, Mask, Value
from cid3.cli import doubts
from cid3.cli.spelling import MISSING_AMONG_NUMBERS, known_by_spelling, value_spelled
from cid3.cli.text_column import Pool, TextColumn
from cid3.table.columns import Coded, Column, Numbers, from_codes

ALWAYS_MISSING = ["", "?"]

# By decimal mark. The other mark may group thousands.
_NUMBER = {
    mark: rf"^[+-]?((\d+[{mark}]?\d*|[{mark}]\d+)([eE][+-]?\d+)?"
    rf"|[1-9]\d{{0,2}}([{other}]\d{{3}})+([{mark}]\d*)?|(?i:inf(inity)?))$"
    for mark, other in (".,", ",.")
}
_WHOLE = {mark: rf"^[+-]?[\d{other}]+$" for mark, other in (".,", ",.")}
_PADDED = r"^[+-]?0\d+$"
_NO_NUMBER = f"(?i)^({'|'.join(MISSING_AMONG_NUMBERS)})$"


def _digits(pool: Pool, mark: str) -> Any:
    """Each number as Python would write it; other cells as 0."""
    texts = pc.if_else(pa.array(pool.matches(_NUMBER[mark])), pool.with_plain_digits, "0")
    texts = pc.replace_substring(texts, "," if mark == "." else ".", "")
    return pc.utf8_ltrim(pc.replace_substring(texts, ",", "."), "+")


def _floats(pool: Pool, mark: str) -> Any:
    return _digits(pool, mark).cast(pa.float64())


def _gaps_among_numbers(pool: Pool, *marks: str) -> Mask:
    return pool.among(*ALWAYS_MISSING, *marks) | pool.matches(_NO_NUMBER)


def _words(pool: Pool, *marks: str) -> Mask:
    """Cells that are neither gaps nor numbers with either decimal mark."""
    words = ~(pool.answer(_gaps_among_numbers, *marks) | pool.matches(_NUMBER["."]))
    return words & ~pool.matches(_NUMBER[","]) if words.any() else words


@dataclass(frozen=True)
class CellReader:
    missing_marks: list[str]
    decimal: str | None
    separator: str | None

    def as_text(self, column: TextColumn, name: str, known: Sequence[Value] = ()) -> Coded:
        """Cells as categories: text, or the values among `known` that they spell."""
        marks = {*ALWAYS_MISSING, *self.missing_marks}
        cells: list[Any] = [None if text in marks else text for text in column.texts()]
        if known:
            spellings = known_by_spelling(known)
            has_numbers = not all(isinstance(value, str) for value in known)
            cells = [cell and value_spelled(cell, spellings, has_numbers) for cell in cells]
        elif not all(cell is None or cell.isascii() for cell in cells):
            cells = _with_one_spelling_of_accents(cells)
        return from_codes(column.codes, cells, f"Column {name!r}", "text")

    def guess(self, column: TextColumn, name: str) -> Column:
        """Numbers if every cell that is not missing is one, and none is padded; otherwise text."""
        gaps, words = self._gaps(column), column.ask(_words, *self.missing_marks)
        if np.count_nonzero(words):
            doubts.check_text(column, name, words, gaps)
        elif np.count_nonzero(padded := column.matches(_PADDED) & ~gaps):
            doubts.warn_of_numbers_as_text(column, name, padded, gaps, "of the leading zero of")
        elif np.count_nonzero(~gaps):
            return self.as_numbers(column, name)
        coded = self.as_text(column, name)
        doubts.warn_of_near_twins(coded, name)
        return coded

    def check_text(self, column: TextColumn, name: str) -> None:
        """For a column that its file declares to be text, so that a doubt is no more than a warning."""
        gaps, words = self._gaps(column), column.ask(_words, *self.missing_marks)
        if words.any():
            doubts.check_text(column, name, words, gaps, refuses=False)
        else:
            doubts.warn_of_numbers_as_text(column, name, ~gaps, gaps, "its file calls it text, as with")

    def whole_numbers(self, column: TextColumn) -> Array | None:
        """Each row's number if all are plain whole ones, however padded."""
        return column.ask(_floats, ".")[column.codes] if column.matches(r"^\d+([.]0*)?$").all() else None

    def as_numbers(self, column: TextColumn, name: str, *, finite_only: bool = True) -> Column:
        gaps = self._gaps(column)
        mark = self.decimal or self._decimal_mark(column, name, gaps)
        if np.count_nonzero(invalid := ~(gaps | column.matches(_NUMBER[mark]))):
            raise ValueError(
                f"Column {name!r} should hold numbers, but has {column.first(invalid)}. Mend it, pass --na if it "
                "means missing, or name the decimal mark with --decimal."
            )
        numbers = np.where(gaps, np.nan, column.ask(_floats, mark))
        if finite_only and np.count_nonzero(infinite := np.isinf(numbers)):
            raise ValueError(
                f"Column {name!r} has the infinite value {column.first(infinite)}. Mend it, or pass --na."
            )
        if np.count_nonzero(gaps | column.matches(_WHOLE[mark])) < len(gaps):
            return Numbers(numbers[column.codes], "float")
        if not (np.abs(numbers) >= 2**53).any():
            return Numbers(numbers[column.codes], "integer")
        # Floats would merge such long codes.
        exact = [
            None if gap else int(text) for gap, text in zip(gaps, column.ask(_digits, mark), strict=True)
        ]
        return from_codes(column.codes, exact, f"Column {name!r}", "integer")

    def _gaps(self, column: TextColumn) -> Mask:
        return column.ask(_gaps_among_numbers, *self.missing_marks)

    def _decimal_mark(self, column: TextColumn, name: str, gaps: Mask) -> str:
        usual, other = (",", ".") if self.separator == ";" else (".", ",")
        by_usual = np.count_nonzero(column.matches(_NUMBER[usual]) | gaps)
        unusual = column.matches(f"[{other}]") & ~gaps
        if by_usual == len(gaps) and not np.count_nonzero(unusual):
            return usual
        by_other = np.count_nonzero(column.matches(_NUMBER[other]) | gaps)
        if min(by_usual, by_other) < len(gaps):
            return other if by_other > by_usual else usual
        # Each cell with a mark looks like 1,234 or 1.234. The mark that suits the separator is taken for the
        # decimal one, but the other could as well be grouping thousands.
        raise ValueError(
            f"Column {name!r} has {column.first(unusual)}, which is ambiguous. Name the decimal mark with "
            "--decimal . or --decimal ,"
        )


def _with_one_spelling_of_accents(cells: list[str | None]) -> list[str | None]:
    """An é may be one character or two. A column that keeps to either stays as it is, for SQL to match."""
    present = set(cells)
    composed = [cell and unicodedata.normalize("NFC", cell) for cell in cells]
    return [twin if twin in present else cell for cell, twin in zip(cells, composed, strict=True)]
