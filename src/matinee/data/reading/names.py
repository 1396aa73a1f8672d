"""The names that columns usually go by, in lower case without punctuation. Earlier tiers win."""

import re
from collections.abc import Container
from dataclasses import dataclass
from functools import lru_cache

Tiers = tuple[set[str], ...]


@lru_cache(1 << 12)
def plain(name: str) -> str:
    """`Movie ID`, `movie_id` and RecBole's `movie_id:token` are all `movieid`."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.casefold().replace("%", "percent"))


def _words(text: str, endings: str = "-") -> set[str]:
    return {word + ending.strip("-") for word in text.split() for ending in endings.split()}


@dataclass(frozen=True)
class Pattern:
    """The names that a regular expression matches whole, where they are too many to list."""

    expression: str

    def __contains__(self, name: object) -> bool:
        return re.fullmatch(self.expression, str(name)) is not None


def _pairing(acts: str, measures: str, others: str) -> Pattern:
    """Names of an act and a measure in either order, with little else: `total_minutes_watched`, `play_time_in_ms`."""
    more = f"(?:total|in|of|on|video|movie|content|media|{measures}){{0,3}}"
    return Pattern(f"(?:{more}(?:{acts}){more}(?:{measures})|{more}(?:{measures}){more}(?:{acts})){more}s?|{others}")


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
    _words("email customeremail buyeremail billingemail emailaddress"),
    _ids("household") | _words("userpseudoid fullvisitorid anonymousid distinctid usersession"),
    _ids("session author visit"),
)
ITEM: Tiers = (
    _ids("item") | {"iid"},
    {"item"},
    _ids(_THINGS) | _words("asin sku isbn lineitemsku trackuri spotifytrackuri productsku itemsku variantsku"),
    _words(_THINGS),
    _ids("artist album imdb tmdb variant") | _words("parentasin tconst const aid"),
    _words("item lineitem " + _THINGS, "name title"),
    _words("title artist artistname itemdescription"),
)
TIME: Tiers = tuple(
    _words(tier)
    for tier in (
        "timestamp ts tstamp unixtime unixtimestamp unixreviewtime epoch timestampms ratingtimestamp eventtimestamp",
        "datetime eventtime ratedat watchedat viewedat playedat purchasedat occurredat daterated ratingdate ratingtime",
        "invoicedate orderdate purchasedate transactiondate eventdate reviewdate reviewtime watchdate watcheddate tdat",
        "orderedat startedat starttime transactiontimestamp",
        "date day when",
        "time",
        "createdat created dateadded",
        "updatedat",
    )
)
CLOCK = _words("order event transaction invoice purchase", "time") | {"time", "timeofday"}
# Dates that are not when the row's event took place.
OTHER_DATES = re.compile(
    r"releas|(?<!review)publi|premier|birth|dob|^sign|signup|regist|join|since|expir|cancel|refund|void|phone|zip"
)

STARS = _words("rating ratings stars star overall rate grade") | _words("user your my book movie star review", "rating")
STARS |= _words("user your my review", "score")
THUMBS = _words("liked like likes thumb thumbs thumbsup thumbup isliked recommended isrecommended votedup")
THUMBS |= _words("thumb thumbs", "rating value")
CLICKED = _words("clicked click isclick isclicked")
COUNTS = _words("quantity qty count counts cnt plays purchases listens views clicks visits frequency freq units times")
COUNTS |= _words("play listen view click purchase watch visit order", "count counts")
COUNTS |= _words("lineitem item order product total", "quantity qty") | {"timeswatched"}
COUNTS |= _words("quantity qty units", "ordered purchased bought sold")
_UNITS = "s sec secs seconds ms millis milliseconds min mins minutes hours"
_WATCHING = "(?:watch|play|view|listen|stream)(?:ed|ing)?|playback|dwell|engage(?:d|ment)|elapsed|spent|page|progress"
BARE_ACTS = _words("watched played viewed listened seen")  # For how long, or whether at all.
BARE_TIMES = _words("seconds minutes hours")
WATCHED = _pairing(
    _WATCHING,
    "time|dur(?:ation)?|(?:milli|m)?sec(?:ond)?s?|ms|millis|min(?:ute)?s?|hours?|hrs",
    "playtimeforever|totaldur|playbackposition|position(?:sec(?:ond)?s?|ms)",
)
SHARES = _pairing(
    f"{_WATCHING}|complet(?:ed?|ion)",
    "percent(?:age)?|pct|perc|ratio|frac(?:tion)?",
    "completion(?:rate)?|progress|watchshare",
)
LENGTH: Tiers = (
    _words(
        " ".join(_words("video movie film track song item content media episode", "duration length")), "- " + _UNITS
    ),
    _words("runtime duration length", "- " + _UNITS),
)
EVENT_VALUES = _words("eventvalue value score")  # Beside events, each is of its own row's event.
VALUES = EVENT_VALUES | _words("weight strength confidence preference feedback label vote")  # The values must tell.
AMOUNTS = _words("amount duration")  # These may describe the item or the order, so any other value column wins.
OPINION = _words("opinion verdict reaction feeling sentiment")
VALUE = (STARS, THUMBS, COUNTS, WATCHED, BARE_TIMES, SHARES, CLICKED, VALUES, AMOUNTS)
# Columns of small numbers that are no ratings.
NOT_RATINGS = re.compile(
    r".*(price|cost|discount|tax|position|rank|step|dow|weekday|dayofweek|hour|hourofday|month|quarter|season|episode"
    r"|days.*|channel|helpful(votes?)?|verified(purchase)?|reordered|cartorder|gender|sex|occupation)"
    r"|(user|customer)?age|.*(year|week|weekno|day|minute|second|size|stock|total|runtime|length|temperature)"
)
BASKET: Tiers = (
    _ids("basket order invoice receipt") | _words("basket invoice receipt ordername"),
    _ids("cart checkout transaction bill") | _words("order transaction cart"),
    _ids("session visit") | _words("session visit usersession gasessionid"),
)
# Of an order, and not of its customer or its product.
_OF_ORDER = "(?!.*(?:customer|user|account|member|subscri|plan|product|show|series|refund|return)).*"
STATUS, OUTCOME = Pattern(_OF_ORDER + "stat(?:us|e)"), Pattern(_OF_ORDER + "(?:type|outcome|result)")
VOID_FLAGS = Pattern("(?:is|was|order)?(?:cancell?ed|refunded|void(?:ed)?|returned)(?:at|on|date|flag)?|isrefund")

EVENT = _words("event action behavior behaviour interaction activity", "- type name")
TITLE: Tiers = (
    {"title"},
    _words("item lineitem primary " + _THINGS, "title name") | {"titlename"},
    {"name"},
    {"originaltitle"},
)
REVIEW_TEXT = _words("text reviewtext review body comment")
DESCRIPTIONS = _words("description itemdescription productdescription")  # A title, where they are short.
YEAR: Tiers = (
    {"year"},
    _words("release start movie film production premiere originalrelease", "year")
    | _words("yearofrelease yearreleased"),
    {"originalpublicationyear"},
    _words("publication publish published pub", "year") | _words("yearofpublication yearpublished"),
)
RELEASE_DATE = _words("releasedate released publicationdate publisheddate publishdate firstairdate premiered")
RELEASE_DATE |= _words("published firstpublished datepublished")
NOT_FILMS = _ids("book song track game recipe app course joke restaurant hotel") | {"isbn"}
OF_BOOKS = _words("author authors isbn isbn13")
IMDB = _words("imdb imdbid const tconst")

HEADER_WORDS = set().union(*USER, *ITEM, *TIME[:3], *TITLE[:3], *YEAR, STARS, EVENT, IMDB, BASKET[0])
HEADER_WORDS |= _words("id date time genre genres tag quantity count weight score value age gender")


def matching(columns: list[str], *tiers: Container[str]) -> list[str]:
    """The columns in the best tier that has any. One that repeats an earlier name counts as that name."""
    plains = [plain(re.sub(r" \(column \d+\)$", "", column)) for column in columns]
    tier = next((tier for tier in tiers if any(name in tier for name in plains)), ())
    return [column for column, name in zip(columns, plains, strict=True) if name in tier]


def first(columns: list[str], *tiers: Container[str]) -> str | None:
    return next(iter(matching(columns, *tiers)), None)


def is_id(column: str) -> bool:
    """Whether a column is named as an id or a code, as are `sales_channel_id` and `InvoiceNo`, but not `paid`."""
    bare = re.sub(r":token$", "", column)
    is_marked = re.search(r"(^|[\W_])(?i:id|uuid|code|key|no|nr|sku)$|[a-z](Id|ID|Code|Key|No)$|^(?i:id)[\W_]", bare)
    return bool(is_marked) or plain(bare) in _KNOWN_IDS


_KNOWN_IDS = set().union(
    USER[0], USER[2], ITEM[0], ITEM[2], ITEM[4], IMDB, _ids("order invoice session store shop channel category brand"),
) | _words("tmdb ean upc gtin isbn13")  # fmt: skip
