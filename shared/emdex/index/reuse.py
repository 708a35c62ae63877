"""Reusing signatures: bytes that the index has described once are not described again."""

import threading
from collections.abc import Callable, Collection

import numpy as np
from cachetools import LRUCache, cached
from xxhash import xxh3_64_hexdigest

from emdex.index.collection import Snapshot
from emdex.index.lookup import Hashes, HashIndex, catalog_index, hashes, on_newest, path_of
from emdex.index.segment import Segment
from emdex.methods.base import Description
from emdex.stores.base import Store


def content_digest(data: bytes) -> str:
    return xxh3_64_hexdigest(data)


@cached(LRUCache(maxsize=2), key=lambda store, name, job_id: job_id, lock=threading.Lock())
def digest_test(store: Store, name: str, job_id: str) -> Callable[[str], bool]:
    """Whether an image has this digest, as the index stood when this process joined the job."""

    def all_digests(snapshot: Snapshot) -> Hashes:
        paths = (path_of(snapshot.record.id, entry) for entry in snapshot.manifest.target.segments)
        indexes = [catalog_index(store, path, "digests").hashes for path in paths]
        return np.concatenate([np.empty(0, np.int64), *indexes])

    known = HashIndex(on_newest(store, name, all_digests))
    return lambda digest: bool(known.find(hashes([digest]))[0][0])


def stored_descriptions(
    store: Store, name: str, digests: Collection[str]
) -> dict[str, dict[str, Description]]:
    """By digest, for those that the generation being written has. Deleted rows serve as well."""

    def read(snapshot: Snapshot) -> dict[str, dict[str, Description]]:
        described: dict[str, dict[str, Description]] = {}
        target, wanted = snapshot.manifest.target, set(digests)
        for entry in target.segments:
            path = path_of(snapshot.record.id, entry)
            _, rows = catalog_index(store, path, "digests").find(hashes(wanted))
            if len(rows):
                segment = Segment.read(store, path, target.recipe)
                for row in rows.tolist():
                    described[segment.catalog.digests[row]] = segment.descriptions(row)
                wanted -= described.keys()
        return described

    return on_newest(store, name, read) if digests else {}
