"""What the default model promises beyond the contract of all models."""

import json
import weakref
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from support import films, ratings, real

import matinee
from matinee.data.reading import update_catalog
from matinee.models.blend import replay
from matinee.models.blend.past import Shape
from matinee.models.blend.tastes import shared_out

STAR_WARS, JEDI, HEAT, TOY_STORY = "260", "1210", "6", "1"


@cache
def toy():
    return matinee.fit(matinee.read(ratings(), items=films()))


@cache
def cinema():
    items = [real("ml-latest-small/movies.csv"), real("ml-latest-small/details.csv")]
    return matinee.fit(matinee.read(real("ml-latest-small/ratings.csv"), items=items))


def history_of(rec, history):
    return rec.answers.query(history=history).histories


def scores(rec, history):
    return rec.scorer.score(history_of(rec, history))[0]


def listed(rec, history, **request):
    return rec.recommend(history=history, **request).join(rec.data.items.table, left_on="item", right_on="id")


def place(rec, item, **request):
    return rec.recommend(n=len(rec.data.items), **request)["item"].index_of(item)


def log_of(rows):
    return pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row")


def test_it_is_the_default():
    assert toy().model == matinee.Blend()


def test_a_scorer_that_gave_reasons_is_freed_as_soon_as_it_is_replaced():
    scorer = toy().scorer.with_activity(np.array([3], np.int32), np.array([2**31]))
    assert scorer.contributions(history := toy().data.histories[:1], np.arange(5)).shape == (5, len(history.items))
    held = weakref.ref(scorer)
    del scorer
    assert held() is None


@pytest.mark.parametrize("options", [{}, {"include_seen": True}, {"among": [1, 2, 3]}])
def test_lists_that_are_explained_together_get_the_reasons_that_each_gets_alone(options):
    answers = toy().answers
    query = answers.query(why=True, **options)
    likes = [[matinee.Event(item, event="like", timestamp=2**31)] for item in ("1", "2")]
    people = [answers.query(user).histories for user in (1, 2, 3)]
    people += [answers.query(user, history=like).histories for user in (4, 5, None) for like in likes]
    people += [answers.query(history=given).histories for given in (None, [1], [2, 3], {1: 1}, ["Film 4"], ["Film 9"])]
    queries = [query.of(one).changed(n=3 + at % 3, offset=at % 2) for at, one in enumerate(people)]
    assert [one.rows() for one in answers.lists(queries)] == [answers.list_for(one).rows() for one in queries]


def test_scores_are_the_weighted_sum_of_the_terms_that_were_learned_from():
    scorer, histories = replace(toy().scorer, gate=None), toy().data.histories[:40].welcomed()
    values = scorer.signals.each(scorer.weights.terms, histories, np.tile(np.arange(60, dtype=np.int32), (40, 1)))
    plain, obscure = scorer.weights.table[histories.lengths].swapaxes(0, 1)
    weights = plain + scorer.signals.obscurity(histories)[:, None] * obscure
    np.testing.assert_allclose(scorer.score(histories), np.einsum("qt,qti->qi", weights, values), atol=1e-3)


def test_weights_are_kept_by_name_so_the_order_of_signals_and_views_means_nothing():
    scorer, histories = toy().scorer, toy().data.histories[:20]
    tables = {source: dict(reversed(views.items())) for source, views in reversed(scorer.weights.tables.items())}
    signals = replace(scorer.signals, fitted=dict(reversed(scorer.signals.fitted.items())))
    turned = replace(scorer, signals=signals, weights=replace(scorer.weights, tables=tables))
    np.testing.assert_allclose(turned.score(histories), scorer.score(histories), atol=1e-3)


@pytest.mark.parametrize("likes", [{}, {"1": 5}, {"1": 5, "5": 3, "9": 4, "2": 4.5}])
def test_a_dislike_lifts_nothing_and_pushes_its_neighbors_down(likes):
    before = scores(toy(), likes)
    for history in ({"13": 1} | likes, likes | {"13": 2}):
        change = scores(toy(), history) - before
        assert change.max() <= 0
        assert int(toy().data.items.ids[int(change.argmin())]) % 4 == 1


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


def test_it_learns_that_two_items_together_mean_more_than_each_alone():
    """Every first item is followed by every second, so only the pair tells what the third will be."""
    rng = np.random.default_rng(0)
    rows = [
        (user, item, 3 * user + step)
        for user, (first, second) in enumerate(rng.integers(6, size=(1500, 2)))
        for start in [rng.choice(200, rng.integers(6), replace=False).astype(str).tolist()]
        for step, item in enumerate([*start, f"a{first}", f"b{second}", f"c{(first + second) % 6}"])
    ]
    rec = matinee.fit(matinee.read(log_of(rows)))
    for first, second in np.ndindex(6, 6):
        assert rec.recommend(history=[f"a{first}", f"b{second}"], ordered=True)["item"][0] == f"c{(first + second) % 6}"


@pytest.mark.parametrize("is_timed", [True, False])
def test_replay_hides_its_answers_from_the_signals(is_timed):
    data = matinee.read(ratings() if is_timed else ratings().drop("timestamp"))
    rounds = list(replay.rounds(data.histories, is_timed))
    assert len(rounds) == 3
    for one in rounds:
        order, queries = one.order, one.queries
        past = set(zip(one.past.row_indices, one.past.items, strict=True))
        wanted = set(zip(queries.users[queries.wanted.row_indices], queries.wanted.items, strict=True))
        liked = data.histories.where(data.histories.liked)
        assert wanted.isdisjoint(past)
        assert past.isdisjoint(zip(one.hidden.row_indices, one.hidden.items, strict=True))
        assert {(user, order[item]) for user, item in wanted} <= set(zip(liked.row_indices, liked.items, strict=True))
        assert (np.diff(np.bincount(one.past.items, one.past.welcome)) <= 0).all()
        assert not is_timed or one.past.times.max() < one.time <= queries.wanted.times.min()


@pytest.mark.parametrize(
    "times", [pl.lit(5), (pl.int_range(pl.len()) == 0).cast(int), (pl.col("userId") > 0).cast(int)]
)
def test_times_that_say_nothing_are_not_replayed(times):
    data = matinee.read(ratings().with_columns(timestamp=1_600_000_000 + times))
    assert not Shape.of(data, 100).is_timed
    assert matinee.fit(data).info()["replayed queries"] > 0


def test_tiny_data_gets_fixed_weights_that_follow_taste():
    rows = [(f"{kind}{user}", f"{kind} {item}", 5) for kind in "ab" for user in range(3) for item in range(3)]
    rec = matinee.fit(matinee.read(pl.DataFrame(rows, ["user", "item", "rating"], orient="row")))
    assert rec.info()["replayed queries"] == 0
    for kind in "ab":
        assert set(rec.recommend(history=[f"{kind} 0"], n=2)["item"]) == {f"{kind} 1", f"{kind} 2"}


def test_in_a_tiny_log_shared_users_count_for_more_than_the_same_years():
    log = pl.DataFrame({"user": list("aabbc"), "item": list("12123"), "rating": [5, 5, 4, 5, 4]})
    items = pl.DataFrame({"item": list("123"), "title": ["Alien (1979)", "Aliens (1986)", "Grease (1978)"]})
    rec = matinee.fit(matinee.read(log, items=items))
    assert rec.recommend(history={"Alien": 5})["item"][0] == rec.similar("Alien")["item"][0] == "2"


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


def test_an_item_does_worse_without_the_entry_that_gets_most_credit():
    rec, losses = cinema(), []
    for row in range(8):
        history = rec.data.histories[row : row + 1]
        whole = rec.scorer.score(history)[0]
        items = rec.scorer.top(history, 5, np.ones(len(whole), bool), history).items[0]
        for item, credits in zip(items, rec.scorer.contributions(history, items), strict=True):
            if credits.any():
                without = history.where(np.arange(len(history.items)) != credits.argmax())
                losses.append(whole[item] - rec.scorer.score(without)[0, item])
    assert len(losses) >= 20
    assert min(losses) > 0


@pytest.mark.parametrize("ordered", [None, False])
def test_art_films_bring_art_films_and_not_the_hits(ordered):
    loved = dict.fromkeys(["Persona", "Stalker", "Tokyo Story", "8 1/2", "Wild Strawberries"], 5)
    found = listed(cinema(), loved, ordered=ordered)
    assert not found["item"].is_in(cinema().data.items.ids[:100].to_list()).any()
    assert (found["year"] < 1990).sum() >= 8


def test_each_of_two_tastes_gets_its_share_whichever_was_typed_last():
    horror = ["Halloween (1978)", "Friday the 13th (1980)", "Evil Dead, The", "Hellraiser (1987)", "Suspiria (1977)"]
    romance = ["Notting Hill", "Pretty Woman", "You've Got Mail", "Sleepless in Seattle", "Runaway Bride"]
    first, second = (listed(cinema(), dict.fromkeys(films, 5)) for films in (horror + romance, romance + horror))
    assert set(first["item"]) == set(second["item"])
    for genre in ("Horror", "Romance"):
        assert first["genres"].list.contains(genre).sum() >= 4


def test_the_order_of_an_imported_history_does_not_matter():
    rows = cinema().data.to_frame().filter(user="1").select("item", "rating").rows()
    first, second = (cinema().recommend(history=dict(some), ordered=False) for some in (rows, rows[::-1]))
    assert first["item"].equals(second["item"])


def test_two_disliked_superhero_films_keep_the_others_out():
    found = listed(cinema(), {"Get Out (2017)": 5, "Guardians of the Galaxy": 0.5, "Thor (2011)": 0.5})
    assert not found["title"].str.contains("Guardians|Thor|Avengers|Captain America|Iron Man").any()


@pytest.mark.parametrize(
    ("film", "kind", "least"),
    [
        ("Toy Story", pl.col("genres").list.contains("Animation"), 8),
        ("Hoop Dreams", pl.col("genres").list.contains("Documentary"), 7),
        ("Mulholland Drive", pl.col("director").list.contains("David Lynch"), 2),
    ],
)
def test_similar_films_are_of_a_kind_and_not_merely_of_the_same_years(film, kind, least):
    found = cinema().similar(film).join(cinema().data.items.table, left_on="item", right_on="id")
    assert len(found.filter(kind)) >= least


def test_a_column_that_says_nothing_of_taste_counts_for_little():
    items = films(400).with_columns(warehouse=pl.Series(np.random.default_rng(0).choice(list("NSEW"), 400)))
    weights = matinee.fit(matinee.read(ratings(600, 400), items=items)).info()["taste weights"]
    assert weights["same warehouse"] < 0.6 * weights["same genres"]


def test_tastes_share_a_list_in_proportion():
    table = np.zeros((2, 40), np.float32)
    table[0, :20], table[1, 20:] = np.linspace(90, 50, 20), np.linspace(3, 1, 20)
    table[0, 20:] = table[1, :20] = -100
    merged = shared_out(table, np.array([0.3, 0.7]), np.array([0]))
    assert sorted(np.argsort(-merged)[1:11]) == [1, 2, 3, *range(20, 27)]


def test_a_wide_catalog_is_searched_by_its_links_and_a_filter_still_fills_the_list(monkeypatch):
    exact = pl.concat(toy().similar_batches(3))
    monkeypatch.setattr("matinee.models.blend.similar.WIDEST", 10)
    monkeypatch.setattr("matinee.models.blend.similar.POPULAR", 4)
    assert pl.concat(toy().similar_batches(3))["item"].equals(exact["item"])
    assert len(toy().similar(1, 4, where="genres=Comedy")) == 4


def test_item_vectors_lie_near_those_of_their_genre():
    frame = toy().item_vectors()
    vectors, genres = np.stack(frame["vector"].to_list()), frame["item"].cast(int).to_numpy() % 4
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert (genres[(vectors @ vectors.T - 2 * np.eye(60)).argmax(axis=1)] == genres).mean() > 0.9


def test_a_reason_names_the_film_and_what_it_shares():
    listed = cinema().recommend(history={"Spirited Away": 5}, among=["My Neighbor Totoro"], why=True)
    assert listed["reason"].item() == "because you rated Spirited Away 5; also by Hayao Miyazaki"


def test_what_a_reason_says_is_shared_is_shared_with_the_film_that_it_cites():
    rec, checked = cinema(), 0
    directors = rec.data.items.table["director"].to_list()
    for row in range(40):
        history = rec.data.histories[row : row + 1]
        items = rec.scorer.top(history, 10, np.ones(history.n_items, bool), history).items[0]
        credits = rec.scorer.contributions(history, items) * (history.strength >= 0)
        for remark, own in zip(rec.scorer.remarks(history, items, rec.data), credits, strict=True):
            if own.any() and (remark or "").startswith("also by "):
                assert remark.removeprefix("also by ") in directors[history.items[own.argmax()]]
                checked += 1
    assert checked >= 10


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


def test_the_more_unrated_films_there_are_the_better_each_must_match():
    def lead_of_the_best_unrated(size):
        rec = matinee.fit(matinee.read(ratings(), items=films(size).select("movieId", "genres")))
        unborrowed = replace(rec.scorer, lenders=0 * rec.scorer.lenders)
        table = unborrowed.score(rec.answers.query(history=[1, 5, 9], ordered=False).histories)[0]
        return table[60:].max() - table[:60].max()

    assert lead_of_the_best_unrated(600) - lead_of_the_best_unrated(6000) == pytest.approx(np.log(10), abs=0.3)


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
    monkeypatch.setattr("matinee.models.blend.signals.sequence.PHASE_ITEMS", 20)
    rec = matinee.fit(matinee.read(ratings()))
    history = [item for item in rec.data.items.ids[20:] if int(item) % 4 == 1][:3]
    listed = rec.recommend(history=history, n=8, why=True)["item"]
    assert (listed.cast(int) % 4 == 1).sum() >= 6
    assert listed.is_in(rec.data.items.ids[20:].to_list()).any()


def test_parts_that_do_not_fit_together_are_unsound():
    scorer = toy().scorer
    assert scorer.is_sound()
    assert not replace(scorer, taste={"no such source": 1.0}).is_sound()
    assert not replace(scorer.signals, popularity=scorer.signals.popularity[1:]).is_sound()


def test_a_films_reason_does_not_depend_on_the_length_of_the_list():
    short, long = (cinema().recommend(42, n, why=True)["reason"].to_list() for n in (5, 40))
    assert short == long[:5]


def test_a_flag_is_no_reason():
    items = films().select("movieId", "title", in_stock=pl.col("movieId") % 4 == 1)
    reasons = matinee.fit(matinee.read(ratings(), items=items)).recommend(history=[1, 5], why=True)["reason"]
    assert reasons.str.contains("because").any()
    assert not reasons.str.contains("in_stock").any()
