"""The tree in Graphviz's dot language. A box is striped by its classes' shares."""

from cid3.export import picture
from cid3.tree import Tree

MOST_ENDS = 300  # in a graph whose depth is chosen for it
TINT = "55"  # opacity that keeps the text readable


def _quoted(*lines: str) -> str:
    # dot expands backslash sequences and decodes entities even inside quotes.
    text = "\n".join(lines).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return '"' + text.replace("\n", "\\n") + '"'


def to_dot(tree: Tree, max_depth: int | None) -> str:
    depth = picture.depth_to_draw(tree, max_depth, MOST_ENDS)
    boxes, palette = picture.boxes(tree, depth), picture.Palette(tree)
    number_of = {box: number for number, box in enumerate(boxes)}
    lines = [
        "digraph tree {",
        f'  graph [ordering=out, fontname="sans-serif", label={_quoted(picture.cut_note(tree, depth))}];',
        '  node [shape=box, fontname="sans-serif"];',
        '  edge [fontname="sans-serif", arrowhead=none];',
    ]
    for box, number in number_of.items():
        style = "style=dashed"
        if box.kind != "empty":
            *shares, (last, _) = palette.shares(box.node)  # The last stripe takes what rounding leaves.
            stripes = [f"{colour}{TINT};{int(share * 1e4) / 1e4:.4f}" for colour, share in shares]
            outline = {"test": ",bold", "cut": ",dashed", "leaf": ""}[box.kind]
            fill = ":".join([*stripes, last + TINT])
            style = f'style="{"striped" if shares else "filled"}{outline}", fillcolor="{fill}"'
        lines.append(f"  n{number} [label={_quoted(picture.shortened(box.title), box.detail)}, {style}];")
        for child in box.children:
            lines.append(
                f"  n{number} -> n{number_of[child]} [label={_quoted(*picture.branch_lines(child.branch))}];"
            )
    return "\n".join([*lines, "}\n"])
