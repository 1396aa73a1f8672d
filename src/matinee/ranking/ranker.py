"""The one way from a query to its lists."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from matinee.arrays import Ints, Mask
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.data.series import Series
from matinee.kernels import parallel
from matinee.kernels.top import Top
from matinee.models.base import Predictor, Scorer
from matinee.models.popular import Popularity
from matinee.models.repeats import Repeats
from matinee.ranking import reranking
from matinee.ranking.items import ItemFacts
from matinee.ranking.lists import BLOCK, INTERESTS, POOL, Lists, fused, in_turn
from matinee.ranking.query import Query
from matinee.ranking.reasons import explain
from matinee.ranking.series import in_series_order

INTEREST_DAMPING = 10  # Small, so that the best of each interest beats what is middling in two.


@dataclass(frozen=True, eq=False)
class Ranker:
    scorer: Scorer
    popularity: Popularity
    data: Dataset
    series: Series | None
    repeats: Repeats
    facts: ItemFacts
    offered: Mask  # What a query allows unless it says otherwise.

    def rank(self, query: Query) -> Lists:
        """One list for each history, on the calling thread."""
        return self.rank_by(self.scorer_for(query), query)

    def stream(self, query: Query) -> Iterator[tuple[slice, Lists]]:
        """Rank any number of histories on all cores, a block at a time."""
        blocks = parallel.blocks(len(query.histories), BLOCK)
        ranked = parallel.stream(lambda block: self.rank(query.of(query.histories[block])), blocks)
        return zip(blocks, ranked, strict=True)

    def rank_many(self, queries: Sequence[Query]) -> list[Lists]:
        """`rank` for each. Those that differ only in their people, page and reasons are scored together."""
        batches: defaultdict[Hashable, list[int]] = defaultdict(list)
        for at, one in enumerate(queries):
            is_untimed = one.histories.times is None
            kind = (id(one.allowed), one.include_seen, one.only_seen, one.hide, one.cart, is_untimed)
            batches[at if one.is_reranked else kind].append(at)
        answers: list[Any] = [None] * len(queries)
        for batch in batches.values():
            first, start = queries[batch[0]], 0
            together = first if len(batch) == 1 else first.of(Histories.stack([queries[at].histories for at in batch]))
            scorer = self.scorer_for(first)
            lists = self._ordered(scorer, together, max(queries[at].depth for at in batch))
            for at in batch:
                rows = slice(start, start := start + len(queries[at].histories))
                answers[at] = self._page(scorer, queries[at], lists.cut(rows, slice(queries[at].depth)))
        return answers

    def rank_by(self, scorer: Scorer, query: Query) -> Lists:
        return self._page(scorer, query, self._ordered(scorer, query, query.depth))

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
        if query.hide and histories.timeline.names is not None:
            return histories.where(histories.having((-1, *query.hide)) | histories.disliked)  # -1 is a plain rating.
        wants_seen = query.include_seen or query.only_seen or (query.cart and self.facts.are_repeated)
        if wants_seen and not query.hide:
            return histories.where(histories.disliked)
        return histories if histories.seen is None else histories.where(histories.seen)

    def knows(self, scorer: Scorer, histories: Histories) -> Mask:
        """For each history, whether there is anything personal to go by."""
        is_known: Mask = histories.lengths > 0
        if scorer.starts_cold and histories.rows is not None and self.data.users.kinds:
            is_known |= histories.rows >= 0
        return is_known

    def _ordered(self, scorer: Scorer, query: Query, depth: int) -> Lists:
        """The first `depth` places of each list. What is due again or goes with a cart is in no series' order."""
        series = None if query.only_seen or query.cart else self.series
        return in_series_order(series, query.histories, depth, partial(self._reranked, scorer, query))

    def _reranked(self, scorer: Scorer, query: Query, depth: int) -> Lists:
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

            return in_turn(reranking.by_match(among, about.match), by_topic, rows, depth)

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
            return in_turn(
                reranking.by_popularity(allowed, self.facts.share_above, query.novelty), by_value, rows, depth
            )
        return by_value(allowed) if query.diversity else by_interests(allowed, depth)

    def _best(self, scorer: Scorer, query: Query, depth: int, allowed: Mask, skip: Histories) -> Lists:
        """By score alone. Popularity answers for the cold-start users of a model that cannot."""
        histories = query.histories
        is_known = np.ones(len(histories), np.bool_) if query.cart or query.only_seen else self.knows(scorer, histories)
        if scorer.starts_cold or is_known.all():
            items, scores = scorer.top(histories, depth, allowed, skip)
        else:
            items, scores = Top.blank(len(histories), depth)
            for one, rows in ((scorer, np.flatnonzero(is_known)), (self.popularity, np.flatnonzero(~is_known))):
                if len(rows):
                    items[rows], scores[rows] = one.top(histories[rows], depth, allowed, skip[rows])
        is_popular = scores == 0  # No evidence. True and false are the codes of the two sources.
        is_popular[~is_known if scorer.is_personal else slice(None)] = True
        return Lists(items, scores, is_popular.view(np.int8))

    def _page(self, scorer: Scorer, query: Query, lists: Lists) -> Lists:
        if query.adjust:
            lists = _adjusted(query, lists)
        if query.offset or query.spare:
            lists = lists.cut(slice(None), slice(query.offset, query.offset + query.n))
        if not query.why:
            return lists

        def reasons(row: int, items: Ints) -> list[str]:
            history = query.histories if len(query.histories) == 1 else query.histories[row : row + 1]
            return explain(scorer, self.data, query, history, items[items >= 0], lists.sources[row, items >= 0])

        return lists._replace(reasons=[reasons(row, items) for row, items in enumerate(lists.items)])


def _adjusted(query: Query, lists: Lists) -> Lists:
    assert query.adjust is not None
    changed = Lists.blank(len(lists.items), query.depth)
    for row, listed in enumerate(lists.items >= 0):
        columns = query.adjust(lists.items[row, listed], lists.scores[row, listed], lists.sources[row, listed])
        for whole, values in zip(changed[:3], columns, strict=True):
            whole[row, : len(values)] = values[: query.depth]
    return changed
