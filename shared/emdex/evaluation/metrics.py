"""Precision, recall and average precision of rankings, and their means over queries."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from emdex.emd.signature import Floats, Mask
from emdex.evaluation.classes import Classes, class_of
from emdex.evaluation.report import ClassScore, Curve, MethodScore

_CURVE_POINTS = 60


def average_precision(right: Mask, right_answers: int) -> float:
    """The sum of the precision at each right hit, over the number of right hits that would fit.

    `right` marks the hits of one ranking, nearest first, and may stop short of the collection.
    """
    ranks = np.flatnonzero(right) + 1
    return float((np.arange(1, len(ranks) + 1) / ranks).sum()) / min(right_answers, len(right))


@dataclass(frozen=True, eq=False)
class QueryScore:
    """What is kept of one query's ranking."""

    query: str
    found: Floats  # right hits down to each rank of the curve
    average_precision: float


class Scorer:
    """Scores rankings of `depth` hits."""

    def __init__(self, classes: Classes, cutoff: int, depth: int) -> None:
        self._classes, self._cutoff = classes, cutoff
        spaced = np.geomspace(1, depth, _CURVE_POINTS).round().astype(int)
        self._ranks: list[int] = sorted({cutoff, *spaced.tolist()})

    def outcome(self, query: str, hits: Sequence[str]) -> QueryScore:
        right = right_hits(query, hits)
        found = right.cumsum(dtype=float)[np.subtract(self._ranks, 1)]
        return QueryScore(
            query, found, average_precision(right, self._classes.right_answers(query))
        )

    def score(self, method: str, outcomes: Sequence[QueryScore]) -> MethodScore:
        by_class = defaultdict(list)
        for outcome in outcomes:
            by_class[class_of(outcome.query)].append(outcome)
        classes = [
            ClassScore(name=name, images=len(self._classes.members[name]), **self._means(some))
            for name, some in by_class.items()
        ]
        margin = self.margin([o.query for o in outcomes], [o.average_precision for o in outcomes])
        return MethodScore(method=method, margin=margin, classes=classes, **self._means(outcomes))

    def margin(self, queries: Sequence[str], values: Sequence[float]) -> float:
        """Half the 95% interval of a mean; 0 when every image in a class was a query.

        It takes no credit for the stratification, so it errs on the wide side.
        """
        from scipy.special import stdtrit

        if (n := len(queries)) == 1:
            return 1.0
        shares = self._classes.shares(queries)
        variance = np.square(shares * (np.array(values) - shares @ values)).sum() * n / (n - 1)
        unasked = 1 - n / self._classes.classified
        return min(float(stdtrit(n - 1, 0.975)) * math.sqrt(variance * unasked), 1.0)

    def _means(self, outcomes: Sequence[QueryScore]) -> dict[str, Any]:
        queries = [outcome.query for outcome in outcomes]
        shares, found = self._classes.shares(queries), np.array([o.found for o in outcomes])
        precision = shares @ found / self._ranks
        recall = (shares / list(map(self._classes.right_answers, queries))) @ found
        at = self._ranks.index(self._cutoff)
        return {
            "queries": len(queries),
            "precision": _tidy(precision[at]),
            "recall": _tidy(recall[at]),
            "mean_average_precision": _tidy(shares @ [o.average_precision for o in outcomes]),
            "curve": Curve(ranks=self._ranks, precision=_tidy(precision), recall=_tidy(recall)),
        }


def right_hits(query: str, hits: Sequence[str]) -> Mask:
    wanted = class_of(query)
    return np.array([class_of(key) == wanted for key in hits], np.bool_)


def _tidy(means: Floats) -> Any:
    """Rounding in the sums must not put a perfect score beside 1."""
    return np.round(means, 12).tolist()
