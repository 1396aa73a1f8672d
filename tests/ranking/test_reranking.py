from functools import cache

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from support import ratings

import matinee
from matinee.ranking.reranking import LIKENESS, MOST_DIVERSITY


@cache
def fitted(name):
    return matinee.fit(matinee.read(ratings()), name)


def plain_picks(rec, user, diversity, n):
    scores = dict(rec.recommend(user, 1000).select("item", "score").rows())
    low, high, share = min(scores.values()), max(scores.values()), MOST_DIVERSITY * diversity
    redundancy, picks = dict.fromkeys(scores, 0), []
    for _ in range(n):
        values = {
            item: (1 - share) * (scores[item] - low) / (high - low) + share * (1 - redundancy[item])
            for item in scores
            if item not in picks
        }
        picks.append(max(values, key=values.get))
        for item, likeness in zip(rec.similar(picks[-1], 1000)["item"], LIKENESS, strict=False):
            redundancy[item] = max(redundancy.get(item, 0), likeness)
    return picks


@pytest.mark.parametrize("name", ["ease", "als", "item-knn"])
@pytest.mark.parametrize("diversity", [0.3, 1.0])
def test_each_pick_is_the_best_by_merit_less_likeness_to_those_above(name, diversity):
    rec = fitted(name)
    lists = rec.recommend_all(6, users=range(5), diversity=diversity)
    assert lists["item"].to_list() == [item for user in range(5) for item in plain_picks(rec, user, diversity, 6)]


def test_short_lists_stay_whole_beside_longer_ones():
    rec, options = fitted("ease"), {"among": range(4), "diversity": 1, "novelty": 1}
    lists = rec.recommend_all(3, users=range(40), **options)
    assert len(np.unique(lists["user"].value_counts()["count"])) > 1
    for user in range(40):
        alone = rec.recommend(user, 3, **options).select("item", "score")
        assert_frame_equal(lists.filter(user=str(user)).select("item", "score"), alone)
