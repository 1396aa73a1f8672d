"""Item k-NN: finding 100 cosine neighbors for every item, and listing with them."""

from functools import partial

import numpy as np

import matinee
from benchmarks.harness import Job, generated, peer_matrix

K, LISTED = 100, 10_000


def warm(model):
    """Compile outside the clock."""
    matinee.fit(matinee.read(generated("movies-2m")), model).recommend_all(n=10)


def fit_matinee(shape, clock):
    model = matinee.ItemKNN(similarity="cosine", neighbors=K)
    warm(model)
    data = matinee.read(generated(shape))
    with clock:
        matinee.fit(data, model)


def fit_implicit(shape, clock):
    from implicit.nearest_neighbours import CosineRecommender

    matrix = peer_matrix(shape)
    with clock:
        CosineRecommender(K=K).fit(matrix, show_progress=False)


def fit_rusket(shape, clock):
    import rusket

    matrix = peer_matrix(shape)
    with clock:
        rusket.ItemKNN(method="cosine", k=K).fit(matrix)


def fit_similaripy(shape, clock):
    import similaripy

    by_item = peer_matrix(shape).T.tocsr()
    with clock:
        similaripy.cosine(by_item, k=K, verbose=False)


def list_matinee(clock):
    model = matinee.ItemKNN(similarity="cosine", neighbors=K)
    warm(model)
    data = matinee.read(generated("movies-20m"))
    fitted, users = matinee.fit(data, model), data.users.ids[:LISTED].to_list()
    for _ in range(3):
        with clock:
            fitted.recommend_all(n=10, users=users)


def list_implicit(clock):
    from implicit.nearest_neighbours import CosineRecommender

    matrix, model = peer_matrix("movies-20m"), CosineRecommender(K=K)
    model.fit(matrix, show_progress=False)
    users, histories = np.arange(LISTED), matrix[:LISTED]
    for _ in range(3):
        with clock:
            model.recommend(users, histories, N=10)


PEERS = {"rusket": fit_rusket, "implicit": fit_implicit, "similaripy": fit_similaripy}
JOBS = [
    *(
        Job(
            shape.split("-")[0],
            f"Cosine, {K} neighbors, `{shape}`",
            partial(fit_matinee, shape),
            {name: partial(fit, shape) for name, fit in PEERS.items()},
        )
        for shape in ("movies-20m", "shop-10m")
    ),
    Job("top", f"Top 10 by item k-NN, {LISTED:,} users", list_matinee, {"implicit": list_implicit}),
]
