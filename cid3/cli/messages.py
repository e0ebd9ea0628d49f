"""Writes remarks, warnings and errors to standard error, with the library's parameters worded as flags."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cid3.cli.arguments import flag_for
from cid3.display.wording import shown
from cid3.errors import InPython, Message, Option


def say(text: str) -> None:
    print("cid3: " + shown(" ".join(text.splitlines()).strip()), file=sys.stderr)


def worded(problem: BaseException | str) -> str:
    """Word an error or a warning for someone who is not writing Python."""
    message = problem.args[0] if isinstance(problem, BaseException) and problem.args else problem
    return message.worded(_as_flag) if isinstance(message, Message) else str(problem)


def _as_flag(part: Option | InPython) -> str:
    if isinstance(part, InPython):
        return part.in_command
    if part.value is ... or part.value is True:
        return flag_for(part.name)
    if part.value is False:
        return flag_for(f"no_{part.name}")
    return f"{flag_for(part.name)} {'none' if part.value is None else part.value}"


@contextmanager
def each_warning_once() -> Iterator[None]:
    said = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if (text := worded(message)) not in said:
            said.add(text)
            say(f"warning: {text}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        yield
