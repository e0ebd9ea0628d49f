from typing import Any

from cid3._native.runtime import StopSignal
from cid3._typing import Array, Floats

def fill_shares(tour: Any, sides: Array, shares: Floats, signal: StopSignal) -> None: ...
