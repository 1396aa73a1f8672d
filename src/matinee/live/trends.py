"""What people have chosen since the fit, for popular and trending lists to follow."""

from functools import cached_property

import numpy as np
import polars as pl

from matinee.data.dataset import Dataset
from matinee.events import EventStore
from matinee.events.outcomes import successes
from matinee.models.blend.past import established_length
from matinee.recommender import Recommender

FOLLOWED_EVENTS = 500_000  # The latest ones.
PAIRS = {"seq": pl.Int64, "user": pl.String, "item": pl.String, "time": pl.Int64}


class Trends:
    """Each user counts once for an item, however often they choose it, until that is taken back or they are erased.

    The newest accounts count for little, as they do in a fit, so that opening a hundred of them does not make a hit.
    """

    def __init__(self, store: EventStore, fitted: Dataset, after: int) -> None:
        self._store, self._fitted, self._after = store, fitted, after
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
        if self._pairs.is_empty():
            return rec
        pairs = self._pairs.with_columns(position=rec.data.items.positions(self._pairs["item"]))
        pairs = pairs.filter(pl.col("position") >= 0)
        rows = self._fitted.users.positions(pairs["user"])
        length = pl.len().over("user") + pl.Series(np.append(self._fitted.histories.lengths, 0)[rows])
        votes = pairs.with_columns(vote=(length / self._established).clip(upper_bound=1))
        # Parts of a vote add up, and the pair that completes one stands for it.
        whole = (pl.col("vote").cum_sum().over("position") + 1e-9).floor()
        counted = votes.with_columns(whole=whole).filter(pl.col("whole") > 0)
        counted = counted.unique(["position", "whole"], keep="first", maintain_order=True)
        if counted.is_empty():
            return rec
        return rec.with_answers(rec.answers.with_activity(counted["position"].to_numpy(), counted["time"].to_numpy()))

    @cached_property
    def _established(self) -> float:
        """The items from which an account has a whole vote."""
        if not (lengths := self._fitted.histories.lengths).any():
            return 1.0
        return established_length(lengths)
