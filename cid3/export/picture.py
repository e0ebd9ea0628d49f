"""What every picture shows: where a large tree is cut, what each box and branch says, and the colours."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cid3.display import branches, nodes, wording
from cid3.display.branches import Relation
from cid3.display.shortening import shortened, told_apart
from cid3.model.parameters import check_max_depth
from cid3.tree import EPSILON, Tree

__all__ = ["Box", "Picture", "depth_to_draw", "shortened"]

MAX_NODES = 5000
MAX_DEPTH = 200
AUTOMATIC_DEPTH = 12
BRANCH_COLUMNS = 32
BRANCH_LINES = 4

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000"]
OTHER_COLOUR = "#999999"
LOW_MEAN, HIGH_MEAN, EMPTY_BAR = (0x00, 0x72, 0xB2), (0xD5, 0x5E, 0x00), "#DDDDDD"

WEIGHT_NOTE = "Sizes and shares are by weight, not by rows."


class Paint(NamedTuple):
    colour: str  # of the node's answer
    bar: list[tuple[str, float]]  # colours, with shares that add up to 1


class _ClassPalette:
    """With more classes than colours, the rarest share a grey."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        by_weight = np.argsort(-tree.counts[0], kind="stable")
        self._named = sorted(by_weight[: len(COLOURS)].tolist())

    def legend(self) -> list[tuple[str, str]]:
        labels = self._tree.labels
        entries = [
            (colour, wording.shown(labels[k])) for colour, k in zip(COLOURS, self._named, strict=False)
        ]
        if n_others := len(labels) - len(entries):
            entries.append((OTHER_COLOUR, wording.counted(n_others, "other class", "other classes")))
        return entries

    def paint(self, node: int) -> Paint:
        label = self._tree.router.labels.item(node)
        shares = (self._tree.counts[node, self._named] / self._tree.weights[node]).tolist()
        parts = [*zip(COLOURS, shares, strict=False), (OTHER_COLOUR, 1 - sum(shares))]
        return Paint(
            COLOURS[self._named.index(label)] if label in self._named else OTHER_COLOUR,
            [(colour, share) for colour, share in parts if share > 1e-4],
        )


class _MeanPalette:
    """Colour and bar both say where a node's mean lies between the lowest and the highest that are drawn."""

    def __init__(self, tree: Tree, depth: int) -> None:
        self._tree = tree
        drawn = tree.means[tree.depths <= min(depth, tree.depth)]
        self._low, self._high = float(drawn.min()), float(drawn.max())

    def legend(self) -> list[tuple[str, str]]:
        ends = ((0, "lowest", self._low), (1, "highest", self._high)) if self._low < self._high else ()
        return [(self._colour(level), f"{end} mean, {nodes.mean(self._tree, x)}") for level, end, x in ends]

    def paint(self, node: int) -> Paint:
        span = self._high - self._low
        level = (self._tree.means.item(node) - self._low) / span if span else 0.5
        colour = self._colour(level)
        return Paint(
            colour, [(c, share) for c, share in ((colour, level), (EMPTY_BAR, 1 - level)) if share > 1e-4]
        )

    @staticmethod
    def _colour(level: float) -> str:
        return "#" + "".join(
            f"{round(a + level * (b - a)):02X}" for a, b in zip(LOW_MEAN, HIGH_MEAN, strict=True)
        )


@dataclass(eq=False)
class Box:
    kind: str  # "test", "leaf", "cut" or "empty"
    node: int  # for an empty branch, the node that answers for it
    parent: int  # -1 at the root
    depth: int
    relation: Relation | None  # what leads here
    title: str
    detail: str
    paint: Paint
    children: list["Box"] = field(default_factory=list)


def depth_to_draw(tree: Tree, max_depth: int | None, most_ends: int) -> int:
    """`max_depth` or, without one, the deepest cut that leaves at most `most_ends` boxes at the tips."""
    if max_depth is not None:
        return check_max_depth(max_depth)
    if tree.n_leaves <= most_ends and tree.depth <= 2 * AUTOMATIC_DEPTH:
        return tree.depth
    n_nodes = np.bincount(tree.depths)
    n_leaves = np.bincount(tree.depths[~tree.is_test])
    n_ends = n_nodes + np.cumsum(n_leaves) - n_leaves
    return min(int(np.count_nonzero(n_ends <= most_ends)) - 1, AUTOMATIC_DEPTH)


class Picture:
    """The tree down to a depth, as `boxes` in pre-order, with no geometry yet."""

    def __init__(self, tree: Tree, depth: int) -> None:
        self._tree, self._depth = tree, depth
        self._palette = _MeanPalette(tree, depth) if tree.is_regression else _ClassPalette(tree)
        self.boxes = [self._box(0, None)]
        box_of = {0: self.boxes[0]}
        for level, parent, child, relation in branches.walk_steps(tree, depth):
            if child is None:
                paint = Paint(box_of[parent].paint.colour, [])
                box = Box(
                    "empty", parent, parent, level + 1, relation, nodes.answer(tree, parent), "no rows", paint
                )
            else:
                box = box_of[child] = self._box(child, relation)
            self.boxes.append(box)
            box_of[parent].children.append(box)

    @classmethod
    def to_fit(cls, tree: Tree, max_depth: int | None, most_ends: int) -> "Picture":
        depth = depth_to_draw(tree, max_depth, most_ends)
        nodes.check_size(tree, "a picture", cut_at=depth, depth=MAX_DEPTH, nodes=MAX_NODES)
        return cls(tree, depth)

    def _box(self, node: int, relation: Relation | None) -> Box:
        tree = self._tree
        details = [nodes.size(tree.weights.item(node), tree.weighted)]
        if branches.is_open(tree, node, self._depth):
            kind, title = "test", branches.feature_name(tree, node)
            if tree.is_regression:
                details.append(f"mean {nodes.answer(tree, node)}")
        else:
            kind, title = "cut" if tree.child_ids(node) else "leaf", nodes.answer(tree, node)
            if tree.is_regression:
                details.append(nodes.spread(tree.spread(node)))
            elif (share := nodes.weight_of_label(tree, node) / tree.weights.item(node)) < 1 - EPSILON:
                details.append(wording.percent(share, int(share > 0.99)) + " by weight" * tree.weighted)
        detail = ", ".join(details) + (f"; {nodes.hidden_below(tree, node)}" if kind == "cut" else "")
        place = (node, tree.parents.item(node), tree.depths.item(node))
        return Box(kind, *place, relation, title, detail, self._palette.paint(node))

    @cached_property
    def _short_of(self) -> dict[str, str]:
        """A name must also differ from those that are not drawn, or the reader could not tell which it is."""
        tree = self._tree
        texts = [*tree.schema.names, *tree.labels]
        for feature in {tree.tested_at(box.node) for box in self.boxes if box.children}:
            texts += tree.schema.features[feature].values or ()
        return told_apart(map(wording.shown, texts))

    def short(self, text: str) -> str:
        """A name, a category or a class as it is drawn."""
        return self._short_of.get(text, text)

    def legend(self) -> list[tuple[str, str]]:
        return [(colour, self.short(text)) for colour, text in self._palette.legend()]

    def notes(self) -> list[str]:
        tree, notes = self._tree, []
        if self._depth < tree.depth:
            n_hidden = np.count_nonzero(tree.depths > self._depth)
            notes.append(
                f"Cut at depth {self._depth} of {tree.depth}: {n_hidden:,} of {tree.n_nodes:,} nodes are hidden."
            )
        return notes + [WEIGHT_NOTE] * tree.weighted

    def branch_lines(self, box: Box) -> list[str]:
        """The label of the branch into a box. If it takes gaps or other values too, the last line says so."""
        if (relation := box.relation) is None:
            return []
        texts = [self.short(wording.shown(value)) for value in relation.values]
        if relation.sign == "in":
            lines = texts if len(texts) == 1 else _wrapped(list(map(wording.list_item, texts)))
        elif relation.sign in ("<=", ">"):
            cut = texts[0] if relation.threshold is None else wording.exact(relation.threshold)
            lines = [f"{'≤' if relation.sign == '<=' else '>'} {cut}"]
        else:
            lines = [relation.sign]
        return [*lines, " ".join(f"or {kind}" for kind in relation.also)] if relation.also else lines


def _wrapped(items: list[str]) -> list[str]:
    lines = [items[0]]
    for position, item in enumerate(items[1:], 1):
        if wording.display_width(f"{lines[-1]}, {item}") <= BRANCH_COLUMNS:
            lines[-1] += f", {item}"
        elif len(lines) < BRANCH_LINES - 1 or position == len(items) - 1:
            lines[-1] += ","
            lines.append(item)
        else:
            return [*lines, f"and {len(items) - position:,} more"]
    return lines
