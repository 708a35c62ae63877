import copy
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings

from emdex.emd.ranking import Candidates, nearest, prepare
from emdex.emd.signature import Signature, SignatureTable, rounded
from emdex.emd.terms import EmdTerm, PartVersions
from tests.emd.problems import Space, distance, randoms


def draw(random, count):
    """Terms of one to three methods, and a table for each."""
    terms, tables = [], {}
    for name in random.choice(["emd", "emd2", "vector"], random.choice([1, 1, 2, 3]), False):
        space = Space.draw(random, 1 if name == "vector" else random.choice([2, 9]))
        weight = float(random.choice([1, 1, 0.3, 7, 0 if terms else 1]))
        if name == "vector":
            terms.append(space.vector_term(name, weight))
        else:
            terms.append(space.term(name, weight, taught=random.choice([0, 0, 0.6])))
        tables[name] = space.table(min(count, 150)).take(np.arange(count) % 150)
    return terms, tables


def split(tables, edges, allowed=None, groups=None):
    return [
        Candidates(
            {
                name: prepare(table.take(np.arange(low, high)), coded=name != "vector")
                for name, table in tables.items()
            },
            None if allowed is None or allowed[low:high].all() else allowed[low:high],
            None if groups is None else groups[low:high],
        )
        for low, high in pairwise(edges)
    ]


def best_of(hits, k, groups):
    """The first k of sorted (distance, row) pairs, with one for each group."""
    first = {}
    for hit in hits:
        first.setdefault(hit[1] if groups is None else groups[hit[1]], hit)
    return list(first.values())[:k]


@settings(max_examples=60)
@given(randoms)
def test_a_full_ranking_has_the_distances_of_pot(random):
    terms, tables = draw(random, 12)
    hits = nearest(terms, split(tables, [0, 12]), 12)
    assert hits == sorted(hits)
    assert sorted(row for _, _, row in hits) == list(range(12))
    for found, _, row in hits:
        expected = sum(term.weight * distance(term, tables[term.method][row]) for term in terms)
        assert found == pytest.approx(expected, rel=1e-12, abs=1e-8)


@settings(max_examples=200)
@given(randoms)
def test_the_top_k_is_the_start_of_the_full_ranking_to_the_bit(random):
    count = int(random.choice([1, 30, 150, 150, 1500]))
    terms, tables = draw(random, count)
    everything = [(d, row) for d, _, row in nearest(terms, split(tables, [0, count]), count)]
    allowed = random.random(count) < random.choice([1, 1, 0.7, 0.03])
    groups = random.integers(-3, random.choice([2, 50]), count, np.int32)
    groups = groups if random.random() < 0.4 else None
    greatest = everything[random.integers(count)][0] if random.random() < 0.3 else np.inf
    edges = [0, *sorted(random.integers(count + 1, size=random.integers(6))), count]
    k, threads = int(random.choice([1, 1, 3, 10, 200])), int(random.choice([1, 3]))

    segments = split(tables, edges, allowed, groups)
    hits = nearest(terms, segments, k, max_distance=greatest, threads=threads)

    eligible = [(d, row) for d, row in everything if allowed[row] and d <= greatest]
    expected = best_of(eligible, k, groups)
    found = [(d, edges[segment] + row) for d, segment, row in hits]
    assert best_of(found, k, groups) == expected
    assert all(d <= expected[-1][0] for d, _ in found)
    # Keys may order the segments in any way, so each must offer its own share of a tie.
    rank = random.permutation(len(edges))[np.searchsorted(edges, np.arange(count), "right") - 1]
    by_key = [sorted(some, key=lambda hit: (hit[0], rank[hit[1]])) for some in (found, eligible)]
    assert best_of(by_key[0], k, groups) == best_of(by_key[1], k, groups)


@pytest.fixture(scope="module")
def large():
    random = np.random.default_rng(0)
    sizes = random.integers(1, 9, 20_000)
    offsets = np.cumsum([0, *sizes])
    weights = np.repeat(32768 // sizes, sizes)
    weights[offsets[:-1]] += 32768 % sizes
    centers = random.normal(0, 500, (offsets[-1], 6)).astype(np.int16)
    table = SignatureTable(centers, weights.astype(np.uint16), offsets, 0.002)
    term = EmdTerm("emd", 1, (PartVersions((table[7],), 0.3),), 5, np.ones(6))
    return term, table, split({"emd": table}, range(0, 20_001, 1000))


def test_threads_inside_and_outside_change_nothing(large):
    term, _, segments = large
    expected = nearest([term], segments, 20_000)
    asked = [(k, threads) for k in (1, 10, 1000) for threads in (1, 2, 5)]
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda one: nearest([term], segments, one[0], threads=one[1]), asked)
        assert list(answers) == [expected[:k] for k, _ in asked]


def test_identical_pictures_give_k_rows_a_segment():
    flat = rounded(np.zeros((1, 4)), np.ones(1), 0.01)
    table = SignatureTable.pack([flat] * 300, 4, 0.01)
    term = EmdTerm("emd", 1, (PartVersions((flat,), 1),), 1, np.ones(4))
    hits = nearest([term], split({"emd": table}, [0, 100, 102, 300]), 5)
    assert Counter(segment for _, segment, _ in hits) == {0: 5, 1: 2, 2: 5}
    assert all(d == 0 and row < 5 for d, _, row in hits)


def test_a_k_beyond_the_collection_ranks_it_all(large):
    term, _, segments = large
    assert len(nearest([term], segments[:2], 10**30)) == 2000


def test_nothing_to_search(large):
    term, table, _ = large
    assert nearest([term], [], 3) == []
    assert nearest([term], split({"emd": table}, [0, 0]), 3) == []
    assert nearest([term], split({"emd": table}, [0, 99], np.zeros(99, bool)), 3) == []


def test_read_only_unaligned_tables_and_copies(large):
    term, table, segments = large
    some = table.take(np.arange(1000))
    views = [
        np.frombuffer(b"-" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)
        for array in (some.centers, some.weights, some.offsets)
    ]
    prepared = copy.deepcopy(prepare(SignatureTable(*views, some.grid)))
    assert prepared.table[3] == some[3]
    assert nearest([term], [Candidates({"emd": prepared})], 9) == nearest([term], segments[:1], 9)


@pytest.mark.parametrize(
    ("centers", "cause"), [(np.zeros((1, 5)), "dimensions"), (np.full((1, 6), np.nan), "finite")]
)
def test_a_query_that_does_not_fit_is_refused(large, centers, cause):
    part = PartVersions((Signature(centers, np.ones(1)),), 1)
    with pytest.raises(ValueError, match=cause):
        nearest([EmdTerm("emd", 1, (part,), 1, np.ones(centers.shape[1]))], large[2], 1)


def test_offsets_that_leave_the_table_are_refused(large):
    table = large[1]
    with pytest.raises(ValueError, match="clusters"):
        prepare(SignatureTable(table.centers[:-1], table.weights[:-1], table.offsets, 0.002))
