from cid3._kernels.columns import Columns
from cid3._kernels.jumps import JumpTable
from cid3._kernels.runtime import StopSignal
from cid3._typing import Array, Floats, Ints
from cid3.tree import TreeArrays

class Router:
    def __init__(self, arrays: TreeArrays, arities: Ints, priority: Ints) -> None: ...
    @property
    def labels(self) -> Ints: ...
    def route(
        self,
        table: Columns,
        jumps: JumpTable | None,
        start: int,
        stop: int,
        signal: StopSignal,
        nodes: Ints | None,
        labels: Array | None,
        proba: Floats | None,
    ) -> None: ...
    def judge(
        self, table: Columns, rows: Array, labels: Ints, weights: Floats | None, signal: StopSignal
    ) -> tuple[Floats, Floats]: ...
