from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import dataset, films, ratings

import matinee
from matinee.data.feedback import Feedback
from matinee.data.splits import BY_ITEM, SPLITS, Split

NAMES = [name for name in SPLITS if name != "none"]


def folds(data, name=None, **options):
    split = Split(name, **options).settled(data.log)
    return [split.fold(data.log, held) for held in split.held(data.log)]


def trained(fold):
    return set(fold.train.to_frame().select("user", "item").iter_rows())


def targets_of(fold):
    return set(
        zip(
            fold.users.ids.gather(fold.user[fold.targets.row_indices]),
            fold.items.ids.gather(fold.targets.items),
            strict=True,
        )
    )


def queries(fold):
    """Each query as its user, its history and its targets, the last two as lists of (item, value)."""

    def entries(histories, catalog):
        values = histories.ratings if histories.amounts is None else histories.amounts
        return list(zip(catalog.ids.gather(histories.items), values.tolist(), strict=True))

    return [
        (
            user,
            entries(fold.histories(slice(at, at + 1)), fold.train.items),
            entries(fold.targets[at : at + 1], fold.items),
        )
        for at, user in enumerate(fold.users.ids.gather(fold.user))
    ]


@pytest.fixture(scope="module")
def data():
    return matinee.read(ratings(), items=films(80))


@pytest.fixture(scope="module")
def purchases():
    rng = np.random.default_rng(0)
    rows = zip(rng.integers(0, 30, 900), rng.integers(0, 40, 900), np.ones(900), rng.integers(0, 500, 900), strict=True)
    return dataset(list(rows), Feedback("counts"))


@pytest.mark.parametrize("name", NAMES)
def test_a_pair_bought_three_times_is_never_on_both_sides(purchases, name):
    assert purchases.histories.amounts.max() >= 3
    for fold in folds(purchases, name):
        assert targets_of(fold)
        assert not targets_of(fold) & trained(fold)
        assert all(not dict(history).keys() & dict(targets).keys() for _, history, targets in queries(fold))


@pytest.mark.parametrize("name", NAMES)
def test_changing_test_rows_changes_nothing_in_training(data, name):
    split = Split(name).settled(log := data.log)
    held = next(split.held(log))
    # Other ratings, of other items; the new-items split alone may know which items are to come.
    item = log.item if name in BY_ITEM else np.where(held, len(log.items) - 1 - log.item, log.item)
    changed = replace(log, item=item, ratings=np.where(held, 6 - log.ratings, log.ratings))
    before, after = (split.fold(one, held).train for one in (log, changed))
    assert before.to_frame().equals(after.to_frame())
    assert before.items.table.equals(after.items.table)
    assert np.array_equal(*(matinee.EASE().fit(one).weights.dense for one in (before, after)))


@pytest.mark.parametrize("name", NAMES)
def test_neither_row_order_nor_ratings_decide_the_sides(data, name):
    other = matinee.read(ratings().sample(fraction=1, shuffle=True, seed=1).with_columns(rating=6 - pl.col("rating")))
    assert targets_of(folds(data, name)[0]) == targets_of(folds(other, name)[0])


@pytest.mark.parametrize("name", ["replay", "time"])
def test_every_training_time_precedes_every_test_time(purchases, name):
    (fold,) = folds(purchases, name)
    assert fold.train.histories.times.max() < fold.targets.times.min()
    assert fold.train.histories.amounts.sum() == pytest.approx(0.8 * 900, abs=5)


@pytest.mark.parametrize("name", NAMES)
def test_only_the_new_items_split_lists_items_without_training_ratings(data, name):
    train = folds(data, name)[0].train
    assert (train.counts == 0).sum() == (20 + 6 if name in BY_ITEM else 0)


def test_sizes_of_the_sides(data):
    size, everything = len(data.log), set(data.to_frame().select("user", "item").iter_rows())
    assert len(targets_of(folds(data, "random")[0])) == size // 10
    assert len(targets_of(folds(data, "random", holdout=0.5)[0])) == size // 2
    assert targets_of(folds(data, "random", seed=1)[0]) != targets_of(folds(data, "random")[0])
    parts = [targets_of(fold) for fold in folds(data, "k-fold", folds=3)]
    assert set.union(*parts) == everything
    assert [abs(len(part) - size / 3) < 1 for part in parts] == [True] * 3
    (newcomers,) = folds(data, "new-users")
    assert len(set(newcomers.user)) == 20
    assert (newcomers.rows == -1).all()
    assert set(newcomers.lengths) == {1, 2, 5, 10}


def test_leaving_one_out_spares_users_with_one_item():
    data = dataset([("a", "x", 5, 1), ("a", "z", 5, 3), ("a", "y", 5, 2), ("b", "x", 4, 9), ("b", "x", 5, 10)])
    assert targets_of(folds(data, "leave-last-out")[0]) == {("a", "z")}
    picks = set.union(*(targets_of(folds(data, "leave-one-out", seed=seed)[0]) for seed in range(20)))
    assert picks == {("a", "x"), ("a", "y"), ("a", "z")}


def test_minimum_counts_see_the_training_side_only():
    early = [("a", "x", 5, 1), ("b", "x", 5, 2), ("a", "y", 5, 3)]
    data = dataset([*early, ("b", "y", 5, 10), ("a", "z", 5, 11)], min_item_ratings=2)
    assert set(data.items.ids) == {"x", "y"}
    (fold,) = folds(data, "time", cut=10)
    assert fold.train.items.ids.to_list() == ["x"]
    assert targets_of(fold) == {("b", "y"), ("a", "z")}


def test_dated_tags_see_the_training_side_only():
    log = ratings()
    first, last = log["timestamp"].min(), log["timestamp"].max()
    tags = pl.DataFrame({"userId": [1, 2], "movieId": [0, 0], "tag": ["early", "late"], "timestamp": [first, last]})
    data = matinee.read(log, items=[films(), tags])
    column = data.items.dated["column"][0]
    found = {
        name: folds(data, name)[0].train.items.table.filter(id="0")[column].to_list() for name in ("time", "random")
    }
    assert found == {"time": [["early"]], "random": [None]}


def test_a_user_whom_only_test_rows_name_is_not_listed():
    log = pl.DataFrame(
        {"user": list("aabc"), "item": list("xyxx"), "timestamp": [1_500_000_000 + at for at in range(4)]}
    )
    data = matinee.read(log, users=pl.DataFrame({"user": ["a", "b"], "age": [30, 40]}))
    assert set(folds(data, "time", cut=1_500_000_002)[0].train.users.ids) == {"a", "b"}


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 150)), min_size=30, max_size=400), st.floats(0.05, 0.9))
def test_replay_is_a_walk_through_each_users_rows(events, share):
    events = [(str(user), str(item)) for user, item in [*events, (2, 0)]]
    cut = max(1, int(share * len(events)))
    data = dataset([(user, item, 1, time) for time, (user, item) in enumerate(events)], Feedback("counts"))
    known, expected = {item for _, item in events[:cut]}, []
    for user in "012":
        rows = [item for who, item in events if who == user]
        distinct = list(dict.fromkeys(rows))
        stops = range(max(1, len({item for who, item in events[:cut] if who == user})), len(distinct), 10)
        for at in np.unique(np.floor(np.linspace(0, len(stops) - 1, min(10, len(stops))) + 1e-9).astype(int)):
            so_far = rows[: rows.index(distinct[stops[at]])]
            latest_last = list(dict.fromkeys(reversed(so_far)))[::-1]
            history = [(item, so_far.count(item)) for item in latest_last if item in known]
            expected.append((user, history, [(item, rows.count(item)) for item in distinct[stops[at] :][:10]]))
    assert sorted(queries(folds(data, "replay", cut=cut)[0])) == sorted(expected)


def test_a_long_history_gets_ten_evenly_spread_stops():
    (fold,) = folds(dataset([("a", item, 5, item) for item in range(300)]), "replay", cut=20)
    assert fold.lengths.tolist() == [20, 50, 80, 110, 140, 170, 200, 230, 260, 290]


def test_a_sample_is_whole_users(data):
    (whole,), (some,) = folds(data, "random"), folds(data, "random", sample=7)
    assert (len(some.user), some.candidates) == (7, len(whole.user))
    assert targets_of(some) == {pair for pair in targets_of(whole) if pair[0] in some.users.ids.gather(some.user)}


def test_the_default_is_replay_where_times_can_be_cut(data):
    assert Split().settled(data.log).split == "replay"
    assert Split().settled(dataset([("a", "x"), ("a", "y")]).log).split == "random"
    assert Split().settled(dataset([("a", "x", 5, 7), ("a", "y", 5, 7)]).log).split == "random"
    assert Split(cut="2020-01-02").cut == 1_577_923_200
    assert [Split(cut=cut).cut for cut in (np.float64(1_577_923_200), 7.5, "-3")] == [1_577_923_200, 8, -3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "best"}, "there is no split"),
        ({"holdout": 10}, "share between 0 and 1"),
        ({"name": "k-fold", "holdout": 0.2}, "takes no holdout"),
        ({"name": "k-fold", "folds": 1}, "folds must be"),
        ({"cut": "soon"}, "cut must be a date"),
        ({"cut": "2099-01-01"}, "nothing to test; move the cut"),
        ({"cut": "1999-01-01"}, "nothing to train on"),
        ({"cut": "2018"}, "move the cut between 2017-.* and 2020-"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_options_are_refused(data, options, message):
    with pytest.raises(matinee.MatineeError, match=message):
        folds(data, **options)


@pytest.mark.parametrize("options", [{"name": "time"}, {"name": "leave-last-out"}, {"cut": 5}])
def test_splits_by_time_need_times(options):
    with pytest.raises(matinee.MatineeError, match="needs times"):
        folds(dataset([("a", "x"), ("a", "y")]), **options)


def test_a_replay_of_repeats_stops_between_baskets():
    baskets = ["ab", "abc", "ad", "abcdefghijkl", "m", "a"]
    data = dataset([("u", item, 1, day) for day, basket in enumerate(baskets) for item in basket], Feedback("counts"))
    (fold,) = folds(data, "replay", cut=2, repeats=True)
    first, second = ((dict(history), dict(targets)) for _, history, targets in queries(fold))
    assert first == ({"a": 2, "b": 2, "c": 1}, dict.fromkeys("bcefghijkl", 1) | {"a": 2, "d": 2})
    assert second == ({"a": 4, "b": 3, "c": 2}, {"m": 1, "a": 1})
    assert (fold.test_rows, fold.repeats) == (16, 5)
    (last,) = folds(data, "leave-last-out", repeats=True)
    assert (targets_of(last), last.train.histories.amounts.sum()) == ({("u", "a")}, 20)
