"""What ID3 and C4.5 add: the decisions of pruning by validation rows."""

from cid3.explain.pruning_steps import PruningSteps, pruning_steps
from cid3.methods.shared import TreeMethods


class StepMethods(TreeMethods):
    @property
    def pruning_steps_(self) -> PruningSteps | None:
        """Each decision of pruning="pre" or "post", with the validation accuracy. None if there were none."""
        return pruning_steps(self._fitted())
