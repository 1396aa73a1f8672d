# ruff: noqa: F811  A fixture is imported, and then named as a parameter.
import polars as pl
import pytest
from browser import browser  # noqa: F401
from playwright.sync_api import expect
from servers import serving
from support import films, ratings

import matinee

MARKUP = '<img src=x onerror="document.title=1"><b>Bold</b>'
TOKEN = "sesame"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def rec():
    titled = pl.when(movieId=0).then(pl.lit(f"{MARKUP} (1970)")).otherwise("title").alias("title")
    return matinee.fit(matinee.read(ratings(), items=films().with_columns(titled)), "item-knn")


@pytest.fixture(scope="module")
def url(rec, tmp_path_factory):
    rec.save(model := tmp_path_factory.mktemp("page") / "movies.matinee")
    with serving(model, token=TOKEN) as server:
        yield server.url


@pytest.fixture
def page(browser, url):
    """Past the token prompt. A script error, a breach of the policy or a request to elsewhere fails the test."""
    with browser.new_context(base_url=url, reduced_motion="reduce") as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.goto("/")
        page.get_by_role("textbox", name="Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator(".card")).to_have_count(24)
        yield page
        assert [fault for fault in faults if "Failed to load resource" not in str(fault)] == []


def expect_list(page, answer):
    expect(page.locator(".card .name")).to_have_text([title[:-7] for title in answer["title"]])


def test_rating_changes_the_list_with_its_reasons_and_is_remembered(page, rec):
    expect_list(page, rec.recommend(n=24))
    page.get_by_label("Search titles").fill("flim 13")
    page.locator("#found").get_by_label("Rate Film 13 5 of 5").click()
    page.keyboard.press("Escape")
    page.locator("#list").get_by_label("I dislike Film 1", exact=True).click()
    expect_list(page, answer := rec.recommend(history={13: 5, 1: "dislike"}, n=24, why=True))
    page.reload()
    expect(page.locator(".card .reason")).to_have_text(answer["reason"].to_list())
    page.get_by_label("Remove the rating of Film 13").click()
    expect_list(page, rec.recommend(history={1: "dislike"}, n=24))


def test_genres_filters_dials_and_an_empty_list(page, rec):
    page.get_by_role("button", name="Drama").click()
    page.get_by_label("Variety").fill("0.5")
    page.get_by_label("Discovery").fill("0.3")
    page.get_by_label("User").fill("5")
    page.get_by_label("Only").select_option("Classic")
    options = {"interests": "genres=Drama", "diversity": 0.5, "novelty": 0.3, "n": 24}
    expect_list(page, rec.recommend(5, where="genres=Classic", **options))
    page.get_by_label("From", exact=True).fill("2500")
    page.keyboard.press("Tab")
    page.get_by_role("button", name="Clear filters").click()
    expect_list(page, rec.recommend(5, **options))


def test_by_keyboard_alone(page, rec):
    page.keyboard.press("/")
    page.keyboard.type("film 22")
    expect(page.locator(".result .name").first).to_have_text("Film 22")
    for key in ("ArrowDown", "Tab", *["ArrowRight"] * 3, "Enter", "Shift+Tab", "Shift+Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="More like Film 22")).to_be_focused()
    expect_list(page, rec.similar(22, 24))
    page.go_back()
    expect_list(page, rec.recommend(history={22: 4}, n=24))


def test_an_upload_and_a_bad_one(page, rec):
    def upload(content):
        page.locator("#file").set_input_files({"name": "mine.csv", "mimeType": "text/csv", "buffer": content})

    upload(b"Const,Your Rating,Date Rated,Title,Year\ntt1,10,2024-01-01,Film 3,1973\ntt2,2,2024-01-02,Nonesuch,1999\n")
    expect(page.locator("#notice")).to_contain_text("Nonesuch")
    expect_list(page, rec.recommend(history={3: 5}, n=24))
    upload(b"\x1f\x8b")
    expect(page.locator("#notice")).to_contain_text("Could not import mine.csv")


def test_titles_are_text_and_a_phone_needs_no_sideways_scroll(page):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto("/#like=0")
    page.get_by_label("Search titles").fill("bold")
    page.locator("#found").get_by_label("I like").first.click()
    for place in ("#heading", ".result .name", "#rated .name"):
        expect(page.locator(place).first).to_contain_text(MARKUP)
    assert page.locator("img[src=x]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_a_server_that_went_away_and_came_back(page):
    page.context.set_offline(True)
    page.get_by_role("button", name="Drama").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.context.set_offline(False)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".card")).to_have_count(24)


def test_the_api_docs_list_every_route_and_can_try_one(page):
    paths = page.request.get("/openapi.json").json()["paths"]
    page.goto("/docs")
    expect(page.locator("details")).to_have_count(sum(map(len, paths.values())))
    route = page.locator("details", has_text="/v1/search")
    route.locator("summary").click()
    route.locator("[name=q]").fill("film 7")
    route.get_by_role("button", name="Send").click()
    expect(route.locator("pre")).to_contain_text("Film 7 (1977)")
