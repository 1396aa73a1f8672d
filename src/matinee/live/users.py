"""Every user of a model and its store, for lists in batch."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from matinee.data.histories import Histories
from matinee.data.ids import as_ids
from matinee.live.model import LiveModel


class LiveUsers:
    """A model's users as its store has changed them. Unlike a server, a command fails if the store does."""

    def __init__(self, live: LiveModel) -> None:
        self._live, self._edition, self._data = live, live.edition, live.rec.data

    def _changed(self, seqs: dict[str, int]) -> dict[str, Histories]:
        live, edition = self._live, self._edition
        changed = {
            user: live.history(edition, user, seq) for user, seq in seqs.items() if live.is_changed(edition, user, seq)
        }
        return {user: history for user, history in changed.items() if history is not None}

    @cached_property
    def _everyone_changed(self) -> dict[str, Histories]:
        return self._changed(self._live.store.users())

    @cached_property
    def ids(self) -> pl.Series:
        fitted, changed = self._data.users.ids, self._everyone_changed
        present = [user for user, history in changed.items() if _is_someone(history)]
        same = fitted.filter(~as_ids(fitted).is_in(list(changed)))
        return pl.concat([same, pl.Series("id", present, pl.String)])

    def __contains__(self, user: Any) -> bool:
        return self._live.knows(user)

    def histories(self, ids: pl.Series | Sequence[str]) -> Histories:
        given = pl.Series(ids, dtype=pl.String)
        fitted, names = self._data.histories.of_users(self._data.users.positions(given)), as_ids(given).to_list()
        if (changed := vars(self).get("_everyone_changed")) is None:  # A question about a few need not read all.
            changed = self._changed(self._live.store.versions(names).users)
        if not (places := [at for at, name in enumerate(names) if name in changed]):
            return fitted
        which = np.arange(len(names))
        which[places] = len(names) + np.arange(len(places))
        return Histories.stack([fitted, *(changed[names[at]] for at in places)])[which]


def _is_someone(history: Histories) -> bool:
    return history.rows is not None or len(history.items) > 0
