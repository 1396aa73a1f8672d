"""Orders that came to nothing: refunded, cancelled or void."""

from functools import reduce
from operator import or_

import polars as pl

from matinee.arrays import Mask
from matinee.data.feedback import DOWN
from matinee.data.reading import names
from matinee.data.reading.coded import Coded, per_distinct
from matinee.data.reading.columns import Columns
from matinee.data.reading.numbers import trimmed

VOID = r"(^|[^a-z])((refund|cancell?|void)(ed|ation)?|returned|failed|declined|charge.?back|reversed)($|[^a-z])"
VOID += "|^return$"
# With these words too, the order still stands.
STANDING = (
    r"partial|(^|[^a-z])no[nt]?[^a-z]|request|pending|denied|reject|eligible|(refund|cancel)\w*.(failed|declined)"
)
REFUND = r"refund|return|charge.?back|revers"  # Of a purchase that was made, unlike one that failed.
LEDGER = 0.9  # Refunds are rows of their own if this share of them have a purchase of the same user and item.
OF_SHOWS = ["ended", "returning series", "released", "running"]  # Beside these, it is the show that was cancelled.


def void_rows(columns: Columns, frame: pl.DataFrame, user: Coded, item: Coded, basket: Coded | None) -> Mask | None:
    """The rows that are no purchase, or None if there are none. A rating stands, whatever became of the order."""
    marks = {name: _marks(frame[name]) for name in columns.status if not frame[name].dtype.is_nested()}
    if not (marks := {name: mark for name, mark in marks.items() if mark.any()}):
        return None
    value = pl.lit(frame[columns.value] if columns.value else None).cast(pl.String, strict=False)
    rows = pl.DataFrame({"user": user.codes, "item": item.codes}).with_columns(value=value)
    if basket is None:
        is_void = reduce(or_, (_without_orders(rows, mark, frame[name]) for name, mark in marks.items()))
    else:
        is_void = reduce(or_, (_by_order(basket, item, mark) for mark in marks.values()))
    if columns.value and names.first([columns.value], names.STARS, names.THUMBS):
        is_void &= rows["value"].is_null()
    return is_void.fill_null(False).to_numpy()


def _by_order(basket: Coded, item: Coded, mark: pl.Series) -> pl.Series:
    """Shopify has the status on an order's first row only, and a ledger has a refund on a row of its own."""
    order = pl.Series(basket.codes, dtype=pl.Int64).replace(-1, None)
    void = mark.fill_null(order.is_in(order.filter(mark).implode()))
    line = order * (len(item.ids) + 1) + pl.Series(item.codes)
    return void | line.is_in(line.filter(void).implode())


def _without_orders(rows: pl.DataFrame, mark: pl.Series, status: pl.Series) -> pl.Series:
    """The marked rows and, in a ledger, the purchases that those refund in full.

    A refund of -1 on a row of its own stays, to net off the purchase.
    """
    void, refund, pair = pl.col("void"), pl.col("refund"), ("user", "item")
    is_refund = per_distinct(status, lambda words: words.str.contains(f"(?i){REFUND}"))
    is_refund |= names.plain(status.name) == "isrefund"  # Any other flag, such as `returned`, is on the purchase's row.
    is_negative = pl.col("value").str.starts_with("-").fill_null(False)
    rows = rows.with_columns(void=pl.lit(mark).fill_null(False) & ~is_negative).with_columns(refund=void & is_refund)
    quantity = pl.col("value").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(1)
    totals = (
        rows.filter(pl.col("user").is_in(pl.col("user").filter(refund).implode()))
        .group_by(pair)
        .agg(refunds=refund.sum(), refunded=(quantity * refund).sum(), bought=(quantity * ~void).sum())
        .filter(pl.col("refunds") > 0)
    )
    if totals.filter(pl.col("bought") > 0)["refunds"].sum() < LEDGER * int(totals["refunds"].sum()):
        return rows["void"]
    undone = totals.select(*pair, undone=pl.col("refunded") >= pl.col("bought"))
    return rows["void"] | rows.join(undone, on=pair, how="left", maintain_order="left")["undone"].fill_null(False)


def _marks(column: pl.Series) -> pl.Series:
    """True where a status, a flag such as `is_refunded` or a date such as `cancelled_at` says so; null if empty."""
    coded = Coded.of(column)
    words = trimmed(coded.ids).str.to_lowercase()
    if names.plain(column.name) in names.VOID_FLAGS:
        is_void, is_return = ~words.is_in([*DOWN, "0.0", "nan", "none"]), "return" in column.name.lower()
        returned = is_void & is_return
    else:
        is_void = words.str.contains(VOID) & ~words.str.contains(STANDING) & (not words.is_in(OF_SHOWS).any())
        returned = words == "returned"
    if 2 * coded.spread(returned).sum() > len(column):  # As in a library, where that is what becomes of every loan.
        is_void &= ~returned
    return coded.spread(is_void)
