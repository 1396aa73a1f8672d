"""What answers look like, for the OpenAPI document."""

from typing import Any, Literal

from pydantic import BaseModel, Field


class Row(BaseModel, extra="allow"):
    item: str
    title: str | None = None


class Scored(Row):
    score: float = Field(description="Higher is better.")
    source: Literal["personal", "interests", "popular", "explore"] | None = None
    reason: str | None = None


class Noted(BaseModel):
    notes: list[str] = Field([], description="What was left out of the request, such as an unknown title.")


class Logged(Noted):
    list_id: str | None = Field(None, description="With a placement: send it with the feedback that the list leads to.")
    model: str | None = Field(None, description="With a placement: the model that made the list.")


class Listing(Logged):
    items: list[Scored] = Field(description="Best first.")


class HomeRow(BaseModel):
    title: str
    kind: str
    items: list[Scored]


class Home(Logged):
    rows: list[HomeRow]


class Rows(BaseModel):
    items: list[Row]


class Reaction(BaseModel):
    rating: float | None = None
    event: str | None = Field(None, description="Such as like, or watched for seen without an opinion.")
    timestamp: int | None = None


class Match(Reaction, Row):
    pass


class Guess(BaseModel):
    item: str
    name: str = Field(alias="for", description="What the export calls it.")


class Miss(Reaction):
    title: str
    year: int | None = None
    watchlist: bool = False
    candidates: list[Row] = Field(description="The nearest titles.")


class Matched(Noted):
    items: list[Match] = Field(description="Oldest first.")
    watchlist: list[Row]
    guesses: list[Guess] = Field(description="The matches that are not exact.")
    unmatched: list[Miss]


class Prediction(Row):
    user: str | None
    prediction: float


class Range(BaseModel):
    """Four ratings in five fall between `low` and `high`, which only some models give."""

    value: float
    low: float | None = None
    high: float | None = None


class Details(Noted, Row):
    columns: dict[str, Any] = Field(description="What the catalog says of it.")
    seen: bool
    prediction: Range | None = Field(None, description="The rating, for a person with a history.")
    reason: str | None = None


class Receipt(BaseModel):
    stored: int = Field(description="How many are now on disk.")
    duplicates: int = Field(description="How many were retries, and on disk already.")
    unknown: list[str] = Field([], description="Ids that name no item. Their events count once they do.")


class ItemsReceipt(BaseModel):
    stored: int = Field(description="How many rows are now on disk.")
    unknown: list[str] = Field(description="Ids that name no item. Their columns wait until they get a title.")


class Removed(BaseModel):
    item: str


class Retracted(BaseModel):
    user: str
    item: str
    events: int = Field(description="How many stored events were taken back.")


class Erased(Noted):
    user: str
    events: int = Field(description="How many stored events were removed.")
    erased: bool = Field(description="Whether anyone had this id, in the model or in the event store.")


class Merged(BaseModel):
    guest: str = Field(alias="from")
    into: str
    events: int = Field(description="How many events moved.")


class Health(BaseModel):
    status: Literal["ok", "degraded"] = Field(description="Degraded: the event store is down, so no list is personal.")


class Failure(BaseModel):
    message: str
