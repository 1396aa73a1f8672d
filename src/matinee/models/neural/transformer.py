"""The forward pass, written once: `xp` is `jax.numpy` in training and NumPy in answering."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.models.neural.context import CONTEXTS

Array = Any  # Of NumPy or of JAX.
Weights = dict[str, Array]

MATRICES = 9  # In a block: query, key, value, gate and output, and two pairs for a feed-forward layer twice as wide.
DISTANCES = 16  # Buckets of relative position, two to an octave.
HIGHEST = 40.0  # Logits are capped here, which saves a softmax its pass for the maximum.


def shapes(width: int, blocks: int, heads: int) -> dict[str, tuple[int, ...]]:
    return {
        "contexts": (CONTEXTS, width),
        "matrices": (blocks, MATRICES, width, width),
        "distances": (blocks, heads, DISTANCES),
        "scales": (width,),
    }


def initial(width: int, blocks: int, heads: int, rng: np.random.Generator) -> dict[str, Floats]:
    """Attention starts out on the latest entries, each head looking further back than the one before."""
    weights = {name: np.zeros(shape, np.float32) for name, shape in shapes(width, blocks, heads).items()}
    spreads = np.array([0.5, 0.5, 1, 0.5, 0.5, 1, 0.1, 1, 0.1])[:, None, None] / width**0.5
    weights["matrices"][:] = spreads * rng.standard_normal(weights["matrices"].shape)
    weights["distances"][:] = 2 - np.linspace(0.5, 0.2, heads)[:, None] * np.arange(DISTANCES)
    weights["scales"][:] = 1
    return weights


def forward(
    xp: Any,
    weights: Weights,
    embeddings: Array,
    contexts: Array,
    segments: Array,
    *,
    dropout: Callable[[Array], Array] = lambda values: values,
    last_only: bool = False,
) -> Array:
    """Shape (rows, positions, width): the state after each entry, or after a row's last one alone.

    A row may hold several histories. An entry attends to those up to itself that have its number in `segments`, of
    shape (rows, positions). Blocks are pre-norm, with a relative position bias (Raffel et al. 2020) and attention
    that is gated, as in HSTU (Zhai et al. 2024), and free to attend to nothing.
    """
    rows, length, width = embeddings.shape
    blocks, heads, _ = weights["distances"].shape

    def normed(values: Array) -> Array:
        return values * (xp.mean(values * values, axis=-1, keepdims=True) + 1e-6) ** -0.5

    def by_head(values: Array) -> Array:
        return values.reshape(rows, -1, heads, width // heads).swapaxes(1, 2)

    state = dropout(normed(embeddings.reshape(-1, width)) + contexts.reshape(-1, CONTEXTS) @ weights["contexts"])
    buckets = _buckets(1 << (length - 1).bit_length())[:length, :length]
    is_visible = ((segments[:, :, None] == segments[:, None]) & np.tri(length, dtype=np.bool_))[:, None]
    for block in range(blocks):
        query, key, value, gate, output, *feed = weights["matrices"][block]
        asking = known = normed(state)
        if last_only and block == blocks - 1:
            state, asking = state[length - 1 :: length], known[length - 1 :: length]
            buckets, is_visible = buckets[-1:], is_visible[:, :, -1:]
        logits = by_head(asking @ (query * (width // heads) ** -0.5)) @ by_head(known @ key).swapaxes(2, 3)
        logits += xp.take(weights["distances"][block], buckets, axis=1, mode="clip")
        odds = xp.exp(xp.minimum(logits, HIGHEST)) * is_visible
        attended = odds @ by_head(known @ value) / (1 + odds.sum(axis=-1, keepdims=True))
        state += dropout((attended.swapaxes(1, 2).reshape(-1, width) * (1 + xp.tanh(asking @ gate))) @ output)
        hidden = xp.maximum(normed(state) @ xp.hstack(feed[::2]), 0)
        state += dropout(hidden @ xp.vstack(feed[1::2]))
    return (normed(state) * weights["scales"]).reshape(rows, -1, width)


@cache
def _buckets(length: int) -> Ints:
    """Shape (length, length): the bucket of the distance from each position back to another."""
    distances = np.maximum(np.arange(length)[:, None] - np.arange(length), 0)
    buckets: Ints = np.minimum(2 * np.log2(1 + distances), DISTANCES - 1).astype(np.int32)
    return buckets
