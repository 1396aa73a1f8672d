"""Telling from titles and audiences which items are parts of one series."""

import re
from collections import Counter, defaultdict
from itertools import combinations

import numpy as np
import polars as pl

from matinee.arrays import Ints
from matinee.data.dataset import Dataset
from matinee.data.text import STOP_WORDS, fold_all
from matinee.data.titles import ARTICLES
from matinee.kernels import parallel

_ROMAN = "i ii iii iv v vi vii viii ix x xi xii"
_SPELLED = "one two three four five six seven eight nine ten"
NUMBERS = {word: at for words in (_ROMAN, _SPELLED) for at, word in enumerate(words.split(), 1)}
MARKERS = "part|pt|vol|volume|chapter|episode|book|season|series|teil|parte|partie|tome|tomo|band"
# A name, perhaps a word such as "part", a number, and then the end or a subtitle. So not "USB Cable 2 m".
NUMBERED = (
    rf"^(?<stem>.*?\w.*?)(?:[\s:,–-]+(?<marker>(?:{MARKERS})\.? |#)| )"
    rf"(?<number>\d{{1,3}}|{'|'.join(NUMBERS)})(?:$|:| [-–] )"
)
SUBTITLE = r":\s| [-–] "
HEAD, MIN_USERS = 8192, 5  # Audiences are compared among so many of the most popular items, that have so many users.
PAIRS = 50_000_000  # The most pairs of entries that are counted for it.
FILLERS = {*STOP_WORDS, *ARTICLES.split("|"), *MARKERS.split("|")}
MAX_SEQUELS = 12  # That are told apart by a bare number alone.
MAX_WORDS, MAX_HOLDERS = 4, 24  # Of a phrase, and the most titles that may hold it.
# Two titles that share a phrase are linked if (the titles that hold it) · (the rank of one item among the other's
# neighbors) is at most the limit for their case. The limits were chosen by reading the groups found in MovieLens.
EXTENDS = 288  # The later title starts with the whole of the earlier: The Mummy, The Mummy Returns.
SEVERAL, MANY = 96, 2000  # They share two telling words; in a phrase of MAX_WORDS: Planet of the Apes.
HALF = 24  # Half of each, at the same end: The Bourne Identity, The Bourne Supremacy. Or all of the earlier one.
WORD = 3  # Any other word at the same end.

Phrase = tuple[str, ...]


def find_links(names: pl.DataFrame, data: Dataset) -> Ints:
    """Shape (links, 2): pairs of items of one series. `names` is from `names_in`, with each item's `year`."""
    # "Item 1", "Item 2" and so on merely count a catalog's rows: a first part has no bare number, and sequels are few.
    bare = pl.col("number").filter(pl.col("marker").is_null() & ~pl.col("has_subtitle"))
    names = names.filter(~((bare < 2).any() | (bare.count() > MAX_SEQUELS)).over("stem"))
    links = np.concatenate([links_by_title(names), links_by_audience(names, data)])
    # Items that the catalog describes with not one value in common only share a word, as The Mission does.
    columns = [name for name, kind in data.items.kinds.items() if kind == "list"]
    if not columns or not len(links):
        return links
    values = pl.concat_list(pl.col(name).fill_null([]) for name in columns)
    a, b = (data.items.table.select(columns)[side].select(values).to_series() for side in links.T)
    is_alike = (a.list.set_intersection(b).list.len() > 0) | (a.list.len() * b.list.len() == 0)
    return np.compress(is_alike.to_numpy(), links, axis=0)


def names_in(titles: pl.Series) -> pl.DataFrame:
    """Each `item`'s title and bracketed other titles as a folded `name`, with its `stem`, `marker` and `number`.

    The stem of "Rocky II" is "rocky", as is that of "Rocky" and of "Rocky: The Musical", which `has_subtitle`.
    """
    title = pl.col("title").str.replace(r"\s*\(\d{4}(?:[-–]\d{0,4})?\)\s*$", "")
    names = pl.concat_list(title.str.replace_all(r"\s*\([^()]*\)", ""), title.str.extract_all(r"\([^()]*\)"))
    name = pl.col("name").str.strip_chars("() ").str.replace(r"^a\.k\.a\.? ", "")
    name = name.str.replace(rf", (?:{ARTICLES})($|:)", "${1}").str.replace(r"^(?:the|an?) ", "")
    frame = fold_all(titles).to_frame("title").with_row_index("item").select("item", name=names).explode("name")
    frame = frame.with_columns(name).with_columns(parts=pl.col("name").str.extract_groups(NUMBERED)).unnest("parts")
    is_plain_word = pl.col("marker").is_null() & pl.col("number").is_in(_SPELLED.split())  # As in Fantastic Four.
    frame = frame.with_columns(pl.when(~is_plain_word).then(pl.col(name)).alias(name) for name in ("stem", "number"))
    digits = pl.col("number").cast(pl.Int32, strict=False)
    stem = pl.coalesce("stem", "name").str.replace(f"(?:{SUBTITLE}).*", "").str.replace(" (?:saga|trilogy)$", "")
    return frame.with_columns(
        stem=stem.str.replace_many({"'": "", "&": " and "}).str.replace_all(r"[^\w]+", " ").str.strip_chars(),
        number=digits.fill_null(pl.col("number").replace_strict(NUMBERS, default=None)),
        has_subtitle=pl.col("name").str.contains(SUBTITLE),
    ).filter(pl.col("stem") != "")


def links_by_title(names: pl.DataFrame) -> Ints:
    """Shape (links, 2): items whose titles alone settle it."""
    names = names.filter(pl.len().over("stem") > 1)
    is_marked, is_dated = pl.col("marker").is_not_null(), pl.col("year").is_not_null()
    is_bare = pl.col("number").is_null() & ~pl.col("has_subtitle")
    # A bare number must be low enough to count the parts, unlike that of Apollo 13. A shoe size has neither a
    # year nor a first part without a number.
    counts = (pl.col("number") <= pl.len().over("stem") + 1) & (is_dated | is_bare.any().over("stem"))
    names = names.with_columns(is_part=pl.col("number").is_not_null() & (is_marked | counts))
    is_subtitled = pl.col("has_subtitle") & is_dated
    follows = is_subtitled & (pl.col("year") > pl.col("year").filter(is_bare).min())
    is_series = pl.col("is_part").any() | follows.any() | (is_subtitled.sum() > 2)
    names = names.filter(is_series.over("stem")).with_columns(is_part=pl.col("is_part") | is_subtitled)
    parts = names.filter("is_part").with_columns(first=pl.col("item").min().over("stem"))
    # Of several items with the bare name, the best known that is old enough began the series; the rest are namesakes.
    starts = parts.group_by("stem").agg(pl.col("first").first(), since=pl.col("year").sort_by("item").first())
    bare = names.filter(is_bare).join(starts, on="stem").filter((pl.col("year") <= pl.col("since")).fill_null(True))
    originals = bare.group_by("stem").agg(pl.col("item", "first").min())
    return pl.concat([part.select("item", "first") for part in (parts, originals)]).to_numpy().astype(np.int64)


def links_by_audience(names: pl.DataFrame, data: Dataset) -> Ints:
    """Shape (links, 2): items that share a rare phrase of their titles, and their users, too well for chance."""
    size = min(HEAD, int(np.count_nonzero(data.counts >= MIN_USERS)))
    limits = _candidates(names.filter(pl.col("item") < size, pl.col("year").is_not_null()))
    if not limits:
        return np.zeros((0, 2), np.int64)
    pairs: Ints = np.array(list(limits))
    return pairs[_neighbor_ranks(data, size, pairs) <= np.array(list(limits.values()))]


def _candidates(names: pl.DataFrame) -> dict[tuple[int, int], float]:
    """Pairs of items whose titles start or end alike, with the worst rank as neighbors that would link them."""
    ends, holders = defaultdict[Phrase, dict[int, Phrase]](dict), Counter[Phrase]()
    titles, years = defaultdict(set), dict(names.select("item", "year").iter_rows())
    for item, name, stem, has_subtitle in names.select("item", "name", "stem", "has_subtitle").iter_rows():
        titles[item].add(re.sub(r"\W", "", name.replace("&", "and")))
        main, phrases = _words(stem), set[Phrase]()
        for words in (main, *map(_words, re.split(SUBTITLE, name)[1:] if has_subtitle else ())):
            for length in range(1 + (words is not main), min(len(words), MAX_WORDS) + 1):
                phrases.update(words[at : at + length] for at in range(len(words) - length + 1))
                ends[words[:length]].setdefault(item, main)
                ends[words[-length:]].setdefault(item, main)
        holders.update(phrases)
    limits: dict[tuple[int, int], float] = {}
    for phrase, items in ends.items():
        if len(items) < 2 or holders[phrase] > MAX_HOLDERS or not any(map(str.isalpha, phrase)):
            continue
        for pair in combinations(sorted(items), 2):
            earlier, later = sorted(pair, key=years.__getitem__)
            limit = _limit(phrase, items[earlier], items[later]) / holders[phrase]
            if limit >= max(1, limits.get(pair, 0)) and titles[earlier].isdisjoint(titles[later]):  # Not a remake.
                limits[pair] = limit
    return limits


def _limit(phrase: Phrase, earlier: Phrase, later: Phrase) -> int:
    size, telling = len(phrase), sum(len(word) > 2 and word not in FILLERS for word in phrase)
    if earlier == later[:size] == phrase:
        return EXTENDS
    if phrase not in (earlier[:size], earlier[-size:]):  # It is in the subtitle only.
        return 0
    if telling > 1 or (earlier == phrase and size > 1):
        return MANY if size == MAX_WORDS else SEVERAL
    if earlier != phrase and (not telling or (earlier[:size] != later[:size] and earlier[-size:] != later[-size:])):
        return 0
    return HALF if 2 * size >= max(len(earlier), len(later)) or earlier == phrase else WORD


def _words(name: str) -> Phrase:
    """Without a plural's ending, so that Aliens follows Alien."""
    words = re.findall(r"[^\W\d]+|\d+", name.replace("'", "").replace("&", " and "))
    return tuple(word.removesuffix("s") for word in words[words[:1] == ["the"] :])


def _neighbor_ranks(data: Dataset, size: int, pairs: Ints) -> Ints:
    """For each pair, the first item's rank among the second's neighbors by cosine, from 1, on a sample of the users."""
    lengths = np.minimum(data.histories.lengths, size).astype(np.int64)
    sample = data.histories[: int(np.searchsorted(np.cumsum(lengths**2), PAIRS)) + 1]
    sample = sample.where(sample.items < size)
    by_user = sample.matrix(np.ones(len(sample.items), np.float32))[:, :size]
    by_item = by_user.T.tocsr()
    scale = 1 / np.sqrt(np.diff(by_item.indptr) + np.float32(MIN_USERS), dtype=np.float32)
    order = np.argsort(pairs[:, 1], kind="stable")
    ranks = np.empty(len(pairs), np.int64)
    for block in parallel.blocks(len(pairs), 512):
        first, second = pairs[order[block]].T
        distinct, rows = np.unique(second, return_inverse=True)
        shared = (by_item[distinct] @ by_user).toarray()
        cosines = shared * scale
        rank = (cosines[rows] >= cosines[rows, first, None]).sum(axis=1) - 1  # The item itself is one of them.
        ranks[order[block]] = np.where(shared[rows, first] >= 3, rank, np.iinfo(np.int32).max)
    return ranks
