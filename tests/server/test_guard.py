"""Names and addresses here are only labels on requests to an app in this process."""

import pytest
from fastapi import FastAPI
from servers import client_of, stored

from matinee.server import create_app

LIST = "/v1/recommendations?user=1"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Sec-Fetch-Site": "none"}, 200),
        ({"Host": "other.example", "Origin": "http://other.example", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_another_website_can_neither_read_nor_write(rec, events, headers, status):
    client = client_of(create_app(rec, events=events), headers=headers)
    responses = client.get(LIST), client.post("/v1/feedback", json={"user": 1, "item": 1})
    assert [response.status_code for response in responses] == [status, status]
    assert not any(name.startswith("access-control") for response in responses for name in response.headers)
    assert len(stored(events).rows) == (status == 200)


def test_a_link_may_open_the_page_which_has_a_strict_policy(client):
    policy = client.get("/", headers={"Sec-Fetch-Site": "cross-site"}).headers["Content-Security-Policy"]
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))


def test_images_from_elsewhere_are_allowed_only_with_posters(rec, client, events):
    posters = client_of(create_app(rec, events=events, posters="title"))
    assert posters.get("/v1/info").json()["posters"] == "title"
    policies = [one.get("/").headers["Content-Security-Policy"].split("; ") for one in (client, posters)]
    assert set(policies[0]) ^ set(policies[1]) == {"img-src 'self'", "img-src 'self' https: http:"}


def test_another_machine_needs_the_token_or_a_named_host(model):
    def status(app, **headers):
        return client_of(app, client=("192.0.2.1", 1), headers=headers).get(LIST).status_code

    assert status(create_app(model)) == 403
    named = create_app(model, hosts=["films.example"])
    assert [status(named, host=host) for host in ("films.example:443", "other.example", "localhost")] == [200, 403, 403]
    assert status(create_app(model, token="sesame"), host="films.example", authorization="Bearer sesame") == 200


@pytest.mark.parametrize("prefix", ["", "/v1", "/films"])
def test_with_a_token_all_but_the_page_and_health_need_it(model, monkeypatch, prefix):
    monkeypatch.setenv("MATINEE_TOKEN", "sesame")
    (outer := FastAPI()).mount(prefix, create_app(model))
    client = client_of(outer)
    for path, methods in client.get(f"{prefix}/openapi.json").json()["paths"].items():
        for method in methods if path != "/healthz" else ():
            for given in ("", "Bearer", "Bearer sesam", "Basic sesame"):
                assert client.request(method, prefix + path, headers={"Authorization": given}).status_code == 401
    assert client.get(f"{prefix}/healthz").status_code == client.get(f"{prefix}/").status_code == 200
    assert client.get(prefix + LIST, headers={"Authorization": "Bearer sesame"}).status_code == 200
