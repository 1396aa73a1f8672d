"""Commands find a model's store and apply it; a refit replaces a model only if it is as good."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import polars as pl
import pytest
from databases import PASSWORD, postgres  # noqa: F401
from support import films, ratings

import matinee
from matinee import MatineeError
from matinee.cli import main
from matinee.events import open_store
from matinee.events.records import Record
from matinee.live import LiveModel, find_store

FIT = "fit ratings.csv --items movies.csv --model item-knn -o"


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("fitted")):
        ratings().write_csv("ratings.csv")
        films().write_csv("movies.csv")
        assert main(f"{FIT} movies.matinee".split()) == 0
    return folder


@pytest.fixture(autouse=True)
def _own_copy(fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(fitted, tmp_path, dirs_exist_ok=True))


@pytest.fixture
def run(capsys):
    def command(text, status=0):
        capsys.readouterr()
        found, said = main(text.split()), capsys.readouterr()
        assert found == status, said.err
        return said

    return command


def serve_and_change(location="movies.events.sqlite"):
    """Returns the item that was removed."""
    with open_store(location) as store:
        live = LiveModel(matinee.load("movies.matinee"), store)
        live.erase(5)
        live.add_feedback([Record("ada", "2", 5), Record("7", "3", 1)])
        live.merge(6, "account")
        live.put_items([{"item": 1, "stock": 0}])
        return live.remove_item(live.rec.recommend()["item"][0])


def test_every_command_applies_the_store(run):
    rec, removed = matinee.load("movies.matinee"), serve_and_change()

    def listed(options):
        return [row["item"] for row in json.loads(run(f"recommend movies.matinee --json {options}").out)]

    assert listed("--user 5") == listed("") != listed("--user 5 --events none")
    assert listed("--user account") == rec.recommend(6, exclude=removed)["item"].to_list()
    assert "movies.events.sqlite" in run("export movies.matinee lists.parquet -n 60 --where stock!=0").err
    lists = pl.read_parquet("lists.parquet")
    assert set(lists["user"].drop_nulls()) == {*rec.data.users.ids, "ada", "account"} - {"5", "6"}
    assert not {"1", removed} & set(lists["item"])
    assert lists.filter(user="ada")["item"].to_list()[:10] == listed("--user ada --where stock!=0")


def test_an_erased_user_is_like_nobody_even_after_coming_back(run):
    with open_store("movies.events.sqlite") as store:
        live = LiveModel(matinee.load("movies.matinee"), store)
        for user in (4, 8, 12):
            live.erase(user)
        live.add_feedback([Record("8", "2", 5)])
        live.merge(16, 12)
    for events, expected in (("none", {"4", "8", "12", "16"}), ("movies.events.sqlite", set())):
        rows = json.loads(run(f"similar movies.matinee --user 0 -n 200 --json --events {events}").out)
        assert {row["user"] for row in rows} & {"4", "8", "12", "16"} == expected


def test_a_lost_store_is_not_replaced_by_an_empty_one(run):
    with open_store("movies.events.sqlite") as store:
        run("events backup movies.events.sqlite backup")
        store.erase("5")
    Path("movies.events.sqlite").unlink()
    for command in ("recommend movies.matinee --user 5", f"{FIT} movies.matinee --events movies.events.sqlite"):
        assert "events restore" in run(command, 2).err
    run("events restore backup movies.events.sqlite")
    assert 'no user "5"' in run("recommend movies.matinee --user 5").err


def test_a_database_in_the_wrong_place_or_form_shows_no_password(run):
    url = "postgresql://matinee:tell-tale@127.0.0.1/shop"
    serve_and_change()
    for command in (
        f"events backup movies.events.sqlite {url}",
        f"recommend {url}",
        f"rollback movies.matinee {url}",
        f"{FIT} movies.matinee --events {url.replace(':', '+psycopg:', 1)}",
        f"{FIT} movies.matinee --events password=tell-tale",
        "events move movies.events.sqlite password=tell-tale",
    ):
        assert "tale" not in run(command, 2).err
    assert not list(Path().glob("*tale*"))


@pytest.mark.parametrize("words", ["movies.matinee", "other.matinee", "movies.matinee movies.events.sqlite"])
def test_a_fit_applies_the_store_once(run, words):
    serve_and_change()
    assert "also an input" in run(f"{FIT} movies.events.sqlite --events movies.events.sqlite", 2).err
    assert "movies.events.sqlite" in run(f"{FIT} {words}").err
    data = matinee.load(words.split()[0]).data
    assert data.users.index.keys() & {"5", "6", "ada", "account"} == {"ada", "account"}
    assert len(data.history("ada").timeline.items) == 1


def test_a_tuned_model_is_fitted_with_its_store(run):
    serve_and_change()
    run("tune ratings.csv --model item-knn --trials 1 -o movies.matinee")
    assert matinee.load("movies.matinee").data.users.index.keys() & {"5", "ada"} == {"ada"}


def test_a_model_uses_the_store_that_belongs_to_it_or_asks(run):
    def found(name):
        return find_store(name, matinee.load(name).data)

    assert found("movies.matinee") == "movies.events.sqlite"
    serve_and_change("events.sqlite")
    run("events backup events.sqlite backup.sqlite")
    shutil.copy("movies.matinee", "movies-v2.matinee")
    assert found("movies.matinee") == found("movies-v2.matinee") == "events.sqlite"

    ratings(seed=1).write_csv("ratings.csv")
    assert "--events" in run(f"{FIT} newer.matinee", 2).err
    run(f"{FIT} newer.matinee --events events.sqlite")
    assert found("newer.matinee") == "events.sqlite"
    Path("elsewhere").mkdir()
    with pytest.raises(MatineeError, match="not beside it"):
        found(shutil.copy("newer.matinee", "elsewhere"))

    matinee.fit(matinee.read([("u", "x"), ("v", "y")]), "popular").save("shop.matinee")
    assert found("shop.matinee") == "shop.events.sqlite"
    serve_and_change()
    with pytest.raises(MatineeError, match="may each be"):
        found("movies.matinee")


def test_a_store_moves_to_postgresql_where_fits_read_it(run, postgres):  # noqa: F811
    serve_and_change()
    url = postgres.url()
    said = [run(f"events move movies.events.sqlite {url}"), run("recommend movies.matinee --user 5", 2)]
    said += [run(f"{FIT} movies.matinee --events {url}"), run(f"recommend movies.matinee --user 5 --events {url}")]
    with open_store(url) as store, store.database.writing() as db:
        db.run("CREATE TABLE public.orders AS SELECT n / 3 AS user_id, n / 2 AS item_id FROM generate_series(0, 30) n")
    query = ["--query", "SELECT * FROM orders", "--events", url, "--model", "popular"]
    assert main(["fit", url, *query, "-o", "shop.matinee"]) == 0
    assert matinee.load("shop.matinee").data.users.index.keys() & {"4", "5", "ada"} == {"4", "ada"}
    assert "was moved to postgresql://127.0.0.1" in said[1].err
    assert matinee.load("movies.matinee").data.users.index.keys() & {"5", "ada"} == {"ada"}
    assert PASSWORD not in str(said)
    assert not [path for path in Path().iterdir() if PASSWORD.encode() in path.read_bytes()]


def test_a_database_that_its_own_tools_restored_is_taken_back_without_the_erased(run, postgres):  # noqa: F811
    serve_and_change(url := postgres.url())
    earlier = postgres.url(like=url)
    with open_store(url) as store:
        store.erase("ada")
    assert "repeated 1 later erasure" in run(f"events restore {earlier} {url}").err
    with open_store(url) as store:
        assert (store.snapshot().erased, store.snapshot().rows["user"].to_list()) == (["5", "ada"], ["7"])


BAD_EXPORTS = {
    "users in place of": lambda log: log.head(200),
    "pairs in place of stars": lambda log: log.drop("rating"),
    "missing from the new data": lambda log: log.with_columns(pl.col("movieId").shuffle(0)),
    "or reversed": lambda log: log.with_columns(rating=5.5 - pl.col("rating")),
}


@pytest.mark.parametrize("reason", BAD_EXPORTS)
def test_a_bad_export_leaves_the_old_model(run, reason):
    before = Path("movies.matinee").read_bytes()
    BAD_EXPORTS[reason](ratings()).write_csv("ratings.csv")
    assert reason in run(f"{FIT} movies.matinee --if-better", 3).err
    assert Path("movies.matinee").read_bytes() == before


@pytest.mark.parametrize("dropped", [[], ["timestamp"]], ids=["timed", "untimed"])
def test_only_a_model_that_is_as_good_replaces_the_old_one_which_can_come_back(run, dropped):
    ratings(400).drop(dropped).write_csv("ratings.csv")
    run(f"{FIT} movies.matinee")
    before = Path("movies.matinee").read_bytes()
    assert "NDCG@10 changes by -" in run(f"{FIT} movies.matinee --if-better --model popular", 3).err
    # Had the old side kept the judged events, or the new one, the same settings would not tie.
    assert "changes by +0.000 ±0.000" in run(f"{FIT} movies.matinee --if-better").err
    run(f"{FIT} movies.matinee --if-better --model ease")
    run("rollback movies.matinee")
    assert Path("movies.matinee").read_bytes() == before
    assert matinee.load("movies.matinee.previous").model.name == "ease"
