"""Tables with a column of each type of date, and rows that lie at a tree's thresholds."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np

BERLIN = ZoneInfo("Europe/Berlin")
DATE_TYPES = ("date", "datetime", "utc", "time", "duration")
TICK = timedelta(microseconds=1)


def moment(date_type, share):
    """The value this share of the way through a span. Dates cross 1970, and Berlin's clocks go back."""
    return {
        "date": date(1969, 6, 1) + timedelta(days=int(400 * share)),
        "datetime": datetime(1969, 12, 20) + timedelta(days=30) * share,
        "utc": (datetime(2024, 10, 26, 22, tzinfo=UTC) + timedelta(hours=6) * share).astimezone(BERLIN),
        "time": (datetime.min + timedelta(days=1) * share).time(),
        "duration": timedelta(days=9) * (share - 0.4),
    }[date_type]


def dated_table(date_type, n_rows=80, seed=0):
    """The class hangs on `when` and on `job`, with some noise. Both columns have gaps."""
    rng = np.random.default_rng(seed)
    shares, jobs = rng.random(n_rows), rng.choice(["cook", "nurse", None], n_rows, p=[0.45, 0.45, 0.1])
    y = ((shares * 3).astype(int) == 1) ^ (jobs == "cook") & (shares > 0.5) ^ (rng.random(n_rows) < 0.1)
    when = [None if row % 9 == 0 else moment(date_type, share) for row, share in enumerate(shares.tolist())]
    return {"when": when, "job": jobs.tolist()}, y.astype(int).tolist()


def shifted(value, span):
    if isinstance(value, time):
        return (datetime.combine(date(2000, 1, 2), value) + span).time()
    return (value + span).astimezone(BERLIN) if getattr(value, "tzinfo", None) else value + span


def with_edges(model, X):
    """The table, and then rows at each threshold and one step to either side."""
    cuts = [node.threshold for node in model.tree_.walk() if node.threshold is not None]
    assert cuts
    step = timedelta(days=1) if type(cuts[0]) is date else TICK
    edges = [shifted(cut, steps * step) for cut in cuts for steps in (-1, 0, 1)]
    return {"when": X["when"] + edges * 2, "job": X["job"] + ["cook"] * len(edges) + ["nurse"] * len(edges)}
