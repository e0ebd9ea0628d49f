"""How each SQL engine wants names, text and numbers written."""

from dataclasses import dataclass

from cid3._typing import Name, Value
from cid3.errors import brief


@dataclass(frozen=True)
class Dialect:
    name: str
    quote: str  # SQLite reads an unknown "name" as a string, which would hide an absent column.
    double: str
    text: str
    greatest: str = "GREATEST"
    has_nan: bool = True  # SQLite stores NaN as NULL.
    ignores_case: bool = True

    def identifier(self, name: Name) -> str:
        text = self._checked(str(name))
        if not text and self.name != "sqlite":
            raise ValueError(f"{self.name} has no empty column names. Rename the column and fit again.")
        if self.name == "spark" and "${" in text:
            raise ValueError(
                f"Spark would read the column name {brief(text)} as a variable. Rename the column."
            )
        return self.quote + text.replace(self.quote, self.quote * 2) + self.quote

    def identity(self, name: Name) -> str | bytes:
        """Two names with the same identity are one column to the engine."""
        if self.name == "spark":
            return str(name).lower()
        return str(name).encode().lower() if self.ignores_case else str(name).encode()[:63]

    def literal(self, value: Value) -> str:
        if isinstance(value, bool):
            return "TRUE" if value else "FALSE"
        if isinstance(value, str):
            return self._string(self._checked(value))
        return str(value) if isinstance(value, int) else self.number(value)

    def number(self, value: float) -> str:
        # With an exponent DuckDB reads a double, not a decimal, and SQLite rounds these 17 digits right.
        return f"{value:.16e}"

    def _string(self, text: str) -> str:
        if self.name == "spark":  # It has backslash escapes, and fills in ${...} even inside quotes.
            return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("${", "$\\u007B") + "'"
        quoted = "'" + text.replace("'", "''") + "'"
        if self.name == "postgresql" and "\\" in text:  # right whatever standard_conforming_strings says
            return "E" + quoted.replace("\\", "\\\\")
        return quoted

    def _checked(self, text: str) -> str:
        if "\0" in text or text.encode(errors="ignore").decode() != text:
            raise ValueError(f"SQL can't hold a character of {brief(text)}. Clean the text and fit again.")
        return text


DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect("sqlite", "`", "REAL", "TEXT", greatest="MAX", has_nan=False),
        Dialect("duckdb", '"', "DOUBLE", "VARCHAR"),
        Dialect("postgresql", '"', "DOUBLE PRECISION", "TEXT", ignores_case=False),
        Dialect("spark", "`", "DOUBLE", "STRING"),
    )
}
