"""Learning a classifier from examples, by Gaussian-process regression of +1 and -1.

The covariance of two examples is `exp(-distance / width)`, a little more if they are on one
picture, plus 1 for the bias. Every constant is a pure number, so none depends on a method's
dimensions or scale. docs/materials.md says what they were chosen on.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # which loads its parts at first use; most searches learn nothing

from emdex.emd.classifier import Classifier
from emdex.emd.signature import Floats, Indices, Mask

MOST_SUPPORTS = 96
_WIDTH = 2.0  # in root-mean-square radii of the examples
_NOISE = 0.1  # the variance of a mark's label
_QUIRK = 0.05  # the variance of what holds in one picture alone, and so is not carried to others
_SHARPNESS = 14.0  # log odds for a score of 1; less gives a rare material false shares


@dataclass(frozen=True, eq=False)
class Examples:
    points: Floats  # n x d
    weights: Floats  # those of a small mark sum to 1
    labels: Floats  # 1 for yes and -1 for no
    pictures: Indices  # equal for examples on one picture


class Learner:
    def __init__(self, examples: Examples, emphasis: Floats) -> None:
        self._examples, points = examples, examples.points
        radius = float(np.sqrt(points.var(axis=0) @ emphasis**2))
        self._gains = emphasis / max(_WIDTH * radius, 1e-9)
        gram = self._kernel(points, points)
        system = gram * (1 + _QUIRK * np.equal.outer(examples.pictures, examples.pictures)) + 1
        system[np.diag_indices_from(system)] += _NOISE / np.maximum(examples.weights, 1e-9)
        self._factor = scipy.linalg.cho_factor(system, overwrite_a=True, check_finite=False)
        self._alpha = scipy.linalg.cho_solve(self._factor, examples.labels)
        kept, coefficients, bias = np.arange(len(points)), self._alpha, self._alpha.sum()
        if len(points) > MOST_SUPPORTS:
            scores = gram @ self._alpha
            kept, coefficients = _reduced(gram, scores, examples.weights)
            bias += np.average(scores - gram[:, kept] @ coefficients, weights=examples.weights)
        self.classifier = Classifier(
            points[kept], _SHARPNESS * coefficients, self._gains, float(_SHARPNESS * bias)
        )

    def _kernel(self, points: Floats, others: Floats) -> Floats:
        return np.asarray(
            np.exp(-scipy.spatial.distance.cdist(points * self._gains, others * self._gains))
        )

    @cached_property
    def _inverse(self) -> Floats:
        return np.asarray(scipy.linalg.cho_solve(self._factor, np.eye(len(self._alpha))))

    def held_out(self, folds: Indices, ignored: Mask) -> Floats:
        """Each example's score had its fold and the `ignored` not been seen; 0 for the ignored.

        With A the inverse of the covariance, leaving a set B out predicts
        `labels[B] - solve(A[B, B], (A @ labels)[B])` for it, so nothing is fitted again.
        """
        inverse, labels = self._inverse, self._examples.labels
        own = inverse[np.ix_(ignored, ignored)]
        inverse = inverse - inverse[:, ignored] @ np.linalg.solve(own, inverse[ignored])
        alpha, scores = inverse @ labels, np.zeros(len(labels))
        for fold in np.unique(folds[~ignored]):
            out = (folds == fold) & ~ignored
            scores[out] = labels[out] - np.linalg.solve(inverse[np.ix_(out, out)], alpha[out])
        return scores

    def change_without(self, out: Mask, points: Floats) -> Floats:
        """By how much each point's probability changes if the examples `out` are not seen."""
        inverse, alpha = self._inverse, self._alpha
        without = alpha - inverse[:, out] @ np.linalg.solve(inverse[np.ix_(out, out)], alpha[out])
        kernel = self._kernel(points, self._examples.points) + 1
        before, after = (np.tanh(_SHARPNESS / 2 * kernel @ each) / 2 for each in (alpha, without))
        return np.asarray(after - before)

    def most_telling(self, points: Floats, worth: Floats) -> Iterator[int]:
        """Each next point is the one whose label would most reduce the variance of all their
        scores, weighted by `worth`, given the examples and the points before it."""
        cross = self._kernel(points, self._examples.points) + 1
        covariance = (
            self._kernel(points, points) + 1 - cross @ scipy.linalg.cho_solve(self._factor, cross.T)
        )
        free = np.ones(len(points), bool)
        while free.any():
            spread = covariance.diagonal() + _NOISE
            best = int(np.where(free, covariance**2 @ worth / spread, -1).argmax())
            yield best
            covariance = covariance - np.outer(covariance[best], covariance[best]) / spread[best]
            free[best] = False


def _reduced(gram: Floats, scores: Floats, weights: Floats) -> tuple[Indices, Floats]:
    """Support vectors by matching pursuit, and their coefficients by least squares on `scores`."""
    left, variance = scores.copy(), np.ones(len(gram))
    factor, kept = np.zeros((MOST_SUPPORTS, len(gram))), list[int]()
    for n in range(MOST_SUPPORTS):
        gains = np.where(variance > 1e-4, left**2 / np.maximum(variance, 1e-4), -1)
        if gains[best := int(gains.argmax())] < 0:  # only repeats of those kept are left
            break
        deviation = np.sqrt(variance[best])
        factor[n] = (gram[best] - factor[:n, best] @ factor[:n]) / deviation
        left -= factor[n] * (left[best] / deviation)
        variance -= factor[n] ** 2
        kept.append(best)
    weighted = gram[kept] * weights
    normal = weighted @ gram[:, kept] + 1e-9 * np.eye(len(kept))
    return np.array(kept), np.linalg.solve(normal, weighted @ scores).astype(float)
