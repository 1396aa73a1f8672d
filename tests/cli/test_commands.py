import io
import json
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import polars as pl
import pytest
from support import films, ratings, real

import matinee
from matinee.cli import main
from matinee.cli.list_options import ListOptions
from matinee.events import open_store
from matinee.live import LiveModel
from matinee.query.options import OPTIONS


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    ratings().write_csv(folder / "ratings.csv")
    titles = {"Film 3 (1973)": "7 (2007)", "Film 8 (1978)": "E=mc2 (1978)", "Film 5 (1975)": "[bold]Five\x1b[2J (1975)"}
    films().with_columns(pl.col("title").replace(titles)).write_csv(folder / "films.csv")
    matinee.fit(matinee.read(folder / "ratings.csv", items=folder / "films.csv"), "item-knn").save(folder / "model")
    return folder


@pytest.fixture
def run(folder, capsys, monkeypatch):
    def run(*words, status=0):
        assert main(list(map(str, words))) == status, capsys.readouterr()
        return capsys.readouterr()

    monkeypatch.chdir(folder)
    return run


def test_json_is_the_librarys_rows_and_nothing_else(run):
    rec = matinee.load("model")
    asked = run("recommend", "model", "--rate", "film 1=5", "--rate", "9", "--where", "year>1980", "--why", "--json")
    assert json.loads(asked.out) == rec.recommend(history={1: 5, 9: None}, where="year>1980", why=True).to_dicts()
    assert 'Taking "film 1" as Film 1 (1971) [id 1]' in asked.err
    assert json.loads(run("similar", "model", "--user", 4, "--json").out) == rec.similar_users(4).to_dicts()
    assert json.loads(run("search", "model", "flim 12", "--json").out)[0]["item"] == "12"
    assert json.loads(run("info", "model", "--json").out)["users"] == 200


def test_the_command_has_every_option_of_the_library():
    assert {field.name for field in fields(ListOptions)} | {"ordered"} == set(OPTIONS)


def test_the_other_questions_give_the_librarys_rows_too(run):
    rec = matinee.load("model")
    for words, answer in {
        "home model --user 4 -n 3 --why": rec.home(4, 3, why=True),
        "recommend-group model 4 5 --rate 1=5 --offset 2": rec.recommend_group([4, 5, {1: 5}], offset=2),
        "similar model 1 2 --why": rec.similar([1, 2], why=True),
        "recommend model --user 4 --only-seen": rec.recommend(4, only_seen=True),
        "recommend model --cart 1 --cart 2": rec.recommend(cart=[1, 2]),
        "recommend model --about drama --interest year>1990": rec.recommend(about="drama", interests="year>1990"),
        "search model film --where genres=Drama": rec.search("film", where="genres=Drama"),
    }.items():
        assert json.loads(run(*words.split(), "--json").out) == answer.to_dicts() != []
    assert run("home", "model", "--user", 4).out.startswith("Top picks")


def test_every_question_applies_the_models_store(run, tmp_path):
    model, rec = shutil.copy("model", tmp_path / "live.matinee"), matinee.load("model")
    first, twin = rec.recommend(5)["item"][0], rec.similar_users(5)["user"][0]
    with open_store(tmp_path / "live.events.sqlite") as store:
        live = LiveModel(rec, store)
        live.erase(twin)
        live.remove_item(first)

    def rows(command, *words):
        shown = run(command, model, *words, "--json")
        assert ("Applied" in shown.err) != ("none" in words)
        return pl.DataFrame(json.loads(shown.out))

    assert set(rows("recommend", "--user", twin)["source"]) == {"popular"}
    assert "personal" in rows("recommend", "--user", twin, "--events", "none")["source"]
    assert twin not in rows("similar", "--user", 5)["user"]
    for words in ("recommend --user 5", "home --user 5", "recommend-group 5", "similar 0", "search film"):
        assert first not in rows(*words.split(), "-n", 60)["item"]
    run("export", model, tmp_path / "lists.parquet")
    lists = pl.read_parquet(tmp_path / "lists.parquet")
    assert (twin in lists["user"], first in lists["item"], "5" in lists["user"]) == (False, False, True)


def test_it_says_when_an_id_is_also_a_title(run):
    assert "also the title of 7 (2007) [id 3]" in run("similar", "model", "7").err


@pytest.mark.parametrize(("text", "history"), [("E=mc2", [8]), ("E=mc2=1", {8: 1}), ("Film=1", [])])
def test_a_title_may_hold_an_equals_sign(run, text, history):
    asked = run("recommend", "model", "--rate", text, "--json")
    assert json.loads(asked.out) == matinee.load("model").recommend(history=history).to_dicts()


def test_a_long_answer_has_a_line_for_each_row(run):
    lines = run("predict", "model", "ratings.csv").out.splitlines()
    assert lines[0].split() == ["user", "item", "timestamp", "rating", "prediction"]
    assert len(lines) == 1 + len(ratings()) > 1000


def test_a_console_that_lacks_a_character_shows_the_rest(run, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(shown := io.BytesIO(), "ascii", write_through=True))
    Path("named.csv").write_bytes("user,item\nZoë,1\n".encode())
    run("predict", "model", "named.csv")
    assert b"Zo?" in shown.getvalue()


def test_titles_stay_text_at_a_terminal(run):
    shown = run("search", "model", "five").out
    assert "[bold]Five" in shown
    assert "\x1b" not in shown


def test_predict_keeps_the_order_of_its_file(run, folder):
    (folder / "pairs.csv").write_text("user,item\n9,1\nnobody,2\n3,1\n")
    run("predict", "model", "pairs.csv", "-o", "out.csv")
    assert pl.read_csv("out.csv")["user"].to_list() == ["9", "nobody", "3"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit absent.csv -o model", "absent.csv"),
        ("fit ratings.csv -o ratings.csv", "also an input"),
        ("fit . -o ratings.csv", "also an input"),
        ("fit ratings.csv -o nowhere/model", "folder that exists"),
        ("fit ratings.csv -o model --model svd++", "choose from"),
        ("fit ratings.csv -o model --model item-knn --set neighbors=0", "neighbors must be"),
        ("fit ratings.csv -o model --set neighbors", "KEY=VALUE"),
        ("fit ratings.csv", "--output"),
        ("recommend ratings.csv", "not a model file"),
        ("recommend model -n 0", "n must be"),
        ("recommend model --where colour=red", "no column"),
        ("similar model", "either an item or --user"),
        ("similar model --user nobody", "no user"),
        ("similar model Nope", "no item is called"),
    ],
)
def test_a_failure_is_one_line_and_leaves_files_alone(run, folder, words, message):
    before = [(folder / name).read_bytes() for name in ("model", "ratings.csv")]
    out, err = run(*words.split(), status=2)
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert [(folder / name).read_bytes() for name in ("model", "ratings.csv")] == before


def test_help_loads_nothing_heavy():
    script = "import sys; from matinee.cli import main; main(['--help']); print({'numpy', 'polars'} & set(sys.modules))"
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "recommend" in shown
    assert shown.endswith("set()\n")


def test_a_question_that_was_asked_before_needs_no_numba(run, folder):
    words = ["recommend", "model", "--user", "4", "--why", "--json"]
    script = "import sys; from matinee.cli import main; main(); print('numba' in sys.modules)"
    *_, shown = (subprocess.check_output([sys.executable, "-c", script, *words], text=True) for _ in range(2))
    assert shown == run(*words).out + "False\n"


def test_the_main_job_on_real_data(run):
    data = real("ml-latest-small")
    run("fit", data / "ratings.csv", "--items", data / "movies.csv", "-o", "movies.matinee")
    assert "Casino (1995)" in run("similar", "movies.matinee", "Heat (1995)", "-n", 20).out
    rated = ["--rate", "the matrix=5", "--rate", "Saw (2004)=1"]
    assert (
        "you rated The Matrix 5" in run("recommend", "movies.matinee", *rated, "--where", "genres=Sci-Fi", "--why").out
    )
