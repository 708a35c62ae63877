"""Reusing signatures: bytes that the index has described once are not described again."""

import io
import threading
from collections.abc import Callable, Collection
from typing import BinaryIO

import numpy as np
from cachetools import LRUCache, cached
from xxhash import xxh3_64, xxh3_64_hexdigest

from emdex.index.collection import Snapshot
from emdex.index.lookup import Hashes, HashIndex, catalog_index, hashes, on_newest, path_of
from emdex.index.segment import Rows, Segment
from emdex.stores.base import Store


def content_digest(file: bytes | BinaryIO) -> str:
    if isinstance(file, bytes):
        return xxh3_64_hexdigest(file)
    digest = xxh3_64()
    file.seek(0)
    while piece := file.read(16 << 20):
        digest.update(piece)
    return digest.hexdigest()


def bytes_if_small(file: bytes | BinaryIO, most: float) -> bytes | BinaryIO:
    if isinstance(file, bytes):
        return file
    small = file.seek(0, io.SEEK_END) <= most
    file.seek(0)
    return file.read() if small else file


@cached(LRUCache(maxsize=2), key=lambda store, name, job_id: job_id, lock=threading.Lock())
def digest_test(store: Store, name: str, job_id: str) -> Callable[[str], bool]:
    """Whether an image has this digest, as the index stood when this process joined the job."""

    def all_digests(snapshot: Snapshot) -> Hashes:
        paths = (path_of(snapshot.record.id, entry) for entry in snapshot.manifest.target.segments)
        indexes = [catalog_index(store, path, "digests").hashes for path in paths]
        return np.concatenate([np.empty(0, np.int64), *indexes])

    known = HashIndex(on_newest(store, name, all_digests))
    return lambda digest: bool(known.find(hashes([digest]))[0][0])


def stored_rows(store: Store, name: str, digests: Collection[str]) -> dict[str, Rows]:
    """By digest, for those that the generation being written has. Deleted files serve as well."""

    def read(snapshot: Snapshot) -> dict[str, Rows]:
        described: dict[str, Rows] = {}
        target, wanted = snapshot.manifest.target, set(digests)
        for entry in target.segments:
            path = path_of(snapshot.record.id, entry)
            _, images = catalog_index(store, path, "digests").find(hashes(wanted))
            if len(images):
                segment = Segment.read(store, path, target.recipe)
                for image in images.tolist():
                    described[segment.catalog.digests[image]] = segment.rows.take(np.array([image]))
                wanted -= described.keys()
        return described

    return on_newest(store, name, read) if digests else {}
