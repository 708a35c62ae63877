"""An index worker: forked processes, since a decoder may take its process down with it."""

import os
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

from celery import Task, signals
from threadpoolctl import threadpool_limits

from emdex.errors import EmdexError
from emdex.jobs import lifecycle
from emdex.jobs.work import abandon, work
from emdex.methods import get_method
from emdex.schema.system import WorkerInfo
from emdex.settings import Settings
from emdex.stores.base import StoreUnavailable
from emdex_workers.app import INDEX_QUEUE, WORK
from emdex_workers.chores import Chores
from emdex_workers.cluster import cluster_executor
from emdex_workers.executor import ClusterExecutor

_SWEEP_SECONDS = 2.0
_TIDY_SECONDS = 60.0


class IndexWorker:
    queue = INDEX_QUEUE

    def __init__(self, name: str, settings: Settings, concurrency: int | None) -> None:
        self._name, self._settings = name, settings
        self.executor = cluster_executor(settings)
        self.options = {
            "pool_cls": "prefork",
            "concurrency": concurrency or settings.usable_cores,
            "prefetch_multiplier": 1,
        }
        # Connections do not survive a fork, so each process makes its own.
        own_executor = cache(lambda pid: cluster_executor(settings))

        def work_once(task: Task) -> None:
            executor: ClusterExecutor = own_executor(os.getpid())
            with suppress(StoreUnavailable):
                if work(executor.store, settings, task.request.id):
                    executor.wake("index")

        self.executor.app.task(name=WORK, bind=True, shared=False)(work_once)
        signals.task_failure.connect(self._lost, weak=False)

    def prepare(self) -> None:
        """Import once, before the fork, what every process needs."""
        import_module("emdex.images.decoding")
        get_method("texture").load()
        threadpool_limits(1)

    def start(self, chores: Chores) -> None:
        chores.every(_SWEEP_SECONDS, lambda: self.executor.wake("index"))
        chores.every(_TIDY_SECONDS, lambda: lifecycle.sweep(self.executor.store))

    def stop(self) -> None:
        """Celery lets the batches in hand finish."""

    def info(self) -> WorkerInfo:
        return WorkerInfo(name=self._name, role="index")

    def _lost(self, task_id: str, **_: Any) -> None:
        with suppress(EmdexError):  # its lease then runs out by itself
            abandon(self.executor.store, task_id, died=True)
            self.executor.wake("index")
