"""The engine: each operation's handler."""

import logging
import math
import threading
from collections.abc import Callable, Hashable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

from cachetools import LRUCache, cached

from emdex import operations as op
from emdex.engine import collections, images, jobs, listing, materials
from emdex.engine.context import Deployment
from emdex.index.collection import all_records, read_snapshot
from emdex.jobs import lifecycle
from emdex.jobs.record import active_jobs
from emdex.jobs.schedule import fire_due
from emdex.jobs.work import pending
from emdex.methods import installed
from emdex.operations import A, Operation, Q
from emdex.paths import expanded
from emdex.schema.base import Nothing, OfCollection
from emdex.schema.collections import CollectionInfo, ImportCollection
from emdex.schema.system import Status
from emdex.search.coordinator import Coordinator, answer
from emdex.settings import Settings
from emdex.stores.base import Store

log = logging.getLogger(__name__)

Handler = Callable[[Deployment, Any], Any]


def _status(deployment: Deployment, request: Nothing) -> Status:
    return Status(
        release=version("emdex"),
        deployment=deployment.executor.deployment,
        methods=installed(),
        sources=deployment.settings.sources,
        workers=deployment.executor.workers(),
        backlog=sum(job.due for job in pending(deployment.store)),
    )


def _coordinated(ask: Callable[[Coordinator, Any], Any]) -> Handler:
    return lambda deployment, request: answer(
        deployment.store, deployment.executor, request.collection, lambda c: ask(c, request)
    )


_HANDLERS: dict[Operation[Any, Any], Handler] = {
    op.STATUS: _status,
    op.LIST_COLLECTIONS: collections.list_all,
    op.CREATE_COLLECTION: collections.create,
    op.GET_COLLECTION: collections.get,
    op.UPDATE_COLLECTION: collections.update,
    op.DELETE_COLLECTION: collections.delete,
    op.VERIFY: collections.verify,
    op.CHECK_SOURCE: images.check_source,
    op.SET_SCHEDULE: collections.set_schedule,
    op.CLEAR_SCHEDULE: collections.clear_schedule,
    op.LIST_IMAGES: listing.list_images,
    op.LIST_KEYS: listing.list_keys,
    op.LIST_VALUES: listing.list_values,
    op.FIND_IMAGES: listing.list_images,
    op.FIND_KEYS: listing.list_keys,
    op.FIND_VALUES: listing.list_values,
    op.SET_METADATA: listing.set_metadata,
    op.THUMBNAIL: images.thumbnail,
    op.PREVIEW: images.preview,
    op.SEARCH: _coordinated(Coordinator.search),
    op.EXPLAIN: _coordinated(Coordinator.explain),
    op.COVERAGE: _coordinated(Coordinator.coverage),
    op.PAGES: _coordinated(Coordinator.pages),
    op.GEOJSON: _coordinated(Coordinator.geojson),
    op.DESCRIBE: _coordinated(Coordinator.describe),
    op.SIGNATURE: _coordinated(Coordinator.signature),
    op.SCALE: _coordinated(Coordinator.scale),
    op.LIST_MATERIALS: materials.list_all,
    op.SAVE_MATERIAL: _coordinated(Coordinator.save_material),
    op.GET_MATERIAL: materials.get,
    op.DELETE_MATERIAL: materials.delete,
    op.MASK: _coordinated(Coordinator.mask),
    op.REVIEW: _coordinated(Coordinator.review),
    op.SUBMIT_INDEX: jobs.submit_index,
    op.SUBMIT_SEARCHES: jobs.submit_searches,
    op.LIST_JOBS: jobs.list_jobs,
    op.GET_JOB: jobs.get,
    op.CANCEL_JOB: jobs.cancel,
    op.JOB_FAILURES: jobs.failures,
    op.JOB_SKIPS: jobs.skips,
    op.JOB_RESULTS: jobs.results,
}


@cached(LRUCache(maxsize=1), lock=threading.Lock())
def _next_run(store: Store, mark: Hashable) -> float:
    """While nothing is written, no collection is read."""
    schedules = filter(None, (record.schedule for record in all_records(store)))
    return min((schedule.next_run.timestamp() for schedule in schedules), default=math.inf)


class Engine(Deployment):
    @classmethod
    def embedded(cls, folder: Path, settings: Settings) -> "Engine":
        from emdex.executors.local import LocalExecutor
        from emdex.stores.embedded import EmbeddedStore

        store = EmbeddedStore.open(expanded(folder).absolute())
        return cls(store, LocalExecutor(store, settings), settings)

    def call(self, operation: Operation[Q, A], request: Q) -> A:
        reply: A = _HANDLERS[operation](self, request)
        return reply

    def export(self, request: OfCollection) -> Iterator[bytes]:
        from emdex.index.archive import export

        return export(self.store, read_snapshot(self.store, request.collection))

    def restore(
        self,
        request: ImportCollection,
        archive: IO[bytes],
        check_source: Callable[[str], None] = lambda source: None,
    ) -> CollectionInfo:
        """`check_source` may refuse the source that the collection would have."""
        return collections.restore(self, request, archive, check_source)

    def tick(self) -> None:
        """A scheduler's round: fire what is due, take up abandoned jobs, delete expired ones."""
        now = self.store.now()
        if now >= _next_run(self.store, self.store.mark()):
            for job in fire_due(self.store, now):
                log.info("scheduled run", extra={"job_id": job.id, "collection": job.collection})
        for kind in ("index", "query"):
            if active_jobs(self.store, kind):
                self.executor.wake(kind)
        lifecycle.sweep(self.store)

    def close(self) -> None:
        self.executor.close()
        self.store.close()
