"""The embedded executor: searches run in the caller's thread, and index jobs in a pool."""

import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from emdex.executors.pool import ProcessPool
from emdex.jobs.query_jobs import SearchRunner
from emdex.schema.jobs import JobKind
from emdex.schema.system import WorkerInfo
from emdex.search.tasks import A, Task
from emdex.settings import Settings
from emdex.stores.embedded import EmbeddedStore

if TYPE_CHECKING:
    from emdex.search.searcher import Searcher

_NAME = "local"
_REBALANCE_SECONDS = 5.0


class LocalExecutor:
    deployment: Literal["embedded"] = "embedded"

    def __init__(self, store: EmbeddedStore, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._cores = settings.usable_cores
        self._pool = ProcessPool(store, settings, self._cores)
        self._runner: SearchRunner | None = None
        self._searcher: Searcher | None = None
        self._rebalanced = time.monotonic()
        self._lock = threading.Lock()

    def wake(self, kind: JobKind) -> None:
        if kind == "index":
            self._pool.wake()
            return
        with self._lock:
            self._runner = self._runner or SearchRunner(self._store, self)
            self._runner.wake()

    def workers(self) -> list[WorkerInfo]:
        images, memory = self._searcher.cache.size() if self._searcher else (0, 0)
        return [
            WorkerInfo(name=_NAME, role="index"),
            WorkerInfo(name=_NAME, role="query", images=images, memory=memory),
        ]

    def query_workers(self) -> Sequence[str]:
        return (_NAME,)

    def run(self, tasks: Sequence[tuple[str, Task[A]]]) -> list[A]:
        from emdex.search.searcher import Searcher  # brings in numba

        with self._lock:
            searcher = self._searcher or Searcher(self._store, self._settings, self._cores)
            self._searcher = searcher
            if time.monotonic() - self._rebalanced > _REBALANCE_SECONDS:
                searcher.rebalance(_NAME, [_NAME], preload=False)
                self._rebalanced = time.monotonic()
        return [searcher.run(task) for _, task in tasks]

    def close(self) -> None:
        self._pool.close()
        if self._runner:
            self._runner.close()
        self._searcher = None
