"""Who asks and what for: the options that the commands which make lists share."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from matinee import progress
from matinee.cli.declaring import Option
from matinee.cli.options import Diversity, IncludeSeen, Novelty, Where

if TYPE_CHECKING:
    from matinee.data.histories import Histories
    from matinee.query.items import ItemFinder
    from matinee.recommender import Recommender

Names = list[str] | None
Exclude = Annotated[Names, Option(metavar="ITEM", help="Leave an item out.")]
Offset = Annotated[int, Option(metavar="N", help="Skip so many, for a later page.")]
Why = Annotated[bool, Option("--why", help="Give a reason for each item.")]
Rate = Annotated[Names, Option(metavar="ITEM=VALUE", help="A rating; ITEM alone is a like.")]


@dataclass(frozen=True)
class ListOptions:
    """`matinee.query.options.Options`, as the command line spells them."""

    where: Where = None
    exclude: Exclude = None
    among: Annotated[Names, Option(metavar="ITEM", help="Rank only these items.")] = None
    interests: Annotated[
        Names, Option("--interest", metavar="COLUMN=VALUE", help="A taste, such as genres=Sci-Fi.")
    ] = None
    about: Annotated[str | None, Option(metavar="WORDS", help='A description, such as "a slow-burn heist".')] = None
    cart: Annotated[Names, Option(metavar="ITEM", help="List what goes with these.")] = None
    include_seen: IncludeSeen = False
    only_seen: Annotated[bool, Option("--only-seen", help="List what to buy or watch again, most due first.")] = False
    hide: Annotated[Names, Option(metavar="EVENT", help="Count only such events as seen, such as purchase.")] = None
    offset: Offset = 0
    diversity: Diversity = 0.0
    novelty: Novelty = 0.0
    why: Why = False

    def announced(self, rec: "Recommender") -> dict[str, Any]:
        """The keywords for the library, after saying which item each name is taken for."""
        announce(rec.finder, [name for names in (self.exclude, self.among, self.cart) for name in names or ()])
        return asdict(self)


@dataclass(frozen=True)
class Person:
    user: Annotated[str | None, Option(metavar="ID", help="A user from the log.")] = None
    rate: Rate = None
    history: Annotated[
        Path | None, Option(metavar="FILE", help="A Letterboxd or IMDb export, or titles and ratings.")
    ] = None
    ordered: Annotated[
        bool | None,
        Option(
            "--ordered/--unordered",
            help="Whether the latest ratings count most.",
            show_default="not for titles or files",
        ),
    ] = None

    def find(self, rec: "Recommender") -> "Histories":
        from matinee.query.history import entries_of

        finder, feedback = rec.finder, rec.data.feedback
        rated = [_rating(finder, text) for text in self.rate or []]
        announce(finder, [name for name, _ in rated])
        if not feedback.is_rated and any(value and value[0].isdigit() for _, value in rated):
            meaning = "a count, and 1 is a like"
            if feedback.watch_length:
                meaning = "how much was watched, in the log's unit, and an early stop is a skip"
            progress.note(f"This model has no ratings, so a number is {meaning}. Write ITEM=dislike for a dislike.")
        if self.user is not None and self.user not in rec.answers.users:
            progress.note(f'There is no user "{self.user}" in the model, so it knows nothing of them.')
        ordered = False if self.history and self.ordered is None else self.ordered
        return rec.answers.history(self.user, [*entries_of(self.history, finder, feedback), *rated], ordered)


def announce(finder: "ItemFinder", names: list[str]) -> None:
    """Say which item each name is taken for."""
    for name in names if finder.catalog.titles is not None else ():
        is_id = finder.catalog.position(name) is not None
        is_guess = not is_id and finder.catalog.title_index.match(name).is_guess  # The library warns of those.
        if not is_guess and len(found := finder.candidates(name)) == 1:
            others = [finder.label(at) for at in finder.titled(name) if at != found[0]] if is_id else []
            clash = f" It is also the title of {'; '.join(others)}: for that, add the year." if others else ""
            progress.note(f'Taking "{name}" as {finder.label(found[0])}.{clash}')


def _rating(finder: "ItemFinder", text: str) -> tuple[str, str | None]:
    """ITEM=VALUE or ITEM, where the item's own name may hold a "="."""
    name, mark, value = text.rpartition("=")
    # Titles are matched without punctuation, so "Rocky=2" must not be taken for "Rocky 2".
    is_whole = not mark or any(mark in finder.label(at) for at in finder.candidates(text, quiet=True))
    return (text, None) if is_whole else (name, value)
