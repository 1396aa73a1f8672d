"""Learning to rank: a small neural network, trained with a softmax over each shortlist (Cao et al. 2007)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.stored import Stored

HIDDEN = (32, 16)
EPOCHS, FEWEST_STEPS = 3, 200
RATE, DECAY = 0.01, 0.05  # Adam's highest step size, and its weight decay (Loshchilov and Hutter 2019).


class Batch(NamedTuple):
    """Training examples in CSR layout: a run of candidates for each query, among them something wanted."""

    indptr: Ints
    features: Floats  # Shape (candidates, features).
    gains: Floats  # What finding each candidate is worth.
    offsets: Floats  # The logarithm of how many candidates a sampled negative stands for.


@dataclass(frozen=True, eq=False)
class Network(Stored, tag="repeat-network"):
    """Rectified layers, each of shape (inputs + 1, outputs) with its biases in the last row."""

    layers: tuple[Floats, ...]

    def __call__(self, features: Floats) -> Floats:
        return _forward(self.layers, features)[-1][:, 0]

    @classmethod
    def fit(cls, batches: list[Batch]) -> "Network":
        """The features of `batches` are standardized in place."""
        sample = np.concatenate([batch.features for batch in batches[:: max(len(batches) // 32, 1)]])
        mean, spread = sample.mean(axis=0, dtype=np.float64), sample.std(axis=0, dtype=np.float64)
        # A feature that never varied must count for nothing, whatever it is later.
        mean, scale = mean.astype(np.float32), ((spread > 1e-4) / np.maximum(spread, 0.1)).astype(np.float32)
        for batch in batches:
            batch.features[:] = (batch.features - mean) * scale
        rng = np.random.default_rng(0)
        layers: list[Floats] = [
            rng.normal(0, inputs**-0.5, (inputs + 1, outputs)).astype(np.float32)
            for inputs, outputs in pairwise((sample.shape[1], *HIDDEN, 1))
        ]
        epochs = max(EPOCHS, -(-FEWEST_STEPS // len(batches)))
        order = np.concatenate([rng.permutation(len(batches)) for _ in range(epochs)])
        moments = [(np.zeros_like(layer), np.zeros_like(layer)) for layer in layers]
        for step, at in enumerate(order, 1):
            rate = RATE * min(step / 20, 1 - (step - 1) / len(order))
            for layer, slope, (drift, noise) in zip(layers, slopes(layers, batches[at]), moments, strict=True):
                drift += 0.1 * (slope - drift)
                noise += 0.01 * (slope * slope - noise)
                layer -= rate * (drift / (np.sqrt(noise / (1 - 0.99**step)) + 1e-8) + DECAY * layer)
        layers[0][:-1] *= scale[:, None]
        layers[0][-1] -= mean @ layers[0][:-1]
        return cls(tuple(layers))

    def is_sound(self) -> bool:
        return all(one.shape[1] + 1 == len(other) for one, other in pairwise(self.layers))


def softmax(indptr: Ints, logits: Floats) -> Floats:
    """Within each run."""
    lengths = indptr[1:] - indptr[:-1]
    starts, lengths = indptr[:-1][lengths > 0], lengths[lengths > 0]
    odds = np.exp(logits - np.maximum.reduceat(logits, starts).repeat(lengths))
    chances: Floats = odds / np.add.reduceat(odds, starts).repeat(lengths)
    return chances


def slopes(layers: list[Floats], batch: Batch) -> list[Floats]:
    """The gradient of -Σ gain · log softmax(score + offset), for each layer."""
    *inputs, scores = _forward(layers, batch.features)
    worth = np.add.reduceat(batch.gains, batch.indptr[:-1]).repeat(np.diff(batch.indptr))
    error = (worth * softmax(batch.indptr, scores[:, 0] + batch.offsets) - batch.gains)[:, None]
    found: list[Floats] = []
    ones = np.ones(len(error), error.dtype)
    for depth in reversed(range(len(layers))):
        found.append(np.vstack([inputs[depth].T @ error, ones @ error]))
        if depth:
            error = np.dot(error, layers[depth][:-1].T)
            error *= inputs[depth] > 0
    return found[::-1]


def _forward(layers: Sequence[Floats], features: Floats) -> list[Floats]:
    """The input of each layer, and the output of the last."""
    values = [features]
    for layer in layers:
        output = values[-1] @ layer[:-1]
        output += layer[-1]
        values.append(output if layer is layers[-1] else np.maximum(output, 0, out=output))
    return values
