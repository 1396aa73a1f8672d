import numpy as np
import polars as pl
import pytest
from support import dataset, ratings, real

import matinee
from matinee.models import memory
from matinee.models.linear import regression


@pytest.fixture(scope="module")
def data():
    return dataset(ratings().rows())


def test_hand_worked_weights():
    weights = matinee.EASE(l2=1).fit(dataset([("a", "x"), ("a", "y"), ("b", "x"), ("c", "x")])).weights.dense
    np.testing.assert_allclose(weights, [[0, 0.25], [0.5, 0]], rtol=1e-6)


def test_each_column_is_a_weighted_ridge_regression_on_the_others(data, monkeypatch):
    monkeypatch.setattr(regression, "SHARD_ENTRIES", 300)
    weights = matinee.EASE(l2=5, dropout=0.2, heavy_users=1, popularity=-0.5).fit(data).weights.dense
    stars = data.histories.matrix(data.histories.ratings).toarray().astype(float)
    x = np.where(stars > 2, (stars - 1) / 3, 0) / np.sqrt(1 + (stars > 0).sum(axis=1, keepdims=True) / 50)
    for item in (0, 31):
        others = np.delete(x, item, axis=1)
        best = np.linalg.solve(others.T @ others + np.diag(5 + (others**2).sum(axis=0) / 4), others.T @ x[:, item])
        lift = (data.counts[item] / data.counts.max()) ** -0.5
        np.testing.assert_allclose(weights[:, item], np.insert(best, item, 0) * lift, atol=1e-5)


def test_the_tail_is_scored_and_scores_others(data):
    scorer = matinee.EASE(head=12).fit(data)
    assert scorer.weights.dense.shape == (12, 12)
    assert scorer.weights.sparse[:12, :12].nnz == 0
    genres = data.items.ids.cast(int).to_numpy() % 4
    weights = scorer.weights.between(np.arange(60), np.arange(60))
    assert not weights.diagonal().any()
    for sources, targets in ((slice(12), slice(12, 60)), (slice(12, 60), slice(12)), (slice(12, 60), slice(12, 60))):
        assert (genres[sources] == genres[targets][weights[sources, targets].argmax(axis=1)]).mean() > 0.9


def test_a_tail_of_dislikes_alone_has_no_weights():
    rec = matinee.fit(dataset([("a", "x", 5), ("a", "y", 1), ("b", "x", 5)]), matinee.EASE(head=1))
    assert rec.recommend("b").select("item", "source").rows() == [("y", "popular")]


def test_a_wide_catalog_fits_or_is_refused_before_anything_is_allocated(monkeypatch):
    wide = dataset([(item // 2, item) for item in range(100_000)])
    monkeypatch.setattr(memory, "installed", lambda: 16 * 2**30)
    with pytest.raises(matinee.MatineeError, match=r"37\.3 GiB of the 16\.0 GiB here; lower the setting head"):
        matinee.EASE(head=10**6).fit(wide)
    rec = matinee.fit(wide, matinee.EASE(head=50))
    assert rec.recommend(history=[99_998], n=1)["item"].to_list() == ["99999"]


def test_items_that_cannot_be_told_apart_are_an_error():
    with pytest.raises(matinee.MatineeError, match="raise l2"):
        regression.regress(np.full((3, 3), 2.0**20, np.float32), 1e-3)


def test_defaults_match_tuned_ease_on_the_ultragcn_split():
    train, test = (pl.read_parquet(real(f"splits/ml-1m/{part}.parquet")).cast(str) for part in ("train", "test"))
    lists = matinee.fit(matinee.read(train), "ease").recommend_all(20)
    hits = test.join(lists, on=["user", "item"], how="left").group_by("user")
    assert hits.agg(pl.col("rank").is_not_null().mean())["rank"].mean() >= 0.276
