"""What only CART can do: be cut to other sizes, give Shapley values, and be written as ONNX."""

import copy
import math
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, NamedTuple, Self

import numpy as np

from cid3.display.tables import Printable, TextTable
from cid3.errors import whole_number
from cid3.explain.shapley import ShapValues, shap_values
from cid3.fit.cost_complexity import alpha_margin, pruned_at, pruning_table, with_alphas
from cid3.methods.shared import TreeMethods
from cid3.model.storage import PruningRow, Unpruned
from cid3.table.containers import read_table


class Size(NamedTuple):
    """The errors are mean squared errors; for classes, Brier scores. `cv_error` is NaN if no folds were drawn."""

    leaves: int
    alpha: float
    training_error: float
    cv_error: float


class PruningTable(Printable, list[Size]):
    """A list of sizes, the largest first, that prints as a table."""

    _error = "training error"

    def _parts(self) -> list[str | TextTable]:
        rows = [[str(size.leaves), *("" if x != x else f"{x:.5g}" for x in size[1:])] for size in self]
        return [TextTable("", [["leaves", "alpha", self._error, "cv error"], *rows], ">>>>")]


class CARTMethods(TreeMethods):
    @property
    def pruning_table_(self) -> PruningTable:
        """Each size that pruning can give, with its alpha and its training and cross-validated errors."""
        sizes = PruningTable(Size(*row[:3], math.nan if row[3] is None else row[3]) for row in self._sizes()[1])
        if self.tree_.notes.teaching is not None:
            sizes._error = "error against the teacher"
        return sizes

    @property
    def fidelity_(self) -> float | None:
        """The R² of the tree's answers against its teacher's; None without a teacher, or once `prune` has cut it."""
        teaching = self.tree_.notes.teaching
        return None if teaching is None else teaching.fidelity

    def prune(self, max_leaf_nodes: int) -> Self:
        """A new model with the largest size in `pruning_table_` that has at most so many leaves."""
        n_leaves = whole_number("max_leaf_nodes", max_leaf_nodes, 1)
        state, (grown, sizes) = self._fitted(), self._sizes()
        if n_leaves < sizes[-1][0]:
            raise ValueError(
                f"The tests that top fixed have {sizes[-1][0]} leaves, so the tree can't be cut to {n_leaves}."
            )
        size = next(number for number, row in enumerate(sizes) if row[0] <= n_leaves)
        # A size holds up to the next one's alpha, whatever margin the fit had for ties.
        alpha, next_alpha = sizes[size][1], sizes[size + 1][1] if size + 1 < len(sizes) else math.inf
        tree = state.tree.with_arrays(pruned_at(grown, math.nextafter(next_alpha, 0), 0).arrays)
        # So that a clone, as in cross_val_score, grows a tree of this size and not of the old one.
        params = state.params
        was_pruned = params["ccp_alpha"] is not None or (params["pruning"] and not params["max_leaf_nodes"])
        if (teaching := tree.notes.teaching) is not None:
            was_pruned = False  # Its alphas are not those of a plain fit.
            if tree.n_nodes != state.tree.n_nodes:
                tree = tree.with_notes(teaching=teaching._replace(fidelity=None))
        changed = {"ccp_alpha": alpha} if was_pruned else {"max_leaf_nodes": tree.n_leaves}
        model = copy.copy(self)
        vars(model).update(changed)
        model._state = replace(
            state, tree=tree, params=params | changed, ccp_alpha=alpha, pruning_table=sizes, unpruned=grown
        )
        return model

    def shap_values(self, X: Any) -> ShapValues:
        """Give each column its exact Shapley share of each row's probabilities or mean, as `shap.TreeExplainer` does.

        X is a table as `predict` takes it. `base_values` plus a row's `values`, summed over columns, is its answer.

            shap.plots.waterfall(shap.Explanation(**model.shap_values(X)._asdict())[0, :, 1])  # row 0, class 1
        """
        return shap_values(self.tree_, read_table(X), self._predict_options())

    def to_onnx(self) -> bytes:
        """Write the tree as an ONNX model, which gives `predict`'s answers in Java, C# or a browser.

        Each tested column is an input of shape (rows, 1): doubles with NaN for a gap, or text with "<missing>".
        Dates are microseconds since 1970. The outputs are "label" and "probabilities", or "mean", and then "leaf".

            Path("tree.onnx").write_bytes(model.to_onnx())
        """
        tree = self.tree_
        if find_spec("onnx") is None:
            raise ImportError("Writing ONNX needs the onnx package: run `pip install 'cid3[onnx]'`.")
        from cid3.export.onnx_model import to_onnx

        return to_onnx(tree)

    def _sizes(self) -> tuple[Unpruned, list[PruningRow]]:
        """A fit that did not prune leaves these to be worked out from its tree."""
        state = self._fitted()
        gini, arrays = self._fitted_settings().criterion != "entropy", state.tree.arrays
        if state.unpruned is not None and state.pruning_table:
            return state.unpruned, state.pruning_table
        grown = with_alphas(arrays, np.zeros(state.tree.n_nodes), gini, state.tree.weights.item(0), charged=False)
        return grown, pruning_table(grown, alpha_margin(arrays, gini))
