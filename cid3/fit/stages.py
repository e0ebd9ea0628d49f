"""One fit, stage by stage: grow, collapse, prune."""

import numpy as np

from cid3._typing import Mask
from cid3.errors import some, warn
from cid3.fit.builder import Builder, Rules, Verdict, rules_for, values_at_or_below
from cid3.fit.draws import draw_folds, draw_validation
from cid3.fit.pruning import WeakestLinks, prune_by_validation, prune_pessimistic
from cid3.model.parameters import Settings
from cid3.runtime.progress import Report
from cid3.table.training import Rows, TrainingTable
from cid3.tree import EPSILON, Tree, TreeArrays


def learn(
    table: TrainingTable, settings: Settings, validation: Rows | None, report: Report
) -> tuple[Tree, float | None]:
    """The tree, and the alpha that cost-complexity pruning used."""
    cross_validates = settings.pruning == "cost_complexity" and settings.ccp_alpha is None
    builder = Builder(table, settings.n_threads, reused=cross_validates)
    included = rows_to_grow_on(table, settings, validation is not None)
    tree = _grow(builder, settings, included, report, "growing")
    if tree.n_nodes == 1 and included is None:
        _warn_if_many_values_block_the_root(builder, rules_for(table, settings))

    if settings.pruning in ("pre", "post") and tree.n_nodes > 1:
        if validation is not None:
            arrays = prune_by_validation(
                tree, validation, np.arange(len(validation.labels)), settings.pruning
            )
        elif included is not None:
            arrays = prune_by_validation(tree, table, np.flatnonzero(~included), settings.pruning)
        else:
            raise ValueError(
                f"pruning={settings.pruning!r} needs validation rows, but validation_fraction="
                f"{settings.validation_fraction} of these {len(table.labels)} rows is none in any class. Pass "
                "X_val and y_val, raise validation_fraction, or use pruning='pessimistic'."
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


def _tree_of(arrays: TreeArrays, table: TrainingTable) -> Tree:
    return Tree(arrays, table.schema, table.classes, table.priority)


def _grow(builder: Builder, settings: Settings, included: Mask | None, report: Report, stage: str) -> Tree:
    table = builder.table
    linked = builder.grow(rules_for(table, settings, included), included, report, stage)
    if settings.criterion == "c45":
        linked.collapse()
    if settings.pruning == "pessimistic" or settings.raises_subtrees:
        report("pruning", 0.0)
        prune_pessimistic(linked, table, settings, included)
        report("pruning", 1.0)
    arrays = TreeArrays(*linked.flatten())
    del linked
    if settings.criterion == "c45":
        # Training rows go the same way at either threshold, so this can wait for the nodes that are left.
        numeric_tests = np.flatnonzero(~np.isnan(arrays.threshold))
        tested = arrays.feature[numeric_tests]
        for feature in np.unique(tested).tolist():
            nodes, column = numeric_tests[tested == feature], table.arrays[feature]
            column = column if included is None else column[included]
            arrays.threshold[nodes] = values_at_or_below(np.sort(column), arrays.threshold[nodes])
    return _tree_of(arrays, table)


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


def _warn_if_many_values_block_the_root(builder: Builder, rules: Rules) -> None:
    schema = builder.table.schema
    if rules.max_depth == 0 or not (schema.arities >= rules.many_values).any():
        return
    _, scores = builder.score_root(rules)
    candidates = [feature for feature, score in enumerate(scores) if score.verdict == Verdict.CANDIDATE]
    if any(scores[feature].gain > EPSILON for feature in candidates) and all(
        schema.arities[feature] >= rules.many_values for feature in candidates
    ):
        warn(
            f"The tree is a single leaf: C4.5 won't split on {some([schema.names[f] for f in candidates])} alone, "
            "which has at least 0.3 categories per training row. If the table was filtered, remove the "
            "categories that it no longer uses; otherwise merge rare ones, or use ID3Classifier."
        )
