"""The names that columns usually go by, in lower case without punctuation. Earlier tiers win."""

import re
from functools import lru_cache

Tiers = tuple[set[str], ...]


@lru_cache(1 << 12)
def plain(name: str) -> str:
    """`Movie ID`, `movie_id` and RecBole's `movie_id:token` are all `movieid`."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.casefold())


def _words(text: str, endings: str = "-") -> set[str]:
    return {word + ending.strip("-") for word in text.split() for ending in endings.split()}


def _ids(stems: str) -> set[str]:
    return _words(stems, "id ids uuid idx index no nr num number key code") | {f"id{stem}" for stem in stems.split()}


_PEOPLE = "customer cust reviewer visitor member client account profile person viewer reader listener buyer shopper"
_PEOPLE += " subscriber player student rater critic"
_THINGS = "movie film product prod book article video track song show series anime game recipe business content news"
_THINGS += " post course joke place venue restaurant hotel app stock episode listing"

USER: Tiers = (
    _ids("user") | {"uid"},
    {"user"},
    _ids(_PEOPLE),
    _words("user " + _PEOPLE, "- name"),
    {"email"},
    _ids("session author"),
)
ITEM: Tiers = (
    _ids("item") | {"iid"},
    {"item"},
    _ids(_THINGS) | _words("asin sku isbn"),
    _words(_THINGS),
    _ids("artist album imdb tmdb") | _words("parentasin tconst const"),
    _words("item " + _THINGS, "name title"),
    _words("title artist artistname"),
)
TIME: Tiers = tuple(
    _words(tier)
    for tier in (
        "timestamp ts tstamp unixtime unixtimestamp unixreviewtime epoch timestampms ratingtimestamp eventtimestamp",
        "datetime eventtime ratedat watchedat viewedat playedat purchasedat occurredat daterated ratingdate ratingtime",
        "invoicedate orderdate purchasedate transactiondate eventdate reviewdate reviewtime watchdate watcheddate tdat",
        "date day when",
        "time",
        "createdat created dateadded",
        "updatedat",
    )
)

STARS = _words("rating ratings stars star overall rate grade") | _words("user your my book movie star review", "rating")
STARS |= _words("user your my review", "score")
THUMBS = _words("liked like likes thumb thumbs thumbsup thumbup isliked recommended isrecommended votedup")
CLICKED = _words("clicked click isclick isclicked")
COUNTS = _words("quantity qty count counts cnt plays purchases listens views clicks visits frequency freq units times")
COUNTS |= _words("play listen view click purchase watch visit order", "count counts")
COUNTS |= _words("seconds minutes hours", "- watched played viewed") | _words("watch play view dwell", "time seconds")
COUNTS |= _words("watchedseconds watchminutes watchduration msplayed playtimeforever timeswatched")
VALUES = _words("score weight value strength confidence preference feedback label vote")  # The values must tell.
AMOUNTS = _words("amount duration")  # These may describe the item or the order, so any other value column wins.
VALUE: Tiers = (STARS, THUMBS, COUNTS, CLICKED, VALUES, AMOUNTS)

EVENT = _words("event action behavior behaviour interaction activity", "- type name")
TITLE: Tiers = ({"title"}, _words("item primary " + _THINGS, "title name"), {"name"}, {"originaltitle"})
YEAR: Tiers = ({"year"}, _words("releaseyear yearofrelease startyear yearofpublication publicationyear movieyear"))
IMDB = _words("imdb imdbid const tconst")

HEADER_WORDS = set().union(*USER, *ITEM, *TIME[:3], *TITLE[:3], *YEAR, STARS, EVENT, IMDB)
HEADER_WORDS |= _words("id date time genre genres tag quantity count weight score value age gender")


def matching(columns: list[str], *tiers: set[str]) -> list[str]:
    """The columns in the best tier that has any. One that repeats an earlier name counts as that name."""
    plains = [plain(re.sub(r" \(column \d+\)$", "", column)) for column in columns]
    tier = next((tier for tier in tiers if not tier.isdisjoint(plains)), set())
    return [column for column, name in zip(columns, plains, strict=True) if name in tier]


def first(columns: list[str], *tiers: set[str]) -> str | None:
    return next(iter(matching(columns, *tiers)), None)
