"""What people have chosen since the fit, for popular and trending lists to follow."""

import polars as pl

from matinee.events import EventStore
from matinee.events.outcomes import successes
from matinee.recommender import Recommender

FOLLOWED_EVENTS = 500_000  # The latest ones.
PAIRS = {"seq": pl.Int64, "user": pl.String, "item": pl.String, "time": pl.Int64}


class Trends:
    """Each user counts once for an item, however often they choose it, until that is taken back or they are erased."""

    def __init__(self, store: EventStore, after: int) -> None:
        self._store, self._after = store, after
        self._pairs = pl.DataFrame(schema=PAIRS)
        self.refresh()

    def refresh(self) -> bool:
        """Read what was stored since the last call, and say whether that changed anything."""
        since, before = self._store.activity(self._after, FOLLOWED_EVENTS), self._pairs
        self._after = max(self._after, since.mark[self._store.id])
        if since.rows.is_empty() and not since.revised_users:
            return False
        new = successes(since.rows).select(pl.col(name).cast(kind) for name, kind in PAIRS.items())
        pairs = pl.concat([since.revised_at(before, pl.col("seq")), new])
        self._pairs = pairs.unique(["user", "item"], keep="last", maintain_order=True).tail(FOLLOWED_EVENTS).rechunk()
        return not self._pairs.equals(before)

    def applied(self, rec: Recommender) -> Recommender:
        items = rec.data.items.positions((pairs := self._pairs)["item"])
        is_known = items >= 0
        return rec.with_activity(items[is_known], pairs["time"].to_numpy()[is_known]) if is_known.any() else rec
