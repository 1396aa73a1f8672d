"""Learning to rank: the weights that would have put what people went on to like at the top of their lists."""

from dataclasses import dataclass, field

import numpy as np

from matinee.arrays import Floats, Mask
from matinee.kernels import parallel
from matinee.kernels.blending import rank_loss
from matinee.models.blend.examples import KNOTS, LENGTHS, SHARES, Examples, examples_of, merit
from matinee.models.blend.replay import Round
from matinee.models.blend.terms import LEVEL, PRIOR, Signals, Term
from matinee.stored import Stored

STAGES = (0.15, 0.45)  # Where the first round's queries are cut into stages. Each later round is one stage.
FEWEST_QUERIES = 50
# How hard the weights are drawn toward the defaults: by a constant, or by that plus this share of all the gains.
LOOSE, FIRM = 0.5, 0.01
PROOF = 0.025  # The share by which loose weights must beat firm ones on a later round.
KNOT_LIKENESS = 0.6  # How the weights for neighboring lengths are expected to correlate.
STEPS = 15
# Beginners mostly go on to the hits, but someone who has named a few items expects to see them answered. So their
# weights lean toward the taste weights, by the first of these shares that costs replay no more than the tolerance.
LEANS, TOLERANCE = (0.5, 0.35, 0.2), 0.005
BEGINNERS = np.interp(LENGTHS, [0, 1, 3, 8], [0, 1, 1, 0]).astype(np.float32)
TOP_SCORE, LEVELED = 10, 1000  # The score by priors alone of the best among so many of the first items.


@dataclass(frozen=True, eq=False)
class RankerWeights(Stored, tag="ranker-weights"):
    """By source and view, a table of shape (lengths, 2): the weight, and what a history's obscurity adds to it."""

    tables: dict[str, dict[str, Floats]]
    queries: int = 0  # That they were learned from.

    @classmethod
    def of(cls, terms: list[Term], table: Floats, queries: int) -> "RankerWeights":
        """From a table of shape (lengths, 2, terms)."""
        tables: dict[str, dict[str, Floats]] = {}
        for at, (source, view) in enumerate(terms):
            tables.setdefault(source, {})[view] = table[..., at].astype(np.float32)
        return cls(tables, queries)

    @property
    def terms(self) -> list[Term]:
        return [Term(source, view) for source, tables in self.tables.items() for view in tables]

    @property
    def table(self) -> Floats:
        """Shape (lengths, 2, terms)."""
        return np.stack([self.tables[source][view] for source, view in self.terms], axis=2)

    def is_sound(self) -> bool:
        return self.table.shape[:2] == (len(LENGTHS), 2)


@dataclass
class Learner:
    """Takes in the rounds of a replay, the earliest first. Weights here have shape (cases, terms).

    Lists are won or lost at the top, so weights are fitted to shortlists. Whatever they then lift by mistake from
    further down shows in the next stage's shortlists, which they choose, and is set right (Ross et al. 2011).
    """

    terms: list[Term]
    defaults: Floats
    is_free: Mask  # The other terms are there only for beginners to lean on, and would slow every list.
    parts: list[Examples] = field(default_factory=list)
    weights: Floats | None = None  # Fitted on `parts[0]`, which joins all stages but the latest.
    is_timed: bool = False

    @classmethod
    def starting_from(cls, free: dict[Term, float], leaned_on: list[Term]) -> "Learner":
        """By default, obscurity mutes the priors."""
        defaults = free | {term: 0.0 for term in leaned_on if term not in free}
        weights = np.zeros((SHARES.shape[1], len(defaults)), np.float32)
        weights[: len(KNOTS)] = list(defaults.values())
        weights[len(KNOTS) :] = -weights[0] / 2 * [term.view == PRIOR for term in defaults]
        return cls(list(defaults), weights, np.arange(len(defaults)) < len(free))

    @property
    def _count(self) -> int:
        return sum(len(part.gains) for part in self.parts)

    def add(self, signals: Signals, replay: Round) -> None:
        self.is_timed = replay.time is not None
        shuffled = np.random.default_rng(0).permutation(len(replay.queries.users))
        for stage in np.split(shuffled, [] if self.parts else [int(share * len(shuffled)) for share in STAGES]):
            if self._count >= FEWEST_QUERIES:
                self.parts = [Examples.joined(self.parts)]
                self.weights = best_weights(self.parts[0], self.defaults, 0.0, self.weights, self.is_free)
            current = self.defaults if self.weights is None else self.weights
            self.parts += examples_of(signals, self.terms, current, replay.queries, stage)

    def finish(self, signals: Signals, taste: Floats) -> RankerWeights:
        """The weights for the signals of the whole log. `taste` has shape (terms,)."""
        if self._count < FEWEST_QUERIES:
            return self._by_length(signals, self.defaults, taste, LEANS[0], 0)
        # Where the hits of the day decide, loose weights learn the quirks of a few films, which do not last.
        firmness, weights = 0.0, self.weights
        if self.is_timed and weights is not None:
            latest = self.parts[1:] or self.parts
            firm = best_weights(self.parts[0], self.defaults, FIRM, weights, self.is_free)
            by_loose, by_firm = (sum(merit(part, part.cases @ one) for part in latest) for one in (weights, firm))
            if by_loose < (1 + PROOF) * by_firm:
                firmness, weights = FIRM, firm
        examples = Examples.joined(self.parts)
        weights = best_weights(examples, self.defaults, firmness, weights, self.is_free)
        own, beginners = examples.cases @ weights, BEGINNERS.take(examples.lengths, mode="clip")[:, None]
        least = (1 - TOLERANCE) * merit(examples, own)
        lean = next((one for one in LEANS if merit(examples, own + one * beginners * (taste - own)) >= least), 0.0)
        return self._by_length(signals, weights, taste, lean, len(examples.gains))

    def _by_length(self, signals: Signals, weights: Floats, taste: Floats, lean: float, queries: int) -> RankerWeights:
        knots, leans = len(KNOTS), lean * BEGINNERS[:, None]
        plain = (1 - leans) * (SHARES[:, :knots] @ weights[:knots]) + leans * taste
        obscure = (1 - leans) * (SHARES[:, knots:] @ weights[knots:])
        peaks = (signals.mix(self.terms, plain).priors @ signals.priors[:, :LEVELED]).max(axis=1)
        table = np.dstack([np.stack([plain, obscure], axis=1), np.column_stack([TOP_SCORE - peaks, 0 * peaks])])
        return RankerWeights.of([*self.terms, Term(LEVEL, PRIOR)], table, queries)


def best_weights(
    examples: Examples, defaults: Floats, firmness: float, start: Floats | None, is_free: Mask | bool = True
) -> Floats:
    """Minimize `rank_loss` under a Gaussian prior around the defaults. Terms that are not free keep theirs."""
    from scipy.optimize import minimize

    values, gains, cases = examples[:3]
    chunks, slopes = parallel.blocks(len(gains), 512), np.empty(values.shape[:2], np.float32)
    moments = np.concatenate(parallel.run(lambda at: values[at] @ values[at].mT, chunks)) / np.float32(gains.shape[1])

    # A weight strays from its default the further, the less its term varies, and alike at near lengths.
    variances, knots = moments.mean(axis=0, dtype=float).diagonal(), np.arange(len(KNOTS))
    correlations = np.eye(len(defaults))
    correlations[np.ix_(knots, knots)] = KNOT_LIKENESS ** np.abs(knots[:, None] - knots)
    ridge = LOOSE + firmness * np.maximum(gains, 0).sum()
    precision = ridge * np.kron(
        np.linalg.inv(correlations), np.diag(np.where(is_free & (variances > 1e-10), variances, 1e6))
    )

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
    fitted: Floats = defaults + (basis @ best.x).reshape(defaults.shape) * is_free
    return fitted.astype(np.float32)
