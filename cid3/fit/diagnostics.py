"""Warnings about a fit's own choices: a tree that is right by the rules, but probably not what was wanted."""

import re

import numpy as np

from cid3._typing import Array, Floats
from cid3.errors import InPython, Message, Option, brief, warn
from cid3.fit.algorithms import SearchRules
from cid3.fit.assembly import Learned
from cid3.fit.copies import HEAVY
from cid3.fit.folds import SHORT_TABLE, counted_copies
from cid3.fit.node_counts import NodeCounts
from cid3.fit.outliers import LEAST_REMOVED, Outliers, usual_range
from cid3.fit.single_leaf import clearest_contrast
from cid3.model.parameters import Settings
from cid3.table.columns import MISSING
from cid3.table.suspicions import DROP_OR_MEASURE, counts_rows
from cid3.table.targets import REGRESSOR
from cid3.table.training import TrainingTable
from cid3.tree import EPSILON, Tree

SMALL_TABLE = range(5, 50)  # rows; nobody expects a tree from fewer
RARE_SHARE = 0.1
# An outlier gets a warning if it lies this many usual ranges out, or if clipping removes this much of the variance.
GLARING_DISTANCE, GLARING_SHARE = 5.0, 0.6
# So do copies, if they are this share of the rows, or move a mean by so many standard deviations and errors.
MANY_COPIES, LEAST_SHIFT, SURE_SHIFT = 0.25, 0.1, 4.0
# Numbers that people write for "missing", such as -1, -999, 9, 98, 999.9, 8888, 32767 or 1e+20.
CODE = re.compile(r"-(\d|77|88|\d{3,})|-?(9[789]?|99[\d.]+|(\d)\3\3+|10{5,}|32767|65535|2147483647|.+e\+\d+)")
MOST_CODES = 3
# Gaps get a warning if they are this share of the cells, in a long table whose tree removes so little of the error.
MANY_GAPS, LONG_TABLE, SMALL_LEAD = 0.15, 1000, 0.05


def warn_of_fit(
    tree: Tree, table: TrainingTable, settings: Settings, rules: SearchRules, outliers: Outliers | None
) -> None:
    warn_of_fraction(settings, 1.0 if table.weights is None else table.weights.min())
    is_leaf = tree.n_nodes == 1 and not _is_one_leaf_as_asked(table, settings)
    if table.targets is not None and (
        message := _code_for_missing(table.targets) or _far_out(table, outliers, is_leaf=is_leaf)
    ):
        warn(message)
    elif is_leaf and settings.cross_validates and _look_boosted(table.sample_weights):
        warn("The tree is a single leaf. If these are AdaBoost's weights, boosting stalls: set pruning=None.")
    elif is_leaf:
        if message := _hidden_contrast(tree, table, settings, rules) or _too_few_rows(table, settings, rules):
            warn(message)
    elif settings.pruning == "pessimistic" and tree.n_nodes > 1 and len(table.labels) > SHORT_TABLE:
        _warn_of_heavy_weights(table)


def warn_of_gaps(learned: Learned, table: TrainingTable) -> None:
    """Warn of a tree that hardly beats the constant answer in cross-validation, if its columns have many gaps."""
    if len(table.labels) < LONG_TABLE or not (sizes := learned.pruning_table) or not (constant := sizes[-1][3]):
        return
    if min(error for *_, error in sizes if error is not None) < (1 - SMALL_LEAD) * constant:
        return
    columns = list(learned.tree.tested_features) or range(len(table.arrays))
    samples = ((j, table.arrays[j][:: len(table.labels) // 10_000 + 1]) for j in columns)
    gaps = {j: np.mean(np.isnan(a) if a.dtype.kind == "f" else a == MISSING) for j, a in samples}
    if (share := sum(gaps.values()) / len(gaps)) >= MANY_GAPS:
        worst = table.schema.features[max(gaps, key=gaps.__getitem__)].name
        warn(
            f"No size of tree removes {SMALL_LEAD:.0%} of the constant answer's error in cross-validation, and "
            f"{share:.0%} of the cells in {'the tested' if learned.tree.n_nodes > 1 else 'all'} columns are gaps, "
            f"most in {worst!r}. Gaps can hide a weak pattern: if the true values can be had, fill them in."
        )


def warn_of_fraction(settings: Settings, lightest_row: float) -> None:
    """Warn of a `min_samples_leaf` that scikit-learn would take for a share of the rows."""
    limit = settings.min_samples_leaf
    if 0 < limit < 0.5 and limit <= lightest_row:
        warn(
            Message(
                Option("min_samples_leaf", limit),
                " counts rows, so it lets a single row be a leaf. For a share of the table, set ",
                Option("min_weight_fraction_leaf", limit),
                ".",
            )
        )


def warn_of_copies(table: TrainingTable, groups: Array) -> None:
    """The folds allow for copies, but the charges and the leaves' answers still count each as a row."""
    once = np.zeros(len(groups))
    once[np.unique(groups, return_index=True)[1]] = 1
    if (values := table.targets) is None:
        label = (np.bincount(table.labels) / np.bincount(table.labels, once).clip(1)).argmax()
        values = table.labels == label
    n_plain, plain, copied = int(once.sum()), np.average(values, weights=once), values.mean()
    spread = np.sqrt(np.average((values - plain) ** 2, weights=once))
    if abs(copied - plain) <= spread * max(LEAST_SHIFT, SURE_SHIFT / np.sqrt(n_plain)):
        if n_plain > (1 - MANY_COPIES) * len(groups):
            return
        harm = "makes chance patterns look surer than they are"
    elif table.targets is None:
        name = brief(table.classes.tolist()[label])
        harm = f"oversamples {name} from {plain:.1%} to {copied:.1%}, and its probabilities with it"
    else:
        harm = f"oversamples some targets, and moves the mean from {plain:.4g} to {copied:.4g}"
    warn(
        f"{len(groups) - n_plain:,} of the {len(groups):,} rows are duplicates of others, more than chance explains. "
        f"Cross-validation keeps such copies in one fold, but the tree counts each, which {harm}. Drop the copies, "
        "unless they are separate observations."
    )


def warn_of_sampled_targets(sample: Floats, squared_error: float) -> None:
    """Warn of a table that is too large to clip. The sample holds its extremes, and `squared_error` is all of it."""
    low, high = usual_range(sample)
    farthest = sample[(excess := np.abs(sample - sample.clip(low, high))).argmax()]
    if message := _code_for_missing(sample, "sampled rows"):
        warn(message)
    elif excess.max() > GLARING_DISTANCE * (high - low) > 0 and excess.max() ** 2 >= LEAST_REMOVED * squared_error:
        warn(_outlier_message(farthest, "some row", low, high, 0))


def _code_for_missing(targets: Floats, rows: str = "rows") -> str | None:
    """Find a repeated lowest or highest target that looks like a code, and lies apart from all but other codes."""
    for extreme in (np.min, np.max):
        rest, codes = targets, list[str]()
        while len(rest) and len(codes) < MOST_CODES and CODE.fullmatch(text := f"{(code := extreme(rest)):.12g}"):
            rest, codes = rest[rest != code], [*codes, text]
            if (n_coded := len(targets) - len(rest)) < 2 or not (
                len(rest) and ((rest > rest.min()) & (rest < rest.max())).any()
            ):
                break
            low, high = usual_range(rest[:: len(rest) // 10_000 + 1])
            if abs(extreme(rest) - code) > high - low or (code <= -99 and rest.min() >= 0):
                return (
                    f"The target is {' or '.join(codes)} in {n_coded:,} of {len(targets):,} {rows}, and "
                    f'otherwise from {rest.min():.6g} to {rest.max():.6g}. That is likely a code for "missing", but '
                    "the tree averages it in as a number. If so, drop those rows."
                )
    return None


def _far_out(table: TrainingTable, outliers: Outliers | None, *, is_leaf: bool) -> str | None:
    """Name the farthest outlier. If the tree is one leaf, up to a tenth of the rows at each end may be outliers."""
    targets = table.targets
    assert targets is not None
    if outliers is None and is_leaf:
        low, high = np.quantile(targets, [0.1, 0.9])
        excess = np.abs(targets - targets.clip(low, high))
        rows = np.flatnonzero(excess > GLARING_DISTANCE * (high - low))
        outliers = Outliers(rows, low, high, targets.clip(low, high)) if len(rows) and low < high else None
    if outliers is None:
        return None
    rows = outliers.rows
    excess = np.abs(targets[rows] - outliers.clipped[rows])
    is_near = excess.max() < GLARING_DISTANCE * (outliers.high - outliers.low)
    if is_near and not is_leaf and outliers.clipped.var() > (1 - GLARING_SHARE) * targets.var():
        return None
    row = rows[excess.argmax()]
    number = row if table.kept is None else np.flatnonzero(table.kept)[row]
    place = InPython(f"row {number}", f"data row {number + 1}")
    return _outlier_message(targets[row], place, outliers.low, outliers.high, len(rows) - 1)


def _outlier_message(value: float, place: str | InPython, low: float, high: float, n_others: int) -> str:
    others = f", and {n_others:,} more lie{'s' * (n_others == 1)} far out too" if n_others else ""
    return Message(
        "The target at ",
        place,
        f" is an outlier: {value:.12g}, where most are from {low:.6g} to "
        f"{high:.6g}{others}. Leaves answer with true means, which such values distort. Correct or drop "
        "any that are mistakes or, if the target has a long tail, fit its logarithm.",
    )


def _look_boosted(weights: Floats | None) -> bool:
    return weights is not None and abs(weights.sum() - 1) < EPSILON and weights.min() < weights.max()


def _is_one_leaf_as_asked(table: TrainingTable, settings: Settings) -> bool:
    return (
        settings.max_depth == 0
        or settings.max_leaf_nodes == 1
        or settings.ccp_alpha is not None
        or settings.min_gain > 0
        or settings.min_samples_split > table.weight()
    )


def _hidden_contrast(tree: Tree, table: TrainingTable, settings: Settings, rules: SearchRules) -> str | None:
    described = settings.description
    if len(table.classes) < 2 or described.ranks_event or not (described.collapses or settings.pruning is not None):
        return None
    label = tree.label(0)
    if (contrast := clearest_contrast(table, rules, tree.labels.index(label))) is None:
        return None
    others = [other for other in tree.labels if other != label]
    outcome = brief(others[0]) if len(others) == 1 else f"not {brief(label)}"
    finding = (
        f"The tree is a single leaf, although {100 * contrast.inside:.3g}% of the rows where "
        f"{contrast.condition} are {outcome}, against {100 * contrast.outside:.3g}% of the rest. "
    )
    if described.sized_by == "errors":
        return Message(
            f"{finding}This tree keeps a split only if it saves enough errors. ",
            InPython("CARTClassifier", "--algorithm cart"),
            " also splits where just the risk differs.",
        )
    share = 1 - tree.counts[0].max() / tree.weights[0]
    cause = f"The event is so rare ({100 * share:.2g}%)" if share <= RARE_SHARE else "The columns tell so little"
    finding += f"{cause} that no size did clearly better in cross-validation. "
    if len(table.classes) == 2 and share <= RARE_SHARE:
        risk = InPython("RiskClassifier", "--algorithm risk")
        return Message(finding, risk, " is made to rank the rows by such an event.")
    return Message(
        f"{finding}To rank the rows anyway, set ",
        Option("max_leaf_nodes", 8),
        " and ",
        Option("min_weight_fraction_leaf", 0.02),
        ".",
    )


def _too_few_rows(table: TrainingTable, settings: Settings, rules: SearchRules) -> str | None:
    if settings.description.sized_by != "loss" or int(weight := table.weight()) not in SMALL_TABLE:
        return None
    unlimited = rules._replace(min_leaf=0, min_weight=0)
    node = NodeCounts(table, unlimited)
    if not any(score.gain > EPSILON * node.impurity > 0 for score in node.builder.score_root(unlimited).scores):
        return None
    cause: Message | str = "too few to show that a split is more than chance"
    if weight < rules.min_weight or not settings.cross_validates:
        limit = "min_samples_leaf" if rules.min_leaf == settings.min_samples_leaf else "min_weight_fraction_leaf"
        cause = Message("too few to split with ", Option(limit, getattr(settings, limit)))
    return Message(
        f"The tree is a single leaf: the table's {weight:.3g} rows are ",
        cause,
        ". To grow it in full, set ",
        Option("min_samples_leaf", 1),
        " and ",
        Option("pruning", None),
        ".",
    )


def _warn_of_heavy_weights(table: TrainingTable) -> None:
    """Pessimistic pruning holds no rows out, so it trusts a leaf by its weight alone."""
    if (weights := table.sample_weights) is None or weights.mean() < HEAVY or counted_copies(table) is not None:
        return
    warn(
        Message(
            f"The weights average {weights.mean():,.6g}, and each counts as that many rows, so pruning trusts "
            "leaves that hold a single row and the tree is likely too large. If they are survey weights and not "
            "counts, divide ",
            InPython("sample_weight", "the weight column"),
            " by its mean.",
        )
    )


MANY_NUMERIC_CLASSES = 20


def advise(tree: Tree, table: TrainingTable, settings: Settings) -> None:
    if not settings.regression:
        _warn_if_target_is_measured(table)
    if tree.n_nodes > 1:
        _warn_of_row_counters(tree, table)


def _warn_if_target_is_measured(table: TrainingTable) -> None:
    """Class codes run from 0 or 1 and have several rows each; prices are spread out, and counts have a thin tail."""
    classes = table.classes
    if len(classes) <= MANY_NUMERIC_CLASSES or classes.dtype.kind not in "iuf":
        return
    look_like_codes = classes[0] >= 0 and classes[-1] < 1.5 * len(classes)
    if look_like_codes and np.mean(np.bincount(table.labels) <= 2) < 0.1:
        return
    warn(
        Message(
            f"The target has {len(classes):,} different numbers in {len(table.labels):,} rows, and each is taken "
            "for a class of its own. To predict a number, use ",
            REGRESSOR,
            InPython(". If they are classes, pass them as text.", "."),
        )
    )


def _warn_of_row_counters(tree: Tree, table: TrainingTable) -> None:
    """A counter that is read as categories has had its warning when the table was encoded."""
    if table.schema.origin != "names" or "integer" not in table.kinds:
        return
    for index in tree.tested_features:
        feature = table.schema.features[index]
        if (
            table.kinds[index] == "integer"
            and isinstance(feature.name, str)
            and not feature.is_categorical
            and counts_rows(table.arrays[index], feature.name, is_first=index == 0, some_left_out=True)
        ):
            warn(
                Message(
                    f"The tree tests {feature.name!r}, which only counts the rows, so it has learned the table's "
                    "order and will fail on new rows. ",
                    DROP_OR_MEASURE,
                )
            )
