import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.kernels.products import add_dense
from matinee.models import spectrum
from matinee.models.base import Model, Scorer
from matinee.models.cooccurrence import top_cooccurrences, trust
from matinee.models.linear import Weights
from matinee.models.settings import Range, log_range, setting
from matinee.stored import Stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SMOOTHING_UNIT = 0.0125  # Over the noise edge, which falls as data gets denser and eigenvectors get more reliable.
SOURCE_POWER = -0.1  # A popular item says a little less about whoever chose it.
SHRINK = 2.0


@dataclass(frozen=True)
class GraphFilter(Model):
    """Spread a history over the item graph, smooth it, then sharpen it (GF-CF, Shen 2021; BSPM, Choi 2023).

    With A the users-by-items graph scaled by 1/√degree on both sides and P = AᵀA, the weights are f(P), where
    f(λ) = λ·p(λ) + β for the eigenvalues that stand out from noise, p is the quartic Taylor polynomial of
    e^(-sharpening·λ), and β grows with `smoothing`. The other eigenvalues are small and lie close together, so for them
    p is taken as a constant. That leaves a multiple of P, kept sparse, plus a low-rank term.
    """

    neighbors: int = setting(200, search=log_range(50, 1000), low=1, help="How many co-occurrences each item keeps.")
    factors: int = setting(448, search=log_range(16, 512), help="The most eigenvectors to smooth with.")
    smoothing: float = setting(1.0, search=log_range(0.1, 10), high=1e6, help="The weight of the low-rank term.")
    sharpening: float = setting(2.5, search=Range(0, 2.75), high=2.75, help="Higher values mute the broadest tastes.")
    popularity: float = setting(
        0.2, search=Range(0, 0.5), low=-1, high=1, help="Scores are scaled by an item's count to this power."
    )

    def fit(self, data: Dataset) -> "GraphScorer":
        graph, degrees = normalized(data.welcomed)
        source = np.maximum(degrees, 1) ** SOURCE_POWER * (degrees > 0)
        target = np.maximum(degrees, 1) ** self.popularity * trust(degrees, SHRINK)
        edge = spectrum.noise_edge(graph)
        links = top_cooccurrences(graph, self.neighbors, self._sharpen(edge) * source, target, "Linking items")
        values, basis = spectrum.leading(graph, self.factors, edge)
        gains = values * (self._sharpen(values) - self._sharpen(edge)) + self.smoothing * SMOOTHING_UNIT / edge
        smooth = LowRank(basis, *(scale.astype(np.float32) for scale in (gains, source, target)))
        return GraphScorer(Weights(sparse=links), smooth)

    def _sharpen(self, values: Floats | float) -> Floats:
        return np.sum([(-self.sharpening * values) ** power / math.factorial(power) for power in range(5)], axis=0)


def normalized(graph: "csr_array") -> tuple["csr_array", Ints]:
    """Users by items with each entry divided by √(its user's degree · its item's degree), and the items' degrees.

    One is added to each degree, or every isolated pair of a user and an item would have the top eigenvalue.
    """
    lengths, degrees = np.diff(graph.indptr), np.bincount(graph.indices, minlength=graph.shape[1])
    scaled = graph.copy()
    scaled.data /= np.repeat(np.sqrt(lengths + 1, dtype=np.float32), lengths)
    scaled.data /= np.sqrt(degrees + 1, dtype=np.float32)[graph.indices]
    return scaled, degrees


@dataclass(frozen=True, eq=False)
class LowRank(Stored):
    """The item-to-item weights diag(source)·V·diag(gains)·Vᵀ·diag(target), where V is `basis`."""

    basis: Floats
    gains: Floats
    source: Floats
    target: Floats

    def times(self, histories: Histories, profile: Floats) -> Floats:
        """`profile @ weights`, as a new table."""
        tastes = np.zeros((len(histories), len(self.gains)), np.float32)
        add_dense(tastes, histories.indptr, histories.items, profile * self.source[histories.items], self.basis)
        table: Floats = (tastes * self.gains) @ self.basis.T
        table *= self.target
        return table

    def between(self, sources: Ints, targets: Ints) -> Floats:
        """The weight from each source (a row) to each target (a column)."""
        left = self.basis[sources] * self.source[sources, None] * self.gains
        table: Floats = left @ self.basis[targets].T * self.target[targets]
        return table

    def is_sound(self) -> bool:
        return self.basis.shape == (len(self.source), len(self.gains)) and self.source.shape == self.target.shape


@dataclass(frozen=True, eq=False)
class GraphScorer(Scorer):
    """The sum of two linear terms, each of which takes `profile` and can be used alone."""

    local: Weights
    smooth: LowRank

    def profile(self, histories: Histories) -> Floats:
        """A like counts 1, a lukewarm rating less, and a dislike or an impression nothing."""
        return np.minimum((1 + histories.strength) / 2, 1) * histories.welcome

    def score(self, histories: Histories) -> Floats:
        profile = self.profile(histories)
        table = self.smooth.times(histories, profile)
        self.local.add_to(table, histories, profile)
        return table

    def contributions(self, history: Histories, items: Ints) -> Floats:
        weights = self.local.between(history.items, items) + self.smooth.between(history.items, items)
        return weights.T * self.profile(history)

    def facts(self) -> dict[str, Any]:
        return {"eigenvectors": len(self.smooth.gains)}

    def is_sound(self) -> bool:
        return self.local.sparse is not None and self.local.sparse.shape == (len(self.smooth.basis),) * 2
