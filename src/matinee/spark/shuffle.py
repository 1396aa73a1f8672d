"""From a DataFrame to shards of whole users.

Rows cross the cluster in pieces of many thousands, as arrays, which costs a fraction of shuffling them one by one.
"""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from importlib.metadata import version
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame

from matinee.data.catalog import Catalog
from matinee.data.dataset import net_of_returns
from matinee.data.histories import Histories
from matinee.data.log import Log
from matinee.errors import MatineeError
from matinee.kernels.merging import group
from matinee.spark.sessions import configured
from matinee.spark.sums import Sharded, in_tasks, one_task
from matinee.spark.survey import Survey, from_arrow

SHARD_ROWS = 1 << 23
BATCH_ROWS = 1 << 21
# Long batches with no limit on their bytes nearly halve Java's time to hand rows over.
ARROW_BATCHES = {
    "spark.sql.execution.arrow.maxRecordsPerBatch": str(1 << 17),
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),
}


class People(NamedTuple):
    ids: pl.Series
    histories: Histories


def shard_count(rows: int) -> int:
    """A power of two that the log alone decides, so that a model does not depend on the size of the cluster."""
    return 1 << max(1, ((rows - 1) // SHARD_ROWS).bit_length())


def by_user(log: DataFrame, survey: Survey, items: Catalog, count: int, scope: ExitStack) -> Sharded[People]:
    """Each shard holds a range of the users' hashes, so the shards in turn give the order of a `Dataset`."""
    items, release = Catalog.of(items.ids), version("matinee")

    def cut(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if (theirs := version("matinee")) != release:
            raise MatineeError(f"the driver has Matinee {release} and an executor {theirs}; install the same on both")
        with one_task() as task:
            for number, batch in enumerate(_joined(batches)):
                for shard, piece in _pieces(survey, batch, count):
                    content = pickle.dumps(((task.partitionId(), number), *piece), protocol=5)
                    yield pa.record_batch({"shard": [shard], "piece": [content]})

    def merge(records: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, People]]:
        # In the log's order, whichever arrived first: of two ratings in one second, the later row stands.
        pieces = sorted((pickle.loads(content) for _, content in records), key=itemgetter(0))
        yield TaskContext.get().partitionId(), _merged(pieces, survey, items)  # type: ignore[union-attr]

    with configured(log.sparkSession, ARROW_BATCHES):
        pieces: Any = log.mapInArrow(cut, "shard long, piece binary").rdd
    return Sharded(in_tasks(pieces.partitionBy(count), merge, same_keys=True), scope)


def _joined(batches: Iterable[pa.RecordBatch]) -> Iterator[pl.DataFrame]:
    held, rows = [], 0
    for batch in batches:
        held.append(batch)
        if (rows := rows + len(batch)) >= BATCH_ROWS:
            yield from_arrow(pa.Table.from_batches(held).combine_chunks())
            held, rows = [], 0
    if rows:
        yield from_arrow(pa.Table.from_batches(held).combine_chunks())


def _pieces(survey: Survey, batch: pl.DataFrame, count: int) -> Iterator[tuple[int, tuple[list[str], pl.DataFrame]]]:
    """For each shard, its users' ids and their rows, whose `user` is a place among those ids."""
    users, rows = survey.read(batch)
    homes = ((Catalog.of(users.ids).hashes >> 32) * count >> 32).astype(np.int32)
    firsts, by_home = group(homes, count)
    places = np.empty(len(homes), np.int32)
    places[by_home] = np.arange(len(homes)) - firsts[homes[by_home]]
    starts, order = group(users.positions(homes), count)
    rows, ids = rows.with_columns(user=users.positions(places))[order], users.ids.gather(by_home).to_list()
    for shard in np.flatnonzero(np.diff(starts)).tolist():
        yield shard, (ids[firsts[shard] : firsts[shard + 1]], rows[starts[shard] : starts[shard + 1]])


def _merged(pieces: list[tuple[Any, list[str], pl.DataFrame]], survey: Survey, items: Catalog) -> People:
    feedback = survey.meaning.feedback
    if not pieces:
        return People(pl.Series(dtype=pl.String), Histories.empty(0, len(items), feedback))
    written: list[str] = []
    frames = []
    for _, some, frame in pieces:
        frames.append(frame.with_columns(pl.col("user") + len(written)))
        written += some
    ids, rows = pl.Series(written, dtype=pl.String), pl.concat(frames, how="diagonal", rechunk=True)
    if (survey.positions < 0).any():
        rows = rows.filter(pl.col("item") >= 0)
    fillers = {"seen": True, "names": -1, "baskets": -1}  # For the batches that had no such column.
    rows = rows.with_columns(pl.col(name).fill_null(filler) for name, filler in fillers.items() if name in rows)
    if "times" in rows:  # A row without a time counts as older than all the others.
        earliest = pl.min_horizontal(pl.col("times").min(), pl.lit(survey.earliest, pl.Int64))
        rows = rows.with_columns(pl.col("times").fill_null(earliest.fill_null(0) - 1))
    columns: dict[str, Any] = {column.name: column.to_numpy() for column in rows}
    user = (ids.rank("dense").to_numpy().astype(np.int32) - 1)[columns.pop("user")]
    users = Catalog.of(ids.unique().sort())
    order = np.argsort(users.hashes)
    histories = Log(users, items, user, columns.pop("item"), feedback, **columns).histories(order)
    return People(users.ids.gather(order), net_of_returns(histories))
