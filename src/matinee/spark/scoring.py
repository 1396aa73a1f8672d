"""Every user's list, from any model and the histories in a DataFrame."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from matinee import progress
from matinee.data.histories import Histories
from matinee.data.ids import as_ids
from matinee.data.reading.options import Options
from matinee.errors import MatineeError
from matinee.events import Location
from matinee.export.lists import AllLists
from matinee.export.redis_table import RedisTable, is_url
from matinee.export.sqlite_table import SUFFIXES
from matinee.query.answer import long_frame
from matinee.query.batches import BATCH_ROWS, in_runs
from matinee.query.options import OPTIONS
from matinee.ranking.lists import Lists
from matinee.ranking.query import Query
from matinee.recommender import Recommender
from matinee.spark.sessions import plain_errors
from matinee.spark.shuffle import People, by_user, shard_count
from matinee.spark.sums import Sharded, in_tasks
from matinee.spark.survey import survey
from matinee.words import counted

COLUMNS = {"user": pa.string(), "rank": pa.int64(), "item": pa.string(), "score": pa.float64()}


def recommend_all(
    rec: Recommender, log: DataFrame, n: int = 10, *, events: Location | None = None, **options: Any
) -> DataFrame:
    """`user`, `rank`, `item`, `score` and with `why` a `reason`, for every user of `log`, whose rows are the histories.

    Items that the model does not know are left out of them. The options are those of `Recommender.recommend_all`,
    and those of `matinee.read` that name columns. The erasures, merges and retractions in `events` hold for the log.
    """
    query, reading = _query(rec, n, options)
    schema = pa.schema(COLUMNS | ({"reason": pa.string()} if query.why else {}))

    def rank(records: Iterable[tuple[int, People]]) -> Iterator[tuple[bytes]]:
        for _, people in records:
            for frame in _frames(rec, query, people):
                yield (frame.write_ipc(None).getvalue(),)

    def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for content in chain.from_iterable(batch[0].to_pylist() for batch in batches):
            yield from pl.read_ipc(content).to_arrow().cast(schema).to_batches()

    with plain_errors():
        frames = log.sparkSession.createDataFrame(
            in_tasks(_people(rec, log, events, reading).rdd, rank), "frame binary"
        )
        return frames.mapInArrow(unpack, from_arrow_schema(schema))


def _frames(rec: Recommender, query: Query, people: People) -> Iterator[pl.DataFrame]:
    def rank(block: slice) -> Lists:
        return rec.ranker.rank(query.of(people.histories[block]))

    for run, lists in in_runs(len(people.ids), rank, query.n, "Recommending", BATCH_ROWS):
        if (lists.items >= 0).any():
            yield long_frame(people.ids[run].alias("user"), lists, rec.data.items, query.offset)


def export(
    rec: Recommender,
    log: DataFrame,
    destination: str | os.PathLike[str],
    n: int = 10,
    *,
    titles: bool = True,
    events: Location | None = None,
    **options: Any,
) -> str:
    """Have the executors write every user's list, and return the place without its password.

    A `redis://` URL gets the table that `matinee.export` makes, which replaces the old one in one step. Any other
    destination is a new folder, and gets the rows of `recommend_all` as Parquet. Both take its options.
    """
    if not _is_redis(place := os.fspath(destination)):
        if place.lower().endswith((".csv", *SUFFIXES)):
            raise MatineeError(f"a cluster cannot write {place}; give a new folder for Parquet, or a redis:// URL")
        with plain_errors():
            recommend_all(rec, log, n, events=events, **options).write.mode("error").parquet(place)
        return place

    query, reading = _query(rec, n, options)
    nobody = People(pl.Series(dtype=pl.String), Histories.empty(0, len(rec.data.items), rec.data.feedback))
    lists, table = AllLists(rec, query, titles, nobody), RedisTable(place)
    staging = table.new_staging()

    def write(people: People) -> int:
        own = RedisTable(place)
        return sum(own.write(staging, batch) for batch in replace(lists, people=people).user_entries())

    try:
        with plain_errors():
            count = _people(rec, log, events, reading).map(write).total(8)
        table.publish(staging, count + sum(table.write(staging, batch) for batch in lists.entries()))
    except BaseException:
        table.discard(staging)
        raise
    return str(table)


def _is_redis(place: str) -> bool:
    """Any other URL is a file system's, such as s3a://, unless it has a password that an error would show."""
    return is_url(place) and (place.lower().startswith("redis") or ":" in place.partition("://")[2].rpartition("@")[0])


def _query(rec: Recommender, n: int, options: dict[str, Any]) -> tuple[Query, dict[str, Any]]:
    """The question to ask for every user, and the options that are left, which are for reading the log."""
    if not isinstance(rec, Recommender):
        raise MatineeError(f"give the result of fit or matinee.load first, not a {type(rec).__name__}")
    asked = {name: value for name, value in options.items() if name in OPTIONS}
    return rec.answers.query(n=n, **asked), {name: value for name, value in options.items() if name not in asked}


def _people(rec: Recommender, log: DataFrame, events: Location | None, reading: dict[str, Any]) -> Sharded[People]:
    """The log's values mean what they meant in training, however this log looks."""
    feedback, trained = rec.data.feedback, rec.data.users
    options = Options(feedback=feedback.kind, scale=feedback.scale, **reading)
    log, found, items, _ = survey(log, replace(options, weights=feedback.weights), rec.data.items, events)
    if (found.positions < 0).all():
        examples = f'it has ids such as "{found.written[0]}", and the model such as "{items.ids[0]}"'
        raise MatineeError(f"the model knows no item of the log: {examples}; check --item-column")
    if unknown := int((found.positions < 0).sum()):
        progress.warn(f"the histories leave out {counted(unknown, 'item')} of the log that the model does not know")
    found = replace(found, meaning=replace(found.meaning, feedback=feedback))
    count = max(shard_count(found.rows), log.sparkSession.sparkContext.defaultParallelism)
    erased = found.stores.erased

    def listed(some: People) -> People:
        # A model that knows a user by their row can leave them out of their own neighbors. An erasure ends that.
        rows = np.where(as_ids(some.ids).is_in(erased).to_numpy(), -1, trained.positions(some.ids))
        return People(some.ids, replace(some.histories, rows=rows))

    return by_user(log, found, items, count, ExitStack()).map(listed)
