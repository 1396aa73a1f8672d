"""Catalog files whose ids are another site's, joined through a key that they share with a file that has the log's."""

from dataclasses import replace

import polars as pl

from matinee.data.ids import as_ids
from matinee.data.reading import names
from matinee.data.reading.catalog_files import CatalogFile, Logged


def bridged(files: list[CatalogFile], logged: Logged) -> list[CatalogFile]:
    """The files, each under the log's ids. So TMDB's metadata joins MovieLens's ratings by way of links.csv."""
    if len(files) < 2:
        return files
    keys = [_keys(file) for file in files]

    def trust(at: int) -> tuple[bool, float, bool, int]:
        file = files[at]
        is_named_alike = names.plain(file.key) == names.plain(logged.column)
        return (
            is_named_alike,
            int(logged.ids.is_in(file.ids.implode()).sum()),
            names.plain(file.key) != "id",
            len(keys[at]),
        )

    files, order = list(files), sorted(range(len(files)), key=trust, reverse=True)
    for rank, at in enumerate(order):
        for other in order[:rank]:
            if (file := _through(files[at], keys[at], files[other], keys[other], logged)) is not None:
                files[at] = file
                break
    return files


def _keys(file: CatalogFile) -> dict[str, pl.Series]:
    """The columns that name each row in some scheme, by that scheme. An IMDb id is the same with or without its tt."""
    found = {}
    for column in [*file.frame, file.ids.rename(file.key)]:
        if names.is_id(column.name) and not column.dtype.is_nested():
            scheme = "imdb" if names.plain(column.name) in names.IMDB else names.plain(column.name).removesuffix("id")
            values = as_ids(column).str.extract(r"0*(\d+)") if scheme == "imdb" else as_ids(column)
            if scheme not in ("", "other") and values.drop_nulls().n_unique() > 0.9 * values.count():
                found[scheme] = values.rename(column.name)
    return found


def _through(
    file: CatalogFile, own: dict[str, pl.Series], bridge: CatalogFile, theirs: dict[str, pl.Series], logged: Logged
) -> CatalogFile | None:
    """The file as the bridge shows it to be, or None if the bridge says nothing of it."""

    def translated(values: pl.Series, scheme: str) -> pl.Series:
        pairs = pl.DataFrame({"key": theirs[scheme], "id": bridge.ids}).drop_nulls().unique("key", keep="first")
        return values.replace_strict(pairs["key"], pairs["id"], default=None, return_dtype=pl.String)

    foreign = [scheme for scheme, values in theirs.items() if values.name != bridge.key]
    for scheme in (scheme for scheme in foreign if scheme in own):
        if (ids := translated(own[scheme], scheme)).count():
            agrees = 2 * (ids == file.ids).sum() > ids.count()
            return (
                file
                if agrees
                else replace(file, ids=ids, through=f"{theirs[scheme].name} of {bridge.table.short_name}")
            )
    if names.plain(file.key) == "id":  # It may be the very column that the bridge calls tmdbId.
        direct = (file.ids.is_in(bridge.ids.implode()) | logged.has(file.ids)).sum()
        for scheme in foreign:
            if (ids := translated(file.ids, scheme)).count() > 1.1 * int(direct):
                return replace(file, ids=ids, through=f"{theirs[scheme].name} of {bridge.table.short_name}")
    return None
