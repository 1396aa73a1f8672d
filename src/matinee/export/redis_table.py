"""A lookup table in one hash of Redis or Valkey. It is filled under a staging name, then renamed."""

import asyncio
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import chain
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from matinee.errors import MatineeError, StorageError
from matinee.export.layout import META, Entries, is_meta

DEFAULT_KEY = "matinee"
STAGING_SECONDS = 3600  # What a killed export wrote expires this long after its last write.
FIELDS_AT_ONCE = 500  # Redis serves nobody else during a command.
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
        self._failure = redis.RedisError
        try:
            parts = urlsplit(url)
            # A password with a bare / ? or # spills into the parts that messages show.
            if "@" in parts.path + parts.query + parts.fragment or parts.scheme not in ("redis", "rediss"):
                raise ValueError
            options = dict(parse_qsl(parts.query))
            self.key = options.pop("key", DEFAULT_KEY)
            self._place = f"{parts.scheme}://{parts.hostname}:{parts.port or 6379}/{int(parts.path[1:] or 0)}"
            plain = parts._replace(query=urlencode(options)).geturl()
            self._client: Any = redis.Redis.from_url(plain, **CONNECTIONS)
            # Connections belong to the event loop that opened them.
            self._client_on: Any = lru_cache(8)(lambda _: redis.asyncio.Redis.from_url(plain, **CONNECTIONS))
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
        except self._failure as error:
            # A pipeline's error quotes the command, and a server without HELLO quotes its arguments.
            reason = str(error).rpartition("caused error: ")[2].partition(", with args")[0]
            raise StorageError(f"cannot use {self}: {reason}") from None

    def get(self, keys: Sequence[str]) -> list[str | bytes | None]:
        with self._reporting():
            values: list[str | bytes | None] = self._client.hmget(self.key, keys)
        return values

    async def fetch(self, keys: Sequence[str]) -> list[str | bytes | None]:
        with self._reporting():
            values: list[str | bytes | None] = await self._client_on(asyncio.get_running_loop()).hmget(self.key, keys)
        return values

    def new_staging(self) -> str:
        """A name to write under, once it is clear that publishing would replace nothing but a table."""
        with self._reporting():
            kind = self._client.type(self.key)
            if kind != b"none" and not (kind == b"hash" and is_meta(self._client.hget(self.key, META))):
                raise MatineeError(f"{self} holds something other than a lookup table; choose another with ?key=NAME")
        return f"{self.key}:staging:{secrets.token_hex(8)}"

    def write(self, staging: str, entries: Entries) -> int:
        """Add entries under a staging name, and return how many were given. Writing one twice does no harm."""
        with self._reporting():
            for start in range(0, len(entries), FIELDS_AT_ONCE):
                fields = list(chain.from_iterable(entries[start : start + FIELDS_AT_ONCE]))
                self._client.pipeline().hset(staging, items=fields).expire(staging, STAGING_SECONDS).execute()
        return len(entries)

    def publish(self, staging: str, count: int) -> None:
        """Replace the table in one step, if all `count` entries are there."""
        with self._reporting(), self._client.pipeline() as step:
            step.watch(staging)
            if (found := step.hlen(staging)) != count or not count:
                raise MatineeError(f"{self} kept {found:,} of {count:,} entries, so the old table stays; is it full?")
            step.multi()
            step.unlink(self.key)  # RENAME alone would make everyone wait while it frees the old table.
            step.rename(staging, self.key).persist(self.key).execute()

    def discard(self, staging: str) -> None:
        with suppress(self._failure):  # It will expire anyway.
            self._client.unlink(staging)

    def replace(self, batches: Iterable[Entries]) -> None:
        staging = self.new_staging()
        try:
            self.publish(staging, sum(self.write(staging, batch) for batch in batches))
        except BaseException:
            self.discard(staging)
            raise
