"""The terms of the sum. A term is a source read through one view of the history, or a prior."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.catalog import Catalog
from matinee.data.features import Features
from matinee.data.histories import Histories
from matinee.kernels.blending import add_products, mix_views
from matinee.kernels.sparse import Sparse
from matinee.models.blend import signals, views
from matinee.models.blend.sources import Links, Part, Source
from matinee.stored import Stored

PRIOR = "prior"
LEVEL = "level"  # A prior of 1 for every item, by which scores compare between histories.
CHARTS = ("popularity among light users", "trend (long)")
OBSCURE = 3  # An item is fully obscure if the logarithm of its count lies this far below that of the average entry.


class Term(NamedTuple):
    source: str
    view: str


class Mix(NamedTuple):
    """Weights laid out for scoring, with any leading axes, such as one for histories."""

    sources: Floats  # (..., sources, views).
    priors: Floats  # (..., priors).


@dataclass(frozen=True, eq=False)
class Signals(Stored, tag="signals"):
    """What the log and the catalog say of every item. What the log says covers only the items that have entries."""

    popularity: Ints
    fitted: dict[str, Source | Floats]  # The parts that the signals of the log gave, by name.
    features: Features
    years: Floats | None  # (items,); NaN where unknown.

    @property
    def size(self) -> int:
        return int(self.features.matrix.shape[0])

    @cached_property
    def of_catalog(self) -> list[Part]:
        return [part for one in signals.OF_CATALOG for part in one.fit(self.features, self.years, self.popularity)]

    @cached_property
    def _parts(self) -> dict[str, Source | Floats]:
        return self.fitted | {part.name: part.value for part in self.of_catalog}

    @cached_property
    def sources(self) -> dict[str, Source]:
        return {name: part for name, part in self._parts.items() if isinstance(part, Source)}

    @property
    def neighbors(self) -> Links:
        """Each item's closest items by their users, best first."""
        links = self.sources["neighbors"]
        assert isinstance(links, Links)
        return links

    @cached_property
    def nameable(self) -> dict[str, tuple[Features, bool]]:
        """The columns whose values a reason may name, by the name of their source, and whether each is broad."""
        columns = {
            f"same {one.name}": self.features.only(one.name) for one in self.features.encoders if one.is_nameable
        }
        return {name: (column, signals.columns.is_broad(column)) for name, column in columns.items()}

    @cached_property
    def prior_names(self) -> list[str]:
        return [*(name for name in self._parts if name not in self.sources), LEVEL]

    @cached_property
    def priors(self) -> Floats:
        """Shape (priors, items). An unrated item takes the mean of the least popular 10% of rated items."""
        table = np.ones((len(self.prior_names), self.size), np.float32)
        for row, part in zip(table, (p for p in self._parts.values() if isinstance(p, np.ndarray)), strict=False):
            row[: len(part)], row[len(part) :] = part, part[-1 - len(part) // 10 :].mean()
        return table

    def prior(self, name: str) -> Floats:
        row: Floats = self.priors[self.prior_names.index(name)]
        return row

    def with_priors(self, priors: Floats) -> "Signals":
        """The same signals, and the same caches, with another table of `priors`."""
        changed = replace(self)
        vars(changed).update(vars(self), priors=priors)
        vars(changed).pop("trending", None)
        return changed

    @cached_property
    def trending(self) -> Mask:
        return signals.trends.trending(self)

    @cached_property
    def rarity(self) -> Floats:
        """Shape (items,): the logarithm of each item's best rank among what light users choose and what is trending."""
        charts = [self.prior(name) for name in CHARTS if name in self.fitted]
        ranks = np.min([np.argsort(np.argsort(-chart, kind="stable")) for chart in charts], axis=0)
        return np.log(np.asarray(ranks + 10, np.float32))

    @cached_property
    def _obscurity(self) -> Floats:
        return np.clip(-self.prior("popularity") / OBSCURE, 0, 1)

    def obscurity(self, histories: Histories) -> Floats:
        """Shape (histories,): from 0 for one of hits to 1 for one of items that few have."""
        totals = np.bincount(histories.row_indices, self._obscurity[histories.items], len(histories))
        return (totals / np.maximum(histories.lengths, 1)).astype(np.float32)

    def has(self, term: Term) -> bool:
        return term.source in self.prior_names if term.view == PRIOR else term.source in self.sources

    def mix(self, terms: Iterable[Term], weights: Floats) -> Mix:
        """Lay out weights of shape (..., terms)."""
        sources = np.zeros((*weights.shape[:-1], len(self.sources), len(views.VIEWS)), np.float32)
        priors, names = np.zeros((*weights.shape[:-1], len(self.priors)), np.float32), list(self.sources)
        for at, (source, view) in enumerate(terms):
            if view == PRIOR:
                priors[..., self.prior_names.index(source)] = weights[..., at]
            else:
                sources[..., names.index(source), views.VIEWS.index(view)] = weights[..., at]
        return Mix(sources, priors)

    def profiles(self, histories: Histories, mix: Mix, taste: Floats | None = None) -> Floats:
        """Shape (sources, entries): how much each entry counts. Sources are linear, so each is read just once."""
        return mix_views(histories.indptr, mix.sources, views.weigh(histories, taste))

    def total(self, histories: Histories, mix: Mix, taste: Floats | None = None) -> Floats:
        """The weighted sum for histories of welcome entries, as a new table. `mix` has a row for each history."""
        table = np.zeros((len(histories), self.size), np.float32)
        add_products(table, mix.priors, self.priors)
        profiles = self.profiles(histories, mix, taste)
        is_used = np.asarray(profiles.any(axis=1))
        for source, profile, counts in zip(self.sources.values(), profiles, is_used, strict=True):
            if counts:
                source.add_to(table, Sparse(histories.indptr, histories.items, profile))
        return table

    def each(self, terms: list[Term], histories: Histories, candidates: Ints) -> Floats:
        """Shape (histories, terms, candidates): the value of each term."""
        weighed = dict(zip(views.VIEWS, views.weigh(histories), strict=True))
        values = np.empty((len(histories), len(terms), candidates.shape[1]), np.float32)
        for at, (source, view) in enumerate(terms):
            if view == PRIOR:
                values[:, at] = self.prior(source).take(candidates)
            else:
                values[:, at] = self.sources[source].at(histories.sparse(weighed[view]), candidates)
        return values

    def is_sound(self) -> bool:
        known = len(self.popularity)
        return (
            known <= self.size
            and (self.years is None or self.years.shape == (self.size,))
            and all(p.size <= known if isinstance(p, Source) else p.shape == (known,) for p in self.fitted.values())
        )


def years_of(items: Catalog) -> Floats | None:
    return items.table["year"].to_numpy().astype(np.float32) if items.kinds.get("year") == "number" else None
