import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import matinee
from matinee import MatineeWarning

START, DAY, YEAR_2100 = 1_600_000_000, 86_400, 4_102_444_800
USERS, ITEMS = 120, 200


@pytest.fixture(scope="module")
def log():
    """Each user rates 10 to 25 items within one month, the first items most often."""
    rng, shares = np.random.default_rng(0), 1 / np.arange(5, ITEMS + 5)
    rows = [
        (f"u{user}", f"i{item}", int(rng.integers(2, 6)), START + int(rng.integers(30 * DAY)))
        for user in range(USERS)
        for item in rng.choice(ITEMS, rng.integers(10, 26), replace=False, p=shares / shares.sum())
    ]
    return pl.DataFrame(rows, ["user", "item", "rating", "timestamp"], orient="row")


def read(log, rows=()):
    return matinee.read(pl.concat([log, pl.DataFrame(list(rows), log.schema, orient="row")]))


def lists(rec):
    return rec.recommend_all(5).filter(pl.col("user").str.starts_with("u")).drop("score")


def wave(item, count, also=()):
    return [(f"new{at}", one, 5, START + 31 * DAY) for at in range(count) for one in (item, *also)]


def test_a_sound_log_is_left_alone(log):
    data = read(log, wave("i0", 5))
    assert data.trusted.histories is data.histories
    assert data.trusted.origin["discounted"] == []


@pytest.mark.parametrize("model", ["popular", "item-knn", "user-knn", "ease"])
@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([("bot", f"i{item}", 5, START) for item in range(ITEMS)], r"1 account with far too many rows \(bot\)"),
        ([("bot", f"own{item}", 5, START) for item in range(5000)], "1 account with far too many rows"),
        ([("bot", "i150", 5, START + second) for second in range(5000)], "1 account with far too many rows"),
        (wave("i150", 100), "100 accounts with hardly any rows but for i150"),
    ],
    ids=["rates everything", "brings its own items", "repeats itself", "one-rating accounts"],
)
def test_such_accounts_change_nobody_elses_list(log, model, rows, said):
    data = read(log, rows)
    with pytest.warns(MatineeWarning, match=said):
        rec = matinee.fit(data, model)
    assert_frame_equal(lists(rec), lists(matinee.fit(read(log), model)))


@pytest.mark.filterwarnings("ignore::matinee.MatineeWarning")
def test_a_discounted_account_is_served_from_its_whole_history(log):
    rec = matinee.fit(read(log, [("bot", f"i{item}", 5, START) for item in range(3, ITEMS)]), "item-knn")
    assert set(rec.recommend("bot")["item"]) == {"i0", "i1", "i2"}


def test_a_hit_keeps_its_many_light_accounts_where_they_are_usual(log):
    rows = [(f"once{at}", item, 5, START) for at, item in enumerate(log["item"])]
    assert read(log, rows).trusted.origin["discounted"] == []


def test_a_large_wave_does_not_hide_a_small_one(log):
    rows = wave("i150", 3000) + [(f"other{at}", "i151", 5, START) for at in range(20)]
    assert len(read(log, rows).trusted.histories.items) == len(log)


def test_a_future_row_becomes_its_users_oldest(log):
    rows = read(log, [("u0", "late", 5, YEAR_2100)]).to_frame().filter(user="u0")
    assert rows.filter(item="late")["timestamp"].item() == log.filter(user="u0")["timestamp"].min()


@pytest.mark.parametrize(("when", "said"), [(YEAR_2100, "in the future"), (START + 900 * DAY, "long after the rest")])
def test_one_late_row_does_not_wipe_out_fading_popularity(log, when, said):
    model, data = matinee.Popular(half_life=7), read(log, [("zed", "i150", 5, when)])
    with pytest.warns(MatineeWarning, match=f"1 row dated {said}"):
        rec = matinee.fit(data, model)
    assert_frame_equal(rec.recommend(n=5), matinee.fit(read(log), model).recommend(n=5))


def test_times_that_all_lie_ahead_keep_their_order(log):
    ahead = log.with_columns(pl.col("timestamp") + YEAR_2100 - START)
    assert sorted(read(ahead).to_frame()["timestamp"]) == sorted(ahead["timestamp"])
