"""The `embedding` column of a catalog: what each item's description means, as a vector."""

import os
from pathlib import Path

import numpy as np
import polars as pl

from matinee import progress
from matinee.arrays import Floats, Ints
from matinee.data.catalog import Catalog
from matinee.data.sentence_model import load_model
from matinee.errors import MatineeError

EMBEDDING = "embedding"
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_VALUES = 10  # Of one list, so that a long cast leaves room for the plot.
MAX_CHARACTERS = 2000  # More than the model reads.

Embed = bool | str | os.PathLike[str] | None


def with_embeddings(catalog: Catalog, model: Embed = True) -> Catalog:
    """The catalog with an `embedding` column, by the default model, a model's name on Hugging Face, or a folder."""
    if model is None or model is False:
        return catalog
    if EMBEDDING in catalog.kinds and not catalog.embedded_by:
        raise MatineeError(f'the catalog has a column "{EMBEDDING}" already; rename it, or leave out --embed')
    texts = descriptions(catalog)
    if not texts.count():
        raise MatineeError("--embed needs a catalog that describes the items in words; name one with --items")
    name = DEFAULT_MODEL if model is True else os.fspath(model)
    if (folder := Path(name).expanduser()).is_dir() or isinstance(model, os.PathLike):
        name = str(folder.resolve())
    table = catalog.table.with_columns(_column(texts, name, download=True))
    return catalog.changed(table=table, kinds=catalog.kinds | {EMBEDDING: "vector"}, embedded_by=name)


def with_changes_embedded(catalog: Catalog, rows: Ints, before: Catalog) -> Catalog:
    """Embed those of the given rows that are new since `before`, or described differently. Nothing is downloaded."""
    if not catalog.embedded_by:
        return catalog
    rows = np.unique(rows[rows < len(catalog)])
    texts, old = descriptions(catalog, rows), descriptions(before, rows[rows < len(before)])
    is_stale = texts.ne_missing(old.extend_constant(None, len(texts) - len(old)))
    if not is_stale.any():
        return catalog
    try:
        fresh = _column(texts.filter(is_stale), catalog.embedded_by, download=False)
    except MatineeError as error:  # The change itself still counts, as it must for stock or a new title.
        progress.warn(f"new descriptions are not embedded: {error}")
        return catalog
    source = np.arange(len(catalog))
    source[rows[is_stale.to_numpy()]] = len(catalog) + np.arange(len(fresh))
    return catalog.changed(
        table=catalog.table.with_columns(pl.concat([catalog.table[EMBEDDING], fresh]).gather(source))
    )


def descriptions(catalog: Catalog, rows: Ints | None = None) -> pl.Series:
    """The text that is embedded for each row, or null: its lists and categories, its decade, then its free text.

    A title counts only where there is no other free text, or "lonely robot" would find The Lonely Guy. Values that
    were added at a known time are left out, since a split by time could not take them back out of a vector.
    """
    dated = [] if catalog.dated is None else catalog.dated["column"].unique().to_list()
    kinds = {name: kind for name, kind in catalog.kinds.items() if name not in (*dated, *catalog.flags, "title")}
    labels = [
        pl.col(name).list.head(MAX_VALUES).list.join(", ") if kind == "list" else pl.col(name)
        for name, kind in kinds.items()
        if kind in ("list", "category")
    ]
    if kinds.get("year") == "number":
        labels.append(pl.format("{}0s", (pl.col("year") // 10).cast(pl.Int64, strict=False)))
    prose = _joined([pl.col(name) for name, kind in kinds.items() if kind == "text"])
    text = _joined([*labels, prose if catalog.titles is None else prose.fill_null(pl.col("title"))])
    table = catalog.table if rows is None else catalog.table[rows]
    return table.with_columns(text.str.head(MAX_CHARACTERS).alias(EMBEDDING))[EMBEDDING]


def has_prose(catalog: Catalog) -> bool:
    """Whether it has free text besides titles."""
    return any(kind == "text" and name != "title" for name, kind in catalog.kinds.items())


def unit_vectors(column: pl.Series) -> Floats:
    """Shape (rows, width): a vector column at length 1, with zeros where a row has none."""
    vectors: Floats = np.nan_to_num(column.to_numpy().astype(np.float32), copy=False, posinf=0, neginf=0)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    return vectors


def _joined(parts: list[pl.Expr]) -> pl.Expr:
    parts = [pl.lit(None, pl.String), *(part.replace("", None) for part in parts)]
    return pl.concat_str(parts, separator=". ", ignore_nulls=True).replace("", None)


def _column(texts: pl.Series, model: str, download: bool) -> pl.Series:
    vectors = pl.Series(EMBEDDING, load_model(model, download).embed_cached(texts.drop_nulls().to_list()))
    return vectors.gather(pl.select(pl.when(texts.is_not_null()).then(texts.is_not_null().cum_sum() - 1)).to_series())
