import numpy as np
import pytest
from hypothesis import given

from emdex.emd.coverage import coverage
from emdex.emd.ranking import prepare
from emdex.emd.terms import EmdTerm, PartVersions
from tests.emd.problems import Space, ground, randoms


@given(randoms)
def test_coverage_is_the_weight_of_the_clusters_within_the_tolerance(random):
    space = Space.draw(random)
    term, table, tolerance = space.term(), space.table(6), random.choice([0, random.random(), 1])
    prepared = prepare(table)
    shares = coverage(term, prepared, tolerance)
    for row, at in np.ndindex(6, len(term.parts)):
        part = term.parts[at]
        versions = enumerate(part.versions)
        costs = np.vstack([ground(term, v, table[row], part.handicap(n)) for n, v in versions])
        assert shares[row, at] == table[row].weights[costs.min(axis=0) <= tolerance].sum()
    rows = random.integers(6, size=random.integers(4))
    assert np.array_equal(coverage(term, prepared, tolerance, rows), shares[rows])


def test_a_row_outside_the_table_is_refused():
    space = Space.draw(np.random.default_rng(0))
    table = space.table(2)
    term = EmdTerm("emd", 1, (PartVersions((table[0],), 1),), 1, np.ones(space.dimensions))
    with pytest.raises(IndexError):
        coverage(term, prepare(table), 0.3, np.array([2]))
