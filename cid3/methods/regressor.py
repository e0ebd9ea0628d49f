"""What a fitted regressor adds: numbers for answers, and R²."""

from collections.abc import Mapping
from typing import Any, overload

from cid3._typing import Floats
from cid3.explain.scores import r_squared
from cid3.export import sql
from cid3.export.drift import Drift
from cid3.export.report import NumberReport
from cid3.methods.reports import ReportMethods
from cid3.table import targets
from cid3.table.containers import is_partitioned


class RegressorMethods(ReportMethods):
    def predict(self, X: Any) -> Floats:
        """For each row, the mean of the training targets in its leaf."""
        if is_partitioned(X):
            return self._predict_lazily(X, "predictions")
        return self.tree_.means.take(self._predict(X, "nodes"))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²: the share of y's variance that the tree explains. A constant y scores 1 if met, otherwise 0."""
        if is_partitioned(X):
            return self._score_partitions(X, y, sample_weight)
        predicted = self.predict(X)
        if len(predicted) == 0:
            raise ValueError("X has no rows, so there is nothing to score.")
        actual = targets.read_numbers(y, len(predicted))
        return r_squared(actual, predicted, targets.read_weights(sample_weight, len(predicted)))

    @overload
    def evaluate(self, X: Any, y: None = None, sample_weight: Any = None) -> Drift: ...
    @overload
    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> NumberReport: ...
    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """A report with `r2`, `rmse`, `mae` and `leaves`, which prints and shows in a notebook.

        Without y, the report compares the rows with the training rows, as in `model.evaluate(X_new).psi`.
        """
        return self._report(X, y, sample_weight)

    def to_sql(self, dialect: str, *, types: Mapping[Any, str] | None = None, leaf: bool = False) -> str:
        """An expression for the predicted number.

        `dialect` is "sqlite", "duckdb", "postgresql" or "spark". Use it as SELECT <expression> FROM t.
        `types` gives columns' SQL types, as {"age": "INTEGER"}, which makes the expression plainer.
        With `leaf=True` it gives the node's id, as `apply` does.
        """
        return sql.to_sql(self.tree_, dialect, None, types, leaf=leaf)
