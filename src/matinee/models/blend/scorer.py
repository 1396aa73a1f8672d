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
from matinee.kernels.likeness import most_alike
from matinee.kernels.sparse import Sparse
from matinee.kernels.top import Top
from matinee.models.base import Predictor, Scorer
from matinee.models.bayes.rating_model import RatingModel
from matinee.models.blend import reasons, views
from matinee.models.blend.cold import Audiences, kin_of_unrated
from matinee.models.blend.learning import Recipe
from matinee.models.blend.signals import Mix, Signals, is_broad, years_of
from matinee.models.blend.sources import Links, leading_links

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The rules that are fixed, not learned, are sized in strides: the drop from a stranger's first item to this one.
STRIDE_PLACE = 100
PUSHED, PUSH_HALVING = 30, 5  # How many neighbors a dislike pushes down, and after how many the push has halved.
AUDIENCE_STRIDES = 0.5
KIND_EMPHASIS = 3  # Among similar items, a column such as genres counts this much beside one such as cast.
FAME_POWER = 0.18


@dataclass(frozen=True, eq=False)
class BlendScorer(Scorer, Predictor, tag="blend-scorer"):
    signals: Signals
    recipe: Recipe
    kin: "csr_array"  # See `kin_of_unrated`.
    audiences: Audiences | None
    ratings: RatingModel

    starts_cold: ClassVar[bool] = True

    def score(self, histories: Histories) -> Floats:
        chosen = histories.welcomed()  # A dislike is not even a step in time, so that it cannot lift anything.
        table = self.signals.total(chosen, self._mix)
        if chosen is not histories:
            # Replay would reward a dislike for lifting its neighbors, since people watch those too. So this is a rule.
            pushes = -self._stride / (1 + chosen.lengths.astype(np.float32))
            self._aversion.add_to(table, histories, pushes.repeat(histories.lengths) * histories.disliked)
        if self.audiences is not None and histories.rows is not None:
            self.audiences.add_to(table, histories.rows, AUDIENCE_STRIDES * self._stride / (1 + chosen.lengths))
        if self.kin.nnz:
            borrow(table, *Sparse.of(self.kin))
        return table

    def contributions(self, history: Histories, items: Ints) -> Floats:
        return reasons.causes(self.score, self.signals, self._mix, history, items)

    def remarks(self, history: Histories, items: Ints, data: Dataset) -> list[str | None]:
        return reasons.remarks(self.signals, self._mix, history, items)

    def neighbors(self, items: Ints, n: int, allowed: Mask, data: Dataset) -> Top:
        top = Top.blank(len(items), n)
        most_alike(top.items, top.scores, allowed, items.astype(np.int32), *self._likeness)
        return top

    def predict(self, histories: Histories, row_indices: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        return self.ratings.predict(histories, row_indices, items, times)

    def with_catalog(self, items: Catalog) -> "BlendScorer":
        ratings = self.ratings.with_catalog(items)
        if ratings is self.ratings:
            return self
        # A column that came after the fit has no weights.
        signals = Signals(self.signals.usage, ratings.features, None if self.signals.years is None else years_of(items))
        return replace(self, signals=signals, kin=kin_of_unrated(signals), ratings=ratings)

    def facts(self) -> dict[str, Any]:
        weights = {
            term.name: [float(f"{weight:.2g}") for weight in by_case]
            for term, by_case in zip(self.signals.terms, self.recipe.weights.T, strict=True)
        }
        return {
            "replayed queries": self.recipe.queries,
            "eagerness": self.recipe.eagerness,
            "weights for histories": list(views.CASES),
            "weights": weights,
        }

    def is_sound(self) -> bool:
        known, size = len(self.signals.usage.fans), self.signals.size
        return (
            self.recipe.weights.shape == (len(views.CASES), len(self.signals.terms))
            and self.kin.shape == (size - known, known)
            and (self.audiences is None or self.audiences.lifts.shape[1] <= size)
        )

    @cached_property
    def _mix(self) -> Mix:
        return self.signals.mix(self.recipe.weights, self.recipe.eagerness)

    @cached_property
    def _stride(self) -> np.float32:
        cold = np.sort(self._mix.priors[0] @ self.signals.priors)[-STRIDE_PLACE:]
        return np.float32(max(cold[-1] - cold[0], 1))

    @cached_property
    def _aversion(self) -> Links:
        """From each item to its closest neighbors, or an unrated one's kin: 1 for the first, and less by rank."""
        from scipy.sparse import vstack

        links = vstack([leading_links(self.signals.usage.neighbors, PUSHED), self.kin], format="csr")
        ranks = np.arange(links.nnz) - links.indptr[:-1].repeat(np.diff(links.indptr))
        links.data[:] = 1 / (1 + ranks / PUSH_HALVING)
        return Links(links)

    @cached_property
    def _likeness(self) -> tuple[Sparse, Sparse, Floats, Floats]:
        signals, features = self.signals, self.signals.features
        kinds = [column.encoders[0] for column in signals.columns.values() if is_broad(column)]
        emphasis = [KIND_EMPHASIS if one in kinds and one.basis is None else 1 for one in features.encoders]
        fans = np.pad(signals.usage.fans, (0, self.kin.shape[0])) + 1
        fame = ((fans / fans[0]) ** FAME_POWER).astype(np.float32)
        return (
            Sparse.of(signals.usage.neighbors),
            Sparse.of(features.matrix),
            np.array(emphasis, np.float32)[features.groups],
            fame,
        )
