"""Moved files: a new key with the bytes of one that has gone is the same image.

A new key is published as soon as it is read, and its old one leaves when the job ends. Until
then it is noted as an arrival, with the collection, so that the move outlives a stopped job.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from emdex.index.collection import data_path
from emdex.stores.base import Store
from emdex.stores.format import Record
from emdex.stores.transaction import read_records


class Arrivals(Record):
    keys: list[str]


def arrivals_path(collection_id: str) -> str:
    return data_path(collection_id) + "arrivals/"


def read_arrivals(store: Store, collection_id: str) -> dict[str, Arrivals]:
    return read_records(store, store.names(arrivals_path(collection_id)), Arrivals)


def match(
    gone: Mapping[str, str], arrived: Mapping[str, str]
) -> tuple[list[tuple[str, str]], dict[str, str]]:
    """From the digests of old and new keys: the moves as (old, new), and those that are certain.

    Among twins, which share a digest, the number of moves is known but often not which is which.
    """
    twins: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, digests in enumerate((gone, arrived)):
        for key in sorted(digests):
            twins[digests[key]][side].append(key)
    moves, certain = list[tuple[str, str]](), dict[str, str]()
    for old, new in twins.values():
        sure = dict(_alike(old, new, 1))
        taken = set(sure.values())
        rest = [key for key in old if key not in sure], [key for key in new if key not in taken]
        moves += [*sure.items(), *zip(*rest, strict=False)]
        certain |= sure
    return moves, certain


def _alike(old: Sequence[str], new: Sequence[str], depth: int) -> Iterator[tuple[str, str]]:
    """The pairs that are alone in sharing the last names of their paths, as a renamed folder's."""
    if len(old) == len(new) == 1:
        yield old[0], new[0]
    elif old and new:
        endings: dict[tuple[str, ...], tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, keys in enumerate((old, new)):
            for key in keys:
                endings[tuple(key.split("/")[-depth:])][side].append(key)
        for sides in endings.values():
            yield from _alike(*sides, depth + 1)
