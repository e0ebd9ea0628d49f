from cid3._native.runtime import Columns
from cid3._typing import Array, Floats, Ints, Mask

class RecordLayout:
    def __init__(
        self, columns: Columns, ranked: list[Floats | None], ways: Array, n_classes: int, numeric_target: bool
    ) -> None: ...
    @property
    def listed(self) -> list[int]: ...
    @property
    def n_counts(self) -> int: ...

class Root:
    def __init__(
        self,
        layout: RecordLayout,
        labels: Ints,
        targets: Floats | None,
        weights: Floats | None,
        included: Mask | None,
    ) -> None: ...
    def fill_records(self, start: int, stop: int) -> None: ...
    def fill_list(self, feature: int, sorted_rows: Array, has_ties: bool) -> None: ...
