import importlib.util
from argparse import Namespace
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SHARED, dataset, films, ratings, real

import matinee
from matinee.data.feedback import Feedback
from matinee.data.splits import SPLITS
from matinee.evaluation.comparison import shortlist
from matinee.evaluation.holdout import read_like
from matinee.evaluation.plan import Plan
from matinee.models.registry import DEFAULT, MODELS


@pytest.fixture(scope="module")
def data():
    return matinee.read(ratings(), items=films())


@pytest.fixture(scope="module")
def result(data):
    return matinee.evaluate(data, ["item-knn", matinee.EASE(l2=20)], split="random", holdout=0.3)


@pytest.fixture(scope="module")
def sides():
    log = ratings().sample(fraction=1, shuffle=True, seed=0)
    return log[400:], log[:400]


def figure(result, name, model=None):
    return result.to_frame().filter(model=model or result.ranking[0])[name].item()


@pytest.mark.parametrize("dials", [{}, {"diversity": 0.6, "novelty": 0.3}])
def test_what_is_measured_is_what_is_served(sides, dials):
    train, test = sides
    rec = matinee.fit(matinee.read(train, items=films()), "item-knn")
    found = (
        matinee.evaluate(rec, test=test, k=5, **dials)
        .to_frame()
        .row(by_predicate=pl.col("model") == "item-knn", named=True)
    )

    likes = dict(test.filter(pl.col("rating") >= 4).group_by("userId").agg("movieId").iter_rows())
    lists = {user: [int(item) for item in rec.recommend(user, 5, **dials)["item"]] for user in likes}
    counts, genres = dict(train["movieId"].value_counts().iter_rows()), [set(g.split("|")) for g in films()["genres"]]

    def cosine(one, other):
        return len(genres[one] & genres[other]) / np.sqrt(len(genres[one]) * len(genres[other]))

    expected = {
        "recall": [len(set(lists[user]) & set(liked)) / len(liked) for user, liked in likes.items()],
        "coverage": [len({item for items in lists.values() for item in items}) / 60],
        "popularity": [counts[item] / 200 for items in lists.values() for item in items],
        "novelty": [-np.log2((counts[item] + 1) / 201) for items in lists.values() for item in items],
        "diversity": [1 - cosine(*pair) for items in lists.values() for pair in combinations(items, 2)],
        "mae": (rec.predict(test.drop("rating"))["prediction"] - test["rating"]).abs().to_list(),
    }
    assert {name: found[name] for name in expected} == pytest.approx({n: np.mean(v) for n, v in expected.items()})
    assert found["fit_seconds"] is None


def test_unknown_items_stay_in_the_denominators_and_cold_users_in_the_means():
    train = dataset([("a", "x", 4), ("b", "x", 2), ("b", "y", 5)])
    test = dataset([("a", "y", 5), ("a", "new", 5), ("c", "never", 5)])
    result = matinee.evaluate(train, [], test=test, k=2)
    assert figure(result, "recall") == pytest.approx((0.5 + 0) / 2)
    assert (result.facts["likes"], result.facts["likes_of_unknown_items"]) == (3, 2)


def test_a_cold_row_gets_a_finite_fallback_and_is_counted():
    train, test = dataset([("a", "x", 4), ("b", "x", 2)]), dataset([("c", "x", 5)])
    result = matinee.evaluate(train, "item-knn", test=test)
    assert figure(result, "rmse") == pytest.approx(2)
    assert "1 of 1 test ratings came from users with no history" in " ".join(repr(result).split())
    assert "cannot tell" in result.verdict


def test_test_data_is_read_on_the_training_scale(sides):
    train = matinee.read(sides[0].with_columns(pl.col("rating") * 2))
    low = sides[1].filter(pl.col("rating") <= 2).with_columns(pl.col("rating") * 2)  # 4 of 10 is no like.
    assert matinee.evaluate(train, [], test=low).metric.name == "rmse"
    assert matinee.evaluate(train, [], test=sides[1].select("userId", "movieId")).facts["likes"] == 400
    ones = sides[1].with_columns(rating=1)
    assert matinee.evaluate(train, [], test=ones).facts["likes"] == 0
    with pytest.raises(matinee.MatineeError, match="outside"):
        matinee.evaluate(matinee.read(sides[0]), [], test=sides[1].with_columns(pl.col("rating") * 2))


def test_test_pairs_that_training_had_are_left_out(data, sides):
    train = matinee.read(sides[0])
    assert matinee.evaluate(train, [], test=data).facts["pairs"] == 400
    filtered = matinee.read(sides[0], min_item_ratings=25)
    assert len(filtered.items) < 60
    assert matinee.evaluate(filtered, [], test=data).facts["pairs"] == 400
    for trained in (train, matinee.fit(train, "popular")):
        with pytest.raises(matinee.MatineeError, match="nothing to measure"):
            matinee.evaluate(trained, [], test=train)


@pytest.mark.parametrize("split", [name for name in SPLITS if name not in ("none", "new-items", "new-arrivals")])
def test_every_split_finds_that_taste_beats_popularity(data, split):
    result = matinee.evaluate(data, "item-knn", split=split, **{"holdout": 0.4} if split == "time" else {})
    if split == "time":  # Nearly all later users are new, and a plain cut shows no history of theirs.
        assert result.facts["pairs_without_history"] > 0.95 * result.facts["pairs"]
    else:
        assert result.verdict.startswith("Ship item-knn.")


def test_only_content_reaches_new_items(data):
    result = matinee.evaluate(data, ["content", "ease"], split="new-items")
    assert figure(result, "recall", "content") > 0.2 > figure(result, "recall", "ease")


def test_new_arrivals_compete_only_with_each_other(data):
    result = matinee.evaluate(data, "content", split="new-arrivals")
    assert result.to_frame().select("recall", "popularity").rows() == [(1, 0)] * 2  # Six items fit in any list.
    assert result.verdict.startswith("Ship content.")


@pytest.mark.parametrize("kind", ["stars", "thumbs", "counts", "events", "pairs"])
@pytest.mark.parametrize("timed", [True, False])
def test_every_kind_of_feedback(kind, timed):
    stars = pl.col("rating")
    events = stars.replace_strict({1: "skip", 2: "impression", 3: "impression", 4: "view", 5: "purchase"})
    value = {"stars": [stars], "thumbs": [stars >= 4], "counts": [stars**3], "events": [events], "pairs": []}[kind]
    log = ratings().select("userId", "movieId", *value, *["timestamp"] * timed)
    result = matinee.evaluate(matinee.read(log, feedback=kind), "item-knn", holdout=0.4)
    assert result.plan.split == ("replay" if timed else "random")
    assert result.ranking == ["item-knn", "popular"]
    assert ("auc" in result.estimates) == ("rmse" in result.estimates) == (kind in ("stars", "thumbs"))
    assert all(np.isfinite(result.comparisons()[end].to_numpy()).all() for end in ("low", "high"))


def test_every_model_can_be_compared(data):
    result = matinee.evaluate(data, list(MODELS))
    assert (result.failures, set(result.ranking)) == ({}, set(MODELS))
    assert "like-classifier" in result.estimates["auc"].keys() - result.estimates["rmse"].keys()


def test_the_default_comparison_has_the_default_model_and_popularity(data):
    assert {DEFAULT, "popular", "ease"} <= set(matinee.evaluate(data).ranking)


def test_a_model_that_cannot_fit_is_reported():
    result = matinee.evaluate(matinee.read(ratings()), ["content", "item-knn"])
    assert result.best == matinee.ItemKNN()
    assert "needs a catalog" in figure(result, "error", "content")
    assert "content could not be measured" in repr(result)


def test_it_says_when_the_data_cannot_tell(result):
    rng = np.random.default_rng(0)
    noise = matinee.read(pl.DataFrame({"user": rng.integers(0, 100, 1500), "item": rng.integers(0, 80, 1500)}))
    assert "Ship item-knn" not in matinee.evaluate(noise, "item-knn").verdict
    twins = matinee.evaluate(matinee.read(ratings()), {"one": "item-knn", "its twin": matinee.ItemKNN()})
    assert twins.verdict.startswith("Ship one.")
    assert twins.verdict.endswith("too few to tell it from its twin.")


def test_a_lower_error_is_better(data):
    result = matinee.evaluate(data, "item-knn", metric="RMSE", split="random")
    assert figure(result, "rmse", "item-knn") < figure(result, "rmse", "popular")
    assert "Ship item-knn. Its RMSE is" in result.verdict
    assert "below plain popularity" in result.verdict


def test_frames_agree_with_each_other(data, result):
    assert result.ranking[-1] == "popular"
    assert result.models["ease:l2=20"] == matinee.EASE(l2=20)
    wide, long = result.to_frame(), result.comparisons().filter(metric="ndcg")
    assert wide["ndcg"].to_list() == long["value"].to_list() == result.curve().filter(k=10)["value"].to_list()
    assert wide["vs_popular"].to_list() == pytest.approx((wide["ndcg"] - wide["ndcg"][-1]).to_list())
    assert wide["vs_best_low"].to_list() == long["vs_best_low"].to_list()
    shorter = matinee.evaluate(data, "item-knn", split="random", holdout=0.3, metric="recall@3")
    assert figure(shorter, "recall") == result.curve("recall").filter(model="item-knn", k=3)["value"].item()


def test_a_slice_is_the_metric_on_that_part_of_the_test_data(sides):
    (train, test), item = sides, pl.col("movieId")
    rec = matinee.fit(matinee.read(train, items=films()), "item-knn")
    result = matinee.evaluate(rec, test=test)
    lengths = train.group_by("userId").len()
    counts = train.group_by("movieId").len()
    sizes = counts["len"].to_numpy()
    head = [one for one, n in counts.rows() if sizes[sizes > n].sum() + sizes[sizes == n].sum() / 2 < len(train) / 3]
    parts = {
        ("genres", "Classic"): item % 5 == 0,
        ("decade", "1980s"): item % 50 // 10 == 1,
        ("year>=2000", "the rest"): item % 50 < 30,
        ("year", "1970–1976"): item % 50 < 7,
        ("popularity", "head"): item.is_in(head),
        ("history", "3–9"): pl.col("userId").is_in(lengths.filter(pl.col("len").is_between(3, 9))["userId"].to_list()),
    }
    for (by, name), part in parts.items():
        alone = matinee.evaluate(rec, test=test.filter(part), metrics=["ndcg", "rmse"])
        for metric in ("ndcg", "rmse"):
            row = result.slices(by, metric).filter(slice=name, model="item-knn").select("value", "high").row(0)
            assert row == pytest.approx([figure(alone, end, "item-knn") for end in (metric, f"{metric}_high")]), by


def test_it_says_what_was_sampled(data):
    assert "sample of 20 of the" in " ".join(repr(matinee.evaluate(data, [], split="random", sample=20)).split())


def test_the_same_figures_at_any_thread_count(monkeypatch):
    data, found = matinee.read(ratings(1500), items=films()), []
    for threads in "12":
        monkeypatch.setenv("MATINEE_THREADS", threads)
        found.append(matinee.evaluate(data, "item-knn", split="k-fold", folds=2).comparisons())
    assert found[0].equals(found[1])


def test_labels_stay_text_in_a_notebook(data):
    shown = matinee.evaluate(data, {"<img src=x>": "item-knn"})._repr_html_()
    assert "&lt;img src=x&gt;" in shown
    assert "<img" not in shown


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda data, _: matinee.evaluate("ratings.csv"), "takes the result of matinee.read"),
        (lambda data, _: matinee.evaluate(data, [matinee.EASE]), "a model is a name"),
        (lambda data, _: matinee.evaluate(data, "ease:l3=1"), 'no setting "l3"'),
        (lambda data, _: matinee.evaluate(data, {"popular": "ease"}), "kept for the baseline"),
        (lambda data, _: matinee.evaluate(data, k=0), "k must be"),
        (lambda data, _: matinee.evaluate(data, metric="joy"), "there is no metric"),
        (lambda data, _: matinee.evaluate(data, diversity=2), "diversity must be"),
        (lambda data, _: matinee.evaluate(data, list_column="title"), "no list column"),
        (lambda data, _: matinee.evaluate(data, test=data, split="random"), "not both"),
        (lambda data, _: matinee.evaluate(matinee.fit(data, "popular")), "has seen all of its data"),
        (lambda data, _: matinee.evaluate(matinee.read(ratings()[:, :2]), metric="rmse"), "needs stars or thumbs"),
        (lambda data, _: matinee.evaluate(matinee.read(ratings()), split="none"), "needs a catalog"),
        (lambda data, _: matinee.evaluate(data, [], test=dataset([("new", 1, 5)]), metric="auc"), "needs both"),
        (lambda _, result: result.slices("mood"), "choose from history, popularity, genres, year, decade"),
        (lambda _, result: result.slices("decade", "coverage"), "only by history"),
        (lambda _, result: result.curve("rmse"), "has no curve"),
    ],
)
def test_bad_requests_are_refused(data, result, ask, message):
    with pytest.raises(matinee.MatineeError, match=message):
        ask(data, result)


def test_genre_precision_on_movielens():
    data = matinee.read(real("ml-latest-small/ratings.csv"), real("ml-latest-small/movies.csv"), min_item_ratings=11)
    models = {name: matinee.ItemKNN(similarity=name, missing=0, shrink=0) for name in ("manhattan", "cosine")}
    result = matinee.evaluate(data, models, split="none")
    old = result.slices("year<1960").filter(slice="year<1960", model="manhattan")["value"].item()
    found = [figure(result, "genre_precision", name) for name in models]
    assert [*found, old] == pytest.approx([0.514, 0.602, 0.441], abs=0.003)  # Ties may fall either way.

    has = data.items.table.select("id", "genres").explode("genres").to_dummies("genres").group_by("id").sum()
    has = has.drop("id").to_numpy().astype(np.float32)
    good = 2 * has @ has.T >= has.sum(1, keepdims=True)
    assert result.chance == pytest.approx(good[~np.eye(2121, dtype=bool)].mean())


@pytest.fixture(scope="module")
def referee():
    """A scorer from outside the package, which asks only through `fit`, `recommend` and `predict`."""
    if not (path := SHARED / "tools/referee.py").exists():
        pytest.skip(f"there is no {path}")
    spec = importlib.util.spec_from_file_location("referee", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.mark.filterwarnings("ignore::matinee.MatineeWarning")
def test_replay_agrees_with_the_referee(referee, tmp_path):
    log = referee.read_log(real("ml-100k/u.data"), "\t").filter(pl.col("user").str.ends_with("1"))
    # The two break ties within a second by different random rules, so here there are none.
    log = log.with_columns(timestamp=1_000_000_000 + pl.col("timestamp").rank("ordinal").cast(pl.Int64))
    log.write_parquet(tmp_path / "ratings.parquet")
    theirs = referee.replay(Namespace(data=str(tmp_path), like=4, peers=False, model="ease"))
    ours = matinee.evaluate(matinee.read(log), "ease", metrics=["ndcg"]).deciding["ease"]
    assert (ours.value, ours.users) == (pytest.approx(theirs["ndcg@10"], abs=1e-4), theirs["users"])


def test_a_papers_split_agrees_with_the_referee(referee):
    train, test = (real(f"splits/ml-1m/{side}.parquet") for side in ("train", "test"))
    theirs = referee.split(Namespace(data="ml-1m", model="popular"))
    ours = matinee.evaluate(matinee.read(train), [], test=test, k=20, sample=None, metrics=["recall", "ndcg"])
    for name in ("recall", "ndcg"):
        assert figure(ours, name) == pytest.approx(theirs[f"{name}@20"], abs=1e-4)


def test_rating_errors_agree_with_the_referee(referee):
    theirs = referee.ratings(Namespace(data="ml-100k", model="item-knn"))
    train = matinee.read(real("ml-100k/u1.base"))
    ours = matinee.evaluate(train, "item-knn", test=real("ml-100k/u1.test"), metrics=["rmse", "mae"])
    for name in ("rmse", "mae"):
        assert figure(ours, name, "item-knn") == pytest.approx(theirs[name], abs=1e-4)


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4), st.integers(1, 5), st.integers(0, 3)), min_size=1),
    st.sampled_from([None, *SPLITS]),
    st.sampled_from(["stars", "counts"]),
)
@settings(max_examples=60)
def test_a_tiny_log_gets_finite_figures_or_a_clear_error(rows, split, kind):
    try:
        result = matinee.evaluate(dataset(rows, Feedback(kind, 1, 5)), "item-knn", split=split, folds=2)
    except matinee.MatineeError:
        return
    assert result.comparisons()["value"].is_finite().all()
    assert not result.to_frame()[result.metric.name].has_nulls()
    assert result.slices("popularity")["users"].max() <= 4
    assert "cannot tell" in repr(result)


def test_any_metric_may_name_its_k(data):
    result = matinee.evaluate(data, [], metrics=["NDCG@20", "recall@20"])
    assert result.deciding["popular"].value == matinee.evaluate(data, [], k=20).deciding["popular"].value
    assert result.slices("history", "recall@20").equals(result.slices("history", "recall"))
    with pytest.raises(matinee.MatineeError, match="k was 20"):
        result.slices("history", "recall@5")
    with pytest.raises(matinee.MatineeError, match="share one k"):
        matinee.evaluate(data, [], metric="ndcg@10", metrics=["recall@20"])


def test_a_mistyped_option_is_refused(data):
    with pytest.raises(matinee.MatineeError, match='no option "K"; choose from split'):
        matinee.evaluate(data, [], K=5)


def test_the_rivals_suit_the_first_of_the_metrics():
    assert "funk-svd" in shortlist(Plan(metrics=["rmse", "mae"]))


def test_items_with_one_rating_are_the_tail_however_many_they_are():
    rows = [(user, item) for user in range(10) for item in ("hit", "other hit", *(f"{user}-{n}" for n in range(2)))]
    result = matinee.evaluate(dataset(rows), [], test=dataset([("new", "hit"), (0, "1-1")]))
    assert result.slices("popularity")["slice"].to_list() == ["head", "tail"]


def test_it_says_which_models_share_a_predictor(data):
    said = " ".join(repr(matinee.evaluate(data, ["ease", "item-knn"], metric="rmse")).split())
    assert "For popular and ease, a predicted rating is the mean plus" in said


def test_test_data_is_described_on_the_training_scale(data):
    assert read_like(data, ratings().filter(pl.col("rating") > 2)).feedback == data.feedback


def test_figures_do_not_depend_on_the_order_of_rows():
    logs = (ratings(), ratings().sample(fraction=1, shuffle=True, seed=1))
    frames = [matinee.evaluate(matinee.read(log.cast({"userId": str})), "ease").comparisons() for log in logs]
    assert frames[0].equals(frames[1])
