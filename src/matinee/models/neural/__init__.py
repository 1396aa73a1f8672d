"""Sequential recommendation with a causal transformer."""

from dataclasses import dataclass
from typing import Literal

from matinee.data.dataset import Dataset
from matinee.errors import MatineeError
from matinee.models.base import Model
from matinee.models.neural.network import LONGEST
from matinee.models.neural.scorer import SASRecScorer
from matinee.models.neural.training import FEWEST_PAIRS, Training
from matinee.models.settings import Range, log_range, setting

FINISHING = 0.25  # The share of the training that comes after validation has stopped it.


@dataclass(frozen=True)
class SASRec(Model, tag="sasrec"):
    """A causal transformer that predicts a history's next item (Kang and McAuley 2018).

    It is trained with a softmax loss, and reads ratings, gaps in time and the catalog where there are any. Training
    needs the `neural` extra; answering does not.
    """

    width: int | Literal["auto"] = setting(
        "auto", search=(32, 64, 128), low=2, high=1024, help="The size of embeddings; auto is 64 but on a tiny log."
    )
    blocks: int = setting(2, search=(1, 2, 3, 4), low=1, high=32, help="How many layers of attention.")
    heads: int = setting(2, low=1, high=32, help="Attention heads in a block. They must divide the width.")
    length: int = setting(128, low=1, high=LONGEST, help="The most of a history's latest entries that it reads.")
    dropout: float | Literal["auto"] = setting(
        "auto", search=Range(0, 0.7), high=0.9, help="The share of values dropped; auto drops more in a sparser log."
    )
    negatives: int | Literal["auto"] = setting(
        "auto", low=1, high=1 << 15, help="How many items the softmax samples; auto is 2,048, or 512 in a long log."
    )
    learning_rate: float = setting(0.003, search=log_range(0.001, 0.01), low=1e-6, high=1, help="The step size.")
    epochs: int = setting(100, low=1, help="The most passes over the log. Validation may stop it sooner.")
    minutes: float = setting(12.0, low=0.001, help="The most time to train for.")
    head: int = setting(50_000, low=2, help="How many of the most popular items it covers.")
    seed: int = setting(0, help="Seeds the first weights, the batches and dropout.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width != "auto" and self.width % self.heads:
            raise MatineeError(f"width must be a multiple of heads, which {self.width} is not of {self.heads}")

    def fit(self, data: Dataset) -> SASRecScorer:
        training = Training(self, data, FINISHING)
        if not training.suffices(data.histories):
            raise MatineeError(f"sasrec needs {FEWEST_PAIRS} entries that follow another; use --model blend")
        training.explore(data.histories)
        return SASRecScorer(training.finish(FINISHING / (1 - FINISHING)), training.facts)
