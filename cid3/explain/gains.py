"""The working at a node, as the textbook shows it, from the same kernels as a fit."""

import html
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cid3._split import impurities
from cid3._typing import Array, Name, Value
from cid3.display import branches, nodes, wording
from cid3.errors import Message, Option, warn
from cid3.fit.replay import FeatureScore, NodeRows, NodeSearch, Replay, Stop, Verdict
from cid3.fit.stages import rows_to_grow_on
from cid3.model.parameters import check_parameters
from cid3.model.storage import Fitted
from cid3.table.containers import Source
from cid3.table.training import table_for_schema
from cid3.tree import EPSILON

WHY_NOT_SPLIT = {
    Stop.PURE: "not split: the node is pure",
    Stop.MAX_DEPTH: "scores best, but the node is at max_depth",
    Stop.FEW_ROWS: "scores best, but the node has too few rows to split",
}


class GainRow(NamedTuple):
    """One feature at one node. The figures are None where it offers no split."""

    feature: Name
    threshold: float | None
    gain: float | None
    split_information: float | None
    gain_ratio: float | None
    chosen: bool
    note: str


def _figure(number: float | None) -> str:
    if number is None:
        return ""
    return f"{number:.2g}" if EPSILON < number < 1e-5 else f"{number:.5f}"


class GainTable(list[GainRow]):
    """A list of rows, one for each feature, that prints as a table."""

    def __init__(self, rows: Any = (), caption: str = "") -> None:
        super().__init__(rows)
        self.caption = caption

    def _cells(self) -> list[list[str]]:
        cells = [["feature", "threshold", "gain", "split information", "gain ratio", "chosen", "note"]]
        for row in self:
            threshold = "" if row.threshold is None else wording.exact(row.threshold)
            figures = map(_figure, (row.gain, row.split_information, row.gain_ratio))
            cells.append(
                [wording.shown(row.feature), threshold, *figures, "yes" if row.chosen else "", row.note]
            )
        return cells

    def __repr__(self) -> str:
        return f"{self.caption}\n{wording.aligned(self._cells(), '<>>>><<')}"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        header, *body = ([html.escape(cell) for cell in row] for row in self._cells())
        lines = [f"<tr><th>{'</th><th>'.join(header)}</th></tr>"]
        for row, cells in zip(self, body, strict=True):
            style = ' style="font-weight:bold"' if row.chosen else ""
            lines.append(f"<tr{style}><td>{'</td><td>'.join(cells)}</td></tr>")
        # Jupyter would otherwise typeset whatever lies between two dollar signs.
        caption = f"<caption>{html.escape(self.caption)}</caption>"
        return f'<table class="gains tex2jax_ignore mathjax_ignore">{caption}{"".join(lines)}</table>'


class Working:
    """Words a fit's search at any node of its tree, given the training table again."""

    def __init__(
        self, fitted: Fitted, source: Source, y: Any, sample_weight: Any, owner: str, *, warns: bool = True
    ) -> None:
        tree = self._tree = fitted.tree
        settings = self._settings = check_parameters(fitted.params)
        table = table_for_schema(tree.schema, tree.classes, source, y, sample_weight, settings, owner)
        included = rows_to_grow_on(table, settings, not fitted.held_out_rows)
        self._replay = Replay(tree, table, settings, included)
        self._weighted = table.weights is not None and bool((table.weights != 1).any())
        rows = self._replay.root_rows
        counts = np.bincount(table.labels[rows.numbers], rows.weights, len(tree.classes))
        is_learned = not tree.schema.origin.endswith("dict")
        self.is_training_table = is_learned and np.allclose(counts, tree.counts[0])
        if warns and is_learned and not self.is_training_table:
            warn(
                Message(
                    "These are not the rows or weights that the model was fitted on, so the gains describe "
                    "this table and not the fit. Pass the same X, y and ",
                    Option("sample_weight"),
                    " to see why the tree split as it did.",
                )
            )

    def table_at(self, node: int) -> GainTable:
        rows = self._replay.rows_at(node)
        if len(rows.numbers) == 0:
            raise ValueError(
                f"No row of this table reaches node {node}. Pass the table that the model was fitted on."
            )
        return self._gain_table(node, rows)

    def root_as_grown(self) -> GainTable:
        """With the search's own choice, whatever collapsing and pruning made of it."""
        return self._gain_table(0, self._replay.root_rows, as_grown=True)

    def all_tables(self) -> Iterator[tuple[int, GainTable]]:
        """For every test that some row reaches."""
        pending = [iter([(0, self._replay.root_rows)])]
        while pending:
            node, rows = next(pending[-1], (0, None))
            if rows is None:
                pending.pop()
            elif len(rows.numbers) and (node == 0 or self._tree.child_ids(node)):
                yield node, self._gain_table(node, rows)
                pending.append(self._replay.divide(node, rows))

    def _gain_table(self, node: int, rows: NodeRows, *, as_grown: bool = False) -> GainTable:
        search, tested = self._replay.search(node, rows), self._tree.tested_at(node)
        if as_grown and search.winner is not None and search.stop != Stop.PURE:
            tested = search.winner
        entries = []
        for index, score in enumerate(search.scores):
            feature, notes = self._tree.schema.features[index], self._notes(index, score)
            if index == search.winner != tested:
                notes.append(self._why_not_used(node, search))
            figures: tuple[Any, Any, Any, Any] = (None, None, None, None)
            if score.verdict not in (Verdict.ONE_VALUE, Verdict.SMALL_BRANCHES):
                cut = score.threshold if feature.values is None and math.isfinite(score.threshold) else None
                figures = (cut, score.gain, score.split_information, score.gain_ratio)
            entries.append(GainRow(feature.name, *figures, index == tested, "; ".join(notes)))
        return GainTable(entries, self._caption(node, search.counts))

    def _caption(self, node: int, counts: Array) -> str:
        tree, gini = self._tree, self._settings.criterion == "gini"
        if tree.is_regression:
            impurity = f"variance {_figure(tree.spread(node) ** 2)}"
        else:
            impurity = (
                f"{'Gini impurity' if gini else 'entropy'} {_figure(impurities(counts[np.newaxis], gini)[0])}"
            )
        return f"Node {node} ({branches.path_text(tree, node)}): {nodes.size(counts.sum(), self._weighted)}, {impurity}"

    def _notes(self, index: int, score: FeatureScore) -> list[str]:
        values, is_c45 = self._tree.schema.features[index].values, self._settings.criterion == "c45"
        if score.verdict == Verdict.ONE_VALUE:
            return ["not a candidate: fewer than two distinct known values here"]
        if score.verdict == Verdict.SMALL_BRANCHES:
            if values is None and is_c45:
                return ["not a candidate: no cut leaves enough rows on both sides (min_samples_leaf or more)"]
            least = wording.amount(self._replay.min_leaf)
            return [f"not a candidate: no two branches reach min_samples_leaf ({least})"]
        notes = []
        choice = "cut" if values is None else "grouping"
        if score.verdict == Verdict.BELOW_MEAN:
            notes.append("ruled out: gain is below the mean")
        if score.verdict == Verdict.BELOW_PENALTY:
            notes.append(f"not a candidate: no gain is left after the penalty for choosing a {choice}")
        elif is_c45 and (values is None or score.groups):
            notes.append(f"gain is net of the penalty for choosing a {choice}")
        if score.many_valued:
            notes.append("many-valued, so left out of the mean gain")
        return notes + _division(values, score)

    def _why_not_used(self, node: int, search: NodeSearch) -> str:
        if not self._tree.child_ids(node):
            undone = "pruned, or the tree had enough leaves" if self._tree.is_cart else "pruned or collapsed"
            return (
                f"scores best, but its subtree was {undone}"
                if search.stop is None
                else WHY_NOT_SPLIT[search.stop]
            )
        if self._tree.is_cart:
            return "scores best on these rows, but another test gave the better tree"
        return (
            "scores best on these rows"
            + ", but pruning raised another test to here" * self._settings.raises_subtrees
        )


def _division(values: tuple[Value, ...] | None, score: FeatureScore) -> list[str]:
    """How a feature would divide the rows, where the table's threshold column can't say it."""
    if score.threshold == math.inf:
        return ["is not missing | is missing"]
    notes = []
    if values is not None and score.groups:
        notes.append(
            " | ".join(wording.listed([values[code] for code in group], 8) for group in score.groups)
        )
    elif values is not None and math.isfinite(score.threshold):
        notes.append(f"cut after {wording.shown(values[math.floor(score.threshold)])}")
    if score.gap_child in (0, 1):
        sides = (
            ("the first group", "the second group") if score.groups else ("the lower side", "the upper side")
        )
        notes.append(f"missing values go to {sides[score.gap_child]}")
    return notes
