"""Dates, times and durations, which are cut as their microseconds since 1970 or since midnight."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

_START, _TICK = datetime(1970, 1, 1), timedelta(microseconds=1)
_STEPS = (86_400_000_000, 3_600_000_000, 60_000_000, 1_000_000, 1000, 1)  # a day, an hour, and so on


def is_date(cell: Any) -> bool:
    """Return whether the cell is a date, time or duration of Python, NumPy or pandas."""
    others = ("datetime64", "timedelta64", "Period")
    return isinstance(cell, date | time | timedelta) or type(cell).__name__ in others


def _as_span(cell: Any) -> tuple[timedelta, str]:
    """Return how far the cell lies from its zero, and the type of the cells that it can be compared with."""
    if hasattr(cell, "astype"):
        cell = cell.astype(f"{cell.dtype.kind}8[us]").item()
    cell = getattr(cell, "start_time", cell)
    if isinstance(cell, timedelta):
        return cell, "duration"
    if isinstance(cell, time):
        return datetime.combine(_START, cell) - _START, "time"
    if not isinstance(cell, datetime):
        return cell - _START.date(), "datetime"
    return (cell - _START, "datetime") if cell.tzinfo is None else (cell - _START.replace(tzinfo=UTC), "utc")


def to_number(cell: Any) -> float:
    return float(_as_span(cell)[0] // _TICK)


def from_number(number: float, date_type: str) -> Any:
    span = int(number) * _TICK
    if date_type == "duration":
        return span
    moment = _START + min(span, datetime.max - _START)  # As a float, the very last date is rounded up.
    if date_type == "date" and moment.time() == time():
        return moment.date()
    forms = {"time": moment.time(), "utc": moment.replace(tzinfo=UTC)}
    return forms.get(date_type, moment)


def type_of_column(name: Any, column: Sequence[Any]) -> str | None:
    """Return "date", "datetime", "utc", "time" or "duration", or None for a column without dates."""
    known = [cell for cell in column if cell is not None]
    if (date_type := next((_as_span(cell)[1] for cell in known if is_date(cell)), None)) is None:
        return None
    for cell in known:
        if not is_date(cell) or _as_span(cell)[1] != date_type:
            raise ValueError(f"Column {name!r} mixes dates with other values, such as {cell!r}.")
    is_days = date_type == "datetime" and all(to_number(cell) % _STEPS[0] == 0 for cell in known)
    return "date" if is_days else date_type


def converted(column: Sequence[Any], *, as_categories: bool) -> list[Any]:
    """Return the column with its dates as text or as numbers."""
    return [(as_category if as_categories else to_number)(cell) if is_date(cell) else cell for cell in column]


def as_category(cell: Any) -> str:
    return written(from_number(to_number(cell), type_of_column("", [cell]) or ""))


def roundest(low: float, high: float) -> float:
    """Return the roundest time in [low, high). Of several it is the nearest to the middle, or the earlier."""
    for step in _STEPS:
        below = int(low + high) // 2 // step * step
        if inside := [float(t) for t in (below, below + step) if low <= float(t) < high]:
            return min(inside, key=lambda t: abs((t - low) - (high - t)))
    return low


def written(moment: Any) -> str:
    """Write a date or time in ISO 8601, and a duration as in "3 days 4 h", without needless zeros."""
    if isinstance(moment, timedelta):
        size = abs(moment)
        minutes, seconds = divmod(size.seconds, 60)
        parts = [f"{size.days} day" if size.days == 1 else f"{size.days} days", f"{minutes // 60} h"]
        parts += [f"{minutes % 60} min", re.sub(r"\.?0*$", "", f"{seconds}.{size.microseconds:06}") + " s"]
        text = " ".join(part for part in parts if part.split()[0] != "0") or "0 s"
        return text if moment == size else f"-{text}"
    return re.sub(r"(?:(?<=:\d\d):00|(?<=\.\d{3})000)(?=\+|$)", "", str(moment))
