import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from emdex.features.clustering import cluster, nearest_centers


def test_the_number_of_clusters_follows_the_data():
    rng = np.random.default_rng(0)
    for count in (1, 3, 11):
        truth = rng.normal(0, 10, (count, 8))
        points = truth[rng.integers(count, size=5000)] + rng.normal(0, 0.1, (5000, 8))
        centers, _ = cluster(points, np.ones(5000), most=32, gain=0.5)
        assert len(centers) == count
        assert cdist(truth, centers).min(axis=1).max() < 0.05


def test_a_small_distinct_group_keeps_its_own_cluster():
    points = np.random.default_rng(0).normal(0, 1, (6000, 8))
    points[1000:1060] += 10
    centers, weights = cluster(points, np.ones(6000), most=8, gain=0.1)
    assert weights[centers.mean(axis=1) > 9].tolist() == [60]


@settings(max_examples=60)
@given(st.integers(1, 2500), st.integers(1, 9), st.integers(1, 32), st.integers(1, 50))
def test_clusters_keep_the_mass_and_the_mean(count, dimensions, most, levels):
    rng = np.random.default_rng(count)
    points, weights = rng.integers(levels, size=(count, dimensions)), rng.uniform(1, 64, count)
    centers, totals = cluster(points, weights, most, gain=0.0)
    assert 1 <= len(centers) <= most
    assert totals.min() > 0
    np.testing.assert_allclose(totals.sum(), weights.sum(), rtol=1e-5)
    np.testing.assert_allclose(totals @ centers, weights @ points, rtol=1e-4)


def test_nearest_centers_are_the_nearest():
    rng = np.random.default_rng(0)
    points, centers = (rng.normal(size=(n, 40)).astype(np.float32) for n in (333, 17))
    assert nearest_centers(points, centers).tolist() == cdist(points, centers).argmin(1).tolist()
