"""Finds, from a text table's first lines, its separator and where its header is."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass

from cid3.errors import brief

SEPARATORS = "\t;|,"  # On a tie the comma loses, as it also turns up in text and in decimals.
SAMPLE_ROWS = 200
MOST_TITLE_ROWS = 20


@dataclass(frozen=True)
class Layout:
    separator: str
    n_skipped_lines: int  # above the header or, without one, the first row
    width: int
    first_row: list[str]
    titles: list[str]  # the text of the skipped lines


@dataclass(frozen=True)
class _Record:
    line: int  # how many lines come before it
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())


def find_layout(sample: str, separator: str | None, skip: int | None, has_header: bool) -> Layout:
    """`sample` is whole lines from the start of the file."""
    if separator is None and (hint := re.match(r'"?sep=(.)"?\s*[\r\n]', sample)):  # Excel's own hint
        separator, skip = hint[1], 1 if skip is None else skip
    readings = {mark: _records(sample, mark, skip or 0) for mark in separator or SEPARATORS}
    separator = max(readings, key=lambda mark: _regularity(readings[mark], has_header))
    records = readings[separator]
    if not records:
        raise ValueError("it has no rows")
    width = _usual_width(records)
    start = 0 if skip is not None else _n_title_rows(records, width, has_header)
    titles = [next(cell.strip() for cell in record.cells if cell.strip()) for record in records[:start]]
    return Layout(separator, records[start].line, len(records[start].cells), records[start].cells, titles)


def _records(sample: str, separator: str, skip: int) -> list[_Record]:
    reader = csv.reader(
        io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=separator != " "
    )
    records, line = [], 0
    try:
        for cells in reader:
            if line >= skip and (record := _Record(line, cells)).n_filled:
                records.append(record)
            line = reader.line_num
            if len(records) == SAMPLE_ROWS:
                break
    except csv.Error:  # An enormous cell; the rows before it are enough to go by.
        pass
    return records


def _usual_width(records: list[_Record]) -> int:
    counts = Counter(len(record.cells) for record in records)
    return max(counts, key=lambda width: (counts[width], width))


def _regularity(records: list[_Record], has_header: bool) -> float:
    """The share of rows that have the usual number of cells; 0 if that is one."""
    if not records or (width := _usual_width(records)) == 1:
        return 0
    body = records[_n_title_rows(records, width, has_header) :]
    share = sum(len(record.cells) == width for record in records) / len(records)
    return share + (len(body[0].cells) == width)


def _n_title_rows(records: list[_Record], width: int, has_header: bool) -> int:
    """A title is too short to be a header. A spreadsheet pads it with empty cells."""
    if width == 1:
        return 0
    used = max(record.n_filled for record in records)
    for position, record in enumerate(records[: MOST_TITLE_ROWS + 1]):
        if len(record.cells) >= width and not has_header:
            return position
        is_lone = record.n_filled == 1 and bool(record.cells[0].strip()) and used > 1
        is_set_apart = any(
            after.line > before.line + 1
            for before, after in zip(
                records[position:], records[position + 1 : MOST_TITLE_ROWS + 1], strict=False
            )
        )
        is_short = record.n_filled < used and (2 * record.n_filled <= used or is_set_apart)
        if not (is_lone or (is_short and (len(record.cells) < width or bool(record.cells[0].strip())))):
            return position
    return 0


def column_names(layout: Layout, has_header: bool) -> list[str]:
    """A column without a name gets its position's."""
    cells = [cell.strip() for cell in layout.first_row] if has_header else [""] * layout.width
    return [cell or f"x{position}" for position, cell in enumerate(cells)]


def checked_separator(flag: str | None) -> str | None:
    separator = "\t" if flag in ("tab", "\\t") else flag
    if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'):
        raise ValueError(f"--sep must be one ASCII character, or 'tab'; got {brief(flag)}.")
    return separator
