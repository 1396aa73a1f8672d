"""The parts of a title, and the names by which people mean it."""

import re
from collections.abc import Iterator
from functools import lru_cache

from matinee.data.text import fold, words_of

ARTICLES = "the|a|an|le|la|les|l'|un|une|il|lo|i|gli|el|los|las|der|die|das|ein|eine|de|den|det|het|o|os"
YEAR = re.compile(r"\s*\((\d{4})(?:[-–]\d{0,4})?\)\s*$")
MOVED_ARTICLE = re.compile(rf"^(.+?), ({ARTICLES})(?=\s*$|\s*[:(])", re.IGNORECASE)
# Another name in brackets, as in "Seven (a.k.a. Se7en)". After "or", they are part of the title.
OTHER_NAME = re.compile(r"(?<![ :][Oo]r)(?<!:) \((?:a\.k\.a\.? )?([^()]*)\)(?=\s*(?:$|\())")
SUBTITLE = re.compile(r"[:;,]? [Oo]r[:,]? (?=[A-Z(])(?:(?<=[:,] )|(?<=[:;,] [Oo]r )|(?=\())|: | [-–] ")
INSTALMENT = re.compile(r"(.+): (?:Episode|Part|Chapter|Vol\.?|Volume) \w+ [-–] (.+)")
CREDIT = re.compile(r"(?:[A-Z][\w.]+ ){1,2}[A-Z]\w+['’]s (?=[A-Z])")  # As in "Monty Python's Life of Brian".
PHRASE_END = re.compile(r", | (?:of|in|on|at|to|from|with|and|the) ")
INITIALS = re.compile(r"(?:[A-Z]\.){2,}(?= )")
NUMBERING = {"part", "vol", "volume", "chapter", "episode"}
NUMERALS = {
    word: str(step * number)
    for step, words in (
        (1, "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"),
        (10, "ten twenty thirty forty fifty sixty seventy eighty ninety"),
        (1, "- ii iii iv v vi vii viii ix"),  # Alone, I and X are seldom numbers.
    )
    for number, word in enumerate(words.split(), 1)
} | {"seventeen": "17", "eighteen": "18", "nineteen": "19", "versus": "vs"}


def split_year(title: str) -> tuple[str, int | None]:
    found = YEAR.search(title, max(0, len(title) - 16))
    return (title[: found.start()].strip(), int(found[1])) if found and found.start() else (title.strip(), None)


def article_first(name: str) -> str:
    """From "Avventura, L'" to "L'Avventura", while "Die, Mommie, Die" has no article."""
    if ", " not in name or not (found := MOVED_ARTICLE.match(name)) or name.startswith(f"{found[2]},"):
        return name
    return found[2] + " " * (found[2][-1] != "'") + found[1] + name[found.end() :]


def main_name(name: str) -> str:
    return article_first(OTHER_NAME.sub("", name) if "(" in name else name)


@lru_cache(1 << 14)  # Reasons name the same few titles again and again.
def spoken(title: str) -> str:
    """A title as people say it: "Matrix, The (1999)" is "The Matrix". Without a year, "Mug (blue)" stays whole."""
    name, year = split_year(title)
    return main_name(name) if year or "(a.k.a" in name else article_first(name)


def key_of(name: str) -> str:
    """A name without its case, accents and punctuation."""
    return " ".join(words_of(name)) or fold(name).strip()


def loose_key(name: str) -> str:
    """A key that is also without spaces, and has digits for numerals: "Godfather: Part II" is "godfather2"."""
    words = [NUMERALS.get(word, word) for word in words_of(name)]
    if NUMBERING.isdisjoint(words):
        return "".join(words)
    pairs = zip(words, [*words[1:], ""], strict=False)
    return "".join(word for word, after in pairs if not (word in NUMBERING and after.isdigit()))


def without_article(name: str) -> str:
    first, _, rest = name.partition(" ")
    return rest if rest and first.lower() in ("the", "a", "an") else name


# Each of the following gives one kind of name for a title, which comes without its year.


def whole_names(name: str) -> Iterator[str]:
    yield main_name(name)
    if "(" in name:
        yield article_first(name)


def other_names(name: str) -> Iterator[str]:
    """The original or alternative titles in brackets."""
    return map(article_first, OTHER_NAME.findall(name) if "(" in name else ())


def complete_names(name: str) -> Iterator[str]:
    """The title and its other names, each with and without its article."""
    for one in (main_name(name), *other_names(name)):
        yield from {one, without_article(one)}


def main_parts(name: str) -> Iterator[str]:
    """The title before its subtitle, and an instalment without its number or its series."""
    main = main_name(name)
    if len(parts := SUBTITLE.split(main, 1)) > 1:
        yield parts[0]
        if instalment := INSTALMENT.fullmatch(main):
            yield from (instalment[2], f"{instalment[1]} {instalment[2]}")


def short_names(name: str) -> Iterator[str]:
    """The main title, and any other distinctive part: a subtitle, what follows a credit or a series, a first phrase.

    Of those, one word is too little to go by: "Homecoming" need not be "Spider-Man: Homecoming".
    """
    main = main_name(name)
    yield from (parts := [*main_parts(name)])
    parts += [*SUBTITLE.split(main)[1:], *main.split(" and the ", 1)[1:]]
    if credit := CREDIT.match(main):
        parts.append(main[credit.end() :])
    parts += [main[: end.start()] for end in PHRASE_END.finditer(main)]
    for part in parts:
        if " " in (bare := without_article(part)):
            yield from (part, bare)
    if initials := INITIALS.match(main):
        yield initials[0]
