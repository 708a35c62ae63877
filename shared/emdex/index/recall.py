"""What an index already holds of some files, for those whose token changed and content did not."""

from collections.abc import Iterator, Mapping, Sequence

from xxhash import xxh3_64_hexdigest

from emdex.index.collection import Snapshot
from emdex.index.lookup import locate, path_of
from emdex.index.segment import Outcome, Segment, read_catalog
from emdex.stores.base import Store


def content_digest(data: bytes) -> str:
    return xxh3_64_hexdigest(data)


def _images(
    store: Store, found: Snapshot, keys: Sequence[str]
) -> Iterator[tuple[str, dict[str, int]]]:
    """Each segment being written to that has images of these keys: its path, and their rows."""
    segments = found.manifest.target.segments if keys else ()
    for entry, which, rows in locate(store, found.record.id, segments, keys):
        places = zip(which.tolist(), rows.tolist(), strict=True)
        images = {keys[at]: row for at, row in places if row < entry.images}
        yield path_of(found.record.id, entry), images


def stored_digests(store: Store, found: Snapshot, keys: Sequence[str]) -> dict[str, str]:
    digests = {}
    for path, rows in _images(store, found, keys):
        catalog = read_catalog(store, path)
        digests.update({key: catalog.digests[row] for key, row in rows.items()})
    return digests


def stored_outcomes(store: Store, found: Snapshot, tokens: Mapping[str, str]) -> list[Outcome]:
    """The stored images of these keys, with new tokens."""
    outcomes = []
    for path, rows in _images(store, found, list(tokens)):
        segment = Segment.read(store, path, found.manifest.target.recipe)
        outcomes += [
            Outcome(key, tokens[key], segment.descriptions(row), segment.catalog.digests[row])
            for key, row in rows.items()
        ]
    return outcomes
