"""How a long fit says where it is."""

import sys
import time
from collections.abc import Callable
from typing import TypeAlias

# Called with a stage's name and the share of it that is done, from any of the fit's threads.
Report: TypeAlias = Callable[[str, float], None]


def silent(stage: str, done: float) -> None:
    """Report nothing."""


class LineReport:
    """Writes a line to standard error at each new stage, and at each tenth of a slow one."""

    def __init__(self) -> None:
        self._started = self._written = time.monotonic()
        self._last = ("", 0)

    def __call__(self, stage: str, done: float) -> None:
        now, step = time.monotonic(), (stage, int(done * 10))
        if stage != self._last[0] or (step != self._last and (done >= 1 or now - self._written > 0.5)):
            self._last, self._written = step, now
            print(f"cid3: {stage} {done:.0%} ({now - self._started:.1f} s)", file=sys.stderr)


class BarReport:
    """Draws a bar on standard error, over itself, which works in a terminal and in a notebook."""

    def __init__(self) -> None:
        self._drawn = -1

    def __call__(self, stage: str, done: float) -> None:
        if (filled := int(done * 25)) > self._drawn:
            self._drawn = filled
            end = "\n" if done >= 1 else ""
            print(f"\rcid3: {stage} {done:4.0%} |{'#' * filled:25}|", end=end, file=sys.stderr, flush=True)
