"""A model with its store applied gives what a refit on that store gives."""

import time
from itertools import count

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import films, ratings

import matinee
from matinee import MatineeError, MatineeWarning
from matinee.errors import NotFoundError
from matinee.events import open_store
from matinee.events.records import Record
from matinee.live import LiveModel
from matinee.live.trends import Trends

USERS, ITEMS = ["a", "b", "c", "new"], ["x", "y", "z"]
LOG = pl.DataFrame(
    [("a", "x", 5, 10), ("a", "y", 1, 20), ("b", "y", 4, 25), ("b", "z", 2, 30), ("c", "x", 3, 30), ("c", "x", 4, 40)]
    + [("kept", item, 5, 10) for item in ITEMS],
    ["user", "item", "value", "timestamp"],
    orient="row",
).with_columns(pl.col("timestamp") + 10**9)
NUMBERS = count()
pytestmark = pytest.mark.filterwarnings("ignore:Trained on")  # Live events come years after these logs.


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "events.sqlite") as opened:
        yield opened


def served(store, log=None, items=None, with_store=False, **options):
    log, events = ratings() if log is None else log, str(store) if with_store else None
    return LiveModel(matinee.fit(matinee.read(log, items, events=events, **options), "popular"), store)


def history(live, user):
    rec, (person,) = live.read([user])
    return spelled(rec.data, person.history)


def spelled(data, one):
    """Every pair and every event."""
    return [
        list(
            zip(
                data.items.ids.gather(part.items),
                part.strength.tolist(),
                part.times if len(part.items) else [],
                strict=True,
            )
        )
        for part in (one, one.timeline)
    ]


def strengths(live, user):
    return {item: pytest.approx(strength) for item, strength, _ in history(live, user)[0]}


def column(live, name, item):
    catalog = live.read([])[0].data.items
    return catalog.table[name][catalog.index[item]]


user, item = st.sampled_from(USERS), st.sampled_from(ITEMS)
said = st.sampled_from([(1, None), (5, None), (None, "like"), (None, "skip"), (None, "click"), (None, "impression")])
when = st.sampled_from([None, 10**9, 10**9 + 20, 10**9 + 50, 4 * 10**9])
steps = st.one_of(
    *[st.tuples(st.just("say"), user, item, said, when) for _ in range(3)],
    st.tuples(st.just("retract"), user, item),
    st.tuples(st.just("erase"), user),
    st.tuples(st.just("merge"), st.just("a"), st.sampled_from(["b", "new"])),
    st.tuples(st.just("refit")),
)


@pytest.mark.parametrize("name", ["rating", "quantity", "seconds_watched"])
@settings(max_examples=10)
@given(st.lists(steps, min_size=4, max_size=12))
def test_live_events_give_the_history_that_a_refit_gives(tmp_path, name, steps):
    log = LOG.rename({"value": name})
    with open_store(tmp_path / f"{next(NUMBERS)}.sqlite") as store:
        live = served(store, log)
        for step, *named in steps:
            if step == "say":
                # Nothing tells the order of a guest's and an account's events on one item in one second.
                timestamp = min(named[3] or 4 * 10**9, 10**9 + 60) + 1 if named[0] == "a" else named[3]
                live.add_feedback([Record(*named[:2], *named[2], timestamp)])
            elif step == "refit":
                live = served(store, log, with_store=True)
            else:
                getattr(live, step)(*named)
            live.read(USERS)  # What it caches must not outlast the next step.
        data = matinee.read(log, events=str(store))
        assert [history(live, one) for one in USERS] == [spelled(data, data.history(one)) for one in USERS]


def test_a_backdated_rating_does_not_override_a_later_one_nor_a_future_one_all_others(store):
    live = served(store, items=films())
    for stars, timestamp in [(1, time.time() + 3600), (5, None), (1, "1998-01-01T00:00:00Z"), (1, 9e11)]:
        live.add_feedback([Record("ada", "Film 2", stars, timestamp=timestamp)])
    assert strengths(live, "ada") == {"2": 2}


@pytest.mark.parametrize("with_store", [False, True])
def test_a_rating_keeps_its_meaning_on_another_scale(store, with_store):
    served(store).add_feedback([Record("ada", "1", 4), Record("ada", "2", 1), Record("ada", "3", 3)])
    stars, log = pl.col("rating"), ratings()
    tens, thumbs, plays = (
        strengths(served(store, one, with_store=with_store), "ada")
        for one in (log.with_columns(stars * 2), log.with_columns(stars > 3), log.rename({"rating": "plays"}))
    )
    assert tens == {"1": 1, "2": -2, "3": 0}
    assert thumbs == {"1": 1, "2": -1, "3": 0}
    assert plays == {"1": 1, "2": -1, "3": 0.5}


def test_bad_feedback_stores_nothing(store):
    live, good = served(store, LOG.rename({"value": "rating"})), Record("a", "x")
    bad = [{"rating": 0}, {"rating": 6}, {"event": "teleport"}, {"rating": 1, "event": "like"}, {"timestamp": "soon"}]
    for change in [*bad, {"user": "1.2E+10"}, {"user": "a\0b"}, {"item": "\ud800"}]:
        with pytest.raises(MatineeError):
            live.add_feedback([good, good._replace(**change)])
    assert store.is_empty()
    assert history(live, "a\0b") == [[], []]


def test_an_event_on_an_unknown_item_waits_for_it(store):
    live = served(store, items=films())
    assert live.add_feedback([Record("5", "sku", 5), Record("5", "300", 5), Record("5", "2", 5)]) == (
        3,
        0,
        ["sku", "300"],
    )
    with pytest.warns(MatineeWarning, match="2 events on items that no log or catalog names"):
        refitted = served(store, items=films(), with_store=True)
    assert "sku" not in refitted.rec.data.items.index
    with pytest.warns(MatineeWarning, match="2 of the latest 3 events"):
        served(store)
    before = strengths(refitted, "5")
    live.put_items([{"item": "sku", "title": "300 (2006)"}])
    assert strengths(live, "5") == strengths(refitted, "5") == before | {"sku": 2}


def test_an_erasure_says_whether_anyone_was_known_and_spares_later_rows(store):
    live = served(store)
    assert [live.erase(user).known for user in ("5.0", "5", "typo")] == [True, False, False]
    later = ratings().filter(userId=5).head(1).with_columns(timestamp=pl.lit(int(time.time()) + 60, pl.Int64))
    refitted = served(store, pl.concat([ratings(), later]), with_store=True)
    assert strengths(refitted, "5").keys() == {str(later["movieId"][0])}


@pytest.mark.parametrize(("zone", "kept"), [("", ["y"]), ("Z", ["x", "y"]), ("+00:00", ["x", "y"])])
def test_a_local_time_from_before_an_erasure_does_not_pass_for_a_later_one(store, zone, kept):
    store.erase("a")
    rows = [("a", "x", 9), ("a", "y", 15), ("b", "x", -5), ("b", "y", -4)]
    dated = [(*pair, time.strftime("%FT%T", time.gmtime(time.time() + 3600 * hours)) + zone) for *pair, hours in rows]
    data = matinee.read(pl.DataFrame(dated, ["user", "item", "time"], orient="row"), events=str(store))
    assert data.to_frame().filter(user="a")["item"].to_list() == kept


@pytest.mark.parametrize("with_store", [False, True])
def test_a_changed_value_holds_until_the_catalog_changes_it(store, with_store):
    def refitted(price):
        return served(store, items=films().with_columns(price=price, stock=1), with_store=with_store)

    refitted(9.99).put_items([{"item": 1, "price": 1.99, "stock": 0}])
    live = refitted(9.99)
    assert column(live, "price", "1") == 1.99
    live.put_items([{"item": 1, "Price": 2.99}])
    assert [column(refitted(price), "price", "1") for price in (9.99, 7.99, 9.99)] == [2.99, 7.99, 9.99]
    assert column(refitted(9.99), "stock", "1") == 0


def test_going_back_to_an_earlier_catalog_undoes_no_later_change(store):
    """As a rollback does, or the restart of a split."""
    earlier, later = (served(store, items=films().with_columns(price=price)) for price in (9.99, 7.99))
    later.put_items([{"item": 1, "price": 1.99}])
    assert [column(LiveModel(one.fitted, store), "price", "1") for one in (earlier, later)] == [1.99, 1.99]


def test_trends_forget_what_was_erased_or_taken_back_as_a_new_worker_would(store, monkeypatch):
    monkeypatch.setattr("matinee.models.blend.past.NEWCOMER", 0.01)  # Everyone has a whole vote.

    def counted(trends):
        rec = trends.applied(live.rec)
        return {item: count for item, count in zip(rec.data.items.ids, rec.ranker.activity, strict=True) if count}

    live = served(store)
    pairs = [("guest", "1"), ("ada", "1"), ("guest", "2"), ("bo", "3"), ("bo", "4"), ("cy", "4"), ("visit", "5")]
    live.add_feedback([Record(*pair) for pair in pairs])
    trends = Trends(store, live.fitted.data, 0)
    assert counted(trends) == {"1": 2, "2": 1, "3": 1, "4": 2, "5": 1}
    live.merge("guest", "ada")
    live.merge("visit", "cy")
    live.retract("bo", "3")
    assert trends.refresh()
    live.erase("cy")
    live.add_feedback([Record("cy", "6")])
    assert [trends.refresh(), trends.refresh()] == [True, False]
    assert counted(trends) == counted(Trends(store, live.fitted.data, 0)) == {"1": 1, "2": 1, "4": 1, "6": 1}


def test_new_accounts_have_part_of_a_vote_in_trends_and_known_users_a_whole_one(store):
    log = pl.DataFrame(
        [(user, item) for user in range(5) for item in range(user, user + 40)], ["user", "item"], orient="row"
    )
    live = LiveModel(matinee.fit(matinee.read(log), "popular"), store)
    live.add_feedback([Record(f"new {at}", "1") for at in range(25)] + [Record(str(at), "0") for at in (2, 3, 4)])
    live.add_feedback([Record("regular", str(item)) for item in range(10, 20)])
    activity = Trends(store, live.fitted.data, 0).applied(live.rec).ranker.activity
    assert [activity[live.rec.finder.find(item)] for item in (1, 0, 10)] == [2, 3, 1]  # A vote takes ten items.


def test_a_removed_item_stays_out_everywhere_until_it_is_put_again(store):
    live, other = served(store, items=films()), served(store, items=films())
    top = live.rec.recommend()["item"][0]
    assert live.remove_item(top) == top
    for one in (other, served(store, items=films(), with_store=True)):
        assert top not in one.read([])[0].recommend(n=60)["item"]
    live.put_items([{"item": top}])
    assert other.read_quickly([None])[1] == [None]
    assert other.read([])[0].recommend()["item"][0] == top
    with pytest.raises(NotFoundError):
        live.remove_item("999")


def test_a_request_reads_the_store_once(store):
    live = served(store)
    live.add_feedback([Record("5", "2", 5)])
    first = live.read(["5", "6", None])[1]
    statements = []
    store.database._idle[-1].set_trace_callback(statements.append)
    assert np.array_equal(live.read(["5", "6", None])[1][0].history.items, first[0].history.items)
    assert len(statements) == 1
