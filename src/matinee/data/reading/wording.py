"""Saying how data was read, so that no row vanishes unreported."""

from typing import Any

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.feedback import Feedback
from matinee.words import counted, listed

SKIPPED = {
    "no_user": ("row", "skipped {} with no user"),
    "no_item": ("row", "skipped {} with no item"),
    "header": ("repeated header", "skipped {}"),
    "erased": ("row", "skipped {} of erased users or taken back"),
    "void": ("row", "skipped {} of refunded, cancelled or void orders"),
    "blank": ("empty row", "skipped {}"),
}


def feedback_in_words(feedback: Feedback) -> str:
    if feedback.watch_length and not feedback.is_rated:
        return "events with watch time" if feedback.kind == "events" else "watch time"
    return f"stars from {feedback.low:g} to {feedback.high:g}" if feedback.kind == "stars" else feedback.kind


def n_unrated(data: Dataset) -> int:
    """The pairs that were seen but not rated, where there are ratings."""
    return int(np.count_nonzero(np.isnan(data.histories.values))) if data.feedback.is_rated else 0


def describe(data: Dataset) -> list[str]:
    """A line on the columns of each source, one on what became of the rows, and one on the catalogs."""
    origin = data.origin
    layouts: dict[str, list[str]] = {}
    for source in origin.get("sources", []):
        layouts.setdefault(layout_in_words(source), []).append(source["name"])
    lines = [f"Read {listed(names, 3)}: {layout}." for layout, names in layouts.items()]

    sizes = f"{counted(len(data.users), 'user')} and {counted(int(np.count_nonzero(data.counts)), 'item')}"
    pairs = f"{counted(len(data.histories.items), 'pair')} of {sizes}"
    result = f"{counted(origin['rows'], 'row')} became {pairs}" if "rows" in origin else pairs
    lines.append("; ".join([f"{result}, as {feedback_in_words(data.feedback)}", *_losses(data)]) + ".")
    for role in ("item", "user"):
        if files := origin.get(f"{role}_files"):
            lines.append(f"About {role}s: {'; '.join(map(_catalog, files))}.")
    return lines


def layout_in_words(source: dict[str, Any]) -> str:
    if shape := source.get("shape"):
        return "one basket a line, each as a user of its own" if shape == "basket" else "a user and their items a line"
    prefix = "" if source["headed"] else "column "
    text = ", ".join(f"{role} = {prefix}{name}" for role, name in source["columns"].items())
    text = ("" if source["headed"] else "no header, so ") + text
    if source["ignored"]:
        text += f"; ignored {prefix}{listed(source['ignored'], 20)}"
    if source["lines_above"]:
        text += f"; passed over {counted(source['lines_above'], 'line')} above the table"
    return text


def _losses(data: Dataset) -> list[str]:
    origin = data.origin
    phrases = [
        *((origin.get("skipped", {}).get(reason), *words) for reason, words in SKIPPED.items()),
        (origin.get("merged"), "repeated row", "merged {}"),
        (origin.get("netted_off"), "pair", "dropped {} with no positive total"),
        (origin.get("too_rare"), "pair", "dropped {} under the minimum counts"),
        (n_unrated(data), "pair", "{} seen but not rated"),
        (origin.get("uncounted"), "empty count", "took {} as 1"),
        (origin.get("undated"), "row", "took {} with no time as the oldest"),
    ]
    return [phrase.format(counted(count, noun)) for count, noun, phrase in phrases if count]


def _catalog(file: dict[str, Any]) -> str:
    notes = [f"{counted(file['ids'], 'id')} with {listed(file['columns'], 8) or 'nothing more'}"]
    if file.get("through"):
        notes.append(f"joined through {file['through']}")
    if file["ignored"]:
        notes.append(f"ignored {listed(file['ignored'], 6)}")
    if file["no_id"]:
        notes.append(f"skipped {counted(file['no_id'], 'row')} with no id")
    if file["repeated"]:
        notes.append(f"kept the first values of {counted(file['repeated'], 'id')} whose rows disagree")
    return f"{file['name']} ({', '.join(notes)})"
