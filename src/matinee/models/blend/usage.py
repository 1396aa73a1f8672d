"""What a log says of its items: which go together, which follow which, and how each is doing."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from matinee.arrays import Floats, Ints
from matinee.data.dataset import Dataset, item_counts
from matinee.data.histories import Histories
from matinee.kernels import merging, parallel
from matinee.kernels.best import keep_best
from matinee.kernels.blending import sum_followers
from matinee.kernels.sparse import Sparse
from matinee.kernels.top import Top
from matinee.models.blend.priors import ERA_MEMORY, TICKS, Clock, item_priors
from matinee.models.blend.sources import Filtered, Links, Peers, Vectors, leading_links
from matinee.models.knn.cooccurrence import top_cooccurrences
from matinee.models.linear import spectrum
from matinee.models.linear.regression import activity_weight, gram, regress
from matinee.models.linear.scorer import Weights
from matinee.stored import Stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array

HEAD_FANS = 7  # With fewer, an item has nothing to gain from a place in the dense tables.
RIDGES = {"broad": (100, 0.5), "sharp": (60, 0.05)}  # A constant, and a multiple of the item's own count.
LINKS, LINK_CELLS = 200, 1 << 23  # The most links from an item, and from all of them.
LINK_SHRINK = 1.0
REACH, GAP_MEMORY = 24, 6  # How many steps ahead an entry looks, and over how many a pair's weight falls to 1/e.
PHASES = 24  # Axes of the map on which items that are chosen at about the same time lie together.
PHASE_ITEMS, PHASE_LINKS = 40_000, 80  # The most items on that map, and links from each to draw it by.
BANDS = {"broad tastes": slice(0, 16), "tastes": slice(16, 64), "niches": slice(64, 256)}
TASTE_CELLS, TASTE_WORK = 12_000_000, 400_000_000  # The most for eigenvectors times items, and times entries.
PEER_ENTRIES = 15_000_000  # The longest log that a model keeps a searchable copy of.
PEER_WORK = 150_000  # The most fans that the items of an average history may have, for a search among them to be quick.

Learned = Weights | Links | Vectors | Filtered | Peers


class Plan(NamedTuple):
    """Which sources a log calls for. Its replays take the same plan, so that the weights carry over."""

    head: int
    is_timed: bool
    tastes: int
    has_peers: bool

    @classmethod
    def of(cls, data: Dataset, head: int) -> "Plan":
        counts, times = data.counts, data.histories.times
        # A replay needs much of the log to come before the rest, which rules out the date of an import.
        is_timed = times is not None and bool(np.less(*Clock.of(times).ticks[[TICKS // 5, TICKS * 4 // 5]]))
        work = np.square(counts, dtype=np.float64).sum() / len(data.users)
        has_peers = bool(work <= PEER_WORK and counts.sum() <= PEER_ENTRIES)
        return cls(head, is_timed, _taste_count(counts, head, is_timed), has_peers)


def _taste_count(counts: Ints, head: int, is_timed: bool) -> int:
    """The graph's eigenvectors add most past the head of the catalog, and least where phases already map it."""
    is_wide = counts[head:].sum() > (0.3 if is_timed else 0.15) * counts.sum()
    useful = 256 if is_wide else 0 if is_timed else 64
    cells = TASTE_CELLS // 3 if is_timed else TASTE_CELLS
    count = min(useful, cells // int(np.count_nonzero(counts)), TASTE_WORK // int(counts.sum()))
    return count if count >= 16 else 0


@dataclass(frozen=True, eq=False)
class Usage(Stored, tag="usage"):
    """Everything here covers the items that have entries, which are the first, in falling popularity."""

    fans: Ints
    sources: dict[str, Learned]
    priors: dict[str, Floats]

    @classmethod
    def fit(cls, histories: Histories, plan: Plan) -> "Usage":
        clock = Clock.of(histories.times) if plan.is_timed and histories.times is not None else None
        priors, fans = item_priors(histories, clock), item_counts(histories, welcome=True)
        sources: dict[str, Learned] = {"fame match": Vectors(priors["fame"][:, None])}
        sources |= _regressions(histories, max(1, int((fans[: plan.head] >= HEAD_FANS).sum())))
        chosen, currency = _chosen(histories, clock)
        links = int(np.clip(LINK_CELLS // len(fans), 50, LINKS))
        if clock is not None:
            followers = _followers(chosen, currency, links)
            sources |= {"next": Links(followers), "phase": Vectors(_phases(followers))}
        del currency
        sources["neighbors"] = Links(_neighbors(chosen, links))
        if plan.tastes:
            sources |= _tastes(chosen, fans, plan.tastes)
        if plan.tastes > BANDS["niches"].start and not plan.is_timed:
            sources["graph filter"] = Filtered.fit(chosen)
        if plan.has_peers:
            sources["peers"] = Peers.fit(chosen)
        return cls(fans, sources, priors)

    @property
    def neighbors(self) -> "csr_array":
        """Each item's closest items by their fans, best first."""
        links = self.sources["neighbors"]
        assert isinstance(links, Links)
        return links.table

    def is_sound(self) -> bool:
        size = len(self.fans)
        return all(prior.shape == (size,) for prior in self.priors.values()) and all(
            _width(source) <= size for source in self.sources.values()
        )


def _width(source: Learned) -> int:
    """How many items a source writes to."""
    if isinstance(source, Weights):
        return max((int(table.shape[1]) for table in (source.dense, source.sparse) if table is not None), default=0)
    if isinstance(source, Links):
        return int(source.table.shape[1])
    if isinstance(source, Filtered):
        return source.size
    return len(source.points if isinstance(source, Vectors) else source.fans)


def _chosen(histories: Histories, clock: Clock | None) -> tuple[Histories, Floats]:
    """The bare welcome entries, and with a clock, how current each is."""

    def pick(chunk: slice) -> tuple[Ints, Ints, Floats]:
        part = histories[chunk].welcomed()
        ages = np.zeros(0, np.float32) if clock is None or part.times is None else clock.ages(part.times)
        return part.lengths, part.items, np.exp(-ages / ERA_MEMORY)

    picked = parallel.run(pick, parallel.balanced(histories.indptr))
    lengths, items, currency = map(np.concatenate, zip(*picked, strict=True))
    return Histories(np.append(0, lengths.cumsum()), items, histories.n_items, histories.feedback), currency


def _regressions(histories: Histories, head: int) -> dict[str, Weights]:
    """EASE twice: firmly regularized on all that was welcome, and lightly on likes."""
    broad = gram(histories, head, lambda part: part.welcome * activity_weight(part, 0.25))
    is_graded = histories.feedback.is_rated
    sharp = gram(histories, head, lambda part: part.liked * activity_weight(part, 0.25)) if is_graded else broad.copy()
    tables = {"broad": broad, "sharp": sharp}
    for name, (constant, share) in RIDGES.items():
        regress(tables[name], constant + share * tables[name].diagonal())
    return {f"{name} regression": Weights(table) for name, table in tables.items()}


def _neighbors(chosen: Histories, k: int) -> "csr_array":
    """The cosine between sets of fans, shrunk, or two films that share one fan would look identical."""
    weights = activity_weight(chosen, 0.35)
    by_item = chosen.by_item(weights)
    squares = np.full(chosen.n_items, LINK_SHRINK, np.float32)
    np.add.at(squares, chosen.items, np.square(weights, out=weights))
    scale = squares**-0.5
    return top_cooccurrences(by_item, k, scale, scale, "Linking items")


def _followers(chosen: Histories, currency: Floats, k: int) -> "csr_array":
    """From each item to those that come soon after it, over the root of both counts."""
    size, chunks = chosen.n_items, parallel.balanced(chosen.indptr)

    def steps_left(chunk: slice) -> Ints:
        part = chosen[chunk]
        left: Ints = part.indptr[1:].repeat(part.lengths) - np.arange(1, len(part.items) + 1)
        return np.minimum(left, REACH).astype(np.uint8)

    reach = np.concatenate(parallel.run(steps_left, chunks))
    starts, places = merging.group(chosen.items, size)
    counts = np.zeros(size, np.float32)
    np.add.at(counts, chosen.items, currency)
    lift, decay = (counts + 1.5) ** -0.5, np.exp(-np.arange(1, REACH + 1, dtype=np.float32) / GAP_MEMORY)
    top = Top.blank(size, min(k, size))

    def search(rows: slice) -> None:
        own = starts[rows.start : rows.stop + 1], places
        sums = Sparse(*sum_followers(own, chosen.items, reach, currency, decay, lift))
        keep_best(top.rows(rows), sums, np.arange(rows.start, rows.stop, dtype=np.int32))

    parallel.run(search, parallel.balanced(starts + 8 * np.arange(size + 1), 1 << 15), "Following histories")
    top.scores[:] *= lift[:, None]
    return top.into_matrix(size)


def _phases(followers: "csr_array") -> Floats:
    """Unit vectors from the leading eigenvectors of nearness in time."""
    strongest = leading_links(followers, PHASE_LINKS)[:PHASE_ITEMS, :PHASE_ITEMS]
    nearness = strongest + strongest.T
    if not nearness.nnz:
        return np.zeros((nearness.shape[0], 0), np.float32)
    squares, vectors = spectrum.leading(nearness, PHASES, spectrum.noise_edge(nearness) / 4)
    return _shortened(vectors * squares**0.25, 1)


def _tastes(chosen: Histories, fans: Ints, count: int) -> dict[str, Vectors]:
    """The leading eigenvectors of the degree-normalized graph, in bands that are weighted apart."""
    degrees = (fans + 2).astype(np.float32)
    graph = chosen.matrix((chosen.lengths.repeat(chosen.lengths).astype(np.float32) * degrees[chosen.items]) ** -0.5)
    if graph.nnz:
        values, vectors = spectrum.leading(graph, count, spectrum.noise_edge(graph) / 2)
        points = _shortened(vectors * np.sqrt(values), 0.5)
    else:
        points = np.zeros((len(fans), 0), np.float32)
    return {
        name: Vectors(np.ascontiguousarray(points[:, band]), degrees**0.25)
        for name, band in BANDS.items()
        if band.start < count
    }


def _shortened(vectors: Floats, power: float) -> Floats:
    """Divide each vector by a power of its length, then all of them so that the average length is 1."""
    lengths: Floats = np.linalg.norm(vectors, axis=1, keepdims=True)
    divisors = (lengths + 1e-6) ** power
    return (vectors / divisors / max(float((lengths / divisors).mean()), 1e-6)).astype(np.float32, order="C")
