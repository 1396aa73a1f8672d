"""Merging a log into histories, and numbering its users and items."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import dataset, ratings

from matinee import Event, MatineeError
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.feedback import Feedback
from matinee.data.histories import COLUMNS, Histories
from matinee.data.log import Log

row = st.tuples(
    st.integers(0, 2),
    st.integers(0, 3),
    st.sampled_from([math.nan, 1, 5]),
    st.integers(-2, 8),
    st.booleans(),
    st.sampled_from([-5, 0, 1, 10**10]),
)


def plain_merge(rows):
    """The latest rating stands and amounts add up; impressions count only where there is nothing else."""
    pairs = {}
    for user, item, *rest in sorted(rows, key=lambda row: row[-1]):
        pairs.setdefault((user, item), []).append(rest)
    merged = {}
    for pair, events in pairs.items():
        stars, amounts, seen, times = zip(*([event for event in events if event[2]] or events), strict=True)
        merged[pair] = ([None, *(star for star in stars if not math.isnan(star))][-1], sum(amounts), seen[0], times[-1])
    return merged


@given(st.lists(row, min_size=1, max_size=40))
def test_merging_matches_its_plain_twin(rows):
    rows = [
        (user, item, stars if seen else math.nan, *rest, seen, time) for user, item, stars, *rest, seen, time in rows
    ]
    types = (np.int32, np.int32, np.float32, np.float32, np.bool_, np.int64)
    user, item, *columns = (
        np.array(column, dtype) for column, dtype in zip(zip(*rows, strict=True), types, strict=True)
    )
    log = Log(Catalog.of(list("abc")), Catalog.of(list("wxyz")), user, item, Feedback("stars", 1, 5), *columns)
    found = log.histories()
    stars = [None if math.isnan(star) else star for star in found.ratings]
    values = zip(stars, found.amounts, found.seen, found.times, strict=True)
    assert len(found.items) == len(expected := plain_merge(rows))
    assert dict(zip(zip(found.row_indices, found.items, strict=True), values, strict=True)) == expected
    assert all(np.diff(found[user : user + 1].times).min(initial=0) >= 0 for user in range(3))


def test_a_log_of_many_chunks_with_repeats():
    rng = np.random.default_rng(0)
    user, item = rng.integers(0, 500, (2, 200_000), np.int32)
    ids = Catalog.of([str(number) for number in range(500)])
    found = Log(ids, ids, user, item, Feedback("counts"), amounts=np.ones(len(user), np.float32)).histories()
    expected = np.bincount(user * 500 + item, minlength=250_000).reshape(500, 500)
    assert len(found.items) == np.count_nonzero(expected)
    assert (found.matrix(found.amounts).toarray() == expected).all()


def test_row_order_plays_no_part_even_within_one_second():
    rows = [(user, item, stars, time // 10**7) for user, item, stars, time in ratings(30).rows()]
    forward, backward = dataset(rows), dataset(rows[::-1])
    assert forward.to_frame().equals(backward.to_frame())
    assert forward.items.ids.equals(backward.items.ids)
    one_second = dataset([("a", f"{item:02}", 4, 0) for item in range(30)]).to_frame()["item"]
    assert not one_second.is_sorted()
    assert not one_second.is_sorted(descending=True)


def test_items_stand_in_falling_popularity_not_counting_dislikes():
    data = dataset(
        [("a", "hated", 1), ("b", "hated", 1), ("c", "hated", 1), ("a", "x", 5), ("b", "x", 4), ("a", "y", 3)]
    )
    assert data.items.ids.to_list() == ["x", "y", "hated"]
    assert data.counts.tolist() == [2, 1, 3]


def test_both_minimums_hold_at_once():
    rows = [("a", "x"), ("a", "y"), ("b", "x"), ("b", "y"), ("c", "y"), ("c", "z"), ("d", "z")]
    data = dataset(rows, min_item_ratings=2, min_user_ratings=2)
    assert (sorted(data.users.ids), sorted(data.items.ids), data.origin["too_rare"]) == (["a", "b"], ["x", "y"], 3)
    assert len(data.log) == len(rows)
    with pytest.raises(MatineeError, match="lower --min-item-ratings"):
        dataset(rows, min_item_ratings=9)


def log_of(events, feedback):
    """A log of `(user, Event)` over fixed catalogs, in which "z" is there only so that a fit has a row."""
    events = [("z", Event("w", event="like", timestamp=0)), *events]
    entries = [feedback.entry("wxyz".index(event.item), event) for _, event in events]
    names = ("items", "ratings", "amounts", "seen", "names", "times")
    columns = {name: np.array(one, COLUMNS[name]) for name, one in zip(names, zip(*entries, strict=True), strict=True)}
    user = np.array(["az".index(user) for user, _ in events], np.int32)
    return Log(Catalog.of(list("az")), Catalog.of(list("wxyz")), user, columns.pop("items"), feedback, **columns)


def spelled(data, history):
    """The pairs and the events of one history, by item id."""
    return [
        [
            (data.items.ids[int(item)], *(str(getattr(view, name)[at]) for name in ("ratings", "amounts", "times")))
            for at, item in enumerate(view.items)
        ]
        for view in (history, history.timeline)
    ]


said = st.sampled_from([(1, None), (3, None), (-1, None), *((None, name) for name in ("skip", "impression", "like"))])
event = st.builds(lambda item, said, time: Event(item, *said, time), st.sampled_from("xyz"), said, st.integers(1, 4))


@given(st.lists(event, max_size=8), st.lists(event, min_size=1, max_size=8), st.sampled_from(["counts", "stars"]))
def test_further_events_give_the_history_that_a_refit_gives(stored, further, kind):
    feedback, stored = Feedback(kind, -5, 5), [Event("w", 2, timestamp=2), *stored]
    before, after = (
        Dataset.from_log(log_of([("a", one) for one in some], feedback)) for some in (stored, stored + further)
    )
    entries = [feedback.entry(before.items.index[one.item], one) for one in further]
    assert spelled(before, before.history("a", entries)) == spelled(after, after.history("a"))


def test_events_without_times_follow_in_the_order_given():
    data = dataset([("a", "x", 5, 100), ("a", "y", 4, 200), ("b", "z", 3, 50)])
    given = [Event("z", 1), Event("x", 2), Event("y", 0.5, timestamp=150)]
    entries = [data.feedback.entry(data.items.index[one.item], one) for one in given]
    history = data.history("a", entries)
    assert data.items.ids.gather(history.timeline.items).to_list() == list("xyyzx")
    assert history.ratings.tolist() == [4, 1, 2]
    assert data.history(None, entries[:2]).times is None
    assert data.history("a", entries, stored=False).ratings.tolist() == [1, 2, 0.5]


def test_the_events_follow_their_pairs():
    rows = [("a", "x", "view"), ("a", "y", "view"), ("a", "x", "purchase"), ("a", "x", "view"), ("z", "y", "purchase")]
    events = [(user, Event(item, event=name, timestamp=at)) for at, (user, item, name) in enumerate(rows, 1)]
    data = Dataset.from_log(log_of(events, Feedback("events")))
    assert data.unmerged is None
    assert sorted(data.log.times) == [0, 1, 2, 3, 4, 5]
    history = data.histories.of_users(np.array([-1, data.users.index["a"]]))
    assert (history.times.tolist(), history.timeline.indptr.tolist()) == ([2, 4], [0, 0, 4])
    bought = history.where(history.having(data.feedback.codes(["Purchase"])))
    assert (bought.amounts.tolist(), bought.timeline.times.tolist()) == ([10], [1, 3, 4])
    assert history.frequency.tolist() == [1, 3]
    both = Histories.stack([data.history("z"), data.history("nobody"), history])
    assert (both.lengths.tolist(), both.timeline.lengths.tolist()) == ([2, 0, 0, 2], [2, 0, 0, 4])
    flagged = Histories.stack([history, replace(history, unordered=np.array([False, True]))])
    assert flagged[np.array([3, 1])].welcomed().timeline.unordered.tolist() == [True, False]
    only_y = history.renumbered(np.where(data.items.ids == "y", 0, -1), 1)
    assert (only_y.items.tolist(), only_y.timeline.times.tolist()) == ([0], [2])


def test_a_log_without_repeats_holds_nothing_twice():
    histories = dataset(ratings(30).rows()).histories
    assert histories.timeline is histories
