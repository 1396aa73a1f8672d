"""One person's history from a file or frame, such as a Letterboxd or IMDb export."""

from typing import Any

import numpy as np

from matinee import progress
from matinee.data.feedback import Event, Feedback
from matinee.query.entry import Entry
from matinee.query.items import ItemFinder, some_of


def entries_of_table(source: Any, finder: ItemFinder, feedback: Feedback) -> list[Entry]:
    from matinee.data.reading import read_history

    table, entries, skipped = read_history(source, feedback), [], []
    for item, imdb, title, year, rating, event in table.iter_rows():
        found = finder.exported(item, imdb, title, year)
        name = f"{title} ({year})" if title and year else title or item or f"tt{imdb}"
        if len(found) != 1:
            skipped.append(name + (" (ambiguous)" if found else finder.other_year(title, year)))
        elif rating is None and event is None:
            entries.append(Entry(found[0], np.nan, 0 if feedback.is_rated else 1, True))
        else:
            entries.append(Entry(found[0], *feedback.interpret(Event(name, rating, event)), rating is None))
    if skipped:
        progress.warn(f"matched {len(entries):,} of {len(table):,} history entries; skipped {some_of(skipped, 20)}")
    return entries
