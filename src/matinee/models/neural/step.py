"""One step of gradient descent. This is the only module that needs the `neural` extra."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from matinee.models.neural import transformer
from matinee.models.neural.batches import Batch
from matinee.models.neural.transformer import HIGHEST, Array, Weights

AXES = optax.contrib.MuonDimensionNumbers(2, 3)
# Adam (Kingma and Ba 2015), but Muon (Jordan et al. 2024) for the blocks' matrices.
OPTIMIZER = optax.partition(
    {
        "adam": optax.scale_by_adam(b2=0.995),
        "muon": optax.contrib.scale_by_muon(
            ns_steps=3, beta=0.9, weight_dimension_numbers=partial(jax.tree.map, lambda _: AXES)
        ),
    },
    lambda weights: {name: "muon" if name == "matrices" else "adam" for name in weights},
)
RATES = {"matrices": 3.0, "distances": 3.0}  # Beside the learning rate of the rest.
UNDECAYED = ("distances", "scales")


class State(NamedTuple):
    weights: Weights  # The transformer's, with "items", "biases" and "features".
    average: Weights  # Of the latest steps, which is what gets used (Polyak and Juditsky 1992).
    moments: Any


class Items(NamedTuple):
    """What is fixed about each item."""

    features: Array  # (items, features).
    priors: Array  # (items,): the logarithm of its count.


class Pace(NamedTuple):
    rate: float
    decay: float  # The share that a step takes off each weight.
    averaging: float  # The share of the average that a step replaces.
    dropout: float


def start(weights: Weights) -> State:
    return State(weights, weights, _moments(weights))


_moments = jax.jit(OPTIMIZER.init)


def tables(weights: Weights, items: Items) -> tuple[Array, Array]:
    """Every item's embedding and bias."""
    return weights["items"] + items.features @ weights["features"], weights["biases"] + items.priors


def loss(weights: Weights, items: Items, batch: Batch, noise: Array, dropout: float) -> Array:
    """The cross-entropy of a softmax over the targets and the negatives.

    Only negatives are corrected for their chance of being drawn (Khrylchenko et al. 2025). `noise` has a random byte
    for each value that dropout may take, since JAX's own generator is slow on a CPU.
    """
    embeddings, biases = tables(weights, items)
    kept, cut = iter(noise), jnp.round(256 * dropout)
    states = transformer.forward(
        jnp,
        weights,
        embeddings[batch.items],
        batch.contexts,
        batch.segments,
        dropout=lambda values: values * ((next(kept) >= cut) * (256 / (256 - cut))),
    ).reshape(len(batch.targets), -1)
    wanted = (states[:, None] * embeddings[batch.targets]).sum(axis=2) + biases[batch.targets]
    others = states @ embeddings[batch.negatives].T + (biases[batch.negatives] + batch.corrections)
    wanted, others = jnp.minimum(wanted, HIGHEST), jnp.minimum(others, HIGHEST)
    total = (jnp.exp(wanted) * (batch.shares > 0)).sum(axis=1) + (jnp.exp(others) * batch.is_negative).sum(axis=1)
    return jnp.mean(jnp.log(total + 1e-20) - (batch.shares * wanted).sum(axis=1))


@partial(jax.jit, donate_argnums=0)
def step(state: State, items: Items, batch: Batch, noise: Array, pace: Pace) -> State:
    slopes = jax.grad(loss)(state.weights, items, batch, noise, pace.dropout)
    updates, moments = OPTIMIZER.update(slopes, state.moments)
    weights = {
        name: old * (1 - pace.decay * (name not in UNDECAYED)) - pace.rate * RATES.get(name, 1) * updates[name]
        for name, old in state.weights.items()
    }
    return State(weights, optax.incremental_update(weights, state.average, pace.averaging), moments)


def on_device(tree: Any) -> Any:
    """A copy on the GPU if JAX has one."""
    return jax.device_put(tree, may_alias=False)
