"""A short cut for predicting one row, where setting up a column for each cell would be most of the time."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from cid3._kernels.columns import Columns, one_row
from cid3.table.columns import MISSING
from cid3.table.containers import Source
from cid3.table.libraries import category_list
from cid3.table.schema import Schema

_PLAIN = frozenset({str, int, float, bool})
_UNUSUAL = object()


def encode_one_row(schema: Schema, source: Source, wanted: Sequence[int], owner: str) -> Columns | None:
    """None if a cell is anything but plain and known; the general path then converts or reports it."""
    positions, row, features = schema.locate(source, owner), source.first_row, schema.features
    cells: list[Any] = [None] * len(features)
    for index in wanted:
        cell: Any = (
            row[positions[index]] if row is not None else _only_cell(source.raw_column(positions[index]))
        )
        feature, kind = features[index], type(cell)
        if cell is None or (kind is float and cell != cell):
            cells[index] = math.nan if feature.values is None else MISSING
        elif feature.values is not None:
            if kind not in _PLAIN or (code := feature.code_of.get(cell)) is None:
                return None
            cells[index] = code
        elif kind is float or (kind is int and abs(cell) < 2**63):
            cells[index] = cell
        else:
            return None
    return one_row(cells, schema.arities)


def _only_cell(column: Any) -> Any:
    if type(column) is np.ndarray:
        return column.item() if column.ndim == 1 and column.dtype.kind in "fiubOU" else _UNUSUAL
    pandas = sys.modules.get("pandas")
    if pandas and type(column) is pandas.Categorical:
        code, values = column.codes.item(), category_list(column.dtype.categories)
        return values[code] if 0 <= code < len(values) else None if code == MISSING else _UNUSUAL
    if pandas and isinstance(column, pandas.arrays.ArrowExtensionArray):
        return column.__arrow_array__()[0].as_py()
    return _UNUSUAL
