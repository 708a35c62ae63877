"""Submitting, following and cancelling jobs."""

from datetime import UTC, datetime
from typing import Any

from emdex.engine.deployment import Deployment
from emdex.errors import InvalidRequest
from emdex.index.collection import CollectionRecord, record_name
from emdex.jobs import lifecycle, searches
from emdex.jobs.lease import LEASE_SECONDS
from emdex.jobs.record import ACTIVE, COUNTS, JOBS, JobRecord, read_items, read_job
from emdex.jobs.work import Pending
from emdex.schema import jobs as schema
from emdex.schema.jobs import JobInfo, JobKind
from emdex.sources.keys import steps
from emdex.stores.transaction import read_record, read_records, transact

_QUIET_SECONDS = 3.0
_WARM_FILES = 16  # the first few also pay for loading kernels or a model


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def _is_quiet(deployment: Deployment, job: JobRecord, seconds: float) -> bool:
    """An embedded job has no standing workers, and its process may have gone."""
    if job.over or deployment.executor.deployment != "embedded":
        return False
    return deployment.store.now() - max(job.created, job.published) > seconds


def _notice(deployment: Deployment, job: JobRecord) -> str | None:
    if job.over or job.notice:
        return job.notice
    if not any(worker.role == job.kind for worker in deployment.executor.workers()):
        return f"no {job.kind} worker is running: start one with `emdex worker --role {job.kind}`"
    if job.state == "queued" and not deployment.store.read([ACTIVE + job.id])[0]:
        return "waiting for the index job before it"
    if _is_quiet(deployment, job, LEASE_SECONDS) and not Pending.of(deployment.store, job).held:
        return "paused, as no process is running it: wait for it, and it goes on"
    return None


def _info(deployment: Deployment, job: JobRecord) -> JobInfo:
    rate = left = None
    if job.planned and job.total and job.done:
        rate = job.done / max((job.ended or deployment.store.now()) - job.planned, 1e-3)
        if not job.over and job.done >= min(_WARM_FILES, job.total / 2):
            left = (job.total - job.done) / rate
    return JobInfo(
        **job.model_dump(include={"id", "kind", "collection", "state", "error", "total", *COUNTS}),
        notice=_notice(deployment, job),
        created=datetime.fromtimestamp(job.created, UTC),
        started=_moment(job.started),
        ended=_moment(job.ended),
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
    deployment.executor.wake("index")
    return _info(deployment, job)


def submit_searches(deployment: Deployment, request: schema.SubmitSearches) -> JobInfo:
    job = searches.submit_searches(deployment.store, request.collection, request.searches)
    deployment.executor.wake("query")
    return _info(deployment, job)


def get(deployment: Deployment, request: schema.OfJob) -> JobInfo:
    job = read_job(deployment.store, request.job)
    if _is_quiet(deployment, job, _QUIET_SECONDS):  # whoever follows it takes it up
        deployment.executor.wake(job.kind)
    return _info(deployment, job)


def cancel(deployment: Deployment, request: schema.OfJob) -> JobInfo:
    job = read_job(deployment.store, request.job)
    lifecycle.stop(deployment.store, job.id, "cancelled")
    return _info(deployment, read_job(deployment.store, job.id))


def list_jobs(deployment: Deployment, request: schema.ListJobs) -> schema.JobList:
    store, found = deployment.store, list[JobRecord]()
    after = JOBS + read_job(store, request.after).id if request.after else ""
    # A namesake that was deleted has a history of its own.
    name = request.collection
    record = read_record(store, record_name(name), CollectionRecord) if name else None
    while len(found) < request.limit and (names := store.names(JOBS, after=after, limit=200)):
        jobs = read_records(store, names, JobRecord).values()
        found += [
            job
            for job in jobs
            if (job.collection_id == record.id if record else name in (None, job.collection))
        ]
        after = names[-1]
    return schema.JobList(jobs=[_info(deployment, job) for job in found[: request.limit]])


def _items(deployment: Deployment, request: schema.JobItems, kind: JobKind) -> tuple[Any, int]:
    job = read_job(deployment.store, request.job)
    if job.kind != kind:
        has = "failures, not results" if job.kind == "index" else "results, not failures"
        raise InvalidRequest(f"job {job.id} is of the kind {job.kind}, which has {has}")
    return read_items(deployment.store, job.id, request.offset, request.limit), job.items


def failures(deployment: Deployment, request: schema.JobItems) -> schema.FailurePage:
    items, total = _items(deployment, request, "index")
    return schema.FailurePage(failures=items, total=total)


def results(deployment: Deployment, request: schema.JobItems) -> schema.ResultPage:
    items, total = _items(deployment, request, "query")
    return schema.ResultPage(results=items, total=total)
