"""How well `about` finds a collection from its name: `python -m benchmarks.about_quality`.

The 30 collections of ml-latest-small's films are model-labelled and incomplete, so a precision of 1 is out of reach.
Embedding the catalog takes minutes on the first run.
"""

import numpy as np
import polars as pl

import matinee
from benchmarks.harness import SHARED
from matinee.data.about import About
from matinee.data.catalog import Catalog
from matinee.data.embeddings import with_embeddings

FOLDER = SHARED / "data/ml-latest-small"


def precision(about: About, n: int = 10) -> float:
    """The mean share of the `n` best matches that are in the collection."""
    labels, shares = pl.read_csv(SHARED / "data/tastes/collections.csv", infer_schema=False), []
    for name, films in labels.group_by("collection").agg("movieId").iter_rows():
        match = about.match(name.replace("-", " "))
        best = np.argsort(-match, kind="stable")[:n]
        shares.append(about.catalog.ids.gather(best[match[best] > 0]).is_in(films).sum() / n)
    return float(np.mean(shares))


def catalog(*files: str) -> Catalog:
    return matinee.read(FOLDER / "ratings.csv", items=[FOLDER / file for file in files]).items


if __name__ == "__main__":
    detailed = catalog("movies.csv", "details.csv")
    catalogs = {"Titles and genres": catalog("movies.csv"), "Details": detailed, "Embedded": with_embeddings(detailed)}
    print("| Catalog | Precision@10 |\n|---|---|")
    for label, items in catalogs.items():
        print(f"| {label} | {precision(About(items)):.2f} |")
