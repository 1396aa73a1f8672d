"""The terms of the sum. A term is a source read through one view of the history, or a prior."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.catalog import Catalog
from matinee.data.features import Features
from matinee.data.histories import Histories
from matinee.kernels.blending import add_products
from matinee.models.blend import views
from matinee.models.blend.priors import centered
from matinee.models.blend.sources import Matches, Source, Vectors
from matinee.models.blend.usage import Usage
from matinee.stored import Stored

# The weights before any learning. They choose the shortlists that learning ranks, and stand where data is scarce.
# A model file holds its weights in the order of these views, so changing them changes the format.
SOURCE_WEIGHTS = {
    "broad regression": {"all": 20.0, "lately": 15.0},
    "sharp regression": {"all": 0.0, "likes": 10.0, "favorites": 20.0},
    "neighbors": {"all": 2.0, "recent": 0.5},
    "next": {"lately": 5.0, "recent": 7.0, "last": 0.0},
    "phase": {"average": 0.0, "lately": 0.0, "recent": 1.0, "last": 1.0},
    "broad tastes": {"average": 2.0},
    "tastes": {"average": 2.0},
    "niches": {"average": 2.0},
    "graph filter": {"all": 20.0},
    "peers": {"average": 2.0},
    "fame match": {"average": 0.0, "lately": 0.0},
    "era match": {"average": 0.3, "lately": 0.1},
}
COLUMN_WEIGHTS = {"average": 2.0, "recent": 0.5}  # For the match in each column of the catalog.
PRIOR_WEIGHTS = {
    "fame among light users": 0.5,
    "rating": 1.5,
    "share of likes": 1.0,
    "trend (long)": 0.5,
    "trend (medium)": 0.7,
    "trend (short)": 0.1,
    "years old": -0.2,
}
OBSCURE = 3  # An item is fully obscure if the logarithm of its count lies this far below that of the average entry.
BUSIEST, SURGE = 100, 2  # An item is trending if it is among so many of late, with this many times its usual share.
LEVEL, LEVELED = 10, 1000  # The score by priors alone of the best among so many of the first items.
DENSE_SHARE = 1 / 20  # A table of features that is fuller than this is quicker to read whole.


class Term(NamedTuple):
    source: str
    view: str | None  # None for a prior.
    default: float

    @property
    def name(self) -> str:
        return self.source if self.view is None else f"{self.source} ({self.view})"


class Mix(NamedTuple):
    """Weights by case, laid out for scoring."""

    sources: Floats  # Sources by (cases · views).
    priors: Floats  # Cases by priors.
    peaks: Floats  # The highest that each case's priors reach. Taking it off lets scores compare between histories.
    eagerness: float


@dataclass(frozen=True, eq=False)
class Signals(Stored, tag="signals"):
    """What the log and the catalog say of every item."""

    usage: Usage
    features: Features
    years: Floats | None  # NaN where unknown.

    @property
    def size(self) -> int:
        return int(self.features.matrix.shape[0])

    @cached_property
    def sources(self) -> dict[str, Source]:
        sources: dict[str, Source] = dict(self.usage.sources)
        if self._ages is not None:
            sources["era match"] = Vectors(self._ages[:, None])
        for name, column in self.columns.items():
            sources[name] = Vectors(column.matrix.toarray()) if is_broad(column) else Matches(column)
        return sources

    @cached_property
    def columns(self) -> dict[str, Features]:
        """The features of each catalog column, by the name of its source. Years have sources of their own."""
        names = [encoder.name for encoder in self.features.encoders if encoder.name != "year" or self.years is None]
        return {f"same {name}": self.features.only(name) for name in names}

    @cached_property
    def terms(self) -> list[Term]:
        """Those of sources, then the priors."""
        unusable = views.ORDERED * ("next" not in self.sources) + views.GRADED * ("rating" not in self.usage.priors)
        personal = [
            Term(source, view, weight)
            for source in self.sources
            for view, weight in SOURCE_WEIGHTS.get(source, COLUMN_WEIGHTS).items()
            if view not in unusable
        ]
        return personal + [Term(name, None, PRIOR_WEIGHTS.get(name, 0.0)) for name in self.prior_names]

    @property
    def default_weights(self) -> Floats:
        """Cases by terms. Obscurity mutes the priors."""
        weights = np.zeros((len(views.CASES), len(self.terms)), np.float32)
        weights[: len(views.KNOTS)] = [term.default for term in self.terms]
        weights[len(views.KNOTS) :, -len(self.priors) :] = -weights[0, -len(self.priors) :] / 2
        return weights

    @cached_property
    def priors(self) -> Floats:
        """Priors by items. An item that nobody rated stands as the tenth of the rated ones that fewest did."""
        known = np.stack(list(self.usage.priors.values()))
        least = known[:, -1 - known.shape[1] // 10 :].mean(axis=1, keepdims=True)
        table = np.hstack([known, least.repeat(self.size - known.shape[1], axis=1)])
        return table if self._ages is None else np.vstack([table, self._ages, self._ages**2])

    @property
    def prior_names(self) -> list[str]:
        return [*self.usage.priors, *([] if self.years is None else ["years old", "years old²"])]

    @cached_property
    def trending(self) -> Mask:
        """The items that are much chosen of late, and much more than they used to be."""
        priors, marks = self.usage.priors, np.zeros(self.size, np.bool_)
        if "trend (medium)" in priors:
            now, ever = (np.exp(priors[name]) / np.exp(priors[name]).sum() for name in ("trend (medium)", "fame"))
            busiest = np.argsort(-now, kind="stable")[: min(BUSIEST, len(now) // 4)]
            marks[busiest] = now[busiest] > SURGE * ever[busiest]
        return marks

    @cached_property
    def _obscurity(self) -> Floats:
        fame: Floats = self.priors[self.prior_names.index("fame")]
        return np.clip(-fame / OBSCURE, 0, 1)

    @cached_property
    def _ages(self) -> Floats | None:
        """The logarithm of each item's age beside the newest that are rated, less that of the average entry."""
        if self.years is None:
            return None
        dated = self.years[: len(self.usage.fans)]
        if not len(dated := dated[np.isfinite(dated)]):
            return np.zeros(self.size, np.float32)
        years = np.where(np.isfinite(self.years), self.years, np.median(dated))
        return centered(np.log1p(np.clip(np.quantile(dated, 0.995) - years, 0, 200)), self.usage.fans + 1e-9)

    def mix(self, weights: Floats, eagerness: float = 0) -> Mix:
        table = np.zeros((len(self.sources), len(views.CASES), len(views.VIEWS)), np.float32)
        for term, by_case in zip(self.terms, weights.T, strict=True):
            if term.view is not None:
                table[list(self.sources).index(term.source), :, views.VIEWS.index(term.view)] = by_case
        priors = np.ascontiguousarray(weights[:, -len(self.priors) :])
        peaks = (priors @ self.priors[:, :LEVELED]).max(axis=1)
        peaks[len(views.KNOTS) :] = 0
        return Mix(table.reshape(len(table), -1), priors, peaks, eagerness)

    def cases(self, histories: Histories) -> Floats:
        return views.cases(histories, self._obscurity)

    def profiles(self, histories: Histories, cases: Floats, mix: Mix) -> Floats:
        """How much each entry (a column) counts in each source. Sources are linear, so each is read just once."""
        shares = cases.T.repeat(histories.lengths, axis=1)
        return mix.sources @ (shares[:, None] * views.weigh(histories)).reshape(mix.sources.shape[1], -1)

    def total(self, histories: Histories, mix: Mix) -> Floats:
        """The weighted sum for histories of welcome entries, as a new table."""
        table, cases = np.empty((len(histories), self.size), np.float32), self.cases(histories)
        heeded = cases * views.heed(histories.lengths, mix.eagerness)[:, None]
        table[:] = (LEVEL - heeded @ mix.peaks)[:, None]
        add_products(table, heeded @ mix.priors, self.priors)
        if len(histories.items):
            for source, profile in zip(self.sources.values(), self.profiles(histories, cases, mix), strict=True):
                source.add_to(table, histories, profile)
        return table

    def each(self, histories: Histories, candidates: Ints) -> Iterator[Floats]:
        """Each term's value for each history's row of `candidates`."""
        table, weighed = np.empty((len(histories), self.size), np.float32), views.weigh(histories)
        cells = candidates + self.size * np.arange(len(histories))[:, None]
        for term in self.terms[: -len(self.priors)]:
            source, profile = self.sources[term.source], weighed[views.VIEWS.index(term.view)]
            if isinstance(source, Vectors):
                yield source.at(candidates, histories, profile)
            else:
                table.fill(0)
                source.add_to(table, histories, profile)
                yield table.take(cells)
        for prior in self.priors:
            yield prior.take(candidates)

    def is_sound(self) -> bool:
        return len(self.usage.fans) <= self.size and (self.years is None or self.years.shape == (self.size,))


def years_of(items: Catalog) -> Floats | None:
    return items.table["year"].to_numpy().astype(np.float32) if items.kinds.get("year") == "number" else None


def is_broad(column: Features) -> bool:
    """Whether a column sorts items into a few kinds, as genres do, or tells them apart, as directors do."""
    return bool(column.matrix.nnz >= DENSE_SHARE * column.matrix.shape[0] * column.width)
