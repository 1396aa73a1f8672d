from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import dataset

import matinee
from matinee.data.reading import update_catalog

DAY = 86_400
ROWS = [("a", "old", 5, 0), ("b", "old", 4, 0), ("c", "old", 3, 10 * DAY), ("a", "new", 5, 20 * DAY)]
ROWS += [("b", "new", 5, 20 * DAY), *((user, "hated", 1, 20 * DAY) for user in "abcd")]


def scores(model):
    return dict(matinee.fit(dataset(ROWS), model).recommend()["item", "score"].rows())


def test_it_counts_those_who_did_not_dislike():
    assert scores(matinee.Popular()) == {"old": 3, "new": 2, "hated": 0}


def test_a_half_life_halves():
    assert scores(matinee.Popular(half_life=10)) == {"new": 2, "old": 0.25 + 0.25 + 0.5, "hated": 0}


def test_models_that_only_rank_predict_by_biases():
    rec = matinee.fit(dataset([("a", "x", 4), ("b", "x", 2)]), "popular")
    predicted = [rec.predict_for("x", user)["prediction"].item() for user in "abc"]
    assert predicted == pytest.approx([3 + 1 / 6, 3 - 1 / 6, 3])


def test_a_stored_baseline_gives_an_added_item_no_bias():
    rec = matinee.fit(dataset([("a", "x", 4), ("b", "x", 2)]), "popular")
    rec = replace(rec, baseline=rec.predictor)  # As a fit on a cluster keeps it.
    grown = rec.with_catalog(update_catalog(rec.data.items, [{"item": "y", "title": "Y"}]))
    assert grown.predict_for(["x", "y"], history={"y": 4})["prediction"].to_list() == pytest.approx([3 + 1 / 6] * 2)


@pytest.mark.parametrize("half_life", [None, 10])
def test_later_activity_counts_as_it_would_in_a_refit(half_life):
    model, data = matinee.Popular(half_life), dataset(ROWS)
    later = model.fit(data).with_activity(data.items.positions(pl.Series(["old"])), np.array([30 * DAY]))
    refitted = dataset([*ROWS, ("e", "old", 5, 30 * DAY)])
    assert later.scores == pytest.approx(model.fit(refitted).scores)
