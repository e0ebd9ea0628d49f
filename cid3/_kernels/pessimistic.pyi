from cid3._kernels.columns import Columns
from cid3._kernels.nodes import LinkedTree
from cid3._typing import Floats, Ints, Mask

class Pruner:
    def __init__(
        self,
        tree: LinkedTree,
        columns: Columns,
        confidence: float,
        z: float,
        raising: bool,
        cutting: bool,
        has_gaps: bool,
    ) -> None: ...
    def prune(self, labels: Ints, weights: Floats | None, included: Mask | None) -> None: ...
