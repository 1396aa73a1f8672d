"""Two real servers on one real PostgreSQL."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
from databases import PASSWORD, postgres  # noqa: F401
from servers import ids, metric, rows, serving, stored, tell, wait_for


def test_nothing_is_lost_through_a_kill_of_one_and_a_crash_of_the_database(model, postgres):  # noqa: F811
    url, numbers, acknowledged, done = postgres.url(), itertools.count(), [], threading.Event()

    def write(clients):
        """As a site would: until one of the servers says that the event is stored."""
        for number in numbers:
            event = {"user": f"u{number}", "item": 1, "event": "click", "id": number}
            for client in itertools.cycle(clients):
                if done.is_set():
                    return
                try:
                    status = client.post("/v1/feedback", json=event).status_code
                except httpx2.TransportError:
                    status = 503
                assert status in (200, 503)
                if status == 200:
                    acknowledged.append(event["user"])
                    break
                done.wait(0.05)

    def more_writes():
        enough = len(acknowledged) + 20
        wait_for(lambda: len(acknowledged) > enough)

    with serving(model, "--events", url) as doomed, serving(model, "--events", url) as server:
        one, other = doomed.client, server.client
        top, second = ids(other, user=6)[:2]
        tell(one, 6, top)
        one.delete(f"/v1/items?item={second}")
        one.delete("/v1/users?user=5")
        assert not {top, second} & set(ids(other, user=6, n=60))
        assert {row["source"] for row in rows(other, user=5)} == {"popular"}

        with ThreadPoolExecutor(4) as pool:
            writers = [pool.submit(write, clients) for clients in ([one, other], [other, one]) * 2]
            try:
                more_writes()
                doomed.kill()
                more_writes()
                postgres.stop()
                try:
                    assert other.post("/v1/feedback", json={"user": 1, "item": 1}).status_code == 503
                    assert other.delete("/v1/users?user=7").status_code == 503
                    assert other.get("/v1/prediction?user=5&item=1").status_code == 503
                    answer = other.get("/v1/recommendations?user=5&n=60&placement=home&why=true").json()
                    assert {row["source"] for row in answer["items"]} == {"popular"}
                    assert len(answer["items"]) == 59
                    assert "is down" in answer["notes"][0]
                    assert other.get("/healthz").json() == {"status": "degraded"}
                finally:
                    postgres.start()
                more_writes()
            finally:
                done.set()
            for writer in writers:
                writer.result()

        assert other.get("/healthz").json() == {"status": "ok"}
        assert [rows(other, user=user)[0]["source"] for user in (5, 6)] == ["popular", "personal"]
        assert (other.get("/v1/stats").json()["lists"], metric(other, "fallbacks_total")) == (1, 1)
        assert PASSWORD not in server.log.read_text()
    users = stored(url).rows["user"]
    assert set(acknowledged) <= set(users)
    assert users.is_unique().all()
