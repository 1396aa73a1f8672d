from dataclasses import dataclass, replace

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset, item_counts
from matinee.data.features import Features
from matinee.data.histories import Histories
from matinee.errors import MatineeError
from matinee.kernels.top import Top
from matinee.models.base import Model, Scorer, best_in_tables
from matinee.models.settings import Range, log_range, setting


@dataclass(frozen=True)
class Content(Model, tag="content"):
    """Match items to a history by what the catalog says of them. It needs no other users.

    score(i) = prior(i) · Σ strength(j) · recency(j) · match(i, j) over the history, where a match sums one cosine a
    catalog column, a dislike has a negative strength, and the prior favors popular items.
    """

    memory: float = setting(
        20.0,
        search=log_range(2, 500),
        low=1e-3,
        help="How many items back an entry counts half, where there are times.",
    )
    popularity: float = setting(
        0.25, search=Range(0, 1), high=2, help="How much well-known items are favored; 0 goes by content alone."
    )

    def fit(self, data: Dataset) -> "ContentScorer":
        return self._scorer(data, item_features(data, self))

    def refit(self, data: Dataset, earlier: "Content", scorer: "ContentScorer") -> "ContentScorer":
        return self._scorer(data, scorer.features)

    def _scorer(self, data: Dataset, features: Features) -> "ContentScorer":
        counts = item_counts(data.histories, welcome=True)
        # Every item is granted a tenth of the largest audience, so that an unrated one stays within reach.
        prior = (1 + 10 * counts / counts.max(initial=1)) ** self.popularity
        memory = None if data.histories.times is None else self.memory
        return ContentScorer(features, prior.astype(np.float32), memory)


def item_features(data: Dataset, model: Model) -> Features:
    """The features of a model that cannot do without them."""
    features = Features.fit(data.items)
    if not features.width:
        raise MatineeError(f"{model.name} needs a catalog that describes the items; name one with --items (or items=)")
    return features


@dataclass(frozen=True, eq=False)
class ContentScorer(Scorer, tag="content-scorer"):
    features: Features
    prior: Floats  # Shape (items,): the lift for popularity.
    memory: float | None

    def profile(self, histories: Histories) -> Floats:
        """How much each entry counts. One that was seen and not disliked counts a little, however lukewarm."""
        weights = np.where(histories.welcome, np.maximum(histories.strength, 0.25), np.minimum(histories.strength, 0))
        if self.memory is not None:
            age = np.repeat(histories.indptr[1:], histories.lengths) - np.arange(len(weights)) - 1
            weights = weights / (1 + age / self.memory)
        return weights.astype(np.float32)

    def score(self, histories: Histories) -> Floats:
        table = np.zeros((len(histories), histories.n_items), np.float32)
        self.features.add_matches(table, histories, self.profile(histories))
        table *= self.prior
        return table

    def contributions(self, history: Histories, items: Ints) -> Floats:
        return self.features.between(items, history.items) * self.profile(history) * self.prior[items, None]

    def remarks(self, history: Histories, items: Ints, data: Dataset) -> list[str | None]:
        return self.features.in_common(history.sparse(self.profile(history)), items[None])

    def neighbors(self, items: Ints, n: int, allowed: Mask, data: Dataset) -> Top:
        return best_in_tables(self.features.likeness, items, n, allowed)

    def with_catalog(self, items: Catalog) -> "ContentScorer":
        prior = np.pad(self.prior, (0, len(items) - len(self.prior)), constant_values=1)
        return replace(self, features=self.features.with_catalog(items), prior=prior)

    def is_sound(self) -> bool:
        return bool(self.features.matrix.shape[0] == len(self.prior))
