"""The driver of cost-complexity pruning: a grown tree goes in, and comes out at the size that its folds favour.

Every estimator uses it, in memory and on Dask. They differ only in their `Pricing`, and in how a fold is grown.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from cid3._typing import Floats
from cid3.fit import sizing
from cid3.fit.assembly import Grown, Learned, tree_of
from cid3.fit.pruning import LARGEST_ALPHA
from cid3.fit.risk import event_of, price_in_bits
from cid3.model.parameters import Settings
from cid3.model.storage import Unpruned
from cid3.table.training import TrainingTable
from cid3.table.user_folds import Splits
from cid3.tree import EPSILON, Tree, TreeArrays

CV_MARGIN = 0.1  # over the square root of the table's weight: about a tenth of a standard error
RISK_CV_MARGIN = 2.0  # the same, by which the folds must speak against the size that its price gives a risk tree


class Pricing:
    """How one fit turns tests into alphas, for its own tree and for its folds' trees."""

    def __init__(self, whole: Grown, settings: Settings, splits: Splits | None = None) -> None:
        self.by_loss = settings.description.sized_by == "loss"
        self.gini, self.weight = settings.criterion != "entropy", float(whole.arrays.counts[0].sum())
        # Under a budget, a test may pay off only through those below it, so only a risk tree's pays again.
        pays_again = settings.max_leaf_nodes is None or settings.description.ranks_event
        self.charged = settings.charge and settings.pruning is not None and pays_again
        # The shares of the table that a fold's tree is grown on, and that all the folds hold out.
        self.fold_share = 1 - 1 / settings.cv if splits is None else splits.training_share
        self.held_out_share = 1.0 if splits is None else splits.held_out_share
        # Alphas closer than this are tied.
        self.margin = sizing.alpha_margin(whole.arrays, self.gini) if self.by_loss else EPSILON / self.weight

    def with_alphas(self, grown: Grown) -> Unpruned:
        if self.by_loss:
            return sizing.with_alphas(*grown, self.gini, float(grown.arrays.counts[0].sum()), charged=self.charged)
        return sizing.with_error_alphas(*grown)

    def priced(self, grown: Grown) -> Unpruned:
        """The tree with its alphas, and without the tests that even an alpha of 0 cuts."""
        return sizing.pruned_at(self.with_alphas(grown), 0, self.margin)


# Deals the folds, grows a tree without each, and gives each one's loss when its tree is pruned at the rising alphas.
FoldLosses: TypeAlias = Callable[[Pricing, Floats], Sequence[Floats]]


def choose_size(grown: Grown, table: TrainingTable, settings: Settings, folds: FoldLosses) -> Learned:
    """Prune at the user's alpha, or at the one that does best on the `folds`, which are dealt only if needed."""
    by_loss = settings.description.sized_by == "loss"
    has_price = settings.description.ranks_event and settings.pruning is not None and settings.ccp_alpha is None
    prunes = settings.ccp_alpha is not None or settings.cross_validates or has_price

    def finished(arrays: TreeArrays) -> Tree:
        return tree_of(arrays, table).with_notes(event=event_of(table, settings))

    # The sizes of an unpruned tree can wait until they are asked for, unless a test is fixed.
    if not prunes and not (by_loss and grown.charges[0] < 0):
        return Learned(finished(grown.arrays))
    pricing = Pricing(grown, settings, table.user_folds)
    priced, alpha, cv_errors = pricing.priced(grown), settings.ccp_alpha, None
    if has_price:
        alpha = price_in_bits(table, settings) / pricing.weight
    if settings.cross_validates:
        alpha, cv_errors = _cross_validate(sizing.alpha_path(priced, pricing.margin), pricing, folds, alpha)
    arrays = grown.arrays if alpha is None else sizing.pruned_at(priced, alpha, pricing.margin).arrays
    if not by_loss:
        return Learned(finished(arrays), alpha)
    return Learned(finished(arrays), alpha, sizing.pruning_table(priced, pricing.margin, cv_errors), priced)


def _cross_validate(
    path: Floats, pricing: Pricing, folds: FoldLosses, price: float | None
) -> tuple[float, Floats | None]:
    """Choose the alpha to prune at, and give every size's held-out loss.

    It is that of the smallest size whose loss is near the least; or of the largest, among those that pay a `price`.
    """
    if len(path) == 1:
        return 0.0, None
    # A size stands for the alphas up to the next one's, so a fold's tree is pruned midway.
    midway = np.append(np.sqrt(path[:-1]) * np.sqrt(path[1:]), LARGEST_ALPHA)
    losses = np.sum(folds(pricing, midway + pricing.margin), axis=0) / pricing.held_out_share
    if price is not None:
        pays = np.append(path[1:], math.inf) > price + pricing.margin
        bar = losses[pays].min() * (1 + RISK_CV_MARGIN / math.sqrt(pricing.weight)) + EPSILON * losses[-1]
        return float(path[pays & (losses <= bar)][0]), losses
    if pricing.by_loss:
        bar = losses.min() * (1 + CV_MARGIN / math.sqrt(pricing.weight)) + EPSILON * losses[-1]
        # A test pays its way sooner in the whole table, which has more rows than a fold's tree had.
        alpha = midway[losses <= bar][-1] * pricing.fold_share
        return float(path[path <= alpha + pricing.margin][-1]), losses
    return float(min(midway[losses <= losses.min() + EPSILON * pricing.weight][-1], path[-1])), losses
