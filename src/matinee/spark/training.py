"""Fitting a recommender on a DataFrame."""

from contextlib import ExitStack
from typing import Any

from pyspark.sql import DataFrame

from matinee import progress, recommender
from matinee.data.reading.options import Options, parse_scale, parse_weights
from matinee.data.reading.sources import Source
from matinee.errors import MatineeError, check_whole
from matinee.events import Location
from matinee.kernels import parallel
from matinee.models.base import Model, as_model
from matinee.models.baseline import Baseline
from matinee.models.popular import Popular
from matinee.recommender import Recommender
from matinee.spark.models import FITS, fit_popular
from matinee.spark.sessions import plain_errors
from matinee.spark.spread import Spread


def fit(
    log: DataFrame,
    model: Model | str | None = None,
    *,
    items: Source = None,
    events: Location | None = None,
    sample: int | None = None,
    shards: int | None = None,
    min_item_ratings: int = 0,
    min_user_ratings: int = 0,
    scale: str | tuple[float, float] | None = None,
    weight: Any = None,
    **reading: Any,
) -> Recommender:
    """Fit `Popular`, `ItemKNN`, `EASE` or `ALS` on a whole log, or any model on a sample of its users.

    A model of the whole log holds no histories: give them to `recommend_all` and `export` here, or with a question.
    The options not named below are those of `matinee.read`.

    Args:
        model: By default ALS, or with a sample the default model.
        items: A catalog that the driver can read, or a DataFrame.
        events: An event store whose erasures, merges and retractions hold for the log. Its feedback is not read.
        sample: Bring this many users to the driver, and fit there.
        shards: How many tasks share the users. By default, one for every 4 to 8 million rows.
    """
    model = checked_model(model, sample)
    for option, number, least in (
        ("sample", sample, 1),
        ("shards", shards, 1),
        ("min-item-ratings", min_item_ratings, 0),
        ("min-user-ratings", min_user_ratings, 0),
    ):
        if number is not None:
            check_whole(f"--{option}", number, least)
    options = Options(scale=parse_scale(scale), weights=parse_weights(weight), **reading)
    with plain_errors(), ExitStack() as scope, parallel.serial_blas():
        minimums = min_item_ratings, min_user_ratings
        data = Spread.of(log, items, events, options, minimums, sample is not None, shards, scope)
        if sample is None:
            baseline = Baseline.from_sums(data.total, len(data.items))
            scorer = FITS[type(model)](model, data, baseline)
            return Recommender(
                model, data.without_histories(), scorer, fit_popular(Popular(), data, baseline), baseline
            )
        some = data.sample(sample)
    progress.note(f"Fitting on {len(some.users):,} of {data.n_users:,} users.")
    return recommender.fit(some, model)


def checked_model(model: Model | str | None, sample: int | None) -> Model:
    chosen = as_model("als" if model is None and sample is None else model)
    if sample is None and type(chosen) not in FITS:
        others = ", ".join(known().name for known in FITS)
        raise MatineeError(
            f"a cluster trains {others}; fit {chosen.name} on some of the users, as with --sample 100000"
        )
    return chosen
