"""The default model: fitting it, one list, and every list. The yardstick is implicit's ALS with 64 factors.

A row that fits leaves its model among the inputs, for the rows that ask it.
"""

import time
from functools import partial

import numpy as np

import matinee
from benchmarks.harness import INPUTS, SHARED, Job, catalog, generated, peer_matrix

CALLS, LISTED, EPOCHS = 1000, 10_000, 15


def read(shape):
    if shape == "ml-latest-small":
        return matinee.read(SHARED / "data" / shape / "ratings.csv", items=SHARED / "data" / shape / "movies.csv")
    return matinee.read(generated(shape), items=catalog(shape))


def warm():
    """Compile outside the clock."""
    matinee.fit(read("ml-latest-small"), matinee.Blend(head=100)).recommend_all()


def fit(shape, clock):
    warm()
    data = read(shape)
    with clock:
        rec = matinee.fit(data)
    INPUTS.mkdir(exist_ok=True)
    rec.save(path := INPUTS / f"{shape}.matinee")
    clock.remark = f"a file of {path.stat().st_size / 1e6:.0f} MB"


def saved(shape):
    if not (path := INPUTS / f"{shape}.matinee").exists():
        matinee.fit(read(shape)).save(path)
    return path


def fit_implicit(shape, clock):
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    matrix = peer_matrix(shape)
    with threadpool_limits(1, "blas"), clock:
        AlternatingLeastSquares(factors=64, iterations=EPOCHS).fit(matrix, show_progress=False)


def one(shape, clock):
    fitted = matinee.load(saved(shape))
    users, times = fitted.data.users.ids[:CALLS].to_list(), []
    fitted.recommend(users[0])
    with clock:
        for user in users:
            start = time.perf_counter()
            fitted.recommend(user)
            times.append(time.perf_counter() - start)
    clock.seconds, clock.remark = float(np.median(times)), f"99th percentile {1000 * np.quantile(times, 0.99):.2f} ms"


def every(shape, clock):
    fitted = matinee.load(saved(shape))
    users = fitted.data.users.ids[:LISTED].to_list()
    for _ in range(2):
        with clock:
            fitted.recommend_all(users=users)
    clock.remark = f"{LISTED / clock.seconds:,.0f} users a second"


JOBS = [
    Job("small", "Fit Blend, ml-latest-small", partial(fit, "ml-latest-small"), {}),
    Job(
        "fit",
        "Fit Blend, movies-20m",
        partial(fit, "movies-20m"),
        {f"implicit ALS, {EPOCHS} epochs": partial(fit_implicit, "movies-20m")},
    ),
    Job("fit-shop", "Fit Blend, shop-10m", partial(fit, "shop-10m"), {}),
    Job("one", "One Blend list, movies-20m, median", partial(one, "movies-20m"), {}),
    Job("all", f"Blend lists for {LISTED:,} users, movies-20m", partial(every, "movies-20m"), {}),
    Job("all-shop", f"Blend lists for {LISTED:,} users, shop-10m", partial(every, "shop-10m"), {}),
]
