"""One fit, stage by stage: grow, collapse, prune."""

import numpy as np

from cid3._typing import Mask
from cid3.errors import InPython, Message, Option
from cid3.fit import c45, id3
from cid3.fit.builder import Builder
from cid3.fit.draws import draw_folds, draw_validation
from cid3.fit.pruning import WeakestLinks, prune_by_validation, prune_pessimistic
from cid3.fit.rules import Rules
from cid3.model.parameters import Settings
from cid3.runtime.progress import Report
from cid3.table.training import Rows, TrainingTable
from cid3.tree import EPSILON, Tree, TreeArrays


def learn(
    table: TrainingTable, settings: Settings, validation: Rows | None, report: Report
) -> tuple[Tree, float | None]:
    """The tree, and the alpha that cost-complexity pruning used."""
    cross_validates = settings.pruning == "cost_complexity" and settings.ccp_alpha is None
    rules = rules_for(table, settings)
    builder = Builder(table, rules.ways, settings.n_threads, reused=cross_validates)
    included = rows_to_grow_on(table, settings, validation is not None)
    tree = _grow(builder, settings, included, report, "growing", rules if included is None else None)
    if tree.n_nodes == 1 and included is None:
        c45.warn_if_many_values_block_the_root(builder, rules)

    if settings.pruning in ("pre", "post") and tree.n_nodes > 1:
        if validation is not None:
            arrays = prune_by_validation(
                tree, validation, np.arange(len(validation.labels)), settings.pruning
            )
        elif included is not None:
            arrays = prune_by_validation(tree, table, np.flatnonzero(~included), settings.pruning)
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
        return _tree_of(arrays, table), None
    if settings.pruning == "cost_complexity":
        links = WeakestLinks(tree)
        alpha = _cross_validate(links, builder, settings, report) if cross_validates else settings.ccp_alpha
        assert alpha is not None
        return _tree_of(links.pruned(alpha), table), alpha
    return tree, None


def rows_to_grow_on(table: TrainingTable, settings: Settings, has_validation_rows: bool) -> Mask | None:
    """None, unless some rows are held out for validation."""
    if settings.pruning not in ("pre", "post") or has_validation_rows:
        return None
    held_out = draw_validation(table.labels, settings.validation_fraction, settings.seed)
    return ~held_out if held_out.any() else None


def rules_for(table: TrainingTable, settings: Settings, included: Mask | None = None) -> Rules:
    return {"id3": id3.rules, "c45": c45.rules}[settings.algorithm](table, settings, table.weight(included))


def _tree_of(arrays: TreeArrays, table: TrainingTable) -> Tree:
    return Tree(arrays, table.schema, table.classes, table.priority, table.costs, table.weights is not None)


def _grow(
    builder: Builder,
    settings: Settings,
    included: Mask | None,
    report: Report,
    stage: str,
    rules: Rules | None = None,
) -> Tree:
    linked = builder.grow(rules or rules_for(builder.table, settings, included), included, report, stage)
    if settings.algorithm == "c45":
        linked.collapse(c45.COLLAPSE_MARGIN)
    if settings.pruning == "pessimistic" or settings.raises_subtrees:
        report("pruning", 0.0)
        prune_pessimistic(linked, builder, settings, included)
        report("pruning", 1.0)
    arrays = TreeArrays(*linked.flatten()[:6])
    del linked
    if settings.algorithm == "c45":
        # Training rows go the same way at either threshold, so this can wait for the nodes that are left.
        numeric_tests = np.flatnonzero(~np.isnan(arrays.threshold))
        tested = arrays.feature[numeric_tests]
        for feature in np.unique(tested).tolist():
            nodes, values = numeric_tests[tested == feature], builder.coded.sorted_values(feature, included)
            arrays.threshold[nodes] = c45.thresholds(values, arrays.threshold[nodes])
    return _tree_of(arrays, builder.table)


def _cross_validate(links: WeakestLinks, builder: Builder, settings: Settings, report: Report) -> float:
    path = links.path()
    if len(path) == 1:
        return 0.0
    table = builder.table
    candidates = np.append(np.sqrt(path[:-1] * path[1:]), np.inf)
    n_folds = min(settings.cv, len(table.labels))
    folds = draw_folds(table.labels, n_folds, settings.seed)
    right = np.zeros(len(candidates))
    for fold in range(n_folds):
        tree = _grow(builder, settings, folds != fold, report, f"fold {fold + 1} of {n_folds}")
        right += WeakestLinks(tree).weight_right(candidates, table, np.flatnonzero(folds == fold))
    best = np.flatnonzero(right >= right.max() - EPSILON * table.weight())[-1]
    return float(min(candidates[best], path[-1]))
