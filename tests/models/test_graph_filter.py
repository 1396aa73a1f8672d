import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from support import dataset, ratings, real

import matinee
from matinee import GraphFilter
from matinee.models.linear import spectrum
from matinee.models.linear.graph_filter import normalized

DATA = dataset(ratings().rows())


def test_scores_equal_the_filter_applied_to_the_whole_table():
    seen = DATA.welcomed.toarray().astype(float)
    degrees = seen.sum(axis=0)
    symmetric, graph = (seen / (seen.sum(axis=1, keepdims=True) + 1) ** p / np.sqrt(degrees + 1) for p in (0.5, 0.35))
    graph *= np.linalg.norm(symmetric) / np.linalg.norm(graph)
    edge = (graph**2).sum() * (len(seen) ** -0.5 + len(degrees) ** -0.5) ** 2
    values, vectors = np.linalg.eigh(graph.T @ graph)
    sharpened = np.polyval([1 / 24, 1 / 6, 1 / 2, 1, 1], -2.5 * np.clip(values, edge, 1))
    sharp = vectors * values * sharpened @ vectors.T * (degrees / degrees.mean()) ** 0.05
    smooth = vectors * (values > edge) @ vectors.T * np.sqrt(degrees / degrees[:, None])
    weights = (sharp + 0.02 / edge * smooth) * (degrees - 1) / (degrees + 1)

    scorer, histories = GraphFilter().fit(DATA), DATA.histories
    profiles = histories.matrix(np.clip((histories.values - 2) / 2, 0, 1)).toarray()
    assert scorer.facts() == {"eigenvectors": 4}  # One for each genre.
    np.testing.assert_allclose(scorer.score(histories) * (seen == 0), profiles @ weights * (seen == 0), atol=1e-5)
    shares = scorer.contributions(histories[:1], np.arange(60))
    np.testing.assert_allclose(shares.sum(axis=1), scorer.score(histories[:1])[0], atol=1e-6)


def test_dislikes_alone_give_no_evidence():
    assert not GraphFilter().fit(DATA).score(DATA.histories.where(DATA.histories.disliked)).any()


def test_without_factors_it_is_plain_cooccurrence():
    scorer = GraphFilter(factors=0).fit(DATA)
    expected = DATA.histories.matrix(scorer.profile(DATA.histories)) @ scorer.local.sparse
    np.testing.assert_allclose(scorer.score(DATA.histories), expected.toarray(), rtol=1e-5)


def test_lone_pairs_do_not_crowd_out_the_tastes():
    rows = ratings().drop("timestamp").rows() + [(f"user {at}", f"item {at}", 5) for at in range(40)]
    basis = GraphFilter(factors=4).fit(dataset(rows)).smooth.basis
    assert (basis[:60] ** 2).sum() == pytest.approx(4, abs=0.01)


@pytest.mark.parametrize("tastes", [10, spectrum.FIRST_TRY + 24])
def test_planted_tastes_are_found_at_any_thread_count(tastes, monkeypatch):
    alike = np.arange(1500)[:, None] % tastes == np.arange(840) % tastes
    seen = np.random.default_rng(0).random(alike.shape) < np.where(alike, 0.9, 0.002)
    graph, _ = normalized(csr_array(seen.astype(np.float32)))
    table, edge = (graph.T @ graph).toarray(), spectrum.noise_edge(graph)
    values, vectors = spectrum.leading(graph, 200, edge)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(table)[::-1][:tastes], atol=1e-4)
    np.testing.assert_allclose(table @ vectors, vectors * values, atol=1e-4)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(tastes), atol=1e-4)
    monkeypatch.setenv("MATINEE_THREADS", "1")
    np.testing.assert_array_equal(spectrum.leading(graph, 200, edge)[1], vectors)


def test_it_is_sound_on_dense_real_data():
    train, test = (pl.read_parquet(real(f"splits/ml-1m/{part}.parquet")).cast(pl.String) for part in ("train", "test"))
    listed = matinee.fit(matinee.read(train), GraphFilter()).recommend_all(20)
    hits = test.join(listed, on=["user", "item"], how="left").group_by("user").agg(pl.col("rank").is_not_null().mean())
    assert hits["rank"].mean() > 0.265  # Recall@20; tuned EASE reaches 0.276.
