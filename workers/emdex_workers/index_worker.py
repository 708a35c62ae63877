"""An index worker: a pool of processes, since a decoder may take its process down with it."""

import logging
import time
from contextlib import suppress
from typing import Any

from celery import signals

from emdex.errors import EmdexError
from emdex.jobs import lifecycle
from emdex.jobs.work import abandon
from emdex.schema.system import WorkerInfo
from emdex.settings import Settings
from emdex_workers import index_process
from emdex_workers.app import INDEX_QUEUE
from emdex_workers.executor import cluster_executor
from emdex_workers.periodic import PeriodicTasks

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 2.0
_BLOB_SECONDS, _MOVE_SECONDS = 5.0, 120.0
_TIDY_SECONDS = 60.0


class IndexWorker:
    queue = INDEX_QUEUE

    def __init__(self, name: str, settings: Settings, concurrency: int | None) -> None:
        self._name, self._next_move = name, 0.0
        self.executor = cluster_executor(settings)
        self.options = {
            "pool_cls": "prefork",
            "concurrency": concurrency or settings.usable_cores,
            "prefetch_multiplier": 1,
        }
        index_process.configure(self.executor.app, settings)
        signals.task_failure.connect(self._lost, weak=False)

    def prepare(self) -> None:
        """Forked processes share what this loads, and spawned ones find it compiled."""
        index_process.load()

    def start(self, periodic: PeriodicTasks) -> None:
        periodic.every(_SWEEP_SECONDS, lambda: self.executor.wake("index"))
        periodic.every(_TIDY_SECONDS, lambda: lifecycle.sweep(self.executor.store))
        # Not the scheduler's work, as that has no S3 key.
        periodic.every(_BLOB_SECONDS, self.executor.store.sweep)
        periodic.every(_BLOB_SECONDS, self._move_blobs)

    def _move_blobs(self) -> None:
        """Again and again, since a process without EMDEX_INDEX_URL may still be writing."""
        if time.monotonic() >= self._next_move:
            if moved := self.executor.store.move_home():
                log.info("blobs moved", extra={"blobs": moved, "to": self.executor.store.home})
            self._next_move = time.monotonic() + _MOVE_SECONDS

    def stop(self) -> None:
        """Celery lets the batches in hand finish."""

    def info(self) -> WorkerInfo:
        return WorkerInfo(name=self._name, role="index")

    def _lost(self, task_id: str, **_: Any) -> None:
        with suppress(EmdexError):  # its lease then runs out by itself
            abandon(self.executor.store, task_id, died=True)
            self.executor.wake("index")
