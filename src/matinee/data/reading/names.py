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
OTHER_DATES = re.compile(r"releas|publi|premier|birth|dob|sign|regist|join|since|expir|cancel|refund|void|phone|zip")

STARS = _words("rating ratings stars star overall rate grade") | _words("user your my book movie star review", "rating")
STARS |= _words("user your my review", "score")
THUMBS = _words("liked like likes thumb thumbs thumbsup thumbup isliked recommended isrecommended votedup")
CLICKED = _words("clicked click isclick isclicked")
COUNTS = _words("quantity qty count counts cnt plays purchases listens views clicks visits frequency freq units times")
COUNTS |= _words("play listen view click purchase watch visit order", "count counts")
COUNTS |= _words("timeswatched lineitemquantity itemquantity orderquantity quantityordered")
_UNITS = "s sec secs seconds ms millis milliseconds min mins minutes hours"
_TIMED = "watch watched play played playback view viewed viewing listen listened listening stream dwell"
BARE_TIMES = _words("seconds minutes hours")
WATCHED = BARE_TIMES | _words(_TIMED, _UNITS.removeprefix("s ")) | _words(_UNITS, "watched played viewed listened")
WATCHED |= _words(" ".join(_words(_TIMED, "time duration")), "- " + _UNITS)
WATCHED |= _words("time duration totaldur", "watched played spent") | _words("playtimeforever totalwatchtime totaldur")
_SHARES = "percent pct perc percentage ratio fraction share"
SHARES = _words(_TIMED + " completion progress", _SHARES) | _words(_SHARES, "watched played viewed complete completed")
SHARES |= _words("completion completionrate progress")
LENGTH: Tiers = (
    _words(
        " ".join(_words("video movie film track song item content media episode", "duration length")), "- " + _UNITS
    ),
    _words("runtime duration length", "- " + _UNITS),
)
EVENT_VALUES = _words("eventvalue value score")  # Beside events, each is of its own row's event.
VALUES = EVENT_VALUES | _words("weight strength confidence preference feedback label vote")  # The values must tell.
AMOUNTS = _words("amount duration")  # These may describe the item or the order, so any other value column wins.
VALUE: Tiers = (STARS, THUMBS, COUNTS, WATCHED, SHARES, CLICKED, VALUES, AMOUNTS)
OPINION = _words("opinion verdict reaction feeling sentiment")
# Columns of small numbers that are no ratings.
NOT_RATINGS = re.compile(
    r".*(price|cost|discount|tax|position|rank|step|dow|weekday|dayofweek|hour|hourofday|month|quarter|season|episode"
    r"|days.*|channel|helpful(votes?)?|verified(purchase)?|reordered|cartorder|gender|sex|occupation)"
)
BASKET: Tiers = (
    _ids("basket order invoice receipt") | _words("basket invoice receipt ordername"),
    _ids("cart checkout transaction bill") | _words("order transaction cart"),
    _ids("session visit") | _words("session visit usersession gasessionid"),
)
# Of an order, and not of its customer or its product.
STATUS = re.compile(
    r"(order|payment|financial|fulfill?ment|transaction|purchase|invoice|line(item)?|booking|sale)?stat(us|e)"
)
VOID_FLAGS = {
    start + name for start in ("", "is") for name in _words("cancelled canceled refunded voided void", "- at on date")
} | _words("isreturned isrefund")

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
IMDB = _words("imdb imdbid const tconst")

HEADER_WORDS = set().union(*USER, *ITEM, *TIME[:3], *TITLE[:3], *YEAR, STARS, EVENT, IMDB, BASKET[0])
HEADER_WORDS |= _words("id date time genre genres tag quantity count weight score value age gender")


def matching(columns: list[str], *tiers: set[str]) -> list[str]:
    """The columns in the best tier that has any. One that repeats an earlier name counts as that name."""
    plains = [plain(re.sub(r" \(column \d+\)$", "", column)) for column in columns]
    tier = next((tier for tier in tiers if not tier.isdisjoint(plains)), set())
    return [column for column, name in zip(columns, plains, strict=True) if name in tier]


def first(columns: list[str], *tiers: set[str]) -> str | None:
    return next(iter(matching(columns, *tiers)), None)


def is_id(column: str) -> bool:
    """Whether a column is named as an id or a code, as are `sales_channel_id` and `InvoiceNo`, but not `paid`."""
    bare = re.sub(r":token$", "", column)
    is_marked = re.search(r"(^|[\W_])(?i:id|uuid|code|key|no|nr|sku)$|[a-z](Id|ID|Code|Key|No)$|^(?i:id)[\W_]", bare)
    return bool(is_marked) or plain(bare) in _KNOWN_IDS


_KNOWN_IDS = set().union(
    USER[0], USER[2], ITEM[0], ITEM[2], ITEM[4], IMDB, _ids("order invoice session store shop channel category brand"),
) | _words("tmdb ean upc gtin isbn13")  # fmt: skip
