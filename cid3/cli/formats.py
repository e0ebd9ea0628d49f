"""The formats that a library reads: Parquet, Feather, JSON, ARFF and workbooks."""

import csv
import io
import json
import re
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cid3.cli.data_file import DataFile, check_names, check_width
from cid3.cli.delimited import MAX_ROW_BYTES, as_utf8, read_delimited
from cid3.errors import brief, some

_ARFF_WORD = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^\s,{}%]++"""
_ARFF_ATTRIBUTE = rf"(?i)\s*@attribute\s+({_ARFF_WORD})\s*(?:\{{((?:{_ARFF_WORD}|[\s,])*+)\}}|(\w+))"


def read_parquet(content: bytes, options: Namespace) -> DataFile:
    from pyarrow import parquet

    return _from_arrow(parquet.ParquetFile(pa.BufferReader(content)).read())


def read_feather(content: bytes, options: Namespace) -> DataFile:
    open_reader = pa.ipc.open_file if content.startswith(b"ARROW1") else pa.ipc.open_stream
    return _from_arrow(open_reader(pa.BufferReader(content)).read_all())


def read_parquet_folder(folder: Path) -> DataFile:
    found, keys = open_parquet_folder(folder)
    return from_parquet_parts(found.to_table(), keys)


def open_parquet_folder(folder: Path) -> tuple[Any, list[str]]:
    """Arrow's dataset, and the columns that the folders' names give.

    It has the parts that Spark, Dask or pyarrow wrote, in folders such as year=2024 or not.
    """
    from pyarrow import dataset

    parts = [
        path.as_posix()
        for path in folder.rglob("*")
        if path.suffix.lower() in (".parquet", ".parq", ".pq", "")
        and path.is_file()
        and not any(name.startswith((".", "_")) for name in path.relative_to(folder).parts)
    ]
    if not parts:
        raise ValueError("it is a folder with no Parquet files. Name a file in it")
    parts.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path))  # 2 before 10
    layout = {"format": "parquet", "partitioning": "hive", "partition_base_dir": folder.as_posix()}
    found = dataset.dataset(parts, **layout)
    schemas = [fragment.physical_schema for fragment in found.get_fragments()]
    for path, schema in zip(parts, schemas, strict=True):
        if odd := sorted(_named(schema.names) ^ _named(schemas[0].names)):
            raise ValueError(
                f"{parts[0]!r} and {path!r} are not parts of one table: only one has {some(odd)}"
            )
    keys = [key for key in found.schema if key.name not in schemas[0].names]
    # A part in which a column is empty or whole has a narrower type for it.
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    return dataset.dataset(parts, pa.schema([*keys, *schema], schema.metadata), **layout), [
        key.name for key in keys
    ]


def from_parquet_parts(table: Any, keys: list[str]) -> DataFile:
    as_in_frame = [column["field_name"] for column in (table.schema.pandas_metadata or {}).get("columns", [])]
    if _named(as_in_frame) == _named(table.column_names):
        return _from_arrow(table.select(as_in_frame))
    remarks = [f"The folders' names give {some(keys)}, put first."] if keys else []
    return replace(_from_arrow(table), remarks=remarks)


def _named(names: list[str]) -> set[str]:
    """All but those under which pandas stores an index that has no name."""
    return {name for name in names if not re.fullmatch(r"__index_level_\d+__", name)}


def _from_arrow(table: Any) -> DataFile:
    check_width(table.num_columns)
    check_names(table.column_names)
    named = _named(table.column_names)
    columns = {
        name: cells for name, cells in zip(table.column_names, table.columns, strict=True) if name in named
    }
    index = {}
    for level in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(level, dict):  # pandas stores only the ends of an index that is a range.
            numbers = range(level["start"], level["stop"], level["step"])
            if level["name"] is not None and len(numbers) == table.num_rows and level["name"] not in columns:
                index[str(level["name"])] = pa.array(np.arange(numbers.start, numbers.stop, numbers.step))
        elif level in columns:
            index[level] = columns.pop(level)
    return DataFile(index | columns, table.num_rows, row_names=dict.fromkeys(index, "is the frame's index"))


def read_json(content: bytes, options: Namespace) -> DataFile:
    """An object on each line, or a list of objects."""
    from pyarrow import json as arrow_json

    content = as_utf8(content, options.encoding).strip()
    if content.startswith(b"["):
        try:
            content = "\n".join(map(json.dumps, json.loads(content))).encode()
        except RecursionError:
            raise ValueError("it is nested too deeply to be a table") from None
    if not content.startswith(b"{"):
        raise ValueError("it is not a table, which has an object for each row")
    if b"NaN" in content:  # It is not JSON, but is what Python writes for a gap in a frame.
        content = re.sub(rb'("(?:[^"\\]++|\\.)*+")|NaN', lambda found: found[1] or b"null", content)

    def read(schema: Any = None) -> Any:
        blocks = arrow_json.ReadOptions(block_size=MAX_ROW_BYTES)
        return arrow_json.read_json(pa.BufferReader(content), blocks, arrow_json.ParseOptions(schema))

    try:
        table = read()
    except pa.ArrowInvalid as error:
        raise ValueError(
            f"{str(error).rstrip('.')}. A table has an object for each row, and one type for each key"
        ) from None
    if table.num_rows == 1 and any(map(pa.types.is_nested, table.schema.types)):
        raise ValueError("it is one nested object, not a table, which has an object for each row")
    if any(map(pa.types.is_timestamp, table.schema.types)):  # Arrow's guess would respell 2024-02-17.
        fields = [f.with_type(pa.string()) if pa.types.is_timestamp(f.type) else f for f in table.schema]
        table = read(pa.schema(fields))
    return _from_arrow(table)


def read_arff(content: bytes, options: Namespace) -> DataFile:
    import arff

    lines = (line.decode() for line in as_utf8(content, options.encoding).splitlines())
    try:
        document = arff.load(map(_plain_declaration, lines))
    except arff.ArffException as error:
        # The library's own str() fails on a line that holds a percent sign.
        raise ValueError(error.message.replace("%d", str(error.line), 1).replace("%%", "%")) from None
    except csv.Error as error:
        raise ValueError(str(error)) from None
    columns = {}
    for position, (name, kind) in enumerate(document["attributes"]):
        cells = [row[position] for row in document["data"]]
        column = pa.array(cells, pa.float64() if kind == "NUMERIC" else pa.string())
        if isinstance(kind, list):
            declared = pa.array(kind, pa.string())
            column = pa.DictionaryArray.from_arrays(pc.index_in(column, declared), declared)
        columns[name] = column
    return DataFile(columns, len(document["data"]))


def _plain_declaration(line: str) -> str:
    """The library takes fewer spellings than Weka does, knows no dates, and cuts an INTEGER's 1.5 to 1."""
    if re.match(r"(?i)\s*@relation", line):
        return "@relation table"
    if not (declared := re.match(_ARFF_ATTRIBUTE, line)):
        return line
    name, values, kind = declared.groups()
    if categories := re.findall(_ARFF_WORD, values or ""):
        return f"@attribute {name} {{{', '.join(categories)}}}"
    kind = (kind or "string").lower()
    kind = {"integer": "numeric", "real": "numeric", "date": "string"}.get(kind, kind)
    return f"@attribute {name} {kind}"


def read_sheet(content: bytes, options: Namespace) -> DataFile:
    """A sheet goes the way of a text file, as it has the same titles, gaps and numbers typed as text."""
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise ValueError(f"there is no sheet {brief(options.sheet)}. It has {some(book.sheet_names, 10)}")
        names = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
        sheets = map(book.get_sheet_by_name, names if options.sheet is None else [options.sheet])
        if (sheet := next((sheet for sheet in sheets if sheet.height), None)) is None:
            raise ValueError("it has no rows")
        rows = sheet.to_python()
    except calamine.CalamineError as error:
        raise ValueError(f"{str(error).rstrip('.')}. Save the table as CSV") from None
    text = io.StringIO()
    text.write("\n" * (sheet.start or (0, 0))[0])  # Lines keep the sheet's row numbers.
    csv.writer(text).writerows(map(_as_typed, row) for row in rows)
    as_csv = Namespace(**{**vars(options), "sep": ","})
    data = read_delimited(text.getvalue().encode(), as_csv, trusts_quotes=True)
    if options.sheet is None and len(names) > 1:
        remark = f"Read the sheet {brief(sheet.name)}; --sheet names another of {some(names, 10)}."
        return replace(data, remarks=[remark, *data.remarks])
    return data


def _as_typed(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
