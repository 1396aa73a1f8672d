"""Work from outside, identical questions for all, and verdicts that do not mislead."""

from collections import Counter
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl
import pytest
from scipy.stats import entropy
from support import dataset, films, ratings

import matinee
from matinee.evaluation.holdout import read_like
from matinee.models.base import Model


@pytest.fixture(scope="module")
def data():
    return matinee.read(ratings(), items=films())


@pytest.fixture(scope="module")
def sides(data):
    return matinee.split(data, "random", holdout=0.3)


@pytest.fixture(scope="module")
def rec(sides):
    return matinee.fit(sides[0], "item-knn")


@pytest.fixture(scope="module")
def orders():
    """Each user buys mostly from five staples of their own, four items a day."""
    rng = np.random.default_rng(0)
    rows = [
        (
            user,
            int(rng.choice(staples) if rng.random() < 0.7 else rng.integers(80)),
            1_500_000_000 + 86_400 * (step // 4),
        )
        for user in range(60)
        for staples in [rng.choice(80, 5)]
        for step in range(40)
    ]
    return pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row")


def said(result):
    return " ".join(repr(result).split())


def likes_of(test, least=4):
    liked = test.to_frame().filter(pl.col("rating") >= least)
    return {user: set(items) for user, items in liked.group_by("user").agg("item").iter_rows()}


@pytest.mark.parametrize("name", ["time", "random", "leave-last-out"])
def test_the_sides_of_a_split_give_the_figures_of_that_split(data, name):
    train, test = matinee.split(data, name)
    assert sorted(pl.concat([train.to_frame(), test.to_frame()]).rows()) == sorted(data.to_frame().rows())
    apart, whole = matinee.evaluate(train, "ease", test=test), matinee.evaluate(data, "ease", split=name)
    assert apart.comparisons()["value"].to_list() == pytest.approx(whole.comparisons()["value"].to_list())


@dataclass(frozen=True)
class Watched(Model):
    """Notes whether each fit had times."""

    had_times: ClassVar[list] = []

    def fit(self, data):
        self.had_times.append(data.histories.times is not None)
        return matinee.ItemKNN().fit(data)


@pytest.mark.parametrize(("name", "has_times"), [("time", True), ("leave-last-out", True), ("random", False)])
def test_a_model_gets_times_only_if_the_test_is_later(data, name, has_times):
    Watched.had_times.clear()
    train, test = matinee.split(data, name)
    results = matinee.evaluate(data, Watched(), split=name), matinee.evaluate(train, Watched(), test=test)
    assert Watched.had_times == [has_times] * 2
    assert ["not later than the training" not in said(result) for result in results] == [has_times] * 2


def test_ratings_that_decide_are_predicted_with_times(data):
    Watched.had_times.clear()
    matinee.evaluate(data, Watched(), split="random", metric="rmse")
    assert Watched.had_times == [False, True]


def test_the_default_model_on_a_random_split_is_as_if_read_without_times(data):
    timeless = matinee.read(ratings(), items=films(), time_column="none")
    timed, plain = (matinee.evaluate(one, "blend", split="random", metrics=["ndcg"]) for one in (data, timeless))
    assert timed.deciding["blend"].value == pytest.approx(plain.deciding["blend"].value)


def test_fitted_models_answer_the_same_questions(orders):
    past, later = (orders.filter((pl.col("timestamp") < 1_500_000_000 + 8 * 86_400) == side) for side in (True, False))
    parts = {
        "tenth": past[::10],
        "other": past.filter(pl.col("item") % 3 > 0),
        "rest": past.filter(pl.col("item") < 70),
    }
    recs = {name: matinee.fit(matinee.read(rows), "popular:half_life=1000") for name, rows in parts.items()}
    result, known = matinee.evaluate(recs, test=later, k=5), set(pl.concat(parts.values())[:, :2].rows())
    new = set(later[:, :2].rows()) - known
    assert result.facts["likes"] == len(new)
    for name, rec in recs.items():
        ranking = [int(item) for item in rec.recommend(n=80)["item"]]
        lists = {user: [item for item in ranking if (user, item) not in known][:5] for user, _ in new}
        precision = np.mean([(user, item) in new for user, items in lists.items() for item in items])
        assert result.estimates["precision"][name].value == pytest.approx(precision)


def test_models_with_one_label_are_both_kept(sides, rec):
    assert set(matinee.evaluate([rec, matinee.fit(sides[0], "item-knn")], test=sides[1]).ranking) == {
        "item-knn", "item-knn (2)", "popular"
    }  # fmt: skip


def test_outside_lists_get_the_figures_of_the_model_that_made_them(sides, rec, tmp_path):
    lists = rec.recommend_all(20).sample(fraction=1, shuffle=True, seed=0)
    lists.drop("score").write_csv(path := tmp_path / "theirs.csv")
    scored = lists.select(user_id=pl.col("user").cast(int), item_id="item", score=-pl.col("rank")).to_pandas()
    with_seen = pl.concat([sides[0].to_frame()[:, :2], lists.sort("rank").select("user", "item")])
    result = matinee.evaluate({"rec": rec, "file": path, "scores": scored, "with seen": with_seen}, test=sides[1])
    rows = result.to_frame().filter(pl.col("model") != "popular")
    assert len(rows) == 4
    assert len(rows.unique(["ndcg", "ndcg_low", "vs_popular_low", "coverage", "diversity", "calibration"])) == 1
    assert set(result.estimates["rmse"]) == {"rec", "popular"}
    assert set(result.slices("decade")["model"]) == set(result.curve()["model"]) == set(result.ranking)


def test_missing_lists_are_misses_and_unknown_items_can_be_hits():
    train, test = dataset([("a", "x"), ("b", "x"), ("b", "y")]), dataset([("a", "new"), ("b", "z")])
    theirs, nobody = (pl.DataFrame({"user": [user], "item": ["new"]}) for user in ("a", "A?"))
    result = matinee.evaluate(train, {"theirs": theirs, "nobody": nobody}, test=test)
    assert result.deciding["theirs"].value == 0.5
    assert "Of 2 test users, theirs has no list for 1" in said(result)
    assert "no test user has a list" in result.failures["nobody"]
    with pytest.raises(matinee.MatineeError, match="not a model to fit"):
        _ = result.best


def test_outside_lists_are_not_blamed_for_users_whom_training_lacked():
    train, test = matinee.split(matinee.read(ratings()), "time")
    rec = matinee.fit(train, "ease")
    result = matinee.evaluate({"rec": rec, "theirs": rec.recommend_all(20)}, test=test)
    assert (train.users.positions(test.users.ids) < 0).sum() > 10
    assert result.deciding["theirs"].value == pytest.approx(result.deciding["rec"].value)
    assert "got the popular list" in said(result)


def test_a_function_is_a_metric_and_a_like_can_be_any_rating(sides, rec):
    def misses(listed, liked):
        return -len(liked - set(listed))

    result, likes = matinee.evaluate(rec, test=sides[1], metric=misses, like=3, k=5), likes_of(sides[1], 3)
    each = [misses(rec.recommend(user, 5)["item"], liked) for user, liked in likes.items()]
    row = result.to_frame().row(0, named=True)
    assert (row["misses"], result.facts["likes"]) == (pytest.approx(np.mean(each)), sum(map(len, likes.values())))
    assert row["misses_low"] < row["misses"] < row["misses_high"] < 0
    assert result.verdict.startswith("Ship item-knn. Its misses is above")
    assert matinee.tune(sides[0], "ease", grid={"l2": [1]}, metric=misses).ranked[0].score.value < 0


def test_weighted_recall_and_calibration_by_their_definitions(sides, rec):
    result, likes, train = matinee.evaluate(rec, test=sides[1]), likes_of(sides[1]), sides[0].to_frame()
    lists = {user: rec.recommend(user)["item"].to_list() for user in likes}
    items = set.union(*likes.values())
    recalls = [np.mean([item in lists[user] for user in likes if item in likes[user]]) for item in items]
    assert result.estimates["weighted-recall"]["item-knn"].value == pytest.approx(np.mean(recalls))

    def mix(items):
        each = [films()["genres"][int(item)].split("|") for item in items]
        genres = ["Action", "Comedy", "Drama", "Sci-Fi", "Classic"]
        return np.mean([[(genre in own) / len(own) for genre in genres] for own in each], axis=0)

    histories = dict(train.filter(pl.col("rating") > 2).group_by("user").agg("item").iter_rows())
    mixes = [(mix(histories[user]), mix(lists[user])) for user in likes if user in histories]
    expected = np.mean([entropy(own, 0.99 * listed + 0.01 * own) for own, listed in mixes])
    assert result.estimates["calibration"]["item-knn"].value == pytest.approx(expected)


def test_the_verdict_says_when_the_leader_only_finds_the_popular():
    train = dataset([(user, "start") for user in range(60)] + [("other", "hit")])
    test = dataset([(user, "hit") for user in range(60)] + [(user, f"rare{user}") for user in range(20)])
    niche = pl.DataFrame({"user": range(20), "item": [f"rare{user}" for user in range(20)]})
    verdict = matinee.evaluate(train, {"niche": niche}, test=test).verdict
    assert verdict.startswith("Ship popular")
    assert verdict.endswith(f"niche is clearly better than popular: {20 / 21:.3f} against {1 / 21:.3f}.")


def test_nothing_is_shipped_on_no_evidence():
    train = dataset([(user, item) for user in range(30) for item in "xy"])
    result = matinee.evaluate(train, "item-knn", test=dataset([(user, "unknown") for user in range(30)]))
    assert result.verdict == "This data cannot tell which model to ship. Every model's NDCG@10 is 0."


def test_nothing_is_shipped_that_is_below_chance():
    catalog = films().with_columns(genres=pl.format("g{}|h{}", pl.col("movieId") // 20, pl.col("movieId") // 4))
    result = matinee.evaluate(matinee.read(ratings(), items=catalog), "item-knn", split="none")
    assert result.deciding[result.ranking[0]].value < result.chance
    assert result.verdict.startswith("This data shows no model worth shipping.")


def test_repeats_are_counted_or_scored(orders):
    data, cut = matinee.read(orders), 1_500_000_000 + 8 * 86_400
    past, later = (orders.filter((pl.col("timestamp") < cut) == side)[:, :2].rows() for side in (True, False))
    counts, repeats = Counter(past), sum(pair in set(past) for pair in later)
    for name in ("time", "replay"):
        assert f"{repeats} of {len(later)} test rows repeat" in said(matinee.evaluate(data, [], split=name, cut=cut))

    result = matinee.evaluate(data, "ease", split="time", cut=cut, repeats=True, k=1)
    assert result.facts["likes"] == len(set(later))
    most = {user: max(n for (who, _), n in counts.items() if who == user) for user in range(60)}
    tops = [[(who, item) in later for (who, item), n in counts.items() if (who, n) == one] for one in most.items()]
    assert np.mean(list(map(all, tops))) <= result.deciding["frequent"].value <= np.mean(list(map(any, tops)))
    assert result.deciding["frequent"].value > 2 * result.deciding["popular"].value
    assert "each user's most frequent items" in result.verdict
    assert result.to_frame().filter(model="frequent")["vs_frequent"].item() == 0


LISTS = pl.DataFrame({"user": [1], "item": [2]})


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda data, _: matinee.evaluate(data, LISTS), "lists need test data"),
        (lambda data, _: matinee.evaluate({"theirs": LISTS}, test=data), "needs training data"),
        (lambda data, _: matinee.evaluate(data, LISTS.with_columns(rank=pl.lit("top")), test=data), "row 1 .* rank"),
        (lambda data, rec: matinee.evaluate(data, rec), "has seen all"),
        (lambda data, rec: matinee.evaluate(matinee.read(ratings()[:, :2]), rec, test=data), "different feedback"),
        (lambda data, _: matinee.evaluate(data, [], like=8), "from 1 to 5"),
        (lambda data, _: matinee.evaluate(matinee.read(ratings()[:, :2]), [], like=1), "leave out --like"),
        (lambda data, _: matinee.evaluate(data, [], metric=lambda listed, liked: None), "must give a number"),
        (lambda data, _: matinee.evaluate(data, [], metrics=[lambda a, b: 1, lambda a, b: 2]), "same name"),
        (lambda data, _: matinee.evaluate(matinee.read(ratings()), [], metric="calibration"), "needs a catalog"),
        (lambda data, _: matinee.split(data, "k-fold"), "two sides"),
    ],
)
def test_bad_requests_are_refused(data, rec, ask, message):
    with pytest.raises(matinee.MatineeError, match=message):
        ask(data, rec)


def test_watch_time_in_a_test_is_judged_against_the_lengths_of_training():
    rows = [{"user": user, "item": item, "seconds_watched": 6000} for user in "abcd" for item in "xy"]
    later = [{"user": "e", "item": "x", "seconds_watched": 300}, {"user": "e", "item": "y", "seconds_watched": 5900}]
    found = read_like(matinee.read(rows), later).to_frame().sort("item")
    assert found["strength"].to_list() == [-1, 1]
