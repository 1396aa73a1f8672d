"""The options of every command that reads a log."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from matinee.cli.declaring import Argument, Option
from matinee.cli.options import check_output

if TYPE_CHECKING:
    from matinee.data.dataset import Dataset


def reading(help: str, metavar: str | None = None) -> Any:
    return Option(help=help, metavar=metavar, panel="Reading")


UserColumn = Annotated[str | None, reading("The column of user ids.", "NAME")]
ItemColumn = Annotated[str | None, reading("The column of item ids.", "NAME")]
RatingColumn = Annotated[str | None, reading("The column of ratings, counts or events.", "NAME")]
TimeColumn = Annotated[str | None, reading("The column of times.", "NAME")]
TimeFormat = Annotated[str | None, reading("How times are written, such as %d/%m/%Y or day-first.", "FORMAT")]


@dataclass(frozen=True)
class Source:
    """What to read: the arguments of `matinee.read`."""

    ratings: Annotated[list[str], Argument(help="Logs of who rated, watched or bought what; - is standard input.")]
    items: Annotated[list[str] | None, reading("A catalog with titles, genres and so on.", "FILE")] = None
    users: Annotated[list[str] | None, reading("Attributes of users.", "FILE")] = None
    user_column: UserColumn = None
    item_column: ItemColumn = None
    rating_column: RatingColumn = None
    time_column: TimeColumn = None
    basket_column: Annotated[str | None, reading("The column of orders or visits, or none.", "NAME")] = None
    title_column: Annotated[str | None, reading("The column of titles, in the log or a catalog.", "NAME")] = None
    time_format: TimeFormat = None
    feedback: Annotated[str | None, reading("stars, thumbs, counts, events or pairs.", "KIND")] = None
    scale: Annotated[str | None, reading("The lowest and highest rating, such as 1..7.", "LOW..HIGH")] = None
    decimal: Annotated[str | None, reading('The decimal mark, "." or ",".', "MARK")] = None
    weight: Annotated[list[str] | None, reading("An event's weight, such as share=5.", "EVENT=WEIGHT")] = None
    min_item_ratings: Annotated[int | None, reading("Drop items with fewer ratings.", "N")] = None
    min_user_ratings: Annotated[int | None, reading("Drop users with fewer ratings.", "N")] = None
    pivot: Annotated[bool, reading("The file has one row a user and one column an item.")] = False
    encoding: Annotated[str | None, reading("That of files that are not UTF-8, such as windows-1251.", "NAME")] = None
    query: Annotated[str | None, reading("The SELECT that gives the log, from a postgresql:// URL.", "SQL")] = None
    embed: Annotated[bool, reading("Embed the items' descriptions with a sentence model, downloaded once.")] = False
    embed_model: Annotated[str | None, reading("Embed with this Hugging Face model or folder.", "NAME")] = None

    def read(self, **more: Any) -> "Dataset":
        """Read the data, and say how it was understood."""
        from matinee import progress
        from matinee.data.reading import describe, read

        given = {field.name: value for field in fields(Source) if (value := getattr(self, field.name)) is not None}
        given["embed"] = given.pop("embed_model", self.embed)
        data = read(**given | more)
        for line in describe(data):
            progress.note(line)
        return data

    def protect(self, output: Path | None) -> None:
        """Refuse, before any work, an output that cannot be written or would replace an input."""
        check_output(output, *self.ratings, *self.items or [], *self.users or [])


def with_embed_model(arguments: Sequence[str]) -> list[str]:
    """`--embed NAME` as `--embed-model NAME`, where the next word is a model and not a log."""
    words = list(arguments)
    for at, (word, after) in enumerate(zip(arguments, [*arguments[1:], ""], strict=False)):
        is_on_hub = re.fullmatch(r"\w[\w.-]*/[\w.-]+", after) and not Path(after).parent.exists()
        if word.startswith("--embed=") or (
            word == "--embed" and (is_on_hub or Path(after or "-", "tokenizer.json").exists())
        ):
            words[at] = word.replace("--embed", "--embed-model", 1)
    return words
