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
    assert MARKUP in page.locator(".key li").all_text_contents()
    assert any(label.startswith(LINK) for label in page.locator(".ytick").all_text_contents())


def test_a_search(data, opened):
    result = matinee.tune(data, "item-knn:shrink=3", grid={"neighbors": [1, 50], "missing": ["skip", 0]}, metric="rmse")
    page, values = opened(result), result.to_frame()["value"]
    assert [trace["y"] for trace in drawn(page, "Progress")] == [values.cum_min().to_list(), values.to_list()]
    assert {"neighbors", "missing", "On untouched test data", "What mattered"} < set(titles(page))
    margins = [trial.score.margin for trial in result.trials]
    assert drawn(page, "Progress")[1]["error_y"]["array"] == pytest.approx(margins)
    low, high = page.locator("section:has(h2:text-is('Progress')) .chart").evaluate("c => c.layout.yaxis.range")
    assert high - low > 2 * max(margins)
    assert "--set shrink=3" in page.inner_text("pre")
    assert matinee.fit(data, page.locator("pre").last.inner_text().split('"')[1]).model == result.best
    assert ["shrink", "3", "3", "held"] in [row.split("\t") for row in page.locator("tr").all_inner_texts()]


def test_a_log(data, opened):
    page = opened(inspect(data))
    assert sum(drawn(page, "Ratings")[0]["y"]) == sum(drawn(page, "By decade")[0]["x"]) == len(ratings())
    assert {"The long tail", "Over time", "By genre"} < set(titles(page))
    assert MARKUP in page.inner_text("table")
    assert LINK in page.locator(".ytick").all_text_contents()


def test_a_log_of_purchases(opened):
    rows = [(user, item, "purchase" if item % 3 else "view", 1_600_000_000 + 86_400 * 30 * month)
            for user in range(8) for month in range(12) for item in range(user, user + 3)]  # fmt: skip
    log = pl.DataFrame([*rows, (0, 0, "view", None)], ["user", "item", "event", "timestamp"], orient="row")
    page = opened(inspect(matinee.read(log, items=films())))
    assert page.inner_text("h1") == "289 events by 8 users with 10 items"
    assert "rating" not in page.inner_text("header dl").lower() + " ".join(titles(page)).lower()
    assert f"{1 - 24 / 289:.1%}" in page.inner_text("header dl")
    kinds = drawn(page, "Events by type")[0]
    assert dict(zip(kinds["y"], kinds["x"], strict=True)) == {"purchase": 192, "view": 97}
    assert drawn(page, "Over time")[0]["y"] == [24] * 12
    assert "Items per basket" in titles(page)
    tail = page.locator("section:has(h2:text-is('The long tail')) .chart")
    assert tail.evaluate("chart => [chart.layout.xaxis.type, chart.layout.yaxis.type]") == ["log", "log"]


def test_one_day_and_stars_that_nobody_gave(opened):
    log = ratings().filter(pl.col("rating") != 3).with_columns(timestamp=1_291_200_000 + pl.col("userId"))
    page = opened(inspect(matinee.read(log)))
    assert "2010-12-01" in page.locator("dd").all_inner_texts()
    assert drawn(page, "Ratings")[0]["x"] == list("12345")


FAULTS = """() => {
  const faults = [], box = node => node.getBoundingClientRect();
  for (const node of [document.documentElement, ...document.querySelectorAll("section")])
    if (node.scrollWidth > node.clientWidth) faults.push("scrolls: " + node.innerText.slice(0, 30));
  for (const chart of document.querySelectorAll(".chart")) {
    const title = chart.closest("section").querySelector("h2").innerText, plot = chart._fullLayout._size;
    if (plot.w < 0.4 * chart.clientWidth || plot.h < 0.4 * chart.clientHeight) faults.push("crushed: " + title);
    const labels = [...chart.querySelectorAll(".xtick text, .ytick text")]
      .filter(one => !/rotate\\((?!0)/.test(one.outerHTML));
    labels.map(box).forEach((a, at, all) => {
      if (all.slice(0, at).some(b => Math.min(a.right, b.right) > Math.max(a.left, b.left) + 1
                                  && Math.min(a.bottom, b.bottom) > Math.max(a.top, b.top) + 3))
        faults.push(`overlaps: ${labels[at].textContent} in ${title}`);
    });
  }
  return faults;
}"""


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """Long titles, genres and model names, and many of each."""
    long = pl.format("{} " + "and then some more " * 5, pl.col("movieId") % 12)
    catalog = films().with_columns(title=long.str.replace_all(" ", "_") + pl.col("title"), genres=long + "|Drama")
    ratings().write_csv(path := tmp_path_factory.mktemp("data") / "named.csv")
    data = matinee.read(path, items=catalog)
    models = [
        "item-knn:similarity=adjusted-cosine,neighbors=7,normalize=z-score",
        *(f"ease:l2={n}" for n in range(1, 12)),
    ]
    result = matinee.evaluate(data, models, split="random", metrics=["ndcg", "coverage"])
    return {"evaluate": result, "inspect": inspect(data), "tune": matinee.tune(data, "ease", trials=3)}


@pytest.mark.parametrize("command", ["evaluate", "inspect", "tune"])
def test_a_crowded_report_fits_a_phone_and_a_desktop_in_dark_and_light(command, crowded, page, opened, tmp_path):
    style = "selector => getComputedStyle(document.querySelector(selector))"
    inks = []
    write_report(crowded[command], tmp_path / "report.html")
    for width, scheme in ((390, "dark"), (1280, "light")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        assert opened().evaluate(FAULTS) == []
        inks.append({page.evaluate(f"{style}.color", "h2"), page.evaluate(f"{style}.fill", ".xtick text")})
    assert inks == [{"rgb(232, 230, 227)"}, {"rgb(31, 36, 48)"}]
    assert "named.csv" in page.inner_text("header")
    if command == "evaluate":
        assert len({trace["marker"]["color"] for trace in drawn(page, "NDCG@10")}) == 13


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
