"""What each of several people has done: the one input of every model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from matinee.arrays import Floats, Ints, Mask
from matinee.data.feedback import Feedback
from matinee.data.packing import Packed, packable, packed
from matinee.kernels import merging, parallel
from matinee.kernels.sparse import NO_VALUES, Sparse
from matinee.stored import Stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array

COLUMNS = {
    "items": np.int32,
    "ratings": np.float32,
    "amounts": np.float32,
    "seen": np.bool_,
    "times": np.int64,
    "names": np.int16,
    "baskets": np.int32,
}
FOLDED = ("ratings", "amounts", "seen")  # The columns that `merge_repeats` takes.
PACKABLE = ("ratings", "amounts", "times")


@dataclass(frozen=True, eq=False)
class Histories(Stored, tag="histories"):
    """Rows of entries in CSR layout: history r is `items[indptr[r] : indptr[r + 1]]`, oldest first.

    An entry is a pair of a user and an item, with its latest time and rating and its total amount. `timeline` has the
    events behind the pairs, in the same layout. Each column has shape (entries,), or is None where the log lacks it.
    Where a log has no times, its histories are in an order that carries no information.

    In a loaded model the `PACKABLE` columns are still packed. Taking some histories unpacks only those, but reading
    such a column as a whole gives the process a full-size copy of its own.
    """

    indptr: Ints
    items: Ints
    n_items: int
    feedback: Feedback
    ratings: Floats | None = packable()  # noqa: RUF009  On the feedback's scale, or verdicts; NaN where unrated.
    amounts: Floats | None = packable()  # noqa: RUF009  Summed counts or event weights.
    seen: Mask | None = None  # False for impressions; None if there are none.
    times: Ints | None = packable()  # noqa: RUF009  Seconds since 1970.
    rows: Ints | None = None  # Each history's user in the training data, or -1.
    names: Ints | None = None  # Positions in `feedback.names`, or -1. Read this and `baskets` from `timeline`.
    baskets: Ints | None = None  # Equal for the events of one order or visit; -1 where unknown.
    events: "Histories | None" = None  # None where each entry is one event.
    unordered: Mask | None = None  # Shape (histories,): those that were typed or imported in no meaningful order.

    @classmethod
    def empty(cls, count: int, n_items: int, feedback: Feedback) -> "Histories":
        return cls(np.zeros(count + 1, np.int64), np.zeros(0, np.int32), n_items, feedback)

    @classmethod
    def stack(cls, parts: Sequence["Histories"]) -> "Histories":
        """Several runs of histories as one. Those with entries must all have times, or all lack them."""
        first, filled = parts[0], [part for part in parts if len(part.items)] or parts[:1]
        if len(parts) == 1:
            return first
        if len({part.times is None for part in filled}) > 1:
            raise ValueError("histories with times and histories without cannot be stacked")
        columns: dict[str, Any] = {
            name: np.concatenate([part.column(name) for part in filled])
            for name in COLUMNS
            if any(getattr(part, name) is not None for part in filled)
        }
        if any(part.events is not None for part in parts):
            columns["events"] = cls.stack([part.timeline for part in parts])
        if any(part.unordered is not None for part in parts):
            flags = (np.zeros(len(part), np.bool_) if part.unordered is None else part.unordered for part in parts)
            columns["unordered"] = np.concatenate(list(flags))
        rows = np.concatenate([np.full(len(part), -1, np.int32) if part.rows is None else part.rows for part in parts])
        indptr = np.concatenate([[0], *(part.lengths for part in parts)]).cumsum()
        return cls(indptr, n_items=first.n_items, feedback=first.feedback, rows=rows, **columns)

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def is_timed(self) -> bool:
        return self.held("times") is not None

    @property
    def lengths(self) -> Ints:
        return self.indptr[1:] - self.indptr[:-1]

    @property
    def row_indices(self) -> Ints:
        """The history that each entry belongs to."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @property
    def timeline(self) -> "Histories":
        """The same histories with one entry for each event, so that items repeat. Returns are events too."""
        return self if self.events is None else self._events

    @cached_property
    def _events(self) -> "Histories":
        assert self.events is not None
        return self.events.changed(
            n_items=self.n_items, feedback=self.feedback, rows=self.rows, unordered=self.unordered
        )

    def entries_of_events(self) -> Ints:
        """Shape (events,): the entry that each event of `timeline` belongs to, or -1 if its pair was netted off."""
        events = self.timeline
        if len(events) != len(self):  # The kernel checks no bounds.
            raise ValueError("the events belong to other histories; pass events=None when you replace indptr")
        return merging.entries_of_events(self.indptr, self.items, events.indptr, events.items, self.n_items)

    @property
    def frequency(self) -> Ints:
        """How many times each entry's item was chosen. Impressions, skips and returns do not count."""
        entries = self.entries_of_events()
        return np.bincount(entries[self.timeline.chosen & (entries >= 0)], minlength=len(self.items))

    def having(self, codes: Sequence[int]) -> Mask:
        """The entries with an event of one of these names; see `Feedback.codes`."""
        found = np.zeros(len(self.items) + 1, np.bool_)  # The last place takes the events that have no entry.
        if (names := self.timeline.names) is not None:
            found[self.entries_of_events()[np.isin(names, codes)]] = True
        return found[:-1]

    def merged(self) -> "Histories":
        """Take these entries as events, and give one entry a pair, with the events as its `timeline`."""
        if not merging.has_repeats(self.indptr, self.items, self.n_items):
            return self
        folded: dict[str, Any] = {name: column.copy() for name, column in self.columns().items() if name in FOLDED}
        ratings, amounts, seen = (folded.get(name, np.zeros(0, COLUMNS[name])) for name in FOLDED)
        are_verdicts = not self.feedback.is_rated
        keep = merging.merge_repeats(self.indptr, self.items, ratings, amounts, seen, self.n_items, are_verdicts)
        return self.changed(names=None, baskets=None, **folded)._where(keep, events=self)

    @cached_property
    def strength(self) -> Floats:
        """How much each entry's item was liked; see `Feedback`."""
        return self.feedback.strength(len(self.items), self.ratings, self.amounts, self.seen)

    @property
    def liked(self) -> Mask:
        return self.strength >= 1

    @property
    def disliked(self) -> Mask:
        return self.strength <= -1

    @property
    def welcome(self) -> Mask:
        """Seen and not disliked: the entries that may lift their neighbors."""
        return self.strength > -1 if self.seen is None else (self.strength > -1) & self.seen

    @property
    def citable(self) -> Mask:
        """Seen and not thought poorly of: the entries that a reason may cite."""
        return self.strength >= 0 if self.seen is None else (self.strength >= 0) & self.seen

    @property
    def chosen(self) -> Mask:
        """Of a timeline: the events that took the item up, as no impression, dislike, skip or return does."""
        return self.welcome if self.amounts is None else self.welcome & (self.amounts >= 0)

    @property
    def values(self) -> Floats:
        """What a rating model learns and predicts: ratings (NaN where unrated), or else strengths."""
        if not self.feedback.is_rated:
            return self.strength
        return np.full(len(self.items), np.nan, np.float32) if self.ratings is None else self.ratings

    def sparse(self, weights: Floats = NO_VALUES) -> Sparse:
        """One float32 weight an entry, as kernels take them."""
        return Sparse(self.indptr, self.items, weights)

    def matrix(self, weights: Floats | Mask) -> "csr_array":
        """A histories-by-items array of one weight an entry, with zeros kept and columns in history order.

        It owns its indices, because SciPy sorts them in place.
        """
        return Sparse(self.indptr, self.items.copy(), weights.astype(np.float32)).matrix(self.n_items)

    def total(self, work: Callable[["Histories"], NDArray[Any]]) -> NDArray[Any]:
        """The sum of `work` over runs of the histories, on all cores. Runs are short, to keep temporaries in cache."""
        runs = parallel.balanced(self.indptr, max(1 << 18, 4 * self.n_items))
        return reduce(np.add, parallel.stream(lambda run: work(self[run]), runs))

    def __getitem__(self, which: slice | Ints) -> "Histories":
        """Some of the histories. A slice shares their memory."""
        rest: dict[str, Any] = {
            "rows": None if self.rows is None else self.rows[which],
            "events": None if self.events is None else self.events[which],
            "unordered": None if self.unordered is None else self.unordered[which],
        }
        if isinstance(which, slice):
            start, stop, _ = which.indices(len(self))
            indptr = self.indptr[start : stop + 1]
            return self._with(indptr - indptr[0], itemgetter(slice(indptr.item(0), indptr.item(-1))), **rest)
        return self.spans(self.indptr[which], self.indptr[which + 1], **rest)

    def bounds(self, rows: Ints) -> tuple[Ints, Ints]:
        """Where each row's entries start and stop; a row of -1 has none."""
        return np.where(rows >= 0, self.indptr[rows], 0), np.where(rows >= 0, self.indptr[rows + 1], 0)

    def of_users(self, rows: Ints) -> "Histories":
        """The histories of training users, and an empty one for a row of -1."""
        return self.spans(*self.bounds(rows), rows, events=None if self.events is None else self.events.of_users(rows))

    def spans(self, starts: Ints, stops: Ints, rows: Ints | None = None, **rest: Any) -> "Histories":
        """One history for each run of entries. For a user's events up to some point, cut `timeline`, then merge."""
        indptr = np.concatenate([[0], np.cumsum(stops - starts)])
        entries = np.repeat(starts - indptr[:-1], stops - starts) + np.arange(indptr[-1])
        rest = {"events": None, "unordered": None} | rest
        return self._with(indptr, itemgetter(entries), rows=rows, **rest)

    def where(self, keep: Mask) -> "Histories":
        """The same histories with only the marked entries, and their events."""
        if keep.all():
            return self
        if self.events is None:
            return self._where(keep)
        return self._where(keep, events=self.events.where(np.append(keep, True)[self.entries_of_events()]))

    def renumbered(self, position: Ints, n_items: int) -> "Histories":
        """The same histories over another catalog, in which item i stands at `position[i]`, or is left out for -1."""
        events = None if self.events is None else self.events.renumbered(position, n_items)
        items = position[self.items].astype(np.int32, copy=False)
        moved = self.changed(items=items, n_items=n_items, events=events)
        return moved if items.min(initial=0) >= 0 else moved._where(items >= 0)

    def _where(self, keep: Mask, **changes: Any) -> "Histories":
        if len(self) == 1:  # Every request comes this way.
            kept = keep.nonzero()[0]
            return self._with(np.array([0, len(kept)]), itemgetter(kept), **changes)
        filled = self.lengths > 0
        counts = np.zeros(len(self) + 1, np.int64)
        counts[1:][filled] = np.add.reduceat(keep, self.indptr[:-1][filled], dtype=np.int32)
        return self._with(np.cumsum(counts), itemgetter(keep), **changes)

    def welcomed(self) -> "Histories":
        return self.where(self.welcome)

    def without_impressions(self) -> "Histories":
        return self if self.seen is None else self.where(self.seen)

    def rated(self) -> "Histories":
        return self.where(~np.isnan(self.values))

    def _with(self, indptr: Ints, pick: Callable[[Any], NDArray[Any]], **changes: Any) -> "Histories":
        held = vars(self)
        columns = {name: pick(held[name]) for name in COLUMNS if held[name] is not None}
        if "strength" in held:  # It has been worked out already.
            columns["strength"] = pick(held["strength"])
        return self.changed(indptr=indptr, **columns, **changes)

    def changed(self, **changes: Any) -> "Histories":
        """As `dataclasses.replace`, but quicker, and without unpacking a column."""
        held, copy = vars(self), object.__new__(Histories)
        vars(copy).update({name: held[name] for name in self.__dataclass_fields__}, **changes)
        return copy

    def held(self, name: str) -> NDArray[Any] | Packed | None:
        """A column to index, without unpacking the rest of it."""
        return vars(self)[name]  # type: ignore[no-any-return]

    def columns(self) -> dict[str, Any]:
        """The arrays that hold one value an entry."""
        return {name: column for name in COLUMNS if (column := getattr(self, name)) is not None}

    def column(self, name: str) -> NDArray[Any]:
        """A column, or what its absence stands for: unrated, once, seen, and of no known name or basket."""
        if (column := getattr(self, name)) is not None:
            return column  # type: ignore[no-any-return]
        blank = {"ratings": np.nan, "amounts": not self.feedback.is_rated, "seen": True, "names": -1, "baskets": -1}
        return np.full(len(self.items), blank[name], COLUMNS[name])

    def to_store(self) -> dict[str, Any]:
        held = vars(self.changed())
        return held | {name: packed(held[name]) for name in PACKABLE if held[name] is not None}

    def is_sound(self) -> bool:
        return bool(
            self.indptr[0] == 0
            and (self.lengths >= 0).all()
            and all(len(column) == self.indptr[-1] for column in map(self.held, COLUMNS) if column is not None)
            and (not len(self.items) or self.items.view(np.uint32).max() < self.n_items)
            and (self.events is None or len(self.events) == len(self))
        )
