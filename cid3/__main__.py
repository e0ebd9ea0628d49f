"""Lets `python -m cid3` stand in for the `cid3` command."""

import sys

from cid3.cli import main

if __name__ == "__main__":
    sys.exit(main())
