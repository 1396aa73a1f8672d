"""All that one worker serves from: its models, how users are divided between them, and their one event store."""

import atexit
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from weakref import WeakMethod

from matinee import progress
from matinee.data.ids import as_id
from matinee.errors import MatineeError, StorageError, check_whole
from matinee.events import EventStore
from matinee.events.lists import KEEP
from matinee.online.adjusting import ItemCounts
from matinee.online.list_log import ListLog
from matinee.online.split import Split
from matinee.ranking.query import check_share
from matinee.recommender import Recommender, load
from matinee.server.following import DeclinedError, Followed, is_private_copy
from matinee.server.metrics import Metrics
from matinee.server.served import ServedModel
from matinee.server.work import repeat

FLUSH_SECONDS, COUNTS_SECONDS = 0.2, 2
Source = Path | Recommender
log = logging.getLogger("matinee.server")


@dataclass(frozen=True)
class Rules:
    """The options of `matinee serve` that shape its answers."""

    where: tuple[str, ...] = ()
    split: tuple[float, ...] | None = None
    explore: float = 0.0
    posters: str | None = None
    keep_lists: int = KEEP

    def __post_init__(self) -> None:
        check_share("explore", self.explore)
        check_whole("keep_lists", self.keep_lists, 1)

    def check(self, rec: Recommender) -> None:
        rec.answers.allowed(self.where)
        if self.posters and self.posters not in (columns := rec.data.items.kinds):
            raise MatineeError(f'--posters: there is no column "{self.posters}" among {", ".join(columns) or "none"}')


def names_of(sources: Sequence[Source]) -> list[str]:
    """A file's name without its folder, which may differ between replicas."""
    names: list[str] = []
    for source in sources:
        name = source.stem if isinstance(source, Path) else source.model.name
        names.append(f"{name} ({len(names) + 1})" if name in names else name)
    return names


class Deployment:
    def __init__(
        self, sources: Sequence[Source], store: EventStore, rules: Rules, metrics: Metrics, versions: Mapping[Path, str]
    ) -> None:
        """`versions` are those that the files had when the server started."""
        self.store, self.rules, self.metrics = store, rules, metrics
        self.split = Split(names_of(sources), rules.split)
        self._models: list[Callable[[], ServedModel]] = []
        for name, source in zip(self.split.names, sources, strict=True):
            if isinstance(source, Path):
                followed = Followed(source, partial(_opened, name, store, rules), metrics, versions.get(source))
                self._models.append(partial(getattr, followed, "value"))
            else:
                self._models.append(partial(lambda model: model, _served(name, store, rules, source)))
        self.log = ListLog(store, rules.keep_lists)
        self.item_counts: ItemCounts = {}
        self.follow_counts()
        repeat(self.flush, FLUSH_SECONDS)
        repeat(self.follow_counts, COUNTS_SECONDS)
        atexit.register(_call_if_alive, WeakMethod(self.flush))

    @property
    def models(self) -> list[ServedModel]:
        return [model() for model in self._models]

    def model_for(self, user: str | None = None) -> ServedModel:
        """The one in service. A request keeps to the one that it started with."""
        return self._models[self.split.arm(user and as_id(user))]()

    def flush(self) -> None:
        with suppress(StorageError):
            if written := self.log.flush():
                self.metrics.lists_logged.inc(written)

    def follow_counts(self) -> None:
        with suppress(StorageError):
            if (counts := self.store.item_counts()) != self.item_counts:
                self.item_counts = counts
                self.log.tried.update(counts)


def _call_if_alive(reference: "WeakMethod[Callable[[], None]]") -> None:
    if method := reference():
        method()


def _served(name: str, store: EventStore, rules: Rules, rec: Recommender) -> ServedModel:
    with progress.listening(said := progress.Collector()):
        rules.check((model := ServedModel(name, rec, store, rules.where)).live.rec)
    for warning in said.warnings:
        log.warning("%s: %s.", name, warning)
    return model


def _opened(name: str, store: EventStore, rules: Rules, path: Path, in_service: ServedModel | None) -> ServedModel:
    rec = load(path, mapped=is_private_copy(path))
    if in_service and 2 * (users := rec.info()["users"]) < in_service.fitted_users:
        raise DeclinedError(
            f"declined the new one, which has {users:,} users in place of {in_service.fitted_users:,}; "
            "if that is meant, restart the server"
        )
    return _served(name, store, rules, rec)
