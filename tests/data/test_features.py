from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matinee.data.catalog import Catalog
from matinee.data.encoders import AXES
from matinee.data.features import Features
from matinee.data.feedback import Feedback
from matinee.data.histories import Histories
from matinee.kernels.sparse import Sparse

TYPES = {"text": pl.String, "category": pl.String, "key": pl.String, "list": pl.List(pl.String), "number": pl.Float64}


def in_common_with_first(features, weight, targets):
    return features.in_common(Sparse(np.array([0, 1]), np.int32([0]), np.float32([weight])), targets[None])


def catalog(**columns):
    """A catalog from `name=(kind, values)`."""
    series = [
        pl.Series(name, values, TYPES.get(kind) or pl.Array(pl.Float32, len(values[0])))
        for name, (kind, values) in columns.items()
    ]
    ids = pl.Series("id", [str(row) for row in range(len(series[0]))])
    return Catalog(pl.DataFrame([ids, *series]), {name: kind for name, (kind, _) in columns.items()})


def matches(source):
    rows = np.arange(len(source))
    return Features.fit(source).between(rows, rows)


@pytest.fixture
def films():
    return catalog(
        title=("text", ["Heat", "Thief", "Alien", "Aliens", "Clueless", None]),
        director=(
            "category",
            ["Michael Mann", "Michael Mann", "Ridley Scott", "James Cameron", "Amy Heckerling", None],
        ),
        genres=("list", [["Crime", "Action"], ["Crime"], ["Sci-Fi"], ["sci-fi", "Action"], ["Comedy"], []]),
        year=("number", [1995, 1981, 1979, 1986, 1995, None]),
        look=("vector", [[1, 0], [1, 1], [0, 1], [0, 2], [-1, 0], None]),
        url=("key", ["a", "a", "c", "d", "e", "f"]),
    )


def test_every_column_but_keys_gives_named_features(films):
    features = Features.fit(films)
    assert features.names["column"].unique(maintain_order=True).to_list() == list(films.kinds)[:-1]
    assert features.names.filter(column="genres")["label"].to_list() == ["Action", "Crime", "Sci-Fi", "Comedy"]
    assert features.matrix[[5]].nnz == 0
    assert features.matrix.dtype == np.float32
    assert features.matrix.indices.dtype == np.int32
    assert features.is_sound()


def test_text_is_weighted_as_scikit_learn_weighs_it():
    text = pytest.importorskip("sklearn.feature_extraction.text")
    plots = ["A thief, a thief and one last job", "The last job of a cop", "Space horror", "Café in space", "Teen love"]
    counts = text.CountVectorizer().fit_transform(plots).toarray()
    weights = np.where(counts, 1 + np.log(np.maximum(counts, 1)), 0) * np.log(6 / (counts > 0).sum(axis=0))
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    np.testing.assert_allclose(matches(catalog(plot=("text", plots))), weights @ weights.T, atol=1e-6)


def test_words_that_most_rows_hold_are_dropped():
    features = Features.fit(catalog(plot=("text", [f"der Film{row // 2}" for row in range(100)])))
    assert "der" not in features.names["label"]
    assert features.width == 50


def test_nearer_numbers_match_better():
    table = matches(catalog(year=("number", [1995, 1996, 2001, 1950, 1940, 1930, 1920, float("nan")])))
    assert table[0, 1] > table[0, 2] > table[0, 3] == table[0, 7] == 0


def test_vectors_match_by_cosine():
    np.testing.assert_allclose(
        matches(catalog(v=("vector", [[3, 0], [6, 0], [0, 0], [-1, 1]])))[0], [1, 1, 0, -(0.5**0.5)]
    )


def test_long_vectors_are_cut_to_their_main_axes():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(200, 10)) @ rng.normal(size=(10, 300))
    source = catalog(v=("vector", vectors.tolist()))
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert Features.fit(source).width <= AXES
    np.testing.assert_allclose(matches(source), units @ units.T, atol=1e-4)


@pytest.mark.parametrize("kind", ["text", "category", "list", "number"])
def test_an_empty_column_has_no_features(kind):
    source = catalog(nothing=(kind, [None, None]))
    assert Features.fit(source).with_catalog(source).matrix.shape == (2, 0)


def test_bare_ids_have_no_features():
    features = Features.fit(Catalog.of(["a", "b"])).with_catalog(Catalog.of(["a", "b", "c"]))
    assert features.matrix.shape == (3, 0)
    assert in_common_with_first(features, 1, np.array([1])) == [None]


def test_new_and_changed_rows_are_encoded_like_their_twins(films):
    features = Features.fit(films)
    table = films.table[[0, 3, 2, 3, 4, 5, 1]].with_columns(id=pl.Series(list("0123456")))
    updated = features.with_catalog(replace(films, table=table))
    np.testing.assert_array_equal(updated.matrix.toarray(), features.matrix.toarray()[[0, 3, 2, 3, 4, 5, 1]])
    assert updated.matrix.indices.dtype == np.int32
    assert updated.is_sound()


def test_what_is_in_common_is_put_in_words(films):
    features, targets = Features.fit(films), np.array([1, 3, 4])
    assert in_common_with_first(features, 1, targets) == ["also by Michael Mann", "also Action", None]
    assert in_common_with_first(features, -1, targets) == [None] * 3


def test_some_columns_can_be_taken_alone(films):
    alone = Features.fit(replace(films, kinds={"genres": "list"}))
    np.testing.assert_array_equal(Features.fit(films).only("genres").matrix.toarray(), alone.matrix.toarray())


@given(
    st.lists(st.lists(st.sampled_from("abcde"), max_size=3), min_size=6, max_size=6),
    st.lists(st.dictionaries(st.integers(0, 5), st.integers(-2, 2)), max_size=4),
    st.integers(1, 6),
)
def test_matching_equals_the_dense_product(tags, rows, head):
    features = Features.fit(catalog(tags=("list", tags)))
    items = np.array([item for row in rows for item in row], np.int32)
    profile = np.array([weight for row in rows for weight in row.values()], np.float32)
    histories = Histories(np.cumsum([0, *map(len, rows)]), items, 6, Feedback())
    table, dense = np.ones((len(rows), head), np.float32), features.matrix.toarray()
    features.add_matches(table, histories, profile)
    np.testing.assert_allclose(table, 1 + histories.matrix(profile) @ dense @ dense[:head].T, atol=1e-5)


def test_the_title_of_a_work_matches_by_phrase_and_that_of_a_product_by_word():
    titles = ["A Time to Kill", "To Kill a Mockingbird", "Kill Bill: Vol. 1", "Kill Bill: Vol. 2", "Rocky", "Rocky II"]
    works = Features.fit(catalog(title=("text", titles), year=("number", [1990] * 6))).only("title")
    assert np.argwhere(np.triu(works.between(np.arange(6), np.arange(6)), 1)).tolist() == [[2, 3], [4, 5]]
    assert matches(catalog(title=("text", ["Red mug", "Blue mug", "Red hat"])))[0, 1] > 0


def test_accents_do_not_part_a_value():
    assert matches(catalog(director=("category", ["Kieślowski", "Kieslowski", "Mann"])))[0, 1] > 0


def test_a_tag_on_unrelated_rows_is_never_the_reason():
    genres = [[f"genre {row % 4}"] for row in range(48)]
    tags = [["to watch"] * (row < 24) + ["heist"] * (row % 4 == 0) for row in range(48)]
    features = Features.fit(catalog(genres=("list", genres), tags=("list", tags))).only("tags")
    assert in_common_with_first(features, 1, np.array([1, 4])) == [None, "also tagged heist"]
