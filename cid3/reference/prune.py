"""The four ways to prune an ID3 or C4.5 tree. All but cost-complexity pruning change the tree in place."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from math import inf, sqrt
from statistics import NormalDist

from .measures import EPSILON, Counts, error
from .table import Options, PlainTable, Rows, total_weight
from .tree import PlainNode, divide, leaves, most_likely, top_down


def weight_right(
    root: PlainNode, table: PlainTable, rows: Rows
) -> tuple[dict[PlainNode, float], dict[PlainNode, float]]:
    """Return the held-out weight that each node gets right: as a leaf, and among the rows that end there."""
    as_leaf, staying = {}, {}
    pending = [(root, rows)]
    while pending:
        node, rows = pending.pop()
        label = most_likely(node.counts, table)
        right = [(row, weight) for row, weight in rows if table.labels[row] == label]
        as_leaf[node] = staying[node] = total_weight(right)
        if node.children:
            column = table.columns[node.feature]
            staying[node] = sum(w for row, w in right if column[row] is not None and node.branch(column[row]) is None)
            pending += zip(node.children, divide(node, column, rows, node.shares()), strict=True)
    return as_leaf, staying


def pre_prune(root: PlainNode, table: PlainTable, validation: Rows) -> None:
    """Keep a split only if its children, as leaves, get strictly more right than the node does."""
    as_leaf, staying = weight_right(root, table, validation)
    for node in top_down(root):
        if staying[node] + sum(as_leaf[child] for child in node.children) <= as_leaf[node] + EPSILON:
            node.make_leaf()


def post_prune(root: PlainNode, table: PlainTable, validation: Rows) -> None:
    """Bottom up, replace a subtree with a leaf only if the leaf gets strictly more right."""
    as_leaf, right = weight_right(root, table, validation)
    for node in reversed(top_down(root)):
        right[node] += sum(right[child] for child in node.children)
        if as_leaf[node] > right[node] + EPSILON:
            node.make_leaf()
            right[node] = as_leaf[node]


def added_errors(weight: float, errors: float, confidence: float) -> float:
    """Return how many more errors than it shows a leaf may really make, at this confidence."""
    if errors < 1:
        at_zero = weight * (1 - float(confidence ** (1 / weight)))
        return at_zero + errors * (added_errors(weight, 1, confidence) - at_zero)
    if errors + 0.5 >= weight:
        return max(weight - errors, 0)
    z, rate = -NormalDist().inv_cdf(confidence), (errors + 0.5) / weight
    half_width = z * sqrt(rate * (1 - rate) / weight + (z / (2 * weight)) ** 2)
    wilson = (rate + z**2 / (2 * weight) + half_width) / (1 + z**2 / weight)
    return weight * wilson - errors


def estimated_errors(counts: Counts, confidence: float) -> float:
    """Return C4.5's pessimistic estimate of a leaf's errors."""
    return error(counts) + added_errors(sum(counts), error(counts), confidence)


def recounted(subtree: PlainNode, table: PlainTable, rows: Rows) -> PlainNode:
    """Copy a subtree, with the counts that these rows give it and a new leaf for each category that it lacks."""
    top = PlainNode(table.counts(rows))
    pending = [(subtree, top, rows)]
    while pending:
        old, new, rows = pending.pop()
        if not old.children:
            continue
        new.feature, new.threshold = old.feature, old.threshold
        column, children = table.columns[old.feature], old.children
        if (categories := table.categories[old.feature]) is not None:
            unlisted = {column[row] for row, _ in rows if column[row] is not None and old.branch(column[row]) is None}
            branches = [*zip(old.groups, children, strict=True), *(([value], PlainNode([])) for value in unlisted)]
            branches.sort(key=lambda branch: categories.index(branch[0][0]))
            new.groups, children = [group for group, _ in branches], [child for _, child in branches]
        for child, part in zip(children, divide(new, column, rows), strict=True):
            new.children.append(PlainNode(table.counts(part)))
            pending.append((child, new.children[-1], part))
    return top


def pessimistic_prune(root: PlainNode, table: PlainTable, training: Rows, options: Options) -> None:
    """Bottom up, replace a subtree with a leaf or with its heaviest child, unless that adds estimated errors.

    Under any other `pruning` it only raises subtrees, and leaves the cutting to that method.
    """

    def total_estimate(subtree: PlainNode) -> float:
        return sum(estimated_errors(leaf.counts, options.confidence) for leaf in leaves(subtree))

    pending = [(root, training, False)]
    while pending:
        node, rows, children_are_pruned = pending.pop()
        if not node.children:
            continue
        if not children_are_pruned:
            parts = divide(node, table.columns[node.feature], rows)
            pending.append((node, rows, True))
            pending += [(child, part, False) for child, part in zip(node.children, parts, strict=True)]
            continue
        most = max(sum(child.counts) for child in node.children)
        heaviest = [child for child in node.children if sum(child.counts) >= most - EPSILON][-1]
        raised = recounted(heaviest, table, rows)
        as_leaf, as_tree = estimated_errors(node.counts, options.confidence), total_estimate(node)
        as_raised = total_estimate(raised) if options.subtree_raising and raised.children else inf
        if options.pruning == "pessimistic" and as_leaf <= min(as_tree, as_raised) + 0.1 + EPSILON:
            node.make_leaf()
        elif as_raised <= as_tree + 0.1 + EPSILON:
            vars(node).update(vars(raised))
            pending.append((node, rows, False))


class WeakestLinks:
    """Cost-complexity pruning. `savings` gives the loss that a test removes, and alphas within `margin` are tied."""

    def __init__(self, root: PlainNode, savings: Callable[[PlainNode], float], margin: float) -> None:
        """Cut the subtree that saves the least per leaf, again and again, and note each test's alpha as it goes."""
        self.root, self.margin = root, margin
        self.alphas: dict[PlainNode, float] = {}
        tests = {node: savings(node) for node in reversed(top_down(root)) if node.children}
        while tests:
            saved, added_leaves = dict[PlainNode, float](), dict[PlainNode, int]()
            for test, own in tests.items():  # children first
                saved[test] = own + sum(saved.get(child, 0) for child in test.children)
                added_leaves[test] = sum(1 + added_leaves.get(child, 0) for child in test.children) - 1
            strengths = {test: saved[test] / added_leaves[test] for test in tests}
            least = min(strengths.values())
            for weakest in [test for test in tests if strengths[test] == least]:
                for node in top_down(weakest):
                    if tests.pop(node, None) is not None:
                        self.alphas[node] = max(least, 0.0) / sum(root.counts)

    def path(self) -> list[float]:
        """List 0, and then each higher alpha at which the tree gets smaller."""
        path = [0.0]
        for alpha in sorted(self.alphas.values()):
            if alpha > path[-1] + self.margin:
                path.append(alpha)
        return path

    def pruned(self, alpha: float) -> PlainNode:
        """Return a copy of the tree without the tests whose alpha is at most this."""
        pairs = [(self.root, replace(self.root))]
        for node, copy in pairs:
            if node.children and self.alphas[node] > alpha + self.margin:
                copy.children = [replace(child) for child in node.children]
                pairs += zip(node.children, copy.children, strict=True)
            else:
                copy.make_leaf()
        return pairs[0][1]


def links_by_errors(root: PlainNode) -> WeakestLinks:
    """Return the cost-complexity pruning of an ID3 or C4.5 tree, whose loss is its training errors."""

    def errors_saved(test: PlainNode) -> float:
        return error(test.counts) - sum(error(child.counts) for child in test.children)

    return WeakestLinks(root, errors_saved, EPSILON / sum(root.counts))


def midway(path: list[float]) -> list[float]:
    """Return for each tree of a path the geometric middle of the alphas that give it."""
    return [sqrt(low) * sqrt(high) for low, high in pairwise(path)] + [inf]
