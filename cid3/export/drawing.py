"""A picture as lines, rectangles and text: unless told, top down while that fits a page, else left to right.

Each box and the label of its branch get a stretch of their level that no other subtree enters, and lines
run only between levels, so nothing overlaps. Lengths are in pixels from the top left corner. No file
format is known here, so that any renderer can share the layout.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from cid3.display import wording
from cid3.export.picture import Box, Picture, View
from cid3.tree import Tree

MOST_ENDS = 40  # in a picture whose depth is chosen for it
WIDEST_TOP_DOWN = 1000
TITLE_SIZE, BRANCH_SIZE, DETAIL_SIZE, LINE_HEIGHT = 13, 12, 10, 15
MARGIN, PADDING, BOX_HEIGHT, BAR_HEIGHT, STEM, NOTE_HEIGHT = 16, 8, 59, 6, 14, 22
INK, FAINT_INK, LINE = "#1a1a1a", "#555555", "#8a8a8a"

Point: TypeAlias = tuple[float, float]


class Text(NamedTuple):
    x: float
    y: float  # of the baseline
    text: str
    size: int
    anchor: str  # "start", "middle" or "end"
    colour: str = INK
    bold: bool = False


class Rectangle(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str
    opacity: float = 1  # of the fill
    outline: str | None = None
    dashed: bool = False
    radius: int = 0


class Group(NamedTuple):
    kind: str  # a box's kind, "legend" or "note"
    shapes: list[Text | Rectangle]  # from back to front
    full_text: str = ""  # unshortened, for a tooltip


class Drawing(NamedTuple):
    width: float
    height: float
    lines: list[tuple[Point, Point]]
    groups: list[Group]


def text_width(text: str, size: float, *, bold: bool = False) -> float:
    """An estimate on the wide side, as the reader's fonts are unknown."""

    def ems(character: str) -> float:
        if not character.isascii():
            return (0.0, 0.72 if character.islower() else 0.92, 1.05)[wording.display_width(character)]
        if character in "mwMW@%":
            return 1.0
        if character in "fijlrtI.,:;'|!()[]- ":
            return 0.4
        return 0.62 if character.islower() or character.isdigit() else 0.8

    return math.fsum(map(ems, text)) * size * (1.1 if bold else 1)


@dataclass
class _Place:
    """`along` runs from the root to the leaves, and `across` from the first branch to the last."""

    title: str
    lines: list[str]
    width: float
    label_width: float
    has_aside: bool
    room: float = 0  # across, for the whole subtree
    start: float = 0
    across: float = 0


class _Layout:
    def __init__(self, picture: Picture, top_down: bool) -> None:
        boxes, self.top_down = picture.boxes, top_down
        self.origin: Point = (0, 0)
        self.places = {box: self._measure(box, picture) for box in boxes}
        n_levels = max(box.depth for box in boxes) + 1
        self.label_size, self.box_size = [0.0] * n_levels, [0.0] * n_levels
        for box, place in self.places.items():
            label = len(place.lines) * LINE_HEIGHT + 4 if top_down else place.label_width + 10
            self.label_size[box.depth] = max(self.label_size[box.depth], label if box.depth else 0)
            self.box_size[box.depth] = max(self.box_size[box.depth], BOX_HEIGHT if top_down else place.width)
        self.box_start = [0.0]
        for depth in range(1, n_levels):
            self.box_start.append(self.box_start[-1] + self.box_size[depth - 1] + 2 * STEM + self.label_size[depth])
        self._spread(boxes)
        extent = (self.places[boxes[0]].room, self.box_start[-1] + self.box_size[-1])
        self.width, self.height = extent if top_down else extent[::-1]

    @staticmethod
    def _measure(box: Box, picture: Picture) -> _Place:
        title, lines = picture.short(box.title), picture.branch_lines(box)
        text = max(
            text_width(title, TITLE_SIZE, bold=True), *(text_width(t, DETAIL_SIZE) for t in (box.detail, box.tag)), 48
        )
        label = max((text_width(line, BRANCH_SIZE) for line in lines), default=0)
        return _Place(title, lines, text + 2 * PADDING, label, bool(picture.aside(box)))

    def _own_room(self, place: _Place) -> float:
        if self.top_down:
            return max(place.width, place.label_width) + 14
        return max(BOX_HEIGHT, (len(place.lines) + len(place.lines) % 2) * LINE_HEIGHT + 6) + 6

    def _spread(self, boxes: list[Box]) -> None:
        places = self.places
        for box in reversed(boxes):
            places[box].room = max(self._own_room(places[box]), math.fsum(places[child].room for child in box.children))
        for box in boxes:
            start = places[box].start + (places[box].room - math.fsum(places[child].room for child in box.children)) / 2
            for child in box.children:
                places[child].start, start = start, start + places[child].room
        for box in reversed(boxes):
            place, half = places[box], self._own_room(places[box]) / 2
            ends = [places[child].across for child in box.children[:1] + box.children[-1:]]
            middle = math.fsum(ends) / 2 if ends else place.start + place.room / 2
            place.across = min(max(middle, place.start + half), place.start + place.room - half)

    def point(self, along: float, across: float) -> Point:
        x, y = (across, along) if self.top_down else (along, across)
        return self.origin[0] + x, self.origin[1] + y


def draw(tree: Tree, view: View) -> Drawing:
    picture = Picture.to_fit(tree, view, MOST_ENDS)
    layout, notes = _Layout(picture, top_down=picture.orientation != "left-right"), picture.notes()
    if picture.orientation is None and layout.width > WIDEST_TOP_DOWN:
        layout = min(layout, _Layout(picture, top_down=False), key=lambda option: option.width)
    width = max([layout.width, *(text_width(note, BRANCH_SIZE) for note in notes)])
    legend, legend_width, top = _legend(picture, max(width, 400))
    width, bottom = max(width, legend_width) + 2 * MARGIN, top + layout.height
    layout.origin = ((width - layout.width) / 2 if layout.top_down else MARGIN, top)
    groups = [legend, *(_box(box, layout, picture.shows_rates) for box in picture.boxes)]
    for row, note in enumerate(notes, 1):
        groups.append(Group("note", [Text(MARGIN, bottom + row * NOTE_HEIGHT, note, BRANCH_SIZE, "start", FAINT_INK)]))
    lines = [line for box in picture.boxes if box.children for line in _edges(box, layout)]
    return Drawing(width, bottom + len(notes) * NOTE_HEIGHT + MARGIN, lines, groups)


def _legend(picture: Picture, room: float) -> tuple[Group, float, float]:
    """Its shapes, its width, and where the tree can start."""
    legend, x, y, widest = Group("legend", []), 0.0, MARGIN, 0.0
    for colour, label in picture.legend():
        size = 16 + text_width(label, BRANCH_SIZE)
        if x and x + size > room:
            x, y = 0, y + 20
        legend.shapes.append(Rectangle(MARGIN + x, y, 11, 11, colour, outline=LINE if picture.shows_rates else None))
        legend.shapes.append(Text(MARGIN + x + 16, y + 10, label, BRANCH_SIZE, "start"))
        widest, x = max(widest, x + size), x + size + 14
    return legend, widest, y + 26


def _edges(box: Box, layout: _Layout) -> list[tuple[Point, Point]]:
    own, point = layout.places[box], layout.point
    leaves_at = layout.box_start[box.depth] + layout.box_size[box.depth]
    fork = leaves_at + STEM
    spots = [layout.places[child].across for child in box.children]
    segments = [(leaves_at, own.across, fork, own.across)]
    segments.append((fork, min(spots[0], own.across), fork, max(spots[-1], own.across)))
    for child, spot in zip(box.children, spots, strict=True):
        end = layout.box_start[child.depth]
        if layout.top_down:  # The label interrupts the line.
            segments.append((end - 3, spot, end, spot))
            end -= len(layout.places[child].lines) * LINE_HEIGHT + 6
        segments.append((fork, spot, end, spot))
    return [(point(a, b), point(c, d)) for a, b, c, d in segments]


def _box(box: Box, layout: _Layout, is_solid: bool) -> Group:
    place = layout.places[box]
    x, y = entry = layout.point(layout.box_start[box.depth], place.across)
    if layout.top_down:
        width, x = place.width, x - place.width / 2
    else:
        width, y = layout.box_size[box.depth], y - BOX_HEIGHT / 2
    frame, ink = Rectangle(x, y, width, BOX_HEIGHT, "white", outline=INK), FAINT_INK
    if box.kind != "test":
        colour, opacity = box.paint.colour, 0.04 if box.kind == "empty" else 0.13
        frame = Rectangle(x, y, width, BOX_HEIGHT, colour, opacity, colour, box.kind != "leaf", 9)
        if is_solid:
            frame, ink = frame._replace(opacity=1, outline=LINE), INK
    # Without a bar, the lines of text close up around the middle.
    texts = [text for text in (box.detail, box.tag) if text]
    top, below = (y + 17, 25) if box.paint.bar else (y + 34 - 7 * len(texts), 16)
    shapes: list[Text | Rectangle] = [
        *_branch_label(place, entry, layout.top_down),
        frame,
        Text(x + width / 2, top, place.title, TITLE_SIZE, "middle", INK, bool(box.children)),
        *(
            Text(x + width / 2, top + below + 12 * row, text, DETAIL_SIZE, "middle", ink)
            for row, text in enumerate(texts)
        ),
    ]
    x += PADDING
    for colour, share in box.paint.bar:
        length = share * (width - 2 * PADDING)
        shapes.append(Rectangle(x, y + 23, length, BAR_HEIGHT, colour))
        x += length
    return Group(box.kind, shapes, box.title if box.relation is None else f"{box.relation}: {box.title}")


def _branch_label(place: _Place, entry: Point, top_down: bool) -> list[Text]:
    """`entry` is where the branch meets its box. Left to right, the label sits on both sides of the line."""
    (x, y), lines, texts = entry, place.lines, []
    n_above = len(lines) if top_down else (len(lines) + 1) // 2
    for row, line in enumerate(lines):
        is_aside = place.has_aside and row == len(lines) - 1
        style = (DETAIL_SIZE, FAINT_INK) if is_aside else (BRANCH_SIZE, INK)
        rise = (n_above - 1 - row) * LINE_HEIGHT
        if top_down:
            texts.append(Text(x, y - 7 - rise, line, style[0], "middle", style[1]))
        else:
            texts.append(Text(x - 8, y - 5 - rise + 3 * (row >= n_above), line, style[0], "end", style[1]))
    return texts
