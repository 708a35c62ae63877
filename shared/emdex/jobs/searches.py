"""Query jobs: a batch of searches, run in order, with their results kept in the store."""

import logging
import secrets
import threading
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from emdex.errors import Busy, EmdexError, Unavailable
from emdex.executors.base import Executor
from emdex.index import collection
from emdex.jobs import lifecycle
from emdex.jobs.lease import MAX_DEATHS, Claim, Lease, LeaseLost
from emdex.jobs.record import ACTIVE, JobRecord, active_jobs, read_job, save_job, work_path
from emdex.limits import MAX_WAITING_JOBS
from emdex.schema.base import ErrorDetail
from emdex.schema.jobs import SearchOutcome
from emdex.schema.search import SearchQuery
from emdex.search.coordinator import answer
from emdex.stores.base import Store
from emdex.stores.format import seal, unseal
from emdex.stores.transaction import Transaction, transact

log = logging.getLogger(__name__)

_SAVE_SECONDS = 0.25
_SWEEP_SECONDS = 2.0


def submit_searches(store: Store, name: str, searches: Sequence[SearchQuery]) -> JobRecord:
    if len(active_jobs(store, "query")) >= MAX_WAITING_JOBS:
        raise Busy(f"{MAX_WAITING_JOBS} query jobs are already waiting")
    values = [seal(query.model_dump_json(exclude_defaults=True).encode()) for query in searches]
    job = lifecycle.new_job(store, collection.snapshot(store, name).record, "query")

    def submit(transaction: Transaction) -> JobRecord:
        for number, value in enumerate(values):
            transaction.put(f"{work_path(job.id)}{number}", value)
        transaction.put(ACTIVE + job.id, Claim())
        return save_job(transaction, job.but(total=len(values)))

    return transact(store, submit, grows=True)


class SearchRunner:
    """A thread that runs query jobs, a moment of each in turn, and takes up abandoned ones."""

    def __init__(self, store: Store, executor: Executor) -> None:
        self._store, self._executor = store, executor
        self._woken, self._closed = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="emdex-query-jobs", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def close(self) -> None:
        self._closed = True
        self.wake()
        self._thread.join(_SWEEP_SECONDS)

    def _run(self) -> None:
        while not self._closed:
            self._woken.clear()
            try:
                turns = [self._take_turn(job) for job in active_jobs(self._store, "query")]
            except EmdexError as error:
                log.warning("query jobs are held up: %s", error)
                turns = []
            if not any(turns):
                self._woken.wait(_SWEEP_SECONDS)

    def _take_turn(self, job: JobRecord) -> bool:
        lease = Lease.take(self._store, job.id, ACTIVE + job.id, secrets.token_hex(8))
        if lease is None:
            return False
        with lifecycle.working(lease):
            if lease.claim.deaths >= MAX_DEATHS:
                raise EmdexError("workers keep dying on one of these searches")
            job, began = read_job(self._store, job.id), self._store.now()
            results: list[SearchOutcome] = []
            until = time.monotonic() + _SAVE_SECONDS
            for number in range(job.done, job.total or 0):
                results.append(lease.patiently(partial(self._search, job, number), (Unavailable,)))
                if time.monotonic() > until:
                    break
            if lease.transact(partial(_save, results, began), grows=True).over:
                lifecycle.tidy(self._store, job.id)
        return True

    def _search(self, job: JobRecord, number: int) -> SearchOutcome:
        name = f"{work_path(job.id)}{number}"
        (value,) = self._store.read([name])
        if value is None:
            raise LeaseLost
        query = SearchQuery.model_validate_json(bytes(unseal(value, name)))
        try:
            reply = answer(self._store, self._executor, job.collection, lambda c: c.search(query))
        except Unavailable:
            raise
        except EmdexError as error:
            return SearchOutcome(error=ErrorDetail(code=error.code, message=str(error)))
        return SearchOutcome(hits=reply.hits, version=reply.version)


def _save(
    results: Sequence[SearchOutcome], began: float, transaction: Transaction, job: JobRecord
) -> JobRecord:
    items: list[dict[str, Any]] = [result.model_dump(exclude_defaults=True) for result in results]
    job = job.but(
        state="running",
        started=job.started or began,
        planned=job.planned or began,
        published=transaction.store.now(),
        done=job.done + len(results),
        failed=job.failed + sum(result.error is not None for result in results),
    )
    job = save_job(transaction, job, items)
    transaction.put(ACTIVE + job.id, Claim())
    return lifecycle.end(transaction, job, "succeeded") if job.done == job.total else job
