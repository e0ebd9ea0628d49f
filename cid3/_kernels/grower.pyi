from cid3._kernels.nodes import LinkedTree
from cid3._kernels.root import Root
from cid3._kernels.runtime import StopSignal
from cid3.fit.builder import Rules

class Batch:
    def __bool__(self) -> bool: ...
    def give_half(self) -> Batch: ...

class Grower:
    def __init__(
        self,
        root: Root,
        tree: LinkedTree,
        thread: int,
        rules: Rules,
        stop: StopSignal,
        vector: bool,
        wave_items: int,
    ) -> None: ...
    @property
    def settled(self) -> float: ...
    def open_root(self) -> Batch: ...
    def advance(self, batch: Batch, n_cells: int) -> None: ...
    def score_root(
        self,
    ) -> tuple[int | None, list[tuple[float, float, float, float, list[list[int]] | None, int]]]: ...
