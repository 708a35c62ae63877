import numpy as np
import pytest
from hypothesis import given, settings

from emdex.emd.exact import emds
from emdex.emd.ground import pack
from emdex.emd.prepared import layouts_of, prepare
from emdex.emd.signature import Signature, SignatureTable, rounded
from emdex.emd.terms import EmdTerm, PartVersions
from tests.emd.problems import Space, distance, plain_distance, randoms


def solved(term, table, limits=np.inf):
    prepared, rows = prepare(table), np.arange(len(table))
    layouts = layouts_of([prepared], len(term.emphasis))
    return emds(pack(term), layouts, rows * 0, rows, limits + np.zeros(len(rows)))


@settings(max_examples=300)
@given(randoms)
def test_the_solver_agrees_with_pot_and_the_plain_distance(random):
    space = Space.draw(random)
    table = space.table(4)
    for term, oracle in ((space.term(), distance), (space.plain_term(), plain_distance)):
        expected = [oracle(term, table[row]) for row in range(4)]
        assert solved(term, table) == pytest.approx(expected, abs=1e-9)


@settings(max_examples=300)
@given(randoms)
def test_a_limit_changes_no_distance_within_it(random):
    space = Space.draw(random)
    term, table = space.term(), space.table(10)
    exact = solved(term, table)
    assert (exact >= 0).all()
    assert np.array_equal(solved(term, table, exact), exact)
    below = solved(term, table, exact * random.random(10))
    assert ((below == exact) | (below == np.inf)).all()
    assert (solved(term, table, exact - 1e-3) == np.inf).all()


@given(randoms)
def test_a_signature_is_exactly_zero_from_itself(random):
    space = Space.draw(random)
    table = space.table(1)
    term = EmdTerm("emd", 1, (PartVersions((table[0],), 1),), 0.7, space.emphasis())
    assert solved(term, table)[0] == 0


@pytest.mark.parametrize("fraction", [0.001, 0.125])
def test_the_largest_query(fraction):
    random = np.random.default_rng(0)
    many = [rounded(random.normal(size=(256, 5)), 1 + random.random(256), 0.01) for _ in range(9)]
    term = EmdTerm("emd", 1, tuple(PartVersions((s,), fraction) for s in many[1:]), 4, np.ones(5))
    table = SignatureTable.pack(many[:1], 5, 0.01)
    assert solved(term, table)[0] == pytest.approx(distance(term, many[0]), abs=1e-9)


def test_each_part_takes_its_own_nearest_version_and_the_first_of_equals():
    def at(*places):
        return Signature(np.array(places, float)[:, None], np.full(len(places), 1 / len(places)))

    table = SignatureTable.pack([at(0, 10)], 1, 0.5)

    def emd(*versions):
        parts = PartVersions((at(0),), 0.5), PartVersions(versions, 0.5)
        term = EmdTerm("emd", 1, parts, 1, np.ones(1))
        assert solved(term, table)[0] == pytest.approx(distance(term, table[0]), abs=1e-9)
        return solved(term, table)[0]

    # Alone, the version at 0 is the nearer, though the other part then competes for its cluster.
    assert emd(at(9), at(0)) == emd(at(0)) > emd(at(9))
    assert emd(at(0), at(10)) == emd(at(0))
    assert emd(at(10), at(0)) == 0
