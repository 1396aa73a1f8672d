"""However a list is asked for, it is one list: in pages, in batches, or beside other queries."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from matinee import Event, MatineeError

options = st.fixed_dictionaries(
    {},
    optional={
        "diversity": st.sampled_from([0.3, 1]),
        "novelty": st.sampled_from([0.5, 1]),
        "interests": st.sampled_from([["genres=Drama"], ["year<1980", "genres=Classic"]]),
        "where": st.just("year>1972"),
        "about": st.sampled_from(["heist robot", "classic drama action 80s"]),
        "include_seen": st.booleans(),
    },
)
people = st.sampled_from([{}, {"user": 1}, {"user": 2}, {"history": {1: 1, 13: 5}}])


@given(people, options, st.lists(st.integers(1, 130), min_size=2, max_size=3))
def test_pages_have_no_repeat_and_no_gap(rec, person, options, sizes):
    offsets = np.cumsum([0, *sizes]).tolist()
    pages = [rec.recommend(n=n, offset=at, **person, **options) for n, at in zip(sizes, offsets, strict=False)]
    whole = rec.recommend(n=400, **person, **options)
    assert_frame_equal(pl.concat(pages), whole[: offsets[-1]])
    assert whole["item"].is_unique().all()
    assert whole["score"].is_sorted(descending=True)
    if "about" not in options:  # Re-ranking loses nothing.
        filters = {name: options[name] for name in options.keys() & {"where", "include_seen"}}
        assert set(whole["item"]) == set(rec.recommend(n=400, **person, **filters)["item"])


def test_similar_and_group_lists_page_too(rec):
    for ask in (
        lambda **page: rec.similar([0, 1], include_self=True, **page),
        lambda **page: rec.recommend_group([1, 2], diversity=0.5, **page),
    ):
        assert_frame_equal(pl.concat([ask(n=7), ask(n=120, offset=7)]), ask(n=200)[:127])


def test_a_page_past_the_end_is_empty_and_a_bad_offset_an_error(rec):
    assert rec.recommend(1, offset=10**15, why=True).shape == (0, 5)
    with pytest.raises(MatineeError, match="offset must be"):
        rec.recommend(1, offset=-1)
    with pytest.raises(TypeError, match='no option "ofset"'):
        rec.recommend(1, ofset=1)


@settings(max_examples=15)
@given(options, st.integers(0, 3))
def test_a_batch_holds_each_users_own_list(rec, options, offset):
    users = [3, "nobody", 8]
    lists = rec.recommend_all(4, users=users, offset=offset, why=True, **options)
    for user in users:
        alone, within = rec.recommend(user, 4, offset=offset, why=True, **options), lists.filter(user=str(user))
        assert_frame_equal(within["item", "score", "reason"], alone["item", "score", "reason"], abs_tol=1e-5)
        assert within["rank"].to_list() == list(range(offset + 1, offset + 1 + len(alone)))


def test_queries_ranked_together_get_the_answers_they_get_alone(rec):
    asked = [
        {"user": 1, "n": 3},
        {"user": 2, "n": 30, "why": True},
        {"user": 3, "history": [Event("7", 5)], "offset": 4},
        {"history": {4: 5}},
        {},
        {"user": 1, "where": "genres=Drama"},
        {"user": 2, "where": "genres=Drama", "n": 2},
        {"user": 2, "novelty": 1},
        {"user": 2, "include_seen": True},
    ]
    for answer, one in zip(rec.answers.lists([rec.answers.query(**one) for one in asked]), asked, strict=True):
        assert_frame_equal(answer.frame(), rec.recommend(**one), abs_tol=1e-5)
        assert answer.rows() == answer.frame().to_dicts()


def test_adjust_sees_the_whole_list_before_it_is_cut_to_a_page(rec):
    query = replace(
        rec.answers.query(2, 2, offset=1), spare=2, adjust=lambda one: one.cut(slice(1), slice(None, None, -1))
    )
    assert rec.answers.list_for(query).frame()["item"].to_list() == rec.recommend(2, 5)["item"].to_list()[3:1:-1]
