"""What an index already holds of some files, for those whose token changed and content did not."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from xxhash import xxh3_64_hexdigest

from emdex.index.collection import Snapshot
from emdex.index.lookup import locate, on_newest, path_of
from emdex.index.segment import Outcome, Segment, read_catalog
from emdex.stores.base import Store

T = TypeVar("T")
Places = dict[str, int]  # the row of each key's image in one segment


def content_digest(data: bytes) -> str:
    return xxh3_64_hexdigest(data)


def _recall(
    store: Store, name: str, keys: Sequence[str], read: Callable[[Snapshot, str, Places], list[T]]
) -> list[T]:
    """What `read` gives for each segment being written to that has some of these keys."""

    def from_one_version(found: Snapshot) -> list[T]:
        recalled = []
        segments = found.manifest.target.segments
        for entry, which, rows in locate(store, found.record.id, segments, keys):
            places = zip(which.tolist(), rows.tolist(), strict=True)
            images = {keys[at]: row for at, row in places if row < entry.images}
            recalled += read(found, path_of(found.record.id, entry), images)
        return recalled

    return on_newest(store, name, from_one_version) if keys else []


def stored_digests(store: Store, name: str, keys: Sequence[str]) -> dict[str, str]:
    def read(found: Snapshot, path: str, rows: Places) -> list[tuple[str, str]]:
        digests = read_catalog(store, path).digests
        return [(key, digests[row]) for key, row in rows.items()]

    return dict(_recall(store, name, keys, read))


def stored_outcomes(store: Store, name: str, tokens: Mapping[str, str]) -> list[Outcome]:
    """The stored images of these keys, with new tokens."""

    def read(found: Snapshot, path: str, rows: Places) -> list[Outcome]:
        segment = Segment.read(store, path, found.manifest.target.recipe)
        return [
            Outcome(key, tokens[key], segment.descriptions(row), segment.catalog.digests[row])
            for key, row in rows.items()
        ]

    return _recall(store, name, list(tokens), read)
