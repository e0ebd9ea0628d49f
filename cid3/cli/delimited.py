"""Reads text with separators into columns. The cells stay text, and `ColumnReader` gives them meaning."""

import codecs
import re
from argparse import Namespace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from cid3._typing import Mask
from cid3.cli.data_file import DataFile, TextColumn, check_names, check_width, text_columns
from cid3.cli.sniffing import TextLayout, checked_separator, find_layout, with_tabs
from cid3.display import wording
from cid3.errors import brief, some, warn

MAX_ROW_BYTES = 16 << 20
MOST_ROWS = 0.7  # Of the rows that a stray quote takes into a cell, some may be ragged or hold quoted separators.

_NO_HEADER = "if the file has no header, pass --no-header"
_NAMELESS = r"|Unnamed: 0|\.\.\.1"  # and what pandas and readr call such a column when they save it again
_PLAIN_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"


def as_utf8(content: bytes, encoding: str) -> bytes:
    advice = "Name the file's encoding, as in --encoding gbk, --encoding cp1252 or --encoding utf-16"
    try:
        utf8 = content.decode(encoding).encode()
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise ValueError(f"line {line} is not {encoding} text. {advice}") from None
    except LookupError:
        raise ValueError(f"there is no text encoding {brief(encoding)}. {advice}") from None
    if b"\0" in utf8:
        line = utf8.count(b"\n", 0, utf8.index(b"\0")) + 1
        raise ValueError(f"line {line} holds a NUL character, so it is not a table in {encoding}. {advice}")
    return utf8.removeprefix(codecs.BOM_UTF8)


def read_delimited(
    content: bytes, options: Namespace, lone_column: str | None = None, *, trusts_quotes: bool = False
) -> DataFile:
    """Read UTF-8 text as a table. `lone_column` is as in `read_file`; `trusts_quotes` is for CSV that cid3 wrote."""
    has_header = not options.no_header
    layout = _layout_for(content, options, lone_column)
    above = re.compile(rb"(?:[^\r\n]*+(?:\r\n?|\n)){%d}" % layout.first.line).match(content)
    body = with_tabs(content[above.end() if above else 0 :], layout.gap)
    if layout.lacks_first_name:
        body = layout.separator.encode() + body
    table = _parse(body, layout, trusts_quotes)
    cells = table.columns
    titles = [column[0].as_py().strip() for column in cells] if has_header else [""] * layout.width
    columns = _without_empty_rows(text_columns([column.slice(int(has_header)) for column in cells]))

    # A spreadsheet saves stray columns that have neither a name nor a value. Without a header, only the
    # last can be told from a column of gaps.
    kept = [
        position
        for position, (title, column) in enumerate(zip(titles, columns, strict=True))
        if title or (not has_header and position < layout.width - 1) or not column.among("").all()
    ]
    names = [titles[position] or f"x{position}" for position in kept]
    check_names(names, f"Give each column its own name or, {_NO_HEADER}")
    named = dict(zip(names, (columns[position] for position in kept), strict=True))
    data = DataFile(named, len(columns[0].codes), layout.separator)
    data.remarks += [f"Skipped the title {brief(title)}; --skip 0 keeps it." for title in layout.titles[:3]]
    if has_header and data.n_rows:
        _check_header(data)
        if kept[0] == 0 and re.fullmatch(_NAMELESS, titles[0]) and _names_rows(columns[0]):
            data.row_names[names[0]] = "has no name in the header, and holds the rows' names"
        if nameless := [f"x{position}" for position in kept if position and not titles[position]]:
            advice = f"If the names are in the next row, pass --skip {layout.first.line + 1}."
            data.remarks.append(f"The header has no name for {some(nameless)}. {advice}")
    return data


def _layout_for(content: bytes, options: Namespace, lone_column: str | None) -> TextLayout:
    if options.skip is not None and options.skip < 0:
        raise ValueError(f"--skip must be at least 0; got {options.skip}")
    separator, has_header = checked_separator(options.sep), not options.no_header
    layout = find_layout(content, separator, options.skip, has_header)
    is_by_blanks = layout.gap or layout.separator == " "
    if separator is None and is_by_blanks and lone_column is not None:  # "New York" is then one cell.
        whole = find_layout(content, "\t", options.skip, has_header)
        if not has_header or [cell.strip() for cell in whole.first.cells] == [lone_column]:
            layout = whole
    if layout.width == 0:
        raise ValueError("it has no rows")
    check_width(layout.width)
    return layout


def _rows_among(columns: list[TextColumn], texts: list[list[str]]) -> Mask:
    """Find the rows in which each column has one of its texts."""
    rows = np.ones(len(columns[0].codes), bool)
    for column, own in zip(columns, texts, strict=True):
        rows &= column.among(*own)[column.codes] if rows.any() else False
    return rows


def _without_empty_rows(columns: list[TextColumn]) -> list[TextColumn]:
    """Drop the empty rows, and the line of dashes that a printed table has under its header."""
    is_empty = _rows_among(columns, [[""]] * len(columns))
    if len(is_empty) and all(re.fullmatch(r"(:?-{3,}:?)?", column.cell(0)) for column in columns):
        is_empty[0] = True
    return [column.filter(~is_empty) for column in columns] if is_empty.any() else columns


def _names_rows(column: TextColumn) -> bool:
    """Tell whether a column holds whole numbers, as a frame's index does, or a different text in each row."""
    if column.matches(r"^\d+$").all():
        return len(column.ids) > min(2, len(column.codes) - 1)
    return len(column.ids) == len(column.codes) and not column.matches(_PLAIN_NUMBER).all()


def _check_header(data: DataFile) -> None:
    titles = [[name, ""] if re.fullmatch(r"x\d+", name) else [name] for name in data.columns]
    repeats = _rows_among(list(data.columns.values()), titles)
    if repeats.any():
        raise ValueError(f"data row {repeats.argmax() + 1} repeats the header. Remove it or, {_NO_HEADER}")
    if all(
        column.matches(_PLAIN_NUMBER).any() if re.match(_PLAIN_NUMBER, name) else column.among(name).any()
        for name, column in data.columns.items()
    ):
        data.remarks.append("The first row looks like data. If the file has no header, pass --no-header.")


def _parse(content: bytes, layout: TextLayout, trusts_quotes: bool) -> Any:
    """Parse every row, the header too, into an Arrow table of text."""
    has_quotes = b'"' in content
    checks_quotes = has_quotes and not trusts_quotes
    content = content if content.endswith((b"\n", b"\r")) else content + b"\n"
    if checks_quotes and layout.separator != " " and b' "' in content:  # Arrow would keep the quotes of `a, "b"`.
        quoted_cell = rb"(?<![^\r\n" + re.escape(layout.separator.encode()) + rb']) *("(?:[^"]++|"")*+")'
        content = re.sub(quoted_cell, rb"\1", content)
    names = [str(position) for position in range(layout.width)]
    ragged: list[Any] = []

    def on_ragged_row(row: Any) -> str:
        if not row.text.strip(layout.separator + ' \t"'):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, block_size=MAX_ROW_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator, newlines_in_values=has_quotes, invalid_row_handler=on_ragged_row
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        if checks_quotes:
            _check_quotes(content, layout)
        if ragged:
            raise _ragged_error(content, ragged, layout) from None
        too_long = f"a row is longer than {MAX_ROW_BYTES >> 20} MB, the limit"
        raise ValueError(too_long if "straddl" in str(error) else str(error)) from None
    # The search is slow, and needless where each line is a row and the last one's quotes are closed.
    if checks_quotes and (
        table.num_rows != content.count(b"\n") + content.count(b"\r") - content.count(b"\r\n")
        or table.column(layout.width - 1)[-1].as_py().endswith(("\n", "\r"))
    ):
        _check_quotes(content, layout)
    return table


def _ragged_error(content: bytes, ragged: list[Any], layout: TextLayout) -> ValueError:
    lines = [b""] * (layout.first.line + 1) + content.splitlines()
    line, row = min((lines.index(row.text.encode().splitlines()[0]), row) for row in ragged)  # by thread
    text = row.text.replace("\t", " ") if layout.gap else row.text
    found = f"{wording.counted(row.actual_columns, 'cell')} where the first row has {row.expected_columns}"
    return ValueError(f"line {line} has {found}: {brief(text)}. Mend the ragged row, or set --sep or --skip")


def _check_quotes(content: bytes, layout: TextLayout) -> None:
    """Refuse or warn of a stray quote, which makes Arrow silently take several rows into one cell."""
    mark = layout.separator.encode()
    ends = rb"\r\n" + re.escape(mark)
    quoted_cell = re.compile(rb'"(?<![^%s]")((?:[^"]++|"")*+)("?)([^%s]*)' % (ends, ends))

    def line_at(offset: int) -> int:
        return layout.first.line + len(content[: offset + 1].splitlines())

    def advice_at(offset: int) -> str:
        start = max(content.rfind(line_end, 0, offset) for line_end in (b"\n", b"\r")) + 1
        line = content[max(start, offset - 50) : offset + 200].splitlines()[0].decode(errors="ignore")
        return f'{brief(line)}. Remove the quote or, if it is part of the text, write "big as """big"'

    doubtful, has_real_line_breaks = None, False
    for cell in quoted_cell.finditer(content):
        inside, closing, after = cell.groups()
        start = cell.start()
        if not closing:
            raise ValueError(f"a quote on line {line_at(start)} is never closed: {advice_at(start)}")
        if b"\n" not in inside and b"\r" not in inside:
            continue
        if after.strip():
            lines = f"line {line_at(start)} is closed only by a stray one on line {line_at(cell.start(2))}"
            raise ValueError(f"a quote on {lines}: {advice_at(start)}")
        if not _holds_rows(inside, layout):
            has_real_line_breaks = True
        elif doubtful is None:
            doubtful = cell
    if doubtful is None:
        return
    lines = f"line {line_at(doubtful.start())} takes the rows down to line {line_at(doubtful.start(2))}"
    finding = f"quote on {lines} into one cell: {advice_at(doubtful.start())}"
    # This is valid CSV. One separator, or one such cell among other long texts, may well be chance.
    if not has_real_line_breaks and with_tabs(doubtful[1], layout.gap).count(mark) > 1:
        raise ValueError(f"a {finding}")
    warn(f"It seems that a {finding}.")


def _holds_rows(inside: bytes, layout: TextLayout) -> bool:
    """Tell whether the text is the end of one row, any whole rows, and the start of another."""
    first, *whole, last = re.split(rb"\r\n?|\n", with_tabs(inside, layout.gap))
    widths = [line.count(layout.separator.encode()) + 1 for line in [first + last, *filter(None, whole)]]
    return layout.width > 1 and widths.count(layout.width) > MOST_ROWS * len(widths)
