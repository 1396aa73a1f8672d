"""Lists for many users or items, on all cores and in bounded memory."""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
import polars as pl

from matinee import progress
from matinee.data.ids import as_id
from matinee.kernels import parallel
from matinee.kernels.forks import uses_polars_threads
from matinee.query.answer import long_frame
from matinee.query.answers import Answers
from matinee.query.items import Several, several
from matinee.ranking.lists import BLOCK, Lists
from matinee.ranking.query import Query
from matinee.ranking.ranker import Ranker
from matinee.ranking.similar import neighbors

BATCH_ROWS = 1 << 20  # About how many rows each frame holds.


def chosen_users(answers: Answers, users: Several) -> pl.Series:
    """Those given, once each, or else all, with numbers in their order."""
    if users is None:
        ids = answers.users.ids.to_frame("user")
        return ids.select(pl.col("user").sort_by(pl.col("user").str.len_bytes(), "user")).to_series()
    return pl.Series("user", list(dict.fromkeys(map(as_id, several(users, "user")))), pl.String)


def for_users(answers: Answers, query: Query, users: Several) -> Iterator[pl.DataFrame]:
    uses_polars_threads("recommend_all")
    ids = chosen_users(answers, users)

    def rank(block: slice) -> Lists:
        return answers.ranker.rank(query.of(answers.users.histories(ids[block].to_list())))

    runs = in_runs(len(ids), rank, query.n, "Recommending", BATCH_ROWS)
    return (long_frame(ids[run], lists, answers.catalog, query.offset) for run, lists in runs)


def for_items(answers: Answers, query: Query) -> Iterator[pl.DataFrame]:
    uses_polars_threads("similar_batches")
    runs = neighbor_runs(answers.ranker, query, BATCH_ROWS)
    return (long_frame(answers.catalog.ids[run].alias("of"), lists, answers.catalog) for run, lists in runs)


def neighbor_runs(ranker: Ranker, query: Query, size: int) -> Iterator[tuple[slice, Lists]]:
    def rank(block: slice) -> Lists:
        return neighbors(ranker, np.arange(block.start, block.stop, dtype=np.int32), query.n, ranker.allowed(query))

    return in_runs(len(ranker.data.items), rank, query.n, "Finding neighbors", size)


def in_runs(count: int, rank: Callable[[slice], Lists], n: int, label: str, size: int) -> Iterator[tuple[slice, Lists]]:
    """Rank blocks of `range(count)`, and give the lists in runs of about `size` entries; at least one run."""
    blocks, parts, first = parallel.blocks(count, BLOCK), [], 0
    for block, lists in zip(blocks, progress.track(parallel.stream(rank, blocks), label, len(blocks)), strict=True):
        parts.append(lists)
        if len(parts) * BLOCK * n >= size or block.stop == count:
            yield slice(first, block.stop), _stacked(parts)
            parts, first = [], block.stop
    if not count:
        yield slice(0), Lists.blank(0, n)


def _stacked(parts: list[Lists]) -> Lists:
    items, scores, sources, reasons = zip(*parts, strict=True)
    said = None if reasons[0] is None else list(chain.from_iterable(reasons))
    return Lists(np.concatenate(items), np.concatenate(scores), np.concatenate(sources), said)
