import json
from pathlib import Path

import polars as pl
import pytest
from support import films, ratings

import matinee
from matinee.cli import main


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    def run(line, status=0):
        assert main(line.split()) == status, capsys.readouterr()
        return capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    ratings().write_csv("ratings.csv")
    films().with_columns(genres=films()["genres"].str.replace("Drama", "[red]Dra\x1b[2Jma")).write_csv("films.csv")
    return run


def test_the_answer_is_in_plain_words_and_fits_100_columns(run):
    models = "--model ease --model content --model item-knn:similarity=adjusted-cosine,neighbors=7,normalize=z-score"
    models += "".join(f" --model ease:l2={l2}" for l2 in (1, 2, 3, 4))
    shown = run(f"evaluate ratings.csv --items films.csv {models} --by genres --by history").out
    assert max(map(len, shown.splitlines())) <= 100
    assert shown.split("\n\n")[-1].startswith("Ship ")
    assert "by chance it would be" in " ".join(shown.split())
    assert "[red]Dra" in shown
    assert "\x1b" not in shown


def test_json_is_the_librarys_rows(run):
    asked = run("evaluate ratings.csv --model item-knn --model ease --set l2=7 --split random -k 5 --by history --json")
    result = matinee.evaluate(matinee.read("ratings.csv"), ["item-knn", "ease:l2=7"], split="random", k=5)
    rows = json.loads(asked.out)
    assert [(row["model"], row["ndcg_low"]) for row in rows] == result.to_frame().select("model", "ndcg_low").rows()
    assert (
        rows[0]["slices"]["history"] == result.slices("history").filter(model=rows[0]["model"]).drop("model").to_dicts()
    )
    assert result.verdict in asked.err


def test_a_test_file_is_read_as_the_ratings_are_but_not_filtered(run):
    log = ratings().sample(fraction=1, shuffle=True, seed=0).rename({"userId": "a", "movieId": "b"})
    log[300:].write_csv("train.csv")
    log[:300].write_csv("test.csv")
    asked = run("evaluate train.csv --test test.csv --user-column a --item-column b --min-user-ratings 3 --model ease")
    users = log[:300].filter(log[:300]["rating"] >= 4)["a"].n_unique()
    assert f"rests on {users} users" in " ".join(asked.out.split())


def test_tune_saves_the_winner_fitted_on_everything(run):
    found = json.loads(run("tune ratings.csv --model ease --set dropout=0 --trials 3 -o best --json").out)
    saved = matinee.load("best")
    assert saved.info()["settings"] == found["settings"]
    assert saved.info()["ratings"] == len(ratings())
    assert [("l2" in trial, "dropout" in trial) for trial in found["trials"]] == [(True, False)] * 3
    assert "tuned" in [row["model"] for row in found["test"]]


def test_a_tuned_model_leaves_no_older_one_to_roll_back_to(run, tmp_path):
    (tmp_path / "best.previous").write_text("two models ago")
    run("tune ratings.csv --model popular --grid half_life=30 -o best")
    assert "there is no best.previous" in run("rollback best", status=2).err


def test_tune_over_a_grid(run):
    asked = run("tune ratings.csv --model item-knn --grid similarity=jaccard,pearson --grid neighbors=5,9")
    assert "5 trials of item-knn" in asked.out


def test_tune_prints_a_command_that_fits_what_it_chose(run):
    asked = run(
        "tune ratings.csv --items films.csv --model item-knn:neighbors=1 --set shrink=3 --grid neighbors=30 --json"
    )
    run(asked.err.split("To use them: matinee ")[1])
    fitted = matinee.load("tuned.matinee")
    assert fitted.info()["settings"] == json.loads(asked.out)["settings"]
    assert (fitted.model.shrink, "genres" in fitted.data.items.kinds) == (3, True)


def test_model_files_outside_lists_and_a_function_in_one_comparison(run, tmp_path):
    run("split ratings.csv --split random --holdout 0.3 --train train.csv --test test.parquet")
    for name in ("ease", "item-knn"):
        run(f"fit train.csv --model {name} -o {name}.matinee")
    matinee.load("ease.matinee").recommend_all(20).write_csv("theirs.csv")
    (tmp_path / "own.py").write_text(
        "def found(listed, liked):\n    return len(liked.intersection(listed)) / len(liked)"
    )
    options = "--lists theirs.csv --test test.parquet --metric own.py:found --like 5 --json"
    for first in ("ease.matinee item-knn.matinee", "train.csv --model ease.matinee --model item-knn"):
        rows = {row["model"]: row for row in json.loads(run(f"evaluate {first} {options}").out)}
        assert set(rows) == {"popular", "ease", "item-knn", "theirs"}
        assert rows["theirs"]["found"] == rows["ease"]["found"] == pytest.approx(rows["ease"]["recall"])


@pytest.mark.parametrize("kind", ["stars", "thumbs", "counts", "events", "pairs"])
def test_the_files_of_a_split_read_back_as_its_sides(run, kind):
    stars = pl.col("rating")
    events = stars.replace_strict({1: "skip", 2: "impression", 3: "click", 4: "view", 5: "purchase"})
    value = {"stars": [stars], "thumbs": [stars >= 4], "counts": [stars**3], "events": [events], "pairs": []}[kind]
    ratings().select("userId", "movieId", *value, "timestamp").write_csv("log.csv")
    run(f"split log.csv --feedback {kind} --train a.csv --test b.csv")
    for name, side in zip(("a.csv", "b.csv"), matinee.split(matinee.read("log.csv", feedback=kind)), strict=True):
        assert matinee.read(name).to_frame().equals(side.to_frame())
        assert Path(name).stat().st_mode & 0o777 == 0o600


EVENT = pl.col("rating").replace_strict({1: "play", 2: "play", 3: "rate", 4: "poke", 5: "purchase"}).alias("event")
SECONDS = (pl.col("timestamp") % 97 * 60).alias("seconds_watched")


@pytest.mark.parametrize(
    "columns",
    [
        [SECONDS],
        [EVENT.replace("rate", "skip"), SECONDS],
        [EVENT.replace("rate", "skip"), (pl.col("timestamp") % 3 + 1).alias("count")],
        [EVENT, pl.when(rating=3).then(pl.col("timestamp") % 5 + 1).otherwise(SECONDS).alias("value")],
    ],
)
def test_watch_time_weights_and_values_of_events_survive_a_split(run, columns):
    ratings().select("userId", "movieId", *columns, "timestamp").write_csv("log.csv")
    assert "with --weight poke=5" in run("split log.csv --weight poke=5 --train a.csv --test b.csv").err
    for name, side in zip(("a.csv", "b.csv"), matinee.split(matinee.read("log.csv", weight=["poke=5"])), strict=True):
        found = matinee.read(name, weight=["poke=5"]).to_frame()["strength"]
        assert found.to_list() == pytest.approx(side.to_frame()["strength"].to_list(), abs=1e-5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate ratings.csv --split best", "there is no split"),
        ("evaluate ratings.csv --model ease --set factors=3", 'ease has no setting "factors"'),
        ("evaluate ratings.csv --by decade", "cannot slice"),
        ("evaluate ratings.csv --report ratings.csv", "also an input"),
        ("evaluate ratings.csv --test films.csv --report films.csv", "also an input"),
        ("evaluate ratings.csv --lists films.csv --report films.csv", "also an input"),
        ("evaluate ratings.csv --metric missing.py:f", "missing.py"),
        ("evaluate ratings.csv --repeats --split random", "repeats need"),
        ("split ratings.csv --train a.csv --test ratings.csv", "also an input"),
        ("tune ratings.csv -o same --report same", "the same file"),
        ("tune ratings.csv --grid l2", "KEY=VALUE"),
    ],
)
def test_mistakes_get_one_line(run, line, message):
    asked = run(line, status=2)
    assert not asked.out
    assert message in asked.err.splitlines()[-1]
