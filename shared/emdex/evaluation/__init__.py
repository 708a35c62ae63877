"""Which method suits a collection whose folders are classes. Uses the public library alone."""

from emdex.evaluation.curves import save_curves
from emdex.evaluation.experiment import evaluate
from emdex.evaluation.report import Evaluation

__all__ = ["Evaluation", "evaluate", "save_curves"]
