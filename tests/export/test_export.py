# ruff: noqa: F811  A fixture is imported, and then named as a parameter.
import asyncio
import json
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from functools import partial

import polars as pl
import pytest
from servers import PASSWORD, ids, is_listening, local, recommender, redis_url, rows, wait_for  # noqa: F401
from support import dataset, program

import matinee
from matinee import MatineeError
from matinee.cli import main
from matinee.events import open_store
from matinee.export import export, layout
from matinee.export.redis_table import RedisTable


def connect(url):
    import redis

    return redis.Redis.from_url(url, decode_responses=True)


def contents(place):
    """A whole table, read as the docs say."""
    if "://" in place:
        pairs = connect(place).hgetall("matinee").items()
    else:
        with closing(sqlite3.connect(place)) as db:
            pairs = db.execute("SELECT key, value FROM lookup").fetchall()
    return {key: json.loads(value) for key, value in pairs}


@pytest.fixture(params=["sqlite", "redis"])
def place(request, tmp_path):
    return request.getfixturevalue("redis_url") if request.param == "redis" else str(tmp_path / "lists.sqlite")


def test_a_table_holds_what_the_library_answers(place):
    export(rec := recommender(), place, 7, where="year>=1980")
    table, options = contents(place), {"n": 7, "where": "year>=1980"}
    assert table.pop("meta").items() >= {"version": 1, "n": 7, "model": "item-knn"}.items()
    assert table == {
        "popular": rec.recommend(**options).to_dicts(),
        **{f"user:{user}": rec.recommend(user, **options).to_dicts() for user in rec.data.users.ids},
        **{f"item:{item}": rec.similar(item, **options).to_dicts() for item in rec.data.items.ids},
    }


@pytest.mark.parametrize("name", ["lists.parquet", "lists.csv"])
def test_a_file_holds_what_the_library_answers(tmp_path, name):
    (rec := recommender()).save(model := tmp_path / "movies.matinee")
    path = tmp_path / name
    assert main(["export", str(model), str(path), "-n", "4", "--no-titles"]) == 0
    texts = dict.fromkeys(["user", "similar_to", "item"], pl.String)
    table = pl.read_csv(path, schema_overrides=texts) if name.endswith("csv") else pl.read_parquet(path)
    assert table.columns == ["list", "user", "similar_to", "rank", "item", "score", "source"]
    everyone = rec.recommend_all(4).sort("user", "rank")
    assert table.filter(list="user").select(everyone.columns).sort("user", "rank").equals(everyone)
    assert table.filter(similar_to="3")["item"].equals(rec.similar(3, 4)["item"])
    assert table.filter(list="popular")["item"].equals(rec.recommend(n=4)["item"])


def test_a_served_table_answers_two_questions_and_follows_a_new_export(place):
    export(rec := recommender(), place)
    client = local(place)
    assert rows(client, user=5, n=3) == rec.recommend(5, 3).to_dicts()
    assert rows(client, user="stranger", n=99) == rows(client) == rec.recommend().to_dicts()
    assert rows(client, "/v1/similar", item=3) == rec.similar(3).to_dicts()
    refused = ["similar?item=nope", "search?q=a", "recommendations?where=year>1", "recommendations?n=0"]
    assert [client.get(f"/v1/{query}").status_code for query in refused] == [404, 404, 422, 422]
    assert client.get("/healthz").status_code == 200
    export(other := recommender(1), place)
    wait_for(lambda: rows(client, user=5) == other.recommend(5).to_dicts())


def test_having_seen_everything_is_not_being_unknown(place):
    export(matinee.fit(dataset([("a/b", "x"), ("a/b", "y"), ("007", "x"), ("7", "y")]), "popular"), place)
    client = local(place)
    assert [ids(client, user=user) for user in ("a/b", "007", "7")] == [[], ["y"], ["x"]]
    assert rows(client, user="7")[0]["source"] == "popular"
    assert ids(client, user="7.0") == ["x"] != ids(client)


KILLED_MIDWAY = """
import os, sys, matinee
from matinee.export import export, lists
lists.AllLists.for_items = lambda _: os.kill(os.getpid(), 9)
export(matinee.load(sys.argv[1]), sys.argv[2])
"""


def test_a_killed_export_leaves_the_old_table(place, tmp_path):
    export(recommender(), place)
    before = contents(place)
    recommender(1).save(model := tmp_path / "other.matinee")
    assert subprocess.run([sys.executable, "-c", KILLED_MIDWAY, model, place]).returncode == -signal.SIGKILL
    assert contents(place) == before
    if "://" in place:
        lifetimes = {key: connect(place).ttl(key) for key in connect(place).scan_iter()}
        assert lifetimes.pop("matinee") == -1
        assert [seconds > 0 for seconds in lifetimes.values()] == [True]


def test_several_writers_can_share_a_staging_name_and_a_loss_is_noticed(redis_url):
    rec, table = recommender(), RedisTable(redis_url)
    staging = table.new_staging()
    count = table.write(staging, layout.head_entries(rec.recommend()))
    for users in ([1, 2], [3]):
        lists = rec.recommend_all(users=users)
        count += RedisTable(redis_url).write(staging, layout.entries(lists, lists["user"].unique(), "user:"))
    with pytest.raises(MatineeError, match="kept 5 of 6"):
        table.publish(staging, count + 1)
    assert contents(redis_url) == {}
    table.publish(staging, count)
    assert ids(local(redis_url), user=3) == rec.recommend(3)["item"].to_list()


def test_a_full_or_emptied_redis_is_an_error(redis_url):
    export(recommender(), redis_url)
    before, client = contents(redis_url), local(redis_url)
    connect(redis_url).config_set("maxmemory", 1)
    with pytest.raises(MatineeError, match="maxmemory"):
        export(recommender(1), redis_url)
    assert contents(redis_url) == before
    connect(redis_url).flushall()
    assert [client.get(path).status_code for path in ("/healthz", "/v1/recommendations")] == [503, 503]


def test_a_server_outlives_its_connections_to_redis(redis_url):
    export(recommender(), redis_url)
    with local(redis_url) as client:  # One event loop throughout, as in a worker.
        before = ids(client, user=3)
        assert connect(redis_url).client_kill_filter(_type="normal", skipme=True) > 0
        assert ids(client, user=3) == before


def test_what_is_not_a_table_is_never_replaced(redis_url, tmp_path):
    connect(redis_url).hset("matinee", "meta", "1")
    open_store(events := tmp_path / "events.sqlite").close()
    for place in (redis_url, events):
        with pytest.raises(MatineeError, match="other than a lookup table"):
            export(recommender(), place)
        with pytest.raises(MatineeError, match="holds no lookup table"):
            local(place)
    export(recommender(), f"{redis_url}?key=films")
    assert ids(local(f"{redis_url}?key=films"))
    assert contents(redis_url) == {"meta": 1}


@pytest.mark.parametrize("name", ["orders.csv", "orders.parquet", "orders.db"])
def test_a_file_is_replaced_only_if_it_is_empty_or_an_export(tmp_path, name):
    path, log = tmp_path / name, pl.DataFrame({"user": ["a"], "item": ["x"]})
    for write in (log.write_csv, log.write_parquet):
        write(path)
        before = path.read_bytes()
        with pytest.raises(MatineeError, match="other than a lookup table"):
            export(recommender(), path)
        assert path.read_bytes() == before
    path.write_bytes(b"")
    for titles in (True, False, True):
        before = path.read_bytes()
        export(recommender(), path, titles=titles)
        assert path.read_bytes() != before


def test_no_message_holds_the_password(redis_url, tmp_path, capsys):
    recommender().save(model := tmp_path / "movies.matinee")
    assert main(["export", str(model), redis_url]) == 0
    slips = [redis_url.replace(PASSWORD, PASSWORD + mark) for mark in ("x", "/x", "#x", "?x", "[x")]
    slips += [redis_url + "x", redis_url + "?nonsense=1", redis_url.replace("redis:", "ridis:")]
    for url in [*slips, redis_url.replace("://", ":/")]:
        assert main(["export", str(model), url]) == main(["serve", url, "--port", "0"]) == 2
    said = capsys.readouterr()
    assert "127.0.0.1" in said.err
    assert PASSWORD not in said.err + said.out


def test_an_evicting_redis_keeps_the_old_table_when_the_new_one_does_not_fit(redis_url):
    export(rec := recommender(), redis_url)
    before, client = contents(redis_url), connect(redis_url)
    client.config_set("maxmemory-policy", "allkeys-lru")
    client.config_set("maxmemory", client.info("memory")["used_memory"] + 800_000)
    export(rec, redis_url, 2)
    export(rec, redis_url)
    with pytest.raises(MatineeError, match="no room for a new table, so the old table stays"):
        export(rec, redis_url, 60)
    assert contents(redis_url) | {"meta": None} == before | {"meta": None}


@pytest.fixture
def cluster(tmp_path):
    """The URLs of two nodes, of which the second holds every slot."""
    with ExitStack() as stack:
        ports = [free_port() for _ in range(4)]
        for port, bus in (ports[:2], ports[2:]):
            settings = f"--bind 127.0.0.1 --port {port} --cluster-enabled yes --cluster-port {bus}"
            words = [program("redis-server"), *settings.split(), "--cluster-config-file", str(port), "--save", ""]
            stack.callback(stack.enter_context(subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.DEVNULL)).kill)
            wait_for(partial(is_listening, port))
        urls = [f"redis://127.0.0.1:{port}" for port in ports[::2]]
        nodes = list(map(connect, urls))
        nodes[1].execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        nodes[0].execute_command("CLUSTER", "MEET", "127.0.0.1", *ports[2:])
        wait_for(lambda: all("cluster_state:ok" in node.execute_command("CLUSTER", "INFO") for node in nodes))
        yield urls


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_a_cluster_takes_a_table_through_any_node(cluster):
    for key in ("matinee", "{shop}:lists"):
        export(recommender(1), url := f"{cluster[0]}?key={key}")
        export(rec := recommender(), url)
        [listed] = asyncio.run(RedisTable(url).fetch(["user:3"]))
        assert json.loads(listed) == rec.recommend(3).to_dicts()


def test_a_table_can_hold_reasons_and_repeats(tmp_path):
    export(rec := recommender(), path := str(tmp_path / "again.sqlite"), only_seen=True, why=True)
    table = contents(path)
    assert (table["user:3"], table["popular"]) == (rec.recommend(3, only_seen=True, why=True).to_dicts(), [])


@pytest.mark.parametrize("name", ["lists.sqlite", "lists.csv", "lists.parquet"])
def test_a_file_that_quotes_histories_is_private(tmp_path, name):
    rec, path = recommender(model="ease"), tmp_path / name
    path.touch()
    path.chmod(0o644)
    export(rec, path)
    assert path.stat().st_mode & 0o777 == 0o644
    with pytest.warns(matinee.MatineeWarning, match="for its owner alone"):
        export(rec, path, why=True)
    assert path.stat().st_mode & 0o777 == 0o600
