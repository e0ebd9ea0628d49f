"""The training table and the options: which columns are categorical, and what each row weighs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf, isfinite
from numbers import Integral, Number, Real
from typing import Any, TypeAlias

from . import dates
from .nested_dict import is_missing

# Some of a table's rows, as (row number, weight). Missing values make the weights fractional.
Rows: TypeAlias = list[tuple[int, float]]


@dataclass
class Options:
    """The estimators' parameters. The last three do not affect the tree."""

    algorithm: str
    pruning: str | None
    min_samples_leaf: float
    criterion: str = "entropy"
    min_samples_split: float = 0
    min_gain: float = 0
    group_values: bool = False
    max_depth: int | None = None
    min_weight_fraction_leaf: float = 0
    categorical_features: Any = None
    class_priority: Any = None
    class_weight: Any = None
    confidence: float = 0.25
    subtree_raising: bool = True
    ccp_alpha: float | None = None
    cv: int | list[tuple[list[int], list[int]]] = 5  # or each fold's training and held-out rows
    validation_fraction: float = 0.25
    regression: bool = False
    max_leaf_nodes: int | None = None
    lookahead: bool = True
    charge: bool = True
    costs: Mapping[tuple[Any, Any], float] | None = None
    min_impurity_decrease: float = 0
    monotonic_cst: Any = None
    round_cuts: Any = False
    risk: bool = False
    rate_of: Any = None
    chooses_leaf_size: bool = False
    least_step: float = 0  # between two answers that are in order
    random_state: int | None = 0
    handle_unknown: str = "warn"
    n_jobs: int | None = 1
    verbose: int = 0


_CART_ONLY = ["regression", "max_leaf_nodes", "lookahead", "charge", "costs", "min_impurity_decrease"]
_CART_ONLY += ["monotonic_cst", "round_cuts", "rate_of"]
_NOT_PARAMETERS = {
    "id3": ["group_values", *_CART_ONLY],
    "c45": ["criterion", "min_samples_split", "min_gain", *_CART_ONLY],
    "cart": ["group_values", "min_gain", "confidence", "subtree_raising", "rate_of"],
    "risk": ["group_values", "min_gain", "confidence", "subtree_raising", "regression", "criterion"],
}


def options_for(algorithm: str, params: Mapping[str, Any]) -> Options:
    """`regression=True` among the parameters gives CART a numeric target."""
    if algorithm not in _NOT_PARAMETERS:
        raise ValueError(f"algorithm must be 'id3', 'c45', 'cart' or 'risk'; got {algorithm!r}.")
    for name in _NOT_PARAMETERS[algorithm]:
        if name in params:
            raise TypeError(f"{name} is not a parameter of algorithm={algorithm!r}.")
    if algorithm == "risk":
        return _cart_options({"criterion": "entropy", **params, "risk": True})
    if algorithm == "cart":
        return _cart_options(params)
    c45 = algorithm == "c45"
    arguments = {"pruning": "pessimistic" if c45 else None, **params}
    if arguments.get("min_samples_leaf") is None:
        arguments["min_samples_leaf"] = (1 if params.get("group_values") else 2) if c45 else 0
    options = Options(algorithm, **arguments)
    if options.criterion not in ("entropy", "gini", "gain_ratio"):
        raise ValueError(f"criterion must be 'entropy', 'gini' or 'gain_ratio'; got {options.criterion!r}.")
    if options.pruning not in (None, "pre", "post", "pessimistic", "cost_complexity"):
        raise ValueError(f"There is no pruning method {options.pruning!r}.")
    if options.ccp_alpha is not None and options.pruning != "cost_complexity":
        raise ValueError("ccp_alpha is used only by pruning='cost_complexity'.")
    if not 0 < options.confidence <= 0.5:
        raise ValueError(f"confidence must be above 0 and at most 0.5; got {options.confidence!r}.")
    return options


def _cart_options(params: Mapping[str, Any]) -> Options:
    for name in ("costs", "class_weight", "class_priority"):
        if params.get("regression") and name in params:
            raise TypeError(f"{name} is not a parameter of a regression tree.")
    criteria = ["squared_error"] if params.get("regression") else ["gini", "entropy", "log_loss"]
    arguments = {"pruning": "cost_complexity", "criterion": criteria[0], "min_samples_split": 2, **params}
    if arguments.get("min_samples_leaf") is None:
        arguments["min_samples_leaf"] = 2 if params.get("regression") else 5
        arguments["chooses_leaf_size"] = "risk" in params
    options = Options("cart", **arguments)
    if options.criterion not in criteria:
        raise ValueError(f"criterion must be one of {criteria}; got {options.criterion!r}.")
    if options.pruning not in (None, "cost_complexity"):
        raise ValueError(f"CART's pruning is 'cost_complexity' or None; got {options.pruning!r}.")
    if options.ccp_alpha is not None and options.pruning is None:
        raise ValueError("ccp_alpha is used only by pruning='cost_complexity'.")
    if options.max_leaf_nodes is not None and options.max_leaf_nodes < 1:
        raise ValueError(f"max_leaf_nodes must be at least 1; got {options.max_leaf_nodes!r}.")
    return options


@dataclass
class Table:
    names: list[Any]
    columns: list[list[Any]]  # None where a value is missing
    spaces: list[list[Any] | None]  # each categorical feature's values; None for a numeric feature
    labels: list[int]  # positions in `classes`
    classes: list[Any]
    tie_order: list[int]
    class_weights: list[float]
    rows: Rows
    ordered: set[int] = field(default_factory=set)  # the categorical features whose order means something
    targets: list[float] | None = None  # for regression, where all rows are of one class
    costs: list[list[float]] | None = None  # [true class][predicted class]
    sample_weights: list[float] = field(default_factory=list)  # as the user gave them
    date_types: dict[int, str] = field(default_factory=dict)  # of the features that are dates, held as numbers
    groups: Sequence[Any] | None = None  # whose rows stay in one fold
    signs: dict[int, int] = field(default_factory=dict)  # how the mean or the second class's rate follows a feature

    def value_at(self, feature: int, threshold: float) -> Any:
        """A threshold as a number or, if the feature holds dates, as one of those."""
        return dates.from_number(threshold, self.date_types[feature]) if feature in self.date_types else threshold

    def counts(self, rows: Rows) -> list[float]:
        counts = [0.0] * len(self.classes)
        for row, weight in rows:
            counts[self.labels[row]] += weight
        return counts


def in_order(values: Iterable[Any]) -> list[Any]:
    return sorted(set(values), key=lambda value: (isinstance(value, str), value))


def make_table(
    columns: Mapping[Any, Sequence[Any]],
    labels: Sequence[Any],
    sample_weight: Sequence[float] | None,
    options: Options,
    declared: Mapping[Any, Sequence[Any]] | None = None,
    ordered: Collection[Any] = (),
) -> Table:
    """`declared` gives the categories of the columns that come with them; `ordered` names some of those."""
    weights = [1.0] * len(labels) if sample_weight is None else [float(weight) for weight in sample_weight]
    _check(columns, labels, weights)
    targets = _targets(labels) if options.regression else None
    labels = [0] * len(labels) if options.regression else labels
    classes = in_order(labels)
    position_of = {label: position for position, label in enumerate(classes)}
    positions = [position_of[label] for label in labels]
    class_weights = _class_weights(options.class_weight, classes, positions, weights)
    rows = [(row, weight * class_weights[positions[row]]) for row, weight in enumerate(weights)]
    rows = [(row, weight) for row, weight in rows if weight > 0]
    if not rows:
        raise ValueError("Every row's weight is zero.")
    mean = sum(weight for _, weight in rows) / len(rows)
    rows = [(row, weight / min(mean, 1)) for row, weight in rows if weight / min(mean, 1) >= 1e-100]

    names = list(columns)
    cells = [[None if is_missing(cell) else cell for cell in column] for column in columns.values()]
    spaces: list[list[Any] | None] = []
    date_types = {}
    for feature, (name, column) in enumerate(zip(names, cells, strict=True)):
        if date_type := dates.type_of_column(name, column):
            column[:] = dates.converted(column, as_categories=_is_listed(name, names, options))
            if not _is_listed(name, names, options):
                date_types[feature] = date_type
        in_use = [column[row] for row, _ in rows if column[row] is not None]
        if declared and name in declared:
            spaces.append(list(declared[name]))
        else:
            spaces.append(in_order(in_use) if _is_categorical(name, names, column, in_use, options) else None)
    cells = [
        column if space is not None else [None if cell is None else float(cell) + 0.0 for cell in column]
        for column, space in zip(cells, spaces, strict=True)
    ]
    favoured = [position_of[label] for label in options.class_priority or [] if label in position_of]
    tie_order = [*favoured, *range(len(classes))]
    scales = {names.index(name) for name in ordered}
    costs = _cost_matrix(options.costs, classes) if options.costs else None
    return Table(
        names,
        cells,
        spaces,
        positions,
        classes,
        tie_order,
        class_weights,
        rows,
        scales,
        targets,
        costs,
        weights,
        date_types,
    )


def _targets(values: Sequence[Any]) -> list[float]:
    for row, value in enumerate(values):
        if not isinstance(value, Real) or not isfinite(value):
            raise ValueError(f"A regression target must be a finite number; row {row} has {value!r}.")
    return [float(value) for value in values]


def _cost_matrix(costs: Mapping[tuple[Any, Any], float], classes: list[Any]) -> list[list[float]]:
    for (true, predicted), cost in costs.items():
        if true not in classes or predicted not in classes:
            raise ValueError(f"costs names {(true, predicted)!r}, but the labels are {classes!r}.")
        if not 0 <= cost < inf or (true == predicted and cost != 0):
            raise ValueError(f"costs must be finite, at least 0, and 0 for a right answer; got {cost!r}.")
    matrix = [[costs.get((true, said), float(true != said)) for said in classes] for true in classes]
    unit = min((cost for row in matrix for cost in row if cost > 0), default=None)
    if unit is None:
        raise ValueError("costs makes every error free.")
    return [[cost / unit for cost in row] for row in matrix]


def _check(columns: Mapping[Any, Sequence[Any]], labels: Sequence[Any], weights: list[float]) -> None:
    if len(labels) == 0:
        raise ValueError("There are no rows, so there is nothing to learn from.")
    for name, column in [*columns.items(), ("sample_weight", weights)]:
        if len(column) != len(labels):
            raise ValueError(f"The lengths differ: {len(labels)} labels, but {name!r} has {len(column)} values.")
        for row, cell in enumerate(column):
            if isinstance(cell, float) and abs(cell) == inf:
                raise ValueError(f"{name!r} has an infinite value at row {row}.")
    for row, (label, weight) in enumerate(zip(labels, weights, strict=True)):
        if is_missing(label):
            raise ValueError(f"There is a missing label at row {row}.")
        if not weight >= 0:
            raise ValueError(f"sample_weight is negative or missing at row {row}.")


def _class_weights(class_weight: Any, classes: list[Any], labels: list[int], weights: list[float]) -> list[float]:
    if class_weight != "balanced":
        return [(class_weight or {}).get(label, 1.0) for label in classes]
    totals = [0.0] * len(classes)
    for label, weight in zip(labels, weights, strict=True):
        totals[label] += weight
    n_present = sum(total > 0 for total in totals)
    return [sum(totals) / (n_present * total) if total > 0 else 1.0 for total in totals]


def _is_listed(name: Any, names: list[Any], options: Options) -> bool:
    listed = options.categorical_features
    if listed == "from_dtype":  # Columns with declared categories need no listing.
        return False
    if listed and isinstance(listed[0], bool):
        return bool(listed[names.index(name)])
    if listed not in (None, "all"):
        listed = [item if item in names or not isinstance(item, int) else names[item] for item in listed]
    return listed == "all" or name in (listed or [])


def _is_categorical(name: Any, names: list[Any], column: list[Any], in_use: list[Any], options: Options) -> bool:
    listed, is_listed = options.categorical_features, _is_listed(name, names, options)
    numbers = [cell for cell in column if isinstance(cell, Number) and not isinstance(cell, bool)]
    if numbers and not is_listed and any(isinstance(cell, str) for cell in column):
        raise ValueError(f"Column {name!r} mixes numbers with text. List it in categorical_features.")
    if not numbers or is_listed:
        return True
    # Textbook tables code their categories as small integers.
    whole = all(isinstance(cell, Integral) for cell in numbers)
    return listed is None and options.algorithm == "id3" and whole and len(set(in_use)) <= 20
