"""Finding items by title: exactly, for naming one, or loosely, for search."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from functools import cached_property

import numpy as np
import polars as pl

from matinee.arrays import Floats, Ints
from matinee.data.text import fold, words_of

ARTICLES = "the|a|an|le|la|les|l'|un|une|il|lo|i|gli|el|los|las|der|die|das|ein|eine|de|den|det|het|o|os"
YEAR = re.compile(r"\s*\((\d{4})(?:[-–]\d{0,4})?\)\s*$")
MOVED_ARTICLE = re.compile(rf"^(.+?), ({ARTICLES})(?=\s*$|\s*[:(])", re.IGNORECASE)
BRACKETED = re.compile(r"\s+\((?:a\.k\.a\.? )?([^()]*)\)")
INSTALMENT = re.compile(r"(.+): (?:Episode|Part|Chapter|Vol\.?|Volume) \w+ [-–] (.+)")
MAX_QUERY = 200  # Characters; the rest of a longer search is ignored.


def split_year(title: str) -> tuple[str, int | None]:
    found = YEAR.search(title, max(0, len(title) - 16))
    return (title[: found.start()].strip(), int(found[1])) if found and found.start() else (title.strip(), None)


def _article_first(name: str) -> str:
    if ", " not in name:
        return name
    return MOVED_ARTICLE.sub(lambda found: found[2] + " " * (found[2][-1] != "'") + found[1], name)


def spoken(title: str) -> str:
    """A title as people say it: "Matrix, The (1999)" is "The Matrix"."""
    return _main_name(split_year(title)[0])


def _main_name(name: str) -> str:
    return _article_first(BRACKETED.sub("", name) if "(" in name else name)


def key_of(name: str) -> str:
    """A name without its case, accents and punctuation."""
    return " ".join(words_of(name)) or fold(name).strip()


class Titles:
    """An index of titles, best known first. A year within a title beats the one that is `listed` for it."""

    def __init__(self, titles: list[str], listed: list[float | None]) -> None:
        self.titles = titles
        self.years: list[float | None] = []
        self.names: list[str] = []
        # From the best kind of match to the worst: the whole title, a part of it, the title without its article.
        self.tiers: list[dict[str, list[int]]] = [defaultdict(list) for _ in range(3)]
        whole, partial, bare = self.tiers
        for position, (title, listed_year) in enumerate(zip(self.titles, listed, strict=True)):
            name, year = split_year(title)
            main = _main_name(name)
            self.years.append(year or listed_year)
            self.names.append(key := key_of(main))
            whole[key].append(position)
            if "(" in name:
                whole[key_of(_article_first(name))].append(position)
                for other in BRACKETED.findall(name):
                    partial[key_of(_article_first(other))].append(position)
            if ":" in main:
                partial[key_of(main.partition(":")[0])].append(position)
                if parts := INSTALMENT.fullmatch(main):  # People leave out its number, or the whole series.
                    partial[key_of(parts[2])].append(position)
                    partial[key_of(f"{parts[1]} {parts[2]}")].append(position)
            if key.startswith(("the ", "a ", "an ")):
                bare[key.partition(" ")[2]].append(position)

    def matches(self, text: str, year: int | None = None) -> list[int]:
        """The items that `text` names equally well."""
        name, bracketed_year = split_year(text)
        key, year = key_of(_article_first(name)), bracketed_year or year
        for tier in self.tiers if key else ():
            found = [at for at in dict.fromkeys(tier.get(key, ())) if year is None or self.years[at] in (None, year)]
            if found:
                to_the_letter = [at for at in found if self.titles[at] == text]
                return to_the_letter if year and to_the_letter else found
        return []

    @cached_property
    def _words(self) -> tuple[list[str], Ints, Ints]:
        """The sorted words of all titles, and in CSR layout the items that have each."""
        every_name = [(name, at) for tier in self.tiers[:2] for name, found in tier.items() for at in found]
        pairs = pl.DataFrame(every_name, {"word": pl.String, "item": pl.Int32}, orient="row")
        pairs = pairs.with_columns(pl.col("word").str.split(" ")).explode("word").unique().sort("word")
        runs = pairs["word"].rle().struct.unnest()
        return (
            runs["value"].to_list(),
            np.concatenate([[0], runs["len"].cum_sum()]).astype(int),
            pairs["item"].to_numpy(),
        )

    @cached_property
    def _fame(self) -> Floats:
        """From 1 for the most popular item, which comes first, down to 0."""
        return 1 - np.square(np.log1p(np.arange(len(self.names))) / math.log1p(len(self.names)))

    def _word_match(self, word: str) -> Floats:
        """How well each title holds `word`: whole, as the start of a word, or with a typo or two."""
        from rapidfuzz.distance import OSA
        from rapidfuzz.process import extract

        words, starts, items = self._words
        match = np.zeros(len(self.names))
        slips = (len(word) > 3) + (len(word) > 7)
        near = extract(word, words, scorer=OSA.distance, score_cutoff=slips, limit=None) if slips else []
        for _, distance, at in reversed(near):
            match[items[starts[at] : starts[at + 1]]] = 1 - 0.2 * distance
        first, last = bisect_left(words, word), bisect_left(words, word + "\U0010ffff")
        match[items[starts[first] : starts[last]]] = 0.9
        if first < last and words[first] == word:
            match[items[starts[first] : starts[first + 1]]] = 1
        return match

    def closeness(self, text: str) -> Floats:
        """How well each title answers a search, with -inf for those that do not."""
        from rapidfuzz.fuzz import ratio
        from rapidfuzz.process import cdist

        text = text[:MAX_QUERY]
        name, year = split_year(re.sub(r"(?<=\S) ((?:19|20)\d\d)$", r" (\1)", text.strip()))
        if not (key := key_of(_article_first(name))):
            return np.full(len(self.names), -np.inf)
        words = key.split()[:8]
        held = sum(len(word) * self._word_match(word) for word in words) / sum(map(len, words))
        spelling = cdist([key], self.names, scorer=ratio)[0] / 100
        closeness = np.maximum(0.8 * held + 0.2 * spelling, np.where(spelling >= 0.7, 0.9 * spelling, 0))
        closeness[closeness < 0.55] = -np.inf
        if year:
            closeness[[at for at in np.flatnonzero(closeness > 0) if self.years[at] == year]] += 0.2
        closeness[self.matches(text)] = 1.25
        ranked: Floats = (closeness + 0.25 * self._fame) / 1.5
        return ranked
