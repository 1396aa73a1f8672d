"""One value for each shard, and sums of such values that depend on neither the order of tasks nor their retries.

Every term carries its shard's number, and terms are added in that order, along a tree that the count alone decides.
Functions reach the executors as closures, which Spark broadcasts when they are large.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from operator import itemgetter
from typing import Any, Generic, TypeVar, cast
from zipimport import zipimporter

from pyspark import RDD, StorageLevel, TaskContext

from matinee.kernels import parallel
from matinee.spark.narrowing import Narrowed

T = TypeVar("T")
U = TypeVar("U")
R = TypeVar("R")

FAN_IN = 8  # How many terms one task adds.
DRIVER_BYTES = 1 << 27  # How much the driver takes in at once, to save a level of the tree.


@contextmanager
def one_task() -> Iterator[TaskContext]:
    """Hold an executor's kernels to the cores that Spark gave the task."""
    task = cast(TaskContext, TaskContext.get())
    os.environ["MATINEE_THREADS"] = str(task.cpus())
    with parallel.serial_blas():
        yield task
    # Before each task, PySpark has every cached importer of its zip files read the whole index again: 0.1 s in all.
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter):
            del sys.path_importer_cache[path]


def in_tasks(rdd: "RDD[T]", work: Callable[[Iterable[T]], Iterable[R]], *, same_keys: bool = False) -> "RDD[R]":
    def run(records: Iterable[T]) -> Iterator[R]:
        with one_task():
            yield from work(records)

    return rdd.mapPartitions(run, preservesPartitioning=same_keys)


def plus(a: Any, b: Any) -> Any:
    return tuple(map(plus, a, b)) if isinstance(a, tuple) else a + b


def _in_order(terms: Iterable[tuple[int, T]], add: Callable[[T, T], T]) -> T:
    return reduce(add, (term for _, term in sorted(terms, key=itemgetter(0))))


def add_up(
    terms: "RDD[tuple[tuple[int, int], T]]", keys: int, count: int, add: Callable[[T, T], T] = plus, leave: int = 1
) -> "RDD[tuple[tuple[int, int], T]]":
    """Add `((key, number), term)` records, numbered below `count`, until at most `leave` remain for each key."""
    tasks = terms.getNumPartitions()
    while count > leave:
        count = -(-count // FAN_IN)
        branches = terms.map(lambda record: ((record[0][0], record[0][1] // FAN_IN), (record[0][1], record[1])))
        gathered = branches.groupByKey(min(tasks, keys * count), lambda branch: branch[0] + keys * branch[1])
        terms = gathered.mapValues(lambda branch: _in_order(branch, add))
    return terms


@dataclass(frozen=True)
class Sharded(Generic[T]):
    """Partition i holds the one record `(i, value)`. What is `kept` is freed when `scope` closes."""

    rdd: "RDD[tuple[int, T]]"
    scope: ExitStack

    def __len__(self) -> int:
        return self.rdd.getNumPartitions()

    def map(self, work: Callable[[T], R]) -> "Sharded[R]":
        done = in_tasks(self.rdd, lambda records: ((at, work(value)) for at, value in records), same_keys=True)
        return Sharded(done, self.scope)

    def beside(self, other: "Sharded[U]") -> "Sharded[tuple[T, U]]":
        """Each shard's two values. Both are partitioned alike, so their union moves nothing."""

        def pair(records: Iterable[Any]) -> Iterator[tuple[int, tuple[T, U]]]:
            (at, mine), (_, theirs) = records
            yield at, (mine, theirs)

        return Sharded(self.rdd.union(other.rdd).mapPartitions(pair, preservesPartitioning=True), self.scope)

    def kept(self) -> "Sharded[T]":
        """Computed once, and held by the executors. What a lost one held is computed again.

        Once it is unpersisted, nothing new may be made of it: a step would get the values still `Narrowed`.
        """
        held: Any = self.map(Narrowed).rdd.persist(StorageLevel.MEMORY_AND_DISK)
        self.scope.callback(held.unpersist)
        return replace(self, rdd=held)

    def shuffled(self) -> "Sharded[T]":
        """The same values by way of a shuffle, so that later tasks need not carry all the steps that led here."""
        return replace(self, rdd=self.rdd.map(lambda record: record).partitionBy(len(self)))

    def collect(self) -> list[T]:
        return [value for _, value in self.rdd.collect()]

    def total(self, size: int) -> T:
        """The sum of arrays, or tuples of them, that take about `size` bytes a shard."""
        terms = self.rdd.map(lambda record: ((0, record[0]), record[1]))
        left = add_up(terms, 1, len(self), leave=FAN_IN if FAN_IN * size <= DRIVER_BYTES else 1).collect()
        total: T = _in_order(((number, term) for (_, number), term in left), plus)
        return total
