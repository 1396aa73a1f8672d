"""Sparse features from every column of a catalog, of items or of users, and the matches between its rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from matinee.arrays import Floats, Ints, Mask
from matinee.data.catalog import Catalog
from matinee.data.encoders import ColumnEncoder
from matinee.data.histories import Histories
from matinee.kernels.matching import add_matches, best_matches
from matinee.kernels.sparse import Sparse
from matinee.stored import Stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array

RARE = 10  # A value of fewer rows is no more telling for that: a director's ten films beat an actor's two.
GENERIC = 20  # A tag of this many times the mean number of rows, such as "independent film", is no reason.
COHERENT = 1.25  # The least likeness among a tag's rows, against that among any tagged rows, for a reason to name it.


@dataclass(frozen=True, eq=False)
class Features(Stored, tag="features"):
    """`matrix` has a row for each row of the catalog, and the features of each encoder's column in turn."""

    encoders: tuple[ColumnEncoder, ...]
    matrix: "csr_array"
    fingerprints: Ints  # Of the catalog's rows, to tell which have changed.

    @classmethod
    def fit(cls, catalog: Catalog) -> "Features":
        """The features of every column but keys. A catalog of bare ids has none: `width` is 0."""
        fitted = [ColumnEncoder.fit(catalog, name) for name, kind in catalog.kinds.items() if kind != "key"]
        facts = [block for one, block in fitted if one.kind in ("list", "category") and not _is_tags(one)]
        encoders = tuple(
            _with_coherence(one, block, _beside(facts, len(catalog))) if _is_tags(one) and facts else one
            for one, block in fitted
        )
        return cls(encoders, _beside([block for _, block in fitted], len(catalog)), _fingerprints(catalog, encoders))

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])

    @cached_property
    def names(self) -> pl.DataFrame:
        """The `column`, `kind` and `label` of each feature."""
        parts = [
            encoder.vocabulary.select("label", column=pl.lit(encoder.name), kind=pl.lit(encoder.kind))
            for encoder in self.encoders
        ]
        return pl.concat([pl.DataFrame(schema=dict.fromkeys(["label", "column", "kind"], pl.String)), *parts])

    @cached_property
    def groups(self) -> Ints:
        """Which of `encoders` each feature comes from."""
        sizes = np.array([encoder.vocabulary.height for encoder in self.encoders], np.int64)
        return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

    @cached_property
    def postings(self) -> "csr_array":
        """Features by rows: `matrix` transposed."""
        return self.matrix.T.tocsr()

    def only(self, *columns: str) -> "Features":
        """The features of some of the columns."""
        chosen = [at for at, encoder in enumerate(self.encoders) if encoder.name in columns]
        encoders = tuple(self.encoders[at] for at in chosen)
        return replace(self, encoders=encoders, matrix=self.matrix[:, np.flatnonzero(np.isin(self.groups, chosen))])

    def shared_among(self, rows: int) -> tuple[Ints, "csr_array"]:
        """The features that several of the first `rows` have, and their postings. The others teach nothing."""
        postings = self.matrix[:rows].T.tocsr()
        shared = np.flatnonzero(np.diff(postings.indptr) > 1)
        return shared, postings[shared]

    def with_catalog(self, catalog: Catalog) -> "Features":
        """The same features for a catalog with changed rows or new ones at its end. Only those rows are encoded."""
        from scipy.sparse import vstack

        old, fingerprints = len(self.fingerprints), _fingerprints(catalog, self.encoders)
        stale = np.concatenate([np.flatnonzero(fingerprints[:old] != self.fingerprints), np.arange(old, len(catalog))])
        if not len(stale):
            return self
        rows = catalog.table[stale]
        fresh = _beside([encoder.encode(rows[encoder.name]) for encoder in self.encoders], len(stale))
        source = np.arange(len(catalog), dtype=np.int32)
        source[stale] = old + np.arange(len(stale))
        return replace(self, matrix=vstack([self.matrix, fresh], format="csr")[source], fingerprints=fingerprints)

    def add_matches(self, table: Floats, histories: Histories, profile: Floats) -> None:
        """`table += profile @ matrix @ matrix.T`, for one float32 weight an entry. `table` may hold only the head."""
        add_matches(table, histories.sparse(profile), Sparse.of(self.matrix), Sparse.of(self.postings))

    def likeness(self, rows: Ints) -> Floats:
        """The share of each given row's description that every row matches, or -inf where it matches nothing."""
        table, count = np.zeros((len(rows), self.matrix.shape[0]), np.float32), len(rows)
        alone = Sparse(np.arange(count + 1), rows.astype(np.int32), np.ones(count, np.float32))
        add_matches(table, alone, Sparse.of(self.matrix), Sparse.of(self.postings))
        own = np.maximum(table[np.arange(count), rows], np.float32(1e-30))
        return np.where(table > 0, np.minimum(table / own[:, None], 1), np.float32(-np.inf))

    def between(self, sources: Ints, targets: Ints) -> Floats:
        """How well each source (a row) matches each target (a column)."""
        table: Floats = (self.matrix[sources] @ self.matrix[targets].T).toarray()
        return table

    def in_common(self, profiles: Sparse, lists: Ints, cited: Ints | None = None) -> list[str | None]:
        """For each item of each profile's list in turn, words such as "also by Michael Mann": a list or category value
        that the profile counts in its favor. Of two that count alike, the rarer is named. `cited` gives each item a
        row that must share the value, or -1.
        """
        cited = np.full(lists.shape, -1, np.int32) if cited is None else cited
        best = best_matches(profiles, lists.astype(np.int32), cited, *self._telling).ravel().tolist()
        return [None if feature < 0 else self._phrases[feature] for feature in best]

    @cached_property
    def _telling(self) -> tuple[Sparse, Floats]:
        """The matrix, and how much each feature tells: nothing if it cannot be named, and more if it is rare."""
        holders = np.diff(self.postings.indptr)
        worth = 1 / np.log(RARE + holders) ** 2
        for at, encoder in enumerate(self.encoders):
            own = self.groups == at
            worth[own] *= _are_nameable(encoder, holders[own])
        return Sparse.of(self.matrix), worth.astype(np.float32)

    @cached_property
    def _phrases(self) -> list[str]:
        """Shape (features,)."""
        words = {
            one.name: _PREPOSITIONS.get(one.name.lower().removesuffix("s"), f"{one.name}: ") for one in self.encoders
        }
        return ("also " + self.names["column"].replace(words) + self.names["label"]).to_list()

    def is_sound(self) -> bool:
        return bool(self.matrix.shape == (len(self.fingerprints), len(self.groups)))


_PREPOSITIONS = {
    **dict.fromkeys(["director", "author", "artist", "writer", "creator", "brand"], "by "),
    **dict.fromkeys(["cast", "actor", "star"], "with "),
    **dict.fromkeys(["tag", "keyword"], "tagged "),
    "genre": "",
}


def _is_tags(encoder: ColumnEncoder) -> bool:
    return (
        encoder.kind in ("list", "category") and _PREPOSITIONS.get(encoder.name.lower().removesuffix("s")) == "tagged "
    )


def _are_nameable(encoder: ColumnEncoder, holders: Ints) -> Mask:
    """Shape (the column's features,), as is `holders`, the number of rows that have each."""
    nameable = np.full(len(holders), encoder.is_nameable)
    if "is_coherent" in encoder.vocabulary:
        nameable &= encoder.vocabulary["is_coherent"].to_numpy()
    if _is_tags(encoder):
        nameable &= holders * len(holders) <= GENERIC * holders.sum()
    return nameable


def _with_coherence(encoder: ColumnEncoder, tags: "csr_array", facts: "csr_array") -> ColumnEncoder:
    """Mark the tags whose rows are otherwise no more alike than any others, as with someone's "to watch" or "on sale".

    The mean match among n rows is (|Σ row|² - Σ |row|²) / (n (n - 1)). A rare tag gets the benefit of the doubt.
    """
    holders = (tags != 0).T.astype(np.float32).tocsr()
    counts, tagged = np.diff(holders.indptr).astype(np.float64), facts[np.flatnonzero(np.diff(tags.indptr))]
    matches = (holders @ facts).power(2).sum(axis=1) - holders @ facts.power(2).sum(axis=1)
    usual = np.square(tagged.sum(axis=0) / max(tagged.shape[0], 1)).sum()
    is_coherent = (counts < RARE) | (matches >= COHERENT * usual * counts * (counts - 1))
    return replace(encoder, vocabulary=encoder.vocabulary.with_columns(is_coherent=is_coherent))


def _beside(blocks: list["csr_array"], size: int) -> "csr_array":
    from scipy.sparse import csr_array, hstack

    return hstack([csr_array((size, 0), dtype=np.float32), *blocks], format="csr")


def _fingerprints(catalog: Catalog, encoders: tuple[ColumnEncoder, ...]) -> Ints:
    """Polars may hash differently after an upgrade; then every row is encoded again, to the same result."""
    return catalog.table.select("id", *(encoder.name for encoder in encoders)).hash_rows().to_numpy(writable=True)
