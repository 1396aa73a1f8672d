"""One column of a catalog as sparse features.

Each column becomes tokens: its values, its words, the two knots that a number lies between, or a vector's axes. A
token weighs its inverse document frequency, and a row's tokens in one column have length 1. So the dot product of
two rows is a weighted sum of one cosine a column, and a row with gaps matches less instead of more.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from matinee.arrays import Floats, Ints
from matinee.data.catalog import FLAGS, Catalog, ColumnKind
from matinee.data.embeddings import EMBEDDING, unit_vectors
from matinee.data.text import STOP_WORDS, fold_all
from matinee.kernels import parallel
from matinee.stored import Stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array

KNOTS = 8  # Quantiles of a number.
AXES = 64  # Longer vectors are projected on their main axes.
VOCABULARY = 200_000  # The most tokens kept for one column.
COMMON_SHARE, COMMON_COUNT = 0.1, 20  # A word in more rows than both of these is a stop word, in any language.
MINOR = 0.25  # What a match in title or in a number counts for, beside 1 for any other column.


@dataclass(frozen=True, eq=False)
class ColumnEncoder(Stored, tag="column-encoder"):
    """What was learned about one column. `vocabulary` has a row a feature: its `token`, `label` and `idf`, and for
    tags whether it `is_coherent`.
    """

    name: str
    kind: ColumnKind
    vocabulary: pl.DataFrame
    basis: Floats | None = None  # A number's knots, or a vector's axes.
    tokenizer: Literal["lowercase", "folded", "phrases"] = "lowercase"  # The first is that of format 1.
    center: Floats | None = None  # The mean of sentence embeddings, which would make any two texts look alike.

    @classmethod
    def fit(cls, catalog: Catalog, name: str) -> tuple["ColumnEncoder", "csr_array"]:
        """The encoder of a column, and the features of its rows."""
        values, kind = catalog.table[name], catalog.kinds[name]
        center = _sample(values).mean(axis=0) if name == EMBEDDING and catalog.embedded_by else None
        basis = _knots(values) if kind == "number" else _axes(values, center) if kind == "vector" else None
        # A product's title describes it. That of a dated work only names it, so one word in common means nothing.
        is_name = name == "title" and "year" in catalog.kinds and 2 * catalog.table["year"].count() > len(catalog)
        blank = cls(name, kind, pl.DataFrame(), basis, "phrases" if is_name else "folded", center)
        tokens = blank._tokens(values)
        counted = tokens.group_by("token").agg(pl.col("label").min(), rows=pl.len())
        if kind == "text":
            counted = counted.filter(pl.col("rows") <= max(COMMON_SHARE * values.count(), COMMON_COUNT))
        idf = pl.lit(1.0) if kind == "vector" else ((values.count() + 1) / pl.col("rows")).log()
        kept = counted.sort("rows", "token", descending=[True, False]).head(VOCABULARY)
        encoder = replace(blank, vocabulary=kept.select("token", "label", idf=idf))
        return encoder, encoder._weigh(tokens, len(values))

    @cached_property
    def is_nameable(self) -> bool:
        """Whether its values would mean something in a reason, as a director does and a bare "true" does not."""
        return self.kind in ("list", "category") and not self.vocabulary["token"].is_in([*chain(*FLAGS)]).all()

    def encode(self, values: pl.Series) -> "csr_array":
        """Rows by this column's features. Tokens that the fit never met are left out."""
        return self._weigh(self._tokens(values), len(values))

    def _tokens(self, values: pl.Series) -> pl.DataFrame:
        """Each `row`'s distinct tokens, with a `label` to show and a `value`."""
        if self.basis is not None:
            is_number = self.kind == "number"
            rows, tokens, amounts = (
                _between(values, self.basis) if is_number else _along(values, self.basis, self.center)
            )
            labels = [f"{knot:.0f}" if abs(knot) > 99 else f"{knot:.3g}" for knot in self._marks]
            frame = pl.DataFrame({"row": rows, "token": tokens, "value": amounts})
            return frame.with_columns(label=pl.Series(labels, dtype=pl.String).gather(tokens)).filter(amounts != 0)
        if self.tokenizer == "phrases":
            return _phrases(values)
        if self.kind == "text":
            values = values.str.to_lowercase().str.extract_all(r"\p{L}[\p{L}\p{M}\p{N}]+")
        frame = values.to_frame("label").with_row_index("row")
        if self.kind != "category":
            frame = frame.explode("label")
        frame = frame.drop_nulls()
        spellings = frame["label"].unique()
        plain = spellings.str.to_lowercase() if self.tokenizer == "lowercase" else fold_all(spellings)
        found = frame.join(pl.DataFrame({"label": spellings, "token": plain}), on="label").group_by("row", "token")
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


def _phrases(titles: pl.Series) -> pl.DataFrame:
    """The tokens of titles: each without its number and subtitle, and its pairs of neighboring words."""
    from matinee.data.sequels import names_in

    names = names_in(titles).select("stem", row="item", word=pl.col("name").str.extract_all(r"\p{L}[\p{L}\p{M}]+"))
    words = names.with_row_index("name").explode("word").filter(~pl.col("word").is_in(STOP_WORDS))
    pair = pl.when(pl.col("name") == pl.col("name").shift()).then(pl.col("word").shift() + " " + pl.col("word"))
    tokens = pl.concat([names.select("row", token="stem"), words.select("row", token=pair)]).drop_nulls().unique()
    return tokens.with_columns(label="token", value=1.0)


def _sample(values: pl.Series) -> Floats:
    return unit_vectors(values.gather_every(len(values) // 20_000 + 1))


def _axes(values: pl.Series, center: Floats | None) -> Floats:
    units = _sample(values) if center is None else _sample(values) - center
    if units.shape[1] <= AXES:
        return np.eye(units.shape[1], dtype=np.float32)
    with parallel.serial_blas():
        return np.ascontiguousarray(np.linalg.eigh(units.T @ units)[1][:, -AXES:])


def _along(values: pl.Series, axes: Floats, center: Floats | None) -> tuple[Ints, Ints, Floats]:
    with parallel.serial_blas():
        coordinates = unit_vectors(values) @ axes
    if center is not None:
        coordinates = (coordinates - center @ axes) * values.is_not_null().to_numpy()[:, None]
        coordinates /= np.maximum(np.linalg.norm(coordinates, axis=1, keepdims=True), 1e-30)
    rows, tokens = np.indices(coordinates.shape, np.int32).reshape(2, -1)
    return rows, tokens, coordinates.ravel()
