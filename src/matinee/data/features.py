"""Sparse features from every column of a catalog, of items or of users.

Each column becomes tokens: its values, its words, the two knots that a number lies between, or a vector's axes. A
token weighs its inverse document frequency, and a row's tokens in one column have length 1. So the dot product of
two rows is a weighted sum of one cosine a column, and a row with gaps matches less instead of more.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from matinee.arrays import Floats, Ints
from matinee.data.catalog import Catalog, ColumnKind
from matinee.data.histories import Histories
from matinee.kernels import parallel
from matinee.kernels.matching import add_matches
from matinee.kernels.sparse import Sparse
from matinee.stored import Stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array

KNOTS = 8  # Quantiles of a number.
AXES = 64  # Longer vectors are projected on their main axes.
VOCABULARY = 200_000  # The most tokens kept for one column.
COMMON_SHARE, COMMON_COUNT = 0.1, 20  # A word in more rows than both of these is a stop word, in any language.
MINOR = 0.25  # What a match in title or in a number counts for, beside 1 for any other column.


@dataclass(frozen=True, eq=False)
class ColumnEncoder(Stored):
    """What was learned about one column. `vocabulary` has a row a feature: its `token`, `label` and `idf`."""

    name: str
    kind: ColumnKind
    vocabulary: pl.DataFrame
    basis: Floats | None = None  # A number's knots, or a vector's axes.

    @classmethod
    def fit(cls, values: pl.Series, kind: ColumnKind) -> tuple["ColumnEncoder", "csr_array"]:
        """The encoder, and the features of the rows that it was fitted on."""
        basis = _knots(values) if kind == "number" else _axes(values) if kind == "vector" else None
        blank = cls(values.name, kind, pl.DataFrame(), basis)
        tokens = blank._tokens(values)
        counted = tokens.group_by("token").agg(pl.col("label").min(), rows=pl.len())
        if kind == "text":
            counted = counted.filter(pl.col("rows") <= max(COMMON_SHARE * values.count(), COMMON_COUNT))
        idf = pl.lit(1.0) if kind == "vector" else ((values.count() + 1) / pl.col("rows")).log()
        kept = counted.sort("rows", "token", descending=[True, False]).head(VOCABULARY)
        encoder = replace(blank, vocabulary=kept.select("token", "label", idf=idf))
        return encoder, encoder._weigh(tokens, len(values))

    def encode(self, values: pl.Series) -> "csr_array":
        """Rows by this column's features. Tokens that the fit never met are left out."""
        return self._weigh(self._tokens(values), len(values))

    def _tokens(self, values: pl.Series) -> pl.DataFrame:
        """Each `row`'s distinct tokens, with a `label` to show and a `value`."""
        if self.basis is not None:
            rows, tokens, amounts = (_between if self.kind == "number" else _along)(values, self.basis)
            labels = [f"{knot:.0f}" if abs(knot) > 99 else f"{knot:.3g}" for knot in self._marks]
            frame = pl.DataFrame({"row": rows, "token": tokens, "value": amounts})
            return frame.with_columns(label=pl.Series(labels, dtype=pl.String).gather(tokens)).filter(amounts != 0)
        if self.kind == "text":
            values = values.str.to_lowercase().str.extract_all(r"\p{L}[\p{L}\p{M}\p{N}]+")
        frame = values.to_frame("label").with_row_index("row")
        if self.kind != "category":
            frame = frame.explode("label")
        found = frame.drop_nulls().group_by("row", token=pl.col("label").str.to_lowercase())
        return found.agg(pl.col("label").min(), value=1 + pl.len().log() * (self.kind == "text"))

    @property
    def _marks(self) -> Floats:
        assert self.basis is not None
        return self.basis if self.kind == "number" else np.arange(self.basis.shape[1], dtype=float)

    def _weigh(self, tokens: pl.DataFrame, size: int) -> "csr_array":
        from scipy.sparse import csr_array

        known = tokens.join(self.vocabulary.select("token", "idf").with_row_index("feature"), on="token")
        entries = known["row"].cast(pl.Int32).to_numpy(), known["feature"].cast(pl.Int32).to_numpy()
        weights = (known["value"] * known["idf"]).cast(pl.Float32).to_numpy()
        block = csr_array((weights, entries), (size, self.vocabulary.height))
        # A length under 1 is left alone: it is that of a value that most rows share, which says little.
        lengths = np.maximum(np.sqrt(block.power(2).sum(axis=1)), 1)
        importance = MINOR if self.kind == "number" or self.name == "title" else 1
        block.data *= np.repeat(np.sqrt(importance) / lengths, np.diff(block.indptr))
        return block


def _knots(values: pl.Series) -> Floats:
    numbers = values.filter(values.is_finite()).to_numpy()
    if values.name == "year":
        return np.unique(numbers // 10 * 10 + 5)
    return np.unique(np.quantile(numbers, (np.arange(KNOTS) + 0.5) / KNOTS, method="lower") if len(numbers) else [])


def _between(values: pl.Series, knots: Floats) -> tuple[Ints, Ints, Floats]:
    """Share each number between the knots on either side, so that near numbers overlap."""
    numbers = values.to_numpy()
    rows = np.flatnonzero(np.isfinite(numbers) & (len(knots) > 0))
    place = np.interp(numbers[rows], knots, np.arange(len(knots))) if len(rows) else np.zeros(0)
    below = place.astype(np.int64)
    above = np.minimum(below + 1, len(knots) - 1)
    return np.tile(rows, 2), np.concatenate([below, above]), np.sqrt(np.concatenate([1 - place + below, place - below]))


def _units(values: pl.Series) -> Floats:
    vectors: Floats = np.nan_to_num(values.to_numpy().astype(np.float32), copy=False, posinf=0, neginf=0)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    return vectors


def _axes(values: pl.Series) -> Floats:
    units = _units(values.gather_every(len(values) // 20_000 + 1))
    if units.shape[1] <= AXES:
        return np.eye(units.shape[1], dtype=np.float32)
    with parallel.serial_blas():
        return np.ascontiguousarray(np.linalg.eigh(units.T @ units)[1][:, -AXES:])


def _along(values: pl.Series, axes: Floats) -> tuple[Ints, Ints, Floats]:
    with parallel.serial_blas():
        coordinates = _units(values) @ axes
    rows, tokens = np.indices(coordinates.shape, np.int32).reshape(2, -1)
    return rows, tokens, coordinates.ravel()


@dataclass(frozen=True, eq=False)
class Features(Stored):
    """`matrix` has a row for each row of the catalog, and the features of each encoder's column in turn."""

    encoders: tuple[ColumnEncoder, ...]
    matrix: "csr_array"
    fingerprints: Ints  # Of the catalog's rows, to tell which have changed.

    @classmethod
    def fit(cls, catalog: Catalog) -> "Features":
        """The features of every column but keys. A catalog of bare ids has none: `width` is 0."""
        fitted = [ColumnEncoder.fit(catalog.table[name], kind) for name, kind in catalog.kinds.items() if kind != "key"]
        encoders = tuple(encoder for encoder, _ in fitted)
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
        """Features by rows: `matrix` turned over."""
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
        add_matches(
            table, Sparse(histories.indptr, histories.items, profile), Sparse.of(self.matrix), Sparse.of(self.postings)
        )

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

    def in_common(self, sources: Ints, weights: Floats, targets: Ints) -> list[str | None]:
        """For each target, words such as "also by Michael Mann": a list or category value that the weighted sources
        count in its favor. Of two that count alike, the rarer is named.
        """
        nameable = np.array([encoder.kind in ("list", "category") for encoder in self.encoders], np.bool_)
        taste = weights @ self.matrix[sources]
        wanted, firsts, phrases = self.matrix[targets], self.postings.indptr, list[str | None]()
        for start, stop in pairwise(wanted.indptr):
            features = wanted.indices[start:stop]
            gains = wanted.data[start:stop] * taste[features] * nameable[self.groups[features]]
            gains /= np.log1p(firsts[features + 1] - firsts[features]) ** 2
            phrases.append(self._phrase(features[gains.argmax()]) if gains.max(initial=0) > 0 else None)
        return phrases

    def _phrase(self, feature: int) -> str:
        label, column, _ = self.names.row(int(feature))
        return f"also {_PREPOSITIONS.get(column.lower().removesuffix('s'), f'{column}: ')}{label}"

    def is_sound(self) -> bool:
        return bool(self.matrix.shape == (len(self.fingerprints), len(self.groups)))


_PREPOSITIONS = {
    **dict.fromkeys(["director", "author", "artist", "writer", "creator", "brand"], "by "),
    **dict.fromkeys(["cast", "actor", "star"], "with "),
    **dict.fromkeys(["tag", "keyword"], "tagged "),
    "genre": "",
}


def _beside(blocks: list["csr_array"], size: int) -> "csr_array":
    from scipy.sparse import csr_array, hstack

    return hstack([csr_array((size, 0), dtype=np.float32), *blocks], format="csr")


def _fingerprints(catalog: Catalog, encoders: tuple[ColumnEncoder, ...]) -> Ints:
    """Polars may hash differently after an upgrade; then every row is encoded again, to the same result."""
    return catalog.table.select("id", *(encoder.name for encoder in encoders)).hash_rows().to_numpy(writable=True)
