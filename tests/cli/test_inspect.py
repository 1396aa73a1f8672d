import json

import pytest
from support import films, ratings

from matinee.cli import main


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ratings().write_csv("ratings.csv")
    films(61).write_csv("movies.csv")


def test_json_is_one_object(capsys):
    assert main(["inspect", "ratings.csv", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [found[key] for key in ("ratings", "users", "items", "feedback")] == [len(ratings()), 200, 60, "stars"]


def test_the_tables_and_the_report(capsys, tmp_path):
    assert main(["inspect", "ratings.csv", "--items", "movies.csv", "--report", "report.html"]) == 0
    shown = capsys.readouterr()
    for text in ("61 (1 without ratings)", "stars from 1 to 5", "Sci-Fi", "1990s", "No rating matches 1 catalog id"):
        assert text in shown.out
    assert "user = userId" in shown.err
    assert "Sci-Fi" in (tmp_path / "report.html").read_text()


def test_a_bad_file_is_one_line_and_leaves_the_model(capsys, tmp_path):
    (tmp_path / "bad.csv").write_text("user,item,rating\na,x,4\nb,x,N/A?\n")
    (tmp_path / "old.matinee").write_bytes(b"as it was")
    assert main(["fit", "bad.csv", "-o", "old.matinee"]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith('matinee: bad.csv, line 3: rating "N/A?" is not a number')
    assert (tmp_path / "old.matinee").read_bytes() == b"as it was"
