"""What docs/scaling.md reports: `python -m benchmarks.scaling small|large`."""

import os
import signal
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer

import polars as pl

import matinee
from benchmarks.bench_spark import cluster
from benchmarks.harness import Clock, generated
from matinee import progress


class Laps(progress.Listener):
    """The time of an ALS epoch."""

    def track(self, steps, label, total):
        start = time.perf_counter()
        yield from steps
        if label == "ALS":
            print(f"  an epoch: {(time.perf_counter() - start) / total:.2f} s")


def report(title, work, *arguments):
    with (clock := Clock()), progress.listening(Laps()):
        result = work(*arguments)
    print(f"{title}: {clock.seconds:.1f} s, the driver's Python at most {clock.gib:.2f} GiB", flush=True)
    return result


def java(spark):
    return Path(f"/proc/{spark.sparkContext._gateway.proc.pid}")


def als(spark, shape, folder):
    """The first real work of a session, so that the driver's peaks are its own."""
    log = spark.read.parquet(str(generated(shape)))
    matinee.spark.recommend_all(matinee.spark.fit(few := log.where("userId < 100"), matinee.ALS(epochs=1)), few).count()
    rec = report(f"{shape}, ALS", matinee.spark.fit, log, "als")
    report(f"{shape}, its lists", matinee.spark.export, rec, log, f"{folder}/lists")
    peak = int((java(spark) / "status").read_text().split("VmHWM:")[1].split()[0]) / 2**20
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
    for model in ("item-knn", "ease"):
        report(f"movies-20m, {model}", matinee.spark.fit, log, model)

    children = [pid for thread in (java(spark) / "task").iterdir() for pid in (thread / "children").read_text().split()]
    mark = spark.sparkContext.applicationId.encode()
    executor = next(pid for pid in children if mark in Path(f"/proc/{pid}/cmdline").read_bytes())
    (killer := Timer(15, os.kill, (int(executor), signal.SIGKILL))).start()
    again = report("ALS, losing an executor after 15 s", matinee.spark.fit, log, "als")
    killer.cancel()
    is_same = again.scorer.factors.tobytes() == rec.scorer.factors.tobytes()
    print(f"  killed: {not Path(f'/proc/{executor}').exists()}; the same factors, bit for bit: {is_same}")


if __name__ == "__main__":
    with cluster() as session, TemporaryDirectory() as scratch:
        {"small": small, "large": large}[sys.argv[1]](session, scratch)
