"""The cid3 command: runs a subcommand, and turns its errors into a line or two."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from cid3.cli import commands
from cid3.cli.arguments import in_terms_of_flags, parser
from cid3.display.wording import shown


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A redirected stream may otherwise be unable to hold 纹理.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    options = parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = _show_warning
            status: int = getattr(commands, options.command)(options) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        _say("interrupted")
        return 130
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in ("pyarrow", "tqdm"):
            raise
        _say(f"error: this command needs {error.name}. Install cid3's cli extra: pip install pyarrow tqdm")
    except OSError as error:
        _say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MemoryError as error:
        _say(f"error: out of memory. {error}")
    except (ValueError, TypeError) as error:
        _say(f"error: {error}")
    return 1


def _say(message: str) -> None:
    print("cid3: " + shown(" ".join(in_terms_of_flags(message).splitlines()).strip()), file=sys.stderr)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _say(f"warning: {message}")
