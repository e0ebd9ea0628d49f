"""Looks for signs that a column is not what its type says, for the library and the command alike.

These run in every fit, so each test looks at distinct values, and gives up on a few of them where it can.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from cid3._typing import Array, Floats, Name, Value
from cid3.errors import InPython, some, warn
from cid3.table import notation
from cid3.table.columns import Coded, Column, Numbers, as_floats, used_codes
from cid3.table.text_suspicions import MEASUREMENT_VALUES, Doubt, columns_hold, doubt_about_text, explain_doubt

FEWEST_COUNTED_ROWS = 5
# A run this long is a count wherever it starts; a shorter one could be ages or sizes.
LONG_RUN = 50
# A run this short is as likely to be grades, unless its name or its position says otherwise.
SHORT_RUN = 20
YEARS = range(1800, 2101)
IDENTIFIER_VALUES = 10
# From here on, float64 skips whole numbers.
EXACT_INTEGERS = 2.0**53
SAMPLE_CELLS = 2048

# "" and "NA" are left out: they are too often meant.
_GAP_MARKS = frozenset(["?", " ?", "? ", "nan", "NaN", "<NA>", "N/A", "n/a", "#N/A", "NULL", "null"])
# The words of a column's name that say what a run of whole numbers is.
_COUNTER_WORDS = r"\b(id|idx|index|key|no|nr|num|number|n|rows?|rownames|obs|case|serial|unnamed)\b|[#号№]"
_MEASURE_WORDS = (
    r"\b(grade|level|rank|tier|band|stage|step|class|rating|score|size|dose|age|floor|decile|experience|tenure"
    r"|seniority|hour|week|month|year)s?\b|[级級龄]"
)
_DATE_WORDS = r"\b(date|datum|fecha|timestamp|datetime|dob|created|updated|at$)\b|日期"
DROP_OR_MEASURE = InPython(
    "Drop the column or, if it is a measurement, pass it as floats.",
    "Leave it out with --drop or, if it is a measurement, name it in --numeric.",
)


def counts_rows(array: Array, name: str = "id", *, is_first: bool = False, some_left_out: bool = False) -> bool:
    """Tell whether the numbers, integers or floats with NaN for gaps, do no more than number the rows.

    That is: consecutive whole numbers, each once, in any order, that start like a count (0, 1, 101, 1000)
    or go on for long. Years are not a count, nor is a column whose name is that of a grade or a measure.
    With `some_left_out` up to half may be absent, as in a fold.
    """
    n_rows = len(array)
    if n_rows < FEWEST_COUNTED_ROWS or array.dtype.kind not in "iuf":
        return False
    most_numbers = 2 * n_rows if some_left_out and n_rows > IDENTIFIER_VALUES else n_rows
    head = array[:32].tolist()
    if len(set(head)) < len(head) or max(head) - min(head) >= most_numbers:
        return False
    low, high = array.min().item(), array.max().item()
    if not n_rows - 1 <= high - low < most_numbers or low % 1 or (int(low) in YEARS and int(high) in YEARS):
        return False
    latest_start = 1 + (most_numbers - n_rows) // 2
    if n_rows < LONG_RUN and not (low >= 0 and low % 100 <= latest_start):
        return False
    words = _words_of(name)
    if not re.search(_COUNTER_WORDS, words) and (
        re.search(_MEASURE_WORDS, words) or (n_rows <= SHORT_RUN and not is_first)
    ):
        return False
    steps = np.diff(np.sort(array))
    return bool(((steps >= 1) & (steps % 1 == 0)).all())


def _words_of(name: str) -> str:
    """Return a name such as `PassengerId` or `row_no` in small letters, with spaces between its words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()


def twin_of_other_type(value: Value, known: Iterable[Value]) -> Value | None:
    """Return the known value that differs from this one only in being text or not, as 1 does from "1"."""
    is_text, meaning = isinstance(value, str), _meaning(value)
    return next((k for k in known if isinstance(k, str) != is_text and _meaning(k) == meaning), None)


def _meaning(value: Value) -> Value:
    if not isinstance(value, str):
        return value
    try:
        return float(value)
    except ValueError:
        return {"true": True, "false": False}.get(value.strip().lower(), value)


def check_integers_stay_apart(column: Column, floats: Floats, name: Name) -> None:
    """Refuse or warn of integers that round to the same float64, since no threshold can part them."""
    sample = floats[:: len(floats) // SAMPLE_CELLS + 1]
    # The first test is only the quickest way to clear most columns; a gap defeats it.
    if np.vdot(sample, sample) < EXACT_INTEGERS**2 or not (np.abs(sample) >= EXACT_INTEGERS).any():
        return
    known = ~np.isnan(floats)
    exact = column.codes if isinstance(column, Coded) else column.array
    n_exact, n_rounded = len(np.unique(exact[known])), len(np.unique(floats[known]))
    if n_rounded == n_exact:
        return
    message = (
        f"Column {name!r} has integers too large to tell apart: its {n_exact:,} different values become "
        f"{n_rounded:,} as 64-bit floats, which is how they are cut. Subtract the smallest value from the "
        "column or, if it is an identifier, drop it."
    )
    # A few among many, as with timestamps in nanoseconds, hardly change the tree.
    if n_rounded < 0.99 * n_exact:
        raise ValueError(message)
    warn(message)


def warn_of_a_total(targets: Floats, name: str) -> None:
    """Warn if the last row's target is the sum of the others, as a spreadsheet's row of totals would be."""
    others, last = targets[:-1], targets[-1]
    if len(others) >= 5 and abs(last) > np.abs(others).max() and np.isclose(last, others.sum(), 1e-3, 0):
        warn(f"The last row's {name!r}, {last:.10g}, is the sum of all the others. If that row is a total, remove it.")


def warn_of_numbered_days(column: Column, name: str) -> None:
    """Warn of numbers, such as 45292, that may be dates. Only recent ones count, unless the name says "date"."""
    if not isinstance(column, Numbers) or column.date_type:
        return
    first = column.array[0].item()
    if first < 10_000 and not (1 < first < 13 and 0.193 < first % 1 < 0.21):  # The month 02.2024 has such a fraction.
        return
    numbers = as_floats(column, name)
    sample = np.unique(numbers[:: len(numbers) // 50 + 1])
    texts = [f"{number:.4f}" if number < 13 else f"{number:.15g}" for number in sample[~np.isnan(sample)]]
    is_named = re.search(_DATE_WORDS, _words_of(name))
    if len(texts) < (1 if is_named else IDENTIFIER_VALUES):
        return
    years = range(1930, 2100) if is_named else range(2000, 2036)
    forms = ["excel", "%Y%m%d", "%d%m%Y", "%m%d%Y", "%Y%m%d%H%M%S", "%m.%Y", "unix-ms", *["unix"] * bool(is_named)]
    flags = [
        f'--date "{name}={form}"'
        for form in forms
        if all(getattr(notation.read_date(text, form), "year", 0) in years for text in texts)
        and not (form.startswith("unix") and notation.read_date(texts[-1], form).year < 1980)
    ]
    if flags:
        warn(f"Column {name!r} is read as numbers. If they are dates, pass {' or '.join(flags)}; if not, --numeric.")


@dataclass(slots=True)
class DoubtfulCategories:
    """Collects the columns that may have become categorical by accident, to warn once of each cause."""

    identifiers: list[str] = field(default_factory=list)
    texts: dict[str, tuple[Doubt, Coded, list[Name]]] = field(default_factory=dict)  # by cause
    measurements: list[Name] = field(default_factory=list)
    gap_marks: dict[Name, Value] = field(default_factory=dict)

    def look_at(self, column: Coded, name: Name, *, is_listed: bool, trusts_text: bool) -> None:
        """Note any doubt about a column of categories.

        `is_listed` says that the user asked for categories, and `trusts_text` that a file's reader has checked them.
        """
        values, n_rows = column.values, len(column.codes)
        if not is_listed and not trusts_text:
            if column.kind == "text" and (doubt := doubt_about_text(values)):
                self.texts.setdefault(doubt.cause, (doubt, column, []))[2].append(name)
                if doubt.cause != "twins":
                    return
            if not _GAP_MARKS.isdisjoint(values):
                for mark in (values[code] for code in used_codes(column) if values[code] in _GAP_MARKS):
                    self.gap_marks.setdefault(name, mark)
        suspicious = max(IDENTIFIER_VALUES, n_rows / 2)
        if len(values) > suspicious and (n_used := len(used_codes(column))) > suspicious:
            if trusts_text and not is_listed and (doubt := doubt_about_text(values)) and doubt.cause != "twins":
                return  # The reader has given the better advice.
            self.identifiers.append(f"Column {name!r} has {n_used:,} different values in {n_rows:,} rows")
        elif column.kind == "integer" and not is_listed and _look_measured(values, n_rows):
            self.measurements.append(name)

    def warn(self) -> None:
        for finding in self.identifiers:
            cause = f"{finding}, so it looks like an identifier: a split on it would memorise the rows. "
            warn(cause, DROP_OR_MEASURE)
        for found_in_text in self.texts.values():
            warn(explain_doubt(*found_in_text))
        if self.measurements:
            found = f"{columns_hold(self.measurements)} whole numbers that seldom repeat"
            harm = "ID3 takes each for a category, so a new number will have no branch"
            floats = "pass floats, or list only the true categories in categorical_features."
            warn(f"{found}, and {harm}. To cut at thresholds, ", InPython(floats, "name the column in --numeric."))
        if self.gap_marks:
            found = f"{columns_hold(list(self.gap_marks))} {some(list(dict.fromkeys(self.gap_marks.values())))}"
            warn(
                f"{found}, which is taken for a category. If it means missing, replace it with None (pandas' "
                "read_csv has na_values); if not, list the column in categorical_features."
            )


def _look_measured(values: Sequence[Value], n_rows: int) -> bool:
    """Tell whether sorted integers look measured: most occur once, or they are spread out and each has few rows."""
    if len(values) < MEASUREMENT_VALUES or n_rows >= 5 * len(values):
        return False
    return n_rows < 2 * len(values) or int(values[-1]) - int(values[0]) >= 2 * len(values)
