"""What every format's reader returns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cid3.errors import some

MAX_COLUMNS = 100_000


@dataclass
class DataFile:
    columns: dict[str, Any]  # TextColumns, or Arrow columns where the format has types
    n_rows: int
    separator: str | None = None
    remarks: list[str] = field(default_factory=list)
    # Columns that the file itself marks as its rows' names, each with the words that say so.
    row_names: dict[str, str] = field(default_factory=dict)
    date_formats: dict[str, str] = field(default_factory=dict)  # for the text that it declares to be dates


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"it has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}")


def check_names(names: Sequence[str], advice: str = "Give each column its own name") -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"column names are repeated: {some(repeated)}. {advice}")
