"""What goes with a cart, on held-out baskets, beside plain co-occurrence: the figures in docs/repeats.md.

python -m benchmarks.cart_quality

Each Ta-Feng customer's last basket is held out. A random part of it is the cart, and the rest is to be found.
"""

import numpy as np
import polars as pl
import scipy.sparse as sp

import matinee
from benchmarks.harness import SHARED

N, CARTS = 10, 5000


def tafeng():
    """The earlier and the last baskets. The data has no dates, so baskets are put a day apart."""
    log = pl.read_parquet(SHARED / "data/sequences/tafeng.parquet").cast({"user": pl.String, "item": pl.String})
    left = (pl.col("step").max().over("user") - pl.col("step")).cast(pl.Int64)
    log = log.select(
        "user", "item", order_id=pl.format("{}-{}", "user", "step"), timestamp=1_600_000_000 - 86_400 * left
    )
    is_last = pl.col("timestamp") == pl.col("timestamp").max()
    return log.filter(~is_last), log.filter(is_last)


def questions(held_out, known):
    """Triples of a user, a cart of up to half of their basket, and the rest."""
    rng = np.random.default_rng(0)
    baskets = held_out.filter(pl.col("item").is_in(known)).group_by("user", maintain_order=True).agg("item").rows()
    baskets = [(user, rng.permutation(items).tolist()) for user, items in baskets if len(items) > 1]
    for at in rng.permutation(len(baskets))[:CARTS]:
        user, items = baskets[at]
        size = rng.integers(1, len(items) // 2 + 1)
        yield user, items[:size], set(items[size:])


def co_occurrence(train, *, cosine):
    """Rank by the baskets shared with each item of the cart, summed; or by their cosines."""
    items = train["item"].unique().sort().to_list()
    column = {item: at for at, item in enumerate(items)}
    places = train["order_id"].rank("dense").to_numpy() - 1, train["item"].replace_strict(column).to_numpy()
    baskets = sp.csr_array((np.ones(len(train), np.float32), places))
    sold = baskets.sum(axis=0)
    if cosine:
        baskets = baskets @ sp.diags_array(sold**-0.5)
    together = (baskets.T @ baskets).tocsr()

    def rank(user, cart):
        cart = [column[item] for item in cart]
        scores = together[cart].sum(axis=0) + 1e-9 * sold
        scores[cart] = -1
        return [items[at] for at in np.argsort(-scores)[:N]]

    return rank


def compare(train, held_out, rankers):
    sellers = train["item"].value_counts().sort("count", "item", descending=True)["item"]
    asked, best_sellers = list(questions(held_out, sellers.implode())), set(sellers[:10])
    discounts = 1 / np.log2(np.arange(2, N + 2))
    print("| | NDCG@10 | Recall@10 | Lists with a top-ten seller | Places that they take |\n|---|---|---|---|---|")
    for name, rank in rankers.items():
        figures = []
        for user, cart, rest in asked:
            listed = rank(user, cart)
            hits, sold = np.array([item in rest for item in listed]), len(best_sellers.intersection(listed))
            figures.append(
                (hits @ discounts / discounts[: len(rest)].sum(), hits.sum() / len(rest), sold > 0, sold / N)
            )
        print("| {} | {:.4f} | {:.4f} | {:.0%} | {:.0%} |".format(name, *np.mean(figures, axis=0)))


def main():
    train, held_out = tafeng()
    rec = matinee.fit(matinee.read(train))
    rankers = {
        "`cart=` with `user=`": lambda user, cart: rec.recommend(user, N, cart=cart)["item"].to_list(),
        "`cart=` alone": lambda user, cart: rec.recommend(n=N, cart=cart)["item"].to_list(),
        "Co-occurrence, counted": co_occurrence(train, cosine=False),
        "Co-occurrence, cosine": co_occurrence(train, cosine=True),
    }
    compare(train, held_out, rankers)


if __name__ == "__main__":
    main()
