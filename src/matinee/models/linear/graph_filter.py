import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.kernels import parallel
from matinee.kernels.products import add_dense
from matinee.kernels.sparse import Sparse
from matinee.models.base import Model, Scorer, trust
from matinee.models.knn.cooccurrence import top_cooccurrences
from matinee.models.linear import spectrum
from matinee.models.linear.scorer import Weights
from matinee.models.settings import Range, log_range, setting
from matinee.stored import Stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SMOOTHING_UNIT = 0.02  # Over the noise edge, which falls as data gets denser and eigenvectors get more reliable.
USER_POWER = -0.35  # Of a user's degree, in the graph's weights.
SHRINK = 2.0  # See `trust`.
SCRATCH_CELLS = 1 << 17  # Low-rank scores held at once, so that they stay in cache.


@dataclass(frozen=True)
class GraphFilter(Model, tag="graph-filter"):
    """Spread a history over the item graph, smooth it, and sharpen it (GF-CF, Shen 2021; BSPM, Choi 2023).

    With A the degree-normalized graph and P = AᵀA, the weights are P·p(P) + β·D^-½·V·Vᵀ·D^½. Here p is the quartic
    Taylor polynomial of e^(-sharpening·λ), D holds the items' degrees, and V the eigenvectors of P that stand out from
    noise. The other eigenvalues are small and lie close together, so for them p is taken as a constant. That makes
    P·p(P) a multiple of P, kept sparse, plus a correction along V.
    """

    neighbors: int = setting(400, search=log_range(50, 1000), low=1, help="How many co-occurrences each item keeps.")
    factors: int = setting(448, search=log_range(16, 512), help="The most eigenvectors to smooth with.")
    smoothing: float = setting(1.0, search=log_range(0.1, 10), high=1e6, help="The weight of the low-rank term.")
    sharpening: float = setting(2.5, search=Range(0, 2.75), high=2.75, help="Higher values mute the broadest tastes.")
    popularity: float = setting(
        0.05, search=Range(-0.1, 0.3), low=-1, high=1, help="Co-occurrences are scaled by item count to this power."
    )

    def fit(self, data: Dataset) -> "GraphScorer":
        graph, degrees = normalized(data.welcomed)
        is_known, trusted = (degrees > 0).astype(np.float32), trust(degrees, SHRINK)
        relative = np.maximum(degrees, 1).astype(np.float32)
        relative /= relative.mean(where=degrees > 0) if graph.nnz else 1
        target = trusted * relative**self.popularity

        edge = spectrum.noise_edge(graph)
        links = top_cooccurrences(
            Sparse.of(graph), self.neighbors, is_known, self._sharpen(edge) * target, "Linking items"
        )
        values, basis = spectrum.leading(graph, self.factors, edge)
        corrections = (values * (self._sharpen(values) - self._sharpen(edge))).astype(np.float32)
        gains = np.full(len(values), self.smoothing * SMOOTHING_UNIT / edge, np.float32)
        return GraphScorer(
            Weights(sparse=links),
            LowRank(basis, corrections, is_known, target),
            LowRank(basis, gains, is_known * relative**-0.5, trusted * relative**0.5),
        )

    def _sharpen(self, values: Floats | float) -> Floats:
        step = -self.sharpening * np.minimum(values, 1)  # Further out, the polynomial would climb steeply.
        factors: Floats = np.sum([step**power / math.factorial(power) for power in range(5)], axis=0)
        return factors


def normalized(graph: "csr_array") -> tuple["csr_array", Ints]:
    """Users by items, with the entries of busy users and popular items scaled down; and the items' degrees.

    One is added to each degree, or every isolated pair of a user and an item would have the top eigenvalue.
    """
    lengths, degrees = np.diff(graph.indptr), np.bincount(graph.indices, minlength=graph.shape[1])
    scaled = graph.copy()
    scaled.data /= np.sqrt(degrees + 1, dtype=np.float32)[graph.indices]
    if scaled.nnz:
        # The power -½ would put the eigenvalues between 0 and 1. A milder one ranks better, so match their sum.
        squares, users = (scaled * scaled).sum(axis=1), (lengths + 1.0) ** USER_POWER
        users *= np.sqrt((squares / (lengths + 1)).sum() / (squares * users**2).sum())
        scaled.data *= np.repeat(users.astype(np.float32), lengths)
    return scaled, degrees


@dataclass(frozen=True, eq=False)
class LowRank(Stored, tag="low-rank"):
    """The item-to-item weights diag(source)·V·diag(gains)·Vᵀ·diag(target), where V is `basis`."""

    basis: Floats  # Shape (items, rank).
    gains: Floats  # Shape (rank,).
    source: Floats  # Shape (items,), as is `target`.
    target: Floats

    def tastes(self, histories: Histories, profile: Floats) -> Floats:
        """Shape (histories, rank): profile·diag(source)·V·diag(gains)."""
        tastes = np.zeros((len(histories), len(self.gains)), np.float32)
        add_dense(tastes, histories.indptr, histories.items, profile * self.source[histories.items], self.basis)
        return tastes * self.gains

    def between(self, sources: Ints, targets: Ints) -> Floats:
        """Shape (sources, targets): the weight from each to each."""
        left = self.basis[sources] * self.source[sources, None] * self.gains
        table: Floats = left @ self.basis[targets].T * self.target[targets]
        return table

    def is_sound(self) -> bool:
        return self.basis.shape == (len(self.source), len(self.gains)) and self.source.shape == self.target.shape


@dataclass(frozen=True, eq=False)
class GraphScorer(Scorer, tag="graph-scorer"):
    """The sum of three linear terms, of which the last two have one basis."""

    local: Weights
    sharp: LowRank
    smooth: LowRank

    def profile(self, histories: Histories) -> Floats:
        """A like counts 1, a lukewarm rating less, and a dislike or an impression nothing."""
        return np.minimum((1 + histories.strength) / 2, 1) * histories.welcome

    def add_to(self, table: Floats, histories: Histories, profile: Floats) -> None:
        """`table += profile @ weights`, where `table` may have further items."""
        self.local.add_to(table, histories, profile)
        terms, basis = (self.sharp, self.smooth), self.smooth.basis
        tastes = np.concatenate([term.tastes(histories, profile) for term in terms])
        for items in parallel.blocks(len(basis), max(1024, SCRATCH_CELLS // max(len(tastes), 1))):
            for term, spread in zip(terms, np.split(tastes @ basis[items].T, 2), strict=True):
                table[:, items] += np.multiply(spread, term.target[items], out=spread)

    def between(self, sources: Ints, targets: Ints) -> Floats:
        weights: Floats = np.sum([term.between(sources, targets) for term in (self.local, self.sharp, self.smooth)], 0)
        return weights

    def score(self, histories: Histories) -> Floats:
        table = np.zeros((len(histories), histories.n_items), np.float32)
        self.add_to(table, histories, self.profile(histories))
        return table

    def contributions(self, history: Histories, items: Ints) -> Floats:
        return self.between(history.items, items).T * self.profile(history)

    def item_vectors(self, data: Dataset) -> Floats | None:
        """Those of the smoothing term alone; None where no eigenvector stands out from noise."""
        return self.smooth.basis * self.smooth.target[:, None] if len(self.smooth.gains) else None

    def user_vectors(self, histories: Histories) -> Floats | None:
        return self.smooth.tastes(histories, self.profile(histories)) if len(self.smooth.gains) else None

    def facts(self) -> dict[str, Any]:
        return {"eigenvectors": len(self.smooth.gains)}

    def is_sound(self) -> bool:
        size, links = len(self.smooth.basis), self.local.sparse
        return links is not None and links.shape == (size, size) and self.sharp.basis.shape == self.smooth.basis.shape
