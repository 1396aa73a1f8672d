import polars as pl
import pytest
from support import dataset, real

import matinee
from matinee.data.reading import update_catalog

FILMS = pl.DataFrame(
    [
        ("1", "Heat (1995)", "Crime|Action", "Michael Mann"),
        ("2", "Thief (1981)", "Crime", "Michael Mann"),
        ("3", "Clueless (1995)", "Comedy", "Amy Heckerling"),
        ("4", "Vamps (2012)", "Comedy", "Amy Heckerling"),
        ("5", "Alien (1979)", "Horror|Sci-Fi", "Ridley Scott"),
        ("6", "Rebecca (1940)", "Mystery", "Alfred Hitchcock"),
    ],
    ["movieId", "title", "genres", "director"],
    orient="row",
)
LOG = pl.DataFrame({"userId": ["a", "a"], "movieId": ["1", "3"], "rating": [5, 1], "timestamp": [1, 2]})


@pytest.fixture(scope="module")
def rec():
    return matinee.fit(matinee.read(LOG, items=FILMS), matinee.Content())


def test_one_user_is_enough_and_a_dislike_pushes_down(rec):
    listed = rec.recommend("a", why=True)
    assert listed.row(0, named=True)["reason"].startswith("because you rated Heat 5; also ")
    assert (listed["item"][0], listed["item"][-1]) == ("2", "4")
    assert listed["score"][-1] < 0


def test_later_likes_count_for_more_only_where_there_are_times(rec):
    def scores(one):
        return [one.recommend(history=order, among=["2"])["score"].item() for order in ([1, 6], [6, 1])]

    earlier, later = scores(rec)
    assert later == pytest.approx(earlier * (1 + 1 / 20))
    assert len(set(scores(matinee.fit(matinee.read(LOG.drop("timestamp"), items=FILMS), "content")))) == 1


def test_a_film_added_later_is_listed_and_has_neighbors(rec):
    film = {"item": "7", "title": "Collateral (2004)", "genres": ["Crime", "Action"], "director": "Michael Mann"}
    grown = rec.with_catalog(update_catalog(rec.data.items, [film]))
    assert grown.recommend("a", n=1)["item"].item() == "7"
    assert grown.similar("Collateral", 2)["item"].to_list() == ["1", "2"]


@pytest.mark.parametrize("name", ["content", "like-classifier"])
def test_without_a_catalog_the_error_says_what_to_add(name):
    with pytest.raises(matinee.MatineeError, match=f"{name} needs a catalog.*--items"):
        matinee.fit(dataset([("a", "x", 4)]), name)


def test_real_lists_follow_the_director():
    folder = real("ml-latest-small")
    data = matinee.read(folder / "ratings.csv", items=[folder / "movies.csv", folder / "details.csv"])
    rec = matinee.fit(data, "content")
    assert {"Collateral (2004)", "Manhunter (1986)"} <= set(rec.similar("Heat (1995)")["title"])
    reasons = rec.recommend(history={"Spirited Away": 5}, n=3, why=True)["reason"]
    assert reasons.to_list() == ["because you rated Spirited Away 5; also by Hayao Miyazaki"] * 3
