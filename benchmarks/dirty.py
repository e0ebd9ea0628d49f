"""Spoils each real table's training rows in eight ways, and measures what a default CART fit loses by it.

A tree's *lead* is the constant answer's loss less its own, on held-out rows that are left clean. The loss is the
squared error, or for classes the Brier score. A cell is the share of its clean lead that a learner keeps: CART's,
then that of scikit-learn's tuned tree. * marks a fit in which CART gave a warning that names the cause.

The exit status is 1 if CART loses over half its lead without that warning (100 rows aside), or warns on a clean table
of anything but a single leaf.
"""

import argparse
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import real_tables
from accuracy import learners
from measuring import machine, print_table

SOURCES = {**real_tables.CLASSIFICATION, **real_tables.REGRESSION, **real_tables.RARE}


class Table(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    regression: bool

    def take(self, rows: np.ndarray) -> "Table":
        return self._replace(X=self.X.take(rows), y=self.y[rows])


def with_cells(table: Table, is_spoiled: np.ndarray, spoil: Callable[[np.ndarray], Any]) -> Table:
    """Spoil the target or, as a class has no size, the first column of numbers."""
    if table.regression:
        return table._replace(y=np.where(is_spoiled, spoil(table.y), table.y))
    name = table.X.select_dtypes(float).columns[0]
    return table._replace(X=table.X.assign(**{name: table.X[name].mask(is_spoiled, spoil(table.X[name]))}))


def outlier(table: Table, rng: np.random.Generator) -> Table:
    """Make one value 100 times too large."""
    return with_cells(table, np.arange(len(table.y)) == rng.integers(len(table.y)), lambda values: 100 * values)


def copies(table: Table, rng: np.random.Generator) -> Table:
    """Repeat each row once."""
    return table.take(rng.permutation(2 * len(table.y)) // 2)


def oversampling(table: Table, rng: np.random.Generator) -> Table:
    """Draw rows of the smaller classes, or of a target's top tenth, again until they match the rest in number."""
    strata = table.y > np.quantile(table.y, 0.9) if table.regression else table.y
    members = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    drawn = [rng.choice(rows, max(map(len, members)) - len(rows)) for rows in members]
    return table.take(rng.permutation(np.concatenate(members + drawn)))


def identifier(table: Table, rng: np.random.Generator) -> Table:
    """Add a column of text that tells every row apart."""
    return table._replace(X=table.X.assign(identifier=[f"r{number}" for number in rng.permutation(len(table.y))]))


def sentinel(table: Table, rng: np.random.Generator) -> Table:
    """Set every sixth value to -999."""
    return with_cells(table, np.arange(len(table.y)) % 6 == 0, lambda values: -999.0)


def gaps(table: Table, rng: np.random.Generator) -> Table:
    """Empty a fifth of the cells."""
    return table._replace(X=table.X.mask(rng.random(table.X.shape) < 0.2))


def wrong_labels(table: Table, rng: np.random.Generator) -> Table:
    """Give one row in twenty another row's target."""
    return table._replace(y=np.where(rng.random(len(table.y)) < 0.05, rng.permutation(table.y), table.y))


def hundred_rows(table: Table, rng: np.random.Generator) -> Table:
    """Keep 100 random rows."""
    return table.take(rng.permutation(len(table.y))[:100])


# Each way to spoil a table, and the words in a warning that name it.
WAYS: dict[str, tuple[Callable[[Table, np.random.Generator], Table], str]] = {
    "outlier": (outlier, "outlier"),
    "copies": (copies, "copies"),
    "oversampling": (oversampling, "oversampl|duplicates"),
    "identifier": (identifier, "identifier"),
    "sentinel": (sentinel, "-999"),
    "20% gaps": (gaps, "gaps"),
    "wrong labels": (wrong_labels, "label"),
    "100 rows": (hundred_rows, "too few"),
}


def for_peer(frame: pd.DataFrame) -> np.ndarray:
    """Encode a frame as one-hot columns. An identifier, which would make thousands, is numbered instead."""
    if "identifier" in frame:
        frame = frame.assign(identifier=frame["identifier"].str[1:].astype(float))
    return pd.get_dummies(frame).to_numpy(np.float32)


def loss(answers: Any, test: Table, classes: Any) -> float:
    """Return the mean squared error of numbers, or the Brier score of probabilities."""
    if test.regression:
        return float(np.mean((answers - test.y) ** 2))
    truth = test.y[:, np.newaxis] == classes
    return float(np.mean(((answers - truth) ** 2).sum(axis=1) + ~truth.any(axis=1)))


def constant_loss(training: Table, test: Table) -> float:
    """Return the held-out loss of always answering with the training mean or class shares."""
    if training.regression:
        return loss(training.y.mean(), test, None)
    classes, sizes = np.unique(training.y, return_counts=True)
    return loss(sizes / sizes.sum(), test, classes)


def trial(learner: str, training: Table, test: Table) -> tuple[float, list[str]]:
    """Fit the named learner, and return its held-out loss and its warnings."""
    model = learners(test.regression, None)[learner]
    X, new = training.X, test.X
    if "identifier" in X:
        new = new.assign(identifier=[f"r{len(X) + number}" for number in range(len(new))])
    if learner != "CART":
        X, new = for_peer(X), for_peer(new)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(X, training.y)
    answers = model.predict(new) if test.regression else model.predict_proba(new)
    return loss(answers, test, getattr(model, "classes_", None)), [str(each.message) for each in caught]


def split(name: str, most_rows: int | None, fold: int) -> tuple[Table, Table]:
    table = Table(*real_tables.read(SOURCES[name]), name in real_tables.REGRESSION)
    training, test = map(np.flatnonzero, real_tables.folds(len(table.y))[fold])
    return table.take(np.random.default_rng(0).permutation(training)[:most_rows]), table.take(test)


def rows(options: argparse.Namespace, faults: list[str]) -> Iterator[list[str]]:
    """Yield each table's shares of the lead kept, then summaries. Add missing and false warnings to `faults`."""
    names = ["CART"] if options.no_peer else ["CART", "scikit-learn"]
    kept = np.empty((len(options.tables), len(WAYS), len(names)))
    warned = np.zeros(kept.shape[:2], bool)
    for i, name in enumerate(options.tables):
        training, test = split(name, options.rows, options.fold)
        constant = constant_loss(training, test)
        clean, said = zip(*(trial(learner, training, test) for learner in names), strict=True)
        # A single leaf has no lead, and is right to say so.
        faults += [f"{name}, clean: {message}" for message in said[0] if "a single leaf" not in message]
        # Where a learner has next to no lead, a share of it would be noise.
        leads = np.array([constant - each if each < 0.99 * constant else np.nan for each in clean])
        for j, (way, (spoil, cause)) in enumerate(WAYS.items()):
            spoiled = spoil(training, np.random.default_rng(options.fold))
            losses, said = zip(*(trial(learner, spoiled, test) for learner in names), strict=True)
            kept[i, j] = (constant - np.array(losses)) / leads
            warned[i, j] = any(re.search(cause, message) for message in said[0])
            if kept[i, j, 0] < 0.5 and not warned[i, j] and spoil is not hundred_rows:
                faults.append(f"{name}, {way}: {kept[i, j, 0]:.0%} of the lead is kept, in silence")
        cells = [
            percents(shares).replace("%", "%*", int(mark)) for shares, mark in zip(kept[i], warned[i], strict=True)
        ]
        yield [name, " / ".join(f"{each / constant:.3f}" for each in clean), *cells]
    yield ["**median**", "", *map(percents, np.nanmedian(kept, axis=0))]
    yield ["**worst**", "", *map(percents, np.nanmin(kept, axis=0))]
    yield ["**tables under half**", "", *(" / ".join(map(str, each)) for each in (kept < 0.5).sum(axis=0))]
    yield ["**of those, CART warned**", "", *map(str, ((kept[..., 0] < 0.5) & warned).sum(axis=0))]


def percents(shares: np.ndarray) -> str:
    return " / ".join("none" if np.isnan(share) else f"{share:.0%}" for share in shares)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tables", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--rows", type=int, default=None, help="the most training rows (default: all)")
    parser.add_argument("--fold", type=int, choices=range(5), default=0, help="the one to hold out, and the seed")
    parser.add_argument("--no-peer", action="store_true", help="leave out scikit-learn, which takes most of the time")
    faults: list[str] = []
    print(machine())
    header = ["table", "clean loss / the constant's", *WAYS]
    print_table("Lead kept: CART / scikit-learn", header, rows(parser.parse_args(), faults))
    print("", *faults or ["Every large loss had its warning, and no clean table had a false one."], sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
