"""What ranking knows of the items whoever asks. Each part is worked out on first use, and then kept."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from matinee.arrays import Floats, Mask
from matinee.data.catalog import Catalog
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


class LogFacts:
    """What takes a pass over the whole log. It outlasts changes to the catalog, and covers the items of the fit."""

    def __init__(self, data: Dataset) -> None:
        self._data = data

    @cached_property
    def are_repeated(self) -> bool:
        """Whether people come back for the same items."""
        return repeat_rate(self._data.histories) >= COMMON

    @cached_property
    def purchases(self) -> tuple[int, ...]:
        """The codes of the events that are purchases, or plain counts or ids; none for a log of views alone."""
        weights, names = self._data.feedback.weights, self._data.histories.timeline.names
        codes = [at for at, weight in enumerate(weights.values()) if weight >= weights.get("purchase", np.inf)]
        plain = (-1, *self._data.feedback.codes(["like"]))
        return (*plain, *codes) if names is None or np.isin(names, [-1, *codes]).any() else ()

    @cached_property
    def recent_counts(self) -> Floats:
        """Shape (items,): the users who welcomed each in the latest part of the log."""
        histories = self._data.trusted.histories
        if (times := histories.held("times")) is None or not len(times):
            return np.zeros(histories.n_items)
        since = np.quantile(times[:: len(times) // 100_000 + 1], 1 - LATELY)

        def count(part: Histories) -> Floats:
            assert part.times is not None
            return np.bincount(part.items[(part.times > since) & part.welcome], minlength=part.n_items).astype(float)

        return histories.total(count)

    @cached_property
    def mean_ratings(self) -> Floats:
        """Shape (items,): how far each is rated above its users' usual rating."""

        def above_usual(part: Histories) -> Floats:
            usual = np.bincount(part.row_indices, part.strength, len(part)) / np.maximum(part.lengths, 1)
            return np.bincount(part.items, part.strength - usual.repeat(part.lengths), part.n_items).astype(float)

        ratings: Floats = self._data.trusted.histories.total(above_usual) / (self._data.counts + SHRINK)
        return ratings


class ItemFacts:
    def __init__(self, scorer: Scorer, popularity: Floats, data: Dataset, baseline: Baseline | None) -> None:
        self.popularity, self.data, self._baseline = popularity, data, baseline
        self.neighborhoods, self.log = Neighborhoods(scorer, data), LogFacts(data)
        self._about: About | None = None

    def follow(self, before: "ItemFacts") -> None:
        """Keep what a change to the catalog leaves true. A shop changes its stock many times a minute."""
        self.log = before.log
        if self.neighborhoods.scorer is before.neighborhoods.scorer and len(self.popularity) == len(before.popularity):
            self.neighborhoods, self._baseline = before.neighborhoods, before._baseline
        if before._about and _words(self.data.items).equals(_words(before.data.items)):
            self._about = before._about

    @property
    def baseline(self) -> Baseline:
        self._baseline = self._baseline or Baseline.fit(self.data.trusted.histories)
        return self._baseline

    @property
    def about(self) -> "About":
        if self._about is None:
            from matinee.data.about import About

            uses_polars_threads("about")
            self._about = About(self.data.items)
        return self._about

    @cached_property
    def share_above(self) -> Floats:
        return share_above(self.popularity)

    @cached_property
    def _recent_counts(self) -> Floats:
        return self._padded(self.log.recent_counts)

    def _padded(self, values: Floats) -> Floats:
        return np.pad(values, (0, len(self.popularity) - len(values)))

    def trend(self, activity: Floats | None) -> Floats:
        """Shape (items,): by how many standard deviations an item's recent users exceed its usual share, or 0.

        `activity` counts the users who came since the fit.
        """
        recent, ever = self._recent_counts, self.popularity
        if activity is not None:
            recent, ever = recent + activity, ever + activity
        expected = ever * (recent.sum() / np.maximum(ever.sum(), 1))
        surprise = (recent - expected) / np.sqrt(expected + 1)
        return np.where((recent >= TREND_USERS) & (surprise > 1), surprise, 0)

    @cached_property
    def gems(self) -> Mask:
        """Little known, and, where the log has ratings, among the best rated."""
        is_gem: Mask = (self.share_above > GEM_HEAD) & (self.popularity >= GEM_USERS) & ~self.arrivals
        is_gem &= self.trend(None) == 0  # A hit that came late has had few users too.
        if self.data.feedback.is_rated and is_gem.any():
            ratings = self._padded(self.log.mean_ratings)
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


def _words(catalog: Catalog) -> pl.DataFrame:
    """The columns that a description is matched against."""
    names = (name for name, kind in catalog.kinds.items() if kind not in ("number", "key") or name == "year")
    return catalog.table.select("id", *(name for name in names if name not in catalog.flags))
