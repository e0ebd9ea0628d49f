"""The tree as indented lines."""

from cid3.display import branches, nodes, wording
from cid3.tree import Tree

MAX_DEPTH = 1000
MAX_NODES = 1_000_000


def to_text(tree: Tree, max_depth: int) -> str:
    nodes.check_size(tree, "text", cut_at=max_depth, depth=MAX_DEPTH, nodes=MAX_NODES)
    lines = []
    for level, parent, child, relation in branches.walk_steps(tree, max_depth):
        line = f"{'|   ' * level}{branches.feature_name(tree, parent)} {relation}"
        if child is None:
            line += f": {nodes.answer(tree, parent)} (0)"
        elif not branches.is_open(tree, child, max_depth):
            line += f": {_tip(tree, child)}"
        lines.append(line)
    return "\n".join(lines) or _tip(tree, 0)


def _tip(tree: Tree, node: int) -> str:
    weight = tree.weights.item(node)
    figures = wording.amount(weight)
    if tree.is_regression:
        figures += f", {nodes.spread(tree.spread(node))}"
    elif (errors := wording.amount(max(weight - nodes.weight_of_label(tree, node), 0.0))) != "0":
        figures += f"/{errors}"
    text = f"{nodes.answer(tree, node)} ({figures})"
    return f"{text} [{nodes.hidden_below(tree, node)}]" if tree.tested_at(node) >= 0 else text
