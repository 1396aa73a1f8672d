"""The questions whose answer is a table of its own kind, not a list of items."""

from typing import Any

import numpy as np
import polars as pl

from matinee import progress
from matinee.arrays import Floats
from matinee.errors import MatineeError, NotFoundError
from matinee.kernels import parallel
from matinee.kernels.forks import uses_polars_threads
from matinee.kernels.top import Top, select
from matinee.query.answer import long_frame
from matinee.query.answers import Answers
from matinee.query.batches import chosen_users
from matinee.query.history import GivenHistory
from matinee.query.items import Several
from matinee.query.users import FittedUsers
from matinee.ranking import predictions
from matinee.ranking.query import checked_length

VECTOR_BLOCK = 4096


def similar_users(answers: Answers, user: Any, history: GivenHistory, n: int) -> pl.DataFrame:
    uses_polars_threads("similar_users")
    data, scorer = answers.data, answers.ranker.scorer
    n, person = checked_length(n, len(data.users)), answers.history(user, history)
    if history is None and (user is None or user not in answers.users):
        raise NotFoundError(f'there is no user "{user}" in the model')
    allowed = np.ones(len(data.users), np.bool_)
    if not isinstance(answers.users, FittedUsers):  # An erased user has lost their row, even if they came back.
        rows = answers.users.histories(data.users.ids).rows
        allowed &= rows is not None and rows == np.arange(len(rows))
    if user is not None and (own := data.users.position(user)) is not None:
        allowed[own] = False
    top = _best(scorer.user_similarity(person, data)[None], allowed, n)
    rows, scores = top.items[top.items >= 0], top.scores[top.items >= 0]
    measures = {"score": scores, "distance": scorer.distance(scores)}
    numbers = {name: column.astype(np.float64) for name, column in measures.items() if column is not None}
    return pl.DataFrame({"user": data.users.ids.gather(rows), **numbers})


def predictions_for(answers: Answers, pairs: Any, **columns: Any) -> Any:
    from matinee.data.reading import read_pairs

    uses_polars_threads("predict")
    table = read_pairs(pairs, **columns)
    users = table["user"].unique(maintain_order=True)
    row_indices = table["user"].cast(pl.Enum(users)).to_physical().to_numpy().astype(np.int32)
    histories, items = answers.users.histories(users), answers.finder.positions(table["item"])
    times = table["timestamp"].to_numpy(writable=True) if "timestamp" in table.columns else None
    predicted = predictions.predict(answers.ranker.predictor, histories, row_indices, items, times)
    is_new = (histories.lengths == 0) & (True if histories.rows is None else histories.rows < 0)
    if unknown := np.count_nonzero(is_new[row_indices] | (items < 0)):
        progress.note(f"{unknown:,} of {len(table):,} pairs name a user or an item that the model does not know.")
    if not (hasattr(pairs, "assign") and hasattr(pairs, "iloc")):
        return table.drop(list(predicted), strict=False).hstack(pl.DataFrame(predicted))
    if len(pairs) != len(table):
        raise MatineeError(f"{len(pairs) - len(table):,} rows of the frame name no user and item; drop them first")
    return pairs.assign(**predicted)


def item_vectors(answers: Answers, model: str) -> pl.DataFrame:
    uses_polars_threads("item_vectors")
    vectors = _vectors(answers.ranker.scorer.item_vectors(answers.data), model)
    return pl.DataFrame([answers.catalog.ids.alias("item"), vectors])


def user_vectors(answers: Answers, users: Several, model: str) -> pl.DataFrame:
    uses_polars_threads("user_vectors")
    ids = chosen_users(answers, users)

    def embed(block: slice) -> pl.Series:
        return _vectors(answers.ranker.scorer.user_vectors(answers.users.histories(ids[block].to_list())), model)

    return pl.DataFrame([ids, pl.concat(parallel.run(embed, parallel.blocks(len(ids), VECTOR_BLOCK) or [slice(0)]))])


def _vectors(table: Floats | None, model: str) -> pl.Series:
    if table is None:
        raise MatineeError(f"{model} has no vectors; fit the default model or one with factors, such as als")
    return pl.Series("vector", np.ascontiguousarray(table, np.float32))


def themes(answers: Answers, n: int, model: str) -> pl.DataFrame:
    uses_polars_threads("themes")
    catalog = answers.catalog
    if (weights := answers.ranker.scorer.themes(answers.data)) is None:
        raise MatineeError(f"{model} has no themes; fit nmf")
    table = np.where(weights > 0, weights, -np.inf).T.astype(np.float32, order="C")
    top = _best(table, answers.ranker.offered, checked_length(n, len(catalog)))
    frame = long_frame(pl.Series("theme", np.arange(1, len(table) + 1)), top, catalog)
    return frame if catalog.titles is None else frame.insert_column(3, catalog.titles.gather(top.items[top.items >= 0]))


def _best(table: Floats, allowed: Any, n: int) -> Top:
    top = Top.blank(len(table), n)
    select(table, allowed, np.zeros(len(table) + 1, np.int64), np.zeros(0, np.int32), *top)
    return top
