"""What the factor models share: a history becomes a vector, and an item scores that vector times its factors.

No user's vector is stored. Solving for one takes microseconds, so a known user, a visitor and a user who rated a film
a second ago all take the same path, and one more rating moves a list only as far as that rating warrants.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.kernels import parallel
from matinee.kernels.tiles import Tiles
from matinee.kernels.top import Top
from matinee.kernels.vectors import LANES, padded
from matinee.models import memory
from matinee.models.base import EXPLAINED_ENTRIES, Predictor, Scorer, lone_discount, without_each

SUPPORT = 10  # The direction of an item with n entries is trusted n / (n + SUPPORT).
BONUS = 0.8  # In standard deviations of the ratings; see `RatingFactors`.
CANDIDATE_CAUSES = 8  # The fewest entries that are tried as causes of each item's score.


def rated_counts(data: Dataset, factors: int) -> Floats:
    """Each item's entries, without the unrated items that end the catalog. Refuses factors that cannot be held."""
    counts = np.trim_zeros(data.counts, "b").astype(np.float32)
    memory.require((len(data.users) + 4 * len(counts) + 8 * factors) * factors, f"{factors:,} factors", "lower factors")
    return counts


def random_table(rows: int, factors: int, rng: np.random.Generator, low: float, high: float) -> Floats:
    table = padded(rows, factors)
    rng.random(out=table, dtype=np.float32)
    table *= high - low
    table += low
    table[:, factors:] = 0
    return table


class Moments(NamedTuple):
    """Of the entries that have a value."""

    size: int
    mean: float
    spread: float  # The standard deviation, or 1 if all are equal.

    @classmethod
    def of(cls, histories: Histories, value: Callable[[Histories], Floats]) -> "Moments":
        def sums(part: Histories) -> Floats:
            values = value(part)
            values = values[~np.isnan(values)].astype(np.float64)
            return np.array([len(values), values.sum(), np.square(values).sum()])

        totals = histories.total(sums)
        mean, square = (totals[1:] / max(totals[0], 1)).tolist()
        return cls(int(totals[0]), mean, (square - mean**2) ** 0.5 if square - mean**2 > 1e-9 * square else 1.0)


def ratings_of(histories: Histories) -> Floats:
    """NaN where there is none, which is everywhere in a log of counts, events or pairs."""
    return histories.values if histories.feedback.is_rated else np.full(len(histories.items), np.nan, np.float32)


def is_table(table: Floats, *shape: int) -> bool:
    return table.dtype == np.float32 and table.shape == shape and bool(np.isfinite(table).all())


@dataclass(frozen=True, eq=False)
class FactorScorer(Scorer):
    factors: Floats  # Shape (rated items, width), `padded`.
    counts: Floats  # Shape (rated items,): their entries.

    @abstractmethod
    def fold_in(self, histories: Histories) -> Floats:
        """`vectors`, for histories whose items all have factors."""

    def vectors(self, histories: Histories) -> Floats:
        """Shape (histories, width): the least-squares fold-in of each history; zero where it holds no evidence."""
        return self.fold_in(histories.where(histories.items < len(self.factors)))

    def item_vectors(self, data: Dataset) -> Floats:
        return np.pad(self.factors[:, : self._dimensions], ((0, len(data.items) - len(self.factors)), (0, 0)))

    def user_vectors(self, histories: Histories) -> Floats:
        runs = parallel.balanced(histories.indptr)
        return np.concatenate(parallel.run(lambda run: self.vectors(histories[run])[:, : self._dimensions], runs))

    @property
    def _dimensions(self) -> int:
        """The columns of `factors` before its padding."""
        return int(np.flatnonzero(self.factors.any(axis=0)).max(initial=0)) + 1

    def similarity_factors(self) -> Floats:
        """The factors that item similarity compares: without biases or popularity."""
        return self.factors

    def similarity_vectors(self, vectors: Floats) -> Floats:
        """The same part of users' vectors."""
        return vectors

    def score(self, histories: Histories) -> Floats:
        return self._ranking.score(self.vectors(histories), histories.n_items)

    def top(self, histories: Histories, n: int, allowed: Mask, skip: Histories) -> Top:
        return self._ranking.top(self.vectors(histories), n, allowed, skip.indptr, skip.items)

    def contributions(self, history: Histories, items: Ints) -> Floats:
        """Solve again without each entry. In a long history, only the entries most like the items are tried."""
        size, tried = len(history.items), np.flatnonzero(history.welcome)
        if len(tried) > EXPLAINED_ENTRIES:
            likeness = self._rows(self._directions, items) @ self._rows(self._directions, history.items[tried]).T
            each = max(CANDIDATE_CAUSES, EXPLAINED_ENTRIES // max(len(items), 1))
            tried = tried[np.unique(np.argsort(-likeness, axis=1, kind="stable")[:, :each])]
        vectors = self.vectors(without_each(history, tried))
        losses = np.zeros((len(items), size), np.float32)
        losses[:, tried] = self._rows(self.factors, items) @ (vectors[0] - vectors[1:]).T
        return losses

    def neighbors(self, items: Ints, n: int, allowed: Mask, data: Dataset) -> Top:
        """By the cosine, shrunk for rare items: an item with one user has exactly that user's direction."""
        return self._cosines.top(self._rows(self._directions, items), n, allowed, np.arange(len(items) + 1), items)

    def user_similarity(self, history: Histories, data: Dataset) -> Floats:
        """The cosine of the vectors."""

        def directions(histories: Histories) -> Floats:
            return unit_rows(self.similarity_vectors(self.vectors(histories)))

        if (everyone := data.histories) not in self._users:
            runs = parallel.run(lambda run: directions(everyone[run]), parallel.balanced(everyone.indptr))
            self._users[everyone] = _cosine_tiles(np.concatenate(runs))
        cosines: Floats = self._users[everyone].score(directions(history), len(everyone))[0]
        return cosines

    def is_sound(self) -> bool:
        size, width = self.factors.shape
        return width % LANES == 0 and is_table(self.factors, size, width) and is_table(self.counts, size)

    @staticmethod
    def _rows(table: Floats, items: Ints) -> Floats:
        """Some items' rows, with zeros for an item that has none."""
        rows = table.take(items, axis=0, mode="clip")
        rows[items >= len(table)] = 0
        return rows

    @property
    @abstractmethod
    def _ranking(self) -> Tiles:
        """What turns vectors into scores."""

    @cached_property
    def _directions(self) -> Floats:
        directions: Floats = unit_rows(self.similarity_factors()) * (self.counts / (self.counts + SUPPORT))[:, None]
        return directions

    @cached_property
    def _cosines(self) -> Tiles:
        return _cosine_tiles(self._directions)

    @cached_property
    def _users(self) -> WeakKeyDictionary[Histories, Tiles]:
        return WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class CellFactors(FactorScorer, tag="cell-factors"):
    """Factors for implicit feedback: fitted to the empty cells too, they score what a person would pick."""

    def contributions(self, history: Histories, items: Ints) -> Floats:
        return super().contributions(history, items) * lone_discount(self._rows(self.counts, items))[:, None]

    @cached_property
    def _ranking(self) -> Tiles:
        return Tiles.of(self.factors * lone_discount(self.counts)[:, None], 0, blank=0)


@dataclass(frozen=True, eq=False)
class RatingFactors(FactorScorer, Predictor, tag="rating-factors"):
    """A rating is the item's `usual` one plus vector times factors.

    A list of the highest predictions is a list of little-known items, since a rating says how much one would like
    a film but not whether one would watch it. So a score is the prediction plus BONUS·log(the item's entries).
    """

    usual: Floats  # Shape (rated items,): the prediction for a cold-start user.
    unknown_usual: float  # The same for a cold-start item.
    unknown_factors: Floats  # Shape (width,): the factors of such an item.
    spread: float  # The standard deviation of the ratings.
    floor: float  # Taken off the scores, which keeps them above the 0 of no evidence on a scale that starts below it.

    def similarity_factors(self) -> Floats:
        return self.factors - self.unknown_factors

    def predict(self, histories: Histories, row_indices: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        known = (items >= 0) & (items < len(self.factors))
        factors, usual = self.factors.take(items, axis=0, mode="clip"), self.usual.take(items, mode="clip")
        factors[~known], usual[~known] = self.unknown_factors, self.unknown_usual
        return {"prediction": usual + np.einsum("pf,pf->p", self.vectors(histories)[row_indices], factors)}

    def is_sound(self) -> bool:
        size, width = self.factors.shape
        return super().is_sound() and is_table(self.usual, size) and is_table(self.unknown_factors, width)

    @cached_property
    def _ranking(self) -> Tiles:
        return Tiles.of(
            self.factors, self.usual - self.floor + BONUS * self.spread * np.log(np.maximum(self.counts, 1)), blank=0
        )


@dataclass(frozen=True, eq=False)
class WithRatings(Predictor, tag="with-ratings"):
    """For a scorer that leaves predicting to a second set of factors."""

    ratings: RatingFactors

    def predict(self, histories: Histories, row_indices: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        return self.ratings.predict(histories, row_indices, items, times)


def unit_rows(table: Floats) -> Floats:
    norms = np.linalg.norm(table, axis=1, keepdims=True)
    unit: Floats = table / np.where(norms > 0, norms, 1)
    return unit


def _cosine_tiles(directions: Floats) -> Tiles:
    return Tiles.of(directions, np.where(directions.any(axis=1), 0, -np.inf), blank=-np.inf)
