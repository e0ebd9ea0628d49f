"""Text that was probably not meant as categories, which would give a useless tree without a word."""

import unicodedata

import numpy as np

from cid3._typing import Floats, Mask
from cid3.cli.text_column import TextColumn
from cid3.errors import brief, warn
from cid3.table.columns import Coded

MOSTLY = 0.8  # With this share of its distinct cells alike, a column was surely meant to hold that.
FEW_CODES = 10  # So few distinct cells may well be categories, whatever they look like.
MOST_TWINS_CHECKED = 10_000

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"[0-3]?\d"
_DATE = "|".join(
    [
        rf"[12]\d{{3}}[-/.][01]?\d[-/.]{_DAY}",
        r"(19|20)\d\d[-/](0[1-9]|1[0-2])|(0?[1-9]|1[0-2])/(19|20)\d\d",
        rf"{_DAY}[-/]{_DAY}[-/](\d\d|[12]\d{{3}})",
        rf"{_DAY}\. ?[01]?\d\. ?[12]\d{{3}}|[0-3]\d\.[01]\d\.\d\d",  # but not the version 1.2.10
        r"(\d{4} ?[年년] ?)?\d\d? ?[月월] ?\d\d? ?[日号일]|\d{4} ?[年년] ?\d\d? ?[月월]",
        rf"{_DAY}(st|nd|rd|th|\.)?[- /]?{_MONTH}([- /,]*\d{{2,4}})?",
        rf"{_MONTH}[- ]({_DAY}(st|nd|rd|th)?,? )?\d{{2,4}}",
    ]
)
_TIME = r"\d\d?(:[0-5]\d(:[0-5]\d([.,]\d+)?)?( ?[ap]\.?m\.?)?| ?[ap]m)( ?(z|utc|gmt|[+-]\d\d(:?\d\d)?))?"
_WHEN = rf"(?i)^(((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({_DATE})([t, ]+{_TIME})?|{_TIME})$"

_DIGITS = r"\d[\d.,'’ \x{a0}\x{202f}]*"
_DRESSED_NUMBER = rf"^[(+-]?[$€£¥]? ?-?{_DIGITS}[%$€£¥]?\)?$"
_CURRENCY = r"[A-Z]{0,3}\p{Sc}|Rs\.?|Rp\.?|RM|kr\.?|USD|EUR|GBP|INR|CNY|RMB|JPY|CHF|CAD|AUD"
_UNIT = r"[\pL\p{Sc}\p{So}%‰°'\x22′″][\pL\p{So}/·.²³ ]{0,14}[23]?"
_AMOUNT = rf"^[(+\-~<>≈≤≥]? ?({_CURRENCY})?[ \x{{a0}}]?-?{_DIGITS}({_UNIT})?\)?$"
_ORDINAL = r"(?i)^\d+(st|nd|rd|th)\b"


def dates_advice(name: str, example: str) -> str:
    return (
        f"Column {name!r} holds dates or times ({example}). Turn them into numbers or categories (a year, a "
        "weekday, an hour), leave the column out with --drop, or keep each value as a category with --categorical."
    )


def check_text(column: TextColumn, name: str, strays: Mask, gaps: Mask, *, refuses: bool = True) -> None:
    """`strays` are the cells that are neither numbers nor gaps."""
    if not np.count_nonzero(column.matches(r"\d")):
        return
    numeric = ~strays & ~gaps
    n_distinct, n_numbers = int(np.count_nonzero(~gaps)), int(np.count_nonzero(numeric))

    def count(wanted: Mask) -> int:
        """How many such cells there are if most are, and otherwise 0."""
        return n if (n := int(np.count_nonzero(wanted & ~gaps))) >= MOSTLY * n_distinct else 0

    if count(dates := column.matches(_WHEN)):  # No error: the tree may be sound, and never test them.
        message, is_sure = dates_advice(name, column.first(dates & ~gaps)), False
    elif (is_sure := count(numeric | column.matches(_DRESSED_NUMBER)) > FEW_CODES) or (
        count(numeric | (column.matches(_AMOUNT) & ~column.matches(_ORDINAL))) > 3
        and n_distinct > n_numbers + 1
    ):
        message = (
            f"Column {name!r} looks like numbers, but has {column.first(strays)}. Write plain numbers, with any "
            "unit in the header; pass --na if that means missing, or --categorical to read it as categories."
        )
    elif n_numbers > 3 and n_distinct == n_numbers + 1:
        message = (
            f"Column {name!r} is read as text because of {column.first(strays)}. Pass --na if that means missing, "
            "or --categorical to confirm."
        )
    else:
        return
    if is_sure and refuses:
        raise ValueError(message)
    warn(message)


def warn_of_numbers_as_text(column: TextColumn, name: str, examples: Mask, gaps: Mask, cause: str) -> None:
    if np.count_nonzero(~gaps) > 2:  # Two values are divided alike either way.
        warn(
            f"Column {name!r} is read as categories because {cause} {column.first(examples)}. Pass --numeric if "
            "it holds amounts, or --categorical to confirm."
        )


def warn_of_near_twins(column: Coded, name: str) -> None:
    """Text stays as it is, but "High" beside "high" is more often a slip than two categories."""
    first_spelling: dict[str, str] = {}
    for text in map(str, column.values[:MOST_TWINS_CHECKED]):
        key = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
        if len(key) > 1 and first_spelling.setdefault(key, text) != text:
            warn(
                f"Column {name!r} has both {brief(first_spelling[key])} and {brief(text)}, which are read as "
                "different values. If they mean the same, spell them alike."
            )
            return


def warn_of_a_total(targets: Floats, name: str) -> None:
    """A sheet's last row is often a total. It has no class, but it does have a number."""
    others, last = targets[:-1], targets[-1]
    if len(others) >= 5 and abs(last) > np.abs(others).max() and np.isclose(last, others.sum(), 1e-3, 0):
        warn(
            f"The last row's {name!r}, {last:.10g}, is the sum of all the others. If that row is a total, remove it."
        )
