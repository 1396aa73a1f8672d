"""How well each item fits a few words, such as "a slow-burn heist"."""

import re
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from matinee import progress
from matinee.arrays import Floats, Ints
from matinee.data.catalog import Catalog
from matinee.data.embeddings import EMBEDDING, MAX_CHARACTERS, has_prose, unit_vectors
from matinee.data.sentence_model import SentenceModel, load_model
from matinee.data.text import STOP_WORDS, fold, fold_all
from matinee.errors import MatineeError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

WORD = r"[\p{L}\p{M}\p{N}]+"
NAME = "."  # Ends the stem of a word in a name, which is the whole word.
K1, B = 1.2, 0.75  # BM25's usual saturation and length discount.
LABEL, TITLE = 2.0, 0.2  # What a word of a list or category, and of a title, counts for beside 1 in free text.
COMMON = 0.2  # A word in the free text of a larger share of the items is a stop word there, in any language.
RECURRENCE = 0.1  # Added to the share of a word's items that repeat it, so that every word counts.
MEANING = 0.5  # The embedding's share of a match, where there is one.
FEEDBACK, EXAMPLES = 0.5, 20  # The share that goes by likeness to the best matches, and the most of those.
POPULAR = 0.5  # The lift of the best-known item over the least: of two that fit, people mean the one they know of.
UNRELATED = 0.15  # A cosine that most texts with nothing in common stay under.


class _Index(NamedTuple):
    rows: dict[str, int]  # By stem.
    postings: "csr_array"  # Shape (stems, items): what a stem adds to an item's score.
    weights: Floats  # Shape (stems,).


class About:
    """BM25F over every column of words (Robertson and Zaragoza 2009), mixed with the cosine of the embeddings.

    The matches are then scored again by their likeness to the best of them (Rocchio's pseudo-relevance feedback),
    which lifts what is on the subject over what merely holds a word.
    """

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    def __reduce__(self) -> tuple[type["About"], tuple[Catalog]]:
        """A copy sent to another process leaves the index and the model behind."""
        return About, (self.catalog,)

    def match(self, text: str) -> Floats:
        """Shape (items,): from 1 for the best fit down to 0 for none."""
        if not isinstance(text, str) or not text.strip():
            raise MatineeError(f'about takes some words, such as "a slow-burn heist", not {text!r}')
        terms, (_, postings, weights) = list(self._terms(text)), self._index
        # Where a word is only ever in a title, the best match by words is still a poor one.
        match = _relative(postings[terms].sum(axis=0), least=float(weights[terms].max(initial=0)) / (K1 + 1))
        if self._model is not None:
            cosines = np.einsum("ij,j->i", self._vectors, _embedded(self._model, _clipped(text)))
            match = _relative((1 - MEANING) * match + MEANING * _relative(np.maximum(cosines - UNRELATED, 0)))
        if not match.any():
            return match
        best = np.argsort(-match, kind="stable")[: min(EXAMPLES, len(match) // 100 + 1)]
        likeness = _relative(np.maximum(self._likeness(best, match[best]), 0) * (match > 0))
        return _relative(((1 - FEEDBACK) * match + FEEDBACK * likeness) * self._prior)

    def reasons(self, text: str, items: Ints) -> list[str]:
        """For each item that fits, the words that it holds, or else that its meaning is near."""
        terms = self._terms(text)
        held = self._index.postings[list(terms)][:, items].toarray().T
        found = [[f'"{word}"' for word, weight in zip(terms.values(), row, strict=True) if weight] for row in held]
        return [
            f"matches {', '.join([*dict.fromkeys(words)][:4])}" if words else "fits your description" for words in found
        ]

    def _likeness(self, examples: Ints, weights: Floats) -> Floats:
        """Shape (items,): how like the weighted examples each item is."""
        likeness: Floats
        if self._model is None:
            held = self._index.postings[:, examples]
            shared = np.flatnonzero(np.diff(held.indptr) > 2)  # A word of one or two would only find those again.
            likeness = ((held[shared] > 0) @ weights) @ self._index.postings[shared]
        else:  # What all descriptions have in common is taken out.
            centroid = weights @ (self._vectors[examples] - self._center)
            likeness = np.einsum("ij,j->i", self._vectors, centroid) - self._center @ centroid
        return likeness

    def _terms(self, text: str) -> dict[int, str]:
        """The rows of the index that a query names, each with the word as it was typed."""
        vocabulary = self._index.rows
        return {vocabulary[stem]: word for stem, word in _query_stems(_clipped(text)) if stem in vocabulary}

    @cached_property
    def _index(self) -> _Index:
        from scipy.sparse import csr_array

        size = len(self.catalog)
        counts = _word_counts(self.catalog).group_by("stem", "item").agg(pl.sum("count"), repeats=pl.len() > 1)
        holders = pl.len().over("stem")
        idf = (1 + (size - holders + 0.5) / (holders + 0.5)).log()
        # A word that names a subject, as "heist" does and "slow" does not, tends to recur within one description.
        idf *= (RECURRENCE + pl.col("repeats").sum().over("stem") / (holders + 5)).sqrt()
        stems, items, idfs, saturated = counts.select("stem", "item", idf=idf, tf=1 - K1 / (K1 + pl.col("count")))
        vocabulary = stems.unique().sort()
        entries = stems.cast(pl.Enum(vocabulary)).to_physical().cast(pl.Int32).to_numpy(), items.to_numpy()
        postings = csr_array(((idfs * saturated).cast(pl.Float32).to_numpy(), entries), (len(vocabulary), size))
        weights = np.zeros(len(vocabulary))
        weights[entries[0]] = idfs.to_numpy()
        return _Index(dict(zip(vocabulary, range(len(vocabulary)), strict=True)), postings, weights)

    @cached_property
    def _model(self) -> SentenceModel | None:
        try:
            return load_model(self.catalog.embedded_by, False) if self.catalog.embedded_by else None
        except MatineeError as error:
            progress.warn(f"about goes by words alone: {error}")
            return None

    @cached_property
    def _vectors(self) -> Floats:
        return unit_vectors(self.catalog.table[EMBEDDING])

    @cached_property
    def _prior(self) -> Floats:
        """A dataset's items stand in falling popularity. A short catalog has no obscure ones."""
        size = len(self.catalog)
        obscurity: Floats = np.log1p(np.arange(size) / 100) / np.log1p(max(size, 10_000) / 100)
        return 1 + POPULAR * (1 - obscurity * obscurity)

    @cached_property
    def _center(self) -> Floats:
        center: Floats = self._vectors.mean(axis=0)
        return center


def _clipped(text: str) -> str:
    """The start of a query, without half of a surrogate pair, which JSON can hold."""
    return text[:MAX_CHARACTERS].encode(errors="replace").decode()


@lru_cache(256)
def _query_stems(text: str) -> list[tuple[str, str]]:
    """Each word's stem, and its form in a name, with the word as it was typed."""
    found = pl.Series([re.sub("['’]", "", text)]).str.extract_all(WORD).to_list()[0]
    words = [word for word in found if word.lower() not in STOP_WORDS]
    folded = list(map(fold, words))
    stems = [*_stems(pl.Series(folded, dtype=pl.String)), *(word + NAME for word in folded)]
    return list(zip(stems, words * 2, strict=True))


@lru_cache(256)
def _embedded(model: SentenceModel, text: str) -> Floats:
    vector: Floats = unit_vectors(pl.Series(model.embed([text])))[0]
    return vector


def _relative(scores: Floats, least: float = 0) -> Floats:
    """As shares of the best score, or of `least` if that is more."""
    relative: Floats = (scores / max(float(scores.max(initial=0)), least, 1e-30)).astype(np.float32)
    return relative


def _word_counts(catalog: Catalog) -> pl.DataFrame:
    """An `item`, `stem` and `count` for each word of each column, weighted by the column and discounted by length."""
    parts = [pl.DataFrame(schema={"item": pl.Int32, "stem": pl.String, "count": pl.Float64})]
    for name, kind in catalog.kinds.items():
        column = catalog.table[name]
        if name == "year" and kind == "number":  # So that "80s" and "1980s" mean something.
            decade = (column // 10 * 10).cast(pl.Int64, strict=False).cast(pl.String)
            column = decade + "s " + decade.str.slice(2) + "s"
        elif kind not in ("text", "list", "category") or name in catalog.flags:
            continue
        texts = fold_all(column.list.join(" ") if kind == "list" else column).str.replace_all("'", "")
        words = texts.str.extract_all(WORD).to_frame("word").with_row_index("item").cast({"item": pl.Int32})
        length = pl.col("word").list.len()
        weight = TITLE if name == "title" and has_prose(catalog) else 1 if kind == "text" else LABEL
        words = words.with_columns(count=weight / (1 - B + B * length / length.mean())).explode("word").drop_nulls()
        distinct = words["word"].unique()
        stems = distinct + NAME if kind != "text" and _are_names(column) else _stems(distinct)
        words = words.join(pl.DataFrame({"word": distinct, "stem": stems}), on="word").drop("word")
        if kind == "text":
            words = words.filter(pl.col("item").n_unique().over("stem") <= max(COMMON * column.count(), 20))
        parts.append(words.select("item", "stem", "count"))
    return pl.concat(parts)


def _are_names(column: pl.Series) -> bool:
    """Whether most values are several capitalized words. These keep their endings, or "burn" would find Mr. Burns."""
    values = column.explode() if column.dtype == pl.List else column
    return bool(2 * values.str.contains(r"^\p{Lu}\S* \p{Lu}").sum() > values.count())


def _stems(words: pl.Series) -> pl.Series:
    """Folded words without the commonest English endings, so that "zombies" finds "zombie" and "spies" "spy"."""
    singular = words.str.replace(r"^(\D{2,}[^s])s$", "${1}")
    return singular.str.replace(r"^(.{2,})(?:ie|y)$", "${1}i").str.replace(r"^(.{3,}?)(?:ing|ed|e)$", "${1}")
