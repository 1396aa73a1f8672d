"""EASE (Steck 2019) on the head of the catalog: firmly regularized on what was welcome, and lightly on likes."""

from collections.abc import Iterator

from matinee.arrays import Floats
from matinee.models.blend.past import Past
from matinee.models.blend.sources import Dense, Part
from matinee.models.linear.regression import activity_weight, gram, regress

FEWEST_USERS = 7  # With fewer, an item has nothing to gain from a place in the dense tables.
BROAD, SHARP = (100, 0.5), (60, 0.05)  # Ridges: a constant, and a multiple of the item's own count.
GRADED = {"likes": 10.0, "favorites": 20.0}


def fit(past: Past) -> Iterator[Part]:
    """With times, what comes next says all that a second regression would."""
    histories, is_timed, is_rated = past.histories, past.shape.is_timed, past.histories.feedback.is_rated
    head = max(1, int((past.popularity[: past.shape.head] >= FEWEST_USERS).sum()))
    if not (is_timed and is_rated):
        seen = gram(histories, head, lambda part: part.welcome * activity_weight(part, 0.25))
        views = {"all": 20.0, "lately": 15.0} | (GRADED if is_timed else {})
        yield Part("broad regression", _solved(seen, *BROAD), views, taste=50.0 if is_timed else 25.0)
    if is_rated or not is_timed:
        liked = gram(
            histories, head, lambda part: (part.liked if is_rated else part.welcome) * activity_weight(part, 0.25)
        )
        views = {"all": 10.0, "lately": 10.0} if is_timed else {"all": 0.0}
        yield Part("sharp regression", _solved(liked, *SHARP), views | GRADED, taste=45.0 if is_timed else 30.0)


def _solved(table: Floats, constant: float, share: float) -> Dense:
    regress(table, constant + share * table.diagonal())
    return Dense.packed(table)
