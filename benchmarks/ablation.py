"""What each of Blend's signals earns: the change in NDCG@10 without it, on validation cuts of the referee's data.

python -m benchmarks.ablation [DATA]...

Only the training side of each protocol is read, and cut again in the same way.
"""

import sys
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import numpy as np
import polars as pl

import matinee
from benchmarks.harness import SHARED
from matinee.data.splits.replay import Stops, cut_time, lengths_before
from matinee.kernels import parallel
from matinee.models.blend import signals

DATA = SHARED / "data"
MOST_QUERIES = 8000


def on_items_of(data, train):
    """All of `data`, with its items numbered as in `train`."""
    return data.histories.renumbered(train.items.positions(data.items.ids), len(train.items))


def replayed(ratings, catalog):
    """Likes among the next ten entries, after the last fifth of the referee's training time begins."""
    log = matinee.read(DATA / ratings).to_frame().select("user", "item", "rating", "timestamp")
    log = log.filter(pl.col("timestamp") < cut_time(log["timestamp"].to_numpy(), 0.8))
    cut = cut_time(log["timestamp"].to_numpy(), 0.8)
    train = matinee.read(log.filter(pl.col("timestamp") < cut), items=DATA / catalog, min_item_ratings=1)
    whole = on_items_of(matinee.read(log), train)
    stops = Stops.spread(np.maximum(lengths_before(whole, cut), 1), whole.lengths)
    ahead = stops.ahead(whole)
    return train, stops.behind(whole), ahead.where(ahead.liked), stops.rows


def next_item(name):
    """Each user's last item but one."""
    log = pl.read_parquet(DATA / f"sequences/{name}.parquet")
    log = log.with_columns(left=(pl.col("step").max().over("user") - pl.col("step")).cast(int)).filter(
        pl.col("left") > 0
    )
    log = log.select("user", "item", "left", timestamp=1_600_000_000 - 86_400 * pl.col("left"))
    train = matinee.read(log.filter(pl.col("left") > 2).drop("left"))
    whole = on_items_of(matinee.read(log.drop("left")), train)
    stops = Stops.at(np.maximum(whole.lengths - 1, 1)[:, None], whole.lengths)
    return train, stops.behind(whole), stops.ahead(whole), stops.rows


def held_out(name):
    """A random fifth of the paper's training pairs."""
    log = pl.read_parquet(DATA / f"splits/{name}/train.parquet")
    is_hidden = np.random.default_rng(1).random(len(log)) < 0.2
    train, test = matinee.read(log.filter(~is_hidden)), matinee.read(log.filter(is_hidden))
    rows = train.users.positions(test.users.ids)
    return train, train.histories.of_users(rows), on_items_of(test, train), np.arange(len(rows))


TASKS = {
    "ml-100k": partial(replayed, "ml-100k/u.data", "ml-100k/u.item"),
    "ml-latest-small": partial(replayed, "ml-latest-small/ratings.csv", "ml-latest-small/movies.csv"),
    "movietweetings": partial(replayed, "movietweetings-100k/ratings.dat", "movietweetings-100k/movies.dat"),
    **{f"next-{name}": partial(next_item, name) for name in ("ml-1m", "beauty", "sports", "lastfm")},
    **{f"split-{name}": partial(held_out, name) for name in ("ml-1m", "gowalla")},
}


def ndcg(scorer, asked, wanted, users):
    """The mean over users of the mean over their queries."""
    some = np.flatnonzero(wanted.lengths)[:MOST_QUERIES]
    allowed, discount = np.ones(asked.n_items, bool), 1 / np.log2(np.arange(2, 12))

    def gains(block):
        histories, answers = asked[some[block]], wanted[some[block]]
        is_wanted = answers.matrix(np.ones(len(answers.items))).toarray()
        found = np.take_along_axis(is_wanted, scorer.top(histories, 10, allowed, histories).items, axis=1)
        return found @ discount / discount.cumsum()[np.minimum(answers.lengths, 10) - 1]

    values = np.concatenate(parallel.run(gains, parallel.blocks(len(some), 128)))
    return np.average(values, weights=1 / np.bincount(users[some])[users[some]])


def remembering(signal):
    """Its `fit`, which is run once for each round of the replay however many blends are tried."""
    fit, fitted = signal.fit, {}

    def remembered(past):
        if (size := len(past.histories.items)) not in fitted:
            fitted[size] = list(fit(past))
        return fitted[size]

    return remembered


def without(fit, name):
    return lambda *log: [part for part in fit(*log) if part.name != name]


def ablate(task):
    train, *queries = TASKS[task]()
    with ExitStack() as stack:
        stack.enter_context(patch("matinee.models.blend.RatingModel.fit"))  # Lists do not use it.
        for signal in signals.OF_LOG:
            stack.enter_context(patch.object(signal, "fit", remembering(signal)))
        whole = ndcg(matinee.Blend().fit(train), *queries)
        print(f"{task}: {whole:.4f}", end="", flush=True)
        for signal in (*signals.OF_LOG, *signals.OF_CATALOG):
            with patch.object(signal, "fit", lambda *log: []):
                change = ndcg(matinee.Blend().fit(train), *queries) / whole - 1
            print(f"; {signal.__name__.rpartition('.')[2]} {change:+.1%}", end="", flush=True)
    print()


if __name__ == "__main__":
    for one in sys.argv[1:] or TASKS:
        ablate(one)
