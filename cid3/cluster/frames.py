"""The user's collections: pairs up the partitions of X, y and the weights, or else collects them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import dask.dataframe as dd

from cid3.errors import Message, warn
from cid3.table.libraries import is_instance

# Tuning joins the files of a narrow selection of columns, and so would change the partitions of X or of y alone.
KEEP_PARTITIONS = {"optimization.tune.active": False}


class MustCollect(Exception):
    """The work can't be done where the rows are. The argument says why, and then what to change."""


@dataclass
class Loaders:
    """The command's table: for each partition, a function that reads it and returns X, y and the weights."""

    functions: Sequence[Callable[[], tuple[Any, Any, Any]]]


def warn_of_collecting(reason: MustCollect) -> None:
    why, change = reason.args
    warn(
        Message(
            "The whole table is collected into this process's memory, because ",
            why,
            ". To avoid that, ",
            change,
            ".",
        )
    )


def collect(reason: MustCollect, X: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
    """In one go, so that what they share is read once. Anything that is not Dask's is passed through."""
    warn_of_collecting(reason)
    X, y, weights = dask.compute(X, y, weights, traverse=False)
    return X, y, weights


def for_each_partition(function: Callable[..., Any], X: Any, y: Any, weights: Any) -> list[Any]:
    """Tasks that call `function(X, y, weights)` with pandas objects. Pass each result through `checked`."""
    if isinstance(X, Loaders):
        return [dask.delayed(_load_and_call, pure=False)(function, load) for load in X.functions]
    others = [_as_series(y), *([] if weights is None else [_as_series(weights)])]
    if not all(isinstance(other, dd.Series) and other.npartitions == X.npartitions for other in others):
        raise _misaligned(others)
    with dask.config.set(KEEP_PARTITIONS):
        # As one expression, they are read together and only the function's result outlives the task.
        results = X.map_partitions(
            partial(_call, function),
            *others,
            meta=(None, object),
            enforce_metadata=False,
            clear_divisions=True,
        )
        return list(results.to_delayed())


def checked(result: Any, number: int) -> Any:
    """The task that meets an error does not know its partition's number, so it returns it to be raised here."""
    if isinstance(result, Exception):
        raise in_partition(result, f"partition {number}")
    return result


def in_partition(error: Exception, which: str) -> Exception:
    if type(error) not in (ValueError, TypeError) or not re.search(r"\brow \d", str(error)):
        return error
    return type(error)(Message(error.args[0], f" (Rows are counted from the start of {which}.)"))


def _call(function: Callable[..., Any], X: Any, *others: Any) -> Any:
    if any(len(other) != len(X) for other in others):
        return _misaligned(others)
    return _load_and_call(function, lambda: (X, others[0], others[1] if len(others) > 1 else None))


def _load_and_call(function: Callable[..., Any], load: Callable[[], tuple[Any, Any, Any]]) -> Any:
    try:
        return function(*load())
    except (ValueError, TypeError) as error:
        return error.with_traceback(None)


def _as_series(data: Any) -> Any:
    if isinstance(data, dd.DataFrame) and len(data.columns) == 1:
        return data[data.columns[0]]
    return dd.from_dask_array(data) if is_instance(data, "dask.array", "Array") and data.ndim == 1 else data


def _misaligned(others: Sequence[Any]) -> MustCollect:
    names = "y" if len(others) == 1 else "y or sample_weight"
    return MustCollect(
        f"{names} is not a Dask series with the partitions of X", "take them from one Dask frame"
    )
