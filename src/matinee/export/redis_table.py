"""A lookup table in one hash of Redis or Valkey. It is filled under a staging name, then renamed."""

import asyncio
import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import chain
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode, urlsplit

from matinee.errors import MatineeError, StorageError
from matinee.export.layout import META, Entries, is_meta

T = TypeVar("T")

DEFAULT_KEY = "matinee"
STAGING_SECONDS = 3600  # What a killed export wrote expires this long after its last write.
FIELDS_AT_ONCE = 500  # Redis serves nobody else during a command.
FULL = 0.85  # The share of a server's memory that the two tables may take. It evicts at 1, and sizes are estimates.
SAMPLES = 200  # The fields from which Redis estimates a table's size.
MOVES = 3  # How often a cluster may send a command on to another node.
CONNECTIONS: dict[str, Any] = {"socket_connect_timeout": 5, "socket_timeout": 10, "max_connections": 1024}


def is_url(destination: object) -> bool:
    """A mistyped one counts too, or a message about a missing file would show its password."""
    return isinstance(destination, str) and ("://" in destination or destination.startswith(("redis:", "rediss:")))


class RedisTable:
    """The table at `redis://[[user]:password@]host[:port][/db][?key=matinee]`. `str` gives it without the password.

    Any number of processes may `write` under one staging name, before one of them calls `publish`.
    """

    def __init__(self, url: str) -> None:
        try:
            import redis.asyncio
        except ImportError:
            raise MatineeError("Redis needs its client; run pip install redis hiredis") from None
        self._redis: Any = redis
        try:
            parts = urlsplit(url)
            # A password with a bare / ? or # spills into the parts that messages show.
            if "@" in parts.path + parts.query + parts.fragment or parts.scheme not in ("redis", "rediss"):
                raise ValueError
            options = dict(parse_qsl(parts.query))
            self.key = options.pop("key", DEFAULT_KEY)
            self._place = f"{parts.scheme}://{parts.hostname}:{parts.port or 6379}/{int(parts.path[1:] or 0)}"
            self._parts = parts._replace(query=urlencode(options))
            self._connect()
            self._client.connection_pool.connection_class(**self._client.connection_pool.connection_kwargs)
        except (ValueError, TypeError, redis.RedisError):
            form = "redis://[[USER]:PASSWORD@]HOST[:PORT][/DB][?key=NAME]"
            raise MatineeError(f"the URL is not of the form {form}; percent-encode the password") from None

    def __str__(self) -> str:
        return f"{self._place}?key={self.key}"

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except self._redis.RedisError as error:
            # A pipeline's error quotes the command, and a server without HELLO quotes its arguments.
            reason = str(error).rpartition("caused error: ")[2].partition(", with args")[0]
            raise StorageError(f"cannot use {self}: {reason}") from None

    def _connect(self) -> None:
        url, redis = self._parts.geturl(), self._redis
        self._client: Any = redis.Redis.from_url(url, **CONNECTIONS)
        # Connections belong to the event loop that opened them.
        self._client_on: Any = lru_cache(8)(lambda _: redis.asyncio.Redis.from_url(url, **CONNECTIONS))

    def _follow(self, moved: Any) -> None:
        """In a cluster the table lives on one node, which any other node names."""
        login, mark, _ = self._parts.netloc.rpartition("@")
        host = str(moved.host or self._parts.hostname)
        self._parts = self._parts._replace(netloc=f"{login}{mark}{f'[{host}]' if ':' in host else host}:{moved.port}")
        self._connect()

    def _at_its_node(self, command: Callable[[], T]) -> T:
        with self._reporting():
            for _ in range(MOVES):
                try:
                    return command()
                except self._redis.exceptions.MovedError as moved:
                    self._follow(moved)
            return command()

    def get(self, keys: Sequence[str]) -> list[str | bytes | None]:
        values: list[str | bytes | None] = self._at_its_node(lambda: self._client.hmget(self.key, keys))
        return values

    async def fetch(self, keys: Sequence[str]) -> list[str | bytes | None]:
        with self._reporting(), suppress(self._redis.exceptions.MovedError):
            values: list[str | bytes | None] = await self._client_on(asyncio.get_running_loop()).hmget(self.key, keys)
            return values
        return await asyncio.to_thread(self.get, keys)

    def new_staging(self) -> str:
        """A name to write under, once it is clear that publishing would replace nothing but a table."""
        kind = self._at_its_node(lambda: self._client.type(self.key))
        if kind != b"none" and not (kind == b"hash" and is_meta(self.get([META])[0])):
            raise MatineeError(f"{self} holds something other than a lookup table; choose another with ?key=NAME")
        # A cluster places a key by what it has in braces, and renames only within one place.
        beside = self.key if re.match(r"[^{]*\{[^}]+\}", self.key) else f"{{{self.key}}}"
        return f"{beside}:staging:{secrets.token_hex(8)}"

    def write(self, staging: str, entries: Entries) -> int:
        """Add entries under a staging name, and return how many were given. Writing one twice does no harm."""
        self._at_its_node(lambda: self._client.exists(staging))
        with self._reporting():
            room = self._room()
            for start in range(0, len(entries), FIELDS_AT_ONCE):
                fields = list(chain.from_iterable(entries[start : start + FIELDS_AT_ONCE]))
                if room is not None:
                    self._check_room(staging, room - 3 * sum(map(len, fields)))  # Sent, queued and stored.
                self._client.pipeline().hset(staging, items=fields).expire(staging, STAGING_SECONDS).execute()
        return len(entries)

    def _room(self) -> float | None:
        """The bytes that both tables may take, on a server that would evict one of them rather than refuse a write."""
        try:
            memory = self._client.info("memory")
        except self._redis.exceptions.NoPermissionError:
            return None
        if not (memory.get("maxmemory") and memory["maxmemory_policy"].startswith("allkeys")):
            return None
        return float(FULL * memory["maxmemory"] - memory["used_memory_overhead"])

    def _check_room(self, staging: str, room: float) -> None:
        """Touching the old table leaves other keys to be evicted first."""
        step = self._client.pipeline(transaction=False).touch(self.key)
        sizes = step.memory_usage(self.key, SAMPLES).memory_usage(staging, SAMPLES).execute()[1:]
        if sum(size or 0 for size in sizes) > room:
            raise StorageError(f"{self} has no room for a new table, {self._outcome()}; raise its maxmemory")

    def _outcome(self) -> str:
        return "so the old table stays" if self._client.exists(self.key) else "and it holds no table now"

    def publish(self, staging: str, count: int) -> None:
        """Replace the table in one step, if all `count` entries are there."""
        with self._reporting(), self._client.pipeline() as step:
            step.watch(staging)
            if (found := step.hlen(staging)) != count or not count:
                raise MatineeError(f"{self} kept {found:,} of {count:,} entries, {self._outcome()}; is it full?")
            step.multi()
            step.unlink(self.key)  # RENAME alone would make everyone wait while it frees the old table.
            step.rename(staging, self.key).persist(self.key).execute()

    def discard(self, staging: str) -> None:
        with suppress(self._redis.RedisError):  # It will expire anyway.
            self._client.unlink(staging)

    def replace(self, batches: Iterable[Entries]) -> None:
        staging = self.new_staging()
        try:
            self.publish(staging, sum(self.write(staging, batch) for batch in batches))
        except BaseException:
            self.discard(staging)
            raise
