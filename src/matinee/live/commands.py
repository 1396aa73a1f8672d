"""A model file with its event store, for a command that answers once or for everyone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from matinee import progress
from matinee.live.finding import Location, find_store
from matinee.recommender import Recommender, load


@contextmanager
def applied(model: Location, events: Location | None = None, *, mapped: bool = False) -> Iterator[Recommender]:
    """The model with the feedback, erasures and changes to items of its event store, which is only read.

    `events` names another store than the one beside the model, or is "none". `mapped` is as for `load`.
    """
    rec = load(model, mapped=mapped)
    if (location := find_store(model, rec.data, events, create=False)) is None:
        yield rec
        return
    from matinee.events import open_store
    from matinee.live.model import LiveModel
    from matinee.live.trends import Trends
    from matinee.live.users import LiveUsers

    with open_store(location, write=False) as store:
        live = LiveModel(rec, store, write=False)
        progress.note(f"Applied the feedback, erasures and item changes in {store}.")
        rec = Trends(store, live.fitted.data, after=live.mark).applied(live.rec)
        yield rec.with_answers(replace(rec.answers, users=LiveUsers(live)))
