"""Threads made for one call. Unlike a standing pool or OpenMP, they leave nothing behind to break `fork`."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence

from cid3._kernels.runtime import Cancelled, StopSignal


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_all(tasks: Sequence[Callable[[], object]], n_threads: int, stop: StopSignal) -> None:
    """Run the tasks, on this thread and `n_threads` - 1 others. The first error stops them all."""
    if n_threads <= 1 or len(tasks) <= 1:
        for task in tasks:
            task()
        return
    waiting = deque(tasks)
    failures: list[BaseException] = []

    def work() -> None:
        try:
            while not failures:
                try:
                    task = waiting.popleft()
                except IndexError:
                    return
                task()
        except Cancelled:
            pass
        except BaseException as failure:
            failures.append(failure)
            stop.cancel()

    helpers: list[threading.Thread] = []
    try:
        for _ in range(min(n_threads, len(tasks)) - 1):
            helper = threading.Thread(target=work, name="cid3")
            try:
                helper.start()
            except RuntimeError:  # The system has no more threads to give; fewer will do.
                break
            helpers.append(helper)
        work()
        for helper in helpers:
            helper.join()
    except BaseException as failure:
        failures.append(failure)
        stop.cancel()
        for helper in helpers:
            helper.join()
    if failures:
        raise failures[0]


def row_ranges(n_rows: int, size: int) -> list[tuple[int, int]]:
    return [(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
