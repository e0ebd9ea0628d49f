"""How a fitted model is judged on a table: its report and its page."""

from contextlib import suppress
from typing import Any

from cid3._typing import Array
from cid3.display.nodes import rated_class
from cid3.errors import brief
from cid3.explain.evaluation import Evaluation, evaluate_tree
from cid3.explain.gains import Working
from cid3.export import html
from cid3.export.drift import Drift
from cid3.export.report import Findings, Report, report_of
from cid3.export.stability import Stability
from cid3.methods.shared import TreeMethods
from cid3.table.containers import read_table
from cid3.table.targets import name_of


class ReportMethods(TreeMethods):
    def _report(self, X: Any, y: Any, sample_weight: Any, rate_of: Any = None) -> Findings:
        state = self._fitted()
        if y is not None:
            return report_of([evaluation_of(self, X, y, sample_weight)], name_of(y) or state.target, rate_of)
        return Drift(state, read_table(X), sample_weight, self._predict_options(), rate_of)

    def to_html(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        report: Report | Drift | None = None,
        stability: Stability | None = None,
        rate_of: Any = None,
    ) -> str:
        """A self-contained page: tree, importances, rules and, given a table, its report and gain tables.

        `report` is a result of `evaluate`. One with labels takes the place of that table's, and one without joins it.
        `stability` is a result of `cid3.stability`. With `rate_of`, a class, the page shows its rate in place of
        labels, and leads with ranking and calibration, as a RiskClassifier's does unasked:

            model.to_html(X, y, report=model.evaluate(X_test, y_test), stability=cid3.stability(model, X, y))
        """
        if (X is None) != (y is None):
            raise ValueError("X and y go together: give both for a report and gain tables, or neither.")
        if not isinstance(report, Report | Drift | None):
            raise TypeError(f"report must be a result of evaluate; got {brief(report)}.")
        if not isinstance(stability, Stability | None):
            raise TypeError(f"stability must be a result of cid3.stability; got {brief(stability)}.")
        state = self._fitted()
        html.check_size(state.tree)
        drift, report = (report, None) if isinstance(report, Drift) else (None, report)
        shown = getattr(report, "rate_of", None)
        if rate_of is None and state.tree.notes.event is not None and shown in state.tree.labels:
            rate_of = shown
        if (rated := rated_class(state.tree, rate_of)) is not None:
            rate_of = state.tree.labels[rated]
            if report is not None and shown != rate_of:
                raise ValueError(f"The report does not show the page's rate. Give evaluate rate_of={brief(rate_of)}.")
        page = html.Page(repr(self), state.target, self.feature_importances_, report)
        page = page._replace(stability=stability, drift=drift, rate_of=rate_of)
        if X is None:
            return html.to_html(state.tree, page)
        source, options = read_table(X), self._predict_options()._replace(handle_unknown="ignore")
        trial, working = evaluate_tree(state.tree, source, y, sample_weight, options), None
        # The table is sound, so this fails only for a taught tree, or for values that the fit never met.
        with suppress(ValueError):
            working = Working(state, self._fitted_settings(), source, y, sample_weight, options.owner, warns=False)
        page = page._replace(trial=trial, working=working, target=state.target or name_of(y))
        return html.to_html(state.tree, page)


def evaluation_of(model: TreeMethods, X: Any, y: Any, weights: Any, classes: Array | None = None) -> Evaluation:
    """What a report is made from. `classes` are those of all the folds, if this is one of several."""
    return evaluate_tree(model.tree_, read_table(X), y, weights, model._predict_options(), classes)
