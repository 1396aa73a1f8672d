"""ALS and everyone's top 10 beside MLlib's, on the same two executors, from Parquet to Parquet.

Both are scored by MLlib's loss.
"""

from ctypes.util import find_library
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import scipy.sparse as sp

from benchmarks.harness import Job, generated

FACTORS, L2, CONFIDENCE = 64, 0.1, 3.0
EPOCHS = 5
SHAPE = "movies-20m"
CONF = {
    "spark.executor.memory": "3g",
    "spark.locality.wait": "0",  # Both executors are on this machine.
    "spark.sql.shuffle.partitions": "2",
    "spark.executorEnv.POLARS_MAX_THREADS": "1",
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
}


def cluster():
    from matinee.spark import session

    return session("local-cluster[2,1,3072]", CONF)


def timed_job(clock, shape, job):
    """Run `job(log, folder)` on a corner of the log to warm Java and Python up, then on all of it."""
    with cluster() as spark, TemporaryDirectory() as folder:
        log = spark.read.parquet(str(generated(shape))).select("userId", "movieId")
        job(log.where("userId < 300"), f"{folder}/warm", epochs=1)
        with clock:
            fitted = job(log, f"{folder}/lists")
        clock.gib = 0  # This process is a small part of the cluster.
        return fitted()


def loss(matrix, users, items):
    """Σ (1 + confidence·p)·(p - x·y)² over all cells, plus l2·n·‖v‖² for each vector with n entries, for each pair."""
    grams = [np.asarray(table, np.float64).T @ table for table in (users, items)]
    ridges = matrix.sum(axis=1) @ np.square(users).sum(axis=1) + matrix.sum(axis=0) @ np.square(items).sum(axis=1)
    total = (grams[0] * grams[1]).sum() + L2 * ridges
    for user, vector in enumerate(users):
        dots = items[matrix.indices[matrix.indptr[user] : matrix.indptr[user + 1]]] @ vector
        total += float((1 + CONFIDENCE) * ((1 - dots) @ (1 - dots)) - dots @ dots)
    return f"loss {total / matrix.nnz:.4f}"


def pairs(shape):
    return pl.read_parquet(generated(shape), columns=["userId", "movieId"])


def with_matinee(shape, clock):
    import matinee

    def job(log, folder, epochs=EPOCHS):
        rec = matinee.spark.fit(log, matinee.ALS(FACTORS, epochs, L2, l2_growth=1, confidence=CONFIDENCE))
        matinee.spark.export(rec, log, folder)
        return lambda: rec

    rec, histories = timed_job(clock, shape, job), matinee.read(pairs(shape)).histories
    clock.remark = loss(histories.matrix(histories.welcome), rec.scorer.vectors(histories), rec.scorer.factors)


def with_mllib(shape, clock):
    from pyspark.ml.recommendation import ALS

    assert find_library("openblas"), "MLlib takes twice as long without OpenBLAS: install libopenblas0-serial"

    def job(log, folder, epochs=EPOCHS):
        columns = {"userCol": "userId", "itemCol": "movieId"}
        blocks = {"numUserBlocks": 2, "numItemBlocks": 2}  # One a core, which shuffles the least.
        als = ALS(rank=FACTORS, maxIter=epochs, regParam=L2, implicitPrefs=True, alpha=CONFIDENCE, **columns, **blocks)
        model = als.setSeed(0).fit(log.selectExpr("*", "float(1) as rating"))
        model.recommendForAllUsers(10).write.parquet(folder)
        return lambda: [pl.DataFrame(table.toArrow()).sort("id") for table in (model.userFactors, model.itemFactors)]

    tables, log = timed_job(clock, shape, job), pairs(shape)
    users, items = (table["features"].list.to_array(FACTORS).to_numpy() for table in tables)
    rows, columns = (ids.rank("dense").to_numpy() - 1 for ids in log)
    clock.remark = loss(sp.csr_array((np.ones(len(log), np.float32), (rows, columns))), users, items)


TITLE = f"Spark, {EPOCHS} epochs of ALS with {FACTORS} factors and everyone's top 10"
JOBS = [Job("als", f"{TITLE}, {SHAPE}", partial(with_matinee, SHAPE), {"MLlib": partial(with_mllib, SHAPE)})]
