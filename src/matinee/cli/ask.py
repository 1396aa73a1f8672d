"""The commands that put a question to a model file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import matinee
from matinee.cli.options import IncludeSeen, Json, Length, ModelFile, Novelty, Where, check_output
from matinee.cli.output import printable, say, show, show_json
from matinee.cli.reading_options import ItemColumn, TimeColumn, TimeFormat, UserColumn
from matinee.errors import MatineeError

if TYPE_CHECKING:
    from matinee.recommender import Recommender

Exclude = Annotated[list[str] | None, Option(metavar="ITEM", help="Leave an item out.")]


def announce(rec: "Recommender", names: list[str]) -> None:
    """Say which item each name is taken for."""
    finder = rec.finder
    for name in names if finder.catalog.titles is not None else ():
        if len(found := finder.candidates(name)) == 1:
            is_id = name.strip() in finder.catalog.index
            others = [finder.label(at) for at in finder.titled(name) if at != found[0]] if is_id else []
            clash = f" It is also the title of {'; '.join(others)}: for that, add the year." if others else ""
            say(f'Taking "{name}" as {finder.label(found[0])}.{clash}')


def _rating(rec: "Recommender", text: str) -> tuple[str, str | None]:
    """ITEM=VALUE or ITEM, where the item's own name may hold a "="."""
    name, mark, value = text.rpartition("=")
    # Titles are matched without punctuation, so "Rocky=2" must not be taken for "Rocky 2".
    is_whole = not mark or any(mark in rec.finder.label(at) for at in rec.finder.candidates(text))
    return (text, None) if is_whole else (name, value)


def recommend(
    model: ModelFile,
    user: Annotated[str | None, Option(metavar="ID", help="A user from the log.")] = None,
    rate: Annotated[
        list[str] | None, Option(metavar="ITEM=VALUE", help="A rating, oldest first; ITEM alone is a like.")
    ] = None,
    history: Annotated[
        Path | None, Option(metavar="FILE", help="A Letterboxd or IMDb export, or titles and ratings.")
    ] = None,
    interest: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="A taste, such as genres=Sci-Fi.")
    ] = None,
    n: Length = 10,
    where: Where = None,
    exclude: Exclude = None,
    among: Annotated[list[str] | None, Option(metavar="ITEM", help="Rank only these items.")] = None,
    include_seen: IncludeSeen = False,
    diversity: Annotated[float, Option(metavar="0..1", help="Make the list less alike.")] = 0.0,
    novelty: Novelty = 0.0,
    why: Annotated[bool, Option("--why", help="Give a reason for each item.")] = False,
    as_json: Json = False,
) -> None:
    """List what a user, or anyone with a few ratings, would like."""
    from matinee.query.history import entries_of

    rec = matinee.load(model)
    rated = [_rating(rec, text) for text in rate or []]
    announce(rec, [name for name, _ in rated] + (exclude or []) + (among or []))
    if not rec.data.feedback.is_rated and any(value and value[0].isdigit() for _, value in rated):
        say("This model has no ratings, so a number is a count, and 1 is a like. Write ITEM=dislike for a dislike.")
    if user is not None and user.strip() not in rec.data.users.index:
        say(f'There is no user "{user}" in the model, so it knows nothing of them.')
    answer = rec.recommend(
        user,
        n,
        history=[*entries_of(history, rec.finder, rec.data.feedback), *rated],
        interests=interest,
        where=where,
        exclude=exclude,
        among=among,
        include_seen=include_seen,
        diversity=diversity,
        novelty=novelty,
        why=why,
    )
    show(answer, as_json)


def similar(
    model: ModelFile,
    item: Annotated[str | None, Argument(help="An id or a title.", show_default=False)] = None,
    user: Annotated[str | None, Option(metavar="ID", help="List users like this one instead.")] = None,
    n: Length = 10,
    where: Where = None,
    exclude: Exclude = None,
    include_self: Annotated[bool, Option("--include-self", help="Put the item itself first.")] = False,
    as_json: Json = False,
) -> None:
    """List the items most like an item, or the users most like a user."""
    if (item is None) == (user is None):
        raise MatineeError("give either an item or --user")
    if user is not None and (where or exclude or include_self):
        raise MatineeError("--where, --exclude and --include-self are for items, not for --user")
    rec = matinee.load(model)
    if item is None:
        show(rec.similar_users(user, n), as_json)
    else:
        answer = rec.similar(item, n, where=where, exclude=exclude, include_self=include_self)
        announce(rec, [item])
        show(answer, as_json)


def predict(
    model: ModelFile,
    pairs: Annotated[str, Argument(help="A file of users and items; - is standard input.", show_default=False)],
    output: Annotated[Path | None, Option("-o", "--output", metavar="FILE", help="A .csv or .parquet file.")] = None,
    user_column: UserColumn = None,
    item_column: ItemColumn = None,
    time_column: TimeColumn = None,
    time_format: TimeFormat = None,
    as_json: Json = False,
) -> None:
    """Predict the rating for each pair of a user and an item."""
    from matinee.export.frames import write_frames

    check_output(output, model, pairs)
    columns = {"user_column": user_column, "item_column": item_column, "time_column": time_column}
    answer = matinee.load(model).predict(pairs, time_format=time_format, **columns)
    if output:
        write_frames([answer], output)
        say(f"Wrote {len(answer):,} predictions to {output}.")
    if as_json or not output:
        show(answer, as_json)


def search(
    model: ModelFile,
    text: Annotated[str, Argument(help="A title or part of one; typos are fine.", show_default=False)],
    n: Length = 10,
    as_json: Json = False,
) -> None:
    """Find items by title."""
    show(matinee.load(model).search(text, n), as_json)


def info(model: ModelFile, as_json: Json = False) -> None:
    """Show what a model file holds."""
    facts = matinee.load(model).info()
    if as_json:
        show_json(facts)
        return
    for name, value in facts.items():
        if isinstance(value, dict) and any(isinstance(part, list) for part in value.values()):
            print(name, *(printable(f"  {key:<34} {_in_words(row)}") for key, row in value.items()), sep="\n")
        elif value not in (None, {}):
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
