"""Long names and values, cut to fit a picture."""

from collections.abc import Iterable

from cid3.display.wording import display_width

COLUMNS = 40
HEAD_COLUMNS = 14  # what is kept of the start of a text whose middle is left out
CONTEXT = 6  # characters shown before the first one that differs


def shortened(text: str, columns: int = COLUMNS) -> str:
    if len(text) <= 4 * columns and display_width(text) <= columns:
        return text
    text = text[:columns]
    while display_width(text) >= columns:
        text = text[:-1]
    return text + "…"


def told_apart(texts: Iterable[str]) -> dict[str, str]:
    """A different short form for each text. Those that start alike show the part where they differ."""
    alike: dict[str, list[str]] = {}
    for text in sorted(set(texts)):
        alike.setdefault(shortened(text), []).append(text)
    short_of = {group[0]: short for short, group in alike.items() if len(group) == 1}
    n_uses = dict.fromkeys(short_of.values(), 1)
    for group in (group for group in alike.values() if len(group) > 1):
        for before, text, after in zip(["", *group], group, [*group[1:], ""], strict=False):
            short = _showing(text, max(first_difference(text, other) for other in (before, after)))
            n_uses[short] = n_uses.get(short, 0) + 1
            # Texts that differ in two distant places can still look alike.
            short_of[text] = short if n_uses[short] == 1 else f"{short} ({n_uses[short]})"
    return short_of


def first_difference(text: str, other: str) -> int:
    unequal = (i for i, (a, b) in enumerate(zip(text, other, strict=False)) if a != b)
    return next(unequal, min(len(text), len(other)))


def _showing(text: str, position: int) -> str:
    """The text's start, and the stretch around `position`."""
    room, start = COLUMNS - HEAD_COLUMNS, max(position - CONTEXT, 0)
    while start and len(text) - start < room and display_width(text[start - 1 :]) <= room:
        start -= 1
    return shortened(text, HEAD_COLUMNS) + shortened(text[start:], room)
