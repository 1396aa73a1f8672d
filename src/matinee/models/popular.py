from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.data.times import DAY
from matinee.kernels.top import Top, take_in_order
from matinee.models.base import Model, Scorer
from matinee.models.settings import log_range, setting

MOST_HALVINGS = 30  # See `with_activity`.


@dataclass(frozen=True)
class Popular(Model, tag="popular"):
    """The same list for everyone: the items that the most people saw and did not dislike.

    With a half-life, an entry that is d days older than the newest counts 2^(-d / half_life).
    """

    half_life: float | None = setting(
        None, search=log_range(1, 3650), low=1e-6, help="Days after which a rating counts half; none never forgets."
    )

    def fit(self, data: Dataset) -> "Popularity":
        if self.half_life is None or (times := data.histories.times) is None:
            return Popularity(self.tally(data.histories, 0).astype(np.float32))
        now = int(times.max())
        return Popularity(self.tally(data.histories, now).astype(np.float32), self.half_life, now)

    def tally(self, histories: Histories, now: int) -> Floats:
        """Each item's count. Tallies of different users add up."""

        def count(part: Histories) -> Floats:
            weights = part.welcome.astype(np.float64)
            if self.half_life is not None and part.times is not None:
                weights *= np.exp2((part.times - now) / (DAY * self.half_life))
            return np.bincount(part.items, weights, histories.n_items).astype(np.float64, copy=False)

        return histories.total(count)


@dataclass(frozen=True, eq=False)
class Popularity(Scorer, tag="popularity"):
    scores: Floats  # Shape (items,).
    half_life: float | None = None  # In days, if the scores have faded.
    now: int = 0  # The time that they have faded until.

    starts_cold: ClassVar[bool] = True
    is_personal: ClassVar[bool] = False

    def score(self, histories: Histories) -> Floats:
        return np.tile(self.scores, (len(histories), 1))

    def top(self, histories: Histories, n: int, allowed: Mask, skip: Histories) -> Top:
        # No list reaches further down the one ranking than n places plus the items that it skips.
        anyone = Histories.empty(1, histories.n_items, histories.feedback)
        ranking = super().top(anyone, min(n + int(skip.lengths.max(initial=0)), len(allowed)), allowed, anyone)
        top = Top.blank(len(histories), n)
        take_in_order(ranking.items[0], ranking.scores[0], skip.indptr, skip.items, len(allowed), *top)
        return top

    def with_catalog(self, items: Catalog) -> "Popularity":
        return replace(self, scores=np.pad(self.scores, (0, len(items) - len(self.scores))))

    def with_activity(self, items: Ints, times: Ints) -> "Popularity":
        """After a long silence the fitted scores stop fading, so that they still rank the items without news."""
        now, fading, weights = max(self.now, int(times.max(initial=0))), 1.0, None
        if self.half_life is not None:
            fading = 2 ** -min((now - self.now) / (DAY * self.half_life), MOST_HALVINGS)
            weights = np.exp2((times - now) / (DAY * self.half_life))
        scores = self.scores * fading + np.bincount(items, weights, len(self.scores))
        return replace(self, scores=scores.astype(np.float32), now=now)

    def contributions(self, history: Histories, items: Ints) -> Floats:
        return np.zeros((len(items), len(history.items)), np.float32)
