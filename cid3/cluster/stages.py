"""A fit on a Dask frame: whether it can be done where the rows are, and its stages if so."""

from typing import Any

import numpy as np

from cid3._typing import Floats
from cid3.cluster.folds import deal_folds
from cid3.cluster.frames import Loaders, MustCollect, collect
from cid3.cluster.growth import Growth
from cid3.cluster.nodes import Node
from cid3.cluster.tasks import PartitionedTable
from cid3.errors import InPython, Message, Option
from cid3.fit import sizing
from cid3.fit.pruning import WeakestLinks
from cid3.fit.stages import Learned, prune_cart
from cid3.model.parameters import NO_DEPTH_LIMIT, Settings
from cid3.runtime.progress import Report
from cid3.table.containers import read_table
from cid3.table.training import training_table
from cid3.tree import Tree, TreeArrays


def learn_or_collect(
    X: Any, y: Any, weights: Any, names: Any, settings: Settings, report: Report, top: Any = None
) -> tuple[Learned | None, Any, Any, Any]:
    """What was learned, or else None; and X, y and the weights, which are then in memory."""
    try:
        if top is not None:
            raise MustCollect(Message(Option("top"), " is not applied on a cluster"), "leave it out")
        check_settings(settings)
        named = X if isinstance(X, Loaders) else _with_names(X, y, names, settings)
        return _learn(PartitionedTable(named, y, weights, settings, report), settings), X, y, weights
    except MustCollect as reason:
        return None, *collect(reason, X, y, weights)


def _with_names(X: Any, y: Any, names: Any, settings: Settings) -> Any:
    header = read_table(X._meta, names)
    if y is None or header.n_columns == 0 or len(header.names or ()) != header.n_columns:
        training_table(read_table(X._meta_nonempty, names), y, None, settings)  # which words the error
    return X if names is None else X.rename(columns=dict(zip(X.columns, header.names or (), strict=True)))


def check_settings(settings: Settings) -> None:
    if settings.algorithm == "c45":
        raise MustCollect(
            Message(InPython("C45Classifier", "--algorithm c45"), " is not fitted on a cluster"),
            Message(
                "use ", InPython("CART or ID3", "--algorithm cart or id3"), " with ", Option("max_depth")
            ),
        )
    if settings.max_leaf_nodes is not None and settings.lookahead:
        raise MustCollect(
            Message(Option("lookahead", True), " tries too many trees for a cluster"),
            Message("set ", Option("lookahead", False)),
        )
    if settings.max_leaf_nodes is None and settings.max_depth == NO_DEPTH_LIMIT:
        raise MustCollect("nothing bounds the tree", Message("set ", Option("max_depth")))
    if settings.splits is not None:
        raise MustCollect(Message(Option("cv"), " lists rows"), "give it a number of folds")
    if settings.algorithm == "id3" and settings.pruning is not None and settings.ccp_alpha is None:
        raise MustCollect(
            Message("ID3's ", Option("pruning", settings.pruning), " goes back to the rows"),
            Message("set ", Option("pruning", None)),
        )


def _learn(rows: PartitionedTable, settings: Settings) -> Learned:
    rows.book.warn()
    table, gini = rows.book.empty_table(settings), settings.criterion != "entropy"
    growth = Growth(rows, settings)

    def tree_of(arrays: TreeArrays) -> Tree:
        return Tree(arrays, table.schema, table.classes, table.priority, table.costs, growth.weighted)

    def cross_validate(path: Floats, margin: float) -> Floats:
        n_folds, errors = min(settings.cv, sum(rows.book.partition_rows)), np.zeros(len(path))
        rows.set_folds(deal_folds(rows, n_folds, settings.seed))
        for fold in range(n_folds):
            without = Growth(rows, settings, fold, f"fold {fold + 1} of {n_folds}, ")
            own, own_nodes = without.grow_levels()
            grown = sizing.with_alphas(own, _charges(own, own_nodes), gini, float(arrays.counts[0].sum()))
            errors += sizing.errors_by_size(grown, without.held_out_errors(own, own_nodes), path, margin)
        return errors

    if settings.max_leaf_nodes is None:
        arrays, nodes = growth.grow_levels()
    else:
        arrays, nodes = growth.grow_to_budget(settings.max_leaf_nodes, gini)
    if settings.algorithm == "cart":
        return prune_cart(arrays, _charges(arrays, nodes), settings, tree_of, cross_validate)
    if settings.ccp_alpha is not None:
        arrays = WeakestLinks(tree_of(arrays)).pruned(settings.ccp_alpha)
    return Learned(tree_of(arrays), settings.ccp_alpha)


def _charges(arrays: TreeArrays, nodes: list[Node]) -> Floats:
    return np.where(arrays.feature >= 0, [node.test.charge if node.test else 0.0 for node in nodes], 0.0)
