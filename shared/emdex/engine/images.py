"""The files behind a collection's images: reaching them, and their thumbnails."""

import random
import threading

from cachetools import LRUCache, cached

from emdex.engine.context import Deployment
from emdex.engine.listing import sorted_keys
from emdex.index.collection import Snapshot, read_snapshot
from emdex.index.lookup import on_newest
from emdex.schema import collections as schema
from emdex.schema.base import Nothing, OfCollection
from emdex.search.query import stored_image
from emdex.search.tasks import SourceTask, ThumbnailTask

_THUMBNAIL_CACHE_BYTES = 64 << 20


def check_source(deployment: Deployment, request: OfCollection) -> Nothing:
    """On every query worker, since each has mounts and settings of its own."""
    store, executor = deployment.store, deployment.executor

    def probe(snapshot: Snapshot) -> SourceTask:
        first = next(iter(sorted_keys(store, snapshot)), None)
        return SourceTask(source=snapshot.record.settings.source, key=first)

    task = on_newest(store, request.collection, probe)
    executor.run([(worker, task) for worker in executor.query_workers()])
    return Nothing()


def _make(deployment: Deployment, task: ThumbnailTask) -> schema.Thumbnail:
    executor = deployment.executor
    return executor.run([(random.choice(executor.query_workers()), task)])[0]


@cached(
    LRUCache(_THUMBNAIL_CACHE_BYTES, getsizeof=lambda made: len(made.content) + 1024),
    key=lambda deployment, task, file: (task.stored, task.side, task.page, task.box, file),
    lock=threading.Lock(),
)
def _cached(deployment: Deployment, task: ThumbnailTask, file: tuple[str, int]) -> schema.Thumbnail:
    """A file that changes gets into another segment when it is indexed again."""
    return _make(deployment, task)


def thumbnail(deployment: Deployment, request: schema.GetThumbnail) -> schema.Thumbnail:
    def make(snapshot: Snapshot) -> schema.Thumbnail:
        image = stored_image(deployment.store, snapshot, request.key)
        task = ThumbnailTask(
            stored=(snapshot.record.settings.source, request.key),
            reading=snapshot.manifest.live.recipe.reading,
            side=request.side,
            page=request.page,
            box=request.box,
        )
        return _cached(deployment, task, (image.segment.id, image.number))

    return on_newest(deployment.store, request.collection, make)


def preview(deployment: Deployment, request: schema.Preview) -> schema.Thumbnail:
    reading = read_snapshot(deployment.store, request.collection).manifest.live.recipe.reading
    task = ThumbnailTask(
        picture=request.image, reading=reading, side=request.side, page=request.page
    )
    return _make(deployment, task)
