import numpy as np
import polars as pl
import pytest
from scipy import stats

from benchmarks.simulations import called_different, visits
from matinee.errors import MatineeError
from matinee.online.credit import WINDOW_SECONDS, credited
from matinee.online.rates import differences, rates
from matinee.online.split import Split


def test_feedback_goes_to_the_list_it_names_or_else_the_latest_that_held_the_item():
    lists = pl.DataFrame(
        [("1", 10.0, "ada", ["x", "y"]), ("2", 20.0, "ada", ["y", "z"]), ("3", 30.0, None, ["x"])],
        ["id", "time", "user", "items"],
        orient="row",
    )
    cases = [
        (("ada", "x", 25.0, None), "1"),
        (("ada", "y", 25.0, None), "2"),
        (("ada", "y", 15.0, None), "1"),
        (("ada", "y", 26.0, "1"), "1"),
        (("bo", "x", 1e9, "3"), "3"),  # Shown before he signed in.
        (("ada", "z", 15.0, None), None),  # Before it was shown.
        (("ada", "z", 21.0 + WINDOW_SECONDS, None), None),
        (("ada", "z", 27.0, "1"), None),  # Not on that list.
        (("bo", "x", 35.0, None), None),
    ]
    events = pl.DataFrame([event for event, _ in cases], ["user", "item", "time", "list_id"], orient="row")
    assert set(credited(lists, events).rows()) == {(*event[:3], credit) for event, credit in cases if credit}


def test_with_one_list_a_user_the_intervals_are_the_textbooks():
    clicked = np.random.default_rng(0).random(4000) < 0.2
    models = np.where(np.arange(4000) < 3000, "a", "b")
    lists = pl.DataFrame({"user": np.arange(4000).astype(str), "model": models, "clicked": clicked, "converted": False})
    (row,) = rates(lists, [])
    wilson = stats.binomtest(clicked.sum(), 4000).proportion_ci(method="wilson")
    assert list(row["click_through"].values()) == pytest.approx([clicked.mean(), *wilson], abs=1e-4)
    assert 0 == row["conversion"]["low"] < row["conversion"]["high"] < 0.001
    (found,) = differences(lists, "a")
    student = stats.ttest_ind(clicked[3000:] * 1.0, clicked[:3000] * 1.0).confidence_interval()
    assert (found["click_through"]["low"], found["click_through"]["high"]) == pytest.approx(student)
    assert found["conversion"]["low"] is None


def test_intervals_hold_the_true_rate_though_users_differ_widely():
    found = [rates(visits(np.random.default_rng(run), 500), [])[0]["click_through"] for run in range(200)]
    assert 0.9 <= np.mean([rate["low"] < 0.1 < rate["high"] for rate in found]) <= 0.99


def test_a_true_difference_is_found_and_copies_differ_by_chance_alone():
    assert 0.02 <= called_different(lift=1, users=1000, runs=300) <= 0.08
    assert called_different(lift=1.5, users=5000, runs=20) >= 0.9


def test_a_split_keeps_its_shares_and_its_users():
    users = [str(user) for user in range(10_000)]
    few, half, other = (
        np.array(list(map(Split(names, shares).arm, users)))
        for names, shares in (("ab", (90, 10)), ("ab", (1, 1)), ("ac", (90, 10)))
    )
    assert (few.mean(), half.mean()) == pytest.approx((0.1, 0.5), abs=0.015)
    assert half[few == 1].all()
    assert other[few == 1].mean() == pytest.approx(0.1, abs=0.03)
    for shares in ([100], [-1, 2], [0, 0], [float("nan"), 1]):
        with pytest.raises(MatineeError, match="one share for each"):
            Split("ab", shares)
