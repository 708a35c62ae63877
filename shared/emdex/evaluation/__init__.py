"""Which way of searching suits a collection. Uses the public library alone."""

from emdex.evaluation.curves import save_curves
from emdex.evaluation.experiment import evaluate
from emdex.evaluation.misses import save_misses
from emdex.evaluation.photo_report import PhotoEvaluation
from emdex.evaluation.photos import evaluate_photos
from emdex.evaluation.report import Evaluation

__all__ = [
    "Evaluation",
    "PhotoEvaluation",
    "evaluate",
    "evaluate_photos",
    "save_curves",
    "save_misses",
]
