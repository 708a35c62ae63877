"""The one writer of a collection's manifest. It works in steps, each under the job's lease."""

import logging

from emdex.errors import EmdexError
from emdex.index import collection
from emdex.index.editing import add_segments, delete_rows, wasteful
from emdex.index.lookup import locate
from emdex.index.manifest import Manifest, segment_blobs
from emdex.index.segment import Segment
from emdex.jobs import lifecycle
from emdex.jobs.batch import BatchPaths
from emdex.jobs.lease import MAX_DEATHS, Claim, Lease, LeaseLost
from emdex.jobs.planner import plan
from emdex.jobs.record import ACTIVE, COUNTS, JobRecord, Tally, read_job, save_job
from emdex.settings import Settings
from emdex.stores.transaction import Transaction

log = logging.getLogger(__name__)

PUBLISH_SECONDS = 1.0
_BATCHES_AT_ONCE = 128


def is_due(job: JobRecord, finished: int, now: float) -> bool:
    """Whether the committer has a step to take, with this many batches finished."""
    waited = now - job.published >= PUBLISH_SECONDS
    return job.planned is None or finished >= job.batches or (finished > 0 and waited)


def step(lease: Lease, settings: Settings) -> None:
    if lease.claim.deaths >= MAX_DEATHS:
        raise EmdexError("workers keep dying while they list or commit; they may lack memory")
    if read_job(lease.store, lease.job_id).planned is None:
        plan(lease, settings)
    job = lease.transact(_publish)
    if job.over:
        lifecycle.tidy(lease.store, job.id)
        counts = {name: getattr(job, name) for name in COUNTS}
        log.info("job succeeded", extra={"job_id": job.id, "collection": job.collection, **counts})


def _publish(transaction: Transaction, job: JobRecord) -> JobRecord:
    """Move finished batches into the index, and end the job after the last."""
    store = transaction.store
    before = transaction.get(collection.manifest_name(job.collection_id), Manifest)
    if before is None:
        raise LeaseLost
    target = before.target

    segments: list[Segment] = []
    keys: set[str] = set()
    failures = []
    finished = BatchPaths.of(job.id).finished
    names = store.names(finished, limit=_BATCHES_AT_ONCE)
    transaction.watch(names)
    for name in names:
        output = BatchPaths.of(job.id, name.removeprefix(finished)).output
        segment = Segment.read(store, output, target.recipe)
        catalog = segment.catalog
        if not keys.isdisjoint(catalog.keys):  # listed twice: the next step replaces the first
            break
        keys.update(catalog.keys)
        segments.append(segment)
        rejects = zip(catalog.keys[catalog.images :], catalog.reasons, strict=True)
        failures += [{"key": key, "reason": reason} for key, reason in rejects if reason]
        job = job.plus(transaction.get(name, Tally) or Tally()).but(batches=job.batches - 1)
        transaction.delete(name, *segment_blobs(output, target.recipe))

    replaced = locate(store, job.collection_id, target.segments, list(keys)) if keys else ()
    target = delete_rows(
        store, job.collection_id, target, {entry.id: rows.tolist() for entry, _, rows in replaced}
    )
    target = add_segments(transaction, job.collection_id, target, segments)
    complete = not job.batches and not wasteful(target)
    after = before.but(live=target, rebuilt=None) if complete else before.with_target(target)
    collection.save_manifest(transaction, job.collection_id, before, after)
    job = save_job(transaction, job.but(published=store.now()), failures)
    transaction.put(ACTIVE + job.id, Claim())  # lets go, and forgets earlier deaths
    return lifecycle.end(transaction, job, "succeeded") if complete else job
