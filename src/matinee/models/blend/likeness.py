"""How alike two items are, by their users and the catalog at once: the sum of the sources under the taste weights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels.sparse import Sparse
from matinee.models.blend.sources import Part, Source, alone, leading_links
from matinee.models.blend.terms import PRIOR, Mix, Signals, Term

SAMPLE = 96  # Items whose pairs show what likeness is usual.
DIMENSIONS, ITERATIONS = 64, 3
# A column has its full weight if items with the same users match in it by this many spreads more than others do.
TELLING, LEAST = 0.15, 0.1
# The defaults suit a log whose usual entry is of an item with so many users. With more, the log counts for more.
THIN, MOST_RELIABLE = 40, 2.5
TRIED_ITEMS, TRIED_LINKS = 1000, 8


def taste_weights(signals: Signals, parts: list[Part]) -> dict[str, float]:
    """The defaults, with a column's as far as the log bears it out, so that a warehouse does not pass for a genre."""
    links = leading_links(signals.neighbors.table, TRIED_LINKS)[:TRIED_ITEMS].tocoo()
    pairs = np.column_stack([links.col, np.random.default_rng(0).permutation(links.col)]).astype(np.int32)

    def relevance(source: Source) -> float:
        linked, shuffled = source.at(alone(links.row), pairs).T
        spread = np.abs(shuffled - shuffled.mean()).mean()
        return float(np.clip((linked.mean() - shuffled.mean()) / (TELLING * spread), LEAST, 1)) if spread else 1.0

    usual = np.exp(np.average(np.log1p(signals.popularity), weights=signals.popularity + 1e-9))
    reliability = float(np.clip((usual / THIN) ** 0.25, 1, MOST_RELIABLE))

    def factor(part: Part) -> float:
        if part.is_column:
            return relevance(signals.sources[part.name]) if links.nnz else 1.0
        return reliability if part.name in signals.fitted else 1.0

    return {part.name: part.taste * factor(part) for part in parts if part.taste}


@dataclass(frozen=True, eq=False)
class Likeness:
    signals: Signals
    weights: dict[str, float]  # By the name of a source or prior.

    @cached_property
    def mix(self) -> Mix:
        terms = [Term(name, "taste" if name in self.signals.sources else PRIOR) for name in self.weights]
        return self.signals.mix(terms, np.array(list(self.weights.values()), np.float32))

    @cached_property
    def _sources(self) -> list[tuple[Source, np.float32]]:
        return [
            (one, np.float32(self.weights[name])) for name, one in self.signals.sources.items() if name in self.weights
        ]

    @cached_property
    def by_content(self) -> "Likeness":
        return Likeness(
            self.signals, {name: one for name, one in self.weights.items() if name not in self.signals.fitted}
        )

    def table(self, profiles: Sparse) -> Floats:
        """Shape (profiles, items): how like each weighted set of items every item is."""
        table = np.zeros((len(profiles.indptr) - 1, self.signals.size), np.float32)
        for source, weight in self._sources:
            source.add_to(table, Sparse(profiles.indptr, profiles.columns, weight * profiles.values))
        return table

    @cached_property
    def appeal(self) -> Floats:
        """Shape (items,): what the priors add, which is most for items that are good and neither famous nor unknown."""
        return np.einsum("p,pi->i", self.mix.priors, self.signals.priors)  # type: ignore[no-any-return]

    def pairs(self, items: Ints, others: Ints) -> Floats:
        """`between`, in spreads above what is usual."""
        mean, spread = self.usual
        return (self.between(items, others) - mean) / spread

    def between(self, items: Ints, others: Ints) -> Floats:
        """The likeness of each item to its row of `others`."""
        profiles, total = alone(items), np.zeros(others.shape, np.float32)
        for source, weight in self._sources:
            total += weight * source.at(profiles, others)
        return total

    @cached_property
    def usual(self) -> tuple[np.float32, np.float32]:
        """The mean likeness of two items and its spread, where items are drawn by the root of their popularity."""
        odds = np.sqrt(self.signals.popularity + 0.1).cumsum()
        items = np.unique(odds.searchsorted(np.linspace(0, odds[-1], SAMPLE + 2)[1:-1])).astype(np.int32)
        values = self.between(items, np.tile(items, (len(items), 1)))[~np.eye(len(items), dtype=np.bool_)]
        mean = values.sum() / max(len(values), 1)
        return np.float32(mean), np.float32(max(np.abs(values - mean).sum() / max(len(values), 1), 1e-3))

    @cached_property
    def vectors(self) -> Floats:
        """Shape (items, dimensions): the leading singular vectors of the likeness, by subspace iteration."""
        size = self.signals.size
        basis: Floats = np.random.default_rng(0).standard_normal((min(DIMENSIONS, size), size), np.float32)
        rows = np.arange(len(basis) + 1) * size, np.tile(np.arange(size, dtype=np.int32), len(basis))
        for _ in range(ITERATIONS):
            table = self.table(Sparse(*rows, basis.ravel()))
            _, values, basis = np.linalg.svd(table - table.mean(axis=1, keepdims=True), full_matrices=False)
        return np.ascontiguousarray(basis.T * np.sqrt(values))
