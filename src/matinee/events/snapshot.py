"""An event store at one moment, as a fit takes it in."""

import time
from dataclasses import dataclass
from typing import Self

import polars as pl

from matinee.events.records import SECOND, ItemChange
from matinee.events.tables import with_owners

EVENTS = {
    "seq": pl.Int64,
    "user": pl.String,
    "item": pl.String,
    "rating": pl.Float64,
    "event": pl.String,
    "timestamp": pl.Int64,
    "scale": pl.String,
    "basket": pl.String,
    "list_id": pl.String,
}
AHEAD = 86_400  # Seconds. A row that is dated further ahead has a wrong date, and may be from any time.


@dataclass(frozen=True)
class Snapshot:
    rows: pl.DataFrame  # As in `EVENTS`, in order of arrival, each under the user who now owns it.
    moves: pl.DataFrame  # The `user` and `seq` of each merge and erasure, and the `owner` of the span that it ended.
    retractions: pl.DataFrame  # The `seq` until which each pair of `user` and `item` was taken back.
    items: list[ItemChange]
    mark: dict[str, int]  # For `Dataset.origin["events"]`. The marks of several stores combine with `|`.

    @classmethod
    def of(cls, rows: pl.DataFrame, moves: pl.DataFrame, items: list[ItemChange], mark: dict[str, int]) -> Self:
        is_retraction = pl.col("rating").is_null() & pl.col("event").is_null()
        retractions = rows.filter(is_retraction).group_by("user", "item").agg(pl.col("seq").max().alias("until"))
        return cls(_unretracted(rows, pl.col("seq"), retractions), moves, retractions, items, mark)

    @property
    def erased(self) -> list[str]:
        return self.moves.filter(pl.col("owner").is_null())["user"].unique().sort().to_list()

    @property
    def revised_users(self) -> list[str]:
        """Those whose rows in a log may be changed by `revised`."""
        return pl.concat([self.moves["user"], self.retractions["user"]]).unique().to_list()

    def revised(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Rows of `user`, `item` and `timestamp` from a log, after the merges, erasures and retractions that followed.

        A row without a time counts as older than all of those.
        """
        is_dated = pl.col("timestamp") < time.time() + AHEAD
        at = pl.when(is_dated).then(pl.col("timestamp").clip(0) * SECOND).otherwise(0).cast(pl.Int64)
        return self.revised_at(rows, at)

    def revised_at(self, rows: pl.DataFrame, at: pl.Expr) -> pl.DataFrame:
        """`revised` for rows whose time is known as a `seq`."""
        return _unretracted(with_owners(rows, at, self.moves), at, self.retractions)


def _unretracted(rows: pl.DataFrame, at: pl.Expr, retractions: pl.DataFrame) -> pl.DataFrame:
    if retractions.is_empty():
        return rows
    joined = rows.join(retractions, on=["user", "item"], how="left", maintain_order="left")
    return joined.filter(at > pl.col("until").fill_null(-1)).drop("until")
