"""The manual's examples run, its links lead somewhere, and its reference is current."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from matinee.cli import application, main
from matinee.cli.reading_options import with_embed_model

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    """`python` and `console` blocks run; `py` and `sh` blocks need something that the demo folder lacks."""
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert main(["demo", str(folder)]) == 0
    return folder


@pytest.fixture(scope="module")
def small_demo(demo, tmp_path_factory):
    """The same files with a fifth of the ratings, for the many examples that fit models."""
    folder = shutil.copytree(demo, tmp_path_factory.mktemp("small") / "demo")
    log, films = (pl.read_csv(demo / name) for name in ("ratings.csv", "movies.csv"))
    text = "".join(block for page in PAGES for _, block in examples(page))
    named = films.filter(pl.lit(text).str.contains(pl.col("title").str.split(" (").list.first(), literal=True))
    log = log.filter((pl.len().over("movieId") > 25) | pl.col("movieId").is_in(named["movieId"].implode()))
    log.filter(pl.col("userId") <= 200).write_csv(folder / "ratings.csv")
    films.join(log, on="movieId", how="semi").write_csv(folder / "movies.csv")
    return folder


def test_the_demo_leaves_its_data_and_model(demo):
    assert len((demo / "ratings.csv").read_text().splitlines()) == 1 + 100_004
    assert "6,Heat (1995),Action|Crime|Thriller" in (demo / "movies.csv").read_text()
    assert main(["similar", str(demo / "movies.matinee"), "Heat (1995)"]) == 0


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, small_demo, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(small_demo, tmp_path / "demo"))
    names = {"__name__": __name__}
    for language, block in examples(page):
        if language == "python":
            exec(compile(block, str(page), "exec"), names)
        for typed in re.findall(r"^\$ matinee (.*)", block.replace("\\\n", ""), re.MULTILINE):
            assert main(shlex.split(typed, comments=True)) == 0, typed


def test_the_commands_that_cannot_run_here_have_the_right_options():
    blocks = [block for page in PAGES for block in re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.S | re.M)]
    lines = re.findall(r"^matinee (.*)", "".join(blocks).replace("\\\n", ""), re.MULTILINE)
    assert lines
    commands = application()
    for line in lines:
        command, words = commands, with_embed_model(shlex.split(line, comments=True))
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(line, words)


def test_links_lead_to_files_and_headings():
    def leads_somewhere(page, name, anchor):
        if not (target := page.parent / name if name else page).exists() or not anchor:
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    form, pages = r"\]\((?!http)([^)#]*)#?([^)]*)\)", [*PAGES, ROOT / "CHANGELOG.md"]
    links = [(page, *link) for page in pages for link in re.findall(form, page.read_text())]
    assert links
    assert [link for link in links if not leads_somewhere(*link)] == []


def test_the_reference_is_current():
    made = subprocess.run([sys.executable, ROOT / "docs/make_reference.py"], capture_output=True, text=True, check=True)
    assert made.stdout == (ROOT / "docs/reference.md").read_text(), "run `make reference`"
