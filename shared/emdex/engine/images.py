"""The images of a collection: listing them, their metadata and their thumbnails."""

import random
import threading
from bisect import bisect_right
from itertools import chain, compress

import numpy as np
from cachetools import LRUCache, cached

from emdex.engine.context import Deployment
from emdex.index.collection import Snapshot, read_snapshot
from emdex.index.lookup import locate, on_newest, path_of, starting_with
from emdex.index.metadata import read_metadata, write_metadata
from emdex.index.segment import read_catalog
from emdex.schema import collections as schema
from emdex.schema.base import Nothing, OfCollection
from emdex.search.coordinator import thumbnail_url
from emdex.search.query import stored_image
from emdex.search.tasks import SourceTask, ThumbnailTask
from emdex.stores.base import Store
from emdex.stores.transaction import transact

_THUMBNAIL_CACHE_BYTES = 64 << 20


@cached(
    LRUCache(maxsize=2),
    key=lambda store, snapshot: (snapshot.record.id, snapshot.manifest.version),
    lock=threading.Lock(),
)
def _sorted_keys(store: Store, snapshot: Snapshot) -> list[str]:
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
    keys = _sorted_keys(store, snapshot)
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
            schema.ImageEntry(key=key, metadata=fields, thumbnail=url(key))
            for key, fields in zip(page.keys, metadata, strict=True)
        ]
        return schema.ImagePage(images=images, total=page.total)

    return on_newest(deployment.store, request.collection, described)


def set_metadata(deployment: Deployment, request: schema.SetMetadata) -> schema.MetadataReport:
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
    return schema.MetadataReport(updated=len(keys) - len(missing), unknown=missing)


def check_source(deployment: Deployment, request: OfCollection) -> Nothing:
    """On every query worker, since each has mounts and settings of its own."""
    store, executor = deployment.store, deployment.executor

    def probe(snapshot: Snapshot) -> SourceTask:
        first = next(iter(_sorted_keys(store, snapshot)), None)
        return SourceTask(source=snapshot.record.settings.source, key=first)

    task = on_newest(store, request.collection, probe)
    executor.run([(worker, task) for worker in executor.query_workers()])
    return Nothing()


def _make(deployment: Deployment, task: ThumbnailTask) -> schema.Thumbnail:
    executor = deployment.executor
    return executor.run([(random.choice(executor.query_workers()), task)])[0]


@cached(
    LRUCache(_THUMBNAIL_CACHE_BYTES, getsizeof=lambda made: len(made.content) + 1024),
    key=lambda deployment, task, row: (task.stored, task.side, row),
    lock=threading.Lock(),
)
def _cached(deployment: Deployment, task: ThumbnailTask, row: tuple[str, int]) -> schema.Thumbnail:
    """A file that changes gets another row when it is indexed again."""
    return _make(deployment, task)


def thumbnail(deployment: Deployment, request: schema.GetThumbnail) -> schema.Thumbnail:
    def make(snapshot: Snapshot) -> schema.Thumbnail:
        image = stored_image(deployment.store, snapshot, request.key)
        task = ThumbnailTask(
            stored=(snapshot.record.settings.source, request.key),
            reading=snapshot.manifest.live.recipe.reading,
            side=request.side,
        )
        return _cached(deployment, task, (image.segment.id, image.row))

    return on_newest(deployment.store, request.collection, make)


def preview(deployment: Deployment, request: schema.Preview) -> schema.Thumbnail:
    reading = read_snapshot(deployment.store, request.collection).manifest.live.recipe.reading
    return _make(
        deployment, ThumbnailTask(picture=request.image, reading=reading, side=request.side)
    )
