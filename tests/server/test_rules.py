import pytest
from servers import ids, local, rows, tell

COMEDIES = {str(item) for item in range(1, 60, 4)}


def everything_listed(client):
    """The items that any route gives out."""
    found = {
        *ids(client, n=100),
        *ids(client, user=5, n=100, include_seen=True, explore=0.5),
        *ids(client, user=6, n=100, only_seen=True),
        *ids(client, n=100, cart=2),
        *ids(client, n=100, among=[1, 2], diversity=0.5),
        *ids(client, "/v1/similar", item=[1, 2], n=100, include_self=True),
        *ids(client, "/v1/search", q="film", n=100),
        *(item["item"] for row in client.get("/v1/home?user=5").json()["rows"] for item in row["items"]),
        *(row["item"] for row in client.post("/v1/group", json={"members": [5, 6], "n": 100}).json()["items"]),
    }
    for route in ("item", "prediction"):
        found |= {item for item in "12" if client.get(f"/v1/{route}?user=5&item={item}").status_code != 404}
    return found


def test_a_standing_condition_holds_on_every_route_and_follows_changes(model, events):
    client = local(model, events=events, where="genres=Comedy")
    assert everything_listed(client) == COMEDIES
    assert ids(client, where="genres=Drama") == []
    assert "Film 2 " not in client.get("/v1/similar?item=Flim 2").json()["message"]
    assert "Drama" not in client.get("/v1/info").json()["values"]["genres"]
    client.put("/v1/items", json=[{"item": 1, "genres": "Drama"}, {"item": 2, "genres": "Comedy"}])
    assert everything_listed(client) == COMEDIES - {"1"} | {"2"}


def test_a_deleted_item_is_in_no_answer_until_it_is_put_again(client, model, events, rec):
    other = local(model, events=events, where="genres=Comedy")
    assert client.delete("/v1/items?item=Film 1").json() == {"item": "1"}
    assert everything_listed(client) == set(map(str, range(60))) - {"1"}
    assert everything_listed(other) == COMEDIES - {"1"}
    tell(client, "ada", 1, rating=5)
    assert rows(client, user="ada") == rec.recommend(history={1: 5}).to_dicts()
    client.put("/v1/items", json={"item": 1})
    assert everything_listed(other) == COMEDIES


@pytest.mark.parametrize("options", [{}, {"diversity": 0.7, "novelty": 0.4}, {"explore": 0.3}], ids=str)
def test_pages_neither_repeat_nor_skip_even_as_their_own_impressions_are_logged(client, monkeypatch, options):
    monkeypatch.setattr("matinee.server.lists.time", type("Clock", (), {"time": iter(range(10**6)).__next__}))
    client.put("/v1/items", json=[{"item": f"new {at}", "title": f"New {at}"} for at in range(4)])
    for _ in range(8):
        whole = ids(client, user=5, n=15, **options)
        pages = [ids(client, user=5, n=5, offset=offset, placement="home", **options) for offset in (0, 5, 10)]
        assert [item for page in pages for item in page] == whole
        assert len(set(whole)) == 15
