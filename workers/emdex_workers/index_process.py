"""One process of an index worker's pool.

On Linux it is forked. On macOS it is spawned, and inherits only the environment and the app's
configuration, which names this module. So all that a process needs is set up from here.
"""

from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from typing import Any

from celery import Celery, Task, current_app, shared_task, signals
from celery.app.trace import setup_worker_optimizations
from threadpoolctl import threadpool_limits

from emdex.errors import BadSource, StoreFull
from emdex.jobs.record import JOBS, JobRecord, active_jobs, save_job
from emdex.jobs.work import work
from emdex.methods import get_method
from emdex.settings import Settings
from emdex.stores.base import StoreUnavailable
from emdex.stores.blobs import BlobsUnavailable
from emdex.stores.transaction import Transaction, transact
from emdex_workers.app import WORK
from emdex_workers.executor import ClusterExecutor, cluster_executor
from emdex_workers.logs import log_as_json

_WAITING = "waiting for the bucket: "
_START_SECONDS = 120  # for a spawned process to import the library; Celery would give it 4


def configure(app: Celery, settings: Settings) -> None:
    app.conf.update(
        imports=[__name__], emdex_settings=settings, worker_proc_alive_timeout=_START_SECONDS
    )


@cache
def load() -> None:
    """What every batch needs. A forked process finds it done."""
    import_module("emdex.images.decoding")
    get_method("texture").load()
    threadpool_limits(1)


@cache
def _executor() -> ClusterExecutor:
    """Never called before a fork, which connections do not survive."""
    return cluster_executor(current_app.conf.emdex_settings)


def _work_once(task: Task) -> None:
    load()
    store = _executor().store
    with suppress(StoreUnavailable):
        try:
            # While the bucket is away, no work is taken only to be thrown away.
            if any(map(_waits_for_blobs, active_jobs(store, "index"))):
                with suppress(BadSource, StoreFull):  # these are for the job to fail with
                    store.check_bucket()
                transact(store, partial(_note_outage, None))
            if work(store, task.app.conf.emdex_settings, task.request.id):
                _executor().wake("index")
        except BlobsUnavailable as error:
            transact(store, partial(_note_outage, f"{_WAITING}{error}"))


def _waits_for_blobs(job: JobRecord) -> bool:
    return (job.notice or "").startswith(_WAITING)


def _note_outage(notice: str | None, transaction: Transaction) -> None:
    for listed in active_jobs(transaction.store, "index"):
        job = transaction.get(JOBS + listed.id, JobRecord)
        if job and not job.over and job.notice != notice and (notice or _waits_for_blobs(job)):
            save_job(transaction, job.replace(notice=notice))


def _begin(**_: Any) -> None:
    log_as_json()
    # Celery sends tasks by a short cut that it prepares only in the parent.
    setup_worker_optimizations(current_app._get_current_object())


shared_task(name=WORK, bind=True)(_work_once)
signals.worker_process_init.connect(_begin)
