"""Orders that came to nothing: refunded, cancelled or void."""

from functools import reduce
from operator import or_

import polars as pl

from matinee.arrays import Mask
from matinee.data.feedback import DOWN
from matinee.data.reading import names
from matinee.data.reading.columns import Columns
from matinee.data.reading.ids import Coded
from matinee.data.reading.numbers import trimmed

VOID = r"(^|[^a-z])((refund|cancell?|void)(ed|ation)?|returned|failed|declined|charge.?back|reversed)($|[^a-z])"
# With these words too, the order still stands.
STANDING = (
    r"partial|(^|[^a-z])no[nt]?[^a-z]|request|pending|denied|reject|eligible|(refund|cancel)\w*.(failed|declined)"
)
OF_SHOWS = ["ended", "returning series", "released", "running"]  # Beside these, it is the show that was cancelled.


def void_rows(columns: Columns, frame: pl.DataFrame, item: Coded, basket: Coded | None) -> Mask | None:
    """The rows that are no purchase, or None if there are none. A rating stands, whatever became of the order."""
    marks = [_marks(frame[name]) for name in columns.status if not frame[name].dtype.is_nested()]
    if not (marks := [mark for mark in marks if mark.any()]):
        return None
    value = frame[columns.value].cast(pl.String, strict=False) if columns.value else pl.Series([None], dtype=pl.String)
    void = pl.col("void")
    if basket is None:  # A refund of -1 on a row of its own must stay, to net off the purchase.
        keys, steps = {}, [void & ~pl.lit(value.str.starts_with("-")).fill_null(False)]
    else:  # Shopify has the status on an order's first row only, and a ledger has a refund on a row of its own.
        keys, is_known = {"order": basket.lookup[basket.codes], "item": item.codes}, pl.col("order") >= 0
        steps = [void.fill_null(is_known & void.any().over("order")), void | (is_known & void.any().over(*keys))]
    spread = (reduce(pl.DataFrame.with_columns, steps, pl.DataFrame(keys | {"void": mark}))["void"] for mark in marks)
    is_void = reduce(or_, spread)
    if columns.value and names.first([columns.value], names.STARS, names.THUMBS):
        is_void &= value.is_null()
    return is_void.fill_null(False).to_numpy()


def _marks(column: pl.Series) -> pl.Series:
    """True where a status, a flag such as `is_refunded` or a date such as `cancelled_at` says so; null if empty."""
    text = trimmed(column)
    written = text.unique().drop_nulls()
    words = written.str.to_lowercase()
    if names.plain(column.name) in names.VOID_FLAGS:
        marks = text.is_in(written.filter(~words.is_in([*DOWN, "0.0", "nan", "none"])).implode())
        return text.is_in([]) if "return" in column.name.lower() and 2 * marks.sum() > len(text) else marks
    if words.is_in(OF_SHOWS).any():
        return text.is_in([])
    if 2 * text.is_in(written.filter(words == "returned").implode()).sum() > len(text):
        words = words.replace("returned", "")  # As in a library, where that is what becomes of every loan.
    return text.is_in(written.filter(words.str.contains(VOID) & ~words.str.contains(STANDING)).implode())
