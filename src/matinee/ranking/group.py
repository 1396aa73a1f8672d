"""One list for several people, such as those who watch together."""

from collections.abc import Sequence

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.histories import Histories
from matinee.errors import MatineeError
from matinee.ranking.lists import PERSONAL, POPULAR, Lists
from matinee.ranking.predictions import would_dislike
from matinee.ranking.query import Query
from matinee.ranking.ranker import Ranker
from matinee.ranking.reasons import grounds_of
from matinee.ranking.scored import Scored, scores_of

DAMPING = 50  # Added to a place, so that first and tenth are about as good.
MISERY = 0.75  # The share that the least pleased member has in the group's score, beside the mean (Masthoff 2011).
SUITED, FEWEST_SUITED = 0.02, 20  # An item suits whoever has it in this share of their own ranking, or these places.
JUDGED = 2000  # How many of the group's best items are checked for likely dislikes, beyond the list's depth.


def rank_group(
    ranker: Ranker, query: Query, members: Sequence[Histories], names: Sequence[str]
) -> tuple[Lists, list[list[str]]]:
    """The list that `query` asks for, and the names of those whom each of its items suits.

    Scores do not compare between people, so each member's are turned into places.
    """
    if query.only_seen or query.cart:
        raise MatineeError("only_seen and cart are for one person, not for a group")
    scorer, allowed = ranker.scorer_for(query), ranker.allowed(query).copy()
    for member in members:
        allowed[ranker.skipped(query.of(member)).items] = False
    # Someone of whom nothing is known has no say, unless that holds for all.
    known = [at for at, member in enumerate(members) if ranker.knows(scorer, member)[0]]
    voters = known or list(range(len(members)))
    places = np.stack([_places(scores_of(ranker, scorer, members[at]), allowed) for at in voters])
    pleasure = np.log((len(allowed) + DAMPING + 1) / (places + DAMPING))
    scores = ((1 - MISERY) * pleasure.mean(axis=0) + MISERY * pleasure.min(axis=0)).astype(np.float32)

    judged = np.flatnonzero(allowed).astype(np.int32)
    if not query.is_reranked:  # Nothing further down can reach the list.
        judged = judged[_best_first(scores[judged])[: JUDGED + query.depth]]
    for at in known:
        judged = judged[~would_dislike(ranker.predictor, members[at], judged)]
    allowed[:] = False
    allowed[judged] = True

    together = query.changed(histories=_together(members), allowed=allowed, include_seen=True, hide=(), why=False)
    lists = ranker.rank_by(Scored(scores), together)
    if not (known and scorer.is_personal):
        lists.sources[lists.sources == PERSONAL] = POPULAR
    items = lists.only(0).items[0]
    is_suited = places[:, items] <= np.maximum(places[:, items].min(axis=0), max(SUITED * len(allowed), FEWEST_SUITED))
    suits = [[names[at] for at, holds in zip(voters, column, strict=True) if holds] for column in is_suited.T]
    if query.why:
        parts = [query.about.reasons(items)] if query.about else []
        for at in known:
            said = grounds_of(scorer, ranker.data, members[at], items[None])[0].causes
            parts.append([f"{names[at]} {cause}" if cause else "" for cause in said])
        otherwise = "fits your tastes as a whole" if known and scorer.is_personal else "popular"
        said = ["; ".join(filter(None, clauses)) for _, *clauses in zip(items, *parts, strict=True)]
        lists = lists._replace(reasons=[[reason or otherwise for reason in said]])
    return lists, suits


def _places(scores: Floats, allowed: Mask) -> Ints:
    """Shape (items,): each one's place among the allowed, from 0."""
    places = np.empty(len(scores), np.int32)
    places[_best_first(np.where(allowed, scores, -np.inf))] = np.arange(len(scores))
    return places


def _best_first(scores: Floats) -> Ints:
    """As a stable `argsort` of the negatives, but NumPy sorts integers with vectors, several times as fast."""
    bits = (0 - scores.astype(np.float32)).view(np.int32)
    rising = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64)  # These order as the floats do.
    return np.sort(rising << 32 | np.arange(len(scores))).astype(np.int32)  # The cast keeps the positions.


def _together(members: Sequence[Histories]) -> Histories:
    """One history of all that anyone has seen, with the lowest opinion of each."""
    items = np.concatenate([member.items for member in members])
    order = np.argsort(np.concatenate([member.strength for member in members]), kind="stable")
    distinct, first = np.unique(items[order], return_index=True)
    ratings, amounts, seen = (
        np.concatenate([member.column(name) for member in members])[order[first]]
        for name in ("ratings", "amounts", "seen")
    )
    return Histories(
        np.array([0, len(distinct)]), distinct, members[0].n_items, members[0].feedback, ratings, amounts, seen
    )
