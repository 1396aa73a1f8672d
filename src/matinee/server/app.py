"""Putting a server together from a model or a lookup table."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from matinee.errors import MatineeError
from matinee.events.sqlite import EventStore
from matinee.export.layout import META, checked_meta
from matinee.export.redis_table import RedisTable, is_url
from matinee.export.sqlite_table import SqliteTable, is_sqlite
from matinee.recommender import Recommender, load
from matinee.server.api import Api
from matinee.server.following import Followed
from matinee.server.guard import Guard
from matinee.server.live import LiveModel
from matinee.server.metrics import Metrics
from matinee.server.model_routes import add_model_routes
from matinee.server.table_routes import add_table_routes

PathLike = str | os.PathLike[str]


def create_app(
    source: PathLike | Recommender,
    *,
    events: PathLike | None = None,
    token: str | None = None,
    hosts: Iterable[str] = (),
) -> Api:
    """A warm ASGI app for a model file, a `Recommender`, a SQLite lookup table or a `redis://` URL.

    `token` defaults to `MATINEE_TOKEN`. Without one, only this machine is served, unless the request is for one of
    `hosts`; name those only where your own app decides who may ask.
    """
    return Service.of(source, events).app(Guard(token or token_from_environment(), hosts), Metrics())


def token_from_environment() -> str | None:
    return os.environ.get("MATINEE_TOKEN", "").strip() or None


@dataclass(frozen=True)
class Service:
    """What to serve. It has an event store if it is a model, and none if it is a table."""

    source: Recommender | Path | str  # A string is a URL.
    events: Path | None

    @classmethod
    def of(cls, source: PathLike | Recommender, events: PathLike | None) -> "Service":
        if isinstance(source, Recommender):
            if events is None:
                raise MatineeError('name a file to keep feedback in, such as events="events.sqlite"')
            return cls(source, Path(events))
        if is_url(source) or is_sqlite(source):
            if events is not None:
                raise MatineeError("a lookup table takes no feedback; drop --events, or serve the model")
            return cls(str(source) if is_url(source) else Path(source), None)
        path = Path(source)
        return cls(path, path.parent / f"{path.stem}.events.sqlite" if events is None else Path(events))

    def check(self) -> None:
        """Fail as `app` would, without waiting to get warm."""
        if isinstance(self.source, str):
            _redis(self.source)
        elif isinstance(self.source, Path):
            (SqliteTable if self.events is None else load)(self.source.expanduser())
        if self.events is not None:
            EventStore(self.events).close()

    def app(self, guard: Guard, metrics: Metrics, *, resume: bool = False) -> Api:
        api = Api(guard, metrics)
        if isinstance(self.source, str):
            table = _redis(self.source)
            add_table_routes(api, lambda: table)
        elif self.events is None:
            assert isinstance(self.source, Path)
            tables = Followed(self.source, SqliteTable, resume=resume).watched(metrics.count_reload)
            add_table_routes(api, lambda: tables.value)
        elif isinstance(self.source, Recommender):
            live = LiveModel(self.source, EventStore(self.events))
            add_model_routes(api, lambda: live)
        else:
            opener = partial(LiveModel, store=EventStore(self.events))
            models = Followed(self.source, opener, resume=resume).watched(metrics.count_reload)
            add_model_routes(api, lambda: models.value)
        return api


def _redis(url: str) -> RedisTable:
    table = RedisTable(url)
    checked_meta(table.get([META])[0], table)
    return table
