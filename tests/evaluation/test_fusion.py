import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emdex import Part
from emdex.evaluation.classes import Classes
from emdex.evaluation.fusion import RankedImages, best_weights, climb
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

    pool = RankedImages.of(query, [ranking({name: 1}) for name in NAMES], len(muddled) - 1)
    real = ranking(dict(zip(NAMES, weights, strict=True)))
    assert weights @ pool.distances == pytest.approx([real[key] for key in sorted(real)], abs=1e-6)
    assert pool.fused(weights).tolist() == right_hits(query, list(real)).tolist()


def test_shallow_rankings_lead_to_nearly_as_good_weights_as_whole_ones():
    rng = np.random.default_rng(0)
    keys = [f"{name}/{n}" for name in range(20) for n in range(50)]
    classes, whole, shallow = Classes.of(keys), [], []
    # Two noisy views of the classes, in units a factor of 3 apart.
    views = [u * (rng.normal(size=(20, 1, 8)) + rng.normal(size=(20, 50, 8))) for u in (1, 3)]
    for at in range(0, 1000, 10):
        gaps = [np.abs(view - view[divmod(at, 50)]).sum(-1).ravel() for view in views]
        ranked = [[(keys[n], gap[n]) for n in gap.argsort()[1:]] for gap in gaps]
        whole.append(RankedImages.of(keys[at], [dict(ranking) for ranking in ranked], 999))
        shallow.append(RankedImages.of(keys[at], [dict(ranking[:12]) for ranking in ranked], 999))

    def precision(weights):
        return np.mean([pool.fused(weights)[:12] for pool in whole])

    alone, best = precision([1, 0]), precision([0.75, 0.25])
    assert precision(best_weights(shallow, classes)) - alone > 0.9 * (best - alone) > 0.05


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
        pools.append(
            RankedImages.of(query, [*halves, {key: 50 * rng.random() for key in others}], 23)
        )
    weights = best_weights(pools, Classes.of(keys))
    assert weights[2] == 0
    assert sum(weights) == pytest.approx(1)
    assert all(pool.fused(weights)[:5].all() for pool in pools)
