"""A real PostgreSQL for tests, on loopback. Import the fixtures `postgres` and `location` where they are needed."""

import atexit
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest

PASSWORD = "swordfish-9"


class Postgres:
    """It refuses to run as root, so then it runs as `nobody`."""

    def __init__(self, programs):
        self.programs, self.folder = programs, Path(tempfile.mkdtemp(prefix="matinee-postgres-"))
        self.account = {"user": "nobody", "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
        (self.folder / "password").write_text(PASSWORD)
        if self.account:
            shutil.chown(self.folder, "nobody")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        atexit.register(self._remove)
        self._run("initdb", "--no-sync", "-U", "matinee", "--pwfile", "password", "-A", "password", "-E", "UTF8")
        self.start()

    def _run(self, program, *arguments, check=True):
        command = [self.programs / program, "-D", "data", *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **self.account)
        assert not (check and done.returncode), done.stdout + done.stderr

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c shared_buffers=16MB -c fsync=off"
        self._run("pg_ctl", "-w", "-l", "log", "-o", options, "start")

    def stop(self):
        """As in a crash, without a checkpoint."""
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def freeze(self, url, frozen=True):
        """Halt, or resume, the processes that serve a database's connections. Its port stays open."""
        if frozen:
            with self._connect() as db:
                query = "SELECT pid FROM pg_stat_activity WHERE datname = %s"
                self._frozen = db.execute(query, [url.rpartition("/")[2]]).fetchall()
        for (pid,) in self._frozen:
            os.kill(pid, signal.SIGSTOP if frozen else signal.SIGCONT)

    def _address(self, database):
        return f"postgresql://matinee:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def _connect(self):
        import psycopg

        return psycopg.connect(self._address("postgres"), autocommit=True)

    def url(self, like="/template1"):
        """Of a new database, which is empty, or a copy of the one at another URL."""
        name = f"test_{secrets.token_hex(4)}"
        with self._connect() as db:
            db.execute(f"CREATE DATABASE {name} TEMPLATE {like.rpartition('/')[2]}")
        return self._address(name)

    def _remove(self):
        self._run("pg_ctl", "-w", "-m", "immediate", "stop", check=False)
        shutil.rmtree(self.folder)


@cache
def _started():
    pytest.importorskip("psycopg")
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), reverse=True), shutil.which("pg_ctl")]
    if not found[0]:
        pytest.skip("PostgreSQL is not installed")
    return Postgres(Path(found[0]).parent)


@pytest.fixture
def postgres():
    """One server for all the tests of a process. Whoever stops it starts it again."""
    return _started()


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """Where to make an event store, on each database in turn."""
    return str(tmp_path / "events.sqlite") if request.param == "sqlite" else _started().url()
