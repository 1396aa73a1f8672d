import json

import polars as pl
import pytest
from support import films, ratings

import matinee

LOG = [("a", 1, 5, 10**9), ("b", 1, 4, 10**9), ("c", 1, 3, 10**9), ("a", 2, 1, 10**9 + 86_400)]
FILMS = pl.DataFrame({"id": [1, 2, 3], "title": ["A (1995)", "B (1999)", "C (2001)"], "genres": ["X|Y", "X", "Z"]})


def test_a_small_log_by_hand():
    summary = matinee.inspect(matinee.read(LOG, FILMS))
    assert (summary.ratings, summary.users, summary.items, summary.feedback) == (4, 3, 3, "stars")
    assert (summary.density, summary.mean_rating, summary.liked, summary.disliked) == (4 / 9, 3.25, 0.5, 0.25)
    assert summary.gini == pytest.approx(0.25)  # The mean difference of 3 and 1 over all ordered pairs is 1.
    assert (summary.per_user["median"], summary.per_item["max"], summary.head_share["20%"]) == (1, 3, 0.75)
    assert (summary.first_time, summary.timeline["ratings"].to_list()) == ("2001-09-09T01:46:40Z", [3, 1])
    assert summary.distribution.rows() == [("1", 1), ("2", 0), ("3", 1), ("4", 1), ("5", 1)]
    assert summary.user_activity.rows() == [("1", 2), ("2-3", 1)]
    assert summary.long_tail.rows() == [(1, 3, 0.75), (2, 1, 1)]
    assert summary.genres.rows() == [("X", 2, 4, 3.25), ("Y", 1, 3, 4), ("Z", 1, 0, None)]
    assert summary.decades.rows() == [(1990, 2, 4, 3.25), (2000, 1, 0, None)]


def test_a_shop_by_hand():
    baskets = [("a", "xyy", 0), ("a", "xz", 1), ("a", "x", 2), ("b", "xy", 2)]
    rows = [(user, item, 10**9 + 86_400 * day) for user, items, day in baskets for item in items]
    summary = matinee.inspect(
        matinee.read(pl.DataFrame([*rows, ("b", "z", None)], ["user", "item", "time"], orient="row"))
    )
    assert (summary.events, summary.ratings, summary.untimed, summary.repeat_rate) == (9, 6, 1, 2 / 8)
    assert (summary.first_time, summary.timeline["ratings"].to_list()) == ("2001-09-09T01:46:40Z", [3, 2, 3])
    assert summary.basket_sizes.rows() == [("1", 2), ("2-3", 3)]


def test_a_sound_log_raises_no_warning():
    assert matinee.inspect(matinee.read(ratings(), films())).warnings == []


@pytest.mark.parametrize(
    ("log", "items", "warning"),
    [
        (ratings().with_columns(pl.col("rating").clip(4)), None, "One value, 4, makes up"),
        (ratings(), films(62), "No rating matches 2 catalog ids: 60, 61."),
        (ratings(), films(59), "The catalog says nothing of 1 rated item: 59."),
        (ratings().with_columns(timestamp=7), None, "Every rating has the same time"),
        (ratings().with_columns(pl.col("timestamp") * 50), None, "Times in the future"),
        (pl.concat([ratings()] * 2), None, "are these counts?"),
        ([("guest", item) for item in range(60)] + [(user, 1) for user in range(60)], None, 'User "guest" has 50%'),
    ],
)
def test_what_looks_suspicious(log, items, warning):
    assert warning in " ".join(matinee.inspect(matinee.read(log, items)).warnings)


@pytest.mark.parametrize(
    "column",
    [
        {},
        {"plays": range(1, 31)},
        {"liked": [True, False] * 15},
        {"event": ["skip", "impression", "view"] * 10},
        {"rating": [at / 1.5 - 10 for at in range(30)]},
    ],
)
def test_every_kind_of_feedback_gives_plain_json(column):
    summary = matinee.inspect(matinee.read(pl.DataFrame({"user": range(30), "item": "x", **column})))
    assert summary.distribution["ratings"].sum() == (30 if column else 0)
    assert json.loads(json.dumps(summary.to_dict(), allow_nan=False))["ratings"] == 30
