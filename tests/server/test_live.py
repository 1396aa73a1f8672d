import gc

import polars as pl
import pytest
from servers import client_of, ids, local, metric, recommender, rows, stored, tell, wait_for
from support import films, ratings

import matinee
from matinee import Event
from matinee.server import create_app


@pytest.fixture(autouse=True, scope="module")
def _quick_swaps():
    """Each swap waits for two polls, and collects garbage, which need not go through all that other tests have left."""
    gc.collect()
    gc.freeze()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("matinee.server.following.POLL_SECONDS", 0.02)
        yield
    gc.unfreeze()
    gc.collect()  # An app that is still in memory goes on polling.


def swap(client, change, counter="reloads_total"):
    before = metric(client, counter)
    change()
    wait_for(lambda: metric(client, counter) > before)


def refit(client, model, *sources, **options):
    rec = matinee.fit(matinee.read(list(sources), items=films(), **options), "item-knn")
    swap(client, lambda: rec.save(model))
    return rec


@pytest.mark.parametrize("user", ["5", "newcomer"])
def test_feedback_changes_the_very_next_list_of_every_worker(client, model, events, rec, user):
    other = local(model, events=events)
    first = ids(other, user=user)[0]
    assert tell(client, user, first, rating=5) == {"stored": 1, "duplicates": 0}
    assert tell(client, user, first, rating=5) == {"stored": 0, "duplicates": 1}
    assert first not in ids(other, user=user)
    assert rows(other, user=user) == rec.recommend(user, history={first: 5}).to_dicts()
    predicted = other.get("/v1/prediction", params={"user": user, "item": 2}).json()["prediction"]
    assert predicted == rec.predict_for(2, user, history={first: 5})["prediction"][0]


def test_a_batch_is_stored_whole_or_not_at_all(client, events):
    good = [{"user": 1, "item": "Film 2", "event": "Click"}, {"user": 2, "item": 3}]
    for bad in ({"rating": None}, {"rating": 0}, {"rating": 6}, {"event": "teleport"}, {"rating": 1, "event": "like"}):
        assert client.post("/v1/feedback", json=[*good, {"user": 1, "item": 1} | bad]).status_code in (400, 422)
    assert client.post("/v1/feedback", json=good).json()["stored"] == 2
    assert stored(events).rows.select("user", "item", "event").rows() == [("1", "2", "click"), ("2", "3", "like")]


@pytest.mark.parametrize("user", ["5", "newcomer"])
def test_a_refit_takes_events_in_and_none_counts_twice(client, model, events, user):
    def predicted(*history):
        return rec.predict_for(9, user, history=history)["prediction"][0]

    def served():
        return client.get("/v1/prediction", params={"user": user, "item": 9}).json()["prediction"]

    clicks, click = ratings().drop("rating").with_columns(event=pl.lit("click")), Event("2", event="click")
    refit(client, model, clicks)
    tell(client, user, 2, event="click", id=1)
    rec = refit(client, model, clicks, events)
    assert served() == predicted() != predicted(click)
    assert rows(client, user=user) == rec.recommend(user).to_dicts()
    tell(client, user, 2, event="click", id=1)
    tell(client, user, 2, event="click", id=2)
    assert served() == predicted(click) != predicted(click, click)


def test_events_that_a_refit_left_out_still_count(client, model, events):
    tell(client, "newcomer", 2, rating=5)
    for sources in ([ratings()], [ratings(), events]):
        rec = refit(client, model, *sources, min_user_ratings=3)
        assert rows(client, user="newcomer") == rec.recommend(history={2: 5}).to_dicts()


def test_an_erased_user_is_a_stranger_now_and_after_any_refit(client, model, events):
    tell(client, 5, 2, rating=5)
    refit(client, model, ratings(), events)
    assert client.delete("/v1/users?user=5").json() == {"user": "5", "events": 1, "erased": True}
    for sources in (None, [ratings()], [ratings(), events]):
        rec = sources and refit(client, model, *sources)
        assert rows(client, user=5) == rows(client)
        assert rows(client, user=5, why=True) == rows(client, why=True)
        assert client.get("/v1/prediction?user=5&item=1").json()["prediction"] == pytest.approx(
            client.get("/v1/prediction?item=1").json()["prediction"]
        )
    assert "5" not in rec.data.users.index


def test_an_id_means_what_it_does_in_a_file(client, model, events, rec):
    assert rows(client, user="5.0") == rec.recommend(5).to_dicts() != rows(client, user="05")
    client.put("/v1/items", json={"item": "2.0", "title": "Renamed"})
    assert ids(client, "/v1/search", q="renamed") == ["2"]
    tell(client, "5.0", "2.0", rating=5)
    tell(client, "Zoe\u0308", 2, rating=5)
    assert stored(events).rows.select("user", "item").rows() == [("5", "2"), ("Zo\xeb", "2")]
    assert [client.delete("/v1/users", params={"user": user}).json()["events"] for user in ("5.0", "Zo\xeb")] == [1, 1]
    assert rows(client, user=5) == rows(client)
    assert "5" not in refit(client, model, ratings(), events).data.users.index


def test_an_id_that_would_stop_every_fit_is_not_stored(client, events):
    for user, status in [("1.2E+10", 400), ("a/b", 200)]:
        assert client.post("/v1/feedback", json={"user": user, "item": 1}).status_code == status
        assert client.put("/v1/items", json={"item": user}).status_code == status
    data = matinee.read([ratings(), events])
    assert "a/b" in data.users.index.keys() & data.items.index.keys()


def test_an_erasure_says_whether_anyone_had_the_id(client):
    tell(client, "newcomer", 2)
    erased = [client.delete(f"/v1/users?user={user}").json()["erased"] for user in (5, "newcomer", "typo", 5)]
    assert erased == [True, True, False, False]


def test_feedback_can_be_taken_back_whether_it_is_live_or_fitted(client, rec):
    top, fitted = ids(client, user=5)[0], str(ratings().filter(userId=5)["movieId"][0])
    tell(client, 5, top, rating=1)
    assert client.delete(f"/v1/feedback?user=5&item={top}").json() == {"user": "5", "item": top, "events": 1}
    assert rows(client, user=5) == rec.recommend(5).to_dicts()
    client.delete(f"/v1/feedback?user=5&item={fitted}")
    assert fitted in ids(client, user=5, n=60)


def test_a_time_may_be_given_in_any_form(client, events):
    for item, time in enumerate([1_700_000_000, 1_700_000_000.5, 1_700_000_000_000, "2023-11-14T23:13:20+01:00"]):
        tell(client, "ada", item, timestamp=time)
    assert stored(events).rows["timestamp"].to_list() == [1_700_000_000] * 4


def test_an_order_with_an_unknown_item_is_kept_and_counts_once_that_exists(client):
    order = [{"user": "cy", "item": item, "event": "purchase", "basket": 7} for item in (1, "sku-9")]
    assert client.post("/v1/feedback", json=order).json() == {"stored": 2, "duplicates": 0, "unknown": ["sku-9"]}
    client.put("/v1/items", json={"item": "sku-9", "title": "Dune"})
    assert set(ids(client, n=100)) - set(ids(client, user="cy", n=100)) == {"1", "sku-9"}


def test_a_merge_gives_a_guests_events_to_their_account(client, rec):
    tell(client, "guest", 2, rating=5)
    answer = client.post("/v1/users/merge", json={"from": "guest", "into": 5}).json()
    assert answer == {"from": "guest", "into": "5", "events": 1}
    assert rows(client, user=5) == rec.recommend(5, history={2: 5}).to_dicts()
    assert rows(client, user="guest") == rows(client)


def test_a_model_that_lost_over_half_its_users_is_declined(client, model, rec, caplog):
    def fitted(users):
        return matinee.fit(matinee.read(ratings(n_users=users), items=films()), "item-knn")

    swap(client, lambda: fitted(99).save(model), "reloads_declined_total")
    assert rows(client, user=150) == rec.recommend(150).to_dicts()
    assert "99 users in place of 200" in caplog.text
    swap(client, lambda: fitted(100).save(model))
    assert rows(client, user=150) == rows(client)


def test_feedback_on_a_missing_id_does_not_go_to_a_film_of_that_name(client):
    client.put("/v1/items", json={"item": "sparta", "title": "300 (2006)"})
    assert [tell(client, 1, item).get("unknown") for item in (300, "300", "300 (2006)")] == [["300"], ["300"], None]


def test_a_second_value_is_never_passed_over(client, events):
    assert client.delete("/v1/users?user=5&user=6").status_code == 422
    assert client.get("/v1/prediction?item=1&item=2").status_code == 422
    assert stored(events).erased == []


@pytest.mark.parametrize("name", ["*", "^a.*$"])
def test_a_column_cannot_be_named_like_a_pattern(client, name):
    assert client.put("/v1/items", json={"item": 1, name: 1}).status_code == 400


def test_every_failure_has_a_message(model):
    (app := create_app(model)).post("/broken")(lambda: 1 / 0)
    client = client_of(app, raise_server_exceptions=False)
    for path, status, words in [("/broken", 500, "its log"), ("/nope", 404, "/docs"), ("/v1/items", 405, "PUT")]:
        assert (response := client.post(path)).status_code == status
        assert words in response.json()["message"]


def test_a_user_who_returns_starts_afresh(client, model, events, rec):
    client.delete("/v1/users?user=5")
    tell(client, 5, 2, rating=5)
    assert rows(client, user=5) == rec.recommend(history={2: 5}).to_dicts()
    rec = refit(client, model, ratings(), events)
    assert rec.data.to_frame().filter(user="5")["item"].to_list() == ["2"]
    assert rows(client, user=5) == rec.recommend(5).to_dicts()


def test_items_change_at_once_everywhere_and_outlive_refits(client, model, events):
    other, top = local(model, events=events), ids(client, user=5)[0]
    changes = [{"item": "new", "title": "Dune (2021)", "genres": ["Epic"]}, {"item": top, "in_stock": False}]
    assert client.put("/v1/items", json=changes).status_code == 200
    assert client.put("/v1/items", json={"item": top, "title": "Renamed"}).status_code == 200
    assert rows(other, user=5)[0]["title"] == "Renamed"
    tell(other, "fan", "Dune", rating=5)
    for sources in (None, [ratings()], [ratings(), events]):
        rec = sources and refit(client, model, *sources)
        assert ids(client, user=5, where=["genres=Epic", "year=2021"]) == ids(client, "/v1/search", q="dune") == ["new"]
        assert top not in ids(client, user=5, n=100, where="in_stock!=false")
        assert "new" not in ids(client, user="fan", n=100)
    assert rec.search("dune")["item"].to_list() == ["new"]


def test_what_no_longer_suits_a_later_model_is_passed_over(client, model, caplog):
    client.put("/v1/items", json=[{"item": 1, "runtime": "long"}, {"item": 2, "title": "Renamed"}])
    tell(client, 5, 59, rating=5)
    data = matinee.read(ratings(n_items=40), items=films(40).with_columns(runtime=90))
    rec = matinee.fit(data, "item-knn")
    swap(client, lambda: rec.save(model))
    assert ids(client, user=5) == rec.recommend(5)["item"].to_list()
    assert "name items that the model lacks: 59" in caplog.text
    assert ids(client, "/v1/search", q="renamed") == ["2"]


def test_a_bad_file_leaves_the_old_model_until_a_good_one_comes(client, model, rec, tmp_path, caplog):
    recommender(1).save(other := tmp_path / "other.matinee")
    good = other.read_bytes()
    for damage in (b"junk", b"", good[: len(good) // 2], good[:-9] + bytes(9), None):
        swap(
            client,
            lambda bad=damage: model.unlink() if bad is None else model.write_bytes(bad),
            "reload_failures_total",
        )
        assert rows(client, user=5) == rec.recommend(5).to_dicts()
    assert f"{model} is damaged" in caplog.text
    swap(client, lambda: model.write_bytes(good))
    assert rows(client, user=5) == recommender(1).recommend(5).to_dicts()


def test_copies_of_the_model_do_not_pile_up(model, tmp_path):
    client = local(model)
    for seed in (1, 0, 1):
        swap(client, lambda seed=seed: recommender(seed).save(model))
    assert len(list(tmp_path.glob("matinee-*/*"))) == 1


@pytest.mark.parametrize("columns", [["userId", "movieId", "quantity"], ["userId", "movieId"]], ids=["counts", "pairs"])
def test_a_return_undoes_its_purchase_and_a_skip_stays_before_and_after_a_refit(columns, tmp_path, events):
    log, model = ratings().with_columns(quantity=pl.lit(1)).select(columns), tmp_path / "shop.matinee"
    matinee.fit(matinee.read(log, items=films()), "item-knn").save(model)
    client = local(model, events=events)
    for quantity in (3, -3):
        tell(client, "cy", 7, rating=quantity)
    tell(client, "di", 7, event="skip")
    for _ in range(2):
        assert rows(client, user="cy", n=60) == rows(client, n=60)
        assert set(ids(client, n=60)) - set(ids(client, user="di", n=60)) == {"7"}
        refit(client, model, log, events)


def test_an_unknown_id_becomes_an_item_only_once_it_has_a_title(client, model, events):
    assert client.put("/v1/items", json={"item": "typo", "price": 4}).json() == {"stored": 1, "unknown": ["typo"]}
    refit(client, model, ratings(), events)
    assert "typo" not in ids(client, n=100)
    assert client.put("/v1/items", json={"item": "typo", "title": "Meant"}).json()["unknown"] == []
    assert [(row["title"], row["price"]) for row in rows(client, among="typo", columns="price")] == [("Meant", 4)]


def test_a_stock_change_does_not_bring_back_an_item_that_the_fit_dropped(client, model, events):
    rarest = ratings()["movieId"].value_counts().sort("count").row(0)
    client.put("/v1/items", json={"item": rarest[0], "stock": 4})
    refit(client, model, ratings(), events, min_item_ratings=rarest[1] + 1)
    assert str(rarest[0]) not in ids(client, n=100)


def test_a_flag_keeps_to_true_and_false_however_it_is_sent(client, model, events):
    for item, change in enumerate([{"in_stock": True}, {"in_stock": 0}, {"In_Stock": "No"}, {"in_stock": False}]):
        assert client.put("/v1/items", json={"item": item, **change}).status_code == 200
    assert client.put("/v1/items", json={"item": 5, "in_stock": "soon"}).status_code == 400
    for server in (client, local(model, events=events)):
        listed = rows(server, among=list(range(5)), where="in_stock!=false", columns="in_stock")
        assert {row["item"]: row["in_stock"] for row in listed} == {"0": True, "4": None}


def test_the_lines_of_one_order_may_share_its_id(client):
    order = [{"user": "cy", "item": item, "event": "purchase", "id": "invoice 1"} for item in (1, 2)]
    assert client.post("/v1/feedback", json=order).json() == {"stored": 2, "duplicates": 0}
    assert client.post("/v1/feedback", json=order[::-1]).json() == {"stored": 0, "duplicates": 2}
