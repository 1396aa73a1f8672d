"""A table of one row a user and one column an item, turned into a log."""

from dataclasses import dataclass, field

import polars as pl

from matinee.data.reading import names
from matinee.data.reading.columns import named
from matinee.data.reading.options import Options
from matinee.data.reading.tables import Table
from matinee.errors import MatineeError
from matinee.words import shown

BLANK = ["", "-", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null"]


@dataclass(frozen=True, eq=False)
class Unpivoted(Table):
    wide: Table = field(kw_only=True)
    cells: pl.DataFrame = field(kw_only=True)

    def place(self, row: int) -> str:
        return f"{self.wide.place(self.cells['row'][row])}, column {shown(self.cells['item'][row])}"


def unpivot(wide: Table, options: Options) -> Table:
    """An empty cell is no rating. Nor is 0 in a table without empty cells, where it is the filler."""
    if options.user_column is not None:
        user = named(wide, options.user_column, "--user-column")
    else:
        user = names.first(wide.columns, *names.USER[:3]) or wide.columns[0]
    frame = wide.load_all()
    users = frame.drop_in_place(user)
    if user == wide.columns[0] and not names.first([user], *names.USER) and names.first([user], *names.ITEM):
        raise MatineeError(f"{wide.name} has one row an item; turn it over, so that each row is a user")
    if not frame.width or (
        users.dtype.is_float() and users.is_duplicated().any() and not names.first([user], *names.USER)
    ):
        raise MatineeError(f"{wide.name} has no column of users beside its items; add one, or give --user-column")

    parts = []
    for column in frame:
        text = column.cast(pl.String).str.strip_chars()
        rows = (~text.is_in(BLANK)).arg_true()
        parts.append(pl.DataFrame({"row": rows, "value": text.gather(rows)}).with_columns(item=pl.lit(column.name)))
    cells = pl.concat(parts, rechunk=True).sort("row", maintain_order=True)
    if len(cells) == cells["row"].n_unique() * frame.width:
        cells = cells.filter(~pl.col("value").str.contains(r"^0([.,]0+)?$"))
    log = pl.LazyFrame({"user": users.gather(cells["row"]), "title": cells["item"], "value": cells["value"]})
    return Unpivoted(wide.name, log, above=wide.above, separator=wide.separator, wide=wide, cells=cells)
