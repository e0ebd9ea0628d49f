"""Why each row gets its answer: the conditions that it met, and the training rows at their end."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from cid3._kernels.columns import Columns
from cid3._typing import Value
from cid3.display import wording
from cid3.model.prediction import Options, route
from cid3.table.columns import as_list
from cid3.table.containers import Source
from cid3.tree import Tree

# A row with many gaps can end in thousands of leaves. Its probabilities always use them all.
MOST_OUTCOMES = 20


class Outcome(NamedTuple):
    """Where a row, or the share of it that missing values sent this way, ends."""

    share: float
    conditions: tuple[str, ...]  # those after the first missing value
    node: int
    counts: dict[Value, float]


@dataclass(frozen=True, repr=False)
class Explanation:
    label: Value
    probabilities: dict[Value, float]
    conditions: tuple[str, ...]  # those that the row's own values met, from the root down
    node: int  # where they end, as `apply` gives it
    counts: dict[Value, float]  # the training weight there
    note: str  # why they end before a leaf; empty if they do not
    outcomes: tuple[Outcome, ...]  # the likeliest ends beyond a missing value; empty without one

    def __repr__(self) -> str:
        chances = ", ".join(
            f"{wording.shown(label)} {p:.1%}" for label, p in self.probabilities.items() if p > 0
        )
        lines = [
            f"{wording.shown(self.label)} ({chances})",
            *(f"  {condition}" for condition in self.conditions),
        ]
        if self.note:
            lines.append(f"  {self.note}")
        for outcome in self.outcomes:
            lines.append(
                f"    {outcome.share:.1%}: {' and '.join(outcome.conditions)} -> {_rows(outcome.counts)}"
            )
        if self.outcomes and (rest := 1 - sum(outcome.share for outcome in self.outcomes)) > 1e-9:
            lines.append(f"    {rest:.1%}: other leaves")
        if not self.outcomes:
            lines.append(f"  -> {_rows(self.counts)}")
        return "\n".join(lines)


def _rows(counts: dict[Value, float]) -> str:
    classes = ", ".join(f"{wording.shown(label)} {wording.amount(n)}" for label, n in counts.items() if n > 0)
    return f"{wording.counted(sum(counts.values()), 'training row')}: {classes}"


def explain(tree: Tree, source: Source, options: Options) -> list[Explanation]:
    if source.n_rows == 0:
        return []
    schema = tree.schema
    arrays = schema.encode_arrays(source, tree.tested_features, options.handle_unknown, options.owner)
    columns = Columns(arrays, schema.arities.tolist(), source.n_rows)
    stops, labels, proba = (
        route(tree, columns, kind, options.n_threads).tolist() for kind in ("nodes", "labels", "proba")
    )
    positions = schema.locate(source, options.owner)
    cells = {j: as_list(source.column(positions[j], schema.names[j])) for j in tree.tested_features}
    for j, array in enumerate(arrays):
        if array is not None and array.dtype.kind == "f":
            cells[j] = [None if number != number else number for number in array.tolist()]
    explainer = _Explainer(tree)
    return [
        explainer.explain(
            {j: column[row] for j, column in cells.items()} if tree.child_ids(stop) else {},
            stop,
            label,
            chances,
        )
        for row, (stop, label, chances) in enumerate(zip(stops, labels, proba, strict=True))
    ]


class _Explainer:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._condition_into: dict[int, str] = {}
        self._child_by_code: dict[int, dict[int, int]] = {}

    def explain(self, row: dict[int, Value | None], stop: int, label: int, proba: list[float]) -> Explanation:
        tree, note, outcomes = self._tree, "", []
        if tree.child_ids(stop):
            note = self._why_it_stops(stop, row)
            if row[tree.arrays.feature.item(stop)] is None:
                outcomes = [
                    self._outcome(stop, end, share, row) for end, share in self._likeliest_ends(stop, row)
                ]
        return Explanation(
            tree.labels[label],
            dict(zip(tree.labels, proba, strict=True)),
            tuple(map(self._condition, tree.path_to(stop)[1:])),
            stop,
            self._counts(stop),
            note,
            tuple(outcomes),
        )

    def _counts(self, node: int) -> dict[Value, float]:
        return dict(zip(self._tree.labels, self._tree.arrays.counts[node].tolist(), strict=True))

    def _condition(self, node: int) -> str:
        if node not in self._condition_into:
            self._condition_into[node] = wording.condition_text(self._tree, node)
        return self._condition_into[node]

    def _why_it_stops(self, node: int, row: dict[int, Value | None]) -> str:
        index = self._tree.arrays.feature.item(node)
        feature, value = self._tree.schema.features[index], row[index]
        name = wording.shown(feature.name)
        if value is None:
            return f"{name} is missing, so the answer averages its branches"
        problem = "had no training rows here" if value in feature.code_of else "is unseen in training"
        return f"{name} = {wording.shown(value)} {problem}, so the answer is this node's"

    def _follow(self, node: int, value: Value) -> int | None:
        tree = self._tree
        feature, children = tree.schema.features[tree.arrays.feature.item(node)], tree.child_ids(node)
        if feature.values is None:
            return children[float(value) > tree.arrays.threshold.item(node)]
        if node not in self._child_by_code:
            self._child_by_code[node] = {code: child for child in children for code in tree.codes_into(child)}
        return self._child_by_code[node].get(feature.code_of.get(value, -1))

    def _likeliest_ends(self, start: int, row: dict[int, Value | None]) -> Iterator[tuple[int, float]]:
        tree, heap, n_found = self._tree, [(-1.0, start)], 0
        while heap and n_found < MOST_OUTCOMES:
            negated_share, node = heapq.heappop(heap)
            value = row.get(tree.arrays.feature.item(node))
            if tree.child_ids(node) and value is None:
                for child in tree.child_ids(node):
                    heapq.heappush(
                        heap, (negated_share * tree.weights.item(child) / tree.weights.item(node), child)
                    )
            elif value is not None and (known_child := self._follow(node, value)) is not None:
                heapq.heappush(heap, (negated_share, known_child))
            else:
                n_found += 1
                yield node, -negated_share

    def _outcome(self, start: int, end: int, share: float, row: dict[int, Value | None]) -> Outcome:
        tree = self._tree
        conditions = [
            self._condition(node)
            + (" (missing)" if row[tree.arrays.feature.item(tree.parents.item(node))] is None else "")
            for node in tree.path_to(end)[tree.depths.item(start) + 1 :]
        ]
        if tree.child_ids(end):
            conditions.append(self._why_it_stops(end, row))
        return Outcome(share, tuple(conditions), end, self._counts(end))
