"""Learning the weights: those that would have put what people went on to like at the top of their lists."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints, Mask
from matinee.kernels import parallel
from matinee.kernels.blending import rank_loss
from matinee.kernels.top import Top, select
from matinee.models.base import TABLE_CELLS
from matinee.models.blend import views
from matinee.models.blend.replay import Round
from matinee.models.blend.signals import Signals
from matinee.stored import Stored

SHORTLIST, STRAYS = 168, 24
STAGES = (0.15, 0.45)  # Where the first round's queries are cut into stages. Each later round is one stage.
FEWEST_QUERIES = 50
BRIEF_WORTH = 0.5  # Of a query whose history was cut short, beside a real one.
# How hard the weights are drawn toward the defaults: by a constant, or by that plus this share of all the gains.
LOOSE, FIRM = 0.5, 0.01
PROOF = 0.025  # The share by which loose weights must beat firm ones on a later round.
KNOT_LIKENESS = 0.6  # How the weights for neighboring lengths are expected to correlate.
STEPS = 15
EAGERNESS, TOLERANCE = (0.5, 0.35, 0.2), 0.005  # The first of these that costs no more than this share is taken.


@dataclass(frozen=True, eq=False)
class Recipe(Stored, tag="recipe"):
    weights: Floats  # Cases by terms.
    eagerness: float = EAGERNESS[0]  # How far the priors are muted for a history of a few entries.
    queries: int = 0  # That it was learned from.


class Lessons(NamedTuple):
    """Queries whose shortlists hold something that was wanted."""

    values: Floats  # Queries by terms by candidates.
    gains: Floats  # Queries by candidates: what finding each is worth, or -1 for an empty slot.
    cases: Floats  # Queries by cases.
    lengths: Ints
    brief: Mask


def learn(replays: Iterable[tuple[Signals, Round]]) -> Recipe | None:
    """The recipe, or None if there is too little to learn from.

    Lists are won or lost at the top, so weights are fitted to shortlists. Whatever they then lift by mistake from
    further down shows in the next stage's shortlists, which they choose, and is set right (Ross et al. 2011).
    """
    parts: list[Lessons] = []
    weights = earlier = None
    for signals, replay in replays:
        shuffled, defaults = np.random.default_rng(0).permutation(len(replay.asked)), signals.default_weights
        cuts = [] if parts else [int(share * len(shuffled)) for share in STAGES]
        for queries in np.split(shuffled, cuts):
            if sum(len(part.gains) for part in parts) >= FEWEST_QUERIES:
                parts = [earlier := _joined(parts)]
                weights = _best_weights(earlier, defaults, 0.0, weights)
            parts += _lessons(signals, defaults if weights is None else weights, replay, queries)
    if sum(len(part.gains) for part in parts) < FEWEST_QUERIES:
        return None

    # Where the hits of the day decide, loose weights learn the quirks of a few films, which do not last.
    firmness, priors = 0.0, len(signals.priors)
    if replay.time is not None and earlier is not None and weights is not None:
        latest, firm = _joined(parts[1:] or parts), _best_weights(earlier, defaults, FIRM, weights)
        if _merit(latest, weights, priors) < (1 + PROOF) * _merit(latest, firm, priors):
            firmness, weights = FIRM, firm
    lessons = _joined(parts)
    weights = _best_weights(lessons, defaults, firmness, weights)
    # Replay likes to offer a beginner the hits, whatever they rated. Lean the other way as far as costs little.
    least = (1 - TOLERANCE) * _merit(lessons, weights, priors)
    eagerness = next((one for one in EAGERNESS if _merit(lessons, weights, priors, one) >= least), 0.0)
    return Recipe(weights, eagerness, len(lessons.gains))


def _joined(parts: list[Lessons]) -> Lessons:
    return Lessons(*map(np.concatenate, zip(*parts, strict=True)))


def _lessons(signals: Signals, weights: Floats, replay: Round, queries: Ints) -> list[Lessons]:
    """Work out every term for the best candidates by `weights`, and for a few strays from anywhere."""
    mix, known = signals.mix(weights), len(signals.usage.fans)
    allowed = np.arange(signals.size) < known
    # Neither a user with many queries nor a query with many answers should count for much more than another.
    askers = 2 * replay.users + replay.brief
    worth = np.where(replay.brief, BRIEF_WORTH, 1) / np.bincount(askers)[askers]
    worth /= np.sqrt(np.maximum(replay.wanted.lengths, 1))

    def work_out(block: slice) -> Lessons:
        some = queries[block]
        asked, seen, wanted = replay.asked[some].welcomed(), replay.seen[some], replay.wanted[some]
        table, top = signals.total(asked, mix), Top.blank(len(some), SHORTLIST)
        select(table, allowed, seen.indptr, seen.items, *top)
        np.put_along_axis(table, top.items, -np.inf, axis=1)
        strays = (known * np.random.default_rng(block.start).random((len(some), STRAYS)) ** 2).astype(np.int32)
        candidates = np.hstack([top.items, np.where(np.take_along_axis(table, strays, 1) > -np.inf, strays, -1)])
        table.fill(0)
        table[wanted.row_indices, wanted.items] = worth[some][wanted.row_indices]
        gains = np.where(candidates >= 0, np.take_along_axis(table, candidates, axis=1), np.float32(-1))
        useful = np.flatnonzero(gains.max(axis=1) > 0)
        asked, candidates = asked[useful], np.where(candidates >= 0, candidates, candidates[:, :1])[useful]
        values = np.stack(list(signals.each(asked, candidates)), axis=1)
        values -= values.mean(axis=2, keepdims=True)
        return Lessons(values, gains[useful], signals.cases(asked), asked.lengths, replay.brief[some[useful]])

    blocks = parallel.blocks(len(queries), int(np.clip(TABLE_CELLS // 2 // signals.size, 8, 128)))
    return parallel.run(work_out, blocks, "Replaying")


def _best_weights(lessons: Lessons, defaults: Floats, firmness: float, start: Floats | None) -> Floats:
    from scipy.optimize import minimize

    values, gains, cases = lessons[:3]
    chunks, slopes = parallel.blocks(len(gains), 512), np.empty(values.shape[:2], np.float32)
    moments = np.concatenate(parallel.run(lambda at: values[at] @ values[at].mT, chunks)) / np.float64(gains.shape[1])

    # The prior: a weight strays from its default the further, the less its term varies, and alike at near lengths.
    variances, knots, kinship = moments.mean(axis=0).diagonal(), np.arange(len(views.KNOTS)), np.eye(len(defaults))
    kinship[np.ix_(knots, knots)] = KNOT_LIKENESS ** np.abs(knots[:, None] - knots)
    ridge = LOOSE + firmness * np.maximum(gains, 0).sum()
    precision = ridge * np.kron(np.linalg.inv(kinship), np.diag(np.where(variances > 1e-10, variances, 1e6)))

    # Terms are strongly correlated, so the search runs in coordinates where the loss is roughly round.
    pairs = np.einsum("q,qk,ql->qkl", np.maximum(gains, 0).sum(axis=1), cases, cases)
    curvature = np.tensordot(pairs, moments, (0, 0)).transpose(0, 2, 1, 3).reshape(precision.shape)
    root = np.linalg.cholesky(curvature / 8 + precision).T
    basis = np.linalg.inv(root)

    def objective(point: Floats) -> tuple[float, Floats]:
        change = basis @ point
        weights = (cases @ (defaults + change.reshape(defaults.shape))).astype(np.float32)
        losses = parallel.run(lambda at: rank_loss(values[at], gains[at], weights[at], slopes[at]), chunks)
        pull = precision @ change
        return sum(losses) + float(change @ pull) / 2, basis.T @ ((cases.T @ slopes).ravel() + pull)

    first = np.zeros(len(root)) if start is None else root @ (start - defaults).ravel()
    best = minimize(objective, first, jac=True, method="L-BFGS-B", options={"maxiter": STEPS})
    fitted: Floats = defaults + (basis @ best.x).reshape(defaults.shape)
    return fitted.astype(np.float32)


def _merit(lessons: Lessons, weights: Floats, priors: int, eagerness: float = 0) -> float:
    """The discounted gain of the lists for whole histories. The last terms are the `priors`."""
    own = lessons.cases @ weights
    own[:, -priors:] *= views.heed(lessons.lengths, eagerness)[:, None]
    scores, gains = (own[:, None] @ lessons.values)[~lessons.brief, 0], lessons.gains[~lessons.brief]
    places, order = np.arange(gains.shape[1]), np.argsort(np.where(gains >= 0, -scores, np.inf), kind="stable")
    found = np.take_along_axis(np.maximum(gains, 0), order, axis=1).sum(axis=0)
    return float(found @ (np.exp(-places / 15) / np.log2(places + 2)))
