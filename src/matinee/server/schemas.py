"""What requests look like, with every limit. The OpenAPI document is made from these."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, StringConstraints, model_validator

from matinee.data.ids import as_id

MAX_BODY = 4 << 20  # Bytes.
MAX_N = 1000
MAX_OFFSET = 2000
MAX_MEMBERS = 20
MAX_HISTORY = 10_000
MAX_BATCH = 1000  # Events, catalog rows or named items in one request.
MAX_CONDITIONS = 20
MAX_COLUMNS = 200
# In examples, these stand for values from the model in service.
AN_ITEM, A_TITLE = "<item>", "<title>"


def _number_as_id(value: Any) -> Any:
    return as_id(value) if type(value) is int or (type(value) is float and value.is_integer()) else value


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
Id = Annotated[Name, BeforeValidator(_number_as_id, json_schema_input_type=Name | int)]
Number = Annotated[float, Field(strict=True, gt=-1e15, lt=1e15)]
Text = Annotated[str, StringConstraints(max_length=20_000)]
Length = Annotated[int, Field(ge=1, le=MAX_N, description="How many to list.")]
User = Annotated[Name | None, Field(description="A user's id. An unknown one gets the popular list.", examples=["42"])]
Item = Annotated[Name, Field(description="An id or a title.", examples=[AN_ITEM])]
Offset = Annotated[int, Field(ge=0, le=MAX_OFFSET, description="How many to pass over, for a later page.")]
Why = Annotated[bool, Field(description="Give a reason for each item.")]
About = Annotated[Name | None, Field(description="Words that the items should fit, such as a slow-burn heist.")]
Among = Annotated[list[Id] | None, Field(max_length=MAX_HISTORY, description="Rank only these items.")]
Time = Annotated[
    Annotated[float, Field(strict=True, ge=0, lt=1e19)] | Name | None,
    Field(description="Seconds or milliseconds since 1970, or ISO 8601."),
]


def _many(limit: int, description: str) -> Any:
    return Field(default_factory=list, max_length=limit, description=description)


def _example(**body: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [body]})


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


class Narrowed(WithColumns):
    where: list[Name] = _many(MAX_CONDITIONS, "Conditions that must all hold, such as genres=Comedy or year>=1990.")


class Filtered(Narrowed):
    exclude: list[Id] = _many(MAX_BATCH, "Items to leave out.")


class AskHome(Filtered, UserLookup):
    interests: list[Name] = _many(MAX_CONDITIONS, "Tastes, written as conditions.")
    why: Why = False
    placement: Name | None = Field(
        None, max_length=100, description="Where it is shown, such as home. It is then logged, and gets a list_id."
    )
    explore: float | None = Field(
        None, ge=0, le=1, description="The share of slots for new items; by default, what the server was given."
    )


class Ask(AskHome):
    offset: Offset = 0
    about: About = None
    cart: list[Id] | None = Field(None, max_length=MAX_BATCH, description="List what goes with these items.")
    among: Among = None
    include_seen: bool = Field(False, description="List what comes next, repeats included.")
    only_seen: bool = Field(False, description="List what to buy or watch again.")
    hide: list[Name] = _many(MAX_CONDITIONS, "Leave out only the items with these events, such as purchase.")
    diversity: float = Field(0, ge=0, le=1, description="Make the list less alike.")
    novelty: float = Field(0, ge=0, le=1, description="Favor less-known items.")


class Reaction(Given):
    """A rating, or an event. With neither, it is a like."""

    item: Id = Field(description="An id or a title.")
    rating: Number | None = Field(None, description="On the model's scale; for a log of counts, the quantity.")
    event: Name | None = Field(None, description="like, dislike, view, click, purchase, impression and so on.")
    timestamp: Time = None


class WithHistory(Given):
    model_config = ConfigDict(strict=True)

    user: Id | None = Field(None, description="A user whose stored history comes before the one given.")
    history: (
        Annotated[dict[Name, Number | StrictBool | Name | None], Field(max_length=MAX_HISTORY)]
        | Annotated[list[Reaction | Id], Field(max_length=MAX_HISTORY)]
        | None
    ) = Field(None, description="Oldest first: items with their ratings, liked items, or reactions. It is not stored.")
    ordered: bool | None = Field(None, description="False for a history that was typed or imported, in no real order.")


class AskWithHistory(WithHistory, Ask):
    model_config = _example(history=[AN_ITEM], n=5, why=True)


class AskHomeWithHistory(WithHistory, AskHome):
    model_config = _example(history=[AN_ITEM], n=3)


class Member(WithHistory):
    name: Name | None = Field(None, description="What to call them in the answer.")
    ordered: bool | None = Field(False, description="Whether the history's order is that in which things happened.")


class AskGroup(Filtered):
    model_config = _example(members=["42", {"name": "Sam", "history": [AN_ITEM]}], n=5) | ConfigDict(strict=True)

    members: list[Member | Id] = Field(min_length=1, max_length=MAX_MEMBERS, description="Users' ids, or histories.")
    n: Length = 10
    offset: Offset = 0
    about: About = None
    among: Among = None
    why: Why = False


class AskSimilar(Filtered):
    item: list[Name] = Field(min_length=1, max_length=100, description="Ids or titles.", examples=[AN_ITEM])
    n: Length = 10
    offset: Offset = 0
    include_self: bool = Field(False, description="Put the items themselves first.")
    why: Why = False


class AskSearch(Narrowed):
    q: Name = Field(description="A title or part of one; typos are fine.", examples=[A_TITLE])
    n: Length = 10


class AskItem(Given):
    user: User = None
    item: Item


class AskItemWithHistory(WithHistory):
    model_config = _example(item=AN_ITEM, user="42")

    item: Id = Field(description="An id or a title.")


class AskItems(WithColumns):
    model_config = _example(items=[AN_ITEM])

    items: list[Id] = Field(max_length=MAX_HISTORY, description="Ids.")


class AskInfo(Given):
    user: Name | None = Field(None, description="A user's id, to learn whether they are known.")


class Upload(WithColumns):
    name: Name | None = Field(None, description="The file's name, which tells watched.csv from watchlist.csv.")


class OfUser(Given):
    user: Name = Field(description="A user's id.")


class OfItem(Given):
    item: Name = Field(description="An id or a title.")


class OfPair(OfItem, OfUser):
    pass


class Merge(Given):
    model_config = _example(**{"from": "guest-1", "into": "ada"})

    guest: Id = Field(alias="from", description="The user whose events move.")
    into: Id = Field(description="The user who gets them.")


class Feedback(Reaction):
    """One thing that a user did: a rating, or an event. With neither, it is a like."""

    model_config = _example(user="ada", item=AN_ITEM, event="like")

    user: Id = Field(description="A user's id, known or new.")
    id: Id | None = Field(None, description="Your name for this event, by which a retry is recognized.")
    basket: Id | None = Field(None, description="The order or visit that it belongs to.")
    list_id: Name | None = Field(None, description="The logged list that led to it.")

    @model_validator(mode="after")
    def _null_is_no_like(self) -> Self:
        if self.rating is None and self.event is None and self.model_fields_set & {"rating", "event"}:
            raise ValueError("a rating or event of null says nothing; to take feedback back, use DELETE /v1/feedback")
        return self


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
