"""BayesianFM beside myFM: the time to fit and predict a published split, and the error reached.

myFM gets the features that serve it best: who rated what in both directions, the day, the year and the genres. Matinee
runs fewer factors and sweeps than its defaults, which go well past myFM's error.
"""

from functools import partial

import numpy as np
import polars as pl
import scipy.sparse as sp

from benchmarks.harness import SHARED, Clock, Job

COLUMNS = ["user", "item", "rating", "timestamp"]


def split(name):
    """The training rows, the test rows and the catalog."""
    folder = SHARED / "data" / name
    if name == "ml-100k":
        read = partial(pl.read_csv, separator="\t", has_header=False, new_columns=COLUMNS)
        return read(folder / "u1.base"), read(folder / "u1.test"), folder / "u.item"
    log = pl.read_csv(folder / "ratings.csv.gz", new_columns=COLUMNS[:3])
    log = log[np.random.default_rng(0).permutation(len(log))]
    return log[len(log) // 10 :], log[: len(log) // 10], folder / "movies.dat"


def rmse(predicted, test):
    return f"{np.sqrt(np.mean((np.clip(np.asarray(predicted), 1, 5) - test['rating'].to_numpy()) ** 2)):.4f}"


def ours(name, effort, clock: Clock):
    import matinee

    train, test, catalog = split(name)
    pairs, data = test.drop("rating"), matinee.read(train, items=catalog)
    matinee.fit(data, matinee.BayesianFM(factors=2, epochs=1)).predict(pairs)
    with clock:
        rec = matinee.fit(data, matinee.BayesianFM(*effort))
        predicted = rec.predict(pairs)["prediction"]
    clock.remark = f"RMSE {rmse(predicted, test)}"
    if "timestamp" in pairs:
        clock.remark += f", or {rmse(rec.predict(pairs.drop('timestamp'))['prediction'], test)} without times"


def one_hot(values, size):
    return sp.csr_matrix((np.ones(len(values)), (np.arange(len(values)), values)), (len(values), size))


def theirs(name, rank, sweeps, clock: Clock):
    import myfm
    from sklearn.preprocessing import MultiLabelBinarizer, normalize

    import matinee

    train, test, catalog = split(name)
    data, log = matinee.read(train, items=catalog), pl.concat([train, test])
    users, items = data.users.positions(log["user"]), data.items.positions(log["item"])
    assert min(users.min(), items.min()) >= 0
    rated = sp.csr_matrix(data.histories.matrix(np.ones(len(train))), dtype=float)
    films = data.items.table
    years = (films["year"].fill_null(0) // 5).rank("dense").to_numpy() - 1
    genres = MultiLabelBinarizer(sparse_output=True).fit_transform(films["genres"].fill_null([]).to_list())
    by_user = [sp.eye(len(data.users)), normalize(rated)]
    by_item = [sp.eye(len(films)), normalize(rated.T), one_hot(years, years.max() + 1), genres]
    groups, days = [block.shape[1] for block in by_user + by_item], None
    if "timestamp" in log:
        day = (log["timestamp"] // 86_400).rank("dense").to_numpy() - 1
        days, groups = one_hot(day, day.max() + 1), [int(day.max()) + 1, *groups]

    def rows(part):
        sides = (users, by_user), (items, by_item)
        blocks = [myfm.RelationBlock(index[part], sp.hstack(side, format="csr")) for index, side in sides]
        return {"X": None if days is None else days[part], "X_rel": blocks}

    given, asked = rows(slice(len(train))), rows(slice(len(train), None))
    with clock:
        model = myfm.MyFMRegressor(rank=rank)
        ratings = train["rating"].to_numpy().astype(float)
        model.fit(y=ratings, **given, group_shapes=groups, n_iter=sweeps, n_kept_samples=sweeps - 5)
        predicted = model.predict(**asked, n_workers=2)
    clock.remark = f"RMSE {rmse(predicted, test)}"


JOBS = [
    Job(
        key,
        f"Bayesian FM to myFM's error on {name}",
        partial(ours, name, effort),
        {"myFM": partial(theirs, name, *peer)},
    )
    for key, name, effort, peer in [("small", "ml-100k", (16, 100), (10, 300)), ("large", "ml-1m", (32, 60), (32, 200))]
]
