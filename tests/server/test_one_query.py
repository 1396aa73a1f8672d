"""Python, the command and HTTP give one list for one question."""

import json

import pytest
from servers import local, recommender, tell

from matinee.cli import main
from matinee.live import applied

TITLES = [f"Film {item} ({1970 + item})" for item in (0, 4, 1, 5, 2, 3, 7)]
IDS = [title.split()[1] for title in TITLES]
QUESTIONS = [
    {},
    {"user": "5"},
    {"user": "6.0"},
    {"user": "ada"},
    {"user": "7"},
    {"history": IDS},
    {"history": IDS, "ordered": False},
    {"history": TITLES},
    {"history": TITLES, "ordered": True},
    {"user": "ada", "history": TITLES},
    {"user": "7", "history": TITLES},
    {"history": IDS, "ordered": True},
]


def arguments(user=None, history=(), ordered=None):
    order = [] if ordered is None else ["--ordered" if ordered else "--unordered"]
    return [*(["--user", user] if user else []), *(f"--rate={item}" for item in history), *order]


@pytest.fixture
def rec():
    return recommender(model="blend")


def test_with_ids_titles_and_live_events(client, model, events, rec, capsys):
    client.post("/v1/feedback", json=[{"user": f"fan {at}", "item": 59} for at in range(100)])
    tell(client, 6, 2, rating=1, timestamp="1998-01-01")
    tell(client, "ada", "Film 3", rating=5)
    client.delete("/v1/users?user=7")
    client, lists = local(model, events=events), []  # A running one takes some seconds to follow trends.
    with applied(model, events) as live:
        for question in QUESTIONS:
            served = client.post("/v1/recommendations", json=question | {"why": True}).json()["items"]
            assert main(["recommend", str(model), "--json", "--why", *arguments(**question)]) == 0
            assert served == json.loads(capsys.readouterr().out) == live.recommend(**question, why=True).to_dicts()
            lists.append([row["item"] for row in served])
    assert lists[0] != rec.recommend()["item"].to_list()
    assert lists[4] == lists[0]
    assert lists[11] == lists[8] != lists[6] == lists[7] == lists[10]


def test_what_was_watched_is_unordered_by_title_too(client):
    def listed(items, **more):
        history = [{"item": item, "event": "watched"} for item in items]
        return client.post("/v1/recommendations", json={"history": history} | more).json()["items"]

    assert listed(TITLES) == listed(IDS, ordered=False) != listed(IDS)
