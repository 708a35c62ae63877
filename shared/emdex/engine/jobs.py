"""Submitting, following and cancelling jobs."""

import math
from datetime import UTC, datetime
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from emdex.engine.context import UNLIMITED, Caller, Deployment
from emdex.errors import Conflict, Corrupt, Forbidden, InvalidRequest
from emdex.index.collection import CollectionRecord, record_name
from emdex.jobs import lifecycle, query_jobs
from emdex.jobs.lease import LEASE_SECONDS
from emdex.jobs.record import (
    ACTIVE,
    COUNTS,
    JobRecord,
    all_jobs,
    items_path,
    read_items,
    read_job,
    skips_path,
    unknown_job,
)
from emdex.jobs.work import Pending
from emdex.limits import RESULT_PAGE_BYTES
from emdex.schema import jobs as schema
from emdex.schema.jobs import JobInfo, JobKind
from emdex.search.tasks import Executor
from emdex.sources.keys import steps
from emdex.stores.transaction import read_record, transact

_QUIET_SECONDS = 3.0
_WARM_FILES = 16  # the first few also pay for loading kernels or a model
# When each executor was last woken. It works from then until no job of that kind is left.
_woken: WeakKeyDictionary[Executor, dict[JobKind, float]] = WeakKeyDictionary()


def _wake(deployment: Deployment, kind: JobKind) -> None:
    _woken.setdefault(deployment.executor, {})[kind] = deployment.store.now()
    deployment.executor.wake(kind)


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def _is_quiet(deployment: Deployment, job: JobRecord, seconds: float) -> bool:
    """An embedded job has no standing workers, and its process may have gone."""
    if job.over or deployment.executor.deployment != "embedded":
        return False
    return deployment.store.now() - max(job.created, job.published) > seconds


def _is_paused(deployment: Deployment, job: JobRecord) -> bool:
    """Leases tell only of other processes: none is held while a worker starts, or between two."""
    if _woken.get(deployment.executor, {}).get(job.kind, 0) >= job.created:
        return False
    return _is_quiet(deployment, job, LEASE_SECONDS) and not Pending.of(deployment.store, job).held


def _notice(deployment: Deployment, job: JobRecord) -> str | None:
    if job.over or job.notice:
        return job.notice
    if not any(worker.role == job.kind for worker in deployment.executor.workers()):
        return f"no {job.kind} worker is running: start one with `emdex worker --role {job.kind}`"
    if job.state == "queued" and not deployment.store.read([ACTIVE + job.id])[0]:
        return "waiting for the index job before it"
    if _is_paused(deployment, job):
        return "paused, as no process is running it: wait for it, and it goes on"
    return None


def _info(deployment: Deployment, job: JobRecord) -> JobInfo:
    job, rate, left = lifecycle.as_known(job), None, None
    done = max(round(job.done + job.partly, 6), job.done)
    if job.planned and job.total and done:
        rate = done / max((job.ended or deployment.store.now()) - job.planned, 1e-3)
        if not job.over and (job.partly or done >= min(_WARM_FILES, job.total / 2)):
            left = (job.total - done) / rate
    return JobInfo(
        **job.model_dump(include={"id", "kind", "collection", "state", "error", "total", *COUNTS}),
        notice=_notice(deployment, job),
        created=datetime.fromtimestamp(job.created, UTC),
        started=_moment(job.started),
        ended=_moment(job.ended),
        progress=None if job.total is None else min(done / job.total, 1) if job.total else 1,
        skipped_by_extension=job.extensions,
        rate=rate,
        seconds_left=left,
    )


def submit_index(deployment: Deployment, request: schema.SubmitIndex) -> JobInfo:
    for key in request.keys or ():
        steps(key)
    job = transact(
        deployment.store,
        lambda t: lifecycle.submit_index(
            t, request.collection, request.keys, request.allow_removal
        ),
    )
    _wake(deployment, "index")
    return _info(deployment, job)


def submit_searches(
    deployment: Deployment, request: schema.SubmitSearches, caller: Caller = UNLIMITED
) -> JobInfo:
    allowed = deployment.settings.query_jobs_mb << 20
    job = query_jobs.submit_searches(
        deployment.store, request.collection, request.searches, caller.owner, allowed
    )
    _wake(deployment, "query")
    return _info(deployment, job)


def _seen(deployment: Deployment, job_id: str, caller: Caller) -> JobRecord:
    """A job that the caller may not see does not exist."""
    job = read_job(deployment.store, job_id)
    if not caller.sees(job):
        raise unknown_job(job_id)
    return job


def get(deployment: Deployment, request: schema.OfJob, caller: Caller = UNLIMITED) -> JobInfo:
    job = _seen(deployment, request.job, caller)
    info = _info(deployment, job)
    if _is_quiet(deployment, job, _QUIET_SECONDS):  # whoever follows it takes it up
        _wake(deployment, job.kind)
    return info


def cancel(deployment: Deployment, request: schema.OfJob, caller: Caller = UNLIMITED) -> JobInfo:
    job = _seen(deployment, request.job, caller)
    if job.kind == "query":
        query_jobs.drop_query_job(deployment.store, job.id, "it was cancelled")
    elif caller.manages:
        lifecycle.stop(deployment.store, job.id, "cancelled")
    else:
        raise Forbidden("this key may cancel only its own query jobs")
    return _info(deployment, read_job(deployment.store, job.id))


def list_jobs(
    deployment: Deployment, request: schema.ListJobs, caller: Caller = UNLIMITED
) -> schema.JobList:
    store, name = deployment.store, request.collection
    after = _seen(deployment, request.after, caller).id if request.after else None
    # A namesake that was deleted has a history of its own.
    record = read_record(store, record_name(name), CollectionRecord) if name else None
    found = (
        job
        for job in all_jobs(store, after)
        if (job.collection_id == record.id if record else name in (None, job.collection))
        and caller.sees(job)
    )
    return schema.JobList(jobs=[_info(deployment, job) for job in islice(found, request.limit)])


def _items(
    deployment: Deployment, request: schema.JobItems, caller: Caller, kind: JobKind, room: float
) -> tuple[Any, int]:
    job = _seen(deployment, request.job, caller)
    if job.kind != kind:
        has = "failures, not results" if job.kind == "index" else "results, not failures"
        raise InvalidRequest(f"job {job.id} is of the kind {job.kind}, which has {has}")
    items = read_items(deployment.store, items_path(job.id), request.offset, request.limit, room)
    # Asked after reading, so that results which were freed meanwhile do not pass for all.
    if reason := read_job(deployment.store, job.id).freed:
        raise Conflict(f"the results of job {job.id} are no longer kept: {reason}")
    if not items and request.offset < job.items:
        raise Corrupt(f"what job {job.id} found is missing from the store: run it again")
    return items, job.items


def failures(
    deployment: Deployment, request: schema.JobItems, caller: Caller = UNLIMITED
) -> schema.FailurePage:
    items, total = _items(deployment, request, caller, "index", math.inf)
    return schema.FailurePage(failures=items, total=total)


def skips(
    deployment: Deployment, request: schema.JobItems, caller: Caller = UNLIMITED
) -> schema.SkipPage:
    job = _seen(deployment, request.job, caller)
    files: Any = read_items(deployment.store, skips_path(job.id), request.offset, request.limit)
    return schema.SkipPage(files=files, total=job.skips)


def results(
    deployment: Deployment, request: schema.ListResults, caller: Caller = UNLIMITED
) -> schema.ResultPage:
    """Always a short page. The gateway sends a whole one as a run of these."""
    items, total = _items(deployment, request, caller, "query", RESULT_PAGE_BYTES)
    return schema.ResultPage(results=items, total=total)
