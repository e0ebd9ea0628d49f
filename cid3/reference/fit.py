"""One whole fit: hold rows out if the pruning needs them, grow, prune."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from math import inf, sqrt
from typing import Any

from . import cart, dates, lookahead, prune, sizes
from .grow import grow
from .measures import EPSILON
from .nested_dict import is_missing
from .table import Options, Rows, Table
from .tree import Node, with_short_thresholds


def fit(
    table: Table,
    options: Options,
    validation_columns: Mapping[Any, Sequence[Any]] | None = None,
    validation_labels: Sequence[Any] | None = None,
) -> Node:
    if (validation_columns is None) != (validation_labels is None):
        raise ValueError("X_val and y_val go together: give both or neither.")
    if options.algorithm == "cart" and validation_columns is None:
        return fit_cart(table, options)[0]
    if options.pruning in ("pre", "post"):
        if validation_columns is None or validation_labels is None:
            training, validation = _draw_validation(table, options)
            judged = table
        else:
            judged = _validation_table(table, validation_columns, validation_labels)
            training, validation = table.rows, judged.rows
        root = with_short_thresholds(grow(table, training, options), table)
        if root.children and not validation:
            raise ValueError("There are no validation rows to prune with. Pass X_val and y_val.")
        (prune.pre_prune if options.pruning == "pre" else prune.post_prune)(root, judged, validation)
        return root
    if validation_columns is not None:
        raise ValueError("X_val and y_val are used only by pruning='pre' and pruning='post'.")

    root = with_short_thresholds(_grow_and_raise(table, table.rows, options), table)
    if options.pruning == "cost_complexity":
        alpha = _cross_validate(table, options) if options.ccp_alpha is None else options.ccp_alpha
        prune.cut_weakest_links(root, alpha)
    return root


def fit_cart(table: Table, options: Options) -> tuple[Node, list[sizes.Size]]:
    """The fitted tree, and all the sizes that pruning could have given it, largest first."""
    root = cart.grow(table, table.rows, options)
    if options.max_leaf_nodes is not None and options.lookahead:
        lookahead.revise(root, options.max_leaf_nodes, table, options)
    path = sizes.pruning_path(with_short_thresholds(root, table), table, options)
    if options.ccp_alpha is not None:
        return sizes.Pruner(root, root, options).pruned(options.ccp_alpha), path
    if options.pruning is None or options.max_leaf_nodes is not None or len(table.rows) == 1:
        return root, path
    path = sizes.cross_validate(path, root, _folds(table, options), table, options)
    return sizes.choose(path).tree, path


def _folds(table: Table, options: Options) -> list[tuple[Rows, Rows]]:
    """Each fold's training rows and held-out rows."""
    shuffled = _shuffled_by_class(table, options)
    n_folds = min(options.cv, len(shuffled))
    held_out = (shuffled[fold::n_folds] for fold in range(n_folds))
    return [(sorted(set(shuffled) - set(rows)), rows) for rows in held_out]


def _grow_and_raise(table: Table, rows: Rows, options: Options) -> Node:
    root = grow(table, rows, options)
    if options.pruning == "pessimistic" or (options.pruning == "cost_complexity" and options.group_values):
        prune.pessimistic_prune(root, table, rows, options)
    return root


def _cross_validate(table: Table, options: Options) -> float:
    path = prune.cut_weakest_links(_grow_and_raise(table, table.rows, options), inf)
    if len(path) == 1:
        return 0.0
    candidates = [sqrt(low * high) for low, high in pairwise(path)] + [inf]
    right = [0.0] * len(candidates)
    for training, held_out in _folds(table, options):
        root = _grow_and_raise(table, training, options)
        for position, alpha in enumerate(candidates):
            prune.cut_weakest_links(root, alpha)
            _, staying = prune.weight_right(root, table, held_out)
            right[position] += sum(staying.values())
    margin = EPSILON * sum(weight for _, weight in table.rows)
    return max(alpha for alpha, score in zip(candidates, right, strict=True) if score >= max(right) - margin)


def _mix(state: int) -> int:
    """SplitMix64's output function (Steele, Lea and Flood, 2014)."""
    state %= 2**64
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return state ^ state >> 31


def _shuffled_by_class(table: Table, options: Options) -> Rows:
    start = _mix(random.getrandbits(32) if options.random_state is None else options.random_state)
    keys = {row: _mix(start + step * 0x9E3779B97F4A7C15) for step, (row, _) in enumerate(table.rows, 1)}
    return sorted(table.rows, key=lambda item: (table.labels[item[0]], keys[item[0]]))


def _draw_validation(table: Table, options: Options) -> tuple[Rows, Rows]:
    sizes = Counter(table.labels[row] for row, _ in table.rows)
    wanted = {label: min(int(n * options.validation_fraction + 0.5), n - 1) for label, n in sizes.items()}
    training: Rows = []
    validation: Rows = []
    for row, weight in _shuffled_by_class(table, options):
        (validation if wanted[table.labels[row]] > 0 else training).append((row, weight))
        wanted[table.labels[row]] -= 1
    return sorted(training), validation


def _validation_table(table: Table, columns: Mapping[Any, Sequence[Any]], labels: Sequence[Any]) -> Table:
    """A row of a class that training never saw is wrong in every tree, so it is left out."""
    for name in table.names:
        if name not in columns or len(columns[name]) != len(labels):
            raise ValueError(f"X_val needs the column {name!r}, with one value for each label in y_val.")
    positions = [table.classes.index(label) if label in table.classes else -1 for label in labels]
    cells = [[None if is_missing(cell) else cell for cell in columns[name]] for name in table.names]
    return replace(
        table,
        columns=[
            dates.converted(own, as_categories=j not in table.date_types) for j, own in enumerate(cells)
        ],
        labels=positions,
        rows=[(row, table.class_weights[label]) for row, label in enumerate(positions) if label >= 0],
    )
