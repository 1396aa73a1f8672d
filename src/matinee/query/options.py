"""The options of a list, by the names that Python, the command and HTTP share."""

from typing import TypedDict

from matinee.query.items import Several


class Options(TypedDict, total=False):
    """Each is declared here, and has its default in `Query`."""

    ordered: bool | None
    where: Several
    exclude: Several
    among: Several
    interests: Several
    about: str | None
    cart: Several
    include_seen: bool
    only_seen: bool
    hide: Several
    offset: int
    diversity: float
    novelty: float
    why: bool


OPTIONS = tuple(Options.__annotations__)
