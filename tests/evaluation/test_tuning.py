from dataclasses import dataclass
from typing import ClassVar

import polars as pl
import pytest
from support import films, ratings

import matinee
from matinee.models.base import Model
from matinee.models.settings import Range, setting, settings_of


@dataclass(frozen=True)
class Counted(Model):
    """EASE that notes its fits. `flavor` changes nothing, and a few values of `l2` go wrong."""

    l2: int = setting(5, search=Range(4, 6), help="")
    flavor: int = setting(0, help="")
    fits: ClassVar[list] = []

    def fit(self, data):
        if self.l2 == 13:
            raise matinee.MatineeError("unlucky")
        if self.l2 == 1:
            raise KeyboardInterrupt
        self.fits.append((self.l2, len(data.histories.items)))
        return matinee.EASE(l2=self.l2).fit(data)

    def refit(self, data, earlier, scorer):
        return scorer if earlier.l2 == self.l2 else None


@pytest.fixture(scope="module")
def data():
    return matinee.read(ratings(), items=films())


def test_a_search_improves_on_a_poor_start_and_repeats_with_its_seed(data):
    result = matinee.tune(data, "item-knn:normalize=none", trials=10, metric="rmse", split="random", holdout=0.3)
    trials = result.to_frame()
    assert trials["trial"].to_list() == list(range(1, 11))
    assert result.trials[0].model == result.start
    assert {trial.model.normalize for trial in result.trials} == {"none"}
    span = settings_of(matinee.ItemKNN)["neighbors"].search
    assert trials["neighbors"].is_between(span.low, span.high).all()
    assert result.ranked[0].score.value == trials["value"].min() < trials["value"][0]
    assert result.test.models["tuned"] == result.best == result.refit().model
    assert len(result.refit().data.histories.items) == len(ratings())
    again = matinee.tune(data, "item-knn:normalize=none", trials=10, metric="rmse", split="random", holdout=0.3)
    assert again.to_frame().drop("seconds").equals(trials.drop("seconds"))


@pytest.mark.parametrize("split", ["replay", "random", "k-fold", "leave-one-out"])
def test_test_rows_have_no_say_in_the_choice(data, split):
    def tuned(data):
        return matinee.tune(data, "ease", grid={"l2": [1, 1000]}, split=split)

    first = tuned(data)
    held, frame = next(first.test.plan.held(data.log)), data.to_frame()
    flipped = pl.when(pl.Series(held)).then(6 - pl.col("rating")).otherwise("rating")
    second = tuned(matinee.read(frame.select("user", "item", "timestamp", rating=flipped)))
    assert first.to_frame()["value"].equals(second.to_frame()["value"])
    assert first.test.deciding["tuned"].value != second.test.deciding["tuned"].value


def test_the_test_figure_is_what_evaluate_gives(data):
    result = matinee.tune(data, "ease", grid={"l2": [3, 30]})
    assert result.test.deciding["tuned"].value == matinee.evaluate(data, {"it": result.best}).deciding["it"].value
    assert "untouched test data" in result.verdict


def test_with_test_data_validation_comes_from_the_training_data(data):
    log = ratings().sample(fraction=1, shuffle=True, seed=0)
    result = matinee.tune(matinee.read(log[300:]), "ease", grid={"l2": [3, 30]}, test=log[:300])
    assert (result.validation.split, result.test.facts["pairs"]) == ("replay", 300)


def test_a_grid_tries_every_combination_once(data):
    grid = {"neighbors": [5, "20", 20], "similarity": ["cosine", "jaccard"], "missing": ["skip", 0]}
    result = matinee.tune(data, "item-knn", grid=grid, metric="genre-precision")
    assert len(result.to_frame().unique(list(grid))) == len(result.trials) == 8
    assert set(result.to_frame()["missing"]) == {"skip", "0"}


def test_trials_share_work(data):
    Counted.fits.clear()
    assert len(matinee.tune(data, Counted(), grid={"l2": [4, 5], "flavor": [0, 1, 2]}).trials) == 6
    assert [l2 for l2, size in Counted.fits if size == Counted.fits[0][1]] == [5, 4]


def test_a_search_stops_when_nothing_new_is_left(data):
    assert sorted(trial.model.l2 for trial in matinee.tune(data, Counted(), seconds=600).trials) == [4, 5, 6]


def test_a_time_budget_allows_at_least_one_trial(data):
    result = matinee.tune(data, "ease", seconds=1e-9)
    assert len(result.trials) == 1
    assert result.verdict.startswith("No trial beat")


def test_ctrl_c_keeps_the_best_so_far_and_failures_do_not_stop_the_search(data):
    result = matinee.tune(data, Counted(), grid={"l2": [20, 13, 7, 1, 0]})
    assert result.interrupted
    assert result.to_frame()["error"].to_list() == [None, "unlucky", None]
    assert result.test.models["tuned"].l2 in (20, 7)
    assert "of which 1 failed, then interrupted" in result._repr_html_()
    with pytest.raises(KeyboardInterrupt):
        matinee.tune(data, Counted(), grid={"l2": [1]})
    twice = matinee.tune(data, Counted(l2=1), grid={"l2": [7, 1]})  # The second comes during the test.
    assert (twice.best.l2, twice.test) == (7, None)
    assert "not compared" in repr(twice).replace("\n", " ")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": 0}, "trials must be"),
        ({"seconds": -1}, "seconds must be"),
        ({"grid": {"l3": [1]}}, 'no setting "l3"'),
        ({"grid": {"l2": ["much"]}}, "l2 must be"),
        ({"grid": {"l2": []}}, "no value for l2"),
        ({"grid": {"l2": [13]}}, "every trial failed: unlucky"),
        ({"fixed": ["l2"]}, "no setting left to search"),
        ({"fixed": ["l3"]}, 'no setting "l3"'),
        ({"split": "none"}, "needs data to validate on"),
    ],
)
def test_bad_requests_are_refused(data, options, message):
    with pytest.raises(matinee.MatineeError, match=message):
        matinee.tune(data, Counted(), **options)


def test_automatic_settings_show_as_their_numbers(data):
    result = matinee.tune(data, "ease", trials=2, fixed="dropout")
    assert result.to_frame().select(result.searched).row(0) == (100.0, 0.7, -0.15)
    assert "auto" not in repr(result)
    same = matinee.evaluate(data, {"auto": "ease", "spelled": matinee.EASE().spelled_out()}).deciding
    assert same["auto"].value == same["spelled"].value
