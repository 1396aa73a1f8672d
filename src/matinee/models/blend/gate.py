"""Telling a statement of taste from the start of an ordinary history.

A site shows its beginners the hits, so replay teaches that a short history is followed by hits. Someone who names a
few favorites wants more like those. A classifier learns the difference between the log's own short histories and
coherent sets of its users' likes, and the gate opens as wide as those ordinary histories can afford.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.histories import Histories
from matinee.models.blend.likeness import Likeness
from matinee.models.blend.replay import SHORT, Round
from matinee.stored import Stored

EXAMPLES, FEWEST_EXAMPLES = 1500, 20  # The most coherent sets from one round, and the fewest of either kind in all.
POOL, NOISE = 128, 0.5  # The likes that a coherent set is picked from, and the spreads of noise in picking.
FOND, RARE = 1.5, 2.0  # The spreads that a star, and an e-fold lack of popularity, are worth in picking.
RIDGE = 0.002
RAMP = 1.0  # The log odds over which the gate goes from shut to open.
BUDGET = 0.004  # The mean, over ordinary queries, of the square of the opening: about the share of accuracy lost.


@dataclass(frozen=True, eq=False)
class Gate(Stored, tag="taste-gate"):
    weights: dict[str, float]  # By the name of a feature.
    bias: float

    def opening(self, histories: Histories, likeness: Likeness) -> Floats:
        """Shape (histories,), from 0 to 1, for histories of 1 to `SHORT` welcome entries."""
        features = features_of(histories, likeness)
        return _opening(np.array([*self.weights.values()]) @ [features[name] for name in self.weights] + self.bias)


def _opening(log_odds: Floats) -> Floats:
    return (log_odds / RAMP).clip(0, 1)


def features_of(histories: Histories, likeness: Likeness) -> dict[str, Floats]:
    """What speaks for a statement of taste: entries that are loved, that are not the hits, and that share a theme.

    The hits share their users, so only the catalog can show a theme.
    """
    lengths, rows = histories.lengths, histories.row_indices
    slots = histories.indptr[rows, None] + np.arange(lengths.max())
    is_other = (slots < histories.indptr[rows + 1, None]) & (slots != np.arange(len(rows))[:, None])
    pairs = np.arcsinh(likeness.by_content.pairs(histories.items, histories.items.take(slots, mode="clip")) / 4)
    columns = {
        "strength": np.minimum(histories.strength, 2),
        "rarity": likeness.signals.rarity[histories.items],
        "coherence": pairs.sum(axis=1, where=is_other) / np.maximum(lengths - 1, 1)[rows],
        "nearest": pairs.max(axis=1, where=is_other, initial=0),
    }
    means = np.add.reduceat(np.stack(list(columns.values())), histories.indptr[:-1], axis=1) / lengths
    features, size = dict(zip(columns, means, strict=True)), np.log(lengths)
    # A mean over more entries is stronger evidence.
    return features | {f"{name} by length": mean * size for name, mean in features.items()} | {"length": size}


@dataclass
class GateLearner:
    ordinary: list[dict[str, Floats]] = field(default_factory=list)
    stated: list[dict[str, Floats]] = field(default_factory=list)
    worth: Floats = field(default_factory=lambda: np.zeros(SHORT + 2))  # Of the log's own queries, by length.

    def add(self, likeness: Likeness, replay: Round) -> None:
        queries, beginnings = replay.queries, replay.beginnings.welcomed()
        lengths = np.minimum(queries.asked.welcomed().lengths, SHORT + 1)
        self.worth += np.bincount(lengths, queries.worth * ~queries.brief, SHORT + 2)
        if beginnings.lengths.any() and len(coherent := coherent_sets(replay.hidden, likeness)):
            self.ordinary.append(features_of(beginnings[np.flatnonzero(beginnings.lengths)], likeness))
            self.stated.append(features_of(coherent, likeness))

    def finish(self) -> Gate | None:
        """None if there is too little to learn from."""
        sizes = [sum(len(part["length"]) for part in kind) for kind in (self.ordinary, self.stated)]
        if min(sizes) < FEWEST_EXAMPLES:
            return None
        rows = np.hstack([np.stack(list(part.values())) for part in self.ordinary + self.stated]).T
        weights = _logistic(rows, np.repeat([0, 1], sizes), np.repeat(0.5 / np.array(sizes), sizes))
        scores = rows[: sizes[0]] @ weights[:-1]
        lengths = np.rint(np.exp(np.concatenate([part["length"] for part in self.ordinary]))).astype(np.int64)
        worth = self.worth[lengths] / np.bincount(lengths)[lengths] / self.worth.sum()
        biases = weights[-1] + np.linspace(RAMP / 2, -12 * RAMP, 101)
        affordable = (bias for bias in biases if worth @ _opening(scores + bias) ** 2 <= BUDGET)
        return Gate(dict(zip(self.stated[0], weights[:-1].tolist(), strict=True)), float(next(affordable, biases[-1])))


def coherent_sets(likes: Histories, likeness: Likeness) -> Histories:
    """Sets of 1 to 10 likes of one user: a seed, drawn against popularity (Steck 2011), and those nearest to it.

    Every third set is joined to the next, for a person with two tastes.
    """
    rng, popularity = np.random.default_rng(0), likeness.signals.popularity
    odds = (likes.lengths[likes.row_indices] > 2) / (popularity[likes.items] + 1.0)
    if not odds.any():
        return likes[:0]
    seeds = rng.choice(len(odds), min(EXAMPLES, int(np.count_nonzero(odds))), p=odds / odds.sum())
    users = likes.row_indices[seeds]
    starts, lengths = likes.indptr[users, None], likes.lengths[users, None]
    steps = np.arange(POOL) * np.maximum(lengths // POOL, 1)
    entries = (starts + (seeds[:, None] - starts + steps) % lengths).astype(np.int64)  # The seed comes first.
    nearness = likeness.pairs(likes.items[seeds], likes.items[entries]) + NOISE * rng.gumbel(size=entries.shape)
    nearness += FOND * likes.strength[entries] - RARE * likeness.signals.prior("popularity")[likes.items[entries]]
    nearness[:, 0], nearness[steps >= lengths] = np.inf, -np.inf
    sizes: Ints = np.minimum(rng.integers(1, 11, len(seeds)), np.maximum(lengths[:, 0] // 3, 2))
    picked = np.take_along_axis(entries, np.argsort(-nearness), axis=1)[np.arange(POOL) < sizes[:, None]]
    ends = sizes.cumsum()
    is_joined = (np.arange(len(ends)) % 3 == 0) & (np.diff(ends, append=np.inf) + sizes <= SHORT)
    return replace(likes.spans(picked, picked + 1), indptr=np.append(0, ends[~is_joined]))


def _logistic(rows: Floats, labels: Ints, worth: Floats) -> Floats:
    """The weights of a ridge logistic regression, with the bias last.

    All but that and the length's are positive. Free ones learn the quirks of an era, and open on the next one's hits.
    """
    from scipy.optimize import minimize

    centers, spreads = rows.mean(axis=0), rows.std(axis=0) + 1e-6
    signed = np.column_stack([(rows - centers) / spreads, np.ones(len(rows))]) * (1 - 2 * labels[:, None])

    def objective(weights: Floats) -> tuple[float, Floats]:
        errors = signed @ weights
        loss = worth @ np.logaddexp(0, errors) + RIDGE * weights @ weights / 2
        return float(loss), (worth * (1 + np.tanh(errors / 2)) / 2) @ signed + RIDGE * weights

    bounds = [(0, None)] * (len(centers) - 1) + [(None, None)] * 2
    weights = minimize(objective, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    return np.append(weights[:-1] / spreads, weights[-1] - weights[:-1] @ (centers / spreads))
