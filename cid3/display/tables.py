"""Results that print as sentences and tables, in a terminal and in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from html import escape
from typing import Any, NamedTuple

from cid3.display import wording

# Jupyter would otherwise typeset whatever lies between two dollar signs.
NO_MATH = "tex2jax_ignore mathjax_ignore"


class TextTable(NamedTuple):
    caption: str
    cells: list[list[str]]  # the header first
    alignment: str  # a < or > for each column
    bold: Collection[int] = ()  # positions among the rows under the header
    kind: str = "figures"  # its class in HTML

    def text(self) -> str:
        return "\n".join(filter(None, [self.caption, wording.aligned(self.cells, self.alignment)]))

    def html(self) -> str:
        header, *body = ([escape(cell) for cell in row] for row in self.cells)
        lines = [f"<tr><th>{'</th><th>'.join(header)}</th></tr>"]
        for position, cells in enumerate(body):
            style = ' style="font-weight:bold"' if position in self.bold else ""
            lines.append(f"<tr{style}><td>{'</td><td>'.join(cells)}</td></tr>")
        caption = f"<caption>{escape(self.caption)}</caption>" if self.caption else ""
        return f'<table class="{self.kind} {NO_MATH}">{caption}{"".join(lines)}</table>'


class Printable(ABC):
    @abstractmethod
    def _parts(self) -> list[str | TextTable]: ...

    def __repr__(self) -> str:
        return "\n".join(part if isinstance(part, str) else part.text() for part in self._parts())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        return "".join(
            f'<p class="{NO_MATH}">{escape(part)}</p>' if isinstance(part, str) else part.html()
            for part in self._parts()
        )
