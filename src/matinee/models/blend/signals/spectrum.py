"""The leading eigenvectors of the degree-normalized graph of users and items, in bands that are weighted apart."""

from collections.abc import Iterator

import numpy as np

from matinee.arrays import Floats
from matinee.models.blend.past import Past, Shape
from matinee.models.blend.sources import Part, Vectors
from matinee.models.linear import spectrum

BANDS = {"broad factors": slice(0, 16), "middle factors": slice(16, 64), "fine factors": slice(64, 256)}
TASTE = 0.5, 3.0, 3.0
CELLS, WORK = 12_000_000, 400_000_000  # The most for eigenvectors times items, and times entries.


def count_for(shape: Shape) -> int:
    """Eigenvectors add most past the head of the catalog, and least where phases already map it."""
    useful = 256 if shape.is_wide else 0 if shape.is_timed else 64
    cells = CELLS // 3 if shape.is_timed else CELLS
    count = min(useful, cells // int(np.count_nonzero(shape.counts)), WORK // int(shape.counts.sum()))
    return count if count >= 16 else 0


def fit(past: Past) -> Iterator[Part]:
    if not (count := count_for(past.shape)):
        return
    chosen, degrees = past.chosen, (past.popularity + 2).astype(np.float32)
    graph = chosen.matrix((chosen.lengths.repeat(chosen.lengths).astype(np.float32) * degrees[chosen.items]) ** -0.5)
    if graph.nnz:
        values, vectors = spectrum.leading(graph, count, spectrum.noise_edge(graph) / 2)
        points = shortened(vectors * np.sqrt(values), 0.5)
    else:
        points = np.zeros((len(degrees), 0), np.float32)
    for (name, band), taste in zip(BANDS.items(), TASTE, strict=True):
        if band.start < count:
            yield Part(name, Vectors(np.ascontiguousarray(points[:, band]), degrees**0.25), {"average": 2.0}, taste)


def shortened(vectors: Floats, power: float) -> Floats:
    """Divide each vector by a power of its length, then all of them so that the average length is 1."""
    lengths: Floats = np.linalg.norm(vectors, axis=1, keepdims=True)
    divisors = (lengths + 1e-6) ** power
    return (vectors / divisors / max(float((lengths / divisors).mean()), 1e-6)).astype(np.float32, order="C")
