"""The working at a node, as the textbook shows it, from the same kernels as a fit."""

import html
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cid3._kernels.columns import Columns
from cid3._split import impurities
from cid3._typing import Array, Floats, Name
from cid3.display import wording
from cid3.errors import warn
from cid3.fit.builder import Builder, FeatureScore, Verdict, rules_for, values_at_or_below
from cid3.fit.stages import rows_to_grow_on
from cid3.model.parameters import check_parameters
from cid3.model.storage import Fitted
from cid3.table.containers import Source
from cid3.table.training import TrainingTable, table_for_schema
from cid3.tree import EPSILON


class GainRow(NamedTuple):
    """One feature at one node. The figures are None where it offers no split."""

    feature: Name
    threshold: float | None
    gain: float | None
    split_information: float | None
    gain_ratio: float | None
    chosen: bool
    note: str


class GainTable(list[GainRow]):
    """A list of rows, one for each feature, that prints as a table."""

    def __init__(self, rows: Any = (), caption: str = "") -> None:
        super().__init__(rows)
        self.caption = caption

    def _cells(self) -> list[list[str]]:
        cells = [["feature", "threshold", "gain", "split information", "gain ratio", "chosen", "note"]]
        for row in self:
            threshold = "" if row.threshold is None else wording.exact(row.threshold)
            figures = (
                "" if x is None else f"{x:.5f}" for x in (row.gain, row.split_information, row.gain_ratio)
            )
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


class NodeRows(NamedTuple):
    numbers: Array
    weights: Floats


class Working:
    """Replays a fit's search at any node of its tree, given the training table again."""

    def __init__(self, fitted: Fitted, source: Source, y: Any, sample_weight: Any, owner: str) -> None:
        self._tree = fitted.tree
        self._settings = check_parameters(fitted.params)
        self._table = table_for_schema(
            self._tree.schema, self._tree.classes, source, y, sample_weight, self._settings, owner
        )
        included = rows_to_grow_on(self._table, self._settings, not fitted.held_out_rows)
        self._rules = rules_for(self._table, self._settings, included)
        numbers = np.arange(len(self._table.labels)) if included is None else np.flatnonzero(included)
        weights = np.ones(len(numbers)) if self._table.weights is None else self._table.weights[numbers]
        self._root_rows = NodeRows(numbers, weights)
        self._sorted_columns: dict[int, Floats] = {}
        counts = np.bincount(self._table.labels[numbers], weights, len(fitted.tree.classes))
        if not self._tree.schema.origin.endswith("dict") and not np.allclose(
            counts, self._tree.arrays.counts[0]
        ):
            warn(
                "These are not the rows or weights that the model was fitted on, so the gains describe this "
                "table and not the fit. Pass the same X, y and sample_weight to see why the tree split as it did."
            )

    def table_at(self, node: int) -> GainTable:
        rows = self._root_rows
        for step in self._tree.path_to(node)[1:]:
            rows = next(
                part for child, part in self._divide(self._tree.parents.item(step), rows) if child == step
            )
        if len(rows.numbers) == 0:
            raise ValueError(
                f"No row of this table reaches node {node}. Pass the table that the model was fitted on."
            )
        return self._gain_table(node, rows)

    def root_as_grown(self) -> GainTable:
        """With the search's own choice, whatever collapsing and pruning made of it."""
        return self._gain_table(0, self._root_rows, as_grown=True)

    def all_tables(self) -> Iterator[tuple[int, GainTable]]:
        """For every test that some row reaches."""
        pending = [iter([(0, self._root_rows)])]
        while pending:
            node, rows = next(pending[-1], (0, None))
            if rows is None:
                pending.pop()
            elif len(rows.numbers) and (node == 0 or self._tree.child_ids(node)):
                yield node, self._gain_table(node, rows)
                pending.append(self._divide(node, rows))

    def _divide(self, node: int, rows: NodeRows) -> Iterator[tuple[int, NodeRows]]:
        tree = self._tree
        for child in tree.child_ids(node):
            values = self._table.arrays[tree.arrays.feature.item(node)][rows.numbers]
            if values.dtype.kind == "f":
                threshold, missing = tree.arrays.threshold[node], np.isnan(values)
                follows = values <= threshold if child == tree.child_ids(node)[0] else values > threshold
            else:
                follows, missing = np.isin(values, tree.codes_into(child)), values < 0
            weights = np.where(
                missing, rows.weights * (tree.weights[child] / tree.weights[node]), rows.weights
            )
            arrives = (follows | missing) & (weights > 0)
            yield child, NodeRows(rows.numbers[arrives], weights[arrives])

    def _subtable(self, rows: NodeRows) -> TrainingTable:
        arrays = [array[rows.numbers] for array in self._table.arrays]
        return replace(
            self._table,
            arrays=arrays,
            columns=Columns(arrays, self._table.schema.arities.tolist(), len(rows.numbers)),
            labels=self._table.labels[rows.numbers],
            weights=None if (rows.weights == 1).all() else rows.weights,
        )

    def _gain_table(self, node: int, rows: NodeRows, *, as_grown: bool = False) -> GainTable:
        table = self._subtable(rows)
        winner, scores = Builder(table).score_root(self._rules)
        tested = self._tree.arrays.feature.item(node)
        counts = np.bincount(table.labels, rows.weights, len(table.classes))
        if as_grown and winner is not None and np.count_nonzero(counts) > 1:
            tested = winner
        entries = []
        for index, score in enumerate(scores):
            name, note = table.schema.names[index], self._note(index, score)
            if index == winner != tested:
                note = "; ".join(filter(None, [note, self._why_not_used(node, counts)]))
            if score.verdict in (Verdict.ONE_VALUE, Verdict.SMALL_BRANCHES):
                entries.append(GainRow(name, None, None, None, None, index == tested, note))
            else:
                figures = (score.gain, score.split_information, score.gain_ratio)
                entries.append(GainRow(name, self._threshold(index, score), *figures, index == tested, note))
        return GainTable(entries, self._caption(node, counts))

    def _caption(self, node: int, counts: Array) -> str:
        tree, gini = self._tree, self._rules.criterion == "gini"
        path = " and ".join(wording.condition_text(tree, step) for step in tree.path_to(node)[1:])
        impurity = impurities(counts[np.newaxis], gini)[0]
        return (
            f"Node {node} ({path or 'the root'}): {wording.counted(counts.sum(), 'row')}, "
            f"{'Gini impurity' if gini else 'entropy'} {impurity:.5f}"
        )

    def _threshold(self, index: int, score: FeatureScore) -> float | None:
        if math.isnan(score.threshold):
            return None
        if self._rules.criterion != "c45":
            return score.threshold
        if index not in self._sorted_columns:
            self._sorted_columns[index] = np.sort(self._table.arrays[index][self._root_rows.numbers])
        return float(values_at_or_below(self._sorted_columns[index], np.array([score.threshold]))[0])

    def _note(self, index: int, score: FeatureScore) -> str:
        values, rules = self._table.schema.features[index].values, self._rules
        if score.verdict == Verdict.ONE_VALUE:
            return "not a candidate: fewer than two distinct known values here"
        if score.verdict == Verdict.SMALL_BRANCHES:
            if values is None and rules.criterion == "c45":
                return "not a candidate: no cut leaves enough rows on both sides (min_samples_leaf or more)"
            return (
                f"not a candidate: no two branches reach min_samples_leaf ({wording.amount(rules.min_leaf)})"
            )
        notes = []
        choice = "cut" if values is None else "grouping"
        if score.verdict == Verdict.BELOW_PENALTY:
            notes.append(f"not a candidate: no gain is left after the penalty for choosing a {choice}")
        elif rules.criterion == "c45" and (values is None or score.groups):
            notes.append(f"gain is net of the penalty for choosing a {choice}")
        if score.verdict == Verdict.BELOW_MEAN:
            notes.insert(0, "ruled out: gain is below the mean")
        if values is not None and len(values) >= rules.many_values:
            notes.append("many-valued, so left out of the mean gain")
        if values is not None and score.groups:
            notes.append(
                " | ".join(wording.listed([values[code] for code in group], 8) for group in score.groups)
            )
        return "; ".join(notes)

    def _why_not_used(self, node: int, counts: Array) -> str:
        rules, weight = self._rules, counts.sum()
        if self._tree.child_ids(node):
            raised = self._settings.raises_subtrees
            return "scores best on these rows" + (
                ", but pruning raised another test to here" if raised else ""
            )
        if weight - counts.max() <= EPSILON:
            return "not split: the node is pure"
        if self._tree.depths[node] >= rules.max_depth:
            return "scores best, but the node is at max_depth"
        if rules.criterion != "c45" and (weight <= 1 + EPSILON or weight < rules.min_split - EPSILON):
            return "scores best, but the node has too few rows to split"
        return "scores best, but its subtree was pruned or collapsed"
