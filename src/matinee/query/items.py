"""Naming items and choosing among them."""

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl

from matinee import progress
from matinee.arrays import Ints, Mask
from matinee.data.catalog import Catalog
from matinee.data.conditions import Condition
from matinee.data.titles import split_year
from matinee.errors import MatineeError, NotFoundError

SHOWN = 5  # Candidates or skipped names in one message.
Several = Iterable[Any] | str | int | None


def several(values: Several, column: str = "item") -> list[Any]:
    """One value where a list was expected is a list of one, not of its letters. Of a frame, it is one column."""
    if (columns := getattr(values, "columns", None)) is not None:
        if column not in columns:
            raise MatineeError(f'the frame has no column "{column}"; give one of its columns, or a list')
        return list(values[column])  # type: ignore[index]
    if values is None:
        return []
    return [values] if isinstance(values, str) or not isinstance(values, Iterable) else [*values]


def some_of(names: list[str], limit: int = SHOWN) -> str:
    return "; ".join(names[:limit]) + (f"; and {len(names) - limit:,} more" if len(names) > limit else "")


class ItemFinder:
    def __init__(self, catalog: Catalog, offered: Mask | None = None) -> None:
        """Only `offered` items are ever listed or suggested, though a history may name any."""
        self.catalog = catalog
        self.everything: Mask = np.ones(len(catalog), np.bool_) if offered is None else offered
        self._evaluated = lru_cache(128)(self._evaluate)

    def label(self, position: int) -> str:
        label = self.catalog.label(position)
        return ("{title} [id {item}]" if label.get("title") else "id {item}").format_map(label)

    def candidates(self, name: Any, *, quiet: bool = False) -> list[int]:
        """The item with this id, or else those that it names as a title. A number is only ever an id.

        Unless `quiet`, it warns of which item it took for a title that is not quite that item's.
        """
        if (position := self.catalog.position(name)) is not None:
            return [position]
        if not isinstance(name, str) or self.catalog.titles is None:
            return []
        found, is_guess = self.catalog.title_index.match(name)
        if name.isdigit():  # The film 300 may be meant, but an unknown id 1114 is not the film 11:14.
            found = [at for at in found if not is_guess and name in str(self.catalog.label(at)["title"])]
        if is_guess and len(found) == 1 and not quiet:
            progress.warn(f'taking "{name}" as {self.label(found[0])}')
        return found

    def titled(self, title: str, year: int | None = None) -> list[int]:
        return [] if self.catalog.titles is None else self.catalog.title_index.matches(title, year)

    @cached_property
    def imdb_ids(self) -> list[str | None]:
        """Each item's IMDb number, from a column, or from its own id as in tt0081505 or 0081505."""
        for name in self.catalog.kinds:
            if name.lower().replace("_", "") in ("imdb", "imdbid"):
                return self.catalog.table[name].cast(pl.String).str.extract(r"0*(\d+)").to_list()
        ids = self.catalog.ids
        is_padded = ids.str.contains(r"^\d{7,8}$").all() and ids.str.starts_with("0").any()
        return ids.str.extract(r"^0*(\d+)$" if is_padded else r"^tt0*(\d+)$").to_list()

    @cached_property
    def by_imdb(self) -> dict[str | None, int]:
        return {number: at for at, number in enumerate(self.imdb_ids) if number}

    def is_series(self, position: int) -> bool:
        """Whether the catalog says so, by a span of years in the title or by a column such as `type`."""
        columns = [
            name for name in self.catalog.kinds if re.fullmatch(r"(?i)(title|media|content)?.?type|format", name)
        ]
        words = " ".join(str(self.catalog.table[name][position]) for name in columns)
        title = self.catalog.label(position).get("title") or ""
        return bool(re.search(r"\(\d{4}[-–]", title) or re.search(r"(?i)series|show|\btv\b", words))

    def is_film(self, position: int) -> bool:
        """Whether it has an IMDb id or a year in its title, in a catalog that has no authors."""
        has_authors = any(re.search("(?i)author|isbn", name) for name in self.catalog.kinds)
        title = self.catalog.label(position).get("title") or ""
        return not has_authors and bool(self.imdb_ids[position] or split_year(title)[1])

    def find(self, name: Any) -> int:
        found = self.candidates(name)
        if len(found) == 1:
            return found[0]
        raise (MatineeError if found else NotFoundError)(self.complaint(str(name), found))

    def positions(self, names: pl.Series) -> Ints:
        """Many ids or titles at once, with -1 for the unknown. A name of digits is only ever an id here."""
        positions = self.catalog.positions(names)
        if self.catalog.titles is not None and (unknown := positions < 0).any():
            names = names.filter(unknown)
            found = {name: self.candidates(name) for name in names.unique() if not name.isdigit()}
            if ambiguous := [name for name, some in found.items() if len(some) > 1]:
                self.find(min(ambiguous))
            positions[unknown] = [(found.get(name) or [-1])[0] for name in names]
        return positions

    def complaint(self, name: str, found: list[int]) -> str:
        """Why `name` settles on no one item, with the candidates."""
        if found:
            return f'"{name}" could be {some_of([self.label(at) for at in found], 8)}; add the year or give the id'
        near = [] if name.isdigit() else [self.label(at) for at in self.search(name, SHOWN)[0].tolist()]
        return f'no item is called "{name}"' + (f"; did you mean {some_of(near)}?" if near else "")

    def search(self, text: str, n: int, allowed: Mask | None = None) -> tuple[Ints, Any]:
        closeness = self.catalog.title_index.closeness(text)
        found = np.flatnonzero((closeness > 0) & (self.everything if allowed is None else allowed))
        best = found[np.argsort(-closeness[found], kind="stable")[:n]]
        return best, closeness[best]

    def find_all(self, names: list[Any], role: str) -> list[int]:
        """Unknown names are reported and skipped; an ambiguous one is an error."""
        found = [self.candidates(name) for name in names]
        if unknown := [str(name) for name, some in zip(names, found, strict=True) if not some]:
            progress.warn(f"{role} names items that are not in the catalog: {some_of(unknown)}")
        return [some[0] if len(some) == 1 else self.find(name) for name, some in zip(names, found, strict=True) if some]

    def _evaluate(self, text: str) -> tuple[Condition, Mask, list[str]]:
        condition = Condition.parse(text, self.catalog)
        passes = condition.holds(self.catalog)
        return condition, passes, condition.doubts(self.catalog, passes)

    def matching(self, text: str) -> tuple[Condition, Mask]:
        condition, passes, doubts = self._evaluated(str(text))
        for doubt in doubts:
            progress.warn(doubt)
        return condition, passes

    def allowed(self, where: Several = None, exclude: Several = None, among: Several = None) -> Mask:
        allowed = self.everything
        for text in several(where):
            allowed = allowed & self.matching(text)[1]
        if among is not None:
            listed = np.zeros_like(allowed)
            listed[self.find_all(several(among), "among")] = True
            allowed = allowed & listed
        if excluded := several(exclude):
            allowed = allowed.copy()
            allowed[self.find_all(excluded, "exclude")] = False
        return allowed
