"""The weights of `GraphFilter`, for a wide catalog without times, where the regressions see too little."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.feedback import Feedback
from matinee.data.histories import Histories
from matinee.kernels.sparse import Sparse
from matinee.models.blend.past import Past
from matinee.models.blend.signals import spectrum
from matinee.models.blend.sources import Part, Source, leading_links
from matinee.models.linear.graph_filter import GraphFilter, GraphScorer


def fit(past: Past) -> Iterator[Part]:
    if past.shape.is_timed or spectrum.count_for(past.shape) <= spectrum.BANDS["fine factors"].start:
        return
    graph = GraphFilter().fit(Dataset(Catalog.of([]), Catalog.of([]), past.chosen))
    assert graph.local.sparse is not None
    strongest = leading_links(graph.local.sparse, 1).data  # Scaled to about the size of a cosine.
    yield Part("graph filter", Filtered(graph, float(0.2 / strongest.mean()) if len(strongest) else 1.0), {"all": 20.0})


@dataclass(frozen=True, eq=False)
class Filtered(Source, tag="filtered"):
    graph: GraphScorer
    scale: float

    @property
    def size(self) -> int:
        return len(self.graph.smooth.basis)

    def add_to(self, table: Floats, profiles: Sparse) -> None:
        known = profiles.columns < self.size
        histories = Histories(profiles.indptr, profiles.columns, self.size, Feedback()).where(known)
        self.graph.add_to(table, histories, profiles.values[known] * np.float32(self.scale))

    def between(self, indptr: Ints, items: Ints, lists: Ints) -> Floats:
        table = np.zeros((len(items), lists.shape[1]), np.float32)
        for start, stop, targets in zip(indptr, indptr[1:], lists, strict=False):
            rows, places = start + np.flatnonzero(items[start:stop] < self.size), targets < self.size
            table[np.ix_(rows, places)] = self.graph.between(items[rows], targets[places]) * self.scale
        return table
