"""Cold start: an unrated item leans on its content neighbors, and a new user on people with the same attributes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.dataset import Dataset
from matinee.data.features import Features
from matinee.data.feedback import Feedback
from matinee.data.histories import Histories
from matinee.kernels import parallel
from matinee.kernels.blending import add_products
from matinee.kernels.top import Top, select
from matinee.models.blend.terms import Signals
from matinee.stored import Stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# An item's content neighbors, the next best matches that they must stand out from, and of how many.
NEIGHBORS, CROWD, LENDERS = 8, 40, 4000
MOST_BORROWED, HALF_TRUST = 0.9, 0.05
GROUPS, FEWEST_MEMBERS = 128, 10  # The most attribute values that get a taste, and the users that one needs.
GROUP_SHRINK = 10  # Likes that are added to both what a group gave an item and what anyone would have.


def content_neighbors(signals: Signals) -> "csr_array":
    """A row for each unrated item: the share of its score that it takes from each of the rated items most like it.

    They count by how far they stand out from a crowd of other matches. So a sequel, with the same title, director and
    cast, takes nearly all of its score from its series, and a film known only as a drama takes nothing from the best
    of dramas.
    """
    features, known = signals.features, len(signals.popularity)
    lenders = np.ones(min(known, LENDERS), np.bool_)
    crowd = max(1, min(CROWD, len(lenders) // 4))

    def search(block: slice) -> Top:
        items = np.arange(known + block.start, known + block.stop, dtype=np.int32)
        alone = Histories(np.arange(len(items) + 1), items, signals.size, Feedback())
        table, top = np.zeros((len(items), len(lenders)), np.float32), Top.blank(len(items), crowd + 1)
        features.add_matches(table, alone, np.ones(len(items), np.float32))
        select(table, lenders, np.zeros(len(items) + 1, np.int64), items, *top)
        matches = np.maximum(top.scores, 0) / np.maximum(features.matrix[items].power(2).sum(axis=1), 1)[:, None]
        leads = (matches - matches[:, -1:])[:, :NEIGHBORS]
        trust = MOST_BORROWED * leads[:, :1] / (leads[:, :1] + HALF_TRUST)
        shares = trust * leads**2 / np.maximum((leads**2).sum(axis=1, keepdims=True), 1e-12)
        return Top(np.where(shares > 0.01, top.items[:, :NEIGHBORS], np.int32(-1)), shares)

    found = parallel.run(search, parallel.blocks(signals.size - known, 256))
    return Top.stack(found or [Top.blank(0, NEIGHBORS)]).into_matrix(known)


@dataclass(frozen=True, eq=False)
class Audiences(Stored, tag="audiences"):
    """How much more than others the users with each attribute value like each popular item, as a logarithm."""

    members: "csr_array"  # (users, values).
    lifts: Floats  # (values, items).

    @classmethod
    def fit(cls, data: Dataset, head: int) -> "Audiences | None":
        people = Features.fit(data.users)
        sizes = np.diff(people.postings.indptr)
        largest = np.argsort(-sizes, kind="stable")[:GROUPS]
        if not len(groups := largest[sizes[largest] >= FEWEST_MEMBERS]):
            return None
        members = people.matrix[:, groups]
        members.data = np.maximum(members.data, 0)

        def count(chunk: slice) -> Floats:
            part = data.histories[chunk]
            likes = part.matrix(np.clip(part.strength, 0, 1) * part.welcome)[:, :head]
            return np.vstack([(members[chunk].T @ likes).toarray(), likes.sum(axis=0)])

        counts = np.sum(parallel.run(count, parallel.balanced(data.histories.indptr, 1 << 22)), axis=0)
        given, overall = counts[:-1], counts[-1] / max(counts[-1].sum(), 1)
        expected = given.sum(axis=1, keepdims=True) * overall
        return cls(members, np.log((given + GROUP_SHRINK) / (expected + GROUP_SHRINK)).astype(np.float32))

    def add_to(self, table: Floats, rows: Ints, weights: Floats) -> None:
        """Add to each row of `table` the tastes of the user in `rows`, or none for -1."""
        scales = np.where(rows >= 0, weights, 0).astype(np.float32)
        add_products(table, self.members[np.maximum(rows, 0)].toarray() * scales[:, None], self.lifts)

    def is_sound(self) -> bool:
        return self.lifts.ndim == 2 and len(self.lifts) == self.members.shape[1]
