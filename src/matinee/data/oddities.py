"""What looks suspicious in a log, in sentences."""

import time
from collections.abc import Iterator

import polars as pl

from matinee.data.dataset import Dataset
from matinee.data.reading.scales import Tally
from matinee.data.reading.wording import feedback_in_words, n_unrated
from matinee.data.times import DAY
from matinee.words import counted, listed

EARLIEST_CREDIBLE = 315_532_800  # 1980. An earlier time is mostly a zero that stands for "unknown".


def oddities(data: Dataset, tally: Tally) -> list[str]:
    """`tally` is that of the ratings, or else of the amounts."""
    noun = "rating" if data.feedback.is_rated else "interaction"
    return [*_odd_values(data, tally), *_odd_activity(data, noun), *_odd_times(data, noun), *_odd_catalog(data, noun)]


def _odd_values(data: Dataset, tally: Tally) -> Iterator[str]:
    size, origin = len(data.histories.items), data.origin
    if data.feedback.kind == "stars" and tally.size >= 10 and (share := tally.counts.max() / tally.size) > 0.5:
        yield f"One value, {tally.values[tally.counts.argmax()]:g}, makes up {share:.0%} of the ratings."
    if data.feedback.kind == "thumbs" and len(tally.values) == 1:
        yield "Every thumb points the same way."
    if (unrated := n_unrated(data)) > size / 2:
        yield f"{unrated / size:.0%} of the pairs are seen but not rated."
    skipped = sum(count for reason, count in origin.get("skipped", {}).items() if reason in ("no_user", "no_item"))
    if skipped > 0.05 * origin.get("rows", size):
        yield f"{skipped / origin['rows']:.0%} of the rows lack a user or an item."
    if data.feedback.kind == "stars" and data.histories.amounts is None and origin.get("merged", 0) > 0.2 * size:
        merged = counted(origin["merged"], "row")
        yield f"{merged} repeat a pair, which is rare for {feedback_in_words(data.feedback)}; are these counts?"


def _odd_activity(data: Dataset, noun: str) -> Iterator[str]:
    lengths, size = data.histories.lengths, len(data.histories.items)
    for role, counts in (("users", lengths[lengths > 0]), ("items", data.counts[data.counts > 0])):
        if (once := (counts == 1).mean()) > 0.5:
            yield f"{once:.0%} of the {role} have a single {noun}, which tells little about what goes together."
    if len(lengths) >= 50 and lengths.max() > 0.1 * size:
        user = data.users.ids[int(lengths.argmax())]
        yield f'User "{user}" has {lengths.max() / size:.0%} of the {noun}s; is it a robot, or a stand-in for guests?'


def _odd_times(data: Dataset, noun: str) -> Iterator[str]:
    if (times := data.histories.times) is None:
        return
    if times.min() == times.max():
        yield f"Every {noun} has the same time, so their order is unknown."
    elif (early := int((times < EARLIEST_CREDIBLE).sum())) > 0:
        yield f"Times before 1980 on {counted(early, noun)}: do they stand for unknown, or need --time-format?"
    # A few such rows were given other times on reading; a log that is mostly of them keeps its own.
    if late := data.origin.get("future_dated") or int((times > time.time() + DAY).sum()):
        yield f"Times in the future on {counted(late, noun)}."


def _odd_catalog(data: Dataset, noun: str) -> Iterator[str]:
    items, is_rated = data.items, data.counts > 0
    if not items.kinds:
        return
    if len(unrated := items.ids.filter(~is_rated)):
        yield f"No {noun} matches {counted(len(unrated), 'catalog id')}: {listed(unrated.sort().to_list(), 3)}."
    is_bare = items.table.select(pl.all_horizontal(pl.exclude("id").is_null())).to_series()
    if len(bare := items.ids.filter(is_bare & pl.Series(is_rated))):
        some = counted(len(bare), "rated item" if data.feedback.is_rated else "item")
        yield f"The catalog says nothing of {some}: {listed(bare.to_list(), 3)}."
    if items.titles is not None:
        titled = items.table.drop_nulls("title").select("title", pl.col("^year$"))
        if len(shared := titled.filter(titled.is_duplicated())["title"].unique().sort()):
            yield f"Several items go by each of {counted(len(shared), 'title')}: {listed(shared.to_list(), 3)}."
