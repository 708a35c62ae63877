"""Starting and ending jobs. One index job runs in a collection; others wait in line."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from emdex.errors import Busy, Corrupt, EmdexError, StoreFull
from emdex.index import collection
from emdex.index.collection import CollectionRecord
from emdex.jobs.lease import Claim, Lease, LeaseLost
from emdex.jobs.record import (
    ACTIVE,
    JOBS,
    JobRecord,
    all_jobs,
    id_at,
    items_path,
    new_id,
    save_job,
    skips_path,
    work_path,
)
from emdex.limits import JOB_RETENTION_DAYS, MAX_KEYS, MAX_WAITING_JOBS
from emdex.schema.jobs import JobKind, JobState
from emdex.stores.base import Store, StoreUnavailable
from emdex.stores.transaction import Transaction, delete_all, sound_records, transact

log = logging.getLogger(__name__)

# Why jobs failed, where a full disk kept this process from recording even that.
_unrecorded: dict[str, str] = {}


def new_job(store: Store, record: CollectionRecord, kind: JobKind) -> JobRecord:
    now = store.now()
    return JobRecord(
        id=new_id(now), kind=kind, collection=record.name, collection_id=record.id, created=now
    )


def submit_index(
    transaction: Transaction, name: str, keys: list[str] | None = None, allow_removal: bool = False
) -> JobRecord:
    """Join a job that has not yet looked at the source, or else follow the others."""
    record = collection.require(transaction, name)
    for job_id in record.jobs:
        job = transaction.get(JOBS + job_id, JobRecord)
        if job and job.state == "queued" and job.allow_removal == allow_removal:
            joined = None if job.keys is None or keys is None else sorted({*job.keys, *keys})
            # Named keys are read even if they failed before, which a full run does not do.
            if (job.keys is None) == (keys is None) and len(joined or ()) <= MAX_KEYS:
                return save_job(transaction, job.replace(keys=joined))
    if len(record.jobs) >= MAX_WAITING_JOBS:
        raise Busy(f"{MAX_WAITING_JOBS} index jobs are already waiting in {name!r}")
    job = new_job(transaction.store, record, "index").replace(
        keys=None if keys is None else sorted(set(keys)), allow_removal=allow_removal
    )
    if not record.jobs:
        transaction.put(ACTIVE + job.id, Claim())
    collection.save(transaction, record.replace(jobs=[*record.jobs, job.id]))
    return save_job(transaction, job)


def end(
    transaction: Transaction, job: JobRecord, state: JobState, error: str | None = None
) -> JobRecord:
    """End the job and give the next its turn. `clean_up` then deletes its work."""
    now = transaction.store.now()
    record = None
    with suppress(Corrupt):  # its jobs must still be able to fail
        record = transaction.get(collection.record_name(job.collection), CollectionRecord)
    if record and job.id in record.jobs:
        waiting = [job_id for job_id in record.jobs if job_id != job.id]
        if waiting and record.jobs[0] == job.id:
            transaction.put(ACTIVE + waiting[0], Claim())
        indexed = now if state == "succeeded" else record.last_indexed
        collection.save(transaction, record.replace(jobs=waiting, last_indexed=indexed))
    ended = job.replace(state=state, error=error, ended=now, notice=None, keys=None)
    return save_job(transaction, ended)


def stop(store: Store, job_id: str, state: JobState, error: str | None = None) -> None:
    """End the job, unless it has ended."""

    def change(transaction: Transaction) -> None:
        job = transaction.get(JOBS + job_id, JobRecord)
        if job and not job.over:
            end(transaction, job, state, error)

    transact(store, change)
    clean_up(store, job_id)


def fail(store: Store, job_id: str, reason: str) -> None:
    """If there is no room to record it, `as_known` tells it until `sweep` can."""
    _unrecorded[job_id] = reason
    with suppress(StoreFull):
        stop(store, job_id, "failed", reason)
        _unrecorded.pop(job_id, None)


def as_known(job: JobRecord) -> JobRecord:
    reason = _unrecorded.get(job.id)
    return job.replace(state="failed", error=reason) if reason and not job.over else job


def cancel_by_name(store: Store, name: str) -> None:
    """The jobs of a collection whose record cannot say which they are."""
    for job in all_jobs(store):
        if job.collection == name and not job.over:
            stop(store, job.id, "cancelled")


def clean_up(store: Store, job_id: str) -> None:
    """For an ended job. Its claim goes last, so that `sweep` finds what a crash here leaves."""
    delete_all(store, work_path(job_id))
    store.commit({}, {ACTIVE + job_id: None})


@contextmanager
def working(lease: Lease) -> Iterator[None]:
    """Hold the lease. Any error fails the job, but for an outage of the store: there the work
    is let go, and taken up again when the store is back."""
    with lease:
        try:
            yield
        except (LeaseLost, StoreUnavailable):
            raise
        except Exception as error:
            expected = isinstance(error, EmdexError)
            reason = str(error) if expected else f"{type(error).__name__}: {error}"
            lease.renew()
            stop(lease.store, lease.job_id, "failed", reason)
            log.warning(
                "job failed: %s", reason, exc_info=not expected, extra={"job_id": lease.job_id}
            )


def sweep(store: Store) -> None:
    """Delete what crashes left behind, and the jobs that are past their retention."""
    names = [JOBS + name.removeprefix(ACTIVE) for name in store.names(ACTIVE)]
    for job in sound_records(store, names, JobRecord).values():
        if job.over:
            clean_up(store, job.id)
        elif reason := _unrecorded.get(job.id):
            fail(store, job.id, reason)
    cutoff = store.now() - JOB_RETENTION_DAYS * 86_400
    old = store.names(JOBS, after=JOBS + id_at(cutoff), limit=500)
    for name, job in sound_records(store, old, JobRecord).items():
        if job.ended and job.ended < cutoff:
            delete_all(store, items_path(job.id))
            delete_all(store, skips_path(job.id))
            store.commit({}, {name: None})
    collection.empty_trash(store)
