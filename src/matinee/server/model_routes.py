"""The routes of a server that has a model."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Body, Query, Request, Response

from matinee.server import answers, schemas
from matinee.server.answers import Answer
from matinee.server.api import Api, given_twice, reply
from matinee.server.live import LiveModel, Rows
from matinee.server.work import READERS, WRITERS, Batcher, on

PLAIN = {"user", "n"}
QUICK_LENGTH = 100
UPLOAD = {"required": True, "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


def add_model_routes(api: Api, model: Callable[[], LiveModel]) -> None:
    """`model` gives the one in service. A request keeps to the one that it started with."""
    api.page("/", "index.html")
    _add_questions(api, model)
    _add_changes(api, model)

    @api.direct("/healthz", schemas.Health)
    async def health(ask: Annotated[schemas.Anything, Query()]) -> Answer:
        """Whether the server is ready. It starts to answer only once its model is warm."""
        return {"status": "ok"}


async def _plain_lists(asked: list[tuple[LiveModel, int, int]]) -> list[Rows]:
    if asked[0][0] is not asked[-1][0]:  # The model was replaced within the batch.
        return [rows for one in asked for rows in await _plain_lists([one])]
    return asked[0][0].edition.plain_lists([one[1:] for one in asked])


def _add_questions(api: Api, model: Callable[[], LiveModel]) -> None:
    batcher = Batcher(_plain_lists)

    @api.direct("/v1/recommendations", schemas.Listing)
    async def recommend(ask: Annotated[schemas.Ask, Query()]) -> Answer:
        """List what a user would like, given their stored history and all feedback so far."""
        live = model()
        if ask.model_fields_set <= PLAIN and ask.n <= QUICK_LENGTH and (row := live.plain_row(ask.user)) is not None:
            return {"items": await batcher.ask((live, row, ask.n))}
        return await on(READERS, answers.recommendations, live, ask)

    @api.post("/v1/recommendations", response_model=schemas.Listing)
    async def recommend_for_history(ask: schemas.AskWithHistory) -> Response:
        """List what anyone with a history or interests would like. Nothing is stored."""
        return reply(await on(READERS, answers.recommendations, model(), ask))

    @api.direct("/v1/similar", schemas.Listing)
    async def similar(ask: Annotated[schemas.AskSimilar, Query()]) -> Answer:
        """List the items most like an item."""
        return await on(READERS, answers.similar, model(), ask)

    @api.direct("/v1/search", schemas.Listing)
    async def search(ask: Annotated[schemas.AskSearch, Query()]) -> Answer:
        """Find items by title."""
        return await on(READERS, answers.search, model(), ask)

    @api.direct("/v1/prediction", schemas.Prediction)
    async def predict(ask: Annotated[schemas.AskPrediction, Query()]) -> Answer:
        """Predict the rating that a user would give an item."""
        return await on(READERS, answers.prediction, model(), ask)

    @api.post("/v1/history", response_model=schemas.Matched, openapi_extra={"requestBody": UPLOAD})
    async def match_history(request: Request) -> Response:
        """Match a Letterboxd or IMDb export, or a CSV file of titles and ratings, to the catalog. Nothing is stored."""
        return reply(await on(READERS, answers.matched_history, model(), await request.body()))

    @api.get("/v1/info", response_model=dict[str, Any])
    async def info() -> Response:
        """Describe the model, its rating scale, and the catalog's columns with their commonest values."""
        return reply(await on(READERS, answers.info, model()))


def _add_changes(api: Api, model: Callable[[], LiveModel]) -> None:
    @api.post("/v1/feedback")
    async def add_feedback(given: Annotated[schemas.Feedbacks, Body()]) -> schemas.Receipt:
        """Store one event or a list of them, all or none. They are on disk before the answer is sent."""
        events = given if isinstance(given, list) else [given]
        stored = await on(WRITERS, model().add_feedback, events)
        api.metrics.count("events_stored", stored)
        return schemas.Receipt(stored=stored, duplicates=len(events) - stored)

    @api.put("/v1/items")
    async def put_items(given: Annotated[schemas.CatalogRows, Body()]) -> schemas.ItemsReceipt:
        """Add one item or a list of them, or change some of their columns."""
        rows = [row.model_dump() for row in (given if isinstance(given, list) else [given])]
        return schemas.ItemsReceipt(stored=len(rows), unknown=await on(WRITERS, model().put_items, rows))

    @api.delete("/v1/users")
    async def erase_user(ask: Annotated[schemas.Erasure, Query()], request: Request) -> schemas.Erased:
        """Erase a user's events, stop serving their stored history, and keep it out of later fits."""
        if len(request.query_params.getlist("user")) > 1:
            raise given_twice("user")
        return schemas.Erased(user=ask.user, events=await on(WRITERS, model().erase, ask.user))
