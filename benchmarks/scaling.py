"""What docs/scaling.md reports: `python -m benchmarks.scaling small|large`."""

import os
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer

import polars as pl

import matinee
from benchmarks.bench_spark import cluster
from benchmarks.harness import Clock, generated
from benchmarks.processes import children, read
from matinee import progress


def core_seconds(pid="self"):
    """The processor time of a process and all below it: the driver, its Java, the executors and their Pythons."""
    ticks = sum(map(int, read(Path(f"/proc/{pid}/stat")).rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK") + sum(map(core_seconds, children(pid)))


class Laps(progress.Listener):
    """The cost of an ALS epoch."""

    def track(self, steps, label, total):
        start = core_seconds()
        yield from steps
        if label == "ALS":
            print(f"  an epoch: {(core_seconds() - start) / total:.2f} core-seconds")


def report(title, work, *arguments):
    start = core_seconds()
    with (clock := Clock()), progress.listening(Laps()):
        result = work(*arguments)
    cost = f"{clock.seconds:.1f} s, {core_seconds() - start:.1f} core-seconds"
    print(f"{title}: {cost}, the driver's Python at most {clock.gib:.2f} GiB", flush=True)
    return result


def java(spark):
    return spark.sparkContext._gateway.proc.pid


def als(spark, shape, folder):
    """The first real work of a session, so that the driver's peaks are its own."""
    log = spark.read.parquet(str(generated(shape)))
    matinee.spark.recommend_all(matinee.spark.fit(few := log.where("userId < 100"), matinee.ALS(epochs=1)), few).count()
    rec = report(f"{shape}, ALS", matinee.spark.fit, log, "als")
    report(f"{shape}, its lists", matinee.spark.export, rec, log, f"{folder}/lists")
    peak = int(Path(f"/proc/{java(spark)}/status").read_text().split("VmHWM:")[1].split()[0]) / 2**20
    print(f"  the driver's Java at most {peak:.2f} GiB")
    return log, rec


def small(spark, folder):
    log, _ = als(spark, "movies-2m", folder)
    usual = pl.read_parquet(generated("movies-2m"))
    length = 100 * len(usual) // usual["userId"].n_unique()
    heavy = usual.unique("movieId").sample(length, seed=0).with_columns(userId=pl.lit(0, pl.Int32))
    pl.concat([usual, heavy]).write_parquet(f"{folder}/heavy.parquet")
    heavier, title = spark.read.parquet(f"{folder}/heavy.parquet"), f"with one user of {length:,} ratings"
    rec = report(f"ALS {title}", matinee.spark.fit, heavier, "als")
    report("its lists", matinee.spark.export, rec, heavier, f"{folder}/heavy")
    matinee.spark.fit(log.where("userId < 100"), "item-knn")
    report("item k-NN", matinee.spark.fit, log, "item-knn")
    report(f"item k-NN {title}", matinee.spark.fit, heavier, "item-knn")


def large(spark, folder):
    log, rec = als(spark, "movies-20m", folder)
    executor = children(java(spark), spark.sparkContext.applicationId)[0]
    (killer := Timer(15, os.kill, (executor, signal.SIGKILL))).start()
    again = report("ALS, losing an executor after 15 s", matinee.spark.fit, log, "als")
    killer.cancel()
    is_same = again.scorer.factors.tobytes() == rec.scorer.factors.tobytes()
    print(f"  killed: {not Path(f'/proc/{executor}').exists()}; the same factors, bit for bit: {is_same}")
    for model in ("item-knn", "ease"):
        report(f"movies-20m, {model}", matinee.spark.fit, log, model)


if __name__ == "__main__":
    with cluster() as session, TemporaryDirectory() as scratch:
        {"small": small, "large": large}[sys.argv[1]](session, scratch)
