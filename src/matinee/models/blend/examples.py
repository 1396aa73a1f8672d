"""Training examples for learning to rank: the value of every term for a shortlist of candidates a query."""

from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.kernels import parallel
from matinee.kernels.top import Top, select
from matinee.models.base import TABLE_CELLS
from matinee.models.blend.replay import Queries
from matinee.models.blend.terms import Signals, Term

SHORTLIST, NEGATIVES = 168, 24  # The best candidates by the weights so far, and sampled ones from anywhere.
KNOTS = (0, 1, 8, 64, 512)  # Lengths of history that get weights of their own. Between two, weights are interpolated.
MIDDLING = 8  # The length at which the corrections for short and for long histories of obscure items count alike.
LENGTHS = np.arange(KNOTS[-1] + 1)
# Shape (lengths, cases): the share of each case's weights that a history takes, the last two times its obscurity.
SHARES = np.column_stack(
    [np.interp(np.log1p(LENGTHS), np.log1p(KNOTS), knot) for knot in np.eye(len(KNOTS))]
    + [MIDDLING / (MIDDLING + LENGTHS), LENGTHS / (MIDDLING + LENGTHS)]
).astype(np.float32)


class Examples(NamedTuple):
    """Queries whose shortlists hold something that was wanted."""

    values: Floats  # (queries, terms, candidates).
    gains: Floats  # (queries, candidates): what finding each is worth, or -1 for an empty slot.
    cases: Floats  # (queries, cases).
    lengths: Ints
    brief: Mask

    @classmethod
    def joined(cls, parts: list["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def examples_of(signals: Signals, terms: list[Term], weights: Floats, queries: Queries, which: Ints) -> list[Examples]:
    """Those for some of the queries, shortlisted by `weights` of shape (cases, terms)."""
    known, worth = len(signals.popularity), queries.worth
    allowed, answers = np.arange(signals.size) < known, queries.wanted
    # A query with many answers should not count for much more than another.
    worth /= np.sqrt(np.maximum(np.bincount(answers.row_indices, answers.amounts, len(answers)), 1))

    def work_out(block: slice) -> Examples:
        some = which[block]
        asked, seen, wanted = queries.asked[some].welcomed(), queries.seen[some], answers[some]
        cases = SHARES.take(asked.lengths, axis=0, mode="clip")
        cases[:, len(KNOTS) :] *= signals.obscurity(asked)[:, None]
        table, top = signals.total(asked, signals.mix(terms, cases @ weights)), Top.blank(len(some), SHORTLIST)
        select(table, allowed, seen.indptr, seen.items, *top)
        np.put_along_axis(table, top.items, -np.inf, axis=1)
        sampled = (known * np.random.default_rng(block.start).random((len(some), NEGATIVES)) ** 2).astype(np.int32)
        candidates = np.hstack([top.items, np.where(np.take_along_axis(table, sampled, 1) > -np.inf, sampled, -1)])
        np.put_along_axis(table, candidates, 0, axis=1)
        table[wanted.row_indices, wanted.items] = worth[some][wanted.row_indices] * wanted.column("amounts")
        gains = np.where(candidates >= 0, np.take_along_axis(table, candidates, axis=1), np.float32(-1))
        useful = np.flatnonzero(gains.max(axis=1) > 0)
        asked, candidates = asked[useful], np.where(candidates >= 0, candidates, candidates[:, :1])[useful]
        values = signals.each(terms, asked, np.maximum(candidates, 0))
        values -= values.mean(axis=2, keepdims=True)
        return Examples(values, gains[useful], cases[useful], asked.lengths, queries.brief[some[useful]])

    blocks = parallel.blocks(len(which), int(np.clip(TABLE_CELLS // 2 // signals.size, 8, 128)))
    return parallel.run(work_out, blocks, "Replaying")


def merit(examples: Examples, weights: Floats) -> float:
    """The discounted gain of the lists for whole histories, by weights of shape (queries, terms)."""
    scores, gains = (weights[:, None] @ examples.values)[~examples.brief, 0], examples.gains[~examples.brief]
    places, order = np.arange(gains.shape[1]), np.argsort(np.where(gains >= 0, -scores, np.inf), kind="stable")
    found = np.take_along_axis(np.maximum(gains, 0), order, axis=1).sum(axis=0)
    return float(found @ (np.exp(-places / 15) / np.log2(places + 2)))
