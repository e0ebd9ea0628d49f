"""Gives a text file's cells their meaning: missing, a number or a category."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cid3._typing import Array, Mask, Value
from cid3.cli.spelling import MISSING_AMONG_NUMBERS, value_spelled
from cid3.errors import brief, warn
from cid3.table.columns import Coded, Column, Numbers, from_codes
from cid3.table.libraries import code_few_texts

ALWAYS_MISSING = ["", "?"]
# With at least this share of numbers among its distinct cells, a column was surely meant to hold numbers.
MOSTLY_NUMBERS = 0.8
FEW_CODES = 10
MOST_TWINS_CHECKED = 10_000

_PLAIN_DIGITS = str.maketrans("０１２３４５６７８９．＋－−", "0123456789.+--")
_WHOLE = r"^[+-]?\d+$"
_LEADING_ZERO = r"^[+-]?0\d+$"
_GROUPED = {".": r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$", ",": r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"}
_NUMBER = {mark: rf"^[+-]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][+-]?\d+)?$" for mark in ".,"}
_INFINITE = r"^[+-]?(?i:inf(inity)?)$"
_DRESSED_NUMBER = r"^[(+-]?[$€£¥]? ?-?\d[\d.,' \x{a0}\x{202f}]*[%$€£¥]?\)?$"


def _matches(texts: Any, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False))


def _among(texts: Any, options: Sequence[str]) -> Mask:
    return np.asarray(pc.is_in(texts, pa.array(options, pa.string())).to_numpy(zero_copy_only=False))


@dataclass
class TextColumn:
    """Each row's position among the distinct cells, so that a cell is judged once however often it occurs."""

    codes: Array
    texts: Any  # an Arrow array, without the spaces around each cell

    @classmethod
    def from_arrow(cls, column: Any) -> TextColumn:
        if few := code_few_texts(column, "A column"):
            return cls(few[0], pc.utf8_trim_whitespace(pa.array(few[1], pa.string())))
        coded = column.dictionary_encode().combine_chunks()
        return cls(coded.indices.to_numpy(), pc.utf8_trim_whitespace(coded.dictionary))

    def rows_with(self, texts: Sequence[str]) -> Mask:
        wanted = _among(self.texts, texts)
        return np.asarray(wanted[self.codes]) if wanted.any() else np.zeros(len(self.codes), bool)

    def select(self, rows: Mask) -> TextColumn:
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return TextColumn(codes.astype(np.int32), self.texts.take(used))

    def could_hold(self, text: str) -> bool:
        """Whether a header's cell looks like one of the column's own."""
        is_number = _matches(pa.array([text]), _NUMBER["."])[0]
        return bool(
            _among(self.texts, [text]).any() or (is_number and _matches(self.texts, _NUMBER["."]).any())
        )

    def first(self, wanted: Mask) -> str:
        """Names the first row that has one of the wanted distinct cells."""
        row = int(wanted[self.codes].argmax())
        return f"{brief(self.texts[int(self.codes[row])].as_py())} in data row {row + 1}"


@dataclass(frozen=True)
class CellReader:
    missing_marks: list[str]
    decimal: str | None
    separator: str | None

    def as_text(self, column: TextColumn, name: str, known: Sequence[Value] = ()) -> Coded:
        """Cells as categories: text, or the numbers and booleans among `known` that they spell."""
        marks = {*ALWAYS_MISSING, *self.missing_marks}
        cells: list[Any] = [None if text in marks else text for text in column.texts.to_pylist()]
        if not all(isinstance(value, str) for value in known):
            values = {value: value for value in known}
            cells = [cell and value_spelled(cell, values) for cell in cells]
        return from_codes(column.codes, cells, f"Column {name!r}", "text")

    def guess(self, column: TextColumn, name: str) -> Column:
        """Numbers if every cell that is not missing is one; otherwise text."""
        texts, gaps = _in_ascii(column.texts), self._gaps(column)
        numeric = _matches(texts, _INFINITE)
        for mark in ".,":
            numeric |= _matches(texts, _NUMBER[mark]) | _matches(texts, _GROUPED[mark])
        strays = ~gaps & ~numeric
        if not strays.any() and numeric.any() and not _matches(texts, _LEADING_ZERO).any():
            return self.as_numbers(column, name)
        if strays.any():
            _check_text(column, name, int(np.count_nonzero(numeric)), strays)
        coded = self.as_text(column, name)
        warn_of_near_twins(coded, name)
        return coded

    def as_numbers(self, column: TextColumn, name: str, *, finite_only: bool = True) -> Column:
        texts, gaps = _in_ascii(column.texts), self._gaps(column)
        mark = self.decimal or self._decimal_mark(column, name, gaps)
        if (strays := ~gaps & ~_readable(texts, mark)).any():
            raise ValueError(
                f"Column {name!r} should hold numbers, but has {column.first(strays)}. Mend it, pass --na if it "
                "means missing, or name the decimal mark with --decimal."
            )
        texts = pc.replace_substring(pc.if_else(gaps, "0", texts), "," if mark == "." else ".", "")
        texts = pc.utf8_ltrim(pc.replace_substring(texts, ",", "."), "+")
        numbers = np.where(gaps, np.nan, texts.cast(pa.float64()).to_numpy())
        if np.isinf(numbers).any() and finite_only:
            raise ValueError(
                f"Column {name!r} has the infinite value {column.first(np.isinf(numbers))}. Mend it, or pass --na."
            )
        if not _matches(texts, _WHOLE).all():
            return Numbers(numbers[column.codes], "float")
        if not (np.abs(numbers) >= 2**53).any():
            return Numbers(numbers[column.codes], "integer")
        # Floats would merge such long codes.
        exact = [None if gap else int(text) for gap, text in zip(gaps, texts.to_pylist(), strict=True)]
        return from_codes(column.codes, exact, f"Column {name!r}", "integer")

    def _gaps(self, column: TextColumn) -> Mask:
        marked = _among(column.texts, [*ALWAYS_MISSING, *self.missing_marks])
        return marked | _among(pc.ascii_lower(column.texts), MISSING_AMONG_NUMBERS)

    def _decimal_mark(self, column: TextColumn, name: str, gaps: Mask) -> str:
        texts = _in_ascii(column.texts)
        by_point, by_comma = (_readable(texts, mark) | gaps for mark in ".,")
        if not (by_point.all() and by_comma.all()):
            return "," if np.count_nonzero(by_comma) > np.count_nonzero(by_point) else "."
        # Each cell with a mark looks like 1,234 or 1.234. The mark that suits the separator is the decimal
        # one; the other could as well be grouping thousands.
        usual = {";": ",", ",": "."}.get(self.separator or "", ".")
        if (unusual := _matches(texts, "," if usual == "." else r"\.") & ~gaps).any():
            raise ValueError(
                f"Column {name!r} has {column.first(unusual)}, which is ambiguous. Name the decimal mark with "
                "--decimal . or --decimal ,"
            )
        return usual


def _in_ascii(texts: Any) -> Any:
    """Full-width digits and the typographic minus, as plain ones."""
    if pc.all(pc.string_is_ascii(texts)).as_py() is not False:
        return texts
    return pa.array([text.translate(_PLAIN_DIGITS) for text in texts.to_pylist()], pa.string())


def _readable(texts: Any, mark: str) -> Mask:
    return _matches(texts, f"{_NUMBER[mark]}|{_GROUPED[mark]}|{_INFINITE}")


def warn_of_near_twins(column: Coded, name: str) -> None:
    """Text stays as it is, but "High" beside "high" is more often a slip than two categories."""
    first_spelling: dict[str, str] = {}
    for text in map(str, column.values[:MOST_TWINS_CHECKED]):
        key = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
        if len(key) > 1 and first_spelling.setdefault(key, text) != text:
            warn(
                f"Column {name!r} has both {brief(first_spelling[key])} and {brief(text)}, which are read as "
                "different values. If they mean the same, spell them alike."
            )
            return


def _check_text(column: TextColumn, name: str, n_numbers: int, strays: Mask) -> None:
    """Reading measurements as categories would give a useless tree without a word."""
    n_distinct = n_numbers + np.count_nonzero(strays)
    n_numbers += int(np.count_nonzero(_matches(column.texts, _DRESSED_NUMBER) & strays))
    if n_numbers > FEW_CODES and n_numbers >= MOSTLY_NUMBERS * n_distinct:
        raise ValueError(
            f"Column {name!r} looks like numbers, but has {column.first(strays)}. Write plain numbers, pass --na "
            "if that means missing, or read the column as categories with --categorical."
        )
    if n_numbers > 3 and n_numbers == n_distinct - 1 and np.count_nonzero(strays) == 1:
        warn(
            f"Column {name!r} is read as text because of {column.first(strays)}. Pass --na if that means missing, "
            "or --categorical to confirm."
        )
