"""Learning a classifier from examples: ridge regression of +1 and -1 with an L1 kernel."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from emdex.emd.classifier import Classifier
from emdex.emd.signature import Floats, Mask

MOST_SUPPORTS = 96
_BANDWIDTH = 1.5
_RIDGE = 0.1
_SHARPNESS = 6.0


@dataclass(frozen=True, eq=False)
class Examples:
    points: Floats  # n x d
    weights: Floats  # those of one mark sum to about 1
    labels: Floats  # 1 for yes and -1 for no


def _kernel(points: Floats, others: Floats, gains: Floats) -> Floats:
    return np.asarray(np.exp(-cdist(points * gains, others * gains, "cityblock")))


def _pivots(points: Floats, weights: Floats, gains: Floats) -> tuple[list[int], Floats]:
    """Pivoted Cholesky: the examples that span the others best, and n x m features F with
    `F @ F.T` near the kernel matrix. With few examples it takes all, and is exact."""
    residual, chosen = np.ones(len(points)), list[int]()
    features = np.zeros((len(points), min(len(points), MOST_SUPPORTS)))
    for column in range(features.shape[1]):
        at = int((residual * weights).argmax())
        if residual[at] < 1e-6:
            break
        own = _kernel(points, points[at : at + 1], gains)[:, 0] - features @ features[at]
        features[:, column] = own / np.sqrt(residual[at])
        residual = residual - features[:, column] ** 2
        chosen.append(at)
    return chosen, features[:, : len(chosen)]


class Learner:
    def __init__(self, examples: Examples, emphasis: Floats) -> None:
        self._examples = examples
        points, weights = examples.points, examples.weights
        mean = np.average(points, axis=0, weights=weights)
        spread = np.sqrt(np.average((points - mean) ** 2, axis=0, weights=weights)) @ emphasis
        gains = emphasis / max(_BANDWIDTH * float(spread), 1e-9)
        chosen, features = _pivots(points, weights, gains)
        self._features = np.column_stack([features, np.ones(len(points))])
        *slopes, bias = _SHARPNESS * self._solve(weights)
        coefficients = np.linalg.solve(features[chosen].T, slopes)
        self.classifier = Classifier(points[chosen], coefficients, gains, float(bias))

    def _solve(self, weights: Floats) -> Floats:
        weighted = self._features.T * weights
        normal = weighted @ self._features + _RIDGE * np.eye(len(weighted))
        return np.asarray(np.linalg.solve(normal, weighted @ self._examples.labels))

    def held_out(self, folds: NDArray[np.intp], ignored: Mask) -> Floats:
        """Each example's score by a classifier that saw only the other folds, less `ignored`."""
        features, labels = self._features, self._examples.labels
        weighted = features.T * (self._examples.weights * ~ignored)
        normal, right = weighted @ features + _RIDGE * np.eye(len(weighted)), weighted @ labels
        scores = np.empty(len(folds))
        for fold in np.unique(folds):
            own = folds == fold
            rest = normal - weighted[:, own] @ features[own], right - weighted[:, own] @ labels[own]
            scores[own] = features[own] @ np.linalg.solve(*rest)
        return scores
