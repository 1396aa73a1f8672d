"""ALS, Funk SVD, NMF and EASE beside their peers. All start from the same pairs and minimize the same loss.

Matinee stores no user vectors, so its losses are those of the vectors that it solves for when it is asked.
"""

import time
from functools import partial

import numpy as np
import scipy.sparse as sp

from benchmarks.harness import Clock, Job, peer_matrix

L2, CONFIDENCE = 30.0, 3.0
USERS, CALLS = 20_000, 2_000


def pairs(shape, head=None):
    matrix = peer_matrix(shape)
    matrix.data[:] = 1
    return matrix if head is None else matrix[:, np.argsort(-matrix.getnnz(axis=0), kind="stable")[:head]]


def held_out(shape):
    """The ratings less one in a hundred, and the users, items and values of those."""
    log = peer_matrix(shape).tocoo()
    out = np.random.default_rng(0).random(log.nnz) < 0.01
    train = sp.csr_matrix((log.data[~out], (log.row[~out], log.col[~out])), log.shape)
    return train, (log.row[out], log.col[out], log.data[out])


def loss(matrix, users, items, confidence, l2):
    """Σ (1 + confidence·p)·(p - x·y)² over all cells of a table of pairs, plus the ridge, for each pair."""
    grams = [np.asarray(table, np.float64).T @ table for table in (users, items)]
    total = (grams[0] * grams[1]).sum() + l2 * sum(np.trace(gram) for gram in grams)
    for user, vector in enumerate(users):
        dots = items[matrix.indices[matrix.indptr[user] : matrix.indptr[user + 1]]] @ vector
        total += float((1 + confidence) * ((1 - dots) @ (1 - dots)) - dots @ dots)
    return f"loss {total / matrix.nnz:.4f}"


def rmse(predicted, ratings):
    return f"RMSE {np.sqrt(np.mean((np.clip(predicted, 0.5, 5) - ratings) ** 2)):.4f}"


def fitted(clock, matrix, model, settings):
    """Time `matinee.fit`, with the kernels compiled on a corner of the matrix."""
    import matinee

    model = getattr(matinee, model)(**settings)
    matinee.fit(matinee.read(matrix[:5000, :2000]), model).recommend_all()
    data = matinee.read(matrix)
    del matrix
    with clock:
        return matinee.fit(data, model)


def our_loss(rec, confidence, l2):
    histories = rec.data.histories
    return loss(histories.matrix(histories.welcome), rec.scorer.vectors(histories), rec.scorer.factors, confidence, l2)


def als_settings(factors, epochs):
    return {"factors": factors, "epochs": epochs, "l2": L2, "l2_growth": 0, "confidence": CONFIDENCE}


def als_matinee(shape, factors, epochs, clock):
    rec = fitted(clock, pairs(shape), "ALS", als_settings(factors, epochs))
    clock.per, clock.remark = epochs, our_loss(rec, CONFIDENCE, L2)


def implicit_model(factors, epochs):
    from implicit.cpu.als import AlternatingLeastSquares

    return AlternatingLeastSquares(factors, regularization=L2, alpha=1 + CONFIDENCE, iterations=epochs, random_state=0)


def als_implicit(shape, factors, epochs, clock):
    from threadpoolctl import threadpool_limits

    matrix, model = pairs(shape), implicit_model(factors, epochs)
    with threadpool_limits(1, "blas"), clock:  # As its documentation asks; its own threads use the cores.
        model.fit(matrix, show_progress=False)
    clock.per, clock.remark = epochs, loss(matrix, model.user_factors, model.item_factors, CONFIDENCE, L2)


def als_irspack(shape, factors, epochs, clock):
    from irspack import IALSRecommender

    matrix = pairs(shape) * np.float32(CONFIDENCE)
    with clock:
        model = IALSRecommender(matrix, factors, alpha0=1, reg=L2, nu=0, loss_type="ORIGINAL", train_epochs=epochs)
        model.learn()
    clock.per = epochs
    clock.remark = loss(matrix, model.get_user_embedding(), model.get_item_embedding(), CONFIDENCE, L2)


def als_rusket(shape, factors, epochs, clock):
    from rusket import ALS

    matrix = pairs(shape)
    with clock:
        model = ALS(factors, regularization=L2, alpha=CONFIDENCE, iterations=epochs, cg_iters=3).fit(matrix)
    clock.per, clock.remark = epochs, loss(matrix, model.user_factors, model.item_factors, CONFIDENCE, L2)


def funk_matinee(shape, epochs, clock):
    import polars as pl

    *train, (users, items, ratings) = held_out(shape)
    settings = {"factors": 100, "epochs": epochs, "l2": 0.02, "learning_rate": 0.005}  # The peer's defaults.
    rec = fitted(clock, train.pop(), "FunkSVD", settings)
    clock.remark = rmse(rec.predict(pl.DataFrame({"user": users, "item": items}))["prediction"].to_numpy(), ratings)


def funk_rusket(shape, epochs, clock):
    from rusket import SVD

    train, (users, items, ratings) = held_out(shape)
    with clock:
        model = SVD(100, iterations=epochs).fit(train)
    dots = np.einsum("pf,pf->p", model.user_factors[users], model.item_factors[items])
    clock.remark = rmse(model.global_mean + model.user_biases[users] + model.item_biases[items] + dots, ratings)


def nmf_matinee(shape, clock):
    """Its default of 12 epochs, which gets further than the peer's 20."""
    clock.remark = our_loss(fitted(clock, pairs(shape), "NMF", {"factors": 32, "l2": 0, "missing": 0}), 0, 0)


def nmf_sklearn(shape, clock):
    from sklearn.decomposition import NMF

    matrix, model = pairs(shape), NMF(32, init="random", max_iter=20, tol=0, random_state=0)
    with clock:
        users = model.fit_transform(matrix)
    clock.remark = loss(matrix, users, model.components_.T.copy(), 0, 0)


def ease_matinee(shape, clock):
    fitted(clock, pairs(shape, 10_000), "EASE", {"l2": 500})


def ease_irspack(shape, clock):
    from irspack import DenseSLIMRecommender

    matrix = pairs(shape, 10_000)
    with clock:
        DenseSLIMRecommender(matrix, reg=500).learn()


def each_call(clock, ask):
    """The median of many calls, each for another user."""
    times = []
    for user in range(CALLS):
        start = time.perf_counter()
        ask(user)
        times.append(time.perf_counter() - start)
    clock.seconds = float(np.median(times))


def lists_matinee(shape, is_batch, clock):
    rec = fitted(Clock(), pairs(shape), "ALS", als_settings(64, 2))
    if not is_batch:
        return each_call(clock, rec.recommend)
    for _ in range(3):
        with clock:
            rec.recommend_all(10, users=range(USERS))
    return None


def lists_implicit(shape, is_batch, clock):
    matrix, model = pairs(shape), implicit_model(64, 2)
    model.fit(matrix, show_progress=False)
    if not is_batch:
        return each_call(clock, lambda user: model.recommend(user, matrix[user], 10))
    for _ in range(3):
        with clock:
            model.recommend(np.arange(USERS), matrix[:USERS], 10)
    return None


def job(key, title, ours, peers, *arguments):
    entered = {name: partial(peer, *arguments) for name, peer in peers.items()}
    return Job(key, f"{title}, {arguments[0]}", partial(ours, *arguments), entered)


MOVIES, SHOP = "movies-20m", "shop-10m"
ALS_PEERS = {"irspack": als_irspack, "implicit": als_implicit}
JOBS = [
    job("als64", "ALS, 64 factors, an epoch of 5", als_matinee, ALS_PEERS | {"rusket": als_rusket}, MOVIES, 64, 5),
    job("als256", "ALS, 256 factors, an epoch of 3", als_matinee, ALS_PEERS, MOVIES, 256, 3),
    job("als-shop", "ALS, 64 factors, an epoch of 3", als_matinee, ALS_PEERS, SHOP, 64, 3),
    job("funk", "Funk SVD, 100 factors, 20 epochs", funk_matinee, {"rusket": funk_rusket}, MOVIES, 20),
    job("nmf", "NMF, 32 factors, to the peer's loss", nmf_matinee, {"scikit-learn": nmf_sklearn}, MOVIES),
    job("ease", "EASE, 10,000 items", ease_matinee, {"irspack": ease_irspack}, MOVIES),
    job("top", "ALS, exact top 10 for 20,000 users", lists_matinee, {"implicit": lists_implicit}, MOVIES, True),
    job("call", "ALS, one `recommend` call", lists_matinee, {"implicit": lists_implicit}, MOVIES, False),
]
