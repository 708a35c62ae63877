"""Query jobs: a batch of searches, run in order, with their results kept in the store."""

import logging
import secrets
import threading
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from pydantic_core import to_json

from emdex.errors import Busy, EmdexError, StoreFull, TooLarge, Unavailable
from emdex.index import collection
from emdex.index.collection import CollectionRecord, Snapshot
from emdex.index.lookup import on_newest
from emdex.jobs import allowance, lifecycle
from emdex.jobs.lease import MAX_DEATHS, Claim, Lease, LeaseLost
from emdex.jobs.record import (
    ACTIVE,
    JOBS,
    JobRecord,
    active_jobs,
    all_jobs,
    read_job,
    save_job,
    work_path,
)
from emdex.limits import MAX_WAITING_JOBS, RESULT_PAGE_BYTES
from emdex.schema.base import ErrorDetail
from emdex.schema.jobs import SearchOutcome
from emdex.schema.search import SearchQuery, SearchReply
from emdex.search.coordinator import Coordinator
from emdex.search.tasks import Executor
from emdex.stores.base import Store
from emdex.stores.format import seal, unseal
from emdex.stores.transaction import Transaction, read_record, transact

log = logging.getLogger(__name__)

_SAVE_SECONDS = 0.25
_SWEEP_SECONDS = 2.0
_DELETED = "its collection was deleted"


class _CollectionGone(Exception):
    """The job's collection was deleted, whether or not another now has its name."""


def submit_searches(
    store: Store, name: str, searches: Sequence[SearchQuery], owner: str | None, allowed: int
) -> JobRecord:
    """`allowed` is the bytes that all query jobs of this owner may hold."""
    if len(active_jobs(store, "query")) >= MAX_WAITING_JOBS:
        raise Busy(f"{MAX_WAITING_JOBS} query jobs are already waiting")
    values = [seal(query.model_dump_json(exclude_defaults=True).encode()) for query in searches]
    job = lifecycle.new_job(store, collection.read_snapshot(store, name).record, "query")
    job = job.replace(total=len(values), owner=owner, allowance=allowed)

    def submit(transaction: Transaction) -> JobRecord:
        for number, value in enumerate(values):
            transaction.put(_search_name(job, number), value)
        transaction.put(ACTIVE + job.id, Claim())
        return save_job(transaction, job)

    # In a commit of its own: a large one would lose the owner's total to each running job's.
    transact(store, lambda t: allowance.hold(t, job, _waiting_bytes(job, values)))
    try:
        return transact(store, submit, grows=True)
    except StoreFull:
        transact(store, lambda transaction: allowance.release(transaction, job))
        raise


def _search_name(job: JobRecord, number: int) -> str:
    return f"{work_path(job.id)}{number}"


def _waiting_bytes(job: JobRecord, searches: Sequence[bytes]) -> int:
    """Searches are stored only until they have run, so they count only against a lesser key."""
    return sum(map(len, searches)) if job.owner else 0


def drop_query_job(store: Store, job_id: str, reason: str, error: str | None = None) -> None:
    """Free its results. Unless it has ended, it is cancelled, or fails with `error`."""

    def drop(transaction: Transaction) -> None:
        if job := transaction.get(JOBS + job_id, JobRecord):
            if not job.over:
                job = lifecycle.end(transaction, job, "failed" if error else "cancelled", error)
            allowance.free(transaction, job, reason)

    transact(store, drop)
    lifecycle.clean_up(store, job_id)


def drop_query_jobs(store: Store, collection_id: str) -> None:
    """Cancel the query jobs of a collection that has been deleted, and free their results."""
    for job in all_jobs(store):
        if job.kind == "query" and job.collection_id == collection_id and job.freed is None:
            drop_query_job(store, job.id, _DELETED)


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
            turns = []
            try:
                for job in active_jobs(self._store, "query"):
                    try:
                        turns.append(not lifecycle.as_known(job).over and self._take_turn(job))
                    except StoreFull as error:
                        lifecycle.fail(self._store, job.id, str(error))
            except EmdexError as error:
                log.warning("query jobs are held up: %s", error)
            if not any(turns):
                self._woken.wait(_SWEEP_SECONDS)

    def _take_turn(self, job: JobRecord) -> bool:
        lease = Lease.take(self._store, job.id, ACTIVE + job.id, secrets.token_hex(8))
        if lease is None:
            return False
        with lifecycle.working(lease):
            if lease.claim.deaths >= MAX_DEATHS:
                raise EmdexError("workers keep dying on one of these searches")
            try:
                self._run_some(lease, read_job(self._store, job.id))
            except _CollectionGone:
                drop_query_job(self._store, job.id, _DELETED)
            except TooLarge as error:  # kept, its results would leave no room for the next job
                drop_query_job(self._store, job.id, "they did not fit", str(error))
        return True

    def _run_some(self, lease: Lease, job: JobRecord) -> None:
        began, until = self._store.now(), time.monotonic() + _SAVE_SECONDS
        searches: list[bytes] = []
        results: list[dict[str, Any]] = []
        size = 0
        for number in range(job.done, job.total or 0):
            name = _search_name(job, number)
            value, outcome = lease.with_retries(partial(self._search, job, name), (Unavailable,))
            searches.append(value)
            results.append(outcome.model_dump(exclude_defaults=True))
            size += len(to_json(results[-1]))
            if time.monotonic() > until or size >= RESULT_PAGE_BYTES:
                break
        growth = size - _waiting_bytes(job, searches)
        if lease.transact(partial(_save, results, growth, began), grows=True).over:
            lifecycle.clean_up(self._store, job.id)

    def _search(self, job: JobRecord, name: str) -> tuple[bytes, SearchOutcome]:
        """The search as it is stored, and what came of it."""
        (value,) = self._store.read([name])
        if value is None:
            raise LeaseLost
        query = SearchQuery.model_validate_json(bytes(unseal(value, name)))

        def search(snapshot: Snapshot) -> SearchReply:
            _require_own(job, snapshot.record)
            return Coordinator(self._store, self._executor, snapshot).search(query)

        try:
            reply = on_newest(self._store, job.collection, search)
        except Unavailable:
            raise
        except EmdexError as error:
            record_name = collection.record_name(job.collection)
            _require_own(job, read_record(self._store, record_name, CollectionRecord))
            return value, SearchOutcome(error=ErrorDetail(code=error.code, message=str(error)))
        return value, SearchOutcome(hits=reply.hits, version=reply.version)


def _require_own(job: JobRecord, record: CollectionRecord | None) -> None:
    if record is None or record.id != job.collection_id:
        raise _CollectionGone


def _save(
    results: Sequence[dict[str, Any]],
    growth: int,
    began: float,
    transaction: Transaction,
    job: JobRecord,
) -> JobRecord:
    allowance.hold(transaction, job, growth)
    transaction.delete(*(_search_name(job, job.done + n) for n in range(len(results))))
    job = job.replace(
        state="running",
        started=job.started or began,
        planned=job.planned or began,
        published=transaction.store.now(),
        done=job.done + len(results),
        failed=job.failed + sum("error" in result for result in results),
    )
    job = save_job(transaction, job, results)
    transaction.put(ACTIVE + job.id, Claim())
    return lifecycle.end(transaction, job, "succeeded") if job.done == job.total else job
