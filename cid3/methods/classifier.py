"""What a fitted classifier adds: classes, probabilities and accuracy."""

from collections.abc import Mapping
from typing import Any, overload

import numpy as np

from cid3._typing import Array, Floats
from cid3.export import sql
from cid3.export.drift import Drift
from cid3.export.report import ClassReport
from cid3.methods.reports import ReportMethods
from cid3.table import targets
from cid3.table.containers import is_partitioned


class ClassifierMethods(ReportMethods):
    @property
    def classes_(self) -> Array:
        """The labels in sorted order, which is the order of `predict_proba`'s columns."""
        return self.tree_.classes

    def predict(self, X: Any) -> Array:
        """The most probable label for each row or, with `costs`, the one of least expected cost."""
        if is_partitioned(X):
            return self._predict_lazily(X, "predictions")
        return self.tree_.classes.take(self._predict(X, "labels"))

    def predict_proba(self, X: Any) -> Floats:
        """Each row's class probabilities, in the order of `classes_`."""
        if is_partitioned(X):
            return self._predict_lazily(X, "proba")
        return self._predict(X, "proba")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are predicted right."""
        if is_partitioned(X):
            return self._score_partitions(X, y, sample_weight)
        predicted = self._predict(X, "labels")
        if len(predicted) == 0:
            raise ValueError("X has no rows, so there is nothing to score.")
        right = predicted == targets.labels_to_score(y, len(predicted), self.classes_)
        return float(np.average(right, weights=targets.read_weights(sample_weight, len(predicted))))

    @overload
    def evaluate(self, X: Any, y: None = None, sample_weight: Any = None, *, rate_of: Any = None) -> Drift: ...
    @overload
    def evaluate(self, X: Any, y: Any, sample_weight: Any = None, *, rate_of: Any = None) -> ClassReport: ...
    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None, *, rate_of: Any = None) -> Any:
        """A report with `accuracy`, `baseline`, `auc`, `brier` and `leaves`, which prints and shows in a notebook.

        `rate_of` is the class whose rate the leaves and the curves show. Of two, the rarer is the default.
        Without y, the report compares the rows with the training rows, as in `model.evaluate(X_new).psi`.
        """
        return self._report(X, y, sample_weight, rate_of)

    def to_sql(
        self, dialect: str, proba_of: Any = None, *, types: Mapping[Any, str] | None = None, leaf: bool = False
    ) -> str:
        """An expression for the label, or for the probability of the class `proba_of`.

        `dialect` is "sqlite", "duckdb", "postgresql" or "spark". Use it as SELECT <expression> FROM t.
        `types` gives columns' SQL types, as {"age": "INTEGER"}, which makes the expression plainer.
        With `leaf=True` it gives the node's id, as `apply` does.
        """
        return sql.to_sql(self.tree_, dialect, proba_of, types, leaf=leaf)


def class_numbers(model: ClassifierMethods, X: Any) -> Array:
    """`predict`'s answers as positions in `classes_`."""
    return model._predict(X, "labels")
