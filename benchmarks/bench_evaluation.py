"""Measuring a fitted ALS on 20,000 users. Each side ranks the whole catalog, and reports NDCG, MAP and precision."""

import numpy as np
import polars as pl

from benchmarks.harness import Clock, Job, generated

USERS, FACTORS, K = 20_000, 64, 10


def sides() -> tuple[pl.DataFrame, pl.DataFrame]:
    """A tenth of the ratings of `USERS` users is held out."""
    log = pl.read_parquet(generated("movies-20m"), columns=["userId", "movieId"])
    log = log.select(user=pl.col("userId").rank("dense") - 1, item=pl.col("movieId").rank("dense") - 1)
    held = pl.Series(np.random.default_rng(0).random(len(log)) < 0.1)
    users = log.filter(held)["user"].unique().sort().sample(USERS, seed=0)
    held &= log["user"].is_in(users.implode())
    return log.filter(~held), log.filter(held)


def with_matinee(clock: Clock) -> None:
    import matinee

    train, test = map(matinee.read, sides())
    fitted = matinee.fit(train, matinee.ALS(factors=FACTORS, epochs=2))
    for sample in (1000, None, None):  # The first compiles, and is not counted.
        with clock if sample is None else Clock():
            result = matinee.evaluate(fitted, test=test, k=K, sample=sample, metrics=["ndcg", "map", "precision"])
            result.to_frame()
    assert result.deciding["popular"].users == USERS
    clock.remark = "with intervals and a popularity baseline"


def with_implicit(clock: Clock) -> None:
    import scipy.sparse as sp
    from implicit.als import AlternatingLeastSquares
    from implicit.evaluation import ranking_metrics_at_k
    from threadpoolctl import threadpool_limits

    logs = sides()
    shape = tuple(max(log[name].max() for log in logs) + 1 for name in ("user", "item"))
    train, test = (
        sp.csr_matrix((np.ones(len(log), np.float32), (log["user"].to_numpy(), log["item"].to_numpy())), shape)
        for log in logs
    )
    del logs
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(FACTORS, iterations=1, random_state=0)
        model.fit(train, show_progress=False)
    for blas_threads in (1, None):  # Whichever suits it better counts.
        with threadpool_limits(blas_threads, "blas"), clock:
            ranking_metrics_at_k(model, train, test, K, show_progress=False, num_threads=0)


JOBS = [Job("als", "Evaluate a fitted ALS on 20,000 users of movies-20m", with_matinee, {"implicit": with_implicit})]
