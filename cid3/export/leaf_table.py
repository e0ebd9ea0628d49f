"""A report's table of leaves: what the tree expects in each, beside what the rows show."""

import html
from typing import NamedTuple

import numpy as np

from cid3._typing import Array, Value
from cid3.display import nodes, wording
from cid3.explain.trial import Trial
from cid3.export.leaf_rules import LeafRules


class Leaf(NamedTuple):
    """`observed` and `lift` are None where no row arrives, or a ratio would mean nothing."""

    node: int
    rule: str
    label: Value  # the answer: a class, or a mean
    rows: float  # fractional where gaps share rows among leaves
    weight: float
    expected: float  # the rate of a class, or the mean, in training
    observed: float | None  # the same among these rows
    lift: float | None  # `observed` over the same figure for all these rows


class Table(NamedTuple):
    """Cells to print, the header first."""

    kind: str
    caption: str
    cells: list[list[str]]
    alignment: str

    def text(self) -> str:
        return "\n".join(filter(None, [self.caption, wording.aligned(self.cells, self.alignment)]))

    def html(self) -> str:
        # A notebook has no style sheet of ours.
        styles = [f' style="text-align:{"left" if side == "<" else "right"}"' for side in self.alignment]
        lines = [
            "".join(f"<{tag}{s}>{html.escape(cell)}</{tag}>" for cell, s in zip(row, styles, strict=True))
            for tag, row in zip(["th", *["td"] * len(self.cells)], self.cells, strict=False)
        ]
        caption = f"<caption>{html.escape(self.caption)}</caption>" if self.caption else ""
        return f'<table class="{self.kind}">{caption}\n<tr>' + "</tr>\n<tr>".join(lines) + "</tr></table>"


class LeafTable:
    """Has a line for each leaf, and for each test where rows stay. The highest expectations come first."""

    def __init__(self, trial: Trial, rate_of: int | None, whose: str) -> None:
        """`rate_of` is a place among the trial's labels; None stands for each leaf's own label."""
        tree, (rows, weights, outcomes) = trial.tree, trial.arrivals
        ends = np.flatnonzero(~tree.is_test | (weights > 0))
        totals = outcomes.sum(axis=0) / weights.sum()
        if tree.is_regression:
            expected, found, what = tree.means[ends], outcomes[ends, 0], "mean"
            overall = np.full(len(ends), totals[0] if trial.answers.truth.min() >= 0 else 0)
        else:
            column = trial.known[tree.router.labels[ends]] if rate_of is None else np.full(len(ends), rate_of)
            in_tree = np.full(len(trial.labels), -1)
            in_tree[trial.known] = np.arange(len(trial.known))
            expected = tree.counts[ends, in_tree[column]] / tree.weights[ends] * (in_tree[column] >= 0)
            found, overall = outcomes[ends, column], totals[column]
            what = "rate of " + ("its label" if rate_of is None else wording.shown(trial.labels[rate_of]))
        observed = _ratio(found, weights[ends])
        order = np.lexsort((-weights[ends], -expected))
        figures = [rows[ends], weights[ends], expected, observed, _ratio(observed, overall)]
        self._tree, self._nodes, self._figures = tree, ends[order], np.column_stack(figures)[order]
        self._weighted, self._oddities = trial.weighted, trial.oddities
        self._caption = f"leaves{whose}, with each one's {what}"
        if tree.weighted:
            self._caption += " (expected: by training weight)"

    def rows(self) -> list[Leaf]:
        return self._rows(slice(None), LeafRules(self._tree))

    def _rows(self, places: Array | slice, rules: LeafRules) -> list[Leaf]:
        tree, leaves = self._tree, []
        for node, figures in zip(self._nodes[places].tolist(), self._figures[places].tolist(), strict=True):
            rows, weight, expected, *ratios = figures
            observed, lift = (None if np.isnan(ratio) else ratio for ratio in ratios)
            rows = int(rows) if rows.is_integer() else rows
            leaves.append(
                Leaf(node, rules.text(node), tree.label(node), rows, weight, expected, observed, lift)
            )
        return leaves

    def table(self, most: int) -> Table:
        tree, caption = self._tree, self._caption
        largest = np.sort(np.argsort(-self._figures[:, 1], kind="stable")[:most])
        if len(largest) < len(self._nodes):
            share = wording.percent(self._figures[largest, 1].sum() / self._figures[:, 1].sum())
            whole = "weight" if self._weighted else "rows"
            caption += f"; the {most:,} largest of {len(self._nodes):,}, with {share} of the {whole}"

        def figure(number: float | None) -> str:
            if number is None:
                return "-"
            return nodes.mean(tree, number) if tree.is_regression else wording.percent(number)

        leaves = self._rows(largest, LeafRules(tree, self._oddities))
        has_lift = any(leaf.lift is not None for leaf in leaves)
        columns = {
            "node": [str(leaf.node) for leaf in leaves],
            "rows": [wording.amount(leaf.rows) for leaf in leaves],
            "weight": [wording.amount(leaf.weight) for leaf in leaves if self._weighted],
            "expected": [figure(leaf.expected) for leaf in leaves],
            "observed": [figure(leaf.observed) for leaf in leaves],
            "lift": ["-" if leaf.lift is None else f"{leaf.lift:.2f}" for leaf in leaves if has_lift],
            "label": [wording.shown(leaf.label) for leaf in leaves if not tree.is_regression],
            "rule": [leaf.rule for leaf in leaves],
        }
        header = [name for name, cells in columns.items() if cells]
        body = map(list, zip(*(columns[name] for name in header), strict=True))
        alignment = "".join("<" if name in ("label", "rule") else ">" for name in header)
        return Table("leaves", caption, [header, *body], alignment)


def _ratio(parts: Array, wholes: Array) -> Array:
    return np.asarray(np.divide(parts, wholes, out=np.full(len(parts), np.nan), where=wholes > 0))
