"""From the values and events of a log's tables to ratings and amounts under one `Feedback`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
import polars as pl

from matinee import progress
from matinee.arrays import Ints
from matinee.data.feedback import EVENT_WEIGHTS, Event, Feedback, Kind
from matinee.data.reading.coded import Coded
from matinee.data.reading.event_names import RATINGS, with_usual
from matinee.data.reading.names import plain
from matinee.data.reading.options import Options
from matinee.data.reading.rows import Rows
from matinee.data.reading.scales import Tally, kind_of, stars, usual_top
from matinee.data.reading.tables import blanked
from matinee.data.reading.watch_time import shares, usual_length
from matinee.errors import MatineeError
from matinee.words import listed, shown

CLICK = EVENT_WEIGHTS["click"]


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


def find_meaning(parts: list[Rows], options: Options, more_events: Sequence[pl.Series] = ()) -> Meaning:
    """Ratings set the kind wherever there are any; events and counts then stand in for the unrated pairs."""
    asked = "stars" if options.scale else options.feedback
    valued = [part for part in parts if _values(part).count()]
    has_events = any(part.events is not None for part in parts)
    if asked in ("stars", "thumbs", "events") and not (valued or has_events):
        columns = f"{parts[0].table.name} has no {asked} among {listed(parts[0].table.columns)}"
        raise MatineeError(f"{columns}; name their column with --rating-column")
    length = usual_length(parts)
    unrated: Kind = "events" if has_events else "counts" if valued or length or asked == "counts" else "pairs"
    meaning = Meaning(Feedback(unrated))
    if asked != "counts" and (rated := [part for part in valued if not _counts_apart(part, options)]):
        tally, refuse = Tally.of(list(map(_values, rated))), partial(_refuse, rated)
        named_as = min((part.named_as for part in rated if part.named_as), default=None)  # Stars, before thumbs.
        kind = asked if asked in ("stars", "thumbs") else kind_of(tally, named_as, refuse)
        if kind == "stars":
            _check_one_scale(rated, options)
            meaning = Meaning(*stars(tally, options.scale, refuse))
            if meaning.unrated_mark == 9 and not options.scale:
                top = f"{meaning.feedback.high:g}"
                progress.warn(f"the other ratings are out of {top}, so 9 is no rating; if it is, pass --scale 1..10")
        elif kind == "thumbs":
            if not (tally.within(0, 1) or tally.within(-1, 1)):
                refuse(tally.low if tally.high <= 1 else tally.high, "is no thumb; use 1 and 0, or 1 and -1")
            meaning = Meaning(Feedback("thumbs"))
        elif kind == "pairs" and not (has_events or length) and len(rated) == len(valued):
            meaning = Meaning(Feedback("pairs"))
    events = [*more_events, *(part.events for part in parts if part.events is not None)]
    weights = with_usual(options.weights, {name for some in events for name in some.unique().drop_nulls()})
    return replace(meaning, feedback=replace(meaning.feedback, weights=weights, watch_length=length))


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
    feedback, values, events = meaning.feedback, part.values, part.events
    columns: dict[str, Any] = {}
    if values is not None and feedback.is_rated and not _counts_apart(part, options):
        if meaning.unrated_mark is not None:
            values = blanked(values, values == meaning.unrated_mark)
        columns["ratings"] = (values.clip(0) if feedback.kind == "thumbs" else values).to_numpy()
        events = None if events is None else blanked(events, values.is_not_null())  # A rating overrides its event.
    elif values is not None and feedback.kind != "pairs":
        columns["amounts"] = values.fill_null(1).to_numpy()
    if events is not None:
        columns = _with_events(part, events, columns, feedback)
    if part.watched is not None and feedback.watch_length:
        # Watch time says more than the weight of a play. A purchase or a skip keeps its own.
        watched = part.watched.to_numpy()
        before = columns.get("amounts", np.full(len(part), not feedback.is_rated, np.float32))
        is_play = (before >= 0) & (before <= np.where(watched > 0, CLICK, 1))
        columns["amounts"] = np.where(is_play & ~np.isnan(watched), shares(part, watched, feedback), before)
    return columns


def name_codes(part: Rows, feedback: Feedback) -> Ints:
    """Shape (rows,): the position of each row's event in `feedback.names`, or -1 where it has none or is rated."""
    if part.events is None:
        return np.full(len(part), -1, np.int16)
    events = (
        part.events if part.values is None or not feedback.is_rated else blanked(part.events, part.values.is_not_null())
    )
    return _codes(events, feedback)


def _codes(events: pl.Series, feedback: Feedback) -> Ints:
    """Shape (rows,): positions in `feedback.names`, or -1."""
    coded = Coded.of(events)
    places = np.array([feedback.names.index(name) if name in feedback.names else -1 for name in coded.ids], np.int32)
    return coded.positions(places).astype(np.int16)


def _with_events(part: Rows, events: pl.Series, columns: dict[str, Any], feedback: Feedback) -> dict[str, Any]:
    known = feedback.names
    if unknown := sorted(set(events.unique().drop_nulls()) - set(known)):
        place = part.table.place(int(events.is_in(unknown).arg_true()[0]))
        fix = f"give each one, as in --weight {shown(unknown[0] + '=2')}, where a skip is -1, a view 1 and a purchase 8"
        if RATINGS.intersection(map(plain, unknown)):  # A weight would make a like of every rating.
            fix = "name the column that holds their ratings with --rating-column"
        raise MatineeError(f"{place}: the events {listed(unknown, 30)} have no weight; {fix}")
    no_event = (np.nan, not feedback.is_rated, True)
    meanings = [*(feedback.interpret(Event("", event=name)) for name in known), no_event]
    meant = _spread(meanings, _codes(events, feedback), feedback)
    if "ratings" in columns:
        meant["ratings"] = np.fmax(columns["ratings"], meant["ratings"])
    if "amounts" in columns:
        meant["amounts"] *= columns["amounts"]
    return meant


def live_entries(part: Rows, feedback: Feedback) -> dict[str, Any]:
    """As `entries`, for the events that a server stored: each means what it meant when it arrived."""
    given = pl.DataFrame({"rating": part.values, "event": part.events}).with_row_index()
    first = given.select(pl.col("index").min().over("rating", "event")).to_series()
    meant = []
    for row, rating, event in given[first.unique().sort()].iter_rows():
        try:
            meant.append(feedback.interpret(Event(part.item.ids[int(part.item.codes[row])], rating, event)))
        except MatineeError as error:
            fix = "pass the --weight or --scale that the server's model had"
            raise MatineeError(f"{part.table.place(row)}: {str(error).partition('; ')[0]}; {fix}") from error
    columns = _spread(meant, first.rank("dense").to_numpy() - 1, feedback)
    if feedback.is_rated and not columns["amounts"].any():
        del columns["amounts"]
    if feedback.watch_length and not feedback.is_rated and part.values is not None:
        watched = part.values.to_numpy()
        columns["amounts"] = np.where(np.isnan(watched), columns["amounts"], shares(part, watched, feedback))
    return columns


def _spread(meant: list[tuple[float, float, bool]], at: Ints, feedback: Feedback) -> dict[str, Any]:
    """The columns in which each row has the meaning that `at` picks for it."""
    ratings, amounts, seen = np.array(meant, np.float32).reshape(-1, 3).T
    columns: dict[str, Any] = {"amounts": amounts[at]}
    if feedback.is_rated or (~np.isnan(ratings))[at].any():
        columns["ratings"] = ratings[at]
    return columns if (is_seen := seen.astype(np.bool_)[at]).all() else columns | {"seen": is_seen}
