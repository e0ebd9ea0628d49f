"""Grows a tree: split a node on its best feature, then do the same for each child."""

from .measures import EPSILON, error
from .splits import Split, choose_c45, choose_id3
from .table import Options, Rows, Table
from .tree import Node, divide, top_down


def grow(table: Table, training: Rows, options: Options) -> Node:
    root = Node(table.counts(training))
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
        if options.algorithm == "c45" and split.threshold is not None:
            values = [column[row] for row, _ in training if column[row] is not None]
            node.threshold = max(value for value in values if value <= split.threshold)
        for part in divide(node, column, rows):
            node.children.append(Node(table.counts(part)))
            pending.append((node.children[-1], part, depth + 1))
    if options.algorithm == "c45":
        collapse(root)
    return root


def find_split(table: Table, rows: Rows, table_weight: float, options: Options) -> Split | None:
    weight = sum(weight for _, weight in rows)
    min_leaf = max(options.min_samples_leaf, options.min_weight_fraction_leaf * table_weight)
    if options.algorithm == "c45":
        return None if weight < 2 * min_leaf - EPSILON else choose_c45(table, rows, min_leaf, options, table_weight)
    if weight <= 1 + EPSILON or weight < options.min_samples_split - EPSILON:
        return None
    return choose_id3(table, rows, min_leaf, options)


def subtree_errors(root: Node) -> dict[Node, float]:
    """For each node, the training errors of the leaves under it."""
    errors: dict[Node, float] = {}
    for node in reversed(top_down(root)):
        errors[node] = sum(errors[child] for child in node.children) if node.children else error(node.counts)
    return errors


def collapse(root: Node) -> None:
    """A subtree that gets no more training rows right than its root alone becomes a leaf."""
    for node, errors in subtree_errors(root).items():
        if errors >= error(node.counts) - 0.001 - EPSILON:
            node.make_leaf()
