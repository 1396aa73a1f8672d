"""What each of Blend's signals adds to the discounted gain of ten items, on validation cuts of the referee's data.

python -m benchmarks.ablation [DATA]...

Only the training side of each protocol is read, and cut again in the same way. The weights are learned again without
each signal, and rank the same shortlists. A figure in brackets is for a signal that the log does not get.
"""

import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import polars as pl

import matinee
from benchmarks.harness import SHARED
from matinee.data.splits.replay import Stops, cut_time, lengths_before
from matinee.models.blend import signals
from matinee.models.blend.examples import Examples, examples_of
from matinee.models.blend.past import Past
from matinee.models.blend.ranker import Learner, best_weights
from matinee.models.blend.replay import Queries

DATA = SHARED / "data"
MOST_QUERIES, FIRMNESS = 6000, 0.002
GROUPS = {
    "popularity": {"popularity", "popularity²", "popularity among light users", "popularity match"},
    "ratings": {"rating", "share of likes"},
    "trends": {*signals.trends.TRENDS, "time in the log"},
    "precedents": set(signals.precedents.VOTES),
    "factors": set(signals.spectrum.BANDS),
    "era": {"years old", "years old²", "era match"},
    "columns": {"same title", "same genres"},
}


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


def with_untimed_parts(fit, unused):
    """A signal's `fit` that also yields what it would for a log without times, and names those parts in `unused`."""

    def widened(past):
        parts = {part.name: part for part in fit(past)}
        untimed = Past(past.histories, past.shape._replace(is_timed=False))
        more = [part for part in fit(untimed) if part.name not in parts] if past.shape.is_timed else []
        unused.update(part.name for part in more)
        return [*parts.values(), *more]

    return widened


def learned_from(train, unused):
    """The learner as the replay leaves it, and the signals of all of `train`."""
    with ExitStack() as stack:
        stack.enter_context(patch("matinee.models.blend.RatingModel.fit"))  # Lists do not use it.
        finish = stack.enter_context(patch.object(Learner, "finish", autospec=True))
        for signal in (signals.regressions, signals.spectrum, signals.peers):
            stack.enter_context(patch.object(signal, "fit", with_untimed_parts(signal.fit, unused)))
        matinee.Blend().fit(train)
    return finish.call_args.args[:2]


def ablate(task):
    (train, asked, wanted, users), unused = TASKS[task](), set()
    learner, fitted = learned_from(train, unused)
    some = np.flatnonzero(wanted.lengths)[:MOST_QUERIES]
    wanted = replace(wanted[some], amounts=np.ones(wanted.lengths[some].sum(), np.float32))
    queries = Queries(asked[some], asked[some], wanted, users[some], np.zeros(len(some), bool))
    tried = Examples.joined(examples_of(fitted, learner.terms, learner.weights, queries, np.arange(len(some))))
    taught = Examples.joined(learner.parts)

    def gain(left_out):
        is_free = learner.is_free & [left_out.isdisjoint(term) for term in learner.terms]
        weights = tried.cases @ best_weights(taught, learner.defaults * is_free, FIRMNESS, None, is_free)
        scores = np.where(tried.gains >= 0, (weights[:, None] @ tried.values)[:, 0], -np.inf)
        found = np.take_along_axis(tried.gains.clip(0), np.argsort(-scores)[:, :10], axis=1)
        return (found / np.log2(np.arange(2, 12))).sum()

    names, base = {term.source for term, free in zip(learner.terms, learner.is_free, strict=True) if free}, gain(unused)
    groups = {name: {name} for name in names.difference(["unrated"], *GROUPS.values())} | GROUPS
    changes = {}
    for group, members in groups.items():
        if members & unused:
            changes[group] = f"({gain(unused - members) / base - 1:+.1%})"
        elif members & names:
            changes[group] = f"{base / gain(unused | members) - 1:+.1%}"
    return changes


if __name__ == "__main__":
    for one in sys.argv[1:] or TASKS:
        print(one, dict(sorted(ablate(one).items())), flush=True)
