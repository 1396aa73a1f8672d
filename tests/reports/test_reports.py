import polars as pl
import pytest
from browser import browser  # noqa: F401
from support import films, ratings

import matinee
from matinee.cli import main
from matinee.data.summary import inspect
from matinee.reports import write_report

MARKUP = '<b>"A" & </script><img src=x onerror="window.ran=1">'
LINK = '<a href="#x">Drama</a>'


@pytest.fixture(scope="module")
def data():
    catalog = films().with_columns(title=MARKUP + pl.col("title"), genres=pl.col("genres").str.replace("Drama", LINK))
    return matinee.read(ratings(), items=catalog)


@pytest.fixture(scope="module")
def page(browser):  # noqa: F811
    return browser.new_context(offline=True).new_page()


@pytest.fixture
def opened(page, tmp_path):
    def opened(result=None):
        """The report in a browser, once it has drawn every chart without an error or a request."""
        path, events = tmp_path / "report.html", []
        if result is not None:
            write_report(result, path)
        for event in ("pageerror", "console", "request"):
            page.on(event, lambda happened: events.append(getattr(happened, "url", str(happened))))
        page.goto(path.as_uri())
        page.wait_for_function("() => [...document.querySelectorAll('.chart')].every(c => c.querySelector('.trace'))")
        assert events == [path.as_uri()]
        assert page.evaluate("window.ran") is None
        assert page.locator("main img, main a, main b, header img").count() == 0
        return page

    return opened


def titles(page):
    return page.locator("h2").all_inner_texts()


def drawn(page, title):
    """The traces of a card's chart, as Plotly holds them."""
    return page.locator(f"section:has(h2:text-is('{title}')) .chart").evaluate("chart => chart.data")


def test_a_comparison(data, opened):
    result = matinee.evaluate(data, {MARKUP: "item-knn"}, split="random")
    page = opened(result)
    assert page.inner_text("h1") == f"Ship {MARKUP}"
    assert {"Against list length", "Accuracy against coverage", "By history", "By decade"} < set(titles(page))
    row, point = result.to_frame().row(0, named=True), drawn(page, "NDCG@10")[0]
    assert (point["x"], point["error_x"]["array"]) == ([row["ndcg"]], [row["ndcg_high"] - row["ndcg"]])
    assert MARKUP in page.locator(".legendtext").all_text_contents()
    assert any(label.startswith(LINK) for label in page.locator(".xtick").all_text_contents())


def test_a_search(data, opened):
    result = matinee.tune(data, "item-knn", grid={"neighbors": [1, 50], "missing": ["skip", 0]}, metric="rmse")
    page, values = opened(result), result.to_frame()["value"]
    assert [trace["y"] for trace in drawn(page, "Progress")] == [values.cum_min().to_list(), values.to_list()]
    assert {"neighbors", "missing", "On untouched test data"} < set(titles(page))


def test_a_log(data, opened):
    page = opened(inspect(data))
    assert sum(drawn(page, "Ratings")[0]["y"]) == sum(drawn(page, "By decade")[0]["x"]) == len(ratings())
    assert {"The long tail", "Over time", "By genre"} < set(titles(page))
    assert MARKUP in page.inner_text("table")
    assert LINK in page.locator(".ytick").all_text_contents()


@pytest.mark.parametrize("command", ["inspect", "evaluate --model ease --model content -k 1 --novelty 0.5"])
def test_commands_report_on_bare_pairs(command, opened, tmp_path):
    ratings()[:, :2].write_csv(log := tmp_path / "pairs.csv")
    assert main([*command.split(), str(log), "--report", str(tmp_path / "report.html")]) == 0
    page = opened()
    assert page.locator(".chart").count() >= 3
    assert "By decade" not in titles(page)


@pytest.mark.parametrize("options", [{"split": "none"}, {"metric": "coverage"}, {"metric": "mae"}])
def test_any_metric_can_lead_a_report(data, options, tmp_path):
    result = matinee.evaluate(data, ["item-knn", "like-classifier"], **options)
    write_report(result, path := tmp_path / "report.html")
    assert f"<h2>{result.title(result.metric)}</h2>" in path.read_text()


def test_a_refusal_leaves_an_older_report_alone(data, tmp_path):
    (path := tmp_path / "report.html").write_text("older")
    with pytest.raises(matinee.MatineeError, match="not a Dataset"):
        write_report(data, path)
    assert path.read_text() == "older"
