"""Three questions about what people come back for: what comes next, what is due, and what goes with a cart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from matinee import progress
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.data.timelines import choices, repeat_rate, shares_steps, shuffled
from matinee.models.base import Model, Scorer
from matinee.models.registry import DEFAULT
from matinee.models.repeats import training
from matinee.models.repeats.features import WIDTH
from matinee.models.repeats.network import Batch, Network
from matinee.models.repeats.scorers import CartAsHistory, Habits, Learned, UnseenFirst
from matinee.models.repeats.tables import Tables
from matinee.stored import Stored

RARE, COMMON = 0.01, 0.05  # The shares of repeats below which nobody is taken to repeat, and from which `fit` says so.
MOST_EVENTS = 3_000_000  # The latest of a log that are learned from.
FEWEST_QUERIES = 100


@dataclass(frozen=True, eq=False)
class Repeats(Stored, tag="repeats"):
    """Hands out a scorer for each question. `Repeats()` has learned nothing, and leans on the model's own scorer.

    Only the default model learns these questions, so that the lists of any other stay that model's own. With another,
    a cart goes by plain co-occurrence in baskets.
    """

    rate: float | None = None  # The share of choices that were repeats, if the log can tell.
    are_orders: bool = False  # Whether choices come in baskets, and so are spoken of as purchases.
    has_baskets: bool = False  # Orders, or named visits.
    tables: Tables | None = None
    next_network: Network | None = None
    cart_network: Network | None = None

    @classmethod
    def fit(cls, data: Dataset, model: Model) -> "Repeats":
        histories, feedback = data.histories, data.feedback
        rate = repeat_rate(histories)
        if rate >= COMMON:
            progress.note(
                f"{rate:.0%} of the events are repeats. Lists leave out what a person has had; ask with include_seen"
                " for what comes next, repeats included, or with only_seen for what is due."
            )
        # Ratings that share a second were given in one sitting, which is no basket.
        are_orders = not feedback.is_rated and shares_steps(histories.timeline)
        has_baskets, learns = are_orders or histories.timeline.baskets is not None, model.name == DEFAULT
        nexts, carts = learns and rate >= RARE, learns and has_baskets
        can_tell = nexts or (learns and feedback.kind != "counts")  # One count may sum up many plays.
        found = cls(rate if can_tell else None, are_orders, has_baskets)
        if not (nexts or has_baskets) or not len((events := _latest(choices(histories))).items):
            return found
        is_timed = events.times is not None
        events = events if is_timed else shuffled(events)
        next_network, cart_network = map(_network, training.examples(events, is_timed, nexts=nexts, carts=carts))
        tables = Tables.fit(events) if next_network or has_baskets else None
        return replace(found, tables=tables, next_network=next_network, cart_network=cart_network)

    def next(self, scorer: Scorer) -> Scorer:
        """What comes next, repeats included."""
        if self.tables and self.next_network:
            return Learned(scorer, self.are_orders, False, self.tables, self.next_network)
        if self.rate is None:
            return scorer
        return UnseenFirst(scorer) if self.rate < RARE else Habits(scorer, self.are_orders, False)

    def due(self, scorer: Scorer) -> Scorer:
        """The person's own items alone, the likeliest to be chosen again first."""
        if self.tables and self.next_network:
            return Learned(scorer, self.are_orders, True, self.tables, self.next_network)
        return Habits(scorer, self.are_orders, True)

    def with_cart(self, scorer: Scorer, data: Dataset, cart: Sequence[int]) -> Scorer:
        """What goes with the items at these positions."""
        if not len(cart):
            return self.next(scorer)
        items = np.array(cart, np.int32)
        fallback = CartAsHistory(scorer, data, items)
        if self.tables and self.has_baskets:
            return Learned(fallback, self.are_orders, False, self.tables, self.cart_network, items)
        return fallback

    def facts(self) -> dict[str, Any]:
        questions = {"include_seen": self.next_network, "only_seen": self.next_network, "cart": self.cart_network}
        return {"repeat_rate": self.rate, "learned": [name for name, network in questions.items() if network]}

    def is_sound(self) -> bool:
        return all(len(one.layers[0]) == WIDTH + 1 for one in (self.next_network, self.cart_network) if one)


def _latest(events: Histories) -> Histories:
    """At most about `MOST_EVENTS`: the latest, or without times, those of the first users, who are a fair sample."""
    if len(events.items) <= MOST_EVENTS:
        return events
    if events.times is None:
        return events[: int(np.searchsorted(events.indptr, MOST_EVENTS))]
    return events.where(events.times >= np.partition(events.times, -MOST_EVENTS)[-MOST_EVENTS])


def _network(batches: list[Batch]) -> Network | None:
    return Network.fit(batches) if sum(len(batch.indptr) - 1 for batch in batches) >= FEWEST_QUERIES else None
