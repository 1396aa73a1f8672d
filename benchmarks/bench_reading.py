"""From a file to a sparse matrix with its ids mapped.

Matinee also settles the encoding, checks every value, keeps 007 apart from 7, merges repeats and puts each history in
time order. Two peers do none of that, and load only three columns; the third also merges repeats and orders by time.
"""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import INPUTS, Clock, Job, generated

COLUMNS = ["userId", "movieId", "rating"]


def _load(path: Path, **options):
    import pandas as pd

    return (
        pd.read_csv(path, usecols=COLUMNS, **options)
        if path.suffix == ".csv"
        else pd.read_parquet(path, columns=COLUMNS)
    )


def _pandas(path: Path, **options):
    import pandas as pd
    import scipy.sparse as sp

    log = _load(path, **options)
    (users, _), (items, _) = pd.factorize(log["userId"]), pd.factorize(log["movieId"])
    return sp.csr_array((log["rating"].to_numpy(), (users, items)))


def _pandas_in_order(path: Path):
    import numpy as np
    import pandas as pd

    log = pd.read_csv(path, engine="pyarrow") if path.suffix == ".csv" else pd.read_parquet(path)
    (users, _), (items, _) = pd.factorize(log["userId"]), pd.factorize(log["movieId"])
    order = np.argsort(users << 32 | log["timestamp"].to_numpy(), kind="stable")
    order = order[~pd.Series((users << 32 | items)[order]).duplicated(keep="last").to_numpy()]
    return np.bincount(users[order]).cumsum(), items[order], log[["rating", "timestamp"]].take(order)


def _matinee(path: Path):
    import matinee

    return matinee.read(path)


def _file(source: str) -> Path:
    """Written on first use. Long ids have letters, since pandas would take 40 digits for a rounded number."""
    import polars as pl

    def long(name: str) -> pl.Expr:
        digits = (pl.col(name).hash(seed).cast(pl.String).str.zfill(20) for seed in (1, 2))
        return pl.format("x{}{}", *digits).str.head(40).alias(name)

    if source == ".parquet":
        return generated("movies-20m")
    shape, ids = ("movies-20m", []) if source == ".csv" else ("shop-10m", [long("userId"), long("movieId")])
    path = INPUTS / f"{shape}{'-long-ids' if ids else ''}.csv"
    if not path.exists():
        pl.scan_parquet(generated(shape)).with_columns(ids).sink_csv(draft := path.with_suffix(".part"))
        draft.rename(path)
    return path


def run(read, source: str, clock: Clock) -> None:
    with tempfile.TemporaryDirectory() as folder:
        small = Path(folder, "small.csv")
        small.write_text("userId,movieId,rating,timestamp\n1,1,4.0,1\n1,2,3.5,2\n")
        read(small)
    path = _file(source)
    for _ in range(2):  # The first may find the file outside the page cache.
        with clock:
            read(path)


def job(key: str, title: str, source: str) -> Job:
    peers = {"pandas and SciPy": partial(run, _pandas, source)}
    if source != ".parquet":
        peers["pandas with PyArrow"] = partial(run, partial(_pandas, engine="pyarrow"), source)
    peers["pandas, merging and ordering too"] = partial(run, _pandas_in_order, source)
    return Job(key, title, partial(run, _matinee, source), peers)


JOBS = [
    job("csv", "`movies-20m` CSV to matrix", ".csv"),
    job("parquet", "`movies-20m` Parquet to matrix", ".parquet"),
    job("ids", "`shop-10m` CSV with 40-character ids to matrix", "long ids"),
]
