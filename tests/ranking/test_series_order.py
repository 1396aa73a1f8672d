import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

import matinee
from matinee.data.feedback import Feedback
from matinee.data.histories import Histories
from matinee.data.series import Series
from matinee.ranking.lists import Lists
from matinee.ranking.series import MOST_PARTS, WINDOW, in_series_order, next_parts

SIZE = 150
SERIES = Series(np.array([0, 3, 5, 65]), np.array([4, 2, 0, 7, 6, *range(69, 9, -1)], np.int32), SIZE)


def history(ratings):
    items, stars = np.array(list(ratings), np.int32), np.array(list(ratings.values()), np.float32)
    return Histories(np.array([0, len(items)]), items, SIZE, Feedback("stars", 0.5, 5), stars)


def listed(ranking, ratings, n):
    items = np.array([[*ranking, *[-1] * SIZE]], np.int32)[:, :SIZE]
    scores = np.where(items >= 0, -np.arange(SIZE, dtype=np.float32), -np.inf)
    lists = in_series_order(
        SERIES,
        history(ratings),
        n,
        lambda depth: Lists(items, scores, items.astype(np.int8)).cut(slice(1), slice(depth)),
    )
    assert (lists.scores[0, 1:] <= lists.scores[0, :-1]).all()
    return [item for item in lists.items[0].tolist() if item >= 0]


def test_parts_trade_places_and_a_dislike_carries_unless_another_part_was_liked():
    assert listed([0, 1, 6, 4, 7, 3], {}, 6) == [4, 1, 7, 0, 6, 3]
    assert listed([0, 2, 4, 1, *range(100, 120)], {}, 12) == [4, 2, 1, *range(100, 107), 0, 107]  # The third waits.
    assert listed([0, 2, 4, 1], {}, 9) == [4, 2, 1, 0]  # Unless nothing else is left.
    assert listed([0, 1, 2, 3], {4: 0.5}, 4) == [1, 3, 2, 0]
    assert listed([0, 1, 3], {4: 0.5, 2: 5}, 2) == [0, 1]
    assert listed(range(10, 100), {69: 1}, 3) == [69, 70, 71]  # Asked for again, and deeper than the first fetch.


@given(
    st.permutations(range(SIZE)), st.dictionaries(st.integers(0, 12), st.sampled_from([1, 3, 5])), st.integers(1, 90)
)
def test_lists_equal_a_plain_rearrangement_at_every_length(ranking, ratings, n):
    ranking, of = [item for item in ranking if item not in ratings], SERIES.series_of
    shunned = {of[item] for item in ratings if ratings[item] == 1} - {
        of[item] for item in ratings if ratings[item] == 5
    }
    left, plain, met = sorted(ranking, key=lambda item: of[item] in shunned - {-1}), [], set()
    while left:
        run = []
        while left and len(run) < WINDOW:
            wanted = [item for item in left if of[item] not in shunned - {-1}]
            fitting = [item for item in wanted if of[item] < 0 or list(of[run]).count(of[item]) < MOST_PARTS]
            pick = (fitting or left)[0]
            met.update(left[: left.index(pick) + 1] if fitting or not wanted else wanted)
            run.append(left.pop(left.index(pick)))
        for item in run:  # A place goes to the earliest part that has come up and has none yet.
            parts = [part for part in SERIES.parts if of[part] == of[item] and part in met and part not in plain]
            plain.append(parts[0] if parts else item)
    assert listed(ranking, ratings, n) == plain[:n]


def test_the_next_part_follows_the_furthest_one_seen():
    def after(ratings, barred=()):
        return [part.tolist() for part in next_parts(SERIES, history(ratings), ~np.isin(np.arange(SIZE), barred))]

    assert after({4: 5, 7: 4, 1: 5}) == [[6, 2], [7, 4]]
    assert after({2: 3, 4: 5}) == after({4: 5, 2: 3}) == [[0], [2]]
    assert after({4: 5}, barred=[2]) == [[0], [4]]
    assert after({4: 5, 2: 1}) == after({0: 5}) == after({4: 3}) == after({}) == [[], []]


def test_a_saved_model_keeps_its_series_for_one_list_and_for_many(tmp_path):
    titles = ["Rocky III (1982)", "Heat (1995)", "Rocky II (1979)", "Rocky (1976)", "Alien (1979)"]
    rows = [(f"u{user}", item, 5.0) for item in range(5) for user in range(6 - item)] + [("sour", 3, 1), ("new", 4, 5)]
    log = pl.DataFrame(rows, ["user", "item", "rating"], orient="row")
    data = matinee.read(log, items=pl.DataFrame({"item": range(5), "title": titles}))
    matinee.fit(data, "popular").save(tmp_path / "m.matinee")
    rec = matinee.load(tmp_path / "m.matinee")
    for user, expected in {"new": ["3", "1", "2", "0"], "sour": ["1", "4", "2", "0"]}.items():
        assert rec.recommend(user)["item"].to_list() == expected
        assert rec.recommend_all().filter(user=user)["item"].to_list() == expected
