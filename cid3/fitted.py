"""What an estimator can do once it has a tree: predict, explain and export."""

import os
from typing import Any, ClassVar

import numpy as np

from cid3 import storage
from cid3._typing import Array, Floats
from cid3.errors import NotFittedError, as_in_sklearn
from cid3.explain.importance import feature_importances
from cid3.export import nested_dict, text
from cid3.parameters import check_handle_unknown, check_max_depth, thread_count
from cid3.predict import Options, Output, predict
from cid3.table import targets
from cid3.table.containers import read_table
from cid3.tree import Tree


class FittedTreeMethods:
    _name_in_file: ClassVar[str]
    _state: storage.Fitted
    handle_unknown: str
    n_jobs: int | None

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def _fitted(self) -> storage.Fitted:
        if "_state" not in vars(self):
            raise as_in_sklearn(NotFittedError)(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._state

    @property
    def tree_(self) -> Tree:
        """The tree, to walk node by node."""
        return self._fitted().tree

    @property
    def classes_(self) -> Array:
        """The labels in sorted order, which is the order of `predict_proba`'s columns."""
        return self.tree_.classes

    @property
    def n_features_in_(self) -> int:
        return len(self.tree_.schema.features)

    @property
    def feature_names_in_(self) -> Array:
        """The column names; x0, x1 and so on if the table had none."""
        return np.array(self.tree_.schema.names, dtype=object)

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the impurity that the tree removes. All 0 if it removes none."""
        return feature_importances(self.tree_, gini=self._fitted().params.get("criterion") == "gini")

    @property
    def ccp_alpha_(self) -> float | None:
        """The alpha that cost-complexity pruning used; None with any other pruning."""
        return self._fitted().ccp_alpha

    def get_depth(self) -> int:
        """The most tests on any path."""
        return int(self.tree_.depths[-1])

    def get_n_leaves(self) -> int:
        """The number of leaves that training rows reached."""
        return int(self.tree_.leaves_below[0])

    def predict(self, X: Any) -> Array:
        """The most probable label for each row."""
        return self.classes_.take(self._predict(X, "labels"))

    def predict_proba(self, X: Any) -> Floats:
        """Each row's class probabilities, in the order of `classes_`."""
        return self._predict(X, "proba")

    def apply(self, X: Any) -> Array:
        """For each row, the id of the node where its known values stop."""
        return self._predict(X, "nodes").astype(np.intp)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are predicted right."""
        predicted = self._predict(X, "labels")
        if len(predicted) == 0:
            raise ValueError("X has no rows, so there is nothing to score.")
        right = predicted == targets.labels_among(y, len(predicted), self.classes_)
        return float(np.average(right, weights=targets.read_weights(sample_weight, len(predicted))))

    def _predict(self, X: Any, output: Output) -> Array:
        return predict(self.tree_, read_table(X), output, self._predict_options())

    def _predict_options(self) -> Options:
        return Options(check_handle_unknown(self.handle_unknown), thread_count(self.n_jobs), type(self).__name__)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `cid3.load`. If that fails, an existing file is left as it was."""
        state, options = self._fitted(), self._predict_options()
        document = storage.to_document(self._name_in_file, state)
        # These two act when predicting, so they may have been changed since the fit.
        document["params"].update(handle_unknown=options.handle_unknown, n_jobs=self.n_jobs and int(self.n_jobs))
        storage.write_file(document, path)

    def to_dict(self, empty_branches: bool = True) -> Any:
        """The textbooks' {feature: {value: subtree or label}}; the bare label if the tree is one leaf."""
        return nested_dict.to_dict(self.tree_, empty_branches)

    def to_text(self, max_depth: int | None = None) -> str:
        """The tree as indented lines. A leaf shows its training weight and, after a slash, its errors."""
        return text.to_text(self.tree_, check_max_depth(max_depth))
