"""The textbooks' small tables.

- watermelon-2.0, -2.0a (with gaps), -3.0 (with numbers) and -3.0a (numbers only): Zhou Zhihua, Machine
  Learning (2016), chapter 4.
- fish: Peter Harrington, Machine Learning in Action (2012), chapter 3.
- tennis: J. R. Quinlan, Induction of Decision Trees (1986).
- lenses: J. Cendrowska, UCI Machine Learning Repository, CC BY 4.0.
"""

import csv as _csv
from pathlib import Path as _Path
from typing import Any as _Any

__all__ = ["load", "names"]

_FOLDER = _Path(__file__).parent
_NUMBER_COLUMNS: dict[str, type] = {"密度": float, "含糖率": float, "no surfacing": int, "flippers": int}


def names() -> list[str]:
    """List the names that `load` takes.

    Examples:
        >>> cid3.datasets.names()[:4]
        ['fish', 'lenses', 'tennis', 'watermelon-2.0']
    """
    return sorted(path.stem for path in _FOLDER.glob("*.csv"))


def load(name: str) -> tuple[dict[str, list[_Any]], list[str]]:
    """Return a bundled table as `(X, y)`: a dict of columns, with None for a gap, and a list of labels.

    Args:
        name: One of `names()`.

    Examples:
        >>> cid3.datasets.load("fish")[0]
        {'no surfacing': [1, 1, 1, 0, 0], 'flippers': [1, 1, 0, 1, 1]}
    """
    if name not in names():
        raise ValueError(f"There is no table {name!r}. Choose from {', '.join(names())}.")
    with open(_FOLDER / f"{name}.csv", encoding="utf-8", newline="") as file:
        *columns, labels = zip(*_csv.reader(file), strict=True)
    X = {
        title: [_NUMBER_COLUMNS.get(title, str)(cell) if cell else None for cell in cells] for title, *cells in columns
    }
    return X, list(labels[1:])
