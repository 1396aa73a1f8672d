"""From files and frames to a `Dataset`: any export, or one line that says what is ambiguous.

1. `sources` and `archives` find the files, and `formats` opens each as a `Table`.
2. `columns` gives a log's columns their roles, by their `names` or by `sniffing` the first rows.
3. `rows` parses those columns: `ids`, `values`, `times`, and the `statuses` of void orders.
4. `meaning` settles what the values are, over all the tables together.
5. `catalogs` joins what is known of the items and the users, and `logs` makes one `Log` of it all.

`history` reads one person's export with the same parsers, and `updates` changes a catalog that is in use.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from matinee.data.dataset import Dataset
from matinee.data.embeddings import Embed, with_embeddings
from matinee.data.feedback import Kind
from matinee.data.reading.formats import is_matrix
from matinee.data.reading.history import read_history
from matinee.data.reading.logs import read_log
from matinee.data.reading.options import Options, parse_scale, parse_weights
from matinee.data.reading.rows import read_rows
from matinee.data.reading.sources import ITEMS, USERS, Source, gather, is_stored, opened
from matinee.data.reading.updates import update_catalog
from matinee.data.reading.wording import describe
from matinee.errors import MatineeError, check_whole
from matinee.kernels.forks import uses_polars_threads

__all__ = ["describe", "read", "read_history", "read_pairs", "update_catalog"]

Column = str | int | None


def read(
    ratings: Source,
    items: Source = None,
    users: Source = None,
    *,
    user_column: Column = None,
    item_column: Column = None,
    rating_column: Column = None,
    time_column: Column = None,
    basket_column: Column = None,
    title_column: Column = None,
    time_format: str | None = None,
    feedback: Kind | None = None,
    scale: str | tuple[float, float] | None = None,
    weight: Mapping[str, float] | Iterable[str] | None = None,
    decimal: str | None = None,
    min_item_ratings: int = 0,
    min_user_ratings: int = 0,
    pivot: bool = False,
    encoding: str | None = None,
    query: str | None = None,
    events: str | Path | None = None,
    embed: Embed = False,
) -> Dataset:
    """Read a log of who rated, watched or bought what, with what is known about its items and users.

    Each of the three is a source or a list of them: a file, a folder, a zip, "-" for standard input, a Polars or
    pandas frame, or a SciPy matrix. The options are needed only where the data cannot settle the matter.

    Args:
        user_column, item_column, rating_column, time_column: A name, or a number from 1.
        basket_column: The order or visit that a row belongs to, or "none".
        title_column: The items' titles, in the log or a catalog.
        time_format: A pattern such as "%d/%m/%Y", or "day-first", "month-first", "s", "ms", "us", "ns", "spreadsheet".
        feedback: "stars", "thumbs", "counts", "events" or "pairs".
        scale: The lowest and highest rating, such as (1, 7).
        weight: What events weigh, such as {"share": 5}.
        decimal: The decimal mark, "." or ",".
        min_item_ratings, min_user_ratings: Drop items and users with fewer, until both minimums hold.
        pivot: The table has one row a user and one column an item.
        encoding: That of the text files that are not UTF-8, such as "windows-1251".
        query: The SELECT that gives the log, where `ratings` is a postgresql:// URL.
        events: An event store whose feedback, erasures and changes to items count too: a file or a URL.
        embed: Embed the items' descriptions: True, a sentence model's name on Hugging Face, or its folder.
    """
    uses_polars_threads("reading")
    options = Options(
        user_column=user_column,
        item_column=item_column,
        rating_column=rating_column,
        time_column=time_column,
        basket_column=basket_column,
        title_column=title_column,
        time_format=time_format,
        feedback=feedback,
        scale=parse_scale(scale),
        weights=parse_weights(weight),
        decimal=decimal,
        pivot=pivot,
        encoding=encoding,
    )
    check_whole("--min-item-ratings", min_item_ratings, 0)
    check_whole("--min-user-ratings", min_user_ratings, 0)
    bundle = gather(ratings, query=query)
    bundle.stores += [] if events is None else [events]
    bundle.items[:0] = gather(items, ITEMS).main
    bundle.users[:0] = gather(users, USERS).main
    if is_matrix(ratings) and not bundle.items:  # A column without entries is still an item.
        bundle.items = gather(pl.DataFrame({"item": np.arange(ratings.shape[-1])})).main
    log, origin = read_log(bundle, options)
    del bundle  # It may hold the whole of standard input.
    log = replace(log, min_item_ratings=int(min_item_ratings), min_user_ratings=int(min_user_ratings))
    log = replace(log, items=with_embeddings(log.items, embed))
    data = Dataset.from_log(log, keep_unrated=bool(origin["item_files"]) or "events" in origin)
    return replace(data, origin=origin | data.origin)


def read_pairs(
    source: Source,
    *,
    user_column: Column = None,
    item_column: Column = None,
    time_column: Column = None,
    time_format: str | None = None,
) -> pl.DataFrame:
    """`user`, `item` and, if there are times, `timestamp`, then the source's other named columns; all in its order."""
    uses_polars_threads("reading")
    options, frames = Options(user_column, item_column, None, time_column, time_format), []
    for one in gather(source.tolist() if isinstance(source, np.ndarray) else source).main:
        rows = read_rows(opened(one, options), options, values=False)
        columns = {"user": rows.user.text(), "item": rows.item.text(), "timestamp": rows.times}
        frame = pl.DataFrame({name: column for name, column in columns.items() if column is not None})
        # An answer must line up with its question, so a row cannot be skipped.
        if rows.skipped.keys() & {"no_user", "no_item"}:
            lacking = frame["user"].is_null().cast(pl.Int8) + frame["item"].is_null()
            row = ((lacking == 1) if (lacking == 1).any() else (lacking == 2)).arg_true()[0]
            raise MatineeError(f"{rows.table.place(row)} lacks a user or an item; fill it in, or remove the row")
        names = [name for name in rows.table.columns if name not in (rows.columns.user, rows.columns.item)]
        if is_stored(source):  # Its answer may go to a CSV file, which holds no lists.
            names = [name for name in names if not rows.table.head[name].dtype.is_nested()]
        if names := [name for name in names if rows.table.headed and name not in ("user", "item", "timestamp")]:
            frame = frame.hstack(rows.table.load(dict.fromkeys(names)))
        frames.append(frame if rows.keep is None else frame.filter(rows.keep))
    pairs = pl.concat(frames or [pl.DataFrame(schema={"user": pl.String, "item": pl.String})], how="diagonal_relaxed")
    return pairs.with_columns(pl.col("^timestamp$").fill_null(strategy="max"))
