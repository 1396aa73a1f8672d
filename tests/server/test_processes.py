"""The real command. `MATINEE_TRIALS=20` runs the full number of kills and swaps."""

import itertools
import os
import resource
import shutil
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest
from servers import ids, is_listening, local, metric, recommender, rows, serving, stored, wait_for
from support import ratings

import matinee
from matinee.cli import main

TRIALS = int(os.environ.get("MATINEE_TRIALS", "2"))


def mapped_models(pid):
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return {line.split()[4] for line in lines if f"/matinee-{os.getuid()}/" in line}


def test_kills_during_writes_lose_no_acknowledged_event(model, events):
    acknowledged, numbers = [], itertools.count()

    def write(client):
        for number in numbers:
            try:
                response = client.post("/v1/feedback", json={"user": f"u{number}", "item": 1, "rating": 4})
            except httpx2.TransportError:
                return
            assert response.status_code == 200
            acknowledged.append(f"u{number}")

    for trial in range(TRIALS):
        with ThreadPoolExecutor(4) as pool, serving(model, "--events", events) as server:
            writers = [pool.submit(write, server.client) for _ in range(4)]
            enough = len(acknowledged) + 20 + 7 * trial
            wait_for(lambda enough=enough: len(acknowledged) > enough)
            server.kill()
            for writer in writers:
                writer.result()
    users = stored(events).rows["user"]
    assert set(acknowledged) <= set(users)
    assert users.is_unique().all()
    print(f"{TRIALS} kills, {len(acknowledged)} events acknowledged, {len(users)} stored")


def test_two_workers_share_a_mapping_and_swaps_under_load_fail_no_request(model, tmp_path):
    lists = [recommender(seed).recommend(5).to_dicts() for seed in (0, 1)]
    done = threading.Event()

    def ask(client, **options):
        answered = 0
        while not done.is_set():
            assert rows(client, user=5, **options) in lists
            answered += 1
        return answered

    with serving(model, "--workers", 2) as server, ThreadPoolExecutor(3) as pool:
        client = server.client
        wait_for(lambda: all(map(mapped_models, server.workers())))
        workers = server.workers()
        askers = [pool.submit(ask, client, **options) for options in ({}, {}, {"novelty": 0})]
        try:
            for trial in range(1, TRIALS + 1):
                if trial % 2:
                    recommender(1).save(model)
                else:  # In place, and by way of junk.
                    recommender(0).save(spare := tmp_path / "spare.matinee")
                    failures = metric(client, "reload_failures_total")
                    model.write_bytes(b"junk")
                    wait_for(lambda before=failures: metric(client, "reload_failures_total") > before)
                    shutil.copyfile(spare, model)
                wait_for(lambda now=lists[trial % 2]: all(rows(client, user=5) == now for _ in range(12)))
        finally:
            done.set()
        print(f"{TRIALS} swaps, {sum(asker.result() for asker in askers)} requests")
        assert server.workers() == workers
        wait_for(lambda: len(set.union(*map(mapped_models, workers))) == 1 and all(map(mapped_models, workers)), 30)

        for user in range(20, 40):
            top = ids(client, user=user)[0]
            client.post("/v1/feedback", json={"user": user, "item": top})
            assert top not in ids(client, user=user)
        assert {metric(client, "events_stored_total") for _ in range(8)} == {20}

        server.process.kill()  # The parent alone.
        wait_for(lambda: not is_listening(httpx2.URL(server.url).port))


def test_a_full_disk_a_crash_and_ctrl_c(model, events, rec):
    with serving(model, "--events", events) as server:
        client, (worker,) = server.client, server.workers()
        resource.prlimit(worker, resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY))
        statuses = [client.post("/v1/feedback", json={"user": f"u{at}", "item": 1}).status_code for at in range(30)]
        assert set(statuses) == {200, 503}
        assert "1" not in ids(client, user="u0", n=100)
        assert stored(events).rows["user"].to_list() == [f"u{at}" for at in range(30) if statuses[at] == 200]
        resource.prlimit(worker, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert client.post("/v1/feedback", json={"user": "u29", "item": 1}).json()["stored"] == 1

        matinee.fit(matinee.read(ratings(n_users=20)), "item-knn").save(model)  # A new worker must decline it too.
        os.kill(worker, signal.SIGKILL)
        wait_for(lambda: not Path(f"/proc/{worker}").exists() and is_listening(httpx2.URL(server.url).port))
        assert rows(client, user=5) == rec.recommend(5).to_dicts()

        assert list(server.temporary.glob(f"matinee-{os.getuid()}/*"))
        os.killpg(server.process.pid, signal.SIGINT)
        assert server.process.wait(60) == 0
        assert not list(server.temporary.glob("matinee-*/*"))


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("movies.matinee --host 0.0.0.0", "MATINEE_TOKEN"),
        ("movies.matinee --port {taken}", "in use"),
        ("movies.matinee --where colour=red", "colour"),
        ("movies.matinee --posters poster", "poster"),
        ("movies.matinee --split 90,10", "one share for each"),
        ("movies.matinee movies.matinee --split most", "a number for each"),
        ("movies.matinee --events none", "needs an event store"),
        ("missing.matinee", "cannot read missing.matinee"),
        ("movies.matinee --events movies.matinee", "not an event store"),
        ("movies.matinee --events nowhere/events.sqlite", "cannot open the event store"),
    ],
)
def test_it_refuses_to_start_with_one_line(model, capsys, monkeypatch, arguments, says):
    monkeypatch.chdir(model.parent)
    monkeypatch.setenv("MATINEE_TOKEN", " ")
    monkeypatch.setattr("matinee.server.run.Granian", None)  # Were a check to fail, still nothing would listen.
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as other:
        assert main(["serve", "--port", "0", *arguments.format(taken=other.getsockname()[1]).split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert says in line
    if not {"--where", "--posters"} & {*arguments.split()}:  # Those need the store, which may have added the column.
        assert [path.name for path in model.parent.iterdir()] == ["movies.matinee"]


def test_after_a_fork_it_fails_at_once_with_the_fix(model, monkeypatch):
    client = local(model)
    monkeypatch.setattr(os, "getpid", os.getppid)
    assert "--preload" in client.get("/v1/search?q=film").json()["message"]


def test_on_windows_it_says_one_line(model, capsys, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    for name in [name for name in sys.modules if name.startswith("matinee.server")]:
        monkeypatch.delitem(sys.modules, name)
    assert main(["serve", str(model), "--events", "none"]) == 2
    assert capsys.readouterr().err == "matinee: serving needs Linux or macOS; on Windows, run it under WSL or Docker\n"
