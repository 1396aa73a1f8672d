import asyncio
import gzip
import io
import re
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
import xlsxwriter
from fastapi import FastAPI
from servers import client_of, ids, local, metric, recommender, rows, tell
from support import dataset

import matinee
from matinee.models.registry import MODELS
from matinee.server import answers, create_app


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"user": "5"},
        {"user": "stranger", "n": 3},
        {"user": "5", "n": 500},
        {"user": "5", "where": ["genres=Comedy", "year>=1980"], "exclude": ["1"], "why": True},
        {"user": "5", "among": ["1", "2", "Film 9"], "include_seen": True},
        {"interests": ["genres=Drama"], "diversity": 0.5, "novelty": 0.2},
        {"user": "5", "offset": 7, "about": "comedy", "why": True},
        {"user": "5", "only_seen": True},
        {"user": "5", "hide": ["purchase"]},
        {"cart": ["1", "5"], "why": True},
    ],
)
def test_lists_are_the_librarys(client, rec, options):
    expected = rec.recommend(**options).to_dicts()
    assert rows(client, **options) == expected
    assert client.post("/v1/recommendations", json=options).json() == {"items": expected}


def test_the_other_questions_are_the_librarys(client, rec):
    assert rows(client, "/v1/similar", item="film 3", where="year<2000") == rec.similar(3, where="year<2000").to_dicts()
    assert rows(client, "/v1/search", q="flim 12") == rec.search("flim 12").to_dicts()
    several = {"item": ["3", "4"], "offset": 2, "why": True}
    assert rows(client, "/v1/similar", **several) == rec.similar(**several).to_dicts()
    predicted = client.get("/v1/prediction?user=5&item=7").json()
    assert predicted == {"user": "5", **rec.predict_for(7, 5).row(0, named=True)}
    (row,) = rows(client, among=5, columns=["genres", "year", "title"])
    assert (row["genres"], row["year"]) == (["Comedy", "Classic"], 1975)


@pytest.mark.parametrize(
    "history",
    [{"1": 5, "Film 2": "dislike"}, {"1": 5, "2": False}, [{"item": 1, "rating": 5}, {"item": 2, "event": "dislike"}]],
)
def test_a_history_in_any_form(client, rec, history):
    answer = client.post("/v1/recommendations", json={"history": history, "why": True}).json()
    assert answer == {"items": rec.recommend(history={1: 5, 2: "down"}, why=True).to_dicts()}


def test_a_home_page_is_the_librarys(client, rec):
    history = {"1": 5, "5": 5, "2": 1}
    for response, frame in [
        (client.get("/v1/home?user=5&n=3&why=true"), rec.home(5, n=3, why=True)),
        (client.post("/v1/home", json={"history": history, "n": 3}), rec.home(history=history, n=3)),
    ]:
        found = response.json()["rows"]
        assert len(found) > 1
        flat = [item | {"row": row["title"], "kind": row["kind"]} for row in found for item in row["items"]]
        assert flat == frame.to_dicts()


def test_a_group_is_the_librarys_and_counts_live_events(client, rec):
    asked = {"members": [5, {"name": "Sam", "history": {"1": 5}}], "n": 5}
    found = client.post("/v1/group", json=asked).json()["items"]
    assert [row["item"] for row in found] == rec.recommend_group([5, {"1": 5}], n=5)["item"].to_list()
    assert {name for row in found for name in row["suits"]} == {"5", "Sam"}
    tell(client, 5, top := found[0]["item"])
    assert top not in [row["item"] for row in client.post("/v1/group", json=asked).json()["items"]]


def test_an_items_details(events):
    client = local(rec := recommender(model="blend"), events=events)
    columns = {"title": "Film 5 (1975)", "year": 1975, "genres": ["Comedy", "Classic"]}
    bare = {"item": "5", "title": "Film 5 (1975)", "display_title": "Film 5", "columns": columns, "seen": False}
    assert client.get("/v1/item?item=5").json() == bare
    found = client.post("/v1/item", json={"item": 5, "history": {"1": 5, "5": 2}}).json()
    assert found["seen"]
    assert found["prediction"]["value"] == rec.predict_for(5, history={"1": 5})["prediction"][0]
    assert found["prediction"]["low"] < found["prediction"]["value"] <= found["prediction"]["high"]
    assert found["reason"] == rec.recommend(history={"1": 5}, among=5, why=True)["reason"][0]


def test_info_says_what_the_page_needs(client, tmp_path):
    before = client.get("/v1/info").json()
    assert (before["films"], before["posters"], "user_known" in before) == (True, None, False)
    assert [client.get(f"/v1/info?user={user}").json()["user_known"] for user in (5, "nobody")] == [True, False]
    client.put("/v1/items", json={"item": 1, "price": 4})
    assert client.get("/v1/info").json()["catalog"] == before["catalog"]
    client.put("/v1/items", json={"item": 1, "title": "Other"})
    assert client.get("/v1/info").json()["catalog"] != before["catalog"]
    found = client.post("/v1/items/lookup", json={"items": [1, "Film 2", 999]}).json()
    assert found == {"items": [{"item": "1", "title": "Other"}]}


def test_the_documented_examples_work_on_any_model(events):
    log = [(user, f"sku-{(user + step) % 7}") for user in range(20) for step in range(3)]
    client = local(matinee.fit(dataset(log), "item-knn"), events=events)
    assert not client.get("/v1/info").json()["films"]
    assert client.get("/docs/").url.path == "/docs"
    spec = client.get("/openapi.json").json()
    for path, methods in spec["paths"].items():
        for method, operation in methods.items():
            if method != "delete" and path != "/v1/history":
                schemas = {one["name"]: one["schema"] for one in operation.get("parameters", [])}
                query = {name: schema["examples"][0] for name, schema in schemas.items() if "examples" in schema}
                body = re.search(r"schemas/(\w+)", str(operation.get("requestBody")))
                body = body and spec["components"]["schemas"][body[1]]["examples"][0]
                response = client.request(method, path, params=query, json=body)
                assert response.status_code == 200, (path, response.text)
                assert not response.json().get("unknown") if path.startswith("/v1") else response.text


def test_skipped_entries_are_noted(client):
    (note,) = client.post("/v1/recommendations", json={"history": [1, "Nonesuch"]}).json()["notes"]
    assert "skipped 1 of 2" in note


def test_requests_that_arrive_together_each_get_their_own_list(model, rec):
    kinds = [{}, {"where": "genres=Drama"}, {"why": True, "offset": 2}]
    asked = [{"user": user, "n": 1 + user % 7, **kinds[user % 3]} for user in range(150, 250)]

    async def ask_all():
        transport = httpx2.ASGITransport(create_app(model))
        async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as client:
            queries = [*asked, {"where": "colour=red"}]
            return await asyncio.gather(*(client.get("/v1/recommendations", params=query) for query in queries))

    *responses, refusal = asyncio.run(ask_all())
    assert refusal.status_code == 400
    found = [response.json()["items"] for response in responses]
    assert found == [rec.recommend(**options).to_dicts() for options in asked]


@pytest.mark.parametrize("name", MODELS)
def test_every_model_can_be_served(name, events):
    rec = recommender(model=matinee.SASRec(epochs=1) if name == "sasrec" else name)
    client = local(rec, events=events)
    assert ids(client, user=5) == rec.recommend(5)["item"].to_list()
    assert client.put("/v1/items", json={"item": "new", "title": "Dune", "genres": "Drama"}).status_code == 200
    assert "new" in ids(client, user=5, n=100)
    assert client.post("/v1/feedback", json={"user": 5, "item": "new", "rating": 5}).status_code == 200
    assert "new" not in ids(client, user=5, n=100, why=True, diversity=1)
    for query in ("info", "similar?item=new", "prediction?user=5&item=new"):
        assert client.get(f"/v1/{query}").status_code == 200


def test_a_slow_request_holds_up_no_other(client, monkeypatch):
    started, released = threading.Event(), threading.Event()
    monkeypatch.setattr(answers, "search", lambda *_: started.set() or {"released": released.wait(60)})
    with client, ThreadPoolExecutor(1) as pool:  # Within the block, all requests share one event loop.
        slow = pool.submit(client.get, "/v1/search?q=a")
        started.wait(60)
        assert ids(client, user=1) == ids(client, user=1, why=True)
        released.set()
        assert slow.result().json() == {"released": True}


@pytest.mark.parametrize(
    ("request_line", "body", "status", "says"),
    [
        ("GET recommendations?n=0", None, 422, "n: "),
        ("GET recommendations?n=1001", None, 422, "1000"),
        ("GET recommendations?diversity=nan", None, 422, "diversity"),
        ("GET recommendations?wehre=a", None, 422, "wehre: there is no such field"),
        ("GET recommendations?where=color=red", None, 400, "color"),
        ("GET recommendations?columns=color", None, 400, "color"),
        pytest.param("GET recommendations?user=" + "x" * 20_000, None, 400, "POST", id="long query"),
        ("GET similar?item=Flim 3", None, 404, "did you mean"),
        ("GET prediction?user=1", None, 422, "item"),
        ("POST recommendations", {"history": "ratings.csv"}, 422, "history"),
        ("POST recommendations", {"n": True}, 422, "n: "),
        ("POST recommendations", {"history": [1] * 10_001}, 422, "10000"),
        ("POST recommendations", {"history": {"1": 9}}, 400, "outside the scale"),
        ("POST recommendations", {"user": "x" * (5 << 20)}, 413, "4 MiB"),
        ("POST feedback", {"user": 1, "item": 1, "rating": True}, 422, "rating: "),
        ("POST feedback", [{"user": 1, "item": 1}, {"item": 1}], 422, "1.user: "),
        ("POST feedback", [{"user": 1, "item": 1}] * 1001, 422, "1000"),
        ("POST feedback", {"user": 1, "item": 1, "timestamp": "soon"}, 400, "not a time"),
        ("POST feedback", {"user": 1, "item": 1, "rating": None}, 422, "DELETE /v1/feedback"),
        ("GET recommendations?cart=1&explore=0.5", None, 400, "explore"),
        ("DELETE items?item=999", None, 404, "999"),
        ("PUT items", {"item": 1, "year": "soon"}, 400, "year takes a number"),
        ("PUT items", {"item": 1} | dict.fromkeys(map(str, range(300)), 1), 400, "200 columns"),
        ("DELETE users", None, 422, "user"),
    ],
)
def test_bad_requests_say_what_is_wrong(rec, events, request_line, body, status, says):
    method, path = request_line.split(" ", 1)
    response = local(rec, events=events).request(method, f"/v1/{path}", json=body)
    assert response.status_code == status
    assert says in response.json()["message"]


def test_bodies_that_are_barely_json(client):
    bodies = [b'{"user": 1, "item": 1, "rating": NaN}', b'{"user": "\\ud800", "item": 1}', b'{"\\ud800": 1, "item": 1}']
    bodies += [b"[" * 100_000, b"\xff", b"", b'{"item": 1, "user": ' + b"9" * 5000 + b"}"]
    for method, path in (("POST", "feedback"), ("POST", "recommendations"), ("PUT", "items")):
        for body in bodies:
            response = client.request(method, f"/v1/{path}", content=body, headers={"Content-Type": "application/json"})
            assert response.status_code in (400, 422), (path, body[:50])
            assert response.json()["message"]
    assert client.post("/v1/history", content=iter([bytes(1 << 20)] * 5)).status_code == 413  # Of no declared length.


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(f"{name}.csv", text)
    return content.getvalue()


def test_an_upload_is_matched_and_can_be_sent_back(client, rec):
    header = "Date,Name,Year,Letterboxd URI"
    export = zipped(
        ratings=f"{header},Rating\n2024-01-02,Film 1,1971,,4.5\n2024-01-03,Nonesuch,1999,,3\n",
        watched=f"{header}\n2024-01-01,Film 2,1972,\n",
        watchlist=f"{header}\n2024-01-01,Film 3,1973,\n",
    )
    answer = client.post("/v1/history", content=export).json()
    assert answer["items"] == [
        {"item": "2", "title": "Film 2 (1972)", "event": "watched", "timestamp": 1_704_067_200},
        {"item": "1", "title": "Film 1 (1971)", "rating": 4.5, "timestamp": 1_704_153_600},
    ]
    assert answer["watchlist"] == [{"item": "3", "title": "Film 3 (1973)"}]
    (missed,) = answer["unmatched"]
    assert (missed["title"], missed["year"], missed["rating"]) == ("Nonesuch", 1999, 3)
    assert "Nonesuch" in answer["notes"][0]
    history = [{name: value for name, value in row.items() if name != "title"} for row in answer["items"]]
    with pytest.warns(matinee.MatineeWarning):
        expected = rec.recommend(history=export).to_dicts()
    assert client.post("/v1/recommendations", json={"history": history, "ordered": False}).json()["items"] == expected


def test_an_upload_is_never_a_path_nor_a_bomb(client, tmp_path):
    (path := tmp_path / "private.csv").write_text(text := "title,rating\nFilm 1,5\n")
    assert "Film 1" in client.post("/v1/history", content=text).text
    assert "Film 1" not in client.post("/v1/history", content=str(path)).text
    packed = gzip.compress(text.encode())
    with xlsxwriter.Workbook(far_corner := io.BytesIO(), {"in_memory": True}) as book:
        (sheet := book.add_worksheet()).write_column("A1", ["title", "Film 1"])
        sheet.write("XFD1048576", 1)
    for content in (
        b"",
        b"PK\x03\x04",
        packed,
        zipped(ratings=packed),
        zipped(ratings=" " * (17 << 20)),
        text * 10_001,
        far_corner.getvalue(),
        zipped(**{f"part{at}": packed for at in range(200)}),
    ):
        assert client.post("/v1/history", content=content).status_code == 400


def test_a_model_without_a_catalog_and_awkward_ids(events):
    log = [("a/b c", "007"), ("a/b c", "é&"), ("z", "007"), ("z", "7")]
    client = local(matinee.fit(dataset(log), "popular"), events=events)
    assert (ids(client, user="a/b c"), ids(client, user="z")) == (["7"], ["é&"])
    assert client.get("/v1/info").json()["values"] == {}


def test_metrics_count_requests(client):
    for n in (1, 2, 0):
        client.get("/v1/recommendations", params={"n": n})
    route = 'route="/v1/recommendations"'
    assert [metric(client, f'requests_total{{{route},status="{kind}"}}') for kind in ("2xx", "4xx", "5xx")] == [2, 1, 0]
    assert metric(client, f'request_seconds_bucket{{le="+Inf",{route}}}') == 3


def test_mounted_in_another_app(model, rec):
    (outer := FastAPI()).mount("/films", create_app(model, token="sesame"))
    client = client_of(outer)
    assert client.get("/films/v1/info").status_code == 401
    client.headers["Authorization"] = "Bearer sesame"
    assert rows(client, "/films/v1/recommendations", user=1) == rec.recommend(1).to_dicts()
    assert client.post("/films/v1/feedback", json={"user": 1, "item": 1}).status_code == 200
    assert {client.get(f"/films{path}").status_code for path in ("", "/docs", "/static/page.js")} == {200}
