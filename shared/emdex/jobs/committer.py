"""The one writer of a collection's manifest. It works in steps, each under the job's lease."""

import logging
from functools import partial

from emdex.errors import EmdexError
from emdex.index import collection
from emdex.index.editing import add_segments, delete_files, wasteful
from emdex.index.lookup import stored_files
from emdex.index.manifest import Generation, Manifest, segment_blobs
from emdex.index.segment import Segment
from emdex.jobs import lifecycle
from emdex.jobs.batch import BatchPaths
from emdex.jobs.lease import MAX_DEATHS, Claim, Lease, LeaseLost
from emdex.jobs.moves import Arrivals, arrivals_path
from emdex.jobs.planner import plan
from emdex.jobs.record import (
    ACTIVE,
    COUNTS,
    Counts,
    JobRecord,
    Skips,
    items_path,
    read_items,
    read_job,
    save_job,
)
from emdex.jobs.removal import Removal, gone_digests, note_spoiled
from emdex.settings import Settings
from emdex.stores.transaction import Transaction

log = logging.getLogger(__name__)

PUBLISH_SECONDS = 1.0
_BATCHES_AT_ONCE = 128
_MOVES_A_SECOND = 10_000  # at the least; all of a job's are in one commit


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
    if job.batches:
        return
    removal = Removal.of(lease.store, job)
    if removal.renamed:
        lease.renew(len(removal.renamed) / _MOVES_A_SECOND)
    job = lease.transact(partial(_conclude, removal))
    if job.over:
        lifecycle.clean_up(lease.store, job.id)
        counts = {name: getattr(job, name) for name in COUNTS}
        log.info(
            "job %s", job.state, extra={"job_id": job.id, "collection": job.collection, **counts}
        )


def _let_go(transaction: Transaction, job: JobRecord) -> None:
    transaction.put(ACTIVE + job.id, Claim())  # which also forgets earlier deaths


def _publish(transaction: Transaction, job: JobRecord) -> JobRecord:
    """Move finished batches into the index. No image leaves it here."""
    if not job.batches:
        return job
    store = transaction.store
    before = transaction.get(collection.manifest_name(job.collection_id), Manifest)
    if before is None:
        raise LeaseLost
    target = before.target

    segments: list[Segment] = []
    keys: set[str] = set()
    finished = BatchPaths.of(job.id).finished
    names = store.names(finished, limit=_BATCHES_AT_ONCE)
    transaction.watch(names)
    for name in names:
        output = BatchPaths.of(job.id, name.removeprefix(finished)).output
        segment = Segment.read(store, output, target.recipe)
        if not keys.isdisjoint(segment.catalog.keys):  # listed twice: the next step replaces it
            break
        keys.update(segment.catalog.keys)
        segments.append(segment)
        job = job.plus(transaction.get(name, Counts) or Counts()).replace(batches=job.batches - 1)
        transaction.delete(name, *segment_blobs(output, target.recipe))

    # An image whose file now fails stays: until the job's last step, or past a passing trouble.
    replaced = stored_files(store, job.collection_id, target, keys)
    rejects = [reject for segment in segments for reject in segment.catalog.rejects()]
    kept = {r.key for r in rejects if r.key in replaced and replaced[r.key].digest}
    note_spoiled(transaction, job, [r for r in rejects if r.key in kept and r.token])
    if not before.rebuilt:  # there, all that the live generation lacks has arrived
        _note_arrivals(transaction, job, target, segments)
    segments = [
        segment.with_rejects([r for r in segment.catalog.rejects() if r.key not in kept])
        for segment in segments
    ]
    old = (file for key, file in replaced.items() if key not in kept)
    target = delete_files(store, job.collection_id, target, old)
    target = add_segments(transaction, job.collection_id, target, segments)
    collection.save_manifest(transaction, job.collection_id, before, before.with_target(target))
    if job.batches:
        _let_go(transaction, job)
    failures = [{"key": reject.key, "reason": reject.reason} for reject in rejects if reject.reason]
    skips = Skips(job.extensions)
    for reject in rejects:
        if reject.reason is None:
            skips.add(reject.key, reject.kind)
    return save_job(
        transaction, skips.noted(transaction, job).replace(published=store.now()), failures
    )


def _note_arrivals(
    transaction: Transaction, job: JobRecord, live: Generation, segments: list[Segment]
) -> None:
    gone = gone_digests(transaction.store, job.id)
    images = (zip(s.catalog.keys, s.catalog.digests, strict=False) for s in segments)
    keys = [key for some in images for key, digest in some if digest in gone]
    known = stored_files(transaction.store, job.collection_id, live, keys)
    if new := [key for key in keys if key not in known or not known[key].digest]:
        name = f"{arrivals_path(job.collection_id)}{job.id}-{job.done}"
        transaction.put(name, Arrivals(keys=new))


def _conclude(removal: Removal, transaction: Transaction, job: JobRecord) -> JobRecord:
    """Commit the removals, and end the job unless compaction has more to do."""
    live = removal.commit(transaction, job)
    job = save_job(transaction, job.plus(removal.counts).replace(published=transaction.store.now()))
    _let_go(transaction, job)
    if wasteful(live):
        return job
    sound = job.added + job.updated + job.moved + job.unchanged + job.removed * removal.named
    if job.failed and not sound:
        first = read_items(transaction.store, items_path(job.id), 0, 1)[0]
        more = f" and {job.failed - 1:,} more" if job.failed > 1 else ""
        error = f"every file failed: {first['key']} ({first['reason']}){more}"
        return lifecycle.end(transaction, job, "failed", error)
    return lifecycle.end(transaction, job, "succeeded")
