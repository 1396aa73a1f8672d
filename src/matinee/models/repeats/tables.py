"""What a log says of each item: what is chosen near it, who chose it lately, and how often people come back to it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.histories import Histories
from matinee.data.timelines import baskets_of, steps_of
from matinee.kernels import merging, parallel
from matinee.kernels.evidence import Index
from matinee.kernels.sequences import CHANNELS, Steps, count_links
from matinee.stored import Stored

LINKS = 128  # Kept for each item.
COUNTED, POSTINGS = 3000, 250  # An item's latest events that its links are counted from, and its latest users.
TRENDING = 32
RARITY = 0.3  # Links are kept by count / users^RARITY, as by count alone only the best sellers would be.
HALF_LIVES = (0.01, 0.05, 0.25)  # Of popularity, in shares of the log's events, so that they suit any pace.
STATS = (
    "users",
    "hot",  # Popularity at each of `HALF_LIVES`.
    "warm",
    "mild",
    "in_baskets",  # What the `WITH` channel of a link to the item would be by chance.
    "repeat_rate",  # The share of its users who came back for it, of those who came back at all.
    "hazard",  # Its repeats for each later step of its users.
    "at_once",  # How often it was chosen again at the very next step.
    "interval",  # The geometric mean of the seconds between repeats.
    "first_age",
    "last_age",
)


@dataclass(frozen=True, eq=False)
class Tables(Stored, tag="repeat-tables"):
    arrays: tuple[Ints | Floats, ...]  # The fields of `Index`.
    stats: Floats  # Shape (items + 1, STATS). The last row stands for an item that was added later.
    end: int  # The time of the latest event.

    @cached_property
    def index(self) -> Index:
        return Index(*self.arrays)  # type: ignore[arg-type]

    @classmethod
    def fit(cls, events: Histories) -> "Tables":
        """From the timelines of `choices`, with times."""
        log, owners, size = steps_of(events), events.row_indices, events.n_items
        _, moment, ties = np.unique(log.times, return_inverse=True, return_counts=True)
        ages = (1 - ties.cumsum() / len(moment)).astype(np.float32)[moment]
        # By item, and within that by user and time: so a pair's events stand together.
        item_indptr, by_pair = merging.group(log.items, size)
        is_first = np.append(True, (np.diff(log.items[by_pair]) != 0) | (np.diff(owners[by_pair]) != 0))
        pair = np.empty(len(by_pair), np.int32)
        pair[by_pair] = is_first.cumsum() - 1
        shares = (1 / np.bincount(pair)).astype(np.float32)[pair]
        baskets, sources = baskets_of(events, log.steps), np.arange(size, dtype=np.int32)
        # A pair says less in a large step, and a user's habit less than as many users would.
        as_source, as_target = np.sqrt(shares), np.sqrt(shares / np.bincount(log.steps)[log.steps]).astype(np.float32)
        by_chance = as_target * (np.bincount(baskets, as_source)[baskets] - as_source) / as_source.sum()
        stats = _stats(log, owners, ages, as_source, by_chance, by_pair, is_first, size)
        users = np.bincount(log.items[by_pair[is_first]], minlength=size).astype(np.float32)

        newest_first = np.argsort(ages, kind="stable").astype(np.int32)
        by_item = newest_first[merging.group(log.items[newest_first], size)[1]]
        is_last = np.empty(len(by_pair), np.bool_)
        is_last[by_pair] = np.append(is_first[1:], True)
        latest = by_item[is_last[by_item]]
        counts = users.astype(np.int64)
        latest = latest[np.arange(len(latest)) - np.repeat(counts.cumsum() - counts, counts) < POSTINGS]
        postings = np.append(0, np.minimum(counts, POSTINGS).cumsum()), np.stack([owners[latest], latest], axis=1)

        starts = item_indptr[:-1]
        stops = np.minimum(item_indptr[1:], starts + COUNTED)
        weights = as_source, as_target, np.exp2(-ages / np.float32(0.1)), (users + 10) ** np.float32(-RARITY)

        def count(run: slice) -> tuple[Ints, Ints, Floats]:
            return count_links(sources[run], starts[run], stops[run], by_item, owners, log, baskets, *weights, LINKS)

        runs = parallel.balanced(np.append(0, (stops - starts + 16).cumsum()), 1 << 16)
        lengths, links, values = map(np.concatenate, zip(*parallel.run(count, runs), strict=True))
        trending = np.argsort(-stats[:-1, STATS.index("warm")], kind="stable")[:TRENDING].astype(np.int32)
        timelines = log.indptr, log.items, log.steps, ages
        index = np.append(0, lengths.cumsum()), links, values, *postings, *timelines, users, trending
        return cls(index, stats, int(log.times.max()))

    def between(self, sources: Ints, targets: Ints) -> Floats:
        """Shape (targets, sources, CHANNELS), with 0 where no link was kept."""
        index, found = self.index, np.zeros((len(targets), len(sources), CHANNELS), np.float32)
        for at, source in enumerate(sources.tolist()):
            if source < len(index.users):
                run = slice(*index.link_indptr[source : source + 2])
                rows, links = np.nonzero(targets[:, None] == index.links[run])
                found[rows, at] = index.link_values[run][links]
        return found

    def is_sound(self) -> bool:
        index, size = self.index, len(self.index.users)

        def are_runs(indptr: Ints, count: int, length: int) -> Any:
            return len(indptr) == count + 1 and indptr[0] == 0 and indptr[-1] == length and (np.diff(indptr) >= 0).all()

        def are_below(values: Ints, limit: int) -> Any:
            return values.min(initial=0) >= 0 and values.max(initial=-1) < limit

        return bool(
            self.stats.shape == (size + 1, len(STATS))
            and index.link_values.shape == (len(index.links), CHANNELS)
            and len(index.items) == len(index.steps) == len(index.ages)
            and are_runs(index.link_indptr, size, len(index.links))
            and are_runs(index.posting_indptr, size, len(index.postings))
            and are_runs(index.indptr, len(index.indptr) - 1, len(index.items))
            and all(are_below(items, size) for items in (index.links, index.items, index.trending))
            and are_below(index.postings[:, 0], len(index.indptr) - 1)
            and are_below(index.postings[:, 1], len(index.items))
        )


def _stats(
    log: Steps, owners: Ints, ages: Floats, weights: Floats, by_chance: Floats, by_pair: Ints, is_first: Mask, size: int
) -> Floats:
    """Shape (items + 1, STATS), all positive. Popularity is relative to the mean, and rates shrink to the log's."""

    def total(events: Ints | slice, weights: Floats | Mask | None = None) -> Floats:
        return np.bincount(log.items[events], weights, size + 1).astype(np.float64)

    def rate(hits: Floats, chances: Floats, shrink: float) -> Floats:
        rates: Floats = (hits + shrink * (hits.sum() + 1) / (chances.sum() + 1)) / (chances + shrink)
        return rates

    def relative(counts: Floats) -> Floats:
        return (counts + 0.3) / float(counts.mean() + 0.3)

    everyone, firsts = slice(None), by_pair[is_first]
    later = log.steps[log.indptr[owners + 1] - 1] - log.steps  # How many steps each event's user went on to take.
    is_again = ~is_first[1:] & (np.diff(log.steps[by_pair]) > 0)
    again, before = by_pair[1:][is_again], by_pair[:-1][is_again]
    is_second, gaps = is_first[:-1][is_again], np.log1p(log.times[again] - log.times[before])
    first_age, last_age = np.zeros(size + 1, np.float32), np.ones(size + 1, np.float32)
    np.maximum.at(first_age, log.items, ages)
    np.minimum.at(last_age, log.items, ages)
    columns = (
        relative(total(firsts)),
        *(relative(total(everyone, weights * np.exp2(-ages / life))) for life in HALF_LIVES),
        total(everyone, by_chance) + 1e-6,
        rate(total(again, is_second), total(firsts, later[firsts] > 0), 10),
        rate(total(again, weights[again]), total(firsts, later[firsts] * weights[firsts]), 40),
        rate(total(again, log.steps[again] - log.steps[before] == 1), total(everyone, later > 0), 20),
        np.exp(rate(total(again, gaps), total(again), 3)),
        first_age + 0.01,
        last_age + 0.003,
    )
    return np.stack(columns, axis=1).astype(np.float32)
