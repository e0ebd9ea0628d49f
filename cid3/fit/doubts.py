"""Warnings about a fit's own choices: a tree that is right by the rules, but probably not what was wanted."""

from cid3.errors import InPython, Message, brief, warn
from cid3.fit.contrast import clearest_contrast
from cid3.fit.stages import rules_for
from cid3.model.parameters import Settings
from cid3.table.training import TrainingTable
from cid3.tree import Tree


def warn_of_tree(tree: Tree, table: TrainingTable, settings: Settings) -> None:
    if tree.n_nodes == 1 and len(table.classes) > 1 and _is_one_leaf_for_want_of_errors(table, settings):
        _warn_of_hidden_contrast(tree, table, settings)


def _is_one_leaf_for_want_of_errors(table: TrainingTable, settings: Settings) -> bool:
    """Collapsing and pruning count errors, so they undo any split whose sides give the same label."""
    was_asked_for = (
        settings.max_depth == 0
        or settings.ccp_alpha is not None
        or settings.min_gain > 0
        or settings.min_samples_split > table.weight()
    )
    described = settings.description
    counts_errors = described.collapses or (described.sized_by == "errors" and settings.pruning is not None)
    return counts_errors and not was_asked_for


def _warn_of_hidden_contrast(tree: Tree, table: TrainingTable, settings: Settings) -> None:
    label = tree.label(0)
    if (contrast := clearest_contrast(table, rules_for(table, settings), tree.labels.index(label))) is None:
        return
    others = [other for other in tree.labels if other != label]
    outcome = brief(others[0]) if len(others) == 1 else f"not {brief(label)}"
    warn(
        Message(
            f"The tree is a single leaf, although {100 * contrast.inside:.3g}% of the rows where "
            f"{contrast.condition} are {outcome}, against {100 * contrast.outside:.3g}% of the rest. This tree "
            "keeps a split only if it saves enough errors. ",
            InPython("CARTClassifier", "--algorithm cart"),
            " also splits where just the risk differs.",
        )
    )
