"""How values, weights and branches are written, so that every export says the same thing."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cid3._typing import Value
from cid3.tree import Tree

# More empty branches than this under one test are summed up as "any other value".
EMPTY_VALUES_NAMED = 10

# Terminals obey these and XML forbids them. Tab and line feed are harmless.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def shown(value: object) -> str:
    """The value as it is, quoted if it would otherwise be invisible, with control characters spelled out."""
    text = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))
    return text if text and text == text.strip() else f'"{text}"'


def listed(values: Sequence[Value], most: int | None = None) -> str:
    items = [f'"{shown(value)}"' if ", " in str(value) else shown(value) for value in values[:most]]
    more = f" and {len(values) - len(items):,} more" if len(values) > len(items) else ""
    return f"({', '.join(items)}{more})"


def membership(values: Sequence[Value]) -> str:
    return f"= {shown(values[0])}" if len(values) == 1 else f"in {listed(values)}"


def exact(number: float) -> str:
    return repr(number).removesuffix(".0")


def amount(weight: float) -> str:
    """A weight to two decimals, or to two digits if it is smaller than that."""
    return f"{weight:.2g}" if 1e-9 < weight < 0.01 else f"{weight:.2f}".rstrip("0").rstrip(".")


def counted(number: float, noun: str, plural: str = "") -> str:
    text = f"{number:,.0f}" if number >= 1000 else amount(number)
    return f"{text} {noun if text == '1' else plural or noun + 's'}"


def display_width(text: str) -> int:
    """Columns on a terminal: wide characters take two, combining marks none."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text
    )


def aligned(rows: Sequence[Sequence[str]], alignment: str) -> str:
    """A plain-text table. `alignment` has a < or > for each column."""
    rows = [[cell.replace("\n", "\\n").replace("\t", "\\t") for cell in row] for row in rows]
    widths = [max(map(display_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - display_width(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = (
            c + gap if side == "<" else gap + c for c, gap, side in zip(row, gaps, alignment, strict=True)
        )
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


class Branch(NamedTuple):
    parent: int
    child: int | None  # None for the values that no training row had here
    relation: str  # what follows the feature's name, as in "= red" or "<= 3.5"


def feature_name(tree: Tree, node: int) -> str:
    return shown(tree.schema.names[tree.arrays.feature.item(node)])


def relation_into(tree: Tree, node: int) -> str:
    parent = tree.parents.item(node)
    values = tree.schema.features[tree.arrays.feature.item(parent)].values
    if values is not None:
        return membership([values[code] for code in tree.codes_into(node)])
    sign = "<=" if node == tree.arrays.child_start.item(parent) else ">"
    return f"{sign} {exact(tree.arrays.threshold.item(parent))}"


def condition_text(tree: Tree, node: int) -> str:
    return f"{feature_name(tree, tree.parents.item(node))} {relation_into(tree, node)}"


def branches(tree: Tree, node: int) -> list[Branch]:
    """A test's branches, with the empty ones gathered into a last one."""
    children = tree.child_ids(node)
    found = [Branch(node, child, relation_into(tree, child)) for child in children]
    values = tree.schema.features[tree.arrays.feature.item(node)].values or ()
    taken, possible = tree.codes_tested(node), _possible_codes(tree, node) if values else ()
    if len(possible) - len(taken) > EMPTY_VALUES_NAMED:
        found.append(Branch(node, None, "= any other value"))
    elif empty := sorted(set(possible) - set(taken)):
        found.append(Branch(node, None, membership([values[code] for code in empty])))
    return found


def _possible_codes(tree: Tree, node: int) -> Sequence[int]:
    """The categories of the node's feature that the tests above let through."""
    feature = tree.arrays.feature.item(node)
    while node:
        child, node = node, tree.parents.item(node)
        if tree.arrays.feature.item(node) == feature:
            return tree.codes_into(child)
    return range(tree.schema.arities[feature])


def walk_branches(tree: Tree, max_depth: int) -> Iterator[tuple[int, Branch]]:
    """Every branch above `max_depth` in pre-order, with the depth of its test."""
    stack = [(0, branch) for branch in reversed(branches(tree, 0))] if is_open(tree, 0, max_depth) else []
    while stack:
        depth, branch = stack.pop()
        yield depth, branch
        if branch.child is not None and is_open(tree, branch.child, max_depth):
            stack += [(depth + 1, below) for below in reversed(branches(tree, branch.child))]


def is_open(tree: Tree, node: int, max_depth: int) -> bool:
    """Whether the node's test is shown."""
    return tree.arrays.feature.item(node) >= 0 and tree.depths.item(node) < max_depth


def hidden_below(tree: Tree, node: int) -> str:
    """Says what a cut hides under a node that has a test."""
    return f"{counted(tree.leaves_below.item(node), 'leaf', 'leaves')} hidden"


def weight_and_errors(tree: Tree, node: int) -> str:
    weight = tree.weights.item(node)
    errors = amount(max(weight - tree.arrays.counts.item(node, tree.router.labels.item(node)), 0.0))
    return f"({amount(weight)})" if errors == "0" else f"({amount(weight)}/{errors})"


def too_large(what: str, found: str, limit: str, *, can_cut: bool = False) -> ValueError:
    return ValueError(
        f"The tree is too large for {what}: {found}, and the limit is {limit}. "
        + ("Pass a smaller max_depth, or prune" if can_cut else "Prune")
        + " it, for example with pruning='cost_complexity'."
    )
