"""Whose histories a recommender can look up."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import polars as pl

from matinee.data.dataset import Dataset
from matinee.data.histories import Histories


class Users(Protocol):
    """Ids are taken as they were given. Methods may be called from several threads at once."""

    @property
    def ids(self) -> pl.Series: ...

    def histories(self, ids: pl.Series | Sequence[Any]) -> Histories:
        """An unknown user has an empty one, and a row of -1."""

    def __contains__(self, user: str) -> bool: ...


class FittedUsers:
    """Those of the log that a model was fitted on."""

    def __init__(self, data: Dataset) -> None:
        self.data = data

    @property
    def ids(self) -> pl.Series:
        return self.data.users.ids

    def histories(self, ids: pl.Series | Sequence[Any]) -> Histories:
        users, histories = self.data.users, self.data.histories
        if isinstance(ids, pl.Series):
            return histories.of_users(users.positions(ids))
        rows = [-1 if row is None else row for row in map(users.position, ids)]
        if len(rows) == 1 and rows[0] >= 0:
            return histories[rows[0] : rows[0] + 1]  # A view, which is quicker than a gather.
        return histories.of_users(np.array(rows, np.int32))

    def __contains__(self, user: str) -> bool:
        return self.data.users.position(user) is not None
