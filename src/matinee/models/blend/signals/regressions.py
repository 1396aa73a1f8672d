"""EASE (Steck 2019) on the head of the catalog, twice: firmly regularized on what was welcome, and lightly on likes."""

from collections.abc import Iterator

from matinee.arrays import Floats
from matinee.models.blend.past import Past
from matinee.models.blend.sources import Dense, Part
from matinee.models.linear.regression import activity_weight, gram, regress

FEWEST_USERS = 7  # With fewer, an item has nothing to gain from a place in the dense tables.
BROAD, SHARP = (100, 0.5), (60, 0.05)  # Ridges: a constant, and a multiple of the item's own count.


def head_of(past: Past) -> int:
    return max(1, int((past.popularity[: past.shape.head] >= FEWEST_USERS).sum()))


def fit(past: Past) -> Iterator[Part]:
    histories, head = past.histories, head_of(past)
    seen = gram(histories, head, lambda part: part.welcome * activity_weight(part, 0.25))
    is_rated = histories.feedback.is_rated
    liked = gram(histories, head, lambda part: part.liked * activity_weight(part, 0.25)) if is_rated else seen.copy()
    yield Part("broad regression", _solved(seen, *BROAD), {"all": 20.0, "lately": 15.0}, taste=25.0)
    yield Part("sharp regression", _solved(liked, *SHARP), {"all": 0.0, "likes": 10.0, "favorites": 20.0}, taste=30.0)


def _solved(table: Floats, constant: float, share: float) -> Dense:
    regress(table, constant + share * table.diagonal())
    return Dense.packed(table)
