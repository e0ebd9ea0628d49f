"""`cid3 fit --workers` and `--scheduler`: Dask's workers read the Parquet files, each part as the command would."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import dask
import numpy as np
import pyarrow as pa
from distributed import Client, KilledWorker

from cid3._typing import Value
from cid3.cli import formats, output
from cid3.cli.data_file import DataFile
from cid3.cli.learning import given, new_model
from cid3.cli.tables import LabelledTable, TableReader, say_left_out
from cid3.cluster.frames import Loaders, MustCollect, warn_of_collecting
from cid3.cluster.local import local_client
from cid3.cluster.stages import check_settings
from cid3.cluster.tasks import task
from cid3.display import wording
from cid3.errors import whole_number
from cid3.estimators import TreeEstimator, fit_with_report, settings_of
from cid3.methods import keep_formats
from cid3.model.parameters import MAX_THREADS
from cid3.table.columns import Coded

CELLS_PER_PARTITION = 10_000_000
NAME_CLASSES = ["class_priority", "class_weight", "costs", "rate_of"]


@dataclass
class Piece:
    """Some row groups of one file."""

    fragment: Any
    schema: Any
    n_rows: int

    def read(self, columns: list[str] | None = None) -> Any:
        try:
            return self.fragment.to_table(schema=self.schema, columns=columns, use_threads=False)
        except (OSError, pa.ArrowException) as error:
            raise ValueError(f"Can't read {self.fragment.path!r}: {str(error).rstrip('. ')}.") from None


@dataclass
class Plan:
    """How every piece is read."""

    wanted: list[str]  # the columns to load
    names: list[str]  # the features among them
    target: str
    date_formats: dict[str, str]
    formats: dict[str, str]


def learn_on_cluster(options: Namespace) -> TreeEstimator | None:
    """None, after a warning, if the flags ask for a tree that a cluster does not grow."""
    pieces, keys = _open(options.data)
    reader = TableReader(options, data=formats.from_parquet_parts(pieces[0].read(), keys))
    names, target, left_out = reader.choose_columns()
    first, weight = reader.labelled(names, target), reader.one_named("weight")
    # The first partition decides which texts are dates, and in which unit amounts are.
    dated = {name: first.formats.get(name, "") for name in names if first.features[name].kind == "date"}
    try:
        if options.groups is not None:
            raise MustCollect("--groups is not applied on a cluster", "leave it out")
        without_classes = Namespace(**vars(options) | dict.fromkeys(NAME_CLASSES))
        check_settings(settings_of(new_model(without_classes, first)))
    except MustCollect as reason:
        warn_of_collecting(reason)
        return None
    first.features = {}
    del reader  # and with it the rows
    say_left_out(left_out)
    wanted = list(dict.fromkeys([*names, target, *([weight] if weight else [])]))
    plan = Plan(wanted, names, target, dated, first.formats)
    with _client(options), output.progress_bar() as bar:
        try:
            if given(options, NAME_CLASSES) and not options.regression:
                found = dask.compute(*(task(partial(_classes, piece, options, plan)) for piece in pieces))
                first.labels = Coded(np.empty(0, np.int8), list(dict.fromkeys(chain(*found))), "text")
            model = new_model(options, first)
            loaders = Loaders([partial(_load, piece, options, plan) for piece in pieces])
            fit_with_report(model, loaders, None, None, None if options.verbose else bar, target)
        except KilledWorker:
            raise MemoryError(
                "The workers died again and again. Use fewer workers, or files with smaller row groups."
            ) from None
    keep_formats(model, first.formats)
    n_categorical = sum(feature.is_categorical for feature in model.tree_.schema.features)
    print(
        f"Read {wording.counted(sum(piece.n_rows for piece in pieces), 'row')} in "
        f"{wording.counted(len(pieces), 'partition')}: {n_categorical:,} categorical and "
        f"{len(names) - n_categorical:,} numeric columns, and the target {wording.shown(target)}",
        file=sys.stderr,
    )
    return model


def _client(options: Namespace) -> AbstractContextManager[Any]:
    if options.scheduler is None:
        return local_client(whole_number("workers", options.workers, 1, MAX_THREADS), silence_logs="ERROR")
    client: AbstractContextManager[Any] = Client(options.scheduler)
    return client


def _open(data: str) -> tuple[list[Piece], list[str]]:
    """The pieces that have rows, and the columns that the folders' names give."""
    from pyarrow import dataset

    path = Path(data).resolve(strict=data != "-")
    try:
        if path.is_dir():
            found, keys = formats.open_parquet_folder(path)
        elif path.suffix.lower() in (".parquet", ".parq", ".pq"):
            found, keys = dataset.dataset(path, format="parquet"), []
        else:
            raise ValueError("a cluster reads only Parquet. Name a folder of such files, or one .parquet file")
        pieces = [piece for file in found.get_fragments() for piece in _pieces(file, found.schema)]
    except (ValueError, OSError, pa.ArrowException) as error:
        raise ValueError(f"Can't read {data!r}: {str(error).rstrip('. ')}.") from None
    if not pieces:
        raise ValueError("The table has no rows.")
    return pieces, keys


def _pieces(file: Any, schema: Any) -> Iterator[Piece]:
    runs: list[list[Any]] = []
    n_rows = 0
    for group in (group for group in file.row_groups if group.num_rows):
        n_rows += group.num_rows
        if not runs or n_rows * len(schema) > CELLS_PER_PARTITION:
            runs.append([])
            n_rows = group.num_rows
        runs[-1].append(group)
    for run in runs:
        yield Piece(file.subset(row_group_ids=[group.id for group in run]), schema, sum(g.num_rows for g in run))


def _table(piece: Piece, options: Namespace, plan: Plan) -> LabelledTable:
    cells = piece.read(plan.wanted)
    # Flags may name columns that are not read.
    columns = dict.fromkeys(piece.schema.names) | dict(zip(plan.wanted, cells.columns, strict=True))
    data = DataFile(columns, piece.n_rows, date_formats=plan.date_formats)
    return TableReader(options, None, plan.formats, data).labelled(plan.names, plan.target, doubts=False)


def _load(piece: Piece, options: Namespace, plan: Plan) -> tuple[Any, Any, Any]:
    table = _table(piece, options, plan)
    return table.features, table.labels, table.weights


def _classes(piece: Piece, options: Namespace, plan: Plan) -> list[Value]:
    only_target = replace(plan, wanted=[plan.target], names=[])
    return _table(piece, Namespace(**vars(options) | {"weight": None}), only_target).classes
