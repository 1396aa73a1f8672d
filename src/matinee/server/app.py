"""Putting a server together from models or a lookup table."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from starlette.routing import Route

from matinee.errors import MatineeError
from matinee.events import open_store
from matinee.export.layout import META, checked_meta
from matinee.export.redis_table import RedisTable, is_url
from matinee.export.sqlite_table import SqliteTable, is_sqlite
from matinee.live import LiveModel, find_store
from matinee.live.finding import NONE
from matinee.online.split import Split
from matinee.query.items import several
from matinee.recommender import Recommender, load
from matinee.server import answers
from matinee.server.api import Api
from matinee.server.change_routes import add_change_routes
from matinee.server.deployment import Deployment, Rules, Source, names_of
from matinee.server.following import Followed, version_of
from matinee.server.guard import Guard
from matinee.server.question_routes import add_question_routes
from matinee.server.table_routes import add_table_routes

PathLike = str | os.PathLike[str]


def create_app(
    source: PathLike | Recommender | Sequence[PathLike | Recommender],
    *,
    events: PathLike | None = None,
    token: str | None = None,
    hosts: Iterable[str] = (),
    where: Iterable[str] | str = (),
    split: Sequence[float] | None = None,
    explore: float = 0.0,
    posters: str | None = None,
) -> Api:
    """A warm ASGI app for a model file or `Recommender`, a list of those, a SQLite lookup table or a `redis://` URL.

    `token` defaults to `MATINEE_TOKEN`. Without one, only this machine is served, unless the request is for one of
    `hosts`; name those only where your own app decides who may ask. The other options are those of `matinee serve`.
    """
    rules = Rules(tuple(several(where)), None if split is None else tuple(split), explore, posters)
    sources = [source] if isinstance(source, str | os.PathLike | Recommender) else source
    return service_of(sources, events, rules).app(Guard(token or token_from_environment(), hosts))


def token_from_environment() -> str | None:
    return os.environ.get("MATINEE_TOKEN", "").strip() or None


def service_of(
    given: Sequence[PathLike | Recommender], events: PathLike | None, rules: Rules
) -> "ModelService | TableService":
    if not given:
        raise MatineeError("give a model or a lookup table to serve")
    if tables := [one for one in given if not isinstance(one, Recommender) and (is_url(one) or is_sqlite(one))]:
        if events is not None:
            raise MatineeError("a lookup table takes no feedback; drop --events, or serve the model")
        if len(given) > 1 or rules != Rules():
            raise MatineeError("a lookup table is served alone, as it was exported; drop the rest, or serve the model")
        return TableService(str(tables[0]) if is_url(tables[0]) else Path(tables[0]))
    first, *_ = sources = [one if isinstance(one, Recommender) else Path(one) for one in given]
    Split(names_of(sources), rules.split)
    location = None if events is None else os.fspath(events)
    if isinstance(first, Path):
        location = find_store(first, load(first.expanduser()).data, location)
    if location is None or location == NONE:
        raise MatineeError('a server needs an event store; name one to keep feedback in, such as "events.sqlite"')
    return ModelService(sources, location, rules)


@dataclass(frozen=True)
class ModelService:
    """What each worker makes its app from."""

    sources: list[Source]
    events: str = field(repr=False)  # A URL may hold a password.
    rules: Rules
    versions: Mapping[Path, str] = field(default_factory=dict)

    def checked(self) -> "ModelService":
        """Fail as `app` would, without waiting to get warm, and note which files were found good."""
        versions = {one: version_of(one) for one in self.sources if isinstance(one, Path)}
        recs = [load(one.expanduser()) if isinstance(one, Path) else one for one in self.sources]
        with closing(open_store(self.events)) as store:
            for rec in recs:
                self.rules.check(LiveModel(rec, store).read([])[0])
        return replace(self, versions=versions)

    def app(self, guard: Guard) -> Api:
        api = Api(guard, has_posters=bool(self.rules.posters))
        site = Deployment(self.sources, open_store(self.events), self.rules, api.metrics, self.versions)
        api.page("/", "index.html")
        api.examples = partial(answers.examples, site)
        add_question_routes(api, site)
        add_change_routes(api, site)
        return _measured(api)


@dataclass(frozen=True)
class TableService:
    source: Path | str = field(repr=False)  # A string is a URL.
    version: str | None = None

    def checked(self) -> "TableService":
        if isinstance(self.source, str):
            _redis(self.source)
            return self
        version = version_of(self.source)
        SqliteTable(self.source.expanduser())
        return replace(self, version=version)

    def app(self, guard: Guard) -> Api:
        api = Api(guard)
        if isinstance(self.source, str):
            table = _redis(self.source)
            add_table_routes(api, lambda: table)
        else:
            tables = Followed[SqliteTable](self.source, lambda path, _: SqliteTable(path), api.metrics, self.version)
            add_table_routes(api, lambda: tables.value)
        return _measured(api)


def _measured(api: Api) -> Api:
    paths = (route.path for route in api.routes if isinstance(route, Route))
    api.metrics.declare(path for path in paths if path.startswith(("/v1/", "/healthz", "/metrics")))
    return api


def _redis(url: str) -> RedisTable:
    table = RedisTable(url)
    checked_meta(table.get([META])[0], table)
    return table
