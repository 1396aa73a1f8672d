# ruff: noqa: F811  A fixture is imported, and then named as a parameter.
import io
import json
import re
import zipfile

import polars as pl
import pytest
from browser import browser  # noqa: F401
from playwright.sync_api import expect
from servers import local, serving
from support import films, ratings

import matinee

MARKUP = '<img src=x onerror="document.title=1"><b>Bold</b>'
TITLES = {0: f"{MARKUP} (1970)", 50: "Avventura, L' (1960)", 51: '=1+1, or "Two" (2001)'}
TITLES |= {52: "King Kong (1933)", 53: "King Kong (1976)", 54: "King Kong (2005)"}
TOKEN, N_FILMS = "sesame", 240
LETTERBOXD = "Date,Name,Year,Letterboxd URI"
expect.set_options(timeout=60_000)


def catalog():
    title = pl.col("movieId").replace_strict(TITLES, default=pl.col("title"))
    plot = (
        pl.when(pl.col("movieId") % 30 == 7).then(pl.lit("A heist goes wrong.")).otherwise(pl.lit("Two people talk."))
    )
    director = pl.format("Director {}", pl.col("movieId") % 9)
    return films(N_FILMS).with_columns(
        title=title, overview=pl.format("{} Take {}.", plot, "movieId"), director=director
    )


@pytest.fixture(scope="module")
def rec():
    return matinee.fit(matinee.read(ratings(600, N_FILMS), items=catalog()), "item-knn")


@pytest.fixture(scope="module")
def url(rec, tmp_path_factory):
    rec.save(model := tmp_path_factory.mktemp("page") / "movies.matinee")
    with serving(model, token=TOKEN) as server:
        yield server.url


@pytest.fixture(scope="module")
def context(browser, url):
    with browser.new_context(base_url=url, viewport={"width": 900, "height": 600}) as context:
        context.set_default_timeout(60_000)
        yield context


@pytest.fixture
def page(context, url):
    """At the home page, with nothing stored. A script error, a breach of the policy or a request elsewhere fails."""
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))
    page.on("request", lambda request: url in request.url or faults.append(request.url))
    enter(page)
    yield page
    page.evaluate("localStorage.clear()")
    page.close()
    assert [fault for fault in faults if "Failed to load resource" not in str(fault)] == []


def enter(page):
    page.goto("/")
    page.get_by_role("textbox", name="Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator(".card").first).to_be_visible()


def serve_instead(page, rec, folder, **options):
    """Another model answers at the same address."""
    client = local(rec, events=folder / "events.sqlite", **options)

    def forward(route, request):
        path, headers = request.url[request.url.index("/v1/") :], {"content-type": request.headers["content-type"]}
        answer = client.request(request.method, path, content=request.post_data_buffer, headers=headers)
        route.fulfill(status=answer.status_code, json=answer.json())

    page.route("**/v1/**", forward)
    page.reload()


def upload(page, name, content, button="Import ratings"):
    """Import a file, and give the message about it."""
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).press("Enter")
    buffer = content.encode() if isinstance(content, str) else content
    chooser.value.set_files({"name": name, "mimeType": "text/csv", "buffer": buffer})
    expect(toast := page.locator("#toast p")).to_contain_text(f"{name}:")
    return toast.inner_text()


def letterboxd(*rows):
    """Of made-up films' numbers, or of such numbers with ratings."""
    rows = [row if isinstance(row, tuple) else (row,) for row in rows]
    lines = [",".join(map(str, ["2024-01-01", f"Film {at}", 1970 + at % 50, f"u{at}", *rest])) for at, *rest in rows]
    return "\n".join([LETTERBOXD + ",Rating" * (len(rows[0]) - 1), *lines, ""])


def rate(page, title, label):
    page.get_by_label("Search", exact=True).fill(title)
    page.locator("header .found").get_by_label(label, exact=True).press("Enter")
    page.keyboard.press("Escape")


def expect_list(page, answer):
    page.wait_for_function(
        "ids => String([...document.querySelectorAll('main .card')].map(card => card.dataset.item)) == ids",
        arg=",".join(answer["item"]),
    )


def expect_ratings(page, *labels):
    """The ratings view lists these, the latest first."""
    page.goto("/#/ratings")
    expect(page.get_by_role("heading", name="Your ratings")).to_be_visible()
    expect(groups := page.locator("#body .stars")).to_have_count(len(labels))
    for at, label in enumerate(labels):
        expect(groups.nth(at)).to_have_attribute("aria-label", label)


def test_the_home_page_follows_ratings_and_remembers_them(page, rec):
    expect_list(page, rec.home(n=12))
    expect(page.locator("h1")).to_have_text("Popular picks")
    rate(page, "flim 13", "Rate Film 13 5 of 5")
    rate(page, "film 2", "Disliked Film 2")
    expect_list(page, answer := rec.home(history={13: 5, 2: "dislike"}, ordered=False, n=12, why=True))
    with page.expect_request("**/v1/home") as asked:
        page.reload()
    assert asked.value.post_data_json["ordered"] is False
    expect(page.locator(".row h2")).to_have_text(answer["row"].unique(maintain_order=True).to_list())
    expect(page.locator(".card .reason")).to_have_text(answer["reason"].to_list(), ignore_case=True)
    expect(page.locator(".lead")).to_have_text("Based on 2 ratings.")


def test_tabs_do_not_overwrite_each_other(page, context):
    # This tab hears nothing of the other, as when the browser has frozen it.
    page.add_init_script("addEventListener('storage', event => event.stopImmediatePropagation())")
    page.reload()
    expect(page.locator(".card").first).to_be_visible()
    enter(other := context.new_page())
    upload(other, "ratings.csv", letterboxd((3, 5)))
    rate(page, "film 9", "Rate Film 9 2 of 5")
    expect(other.locator(".lead")).to_have_text("Based on 2 ratings.")
    other.close()
    page.reload()
    expect_ratings(page, "Film 9, rated 2 of 5", "Film 3, rated 5 of 5")


def test_watched_never_replaces_a_rating_and_an_import_can_be_undone(page):
    rate(page, "film 3", "Rate Film 3 1 of 5")
    rate(page, "film 4", "Rate Film 4 2 of 5")
    with zipfile.ZipFile(export := io.BytesIO(), "w") as archive:
        archive.writestr("watched.csv", letterboxd(3, 4, 5, 6))
        archive.writestr("ratings.csv", letterboxd((4, 3), (5, 3), (5, 4.5)))
    said = upload(page, "export.zip", export.getvalue())
    assert said == "export.zip: 1 new rating, 1 changed rating, 1 marked as seen, and 1 already here."
    assert upload(page, "watched.csv", letterboxd(3, 4, 5)) == "watched.csv: 3 already here."
    page.goto("/#/ratings?order=Name")
    lit = page.get_by_role("group", name="Film 5, rated 4.5 of 5").locator("button")
    expect(lit).to_have_count(5)
    assert lit.evaluate_all("stars => stars.map(star => +star.style.getPropertyValue('--lit'))") == [1, 1, 1, 1, 0.5]
    page.get_by_label("Rate Film 6 5 of 5").click()  # What is changed after an import outlives it.
    page.reload()
    page.get_by_role("button", name="Undo this import").click()
    expect_ratings(page, "Film 6, rated 5 of 5", "Film 4, rated 2 of 5", "Film 3, rated 1 of 5")


def test_a_watchlist_is_not_seen_and_is_ranked(page, rec):
    rate(page, "film 13", "Rate Film 13 5 of 5")
    assert upload(page, "watchlist.csv", letterboxd(2, 5, 8)) == "watchlist.csv: 3 on your watchlist."
    expect(page.locator(".card")).to_have_count(3)
    rate(page, "film 17", "Watchlist: Film 17")
    expect_list(page, rec.recommend(history={13: 5}, among=[2, 5, 8, 17]))
    expect(page.locator(".card")).to_have_count(4)
    expect_ratings(page, "Film 13, rated 5 of 5")


def test_a_double_click_acts_once_and_no_list_shifts(page, rec):
    first = page.locator(".card").nth(1)
    name = first.locator(".name").inner_text()
    first.get_by_label("4 of 5").dblclick()
    expect(page.get_by_role("button", name="Update the picks")).to_be_visible()
    expect_list(page, rec.home(n=12))
    page.get_by_role("button", name="Update the picks").click()
    expect(page.locator(".lead")).to_have_text("Based on 1 rating.")
    rate(page, "film 99", "Rate Film 99 3 of 5")
    expect_ratings(page, *(both := ["Film 99, rated 3 of 5", f"{name}, rated 4 of 5"]))
    page.get_by_label("Remove the rating of Film 99").dblclick()
    expect_ratings(page, "Film 99, not rated", both[1])
    page.get_by_role("button", name="Undo").click()
    expect_ratings(page, *both)


def test_ratings_of_format_1_are_kept_and_another_catalog_does_not_misread_them(page, tmp_path):
    old = [
        {"item": "3", "title": "Film 3 (1973)", "rating": 4.5},
        {"item": "4", "title": "Film 4 (1974)", "event": "like"},
    ]
    page.evaluate("text => localStorage.setItem('matinee:/', text)", json.dumps({"ratings": old, "genres": ["Drama"]}))
    page.reload()
    expect_ratings(page, *(kept := ["Film 4, not rated", "Film 3, rated 4.5 of 5"]))
    expect(page.get_by_label("Liked Film 4", exact=True)).to_have_attribute("aria-pressed", "true")

    renumbered = films().with_columns(pl.col("title").reverse())
    serve_instead(
        page,
        matinee.fit(matinee.read(ratings().with_columns(pl.col("rating") * 2), items=renumbered), "item-knn"),
        tmp_path,
    )
    expect(page.locator(".notice")).to_contain_text("2 titles from another catalog")
    expect_ratings(page)
    page.get_by_role("button", name="Match by title").click()
    expect_ratings(page, "Film 4, not rated", "Film 3, rated 9 of 10")
    page.unroute_all(behavior="ignoreErrors")
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect_ratings(page, *kept)


def test_a_shop_speaks_of_no_films_and_shows_no_stars(page, tmp_path):
    log = ratings().rename({"rating": "quantity", "movieId": "sku"})
    goods = pl.DataFrame({"sku": range(60), "title": [f"Mug {at}" for at in range(60)]})
    goods = goods.with_columns(image=pl.format("static/icon.svg?{}", "sku"))
    serve_instead(page, matinee.fit(matinee.read(log, items=goods), "item-knn"), tmp_path, posters="image")
    expect(page.locator(".card img").first).not_to_have_js_property("naturalWidth", 0)
    upload(page, "mine.csv", "title,rating\nMug 3,5\nMug 4,1\n")
    for view, heading in {"": "Picked for you", "watchlist": "Saved for later", "ratings": "Your ratings"}.items():
        page.goto(f"/#/{view}")
        expect(page.locator("h1")).to_have_text(heading)
        said = page.locator("body").aria_snapshot()
        assert not re.search("film|letterboxd|(?<!/)watch|★| of 5", said, re.IGNORECASE)
    for label in ("Liked Mug 3", "Disliked Mug 4"):
        expect(page.get_by_label(label, exact=True)).to_have_attribute("aria-pressed", "true")


def test_every_rating_can_be_seen_and_the_download_imports_again(page, rec):
    upload(
        page,
        "ratings.csv",
        letterboxd(*((at, at % 10 / 2 + 0.5) for at in range(N_FILMS) if at not in TITLES and at > 9)),
    )
    for title, label in [
        ("=1+1", 'Rate =1+1, or "Two" 2 of 5'),
        ("film 2", "Disliked Film 2"),
        ("film 3", "Seen: Film 3"),
        ("film 4", "Watchlist: Film 4"),
    ]:
        rate(page, title, label)
    page.goto("/#/ratings")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#body .line")).to_have_count(228)
    said = (
        "JSON.parse(localStorage['matinee-2:/']).map(one => [one.shelf, one.item, one.stars, one.event].join()).sort()"
    )
    before = page.evaluate(said)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    content = download.value.path().read_bytes()
    assert b",\"'=1+1" in content
    page.evaluate("localStorage.clear()")
    upload(page, download.value.suggested_filename, content)
    assert page.evaluate(said) == before


def test_what_did_not_match_can_be_seen_and_accepted(page):
    missing = "".join(f"Nonesuch {chr(65 + at) * 4},3\n" for at in range(25))
    content = f"title,rating\n{missing}King Kong,4\nFilm 3,5\n"
    assert "26 not matched" in upload(page, "mine.csv", content)
    page.get_by_role("button", name="Review").click()
    expect(page.locator(".doubt")).to_have_count(26)
    expect(page.get_by_role("button", name=re.compile(r"King Kong \(\d+\)"))).to_have_count(3)
    page.get_by_role("button", name="King Kong (1976)").click()
    upload(page, "again.csv", content)
    expect(page.locator(".doubt")).to_have_count(25)
    expect_ratings(page, "King Kong, rated 4 of 5", "Film 3, rated 5 of 5")
    expect(page.locator("#body .year").first).to_have_text("1976")
    assert upload(page, "bad.csv", b"\x1f\x8b").startswith("Could not import bad.csv")
    expect(page.locator("#toast")).to_be_in_viewport()


def test_filters_are_in_the_address_and_said_above_the_list(page, rec):
    page.get_by_role("button", name="Drama").click()
    page.get_by_role("link", name="See all").click()
    page.get_by_role("button", name="Fine-tune").click()
    for label, text in {"Variety": "0.5", "Discovery": "0.3", "A user's history": "5"}.items():
        page.locator("#tuning").get_by_label(label).fill(text)
    page.keyboard.press("Tab")
    page.reload()
    expect_list(page, rec.recommend(5, 24, where="genres=Drama", diversity=0.5, novelty=0.3))
    expect(page.locator("#applied button")).to_have_text(["Drama", "Variety 0.5", "Discovery 0.3", "User 5"])
    expect(page.locator(".lead")).to_have_text("Based on the history of user 5.")
    page.goto("/#/picks?user=nobody&from=2500")
    expect(page.locator("#notes li")).to_have_text(["Nothing is known of user nobody.", 'No item has "year>=2500".'])
    page.get_by_role("button", name="Clear filters").click()
    expect_list(page, rec.recommend(n=24))
    expect(page.locator("#head")).not_to_contain_text("nobody")


def test_back_and_reload_return_to_the_same_place(page, rec):
    page.goto("/#/picks")
    for count in (48, 72):
        page.get_by_role("button", name="Show more").press("Enter")
        expect(page.locator(".card")).to_have_count(count)
    card = page.locator(".card").nth(60)
    card.locator("a").click()
    expect(page.locator(".hero")).to_be_visible()
    page.get_by_role("button", name="Drama").click()
    page.go_back()
    expect(card.locator("a")).to_be_focused()
    for _ in range(2):
        expect_list(page, rec.recommend(n=72))
        expect(card).to_be_in_viewport()
        expect(page.locator("#applied button")).to_have_count(0)
        page.reload()


def test_a_films_page_by_keyboard_alone(page, rec):
    rate(page, "film 13", "Rate Film 13 5 of 5")
    page.locator("h1").focus()
    page.keyboard.press("/")
    page.keyboard.type("avventura")
    expect(page.locator(".found .name").first).to_have_text("L'Avventura")
    for key in (
        "ArrowDown",
        "ArrowDown",
        "Tab",
        *["ArrowRight"] * 3,
        "Enter",
        "Enter",
        "Shift+Tab",
        "Shift+Tab",
        "Enter",
    ):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="L'Avventura", level=1)).to_be_focused()
    expect(page.locator(".hero").get_by_role("group")).to_have_attribute("aria-label", "L'Avventura, rated 3.5 of 5")
    expect(page.locator(".plot")).to_have_text("Two people talk. Take 50.")
    expect(page.locator(".forecast b")).to_have_text(f"{rec.predict_for(50, history={13: 5})['prediction'][0]:.1f}")
    expect_list(page, rec.similar(50, 24))
    page.get_by_role("link", name="Director 5").press("Enter")
    expect_list(page, rec.recommend(history={13: 5, 50: 3.5}, n=24, where="director=Director 5"))


def test_a_mood(page):
    page.get_by_label("Search", exact=True).fill("a heist")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("“a heist”")
    assert int(page.locator(".card").first.get_attribute("data-item")) % 30 == 7


def test_watching_together_keeps_the_two_apart(page, rec):
    rate(page, "film 13", "Rate Film 13 5 of 5")
    page.get_by_role("link", name="Together").click()
    page.get_by_label("Their name").fill("Sam")
    upload(page, "ratings.csv", letterboxd((2, 5)), "Import their ratings")
    page.get_by_label("Search, and rate for them").fill("film 6")
    page.locator(".panel").get_by_label("Rate Film 6 4 of 5").click()
    expect_list(page, rec.recommend_group([{13: 5}, {2: 5, 6: 4}], 24))
    expect(page.locator(".lead")).to_have_text("Based on 1 rating from you and 2 ratings from Sam.")
    expect_ratings(page, "Film 13, rated 5 of 5")


def test_titles_are_text_and_a_phone_needs_no_sideways_scroll(page):
    page.set_viewport_size({"width": 340, "height": 700})
    rate(page, "bold", f"Liked {MARKUP}")
    for view, place in [("item?id=0", "h1"), ("ratings", "#body .name")]:
        page.goto(f"/#/{view}")
        expect(page.locator(place)).to_have_text(MARKUP)
        assert page.locator("img[src=x]").count() == 0
        assert page.evaluate("document.body.scrollWidth") == 340


def test_a_server_that_went_away_and_came_back(page):
    page.route("**/v1/**", lambda route: route.abort())
    page.get_by_role("button", name="Drama").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.locator("h1")).to_have_text("This could not be loaded")
    page.unroute_all()
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("h1")).to_have_text("Popular picks")


def test_the_api_docs_have_working_examples_and_ask_before_erasing(page):
    paths = page.request.get("/openapi.json").json()["paths"]
    page.goto("/docs/")
    expect(routes := page.locator("details")).to_have_count(sum(map(len, paths.values())))
    routes.evaluate_all("all => all.forEach(route => route.open = true)")
    for route in routes.filter(has_not_text=re.compile("^(DELETE|PUT|POST/v1/(history|feedback|users))")).all():
        route.get_by_role("button", name="Send").press("Enter")
        expect(route.locator("pre")).to_contain_text("200 OK")

    held, search = [], routes.filter(has_text=re.compile("^GET/v1/search"))
    page.route("**/v1/search*", lambda route: held.append(route))
    search.get_by_role("button", name="Send").click()
    expect(search.locator("pre")).to_have_text("GET /v1/search Waiting for the answer…")

    erase = routes.filter(has_text=re.compile("^DELETE/v1/users"))
    erase.locator("[name=user]").fill("nobody")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("user nobody")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(erase.locator("pre")).to_be_empty()
    erase.get_by_role("button", name="Send").click()
    page.get_by_role("button", name="Go ahead").click()
    expect(erase.locator("pre")).to_contain_text('"erased": false')
    held[0].abort()
