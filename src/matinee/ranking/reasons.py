"""Saying why an item is on a list, from the terms that raised its score."""

from collections.abc import Container

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.data.titles import spoken
from matinee.models.base import Scorer

SECOND_CAUSE = 0.3  # A second cause is cited if it adds at least this share of what the first does.


def explain(scorer: Scorer, data: Dataset, history: Histories, items: Ints, thumbs: Container[int]) -> list[list[str]]:
    """For each item, the clauses of its reason. `thumbs` holds the items that were liked without a rating."""
    remarks = scorer.remarks(history, items, data)
    if not len(history.items):
        return [[remark] if remark else [] for remark in remarks]
    # Only what the person did not think poorly of may be cited as a cause.
    lifts = np.where(history.welcome & (history.strength >= 0), scorer.contributions(history, items), 0)
    causes = (_because(data, history, row, thumbs) for row in lifts)
    return [[clause for clause in clauses if clause] for clauses in zip(causes, remarks, strict=True)]


def _because(data: Dataset, history: Histories, lifts: Floats, thumbs: Container[int]) -> str | None:
    cited = [at for at in np.argsort(-lifts, kind="stable")[:2] if lifts[at] > SECOND_CAUSE * lifts.max()]
    phrases, last_verb = [], None
    for at in cited:
        item = int(history.items[at])
        label = data.items.label(item)
        name = spoken(title) if (title := label.get("title")) else str(label["item"])
        rating = np.nan if history.ratings is None else history.ratings[at]
        if np.isnan(rating) or not (history.feedback.is_rated or rating > 0):
            verb = "chose"
        elif history.feedback.kind != "stars" or item in thumbs:
            verb = "liked"
        else:
            verb, name = "rated", f"{name} {'at ' * name[-1:].isdigit()}{rating:g}"  # Not "Rocky 2 4".
        phrases.append(name if verb == last_verb else f"{verb} {name}")
        last_verb = verb
    return f"because you {' and '.join(phrases)}" if phrases else None
