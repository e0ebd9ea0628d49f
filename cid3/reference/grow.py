"""Grows an ID3 or C4.5 tree: split a node on its best feature, then do the same for each child."""

from .measures import EPSILON, error
from .splits import ScoredSplit, choose_c45, choose_id3
from .table import Options, PlainTable, Rows, total_weight
from .tree import PlainNode, divide, top_down


def grow(table: PlainTable, training: Rows, options: Options) -> PlainNode:
    """Grow the tree of the training rows, and return its root."""
    root = PlainNode(table.counts(training))
    pending = [(root, training, 0)]
    while pending:
        node, rows, depth = pending.pop()
        if error(node.counts) <= EPSILON or depth == options.max_depth:
            continue
        split = find_split(table, rows, sum(root.counts), options)
        if split is None:
            continue
        column = table.columns[split.feature]
        node.feature, node.threshold, node.groups = split.feature, split.threshold, split.groups or []
        if options.algorithm == "c45" and split.threshold is not None:  # C4.5 cuts at a training value.
            values = [column[row] for row, _ in training if column[row] is not None]
            node.threshold = max(value for value in values if value <= split.threshold)
        for part in divide(node, column, rows):
            node.children.append(PlainNode(table.counts(part)))
            pending.append((node.children[-1], part, depth + 1))
    if options.algorithm == "c45":
        collapse(root)
    return root


def find_split(table: PlainTable, rows: Rows, table_weight: float, options: Options) -> ScoredSplit | None:
    """Return the best split of a node's rows, or None if the node is too small or has no split."""
    weight = total_weight(rows)
    min_leaf = max(options.min_samples_leaf, options.min_weight_fraction_leaf * table_weight)
    if options.algorithm == "c45":
        return None if weight < 2 * min_leaf - EPSILON else choose_c45(table, rows, min_leaf, options, table_weight)
    if weight <= 1 + EPSILON or weight < options.min_samples_split - EPSILON:
        return None
    return choose_id3(table, rows, min_leaf, options)


def collapse(root: PlainNode) -> None:
    """Make a leaf of each subtree that gets no more training rows right than its root alone."""
    errors: dict[PlainNode, float] = {}  # of the leaves under each node, as it was grown
    for node in reversed(top_down(root)):
        errors[node] = sum(errors[child] for child in node.children) if node.children else error(node.counts)
        if errors[node] >= error(node.counts) - 0.001 - EPSILON:
            node.make_leaf()
