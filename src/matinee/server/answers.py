"""The questions other than one person's list, from a checked request to its answer. They run on threads."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from xxhash import xxh3_64_hexdigest

from matinee import progress
from matinee.data.feedback import Feedback
from matinee.data.histories import Histories
from matinee.errors import NotFoundError, StorageError
from matinee.online.stats import online_stats
from matinee.query.answer import Answer
from matinee.recommender import Recommender
from matinee.server import schemas
from matinee.server.deployment import Deployment
from matinee.server.lists import STORE_DOWN
from matinee.server.presenting import DISPLAY_TITLE, Json, Notes, columns_of, history_of, options_of, rows_of

A = TypeVar("A")
FACET_VALUES = 40  # The most that `info` lists for one column.
RANGE_DEVIATIONS = 1.28  # Four in five of a normal distribution lie within so many standard deviations.
FILM_COLUMNS = {"director", "directors", "cast", "imdb", "imdbid", "tmdbid"}
FILM_GENRES = {"comedy", "drama", "action", "thriller", "documentary", "animation"}


def _with_notes(answer: Callable[[Deployment, A], Json]) -> Callable[[Deployment, A], Json]:
    @wraps(answer)
    def noted(site: Deployment, ask: A) -> Json:
        with progress.listening(notes := Notes()):
            return notes.beside(answer(site, ask))

    return noted


@_with_notes
def group(site: Deployment, ask: schemas.AskGroup) -> Json:
    members = [schemas.Member.model_validate({"user": one}) if isinstance(one, str) else one for one in ask.members]
    users = [one.user for one in members]
    rec, people = (model := site.model_for(users[0])).read(users)
    if model.live.is_degraded and any(users):
        progress.warn(STORE_DOWN)
    names = [one.name or one.user or f"person {at + 1}" for at, one in enumerate(members)]
    query = rec.answers.query(n=ask.n, **options_of(ask))
    histories = [history_of(rec, person, one) for one, person in zip(members, people, strict=True)]
    for name, history in zip(names, histories, strict=True):
        if not len(history.items):
            progress.warn(f'nothing is known of "{name}", so the list takes no account of them')
    return {"items": rows_of(rec.answers.group(query, histories, names), ask.columns)}


@_with_notes
def similar(site: Deployment, ask: schemas.AskSimilar) -> Json:
    rec, _ = site.model_for().read()
    query = rec.answers.query(n=ask.n, **options_of(ask))
    return {"items": rows_of(rec.answers.similar(ask.item, query, ask.include_self), ask.columns)}


@_with_notes
def search(site: Deployment, ask: schemas.AskSearch) -> Json:
    rec, _ = site.model_for().read()
    return {"items": rows_of(rec.answers.search(ask.q, ask.n, where=ask.where), ask.columns)}


def look_up(site: Deployment, ask: schemas.AskItems) -> Json:
    catalog = site.model_for().read()[0].data.items
    found = [at for item in dict.fromkeys(ask.items) if (at := catalog.position(item)) is not None]
    return {"items": rows_of(Answer(catalog, found, {}), ask.columns)}


def _pair(site: Deployment, ask: schemas.AskItem | schemas.AskItemWithHistory) -> tuple[Recommender, int, Histories]:
    """An item that is on offer, and a person."""
    rec, (person,) = (model := site.model_for(ask.user)).read([ask.user])
    if ask.user and person.user is None and model.live.is_degraded:
        raise StorageError("the event store is down, so nothing is known of the user")
    if not rec.answers.allowed()[position := rec.finder.find(ask.item)]:
        raise NotFoundError(f'"{ask.item}" is not on offer')
    return rec, position, history_of(rec, person, ask)


def prediction(site: Deployment, ask: schemas.AskItem) -> Json:
    rec, position, history = _pair(site, ask)
    with progress.listening(Notes()):
        return {"user": ask.user, **rec.answers.predictions(rec.data.items.ids[position], history).rows()[0]}


@_with_notes
def details(site: Deployment, ask: schemas.AskItem | schemas.AskItemWithHistory) -> Json:
    rec, position, history = _pair(site, ask)
    catalog, item = rec.data.items, rec.data.items.ids[position]
    names = [name for name, kind in catalog.kinds.items() if kind != "vector"]
    found: Json = {
        **catalog.label(position),
        DISPLAY_TITLE: catalog.name_of(position),
        "columns": {name: value for name, (value,) in columns_of(catalog, names, [position]).items()},
        "seen": position in history.items[history.column("seen")],
    }
    if len((others := history.where(history.items != position)).items):  # As if they had yet to see it.
        if rec.data.feedback.is_rated and not rec.predictor.predicts_chance:
            found["prediction"] = _with_range(rec.answers.predictions(item, others).rows()[0], rec.data.feedback)
        query = rec.answers.query(None, 1, history=others, among=item, why=True)
        found["reason"] = next(iter(rec.answers.list_for(query).columns["reason"]), None)
    return found


def _with_range(predicted: Json, scale: Feedback) -> Json:
    """Only some models tell how sure they are."""
    value = predicted["prediction"]
    if (margin := RANGE_DEVIATIONS * predicted.get("uncertainty", 0)) == 0:
        return {"value": value}
    return {"value": value, "low": max(value - margin, scale.low), "high": min(value + margin, scale.high)}


def info(site: Deployment, ask: schemas.AskInfo) -> Json:
    rec, (person,) = site.model_for(ask.user).read([ask.user])
    catalog, offered = rec.data.items, rec.answers.allowed()
    values: dict[str, list[str]] = {}
    for name, kind in catalog.kinds.items():
        if kind in ("list", "category"):
            column = catalog.table[name].filter(offered).alias("value")
            counts = (column.explode() if kind == "list" else column).drop_nulls().value_counts()
            values[name] = counts.sort("count", "value", descending=[True, False])["value"][:FACET_VALUES].to_list()
    labels = catalog.table.select(name for name in ("id", "title") if name in catalog.table.columns).sort("id")
    found = rec.info() | {
        "values": values,
        "catalog": {"id": xxh3_64_hexdigest(labels.write_csv().encode())},
        "films": _holds_films(values, list(catalog.kinds)),
        "repeats": rec.ranker.facts.log.are_repeated,
        "posters": site.rules.posters,
        "where": site.rules.where,
    }
    return found if ask.user is None else found | {"user_known": bool(len(person.history.items))}


def _holds_films(values: dict[str, list[str]], columns: list[str]) -> bool:
    """A guess, which only chooses the page's words."""
    has_genres = any(len(FILM_GENRES.intersection(map(str.lower, some))) >= 3 for some in values.values())
    return has_genres or any(name.lower().replace("_", "") in FILM_COLUMNS for name in columns)


def stats(site: Deployment) -> Json:
    site.flush()
    return online_stats(site.store)


def examples(site: Deployment) -> dict[str, Any]:
    """For the OpenAPI document, which needs no token, and so never names a user."""
    rec, _ = site.model_for().read()
    label = rec.data.items.label(int(rec.answers.allowed().argmax()))
    return {schemas.AN_ITEM: label["item"], schemas.A_TITLE: label.get("title") or label["item"]}
