"""The routes that tell a server something. Each answers only once its change is on disk."""

from typing import Annotated

from fastapi import Body, Query, Response

from matinee.data.ids import as_id
from matinee.events.records import Record
from matinee.server import replies, schemas
from matinee.server.api import Api, reply
from matinee.server.deployment import Deployment
from matinee.server.presenting import Json
from matinee.server.work import WRITERS, on

NOT_SCRUBBED = "another program is reading the event store; the user's bytes are overwritten once it has finished"


def add_change_routes(api: Api, site: Deployment) -> None:
    @api.post("/v1/feedback", response_model=replies.Receipt)
    async def add_feedback(given: Annotated[schemas.Feedbacks, Body()]) -> Response:
        """Store one event or a list of them, all or none."""
        records = [Record(**dict(one)) for one in (given if isinstance(given, list) else [given])]
        live = site.model_for().live
        stored, duplicates, unknown = await on(WRITERS, live.add_feedback, records)
        if stored:
            site.metrics.events_stored.inc(stored)
            site.log.add_feedback(records, live.rec.data.feedback)
        return reply({"stored": stored, "duplicates": duplicates, **({"unknown": unknown} if unknown else {})})

    @api.direct("/v1/feedback", replies.Retracted, "DELETE")
    async def retract_feedback(ask: Annotated[schemas.OfPair, Query()]) -> Json:
        """Take back all that a user has said of one item."""
        return dict(ask) | {"events": await on(WRITERS, site.model_for(ask.user).live.retract, ask.user, ask.item)}

    @api.put("/v1/items")
    async def put_items(given: Annotated[schemas.CatalogRows, Body()]) -> replies.ItemsReceipt:
        """Add one item or a list of them, or change some of their columns."""
        rows = [row.model_dump() for row in (given if isinstance(given, list) else [given])]
        # The next fit's catalog file is compared with that of the model that takes the change.
        latest = max((model.live for model in reversed(site.models)), key=lambda live: live.mark)
        return replies.ItemsReceipt(stored=len(rows), unknown=await on(WRITERS, latest.put_items, rows))

    @api.direct("/v1/items", replies.Removed, "DELETE")
    async def remove_item(ask: Annotated[schemas.OfItem, Query()]) -> Json:
        """Take an item out of every answer, until it is PUT again."""
        return {"item": await on(WRITERS, _remove, site, ask.item)}

    @api.post("/v1/users/merge", response_model=replies.Merged)
    async def merge_users(ask: schemas.Merge) -> Response:
        """Give a guest's events to their account."""
        moved = await on(WRITERS, site.model_for().live.merge, ask.guest, ask.into)
        return reply({"from": ask.guest, "into": ask.into, "events": moved})

    @api.direct("/v1/users", replies.Erased, "DELETE")
    async def erase_user(ask: Annotated[schemas.OfUser, Query()]) -> Json:
        """Erase a user's events and lists, stop serving their stored history, and keep it out of later fits."""
        return await on(WRITERS, _erase, site, ask.user)


def _remove(site: Deployment, item: str) -> str:
    """The item may be one that only the later model of a split has."""
    lives = [model.live for model in site.models]
    return next((live for live in lives if as_id(item) in live.rec.data.items.index), lives[0]).remove_item(item)


def _erase(site: Deployment, user: str) -> Json:
    first, *others = (model.live for model in site.models)
    is_known_elsewhere = any(other.knows(user) for other in others)
    events, is_known, is_scrubbed = first.erase(user)
    site.log.forget(as_id(user))
    answer = {"user": user, "events": events, "erased": is_known or is_known_elsewhere}
    return answer if is_scrubbed else answer | {"notes": [NOT_SCRUBBED]}
