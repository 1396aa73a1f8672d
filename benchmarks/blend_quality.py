"""The figures on similar films, new films and user attributes in docs/models/blend.md.

python -m benchmarks.blend_quality [similar] [new-films] [attributes] [collections]
"""

import re
import sys
from pathlib import Path

import numpy as np
import polars as pl

import matinee
from benchmarks.harness import SHARED

SMALL, OLD = SHARED / "data/ml-latest-small", SHARED / "data/ml-100k"
LIKE = 4


def split_users(log):
    """Four users in five, and the likes of the rest."""
    hidden = pl.col("user").cast(int) % 5 == 0
    return log.filter(~hidden), log.filter(hidden, pl.col("rating") >= LIKE).select("user", "item")


def ratings_of(data):
    return data.to_frame().select("user", "item", "rating", "timestamp")


def similar():
    """Among ten neighbors: the share with half of the film's genres, and the share that an unseen fan of it likes."""
    data = matinee.read(SMALL / "ratings.csv", items=SMALL / "movies.csv", min_item_ratings=11)
    genres = {item: set(names or []) for item, names in data.items.table["id", "genres"].rows()}
    train, likes = split_users(ratings_of(data))
    without = matinee.read(train, items=SMALL / "movies.csv")
    models = {
        "Blend": matinee.Blend(),
        "cosine k-NN": matinee.ItemKNN(similarity="cosine", missing=0, shrink=0),
    }
    for name, model in models.items():
        pairs = pl.concat(matinee.fit(data, model).similar_batches(10))["of", "item"].rows()
        good = sum(2 * len(genres[film] & genres[other]) >= len(genres[film]) > 0 for film, other in pairs)
        neighbors = pl.concat(matinee.fit(without, model).similar_batches(10))
        offered = likes.rename({"item": "of"}).join(neighbors, on="of")
        shared = len(offered.join(likes, on=["user", "item"])) / (10 * len(likes))
        print(f"{name}: genre precision {good / (10 * len(genres)):.3f} on {len(genres):,} films, liked {shared:.3f}")


def new_films():
    data = matinee.read(SMALL / "ratings.csv", items=[SMALL / "movies.csv", SMALL / "details.csv"])
    print(matinee.evaluate(data, ["blend", "content"], split="new-items"))


def attributes():
    """Precision at 10 for people who have rated nothing, with and without their age, gender and occupation."""
    train, likes = split_users(ratings_of(matinee.read(OLD / "u.data")))
    for users in (None, OLD / "u.user"):
        fitted = matinee.fit(matinee.read(train, items=OLD / "u.item", users=users))
        lists = fitted.recommend_all(10, users=likes["user"].unique().to_list())
        hits = len(lists.join(likes, on=["user", "item"]))
        print(f"{'with' if users else 'without'} attributes: {hits / len(lists):.3f}")


def collections():
    """On the model-labelled collections that the taste weights were tuned on: the share of a list from the same one."""
    rec = matinee.fit(matinee.read(SMALL / "ratings.csv", items=[SMALL / "movies.csv", SMALL / "details.csv"]))
    shares, rng = [], np.random.default_rng(0)
    for line in (Path(__file__).parent / "collections.txt").read_text().splitlines():
        titles = [re.sub(r"(?<=.) (19\d\d|20[01]\d)$", r" (\1)", title) for title in line.partition(": ")[2].split(";")]
        found = [rec.finder.candidates(title) for title in titles if not title.isdigit()]
        films = rec.data.items.ids.gather(sorted({some[0] for some in found if len(some) == 1})).to_list()
        for size in (3, 5, 10):
            listed = rec.recommend(history=dict.fromkeys(rng.choice(films, size, replace=False).tolist(), 5))
            shares.append(listed["item"].is_in(films).mean())
    print(f"{np.mean(shares):.3f}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["similar", "new-films", "attributes", "collections"]:
        {"similar": similar, "new-films": new_films, "attributes": attributes, "collections": collections}[part]()
