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
    second = tuned(matinee.read(frame.select("user", "item", "timestamp", rating=flipped), items=films()))
    assert first.to_frame()["value"].equals(second.to_frame()["value"])
    assert first.test.deciding["tuned"].value != second.test.deciding["tuned"].value


def test_the_test_figure_is_what_evaluate_gives(data):
    result = matinee.tune(data, "ease:l2=0.01", grid={"l2": [3, 30]})
    assert result.test.deciding["tuned"].value == matinee.evaluate(data, {"it": result.best}).deciding["it"].value
    assert "untouched test data" in result.verdict


def test_with_test_data_validation_comes_from_the_training_data(data):
    log = ratings().sample(fraction=1, shuffle=True, seed=0)
    result = matinee.tune(matinee.read(log[300:]), "ease", grid={"l2": [3, 30]}, test=log[:300])
    assert (result.validation.split, result.test.facts["pairs"]) == ("random", 300)  # As the test is.


def test_a_grid_tries_every_combination_once(data):
    grid = {"neighbors": [5, "20", 20], "similarity": ["cosine", "jaccard"], "missing": ["skip", 0]}
    result = matinee.tune(data, "item-knn", grid=grid, metric="genre-precision")
    assert len(result.to_frame().unique(list(grid))) == len(result.trials) == 1 + 8
    assert result.trials[0].model == matinee.ItemKNN()
    assert set(result.to_frame()["missing"][1:]) == {"skip", "0"}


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
    assert result.to_frame()["error"].to_list() == [None, None, "unlucky", None]
    assert result.test.models["tuned"].l2 in (5, 20, 7)
    assert "of which 1 failed, then interrupted" in result._repr_html_()
    with pytest.raises(KeyboardInterrupt):
        matinee.tune(data, Counted(l2=1), grid={"l2": [7]})
    with pytest.raises(matinee.MatineeError, match="every trial failed: unlucky"):
        matinee.tune(data, Counted(l2=13), grid={"flavor": [1]})


def test_a_second_ctrl_c_skips_the_test(data, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("matinee.evaluation.tuning.compare", interrupt)
    result = matinee.tune(data, Counted(l2=13), grid={"l2": [7, 1]})
    assert (result.best.l2, result.test) == (7, None)
    assert "not compared" in repr(result).replace("\n", " ")


def fashions(lasting):
    """Everyone takes the old favorite, and a fad while it lasts: from day 60, through validation or the test too."""
    rows = [(f"old{day}", "favorite", 86_400 * day) for day in range(60)]
    rows += [(f"new{day}", "fad" if day < lasting else "favorite", 86_400 * day) for day in range(60, 100)]
    log = pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row")
    return matinee.read(log.with_columns(pl.col("timestamp") + 1_500_000_000))


@pytest.mark.parametrize(
    ("lasting", "half_life", "opening"),
    [(61, None, "No trial beat"), (80, None, "Keep the starting settings"), (100, 1, "The best settings found")],
)
def test_what_is_advised_is_what_is_saved(lasting, half_life, opening):
    result = matinee.tune(fashions(lasting), "popular", grid={"half_life": [1]}, split="time", k=1)
    assert result.verdict.startswith(opening)
    assert result.best == result.refit().model == matinee.Popular(half_life=half_life)


def test_it_says_which_setting_mattered(data):
    result = matinee.tune(data, Counted(), grid={"l2": [2, 10**6], "flavor": [0, 1]}, split="random", holdout=0.4)
    scores, effects = {trial.model.l2: trial.score for trial in result.trials}, result.effects()
    assert list(effects) == ["l2", "flavor"]
    assert effects["l2"].gain.value == pytest.approx(abs(scores[2].value - scores[10**6].value))
    assert effects["l2"].gain.margin == pytest.approx((scores[2] - scores[10**6]).margin)
    assert effects["flavor"].gain.value == pytest.approx(0)
    assert "flavor made no clear difference" in " ".join(repr(result).split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": 0}, "trials must be"),
        ({"seconds": -1}, "seconds must be"),
        ({"grid": {"l3": [1]}}, 'no setting "l3"'),
        ({"grid": {"l2": ["much"]}}, "l2 must be"),
        ({"grid": {"l2": []}}, "no value for l2"),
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
