"""A fitted model as people use it: ids and titles in, frames out."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import polars as pl

from matinee import model_file, progress
from matinee.data.catalog import Catalog
from matinee.data.dataset import Dataset
from matinee.data.series import Series
from matinee.errors import MatineeError
from matinee.kernels import parallel
from matinee.kernels.forks import uses_polars_threads
from matinee.models.base import Model, Predictor, Scorer, as_model
from matinee.models.baseline import Baseline
from matinee.models.popular import Popular, Popularity
from matinee.models.repeats import Repeats
from matinee.models.widened import Widened
from matinee.query import batches, tables
from matinee.query.answers import Answers
from matinee.query.history import GivenHistory
from matinee.query.items import ItemFinder, Several
from matinee.query.members import members_of
from matinee.query.options import Options
from matinee.query.users import FittedUsers
from matinee.ranking.items import ItemFacts
from matinee.ranking.ranker import Ranker
from matinee.stored import Stored


def fit(data: Dataset, model: Model | str | None = None, *, repeats: bool = True) -> "Recommender":
    """Fit a model, given as settings or by name, on what `matinee.read` returned. The default is `Blend()`.

    `repeats=False` saves the time of learning `include_seen`, `only_seen` and `cart`, which plain rules then answer.
    """
    if not isinstance(data, Dataset):
        raise MatineeError(f"fit takes the result of matinee.read(...), not a {type(data).__name__}")
    uses_polars_threads("fit")
    model, data = as_model(model), replace(data, unmerged=None)
    training = data.trusted
    for line in training.origin["discounted"]:
        progress.warn(line)
    with parallel.serial_blas():
        scorer = model.fit(training)
        learned = Repeats.fit(training, model) if repeats else None
        parts: dict[str, Any] = {"series": Series.find(training), "repeats": learned}
        # The recommender gets its own copy of the data, without the tables that fitting caches on it.
        return Recommender(model, replace(data, origin=training.origin), scorer, Popular().fit(training), **parts)


def load(path: str | os.PathLike[str], *, mapped: bool = False) -> "Recommender":
    """Open a file written by `Recommender.save` or `matinee fit`.

    With `mapped`, processes share one copy of its arrays, and the file must not be written into while they do.
    """
    if not isinstance(loaded := model_file.read(path, mapped=mapped), Recommender):
        raise MatineeError(f"{path} does not hold a recommender")
    return loaded


@dataclass(frozen=True, eq=False, repr=False)
class Recommender(Stored, tag="recommender"):
    """The result of `fit` or `load`. It never changes, so threads can share it."""

    model: Model
    data: Dataset
    scorer: Scorer
    popularity: Popularity
    baseline: Baseline | None = None  # Where `data` holds no histories to work it out from.
    series: Series | None = None
    repeats: Repeats | None = None

    def recommend(
        self, user: Any = None, n: int = 10, *, history: GivenHistory = None, **options: Unpack[Options]
    ) -> pl.DataFrame:
        """The `n` best items for a known `user`, a `history` (oldest first), both, or anyone.

        A history is `{item: rating}`, a list of liked items or of `Event`s, a frame, or an exported file.
        """
        return self.answers.list_for(self.answers.query(user, n, history=history, **options)).frame()

    def recommend_group(
        self, members: Iterable[Any] | Mapping[str, Any], n: int = 10, **options: Unpack[Options]
    ) -> pl.DataFrame:
        """One list for several users or histories, which none of them has seen or is likely to dislike.

        `suits` says whom each item pleases most. To choose what they are called there, give `{name: member}`.
        """
        people = members_of(members, self.answers, bool(options.get("ordered")))
        query = self.answers.query(n=n, **options)
        return self.answers.group(query, list(people.values()), list(people)).frame()

    def home(
        self, user: Any = None, n: int = 10, *, history: GivenHistory = None, **options: Unpack[Options]
    ) -> pl.DataFrame:
        """Rows of up to `n` items with none repeated: `recommend`'s list, each taste, trending, hidden gems and more.

        `row` holds each item's row's title, and `kind` one of top, again, taste, series, trending, gems and new.
        """
        return self.answers.home(self.answers.query(user, n, history=history, **options)).frame()

    def recommend_all(self, n: int = 10, *, users: Several = None, **options: Unpack[Options]) -> pl.DataFrame:
        """`user`, `rank`, `item` and `score` for every user or some."""
        return pl.concat(self.recommend_batches(n, users=users, **options))

    def recommend_batches(
        self, n: int = 10, *, users: Several = None, **options: Unpack[Options]
    ) -> Iterator[pl.DataFrame]:
        """`recommend_all` in bounded memory: frames of whole lists, one after another."""
        return batches.for_users(self.answers, self.answers.query(n=n, **options), users)

    def similar(
        self,
        item: Several,
        n: int = 10,
        *,
        where: Several = None,
        exclude: Several = None,
        include_self: bool = False,
        offset: int = 0,
        why: bool = False,
    ) -> pl.DataFrame:
        """The `n` items most like one or several, given by id or title; with `include_self`, those come first."""
        query = self.answers.query(n=n, where=where, exclude=exclude, offset=offset, why=why)
        return self.answers.similar(item, query, include_self).frame()

    def similar_batches(self, n: int = 10, *, where: Several = None) -> Iterator[pl.DataFrame]:
        """Every item's neighbors in bounded memory: frames of `of`, `rank`, `item` and `score`."""
        return batches.for_items(self.answers, self.answers.query(n=n, where=where))

    def similar_users(self, user: Any = None, n: int = 10, *, history: GivenHistory = None) -> pl.DataFrame:
        """The `n` training users whose taste is most like that of a known `user` or of a `history`."""
        return tables.similar_users(self.answers, user, history, n)

    def predict(self, pairs: Any, **columns: Any) -> Any:
        """Add `prediction` to a frame, file or list of `user`, `item` and perhaps `timestamp`, keeping its order.

        A pandas frame comes back as one, with its own columns and index. All else gives a Polars frame.
        """
        return tables.predictions_for(self.answers, pairs, **columns)

    def predict_for(self, items: Several, user: Any = None, *, history: GivenHistory = None) -> pl.DataFrame:
        """One person's `prediction` for each of `items`, where the person is given as for `recommend`."""
        return self.answers.predictions(items, self.answers.history(user, history)).frame()

    def search(self, text: str, n: int = 10, *, where: Several = None) -> pl.DataFrame:
        """Items whose titles are close to `text`, typos and unfinished words included."""
        return self.answers.search(text, n, where=where).frame()

    def item_vectors(self) -> pl.DataFrame:
        """Each `item` and its embedding, `vector`."""
        return tables.item_vectors(self.answers, self.model.name)

    def user_vectors(self, users: Several = None) -> pl.DataFrame:
        """Each `user`, or some, and their `vector` in the space of `item_vectors`."""
        return tables.user_vectors(self.answers, users, self.model.name)

    def themes(self, n: int = 10) -> pl.DataFrame:
        """The `n` items that weigh most in each of NMF's themes: `theme`, `rank`, `item`, any `title`, and `score`."""
        return tables.themes(self.answers, n, self.model.name)

    def with_catalog(self, items: Catalog) -> "Recommender":
        """A recommender for the catalog with changed rows or new ones at its end, without refitting."""
        uses_polars_threads("with_catalog")
        added = len(items) - len(self.data.items)
        data = replace(self.data, items=items, histories=self.data.histories.changed(n_items=len(items)))
        scorer = self.scorer.with_catalog(items) or self.scorer
        if scorer is self.scorer and added and not isinstance(scorer, Widened):
            scorer = Widened(scorer, self.predictor, self.data)
        popularity, series = self.popularity.with_catalog(items), self.series and self.series.with_catalog(items)
        changed = replace(self, data=data, scorer=scorer, popularity=popularity, series=series)
        changed.ranker.facts.follow(self.ranker.facts)
        answers = changed.answers.restricted(np.pad(self.ranker.offered, (0, added), constant_values=True))
        users = answers.users if isinstance(self.answers.users, FittedUsers) else self.answers.users
        return changed.with_answers(replace(answers, users=users))

    def with_answers(self, answers: Answers) -> "Recommender":
        """The same fit under a server's or an event store's changes to its `answers`, which are never saved."""
        vars(copy := replace(self))["answers"] = answers
        return copy

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that holds everything. An existing file is replaced whole or not at all."""
        model_file.write(self, path)

    def info(self) -> dict[str, Any]:
        """The model, its settings, what it learned and what it was fitted on, as plain values."""
        data, scale = self.data, self.data.feedback
        return {
            "model": self.model.name,
            "settings": {field.name: getattr(self.model, field.name) for field in fields(self.model)},
            "ratings": len(data.histories.items),
            "users": len(data.users),
            "items": len(data.items),
            "feedback": scale.kind,
            "scale": [scale.low, scale.high] if scale.is_rated else None,
            "columns": data.items.kinds,
            **data.origin.get("cluster", {}),  # The sizes of a log that stayed there.
            "discounted": data.origin.get("discounted", []),
            **(self.repeats.facts() if self.repeats else {}),
            **self.scorer.facts(),
        }

    def __repr__(self) -> str:
        return f"Recommender({self.model!r}, {self.data!r})"

    def is_sound(self) -> bool:
        size = len(self.data.items)
        return len(self.popularity.scores) == size and (self.series is None or self.series.n_items == size)

    @cached_property
    def answers(self) -> Answers:
        """The same questions, answered in positions and plain values."""
        data, finder = self.data, ItemFinder(self.data.items)
        facts, repeats = ItemFacts(self.scorer, self.popularity.scores, data, self.baseline), self.repeats or Repeats()
        ranker = Ranker(self.scorer, self.popularity, data, self.series, repeats, facts, finder.everything)
        return Answers(ranker, finder, FittedUsers(data))

    @property
    def finder(self) -> ItemFinder:
        return self.answers.finder

    @property
    def ranker(self) -> Ranker:
        return self.answers.ranker

    @property
    def predictor(self) -> Predictor:
        return self.ranker.predictor
