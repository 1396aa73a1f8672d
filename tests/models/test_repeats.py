"""What comes next, what is due and what goes with a cart, on logs whose habits are known."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from support import dataset, ratings

import matinee
from matinee import Event
from matinee.data.feedback import Feedback
from matinee.data.timelines import repeat_rate
from matinee.models.repeats import network, reasons

DAY, START = 86_400, 1_700_000_000
MEALS = [("spaghetti", "basil"), ("tortillas", "salsa"), ("rice", "curry"), ("buns", "patties"), ("tea", "honey")]


def orders():
    """Weekly orders: milk in each, coffee in every third, bananas in most, a meal in each, and a kettle once."""
    rng, rows = np.random.default_rng(0), []
    for user in range(90):
        kettle = rng.integers(12)
        for week in range(12):
            basket = [f"milk {user % 3}", *MEALS[rng.integers(len(MEALS))], f"other {rng.integers(60)}"]
            basket += ["coffee"] * (week % 3 == user % 3) + ["bananas"] * (rng.random() < 0.6)
            basket += ["kettle"] * int(week == kettle)
            rows += [(str(user), item, f"{user}-{week}", START + 7 * DAY * week + 60 * user) for item in basket]
    return pl.DataFrame(rows, ["user", "item", "order_id", "timestamp"], orient="row")


@cache
def shop():
    return matinee.fit(matinee.read(orders().with_columns(quantity=1)))


def listed(rec, *user, **asked):
    return rec.recommend(*user, **asked)["item"].to_list()


def test_what_comes_next_follows_each_items_rhythm():
    lists = {user: listed(shop(), user, n=3, include_seen=True) for user in range(30)}
    assert all(f"milk {user % 3}" in items[:2] and "kettle" not in items for user, items in lists.items())
    # In week 12, coffee is due for those who bought it in weeks 0, 3, 6 and 9, and for nobody else.
    assert [user for user, items in lists.items() if "coffee" in items] == list(range(0, 30, 3))


def test_what_is_due_is_the_persons_own_with_the_habit_as_its_reason():
    due = shop().recommend(3, n=100, only_seen=True, why=True)
    assert set(due["item"]) == set(orders().filter(user="3")["item"])
    said = dict(due["item", "reason"].rows())
    assert said["milk 0"] == "you buy this about every week"
    assert said["coffee"] == "you buy this about every three weeks"
    assert said["kettle"] == "you bought this before"
    assert shop().recommend("nobody", only_seen=True).is_empty()


@pytest.mark.parametrize("user", [None, 4])
def test_a_cart_brings_its_companion_before_the_best_seller(user):
    for main, side in MEALS:
        found = shop().recommend(user, cart=[main], why=True)
        assert main not in found["item"]
        reason = dict(found["item", "reason"].head(1 if user is None else 2).rows())[side]
        assert reason.startswith(f"often bought with {main}")
        assert not found.filter(item="bananas")["reason"].str.contains("bought with").any()


def test_batches_pages_filters_and_a_saved_model_cut_one_ranking(tmp_path):
    shop().save(tmp_path / "shop.matinee")
    rec = matinee.load(tmp_path / "shop.matinee")
    whole = listed(shop(), 5, n=len(rec.data.items), include_seen=True)
    assert sorted(whole) == sorted(rec.data.items.ids)
    assert rec.recommend_all(8, include_seen=True).filter(user="5")["item"].to_list() == whole[:8]
    assert listed(rec, 5, n=5, offset=5, include_seen=True) == whole[5:10]
    assert listed(rec, 5, among=whole[::-20], include_seen=True) == whole[::-20][::-1]


def test_a_new_event_moves_the_list_and_a_dislike_stays_out():
    bought = [Event(item, timestamp=START + 84 * DAY) for item in ("coffee", "milk 0", "rice", "curry", "other 1")]
    assert "coffee" in listed(shop(), 0, n=3, include_seen=True)
    assert "coffee" not in listed(shop(), 0, n=3, history=bought, include_seen=True)
    for asked in ("include_seen", "only_seen"):
        assert "milk 0" not in listed(shop(), 0, n=100, history={"milk 0": "dislike"}, **{asked: True})


def test_what_was_returned_is_not_due():
    assert "kettle" in listed(shop(), 0, n=100, only_seen=True)
    assert "kettle" not in listed(shop(), 0, n=100, history={"kettle": -1}, only_seen=True)


def test_an_item_added_after_the_fit_can_be_held_and_listed():
    catalog = shop().data.items
    rec = shop().with_catalog(replace(catalog, table=pl.DataFrame({"id": [*catalog.ids, "new"]})))
    assert "new" in listed(rec, 0, n=1000, include_seen=True)
    assert listed(rec, history=["new"], only_seen=True, why=True) == ["new"]
    assert len(listed(rec, cart=["new"], why=True)) == 10


def test_baskets_without_times_are_learned_from():
    rec = matinee.fit(matinee.read(orders().drop("timestamp")))
    assert listed(rec, 4, n=1, include_seen=True) == ["milk 1"]
    assert listed(rec, n=1, cart=["tea"]) == ["honey"]


def test_a_visit_without_times_continues_in_its_order():
    """Listeners play an album's tracks in order, and half of them play the last but one again."""
    rng, rows = np.random.default_rng(0), []
    for visit in range(1500):
        album, first = rng.integers(8), rng.integers(6)
        tracks = [*range(first, first + 4), *[first + 2] * (visit % 2)]
        rows += [(visit, f"{album}-{track}", START + 3600 * visit + 200 * at) for at, track in enumerate(tracks)]
    rec = matinee.fit(matinee.read(pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row")))
    assert listed(rec, n=1, history=["3-1", "3-2"], include_seen=True) == ["3-3"]
    assert listed(rec, n=1, history=["3-1", "3-2", "3-3", "3-4"], include_seen=True) == ["3-3"]


def test_where_nobody_repeats_nothing_is_fitted_and_lists_lose_nothing():
    rec = matinee.fit(matinee.read(ratings(60)))
    assert rec.repeats.tables is None
    assert listed(rec, 1, include_seen=True) == listed(rec, 1)
    liked = ratings(60).filter(pl.col("userId") == 1, pl.col("rating") > 2)
    again = dict(liked.select(pl.col("movieId").cast(str), "rating").rows())
    assert [again[item] for item in listed(rec, 1, n=60, only_seen=True)] == sorted(again.values(), reverse=True)
    assert listed(rec, cart=[1]) == listed(rec, history=[1])


def test_another_model_keeps_its_own_lists_and_fit_names_the_option(caplog):
    with caplog.at_level("INFO", "matinee"):
        rec = matinee.fit(shop().data, "popular")
    assert "include_seen" in caplog.text
    assert listed(rec, 0, n=3, include_seen=True) == listed(rec, n=3)
    assert listed(rec, 0, n=1, only_seen=True) == ["milk 0"]


def test_two_lines_of_one_order_and_a_return_are_no_repeats():
    rows = [("a", "x", 1, 10), ("a", "x", 2, 10), ("a", "y", 1, 10), ("a", "x", -1, 15), ("a", "y", 1, 20)]
    assert repeat_rate(dataset(rows, Feedback("counts")).histories) == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ([0, 13, 28, 42], "you come back to this about every two weeks"),
        ([0, 10, 20], "you come back to this about every ten days"),
        ([0, 31, 59], "you come back to this about every month"),
        ([0, 1, 9, 90], "you chose this 4 times"),
        ([0, 0.01, 0.02], "you chose this 3 times"),
        ([0, 7], "you chose this twice"),
    ],
)
def test_a_rhythm_is_claimed_only_where_there_is_one(days, expected):
    history = dataset([("a", "x", 5, DAY * day) for day in days]).histories
    assert reasons.habits(history, np.array([0]), are_orders=False) == [expected]


def test_the_gradient_matches_finite_differences():
    rng, indptr = np.random.default_rng(0), np.array([0, 3, 7])
    layers = [rng.normal(size=shape) for shape in ((5, 6), (7, 3), (4, 1))]
    batch = network.Batch(indptr, rng.normal(size=(7, 4)), np.array([0, 1, 0, 0.5, 0, 0, 0.5]), rng.random(7))

    def loss(layers):
        odds = np.exp(network.Network(tuple(layers))(batch.features) + batch.offsets)
        return -batch.gains @ np.log(np.concatenate([run / run.sum() for run in np.split(odds, [3])]))

    nudges = [1e-7 * rng.normal(size=layer.shape) for layer in layers]
    expected = sum((slope * nudge).sum() for slope, nudge in zip(network.slopes(layers, batch), nudges, strict=True))
    assert loss(list(map(np.add, layers, nudges))) - loss(layers) == pytest.approx(expected, rel=1e-4)
