"""The commands that put a question to a model file."""

from pathlib import Path
from typing import Annotated, Any

import matinee
from matinee.cli.declaring import Argument, Option
from matinee.cli.list_options import Exclude, ListOptions, Offset, Person, Rate, Why, announce
from matinee.cli.options import Events, Json, Length, ModelFile, Where, check_output
from matinee.cli.output import printable, say, show, show_json
from matinee.cli.reading_options import ItemColumn, TimeColumn, TimeFormat, UserColumn
from matinee.cli.starting import opened
from matinee.errors import MatineeError


def recommend(
    model: ModelFile, person: Person, asked: ListOptions, n: Length = 10, events: Events = None, as_json: Json = False
) -> None:
    """List what a user, or anyone with a few ratings, would like."""
    with opened(model, events) as rec:
        show(rec.recommend(n=n, history=person.find(rec), **asked.announced(rec)), as_json)


def recommend_group(
    model: ModelFile,
    members: Annotated[list[str], Argument(help="Users, and files such as Letterboxd exports.")],
    asked: ListOptions,
    rate: Rate = None,
    n: Length = 10,
    events: Events = None,
    as_json: Json = False,
) -> None:
    """List what several people would like to watch together. Ratings given with --rate are one more person's."""
    with opened(model, events) as rec:
        people = [*members, Person(rate=rate, ordered=False).find(rec)] if rate else members
        show(rec.recommend_group(people, n, **asked.announced(rec)), as_json)


def home(
    model: ModelFile, person: Person, asked: ListOptions, n: Length = 10, events: Events = None, as_json: Json = False
) -> None:
    """Show a home page: top picks, a row for each taste, trending, hidden gems and more."""
    with opened(model, events) as rec:
        page = rec.home(n=n, history=person.find(rec), **asked.announced(rec))
    if as_json:
        show(page, as_json)
        return
    for at, ((title, _), row) in enumerate(page.group_by("row", "kind", maintain_order=True)):
        print(end="\n" * (at > 0))
        show(row.drop("row", "kind", "source"), title=title)


def similar(
    model: ModelFile,
    items: Annotated[list[str] | None, Argument(help="Ids or titles.")] = None,
    user: Annotated[str | None, Option(metavar="ID", help="List users like this one instead.")] = None,
    n: Length = 10,
    where: Where = None,
    exclude: Exclude = None,
    include_self: Annotated[bool, Option("--include-self", help="Put the items themselves first.")] = False,
    offset: Offset = 0,
    why: Why = False,
    events: Events = None,
    as_json: Json = False,
) -> None:
    """List the items most like one or several items, or the users most like a user."""
    if bool(items) == (user is not None):
        raise MatineeError("give either an item or --user")
    if user is not None and (where or exclude or include_self or offset or why):
        raise MatineeError("--where, --exclude, --include-self, --offset and --why are for items, not for --user")
    with opened(model, events) as rec:
        if items:
            answer = rec.similar(
                items, n, where=where, exclude=exclude, include_self=include_self, offset=offset, why=why
            )
            announce(rec.finder, items)
        else:
            answer = rec.similar_users(user, n)
    show(answer, as_json)


def predict(
    model: ModelFile,
    pairs: Annotated[str, Argument(help="A file of users and items; - is standard input.")],
    output: Annotated[Path | None, Option("-o", "--output", metavar="FILE", help="A .csv or .parquet file.")] = None,
    user_column: UserColumn = None,
    item_column: ItemColumn = None,
    time_column: TimeColumn = None,
    time_format: TimeFormat = None,
    events: Events = None,
    as_json: Json = False,
) -> None:
    """Predict the rating for each pair of a user and an item."""
    from matinee.export.frames import write_frames
    from matinee.live import applied

    check_output(output, model, pairs)
    columns = {"user_column": user_column, "item_column": item_column, "time_column": time_column}
    with applied(model, events) as rec:
        answer = rec.predict(pairs, time_format=time_format, **columns)
    if output:
        write_frames([answer], output)
        say(f"Wrote {len(answer):,} predictions to {output}.")
    if as_json or not output:
        show(answer, as_json)


def search(
    model: ModelFile,
    text: Annotated[str, Argument(help="A title or part of one; typos are fine.")],
    n: Length = 10,
    where: Where = None,
    events: Events = None,
    as_json: Json = False,
) -> None:
    """Find items by title."""
    with opened(model, events) as rec:
        show(rec.search(text, n, where=where), as_json)


def info(model: ModelFile, as_json: Json = False) -> None:
    """Show what a model file holds."""
    facts = matinee.load(model, mapped=True).info()
    if as_json:
        show_json(facts)
        return
    for name, value in facts.items():
        if isinstance(value, dict) and any(isinstance(part, list) for part in value.values()):
            print(name, *(printable(f"  {key:<34} {_in_words(row)}") for key, row in value.items()), sep="\n")
        elif value not in (None, {}, []):
            print(printable(f"{name:<10} {_in_words(value)}"))


def _in_words(value: Any) -> str:
    match value:
        case dict():
            return ", ".join(f"{key}={_in_words(part)}" for key, part in value.items())
        case [float() | int() as low, float() | int() as high]:
            return f"{low:g} to {high:g}"
        case list():
            return ", ".join(map(_in_words, value))
        case bool() | None:
            return str(value).lower()
        case int():
            return f"{value:,}"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
