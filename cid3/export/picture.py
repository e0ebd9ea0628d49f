"""What every picture shows: where a large tree is cut, what each box and branch says, and the colours."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cid3._typing import Floats, Mask, Threshold
from cid3.display import branches, nodes, wording
from cid3.display.branches import Relation
from cid3.display.shortening import shortened, told_apart
from cid3.display.thresholds import short_thresholds
from cid3.errors import Message, Option, brief, one_of, some
from cid3.model.parameters import check_max_depth
from cid3.tree import EPSILON, Tree

__all__ = ["Box", "Picture", "View", "depth_to_draw", "shortened"]

MAX_NODES = 5000
MAX_DEPTH = 200
AUTOMATIC_DEPTH = 12
BRANCH_COLUMNS = 32
BRANCH_LINES = 4
CLEARLY_LARGER = 0.01  # Sizes are rounded, so a reader could not see a smaller lead.

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000"]
OTHER_COLOUR = "#999999"
LOW_END, HIGH_END, EMPTY_BAR = (0x00, 0x72, 0xB2), (0xD5, 0x5E, 0x00), "#DDDDDD"

WEIGHT_NOTE = "Sizes and shares are by weight, not by rows."
LARGER_NOTE = "Missing values and other categories take the larger branch, unless a label says otherwise."


class View(NamedTuple):
    """What the user asked of a picture, unchecked."""

    max_depth: int | None = None
    orientation: str | None = None
    rate_of: Any = None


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
        parts = [*zip(COLOURS, shares, strict=False), (OTHER_COLOUR, 1 - math.fsum(shares))]
        return Paint(
            COLOURS[self._named.index(label)] if label in self._named else OTHER_COLOUR,
            [(colour, share) for colour, share in parts if share > 1e-4],
        )


class _ScalePalette:
    """Colour and bar say where a node's figure, a mean or a rate, lies among those that are drawn."""

    def __init__(
        self, figures: Floats, is_drawn: Mask, worded: Callable[[float], str], *, is_rate: bool = False
    ) -> None:
        self._figures, self._worded, self._is_rate = figures, worded, is_rate
        self._low, self._high = float(figures[is_drawn].min()), float(figures[is_drawn].max())

    def legend(self) -> list[tuple[str, str]]:
        ends = ((0, "lowest", self._low), (1, "highest", self._high)) if self._low < self._high else ()
        return [(self._colour(level), f"{end} {self._worded(figure)}") for level, end, figure in ends]

    def paint(self, node: int) -> Paint:
        figure, span = self._figures.item(node), self._high - self._low
        level = (figure - self._low) / span if span else 0.5
        colour, length = self._colour(level), figure if self._is_rate else level  # A full bar reads as 100%.
        return Paint(
            colour, [(c, share) for c, share in ((colour, length), (EMPTY_BAR, 1 - length)) if share > 1e-4]
        )

    @staticmethod
    def _colour(level: float) -> str:
        return "#" + "".join(
            f"{round(a + level * (b - a)):02X}" for a, b in zip(LOW_END, HIGH_END, strict=True)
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

    def __init__(
        self, tree: Tree, depth: int, orientation: str | None = None, rated_class: int | None = None
    ) -> None:
        self._tree, self._depth, self._rated_class = tree, depth, rated_class
        self.orientation = orientation
        self._palette = self._choose_palette()
        self._thresholds: dict[int, dict[float, str]] = {}
        self.boxes = [self._box(0, None)]
        box_of = {0: self.boxes[0]}
        for level, parent, child, relation in branches.walk_steps(tree, depth):
            if child is None:
                paint = Paint(box_of[parent].paint.colour, [])
                box = Box("empty", parent, parent, level + 1, relation, *self._tip(parent, "no rows"), paint)
            else:
                box = box_of[child] = self._box(child, relation)
            self.boxes.append(box)
            box_of[parent].children.append(box)

    @classmethod
    def to_fit(cls, tree: Tree, view: View, most_ends: int) -> "Picture":
        one_of("orientation", view.orientation, (None, "top-down", "left-right"))
        depth = depth_to_draw(tree, view.max_depth, most_ends)
        nodes.check_size(tree, "a picture", cut_at=depth, depth=MAX_DEPTH, nodes=MAX_NODES)
        return cls(tree, depth, view.orientation, _class_number(tree, view.rate_of))

    def _choose_palette(self) -> _ClassPalette | _ScalePalette:
        tree = self._tree
        if tree.is_regression:
            return _ScalePalette(tree.means, self._is_drawn(), lambda x: f"mean, {nodes.mean(tree, x)}")
        if self._rated_class is None:
            return _ClassPalette(tree)
        rates, name = tree.counts[:, self._rated_class] / tree.weights, self._rated_name()
        return _ScalePalette(
            rates, self._is_drawn(), lambda x: f"rate of {name}, {wording.percent(x)}", is_rate=True
        )

    @property
    def is_striped(self) -> bool:
        """Whether a box's colours are its classes' shares, rather than one place on a scale."""
        return isinstance(self._palette, _ClassPalette)

    def _is_drawn(self) -> Mask:
        return self._tree.depths <= min(self._depth, self._tree.depth)

    def _rated_name(self) -> str:
        assert self._rated_class is not None
        return self._short_class[wording.shown(self._tree.labels[self._rated_class])]

    def _rate(self, node: int) -> str:
        assert self._rated_class is not None
        rate = self._tree.counts.item(node, self._rated_class) / self._tree.weights.item(node)
        return f"{self._rated_name()}: {wording.percent(rate)}"

    def _box(self, node: int, relation: Relation | None) -> Box:
        tree = self._tree
        detail = nodes.size(tree.weights.item(node), tree.weighted)
        if branches.is_open(tree, node, self._depth):
            kind, title = "test", branches.feature_name(tree, node)
            if tree.is_regression:
                detail += f", mean {nodes.answer(tree, node)}"
            elif self._rated_class is not None:
                detail += f", {self._rate(node)}"
        else:
            kind, (title, detail) = "leaf", self._tip(node, detail + self._purity(node))
            if tree.child_ids(node):
                kind, detail = "cut", f"{detail}; {nodes.hidden_below(tree, node)}"
        place = (node, tree.parents.item(node), tree.depths.item(node))
        return Box(kind, *place, relation, title, detail, self._palette.paint(node))

    def _purity(self, node: int) -> str:
        tree = self._tree
        if tree.is_regression:
            return f", {nodes.spread(tree.spread(node))}"
        share = nodes.weight_of_label(tree, node) / tree.weights.item(node)
        if self._rated_class is not None or share >= 1 - EPSILON:
            return ""
        return f", {wording.percent(share, int(share > 0.99))}{' by weight' * tree.weighted}"

    def _tip(self, node: int, detail: str) -> tuple[str, str]:
        """The title and the detail of a box that gives an answer."""
        answer = nodes.answer(self._tree, node)
        if self._rated_class is None:
            return answer, detail
        return self._rate(node), f"{detail}, predicts {self._short_class[answer]}"

    @cached_property
    def _short_class(self) -> dict[str, str]:
        """For use inside a longer text."""
        return told_apart(map(wording.shown, self._tree.labels))

    @cached_property
    def _short_of(self) -> dict[str, str]:
        """A name must also differ from those that are not drawn, or the reader could not tell which it is."""
        tree = self._tree
        texts = [*tree.schema.names, *tree.labels]
        for feature in {tree.tested_at(box.node) for box in self.boxes if box.children}:
            texts += tree.schema.features[feature].categories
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
        is_unsaid = any(box.relation and box.relation.also and not self.aside(box) for box in self.boxes)
        return notes + [LARGER_NOTE] * is_unsaid + [WEIGHT_NOTE] * tree.weighted

    def _threshold(self, node: int, threshold: Threshold) -> str:
        if not isinstance(threshold, float):  # A date is as short as it can be already.
            return wording.exact(threshold)
        tree, feature = self._tree, self._tree.tested_at(node)
        if feature not in self._thresholds:
            drawn = tree.arrays.threshold[
                (tree.tested == feature) & (tree.depths < min(self._depth, tree.depth))
            ]
            cuts = drawn[np.isfinite(drawn)].tolist()
            self._thresholds[feature] = short_thresholds(cuts, tree.feature_at(node).float_type)
        return self._thresholds[feature][threshold]

    def branch_lines(self, box: Box) -> list[str]:
        """The label of the branch into a box. Its `aside`, if any, is the last line."""
        if (relation := box.relation) is None:
            return []
        texts = [self.short(wording.shown(value)) for value in relation.values]
        if relation.sign == "in":
            lines = texts if len(texts) == 1 else _wrapped(list(map(wording.list_item, texts)))
        elif relation.sign in ("<=", ">"):
            cut = texts[0] if relation.threshold is None else self._threshold(box.parent, relation.threshold)
            lines = [f"{'≤' if relation.sign == '<=' else '>'} {cut}"]
        else:
            lines = [relation.sign]
        return [*lines, aside] if (aside := self.aside(box)) else lines

    def aside(self, box: Box) -> str:
        """What a branch takes besides. By default the larger one does, which a note says once for them all."""
        weights = self._tree.weights
        if box.relation is None or 2 * weights[box.node] > weights[box.parent] * (1 + CLEARLY_LARGER):
            return ""
        return " ".join(f"or {kind}" for kind in box.relation.also)


def _class_number(tree: Tree, label: Any) -> int | None:
    if label is None:
        return None
    if tree.is_regression:
        raise ValueError(
            Message(Option("rate_of"), " names a class, but this tree predicts a number. Leave it out.")
        )
    if np.ndim(label) or label not in tree.labels:
        raise ValueError(
            Message(Option("rate_of"), f" is {brief(label)}, but the classes are {some(tree.labels, 10)}.")
        )
    return tree.labels.index(label)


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
