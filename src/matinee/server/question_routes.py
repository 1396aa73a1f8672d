"""The routes that ask a model."""

from typing import Annotated, Any

from fastapi import Query, Request, Response

from matinee.server import answers, lists, replies, schemas, uploads
from matinee.server.api import Api, reply
from matinee.server.deployment import Deployment
from matinee.server.presenting import Json
from matinee.server.work import READERS, REPORTER, Batcher, on

UPLOAD = {"required": True, "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


def add_question_routes(api: Api, site: Deployment) -> None:
    async def recommend_together(asks: list[schemas.Ask]) -> list[Json | None]:
        return lists.recommend_together(site, asks)

    batcher = Batcher(recommend_together)

    @api.direct("/v1/recommendations", replies.Listing)
    async def recommend(ask: Annotated[schemas.Ask, Query()]) -> Json:
        """List what a user would like, given their stored history and all feedback so far."""
        body = await batcher.ask(ask) if lists.is_quick(ask) else None
        return body or await on(READERS, lists.recommend, site, ask)

    @api.post("/v1/recommendations", response_model=replies.Listing)
    async def recommend_for_history(ask: schemas.AskWithHistory) -> Response:
        """List what anyone with a history or interests would like. The history is not stored."""
        return reply(await on(READERS, lists.recommend, site, ask))

    @api.direct("/v1/home", replies.Home)
    async def home(ask: Annotated[schemas.AskHome, Query()]) -> Json:
        """Give a user's home page: rows of `n` items, with no item in two."""
        return await on(READERS, lists.home, site, ask)

    @api.post("/v1/home", response_model=replies.Home)
    async def home_for_history(ask: schemas.AskHomeWithHistory) -> Response:
        """Give the home page of anyone with a history. The history is not stored."""
        return reply(await on(READERS, lists.home, site, ask))

    @api.post("/v1/group", response_model=replies.Listing)
    async def group(ask: schemas.AskGroup) -> Response:
        """List what several people would like together, and whom each item suits."""
        return reply(await on(READERS, answers.group, site, ask))

    @api.direct("/v1/similar", replies.Listing)
    async def similar(ask: Annotated[schemas.AskSimilar, Query()]) -> Json:
        """List the items most like one item, or several."""
        return await on(READERS, answers.similar, site, ask)

    @api.direct("/v1/search", replies.Listing)
    async def search(ask: Annotated[schemas.AskSearch, Query()]) -> Json:
        """Find items by title."""
        return await on(READERS, answers.search, site, ask)

    @api.direct("/v1/item", replies.Details)
    async def item(ask: Annotated[schemas.AskItem, Query()]) -> Json:
        """Describe an item, with the rating that a user would give it, and why."""
        return await on(READERS, answers.details, site, ask)

    @api.post("/v1/item", response_model=replies.Details)
    async def item_for_history(ask: schemas.AskItemWithHistory) -> Response:
        """Describe an item for anyone with a history. The history is not stored."""
        return reply(await on(READERS, answers.details, site, ask))

    @api.post("/v1/items/lookup", response_model=replies.Rows)
    async def look_up(ask: schemas.AskItems) -> Response:
        """Give the titles of those ids that the catalog has, as for checking ids that were kept elsewhere."""
        return reply(await on(READERS, answers.look_up, site, ask))

    @api.direct("/v1/prediction", replies.Prediction)
    async def predict(ask: Annotated[schemas.AskItem, Query()]) -> Json:
        """Predict the rating that a user would give an item."""
        return await on(READERS, answers.prediction, site, ask)

    @api.post("/v1/history", response_model=replies.Matched, openapi_extra={"requestBody": UPLOAD})
    async def match_history(ask: Annotated[schemas.Upload, Query()], request: Request) -> Response:
        """Match a Letterboxd or IMDb export, or a CSV file of titles and ratings, to the catalog. Nothing is stored."""
        return reply(await on(READERS, uploads.matched, site, ask, await request.body()))

    @api.direct("/v1/info", dict[str, Any])
    async def info(ask: Annotated[schemas.AskInfo, Query()]) -> Json:
        """Describe the model, its rating scale, and the catalog's columns with their commonest values."""
        return await on(READERS, answers.info, site, ask)

    @api.direct("/v1/stats", dict[str, Any])
    async def stats(ask: Annotated[schemas.Given, Query()]) -> Json:
        """Give the click-through and conversion of logged lists, and say which model of a split is ahead."""
        return await on(REPORTER, answers.stats, site)

    @api.direct("/healthz", replies.Health)
    async def health(ask: Annotated[schemas.Anything, Query()]) -> Json:
        """Whether the server is ready. It starts to answer only once its model is warm."""
        (model := site.model_for()).read_quickly([])
        return {"status": "degraded" if model.live.is_degraded else "ok"}
