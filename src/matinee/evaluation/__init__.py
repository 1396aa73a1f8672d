"""Measuring models on held-out data, comparing them, and searching their settings."""

from matinee.evaluation.comparison import evaluate
from matinee.evaluation.results import Evaluation
from matinee.evaluation.tuning import Tuning, tune

__all__ = ["Evaluation", "Tuning", "evaluate", "tune"]
