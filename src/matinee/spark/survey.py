"""What the driver learns of a log before its rows move: the columns, what the values mean, and the items.

Spark boils the log down to two small tables, one by item and one by value, and `matinee.read`'s own code reads those.
Executors then read each batch together with a few *witness* rows from them, so that what is settled by a whole column,
such as whether "like" is a thumb or one event among others, is settled alike in every batch.
"""

import operator
from collections import Counter
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

from matinee import progress
from matinee.arrays import Ints
from matinee.data.catalog import Catalog
from matinee.data.reading.catalog_files import Logged
from matinee.data.reading.catalogs import read_catalog
from matinee.data.reading.coded import Coded
from matinee.data.reading.columns import Columns, find_columns
from matinee.data.reading.event_stores import Stores, read_stores
from matinee.data.reading.ids import MISSING
from matinee.data.reading.logs import joined_columns
from matinee.data.reading.meaning import Meaning, entries, find_meaning, name_codes
from matinee.data.reading.options import Options
from matinee.data.reading.rows import Rows, read_rows
from matinee.data.reading.sources import ITEMS, Bundle, Source, each_source, gather
from matinee.data.reading.tables import HEAD_ROWS, Hints, Table, numbered
from matinee.errors import MatineeError
from matinee.events import Location
from matinee.words import counted

NAME = "the log"
MOST_VALUES = 20_000  # Of a column with more distinct values, the commonest and the extremes stand for all.
TALLY_ROWS = 200_000  # A longer log's values are tallied to scale.
COUNT = "\0rows"  # A name that no log has.
PLAIN = (
    *(types.NumericType, types.StringType, types.BooleanType, types.BinaryType),
    *(types.DateType, types.TimestampType, types.TimestampNTZType, types.DayTimeIntervalType),
)


@dataclass(frozen=True, eq=False)
class Excerpt(Table):
    """Some `rows` of a log whose first rows, which tell the columns apart, are in `scan`."""

    rows: pl.DataFrame | None = None

    def load(self, hints: Hints) -> pl.DataFrame:
        whole = pl.concat([self.head.clear(), self.rows], how="diagonal_relaxed")  # type: ignore[type-var]
        return whole.select(pl.selectors.by_name(*hints))  # type: ignore[union-attr]

    def place(self, row: int) -> str:
        return self.name  # A cluster's rows have no numbers.


@dataclass(frozen=True, eq=False)
class Layout:
    head: pl.DataFrame
    headed: bool
    options: Options

    @property
    def table(self) -> Excerpt:
        return Excerpt(NAME, self.head.lazy(), self.headed)

    @property
    def columns(self) -> Columns:
        return find_columns(self.table, self.options)

    def read(self, rows: pl.DataFrame, *, values: bool = True) -> Rows:
        return read_rows(replace(self.table, rows=rows), self.options, values=values)

    def with_ids(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Rows without ids are passed over unread, so a table that has none borrows some."""
        lacking = {self.columns.user, self.columns.item} - set(rows.columns)
        return rows.with_columns(pl.lit("1").cast(self.head.schema[name]).alias(name) for name in lacking)


@dataclass(frozen=True, eq=False)
class Survey:
    """All that an executor needs to read a batch."""

    layout: Layout
    meaning: Meaning
    witnesses: pl.DataFrame  # With the columns of a batch.
    written: pl.Series  # The item column's distinct values, as the log has them.
    ids: pl.Series  # The id that each of those is.
    positions: Ints  # Where each of those stands in the catalog, or -1.
    earliest: int | None
    rows: int
    stores: Stores

    def read(self, batch: pl.DataFrame) -> tuple[Coded, pl.DataFrame]:
        """The users of a batch's usable rows, and those rows' `item` positions and columns as in `Histories`."""
        batch.columns, extra = self.witnesses.columns, len(self.witnesses)
        whole, item = pl.concat([self.witnesses, batch], how="vertical_relaxed"), self.layout.columns.item
        places = pl.int_range(len(self.written), dtype=pl.Int32, eager=True)
        coded = whole[item].replace_strict(self.written, places, default=None, return_dtype=pl.Int32)
        layout = replace(self.layout, head=self.layout.head.with_columns(pl.lit(0, pl.Int32).alias(item)))
        rows = layout.read(whole.with_columns(coded.scatter(range(extra), 0)))
        keep = np.ones(len(rows), np.bool_) if rows.keep is None else rows.keep
        keep[:extra] = False
        items = Coded(coded.fill_null(0).to_numpy(), self.ids)
        revised = self.stores.revised(replace(rows, keep=keep, item=items))
        keep = keep if revised.keep is None else revised.keep
        rows = replace(rows, keep=keep, user=revised.user)
        columns = joined_columns([rows], [entries(rows, self.meaning, layout.options)], self.meaning.feedback)
        columns["item"] = self.positions[items.codes[keep]]
        if rows.events is not None:
            columns["names"] = name_codes(rows, self.meaning.feedback)[keep]
        if rows.baskets is not None:  # A hash is the same in every batch, and need only differ within a user.
            baskets = rows.baskets.text().filter(keep)
            columns["baskets"] = np.where(baskets.is_null(), -1, (baskets.hash().to_numpy() >> 33).astype(np.int32))
        if rows.times is not None:
            columns["times"] = rows.times.filter(keep)
        return rows.kept(rows.user), pl.DataFrame(columns)


def survey(
    log: DataFrame, options: Options, items: Source | Catalog, events: Location | None
) -> tuple[DataFrame, Survey, Catalog, dict[str, Any]]:
    """The columns to read, how to read them, the catalog, and an account. `items` is a source, or a model's catalog."""
    stores = read_stores(Bundle(), [] if events is None else [events]).without_events()
    log, layout = _laid_out(log, options)
    columns = layout.columns
    spark = {name: functions.col(str(at)) for at, name in enumerate(layout.head.columns, 1)}
    usable = reduce(operator.and_, (_has_id(spark[one], layout.head[one]) for one in (columns.user, columns.item)))

    ranged = [name for name in (columns.value, columns.time, columns.title) if name]
    ends = [end(spark[name]) for end in (functions.min, functions.max) for name in ranged]
    by_item = _collect(log.groupBy(functions.when(usable, spark[columns.item])).agg(functions.count("*"), *ends))
    n_rows, by_item = int(by_item[:, 1].sum()), by_item.filter(by_item[:, 0].is_not_null())
    if by_item.is_empty():
        raise MatineeError(f"{NAME} has no row with both a user and an item; check --user-column and --item-column")
    if skipped := n_rows - int(by_item[:, 1].sum()):
        progress.note(f"Skipped {counted(skipped, 'row')} with no user or no item.")
    lows, highs = (
        _named(by_item[:, [0, *range(start, start + len(ranged))]], [columns.item, *ranged])
        for start in (2, 2 + len(ranged))
    )
    extremes = pl.concat([lows.min(), highs.max()]).drop(pl.selectors.by_name(columns.item))
    listed = layout.read(layout.with_ids(pl.concat([lows, highs])), values=False)

    told = [name for name in (columns.value, columns.event, columns.watched) if name]
    distinct = tallied = extremes
    if told:
        by_value = log.where(usable).groupBy(*(spark[name] for name in told)).count()
        fairly = by_value.orderBy(functions.desc("count"), functions.xxhash64(*by_value.columns))
        distinct = _named(_collect(fairly.limit(MOST_VALUES)), [*told, COUNT])
        copies = (distinct.drop_in_place(COUNT) * min(1, TALLY_ROWS / n_rows)).ceil().cast(pl.Int64).to_numpy()
        tallied = distinct[np.arange(len(distinct)).repeat(copies)]
        if len(distinct) == MOST_VALUES:
            tallied = pl.concat([tallied, extremes], how="diagonal")
    values = layout.read(layout.with_ids(tallied))
    entries(values, meaning := find_meaning([values], options), options)  # An unknown event is refused here and now.

    read = [name for name in dict.fromkeys([*columns.roles.values(), *columns.status]) if name != columns.title]
    witnesses = pl.concat([layout.head, *map(layout.with_ids, (distinct, extremes))], how="diagonal_relaxed")
    has_id = ~listed.item.absent()[: len(lows)]
    written, ids = lows[columns.item].filter(has_id), listed.item.text()[: len(lows)].filter(has_id)
    catalog, files = (items, []) if isinstance(items, Catalog) else _catalog(items, ids, listed, options)
    earliest = None if listed.times is None else int(listed.times.drop_nulls().to_numpy().min())
    witnesses = witnesses.select(pl.selectors.by_name(*read))
    found = Survey(layout, meaning, witnesses, written, ids, catalog.positions(ids), earliest, n_rows, stores)
    account = listed.account() | {"columns": values.account()["columns"]}
    account["ignored"] = [name for name in account["ignored"] if name not in read]
    origin = {"sources": [account], "rows": n_rows, "item_files": files}
    return log.select(*(spark[name] for name in witnesses.columns)), found, catalog, origin


def _laid_out(log: DataFrame, options: Options) -> tuple[DataFrame, Layout]:
    """The columns of plain types, under numbers, since a name may repeat or hold a dot; and their names and looks."""
    if not isinstance(log, DataFrame):
        raise MatineeError(f"matinee.spark takes a Spark DataFrame, not a {type(log).__name__}")
    if type(log).__module__.startswith("pyspark.sql.connect"):
        raise MatineeError("Spark Connect has no RDDs; use a classic session, as spark-submit gives")
    plain = {at: field.name for at, field in enumerate(log.schema, 1) if isinstance(field.dataType, PLAIN)}
    repeats = Counter(plain.values())
    names = [name if repeats[name] == 1 else f"{name} (column {at})" for at, name in plain.items()]
    headed = names != [f"_c{at}" for at in range(len(names))]
    log = log.toDF(*numbered(len(log.columns))).select(*map(str, plain)).toDF(*numbered(len(plain)))
    head = _collect(log.limit(HEAD_ROWS))
    if head.is_empty():
        raise MatineeError(f"{NAME} has no rows; export it again")
    return log, Layout(_named(head, names) if headed else head, headed, options)


def _has_id(column: Column, looks: pl.Series) -> Column:
    if looks.dtype == pl.String:
        return ~functions.trim(column).isin(MISSING)
    return column.isNotNull() & ~functions.isnan(column) if looks.dtype.is_float() else column.isNotNull()


def _collect(frame: DataFrame) -> pl.DataFrame:
    return from_arrow(frame.toDF(*numbered(len(frame.columns))).toArrow())


def from_arrow(table: pa.Table) -> pl.DataFrame:
    """With instants labelled UTC. Spark labels them with the session's time zone in some places, and not in others."""
    utc = pa.timestamp("us", "UTC")
    fields = [field.with_type(utc) if getattr(field.type, "tz", None) else field for field in table.schema]
    return pl.DataFrame(table.cast(pa.schema(fields)))


def _named(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    return frame.rename(dict(zip(frame.columns, names, strict=True)))


def _catalog(items: Source, ids: pl.Series, listed: Rows, options: Options) -> tuple[Catalog, list[dict[str, Any]]]:
    sources = [one.toArrow() if isinstance(one, DataFrame) else one for one in each_source(items)]
    logged = Logged("item", listed.columns.item, ids.unique(), [], [] if listed.titles is None else [listed.titles])
    return read_catalog(gather(sources, ITEMS).main, logged, options)
