"""From the values and events of a log's tables to ratings and amounts under one `Feedback`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
import polars as pl

from matinee.data.feedback import IMPRESSION, Event, Feedback, Kind
from matinee.data.reading.options import Options
from matinee.data.reading.rows import Rows
from matinee.data.reading.scales import Tally, kind_of, stars, usual_top
from matinee.data.reading.tables import blanked, listed
from matinee.errors import MatineeError


@dataclass(frozen=True)
class Meaning:
    feedback: Feedback
    unrated_mark: float | None = None


def _refuse(parts: list[Rows], value: float, complaint: str) -> NoReturn:
    part, found = next((part, found) for part in parts if (found := _values(part) == value).any())
    part.table.refuse_row(int(found.arg_true()[0]), float(f"{value:.7g}"), "the value", complaint)


def _values(part: Rows) -> pl.Series:
    return pl.Series(dtype=pl.Float32) if part.values is None else part.values


def _counts_apart(part: Rows, options: Options) -> bool:
    """Whether a table's values are counts, whatever the other tables hold."""
    return part.named_as == "counts" and options.feedback not in ("stars", "thumbs") and not options.scale


def find_meaning(parts: list[Rows], options: Options) -> Meaning:
    """Ratings set the kind wherever there are any; events and counts then stand in for the unrated pairs."""
    asked = "stars" if options.scale else options.feedback
    valued = [part for part in parts if _values(part).count()]
    has_events = any(part.events is not None for part in parts)
    if asked in ("stars", "thumbs", "events") and not (valued or has_events):
        columns = f"{parts[0].table.name} has no {asked} among {listed(parts[0].table.columns)}"
        raise MatineeError(f"{columns}; name their column with --rating-column")
    plain: Kind = "events" if has_events else "counts" if valued or asked == "counts" else "pairs"
    meaning = Meaning(Feedback(plain))
    if asked != "counts" and (rated := [part for part in valued if not _counts_apart(part, options)]):
        tally, refuse = Tally.of(list(map(_values, rated))), partial(_refuse, rated)
        named_as = min((part.named_as for part in rated if part.named_as), default=None)  # Stars, before thumbs.
        kind = asked if asked in ("stars", "thumbs") else kind_of(tally, named_as, refuse)
        if kind == "stars":
            _check_one_scale(rated, options)
            meaning = Meaning(*stars(tally, options.scale, refuse))
        elif kind == "thumbs":
            if not (tally.within(0, 1) or tally.within(-1, 1)):
                refuse(tally.low if tally.high <= 1 else tally.high, "is no thumb; use 1 and 0, or 1 and -1")
            meaning = Meaning(Feedback("thumbs"))
        elif kind == "pairs" and not has_events and len(rated) == len(valued):
            meaning = Meaning(Feedback("pairs"))
    return replace(meaning, feedback=replace(meaning.feedback, weights=options.weights))


def _check_one_scale(parts: list[Rows], options: Options) -> None:
    if len(parts) > 1 and not options.scale:
        tallies = {part: Tally.of([_values(part)]) for part in parts}
        tops = {
            max(5, usual_top(tally)) if tally.high > 1 else 1: part.table.name
            for part, tally in tallies.items()
            if tally.size >= 20 or part.named_as == "thumbs"
        }
        if len(tops) > 1:
            scales = " and ".join(f"{name} is out of {top:g}" for top, name in tops.items())
            raise MatineeError(f"{scales}; put them on one scale, or pass --scale if they are on one")


def entries(part: Rows, meaning: Meaning, options: Options) -> dict[str, Any]:
    """A table's `ratings`, `amounts` and `seen`, as `Log` takes them. One that it has no use for is left out."""
    feedback, values = meaning.feedback, part.values
    columns: dict[str, Any] = {}
    if values is not None and feedback.is_rated and not _counts_apart(part, options):
        if meaning.unrated_mark is not None:
            values = values.set(values == meaning.unrated_mark, None)
        columns["ratings"] = (values.clip(0) if feedback.kind == "thumbs" else values).to_numpy()
    elif values is not None and feedback.kind != "pairs":
        columns["amounts"] = values.fill_null(1).to_numpy()
    if part.events is None:
        return columns

    events = part.events if "ratings" not in columns or values is None else blanked(part.events, values.is_not_null())
    known = list(dict.fromkeys([*feedback.weights, "like", "dislike"]))
    if unknown := sorted(set(events.unique().drop_nulls()) - set(known)):
        place = part.table.place(int(events.is_in(unknown).arg_true()[0]))
        fix = f"give each a weight, such as --weight {listed(unknown[:1])}=2; a view weighs 1 and a purchase 8"
        raise MatineeError(f"{place}: no weight for the events {listed(unknown, 30)}; {fix}")
    meant = [feedback.interpret(Event("", event=name)) for name in known] + [(np.nan, not feedback.is_rated, True)]
    at = events.cast(pl.String).cast(pl.Enum(known)).to_physical().cast(pl.UInt32).fill_null(len(known)).to_numpy()
    ratings, amounts, seen = np.array(meant, np.float32).T
    if feedback.is_rated:
        columns["ratings"] = np.fmax(columns.get("ratings", np.float32("nan")), ratings[at])
    columns["amounts"] = amounts[at] * columns.get("amounts", 1)
    return columns | ({"seen": seen.astype(np.bool_)[at]} if (events == IMPRESSION).any() else {})


def live_entries(part: Rows, feedback: Feedback) -> dict[str, Any]:
    """As `entries`, for events that a server stored: each means what it meant when it arrived."""
    assert part.values is not None
    given = pl.DataFrame({"rating": part.values, "event": part.events}).with_columns(pl.col("event").cast(pl.String))
    distinct = given.with_row_index().unique(["rating", "event"], keep="first", maintain_order=True)
    meant = []
    for row, rating, event in distinct.iter_rows():
        try:
            meant.append(feedback.interpret(Event(part.item.id_at(row), rating, event)))
        except MatineeError as error:
            raise MatineeError(
                f"{part.table.place(row)}: {error}; pass the --weight or --scale that the server's model had"
            ) from error
    at = given.join(
        distinct.drop("index").with_row_index(), on=given.columns, how="left", nulls_equal=True, maintain_order="left"
    )
    ratings, amounts, seen = np.array(meant, np.float32).reshape(-1, 3)[at["index"].to_numpy()].T
    columns = {"ratings": ratings if feedback.is_rated else None, "seen": None if seen.all() else seen.astype(np.bool_)}
    columns["amounts"] = (
        None if (amounts == (feedback.kind == "pairs")).all() and feedback.kind not in ("counts", "events") else amounts
    )
    return {name: np.ascontiguousarray(column) for name, column in columns.items() if column is not None}
