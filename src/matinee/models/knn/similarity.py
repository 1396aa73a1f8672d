"""The named measures of similarity between two items or two users."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.histories import Histories
from matinee.kernels import measures
from matinee.kernels.pairs import NARROW, WIDE
from matinee.kernels.sparse import Sparse
from matinee.models.knn.pairs import Pairs
from matinee.stored import Stored

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

    Vectors: TypeAlias = csr_array | csc_array  # Shape (vectors, places).

Name = Literal["cosine", "pearson", "adjusted-cosine", "jaccard", "manhattan", "euclidean"]
CODES = {
    "cosine": measures.COSINE,
    "pearson": measures.PEARSON,
    "adjusted-cosine": measures.COSINE,
    "jaccard": measures.JACCARD,
    "manhattan": measures.MANHATTAN,
    "euclidean": measures.EUCLIDEAN,
}
UNRATED_SHARE = 0.7  # Watched but not rated stands for 3.5 of 5.


@dataclass(frozen=True)
class Measure(Stored, tag="measure"):
    """How alike two vectors of ratings are. A vector's *places* are an item's users, or a user's items.

    A fill value is subtracted from the ratings, which leaves the vectors sparse; each vector's `totals` then make up
    for it. Distances become similarities as 1 / (1 + d), and a pair that shares n places is scaled by n / (n + shrink).
    """

    name: Name
    fill: float | None  # What a missing rating counts as; None compares shared places only.
    shrink: float

    @property
    def skips(self) -> bool:
        return self.fill is None and self.name != "jaccard"

    @property
    def width(self) -> int:
        """How many sums a pair needs."""
        return WIDE if self.skips or self.name == "manhattan" else NARROW

    @property
    def formula(self) -> tuple[int, bool, float]:
        """The measure as kernels take it."""
        return CODES[self.name], self.skips, float(self.shrink)

    @property
    def needs_overlap(self) -> bool:
        """Whether a pair that shares no place is sure to score 0."""
        is_plain_cosine = CODES[self.name] == measures.COSINE and not self.fill
        return self.shrink > 0 or self.skips or self.name == "jaccard" or is_plain_cosine

    def ratings(self, histories: Histories) -> "csr_array":
        """Histories by items: the ratings or strengths to compare. Impressions are left out."""
        histories = histories.without_impressions()
        if self.skips:
            histories = histories.rated()
        matrix, feedback = histories.matrix(histories.values), histories.feedback
        matrix.data[np.isnan(matrix.data)] = feedback.floor + UNRATED_SHARE * (feedback.high - feedback.floor)
        return matrix

    def place_means(self, vectors: "Vectors") -> Floats | None:
        """What adjusted cosine subtracts: the mean rating of each place."""
        if self.name != "adjusted-cosine":
            return None
        counts, sums, *_ = self.totals(vectors.T).T
        means: Floats = (sums / np.maximum(counts, 1)).astype(np.float32)
        return means

    def shift(self, vectors: "Vectors", place_means: Floats | None) -> None:
        """Make ratings ready to be summed, in place."""
        if place_means is not None:
            vectors.data -= place_means[_rows_of_entries(vectors.T)]
        if self.fill:
            vectors.data -= self.fill

    def totals(self, vectors: "Vectors") -> Floats:
        """Shape (vectors, 4): each shifted vector's count, Σz, Σz² and Σ|z|. Totals of different places add up."""
        return measures.totals(_rows_of_entries(vectors), vectors.data, vectors.shape[0])

    def terms(self, totals: Floats, places: int) -> Floats:
        """Shape (vectors, 2): each vector's offset and scale in its similarities, given the number of places.

        An empty vector is in no pair, and is marked by a scale of -1.
        """
        count, total, squares, absolute = totals.T
        fill = self.fill or 0.0
        if self.name == "pearson":
            offset = total / np.sqrt(places)
            norms = squares - offset**2
        elif CODES[self.name] == measures.COSINE:
            offset = fill * total + places * fill**2 / 2
            norms = squares + 2 * offset
        else:
            offset, norms = {"jaccard": count, "manhattan": absolute, "euclidean": squares}[self.name], squares
        is_flat = norms <= 1e-9 * squares
        scale = np.where(count > 0, ~is_flat / np.sqrt(np.where(is_flat, 1, norms)), -1)
        return np.column_stack([offset, scale]).astype(np.float32)

    def between(self, pairs: Pairs, own_terms: Floats, terms: Floats) -> Floats:
        """The similarity of each pair."""
        return measures.between(*self.formula, *pairs, own_terms, terms)

    def compare(self, vectors: "csr_array", own_terms: Floats, index: "csr_array", terms: Floats) -> "csr_array":
        """The similarity of each row of `vectors` to each column of `index`, stored wherever it is known."""
        from scipy.sparse import csr_array

        shape = vectors.shape[0], index.shape[1]
        pairs = Pairs.of(Sparse.of(vectors), index, self.width)
        if not self.needs_overlap:
            pairs = _with_unshared(pairs, own_terms[:, 1] >= 0, terms[:, 1] >= 0)
        return csr_array((self.between(pairs, own_terms, terms), pairs.others, pairs.offsets.astype(np.int32)), shape)

    def distance(self, similarities: Floats) -> Floats | None:
        if self.name not in ("manhattan", "euclidean"):
            return None
        # Rounded to the digits that survive the way through a float32 similarity.
        return np.array([float(f"{1 / float(similarity) - 1:.6g}") for similarity in similarities])


def _rows_of_entries(vectors: "Vectors") -> Ints:
    rows = np.arange(vectors.shape[0], dtype=np.int32)
    return vectors.indices if vectors.format == "csc" else rows.repeat(np.diff(vectors.indptr))


def _with_unshared(pairs: Pairs, rows: Mask, columns: Mask) -> Pairs:
    """Every pair of a marked row and a marked column, with sums of 0 where they share nothing."""
    offsets = np.concatenate([[0], np.cumsum(rows * columns.sum())])
    sums = np.zeros((offsets[-1], pairs.sums.shape[1]), np.float32)
    sums[np.repeat(offsets[:-1], np.diff(pairs.offsets)) + np.cumsum(columns)[pairs.others] - 1] = pairs.sums
    return Pairs(offsets, np.tile(np.flatnonzero(columns).astype(np.int32), rows.sum()), sums)
