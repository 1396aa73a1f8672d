"""Learning the weights: those that would have put what people went on to like at the top of their lists."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.kernels import parallel
from matinee.kernels.blending import rank_loss
from matinee.kernels.top import Top, select
from matinee.models.base import TABLE_CELLS
from matinee.models.blend import views
from matinee.models.blend.replay import Round
from matinee.models.blend.signals import Signals

SHORTLIST, STRAYS = 168, 24
STAGES = (0.15, 0.45)
FEWEST_QUERIES = 50
RIDGE = 1.0
CAP, OFFSET = 4.0, 1.0
KNOT_LIKENESS = 0.6  # How the weights at neighboring knots are expected to correlate.
STEPS = 50


class Lessons(NamedTuple):
    """Queries whose shortlists hold something that was wanted."""

    signals: Floats  # Queries by terms by candidates.
    gains: Floats  # Queries by candidates: what finding each is worth, or -1 for an empty slot.
    shares: Floats  # Queries by knots.


def learn(replays: Iterable[tuple[Signals, Round]]) -> tuple[Floats | None, int]:
    """Weights by knot and term, or None if there is too little to learn from; and the number of queries used.

    Lists are won or lost at the top, so weights are fitted to shortlists. Whatever they then lift by mistake from
    further down shows in the next stage's shortlists, which they choose, and is set right (Ross et al. 2011).
    """
    parts: list[Lessons] = []
    weights = None
    for signals, replay in replays:
        shuffled, defaults = np.random.default_rng(0).permutation(len(replay.asked)), signals.default_weights
        cuts = [] if parts else [int(share * len(shuffled)) for share in STAGES]
        for queries in np.split(shuffled, cuts):
            parts += _lessons(signals, defaults if weights is None else weights, replay, queries)
            if sum(len(part.gains) for part in parts) >= FEWEST_QUERIES:
                parts = [Lessons(*map(np.concatenate, zip(*parts, strict=True)))]
                weights = _best_weights(parts[0], defaults, defaults if weights is None else weights)
    return weights, 0 if weights is None else len(parts[0].gains)


def _lessons(signals: Signals, weights: Floats, replay: Round, queries: Ints) -> list[Lessons]:
    """Work out every term for the best candidates by `weights`, and for a few strays from anywhere."""
    mix, known = signals.mix(weights), len(signals.usage.fans)
    allowed = np.arange(signals.size) < known
    # Neither a user with many queries nor a query with many answers should count for much more than another.
    worth = (np.bincount(replay.users)[replay.users] * np.sqrt(np.maximum(replay.wanted.lengths, 1))) ** -1.0

    def work_out(block: slice) -> Lessons:
        some = queries[block]
        asked, seen, wanted = views.welcomed(replay.asked[some]), replay.seen[some], replay.wanted[some]
        table, top = signals.total(asked, mix), Top.blank(len(some), SHORTLIST)
        select(table, allowed, seen.indptr, seen.items, *top)
        np.put_along_axis(table, top.items, -np.inf, axis=1)
        strays = (known * np.random.default_rng(block.start).random((len(some), STRAYS)) ** 2).astype(np.int32)
        candidates = np.hstack([top.items, np.where(np.take_along_axis(table, strays, 1) > -np.inf, strays, -1)])
        table.fill(0)
        table[wanted.owners, wanted.items] = worth[some][wanted.owners]
        gains = np.where(candidates >= 0, np.take_along_axis(table, candidates, axis=1), np.float32(-1))
        useful = np.flatnonzero(gains.max(axis=1) > 0)
        candidates = np.where(candidates >= 0, candidates, candidates[:, :1])[useful]
        values = np.stack(list(signals.each(asked[useful], candidates)), axis=1)
        values -= values.mean(axis=2, keepdims=True)
        return Lessons(values, gains[useful], views.knot_shares(asked.lengths[useful]))

    blocks = parallel.blocks(len(queries), int(np.clip(TABLE_CELLS // 4 // signals.size, 8, 128)))
    return parallel.run(work_out, blocks, "Replaying")


def _best_weights(lessons: Lessons, defaults: Floats, start: Floats) -> Floats:
    from scipy.optimize import minimize

    values, gains, shares = lessons
    count = len(gains)
    chunks, slopes = parallel.blocks(count, 512), np.empty(values.shape[:2], np.float32)

    # The prior: weights stray from the defaults in step with how little their term varies, and alike at near knots.
    moments = (values @ values.mT).astype(np.float64) / values.shape[2]
    variances = moments.mean(axis=0).diagonal()
    knots = np.arange(len(defaults))
    closeness = np.linalg.inv(KNOT_LIKENESS ** np.abs(knots[:, None] - knots))
    precision = RIDGE * np.kron(closeness, np.diag(np.where(variances > 1e-10, variances, 1e6)))

    # Terms are strongly correlated, so the search runs in coordinates where the loss is roughly round.
    pairs = np.einsum("q,qk,ql->qkl", np.maximum(gains, 0).sum(axis=1), shares, shares)
    curvature = np.tensordot(pairs, moments, (0, 0)).transpose(0, 2, 1, 3).reshape(precision.shape)
    basis = np.linalg.inv(np.linalg.cholesky(curvature / 2 + precision)).T

    def objective(point: Floats) -> tuple[float, Floats]:
        change = basis @ point
        weights = (shares @ (defaults + change.reshape(defaults.shape))).astype(np.float32)
        losses = parallel.run(lambda at: rank_loss(values[at], gains[at], weights[at], CAP, OFFSET, slopes[at]), chunks)
        pull = precision @ change
        return sum(losses) + change @ pull / 2, basis.T @ ((shares.T @ slopes).ravel() + pull)

    best = minimize(
        objective,
        np.linalg.solve(basis, (start - defaults).ravel()),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": STEPS, "ftol": 1e-5},
    )
    return (defaults + (basis @ best.x).reshape(defaults.shape)).astype(np.float32)
