"""Content-based filtering: the match in each column of the catalog."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.features import Features
from matinee.models.blend.sources import Matches, Part, Vectors

DENSE_SHARE = 1 / 20  # A table of features that is fuller than this is quicker to read whole.
# Taste weights, tuned on benchmarks/collections.txt. The features of titles and numbers are small to begin with.
BROAD, SPARSE, TITLE = 4.5, 3.6, 10.0
BY_KIND = {"vector": 13.0, "number": 3.0}
# Words in over this share of the texts, and over so many, take much of a list's time and say little of a
# taste: on the same collections, leaving them out costs 0.005 or less of any measure.
COMMON_SHARE, COMMON_COUNT = 0.02, 100
NEXT = 0.5  # The default weight for what comes next, as a share of that.


def fit(features: Features, years: Floats | None, popularity: Ints) -> Iterator[Part]:
    for encoder in features.encoders:
        if encoder.name != "year" or years is None:
            column = features.only(encoder.name)
            source = Vectors(column.matrix.toarray()) if is_broad(column) else Matches(_without_common_words(column))
            taste = _taste_weight(column)
            views = {"average": NEXT * taste, "recent": NEXT * taste / 4}
            yield Part(f"same {encoder.name}", source, views, taste, is_column=True)


def is_broad(column: Features) -> bool:
    """Whether a column sorts items into a few kinds, as genres do, or tells them apart, as directors do."""
    return bool(column.matrix.nnz >= DENSE_SHARE * column.matrix.shape[0] * column.width)


def _without_common_words(column: Features) -> Features:
    if column.encoders[0].kind != "text" or column.encoders[0].name == "title":
        return column
    matrix = column.matrix.copy()
    holders = np.bincount(matrix.indices, minlength=column.width)
    matrix.data *= holders[matrix.indices] <= max(COMMON_SHARE * matrix.shape[0], COMMON_COUNT)
    matrix.eliminate_zeros()
    return replace(column, matrix=matrix)


def _taste_weight(column: Features) -> float:
    """A match is a cosine. The more rare tokens a row has, the smaller it is between two items of one kind."""
    if is_broad(column):
        return BY_KIND.get(column.encoders[0].kind, BROAD)
    if column.encoders[0].name == "title":
        return TITLE
    tokens = column.matrix.nnz / max(np.count_nonzero(np.diff(column.matrix.indptr)), 1)
    return float(SPARSE * tokens**0.6)
