"""LikeClassifier beside scikit-learn's gradient boosting, on a fifth of ml-latest-small's films held out as new.

The trees get the same catalog features, as a careful engineer would hand them over: the film's own columns, the user's
record, and for each column how everyone and how this user rated films like it. All that rests on ratings is computed
out of fold, by film, so that training rows look like new films. Neither side is told when a test rating was given.
"""

import numpy as np
import polars as pl

from benchmarks.harness import SHARED, Clock, Job

FOLDER, FOLDS = SHARED / "data/ml-latest-small", 5


def split():
    import matinee

    log = pl.read_csv(FOLDER / "ratings.csv")
    films = np.unique(log["movieId"].to_numpy())
    is_new = pl.col("movieId").is_in(np.random.default_rng(0).permutation(films)[: len(films) // 5].tolist())
    data = matinee.read(log.filter(~is_new), items=[FOLDER / "movies.csv", FOLDER / "details.csv"])
    return data, log.filter(is_new).select("userId", "movieId"), log.filter(is_new)["rating"].to_numpy() >= 4


def quality(chances, liked):
    from sklearn.metrics import log_loss, roc_auc_score

    return f"AUC {roc_auc_score(liked, chances):.4f}, log loss {log_loss(liked, chances):.4f}"


def ours(clock: Clock):
    import matinee

    data, pairs, liked = split()
    for _ in range(2):  # The first run compiles.
        with clock:
            chances = matinee.fit(data, matinee.LikeClassifier()).predict(pairs)["prediction"]
    clock.remark = quality(chances, liked)


def evidence(known, blocks, users, items):
    """For some pairs, what the `known` histories say of the user, and through each column of the film."""
    counts = known.lengths + 1e-9
    means = np.bincount(known.row_indices, known.ratings, len(known)) / counts
    gaps = known.ratings - means[known.row_indices]
    record = [
        counts,
        means,
        *(np.bincount(known.row_indices, part, len(known)) / counts for part in (known.liked, gaps**2)),
    ]
    columns = [column[users] for column in record]
    by_user, seen = known.matrix(gaps), known.matrix(np.ones_like(gaps))
    film_gaps, film_weights = by_user.sum(axis=0) / (seen.sum(axis=0) + 5), seen.sum(axis=0) / (seen.sum(axis=0) + 5)
    for block in blocks:
        asked = block[items]
        columns.append(asked @ (film_gaps @ block / (film_weights @ block + 2)))
        cells = asked.tocoo()
        total, weight = (
            np.bincount(cells.row, cells.data * (side @ block).toarray()[users[cells.row], cells.col], len(items))
            for side in (by_user, seen)
        )
        columns += [total / (weight + 2), weight / (counts[users] + 5)]
    return np.column_stack(columns)


def trees(clock: Clock):
    from sklearn.decomposition import TruncatedSVD
    from sklearn.ensemble import HistGradientBoostingClassifier

    from matinee.data.features import Features

    data, pairs, liked = split()
    with clock:
        features, known = Features.fit(data.items), data.histories
        blocks = {name: features.only(name).matrix for name in data.items.kinds}
        words = TruncatedSVD(16, random_state=0).fit_transform(features.only("overview", "keywords").matrix)
        numbers = data.items.table.select("year", "runtime", "budget").to_numpy()
        films = np.column_stack([blocks["genres"].toarray() > 0, numbers, words])

        def rows(histories, users, items):
            return np.column_stack([films[items], evidence(histories, blocks.values(), users, items)])

        folds = np.random.default_rng(0).integers(FOLDS, size=len(films))[known.items]
        parts = [folds == fold for fold in range(FOLDS)]
        table = np.concatenate([rows(known.where(~part), known.row_indices[part], known.items[part]) for part in parts])
        outcomes = np.concatenate([known.liked[part] for part in parts])
        model = HistGradientBoostingClassifier(learning_rate=0.05, max_iter=400, min_samples_leaf=200, random_state=0)
        last = parts[-1].sum()  # Stopping is judged on other films, or the trees would learn the films by heart.
        model.fit(table[:-last], outcomes[:-last], X_val=table[-last:], y_val=outcomes[-last:])
        model.set_params(max_iter=model.n_iter_, early_stopping=False).fit(table, outcomes)
        asked = rows(known, data.users.positions(pairs["userId"]), data.items.positions(pairs["movieId"]))
        chances = model.predict_proba(asked)[:, 1]
    clock.remark = quality(chances, liked)


JOBS = [Job("likes", "The chance of a like for new films, fit and predict", ours, {"scikit-learn": trees})]
