import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emdex import Part
from emdex.evaluation.classes import Classes
from emdex.evaluation.fusion import Pool, best_weights, climb
from emdex.evaluation.metrics import right_hits

NAMES = ("haar", "moments", "texture")


@settings(max_examples=20)
@given(
    st.sampled_from(["a/0.png", "a/3.png", "b/1.png", "c/copy.png"]),
    st.tuples(*[st.integers(0, 100).map(lambda percent: percent / 100)] * 3).filter(any),
)
def test_a_pool_ranks_as_a_real_fused_search(muddled, query, weights):
    def ranking(method):
        hits = muddled.search(Part(key=query), k=100, method=method)
        return {hit.key: hit.distance for hit in hits if hit.key != query}

    pool = Pool.of(query, [ranking({name: 1}) for name in NAMES])
    real = ranking(dict(zip(NAMES, weights, strict=True)))
    assert weights @ pool.distances == pytest.approx([real[key] for key in sorted(real)], abs=1e-6)
    assert pool.fused(weights).tolist() == right_hits(query, list(real)).tolist()


def test_an_image_past_the_depth_takes_the_last_distance():
    pool = Pool.of("a/q", [{"a/1": 0.1, "b/1": 0.3}, {"b/2": 0.2, "a/1": 0.6}])
    assert pool.distances.tolist() == [[0.1, 0.3, 0.3], [0.6, 0.6, 0.2]]
    assert pool.fused([0.5, 0.5]).tolist() == [False, True]


@given(st.lists(st.integers(0, 100), min_size=1, max_size=4))
def test_the_climb_reaches_the_top_of_a_single_hill(cuts):
    top = np.diff([0, *sorted(cuts), 100])
    assert climb(lambda percents: -np.square(top - percents).sum(), len(top)) == tuple(top)


def test_methods_that_complete_each_other_are_fused_and_noise_is_left_out():
    rng = np.random.default_rng(0)
    keys = [f"{row}{column}/{n}" for row in "01" for column in "01" for n in range(6)]
    pools = []
    for query in keys:
        others = [key for key in keys if key != query]
        halves = [{k: (k[at] != query[at]) + rng.random() / 9 for k in others} for at in (0, 1)]
        pools.append(Pool.of(query, [*halves, {key: 50 * rng.random() for key in others}]))
    weights = best_weights(pools, Classes.of(keys))
    assert weights[2] == 0
    assert sum(weights) == pytest.approx(1)
    assert all(pool.fused(weights)[:5].all() for pool in pools)
