"""Asks a teacher, which is any fitted model, about rows, and checks its answers."""

from typing import Any

import numpy as np

from cid3._typing import Array, Floats
from cid3.errors import NotFittedError, as_in_sklearn, some
from cid3.table.targets import MAX_TARGET

SUM_SLACK = 0.01  # Rounded probabilities may miss a sum of 1 by this much.


class Teacher:
    """Wraps a fitted model: one with `predict` or, given `classes`, with `predict_proba` and the same `classes_`."""

    def __init__(self, model: Any, classes: Array | None) -> None:
        self.name = type(model).__name__
        self._subject = f"The teacher, a {self.name},"
        method = "predict" if classes is None else "predict_proba"
        if isinstance(model, type) or not callable(getattr(model, method, None)):
            raise TypeError(f"teacher must be a fitted model with a {method} method; got a {self.name}.")
        self._ask, own = getattr(model, method), getattr(model, "classes_", None)
        self._columns: list[int] | None = None
        if classes is None:
            if own is not None:
                raise ValueError(f"{self._subject} predicts classes. Give a regressor, or fit CARTClassifier.")
            return
        if own is None:
            raise as_in_sklearn(NotFittedError)(f"{self._subject} has no classes_, so it is not fitted. Fit it first.")
        own, wanted = np.asarray(own, object).ravel().tolist(), classes.tolist()
        column_of = {label: column for column, label in enumerate(own)}
        if len(own) != len(wanted) or column_of.keys() != set(wanted):
            raise ValueError(
                f"{self._subject} has the classes {some(own, 10)}, but y has {some(wanted, 10)}. Fit it on the "
                "same labels."
            )
        self._columns = [column_of[label] for label in wanted]

    def answers(self, rows: Any, n_rows: int) -> Floats:
        """Return the teacher's answer for each row: a number, or probabilities in the order of the tree's classes."""
        try:
            given = self._ask(rows)
        except Exception as error:
            if "NotFitted" in type(error).__name__:
                raise as_in_sklearn(NotFittedError)(f"{self._subject} is not fitted. Fit it first.") from error
            error.add_note("The teacher raised this. It must take the columns of X, with their values in any mix.")
            raise
        try:
            answers = np.asarray(given, np.float64)
        except (TypeError, ValueError):
            raise ValueError(f"{self._subject} must answer with numbers, in an array of one shape.") from None
        shape = (n_rows,) if self._columns is None else (n_rows, len(self._columns))
        if answers.shape != shape and (self._columns is not None or answers.shape != (n_rows, 1)):
            raise ValueError(f"{self._subject} answered {n_rows:,} rows with the shape {answers.shape}, not {shape}.")
        if (bad := ~(np.abs(answers) <= MAX_TARGET)).any():
            raise ValueError(
                f"{self._subject} answered with NaN, or an infinite or huge number ({answers[bad][0]}). It must "
                "have a finite answer for X's values in any mix, gaps included."
            )
        if self._columns is None:
            return answers.reshape(-1, 1)
        sums = answers.sum(axis=1, keepdims=True)
        if (bad := (answers < 0).any(axis=1) | (np.abs(sums[:, 0] - 1) > SUM_SLACK)).any():
            raise ValueError(
                f"{self._subject} answered {some(answers[bad.argmax()].tolist())} for a row, but probabilities "
                "can't be negative and must add up to 1."
            )
        return np.asarray(answers[:, self._columns] / sums)
