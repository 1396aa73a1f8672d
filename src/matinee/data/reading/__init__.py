"""From files and frames to a `Dataset`."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from matinee.data.catalog import Catalog, ColumnKind, as_ids
from matinee.data.dataset import Dataset
from matinee.data.feedback import Feedback
from matinee.data.log import Log
from matinee.errors import MatineeError

NAMES = {"userid": "user", "movieid": "item", "itemid": "item"}
ROLES = ["user", "item", "rating", "timestamp"]


def _table(source: Any, names: list[str]) -> pl.DataFrame:
    if not isinstance(source, str | Path):
        frame = source if isinstance(source, pl.DataFrame) else pl.from_pandas(source)
    elif not Path(source).is_file():
        raise MatineeError(f"cannot read {source}: no such file")
    elif str(source).endswith(".parquet"):
        frame = pl.read_parquet(source)
    else:
        import charset_normalizer

        raw = Path(source).read_bytes()
        raw = gzip.decompress(raw) if str(source).endswith(".gz") else raw
        text = str(charset_normalizer.from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"]).best())
        text = text.replace("::", "\t") if "::" in text[:20] else text
        separator = next(mark for mark in "\t,|" if mark in text[:20])
        headed, quote = not text[0].isdigit(), '"' if separator == "," else None
        frame = pl.read_csv(text.encode(), separator=separator, has_header=headed, infer_schema=False, quote_char=quote)
        frame = frame if headed else frame[:, : len(names)].rename(dict(zip(frame.columns, names, strict=False)))
    return frame.rename(lambda name: NAMES.get(name.lower().replace("_", ""), name))


def _items(source: Any) -> pl.DataFrame:
    frame = _table(source, ["item", "title", "genres"]).rename({"id": "item"}, strict=False)
    frame = frame.with_columns(as_ids(frame["item"]))
    if "tag" in frame:
        return frame.group_by("item").agg(pl.col("tag").unique().sort())
    if "title" in frame:
        frame = frame.with_columns(year=pl.col("title").str.extract(r"\((\d{4})\)\s*$").cast(pl.Float64))
    lists = pl.selectors.matches("^(genres|cast|keywords|director)$") & pl.selectors.string()
    frame = frame.with_columns(lists.replace("(no genres listed)", None).str.split("|"))
    return frame.with_columns(pl.selectors.numeric().cast(pl.Float64), pl.col("^(runtime|budget)$").cast(pl.Float64))


def read(ratings: Any, items: Any = None, users: Any = None, **options: Any) -> Dataset:
    """Read a log, with catalogs of its items."""
    rows = pl.concat(_table(one, ROLES) for one in (ratings if isinstance(ratings, list | tuple) else [ratings]))
    people = Catalog.of(as_ids(rows["user"].unique()))
    table = Catalog.of(as_ids(rows["item"].unique())).table
    for one in items if isinstance(items, list | tuple) else [] if items is None else [items]:
        table = table.join(_items(one).rename({"item": "id"}), on="id", how="full", coalesce=True)
    named: dict[str, ColumnKind] = {"title": "text", "overview": "text", "imdbId": "key", "tmdbId": "key"}
    kinds: dict[str, ColumnKind] = {
        name: "list" if dtype == pl.List else "number" if dtype.is_numeric() else named.get(name, "category")
        for name, dtype in table.drop("id").schema.items()
    }
    things = Catalog(table, kinds)
    stars = rows["rating"].cast(pl.Float32).to_numpy() if "rating" in rows else None
    feedback = Feedback() if stars is None else Feedback("stars", float(stars.min()), 5 if stars.max() <= 5 else 10)
    log = Log(
        people,
        things,
        people.positions(rows["user"]),
        things.positions(rows["item"]),
        feedback,
        ratings=stars,
        times=rows["timestamp"].cast(pl.Int64).to_numpy().astype(np.int64) if "timestamp" in rows else None,
        min_item_ratings=options.get("min_item_ratings") or 0,
        min_user_ratings=options.get("min_user_ratings") or 0,
    )
    return Dataset.from_log(log)


def describe(data: Dataset) -> list[str]:
    """How the data was read."""
    return [repr(data)]


def read_pairs(source: Any, **options: Any) -> pl.DataFrame:
    """`user`, `item` and, where given, `timestamp`, in file order."""
    rows = _table(source, ROLES)
    return rows.select(as_ids(rows["user"]), as_ids(rows["item"]), pl.col("^timestamp$").cast(pl.Int64))
