"""ALS, Funk SVD and NMF, beyond the contract."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import dataset, ratings, real

import matinee
from matinee.data.feedback import Feedback
from matinee.data.histories import Histories
from matinee.kernels.least_squares import add_curvatures, add_gradients
from matinee.models import base
from matinee.models.base import Scorer, losses_without
from matinee.models.factors import funk_svd, shards
from matinee.models.factors import scorer as factors

MODELS = [
    matinee.ALS(),
    matinee.FunkSVD(),
    matinee.FunkSVD(rank_by="rating"),
    matinee.NMF(),
    matinee.NMF(missing="skip"),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=["als", "funk", "funk by rating", "nmf", "nmf skip"])


@pytest.fixture(scope="module")
def data():
    return dataset(ratings().rows())


@pytest.fixture(scope="module")
def small_movielens():
    return matinee.read(real("ml-latest-small/ratings.csv"))


def dense(histories, values):
    return histories.matrix(values).toarray().astype(float)


def test_als_ends_where_exact_alternation_would_stay(data):
    scorer = matinee.ALS(factors=5, epochs=150, l2=1, confidence=4).fit(data)
    stars = dense(data.histories, data.histories.ratings)
    liked, confidence = stars > 2, 1 + 2 * np.select([stars > 2, stars > 0], [stars - 2, 3 - stars])

    def best(others, liked, confidence, counts):
        systems = np.einsum("rc,cf,cg->rfg", confidence, others, others) + np.sqrt(1 + counts)[:, None, None] * np.eye(
            5
        )
        return np.linalg.solve(systems, (confidence * liked @ others)[..., None])[..., 0]

    users = best(scorer.factors[:, :5], liked, confidence, data.histories.lengths)
    np.testing.assert_allclose(scorer.vectors(data.histories)[:, :5], users, atol=1e-3)
    np.testing.assert_allclose(scorer.factors[:, :5], best(users, liked.T, confidence.T, data.counts), atol=5e-3)


def test_als_can_be_trained_from_sums_over_shards_that_keep_no_vectors(data):
    model, counts = matinee.ALS(factors=4, epochs=40), data.counts.astype(np.float32)
    parts = [data.histories[:70], data.histories[70:]]
    fitted, _ = model.start(counts)
    for _ in range(model.epochs):
        users = [
            shards.Shard.of(part, model.weigh(part), 60, 4)._replace(vectors=fitted.vectors(part)) for part in parts
        ]
        gram, gradients = sum(shard.vectors.T @ shard.vectors for shard in users), np.zeros_like(fitted.factors)
        for shard in users:
            shard.add_to_items(add_gradients, gradients, fitted.factors)

        def curvatures(directions, users=users):
            sums = np.zeros(60, np.float32)
            for shard in users:
                shard.add_to_items(add_curvatures, sums, directions)
            return sums

        fitted, _ = fitted.step_items(gram, gradients, curvatures)
    np.testing.assert_allclose(fitted.score(data.histories), model.fit(data).score(data.histories), atol=0.01)


def test_nmf_reconstructs_as_well_as_scikit_learn(data):
    from sklearn.decomposition import NMF

    scorer = matinee.NMF(factors=4, epochs=100, l2=0, missing=0).fit(data := dataset(ratings()[:, :2].rows()))
    cells, peer = data.welcomed.toarray(), NMF(4, max_iter=1000, random_state=0)
    peer.fit(cells)
    assert scorer.factors.min() >= 0 <= scorer.vectors(data.histories).min()
    assert np.linalg.norm(cells - scorer.score(data.histories)) <= 1.001 * peer.reconstruction_err_


@each_model
def test_the_same_bits_on_any_number_of_threads(model, data, monkeypatch):
    for module, name in ((shards, "SHARD_ENTRIES"), (shards, "CHUNK_ENTRIES"), (funk_svd, "CELL_ENTRIES")):
        monkeypatch.setattr(module, name, 100)
    tables = []
    for threads, seed in (("1", 0), ("3", 0), ("3", 1)):
        monkeypatch.setenv("MATINEE_THREADS", threads)
        tables.append(replace(model, epochs=3, seed=seed).fit(data).score(data.histories))
    assert np.array_equal(tables[0], tables[1])
    assert not np.array_equal(tables[1], tables[2])


@each_model
@pytest.mark.parametrize("size", [1, 17, 300])
def test_any_number_of_factors(model, size):
    tiny = dataset(ratings(n_users=8).rows())
    scorer = replace(model, factors=size, epochs=3).fit(tiny)
    assert scorer.is_sound()
    assert np.isfinite(scorer.score(tiny.histories)).all()


@each_model
def test_contributions_are_what_the_score_loses(model, data, monkeypatch):
    scorer, history, items = model.fit(data), data.histories[3:4], np.arange(5, dtype=np.int32)
    expected = Scorer.contributions(scorer, history, items)
    np.testing.assert_allclose(scorer.contributions(history, items), expected, atol=1e-4)

    monkeypatch.setattr(factors, "EXPLAINED_ENTRIES", 2)
    monkeypatch.setattr(factors, "CANDIDATE_CAUSES", 2)
    few = factors.FactorScorer.contributions(scorer, history, items[:1])  # ALS has a closed form for all entries.
    assert np.count_nonzero(few) == 2
    np.testing.assert_allclose(few[few != 0], expected[:1][few != 0], atol=1e-5)


@pytest.mark.parametrize("name", ["als", "nmf", "ease"])
def test_an_item_that_one_person_has_keeps_a_tenth_of_its_score_and_of_its_reasons(name, monkeypatch):
    data = dataset([*ratings().rows(), (0, "lone", 5.0, 1_500_000_000)])
    history, lone = data.histories[data.users.index["0"] :][:1], data.items.index["lone"]
    history, found = history.where(history.items != lone), []
    for kept in (base.LONE, 1.0):
        monkeypatch.setattr(base, "LONE", kept)
        scorer = matinee.fit(data, name).scorer
        found.append([scorer.score(history)[0, lone], *scorer.contributions(history, np.array([lone], np.int32))[0]])
    assert found[1][0] > 0
    np.testing.assert_allclose(found[0], np.array(found[1]) / 10, rtol=1e-4, atol=1e-9)


@each_model
def test_an_item_that_nobody_rated_has_no_evidence_and_no_neighbors(model):
    catalog = pl.DataFrame({"movieId": [*range(60), 777], "title": "A film"})
    rec = matinee.fit(matinee.read(ratings(), items=catalog), model)
    assert rec.recommend(0, among=[777]).select("score", "source").rows() == [(0, "popular")]
    assert rec.recommend(history={777: 5})["item"].equals(rec.recommend()["item"])
    assert rec.similar(777).is_empty()
    assert "777" not in rec.similar(1, 61)["item"]
    assert rec.predict_for([777], 0)["prediction"].is_between(2, 5).all()


@pytest.mark.parametrize("model", [matinee.FunkSVD(), matinee.NMF()], ids=["funk", "nmf"])
def test_predictions_follow_the_rating_scale(model, data):
    log = ratings()
    percent = dataset(log.with_columns(pl.col("rating") * 20).rows(), Feedback("stars", 10, 100))
    stars, points = (matinee.fit(one, model).predict(log)["prediction"] for one in (data, percent))
    np.testing.assert_allclose(points, 20 * stars, rtol=2e-3)


def test_what_cannot_work_is_a_clear_error(data):
    likes = dataset([("a", "x"), ("b", "y")])
    for model, given, fix in (
        (matinee.FunkSVD(learning_rate=1), data, "lower learning_rate"),
        (matinee.FunkSVD(rank_by="rating"), likes, "rank_by=taste"),
        (matinee.NMF(missing="skip"), likes, "missing=0"),
        (matinee.ALS(factors=10**9), likes, "lower factors"),
    ):
        with pytest.raises(matinee.MatineeError, match=fix):
            model.fit(given)


@each_model
def test_factors_that_do_not_fit_together_are_unsound(model, data):
    scorer = replace(model, epochs=1).fit(data)
    for broken in (scorer.factors[1:], scorer.factors[:, 1:], np.tile(scorer.factors, 2), scorer.factors * np.nan):
        assert not replace(scorer, factors=broken).is_sound()


@pytest.mark.parametrize("model", [*MODELS, matinee.EASE(head=1500)], ids=str)
def test_lists_on_real_ratings_are_safe(model, small_movielens):
    star_wars, sequels = "260", ["1196", "1210"]
    rec = matinee.fit(small_movielens, model)
    counts = dict(zip(rec.data.items.ids, rec.data.counts, strict=True))
    assert min(counts[item] for item in rec.recommend_all(3)["item"]) > 1
    assert min(counts[item] for item in rec.recommend(history={star_wars: 5})["item"]) >= 20
    for niche in [item for item, count in counts.items() if count == 2][:20]:
        assert counts[rec.recommend(history={niche: 5}, n=1)["item"].item()] > 1
    assert set(sequels) <= set(rec.similar(star_wars, 5)["item"])

    def places(history):
        listed = rec.recommend(history=history, n=len(counts), exclude=[star_wars])["item"]
        return np.array([listed.index_of(sequel) for sequel in sequels])

    for others in ({}, {"1": 5, "356": 4}):
        hated, without, loved = (places(others | extra) for extra in ({star_wars: 1}, {}, {star_wars: 5}))
        assert (hated >= without).all()
        assert loved.sum() < without.sum()


@pytest.mark.parametrize(("model", "published"), [("funk-svd", 0.934), ("nmf", 0.963)])
def test_five_fold_error_on_ml_100k_is_under_surprises(model, published):
    names = ["user", "item", "rating", "timestamp"]
    log = pl.read_csv(real("ml-100k/u.data"), separator="\t", has_header=False, new_columns=names)
    folds, errors = np.random.default_rng(0).permutation(len(log)) % 5, []
    for fold in range(5):
        test = log.filter(folds == fold)
        predicted = matinee.fit(matinee.read(log.filter(folds != fold)), model).predict(test)["prediction"]
        errors.append(((predicted - test["rating"]) ** 2).mean() ** 0.5)
    assert np.mean(errors) <= published


def test_the_reasons_of_als_are_what_each_entry_adds_however_long_the_history():
    data = dataset(ratings(40, 600).rows())
    scorer, items = matinee.ALS(factors=8, epochs=3).fit(data), np.arange(0, len(data.items), 50, dtype=np.int32)
    stars = np.random.default_rng(0).integers(1, 6, 300).astype(np.float32)
    history = Histories(np.array([0, 300]), np.arange(300, dtype=np.int32), len(data.items), data.feedback, stars)
    expected = losses_without(scorer.score, history, np.flatnonzero(history.welcome), items)
    np.testing.assert_allclose(scorer.contributions(history, items), expected, atol=0.01 * expected.max())
