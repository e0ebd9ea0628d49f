"""Reads a file into columns. A text file's cells stay text here; `cid3.cli.cells` gives them meaning."""

import argparse
import codecs
import csv
import gzip
import io
import re
import sys
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.csv

from cid3.cli.cells import TextColumn
from cid3.cli.layout import Layout, checked_separator, column_names, find_layout
from cid3.errors import brief
from cid3.table.containers import clean_names

SAMPLE_BYTES = 1 << 20
MAX_COLUMNS = 100_000
MAX_UNPACKED_BYTES = 8 << 30
MAX_ROW_BYTES = 16 << 20


@dataclass
class DataFile:
    columns: dict[str, Any]  # TextColumns, or Parquet's typed Arrow columns
    n_rows: int
    separator: str | None = None
    remarks: list[str] = field(default_factory=list)


def read_file(options: argparse.Namespace) -> DataFile:
    name = "standard input" if options.data == "-" else repr(options.data)
    separator = checked_separator(options.sep)
    content = sys.stdin.buffer.read() if options.data == "-" else Path(options.data).read_bytes()
    try:
        if content.startswith(b"\x1f\x8b"):
            content = _unpacked(content)
        if content.startswith(b"PAR1") and (content.endswith(b"PAR1") or b"\0" in content[:64]):
            return _read_parquet(content)
        if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise ValueError("it is a spreadsheet or an archive. Save the table as CSV")
        return _read_text(_as_utf8(content, options.encoding), separator, options)
    except (ValueError, EOFError, OSError, zlib.error, pa.ArrowException) as error:
        if isinstance(error, MemoryError):
            raise
        raise ValueError(f"Can't read {name}: {str(error).rstrip('. ')}.") from None


def _unpacked(content: bytes) -> bytes:
    unpacked = io.BytesIO()
    with gzip.GzipFile(fileobj=io.BytesIO(content)) as stream:
        while block := stream.read(1 << 24):
            if unpacked.write(block) and unpacked.tell() > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES >> 30} GB, the limit. Use a sample")
    return unpacked.getvalue()


def _read_parquet(content: bytes) -> DataFile:
    from pyarrow import parquet

    table = parquet.ParquetFile(pa.BufferReader(content)).read()
    # pandas stores a frame's row labels as columns.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    table = table.drop_columns([name for name in table.column_names if name in index])
    clean_names(table.column_names)
    return DataFile(dict(zip(table.column_names, table.columns, strict=True)), table.num_rows)


def _as_utf8(content: bytes, encoding: str) -> bytes:
    advice = "Name the file's encoding, as in --encoding gbk, --encoding cp1252 or --encoding utf-16"
    try:
        utf8 = content.decode(encoding).encode()
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise ValueError(f"line {line} is not {encoding} text. {advice}") from None
    except LookupError:
        raise ValueError(f"there is no text encoding {brief(encoding)}. {advice}") from None
    if b"\0" in utf8:
        raise ValueError(f"it holds NUL characters, so it is not a table in {encoding}. {advice}")
    return utf8.removeprefix(codecs.BOM_UTF8)


def _read_text(content: bytes, separator: str | None, options: argparse.Namespace) -> DataFile:
    if options.skip is not None and options.skip < 0:
        raise ValueError(f"--skip must be at least 0; got {options.skip}")
    sample = content[:SAMPLE_BYTES].decode(errors="ignore")  # It may end inside a character.
    layout = find_layout(sample, separator, options.skip, not options.no_header)
    if layout.width > MAX_COLUMNS:
        raise ValueError(f"it has {layout.width:,} columns; the limit is {MAX_COLUMNS:,}")
    lines = io.StringIO(sample, newline="")
    start = sum(len(lines.readline().encode()) for _ in range(layout.n_skipped_lines))
    table = _parse(content[start:], layout)
    columns = [TextColumn.from_arrow(column.slice(0 if options.no_header else 1)) for column in table.columns]
    if not options.no_header:  # The whole file's reader has the last word on the header's cells.
        layout = Layout(**{**vars(layout), "first_row": [column[0].as_py() for column in table.columns]})

    is_empty = np.ones(len(columns[0].codes), bool)
    for column in columns:
        is_empty &= column.rows_with([""])
    if is_empty.any():
        columns = [column.select(~is_empty) for column in columns]
    names = column_names(layout, not options.no_header)
    # A spreadsheet saves stray columns that have neither a name nor a value.
    kept = [
        (name, column)
        for name, title, column in zip(names, layout.first_row, columns, strict=True)
        if (title.strip() or (options.no_header and name != names[-1])) or not column.rows_with([""]).all()
    ]
    clean_names([name for name, _ in kept])
    data = DataFile(dict(kept), int(np.count_nonzero(~is_empty)), layout.separator)
    data.remarks += [f"Skipped the title {brief(title)}; --skip 0 keeps it." for title in layout.titles[:3]]
    if not options.no_header:
        _check_header(data)
    return data


def _check_header(data: DataFile) -> None:
    repeats = np.ones(data.n_rows, bool)
    for name, column in data.columns.items():
        repeats &= column.rows_with([name]) if repeats.any() else False
    if repeats.any():
        raise ValueError(
            f"data row {repeats.argmax() + 1} repeats the header. Remove it or, if the file has no header, "
            "pass --no-header"
        )
    if data.n_rows and all(column.could_hold(name) for name, column in data.columns.items()):
        data.remarks.append("The first row looks like data. If the file has no header, pass --no-header.")


def _parse(content: bytes, layout: Layout) -> Any:
    """Every row, the header too, as text."""
    has_quotes = b'"' in content
    if has_quotes:
        content = _without_space_before_quotes(content, layout)
    names = [str(position) for position in range(layout.width)]
    ragged: list[Any] = []

    def on_ragged_row(row: Any) -> str:
        if not row.text.strip(layout.separator + ' \t"'):
            return "skip"
        ragged.append(row)
        return "error"

    def parse(use_threads: bool) -> Any:
        return pyarrow.csv.read_csv(
            pa.BufferReader(content if content.endswith((b"\n", b"\r")) else content + b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=use_threads, block_size=MAX_ROW_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator, newlines_in_values=has_quotes, invalid_row_handler=on_ragged_row
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )

    try:
        table = parse(use_threads=True)
    except pa.ArrowInvalid as error:
        if not ragged:
            reason = f"a row is longer than {MAX_ROW_BYTES >> 20} MB, or a quote is never closed"
            raise ValueError(reason if "straddl" in str(error) else str(error)) from None
        _refuse_ragged(content, ragged, layout)
    if has_quotes and content.count(b'"') % 2:
        _check_quotes(content, layout)
    return table


def _without_space_before_quotes(content: bytes, layout: Layout) -> bytes:
    """Arrow would take the quotes of `a, "b"` as part of the cell."""
    mark = re.escape(layout.separator.encode())
    if layout.separator == " " or b' "' not in content:
        return content
    quoted_cell = rb"(?<![^\r\n" + mark + rb']) *("(?:[^"]++|"")*+")'
    return re.sub(quoted_cell, rb"\1", content)


def _refuse_ragged(content: bytes, ragged: list[Any], layout: Layout) -> NoReturn:
    offsets = [
        (re.search(rb"(?<![^\r\n])" + re.escape(row.text.encode()) + rb"(?![^\r\n])", content), row)
        for row in ragged
    ]
    offset, row = min(
        ((match.start() if match else 0, row) for match, row in offsets), key=lambda found: found[0]
    )
    line = layout.n_skipped_lines + len(content[:offset].splitlines()) + 1
    raise ValueError(
        f"line {line} has {row.actual_columns} cell{'s' * (row.actual_columns != 1)} where the first row has "
        f"{row.expected_columns}: {brief(row.text)}. Mend the ragged row, or set --sep or --skip"
    )


def _check_quotes(content: bytes, layout: Layout) -> None:
    """A quote that is never closed takes the rest of the file into one cell without a word from Arrow."""
    reader = csv.reader(io.StringIO(content.decode(), newline=""), delimiter=layout.separator, strict=True)
    line = 0
    try:
        for _ in reader:
            line = reader.line_num
    except csv.Error:
        raise ValueError(
            f"a quote on line {layout.n_skipped_lines + line + 1} is never closed. Mend it"
        ) from None
