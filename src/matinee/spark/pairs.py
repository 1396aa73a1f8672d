"""Each item's best pairs, over users who lie on many executors.

A shard's pairs take far more room than its ratings. So the ratings are what moves: a *team* of shards is copied to as
many tasks, each of which sums the team's pairs for its share of the items. Only different teams' sums have to meet.
"""

from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from matinee.arrays import Ints
from matinee.kernels.sparse import Sparse
from matinee.kernels.top import Top
from matinee.models.knn.pairs import Pairs, pair_runs
from matinee.spark.sums import Sharded, add_up, in_tasks

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TEAM = 8


def best_of_all(
    matrices: Sharded["csr_array"], size: int, width: int, best: Callable[[Pairs, slice], Top], first: int = 0
) -> Top:
    """`best` of the pairs of the items from `first` on, run by run, given users-by-items matrices of `size` columns."""
    count, team_size = len(matrices), TEAM
    runs = pair_runs(matrices.map(_terms).total(8 * size)[first:], size)

    def team_of(shard: int) -> range:
        return range(start := shard - shard % team_size, min(start + team_size, count))

    def sum_share(records: Iterable[Any]) -> Iterator[tuple[tuple[int, int], Pairs]]:
        from scipy.sparse import vstack

        tasks, shards = zip(*records, strict=True)
        by_user = vstack([matrix for _, matrix in sorted(shards, key=itemgetter(0))], format="csr")
        del shards
        by_item, team = by_user[:, first:].T.tocsr(), team_of(tasks[0])
        for number in range(team.index(tasks[0]), len(runs), len(team)):
            yield (number, team.start // team_size), Pairs.of(Sparse.of(by_item).rows(runs[number]), by_user, width)

    copies = matrices.rdd.flatMap(lambda record: ((task, record) for task in team_of(record[0]))).partitionBy(count)
    summed = add_up(in_tasks(copies, sum_share), len(runs), -(-count // team_size), add_pairs)
    chosen = in_tasks(summed, lambda records: ((number, best(pairs, runs[number])) for (number, _), pairs in records))
    return Top.stack([top for _, top in sorted(chosen.collect(), key=itemgetter(0))])


def add_pairs(a: Pairs, b: Pairs) -> Pairs:
    """The sums of the same rows over two sets of users. A pair that adds up to zero is still a pair."""
    rows = np.arange(len(a.offsets), dtype=np.int64) << 32
    keys = np.concatenate([rows[:-1].repeat(np.diff(one.offsets)) | one.others for one in (a, b)])
    keys, places = np.unique(keys, return_inverse=True)
    sums = np.zeros((len(keys), a.sums.shape[1]), np.float32)
    sums[places[: len(a.others)]] = a.sums
    sums[places[len(a.others) :]] += b.sums
    return Pairs(np.searchsorted(keys, rows), keys.astype(np.int32), sums)


def _terms(by_user: "csr_array") -> Ints:
    """How many terms each item's sums have: the entries of all its users."""
    lengths = np.diff(by_user.indptr)
    return np.bincount(by_user.indices, lengths.repeat(lengths), by_user.shape[1])
