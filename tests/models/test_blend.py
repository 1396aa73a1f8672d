"""What the default model promises beyond the contract of all models."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from support import films, ratings, real

import matinee
from matinee.data.reading import update_catalog
from matinee.models.blend import replay
from matinee.models.blend.usage import Plan

STAR_WARS, JEDI, HEAT, TOY_STORY = "260", "1210", "6", "1"


@cache
def toy():
    return matinee.fit(matinee.read(ratings(), items=films()))


@cache
def cinema():
    items = [real("ml-latest-small/movies.csv"), real("ml-latest-small/details.csv")]
    return matinee.fit(matinee.read(real("ml-latest-small/ratings.csv"), items=items, min_item_ratings=11))


def scores(rec, history):
    listed = rec.recommend(history=history, n=len(rec.data.items), include_seen=True)
    return listed.sort("item")["score"].to_numpy()


def place(rec, item, **request):
    return rec.recommend(n=len(rec.data.items), **request)["item"].index_of(item)


def log_of(rows):
    return pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row")


def test_it_is_the_default():
    assert toy().model == matinee.Blend()


def test_scores_are_the_weighted_sum_of_the_terms_that_were_learned_from():
    scorer, histories = toy().scorer, toy().data.histories[:40]
    histories, signals = histories.where(histories.welcome), scorer.signals
    terms = np.stack(list(signals.each(histories, np.tile(np.arange(60), (40, 1)))), axis=1)
    expected = np.einsum("qt,qti->qi", signals.cases(histories) @ scorer.recipe.weights, terms)
    total = signals.total(histories, signals.mix(scorer.recipe.weights))
    np.testing.assert_allclose(total - total[:, :1], expected - expected[:, :1], atol=1e-3)


@pytest.mark.parametrize("likes", [{}, {"1": 5}, {"1": 5, "5": 3, "9": 4, "2": 4.5}])
def test_a_dislike_lifts_nothing_and_pushes_its_neighbors_down(likes):
    before = scores(toy(), likes)
    for history in ({"13": 1} | likes, likes | {"13": 2}):
        change = scores(toy(), history) - before
        assert change.max() <= 0
        assert int(sorted(map(str, range(60)))[change.argmin()]) % 4 == 1


def test_one_star_for_star_wars_does_not_bring_return_of_the_jedi():
    assert place(cinema(), JEDI, history={STAR_WARS: 5}) < 3
    assert place(cinema(), JEDI, history={STAR_WARS: 1}) > max(50, place(cinema(), JEDI))


def test_a_stranger_gets_what_is_popular_now():
    rng = np.random.default_rng(0)
    rows = [(user, f"filler {item}", user) for user in range(600) for item in rng.choice(80, 4, replace=False)]
    rows += [(user, f"hit {era}", user) for user in range(600) for era in [int((user / 600) ** 2 * 12)]]
    listed = matinee.fit(matinee.read(log_of(rows))).recommend(n=1, why=True)
    assert listed["item", "source", "reason"].row(0) == ("hit 11", "popular", "trending")


def test_it_learns_that_order_matters():
    """People watch runs of episodes, so what comes before a run is as close to it as what comes after."""
    rng = np.random.default_rng(0)
    rows = [
        (user, (first + step) % 100, user * 3 + step)
        for user, first in enumerate(rng.integers(100, size=500))
        for step in range(14)
    ]
    rec = matinee.fit(matinee.read(log_of(rows)))
    assert set(rec.recommend(history=[40, 41, 42], n=5)["item"].cast(int)) <= set(range(43, 53))


@pytest.mark.parametrize("is_timed", [True, False])
def test_replay_hides_its_answers_from_the_signals(is_timed):
    data = matinee.read(ratings() if is_timed else ratings().drop("timestamp"))
    rounds = list(replay.rounds(data.histories, is_timed))
    assert len(rounds) == 3
    for one, order in rounds:
        past = set(zip(one.past.row_indices, one.past.items, strict=True))
        wanted = set(zip(one.users[one.wanted.row_indices], one.wanted.items, strict=True))
        liked = data.histories.where(data.histories.liked)
        assert wanted.isdisjoint(past)
        assert {(user, order[item]) for user, item in wanted} <= set(zip(liked.row_indices, liked.items, strict=True))
        assert (np.diff(np.bincount(one.past.items, one.past.welcome)) <= 0).all()
        assert not is_timed or one.past.times.max() < one.time <= one.wanted.times.min()


@pytest.mark.parametrize(
    "times", [pl.lit(5), (pl.int_range(pl.len()) == 0).cast(int), (pl.col("userId") > 0).cast(int)]
)
def test_times_that_say_nothing_are_not_replayed(times):
    data = matinee.read(ratings().with_columns(timestamp=1_600_000_000 + times))
    assert not Plan.of(data, 100).is_timed
    assert matinee.fit(data).info()["replayed queries"] > 0


def test_tiny_data_gets_fixed_weights_that_follow_taste():
    rows = [(f"{kind}{user}", f"{kind} {item}", 5) for kind in "ab" for user in range(3) for item in range(3)]
    rec = matinee.fit(matinee.read(pl.DataFrame(rows, ["user", "item", "rating"], orient="row")))
    assert rec.info()["replayed queries"] == 0
    for kind in "ab":
        assert set(rec.recommend(history=[f"{kind} 0"], n=2)["item"]) == {f"{kind} 1", f"{kind} 2"}


def test_the_weights_can_be_read():
    facts = json.loads(json.dumps(toy().info()))
    assert facts["replayed queries"] > 100
    assert len(facts["weights"]["same genres (average)"]) == len(facts["weights for histories"])


def test_a_user_known_only_by_attributes_gets_what_similar_people_like():
    people = pl.DataFrame({"userId": range(204), "club": [f"club {user % 4}" for user in range(204)]})
    rec = matinee.fit(matinee.read(ratings(), items=films(), users=people))
    for user in range(200, 204):
        assert (rec.recommend(user, n=5)["item"].cast(int) % 4 == user % 4).sum() >= 4


def test_a_few_ratings_give_a_personal_list():
    hits = set(cinema().recommend()["item"])
    for history, expected in [({TOY_STORY: 5}, "Toy Story 2"), ({"Spirited Away": 5}, "Princess Mononoke")]:
        listed = cinema().recommend(history=history)
        assert listed["title"].str.starts_with(expected).any()
        assert len(hits.intersection(listed["item"])) <= 4


def test_every_credited_entry_is_worth_at_least_its_credit():
    rec, checked = cinema(), 0
    for row in range(4):
        history = rec.data.histories[row : row + 1]
        whole = rec.scorer.score(history)[0]
        items = rec.scorer.top(history, 5, np.ones(len(whole), bool), history).items[0]
        credits = rec.scorer.contributions(history, items)
        for at, entry in zip(*credits.nonzero(), strict=True):
            without = rec.scorer.score(history.where(np.arange(len(history.items)) != entry))[0]
            assert 0 < credits[at, entry] <= whole[items[at]] - without[items[at]] + 1e-4
            checked += 1
    assert checked >= 20


def test_a_reason_names_the_film_and_what_it_shares():
    listed = cinema().recommend(history={"Spirited Away": 5}, among=["My Neighbor Totoro"], why=True)
    assert listed["reason"].item() == "because you rated Spirited Away 5; also by Hayao Miyazaki"


def test_heat_leads_to_crime_films():
    genres = dict(cinema().data.items.table["id", "genres"].rows())
    assert sum("Crime" in genres[item] for item in cinema().similar(HEAT)["item"]) >= 6


def test_a_new_sequel_reaches_the_lists_of_fans_and_a_nondescript_film_does_not():
    sequel = cinema().data.items.table.filter(id=TOY_STORY).drop("id", "year", "overview").row(0, named=True)
    rows = [
        sequel | {"item": "sequel", "title": "Toy Story 9 (2019)"},
        {"item": "plain", "title": "?", "genres": ["Drama"]},
    ]
    rec, fan = cinema().with_catalog(update_catalog(cinema().data.items, rows)), {TOY_STORY: 5, "Finding Nemo": 5}
    assert place(rec, "sequel", history=fan) < 10
    assert place(rec, "sequel", history={HEAT: 5}) > 20
    assert place(rec, "plain") > 500
    assert rec.similar("sequel")["item"][0] == TOY_STORY
    assert place(rec, TOY_STORY, history={"sequel": 1}) > place(rec, TOY_STORY)


def test_a_wide_catalog_without_times_gets_the_graph_filter_and_survives_saving(tmp_path):
    rec = matinee.fit(matinee.read(ratings().drop("timestamp"), items=films()), matinee.Blend(head=5))
    assert "graph filter (all)" in rec.info()["weights"]
    rec.save(tmp_path / "model")
    rec = matinee.load(tmp_path / "model")
    rec = rec.with_catalog(update_catalog(rec.data.items, [{"item": "100", "title": "?", "genres": ["Action"]}]))
    listed = rec.recommend(history=[1, 5, 9, 100], n=5, why=True)
    assert (listed["item"].cast(int) % 4 == 1).sum() >= 4
    assert listed["reason"].str.contains("because you").any()


def test_items_past_the_map_of_phases_still_count_and_are_listed(monkeypatch):
    monkeypatch.setattr("matinee.models.blend.usage.PHASE_ITEMS", 20)
    rec = matinee.fit(matinee.read(ratings()))
    history = [item for item in rec.data.items.ids[20:] if int(item) % 4 == 1][:3]
    listed = rec.recommend(history=history, n=8, why=True)["item"]
    assert (listed.cast(int) % 4 == 1).sum() >= 6
    assert listed.is_in(rec.data.items.ids[20:].to_list()).any()


def test_parts_that_do_not_fit_together_are_unsound():
    scorer = toy().scorer
    assert scorer.is_sound()
    assert not replace(scorer, recipe=replace(scorer.recipe, weights=scorer.recipe.weights[:, 1:])).is_sound()
    assert not replace(scorer.signals.usage, fans=scorer.signals.usage.fans[1:]).is_sound()


def test_a_films_reason_does_not_depend_on_the_length_of_the_list():
    short, long = (cinema().recommend(42, n, why=True)["reason"].to_list() for n in (5, 40))
    assert short == long[:5]


def test_a_flag_is_no_reason():
    items = films().select("movieId", "title", in_stock=pl.col("movieId") % 4 == 1)
    reasons = matinee.fit(matinee.read(ratings(), items=items)).recommend(history=[1, 5], why=True)["reason"]
    assert reasons.str.contains("because").any()
    assert not reasons.str.contains("in_stock").any()
