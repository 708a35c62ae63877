import numpy as np
import pytest
from hypothesis import given, settings

from emdex.features.learning import MOST_SUPPORTS, Examples, Learner
from tests.emd.problems import randoms


def examples(random, count):
    points = random.normal(size=(count, 5))
    labels = np.where(points[:, 0] * points[:, 1] > 0, 1.0, -1.0)
    return Examples(points, random.uniform(0.1, 1, count), labels, random.integers(4, size=count))


@settings(max_examples=25)
@given(randoms)
def test_held_out_scores_are_those_of_a_regression_without_the_fold(random):
    given = examples(random, 24)
    ignored, points = random.random(24) < 0.2, given.points
    gram = np.exp(
        -np.linalg.norm(points[:, None] - points, axis=2) / 2 / points.var(0).sum() ** 0.5
    )
    same = np.equal.outer(given.pictures, given.pictures)
    covariance = gram * (1 + 0.05 * same) + 1 + np.diag(0.1 / given.weights)
    found = Learner(given, np.ones(5)).held_out(given.pictures, ignored)
    for at in np.flatnonzero(~ignored):
        seen = ~same[at] & ~ignored
        alpha = np.linalg.solve(covariance[np.ix_(seen, seen)], given.labels[seen])
        assert found[at] == pytest.approx(covariance[at, seen] @ alpha, abs=1e-8)


def test_many_examples_give_a_small_classifier_that_still_learns_the_rule():
    random = np.random.default_rng(0)
    classifier = Learner(examples(random, 900), np.array([1, 1, 0.3, 0.3, 0])).classifier
    unseen = examples(random, 500)
    assert len(classifier.supports) == MOST_SUPPORTS
    assert (classifier.scores(unseen.points) * unseen.labels > 0).mean() > 0.92
