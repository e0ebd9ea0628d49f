"""Columns of dates, times and durations in SQL, whether the table gives them a type or keeps them as text."""

from cid3.export.dialects import Dialect
from cid3.table import dates
from cid3.table.dates import DateType

_TYPE_NAMES = {"utc": "TIMESTAMPTZ", "time": "TIME", "duration": "INTERVAL"}
# Spark has no dependable type for a time of day, so that is put on a day.
_SPARK_TYPE_NAMES = {"utc": "TIMESTAMP_LTZ", "duration": "INTERVAL DAY TO SECOND"}


def subject(name: str, date_type: DateType, dialect: Dialect, content: str | None) -> str:
    """Write the column so that it compares with `literal`, and is NULL for a gap."""
    if dialect.name == "sqlite":
        return _as_sqlite_text(name, *(("time", 9) if date_type == "time" else ("datetime", 20)))
    source = f"NULLIF({name}, '')" if content == "text" else name
    if dialect.name == "spark" and date_type == "time":
        source = f"'1970-01-01 ' || {source}"
    elif content == "time":
        return name
    return f"CAST({source} AS {_type_name(date_type, dialect)})"


def literal(number: float, date_type: DateType, dialect: Dialect) -> str:
    """Write the date, time or duration that these microseconds stand for."""
    if date_type == "duration":
        days, rest = divmod(abs(int(number)), dates.DAY)
        sign, seconds = "-" * (number < 0), f"{rest / dates.SECOND:.6f}".rstrip("0").rstrip(".")
        return f"INTERVAL '{sign}{days} days {sign}{seconds} seconds'"
    is_clock = date_type == "time" and dialect.name != "spark"
    text = str(dates.from_number(number, "time" if is_clock else "datetime"))
    text = text.rstrip("0") if "." in text else text
    if dialect.name == "sqlite":
        return f"'{text}'"
    if date_type == "date" and number % dates.DAY == 0:
        return f"DATE '{text[:10]}'"
    return f"{_type_name(date_type, dialect)} '{text}{'+00:00' * (date_type == 'utc')}'"


def _type_name(date_type: DateType, dialect: Dialect) -> str:
    if dialect.name == "spark":
        return _SPARK_TYPE_NAMES.get(date_type, "TIMESTAMP_NTZ")
    return _TYPE_NAMES.get(date_type, "TIMESTAMP")


def _as_sqlite_text(name: str, function: str, point: int) -> str:
    """Normalise a date's text. SQLite's functions round to milliseconds, so the fraction at `point` bypasses them."""
    fraction = f"substr({name}, {point})"
    whole = f"{function}(substr({name}, 1, {point - 1}) || ltrim({fraction}, '.0123456789'))"
    digits = f"IIF({fraction} LIKE '.%', printf('.%06d', {fraction} * 1e6 + 1e-4), '')"
    return f"({whole} || rtrim({digits}, '.0'))"
