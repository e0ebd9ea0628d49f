"""What the pictures share: where to cut a large tree, what each box says, and the classes' colours."""

from dataclasses import dataclass, field

import numpy as np

from cid3.display import wording
from cid3.model.parameters import check_max_depth
from cid3.tree import Tree

MAX_NODES = 5000
MAX_DEPTH = 200
AUTOMATIC_DEPTH = 12
TITLE_COLUMNS = 40
BRANCH_COLUMNS = 32
BRANCH_LINES = 4

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000"]
OTHER_COLOUR = "#999999"


class Palette:
    """With more classes than colours, the rarest share a grey."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        by_weight = np.argsort(-tree.arrays.counts[0], kind="stable")
        self._named = sorted(by_weight[: len(COLOURS)].tolist())

    def legend(self) -> list[tuple[str, str]]:
        entries = [
            (colour, wording.shown(self._tree.labels[k]))
            for colour, k in zip(COLOURS, self._named, strict=False)
        ]
        n_others = len(self._tree.labels) - len(entries)
        return entries + [(OTHER_COLOUR, wording.counted(n_others, "other class", "other classes"))] * (
            n_others > 0
        )

    def colour_of_label(self, node: int) -> str:
        label = self._tree.router.labels.item(node)
        return COLOURS[self._named.index(label)] if label in self._named else OTHER_COLOUR

    def shares(self, node: int) -> list[tuple[str, float]]:
        shares = (self._tree.arrays.counts[node, self._named] / self._tree.weights[node]).tolist()
        parts = [*zip(COLOURS, shares, strict=False), (OTHER_COLOUR, 1 - sum(shares))]
        return [(colour, share) for colour, share in parts if share > 1e-4]


@dataclass(eq=False)
class Box:
    kind: str  # "test", "leaf", "cut" or "empty"
    node: int  # for an empty branch, the node that answers for it
    depth: int
    branch: str  # the relation that leads here
    title: str
    detail: str
    children: list["Box"] = field(default_factory=list)


def depth_to_draw(tree: Tree, max_depth: int | None, most_ends: int) -> int:
    """`max_depth` or, without one, the deepest cut that leaves at most `most_ends` boxes at the tips."""
    if max_depth is not None:
        return check_max_depth(max_depth)
    if tree.leaves_below[0] <= most_ends and tree.depths[-1] <= 2 * AUTOMATIC_DEPTH:
        return tree.depths.item(-1)
    n_nodes = np.bincount(tree.depths)
    n_leaves = np.bincount(tree.depths[tree.arrays.feature < 0])
    n_ends = n_nodes + np.cumsum(n_leaves) - n_leaves
    return min(int(np.count_nonzero(n_ends <= most_ends)) - 1, AUTOMATIC_DEPTH)


def boxes(tree: Tree, depth: int, most_nodes: int = MAX_NODES, what: str = "a picture") -> list[Box]:
    """In pre-order."""
    can_cut = what == "a picture"
    if (levels := min(depth, tree.depths.item(-1))) > MAX_DEPTH:
        raise wording.too_large(what, f"it is {levels:,} levels deep", f"{MAX_DEPTH}", can_cut=can_cut)
    if (n_nodes := np.count_nonzero(tree.depths <= levels)) > most_nodes:
        raise wording.too_large(what, f"it has {n_nodes:,} nodes", f"{most_nodes:,}", can_cut=can_cut)
    found = [_box(tree, 0, depth, "")]
    box_of = {0: found[0]}
    for level, (parent, child, relation) in wording.walk_branches(tree, depth):
        if child is None:
            found.append(
                Box("empty", parent, level + 1, relation, wording.shown(tree.label(parent)), "no rows")
            )
        else:
            found.append(box_of.setdefault(child, _box(tree, child, depth, relation)))
        box_of[parent].children.append(found[-1])
    return found


def _box(tree: Tree, node: int, max_depth: int, relation: str) -> Box:
    depth, weight = tree.depths.item(node), tree.weights.item(node)
    detail = wording.counted(weight, "row")
    if wording.is_open(tree, node, max_depth):
        return Box("test", node, depth, relation, wording.feature_name(tree, node), detail)
    share = tree.arrays.counts.item(node, tree.router.labels.item(node)) / weight
    if share < 1 - 1e-9:
        detail += f", {min(share, 0.999):.1%}" if share > 0.99 else f", {share:.0%}"
    label = wording.shown(tree.label(node))
    if tree.child_ids(node):
        return Box("cut", node, depth, relation, label, f"{detail}; {wording.hidden_below(tree, node)}")
    return Box("leaf", node, depth, relation, label, detail)


def cut_note(tree: Tree, depth: int) -> str:
    n_hidden = int(np.count_nonzero(tree.depths > min(depth, tree.n_nodes)))
    if n_hidden == 0:
        return ""
    return f"Cut at depth {depth} of {tree.depths[-1]}: {n_hidden:,} of {tree.n_nodes:,} nodes are hidden."


def shortened(text: str, columns: int = TITLE_COLUMNS) -> str:
    if len(text) <= 4 * columns and wording.display_width(text) <= columns:
        return text
    text = text[:columns]
    while wording.display_width(text) >= columns:
        text = text[:-1]
    return text + "…"


def branch_lines(relation: str) -> list[str]:
    """A branch's label as a picture has it: a category alone, and a long list wrapped, then shortened."""
    if relation.startswith("<= "):
        return [f"≤ {relation[3:]}"]
    if not relation.startswith("in ("):
        return [shortened(relation.removeprefix("= "))]
    items = relation[4:-1].split(", ")
    lines = [shortened(items[0])]
    for position, item in enumerate(map(shortened, items[1:]), 1):
        if wording.display_width(f"{lines[-1]}, {item}") <= BRANCH_COLUMNS:
            lines[-1] += f", {item}"
        elif len(lines) < BRANCH_LINES - 1 or position == len(items) - 1:
            lines[-1] += ","
            lines.append(item)
        else:
            return [*lines, f"and {len(items) - position:,} more"]
    return lines
