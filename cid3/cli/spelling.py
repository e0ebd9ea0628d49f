"""Matches typed text with the labels and categories that a model knows, which may not be text."""

from contextlib import suppress

from cid3._typing import Value
from cid3.errors import brief, some

MISSING_AMONG_NUMBERS = ["na", "n/a", "nan", "null", "#n/a"]  # in any case


def value_spelled(text: str, known: dict[Value, Value]) -> Value | None:
    """The known category or label that the text stands for; else the text itself, or None for a gap."""
    if text in known:
        return text
    if text.lower() in MISSING_AMONG_NUMBERS:
        return None
    candidates: list[Value] = [text.lower() == "true"] if text.lower() in ("true", "false") else []
    for convert in (int, float):
        with suppress(ValueError):
            candidates.append(convert(text.replace(",", ".")))
    return next((known[value] for value in candidates if value in known), text)


def label_spelled(text: str, labels: list[Value]) -> Value:
    label = value_spelled(text, {label: label for label in labels})
    if label is None or label not in labels:
        raise ValueError(f"There is no class {brief(text)}. The classes are {some(labels, 10)}.")
    return label
