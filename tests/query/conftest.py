import numpy as np
import polars as pl
import pytest
from support import films, ratings

import matinee

DAY = 86_400
PLOTS = ["a bank heist goes wrong", "a wedding farce", "a widow grieves", "a lonely robot in space"]


@pytest.fixture(scope="package")
def data():
    """Enough films for a list to outrun every pool. Films 1, 5 and 9 are a series."""
    catalog = films(400).with_columns(
        title=pl.Series([f"{chr(65 + at % 26)}{at * 7919:x}ia ({1970 + at % 50})" for at in range(400)]),
        plot=pl.Series(
            [f"{PLOTS[at % 4] if at % 3 else 'nothing'} and then some other things {at}" for at in range(400)]
        ),
        series=pl.Series(["Saga" if at in (1, 5, 9) else None for at in range(400)]),
    )
    return matinee.read(ratings(1200, 400), items=catalog)


@pytest.fixture(scope="package")
def rec(data):
    return matinee.fit(data, matinee.ALS(factors=8))


@pytest.fixture(scope="package")
def shop():
    """Each customer buys one of four staples every week, with its partner, and browses."""
    rng, rows = np.random.default_rng(0), []
    for user in range(60):
        for week in range(6):
            time = 1_600_000_000 + 7 * DAY * week + user
            rows += [(user, f"{name}{user % 4}", "purchase", time) for name in ("staple", "partner")]
            rows.append((user, f"other{rng.integers(30)}", "view", time + DAY))
    return matinee.fit(
        matinee.read(pl.DataFrame(rows, ["user", "item", "event", "timestamp"], orient="row")), "item-knn"
    )
