"""Looks for signs that a column of text was meant to hold numbers or dates, and words them."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from cid3._typing import Name
from cid3.errors import InPython, Message, brief, some
from cid3.table import notation
from cid3.table.columns import Coded, first_row

SAMPLE_TEXTS = 200
MOSTLY = 0.8  # With this share of its distinct values alike, a column was surely meant to hold that.
FEW_CODES = 10  # So few distinct values may well be categories, whatever they look like.
# Fewer whole numbers than this are as likely to be codes or grades as measurements.
MEASUREMENT_VALUES = 6
MOST_UNITS = 4  # With more, as in the seats 1A to 30F, the letters are part of a code.
MOST_TWINS_CHECKED = 10_000

_GAPS = frozenset(["", "?", "<na>", *notation.MISSING_AMONG_NUMBERS])
_HAS_DIGIT = re.compile(r"\d").search
_PLAIN_UNITS = ["", "%", "$", "€", "£", "¥"]
_OPEN_ENDED = r"(?i)[<>]=? ?\d+|\d+ ?(\+|(or )?more)"

_LIKE_NUMBERS = "{} like numbers, but has {}"
# By cause: the finding, and the way out in Python and in the command.
_WORDS = {
    "dates": ("{} dates or times ({})", "Convert them with {}", "Read them with {}, --drop them,"),
    "numbers": ("{} numbers as text, such as {}", "Convert them to numbers", "Pass --numeric"),
    "padded": ("{} text, because of the leading zero of {}", "", "Pass --numeric for amounts, --date for dates"),
    "amounts": (_LIKE_NUMBERS, "Convert them to numbers", "Pass --numeric to read them as numbers"),
    "stray": (_LIKE_NUMBERS, "Use pd.to_numeric(column, errors='coerce')", "Mend it, pass --na if that means missing"),
}


class Doubt(NamedTuple):
    """A doubt says what a column of text was probably meant to hold, and has the code of a value that shows it."""

    cause: Literal["dates", "numbers", "padded", "amounts", "stray", "twins"]
    code: int
    detail: Sequence[str] = ()  # the formats that read the dates, or the value's twin
    is_sure: bool = False  # The command refuses such a column of a text file.


def doubt_about_text(values: Sequence[Any]) -> Doubt | None:
    """Return the likeliest sign that these distinct values were not meant as categories. Booleans give none."""
    if len(values) < 2 or not isinstance(values[0], str):
        return None
    may_be_numbers = _HAS_DIGIT(values[len(values) // 2] + values[len(values) // 4] + values[-1])
    return (_doubt_about_digits(values) if may_be_numbers else None) or near_twins(values)


def _form_of(text: str) -> str:
    """Classify a text as "gap", "number", "date" or "word". For an amount, return a space and its unit."""
    if (plain := text.strip().translate(notation.PLAIN_DIGITS)).lower() in _GAPS:
        return "gap"
    if len(plain) > notation.LONGEST_AMOUNT or not _HAS_DIGIT(plain) or re.match(notation.PADDED, plain):
        return "word"
    if notation.is_number(plain):
        return "number"
    if re.fullmatch(notation.WHEN, " ".join(plain.split())):
        return "date"
    amount = notation.split_amount(plain.lstrip("~<>≈≤≥"))
    if amount is None or re.match(r"(?i)(st|nd|rd|th)\b", amount.unit):
        return "word"
    return " " + amount.unit + "…" * (plain[0] in "~<>≈≤≥")


def _doubt_about_digits(texts: Sequence[str]) -> Doubt | None:
    """Judge from a sample of distinct texts whether most are dates, amounts or numbers."""
    sample = range(0, len(texts), len(texts) // SAMPLE_TEXTS + 1)
    by_form: dict[str, list[int]] = {}
    for n_seen in range(len(sample)):
        code = sample[n_seen * 7919 % len(sample)]  # A prime step visits them all, and mixes a sorted list.
        by_form.setdefault(_form_of(texts[code]), []).append(code)
        if len(by_form.get("word", ())) > 2 + n_seen / 2:
            return None
    n_known = len(sample) - len(by_form.pop("gap", ()))
    dates, numbers, _ = (sorted(by_form.pop(form, ())) for form in ("date", "number", "word"))
    # A spreadsheet may show some of its dates as numbers.
    if len(dates) >= max(2, n_known / 2 - len(numbers)) and len(numbers) < MOSTLY * n_known:
        return Doubt("dates", dates[0], notation.date_formats([texts[code].strip() for code in dates]))
    units = {form[1:]: codes for form, codes in by_form.items()}
    amounts = sorted(code for codes in units.values() for code in codes) if len(units) <= MOST_UNITS else []
    n_plain = len(numbers) + sum(len(units.get(unit, ())) for unit in _PLAIN_UNITS)
    is_sure = n_plain > FEW_CODES and n_plain >= MOSTLY * n_known
    # Plain amounts are telling even if they are few. A lone "5 more" is a stray, and "1 bed" to "3 bed" a scale.
    is_telling = n_plain > max(2, len(numbers)) or (len(amounts) > 1 and len(numbers) + len(amounts) > 3)
    if amounts and is_telling and len(numbers) + len(amounts) >= MOSTLY * n_known:
        return Doubt("amounts", amounts[0], is_sure=is_sure)
    if len(numbers) < max(3, min(MOSTLY * n_known, n_known - 1)):
        return None
    fractions = [code for code in numbers if re.search(r"[.,]\d*[1-9]", texts[code])]
    for code, text in enumerate(texts):
        if (form := _form_of(text)) not in ("gap", "number") or text.isspace():
            if not (is_sure or fractions) and (len(numbers) < 4 or re.fullmatch(_OPEN_ENDED, text)):
                return None
            return Doubt("amounts" if form[1:] in _PLAIN_UNITS else "stray", code, is_sure=is_sure)
    is_measured = fractions or len(numbers) >= MEASUREMENT_VALUES
    return Doubt("numbers", (fractions or numbers)[0]) if is_measured else None


def near_twins(values: Sequence[Any]) -> Doubt | None:
    """Find two texts such as "High" and "high", which are more often a slip than two categories."""
    texts = values[:MOST_TWINS_CHECKED]
    folded = unicodedata.normalize("NFKC", "\0".join(texts)).casefold().split("\0")
    keys = [key.strip().rstrip(".") for key in folded]
    if len(set(keys)) == len(keys) or len(keys) != len(texts):
        return None
    first_code: dict[str, int] = {}
    for code, key in enumerate(keys):
        if len(set(key)) > 1 and first_code.setdefault(key, code) != code:  # but not the genes Aa and AA
            return Doubt("twins", code, [texts[first_code[key]]])
    return None


def explain_doubt(doubt: Doubt, column: Coded, names: list[Name]) -> Message:
    """Word a doubt about the first of the named columns. The others have one of the same cause."""
    name, cell = names[0], brief(column.values[doubt.code])
    others = f" The same goes for {some(names[1:])}." * (len(names) > 1)
    if doubt.cause == "twins":
        finding = f"Column {name!r} has both {brief(doubt.detail[0])} and {cell}, which are read as different"
        return Message(f"{finding} values. If they mean the same, spell them alike.{others}")
    finding, in_python, in_command = _WORDS[doubt.cause]
    subject = f"Column {name!r} {'looks' if 'like' in finding else 'holds'}"
    if doubt.cause == "numbers":
        subject, others = columns_hold(names), ""
    row, _ = first_row(column, [doubt.code]) or (0, None)
    calls = " or ".join(f"pd.to_datetime(column, format={form!r})" for form in doubt.detail)
    flags = " or ".join(f'--date "{name}={form}"' for form in doubt.detail or ["FORMAT"])
    python = f"{finding.format(subject, cell)}. {in_python.format(calls or 'pd.to_datetime')}"
    command = f"{finding.format(subject, f'{cell} in data row {row + 1}')}. {in_command.format(flags)}"
    keep = InPython(f"list the column in categorical_features.{others}", "pass --categorical.")
    return Message(InPython(python, command), " or, to keep the categories, ", keep)


def columns_hold(names: list[Name]) -> str:
    return f"Column {names[0]!r} holds" if len(names) == 1 else f"Columns {some(names)} hold"
