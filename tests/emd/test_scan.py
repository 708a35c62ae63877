from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from emdex.emd.exact import emds
from emdex.emd.ground import pack
from emdex.emd.prepared import layouts_of, prepare
from emdex.emd.scan import scan
from emdex.emd.signature import SignatureTable, rounded
from emdex.emd.terms import EmdTerm, PartVersions
from tests.emd.problems import Space, randoms


def bounds_and_emds(term, table, limits=np.inf):
    prepared, rows = prepare(table), np.arange(len(table))
    query, layouts = pack(term), layouts_of([prepared], len(term.emphasis))
    bounds = np.full(len(table), np.nan)
    scan(query, layouts, limits + np.zeros(len(rows)), bounds)
    return bounds, emds(query, layouts, rows * 0, rows, np.full(len(rows), np.inf))


@settings(max_examples=400)
@given(randoms)
def test_no_bound_is_above_the_emd(random):
    space = Space.draw(random)
    table = space.table(random.choice([5, 20, 70]))
    limits = [np.inf, random.random(), random.choice([np.nan, -1, 0.2, 0.9], len(table))]
    bounds, exact = bounds_and_emds(space.term(), table, limits[random.integers(3)])
    assert (bounds >= 0).all()
    assert (bounds <= exact).all()


@pytest.mark.parametrize("dimensions", [24, 41, 300])
@pytest.mark.parametrize("some", [1, 0, 0.5, 20])
def test_bounds_of_a_partial_query_are_tight(dimensions, some):
    random = np.random.default_rng(0)
    spread = random.uniform(0.3, 2, dimensions)
    signatures = [
        rounded(random.normal(size=(n, dimensions)) * spread, np.ones(n), 1 / 512)
        for n in random.integers(1, 33, 151)
    ]
    table = SignatureTable.pack(signatures[1:], dimensions, 1 / 512)
    term = EmdTerm("emd", 1, (PartVersions((signatures[0],), 0.02),), 1, np.ones(dimensions))
    term.emphasis[:3] = some
    bounds, exact = bounds_and_emds(replace(term, scale=2 * spread @ term.emphasis), table)
    assert (bounds / exact).min() > 0.8
