"""A short cut for predicting one row, where setting up a column for each cell would be most of the time."""

import sys
from typing import Any

import numpy as np

from cid3._native.runtime import Columns, one_row
from cid3.table._encode import encode_row
from cid3.table.columns import MISSING
from cid3.table.containers import PLAIN_TYPES, Source
from cid3.table.libraries import category_list
from cid3.table.schema import Schema

_UNUSUAL = object()


def encode_one_row(schema: Schema, source: Source, wanted: list[int], owner: str) -> Columns | None:
    """None if a cell is anything but plain and known; the general path then converts or reports it."""
    if not schema.dated.isdisjoint(wanted):
        return None
    row, raw_column = source.first_row, source.raw_column
    cell_at = (lambda position: _only_cell(raw_column(position))) if row is None else row.__getitem__
    cells = encode_row(cell_at, schema.locate(source, owner, wanted), wanted, schema.lookups)
    return None if cells is None else one_row(cells, schema.arities)


def _only_cell(column: Any) -> Any:
    if type(column) is np.ndarray:
        return column.item() if column.ndim == 1 and column.dtype.char in PLAIN_TYPES else _UNUSUAL
    pandas = sys.modules.get("pandas")
    if pandas and type(column) is pandas.Categorical:
        code, values = column.codes.item(), category_list(column.dtype.categories)
        return values[code] if 0 <= code < len(values) else None if code == MISSING else _UNUSUAL
    if pandas and isinstance(column, pandas.arrays.ArrowExtensionArray):
        cell = column.__arrow_array__()[0].as_py()
        return _UNUSUAL if type(cell) is float and column.dtype.itemsize < 8 else cell
    return _UNUSUAL
