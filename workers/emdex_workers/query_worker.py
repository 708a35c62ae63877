"""A query worker: threads over one copy of its partition, since the kernels release the GIL."""

import logging
from contextlib import suppress

from structlog.contextvars import bound_contextvars
from threadpoolctl import threadpool_limits

from emdex.errors import EmdexError
from emdex.jobs.query_jobs import SearchRunner
from emdex.schema.base import ErrorDetail, Reply
from emdex.schema.system import WorkerInfo
from emdex.search.searcher import Searcher
from emdex.search.tasks import TASKS
from emdex.search.warming import load_kernels
from emdex.settings import Settings
from emdex.stores.redis import redis_errors
from emdex_workers.app import LOOK, RUN, query_queue, reply_list
from emdex_workers.executor import cluster_executor
from emdex_workers.periodic import PeriodicTasks

log = logging.getLogger(__name__)

_REBALANCE_SECONDS = 1.0
_REPLY_SECONDS = 30  # how long a reply waits for a caller that may have gone


class QueryWorker:
    def __init__(self, name: str, settings: Settings, concurrency: int | None) -> None:
        self._name, self.queue = name, query_queue(name)
        self.executor = cluster_executor(settings)
        cores = settings.usable_cores
        self.options = {
            "pool_cls": "threads",
            "concurrency": concurrency or 2 * cores + 2,  # some are reading pictures, not scoring
            "prefetch_multiplier": 0,
        }
        self._searcher = Searcher(self.executor.store, settings, cores)
        self._jobs = SearchRunner(self.executor.store, self.executor)
        app = self.executor.app
        app.task(name=RUN, shared=False)(self._run)
        app.task(name=LOOK, shared=False)(self._jobs.wake)

    def prepare(self) -> None:
        """Get the kernels and the partition ready before any search is sent here."""
        load_kernels()
        threadpool_limits(1)
        with suppress(EmdexError):
            self._rebalance()

    def start(self, periodic: PeriodicTasks) -> None:
        periodic.every(_REBALANCE_SECONDS, self._rebalance)

    def stop(self) -> None:
        self._jobs.close()

    def info(self) -> WorkerInfo:
        images, memory = self._searcher.cache.size()
        return WorkerInfo(name=self._name, role="query", images=images, memory=memory)

    def _rebalance(self) -> None:
        names = {worker.name for worker in self.executor.workers() if worker.role == "query"}
        self._searcher.rebalance(self._name, sorted({self._name, *names}), preload=True)

    def _run(self, kind: str, body: str, request: str, number: int, request_id: str | None) -> None:
        reply: Reply
        with bound_contextvars(request_id=request_id):
            try:
                outcome, reply = "done", self._searcher.run(TASKS[kind].model_validate_json(body))
            except EmdexError as error:
                outcome, reply = "error", ErrorDetail(code=error.code, message=str(error))
            except Exception:
                log.exception("a task failed")
                message = f"query worker {self._name} failed; its log has the cause"
                outcome, reply = "error", ErrorDetail(code=EmdexError.code, message=message)
        name, pipeline = reply_list(request), self.executor.store.client.pipeline(transaction=False)
        with suppress(EmdexError), redis_errors():  # the caller has then met the same outage
            pipeline.rpush(name, f"{number} {outcome} {reply.model_dump_json()}")
            pipeline.expire(name, _REPLY_SECONDS)
            pipeline.execute()
