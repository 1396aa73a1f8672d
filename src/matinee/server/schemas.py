"""What requests and answers look like, with every limit. The OpenAPI document is made from these."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, StrictInt, StringConstraints

from matinee.data.catalog import as_id

MAX_BODY = 4 << 20  # Bytes.
MAX_N = 1000
MAX_HISTORY = 10_000
MAX_BATCH = 1000  # Events, catalog rows or named items in one request.
MAX_CONDITIONS = 20
MAX_COLUMNS = 200


def _number_as_id(value: Any) -> Any:
    return as_id(value) if type(value) is int or (type(value) is float and value.is_integer()) else value


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
Id = Annotated[Name, BeforeValidator(_number_as_id, json_schema_input_type=Name | int)]
Number = Annotated[float, Field(strict=True, gt=-1e15, lt=1e15)]
Text = Annotated[str, StringConstraints(max_length=20_000)]
Length = Annotated[int, Field(ge=1, le=MAX_N, description="How many to list.")]
User = Annotated[Name | None, Field(description="A user's id. An unknown one gets the popular list.", examples=["42"])]
Item = Annotated[Name, Field(description="An id or a title.", examples=["1"])]


def _many(limit: int, description: str) -> Any:
    return Field(default_factory=list, max_length=limit, description=description)


class Anything(BaseModel):
    pass


class Given(BaseModel):
    """A misspelled filter must be an error, not a list that ignores it."""

    model_config = ConfigDict(extra="forbid")


class UserLookup(Given):
    user: User = None
    n: Length = 10


class ItemLookup(Given):
    item: Item
    n: Length = 10


class WithColumns(Given):
    columns: list[Name] = _many(MAX_COLUMNS, "Catalog columns to add to each row, such as genres.")


class Filtered(WithColumns):
    where: list[Name] = _many(MAX_CONDITIONS, "Conditions that must all hold, such as genres=Comedy or year>=1990.")
    exclude: list[Id] = _many(MAX_BATCH, "Items to leave out.")


class Ask(Filtered, UserLookup):
    interests: list[Name] = _many(MAX_CONDITIONS, "Tastes, written as conditions.")
    among: list[Id] | None = Field(None, max_length=MAX_BATCH, description="Rank only these items.")
    include_seen: bool = Field(False, description="Allow what was already seen or bought.")
    diversity: float = Field(0, ge=0, le=1, description="Make the list less alike.")
    novelty: float = Field(0, ge=0, le=1, description="Favor less-known items.")
    why: bool = Field(False, description="Give a reason for each item.")


class Reaction(Given):
    """A rating, or an event. With neither, it is a like."""

    item: Id = Field(description="An id or a title.")
    rating: Number | None = Field(None, description="On the model's scale; for a log of counts, a count.")
    event: Name | None = Field(None, description="like, dislike, view, click, purchase, impression and so on.")


class AskWithHistory(Ask):
    model_config = ConfigDict(strict=True, json_schema_extra={"examples": [{"history": {"1": 5}, "n": 5, "why": True}]})

    user: Id | None = Field(None, description="A user whose stored history comes before the one given.")
    history: (
        Annotated[dict[Name, Number | StrictBool | Name | None], Field(max_length=MAX_HISTORY)]
        | Annotated[list[Reaction | Id], Field(max_length=MAX_HISTORY)]
        | None
    ) = Field(None, description="Oldest first: items with their ratings, liked items, or reactions. It is not stored.")


class AskSimilar(Filtered, ItemLookup):
    include_self: bool = Field(False, description="Put the item itself first.")


class AskSearch(WithColumns):
    q: Name = Field(description="A title or part of one; typos are fine.", examples=["matrix"])
    n: Length = 10


class AskPrediction(Given):
    user: User = None
    item: Item


class Erasure(Given):
    user: Name = Field(description="A user's id.")


class Feedback(Reaction):
    """One thing that a user did: a rating, or an event. With neither, it is a like."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "ada", "item": "1", "rating": 5}]})

    user: Id = Field(description="A user's id, known or new.")
    timestamp: StrictInt | None = Field(None, ge=0, lt=2**33, description="Seconds since 1970; by default, now.")
    id: Id | None = Field(None, description="Your name for this event. Another of that name, user and item is ignored.")


class CatalogRow(BaseModel):
    """An item's id, and the columns to set. Null clears one."""

    model_config = ConfigDict(
        extra="allow", json_schema_extra={"examples": [{"item": "new-1", "title": "Dune (2021)", "in_stock": True}]}
    )
    __pydantic_extra__: dict[
        Name, Text | StrictBool | Number | Annotated[list[Text | Number], Field(max_length=4096)] | None
    ] = Field(init=False)

    item: Id = Field(description="An id, known or new.")


Feedbacks = Feedback | Annotated[list[Feedback], Field(min_length=1, max_length=MAX_BATCH)]
CatalogRows = CatalogRow | Annotated[list[CatalogRow], Field(min_length=1, max_length=MAX_BATCH)]


class Row(BaseModel, extra="allow"):
    item: str
    title: str | None = None


class Scored(Row):
    score: float = Field(description="Higher is better.")
    source: Literal["personal", "interests", "popular"] | None = None
    reason: str | None = None


class Listing(BaseModel):
    """Best first."""

    items: list[Scored]
    notes: list[str] = Field([], description="What was left out of the request, such as an unknown title.")


class Rated(Row):
    rating: float | None = None
    event: Literal["watched"] | None = None


class Matched(BaseModel):
    """Oldest first."""

    items: list[Rated]
    notes: list[str] = []


class Prediction(Row):
    user: str | None
    prediction: float


class Receipt(BaseModel):
    stored: int = Field(description="How many are now on disk.")
    duplicates: int = Field(default=0, description="How many were retries, and on disk already.")


class ItemsReceipt(BaseModel):
    stored: int = Field(description="How many rows are now on disk.")
    unknown: list[str] = Field(description="Ids that name no item. Their columns wait until they get a title.")


class Erased(BaseModel):
    user: str
    events: int = Field(description="How many stored events were removed.")


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Failure(BaseModel):
    message: str
