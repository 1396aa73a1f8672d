"""The fitted blend."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.kernels.blending import borrow
from matinee.kernels.sparse import Sparse
from matinee.kernels.top import Top
from matinee.models.base import Predictor, Reasons, Scorer
from matinee.models.bayes.rating_model import RatingModel
from matinee.models.blend import tastes
from matinee.models.blend.cold import Audiences, content_neighbors
from matinee.models.blend.examples import KNOTS
from matinee.models.blend.gate import Gate
from matinee.models.blend.likeness import Likeness
from matinee.models.blend.neural import NeuralSignal
from matinee.models.blend.ranker import RankerWeights
from matinee.models.blend.reasons import reasons_for
from matinee.models.blend.replay import SHORT
from matinee.models.blend.signals import trends
from matinee.models.blend.similar import most_alike
from matinee.models.blend.sources import Links
from matinee.models.blend.terms import LEVEL, PRIOR, Mix, Signals, Term, years_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The rules that are fixed, not learned, are sized in strides: the drop from a cold-start list's first item to this one.
STRIDE_PLACE = 100
AVERSION = 1.0  # What likeness to a dislike takes off, beside what likeness to a like adds.
AUDIENCE_STRIDES = 0.5
# For a history without an order, by its length: the share of the taste weights. The longer it is, the more the
# learned ones know of this person.
UNORDERED = (SHORT, 100), (1.0, 0.6)


@dataclass(frozen=True, eq=False)
class BlendScorer(Scorer, Predictor, tag="blend-scorer"):
    signals: Signals
    weights: RankerWeights  # For what comes next.
    taste: dict[str, float]  # For what belongs with a few items; see `Likeness`.
    gate: Gate | None
    lenders: "csr_array"  # See `content_neighbors`.
    audiences: Audiences | None
    ratings: RatingModel
    neural: NeuralSignal | None = None

    starts_cold: ClassVar[bool] = True

    def score(self, histories: Histories) -> Floats:
        chosen = histories.welcomed()  # A dislike is not even a step in time, so that it cannot lift anything.
        table = self._sum(chosen, opening := self._opening(chosen))
        if self.neural is not None:
            self.neural.mix_into(table, chosen, opening)
        if chosen is not histories:
            self._push_down(table, histories, chosen, opening)
        if self._surge is not None:
            table[chosen.lengths == 0] += self._surge
        if self.audiences is not None and histories.rows is not None:
            self.audiences.add_to(table, histories.rows, AUDIENCE_STRIDES * self._stride / (1 + chosen.lengths))
        if self.lenders.nnz:
            borrow(table, *Sparse.of(self.lenders))
        return table

    def what_comes_next(self, chosen: Histories) -> Floats:
        """The sum under the learned weights alone."""
        return self.signals.total(chosen, self._mix(chosen))

    def contributions(self, history: Histories, items: Ints) -> Floats:
        return self.reasons(history, items[None]).credits.T

    def remarks(self, history: Histories, items: Ints, data: Dataset) -> list[str | None]:
        return self.reasons(history, items[None]).remarks

    def reasons(self, histories: Histories, lists: Ints, data: Dataset | None = None) -> Reasons:
        chosen = histories.welcomed()
        profiles, opening = self.signals.profiles(chosen, mix := self._mix(chosen)), self._opening(chosen)
        for row in np.flatnonzero(opening).tolist():
            rows, own, weights, _ = self._by_taste(chosen[row : row + 1], opening[row])
            # An entry counts as under the taste in which it weighs most.
            each = self.signals.profiles(rows, own, weights).reshape(len(profiles), len(rows), -1)
            profiles[:, chosen.indptr[row] : chosen.indptr[row + 1]], mix.priors[row] = each.max(axis=1), own.priors[0]
        found = reasons_for(np.ascontiguousarray(lists, np.int32), chosen, profiles, mix.priors, self._likeness)
        credits = np.zeros((len(histories.items), lists.shape[1]), np.float32)
        credits[histories.welcome] = found.credits
        return found._replace(credits=credits)

    def neighbors(self, items: Ints, n: int, allowed: Mask, data: Dataset) -> Top:
        return most_alike(self._likeness, items, n, allowed)

    def item_vectors(self, data: Dataset) -> Floats:
        return self._likeness.vectors

    def user_vectors(self, histories: Histories) -> Floats:
        """The mean of the vectors of a history's welcome items."""
        chosen = histories.welcomed()
        vectors: Floats = chosen.matrix(1 / chosen.lengths.repeat(chosen.lengths)) @ self._likeness.vectors
        return vectors

    def predict(self, histories: Histories, row_indices: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        return self.ratings.predict(histories, row_indices, items, times)

    def with_catalog(self, items: Catalog) -> "BlendScorer":
        ratings = self.ratings.with_catalog(items)
        if ratings is self.ratings:
            return self
        years = None if self.signals.years is None else years_of(items)  # A column that came after the fit is unused.
        signals = replace(self.signals, features=ratings.features, years=years)
        return replace(self, signals=signals, lenders=content_neighbors(signals), ratings=ratings)

    def with_activity(self, items: Ints, times: Ints) -> "BlendScorer":
        signals = self.signals.with_priors(trends.after(self.signals, items[np.argsort(times, kind="stable")]))
        changed = replace(self, signals=signals)
        # A log in which no trend ever paid has no weight for one, yet a popular list must follow live events.
        least = [trends.LEAST.get(name, -np.inf) for name in signals.prior_names]
        surge = np.maximum(least - self._weights.priors[0, 0], 0) @ (signals.priors - self.signals.priors)
        vars(changed).update(_weights=self._weights, _likeness=self._likeness, _aversion=self._aversion, _surge=surge)
        return changed

    def facts(self) -> dict[str, Any]:
        def rounded(weight: float) -> float:
            return float(f"{weight:.2g}")

        return {
            "replayed queries": self.weights.queries,
            "weights for histories": [f"{length} entries" for length in KNOTS],
            "weights": {
                source if view == PRIOR else f"{source} ({view})": list(map(rounded, table[KNOTS, 0]))
                for source, tables in self.weights.tables.items()
                for view, table in tables.items()
                if source != LEVEL
            },
            "taste weights": {name: rounded(weight) for name, weight in self.taste.items()},
        } | (self.neural.facts() if self.neural else {})

    def is_sound(self) -> bool:
        signals, known = self.signals, len(self.signals.popularity)
        return (
            all(map(signals.has, self.weights.terms))
            and all(signals.has(Term(name, "taste")) or signals.has(Term(name, PRIOR)) for name in self.taste)
            and self.lenders.shape == (signals.size - known, known)
            and (self.audiences is None or self.audiences.lifts.shape[1] <= signals.size)
        )

    def _opening(self, chosen: Histories) -> Floats:
        """Shape (histories,): how far each is scored by its tastes, and not by what would come next."""
        lengths = chosen.lengths
        if chosen.unordered is not None:
            return (np.interp(lengths, *UNORDERED) * chosen.unordered * (lengths > 0)).astype(np.float32)
        opening, (rows,) = np.zeros(len(chosen), np.float32), ((lengths > 0) & (lengths <= SHORT)).nonzero()
        if self.gate is not None and len(rows):
            opening[rows] = self.gate.opening(chosen if len(rows) == len(chosen) else chosen[rows], self._likeness)
        return opening

    def _mix(self, chosen: Histories) -> Mix:
        """The learned weights for each history."""
        shares = np.ones((len(chosen), 2), np.float32)
        shares[:, 1] = self.signals.obscurity(chosen)
        tables = (table.take(chosen.lengths, axis=0, mode="clip") for table in self._weights)
        return Mix(*(np.einsum("hc,hc...->h...", shares, table) for table in tables))

    def _by_taste(self, history: Histories, opening: float) -> tuple[Histories, Mix, Floats, Floats]:
        """One history once for each of its tastes: the rows, their weights and taste view, and the tastes' shares."""
        profiles, shares = tastes.tastes_of(history, self._likeness)
        rows = history[np.zeros(len(shares), np.int64)]
        mix = Mix(
            *(own + opening * (other - own) for own, other in zip(self._mix(rows), self._likeness.mix, strict=True))
        )
        return rows, mix, profiles.ravel(), shares

    def _sum(self, chosen: Histories, opening: Floats) -> Floats:
        if not opening.any():
            return self.what_comes_next(chosen)
        table = np.empty((len(chosen), self.signals.size), np.float32)
        if len(shut := np.flatnonzero(opening == 0)):
            table[shut] = self._sum(chosen[shut], opening[shut])
        for row in np.flatnonzero(opening).tolist():
            history = chosen[row : row + 1]
            rows, mix, profiles, shares = self._by_taste(history, opening[row])
            table[row] = tastes.shared_out(self.signals.total(rows, mix, profiles), shares, history.items)
        return table

    def _push_down(self, table: Floats, histories: Histories, chosen: Histories, opening: Floats) -> None:
        """Replay would reward a dislike for lifting its neighbors, since people watch those too. So this is a rule."""
        pushes = (1 / (1 + chosen.lengths.astype(np.float32))).repeat(histories.lengths) * histories.disliked
        self._aversion.add_to(table, histories.sparse(-self._stride * pushes))
        if len(rows := np.flatnonzero(opening)):
            few = histories[rows]
            shares = (opening[rows] / few.lengths).astype(np.float32).repeat(few.lengths) * few.disliked
            usual = self._likeness.usual[0] * np.bincount(few.row_indices, shares, len(few))[:, None]
            table[rows] -= AVERSION * np.maximum(self._likeness.table(few.sparse(shares)) - usual, 0)

    @cached_property
    def _weights(self) -> Mix:
        """With the leading axes of `RankerWeights.table`."""
        return self.signals.mix(self.weights.terms, self.weights.table)

    @cached_property
    def _likeness(self) -> Likeness:
        return Likeness(self.signals, self.taste)

    @cached_property
    def _surge(self) -> Floats | None:
        """Shape (items,): what `with_activity` adds to a cold-start list beyond its changes to the priors."""
        return None

    @cached_property
    def _stride(self) -> np.float32:
        cold = np.sort(self._weights.priors[0, 0] @ self.signals.priors)[-STRIDE_PLACE:]
        return np.float32(max(cold[-1] - cold[0], 1))

    @cached_property
    def _aversion(self) -> Links:
        """From each item to its closest neighbors, or an unrated one's lenders: 1 for the first, and less by rank."""
        from scipy.sparse import vstack

        return Links(vstack([self.signals.neighbors.by_rank, Links(self.lenders).by_rank], format="csr"))
