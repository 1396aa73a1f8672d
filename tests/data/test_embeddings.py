import shutil
import sqlite3
import sys
from contextlib import closing

import numpy as np
import polars as pl
import pytest

import matinee
from matinee.data.about import About
from matinee.data.embeddings import DEFAULT_MODEL, descriptions, unit_vectors, with_embeddings
from matinee.data.reading import update_catalog
from matinee.data.sentence_model import load_model

FILMS = pl.DataFrame(
    {
        "movieId": ["1", "2", "3", "4", "5"],
        "title": ["The Lonely Guy (1984)", "Scrap (2008)", "Vault (1995)", "Shamble (1978)", "Untold (2001)"],
        "genres": ["Comedy", "Sci-Fi|Romance", "Crime|Thriller", "Horror", "Drama"],
        "director": ["Ed Burns", "Ann Lee", "Bo Chan", "Cy Dunn", None],
        "overview": [
            "A writer of greeting cards is left by his girlfriend and moves out.",
            "The last robot on Earth sorts the trash alone until another robot lands.",
            "A crew of thieves plans one last bank robbery while a detective closes in.",
            "Zombies besiege the survivors who have locked themselves in a shopping mall.",
            None,
        ],
    }
)
LOG = pl.DataFrame(
    [(user, str(item)) for item in range(1, 7) for user in range(7 - item)], ["user", "item"], orient="row"
)


@pytest.fixture(scope="module")
def plain():
    return matinee.read(LOG, items=FILMS).items


@pytest.fixture(scope="module")
def model():
    try:
        return load_model(DEFAULT_MODEL, True)
    except matinee.MatineeError as error:
        pytest.skip(str(error))


@pytest.fixture
def embedded(model, plain, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return with_embeddings(plain)


def best(catalog, text):
    match = About(catalog).match(text)
    return catalog.ids.gather(np.argsort(-match)[: np.count_nonzero(match)]).to_list()


def test_the_title_is_embedded_only_where_there_is_no_other_text(plain):
    texts = descriptions(plain).to_list()
    assert texts[1] == f"Sci-Fi, Romance. Ann Lee. 2000s. {FILMS['overview'][1]}"
    assert texts[4:] == ["Drama. 2000s. Untold (2001)", None]


def test_vectors_are_the_mean_of_the_tokens_vectors(model):
    """Those of the sentence-transformers quick start, whose cosines it prints."""
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    vectors = unit_vectors(pl.Series(model.embed(texts)))
    np.testing.assert_allclose((vectors @ vectors.T)[[0, 0, 1], [1, 2, 2]], [0.6660, 0.1046, 0.1411], atol=0.004)


def test_a_second_read_embeds_only_what_changed(embedded, tmp_path):
    assert (embedded.embedded_by, embedded.kinds["embedding"]) == (DEFAULT_MODEL, "vector")
    with closing(sqlite3.connect(next(tmp_path.glob("matinee/*.sqlite")))) as db, db:
        db.execute("UPDATE vectors SET vector = ?", (bytes([1]) * 384,))
    changed = FILMS.with_columns(pl.col("overview").str.replace("Zombies", "Ghouls"))
    vectors = matinee.read(LOG, items=changed, embed=True).items.table["embedding"].to_list()
    assert [vector and set(vector) == {1} for vector in vectors] == [True, True, True, False, True, None]


def test_a_folder_gives_the_same_vectors_and_a_cache_is_optional(embedded, model, plain, tmp_path, monkeypatch):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/model.onnx").symlink_to(model.weights)
    shutil.copy(model.folder / "tokenizer.json", tmp_path / "model")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "model/tokenizer.json"))
    with pytest.warns(matinee.MatineeWarning, match="not cached"):
        again = with_embeddings(plain, tmp_path / "model")
    assert again.table.equals(embedded.table)
    with pytest.raises(matinee.MatineeError, match=r"no usable sentence model.*tokenizer\.json"):
        with_embeddings(plain, str(tmp_path))


def test_items_added_or_changed_later_are_embedded(embedded):
    twin = {"item": "7", **FILMS.drop("movieId").row(2, named=True)}
    grown = update_catalog(embedded, [twin, {"item": "1", "overview": "Pirates bury gold on an island."}])
    before, after = (catalog.table["embedding"].to_list() for catalog in (embedded, grown))
    assert after[1:] == [*before[1:], before[2]]
    assert best(grown, "buccaneer treasure")[0] == "1"


def test_nothing_is_downloaded_for_a_model_file(embedded):
    elsewhere = embedded.changed(embedded_by="someone/absent")
    with pytest.warns(matinee.MatineeWarning, match="hf download someone/absent"):
        assert best(elsewhere, "zombie") == ["4"]
    with pytest.warns(matinee.MatineeWarning, match="not embedded"):
        assert update_catalog(elsewhere, [{"item": "7", "title": "New"}]).table["embedding"][-1] is None


@pytest.mark.usefixtures("embedded")
def test_a_model_file_answers_without_the_extra(plain, tmp_path, monkeypatch):
    matinee.fit(matinee.read(LOG, items=FILMS, embed=True), "content").save(tmp_path / "m.matinee")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    load_model.cache_clear()
    assert len(matinee.load(tmp_path / "m.matinee").recommend(history=["Vault"], n=3, why=True)) == 3
    with pytest.raises(matinee.MatineeError, match=r"matinee\[text\]"):
        with_embeddings(plain)


def test_there_must_be_words_to_embed():
    with pytest.raises(matinee.MatineeError, match="--items"):
        matinee.read(LOG, embed=True)


def test_about_goes_by_the_catalogs_words(plain):
    assert best(plain, "a lonely robot") == ["2", "1"]
    assert best(plain, "ZOMBIE") == best(plain, "70s") == ["4"]
    assert best(plain, "Burns") == ["1"]
    assert best(plain, "burn") == best(plain, "heist") == best(plain, "of the") == best(plain, "?\ud800") == []
    assert About(plain).reasons("Robots and romance", np.array([1])) == ['matches "Robots", "romance"']
    with pytest.raises(matinee.MatineeError, match="some words"):
        About(plain).match(" ")


def test_about_goes_by_meaning_with_embeddings(embedded):
    assert best(embedded, "undead")[0] == "4"
    assert best(embedded, "lonely android falls in love")[0] == "2"
    assert About(embedded).reasons("undead", np.array([3])) == ["fits your description"]


def test_bare_ids_fit_no_words():
    assert not About(matinee.read(LOG).items).match("heist").any()
