"""The one way from a query to its lists."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from matinee.arrays import Floats, Mask
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.data.series import Series
from matinee.kernels.top import Top
from matinee.models.base import Predictor, Scorer
from matinee.models.popular import Popularity
from matinee.models.repeats import Repeats
from matinee.ranking import reranking
from matinee.ranking.items import ItemFacts
from matinee.ranking.lists import INTERESTS, POOL, POPULAR, Lists, fused, in_turn
from matinee.ranking.query import Query
from matinee.ranking.reasons import grounds_of, worded
from matinee.ranking.series import MOST_PARTS, WINDOW, in_series_order

INTEREST_DAMPING = 10  # Small, so that the best of each interest beats what is middling in two.
NOBODY = np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Ranker:
    scorer: Scorer
    popularity: Popularity
    data: Dataset
    series: Series | None
    repeats: Repeats
    facts: ItemFacts
    offered: Mask  # What a query allows unless it says otherwise.
    activity: Floats | None = None  # Shape (items,): the users who welcomed each since the fit.

    def rank(self, query: Query) -> Lists:
        """One list for each history, on the calling thread."""
        return self.rank_by(self.scorer_for(query), query)

    def rank_many(self, queries: Sequence[Query]) -> list[Lists]:
        """`rank` for each. Those that differ only in their people and page are scored together."""
        batches: defaultdict[Hashable, list[int]] = defaultdict(list)
        for at, one in enumerate(queries):
            form = one.histories.times is None, one.histories.unordered is None  # Only alike histories stack.
            kind = id(one.allowed), one.include_seen, one.only_seen, one.hide, one.cart, one.why, form
            batches[at if one.is_reranked else kind].append(at)
        answers: list[Any] = [None] * len(queries)
        for batch in batches.values():
            first, start, pages = queries[batch[0]], 0, []
            together = first if len(batch) == 1 else first.of(Histories.stack([queries[at].histories for at in batch]))
            scorer = self.scorer_for(first)
            lists = self._ordered(scorer, together, max(queries[at].depth for at in batch))
            for at in batch:
                rows = slice(start, start := start + len(queries[at].histories))
                pages.append((queries[at], _page(queries[at], lists.cut(rows, slice(queries[at].depth)))))
            for at, page in zip(batch, self._explained(scorer, together, pages), strict=True):
                answers[at] = page
        return answers

    def rank_by(self, scorer: Scorer, query: Query) -> Lists:
        return self._explained(scorer, query, [(query, _page(query, self._ordered(scorer, query, query.depth)))])[0]

    def scorer_for(self, query: Query) -> Scorer:
        if query.cart:
            return self.repeats.with_cart(self.scorer, self.data, query.cart)
        if query.only_seen:
            return self.repeats.due(self.scorer)
        return self.repeats.next(self.scorer) if query.include_seen or query.hide else self.scorer

    @property
    def predictor(self) -> Predictor:
        return self.scorer if isinstance(self.scorer, Predictor) else self.facts.baseline

    def allowed(self, query: Query) -> Mask:
        return self.offered if query.allowed is None else query.allowed

    def skipped(self, query: Query) -> Histories:
        """The entries whose items each list leaves out. Nothing brings a disliked one back."""
        histories = query.histories
        are_named = histories.timeline.names is not None
        if query.hide and are_named:
            return histories.where(histories.having((-1, *query.hide)) | histories.disliked)  # -1 is a plain rating.
        if query.only_seen and are_named and self.repeats.are_orders and (purchases := self.facts.log.purchases):
            return histories.where(~histories.having(purchases) | histories.disliked)  # A view is not bought again.
        wants_seen = query.include_seen or query.only_seen or (query.cart and self.facts.log.are_repeated)
        if wants_seen and not query.hide:
            return histories.where(histories.disliked)
        return histories.without_impressions()

    def knows(self, scorer: Scorer, histories: Histories) -> Mask:
        """For each history, whether there is anything personal to go by."""
        is_known: Mask = histories.lengths > 0
        if scorer.starts_cold and histories.rows is not None and self.data.users.kinds:
            is_known |= histories.rows >= 0
        return is_known

    def _ordered(self, scorer: Scorer, query: Query, depth: int) -> Lists:
        """The first `depth` places of each list. What is due again or goes with a cart is in no series' order."""
        series = None if query.only_seen or query.cart else self.series
        most = WINDOW if query.about and query.about.is_described else MOST_PARTS
        return in_series_order(series, query.histories, depth, partial(self._reranked, scorer, query), most)

    def _reranked(self, scorer: Scorer, query: Query, depth: int) -> Lists:
        """Each step takes the list of the one before: scores, a topic, interests, then novelty and diversity."""
        allowed, skip, rows = self.allowed(query), self.skipped(query), len(query.histories)
        if query.cart:
            allowed = allowed.copy()
            allowed[list(query.cart)] = False
        if not query.is_reranked:
            return self._best(scorer, query, depth, allowed, skip)

        def by_score(among: Mask, depth: int) -> Lists:
            if (about := query.about) is None:
                return self._best(scorer, query, depth, among, skip)

            def by_topic(tier: Mask) -> Lists:
                return reranking.with_match(self._best(scorer, query, int(tier.sum()), tier, skip), about.match)

            return in_turn(reranking.tiers_by_match(among, about.match), by_topic, rows, depth)

        def by_interests(among: Mask, depth: int) -> Lists:
            if not query.interests:
                return by_score(among, depth)
            wanted = [by_score(among & interest.items, max(depth, POOL)) for interest in query.interests]
            for lists in wanted:
                lists.sources[:] = INTERESTS
            overall = by_score(among, max(depth, POOL))
            return fused([*wanted, overall], INTEREST_DAMPING).cut(slice(None), slice(depth))

        def by_value(among: Mask) -> Lists:
            pool = by_interests(among, min(reranking.pool_depth(depth), len(among)))
            counts, neighborhoods = self.popularity.scores, self.facts.neighborhoods
            return reranking.reranked(pool, depth, counts, query.novelty, neighborhoods, query.diversity)

        if query.novelty:
            tiers = reranking.tiers_by_popularity(allowed, self.facts.share_above, query.novelty)
            return in_turn(tiers, by_value, rows, depth)
        return by_value(allowed) if query.diversity else by_interests(allowed, depth)

    def _best(self, scorer: Scorer, query: Query, depth: int, allowed: Mask, skip: Histories) -> Lists:
        """By score alone. Popularity answers for the cold-start users of a model that cannot."""
        histories = query.histories
        are_known = query.cart or query.only_seen or 0 not in histories.lengths.tolist()
        cold = NOBODY if are_known else np.flatnonzero(~self.knows(scorer, histories))
        if scorer.starts_cold or not len(cold):
            items, scores = scorer.top(histories, depth, allowed, skip)
        else:
            items, scores = Top.blank(len(histories), depth)
            for one, rows in ((scorer, np.delete(np.arange(len(histories)), cold)), (self.popularity, cold)):
                if len(rows):
                    items[rows], scores[rows] = one.top(histories[rows], depth, allowed, skip[rows])
        sources = (scores == 0).view(np.int8)  # No evidence. False is `PERSONAL`, and true `POPULAR`.
        if len(cold) or not scorer.is_personal:
            sources[cold if scorer.is_personal else slice(None)] = POPULAR
        return Lists(items, scores, sources)

    def _explained(self, scorer: Scorer, together: Query, pages: list[tuple[Query, Lists]]) -> list[Lists]:
        """The pages with any reasons, which are found all at once. `together` has the histories of all, in order."""
        if not together.why:
            return [page for _, page in pages]
        width = max(page.items.shape[1] for _, page in pages)
        items, start = np.full((len(together.histories), width), -1, np.int32), 0
        for _, page in pages:
            items[start : (start := start + len(page.items)), : page.items.shape[1]] = page.items
        grounds, explained = iter(grounds_of(scorer, self.data, together.histories, items)), []
        for query, page in pages:
            each = map(page.only, range(len(page.items)))
            reasons = [worded(next(grounds), query, one.items[0], one.sources[0]) for one in each]
            explained.append(page._replace(reasons=reasons))
        return explained


def _page(query: Query, lists: Lists) -> Lists:
    if query.adjust:
        lists = query.adjust(lists.only(0))
    return lists.cut(slice(None), slice(query.offset, query.offset + query.n)) if query.offset or query.spare else lists
