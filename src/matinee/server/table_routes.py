"""The routes of a server that has only a lookup table."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Query
from fastapi.responses import RedirectResponse
from pydantic_core import from_json

from matinee.data.ids import as_id
from matinee.errors import MatineeError, NotFoundError, StorageError
from matinee.export.layout import ITEM, META, POPULAR, USER, Table, checked_meta
from matinee.server import replies, schemas
from matinee.server.api import Api
from matinee.server.work import Batcher

Text = str | bytes


def add_table_routes(api: Api, table: Callable[[], Table]) -> None:
    """`table` gives the one in service."""
    api.add_route("/", lambda _: RedirectResponse("docs"), include_in_schema=False)

    def examples() -> dict[str, str]:
        popular = from_json(table().get([POPULAR])[0] or "[]")
        return {schemas.AN_ITEM: popular[0]["item"] if popular else ""}

    api.examples = examples

    async def look_up(keys: list[str]) -> list[tuple[Text | None, Text]]:
        """Each key's value, and beside it the popular list of the same export."""
        popular, *values = await table().fetch([POPULAR, *keys])
        if popular is None:
            raise StorageError("the lookup table is gone; export it again")
        return [(value, popular) for value in values]

    batcher = Batcher(look_up)

    async def find(prefix: str, given: str) -> tuple[Text | None, Text]:
        found = await batcher.ask(prefix + given)
        return await batcher.ask(prefix + tidy) if found[0] is None and (tidy := as_id(given)) != given else found

    @api.direct("/v1/recommendations", replies.Listing)
    async def recommend(ask: Annotated[schemas.UserLookup, Query()]) -> dict[str, Any]:
        """Look up a user's list. It is no longer than the table's lists."""
        own, popular = await find(USER, ask.user or "")
        return {"items": from_json(own or popular)[: ask.n]}

    @api.direct("/v1/similar", replies.Listing)
    async def similar(ask: Annotated[schemas.ItemLookup, Query()]) -> dict[str, Any]:
        """Look up the items most like an item, which is given by id."""
        neighbors, _ = await find(ITEM, ask.item)
        if neighbors is None:
            raise NotFoundError(f'the table has no item with the id "{ask.item}"; titles need a model')
        return {"items": from_json(neighbors)[: ask.n]}

    @api.direct("/healthz", replies.Health)
    async def health(ask: Annotated[schemas.Anything, Query()]) -> dict[str, Any]:
        """Whether the table can be read."""
        try:
            checked_meta((await batcher.ask(META))[0], "the store")
        except MatineeError as error:
            raise StorageError("the lookup table cannot be read") from error
        return {"status": "ok"}
