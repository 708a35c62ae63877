import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from emdex.evaluation.rates import is_ahead, limit, passing, rate


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 100) | st.sampled_from([0.0, 0.3, 0.57]), min_size=1, max_size=200))
def test_the_limit_is_the_last_printed_step_that_keeps_false_hits_under_5_percent(distances):
    absent, allowed = np.array(distances), max((len(distances) + 1) // 20 - 1, 0)
    found = limit(absent)
    assert float(f"{found:.4f}") == found
    assert (absent <= found).sum() <= allowed < (absent <= round(found + 1e-4, 4)).sum()


@pytest.mark.parametrize("photos", [19, 59, 199])
def test_one_in_twenty_new_photos_reaches_the_limit(photos):
    limits = list(map(limit, np.random.default_rng(0).random((2000, photos))))
    assert np.mean(limits) == pytest.approx(0.05, abs=0.003)  # of uniform ones, it is their share


def test_one_photo_a_product_gives_wilsons_interval():
    found = rate(np.arange(400) < 300, np.arange(400))
    assert (found.count, found.photos, found.share) == (300, 400, 0.75)
    wilson = binomtest(300, 400).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(wilson, abs=1e-3)


def test_intervals_hold_the_truth_when_a_products_photos_agree():
    rng, products = np.random.default_rng(0), np.arange(12).repeat(10)
    found = [rate(rng.random(120) < rng.beta(0.8, 0.2, 12)[products], products) for _ in range(500)]
    assert np.mean([each.low <= 0.8 <= each.high for each in found]) > 0.92


def test_few_products_promise_little():
    assert rate(np.ones(50, bool), np.zeros(50, int)).low == 0
    assert rate(np.ones(50, bool), np.arange(50) % 5).low < 0.5


def test_the_share_that_passes_is_as_unsure_as_its_limit():
    absent, right = np.linspace(0.3, 0.9, 60), np.linspace(0.28, 0.36, 60)
    found = passing(right, absent, np.ones(60, bool), np.arange(60))
    fixed = rate(right <= limit(absent), np.arange(60))
    assert found.count == fixed.count == 30
    assert found.high - found.low > 2 * (fixed.high - fixed.low)


def test_a_lead_counts_by_products():
    one, other = np.ones(12, bool), np.arange(12) >= 6
    assert is_ahead(one, other, np.arange(12))
    assert not is_ahead(one, other, np.arange(12) // 2)
    assert not is_ahead(other, one, np.arange(12))
