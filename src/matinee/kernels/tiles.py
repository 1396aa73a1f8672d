"""Scoring vectors against every item, `vector · factors[item] + offset[item]`, a tile of items at a time."""

from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.kernels.jit import inline, kernel
from matinee.kernels.top import Top, finish, offer_run
from matinee.kernels.vectors import LANES, load, padded, store

TILE = 4 * LANES  # Also the bits in a word, which marks the items of a tile that a list skips.
GROUP = 64  # Vectors that take turns on a tile while it is in the nearest cache.
SLACK = 1.001  # Keeps a bound above any rounding of the scores under it.


class Tiles(NamedTuple):
    """Item factors laid out for scoring.

    The last tile is blank. It stands for the items past the known ones, and for every item if the vector is zero.
    """

    table: Floats  # For each tile, a row of its items' offsets and then a row for each factor.
    bounds: Floats  # For each tile, its largest norm and offset, and then the largest of both from there on.

    @classmethod
    def of(cls, factors: Floats, offsets: Floats | float, blank: float) -> "Tiles":
        count, depth = -(-len(factors) // TILE) + 1, factors.shape[1] + 1
        rows = np.zeros((count * TILE, depth), np.float32)
        rows[:, 0] = blank
        rows[: len(factors), 0], rows[: len(factors), 1:] = offsets, factors
        table = padded(count * depth, TILE)
        table.reshape(count, depth, TILE)[:] = rows.reshape(count, TILE, depth).transpose(0, 2, 1)
        norms = np.sqrt(np.einsum("if,if->i", rows[:, 1:], rows[:, 1:]))
        bounds = np.stack([norms, np.maximum(rows[:, 0], 0)], axis=1).reshape(count, TILE, 2).max(axis=1) * SLACK
        return cls(table, np.hstack([bounds, np.maximum.accumulate(bounds[::-1])[::-1]]))

    def score(self, vectors: Floats, n_items: int) -> Floats:
        scores = np.empty((len(vectors), n_items), np.float32)
        _score(vectors, *self, scores)
        return scores

    def top(self, vectors: Floats, n: int, allowed: Mask, indptr: Ints, skipped: Ints) -> Top:
        """Exactly what `select` finds in `score`, usually from a small part of the tiles."""
        top = Top.blank(len(vectors), n)
        _top(vectors, *self, allowed, indptr, skipped, *top)
        return top


@kernel
def _norms(vectors: Floats) -> Floats:
    norms = np.empty(len(vectors), np.float32)
    for row in range(len(vectors)):
        square = 0.0
        for factor in range(vectors.shape[1]):
            square += np.float64(vectors[row, factor]) * vectors[row, factor]
        norms[row] = np.sqrt(square)
    return norms


@inline
def _tile(first: int, norm: float, bounds: Floats) -> int:
    return min(first // TILE, len(bounds) - 1) if norm > 0 else len(bounds) - 1


@kernel
def _score_tile(line: Floats, vectors: Floats, row: int, table: Floats, tile: int) -> None:
    first = tile * (vectors.shape[1] + 1)
    a, b = load(table, first, 0), load(table, first, LANES)
    c, d = load(table, first, 2 * LANES), load(table, first, 3 * LANES)
    for factor in range(vectors.shape[1]):
        x, at = vectors[row, factor], first + 1 + factor
        a += load(table, at, 0) * x
        b += load(table, at, LANES) * x
        c += load(table, at, 2 * LANES) * x
        d += load(table, at, 3 * LANES) * x
    store(line, 0, 0, a)
    store(line, 0, LANES, b)
    store(line, 0, 2 * LANES, c)
    store(line, 0, 3 * LANES, d)


@kernel
def _score(vectors: Floats, table: Floats, bounds: Floats, scores: Floats) -> None:
    line, norms = padded(1, TILE), _norms(vectors)
    for first in range(0, scores.shape[1], TILE):
        for row in range(len(vectors)):
            _score_tile(line, vectors, row, table, _tile(first, norms[row], bounds))
            for at in range(min(TILE, scores.shape[1] - first)):
                scores[row, np.uint64(first + at)] = line[0, at]


@kernel
def _top(
    vectors: Floats, table: Floats, bounds: Floats,
    allowed: Mask, indptr: Ints, skipped: Ints, items: Ints, scores: Floats,
) -> None:  # fmt: skip
    line, norms = padded(1, TILE), _norms(vectors)
    for start in range(0, len(vectors), GROUP):
        stop = min(start + GROUP, len(vectors))
        skips = np.zeros((stop - start, len(allowed) // TILE + 1), np.int64)
        for row in range(start, stop):
            for at in range(indptr[row], indptr[row + 1]):
                skips[row - start, skipped[at] // TILE] |= 1 << skipped[at] % TILE
        for first in range(0, len(allowed), TILE):
            busy = False
            for row in range(start, stop):
                tile, floor = _tile(first, norms[row], bounds), scores[row, 0]
                # By Cauchy-Schwarz no item scores more than its bound, and rare items have short vectors.
                busy |= norms[row] * bounds[tile, 2] + bounds[tile, 3] > floor
                if norms[row] * bounds[tile, 0] + bounds[tile, 1] <= floor:
                    continue
                skip, better = skips[row - start, first // TILE], np.int32(0)
                _score_tile(line, vectors, row, table, tile)
                for at in range(TILE):
                    better += np.int32(line[0, at] > floor)
                if better:
                    for at in range(TILE):
                        line[0, at] = -np.inf if skip >> at & 1 else line[0, at]
                    offer_run(items[row], scores[row], line[0, : len(allowed) - first], first, allowed)
            if not busy:
                break
        for row in range(start, stop):
            finish(items[row], scores[row])
