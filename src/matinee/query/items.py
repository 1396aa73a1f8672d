"""Naming items and choosing among them."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl

from matinee import progress
from matinee.arrays import Ints, Mask
from matinee.data.catalog import Catalog
from matinee.data.conditions import Condition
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

    def candidates(self, name: Any) -> list[int]:
        """The item with this id, or else those that it names as a title. A number is only ever an id."""
        if (position := self.catalog.position(name)) is not None:
            return [position]
        return self.titled(name) if isinstance(name, str) else []

    def titled(self, title: str, year: int | None = None) -> list[int]:
        return [] if self.catalog.titles is None else self.catalog.title_index.matches(title, year)

    @cached_property
    def _imdb_ids(self) -> list[str | None]:
        for name in self.catalog.kinds:
            if name.lower().replace("_", "") in ("imdb", "imdbid"):
                return self.catalog.table[name].cast(pl.String).str.extract(r"0*(\d+)").to_list()
        return [None] * len(self.catalog)

    @cached_property
    def _by_imdb(self) -> dict[str | None, int]:
        return {number: at for at, number in enumerate(self._imdb_ids) if number}

    def exported(self, item: str | None, imdb: str | None, title: str | None, year: int | None) -> list[int]:
        """The items that a row of someone's export may mean. Its title is never taken for an id."""
        if (position := self.catalog.index.get(item or "", self._by_imdb.get(imdb))) is not None:
            return [position]
        title = title or (item if item and not item.isdigit() else None)
        if title is None:
            return []
        # Under another IMDb id it is another work, such as the episode or the game of the same name.
        return [at for at in self.titled(title, year) if not (imdb and self._imdb_ids[at])]

    def other_year(self, title: str | None, year: int | None) -> str:
        """A hint where the catalog has the title a year off, as sources differ on what counts as a release."""
        for other in (year - 1, year + 1) if title and year else ():
            if len(found := self.titled(str(title), other)) == 1:
                return f", though there is {self.label(found[0])}"
        return ""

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

    def _evaluate(self, text: str) -> tuple[Condition, Mask, bool]:
        condition = Condition.parse(text, self.catalog)
        passes = condition.holds(self.catalog)
        return condition, passes, bool(passes.any())

    def matching(self, text: str) -> tuple[Condition, Mask]:
        condition, passes, is_met = self._evaluated(str(text))
        if not is_met:
            progress.warn(f'no item has "{condition}"')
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
