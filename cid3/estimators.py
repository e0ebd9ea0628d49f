"""ID3Classifier and C45Classifier: parameters in, the stages of a fit called in order."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from cid3.errors import brief
from cid3.export.nested_dict import from_dict
from cid3.fit.stages import learn
from cid3.methods.fitted import FittedTreeMethods
from cid3.model import storage
from cid3.model.parameters import Settings, check_parameters
from cid3.model.sklearn_protocol import SklearnClassifier, parameter_defaults
from cid3.runtime.progress import LineReport, Report, silent
from cid3.table.containers import read_table
from cid3.table.training import training_table, validation_rows


class TreeClassifier(FittedTreeMethods, SklearnClassifier):
    """What the two estimators share."""

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        feature_names: Sequence[Any] | None = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Learn the tree. If this fails, the earlier tree stays.

        X is a pandas or polars frame, a pyarrow table, a dict of columns, a list of dicts, a list of rows or
        a 2-D array. A row of weight 3 counts as three rows. X_val and y_val are the validation rows for
        pruning="pre" or "post".
        """
        return self._fit(X, y, sample_weight, feature_names, X_val, y_val, None)

    def _fit(
        self, X: Any, y: Any, weights: Any, names: Any, X_val: Any, y_val: Any, report: Report | None
    ) -> Self:
        params = self._tree_params()
        settings = check_parameters(params)
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val go together: give both or neither.")
        validates = settings.pruning in ("pre", "post")
        if X_val is not None and not validates:
            raise ValueError(
                f"X_val and y_val are used only by pruning='pre' and 'post', but pruning={settings.pruning!r}. "
                "Change pruning, or leave them out."
            )
        report = report or (LineReport() if settings.verbose else silent)
        report("encoding", 0.0)
        table = training_table(read_table(X, names), y, weights, settings)
        validation = (
            None if X_val is None else validation_rows(read_table(X_val), y_val, table, type(self).__name__)
        )
        tree, alpha = learn(table, settings, validation, report)
        self._state = storage.Fitted(tree, _plain(params, settings), alpha, validates and X_val is None)
        return self

    def _tree_params(self) -> dict[str, Any]:
        """Those of cid3's own class, whatever a subclass adds."""
        return {name: getattr(self, name) for name in parameter_defaults(_ESTIMATORS[self._name_in_file])}

    @classmethod
    def from_dict(cls, tree: Any, feature_names: Sequence[Any] | None = None) -> Self:
        """A model from a nested dict. A dict holds no counts, so every leaf gets weight 1."""
        model = cls()
        params = model._tree_params()
        model._state = storage.Fitted(
            from_dict(tree, feature_names), _plain(params, check_parameters(params))
        )
        return model

    def __getstate__(self) -> dict[str, Any]:
        attributes = dict(vars(self))
        state = attributes.pop("_state", None)
        document = None if state is None else storage.to_document(self._name_in_file, state)
        return {"attributes": attributes, "model": document}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Parameters added since the pickle was made take their defaults.
        vars(self).update(parameter_defaults(_ESTIMATORS[self._name_in_file]), **state["attributes"])
        if state["model"] is not None:
            try:
                self._state = _restore(state["model"])._state
            except ValueError as error:
                raise ValueError(f"The pickled model can't be loaded: {error}.") from None


class ID3Classifier(TreeClassifier):
    """Quinlan's ID3, with numeric thresholds and missing values as in Zhou's Machine Learning, chapter 4.

    By default it splits on the highest information gain until the leaves are pure, and does not prune.
    docs/api.md describes the parameters, and docs/rules.md the exact tree that they give.
    """

    _name_in_file = "ID3Classifier"

    def __init__(
        self,
        *,
        criterion: str = "entropy",
        max_depth: int | None = None,
        min_samples_split: float = 0,
        min_samples_leaf: float | None = None,
        min_weight_fraction_leaf: float = 0.0,
        min_gain: float = 0.0,
        categorical_features: str | Sequence[str | int] | None = None,
        class_priority: Sequence[Any] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        handle_unknown: str = "warn",
        pruning: str | None = None,
        confidence: float = 0.25,
        subtree_raising: bool = True,
        ccp_alpha: float | None = None,
        cv: int = 5,
        validation_fraction: float = 0.25,
        random_state: int | np.random.RandomState | np.random.Generator | None = 0,
        n_jobs: int | None = 1,
        verbose: int = 0,
    ) -> None:
        _store_arguments(self, locals(), ID3Classifier)


class C45Classifier(TreeClassifier):
    """Quinlan's C4.5, release 8, growing the same tree as Weka's J48.

    It splits on gain ratio and prunes pessimistically, so its trees hold up on new rows. With
    group_values=True, categories that behave alike share a branch. docs/api.md describes the parameters,
    and docs/rules.md the exact tree that they give.
    """

    _name_in_file = "C45Classifier"

    def __init__(
        self,
        *,
        group_values: bool = False,
        max_depth: int | None = None,
        min_samples_leaf: float | None = None,
        min_weight_fraction_leaf: float = 0.0,
        categorical_features: str | Sequence[str | int] | None = None,
        class_priority: Sequence[Any] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        handle_unknown: str = "warn",
        pruning: str | None = "pessimistic",
        confidence: float = 0.25,
        subtree_raising: bool = True,
        ccp_alpha: float | None = None,
        cv: int = 5,
        validation_fraction: float = 0.25,
        random_state: int | np.random.RandomState | np.random.Generator | None = 0,
        n_jobs: int | None = 1,
        verbose: int = 0,
    ) -> None:
        _store_arguments(self, locals(), C45Classifier)


_ESTIMATORS: dict[str, type[TreeClassifier]] = {
    "ID3Classifier": ID3Classifier,
    "C45Classifier": C45Classifier,
}


def fit_with_report(model: TreeClassifier, X: Any, y: Any, weights: Any, report: Report | None) -> None:
    """`model.fit`, telling `report` how far it is."""
    model._fit(X, y, weights, None, None, None, report)


def estimator_for(algorithm: Any) -> type[TreeClassifier]:
    if algorithm not in ("id3", "c45"):
        raise ValueError(f"algorithm must be 'id3' or 'c45'; got {brief(algorithm)}.")
    return ID3Classifier if algorithm == "id3" else C45Classifier


def _store_arguments(model: TreeClassifier, arguments: dict[str, Any], declared_by: type) -> None:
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


def _restore(document: Any) -> TreeClassifier:
    name, state = storage.from_document(document)
    if name not in _ESTIMATORS:
        raise ValueError(f"it is damaged: there is no estimator {brief(name)}")
    model = _ESTIMATORS[name]()
    try:
        if state.params.keys() != model.get_params().keys():
            raise ValueError(f"its parameters are not those of {name}")
        check_parameters(state.params)
    except ValueError as error:
        raise ValueError(f"it is damaged: {str(error).rstrip('.')}") from None
    model.set_params(**state.params)._state = state
    return model


def load(path: str | os.PathLike[str]) -> TreeClassifier:
    """Read a model that `save` wrote. No code in the file is run, and a damaged one raises ValueError."""
    try:
        return _restore(storage.read_file(path))
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)!r} is not a cid3 model that can be loaded: {error}.") from None
