"""The contract of a model: settings whose `fit` returns a scorer of histories."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.histories import Histories
from matinee.errors import MatineeError
from matinee.kernels import parallel
from matinee.kernels.top import Top, select
from matinee.models import checks
from matinee.models.knn.pairs import closest_by_users
from matinee.models.registry import DEFAULT, model_class, name_of
from matinee.models.settings import settings_of
from matinee.stored import Stored

TABLE_CELLS = 1 << 21  # Scores held at once by one thread.
EXPLAINED_ENTRIES = 200  # How many of the latest entries are tried as causes when each costs a scoring.
LONE = 0.1  # What is left of the score of an item that only one person has.


@dataclass(frozen=True)
class Model(Stored, ABC):
    """Settings, each declared with `setting`."""

    def __post_init__(self) -> None:
        for name, declared in settings_of(type(self)).items():
            object.__setattr__(self, name, declared.accept(getattr(self, name)))

    @property
    def name(self) -> str:
        return name_of(type(self))

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some settings changed. Values may be text, as on the command line."""
        known = settings_of(type(self))
        changes = {name.replace("-", "_"): value for name, value in changes.items()}
        for name in changes.keys() - known.keys():
            raise MatineeError(f'{self.name} has no setting "{name}"; it has {", ".join(known) or "none"}')
        return replace(self, **changes)

    def spelled_out(self) -> Self:
        """The same model, with the number that each "auto" stands for in its place."""
        return self

    @abstractmethod
    def fit(self, data: Dataset) -> "Scorer": ...

    def refit(self, data: Dataset, earlier: Self, scorer: Any) -> "Scorer | None":
        """What `fit(data)` would give, made cheaply from the `scorer` that `earlier` settings gave; or else None.

        Tuning asks this first, so that settings which only affect scoring or a last step cost next to nothing.
        """
        return None


def as_model(given: Model | str | None) -> Model:
    """Settings as they are, or from text such as "als" or "als:factors=32,l2=3". None is the default model."""
    given = DEFAULT if given is None else given
    if isinstance(given, Model):
        return given
    if not isinstance(given, str):
        raise MatineeError(f'a model is a name such as "als", or settings such as matinee.ALS(), not {given!r}')
    name, _, settings = given.partition(":")
    pairs = [text.partition("=") for text in settings.split(",") if text.strip()]
    return model_class(name.strip())().with_settings({key.strip(): value for key, _, value in pairs})


def without_each(history: Histories, entries: Ints) -> Histories:
    """Leave-one-out copies of one history: the first is whole, and each further one lacks one of `entries`."""
    keep = np.arange(len(history.items)) != np.append(-1, entries)[:, None]
    return history[np.zeros(len(keep), np.int64)].where(keep.ravel())


def losses_without(score: Callable[[Histories], Floats], history: Histories, entries: Ints, items: Ints) -> Floats:
    """Shape (items, history's entries): what each item's score loses without each of `entries`; 0 for the others."""
    losses = np.zeros((len(items), len(history.items)), np.float32)
    for block in parallel.blocks(len(entries), rows_at_once(history.n_items)):
        scores = score(without_each(history, entries[block]))[:, items]
        losses[:, entries[block]] = (scores[0] - scores[1:]).T
    return losses


def rows_at_once(n_items: int) -> int:
    """How many rows a table of scores has. On a wide catalog it grows, so that rows share each pass over the items."""
    fitting = TABLE_CELLS / n_items
    return int(max(fitting, min(4 * fitting, 32), 1))


def trust(popularity: Ints, shrink: float) -> Floats:
    """Shrinkage by popularity, shape (items,): (n - 1) / (n - 1 + shrink) for an item that n users welcomed."""
    others = np.maximum(popularity - 1, 0)
    return (others / (others + shrink) if shrink else np.ones(len(popularity))).astype(np.float32)


def lone_discount(counts: Floats | Ints) -> Floats:
    """A factor on each item's scores that demotes single-user items, which co-occur perfectly with each other."""
    return np.where(counts == 1, np.float32(LONE), np.float32(1))


def best_in_tables(likeness: Callable[[Ints], Floats], items: Ints, n: int, allowed: Mask) -> Top:
    """`Scorer.neighbors`, from a function that gives similarities, shape (some items, all items), -inf if unknown."""
    top = Top.blank(len(items), n)
    for block in parallel.blocks(len(items), rows_at_once(len(allowed))):
        table = likeness(items[block])
        select(table, allowed, np.arange(len(table) + 1), items[block], *top.rows(block))
    return top


class Reasons(NamedTuple):
    credits: Floats  # Shape (entries, places): what each entry adds to each item of its history's list.
    remarks: list[str | None]  # For each item of each list in turn.


class Scorer(Stored, ABC):
    """A fitted model: a frozen dataclass of arrays. Only `score` is required; override the rest for speed or quality.

    Methods work on the calling thread, and may be called from several at once.
    """

    starts_cold: ClassVar[bool] = False  # Whether it ranks for a cold-start user; if not, popularity does.
    is_personal: ClassVar[bool] = True

    def __init_subclass__(cls, tag: str | None = None) -> None:
        super().__init_subclass__(tag)
        checks.guard(cls)

    @abstractmethod
    def score(self, histories: Histories) -> Floats:
        """A new float32 table of finite scores, shape (histories, items); higher is better.

        Exactly 0 means no evidence. As ties go to the more popular item, that tops a list up from popularity.
        """

    def top(self, histories: Histories, n: int, allowed: Mask, skip: Histories) -> Top:
        """Shape (histories, n): each history's best allowed items, leaving out the same row of `skip`."""
        top = Top.blank(len(histories), n)
        for block in parallel.blocks(len(histories), rows_at_once(histories.n_items)):
            table = self.score(histories if block.stop - block.start == len(histories) else histories[block])
            indptr = skip.indptr[block.start : block.stop + 1]
            select(table, allowed, indptr, skip.items, *top.rows(block))
        return top

    def contributions(self, history: Histories, items: Ints) -> Floats:
        """Shape (items, entries): what each item's score loses without each entry of one history."""
        return losses_without(self.score, history, np.flatnonzero(history.welcome)[-EXPLAINED_ENTRIES:], items)

    def remarks(self, history: Histories, items: Ints, data: Dataset) -> list[str | None]:
        """For each item, any true reason beyond the entries that raised it, such as "trending"."""
        return [None] * len(items)

    def reasons(self, histories: Histories, lists: Ints, data: Dataset) -> Reasons:
        """For `lists` of shape (histories, places): all `contributions`, shape (entries, places), and all `remarks`."""
        credits, remarks = np.zeros((len(histories.items), lists.shape[1]), np.float32), []
        for row, items in enumerate(lists):
            history = histories if len(lists) == 1 else histories[row : row + 1]
            if len(history.items):
                credits[histories.indptr[row] : histories.indptr[row + 1]] = self.contributions(history, items).T
            remarks += self.remarks(history, items, data)
        return Reasons(credits, remarks)

    def neighbors(self, items: Ints, n: int, allowed: Mask, data: Dataset) -> Top:
        """The `n` allowed items most like each of `items`, itself left out. Lists may run short."""
        return closest_by_users(items, n, allowed, data.trusted)

    def self_similarity(self) -> float:
        """The similarity of an item to itself."""
        return 1.0

    def distance(self, similarities: Floats) -> Floats | None:
        """The distances behind item or user similarities, for a model that measures distances."""
        return None

    def user_similarity(self, history: Histories, data: Dataset) -> Floats:
        """Shape (users,): each training user's similarity to one history, -inf if unknown. By default, a cosine."""
        mine = history.items[history.welcome]
        shared = np.bincount(data.item_users[mine].indices, minlength=len(data.users))
        cosine = shared / np.sqrt(np.maximum(np.diff(data.welcomed.indptr) * float(len(mine)), 1))
        return np.where(shared > 0, cosine, -np.inf).astype(np.float32)

    def item_vectors(self, data: Dataset) -> Floats | None:
        """Item embeddings, shape (items, dimensions); None for a model that has none."""
        return None

    def user_vectors(self, histories: Histories) -> Floats | None:
        """Each history's embedding in the space of `item_vectors`, shape (histories, dimensions); or None."""
        return None

    def themes(self, data: Dataset) -> Floats | None:
        """How much each item belongs to each theme, shape (items, themes) and never negative; or None."""
        return None

    def with_activity(self, items: Ints, times: Ints) -> "Scorer":
        """The scorer after one more user has welcomed each of `items`, at these times in seconds."""
        return self

    def with_catalog(self, items: Catalog) -> "Scorer | None":
        """The scorer for a catalog with changed rows or new ones at its end; None if it makes no use of catalogs."""
        return None

    def facts(self) -> dict[str, Any]:
        """What it learned that is worth showing, as plain values."""
        return {}


class Predictor(Stored, ABC):
    """Whatever predicts ratings. A scorer that is not one is paired with `Baseline`."""

    predicts_chance: ClassVar[bool] = False  # Whether predictions are chances of a like instead.

    @abstractmethod
    def predict(self, histories: Histories, row_indices: Ints, items: Ints, times: Ints | None) -> dict[str, Floats]:
        """The `prediction` column, and any others, for pairs of a history and an item (-1 if unknown).

        Pairs come grouped by history. Predictions are finite and on the scale of `Histories.values`; the caller
        clips them to it.
        """
