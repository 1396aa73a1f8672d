"""A table of one row a user and one column an item, turned into a log."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from matinee import progress
from matinee.data.reading import names
from matinee.data.reading.columns import named
from matinee.data.reading.layout import BLANK
from matinee.data.reading.options import Options
from matinee.data.reading.scales import Tally
from matinee.data.reading.tables import Table
from matinee.errors import MatineeError
from matinee.words import shown


@dataclass(frozen=True, eq=False)
class Unpivoted(Table):
    wide: Table = field(kw_only=True)
    cells: pl.DataFrame = field(kw_only=True)

    def place(self, row: int) -> str:
        return f"{self.wide.place(self.cells['row'][row])}, column {shown(self.cells['item'][row])}"


def unpivot(wide: Table, options: Options) -> Table:
    """One row a cell, without the cells that are empty or hold a filler."""
    if options.user_column is not None:
        user = named(wide, options.user_column, "--user-column")
    else:
        user = names.first(wide.columns, *names.USER[:3]) or wide.columns[0]
    frame = wide.load_all()
    users, is_named = frame[user], options.user_column is not None or names.first([user], *names.USER)
    if not is_named and names.first([user], *names.ITEM):
        raise MatineeError(f"{wide.name} has one row an item; turn it over, so that each row is a user")
    if frame.width < 2:
        raise MatineeError(f"{wide.name} has no column of items beside its users; check the separator")
    cells = _cells(frame.drop(pl.selectors.by_name(user)))
    if not is_named:
        counts = np.bincount(cells["row"], minlength=len(frame))
        is_count = len(frame) > 2 and (users.cast(pl.String).cast(pl.Float64, strict=False).to_numpy() == counts).all()
        is_repeated = users.drop_nulls().is_duplicated().any()
        if not wide.headed and wide.separator and (is_count or is_repeated or _has_fractions(users)):
            first = "counts each row's ratings" if is_count else "holds ratings"
            progress.note(f"The first column of {wide.name} {first}, so users go by the numbers of their rows.")
            users, cells = pl.int_range(1, len(frame) + 1, eager=True), cells if is_count else _cells(frame)
        elif is_repeated:
            raise MatineeError(f"{wide.name} has no column of users beside its items; add one, or give --user-column")
    item = "title" if wide.headed else "item"
    log = pl.LazyFrame({"user": users.gather(cells["row"]), item: cells["item"], "value": cells["value"]})
    return Unpivoted(wide.name, log, above=wide.above, separator=wide.separator, wide=wide, cells=cells)


def _has_fractions(column: pl.Series) -> bool:
    return column.cast(pl.String).str.contains(r"^-?\d*\.\d*[1-9]").any()


def _cells(frame: pl.DataFrame) -> pl.DataFrame:
    """The `row`, `item` and `value` of each rating. The filler is a mark such as 99, or 0 or -1 if no cell is empty."""
    parts = []
    for column in frame:
        text = column.cast(pl.String).str.strip_chars()
        rows = (~text.is_in(BLANK)).arg_true()
        parts.append(pl.DataFrame({"row": rows, "value": text.gather(rows)}).with_columns(item=pl.lit(column.name)))
    cells = pl.concat(parts, rechunk=True).sort("row", maintain_order=True)
    numbers = cells["value"].str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if not (tally := Tally.of([numbers])).size:
        return cells
    filler = tally.missing_mark()
    if filler is None and len(cells) == cells["row"].n_unique() * frame.width:
        filler = -1 if tally.low == -1 and tally.high > 1 and (tally.values[1:] >= 0).all() else 0
    return cells.filter(numbers.ne_missing(filler)) if filler is not None else cells
