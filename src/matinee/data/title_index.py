"""Finding items by title: strictly, for naming one, or loosely, for search."""

import copy
import math
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from matinee.arrays import Floats
from matinee.data import titles
from matinee.data.titles import article_first, key_of, loose_key, split_year

MAX_QUERY = 200  # Characters; the rest of a longer search is ignored.
WELL_KNOWN = 1000  # The titles that people shorten: so many of the best known, or a tenth if that is more.
CHECKED = 20  # How many of a search's best hits are checked for being named by it.

Years = float | Literal["all"] | None  # Which titles an index holds: those of one year, all, or the undated.


class Tier(NamedTuple):
    """One way in which a name can mean a title."""

    names: Callable[[str], Iterable[str]]
    key: Callable[[str], str]


WHOLE, OTHER = Tier(titles.whole_names, key_of), Tier(titles.other_names, key_of)
RESPELLED = Tier(titles.complete_names, loose_key)
PART, SHORT = Tier(titles.main_parts, key_of), Tier(titles.short_names, key_of)


class Match(NamedTuple):
    positions: list[int]
    is_guess: bool = False  # The name is only a part of the title, is spelled otherwise, or is a year off.


class Titles:
    """An index of titles, best known first. A year within a title beats the one that is `listed` for it.

    Each tier is built when first needed, and for a name with a year, only for that year's titles. Nothing here calls
    Polars, whose threads do not survive a fork.
    """

    def __init__(self, titles: list[str], listed: list[float | None]) -> None:
        self.titles, self._listed = titles, listed
        self._tiers: dict[tuple[Tier, Years], dict[str, list[int]]] = {}
        self._revised: frozenset[int] = frozenset()  # Titles that changed after `_words` was built.

    def year(self, position: int) -> float | None:
        return split_year(self.titles[position])[1] or self._listed[position]

    def revised(self, titles: list[str], listed: list[float | None], changed: list[int]) -> "Titles":
        """The index of the same items and perhaps more, at the cost of those that are new or `changed`."""
        if len(changed) + len(self._revised) > len(titles) // 4:
            return Titles(titles, listed)
        new = copy.copy(self)
        new.titles, new._listed = titles, listed
        years = {index.year(at) for index in (self, new) for at in changed if at < len(index.titles)}
        new._tiers = {part: index for part, index in list(self._tiers.items()) if part[1] not in years}
        for tier in [tier for tier, held in new._tiers if held == "all"]:
            index = new._tiers[tier, "all"] = dict(new._tiers[tier, "all"])
            for at in changed:
                for key in _keys(tier, self.titles[at]) if at < len(self.titles) else ():
                    index[key] = [other for other in index[key] if other != at]
                for key in _keys(tier, titles[at]):
                    index[key] = sorted([*index.get(key, ()), at])
        if "_words" in vars(new):
            new._revised = self._revised.union(changed)
        for name in ("_revised_words", "_by_year"):
            vars(new).pop(name, None)
        return new

    @cached_property
    def _by_year(self) -> dict[Years, list[int]]:
        found: dict[Years, list[int]] = {}
        for at in range(len(self.titles)):
            found.setdefault(self.year(at) or None, []).append(at)
        return found

    def _index(self, tier: Tier, years: Years) -> dict[str, list[int]]:
        if (index := self._tiers.get((tier, years))) is None:
            index = {}
            for at in range(len(self.titles)) if years == "all" else self._by_year.get(years, ()):
                for key in _keys(tier, self.titles[at]):
                    index.setdefault(key, []).append(at)
            if years == "all" or years in self._by_year:  # Else asking for every year would fill the memory.
                self._tiers[tier, years] = index
        return index

    def _named(self, tier: Tier, name: str, year: int | None, slack: int) -> list[int]:
        """The titles of that name, and if a year is given, those within `slack` of it or else the undated."""
        if not year:
            return self._shortened(name) if tier is SHORT else self._index(tier, "all").get(tier.key(name), [])
        key, years = tier.key(name), range(year - slack, year + slack + 1)
        parts: Iterable[Years] = ["all"] if (tier, "all") in self._tiers else [None, *years]  # A server builds "all".
        named = sorted(at for part in parts for at in self._index(tier, part).get(key, ()))
        return [at for at in named if self.year(at) in years] or [at for at in named if not self.year(at)]

    def _shortened(self, name: str) -> list[int]:
        """Without a year, a part of a title must be of a well-known one, and may mean any such that has its words."""
        named, known = self._index(SHORT, "all").get(key_of(name), []), max(WELL_KNOWN, len(self.titles) // 10)
        if not named or min(named) >= known:
            return []
        words, whole = f" {key_of(name)} ", self._index(WHOLE, "all")
        rivals = (at for key, some in whole.items() if words in f" {key} " for at in some if at < known)
        return sorted({*named, *rivals})

    def match(self, text: str, year: int | None = None, *, strict: bool = False) -> Match:
        """The items that `text` names equally well. A `strict` match is of a whole title, in the very year."""
        name, bracketed_year = split_year(text)
        name, year = article_first(name), bracketed_year or year
        # The name, the tiers to look in, and by how many years sources may differ on what counts as a release.
        attempts: list[tuple[str, tuple[Tier, ...], int]] = [(name, (WHOLE, OTHER), 0)]
        if not strict and year is None:
            attempts += [(name, (RESPELLED, SHORT), 0)]
        elif not strict:  # Without its year, "The Batman" must not find "Batman".
            attempts += [(name, (RESPELLED,), 0), (name, (WHOLE, OTHER), 1), (name, (SHORT,), 0)]
            attempts += [(titles.without_article(name), (RESPELLED,), 0)]
        for number, (asked, tiers, slack) in enumerate(attempts):
            for tier in tiers:
                if found := self._named(tier, asked, year, slack):
                    to_the_letter = [at for at in found if self.titles[at] == text]
                    return Match(to_the_letter if year and to_the_letter else found, number > 0)
        return Match([])

    def matches(self, text: str, year: int | None = None) -> list[int]:
        return self.match(text, year).positions

    @cached_property
    def _words(self) -> "_Words":
        return _Words(self.titles)

    @cached_property
    def _revised_words(self) -> "_Words":
        return _Words([self.titles[at] for at in sorted(self._revised)])

    def closeness(self, text: str) -> Floats:
        """Shape (items,): how well each title answers a search, up to 1, with -inf for those that do not."""
        text, closeness = text[:MAX_QUERY], np.full(len(self.titles), -np.inf)
        name, year = split_year(re.sub(r"(?<=\S) ((?:19|20)\d\d)$", r" (\1)", text.strip()))
        if not (key := key_of(article_first(name))):
            return closeness
        closeness[: len(self._words.names)] = self._words.closeness(key)
        if self._revised:
            closeness[sorted(self._revised)] = self._revised_words.closeness(key)
        if year:
            closeness[[at for at in np.flatnonzero(closeness > 0).tolist() if self.year(at) == year]] += 0.2
        popularity = 1 - np.square(np.log1p(np.arange(len(closeness))) / math.log1p(len(closeness)))
        # A title that the text names goes first. Checking the best hits spares a search the building of the tiers.
        hits, (name, year) = np.flatnonzero(closeness > 0), split_year(text)
        hits = hits[np.argsort(-closeness[hits] - 0.25 * popularity[hits], kind="stable")[:CHECKED]]
        best = [at for at in hits.tolist() if not year or self.year(at) in (None, year)]
        for tier in (WHOLE, OTHER, PART, RESPELLED):
            key = tier.key(article_first(name))
            if found := [at for at in best if key in _keys(tier, self.titles[at])]:
                closeness[found] = 1.25
                break
        ranked: Floats = (closeness + 0.25 * popularity) / 1.5
        return ranked


def _keys(tier: Tier, title: str) -> set[str]:
    return set(map(tier.key, tier.names(split_year(title)[0]))) - {""}


class _Words:
    """The sorted words of some titles, and in CSR layout the titles that have each."""

    def __init__(self, some: list[str]) -> None:
        self.names: list[str] = []
        having: dict[str, list[int]] = {}
        for at, title in enumerate(some):
            name = split_year(title)[0]
            self.names.append(key := key_of(titles.main_name(name)))
            for word in set((key_of(name) if "(" in name else key).split()):
                having.setdefault(word, []).append(at)
        self.words = sorted(having)
        self.starts = np.cumsum([0, *(len(having[word]) for word in self.words)])
        self.items = np.fromiter(chain.from_iterable(having[word] for word in self.words), np.int32)

    def _holding(self, word: str) -> Floats:
        """How well each title holds `word`: whole, as the start of a word, or with a typo or two."""
        from rapidfuzz.distance import OSA
        from rapidfuzz.process import extract

        words, starts, items = self.words, self.starts, self.items
        match = np.zeros(len(self.names))
        typos = (len(word) > 3) + (len(word) > 7)
        near = extract(word, words, scorer=OSA.distance, score_cutoff=typos, limit=None) if typos else []
        for _, distance, at in reversed(near):
            match[items[starts[at] : starts[at + 1]]] = 1 - 0.2 * distance
        first, last = bisect_left(words, word), bisect_left(words, word + "\U0010ffff")
        match[items[starts[first] : starts[last]]] = 0.9
        if first < last and words[first] == word:
            match[items[starts[first] : starts[first + 1]]] = 1
        return match

    def closeness(self, key: str) -> Floats:
        from rapidfuzz.fuzz import ratio
        from rapidfuzz.process import cdist

        words = key.split()[:8]
        held = sum(len(word) * self._holding(word) for word in words) / sum(map(len, words))
        spelling = cdist([key], self.names, scorer=ratio)[0] / 100
        closeness = np.maximum(0.8 * held + 0.2 * spelling, np.where(spelling >= 0.7, 0.9 * spelling, 0))
        return np.where(closeness < 0.55, -np.inf, closeness)
