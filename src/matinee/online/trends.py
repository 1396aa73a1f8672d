"""What people have chosen since the fit, for popular and trending lists to follow."""

import polars as pl

from matinee.events import EventStore
from matinee.online.credit import successes
from matinee.recommender import Recommender

FOLLOWED_EVENTS = 500_000  # The latest ones.


class Trends:
    """Each user counts once for an item, however often they choose it."""

    def __init__(self, store: EventStore, after: int) -> None:
        self._store, self._after = store, after
        self._pairs = pl.DataFrame(schema={"user": pl.UInt64, "item": pl.String, "time": pl.Int64})

    def refresh(self) -> bool:
        """Read the events since the last call, and say whether there were any."""
        if (events := self._store.activity(self._after, FOLLOWED_EVENTS)).is_empty():
            return False
        self._after = events.select(pl.col("seq").max()).item()
        new = successes(events).select(pl.col("user").hash(), "item", pl.col("time").cast(pl.Int64))
        pairs = pl.concat([self._pairs, new]).unique(["user", "item"], keep="last", maintain_order=True)
        self._pairs = pairs.tail(FOLLOWED_EVENTS).rechunk()
        return True

    def applied(self, rec: Recommender) -> Recommender:
        items = rec.data.items.positions((pairs := self._pairs)["item"])
        is_known = items >= 0
        return rec.with_activity(items[is_known], pairs["time"].to_numpy()[is_known]) if is_known.any() else rec
