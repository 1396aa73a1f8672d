import polars as pl
import pytest
from servers import ids, local, metric, recommender, rows, wait_for
from support import films, ratings

import matinee
from matinee import Event
from matinee.data.event_store import read_events


def tell(client, user, item, **more):
    response = client.post("/v1/feedback", json={"user": user, "item": item, **more})
    assert response.status_code == 200, response.text
    return response.json()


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
    for bad in ({"item": 999}, {"rating": 6}, {"event": "teleport"}, {"rating": 1, "event": "like"}):
        assert client.post("/v1/feedback", json=[*good, {"user": 1, "item": 1} | bad]).status_code in (400, 404)
    assert client.post("/v1/feedback", json=good).json()["stored"] == 2
    assert read_events(events).rows.select("user", "item", "event").rows() == [("1", "2", "click"), ("2", "3", "like")]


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
    assert client.delete("/v1/users?user=5").json() == {"user": "5", "events": 1}
    for sources in (None, [ratings()], [ratings(), events]):
        rec = sources and refit(client, model, *sources)
        assert rows(client, user=5) == rows(client)
        assert rows(client, user=5, why=True) == rows(client, why=True)
        assert client.get("/v1/prediction?user=5&item=1").json()["prediction"] == pytest.approx(
            client.get("/v1/prediction?item=1").json()["prediction"]
        )
    assert "5" not in rec.data.users.index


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


def test_what_no_longer_suits_a_later_model_is_passed_over(client, model):
    client.put("/v1/items", json=[{"item": 1, "runtime": "long"}, {"item": 2, "title": "Renamed"}])
    tell(client, 5, 59, rating=5)
    data = matinee.read(ratings(n_items=40), items=films(40).with_columns(runtime=90))
    rec = matinee.fit(data, "item-knn")
    swap(client, lambda: rec.save(model))
    assert ids(client, user=5) == rec.recommend(5)["item"].to_list()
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
