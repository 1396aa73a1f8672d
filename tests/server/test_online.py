import json
import time

import pytest
from servers import ids, local, metric, recommender, rows, tell, wait_for

import matinee
from matinee.cli import main

DAY = 86_400


def shown(client, **query):
    answer = client.get("/v1/recommendations", params={"placement": "home"} | query).json()
    return answer | {"items": [row["item"] for row in answer["items"]]}


def counts(row):
    return row["users"], row["lists"], row["clicked"], row["converted"]


def test_feedback_is_credited_to_logged_lists_and_erasure_covers_them(client, events, capsys, tmp_path):
    assert client.get("/v1/stats").json()["lists"] == 0
    assert set(client.get("/v1/recommendations?user=1").json()) == {"items"}
    first, second, third, fourth = (shown(client, user=user) for user in (1, 2, 3, 4))
    visitor = shown(client, placement="<b>cart</b>")
    home = client.get("/v1/home?user=1&placement=front").json()
    assert first["model"] == home["model"] == "movies"
    tell(client, 1, first["items"][0], event="click", list_id=first["list_id"])
    tell(client, 2, second["items"][0], rating=5)
    tell(client, 3, third["items"][0], rating=1, list_id=third["list_id"])
    tell(client, 4, fourth["items"][0], event="impression")
    tell(client, "ada", visitor["items"][0], event="purchase", list_id=visitor["list_id"])

    stats = client.get("/v1/stats").json()
    placements = {row["placement"]: counts(row) for row in stats["placements"]}
    assert placements == {"home": (4, 4, 2, 1), "front": (1, 1, 0, 0), "<b>cart</b>": (0, 1, 1, 1)}
    assert (counts(stats), stats["click_through"]["value"], stats["splits"]) == ((4, 6, 3, 2), 0.5, [])
    assert metric(client, "lists_logged_total") == 6

    assert main(["stats", str(events), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == stats
    assert main(["stats", str(events), "--report", str(report := tmp_path / "stats.html")]) == 0
    assert "50.0%" in capsys.readouterr().out
    assert "&lt;b&gt;cart" in report.read_text()
    assert "<b>cart" not in report.read_text()

    shown(client, user=1)  # It has yet to be written.
    client.delete("/v1/users?user=1")
    assert counts(client.get("/v1/stats").json()) == (3, 4, 2, 2)


def test_a_split_keeps_each_user_on_one_model_and_finds_the_better(model, events, tmp_path):
    """Each simulated user clicks the first film of their own genre."""
    recommender(model="popular").save(worse := tmp_path / "popular.matinee")
    client, replica = (local([worse, model], events=events, split=[60, 40]) for _ in range(2))
    recs = {"popular": matinee.load(worse), "movies": recommender()}
    for user in range(80):
        answer = shown(client, user=user, n=1)
        assert answer["items"] == ids(replica, user=f"{user}.0", n=1)
        assert answer["items"] == recs[answer["model"]].recommend(user, 1)["item"].to_list()
        if int(item := answer["items"][0]) % 4 == user % 4:
            tell(replica, user, item, event="click")
        if user == 8:
            assert client.get("/v1/stats").json()["splits"][0]["verdict"].startswith("Cannot yet tell")
    assert shown(client)["model"] == "popular"
    (test,) = client.get("/v1/stats").json()["splits"]
    assert (test["split"], test["ahead"]) == ("popular 60%, movies 40%", "movies")
    assert sum(row["lists"] for row in test["models"]) == 80


@pytest.mark.parametrize("how", ["logged", "sent"])
def test_what_is_ignored_sinks_on_every_worker_and_comes_back(client, model, events, monkeypatch, how):
    top, others = ids(client, user=5, n=5), rows(client, user=6)
    for number in range(30):
        if how == "logged":
            shown(client, user=5, n=5, among=top)
        else:
            batch = [{"user": 5, "item": item, "event": "impression", "id": number} for item in top]
            client.post("/v1/feedback", json=batch)
    assert not set(top) & set(ids(client, user=5, n=5))
    assert rows(client, user=6) == others
    client.get("/v1/stats")
    other = local(model, events=events)
    assert ids(other, user=5) == ids(client, user=5)
    tell(client, 5, top[0], event="click")
    assert top[0] in ids(other, user=5, n=30, include_seen=True)
    monkeypatch.setattr("matinee.server.lists.time", type("Clock", (), {"time": lambda: time.time() + 14 * DAY}))
    assert len(set(top) & set(ids(other, user=5, n=8))) >= 3


@pytest.mark.parametrize("name", ["item-knn", "blend"])
def test_popular_and_trending_lists_follow_live_events(name, events, monkeypatch):
    monkeypatch.setattr("matinee.server.served.TRENDS_SECONDS", 0.1)
    client = local(recommender(model=name), events=events)
    *_, spammed, rising = ids(client, n=60)
    batch = [{"user": "bot", "item": spammed, "event": "click", "id": number} for number in range(300)]
    client.post("/v1/feedback", json=[*batch, *({"user": f"fan {at}", "item": rising} for at in range(300))])
    wait_for(lambda: rising in ids(client, n=3), 20)
    assert spammed not in ids(client, n=10)
    home = client.post("/v1/home", json={"history": [0], "n": 1}).json()["rows"]
    assert rising in [row["items"][0]["item"] for row in home]


def test_exploration_learns_which_new_item_is_clicked(model, events, monkeypatch):
    monkeypatch.setattr("matinee.online.list_log.CLICK_DELAY", 0)
    monkeypatch.setattr("matinee.server.deployment.COUNTS_SECONDS", 0.1)
    client = local(model, events=events, explore=0.1)
    client.put("/v1/items", json=[{"item": f"new {at}", "title": f"New {at}"} for at in range(4)])
    assert "explore" not in {row["source"] for row in rows(client, user=5)}

    def tried(user):
        answer = client.get("/v1/recommendations", params={"user": user, "placement": "home", "why": True}).json()
        (row,) = [row for row in answer["items"] if row["source"] == "explore"]
        if row["item"] == "new 2":
            tell(client, user, "new 2", event="click", **({"list_id": answer["list_id"]} if user % 2 else {}))
        return row["item"]

    assert len({tried(user) for user in range(50)}) >= 4
    users = iter(range(1000, 10**6))
    wait_for(lambda: all(tried(next(users)) == "new 2" for _ in range(10)), 20)
