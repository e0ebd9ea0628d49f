"""One fit, stage by stage: grow, collapse, prune."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cid3._native.linked_tree import LinkedTree
from cid3._typing import Floats, Mask
from cid3.errors import InPython, Message, Option
from cid3.fit import c45, cart, id3, sizing
from cid3.fit.builder import Builder
from cid3.fit.draws import draw_folds, draw_validation
from cid3.fit.pruning import LARGEST_ALPHA, WeakestLinks, prune_by_validation, prune_pessimistic
from cid3.fit.rules import Rules
from cid3.fit.top import FixedTest
from cid3.model.parameters import Settings
from cid3.model.storage import PruningRow, Unpruned, Validation
from cid3.runtime.progress import Report
from cid3.table.training import Rows, TrainingTable
from cid3.tree import EPSILON, Tree, TreeArrays


class Learned(NamedTuple):
    tree: Tree
    ccp_alpha: float | None = None  # that cost-complexity pruning used
    pruning_table: list[PruningRow] | None = None
    unpruned: Unpruned | None = None
    validation: Validation | None = None


def learn(
    table: TrainingTable,
    settings: Settings,
    validation: Rows | None,
    report: Report,
    top: FixedTest | None = None,
) -> Learned:
    if settings.algorithm == "cart":
        return _learn_cart(table, settings, report, top)
    cross_validates = settings.pruning == "cost_complexity" and settings.ccp_alpha is None
    rules = rules_for(table, settings)
    builder = Builder(table, rules.ways, settings.n_threads, reused=cross_validates, top=top)
    included = rows_to_grow_on(table, settings, validation is not None)
    tree, fixed = _grow(builder, settings, included, report, "growing", rules if included is None else None)
    if tree.n_nodes == 1 and included is None:
        c45.warn_if_many_values_block_the_root(builder, rules)

    if settings.pruning in ("pre", "post") and tree.n_nodes > 1:
        if validation is not None:
            arrays, judged = prune_by_validation(
                tree, validation, np.arange(len(validation.labels)), settings.pruning, fixed
            )
        elif included is not None:
            arrays, judged = prune_by_validation(
                tree, table, np.flatnonzero(~included), settings.pruning, fixed
            )
        else:
            raise ValueError(
                Message(
                    Option("pruning", settings.pruning),
                    " needs validation rows, but ",
                    Option("validation_fraction", settings.validation_fraction),
                    f" of these {len(table.labels)} rows is none in any class. ",
                    InPython("Pass X_val and y_val, raise", "Raise"),
                    " ",
                    Option("validation_fraction"),
                    ", or use ",
                    Option("pruning", "pessimistic"),
                    ".",
                )
            )
        return Learned(_tree_of(arrays, table), validation=judged)
    if settings.pruning == "cost_complexity":
        links = WeakestLinks(tree, fixed)
        alpha = _cross_validate(links, builder, settings, report) if cross_validates else settings.ccp_alpha
        assert alpha is not None
        return Learned(_tree_of(links.pruned(alpha), table), alpha)
    return Learned(tree)


def _learn_cart(table: TrainingTable, settings: Settings, report: Report, top: FixedTest | None) -> Learned:
    rules, gini, weight = rules_for(table, settings), settings.criterion != "entropy", table.weight()
    builder = Builder(table, rules.ways, settings.n_threads, reused=_cross_validates_cart(settings), top=top)
    if settings.max_leaf_nodes is None:
        linked = builder.grow(rules, None, report, "growing")
    else:
        linked = builder.grow_to_budget(rules, settings.max_leaf_nodes, settings.lookahead, report)

    def cross_validate(path: Floats, margin: float) -> Floats:
        cv_errors = np.zeros(len(path))
        for held_out, stage in _folds(table, settings):
            linked = builder.grow(rules_for(table, settings, ~held_out), ~held_out, report, stage)
            fold = sizing.pruned_at(sizing.with_alphas(*_flat_cart(linked, table), gini, weight), 0, margin)
            cv_errors += sizing.held_out_errors(
                fold, _tree_of(fold.arrays, table), table, np.flatnonzero(held_out), path, margin
            )
        return cv_errors

    arrays, charges = _flat_cart(linked, table)
    del linked
    return prune_cart(arrays, charges, settings, lambda arrays: _tree_of(arrays, table), cross_validate)


def _cross_validates_cart(settings: Settings) -> bool:
    return settings.pruning is not None and settings.ccp_alpha is None and settings.max_leaf_nodes is None


def prune_cart(
    arrays: TreeArrays,
    charges: Floats,
    settings: Settings,
    tree_of: Callable[[TreeArrays], Tree],
    cross_validate: Callable[[Floats, float], Floats],
) -> Learned:
    """`cross_validate` takes the path of alphas and their margin, and gives each size's held-out error."""
    prunes = settings.ccp_alpha is not None or _cross_validates_cart(settings)
    if not prunes and charges[0] >= 0:  # Its sizes can wait until they are asked for, as no test is fixed.
        return Learned(tree_of(arrays))
    # Under a budget, a test may pay off only through those below it, so it is not charged again.
    charged = prunes and settings.max_leaf_nodes is None
    gini, weight = settings.criterion != "entropy", float(arrays.counts[0].sum())
    margin = sizing.alpha_margin(arrays, gini)
    grown = sizing.pruned_at(sizing.with_alphas(arrays, charges, gini, weight, charged=charged), 0, margin)
    if not prunes:
        return Learned(tree_of(arrays), None, sizing.pruning_table(grown, margin), grown)
    alpha, path, cv_errors = settings.ccp_alpha or 0.0, sizing.alpha_path(grown, margin), None
    if settings.ccp_alpha is None and len(path) > 1:
        cv_errors = cross_validate(path, margin)
        alpha = path.item(sizing.best_size(cv_errors, weight))
    arrays = sizing.pruned_at(grown, alpha, margin).arrays
    return Learned(tree_of(arrays), alpha, sizing.pruning_table(grown, margin, cv_errors), grown)


def _flat_cart(linked: LinkedTree, table: TrainingTable) -> tuple[TreeArrays, Floats]:
    """And each test's charge."""
    *fields, charges = linked.flatten()
    arrays = TreeArrays(*fields)
    if table.targets is not None:
        weights, means, squared_errors = arrays.counts.T.copy()
        arrays = arrays._replace(counts=weights[:, np.newaxis], means=means, squared_errors=squared_errors)
    return arrays, charges


def _folds(table: TrainingTable, settings: Settings) -> Iterator[tuple[Mask, str]]:
    """Each fold's held-out rows, and its name as a stage."""
    folds = table.folds
    if folds is None:
        folds = draw_folds(table.labels, min(settings.cv, len(table.labels)), settings.seed)
    n_folds = int(folds.max()) + 1
    for fold in range(n_folds):
        if 0 < np.count_nonzero(held_out := folds == fold) < len(folds):
            yield held_out, f"fold {fold + 1} of {n_folds}"


def rows_to_grow_on(table: TrainingTable, settings: Settings, has_validation_rows: bool) -> Mask | None:
    """None, unless some rows are held out for validation."""
    if settings.pruning not in ("pre", "post") or has_validation_rows:
        return None
    held_out = draw_validation(table.labels, settings.validation_fraction, settings.seed)
    return ~held_out if held_out.any() else None


def rules_for(table: TrainingTable, settings: Settings, included: Mask | None = None) -> Rules:
    return {"id3": id3.rules, "c45": c45.rules, "cart": cart.rules}[settings.algorithm](
        table, settings, table.weight(included)
    )


def _tree_of(arrays: TreeArrays, table: TrainingTable) -> Tree:
    return Tree(arrays, table.schema, table.classes, table.priority, table.costs, table.weights is not None)


def _grow(
    builder: Builder,
    settings: Settings,
    included: Mask | None,
    report: Report,
    stage: str,
    rules: Rules | None = None,
) -> tuple[Tree, Mask]:
    """The tree, and which of its tests the user has fixed."""
    linked = builder.grow(rules or rules_for(builder.table, settings, included), included, report, stage)
    if settings.algorithm == "c45":
        linked.collapse(c45.COLLAPSE_MARGIN)
    if settings.pruning == "pessimistic" or settings.raises_subtrees:
        report("pruning", 0.0)
        prune_pessimistic(linked, builder, settings, included)
        report("pruning", 1.0)
    *fields, _, _, charges = linked.flatten()
    arrays, fixed = TreeArrays(*fields), charges < 0
    del linked
    if settings.algorithm == "c45":
        # Training rows go the same way at either threshold, so this can wait for the nodes that are left.
        numeric_tests = np.flatnonzero(~np.isnan(arrays.threshold) & ~fixed)
        tested = arrays.feature[numeric_tests]
        for feature in np.unique(tested).tolist():
            nodes, values = numeric_tests[tested == feature], builder.coded.sorted_values(feature, included)
            arrays.threshold[nodes] = c45.thresholds(values, arrays.threshold[nodes])
    return _tree_of(arrays, builder.table), fixed


def _cross_validate(links: WeakestLinks, builder: Builder, settings: Settings, report: Report) -> float:
    path = links.path()
    if len(path) == 1:
        return 0.0
    table = builder.table
    candidates = np.append(np.sqrt(path[:-1] * path[1:]), LARGEST_ALPHA)
    right = np.zeros(len(candidates))
    for held_out, stage in _folds(table, settings):
        fold_links = WeakestLinks(*_grow(builder, settings, ~held_out, report, stage))
        right += fold_links.weight_right(candidates, table, np.flatnonzero(held_out))
    best = np.flatnonzero(right >= right.max() - EPSILON * table.weight())[-1]
    return float(min(candidates[best], path[-1]))
