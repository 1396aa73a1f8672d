import importlib.util
import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics as sklearn

from matinee.evaluation.estimates import Estimate
from matinee.evaluation.metrics import METRICS

RANX = {
    "ndcg": "ndcg",
    "precision": "precision",
    "recall": "recall",
    "f-score": "f1",
    "map": "map",
    "mrr": "mrr",
    "hit-rate": "hit_rate",
}


def measured(name, k, cases, users=None):
    """Cases are pairs of a list and the relevant items."""
    rows = [
        (query, users[query] if users else query, list(ranked).index(item) if item in ranked else 1000)
        for query, (ranked, relevant) in enumerate(cases)
        for item in relevant
    ]
    return METRICS[name].estimate(pl.DataFrame(rows, ["query", "user", "place"], orient="row"), k)


@pytest.mark.parametrize(
    ("name", "k", "cases", "expected"),
    [
        ("precision", 5, [("abcxy", "abcdefgh")], 0.6),
        ("recall", 5, [("abcxy", "abcdefgh")], 0.375),
        ("f-score", 5, [("abcxy", "abcdefgh")], 0.461538),
        ("precision", 2, [("a", "a")], 0.5),
        ("recall", 2, [("a", "a")], 1),
        ("ndcg", 2, [("za", "ab")], 0.38685),
        ("ndcg", 2, [("ab", "ab"), ("", "a")], 0.5),
        ("map", 3, [("azb", "abc")], (1 + 2 / 3) / 3),
        ("mrr", 3, [("zab", "ab")], 0.5),
        ("hit-rate", 1, [("za", "a"), ("az", "a")], 0.5),
    ],
)
def test_hand_worked_cases(name, k, cases, expected):
    assert measured(name, k, cases).value == pytest.approx(expected, abs=1e-5)


def test_a_user_with_many_queries_counts_once():
    assert measured("recall", 1, [("a", "a")] * 3 + [("z", "a")], users=[0, 0, 0, 1]).value == 0.5


def test_ranking_metrics_agree_with_ranx():
    if not importlib.util.find_spec("ranx"):
        pytest.skip("ranx is not installed")
    rng, lengths = np.random.default_rng(0), (1, 5, 20)
    cases = [[rng.permutation(30)[: rng.integers(1, most)].tolist() for most in (25, 12)] for _ in range(60)]
    # Its metrics alone, and uncompiled: the rest of the package takes long to import, and they take long to compile.
    script = """
import importlib.util, json, sys, numpy as np
sys.modules["ranx"] = importlib.util.module_from_spec(importlib.util.find_spec("ranx"))
from ranx.metrics import metric_switch
cases, names, lengths = json.load(sys.stdin)
runs = [np.array([[item, -place] for place, item in enumerate(ranked)], float) for ranked, _ in cases]
qrels = [np.array([[item, 1] for item in relevant], float) for _, relevant in cases]
print(json.dumps([metric_switch(name)(qrels, runs, k).mean() for name in names for k in lengths]))
"""
    asked, plain = json.dumps([cases, list(RANX.values()), lengths]), os.environ | {"NUMBA_DISABLE_JIT": "1"}
    theirs = subprocess.check_output([sys.executable, "-c", script], input=asked, env=plain, text=True)
    assert [measured(name, k, cases).value for name in RANX for k in lengths] == pytest.approx(json.loads(theirs))


def predicted(seed, users=150):
    """Ratings whose errors are alike within a user, and predictions with ties."""
    rng = np.random.default_rng(seed)
    user = np.repeat(np.arange(users), rng.integers(1, 20, users))
    rating = rng.integers(1, 6, len(user))
    prediction = (rating + rng.normal(0, 1, users)[user] + rng.normal(0, 1, len(user))).round(1)
    columns = {"user": user, "rating": rating, "prediction": prediction}
    return pl.DataFrame(columns | {"liked": rating >= 4, "error": prediction - rating})


def by_sklearn(name, rows):
    peer = {"rmse": sklearn.root_mean_squared_error, "mae": sklearn.mean_absolute_error, "auc": sklearn.roc_auc_score}
    return peer[name](rows["liked" if name == "auc" else "rating"].to_numpy(), rows["prediction"].to_numpy())


@pytest.mark.parametrize("name", ["rmse", "mae", "auc"])
def test_rating_metrics_agree_with_scikit_learn_and_their_intervals_with_a_jackknife(name):
    rows = predicted(0)
    estimate = METRICS[name].estimate(rows, 10)
    assert estimate.value == pytest.approx(by_sklearn(name, rows))
    without = np.array([by_sklearn(name, rows.filter(pl.col("user") != user)) for user in range(150)])
    assert estimate.margin == pytest.approx(stats.t.ppf(0.975, 149) * np.sqrt(149 * without.var()), rel=0.05)


def test_auc_needs_both_classes():
    assert METRICS["auc"].estimate(predicted(0).filter("liked"), 10) is None


def test_intervals_are_students_and_differences_are_paired():
    rng, users = np.random.default_rng(1), np.arange(25)
    first = rng.random(25)
    second = first + rng.normal(0.05, 0.05, 25)
    ours, theirs = Estimate.per_user(first, users), Estimate.per_user(second, users)
    assert ours.bounds() == pytest.approx(stats.ttest_1samp(first, 0).confidence_interval())
    assert (theirs - ours).bounds() == pytest.approx(stats.ttest_rel(second, first).confidence_interval())
    assert theirs.bounds()[0] < ours.bounds()[1]
    assert (theirs - ours).is_clear
    assert not (ours - ours).is_clear


def test_a_few_users_never_make_a_difference_clear():
    assert Estimate.per_user(np.ones(1), np.arange(1)).bounds() == (None, None)
    assert not Estimate.per_user(np.ones(3), np.arange(3)).is_clear
