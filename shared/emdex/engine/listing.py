"""Listing a collection's images, and their metadata."""

import threading
from bisect import bisect_right
from collections import Counter
from itertools import chain, compress

import numpy as np
from cachetools import LRUCache, cached

from emdex.engine.context import Deployment
from emdex.index.collection import Snapshot
from emdex.index.lookup import locate, on_newest, path_of, starting_with
from emdex.index.metadata import fields_in_use, read_metadata, write_metadata
from emdex.index.segment import read_catalog
from emdex.schema import metadata as schema
from emdex.schema.collections import ImageEntry, MetadataReport
from emdex.schema.filters import field_named
from emdex.search.coordinator import thumbnail_url
from emdex.stores.base import Store
from emdex.stores.transaction import transact


@cached(
    LRUCache(maxsize=2),
    key=lambda store, snapshot: (snapshot.record.id, snapshot.manifest.version),
    lock=threading.Lock(),
)
def sorted_keys(store: Store, snapshot: Snapshot) -> list[str]:
    return sorted(
        chain.from_iterable(
            compress(
                read_catalog(store, path_of(snapshot.record.id, entry)).keys,
                entry.live()[: entry.images].tolist(),
            )
            for entry in snapshot.manifest.live.segments
        )
    )


def _key_page(store: Store, snapshot: Snapshot, request: schema.ListImages) -> schema.KeyPage:
    keys = sorted_keys(store, snapshot)
    span = starting_with(keys, request.prefix)
    first = bisect_right(keys, request.after, span.start, span.stop) + request.offset
    page = range(first, span.stop)[: request.limit]
    return schema.KeyPage(keys=keys[page.start : page.stop], total=len(span))


def list_keys(deployment: Deployment, request: schema.ListKeys) -> schema.KeyPage:
    store = deployment.store
    return on_newest(
        store, request.collection, lambda snapshot: _key_page(store, snapshot, request)
    )


def list_images(deployment: Deployment, request: schema.ListImages) -> schema.ImagePage:
    def described(snapshot: Snapshot) -> schema.ImagePage:
        page, url = _key_page(deployment.store, snapshot, request), thumbnail_url(snapshot.record)
        metadata = read_metadata(deployment.store, snapshot.record, page.keys)
        images = [
            ImageEntry(key=key, metadata=fields, thumbnail=url(key))
            for key, fields in zip(page.keys, metadata, strict=True)
        ]
        return schema.ImagePage(images=images, total=page.total)

    return on_newest(deployment.store, request.collection, described)


def set_metadata(deployment: Deployment, request: schema.SetMetadata) -> MetadataReport:
    store, keys = deployment.store, list(request.metadata)

    def unknown(snapshot: Snapshot) -> list[str]:
        absent = np.ones(len(keys), np.bool_)
        for entry, which, rows in locate(
            store, snapshot.record.id, snapshot.manifest.live.segments, keys
        ):
            absent[which[rows < entry.images]] = False
        return list(compress(keys, absent))

    transact(store, lambda t: write_metadata(t, request.collection, request.metadata), grows=True)
    missing = on_newest(store, request.collection, unknown)
    return MetadataReport(updated=len(keys) - len(missing), unknown=missing)


def list_values(deployment: Deployment, request: schema.ListValues) -> schema.ValuePage:
    def counted(snapshot: Snapshot) -> schema.ValuePage:
        store, record = deployment.store, snapshot.record
        field = field_named(request.field, fields_in_use(record))
        found = read_metadata(store, record, sorted_keys(store, snapshot))
        counts = Counter(fields[field] for fields in found if field in fields).most_common()
        page = counts[request.offset :][: request.limit]
        values = [schema.ValueCount(value=value, images=images) for value, images in page]
        return schema.ValuePage(values=values, total=len(counts))

    return on_newest(deployment.store, request.collection, counted)
