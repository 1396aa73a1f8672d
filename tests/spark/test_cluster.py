"""A cluster gives what one machine gives."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from servers import ids, local, redis_url  # noqa: F401
from support import films, ratings, real

import matinee
from benchmarks.processes import children
from matinee import progress
from matinee.cli import main
from matinee.events import open_store
from matinee.export import export
from matinee.export.redis_table import RedisTable
from matinee.models.base import Model, Scorer

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet")


@pytest.fixture
def deep_trees(spark, monkeypatch):
    """So that three shards take the paths that thousands would."""
    monkeypatch.setattr("matinee.spark.sums.FAN_IN", 2)
    monkeypatch.setattr("matinee.spark.pairs.TEAM", 2)


def collected(lists):
    return pl.DataFrame(lists.toArrow()).sort("user", "rank")


def assert_same_neighbors(ours, theirs):
    """Rounding may swap neighbors that tie for a row's last place, and no others."""
    assert np.array_equal(ours.links.indptr, theirs.links.indptr)
    assert np.abs(ours.similarities - theirs.similarities).max() < 1e-5
    for row, other in zip(*(abs(ours.weights.sparse - theirs.weights.sparse) > 1e-5).nonzero(), strict=True):
        last = theirs.similarities[theirs.links.indptr[row + 1] - 1]
        assert max(ours.links[row, other], theirs.links[row, other]) == pytest.approx(last, abs=1e-5)


def test_item_knn_finds_the_same_neighbors(spread, movies, deep_trees):
    movies, catalog = movies.filter(pl.col("movieId") < 3000), real("ml-latest-small/movies.csv")
    model = matinee.ItemKNN(similarity="pearson", neighbors=20)
    ours = matinee.spark.fit(spread(movies), model, items=catalog, shards=3)
    theirs = matinee.fit(matinee.read(movies, catalog), model)
    assert_frame_equal(ours.data.items.table, theirs.data.items.table)
    assert ours.data.feedback == theirs.data.feedback
    assert np.array_equal(ours.popularity.scores, theirs.popularity.scores)
    assert_same_neighbors(ours.scorer, theirs.scorer)
    assert_frame_equal(ours.similar("Heat (1995)"), theirs.similar("Heat (1995)"), abs_tol=1e-5)


def test_ease_finds_the_same_weights_and_is_served(spread, movies, tmp_path):
    model = matinee.EASE(head=600)
    matinee.spark.fit(spread(movies), model).save(tmp_path / "model")
    ours, theirs = matinee.load(tmp_path / "model"), matinee.fit(matinee.read(movies), model)
    assert np.abs(ours.scorer.weights.dense - theirs.scorer.weights.dense).max() < 1e-5
    assert abs(ours.scorer.weights.sparse - theirs.scorer.weights.sparse).max() < 1e-5

    history = {"1": 5, "260": 4.5, "6": 2}
    assert_frame_equal(ours.recommend(history=history), theirs.recommend(history=history), abs_tol=1e-5)
    assert_frame_equal(*(rec.predict_for([32, 47], history=history) for rec in (ours, theirs)), abs_tol=1e-5)
    assert (len(ours.data.users), ours.info()["users"], ours.info()["ratings"]) == (0, 610, 100_836)
    client = local(tmp_path / "model", events=tmp_path / "events.sqlite")
    assert ids(client, "/v1/similar", item="260")[0] == "1196"  # The Empire Strikes Back follows Star Wars.
    assert ids(client, user="1") == theirs.recommend()["item"].to_list()
    for item, rating in history.items():
        assert client.post("/v1/feedback", json={"user": "1", "item": item, "rating": rating}).is_success
    assert ids(client, user="1") == theirs.recommend(history=history)["item"].to_list()


def messy_events():
    """Its second half holds nothing but likes, which on their own would be read as thumbs."""
    rng, size = np.random.default_rng(0), 600
    users = ["007", "7", " 7", "a/b", "Zoë", "東京", "17850", "", None, *(f"u{number}" for number in range(30))]
    frame = pl.DataFrame(
        {
            "visitor": [users[at] for at in rng.integers(len(users), size=size)],
            "product.id": [None if at == 1 else f"p{at}" for at in rng.geometric(0.06, size)],
            "event": [*rng.choice(["view", "Purchase", "impression", "skip"], size // 2), *["like"] * (size // 2)],
            "day": pl.Series(rng.integers(19_000, 19_100, size), dtype=pl.Int32).cast(pl.Date).scatter([3, 500], None),
            "basket": [[1, 2]] * size,
        }
    )
    return frame.with_columns(title="Product " + pl.col("product.id"))


def test_a_messy_log_is_read_as_on_one_machine(spread):
    log, model = messy_events(), matinee.Popular(half_life=10)
    options = {"min_item_ratings": 4, "min_user_ratings": 8, "weight": {"view": 2}}
    theirs = matinee.fit(matinee.read(log, **options), model)
    assert theirs.data.origin["too_rare"] > 50
    everyone = matinee.spark.fit(spread(log), model, sample=1000, **options).data
    assert_frame_equal(everyone.to_frame(), theirs.data.to_frame())
    assert np.array_equal(everyone.histories.timeline.names, theirs.data.histories.timeline.names)
    ours = matinee.spark.fit(spread(log), model, **options)
    assert_frame_equal(ours.data.items.table, theirs.data.items.table)
    assert ours.scorer.scores == pytest.approx(theirs.scorer.scores)


def test_a_bot_is_left_out_as_on_one_machine(spread):
    log = ratings(300, 200).select("userId", "movieId")
    log = pl.concat([log, pl.DataFrame({"userId": 999, "movieId": range(210)}, schema=log.schema)])
    with pytest.warns(matinee.MatineeWarning, match="1 account with far too many rows"):
        ours = matinee.spark.fit(spread(log), "popular")
    with pytest.warns(matinee.MatineeWarning, match="1 account with far too many rows"):
        theirs = matinee.fit(matinee.read(log), "popular")
    assert_frame_equal(ours.data.items.table, theirs.data.items.table)
    assert np.array_equal(ours.scorer.scores, theirs.scorer.scores)


@pytest.mark.parametrize(
    ("column", "value", "complaint"),
    [("rating", "55", 'the value "55" is beyond'), ("timestamp", "2024-02-1x", 'time "2024-02-1x" is not a time')],
)
def test_one_bad_value_is_one_line_from_the_driver_or_an_executor(spread, column, value, complaint):
    log = ratings().with_columns(pl.from_epoch("timestamp").dt.date()).cast(pl.String)
    log[2000, column] = value
    with pytest.raises(matinee.MatineeError, match=f"^the log: {complaint}[^\n]*$"):
        matinee.spark.fit(spread(log), "popular")


def test_a_transformer_scores_on_executors(spread):
    rec = matinee.fit(matinee.read(ratings()), matinee.SASRec(epochs=2))
    lists = matinee.spark.recommend_all(rec, spread(ratings()), 3)
    assert_frame_equal(collected(lists), rec.recommend_all(3).sort("user", "rank"), abs_tol=1e-4)


def test_scoring_gives_the_same_lists(spread, movies):
    """User k-NN must know each user, to leave them out of their own neighbors."""
    rec = matinee.fit(matinee.read(movies, real("ml-latest-small/movies.csv")), "user-knn")
    lists = matinee.spark.recommend_all(rec, spread(movies), 5, where="genres=Comedy")
    assert_frame_equal(collected(lists), rec.recommend_all(5, where="genres=Comedy").sort("user", "rank"))


def test_an_outside_model_takes_every_option_under_any_time_zone(spark, spread):
    @dataclass(frozen=True, eq=False)
    class Latest(Scorer):
        def score(self, histories):
            return histories.matrix(histories.times % 1000 + 1)

    class Again(Model):
        def fit(self, data):
            return Latest()

    log = ratings().with_columns(pl.from_epoch("timestamp").dt.replace_time_zone("UTC"))
    rec, options = matinee.fit(matinee.read(log), Again()), {"only_seen": True, "offset": 1, "why": True}
    zone = spark.conf.get("spark.sql.session.timeZone")
    try:
        spark.conf.set("spark.sql.session.timeZone", "Asia/Kolkata")
        lists = collected(matinee.spark.recommend_all(rec, spread(log), 3, **options))
    finally:
        spark.conf.set("spark.sql.session.timeZone", zone)
    assert_frame_equal(lists, rec.recommend_all(3, **options).sort("user", "rank"))


def test_the_commands_fit_the_default_on_a_sample_and_list_everyone(spark, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    log, model, out = (str(tmp_path / name) for name in ("log.parquet", "model", "lists"))
    ratings().write_parquet(log)
    films().write_csv("films.csv")
    master = ["--master", spark.sparkContext.master]
    whole = matinee.read(ratings())
    with open_store("events.sqlite") as store:
        store.erase(erased := whole.users.ids[0])
    fit = ["spark", "fit", log, "-o", model, "--items", "films.csv", "--sample", "150", *master]
    assert main(fit) == 2
    assert "events.sqlite may be the event store" in capsys.readouterr().err
    Path("events.sqlite").rename("model.events.sqlite")
    assert main(fit) == 0
    rec = matinee.load(model)
    assert (rec.model.name, rec.data.users.ids.to_list()) == ("blend", whole.users.ids[1:151].to_list())

    # Somebody new, with nothing but a film that the model has never heard of.
    pl.concat(
        [ratings(), ratings()[0].with_columns(userId=pl.lit(999, pl.Int64), movieId=pl.lit(777, pl.Int64))]
    ).write_parquet(log)
    assert main(["spark", "export", log, model, out, "-n", "3", *master]) == 0
    lists = pl.read_parquet(f"{out}/*.parquet").sort("user", "rank")
    assert len(lists) == 200 * 3
    assert erased not in lists["user"]
    assert_frame_equal(
        lists.filter(pl.col("user").is_in(list(rec.data.users.ids))), rec.recommend_all(3).sort("user", "rank")
    )
    assert lists.filter(user="999")["item"].equals(rec.recommend(n=3)["item"])
    outsider = whole.users.ids[-1]
    history = dict(ratings().filter(userId=int(outsider)).select("movieId", "rating").rows())
    assert lists.filter(user=outsider)["item"].equals(rec.recommend(history=history, n=3)["item"])

    assert main(["spark", "export", log, model, str(tmp_path), *master]) == 2
    assert "name a new folder" in capsys.readouterr().err
    assert Path(model).exists()


def test_erasures_merges_and_retractions_hold_for_the_log_as_on_one_machine(spread, tmp_path):
    with open_store(events := tmp_path / "events.sqlite") as store:
        store.erase("5")
        store.erase("6")
        store.merge("7", "8")
        store.retract("9", str(ratings().filter(userId=9)["movieId"][0]))
    back = ratings().filter(userId=6).head(2).with_columns(timestamp=pl.lit(int(time.time()) + 60, pl.Int64))
    log, rec = pl.concat([ratings(), back]), matinee.fit(matinee.read(ratings()), "item-knn")
    data = matinee.read(log, events=events)
    lists = collected(matinee.spark.recommend_all(rec, spread(log), 60, events=events))
    assert set(lists["user"]) == set(data.users.ids) == set(rec.data.users.ids) - {"5", "7"}
    for user in "689":
        seen = data.to_frame().filter(user=user)["item"]
        assert set(lists.filter(user=user)["item"]) == set(rec.data.items.ids) - set(seen)


def test_executors_write_the_same_redis_table(spread, redis_url):  # noqa: F811
    rec = matinee.fit(matinee.read(ratings(), films()), "item-knn")
    export(rec, f"{redis_url}?key=one")
    assert "hunter2" not in matinee.spark.export(rec, spread(ratings()), redis_url)
    keys = ["popular", *(f"user:{user}" for user in range(200)), *(f"item:{item}" for item in range(60))]
    ours = RedisTable(redis_url).get(keys)
    assert None not in ours
    assert ours == RedisTable(f"{redis_url}?key=one").get(keys)


class Killer(progress.Listener):
    """Kills one of this session's own executors before the third epoch."""

    def __init__(self, spark):
        self.context, self.killed = spark.sparkContext, None

    def track(self, steps, label, total):
        for at, step in enumerate(steps):
            if at == 2:
                self.killed = children(self.context._gateway.proc.pid, self.context.applicationId)[0]
                os.kill(self.killed, signal.SIGKILL)
            yield step


def test_als_finds_the_same_factors_and_losing_an_executor_changes_no_bit(spark, spread, movies, monkeypatch):
    log, model = spread(movies), matinee.ALS(factors=16, epochs=4)
    ours, theirs = matinee.spark.fit(log, model), matinee.fit(matinee.read(movies), model)
    scores = [rec.scorer.score(theirs.data.histories) for rec in (ours, theirs)]
    assert np.abs(scores[0] - scores[1]).max() < 1e-3 * scores[1].max()

    monkeypatch.setattr("matinee.spark.models.LINEAGE", 2)
    with progress.listening(killer := Killer(spark)):
        again = matinee.spark.fit(log, model)
    assert killer.killed
    assert again.scorer.factors.tobytes() == ours.scorer.factors.tobytes()
