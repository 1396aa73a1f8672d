"""The one way in which texts are compared: without case or accents, so that "pawel" finds Paweł."""

import re
from collections.abc import Callable
from unicodedata import normalize

import polars as pl

NOT_ASCII = r"[^\x00-\x7f]"
ACCENTS = "[\u0300-\u036f]"
# Letters that Unicode does not split into a base and an accent, and the curly apostrophe.
LETTERS = {"ø": "o", "æ": "ae", "œ": "oe", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i", "ß": "ss", "ς": "σ"}
LETTERS |= {"ħ": "h", "’": "'"}
# A catalog of short titles is too little text to tell these by their frequency.
STOP_WORDS = frozenset(
    "a about an and are as at be but by for from i in into is it its like me my of on or some something that the "  # noqa: SIM905
    "their this to upon want what when where which who with you your".split()
)
_PLAIN = str.maketrans(LETTERS)
# Python's \w leaves out the vowel signs of the Indic and Thai scripts.
_WORD = re.compile(r"(?:[^\W_]|[\u0900-\u0963\u0970-\u0eff])+")
_ASCII_WORD = re.compile(r"[a-z0-9]+")


def fold(text: str) -> str:
    """A text without case and accents. Punctuation stays, since C++ is not C#."""
    if text.isascii():
        return text.lower()
    return normalize("NFC", re.sub(ACCENTS, "", normalize("NFKD", text).lower())).translate(_PLAIN)


def fold_all(texts: pl.Series) -> pl.Series:
    """`fold` for a whole column."""
    return where_matched(texts.str.to_lowercase(), NOT_ASCII, fold)


def where_matched(texts: pl.Series, pattern: str, change: Callable[[str], str]) -> pl.Series:
    """A column with `change` applied to the texts that hold `pattern`, which should be the few that need it."""
    if not (is_matched := texts.str.contains(pattern)).any():
        return texts
    matched = texts.filter(is_matched).unique()
    return texts.replace(matched, pl.Series(list(map(change, matched.to_list())), dtype=pl.String))


def words_of(text: str) -> list[str]:
    """The folded words of a text. An apostrophe joins, so "Schindler's" is one word, and "&" is "and"."""
    plain = fold(text).replace("'", "").replace("&", " and ")
    return (_ASCII_WORD if plain.isascii() else _WORD).findall(plain)
