"""Single figures and names, as sentences and tables give them."""

from collections.abc import Iterable

from matinee.evaluation.candidates import FREQUENT, POPULAR
from matinee.evaluation.estimates import Estimate
from matinee.evaluation.results import Results
from matinee.words import listed

BASELINES = {POPULAR: "plain popularity", FREQUENT: "each user's most frequent items"}


def data_named(result: Results) -> str:
    """Such as "ratings.csv, tested on later.csv"."""
    names = listed(result.sources, 3) or "the data"
    is_separate = result.test_sources not in ([], result.sources)
    return f"{names}, tested on {listed(result.test_sources, 3)}" if is_separate else names


def pair(result: Results) -> str:
    """A purchase is no rating."""
    return "rating" if result.facts["rated"] else "pair"


def subject(result: Results) -> str:
    return "item" if result.metric.table == "neighbors" else "user"


def digits(estimates: Iterable[Estimate]) -> int:
    largest = max(abs(estimate.value) for estimate in estimates)
    return 4 if largest < 0.02 else 3 if largest < 2 else 2


def change(result: Results, difference: Estimate) -> str:
    """With another digit where the interval would otherwise all but round away."""
    places, margin = digits(result.deciding.values()), result.deciding[result.ranking[0]].margin or 1
    return difference.text(places + (margin < 5 * 10**-places), "+")


def duration(seconds: float | None) -> str:
    return "–" if seconds is None else f"{seconds:.{2 if seconds < 10 else 0}f} s"
