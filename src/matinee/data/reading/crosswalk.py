"""Catalog files whose ids are another site's, joined through a key that they share with a file that has the log's."""

from dataclasses import replace

import polars as pl

from matinee.data.ids import as_ids
from matinee.data.reading import names
from matinee.data.reading.sheets import Logged, Sheet


def bridged(sheets: list[Sheet], logged: Logged) -> list[Sheet]:
    """The sheets, each under the log's ids. So TMDB's metadata joins MovieLens's ratings by way of links.csv."""
    if len(sheets) < 2:
        return sheets
    keys = [_keys(sheet) for sheet in sheets]

    def trust(at: int) -> tuple[bool, float, bool, int]:
        sheet = sheets[at]
        is_named_alike = names.plain(sheet.key) == names.plain(logged.column)
        return (
            is_named_alike,
            int(logged.ids.is_in(sheet.ids.implode()).sum()),
            names.plain(sheet.key) != "id",
            len(keys[at]),
        )

    sheets, order = list(sheets), sorted(range(len(sheets)), key=trust, reverse=True)
    for rank, at in enumerate(order):
        for other in order[:rank]:
            if (sheet := _through(sheets[at], keys[at], sheets[other], keys[other], logged)) is not None:
                sheets[at] = sheet
                break
    return sheets


def _keys(sheet: Sheet) -> dict[str, pl.Series]:
    """The columns that name each row in some scheme, by that scheme. An IMDb id is the same with or without its tt."""
    found = {}
    for column in [*sheet.frame, sheet.ids.rename(sheet.key)]:
        if names.is_id(column.name) and not column.dtype.is_nested():
            scheme = "imdb" if names.plain(column.name) in names.IMDB else names.plain(column.name).removesuffix("id")
            values = as_ids(column).str.extract(r"0*(\d+)") if scheme == "imdb" else as_ids(column)
            if scheme not in ("", "other") and values.drop_nulls().n_unique() > 0.9 * values.count():
                found[scheme] = values.rename(column.name)
    return found


def _through(
    sheet: Sheet, own: dict[str, pl.Series], bridge: Sheet, theirs: dict[str, pl.Series], logged: Logged
) -> Sheet | None:
    """The sheet as the bridge shows it to be, or None if the bridge says nothing of it."""

    def translated(values: pl.Series, scheme: str) -> pl.Series:
        pairs = pl.DataFrame({"key": theirs[scheme], "id": bridge.ids}).drop_nulls().unique("key", keep="first")
        return values.replace_strict(pairs["key"], pairs["id"], default=None, return_dtype=pl.String)

    foreign = [scheme for scheme, values in theirs.items() if values.name != bridge.key]
    for scheme in (scheme for scheme in foreign if scheme in own):
        if (ids := translated(own[scheme], scheme)).count():
            agrees = 2 * (ids == sheet.ids).sum() > ids.count()
            return (
                sheet
                if agrees
                else replace(sheet, ids=ids, through=f"{theirs[scheme].name} of {bridge.table.short_name}")
            )
    if names.plain(sheet.key) == "id":  # It may be the very column that the bridge calls tmdbId.
        direct = (sheet.ids.is_in(bridge.ids.implode()) | logged.has(sheet.ids)).sum()
        for scheme in foreign:
            if (ids := translated(sheet.ids, scheme)).count() > 1.1 * int(direct):
                return replace(sheet, ids=ids, through=f"{theirs[scheme].name} of {bridge.table.short_name}")
    return None
