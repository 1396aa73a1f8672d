import math

import numpy as np
import pytest

from matinee import Event, MatineeError
from matinee.data.feedback import Feedback

STARS = Feedback("stars", 0.5, 5)


@pytest.mark.parametrize(
    ("feedback", "dislike", "like"),
    [(STARS, 2, 4), (Feedback("stars", 1, 10), 4, 8), (Feedback("stars", -10, 10), -2, 6), (Feedback("thumbs"), 0, 1)],
)
def test_likes_and_dislikes_on_every_scale(feedback, dislike, like):
    assert feedback.strength(3, np.float32([dislike, like, np.nan]), None, None).tolist() == [-1, 1, 0.5]


def test_a_binge_is_damped():
    assert Feedback("counts").strength(3, None, np.float32([1, 10, 1000]), None).tolist() == pytest.approx([1, 2, 4])


def test_impressions_never_add_up_to_a_dislike():
    strength = Feedback("events").strength(3, None, np.float32([-0.2, -50, -1]), np.array([False, False, True]))
    assert -1 == strength[2] < strength[1] < strength[0] < 0


@pytest.mark.parametrize(
    ("feedback", "event", "expected"),
    [
        (STARS, Event("x", 4), (4, 0, True)),
        (STARS, Event("x"), (5, 0, True)),
        (Feedback("stars", 1, 5), Event("x", 0.5), (0.5, 0, True)),
        (Feedback("counts"), Event("x", event="skip"), (0, -1, True)),
        (STARS, Event("x", event=" Click"), (math.nan, 2, True)),
        (Feedback("stars", 1, 10, zero_is_unrated=True), Event("x", 0), (math.nan, 0, True)),
        (Feedback("thumbs"), Event("x", -1), (0, 0, True)),
        (Feedback("counts"), Event("x", 7), (math.nan, 7, True)),
        (Feedback("events"), Event("x", event="impression"), (math.nan, -0.2, False)),
        (Feedback(), Event("x", event="dislike"), (-1, -1, True)),
    ],
)
def test_one_event(feedback, event, expected):
    assert feedback.interpret(event) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("feedback", "event", "message"),
    [
        (STARS, Event("x", 6), "outside the scale, 0.5 to 5"),
        (STARS, Event("x", math.nan), "outside the scale"),
        (Feedback("stars", 1, 5), Event("x", 0), "outside the scale, 1 to 5"),
        (Feedback("counts"), Event("x", math.inf), "not a finite count"),
        (STARS, Event("x", event="wish"), '"wish" has no weight'),
    ],
)
def test_a_bad_event(feedback, event, message):
    with pytest.raises(MatineeError, match=message):
        feedback.interpret(event)
