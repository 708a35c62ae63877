from hypothesis import given
from hypothesis import strategies as st

from emdex.index.manifest import SegmentEntry
from emdex.search.partition import assign


def segments(sizes):
    return [SegmentEntry(id=f"{n:016x}", images=size, files=size) for n, size in enumerate(sizes)]


def owners(assigned):
    return {entry.id: worker for worker, share in assigned.items() for entry in share}


@given(st.lists(st.integers(1, 2048), min_size=1, max_size=60), st.integers(1, 9))
def test_every_segment_has_one_owner_and_shares_are_even(sizes, count):
    workers = [f"w{n}" for n in range(count)]
    assigned = assign(segments(sizes), workers)
    assert sum(map(len, assigned.values())) == len(owners(assigned)) == len(sizes)
    assert assigned == assign(segments(sizes)[::-1], workers[::-1])
    largest = max(sum(entry.images for entry in share) for share in assigned.values())
    assert largest <= max(1.05 * sum(sizes) / count, sum(sizes) / count + max(sizes))


def test_a_worker_that_joins_moves_little_more_than_its_share():
    million, workers = segments([2048] * 500), [f"w{n}" for n in range(5)]
    before, after = owners(assign(million, workers[:4])), owners(assign(million, workers))
    assert sum(before[name] != after[name] for name in before) < 1.4 * 500 / 5
