"""Finds the stray quotes that would take several rows into one cell without a word from Arrow."""

import re

from cid3.cli.layout import Layout, with_tabs
from cid3.errors import brief, warn

MOST_ROWS = 0.7  # Some of the rows in a cell may be ragged, or hold quoted separators.


def without_space_before_quotes(content: bytes, separator: str) -> bytes:
    """Arrow would take the quotes of `a, "b"` as part of the cell."""
    if separator == " " or b' "' not in content:
        return content
    quoted_cell = rb"(?<![^\r\n" + re.escape(separator.encode()) + rb']) *("(?:[^"]++|"")*+")'
    return re.sub(quoted_cell, rb"\1", content)


def check_quotes(content: bytes, layout: Layout) -> None:
    """Only a cell that starts with a quote and runs past the end of its line can do harm."""
    mark = layout.separator.encode()
    ends = rb"\r\n" + re.escape(mark)
    quoted_cell = re.compile(rb'"(?<![^%s]")((?:[^"]++|"")*+)("?)([^%s]*)' % (ends, ends))

    def line_at(offset: int) -> int:
        return layout.first.line + len(content[: offset + 1].splitlines())

    def advice_at(offset: int) -> str:
        start = max(content.rfind(line_end, 0, offset) for line_end in (b"\n", b"\r")) + 1
        line = content[max(start, offset - 50) : offset + 200].splitlines()[0].decode(errors="ignore")
        return f'{brief(line)}. Remove the quote or, if it is part of the text, write "big as """big"'

    doubtful, has_real_line_breaks = None, False
    for cell in quoted_cell.finditer(content):
        (inside, closing, after), start = cell.groups(), cell.start()
        if not closing:
            raise ValueError(f"a quote on line {line_at(start)} is never closed: {advice_at(start)}")
        if b"\n" not in inside and b"\r" not in inside:
            continue
        if after.strip():
            raise ValueError(
                f"a quote on line {line_at(start)} is closed only by a stray one on line "
                f"{line_at(cell.start(2))}: {advice_at(start)}"
            )
        if not _holds_rows(inside, layout):
            has_real_line_breaks = True
        elif doubtful is None:
            doubtful = cell
    if doubtful is None:
        return
    finding = (
        f"quote on line {line_at(doubtful.start())} takes the rows down to line {line_at(doubtful.start(2))} "
        f"into one cell: {advice_at(doubtful.start())}"
    )
    # This is valid CSV. One separator, or one such cell among other long texts, may well be chance.
    if not has_real_line_breaks and with_tabs(doubtful[1], layout.gap).count(mark) > 1:
        raise ValueError(f"a {finding}")
    warn(f"It seems that a {finding}.")


def _holds_rows(inside: bytes, layout: Layout) -> bool:
    """Whether the text is the end of one row, any whole rows, and the start of another."""
    first, *whole, last = re.split(rb"\r\n?|\n", with_tabs(inside, layout.gap))
    widths = [line.count(layout.separator.encode()) + 1 for line in [first + last, *filter(None, whole)]]
    return layout.width > 1 and widths.count(layout.width) > MOST_ROWS * len(widths)
