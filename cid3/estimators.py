"""The estimators: parameters in, the stages of a fit called in order."""

import inspect
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from cid3.errors import InPython, Message, Option, brief, one_of
from cid3.export.nested_dict import from_dict
from cid3.fit.diagnostics import advise
from cid3.fit.distillation import teach
from cid3.fit.folds import Fold, folds_to_judge, groups_in_use, read_folds
from cid3.fit.stages import learn
from cid3.fit.top import read_top
from cid3.methods import ClassifierMethods, RegressorMethods, ReportMethods
from cid3.methods.sizes import CARTMethods
from cid3.methods.steps import StepMethods
from cid3.model import storage
from cid3.model.description import Description
from cid3.model.parameters import Settings, check_parameters
from cid3.model.sklearn_protocol import SklearnEstimator, parameter_defaults
from cid3.runtime.progress import LineReport, Report, silent
from cid3.table.containers import is_partitioned, read_table
from cid3.table.targets import name_of
from cid3.table.training import training_table, validation_rows


class TreeEstimator(ReportMethods, SklearnEstimator):
    """What all the estimators share."""

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        feature_names: Sequence[Any] | None = None,
        X_val: Any = None,
        y_val: Any = None,
        top: Any = None,
        groups: Any = None,
        teacher: Any = None,
    ) -> Self:
        """Learn the tree. If this fails, the earlier tree stays.

        X is a pandas or polars frame, a pyarrow table, a dict of columns, a list of dicts, a list of rows or
        a 2-D array. A row of weight 3 counts as three rows. X_val and y_val are the validation rows for
        pruning="pre" or "post". `top` is a nested dict of tests to keep, with ... where the tree is to grow on.
        `groups` has a value for each row, such as its patient. Cross-validation keeps a group's rows in one fold.
        `teacher` is a fitted model, whose `predict_proba` or `predict` a CART tree then learns in place of y.

            CARTClassifier(max_leaf_nodes=32).fit(X, y, teacher=LGBMClassifier().fit(X, y)).fidelity_
        """
        return self._fit(X, y, sample_weight, feature_names, X_val, y_val, top=top, groups=groups, teacher=teacher)

    def _fit(
        self,
        X: Any,
        y: Any,
        weights: Any,
        names: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        report: Report | None = None,
        target: str | None = None,
        top: Any = None,
        groups: Any = None,
        teacher: Any = None,
    ) -> Self:
        params = self._tree_params()
        settings = check_parameters(self._description, params)
        _check_validation_rows(X_val, y_val, settings)
        if teacher is not None and not self._description.is_two_way:
            raise ValueError(f"{self._description.name} can't learn from a teacher. Use CARTClassifier.")
        if teacher is not None and is_partitioned(X):
            raise TypeError("A teacher needs X in memory. Pass X.compute() and y.compute(), or a sample of them.")
        groups = groups_in_use(groups, X_val, settings)
        report = report or (LineReport() if settings.verbose else silent)
        report("encoding", 0.0)
        learned, X = None, list(X) if isinstance(X, Iterator) else X  # A teacher needs the rows again.
        if is_partitioned(X):
            from cid3.cluster.stages import learn_or_collect

            learned, X, y, weights, groups = learn_or_collect(X, y, weights, groups, names, settings, report, top)
        if learned is None:
            table, owner = training_table(read_table(X, names), y, weights, settings), type(self).__name__
            read_folds(table, groups, settings, X, y)
            validation = None if X_val is None else validation_rows(read_table(X_val), y_val, table, owner)
            fixed = read_top(top, table.schema, settings)
            if teacher is None:
                learned = learn(table, settings, validation, report, fixed)
            else:
                learned = teach(teacher, X, table, settings, report, fixed)
            advise(learned.tree, table, settings)
        tree, alpha, sizes, unpruned, judged = learned
        held_out_rows = settings.pruning in ("pre", "post") and X_val is None
        self._state = storage.Fitted(
            tree, _plain(params, settings), alpha, held_out_rows, target or name_of(y), sizes, unpruned, judged
        )
        return self

    def _tree_params(self) -> dict[str, Any]:
        """Those of cid3's own class, whatever a subclass adds."""
        return {name: getattr(self, name) for name in parameter_defaults(_ESTIMATORS[self._description.name])}

    @classmethod
    def from_dict(cls, tree: Any, feature_names: Sequence[Any] | None = None) -> Self:
        """A model from a nested dict. A dict holds no counts, so every leaf gets weight 1."""
        model = cls()
        params = model._tree_params()
        settings = check_parameters(cls._description, params)
        built = from_dict(tree, feature_names, cls._description)
        model._state = storage.Fitted(built, _plain(params, settings))
        return model

    def __getstate__(self) -> dict[str, Any]:
        attributes = dict(vars(self))
        state = attributes.pop("_state", None)
        document = None if state is None else storage.to_document(self._description.name, state)
        return {"attributes": attributes, "model": document}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Parameters added since the pickle was made take their defaults.
        defaults = {**parameter_defaults(_ESTIMATORS[self._description.name]), **self._defaults()}
        vars(self).update({name: value for name, value in defaults.items() if value is not inspect.Parameter.empty})
        vars(self).update(state["attributes"])
        if state["model"] is not None:
            try:
                self._state = _restore(state["model"])._state
            except ValueError as error:
                raise ValueError(f"The pickled model can't be loaded: {error}.") from None


class TreeClassifier(ClassifierMethods, TreeEstimator):
    """What the classifiers share."""


class ID3Classifier(StepMethods, TreeClassifier):
    """Quinlan's ID3, with numeric thresholds and missing values as in Zhou's Machine Learning, chapter 4.

    By default it splits on the highest information gain until the leaves are pure, and does not prune.
    docs/api.md describes the parameters, and docs/rules.md the exact tree that they give.
    """

    _description = Description(
        name="ID3Classifier",
        algorithm="id3",
        target="classes",
        criteria=("entropy", "gini", "gain_ratio"),
        branching="by value",
        gaps="shared",
        prunings=(None, "pre", "post", "pessimistic", "cost_complexity"),
        sized_by="errors",
        integers_as_categories=True,
    )

    def __init__(
        self,
        *,
        criterion: str = "entropy",
        max_depth: int | None = None,
        min_samples_split: float = 0,
        min_samples_leaf: float | None = None,
        min_weight_fraction_leaf: float = 0.0,
        min_gain: float = 0.0,
        categorical_features: str | Iterable[str | int] | None = None,
        class_priority: Sequence[Any] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        handle_unknown: str = "warn",
        pruning: str | None = None,
        confidence: float = 0.25,
        subtree_raising: bool = True,
        ccp_alpha: float | None = None,
        cv: Any = 5,
        validation_fraction: float = 0.25,
        random_state: int | np.random.RandomState | np.random.Generator | None = 0,
        n_jobs: int | None = 1,
        verbose: int = 0,
    ) -> None:
        _store_arguments(self, locals(), ID3Classifier)


class C45Classifier(StepMethods, TreeClassifier):
    """Quinlan's C4.5, release 8, growing the same tree as Weka's J48.

    It splits on gain ratio and prunes pessimistically, so its trees hold up on new rows. With
    group_values=True, categories that behave alike share a branch. docs/api.md describes the parameters,
    and docs/rules.md the exact tree that they give.
    """

    _description = Description(
        name="C45Classifier",
        algorithm="c45",
        target="classes",
        criteria=("c45",),
        branching="by value",
        gaps="shared",
        prunings=(None, "pre", "post", "pessimistic", "cost_complexity"),
        sized_by="errors",
        collapses=True,
        cuts_at_values=True,
        on_cluster=False,
    )

    def __init__(
        self,
        *,
        group_values: bool = False,
        max_depth: int | None = None,
        min_samples_leaf: float | None = None,
        min_weight_fraction_leaf: float = 0.0,
        categorical_features: str | Iterable[str | int] | None = None,
        class_priority: Sequence[Any] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        handle_unknown: str = "warn",
        pruning: str | None = "pessimistic",
        confidence: float = 0.25,
        subtree_raising: bool = True,
        ccp_alpha: float | None = None,
        cv: Any = 5,
        validation_fraction: float = 0.25,
        random_state: int | np.random.RandomState | np.random.Generator | None = 0,
        n_jobs: int | None = 1,
        verbose: int = 0,
    ) -> None:
        _store_arguments(self, locals(), C45Classifier)


class _CART(CARTMethods, TreeEstimator):
    """What the CART estimators share."""


class CARTClassifier(_CART, TreeClassifier):
    """Breiman's CART: two-way tests, a learned side for gaps, and a size chosen by cross-validation.

    With max_leaf_nodes it searches for the best tree of that size. docs/api.md describes the parameters,
    and docs/rules.md the exact tree that they give.
    In AdaBoost, set pruning=None: a tree that is pruned to one leaf ends the boosting early.
    """

    _description = Description(
        name="CARTClassifier",
        algorithm="cart",
        target="classes",
        criteria=("gini", "entropy", "log_loss"),
        branching="two-way",
        gaps="one side",
        prunings=(None, "cost_complexity"),
        sized_by="loss",
    )

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_leaf_nodes: int | None = None,
        lookahead: bool = True,
        charge: bool = True,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 5,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        monotonic_cst: Mapping[Any, int] | Sequence[int] | None = None,
        round_cuts: bool | Mapping[Any, float] = False,
        categorical_features: str | Iterable[str | int] | None = None,
        class_priority: Sequence[Any] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        costs: Mapping[tuple[Any, Any], float] | None = None,
        handle_unknown: str = "warn",
        pruning: str | None = "cost_complexity",
        ccp_alpha: float | None = None,
        cv: Any = 5,
        random_state: int | np.random.RandomState | np.random.Generator | None = 0,
        n_jobs: int | None = 1,
        verbose: int = 0,
    ) -> None:
        _store_arguments(self, locals(), CARTClassifier)


class RiskClassifier(_CART, TreeClassifier):
    """CART for two classes, grown to rank the rows by the rate of one of them: `rate_of`, or else the rarer.

    Its text, rules, pictures and report show that rate. docs/api.md describes the parameters, and docs/rules.md
    the exact tree that they give.
    """

    _description = replace(CARTClassifier._description, name="RiskClassifier", target="event", criteria=("entropy",))

    def __init__(
        self,
        *,
        rate_of: Any = None,
        max_leaf_nodes: int | None = None,
        lookahead: bool = True,
        charge: bool = True,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | None = None,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        monotonic_cst: Mapping[Any, int] | Sequence[int] | None = None,
        round_cuts: bool | Mapping[Any, float] = False,
        categorical_features: str | Iterable[str | int] | None = None,
        class_priority: Sequence[Any] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        costs: Mapping[tuple[Any, Any], float] | None = None,
        handle_unknown: str = "warn",
        pruning: str | None = "cost_complexity",
        ccp_alpha: float | None = None,
        cv: Any = 5,
        random_state: int | np.random.RandomState | np.random.Generator | None = 0,
        n_jobs: int | None = 1,
        verbose: int = 0,
    ) -> None:
        _store_arguments(self, locals(), RiskClassifier)


class CARTRegressor(RegressorMethods, _CART):
    """CART for a numeric target: it splits on squared error, and each leaf answers with its mean.

    docs/api.md describes the parameters, and docs/rules.md the exact tree that they give.
    In AdaBoost, set pruning=None: a tree that is pruned to one leaf ends the boosting early.
    """

    _description = replace(
        CARTClassifier._description, name="CARTRegressor", target="number", criteria=("squared_error",)
    )
    _estimator_type = "regressor"

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_leaf_nodes: int | None = None,
        lookahead: bool = True,
        charge: bool = True,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 2,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        monotonic_cst: Mapping[Any, int] | Sequence[int] | None = None,
        round_cuts: bool | Mapping[Any, float] = False,
        categorical_features: str | Iterable[str | int] | None = None,
        handle_unknown: str = "warn",
        pruning: str | None = "cost_complexity",
        ccp_alpha: float | None = None,
        cv: Any = 5,
        random_state: int | np.random.RandomState | np.random.Generator | None = 0,
        n_jobs: int | None = 1,
        verbose: int = 0,
    ) -> None:
        _store_arguments(self, locals(), CARTRegressor)


_ESTIMATORS: dict[str, type[TreeEstimator]] = {
    estimator._description.name: estimator
    for estimator in (ID3Classifier, C45Classifier, CARTClassifier, RiskClassifier, CARTRegressor)
}


def fit_with_report(
    model: TreeEstimator,
    X: Any,
    y: Any,
    weights: Any,
    report: Report | None,
    target: str | None = None,
    groups: Any = None,
) -> None:
    """`model.fit`, telling `report` how far it is. `target` names a y that has no name of its own."""
    model._fit(X, y, weights, report=report, target=target, groups=groups)


def folds_of(model: TreeEstimator, X: Any, y: Any, weights: Any, groups: Any, n_folds: int) -> list[Fold]:
    """Up to `n_folds` folds to judge the model on, dealt as its own are. Rows of weight 0 are in none."""
    return folds_to_judge(read_table(X), y, weights, groups, settings_of(model), n_folds)


def description_of(model: TreeEstimator | type[TreeEstimator]) -> Description:
    return model._description


def settings_of(model: TreeEstimator) -> Settings:
    """The model's parameters as they stand now, checked."""
    return check_parameters(model._description, model._tree_params())


def estimator_for(algorithm: Any) -> type[TreeClassifier]:
    classes: dict[str, type[TreeClassifier]]
    classes = {"id3": ID3Classifier, "c45": C45Classifier, "cart": CARTClassifier, "risk": RiskClassifier}
    return classes[one_of("algorithm", algorithm, tuple(classes))]


def _check_validation_rows(X_val: Any, y_val: Any, settings: Settings) -> None:
    if (X_val is None) != (y_val is None):
        raise ValueError("X_val and y_val go together: give both or neither.")
    if X_val is None or settings.pruning in ("pre", "post"):
        return
    if "post" not in settings.description.prunings:
        raise ValueError("CART cross-validates on the training rows. Leave X_val and y_val out.")
    raise ValueError(
        Message(
            InPython("X_val and y_val", "Validation rows"),
            " are used only by ",
            Option("pruning", "pre"),
            " and 'post', not by ",
            Option("pruning", settings.pruning),
            ". Change that, or leave them out.",
        )
    )


def _store_arguments(model: TreeEstimator, arguments: dict[str, Any], declared_by: type) -> None:
    """Unchecked, as scikit-learn requires: `fit` checks them."""
    for name in parameter_defaults(declared_by):
        setattr(model, name, arguments[name])


def _plain(params: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Checked parameters as built-in values that JSON can hold and the caller can no longer change."""
    plain = {}
    for name, value in params.items():
        if name == "random_state":
            value = settings.seed
        elif value is not None and type(value) not in (str, int, float, bool):
            value = value.item() if isinstance(value, np.generic) else getattr(settings, name, value)
        plain[name] = value
    return plain


def _restore(document: Any) -> TreeEstimator:
    name, state = storage.from_document(document)
    if name not in _ESTIMATORS:
        raise ValueError(f"there is no estimator {brief(name)}: it is damaged, or needs a newer cid3")
    model = _ESTIMATORS[name]()
    params = {**model.get_params(), **state.params}  # Those added since it was saved take their defaults.
    if unknown := sorted(params.keys() - model.get_params().keys(), key=str):
        raise ValueError(f"{name} has no parameter {brief(unknown[0])}: it is damaged, or needs a newer cid3")
    try:
        check_parameters(model._description, params)
    except ValueError as error:
        raise ValueError(f"it is damaged: {str(error).rstrip('.')}") from None
    described = model._description
    if (state.tree.is_two_way, state.tree.is_regression) != (described.is_two_way, described.is_regression):
        raise ValueError(f"it is damaged: its tree is not one that {name} grows")
    model.set_params(**params)._state = replace(state, params=params)
    return model


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote, as the estimator that wrote it.

    No code in the file is run, and a damaged one raises ValueError.
    """
    try:
        return _restore(storage.read_file(path))
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)!r} is not a cid3 model that can be loaded: {error}.") from None
