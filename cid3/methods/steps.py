"""What ID3 and C4.5 add: the decisions of pruning by validation rows, and why they lack CART's methods."""

from typing import Any, NoReturn

from cid3.errors import InPython, Message
from cid3.explain.pruning_steps import PruningSteps, pruning_steps
from cid3.methods.shared import TreeMethods


class StepMethods(TreeMethods):
    @property
    def pruning_steps_(self) -> PruningSteps | None:
        """Each decision of pruning="pre" or "post", with the validation accuracy. None if there were none."""
        return pruning_steps(self._fitted())

    def shap_values(self, X: Any) -> NoReturn:
        """Raise ValueError, as only a CART tree gives Shapley values. `explain` gives each row's path."""
        raise _needs_cart("shap_values")

    def to_onnx(self) -> NoReturn:
        """Raise ValueError, as only a CART tree can be written as ONNX."""
        raise _needs_cart("An ONNX tree")


def _needs_cart(subject: str) -> ValueError:
    return ValueError(
        Message(
            f"{subject} needs two-way tests that send each row one way, but ID3 and C4.5 have a branch for each "
            "value, and send a row with a gap down all of them. Fit ",
            InPython("a CARTClassifier", "with --algorithm cart"),
            " instead.",
        )
    )
