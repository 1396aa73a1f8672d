"""The names that events go by in GA4, Amazon Personalize, shops and public data sets."""

from collections.abc import Iterable

from matinee.data.feedback import EVENT_WEIGHTS, IMPRESSION
from matinee.data.reading.names import plain

PLAYS = set(
    "watch watched play played listen listened stream streamed read videoplay videostart videoprogress".split()  # noqa: SIM905
)
RATINGS = {"rate", "rated", "rating", "ratings", "review", "reviewed", "score", "vote", "star", "stars"}
RATINGS |= {"userrating", "starrating", "rateitem", "ratemovie", "itemrated", "productrated", "ratingsubmitted"}
# What they weigh, beside the 1 of a view and the 8 of a purchase. An event that undoes another weighs its opposite.
_WEIGHTS = {
    1: f"views viewed viewitem itemview productview productviewed viewproduct pageview pv detail {' '.join(PLAYS)}",
    2: "clicks clicked selectitem productclicked complete completed finish finished videocomplete",
    3: "cart carts addtocart addcart addedtocart productadded viewcart wishlist addtowishlist watchlist bookmark save "
    "follow download review reviewed commentcreated",
    4: "checkout begincheckout checkoutstarted addshippinginfo addpaymentinfo favorite favourite fav star shared",
    8: "purchased purchases buy bought order orders ordered ordercompleted transaction sale booking rent subscribe",
    -1: "skipped",
    -3: "removefromcart removecart productremoved removefromwishlist unfollow",
    -8: "refund refunded return returned cancel cancelled canceled orderrefunded ordercancelled",
}
USUAL = {name: float(weight) for weight, some in _WEIGHTS.items() for name in some.split()}
# The events that have a meaning beyond their weight, and so go by one name.
SYNONYMS = dict.fromkeys(("impressions", "shown", "viewitemlist", "viewpromotion"), IMPRESSION)
SYNONYMS |= dict.fromkeys(("liked", "thumbsup", "thumbup", "upvote"), "like")
SYNONYMS |= dict.fromkeys(("disliked", "thumbsdown", "thumbdown", "downvote", "notinterested"), "dislike")


def with_usual(weights: dict[str, float], events: Iterable[str]) -> dict[str, float]:
    """`weights`, and the usual weight of each of some events that has none there."""
    usual = USUAL | EVENT_WEIGHTS
    return weights | {
        name: usual[plain(name)] for name in sorted(events) if name not in weights and plain(name) in usual
    }
