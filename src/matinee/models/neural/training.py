"""Training in two phases: on most of a log until validation stalls, then on all of it at a falling rate."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from matinee import progress
from matinee.arrays import Floats
from matinee.data.dataset import Dataset
from matinee.data.features import Features
from matinee.data.histories import Histories
from matinee.errors import MatineeError
from matinee.kernels import parallel
from matinee.models.linear import spectrum
from matinee.models.neural import transformer
from matinee.models.neural.batches import batches, pairs_in
from matinee.models.neural.network import Network
from matinee.models.neural.validation import Validation

if TYPE_CHECKING:
    from matinee.models.neural import SASRec

FEWEST_PAIRS, TINY = 100, 5000  # Entries that follow another: the fewest to train on, and to fill wide embeddings.
FEATURES = 32  # The catalog's features are reduced to so many.
POSITIONS, FEWEST_STEPS = (512, 1024), 64  # In a batch: the range, and within it, few enough for these steps an epoch.
# By the entries that an item has on average: dropout, and a target that gives the nth item ahead 1 / n^sharpness.
DENSITIES, DROPOUTS, AHEAD, SHARPNESS = np.log([12, 300]), (0.5, 0.1), (6, 3), (1.3, 1.8)
NEGATIVES, LOGITS = (512, 2048), 600_000_000  # The range, and within it, few enough for so many logits an epoch.
WARM_UP = 30  # Steps.
AVERAGED = 0.1  # The share of the steps so far that the average of the weights looks back over.
MEMORY = 10  # The epochs in which weight decay alone would shrink a weight to 1/e.
GROWTH, PATIENCE = 1.25, 3  # Each validation comes after this many times the steps, and so many may fail in a row.
SPREAD = 0.05  # Of the first embeddings.


def backend() -> ModuleType:
    os.environ.setdefault("PJRT_NPROC", str(parallel.thread_count()))  # JAX has no other way to limit its threads.
    try:
        from matinee.models.neural import step
    except ImportError as error:
        raise MatineeError("training a transformer needs the neural extra: pip install 'matinee[neural]'") from error
    return step


class Training:
    """Call `explore`, then `finish`, for which the share `finishing` of the epochs and minutes is set aside."""

    def __init__(self, model: "SASRec", data: Dataset, finishing: float) -> None:
        self._backend, self._model, self._finishing = backend(), model, finishing
        self._deadline = time.monotonic() + 60 * model.minutes
        self._size = min(len(np.trim_zeros(data.counts, "b")), model.head)
        self._whole = self._usable(data.histories)
        pairs, rng = max(pairs_in(self._whole), 1), np.random.default_rng(model.seed)
        self._length = min(model.length, _ample_length(self._whole))
        usual = model.heads * math.ceil((64 if pairs >= TINY else 16) / model.heads)
        self._width = usual if model.width == "auto" else model.width
        self._rows = max(int(np.clip(2 ** int(math.log2(pairs / FEWEST_STEPS)), *POSITIONS)) // self._length, 1)
        self._epoch = math.ceil(pairs / (self._rows * self._length))  # In steps.
        density = np.log(pairs / self._size)
        dropout, ahead, sharpness = (
            float(np.interp(density, DENSITIES, ends)) for ends in (DROPOUTS, AHEAD, SHARPNESS)
        )
        self._dropout = dropout if model.dropout == "auto" else model.dropout
        self._smoothing = np.arange(1, round(ahead) + 1, dtype=np.float32) ** -sharpness

        room = -(-self._size // 64) * 64  # So that catalogs of nearly one size share their compiled code.
        affordable = int(np.clip(2 ** int(math.log2(LOGITS / pairs)), *NEGATIVES))
        self._draws = min(room, affordable if model.negatives == "auto" else model.negatives)
        self._features = _features(data, self._size, room)
        self._weights: dict[str, Floats] = transformer.initial(self._width, model.blocks, model.heads, rng) | {
            "items": SPREAD * rng.standard_normal((room, self._width), np.float32),
            "features": SPREAD * rng.standard_normal((self._features.shape[1], self._width), np.float32),
            "biases": np.zeros(room, np.float32),
        }
        self._rng, self._steps, self._kept_steps = rng, 0, 0
        self._is_interrupted = False
        self.facts: dict[str, Any] = {"dropout": round(self._dropout, 2)}

    def suffices(self, histories: Histories) -> bool:
        return pairs_in(self._usable(histories)) >= FEWEST_PAIRS

    def explore(self, histories: Histories) -> Network:
        """Train on these but for a validation set, and give the network that did best on that."""
        log, validation = Validation.split(self._usable(histories), self._length, self._rng)
        steps = math.ceil((1 - self._finishing) * self._model.epochs * self._epoch)
        seconds = (1 - self._finishing) * (self._deadline - time.monotonic())
        best, failures, due, reason = -math.inf, 0, max(min(self._epoch, 500), WARM_UP), "epochs"
        with self.interruptible():
            for done in self._run(log, steps, seconds, "Training the transformer", cools=False):
                if self._steps >= due or done >= 1:
                    weights = self._average()
                    ndcg, due = validation.ndcg(self._network(weights)), int(GROWTH * self._steps)
                    failures = 0 if ndcg > best else failures + 1
                    if not failures:
                        best, self._weights, self._kept_steps = ndcg, weights, self._steps
                        self.facts["validation ndcg"] = round(ndcg, 4)
                    if failures == PATIENCE:
                        reason = "validation"
                        break
            else:
                reason = "epochs" if self._steps == steps else "minutes"
        self._steps = self._kept_steps
        self.facts["stopped by"] = "Ctrl-C" if self._is_interrupted else reason
        return self._network(self._weights)

    def finish(self, again: float) -> Network:
        """Go on from the best state, on the whole log, for up to `again` times the steps that led to it."""
        steps = max(min(math.ceil(again * self._steps), self._model.epochs * self._epoch - self._steps), 1)
        if not self._is_interrupted:
            with self.interruptible():
                seconds = self._deadline - time.monotonic()
                for done in self._run(self._whole, steps, seconds, "Finishing on the whole log", cools=True):
                    if done >= 1 or self._steps % 100 == 0:
                        self._weights, self._kept_steps = self._average(), self._steps
        self.facts["epochs"] = round(self._kept_steps / self._epoch, 1)
        if self.facts["stopped by"] == "minutes":
            progress.note(
                f"The transformer used up its {self._model.minutes:g} minutes in {self.facts['epochs']:g} epochs; "
                "raise the setting minutes to train it further."
            )
        return self._network(self._weights)

    def _run(self, log: Histories, steps: int, seconds: float, label: str, *, cools: bool) -> Iterator[float]:
        """Take steps from the kept weights, and yield after each the share of the steps or seconds that is spent."""
        model, backend, began, first = self._model, self._backend, time.monotonic(), self._steps
        counts = np.bincount(log.items, minlength=len(self._features))
        self._items = backend.Items(self._features, np.log(counts + 1, dtype=np.float32))
        items, state = backend.on_device(self._items), backend.start(self._weights)
        self._state = state._make(map(backend.on_device, state))
        source, done = batches(log, self._rows, self._length, self._draws, self._smoothing, self._rng), 0.0
        sites = 1 + 2 * model.blocks, self._rows * self._length, self._width
        for percent in progress.track(range(1, 101), label):
            while done < percent / 100:
                noise = self._rng.bit_generator.random_raw(math.prod(sites) // 8 + 1).view(np.uint8)
                self._steps += 1
                heat = min((self._steps - first) / WARM_UP, 1) * (1 - done if cools else 1)
                decay = heat / (MEMORY * max(self._epoch, FEWEST_STEPS))
                averaging = 1 / (1 + AVERAGED * (self._steps - 1))
                pace = backend.Pace(heat * model.learning_rate, decay, averaging, self._dropout)
                batch = next(source)
                self._state.weights["scales"].block_until_ready()  # The batch was made while the last step ran.
                self._state = backend.step(self._state, items, batch, np.resize(noise, sites), pace)
                done = max((self._steps - first) / steps, (time.monotonic() - began) / max(seconds, 1e-9))
                yield done

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Ctrl-C in this block ends the training, but not the fit."""
        try:
            yield
        except KeyboardInterrupt:
            if not self._kept_steps:
                raise
            self._is_interrupted, self.facts["stopped by"] = True, "Ctrl-C"
            progress.warn("training was interrupted, so the transformer keeps its best state so far")

    def _average(self) -> dict[str, Floats]:
        weights = {name: np.array(table) for name, table in self._state.average.items()}
        if not all(np.isfinite(table).all() for table in weights.values()):
            raise MatineeError("the transformer's training diverged; lower the setting learning_rate")
        return weights

    def _network(self, weights: dict[str, Floats]) -> Network:
        embeddings, biases = (table[: self._size] for table in self._backend.tables(weights, self._items))
        own = {name: table for name, table in weights.items() if name not in ("items", "biases", "features")}
        return Network(own, embeddings, biases, self._length)

    def _usable(self, histories: Histories) -> Histories:
        pairs = replace(histories, events=None)
        return replace(pairs.where(pairs.welcome & (pairs.items < self._size)), n_items=self._size)


def _ample_length(log: Histories) -> int:
    """A power of two that is over twice the length of the history of the median entry."""
    usual = np.quantile(log.lengths, 0.5, weights=log.lengths + 1e-9, method="inverted_cdf")
    return 1 << int(2 * usual).bit_length()


def _features(data: Dataset, size: int, room: int) -> Floats:
    """Shape (room, features): the main axes of the catalog, in rows of about unit length; none for bare ids."""
    matrix = Features.fit(data.items).shared_among(size)[1].T.tocsr()
    if not matrix.nnz:
        return np.zeros((room, 0), np.float32)
    points = matrix @ spectrum.leading(matrix, FEATURES, 1e-3)[1]
    points /= max(np.linalg.norm(points) / size**0.5, 1e-9)
    return np.pad(points, ((0, room - size), (0, FEATURES - points.shape[1]))).astype(np.float32)
