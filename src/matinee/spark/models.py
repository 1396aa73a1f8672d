"""The models that are sums over users. Each function is its model's `fit`, with the sums taken on the cluster."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from matinee import progress
from matinee.arrays import Floats
from matinee.data.histories import Histories
from matinee.kernels import parallel
from matinee.kernels.pairs import NARROW
from matinee.kernels.top import Top
from matinee.models import memory
from matinee.models.base import Model, Scorer
from matinee.models.baseline import Baseline
from matinee.models.factors.als import ALS, ALSFactors, curvatures_along
from matinee.models.factors.shards import Shard, shards
from matinee.models.knn.item_knn import ItemKNN, ItemNeighbors, item_vectors
from matinee.models.knn.pairs import Pairs
from matinee.models.linear.ease import EASE, EASEScorer
from matinee.models.linear.regression import gram
from matinee.models.popular import Popular, Popularity
from matinee.spark.pairs import best_of_all
from matinee.spark.spread import Spread
from matinee.spark.sums import Sharded, add_up

BAND = 256  # Rows of a Gram matrix that travel together.
LINEAGE = 20  # Epochs that one task may carry; some hundreds would overflow Java's stack.


def fit_popular(model: Popular, data: Spread, _: Baseline) -> Popularity:
    if model.half_life is None:
        return Popularity(data.popularity.astype(np.float32))
    latest = data.map(lambda part: [] if part.times is None or not len(part.times) else [int(part.times.max())])
    now = max((time for times in latest.collect() for time in times), default=0)
    return Popularity(data.total(partial(model.tally, now=now)).astype(np.float32), model.half_life, now)


def fit_item_knn(model: ItemKNN, data: Spread, baseline: Baseline) -> ItemNeighbors:
    measure, size = model.measure, len(data.items)
    k = min(model.neighbors, size)
    memory.require(4 * size * k, f"keeping {k:,} neighbors of {size:,} items", "lower the setting neighbors")
    vectors = data.map(partial(item_vectors, measure)).kept()
    terms = measure.terms(vectors.map(measure.totals).total(32 * size), data.n_users)

    def best(pairs: Pairs, run: slice) -> Top:
        return pairs.best(measure.between(pairs, terms[run], terms), k, np.arange(run.start, run.stop, dtype=np.int32))

    top = best_of_all(vectors.map(lambda by_item: by_item.T), size, measure.width, best)
    return model.assemble(top.into_matrix(size), data.popularity, model.normalization(baseline, data.feedback))


def fit_ease(model: EASE, data: Spread, _: Baseline) -> EASEScorer:
    rated, size, links = len(np.trim_zeros(data.counts, "b")), len(data.items), None
    head = min(model.head, rated)
    memory.require(head * head, f"a table of {head:,} by {head:,} items", "lower the setting head")
    bands = parallel.blocks(head, BAND)

    def lower_bands(record: tuple[int, Floats]) -> Iterator[tuple[tuple[int, int], Floats]]:
        shard, table = record
        return (((number, shard), table[band, : band.stop].copy()) for number, band in enumerate(bands))

    tables, dense = data.map(lambda part: gram(part, head, model.weigh)), np.zeros((head, head), np.float32)
    for (number, _shard), band in add_up(tables.rdd.flatMap(lower_bands), len(bands), len(tables)).toLocalIterator():
        dense[bands[number], : band.shape[1]] = band
    if rated > head:
        rows = data.map(model.tail_rows).kept()
        inverse_norms = model.inverse_norms(rows.map(lambda both: both[1]).total(4 * size))
        best = best_of_all(rows.map(lambda both: both[0]), size, NARROW, partial(model.tail_best, inverse_norms), head)
        links = model.tail_links(inverse_norms, best)
    return model.finish(dense, data.counts, links)


def fit_als(model: ALS, data: Spread, _: Baseline) -> ALSFactors:
    """An epoch is two jobs. The entries and the users' vectors stay put, and only tables of items travel."""
    counts = np.trim_zeros(data.counts, "b").astype(np.float32)
    memory.require((4 * len(counts) + 8 * model.factors) * model.factors, f"{model.factors:,} factors", "lower factors")
    fitted, rotation = model.start(counts)

    def lay_out(histories: Histories) -> list[Shard]:
        return shards(histories, model.weigh, len(counts), model.factors)

    users = data.map(lay_out).kept()
    swept: Sharded[Any] = users.map(lambda _: None)
    for epoch in progress.track(range(1, model.epochs + 1), "ALS"):
        earlier = swept
        swept = users.beside(earlier.shuffled() if epoch % LINEAGE == 0 else earlier)
        swept = swept.map(partial(_sweep, fitted, rotation)).kept()
        gram, gradients = swept.map(lambda result: result[1]).total(fitted.factors.nbytes)
        earlier.rdd.unpersist()
        fitted, rotation = fitted.step_items(gram, gradients, partial(_curvatures, users.beside(swept)))
    return fitted


Swept = tuple[list[Floats], tuple[Floats, Floats]]  # The users' vectors, and their sums.


def _resumed(users: list[Shard], swept: Swept | None) -> list[Shard]:
    return users if swept is None else [one._replace(vectors=now) for one, now in zip(users, swept[0], strict=True)]


def _sweep(fitted: ALSFactors, rotation: Floats, state: tuple[list[Shard], Swept | None]) -> Swept:
    users = _resumed(*state)  # A task's own copy, so a retry starts from the same vectors.
    return [one.vectors for one in users], fitted.sweep(users, rotation)


def _curvatures(states: Sharded[tuple[list[Shard], Swept]], directions: Floats) -> Floats:
    return states.map(lambda state: curvatures_along(_resumed(*state), directions)).total(4 * len(directions))


FITS: dict[type[Model], Callable[[Any, Spread, Baseline], Scorer]] = {
    Popular: fit_popular,
    ItemKNN: fit_item_knn,
    EASE: fit_ease,
    ALS: fit_als,
}
