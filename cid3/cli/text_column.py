"""A column of text, coded so that a cell is judged once however often it occurs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cid3._typing import Array, Mask
from cid3.errors import brief
from cid3.table.libraries import code_few_texts
from cid3.table.written import PLAIN_DIGITS

# A call into Arrow costs more than judging a short column does, so such columns share their calls.
POOLED_CELLS = 100_000

# After a workbook's cell that is a number, this rare blank says that its decimal point is sure.
NUMBER_CELL = "\u2000"


class Pool:
    """The distinct cells of one or more columns, without the spaces around them.

    Messages show `texts`. Patterns are matched with `plain`, which has ordinary digits and signs.
    """

    def __init__(self, texts: Any, plain: Any = None) -> None:
        self.texts = pc.utf8_trim_whitespace(texts)
        self._answers: dict[Any, Array] = {}
        if plain is None and pc.all(pc.string_is_ascii(texts)).as_py() is False:
            plain = pa.array(map(_plain, texts.to_pylist()), pa.string())
        self.plain = self.texts if plain is None else plain

    @cached_property
    def strings(self) -> Array:
        return np.array(self.texts.to_pylist(), object)

    def answer(self, question: Callable[..., Any], *arguments: Any) -> Array:
        key = (question, *arguments)
        if key not in self._answers:
            self._answers[key] = np.asarray(question(self, *arguments))
        return self._answers[key]

    def matches(self, pattern: str) -> Mask:
        return self.answer(_matches, pattern)

    def among(self, *texts: str) -> Mask:
        return self.answer(_among, *texts)


def _plain(text: str) -> str:
    if not (number := re.fullmatch(rf"(-?\d+)\.(\d+)(?:e([-+]\d+))?{NUMBER_CELL}", text)):
        return text.strip().translate(PLAIN_DIGITS)
    return f"{number[1]}{number[2]}e{int(number[3] or 0) - len(number[2])}"  # which has no mark to doubt


def _matches(pool: Pool, pattern: str) -> Any:
    return pc.match_substring_regex(pool.plain, pattern)


def _among(pool: Pool, *texts: str) -> Any:
    return pc.is_in(pool.texts, pa.array(texts, pa.string()))


@dataclass(slots=True)
class TextColumn:
    """The masks that the methods take and give have an entry for each distinct cell, unless they say rows."""

    codes: Array  # for each row, its position among the distinct cells
    ids: Array  # for each distinct cell, its position in the pool
    pool: Pool

    def texts(self, gaps: Mask | bool = False) -> list[Any]:
        return list(np.where(gaps, np.array(None), self.pool.strings[self.ids]))

    def read_as(self, spellings: list[str | None]) -> "TextColumn":
        """The same cells, which patterns see in these spellings where there is one."""
        plain = pc.coalesce(pa.array(spellings, pa.string()), self.pool.plain.take(self.ids))
        return TextColumn(self.codes, np.arange(len(self.ids)), Pool(self.pool.texts.take(self.ids), plain))

    def cell(self, row: int) -> str:
        return str(self.pool.texts[int(self.ids[self.codes[row]])].as_py())

    def ask(self, question: Callable[..., Any], *arguments: Any) -> Array:
        """`question` takes the pool and the arguments, and gives an Arrow or a NumPy array."""
        return self.pool.answer(question, *arguments).take(self.ids)

    def matches(self, pattern: str) -> Mask:
        return self.pool.matches(pattern).take(self.ids)

    def among(self, *texts: str) -> Mask:
        return self.pool.among(*texts).take(self.ids)

    def filter(self, rows: Mask) -> "TextColumn":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return TextColumn(codes.astype(np.int32), self.ids[used], self.pool)

    def first(self, wanted: Mask) -> str:
        """Names the first row that has one of the wanted cells."""
        row = int(wanted[self.codes].argmax())
        return f"{brief(self.cell(row))} in data row {row + 1}"


def text_columns(columns: Sequence[Any]) -> list[TextColumn]:
    """From Arrow columns of one length that hold text and no nulls."""
    n_pooled = max(1, POOLED_CELLS // max(1, len(columns[0])))
    result = []
    for start in range(0, len(columns), n_pooled):
        coded = [_coded(column) for column in columns[start : start + n_pooled]]
        pool, used = Pool(pa.concat_arrays([texts for _, texts in coded])), 0
        for codes, texts in coded:
            result.append(TextColumn(codes, np.arange(used, used + len(texts)), pool))
            used += len(texts)
    return result


def _coded(column: Any) -> tuple[Array, Any]:
    if len(column) > POOLED_CELLS and (few := code_few_texts(column, "A column")):
        return few[0], pa.array(few[1], pa.string())
    coded = column.dictionary_encode()
    if isinstance(coded, pa.ChunkedArray):
        coded = coded.chunk(0) if coded.num_chunks == 1 else coded.combine_chunks()
    return coded.indices.to_numpy(), coded.dictionary


def as_text_column(column: Any) -> TextColumn:
    """A typed Arrow column, as a text file would hold it."""
    return text_columns([column.cast(pa.string()).fill_null("")])[0]
