"""What every estimator can do once it has a tree: route rows, explain and export."""

import copy
import os
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self, cast, overload

import numpy as np

from cid3._typing import Array, Floats, Name
from cid3.display.nodes import class_number
from cid3.errors import NotFittedError, as_in_sklearn
from cid3.explain.gains import GainTable, Working, feature_importances
from cid3.explain.one_feature import FeatureWorking
from cid3.explain.paths import Explanation, explain
from cid3.export import dot, nested_dict, plot, python, rules, svg, text
from cid3.export.picture import View
from cid3.fit.monotone import warn_if_out_of_order
from cid3.fit.recount import recount
from cid3.fit.traversal import send_down
from cid3.model import storage
from cid3.model.description import Description
from cid3.model.parameters import Settings, check_handle_unknown, check_max_depth, check_parameters, thread_count
from cid3.model.prediction import Output, PredictOptions, predict
from cid3.table.containers import is_partitioned, read_table
from cid3.table.targets import name_of
from cid3.tree import Node, Tree


class TreeMethods:
    _description: ClassVar[Description]
    _state: storage.Fitted
    handle_unknown: str
    n_jobs: int | None

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def _fitted(self) -> storage.Fitted:
        if "_state" not in vars(self):
            raise as_in_sklearn(NotFittedError)(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._state

    def _fitted_settings(self) -> Settings:
        """The parameters as they were in the fit."""
        return check_parameters(self._description, self._fitted().params)

    @property
    def tree_(self) -> Tree:
        """The tree, to walk node by node."""
        return self._fitted().tree

    @property
    def n_features_in_(self) -> int:
        return len(self.tree_.schema.features)

    @property
    def feature_names_in_(self) -> Array:
        """The column names. If the table had none, CART lacks this, as scikit-learn does, and others say x0, x1…"""
        schema = self.tree_.schema
        are_text = schema.origin != "positions" and all(isinstance(name, str) for name in schema.names)
        if self._description.is_two_way and not are_text:
            raise AttributeError(f"This {type(self).__name__} was fitted on columns without names.")
        return np.array(schema.names, dtype=object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: Any) -> None:
        # shap sets None so that it may pass bare arrays, which a model takes in any case.
        if names is not None and list(names) != list(self.tree_.schema.names):
            raise ValueError("A tree keeps its columns' names. To change them, fit again with feature_names.")

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the impurity that the tree removes. All 0 if it removes none."""
        return feature_importances(self.tree_, self._fitted_settings().criterion)

    @property
    def ccp_alpha_(self) -> float | None:
        """The alpha that cost-complexity pruning used; None with any other pruning."""
        return self._fitted().ccp_alpha

    def get_depth(self) -> int:
        """The most tests on any path."""
        return self.tree_.depth

    def get_n_leaves(self) -> int:
        """The number of leaves that training rows reached."""
        return self.tree_.n_leaves

    def apply(self, X: Any) -> Array:
        """For each row, the id of the node where its known values stop."""
        return self._predict_lazily(X, "nodes") if is_partitioned(X) else self._predict(X, "nodes").astype(np.intp)

    def _predict(self, X: Any, output: Output) -> Array:
        return predict(self.tree_, read_table(X), output, self._predict_options())

    def _predict_lazily(self, X: Any, answer: Literal["nodes", "predictions", "proba"]) -> Array:
        from cid3.cluster.prediction import predict_lazily

        return cast(Array, predict_lazily(self.tree_, X, answer, self._predict_options(), self._state.target))

    def _score_partitions(self, X: Any, y: Any, sample_weight: Any) -> float:
        from cid3.cluster.scoring import score_partitions

        return score_partitions(self.tree_, X, y, sample_weight, self._predict_options())

    def _predict_options(self) -> PredictOptions:
        return PredictOptions(check_handle_unknown(self.handle_unknown), thread_count(self.n_jobs), type(self).__name__)

    def recount(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A new model with the same tests, and these rows' counts. `class_weight` is not applied."""
        state = self._fitted()
        tree = recount(state.tree, read_table(X), y, sample_weight, self._predict_options())
        if self._description.ranks_event and tree.notes.event is None and len(tree.labels) == 2:
            # A tree from a nested dict learns only now which class is the rarer.
            rarer = int(tree.counts[0, 1] <= tree.counts[0, 0])
            tree = tree.with_notes(event=class_number(tree, "rate_of", vars(self)["rate_of"], rarer))
        warn_if_out_of_order(tree, self._fitted_settings())
        unweighted = {"class_weight": None} if "class_weight" in state.params else {}
        model = copy.deepcopy(self)
        vars(model).update(unweighted)
        # What the fit noted of its own rows, such as the pruning table, is left behind.
        model._state = storage.Fitted(
            tree, state.params | unweighted, state.ccp_alpha, target=name_of(y) or state.target, formats=state.formats
        )
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `cid3.load`. If that fails, an existing file is left as it was."""
        state, options = self._fitted(), self._predict_options()
        document = storage.to_document(self._description.name, state)
        # These two act when predicting, so they may have been changed since the fit.
        document["params"].update(handle_unknown=options.handle_unknown, n_jobs=self.n_jobs and int(self.n_jobs))
        storage.write_file(document, path)

    def to_dict(self, empty_branches: bool = True, *, proba_of: Any = None) -> Any:
        """The textbooks' {feature: {value: subtree or label}}; the bare label if the tree is one leaf.

        With `proba_of="bad"`, that class's probability stands in place of each label.
        """
        return nested_dict.to_dict(self.tree_, empty_branches, proba_of)

    def to_text(self, max_depth: int | None = None, *, rate_of: Any = None) -> str:
        """The tree as indented lines. A leaf shows its training weight and, after a slash, its errors.

        With `rate_of="bad"`, and unasked for a RiskClassifier, it shows a rate: `2.0% bad (4 of 200)`.
        """
        return text.to_text(self.tree_, check_max_depth(max_depth), rate_of)

    @overload
    def gain_table(
        self, X: Any, y: Any, node: int | Node = 0, sample_weight: Any = None, *, feature: None = None
    ) -> GainTable: ...
    @overload
    def gain_table(
        self, X: Any, y: Any, node: int | Node = 0, sample_weight: Any = None, *, feature: Name
    ) -> FeatureWorking: ...
    def gain_table(
        self, X: Any, y: Any, node: int | Node = 0, sample_weight: Any = None, *, feature: Name | None = None
    ) -> GainTable | FeatureWorking:
        """Every feature's gain at a node, given the table and the weights that the model was fitted on.

        With `feature`, the working behind that one row: its branches' counts and impurities, and every cut.
        """
        id = self.tree_.node(node.id if isinstance(node, Node) else node).id
        return self._working(X, y, sample_weight).table_at(id, feature)

    def _working(self, X: Any, y: Any, sample_weight: Any) -> Working:
        return Working(self._fitted(), self._fitted_settings(), read_table(X), y, sample_weight, type(self).__name__)

    def explain(self, X: Any) -> list[Explanation]:
        """For each row: the conditions it met, the training rows behind its answer, and the probabilities."""
        return explain(self.tree_, read_table(X), self._predict_options())

    def to_rules(self, *, rate_of: Any = None) -> rules.Rules:
        """If-then rules that give `predict`'s answers: for every row under CART, otherwise for complete ones.

        With `rate_of="bad"`, and unasked for a RiskClassifier, each leaf has its own rule, with a `rate`.
        """
        return rules.to_rules(self.tree_, rate_of)

    def to_python(self, proba_of: Any = None) -> str:
        """The source of a function `predict(row)` that answers for one dict, and needs only Python.

        It returns what `predict` does or, with `proba_of="bad"`, that class's probability.
        """
        return python.to_python(self.tree_, self._predict_options().handle_unknown, proba_of)

    def to_svg(self, max_depth: int | None = None, *, orientation: str | None = None, rate_of: Any = None) -> str:
        """A picture. Without `max_depth`, a large tree is cut where it can still be read.

        `orientation` is "top-down" or "left-right". `rate_of` is a class whose share every box is to show,
        by default a RiskClassifier's event.
        """
        return svg.to_svg(self.tree_, max_depth, orientation, rate_of)

    def to_dot(self, max_depth: int | None = None, *, orientation: str | None = None, rate_of: Any = None) -> str:
        """A graph for Graphviz. Without `max_depth`, a large tree is cut where dot can still lay it out."""
        return dot.to_dot(self.tree_, View(max_depth, orientation, rate_of))

    def plot(
        self, ax: Any = None, *, max_depth: int | None = None, orientation: str | None = None, rate_of: Any = None
    ) -> Any:
        """Draw `to_svg`'s picture on matplotlib axes, or on a new figure of its own size. Returns the axes."""
        return plot.plot(self.tree_, View(max_depth, orientation, rate_of), ax)

    def _repr_svg_(self) -> str | None:
        return self.to_svg() if self.__sklearn_is_fitted__() else None


def root_gain_table(
    model: TreeMethods, X: Any, y: Any, weights: Any, feature: Name | None = None
) -> GainTable | FeatureWorking:
    """The root's gain table with the search's own choice, whatever limits and pruning made of it."""
    return model._working(X, y, weights).table_at(0, feature, as_grown=True)


def picture_file(
    model: TreeMethods,
    file_format: str,
    max_depth: int | None = None,
    orientation: str | None = None,
    rate_of: Any = None,
) -> bytes:
    """`plot`'s picture as a "png" or a "pdf"."""
    return plot.file_content(model.tree_, View(max_depth, orientation, rate_of), file_format)


def reasons(model: TreeMethods, X: Any) -> tuple[Array, list[str]]:
    """Each row's place in a list of rules, and that list."""
    return rules.reasons(model.tree_, send_down(model.tree_, read_table(X), model._predict_options()))


def target_of(model: TreeMethods) -> str | None:
    return model._fitted().target


def formats_of(model: TreeMethods) -> dict[str, str]:
    """How the file that the command fitted the model on wrote its dates and amounts, by column."""
    return model._fitted().formats or {}


def keep_formats(model: TreeMethods, formats: dict[str, str]) -> None:
    model._state = replace(model._fitted(), formats=formats or None)
