"""Measuring models on held-out data, comparing them, and searching their settings.

From the top: `comparison` and `tuning` run things and present them; `wording` puts into words what `results` and
`trials` work out; `evaluator` asks one model the `queries` of one fold.
"""

from matinee.evaluation.comparison import Evaluation, evaluate
from matinee.evaluation.holdout import split
from matinee.evaluation.tuning import Tuning, tune

__all__ = ["Evaluation", "Tuning", "evaluate", "split", "tune"]
