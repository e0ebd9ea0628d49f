"""The tree as an SVG picture: top down while that fits a page, otherwise left to right.

Each box and the label of its branch get a stretch of their level that no other subtree enters, and lines
run only between levels, so nothing overlaps.
"""

from dataclasses import dataclass
from html import escape

from cid3.display import wording
from cid3.export import picture
from cid3.export.picture import Box
from cid3.tree import Tree

MOST_ENDS = 40  # in a picture whose depth is chosen for it
WIDEST_TOP_DOWN = 1000
FONTS = "Helvetica, Arial, 'Noto Sans CJK SC', 'PingFang SC', 'Microsoft YaHei', sans-serif"
TITLE_SIZE, BRANCH_SIZE, DETAIL_SIZE, LINE_HEIGHT = 13, 12, 10, 15
MARGIN, PADDING, BOX_HEIGHT, BAR_HEIGHT, STEM = 16, 8, 48, 6, 14
INK, FAINT_INK, LINE = "#1a1a1a", "#555555", "#8a8a8a"


def text_width(text: str, size: float, *, bold: bool = False) -> float:
    """An estimate on the wide side, as the reader's fonts are unknown."""

    def ems(character: str) -> float:
        if not character.isascii():
            return (0.0, 0.72 if character.islower() else 0.92, 1.05)[wording.display_width(character)]
        if character in "mwMW@%\t":
            return 1.0
        if character in "fijlrtI.,:;'|!()[]- ":
            return 0.4
        return 0.62 if character.islower() or character.isdigit() else 0.8

    return sum(map(ems, text)) * size * (1.1 if bold else 1)


@dataclass
class _Place:
    """`along` runs from the root to the leaves, and `across` from the first branch to the last."""

    title: str
    lines: list[str]
    width: float
    label_width: float
    room: float = 0  # across, for the whole subtree
    start: float = 0
    across: float = 0


class _Layout:
    def __init__(self, boxes: list[Box], top_down: bool) -> None:
        self.top_down = top_down
        self.places = {box: self._measure(box) for box in boxes}
        n_levels = max(box.depth for box in boxes) + 1
        self.label_size, self.box_size = [0.0] * n_levels, [0.0] * n_levels
        for box, place in self.places.items():
            label = len(place.lines) * LINE_HEIGHT + 4 if top_down else place.label_width + 10
            self.label_size[box.depth] = max(self.label_size[box.depth], label if box.depth else 0)
            self.box_size[box.depth] = max(self.box_size[box.depth], BOX_HEIGHT if top_down else place.width)
        self.box_start = [0.0]
        for depth in range(1, n_levels):
            self.box_start.append(
                self.box_start[-1] + self.box_size[depth - 1] + 2 * STEM + self.label_size[depth]
            )
        self._spread(boxes)
        extent = (self.places[boxes[0]].room, self.box_start[-1] + self.box_size[-1])
        self.width, self.height = extent if top_down else extent[::-1]

    @staticmethod
    def _measure(box: Box) -> _Place:
        title, lines = picture.shortened(box.title), picture.branch_lines(box.branch) if box.depth else []
        text = max(text_width(title, TITLE_SIZE, bold=True), text_width(box.detail, DETAIL_SIZE), 48)
        return _Place(
            title, lines, text + 2 * PADDING, max((text_width(x, BRANCH_SIZE) for x in lines), default=0)
        )

    def _own_room(self, place: _Place) -> float:
        if self.top_down:
            return max(place.width, place.label_width) + 14
        return max(BOX_HEIGHT, (len(place.lines) + len(place.lines) % 2) * LINE_HEIGHT + 6) + 6

    def _spread(self, boxes: list[Box]) -> None:
        places = self.places
        for box in reversed(boxes):
            places[box].room = max(
                self._own_room(places[box]), sum(places[child].room for child in box.children)
            )
        for box in boxes:
            start = (
                places[box].start + (places[box].room - sum(places[child].room for child in box.children)) / 2
            )
            for child in box.children:
                places[child].start, start = start, start + places[child].room
        for box in reversed(boxes):
            place, half = places[box], self._own_room(places[box]) / 2
            ends = [places[child].across for child in box.children[:1] + box.children[-1:]]
            middle = sum(ends) / 2 if ends else place.start + place.room / 2
            place.across = min(max(middle, place.start + half), place.start + place.room - half)

    def point(self, along: float, across: float) -> str:
        return f"{across:.1f} {along:.1f}" if self.top_down else f"{along:.1f} {across:.1f}"


def to_svg(tree: Tree, max_depth: int | None) -> str:
    depth = picture.depth_to_draw(tree, max_depth, MOST_ENDS)
    boxes, palette, note = picture.boxes(tree, depth), picture.Palette(tree), picture.cut_note(tree, depth)
    layout = _Layout(boxes, top_down=True)
    if layout.width > WIDEST_TOP_DOWN:
        layout = min(layout, _Layout(boxes, top_down=False), key=lambda option: option.width)
    width = max(layout.width, text_width(note, BRANCH_SIZE))
    legend, legend_width, top = _legend(palette, max(width, 400))
    width, height = max(width, legend_width) + 2 * MARGIN, top + layout.height + (24 if note else 0) + MARGIN
    left = (width - layout.width) / 2 if layout.top_down else MARGIN
    shift = f"translate({left:.1f} {top})"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="{FONTS}" fill="{INK}" role="img" '
        'aria-label="Decision tree">',
        '<rect width="100%" height="100%" fill="white"/>',
        *legend,
        f'<g transform="{shift}">',
        f'<path fill="none" stroke="{LINE}" d="{" ".join(_edges(box, layout) for box in boxes if box.children)}"/>',
        *(_box(box, layout, palette) for box in boxes),
        "</g>",
        *([_text(MARGIN, height - MARGIN, note, BRANCH_SIZE, "start", FAINT_INK)] if note else []),
    ]
    return "\n".join([*parts, "</svg>\n"])


def _text(x: float, y: float, text: str, size: int, anchor: str, colour: str = INK, weight: int = 400) -> str:
    return (
        f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}" font-weight="{weight}" text-anchor="{anchor}" '
        f'fill="{colour}">{escape(text, quote=False)}</text>'
    )


def _legend(palette: picture.Palette, room: float) -> tuple[list[str], float, float]:
    """Its parts, its width, and where the tree can start."""
    parts, x, y, widest = [], 0.0, MARGIN, 0.0
    for colour, label in palette.legend():
        label = picture.shortened(label)
        size = 16 + text_width(label, BRANCH_SIZE)
        if x and x + size > room:
            x, y = 0, y + 20
        parts.append(f'<rect x="{MARGIN + x:.1f}" y="{y}" width="11" height="11" fill="{colour}"/>')
        parts.append(_text(MARGIN + x + 16, y + 10, label, BRANCH_SIZE, "start"))
        widest, x = max(widest, x + size), x + size + 14
    return parts, widest, y + 26


def _edges(box: Box, layout: _Layout) -> str:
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
    return " ".join(f"M{point(a, b)}L{point(c, d)}" for a, b, c, d in segments)


def _box(box: Box, layout: _Layout, palette: picture.Palette) -> str:
    place, along = layout.places[box], layout.box_start[box.depth]
    if layout.top_down:
        width, x, y = place.width, place.across - place.width / 2, along
    else:
        width, x, y = layout.box_size[box.depth], along, place.across - BOX_HEIGHT / 2
    parts = [
        f'<g class="{box.kind}"><title>{escape(f"{box.branch}: {box.title}".removeprefix(": "), quote=False)}</title>'
    ]
    n_above = len(place.lines) if layout.top_down else (len(place.lines) + 1) // 2
    for row, line in enumerate(place.lines):
        rise = (n_above - 1 - row) * LINE_HEIGHT
        if layout.top_down:
            parts.append(_text(place.across, y - 7 - rise, line, BRANCH_SIZE, "middle"))
        else:
            gap = 3 if row >= n_above else 0
            parts.append(_text(x - 8, place.across - 5 - rise + gap, line, BRANCH_SIZE, "end"))

    if box.kind == "test":
        style = f'fill="white" stroke="{INK}"'
    else:
        colour = palette.colour_of_label(box.node)
        style = (
            f'rx="9" fill="{colour}" fill-opacity="{0.04 if box.kind == "empty" else 0.13}" stroke="{colour}"'
        )
        style += "" if box.kind == "leaf" else ' stroke-dasharray="4 3"'
    parts.append(f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{BOX_HEIGHT}" {style}/>')
    drop = 4 if box.kind == "empty" else 0
    parts.append(
        _text(
            x + width / 2, y + 17 + drop, place.title, TITLE_SIZE, "middle", INK, 700 if box.children else 400
        )
    )
    parts.append(_text(x + width / 2, y + 42 - drop, box.detail, DETAIL_SIZE, "middle", FAINT_INK))
    x += PADDING
    for colour, share in palette.shares(box.node) if box.kind != "empty" else ():
        length = share * (width - 2 * PADDING)
        parts.append(
            f'<rect x="{x:.1f}" y="{y + 23:.1f}" width="{length:.1f}" height="{BAR_HEIGHT}" fill="{colour}"/>'
        )
        x += length
    return "".join([*parts, "</g>"])
