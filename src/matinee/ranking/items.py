"""What ranking knows of the items whoever asks. Each part is worked out on first use, and then kept."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from matinee.arrays import Floats, Mask
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.data.timelines import repeat_rate
from matinee.kernels.forks import uses_polars_threads
from matinee.models.base import Scorer
from matinee.models.baseline import Baseline
from matinee.models.repeats import COMMON
from matinee.ranking.reranking import Neighborhoods, share_above

if TYPE_CHECKING:
    from matinee.data.about import About

LATELY = 0.05  # The share of the log that counts as recent. Unlike a number of days, it suits a log of any pace.
NEW = 0.05  # The share of the catalog that counts as new.
TREND_USERS, GEM_USERS = 3, 5  # The fewest that can make either.
GEM_HEAD, GEM_RATING = 0.6, 0.75  # A gem is outside the head that has this share, and above this quantile of ratings.
SHRINK = 5  # A mean rating is shrunk as if this many more users had found the item ordinary.


class ItemFacts:
    def __init__(self, scorer: Scorer, popularity: Floats, data: Dataset, baseline: Baseline | None) -> None:
        self.popularity, self.data, self._baseline = popularity, data, baseline
        self.neighborhoods = Neighborhoods(scorer, data)

    @cached_property
    def baseline(self) -> Baseline:
        return self._baseline or Baseline.fit(self.data.trusted.histories)

    @cached_property
    def about(self) -> "About":
        from matinee.data.about import About

        uses_polars_threads("about")
        return About(self.data.items)

    @cached_property
    def share_above(self) -> Floats:
        return share_above(self.popularity)

    @cached_property
    def are_repeated(self) -> bool:
        """Whether people come back for the same items."""
        return repeat_rate(self.data.histories) >= COMMON

    @cached_property
    def _recent_counts(self) -> Floats:
        """Shape (items,): the users who welcomed each in the latest part of the log."""
        histories = self.data.trusted.histories
        if (times := histories.held("times")) is None or not len(times):
            return np.zeros(histories.n_items)
        since = np.quantile(times[:: len(times) // 100_000 + 1], 1 - LATELY)

        def count(part: Histories) -> Floats:
            assert part.times is not None
            return np.bincount(part.items[(part.times > since) & part.welcome], minlength=part.n_items).astype(float)

        return histories.total(count)

    def trend(self, activity: Floats | None) -> Floats:
        """Shape (items,): by how many standard deviations an item's recent users exceed its usual share, or 0.

        `activity` counts the users who came since the fit.
        """
        recent, ever = self._recent_counts, self.popularity
        if activity is not None:
            recent, ever = recent + activity, ever + activity
        expected = ever * (recent.sum() / max(ever.sum(), 1))
        surprise = (recent - expected) / np.sqrt(expected + 1)
        return np.where((recent >= TREND_USERS) & (surprise > 1), surprise, 0)

    @cached_property
    def gems(self) -> Mask:
        """Little known, and, where the log has ratings, among the best rated."""
        is_gem: Mask = (self.share_above > GEM_HEAD) & (self.popularity >= GEM_USERS) & ~self.arrivals
        is_gem &= self.trend(None) == 0  # A hit that came late has had few users too.
        histories = self.data.trusted.histories
        if not (histories.feedback.is_rated and is_gem.any()):
            return is_gem

        def above_usual(part: Histories) -> Floats:
            usual = np.bincount(part.row_indices, part.strength, len(part)) / np.maximum(part.lengths, 1)
            return np.bincount(part.items, part.strength - usual.repeat(part.lengths), part.n_items).astype(float)

        ratings = histories.total(above_usual) / (self.data.counts + SHRINK)
        is_gem &= ratings >= np.quantile(ratings[is_gem], GEM_RATING)
        return is_gem

    @cached_property
    def arrivals(self) -> Mask:
        """The newest items by the catalog's `year`, or else those that were all but unknown until lately."""
        catalog, is_unused = self.data.items, self.popularity == 0
        if catalog.kinds.get("year") == "number" and catalog.table["year"].count():
            years = catalog.table["year"].to_numpy()
            is_new: Mask = years > np.nanquantile(years, 1 - NEW)
            is_new |= (years == np.nanmax(years)) | (np.isnan(years) & is_unused)
            return is_new
        return self._recent_counts >= self.popularity
