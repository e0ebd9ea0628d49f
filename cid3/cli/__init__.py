"""Runs a subcommand of the cid3 command, and turns its errors into a line or two."""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from cid3.cli import commands
from cid3.cli.arguments import parser
from cid3.cli.output import each_warning_once, say, worded

# The cli extra: each module, and the package that holds it.
EXTRA = {"pyarrow": "pyarrow", "tqdm": "tqdm", "python_calamine": "python-calamine", "arff": "liac-arff"}


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A redirected stream may otherwise be unable to hold 纹理.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    options = parser().parse_args(arguments)
    try:
        with each_warning_once():
            return getattr(commands, options.command)(options) or 0
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        with suppress(OSError), open(os.devnull, "wb") as nowhere:  # Python flushes once more as it exits.
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        say("interrupted")
        return 130
    except ImportError as error:
        if package := EXTRA.get((error.name or "").partition(".")[0]):
            say(f"error: this needs {package}. Install cid3's cli extra: pip install {' '.join(EXTRA.values())}")
        elif error.name in ("dask", "distributed"):
            say("error: this needs Dask. Install cid3's dask extra: pip install 'dask[dataframe,distributed]'")
        else:
            say(f"error: {error}")
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MemoryError as error:
        say(f"error: out of memory. {error}")
    except (ValueError, TypeError) as error:
        say(f"error: {worded(error)}")
    return 1
