"""The tree as indented lines."""

import numpy as np

from cid3.display import wording
from cid3.tree import Tree

MAX_DEPTH = 1000
MAX_NODES = 1_000_000


def to_text(tree: Tree, max_depth: int) -> str:
    depth = min(max_depth, tree.depths.item(-1))
    if depth > MAX_DEPTH:
        raise wording.too_large("text", f"it is {depth:,} levels deep", f"{MAX_DEPTH:,}", can_cut=True)
    if (n_nodes := np.count_nonzero(tree.depths <= depth)) > MAX_NODES:
        raise wording.too_large("text", f"it has {n_nodes:,} nodes", f"{MAX_NODES:,}", can_cut=True)
    lines = []
    for level, (parent, child, relation) in wording.walk_branches(tree, max_depth):
        line = f"{'|   ' * level}{wording.feature_name(tree, parent)} {relation}"
        if child is None:
            line += f": {wording.shown(tree.label(parent))} (0)"
        elif not wording.is_open(tree, child, max_depth):
            line += f": {_answer(tree, child)}"
        lines.append(line)
    return "\n".join(lines) or _answer(tree, 0)


def _answer(tree: Tree, node: int) -> str:
    answer = f"{wording.shown(tree.label(node))} {wording.weight_and_errors(tree, node)}"
    return f"{answer} [{wording.hidden_below(tree, node)}]" if tree.child_ids(node) else answer
