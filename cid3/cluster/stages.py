"""A fit on a Dask frame: whether it can be done where the rows are, and its stages if so."""

from functools import partial
from typing import Any

import dask

from cid3._typing import Floats
from cid3.cluster.folds import deal_folds
from cid3.cluster.frames import Loaders, MustCollect, collect
from cid3.cluster.growth import Growth
from cid3.cluster.tasks import PartitionedTable
from cid3.errors import InPython, Message, Option
from cid3.fit import sizing
from cid3.fit.assembly import Learned, shorten_date_cuts
from cid3.fit.cost_complexity import FoldLosses, Pricing, choose_size
from cid3.model.parameters import NO_DEPTH_LIMIT, Settings
from cid3.runtime.progress import Report
from cid3.table.containers import read_table
from cid3.table.training import training_table


def learn_or_collect(
    X: Any, y: Any, weights: Any, groups: Any, names: Any, settings: Settings, report: Report, top: Any = None
) -> tuple[Learned | None, Any, Any, Any, Any]:
    """What was learned, or else None; and X, y, the weights and the groups, which are then in memory."""
    try:
        if top is not None:
            raise MustCollect(Message(Option("top"), " is not applied on a cluster"), "leave it out")
        if groups is not None:
            raise MustCollect(
                Message(Option("groups"), " is not applied on a cluster"),
                Message("set ", Option("ccp_alpha")),
            )
        check_settings(settings)
        named = X if isinstance(X, Loaders) else _with_names(X, y, names, settings)
        return _learn(PartitionedTable(named, y, weights, settings, report), settings), X, y, weights, groups
    except MustCollect as reason:
        return None, *collect(reason, X, y, weights), dask.compute(groups, traverse=False)[0]


def _with_names(X: Any, y: Any, names: Any, settings: Settings) -> Any:
    header = read_table(X._meta, names)
    if y is None or header.n_columns == 0 or len(header.names or ()) != header.n_columns:
        training_table(read_table(X._meta_nonempty, names), y, None, settings)  # which words the error
    return X if names is None else X.rename(columns=dict(zip(X.columns, header.names or (), strict=True)))


def check_settings(settings: Settings) -> None:
    described = settings.description
    if not described.on_cluster:
        raise MustCollect(
            Message(
                InPython(described.name, f"--algorithm {described.algorithm}"), " is not fitted on a cluster"
            ),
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
    if described.sized_by == "errors" and settings.pruning is not None and settings.ccp_alpha is None:
        raise MustCollect(
            Message("ID3's ", Option("pruning", settings.pruning), " goes back to the rows"),
            Message("set ", Option("pruning", None)),
        )


def _learn(rows: PartitionedTable, settings: Settings) -> Learned:
    rows.book.warn()
    growth = Growth(rows, settings)
    grown = (
        growth.grow_levels()
        if settings.max_leaf_nodes is None
        else growth.grow_to_budget(settings.max_leaf_nodes)
    )
    shorten_date_cuts(grown, rows.book.schema, rows.book.bounds_of)

    def folds() -> list[FoldLosses]:
        n_folds = min(settings.cv, sum(rows.book.partition_rows))
        rows.set_folds(deal_folds(rows, n_folds, settings.seed))
        return [partial(held_out_losses, fold, n_folds) for fold in range(n_folds)]

    def held_out_losses(fold: int, n_folds: int, pricing: Pricing, alphas: Floats) -> Floats:
        without = Growth(rows, settings, fold, f"fold {fold + 1} of {n_folds}, ")
        own = without.grow_levels()
        return sizing.sum_by_alpha(pricing.with_alphas(own), alphas, without.held_out_errors())

    return choose_size(grown, growth.empty_table, settings, folds)
